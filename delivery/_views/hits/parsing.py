"""Reading what grep and its like print: `PATH:LINE:TEXT`, with or without each part, context and headings."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_NUMBERED = re.compile(r"((?:[A-Za-z]:\\)?[^:\t]{1,300}):([0-9]{1,9}):(.*)")
_IN_ONE_FILE = re.compile(r"([0-9]{1,9})([:-])(.*)")
_UNNUMBERED = re.compile(r"([^\s:]{1,300}):(.*)")
_CONTEXT = re.compile(r"-([0-9]{1,9})-(.*)")
_TRIED_LINES = 200


class Hit(NamedTuple):
    position: int
    """The index of its line in the output."""
    path: str
    """Empty if only one file was searched."""
    number: int
    """The number of its line in the file, or 0 if none was printed."""
    text: str
    is_context: bool = False


class Found(NamedTuple):
    hits: list[Hit]
    """With their context."""
    others: list[int]
    """The indexes of lines that are no hits, such as the searcher's complaints."""


def read_hits(lines: Sequence[str]) -> Found:
    tried = [line for line in lines[:_TRIED_LINES] if line not in ("", "--")]
    if sum(bool(_IN_ONE_FILE.match(line)) for line in tried) * 3 > len(tried):
        return _under_headings(lines)
    return _with_paths(lines)


def _under_headings(lines: Sequence[str]) -> Found:
    found, path = Found([], []), ""
    for index, line in enumerate(lines):
        if match := _IN_ONE_FILE.match(line):
            found.hits.append(Hit(index, path, int(match[1]), match[3], match[2] == "-"))
        elif line not in ("", "--"):
            is_heading = (not index or not lines[index - 1]) and _IN_ONE_FILE.match(
                "".join(lines[index + 1 : index + 2])
            )
            if is_heading:
                path = line
            else:
                found.others.append(index)
    return found


def _with_paths(lines: Sequence[str]) -> Found:
    """A path may itself hold `-12-`, so a line is context only if it begins with the path of a hit beside it."""
    found, path, waiting = Found([], []), "", list[int]()
    matches = list(map(_NUMBERED.match, lines))
    has_numbers = sum(map(bool, matches)) * 50 > len(lines)

    def as_context(index: int) -> Hit | None:
        match = _CONTEXT.match(lines[index], len(path)) if path and lines[index].startswith(path) else None
        if not match and path and not has_numbers and lines[index].startswith(f"{path}-"):
            return Hit(index, path, 0, lines[index][len(path) + 1 :], True)
        return match and Hit(index, path, int(match[1]), match[2], True)

    for index, (line, match) in enumerate(zip(lines, matches, strict=True)):
        if context := as_context(index):
            found.hits.append(context)
        elif (hit := _as_hit(index, line, match)) and (match or not has_numbers or "/" in hit.path):
            path = hit.path
            for earlier in waiting:
                if context := as_context(earlier):
                    found.hits.append(context)
                else:
                    found.others.append(earlier)
            found.hits.append(hit)
            waiting = []
        elif line not in ("", "--"):
            waiting.append(index)
    return Found(found.hits, found.others + waiting)


def _as_hit(index: int, line: str, numbered: re.Match[str] | None) -> Hit | None:
    if numbered and not re.search(r"\.\w+-[0-9]+-.*\s", numbered[1]):
        return Hit(index, numbered[1], int(numbered[2]), numbered[3])
    match = _UNNUMBERED.match(line)
    is_path = match and not re.search(r"\.\w+-[0-9]+-", match[1]) and ("/" in match[1] or "." in match[1])
    return Hit(index, match[1], 0, match[2]) if match and is_path else None
