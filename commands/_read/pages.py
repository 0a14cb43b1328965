"""Cutting a page from a stream."""

from __future__ import annotations

import codecs
import re
from typing import NamedTuple

from ...delivery import Budget, StoredStream, escape_controls, to_bytes

_JSON_TOKEN = r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]|,\n?|\n'


class Page(NamedTuple):
    text: str
    first: int
    last: int
    end: int
    """The offset at which the next page begins."""


def plain_page(stream: StoredStream, start: int, end: int, budget: Budget, room: float, numbered: bool) -> Page:
    start, kept_end = stream.kept_from(start)
    if start >= end:
        return Page("", 0, 0, end)
    stop = min(end, kept_end, start + budget.bytes)
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    text = decoder.decode(stream.read(start, stop), final=stop in (end, kept_end))
    first = stream.line_at(start)

    def shown(part: str) -> str:
        lines = escape_controls(part).split("\n")
        if numbered:
            last = lines.pop()
            lines = [f"{number}\t{line}" for number, line in enumerate([*lines, last] if last else lines, first)]
            lines += [] if last else [""]
        return "\n".join(lines)

    part = budget.prefix(text, room, shown) or text[:1]
    if part != text or stop < min(end, kept_end):
        part = part[: (_json_cut(part) if stream.kind == "json" else part.rfind("\n") + 1) or len(part)]
    return Page(shown(part), first, first + part.count("\n", 0, -1), start + len(to_bytes(part)))


def _json_cut(text: str) -> int:
    """The last boundary between values, of the outermost kind that the text has."""
    depth, best_depth, best = 0, len(text), 0
    for token in re.finditer(_JSON_TOKEN, text):
        mark = token[0][0]
        depth += (mark in "[{") - (mark in "]}")
        between = mark == "," or (mark == "\n" and text[max(0, token.start() - 1)] in "]}")
        if between and depth <= best_depth:
            best_depth, best = depth, token.end()
    return best or text.rfind("\n") + 1
