"""Ending the excerpt of a file with a map of what is not shown."""

import bisect
from collections.abc import Sequence

from .._excerpt.invocation import programs_in
from .._excerpt.sheet import Sheet
from .._excerpt.transcript import Transcript
from .._outline.entry import Outline, OutlineEntry
from .._outline.nesting import enclosing_lines
from .taking import evenly_first, take_each

_MAP_WIDTH = 100
_HEADING = "outline of the rest:"


def is_whole_file(sheet: Sheet) -> bool:
    """Whether the output is one file from its first line, so that its line numbers are the file's own."""
    return [(program.name, len(program.arguments)) for program in programs_in(sheet.command)] == [("cat", 1)]


def describe_outline(sheet: Sheet, transcript: Transcript, outline: Outline, noun: str) -> None:
    """Keep each line under the entries that enclose it, and count those that are not shown if all are known."""
    sheet.set_headings(transcript, enclosing_lines(outline.entries))
    if outline.is_complete and _is_sure(sheet, transcript, outline):
        sheet.landmarks[transcript] = noun, [entry.line - 1 for entry in outline.entries]


def _is_sure(sheet: Sheet, transcript: Transcript, outline: Outline) -> bool:
    """A part of a file may begin inside a string, and what a sample lacks may end a definition."""
    return outline.is_parsed and transcript.is_complete and is_whole_file(sheet)


def take_map(sheet: Sheet, transcript: Transcript, outline: Outline, limit: float) -> None:
    """The outermost entries first. Sure ones are stated with their ranges, and of others their own lines are shown."""
    entries = outline.entries
    if _is_sure(sheet, transcript, outline):
        _note_outline(sheet, transcript, entries, limit)
        return
    unseen = [entry for entry in entries if not sheet.has(transcript, entry.line - 1)]
    depths = sorted({len(entry.path) for entry in unseen})
    wanted = (entry for depth in depths for entry in evenly_first([each for each in unseen if len(each.path) == depth]))
    take_each(sheet, transcript, (entry.line - 1 for entry in wanted), limit, _MAP_WIDTH)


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
