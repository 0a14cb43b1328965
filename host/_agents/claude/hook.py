"""Claude Code's `PostToolUse` hook for Grep, of whose long results it would show only the first 2 kB."""

from __future__ import annotations

from ..shortener import Shortener, length_in_javascript
from . import PREVIEW_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_CHARACTERS = 20_000
_FRAME_CHARACTERS = 200
"""Room for the count and the note on paging that it puts around the matches."""


def reply(event: dict[str, Any], max_tokens: int | None) -> dict[str, Any] | None:
    response = event["tool_response"]
    has_only_names = "content" not in response
    text = "\n".join(response["filenames"]) if has_only_names else response["content"]
    shortener = Shortener("claude", max_tokens, "Grep", _search_arguments(event["tool_input"]))
    client_cuts = length_in_javascript(text) + _FRAME_CHARACTERS > _MOST_CHARACTERS
    if shortener.should_shorten(text, client_cuts):
        kept = PREVIEW_BYTES if client_cuts else len(text)
        excerpt = shortener.excerpt([text, "\n"], kept).removesuffix("\n") or shortener.masked(text)
    else:
        excerpt = shortener.pass_whole(text)
    if not excerpt:
        return None
    # It takes a replacement only in the tool's own shape.
    updated = response | ({"filenames": excerpt.split("\n")} if has_only_names else {"content": excerpt})
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": updated}}


def _search_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that say what is sought. The others only shape the list."""
    return {name: arguments[name] for name in ("pattern", "path", "glob", "type") if name in arguments}
