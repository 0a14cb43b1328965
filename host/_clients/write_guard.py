"""The hook that runs before a client's tool, and refuses a call that would write a marker in a secret's place.

It says nothing of any other call, so the client's own rules decide those. A leaf, unless a call has a marker.
"""

from __future__ import annotations

import os

from ...delivery._secrets.signs import refusal_for_markers
from .._settings.masking import masks
from .standing import StandingBudget

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

EVENTS = ("PreToolUse", "BeforeTool")

_PATH_FIELDS = ("file_path", "filePath", "notebook_path")
_PATCHED_FILE = "*** Update File: "


def reply(event: dict[str, Any]) -> dict[str, Any] | None:
    arguments = event["tool_input"]
    if not refusal_for_markers(arguments) or not masks(StandingBudget(None, "").settings, for_a_model=True):
        return None
    reason = refusal_for_markers(arguments, already_written="".join(_targets(arguments, event.get("cwd", ""))))
    if not reason:
        return None
    if event["hook_event_name"] == "BeforeTool":
        return {"decision": "deny", "reason": reason}
    decision = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": decision}


def _targets(arguments: dict[str, Any], cwd: str) -> Iterator[str]:
    """The text of each file that the call changes. A marker that is there already, as in a manual, hides nothing."""
    texts = {name: value for name, value in arguments.items() if isinstance(value, str)}
    lines = (line for text in texts.values() for line in text.splitlines())
    patched = (line.removeprefix(_PATCHED_FILE) for line in lines if line.startswith(_PATCHED_FILE))
    for name in (*(texts[field] for field in _PATH_FIELDS if field in texts), *patched):
        path = os.path.join(cwd, name)
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, errors="replace") as file:
                yield file.read()
