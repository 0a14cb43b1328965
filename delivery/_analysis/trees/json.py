"""JSON and JSON Lines as a tree, also with comments and trailing commas."""

import functools
import json
import re

from ..json import EXACT_DECODER, Json, documents
from .tree import LineSpan, Tree, members

_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?'
_COMMENT = r"//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?"


def read_json(text: str, first_line: int) -> Tree:
    """Raises `ValueError` unless all of the text is JSON."""
    repeats_a_key, comments = False, 0

    def as_an_object(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
        nonlocal repeats_a_key
        by_key = dict(pairs)
        repeats_a_key = repeats_a_key or len(by_key) < len(pairs)
        return by_key

    numbers = EXACT_DECODER
    decoder = json.JSONDecoder(
        object_pairs_hook=as_an_object, parse_float=numbers.parse_float, parse_int=numbers.parse_int, strict=False
    )
    try:
        values = documents(text, decoder)
    except json.JSONDecodeError:
        text, comments = _as_plain_json(text)
        values = documents(text, decoder)
    spans = functools.cache(lambda: _spans(text, first_line, values))
    return Tree("JSON", values[0] if len(values) == 1 else values, spans, len(values) > 1, comments, repeats_a_key)


def _as_plain_json(text: str) -> tuple[str, int]:
    """The same lines without comments and trailing commas, and how many comments they had."""
    comments = 0

    def without_a_comment(match: re.Match[str]) -> str:
        nonlocal comments
        if match[1]:
            return match[1]
        comments += 1
        return " " + "\n" * match[0].count("\n")

    text = re.sub(f"({_STRING})|{_COMMENT}", without_a_comment, text)
    return re.sub(rf"({_STRING})|,(?=\s*+[\]}}])", r"\1", text), comments


def _spans(text: str, first_line: int, values: list[Json]) -> dict[int, LineSpan]:
    """The parser gives no positions, but the brackets of the text open in the order in which a walk meets them."""
    spans = {id(values): LineSpan(first_line, first_line + text.count("\n"))}
    waiting, opened = [value for value in reversed(values) if isinstance(value, dict | list)], list[tuple[Json, int]]()
    line, counted = first_line, 0
    for match in re.finditer(rf"{_STRING}|([\[\]{{}}])", text):
        if not match[1]:
            continue
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        if match[1] in "[{":
            opened.append((value := waiting.pop(), line))
            waiting += reversed([inner for _, inner in members(value) if isinstance(inner, dict | list)])
        else:
            value, first = opened.pop()
            spans[id(value)] = LineSpan(first, line)
    return spans
