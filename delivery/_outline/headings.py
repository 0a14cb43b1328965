"""The headings of a Markdown document."""

import re
from collections.abc import Iterator, Sequence

from .entry import OutlineEntry


def heading_outline(lines: Sequence[str]) -> list[OutlineEntry]:
    entries: list[OutlineEntry] = []
    enclosing: list[int] = []
    for number, level, title in _headings(lines):
        while enclosing and len(entries[enclosing[-1]].kind) >= level:
            position = enclosing.pop()
            entries[position] = entries[position]._replace(last=number - 1)
        outer = entries[enclosing[-1]].path if enclosing else ()
        enclosing.append(len(entries))
        entries.append(OutlineEntry((*outer, title), "#" * level, number, number, len(lines)))
    return entries


def _headings(lines: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """The line number, level and title of each, but not what only looks like one in code or front matter."""
    fence = "---" if lines and lines[0].rstrip() == "---" else ""
    for index in range(bool(fence), len(lines)):
        line = lines[index].rstrip()
        if fence:
            is_closed = line.lstrip().startswith(fence) and not line.strip(f" {fence[0]}")
            fence = "" if is_closed else fence
        elif opened := re.match(r"\s*(`{3,}(?!.*`)|~{3,})", line):
            fence = opened[1]
        elif marked := re.match(r" {0,3}(#{1,6})[ \t]+(\S.*)", line):
            yield index + 1, len(marked[1]), re.sub(r" #+$", "", marked[2])
        elif index and re.fullmatch(r"={3,}|-{3,}", line) and _is_a_title(lines, index - 1):
            yield index, 1 if line[0] == "=" else 2, lines[index - 1].strip()


def _is_a_title(lines: Sequence[str], index: int) -> bool:
    return bool(re.match(r"\w", lines[index])) and (not index or not lines[index - 1].strip())
