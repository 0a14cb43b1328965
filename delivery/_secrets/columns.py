"""Secrets that are known by the heading of their column, in CSV and in the tables that database clients print."""

import re
from collections.abc import Generator, Iterator

from .found import CREDENTIAL, Secret, line_start
from .names import secrecy_of
from .values import is_secret_literal

_TELLING_WORD = r"pass|pwd|secret|token|key"
_SPACES = r"  +"
_SEPARATORS = (r"[|\u2502]", r"\t", ",", ";", _SPACES)
_HEADING = r"[^\W\d][\w.-]{0,60}(?: \w{1,20}){0,3}"
_PLACE = r"\A(?:\S*:|[0-9]+(?:\t|\Z)|[+-])"
"""What `grep`, `cat -n` or a diff puts before a line."""
_RULE = r"[-+=|: \u2500-\u257f]*\r?"
_COUNT = r"\([0-9]+ rows?\)"
_LONGEST_HEADER = 2000
_MOST_ODD_ROWS = 3
"""A row may be cut, or hold a line break."""

_Cell = tuple[int, int]


def column_secrets(text: str, lowered: str) -> Iterator[Secret]:
    """`lowered` is the text in lower case, with every character in its place."""
    position = 0
    while word := re.compile(_TELLING_WORD).search(lowered, position):
        start, position = line_start(text, word.start(), _LONGEST_HEADER), _line_end(text, word.end())
        for separator in _SEPARATORS if position - start < _LONGEST_HEADER else ():
            if names := _headings(text, start, position, separator):
                position = yield from _in_rows(text, position, separator, names)
                break


def _headings(text: str, start: int, end: int, separator: str) -> list[str]:
    """Empty unless this line is a header with a secret's name in it."""
    names = [text[first:last] for first, last in _cells(text, start, end, separator)]
    names[0] = re.sub(_PLACE, "", names[0])
    headings = list(filter(None, names))
    if not all(re.fullmatch(_HEADING, name) for name in headings):
        return []
    if not text.startswith(("\n---", "\n+--", "\n|--", "\n| --"), end):  # Code has such lines too, but no rule below.
        is_like_fields = separator == _SPACES and not all(map(str.isupper, headings))
        is_like_arguments = separator == "," and re.search(r"\s\s\w+, ", text[start:end])
        if is_like_fields or is_like_arguments or len(headings) < 2:
            return []
    return names if any(secrecy_of(name) in ("password", "token") for name in names) else []


def _in_rows(text: str, position: int, separator: str, names: list[str]) -> Generator[Secret, None, int]:
    """From the end of the header on. Returns where the table ends."""
    end_of_table, odd_rows = position, 0
    while odd_rows <= _MOST_ODD_ROWS and (start := position + 1) < len(text):
        position = _line_end(text, start)
        if not text[start:position].strip() and separator not in ",;":  # Only a file of CSV has empty rows.
            break
        if re.compile(_RULE).fullmatch(text, start, position):
            continue
        cells = _cells(text, start, position, separator)
        if len(cells) != len(names):
            odd_rows += 1
            continue
        end_of_table, odd_rows = position, 0
        for name, (first, last) in zip(names, cells, strict=True):
            value, secrecy = text[first:last], secrecy_of(name)
            if secrecy and value != name and is_secret_literal(value, secrecy) and not re.fullmatch(_COUNT, value):
                yield first, last, CREDENTIAL
    return end_of_table


def _cells(text: str, start: int, end: int, separator: str) -> list[_Cell]:
    """Without their padding and their quotes."""
    start, end = _stripped(text, start, end)
    breaks = [found for found in re.compile(rf'"[^"]*+"|({separator})').finditer(text, start, end) if found[1]]
    starts, ends = [start, *(found.end() for found in breaks)], [*(found.start() for found in breaks), end]
    cells = (_stripped(text, *cell) for cell in zip(starts, ends, strict=True))
    return [
        (first + 1, last - 1) if last - first > 1 and text[first] == text[last - 1] == '"' else (first, last)
        for first, last in cells
    ]


def _stripped(text: str, start: int, end: int) -> _Cell:
    part = text[start:end]
    first = start + len(part) - len(part.lstrip(" \ufeff"))
    return first, max(first, start + len(part.rstrip(" \r")))


def _line_end(text: str, position: int) -> int:
    return text.find("\n", position) % (len(text) + 1)
