"""How values are written in an excerpt: whole on one line, in brief, or as a few fields picked from a record."""

import functools
import itertools
import json
import re
from collections.abc import Callable, Sequence
from typing import TypeGuard

from ...._base.text import plural
from ..._analysis.cues import ERROR
from ..._analysis.json import Json
from ..._analysis.trees.records import is_opaque, naming_worth, words_of
from ..._analysis.trees.tree import JsonKey, JsonPath, members, query_of, value_at
from ..excerpt import shorten

WIDTH = 200
"""A value that is spelled in so many characters is shown whole, on one line."""

BriefAt = Callable[[JsonPath], tuple[str, bool]]
"""Gives the value at a path in brief, and whether that is all of it."""

_TRIED_FIELDS = 40
_NAMING_FIELDS = 2
_SHORT_FIELD = 100
_LEAST_WORTH_OF_A_NAME = 0.7
_BASE64 = (
    r"(data:[\w/+.-]+;base64,|(?=.{0,200}[G-Z])(?=.{0,200}[g-z])(?=.{0,200}[0-9]))"
    r"([A-Za-z0-9+/]{60}[A-Za-z0-9+/\r\n]*+|[A-Za-z0-9_-]{60,}+)=*\s*"
)
_LONE_SURROGATE = "[\ud800-\udfff]"
_NEEDS_QUOTES = (
    r"""$|[\s"\[{-]|(?:true|false|null|NaN|Infinity|[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)$|.*(?:[|,]|\s$)"""
)
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def on_one_line(value: Json, width: int = WIDTH) -> str | None:
    """The value as one line of JSON, or `None` if that would be wider than `width`."""
    if _is_a_number(value):
        return shorten(_quoted(value), WIDTH).text
    if width < 0 or (isinstance(value, dict | list | str) and len(value) > width):
        return None
    if not isinstance(value, dict | list):
        return _quoted(value)
    parts: list[str] = []
    for key, inner in members(value):
        label = label_of(key)
        if (text := on_one_line(inner, width - len(label) - 2)) is None:
            return None
        parts.append(label + text)
        width -= len(parts[-1]) + 2
    return ("{%s}" if isinstance(value, dict) else "[%s]") % ", ".join(parts)


def is_cut(value: Json) -> bool:
    """Whether `on_one_line` cuts a number in it, or the key of one."""
    if _is_a_number(value):
        return shorten(_quoted(value), WIDTH).is_cut
    return any(is_cut(inner) or shorten(_quoted(key), WIDTH).is_cut for key, inner in members(value))


def in_brief(value: Json) -> str:
    """The value if it fits on a line, or else what stands for it."""
    return on_one_line(value) or _stand_in_for(value)


def briefs_of(root: Json) -> BriefAt:
    """It remembers, since ordering the steps and each draft ask for the same values."""

    @functools.cache
    def brief_at(path: JsonPath) -> tuple[str, bool]:
        text = on_one_line(value := value_at(root, path))
        return text or _stand_in_for(value), text is not None

    return brief_at


def _stand_in_for(value: Json) -> str:
    if isinstance(value, dict):
        keys = [str(path[0]) for path in naming_paths(value) if len(path) == 1]
        fields = [label_of(key) + in_brief(value[key]) for key in keys]
        if rest := len(value) - len(fields):
            fields.append(f"... {plural(rest, 'more key' if fields else 'key')}")
        return "{" + ", ".join(fields) + "}"
    if isinstance(value, list):
        return f"[... {plural(len(value), 'item')}]"
    if encoded := re.fullmatch(_BASE64, str(value)):
        return f'"{encoded[1]}[... base64 of {len("".join(encoded[2].split())) * 3 // 4} bytes]"'
    return shorten(_quoted(value), WIDTH // 2).text


def as_a_cell(value: Json) -> str:
    """In a table, a text has quotes only where it could be misread without them."""
    is_plain = isinstance(value, str) and len(value) <= WIDTH and value.isprintable()
    return str(value) if is_plain and not re.match(_NEEDS_QUOTES, str(value)) else in_brief(value)


def as_fields(fields: Sequence[tuple[JsonPath, Json]]) -> str:
    """Such as `kind: "Pod", status.{ready: false, restarts: 41}`. What their paths share is written once."""
    by_first_key: dict[JsonPath, list[tuple[JsonPath, Json]]] = {}
    for path, value in fields:
        by_first_key.setdefault(path[:1], []).append((path, value))
    parts: list[str] = []
    for (path, value), *others in by_first_key.values():
        if not others:
            parts.append(f"{heading_of(path)}: {in_brief(value)}")
            continue
        levels = zip(path, *(each for each, _ in others), strict=False)
        shared = len(list(itertools.takewhile(lambda keys: len(set(keys)) == 1, levels)))
        inner = as_fields([(each[shared:], its_value) for each, its_value in [(path, value), *others]])
        parts.append(f"{heading_of(path[:shared])}.{{{inner}}}")
    return ", ".join(parts)


def heading_of(path: JsonPath) -> str:
    """A path from a record to a value, as a query would have it."""
    return shorten(query_of(path) or "@", WIDTH).text


def naming_paths(value: Json) -> list[JsonPath]:
    """The paths to the few short fields that say which object this is, the best first."""
    if not isinstance(value, dict):
        return []
    fields = list(itertools.islice(value.items(), _TRIED_FIELDS))
    worths = {key: naming_worth(words_of(key)) for key, inner in fields if _is_a_short_field(key, inner)}
    paths: list[JsonPath] = [(key,) for key in sorted(worths, key=lambda key: -worths[key])[:_NAMING_FIELDS]]
    if max(worths.values(), default=0) < _LEAST_WORTH_OF_A_NAME:  # It may be one level down, as `metadata.name` is.
        named = (key for key, inner in fields if isinstance(inner, dict) and _is_a_short_field(key, inner.get("name")))
        paths = [*((key, "name") for key in itertools.islice(named, 1)), *paths]
    return paths


def is_long_text(value: Json) -> TypeGuard[str]:
    return isinstance(value, str) and len(value) > WIDTH and not re.fullmatch(_BASE64, value)


def has_errors(text: str) -> bool:
    """Whether it reads like the log of a failure."""
    return text.count("\n") > 2 and bool(list(ERROR.positions(text.lower())))


@functools.lru_cache(1024)
def label_of(key: JsonKey) -> str:
    return "" if isinstance(key, int) else f"{shorten(_quoted(key), WIDTH).text}: "


def _is_a_short_field(key: str, value: Json) -> bool:
    if not (isinstance(value, str) or _is_a_number(value)):
        return False
    return 0 < len(str(value)) <= _SHORT_FIELD - len(key) and not is_opaque(value)


def _is_a_number(value: Json) -> bool:
    return value is not None and not isinstance(value, dict | list | str | bool)


def _quoted(value: Json) -> str:
    if _is_a_number(value) and not isinstance(value, float):  # Only NaN and the infinities are floats.
        return str(value)
    text = _ENCODER.encode(value)
    return text if text.isascii() else re.sub(_LONE_SURROGATE, lambda match: json.dumps(match[0])[1:-1], text)
