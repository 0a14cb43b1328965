"""Where a client's hook enters Python. It runs after every call of a tool, so it imports little until one is long.

Installed hooks outlive the version that wrote them, so `main` must keep its signature. A hook that raises, or prints
nothing, leaves the result to the client.
"""

from __future__ import annotations

import json
import sys

from . import claude_hook, gemini_hook, opencode_hook, write_guard

_REPLIES = {"claude": claude_hook.reply, "gemini": gemini_hook.reply, "opencode": opencode_hook.reply}


def main(offcut: str, client: str, max_tokens: int | None) -> None:
    sys.argv = [offcut]  # Notices name the program that we were started as.
    event = json.loads(sys.stdin.buffer.read())
    is_before = event.get("hook_event_name") in write_guard.EVENTS
    if reply := write_guard.reply(event) if is_before else _REPLIES[client](event, max_tokens):
        print(json.dumps(reply))
