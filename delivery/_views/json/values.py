"""JSON values as the view reads and spells them, and the paths that lead to them."""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeGuard

from ..._excerpt.shorten import shorten
from ..._excerpt.transcript import Transcript
from ..._json.parsing import Json, documents
from ..._text import plural

JsonKey = str | int
JsonPath = tuple[JsonKey, ...]

WIDTH = 200
"""A value that is spelled in so many characters is shown whole, on one line."""

_MOST_PARTS = 500_000
"""Of commas, colons and opening brackets. Each stands for up to 150 bytes of memory."""
_TRIED_FIELDS = 8
_LEADING_FIELDS = 2
_SHORT_FIELD = 60
_BASE64 = (
    r"(data:[\w/+.-]+;base64,|(?=.{0,200}[G-Z])(?=.{0,200}[g-z])(?=.{0,200}[0-9]))"
    r"([A-Za-z0-9+/]{60}[A-Za-z0-9+/\r\n]*+|[A-Za-z0-9_-]{60,}+)=*\s*"
)
_LONE_SURROGATE = "[\ud800-\udfff]"


class Number(str):
    """As it was written, so that none is rounded."""

    __slots__ = ()


class Documents(NamedTuple):
    values: list[Json]
    """One, or those of a sequence such as JSON Lines."""


def read_json(transcript: Transcript, command: str) -> Documents | None:
    """`None` unless all of the stream is JSON, of which nothing would be lost."""
    if not transcript.is_complete or sum(map(transcript.text.count, ",:[{")) > _MOST_PARTS:
        return None
    try:
        values = documents(transcript.text, _DECODER)
    except ValueError:
        return None
    return Documents(values) if values else None


def _with_distinct_keys(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object has a key twice")
    return members


_DECODER = json.JSONDecoder(
    object_pairs_hook=_with_distinct_keys, parse_float=Number, parse_int=Number, parse_constant=Number, strict=False
)
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def members(value: Json) -> Iterable[tuple[JsonKey, Json]]:
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()


def member(value: Json, key: JsonKey) -> Json:
    if isinstance(value, dict):
        return value[str(key)]
    assert isinstance(value, list)
    return value[int(key)]


def leaves(value: Json, depth: int, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Json]]:
    """What holds nothing further, and whatever lies `depth` levels down."""
    if not depth or not value or not isinstance(value, dict | list):
        yield path, value
        return
    for key, inner in members(value):
        yield from leaves(inner, depth - 1, (*path, key))


def on_one_line(value: Json, width: int = WIDTH) -> str | None:
    """`None` if it would be wider than `width`."""
    if isinstance(value, Number):
        return shorten(value, WIDTH)
    if width < 0 or (isinstance(value, dict | list | str) and len(value) > width):
        return None
    if not isinstance(value, dict | list):
        return quoted(value)
    parts: list[str] = []
    for key, inner in members(value):
        label = label_of(key)
        if (text := on_one_line(inner, width - len(label) - 2)) is None:
            return None
        parts.append(label + text)
        width -= len(parts[-1]) + 2
    return ("{%s}" if isinstance(value, dict) else "[%s]") % ", ".join(parts)


def in_brief(value: Json) -> str:
    """What stands for a value that is too wide for a line."""
    if isinstance(value, dict):
        fields = [label_of(key) + str(on_one_line(value[key])) for key in leading_keys(value)]
        if rest := len(value) - len(fields):
            fields.append(f"... {plural(rest, 'more key' if fields else 'key')}")
        return "{" + ", ".join(fields) + "}"
    if isinstance(value, list):
        return f"[... {plural(len(value), 'item')}]"
    if not isinstance(value, str):
        return quoted(value)
    if encoded := re.fullmatch(_BASE64, value):
        return f'"{encoded[1]}[... base64 of {len("".join(encoded[2].split())) * 3 // 4} bytes]"'
    return shorten(quoted(value), WIDTH // 2)


def leading_keys(value: Json) -> list[str]:
    """Those of an object's first short fields, which mostly say which one it is."""
    fields = itertools.islice(value.items(), _TRIED_FIELDS) if isinstance(value, dict) else ()
    short = [key for key, inner in fields if isinstance(inner, str) and len(key + inner) <= _SHORT_FIELD]
    return short[:_LEADING_FIELDS]


def is_long_text(value: Json) -> TypeGuard[str]:
    return type(value) is str and len(value) > WIDTH and not re.fullmatch(_BASE64, value)


@functools.lru_cache(1024)
def label_of(key: JsonKey) -> str:
    return "" if isinstance(key, int) else f"{shorten(quoted(key), WIDTH)}: "


def quoted(value: Json) -> str:
    text = _ENCODER.encode(value)
    return text if text.isascii() else re.sub(_LONE_SURROGATE, lambda match: json.dumps(match[0])[1:-1], text)


def query_of(path: JsonPath) -> str:
    """In JMESPath. It is empty for the whole document."""

    def step(key: JsonKey) -> str:
        if isinstance(key, int):
            return f"[{key}]"
        return f".{key}" if key.isascii() and key.isidentifier() else f".{json.dumps(key)}"

    return "".join(map(step, path)).removeprefix(".")
