"""The lines of source code that are not code: docstrings, licence headers and other long comments.

They are found by their shape and not by a grammar, since a range of a file may well begin inside one.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

_LEAST_COMMENT_LINES = 3
_QUOTES = r"\"\"\"|'''"
_COMMENT = r"\s*(?:#(?![a-z\[!])|//|/\*|\*(?:[ /]|$)|--(?: |$))"


def commentary(lines: Sequence[str]) -> list[range]:
    """The indexes of each block."""
    is_comment = map(bool, map(re.compile(_COMMENT).match, lines))
    blocks, start = [*_docstrings(lines), *_block_comments(lines)], 0
    for is_one, run in itertools.groupby(is_comment):
        end = start + len(list(run))
        if is_one and end - start >= _LEAST_COMMENT_LINES:
            blocks.append(range(start, end))
        start = end
    return blocks


def opening_string(lines: Sequence[str]) -> range:
    """The lines at the top that are the end of a docstring which began before them."""
    first = next((index for index, line in enumerate(lines) if re.search(_QUOTES, line)), None)
    if first is None or lines[first].strip() not in ('"""', "'''") or _may_precede_a_docstring(lines, first):
        return range(0)
    return range(0) if lines[first - 1].rstrip().endswith(("(", ",", "=", "\\")) else range(first + 1)


def _docstrings(lines: Sequence[str]) -> Iterator[range]:
    yield (opening := opening_string(lines))
    start, open_quotes, is_docstring = 0, "", False
    for index in range(opening.stop, len(lines)):
        for quotes in re.findall(_QUOTES, lines[index]) if '"""' in lines[index] or "'''" in lines[index] else ():
            if not open_quotes:
                start, open_quotes = index, quotes
                is_docstring = lines[index].lstrip(" \trRu").startswith(quotes) and _may_precede_a_docstring(
                    lines, index
                )
            elif quotes == open_quotes:
                open_quotes = ""
                if is_docstring and index > start:
                    yield range(start, index + 1)
    if open_quotes and is_docstring:
        yield range(start, len(lines))


def _may_precede_a_docstring(lines: Sequence[str], index: int) -> bool:
    above = (lines[earlier].partition("#")[0].strip() for earlier in reversed(range(index)))
    return next(filter(None, above), ":").endswith(":")


def _block_comments(lines: Sequence[str]) -> Iterator[range]:
    """These need not have a star on each line."""
    start = None
    for index, line in enumerate(lines):
        if start is None and line.lstrip().startswith("/*"):
            start = index
        if start is not None and "*/" in line:
            if index - start >= _LEAST_COMMENT_LINES - 1:
                yield range(start, index + 1)
            start = None
