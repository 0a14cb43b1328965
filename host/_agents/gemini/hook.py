"""Gemini CLI's `AfterTool` hook, for its shell and MCP servers.

A hook's own text can reach the model only as an error. So the excerpt goes into a file, and the hook asks for a call of
`read_file`, whose result takes the place of the tool's. Where that call could fail, the client keeps its own result,
unless it has a secret: then the masked text goes as an error, which is the lesser harm.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import time

from .. import load_site
from ..shortener import Shortener, length_in_javascript
from . import MOST_BYTES, USUAL_CHARACTERS, Facts, limit_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_OPENING = r"(?:<untrusted_context[^>]*>\n)?(?:Output: |Command was .* before it was cancelled:\n)"
_CLOSING = (
    r"(?:\nExit Code: (-?\d+))?(?:\nSignal: .*)?(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: \d+)?"
    r"(?:\n</untrusted_context>)?\Z"
)
_LONGEST_CLOSING = 2000
_FRAMED = r"<untrusted_context[^>]*>\n(.*)\n</untrusted_context>"
_SERVERS_ERROR = r"MCP tool '.*?' reported tool error for function call: .*? with response: (\[\{\"functionResponse.*)"
_END_TAG, _ESCAPED_END_TAG = "</untrusted_context>", "&lt;/untrusted_context&gt;"
# Past these, `read_file` cuts, and tells the model to read on in the file.
_MOST_LINES, _LONGEST_LINE = 2000, 2000
_LINES_AROUND = 50
"""Room for its frame, and for the lines that folding adds."""
_KEPT_SECONDS = 3600
_AS_AN_ERROR = "Offcut has masked a secret in it, and Gemini CLI calls that blocked. The tool ran, and gave this:\n"
_FOR_AN_ERROR = "Offcut has shortened or masked it, and Gemini CLI calls that blocked. The tool ran, and failed:\n"


def reply(event: dict[str, Any], max_tokens: int | None) -> dict[str, Any] | None:
    response, is_the_shell = event["tool_response"], event["tool_name"] == Facts.shell_tool
    failed = bool(response.get("error"))
    shortener = Shortener("gemini", max_tokens, event["tool_name"], event["tool_input"], failed and not is_the_shell)
    shortener.most_lines = _MOST_LINES - _LINES_AROUND
    if is_the_shell:
        return _for_the_shell(event, shortener)
    # It asks before any shell command that repeats a server's words, as one with the reference would.
    shortener.read_tool = "mcp_offcut_read"
    return _for_an_error(event, shortener) if failed else _for_a_server(event, shortener)


def _for_the_shell(event: dict[str, Any], shortener: Shortener) -> dict[str, Any] | None:
    response = event["tool_response"]
    text = response["llmContent"]
    opening = re.match(_OPENING, text)
    closing = re.compile(_CLOSING).search(text, max(0, len(text) - _LONGEST_CLOSING))
    if response.get("error") or not opening or not closing:  # The client acts on an error, as by asking the user.
        return _masked_as_an_error(text, shortener)
    output = text[opening.end() : closing.start()].replace(_ESCAPED_END_TAG, _END_TAG) + "\n"
    has_ended = opening[0].endswith("Output: ") and "\nSignal: " not in closing[0]
    status = int(closing[1] or 0) if has_ended else None
    shown = _shown(event, output, _cut_to(text, limit_in(event["cwd"])), status, shortener)
    if shown is None:
        return None
    request = _by_read_file(event, opening[0] + shown + closing[0]) if shown else None
    return request or _masked_as_an_error(text, shortener)


def _for_a_server(event: dict[str, Any], shortener: Shortener) -> dict[str, Any] | None:
    content = event["tool_response"]["llmContent"]
    parts: list[dict[str, Any]] = [{"text": content}] if isinstance(content, str) else content
    texts = [part["text"] for part in parts if "text" in part]
    has_one_text = len(parts) == 1 and not isinstance(content, str)  # Only that is subject to the setting.
    cut_to = _cut_to("\n".join(texts), limit_in(event["cwd"]) if has_one_text else 0)
    shown = _shown(event, "\n".join(map(_unframed, texts)), cut_to, None, shortener)
    if shown is None:
        return None
    media = [part["inlineData"] for part in parts if "inlineData" in part]
    request = _by_read_file(event, f"<untrusted_context>\n{shown}\n{_END_TAG}", media) if shown else None
    return request or _masked_as_an_error("\n".join(texts), shortener)


def _for_an_error(event: dict[str, Any], shortener: Shortener) -> dict[str, Any] | None:
    """The client cuts no error, but one that is longer than any result would flood the model."""
    text = event["tool_response"]["llmContent"]
    is_too_long = bool(_cut_to(text, limit_in(event["cwd"])))
    if found := re.fullmatch(_SERVERS_ERROR, text, re.DOTALL):
        with contextlib.suppress(ValueError, LookupError, TypeError):  # Its lines read better than their JSON.
            response = json.loads(found[1])[0]["functionResponse"]["response"]
            if "structuredContent" not in response:
                text = "\n".join(block["text"] for block in response["content"])
    shown = shortener.replacement(text, len(text) if is_too_long else 0)
    return {"decision": "deny", "reason": _FOR_AN_ERROR + shown} if shown else None


def _shown(event: dict[str, Any], text: str, cut_to: int, status: int | None, shortener: Shortener) -> str | None:
    """What is to go inside the frame. `None` if the text needs no change, and empty if it cannot have one."""
    if shortener.should_shorten(text, bool(cut_to)):
        shown = shortener.excerpt_of(text, cut_to or len(text), status) if _readable_folder(event) else ""
    elif not (shown := shortener.pass_whole(text, status)):
        return None
    return shown.removesuffix("\n").replace(_END_TAG, _ESCAPED_END_TAG)


def _cut_to(text: str, most_characters: int) -> int:
    """How much the client would show of a result that it cuts; 0 if it would show all."""
    if 0 < most_characters < length_in_javascript(text):
        return min(most_characters, MOST_BYTES)
    return MOST_BYTES if len(text.encode(errors="replace")) > MOST_BYTES else 0


def _unframed(text: str) -> str:
    found = re.fullmatch(_FRAMED, text, re.DOTALL)
    return found[1].replace(_ESCAPED_END_TAG, _END_TAG) if found else text


def _by_read_file(event: dict[str, Any], text: str, media: Sequence[dict[str, str]] = ()) -> dict[str, Any] | None:
    """The request that puts `text` in the result's place. That call brings one file, so media get their own."""
    if not (folder := _readable_folder(event)):
        return None
    try:
        text += "".join(_line_for(each, folder) for each in media)
        path = _saved(_folded(text).encode(errors="replace"), ".txt", folder)
    except OSError:
        return None
    request = {"name": "read_file", "args": {"file_path": path}}
    return {"hookSpecificOutput": {"hookEventName": "AfterTool", "tailToolCallRequest": request}}


def _line_for(media: dict[str, str], folder: str) -> str:
    import base64
    import mimetypes

    ending = mimetypes.guess_extension(media["mimeType"]) or ".bin"
    path = _saved(base64.b64decode(media["data"]), ending, folder)
    return f"\n[offcut] The result also has {ending} data, which read_file shows: {path}"


def _masked_as_an_error(text: str, shortener: Shortener) -> dict[str, Any] | None:
    masked = shortener.masked(text)
    if length_in_javascript(masked) > USUAL_CHARACTERS:  # The client would not cut an error.
        masked = shortener.excerpt([text], USUAL_CHARACTERS) or masked
    return {"decision": "deny", "reason": _AS_AN_ERROR + masked} if masked else None


def _readable_folder(event: dict[str, Any]) -> str:
    """A folder whose files `read_file` is sure to give the caller. Empty if there is none."""
    # Its tools may read the folder that holds its chats.
    folder = os.path.join(event["transcript_path"].rpartition("/chats/")[0], "offcut")
    return folder if os.path.isabs(folder) and _can_read(event["cwd"], folder) else ""


@functools.cache
def _can_read(project: str, folder: str) -> bool:
    load_site()
    from ...._base.errors import OffcutError
    from .obstacles import has_restricting_flags, obstacle_to_reading

    try:
        return not obstacle_to_reading(project, folder) and not has_restricting_flags()
    except OffcutError:  # Settings that we cannot read may forbid anything.
        return False


def _folded(text: str) -> str:
    def fold(line: re.Match[str]) -> str:
        if length_in_javascript(line[0]) <= _LONGEST_LINE:
            return line[0]
        step = _LONGEST_LINE // 2  # A character may count twice.
        return "\n".join(line[0][start : start + step] for start in range(0, len(line[0]), step))

    return re.sub(r".+", fold, text)


def _saved(data: bytes, ending: str, folder: str) -> str:
    """The path of a new private file. Older ones have been read, and go. Raises `OSError`."""
    import tempfile

    os.makedirs(folder, 0o700, exist_ok=True)
    for name in os.listdir(folder):
        with contextlib.suppress(OSError):  # Another hook may have been quicker.
            if os.path.getmtime(os.path.join(folder, name)) < time.time() - _KEPT_SECONDS:
                os.unlink(os.path.join(folder, name))
    with tempfile.NamedTemporaryFile(suffix=ending, dir=folder, delete=False) as file:
        file.write(data)
    return file.name
