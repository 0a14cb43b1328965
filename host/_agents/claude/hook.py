"""Claude Code's `PostToolUse` hook, for MCP servers and Grep. Of a long result it would show 2 kB, or only a path."""

from __future__ import annotations

import json
import os
import re

from ..shortener import Shortener, length_in_javascript, text_of_block
from . import PREVIEW_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_GREP_CHARACTERS, _MOST_MCP_CHARACTERS = 20_000, 50_000
_FRAME_CHARACTERS = 200
"""Room for the count and the note on paging that it puts around the matches."""
_SAVED = r"Error: result \(.*?\) exceeds maximum allowed tokens\. Output has been saved to (.*)\.\nFormat: (.*)"
_FORMAT_OF_BLOCKS = "JSON array with schema: [{type: string, text: string"


def reply(event: dict[str, Any], max_tokens: int | None) -> dict[str, Any] | None:
    tool, arguments, response = event.get("tool_name", ""), event["tool_input"], event["tool_response"]
    shortener = Shortener("claude", max_tokens, tool, _search_arguments(arguments) if tool == "Grep" else arguments)
    # It takes a replacement only in the tool's own shape.
    if isinstance(response, str):
        updated = _text(response, event.get("transcript_path", ""), shortener)
    elif isinstance(response, list):
        updated = _blocks(event["tool_response"], shortener)
    elif "contents" in response:
        updated = _resource(response, shortener)
    else:
        updated = _matches(response, shortener)
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": updated}} if updated else None


def _matches(response: dict[str, Any], shortener: Shortener) -> dict[str, Any] | None:
    has_only_names = "content" not in response
    text = "\n".join(response["filenames"]) if has_only_names else response["content"]
    cut_to = _cut_to(text, _MOST_GREP_CHARACTERS - _FRAME_CHARACTERS)
    if not (shown := shortener.replacement(f"{text}\n", cut_to).removesuffix("\n")):
        return None
    return response | ({"filenames": shown.split("\n")} if has_only_names else {"content": shown})


def _resource(response: dict[str, Any], shortener: Shortener) -> dict[str, Any] | None:
    as_shown = json.dumps(response, ensure_ascii=False, separators=(",", ":"))
    contents = shortener.replaced_blocks(response["contents"], _cut_to(as_shown, _MOST_MCP_CHARACTERS))
    return response | {"contents": contents} if contents else None


def _blocks(blocks: list[dict[str, Any]], shortener: Shortener) -> list[dict[str, Any]] | None:
    """A result with an image is never swapped for a preview."""
    texts = [text for block in blocks if (text := text_of_block(block)) is not None]
    cut_to = _cut_to("".join(texts), _MOST_MCP_CHARACTERS) if len(texts) == len(blocks) else 0
    return shortener.replaced_blocks(blocks, cut_to)


def _text(text: str, transcript: str, shortener: Shortener) -> str:
    """It is structured content, or the client's words about a result that it has put into a file."""
    saved = re.match(_SAVED, text)
    # A server can write those words too, and must not get us to read a file of its choice.
    if not saved or os.path.dirname(saved[1]) != f"{transcript.removesuffix('.jsonl')}/tool-results":
        return shortener.replacement(text, _cut_to(text, _MOST_MCP_CHARACTERS))
    with open(saved[1], encoding="utf-8", errors="replace", newline="") as file:
        whole = file.read()
    if saved[2].startswith(_FORMAT_OF_BLOCKS):
        whole = "\n".join(block["text"] for block in json.loads(whole))
    return shortener.excerpt_of(whole, len(text)) if shortener.should_shorten(whole, client_cuts=True) else ""


def _cut_to(text: str, most_characters: int) -> int:
    return PREVIEW_BYTES if length_in_javascript(text) > most_characters else 0


def _search_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that say what is sought. The others only shape the list."""
    return {name: arguments[name] for name in ("pattern", "path", "glob", "type") if name in arguments}
