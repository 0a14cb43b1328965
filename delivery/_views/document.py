"""Showing what is read from the top: prose, and any text for which no other view has a better way."""

from __future__ import annotations

import bisect
from collections.abc import Sequence

from .._analysis.kinds import file_read_by
from .._analysis.outline import Outline, OutlineEntry, enclosing_lines, heading_outline, is_markdown
from .._analysis.programs import programs_in
from .._analysis.transcript import Transcript
from .sheet import LINE_WIDTH, Sheet
from .taking import best_answers, evenly_first, first_unseen, take_each, take_unlike

# FOLDED: Showing what is read from the top: prose, and any text for which no other view has a better way.

# FOLDED: Ending the excerpt of a file with a map of what is not shown.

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


# FOLDED: Showing what is read from the top: prose, and any text for which no other view has a better way.

_INTENT_SHARE = 0.7
_UNLIKE_SHARE = 0.3
_MAP_SHARE = 0.3
_TAIL_SHARE = 0.06
_TAIL_LINES = 3
_PARAGRAPH_WIDTH = 1000
_PARAGRAPH_LINES = 8


class DocumentView:
    """What answers the intent, an unbroken beginning, a map of the rest made of its headings, and its last lines."""

    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return True

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        floor = sheet.left - share
        headings = _headings_of(sheet, transcript) if transcript.kind == "prose" else None
        paragraphs = _paragraphs(transcript.lines) if sheet.intent else []
        texts = ["\n".join(transcript.lines[each.start : each.stop]) for each in paragraphs]
        asked_for = (index for position in best_answers(sheet.intent, texts) for index in paragraphs[position])
        take_each(sheet, transcript, asked_for, share * _INTENT_SHARE, _PARAGRAPH_WIDTH)
        take_unlike(sheet, transcript, (sheet.left - floor) * _UNLIKE_SHARE)
        read_from_the_top(sheet, transcript, sheet.left - floor, headings)


def read_from_the_top(sheet: Sheet, transcript: Transcript, share: float, headings: Outline | None = None) -> None:
    floor, lines = sheet.left - share, range(len(transcript))
    sheet.take_run(transcript, lines, share * (1 - _MAP_SHARE - _TAIL_SHARE), _PARAGRAPH_WIDTH)
    ends_long = len(transcript.lines[-1]) > LINE_WIDTH
    sheet.take_run(
        transcript, lines[: -_TAIL_LINES - 1 : -1], max(share * _TAIL_SHARE, min(share / 4, 25)), partly=ends_long
    )
    if headings:
        take_map(sheet, transcript, headings, min(share * _MAP_SHARE, sheet.left - floor))
    for width in (_PARAGRAPH_WIDTH, _MAP_WIDTH):  # A long line does not end the view.
        left = sheet.left - floor
        sheet.take_run(transcript, lines[first_unseen(sheet, transcript) :], left, width, partly=left > share / 5)
    if sheet.left - floor > share / 5 and floor < sheet.gap_cost:
        sheet.widen()


def _headings_of(sheet: Sheet, transcript: Transcript) -> Outline:
    """Elsewhere than in Markdown, what looks like a heading may be a comment."""
    is_known = is_markdown(file_read_by(programs_in(sheet.command)))
    headings = Outline(heading_outline(transcript.lines), is_parsed=is_known, is_complete=is_known)
    describe_outline(sheet, transcript, headings, "heading")
    return headings


def _paragraphs(lines: Sequence[str]) -> list[range]:
    starts = [0]
    for index in range(1, len(lines)):
        if index - starts[-1] >= _PARAGRAPH_LINES or (lines[index].strip() and not lines[index - 1].strip()):
            starts.append(index)
    return list(map(range, starts, [*starts[1:], len(lines)]))


# FOLDED: Showing data that is not text.


class BinaryView:
    """Only its size, and any plain text at its end, which is where an error would be."""

    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return transcript.kind == "binary"

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        start = len(transcript)
        while start and len(line := transcript.lines[start - 1]) > 5 and line.isprintable():
            start -= 1
        sheet.take_run(transcript, reversed(range(start, len(transcript))), share)
