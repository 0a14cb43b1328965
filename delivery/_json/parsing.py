"""From text to JSON values."""

import json
import re
from typing import TypeAlias

Json: TypeAlias = "dict[str, Json] | list[Json] | str | float | bool | None"

LARGEST_QUERIED_BYTES = 32 << 20
"""A parsed document takes about ten times its size in memory."""

_SPACE = re.compile(r"\s*")
_TOKEN = r'"(?:[^"\\]|\\.)*+"?|[\[\]{},]'


def documents(text: str, decoder: json.JSONDecoder) -> list[Json]:
    """The values that follow one another in `text`. Raises `ValueError` if it holds anything else."""
    values: list[Json] = []
    position = _after_space(text, text.startswith("\ufeff"))
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        values.append(value)
        position = _after_space(text, end)
    return values


def closed(beginning: str) -> str:
    """The beginning of a document up to its last whole value, with the brackets that are open there closed."""
    closers, end, owed = "", 0, ""
    for token in re.finditer(_TOKEN, beginning):
        if token[0] in ("[", "{"):
            closers = ("]" if token[0] == "[" else "}") + closers
        elif token[0] in ("]", "}"):
            closers = closers[1:]
        elif token[0] == ",":
            end, owed = token.start(), closers
    return beginning[:end] + owed


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
