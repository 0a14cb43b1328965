"""Gemini CLI's `AfterTool` hook for its shell.

A hook's own text can reach the model only as an error. So the excerpt goes into a file, and the hook asks for a call of
`read_file`, whose result takes the place of the shell's. Where that call could fail, the client keeps its own result,
unless it has a secret: then the masked text goes as an error, which is the lesser harm.
"""

from __future__ import annotations

import contextlib
import os
import re
import time

from .. import load_site
from ..shortener import Shortener, length_in_javascript
from . import USUAL_CHARACTERS, limit_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OPENING = r"(?:<untrusted_context[^>]*>\n)?(?:Output: |Command was .* before it was cancelled:\n)"
_CLOSING = (
    r"(?:\nExit Code: (-?\d+))?(?:\nSignal: .*)?(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: \d+)?"
    r"(?:\n</untrusted_context>)?\Z"
)
_LONGEST_CLOSING = 2000
_END_TAG, _ESCAPED_END_TAG = "</untrusted_context>", "&lt;/untrusted_context&gt;"
# Past these, `read_file` cuts, and tells the model to read on in the file.
_MOST_LINES, _LONGEST_LINE = 2000, 2000
_LINES_AROUND = 50
"""Room for its frame, and for the lines that folding adds."""
_KEPT_SECONDS = 3600
_AS_AN_ERROR = "Offcut has masked a secret in it, and Gemini CLI calls that blocked. The command ran, and gave this:\n"


def reply(event: dict[str, Any], max_tokens: int | None) -> dict[str, Any] | None:
    response = event["tool_response"]
    text = response["llmContent"]
    shortener = Shortener("gemini", max_tokens, event["tool_name"], event["tool_input"])
    opening = re.match(_OPENING, text)
    closing = re.compile(_CLOSING).search(text, max(0, len(text) - _LONGEST_CLOSING))
    if response.get("error") or not opening or not closing:  # The client acts on an error, as by asking the user.
        return _masked_as_an_error(text, shortener)
    output = text[opening.end() : closing.start()]
    has_ended = opening[0].endswith("Output: ") and "\nSignal: " not in closing[0]
    status = int(closing[1] or 0) if has_ended else None
    limit = limit_in(event["cwd"])
    is_too_long = shortener.should_shorten(output, 0 < limit < length_in_javascript(text))
    shown = "" if is_too_long else shortener.pass_whole(output, status)
    if not is_too_long and not shown:
        return None
    if folder := _readable_folder(event):
        shown = shown or _excerpt(output, limit, status, shortener)
        framed = _folded(opening[0] + shown.removesuffix("\n").replace(_END_TAG, _ESCAPED_END_TAG) + closing[0])
        if shown and (path := _saved(framed, folder)):
            request = {"name": "read_file", "args": {"file_path": path}}
            return {"hookSpecificOutput": {"hookEventName": "AfterTool", "tailToolCallRequest": request}}
    return _masked_as_an_error(text, shortener)


def _masked_as_an_error(text: str, shortener: Shortener) -> dict[str, Any] | None:
    masked = shortener.masked(text)
    if length_in_javascript(masked) > USUAL_CHARACTERS:  # The client would not cut an error.
        masked = shortener.excerpt([text], USUAL_CHARACTERS) or masked
    return {"decision": "deny", "reason": _AS_AN_ERROR + masked} if masked else None


def _readable_folder(event: dict[str, Any]) -> str:
    """A folder whose files `read_file` is sure to give the caller. Empty if there is none."""
    load_site()
    from ...._base.errors import OffcutError
    from .obstacles import has_restricting_flags, obstacle_to_reading

    # Its tools may read the folder that holds its chats.
    folder = os.path.join(event["transcript_path"].rpartition("/chats/")[0], "offcut")
    try:
        is_blocked = not os.path.isabs(folder) or obstacle_to_reading(event["cwd"], folder) or has_restricting_flags()
    except OffcutError:  # Settings that we cannot read may forbid anything.
        return ""
    return "" if is_blocked else folder


def _excerpt(output: str, limit: int, status: int | None, shortener: Shortener) -> str:
    chunks, kept = [output.replace(_ESCAPED_END_TAG, _END_TAG), "\n"], limit or len(output)
    excerpt, most_lines = shortener.excerpt(chunks, kept, status), _MOST_LINES - _LINES_AROUND
    if excerpt.count("\n") > most_lines:  # They are nearly all blank. No line is shorter than a byte.
        return shortener.excerpt(chunks, kept, status, most_bytes=most_lines)
    return excerpt


def _folded(text: str) -> str:
    def fold(line: re.Match[str]) -> str:
        if length_in_javascript(line[0]) <= _LONGEST_LINE:
            return line[0]
        step = _LONGEST_LINE // 2  # A character may count twice.
        return "\n".join(line[0][start : start + step] for start in range(0, len(line[0]), step))

    return re.sub(r".+", fold, text)


def _saved(text: str, folder: str) -> str:
    """The path of a new private file; empty if none can be written. Older ones have been read, and go."""
    import tempfile

    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        for name in os.listdir(folder):
            with contextlib.suppress(OSError):  # Another hook may have been quicker.
                if os.path.getmtime(os.path.join(folder, name)) < time.time() - _KEPT_SECONDS:
                    os.unlink(os.path.join(folder, name))
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".txt", dir=folder, delete=False) as file:
            file.write(text)
    except OSError:
        return ""
    return file.name
