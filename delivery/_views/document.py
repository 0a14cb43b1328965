"""Showing what is read from the top: prose, and any text for which no other view has a better way."""

from collections.abc import Sequence

from .._excerpt.invocation import programs_in
from .._excerpt.kinds import file_read_by
from .._excerpt.sheet import LINE_WIDTH, Sheet
from .._excerpt.transcript import Transcript
from .._outline.entry import Outline
from .._outline.headings import heading_outline
from .._outline.outline import is_markdown
from .outlines import describe_outline, take_map
from .taking import best_answers, first_unseen, take_each, take_unlike

_INTENT_SHARE = 0.7
_UNLIKE_SHARE = 0.3
_MAP_SHARE = 0.3
_TAIL_SHARE = 0.06
_TAIL_LINES = 3
_MAP_WIDTH = 100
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
