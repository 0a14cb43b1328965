"""Showing a log that tells of no failure: its summary, and what stands out."""

from collections import defaultdict
from collections.abc import Sequence

from .._analysis.cues import WARNING, shape_of
from .._analysis.failures.reports import find_headings
from .._analysis.failures.shapes import end_of_indented
from .._analysis.summaries import summaries
from .._analysis.transcript import Transcript
from .._analysis.unusual import rare_lines
from .sheet import Sheet
from .taking import read_from_the_top, take_asked_for, take_each, take_unlike

_SUMMARY_LINES = 4
_LAST_LINES = 8
_LINES_AFTER_A_WARNING = 3
_RARE_WIDTH = 200


class SuccessView:
    """A run with a summary gets no more than that and what stands out. Any other log is also read from the top."""

    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return transcript.kind == "log"

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        floor, lines = sheet.left - share, range(len(transcript))
        rare = rare_lines(transcript.lines)
        sheet.set_headings(transcript, find_headings(transcript.lines, ()))
        summary = take_each(sheet, transcript, summaries(transcript, rare)[:_SUMMARY_LINES], share / 3)
        if summary:
            sheet.take_run(transcript, lines[-1:], share / 8, partly=False)
        take_asked_for(sheet, transcript, share / 2)
        _take_one_of_each(sheet, transcript, transcript.errors, (sheet.left - floor) * 0.4)
        _take_one_of_each(sheet, transcript, transcript.matching(WARNING), (sheet.left - floor) * 0.4)
        take_unlike(sheet, transcript, (sheet.left - floor) * 0.4)
        take_each(sheet, transcript, rare, (sheet.left - floor) * (0.8 if summary else 0.4), _RARE_WIDTH)
        if summary:
            sheet.take_run(transcript, lines[: -_LAST_LINES - 1 : -1], min(share / 4, sheet.left - floor), partly=False)
            sheet.take_run(transcript, lines[:2], min(share / 10, sheet.left - floor), partly=False)
        if not summary or sheet.failed is None:  # Text without a status, such as a web page, may be no run at all.
            read_from_the_top(sheet, transcript, sheet.left - floor)


def _take_one_of_each(sheet: Sheet, transcript: Transcript, indexes: Sequence[int], limit: float) -> None:
    """One line of each shape, the rarest first, with how many there are and the indented lines below it."""
    floor, lines = sheet.left - limit, transcript.lines
    shapes: dict[str, list[int]] = defaultdict(list)
    for index in indexes:
        shapes[shape_of(lines[index])].append(index)
    # A shape that most lines have does not stand out.
    groups = [group for group in sorted(shapes.values(), key=len) if len(group) <= len(lines) / 2]
    counts = {group[0]: len(group) for group in groups if not sheet.has(transcript, group[0])}
    for index in take_each(sheet, transcript, counts, limit * 0.8):
        end = end_of_indented(lines, index, min(len(lines), index + 1 + _LINES_AFTER_A_WARNING))
        last = index + sheet.take_run(transcript, range(index + 1, end), sheet.left - floor, partly=False)
        if counts[index] > 1:
            sheet.note(transcript, last, f"{'' if transcript.is_complete else 'at least '}{counts[index]} like this")
