"""One entry of an outline."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, final

# FOLDED: One entry of an outline.


@final
class OutlineEntry(NamedTuple):
    """A definition or a heading. Lines count from 1."""

    path: tuple[str, ...]
    """The names of those that enclose it, and then its own."""
    kind: str
    """Such as `class`, `fn` or `##`."""
    first: int
    """Its first line, which may be a decorator or a comment that belongs to it."""
    line: int
    """The line that names it."""
    last: int

    def __str__(self) -> str:
        name = self.path[-1] if self.kind.startswith("#") else ".".join(self.path)
        return f"{self.first}-{self.last} {self.kind} {name}"


class Outline(NamedTuple):
    entries: list[OutlineEntry]
    is_parsed: bool = False
    """Whether a parser of its language has found them. Otherwise they are a guess."""
    is_complete: bool = False
    """Whether that parser has understood all of the text."""


# FOLDED: What encloses each line.


def enclosing_lines(entries: Sequence[OutlineEntry]) -> dict[int, int]:
    """For the index of each line inside an entry, the index of the line that names the innermost."""
    enclosing: dict[int, int] = {}
    waiting, open_entries = sorted(entries, key=lambda entry: entry.line)[::-1], list[OutlineEntry]()
    for index in range(max((entry.last for entry in entries), default=0)):
        while waiting and waiting[-1].line <= index:
            open_entries.append(waiting.pop())
        while open_entries and open_entries[-1].last <= index:
            open_entries.pop()
        if open_entries:
            enclosing[index] = open_entries[-1].line - 1
    return enclosing


# FOLDED: The headings of a Markdown document.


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


# FOLDED: Definitions by their keywords and indentation, for languages without a grammar and for fragments of a file.

DEFINITION = (
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|internal|static|final|abstract|async|unsafe"
    r"|override|open|data|local) )*"
    r"(?:(?P<kind>def|defp|defmodule|class|fn|func|fun|function|impl|struct|enum|trait|interface|module|object|sub|type)"
    r"\*? (?:\([^()]*\) )?(?:self\.)?(?P<name>[\w$]+)"
    r"(?=[ ]?[^\w\s.,]|$| (?:do|for|struct|interface|extends|implements)\b)"
    r"|(?<=[cdel] )(?:[\w<>\[\],.?]+ )?(?P<method>\w+)\([^;]*$)"
)
"""Matches a line, without its indentation, that begins one."""
_CLOSER = r"[)\]}{]|end\b"


def indented_outline(lines: Sequence[str]) -> list[OutlineEntry]:
    entries: list[OutlineEntry] = []
    open_entries: list[tuple[int, int]] = []
    """The indentation and position of each."""
    definition, closer = re.compile(DEFINITION), re.compile(_CLOSER)
    previous = 0

    def close(indent: int) -> None:
        while open_entries and open_entries[-1][0] >= indent:
            position = open_entries.pop()[1]
            entries[position] = entries[position]._replace(last=previous)

    for number, line in enumerate(lines, 1):
        if not (text := line.strip()):
            continue
        indent = len(line) - len(line.lstrip())
        close(indent + 1 if closer.match(text) else indent)
        if match := definition.match(text, 0, 400):
            outer = entries[open_entries[-1][1]].path if open_entries else ()
            open_entries.append((indent, len(entries)))
            name = match["name"] or match["method"]
            entries.append(OutlineEntry((*outer, name), match["kind"] or "method", number, number, number))
        previous = number
    close(0)
    return entries
