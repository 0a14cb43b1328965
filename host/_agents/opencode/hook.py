"""opencode's hook, which its plug-in calls after a shell call. opencode keeps the output's end, and a file has all."""

from __future__ import annotations

import os
import re
import time

from ..shortener import Shortener

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_CUT = r"\.\.\.output truncated\.\.\.\n\nFull output saved to: .*\n\n"
_REMARKS = "\n\n<shell_metadata>\n"
_PATIENCE_SECONDS = 2.0
_COMPARED_BYTES = 4096
_GAP = "\n[offcut] opencode's saved output stops here. Its last lines follow, and some before them may be lost.\n"
_MAY_BE_SHORT = "[offcut] This output ends inside a line, so opencode may not have read all of it.\n"


def reply(event: dict[str, Any], max_tokens: int | None) -> dict[str, Any] | None:
    text, metadata = event["output"], event["metadata"]
    remarks_start = text.rfind(_REMARKS) if text.endswith("</shell_metadata>") else -1
    text, remarks = (text[:remarks_start], text[remarks_start:]) if remarks_start >= 0 else (text, "")
    cut = re.match(_CUT, text) if metadata.get("truncated") else None
    shortener = Shortener("opencode", max_tokens, event["tool"], event["args"])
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
        while chunk := file.read(1 << 20):
            yield chunk
    if not is_whole:
        yield _GAP + end
