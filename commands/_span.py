"""Ranges of lines and bytes, as people and models write them."""

from __future__ import annotations

import re
from typing import NamedTuple

_NUMBER = "[0-9]{1,18}"


class Span(NamedTuple):
    """Both ends are included. Without a last, it goes on to the end."""

    first: int
    last: int | None

    def __str__(self) -> str:
        return f"{self.first}-{'' if self.last is None else self.last}"


def parse_span(text: str) -> Span:
    """Raises `ValueError`."""
    match = re.fullmatch(rf"\s*({_NUMBER})\s*(?:(-|:|,|\.\.|\u2013)\s*({_NUMBER})?)?\s*", text)
    if not match:
        raise ValueError(f"{text[:40]!r} is not a range such as 10-20, 10- or 10 (up to 18 digits)")
    first, separator, last = match.groups()
    if not separator:
        return Span(int(first), int(first))
    if last and int(last) < int(first):
        raise ValueError(f"the range {text} ends before it starts")
    return Span(int(first), int(last) if last else None)


def parse_lines(text: str) -> Span:
    """Raises `ValueError`."""
    found = parse_span(text)
    if found.first < 1:
        raise ValueError(f"the range {text} starts at 0, but lines count from 1")
    return found
