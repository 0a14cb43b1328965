"""Showing prose, binary data and any text without a better view, and the outline of what a file's excerpt omits."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Sequence

from .._analysis.kinds import file_read_by
from .._analysis.outline import Outline, OutlineEntry, enclosing_lines, heading_outline, is_markdown
from .._analysis.programs import Program, programs_in
from .._analysis.transcript import Transcript
from .sheet import Sheet
from .taking import NARROW_WIDTH, PARAGRAPH_WIDTH, best_answers, read_from_the_top, take_each, take_unlike

_OUTLINE_TITLE = "outline of the rest:"

_INTENT_SHARE = 0.7
_UNLIKE_SHARE = 0.3
_PARAGRAPH_LINES = 8


class DocumentView:
    """What answers the intent, an unbroken beginning, an outline of the rest, and its last lines."""

    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return True

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        floor = sheet.left - share
        headings = _use_headings(sheet, transcript) if transcript.kind == "prose" else None
        paragraphs = _paragraphs(transcript.lines) if sheet.intent else []
        texts = ["\n".join(transcript.lines[each.start : each.stop]) for each in paragraphs]
        asked_for = (index for position in best_answers(sheet.intent, texts) for index in paragraphs[position])
        take_each(sheet, transcript, asked_for, share * _INTENT_SHARE, PARAGRAPH_WIDTH)
        take_unlike(sheet, transcript, (sheet.left - floor) * _UNLIKE_SHARE)
        take_headings = functools.partial(take_outline, sheet, transcript, headings) if headings else None
        read_from_the_top(sheet, transcript, sheet.left - floor, take_headings)


class BinaryView:
    """For data that is not text: its size, and any plain text at its end, which is where an error would be."""

    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return transcript.kind == "binary"

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        start = len(transcript)
        while start and len(line := transcript.lines[start - 1]) > 5 and line.isprintable():
            start -= 1
        sheet.take_run(transcript, reversed(range(start, len(transcript))), share)


def prints_a_whole_file(programs: Sequence[Program]) -> bool:
    """Whether the output is one file from its first line, so that its line numbers are the file's own."""
    return [(program.name, len(program.arguments)) for program in programs] == [("cat", 1)]


def use_outline(
    sheet: Sheet, transcript: Transcript, outline: Outline, noun: str, programs: Sequence[Program]
) -> Outline:
    """Keep each line under the entries that enclose it, and count those that are not shown if all are known.

    Returns the outline, as a mere guess unless the transcript is a whole file: a part of one may begin inside a string,
    and what a sample lacks may end a definition.
    """
    sheet.set_headings(transcript, enclosing_lines(outline.entries))
    is_all_of_it = transcript.is_complete and transcript.first_number == 1 and prints_a_whole_file(programs)
    if not (outline.is_parsed and is_all_of_it):
        return Outline(outline.entries)
    if outline.is_complete:
        sheet.landmarks[transcript] = noun, [entry.line - 1 for entry in outline.entries]
    return outline


def take_outline(sheet: Sheet, transcript: Transcript, outline: Outline, limit: float) -> None:
    """The outermost entries first. Parsed ones become markers with their ranges; guessed ones show their own lines."""
    entries = outline.entries
    if outline.is_parsed:
        _note_outline(sheet, transcript, entries, limit)
        return
    unseen = [entry for entry in entries if not sheet.has(transcript, entry.line - 1)]
    depths = sorted({len(entry.path) for entry in unseen})
    wanted = (
        entry for depth in depths for entry in _evenly_first([each for each in unseen if len(each.path) == depth])
    )
    take_each(sheet, transcript, (entry.line - 1 for entry in wanted), limit, NARROW_WIDTH)


def _note_outline(sheet: Sheet, transcript: Transcript, entries: Sequence[OutlineEntry], limit: float) -> None:
    shown, numbers, rows = sheet.shown(transcript), transcript.numbers, dict[int, str]()

    def is_mostly_unseen(entry: OutlineEntry) -> bool:
        seen = bisect.bisect_left(shown, entry.last) - bisect.bisect_left(shown, entry.first - 1)
        return seen * 2 <= entry.last - entry.first

    def outermost_and_longest(entry: OutlineEntry) -> tuple[int, int]:
        return len(entry.path), entry.first - entry.last

    limit = min(limit, sheet.left - sheet.cost_of_note(_OUTLINE_TITLE) + sheet.gap_cost)
    for entry in sorted(filter(is_mostly_unseen, entries), key=outermost_and_longest):
        row = str(entry._replace(first=numbers[entry.first - 1], last=numbers[min(entry.last, len(numbers)) - 1]))
        if (limit := limit - sheet.cost_of_note(row[:NARROW_WIDTH])) < sheet.gap_cost:
            break
        rows[entry.line] = row[:NARROW_WIDTH]
    for row in [_OUTLINE_TITLE, *map(rows.__getitem__, sorted(rows))] if rows else ():
        sheet.note(transcript, len(transcript), row)


def _use_headings(sheet: Sheet, transcript: Transcript) -> Outline:
    """Elsewhere than in Markdown, what looks like a heading may be a comment."""
    programs = programs_in(sheet.command)
    is_known = is_markdown(file_read_by(programs))
    headings = Outline(heading_outline(transcript.lines), is_parsed=is_known, is_complete=is_known)
    return use_outline(sheet, transcript, headings, "heading", programs)


def _paragraphs(lines: Sequence[str]) -> list[range]:
    starts = [0]
    for index in range(1, len(lines)):
        if index - starts[-1] >= _PARAGRAPH_LINES or (lines[index].strip() and not lines[index - 1].strip()):
            starts.append(index)
    return list(map(range, starts, [*starts[1:], len(lines)]))


def _evenly_first(entries: Sequence[OutlineEntry]) -> list[OutlineEntry]:
    """An order whose every beginning is spread over the whole, by reversing the bits of each position."""
    return [entries[position] for position in sorted(range(len(entries)), key=lambda n: f"{n:020b}"[::-1])]
