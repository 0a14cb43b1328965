"""Trying a hook with an event as its client would send it. Each trial gives a fault, or an empty string."""

from __future__ import annotations

import json
import os
import re
import tempfile
from pathlib import Path

from .hooks import hook_command
from .trials import is_readable, run_trial

_OUTPUT = "".join(f"{number}\n" for number in range(1, 30001))
_ARGUMENTS = {"command": "seq 30000"}


def try_claudes_hook(scripts: str) -> str:
    return _judged(_reply(scripts, {"tool_input": {"pattern": "."}, "tool_response": {"content": _OUTPUT}}))


def try_geminis_hook(scripts: str, limit: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        event = {
            "tool_name": "run_shell_command",
            "tool_input": _ARGUMENTS,
            "tool_response": {"llmContent": "Output: " + _OUTPUT * (1 + limit // len(_OUTPUT))},
            "cwd": os.getcwd(),
            "transcript_path": f"{folder}/chats/trial",
        }
        _reply(scripts, event)
        return _judged("".join(path.read_text() for path in Path(folder).glob("offcut/*")))


def try_opencodes_hook(scripts: str) -> str:
    with tempfile.NamedTemporaryFile("w") as saved:
        saved.write(_OUTPUT)
        saved.flush()
        output = f"...output truncated...\n\nFull output saved to: {saved.name}\n\n30000\n"
        metadata = {"exit": 0, "truncated": True, "outputPath": saved.name}
        return _judged(_reply(scripts, {"tool": "bash", "args": _ARGUMENTS, "output": output, "metadata": metadata}))


def try_write_guard(scripts: str, event_name: str) -> str:
    event = json.dumps({"hook_event_name": event_name, "tool_input": {"content": "[masked:credential:00000000]"}})
    env = {**os.environ, "OFFCUT_MASK_SECRETS": "1"}
    reply = run_trial(["/bin/sh", "-c", hook_command(scripts, is_before=True)], env, event).stdout
    return "" if '"deny"' in reply else "its hook lets a marker be written: its script is gone, or Offcut has moved"


def _reply(scripts: str, event: object) -> str:
    return run_trial(["/bin/sh", "-c", hook_command(scripts)], None, json.dumps(event)).stdout


def _judged(reply: str) -> str:
    if not (reference := re.search(r"oc_[a-z0-9]{8}", reply)):
        return "its hook gives no excerpt: its script is gone, Offcut has moved or is broken, or nothing can be stored"
    return (
        "" if is_readable(["/bin/sh", "-c"], reference[0], os.environ) else "what its hook stores cannot be read again"
    )
