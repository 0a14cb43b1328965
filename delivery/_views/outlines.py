"""Ending the excerpt of a file with a map of what is not shown."""

import bisect
from collections.abc import Sequence

from .._excerpt.invocation import programs_in
from .._excerpt.sheet import Sheet
from .._excerpt.transcript import Transcript
from .._outline.entry import OutlineEntry
from .taking import evenly_first, take_each

_MAP_WIDTH = 100
_HEADING = "outline of the rest:"


def is_whole_file(sheet: Sheet) -> bool:
    """Whether the output is one file from its first line, so that its line numbers are the file's own."""
    return [(program.name, len(program.arguments)) for program in programs_in(sheet.command)] == [("cat", 1)]


def take_map(sheet: Sheet, transcript: Transcript, entries: Sequence[OutlineEntry], limit: float) -> None:
    """The outermost entries first. A whole file gets them with their ranges, and other text gets their own lines."""
    if is_whole_file(sheet):
        _note_outline(sheet, transcript, entries, limit)
        return
    unseen = [entry for entry in entries if not sheet.has(transcript, entry.line - 1)]
    wanted: list[OutlineEntry] = []
    for depth in sorted({len(entry.path) for entry in unseen}):
        wanted += evenly_first([entry for entry in unseen if len(entry.path) == depth])
    take_each(sheet, transcript, [entry.line - 1 for entry in wanted], limit, _MAP_WIDTH)


def _note_outline(sheet: Sheet, transcript: Transcript, entries: Sequence[OutlineEntry], limit: float) -> None:
    shown, numbers, rows = sheet.shown(transcript), transcript.numbers, dict[int, str]()

    def is_mostly_unseen(entry: OutlineEntry) -> bool:
        seen = bisect.bisect_left(shown, entry.last) - bisect.bisect_left(shown, entry.first - 1)
        return seen * 2 <= entry.last - entry.first

    def outermost_and_longest(entry: OutlineEntry) -> tuple[int, int]:
        return len(entry.path), entry.first - entry.last

    limit = min(limit, sheet.left - sheet.cost_of_note(_HEADING) + sheet.gap_cost)
    for entry in sorted(filter(is_mostly_unseen, entries), key=outermost_and_longest):
        row = str(entry._replace(first=numbers[entry.first - 1], last=numbers[min(entry.last, len(numbers)) - 1]))
        if (limit := limit - sheet.cost_of_note(row[:_MAP_WIDTH])) < sheet.gap_cost:
            break
        rows[entry.line] = row[:_MAP_WIDTH]
    for row in [_HEADING, *map(rows.__getitem__, sorted(rows))] if rows else ():
        sheet.note(transcript, len(transcript), row)
