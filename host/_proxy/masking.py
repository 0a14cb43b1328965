"""Masking a server's message. No I/O. The rules:

1. Every string is masked, keys too, unless a client must have it as it is. So is a line that is no JSON.
2. The line is read token by token and never parsed. So no depth is too great, and all else stays byte for byte.
"""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

_TOKEN = r'"(?:[^"\\]++|\\.)*+"(\s*:)?|[\[\]{}]'
_FREE_FORM = {"structuredContent", "toolResult", "input", "data", "_meta"}
"""Below these, names are the server's own, and mean nothing to the protocol."""
_FOR_PROGRAMS = {
    *("jsonrpc", "id", "method", "protocolVersion", "resultType", "type", "role", "status", "mimeType"),
    *("nextCursor", "taskId", "requestState", "progressToken", "blob"),
}
"""The client goes by these, sends them back, or decodes them."""
_DEFINITIONS = {"tools", "prompts"}
_WORDS_OF_A_DEFINITION = {"description", "title", "default", "examples"}
"""All else there is a name or a schema, by which calls are made and checked."""
_DEPTH_OF_THE_PROTOCOL = 100
_REQUESTS = "inputRequests"
"""Its keys are the server's own too, but its values are messages."""


def without_secrets(line: bytes, masked: Callable[[Any], Any]) -> bytes:
    """`masked` masks a text or any JSON value."""
    text = line.decode(errors="surrogateescape")
    if not text.lstrip().startswith(("{", "[")):
        return masked(text).encode(errors="surrogateescape")
    parts: list[str] = []
    position = 0
    for start, end, key, value in _strings_for_a_model(text):
        if (shown := _beside_its_key(value, key, masked)) != value:
            parts += [text[position:start], json.dumps(shown)]
            position = end
    return "".join([*parts, text[position:]]).encode(errors="surrogateescape") if parts else line


def _beside_its_key(value: str, key: str, masked: Callable[[Any], Any]) -> str:
    """A value may be a secret only because of its key."""
    shown = masked({key: value}) if key else masked(value)
    return shown if isinstance(shown, str) else next(iter(shown.values()))


def _strings_for_a_model(text: str) -> Iterator[tuple[int, int, str, str]]:
    """The start, the end, the key and the value of each. A key has no key itself."""
    path = [""]  # For each open object, its latest key. A list repeats that of its holder.
    for token in re.finditer(_TOKEN, text, re.DOTALL):
        if token[0] in "[{":
            path.append(path[-1] if token[0] == "[" else "")
        elif token[0] in "]}":
            del path[max(1, len(path) - 1) :]
        else:
            start, end = token.start(), token.start(1) if token[1] else token.end()
            value = _decoded(text[start:end])
            if token[1]:
                path[-1] = value
            if token[1] and _region(path) in _FREE_FORM:
                yield start, end, "", value
            elif not token[1] and not _is_for_a_program(path):
                yield start, end, path[-1], value


def _region(path: list[str]) -> str:
    """The outermost name on this path that changes what those below it mean."""
    if len(path) > _DEPTH_OF_THE_PROTOCOL:
        return "data"
    names = (name for holder, name in itertools.pairwise(path[:-1]) if holder != _REQUESTS)
    return next((name for name in names if name in _FREE_FORM or name in _DEFINITIONS), "")


def _is_for_a_program(path: list[str]) -> bool:
    """For the value at this path."""
    if region := _region(path):
        return region in _DEFINITIONS and _WORDS_OF_A_DEFINITION.isdisjoint(path)
    if path[-1] == "data":  # An image's or a sound's, unlike that of a log message or an error.
        return path[-2] == "content"
    is_for_a_browser = _REQUESTS in path and path[-2:] == ["params", "url"]  # That of an elicitation.
    return is_for_a_browser or path[-1] in _FOR_PROGRAMS


def _decoded(token: str) -> str:
    try:
        return json.loads(token, strict=False)
    except ValueError:
        return token[1:-1]
