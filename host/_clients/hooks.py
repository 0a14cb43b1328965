"""Where a client's hook enters Python. It runs after every call of a tool, so it imports little until one is long.

Installed hooks outlive the version that wrote them, so `main` must keep its signature. A hook that raises, or prints
nothing, leaves the result to the client.
"""

from __future__ import annotations

import json
import os
import sys

from ...delivery._secrets.signs import refusal_for_markers
from .._agents import client_module
from .._agents.budget import CallBudget
from .._settings.masking import masks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_EVENTS_BEFORE = ("PreToolUse", "BeforeTool")
_PATH_FIELDS = ("file_path", "filePath", "notebook_path", "path")
_PATCHED_FILE = "*** Update File: "


def main(offcut: str, client: str, max_tokens: int | None) -> None:
    sys.argv = [offcut]  # Notices name the program that we were started as.
    event = json.loads(sys.stdin.buffer.read())
    is_before = event.get("hook_event_name") in _EVENTS_BEFORE
    if reply := _guard_write(event) if is_before else client_module(client, "hook").reply(event, max_tokens):
        print(json.dumps(reply))


def _guard_write(event: dict[str, Any]) -> dict[str, Any] | None:
    """Refuse a call that would write a marker in a secret's place. The client's own rules decide any other call."""
    arguments = event["tool_input"]
    if not refusal_for_markers(arguments) or not masks(CallBudget(None, "").settings, for_a_model=True):
        return None
    reason = refusal_for_markers(arguments, already_written="".join(_targets(arguments, event.get("cwd", ""))))
    if not reason:
        return None
    if event["hook_event_name"] == "BeforeTool":
        return {"decision": "deny", "reason": reason}
    decision = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": decision}


def _targets(arguments: dict[str, Any] | str, cwd: str) -> Iterator[str]:
    """The text of each file that the call changes. A marker that is there already, as in a manual, hides nothing."""
    fields = {"patch": arguments} if isinstance(arguments, str) else arguments
    texts = {name: value for name, value in fields.items() if isinstance(value, str)}
    lines = (line for text in texts.values() for line in text.splitlines())
    patched = (line.removeprefix(_PATCHED_FILE) for line in lines if line.startswith(_PATCHED_FILE))
    for name in (*(texts[field] for field in _PATH_FIELDS if field in texts), *patched):
        path = os.path.join(cwd, name)
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, errors="replace") as file:
                yield file.read()
