"""opencode's hook, which its plug-in calls with a result of the shell or an MCP server.

opencode has cut a shell call or a resource by then, and a file has all of it. It cuts a tool's blocks only afterwards.
"""

from __future__ import annotations

import os
import re
import time

from ..shortener import Shortener, chunks_of, text_of_block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_CUT = r"\.\.\.output truncated\.\.\.\n\nFull output saved to: .*\n\n"
_REMARKS = "\n\n<shell_metadata>\n"
_USUAL_LIMITS = {"max_lines": 2000, "max_bytes": 50 << 10}
_PATIENCE_SECONDS = 2.0
_COMPARED_BYTES = 4096
_GAP = "\n[offcut] opencode's saved output stops here. Its last lines follow, and some before them may be lost.\n"
_MAY_BE_SHORT = "[offcut] This output ends inside a line, so opencode may not have read all of it.\n"


def reply(event: dict[str, Any], max_tokens: int | None) -> dict[str, Any] | None:
    """The fields of the result that are to change."""
    shortener = Shortener("opencode", max_tokens, event["tool"], event.get("args") or {}, failed="error" in event)
    limits = _USUAL_LIMITS | event.get("limits", {})
    shortener.most_bytes = min(shortener.most_bytes, limits["max_bytes"])
    shortener.most_lines = limits["max_lines"]
    if "content" in event:
        texts = [text for block in event["content"] if (text := text_of_block(block)) is not None]
        blocks = shortener.replaced_blocks(event["content"], _cut_to("\n\n".join(texts), limits))
        return {"content": blocks} if blocks else None
    if "error" in event:  # It cuts no error, but one that is longer than any result would flood the model.
        text = event["error"]
        error = shortener.replacement(text, len(text) if _cut_to(text, limits) else 0)
        return {"error": error} if error else None
    return _for_the_shell(event, shortener) if event["tool"] == "bash" else _for_a_resource(event, shortener)


def _cut_to(text: str, limits: dict[str, int]) -> int:
    """How many bytes it would show of a text that it cuts; 0 if it would show all."""
    data = text.encode(errors="replace")
    kept = b"\n".join(data.split(b"\n", limits["max_lines"])[: limits["max_lines"]])[: limits["max_bytes"]]
    return max(len(kept), 1) if len(kept) < len(data) else 0


def _for_a_resource(event: dict[str, Any], shortener: Shortener) -> dict[str, Any] | None:
    text, metadata = event["output"], event["metadata"]
    if metadata.get("truncated") and shortener.should_shorten(text, client_cuts=True):
        with open(metadata["outputPath"], "rb") as file:
            shown = shortener.excerpt(chunks_of(file), len(text)) or shortener.masked(text)
    else:
        shown = shortener.replacement(text)
    return {"output": shown} if shown else None


def _for_the_shell(event: dict[str, Any], shortener: Shortener) -> dict[str, Any] | None:
    text, metadata = event["output"], event["metadata"]
    remarks_start = text.rfind(_REMARKS) if text.endswith("</shell_metadata>") else -1
    text, remarks = (text[:remarks_start], text[remarks_start:]) if remarks_start >= 0 else (text, "")
    cut = re.match(_CUT, text) if metadata.get("truncated") else None
    if not shortener.should_shorten(text, cut is not None):
        masked = shortener.pass_whole(text, metadata.get("exit"))
        return {"output": masked + remarks} if masked else None
    chunks = _whole_output(metadata["outputPath"], text[cut.end() :]) if cut else [text]
    if not (excerpt := shortener.excerpt(chunks, len(text), metadata.get("exit"))):
        masked = shortener.masked(text)
        return {"output": masked + remarks} if masked else None
    # Under load opencode may stop reading when a command ends. The only sign is that many lines end in half of one.
    warning = _MAY_BE_SHORT if cut and "\n" in text[cut.end() :] and not text.endswith(("\n", "}", "]")) else ""
    return {"output": warning + excerpt + remarks}


def _whole_output(path: str, end: str) -> Iterator[str | bytes]:
    """opencode may not have finished writing the file. `end` is what the output is known to end with."""
    last_bytes = end.encode(errors="replace")[-_COMPARED_BYTES:]
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with open(path, "rb") as file:

        def is_complete() -> bool:
            start = max(0, os.fstat(file.fileno()).st_size - len(last_bytes))
            return os.pread(file.fileno(), len(last_bytes), start) == last_bytes

        while not (is_whole := is_complete()) and time.monotonic() < deadline:
            time.sleep(0.02)
        yield from chunks_of(file)
    if not is_whole:
        yield _GAP + end
