"""Claude Code's `PostToolUse` hook for Grep, of whose long results it would show only the first 2 kB."""

from __future__ import annotations

from .._setup.limits import CLAUDE_GREP_CHARACTERS, CLAUDE_PREVIEW_BYTES
from .shortening import Shortening, length_in_javascript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ITS_OWN_WORDS = 200
"""Room for the count and the note on paging that it puts around the matches."""


def reply(event: dict[str, Any], max_tokens: int | None) -> dict[str, Any] | None:
    response = event["tool_response"]
    has_only_names = "content" not in response
    text = "\n".join(response["filenames"]) if has_only_names else response["content"]
    shortening = Shortening(max_tokens, "Grep", _as_asked(event["tool_input"]))
    client_cuts = length_in_javascript(text) + _ITS_OWN_WORDS > CLAUDE_GREP_CHARACTERS
    if shortening.is_wanted(text, client_cuts):
        excerpt = shortening.excerpt([text, "\n"], CLAUDE_PREVIEW_BYTES if client_cuts else len(text)).removesuffix(
            "\n"
        ) or shortening.masked(text)
    else:
        excerpt = shortening.let_pass(text)
    if not excerpt:
        return None
    # It takes a replacement only in the tool's own shape.
    updated = response | ({"filenames": excerpt.split("\n")} if has_only_names else {"content": excerpt})
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": updated}}


def _as_asked(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those that say what is sought. The others only shape the list."""
    return {name: arguments[name] for name in ("pattern", "path", "glob", "type") if name in arguments}
