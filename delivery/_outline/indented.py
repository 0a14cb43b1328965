"""Definitions by their keywords and indentation, for languages without a grammar and for fragments of a file."""

import re
from collections.abc import Sequence

from .entry import OutlineEntry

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
