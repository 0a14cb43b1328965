"""Ending the excerpt of a file with a map of what is not shown."""

from collections.abc import Sequence

from .._excerpt.invocation import programs_in
from .._excerpt.sheet import Sheet
from .._excerpt.transcript import Transcript
from .._outline.entry import OutlineEntry
from .taking import evenly_first, take_each

_MAP_WIDTH = 100
_HEADING = "outline of the rest:"


def take_map(sheet: Sheet, transcript: Transcript, entries: Sequence[OutlineEntry], limit: float) -> None:
    """The outermost entries first. Where the line numbers are the file's own, they are given with their ranges."""
    unseen = [entry for entry in entries if not sheet.has(transcript, entry.line - 1)]
    wanted: list[OutlineEntry] = []
    for depth in sorted({len(entry.path) for entry in unseen}):
        wanted += evenly_first([entry for entry in unseen if len(entry.path) == depth])
    if [(program.name, len(program.arguments)) for program in programs_in(sheet.command)] != [("cat", 1)]:
        take_each(sheet, transcript, [entry.line - 1 for entry in wanted], limit, _MAP_WIDTH)
        return
    numbers, rows = transcript.numbers, dict[int, str]()
    for entry in wanted:
        row = str(entry._replace(first=numbers[entry.first - 1], last=numbers[min(entry.last, len(numbers)) - 1]))
        if (limit := limit - sheet.cost_of_note(row[:_MAP_WIDTH])) < sheet.gap_cost:
            break
        rows[entry.line] = row[:_MAP_WIDTH]
    for row in [_HEADING, *map(rows.__getitem__, sorted(rows))] if rows else ():
        sheet.note(transcript, len(transcript), row)
