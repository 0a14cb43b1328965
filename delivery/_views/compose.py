"""From samples to a filled sheet, in the style that the caller asked for."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...scopes import Stream, UsageError
from .._budget import Budget
from .._excerpt.invocation import programs_in
from .._excerpt.kinds import TextKind
from .._excerpt.scanner import WHOLE_BYTES, WHOLE_LINES, Sample, sample_of
from .._excerpt.screens import transcript_to_show
from .._excerpt.sheet import Sheet
from .._excerpt.transcript import Transcript
from .default import DefaultExcerpter
from .ends import EndView
from .style import Style
from .understanding import understood
from .view import shares

if TYPE_CHECKING:
    from .._pattern import Pattern

_KIND_DECLARED_BY: dict[str, TextKind] = {"rows": "table", "json": "json"}
_FOCUS_SHARE = 0.85
_FOCUS_CONTEXT = (1, -1, 2, -2, 3)
_MAX_FOCUS_LINES = 2000


def compose(
    samples: Mapping[Stream, Sample], budget: Budget, room: float, style: Style, status: int | None, command: str
) -> Sheet:
    command, failed = style.command or command, style.failed if status is None else status != 0
    programs = programs_in(command)

    def transcribe(stream: Stream, sample: Sample) -> Transcript:
        declared = style.stdout_kind if stream == "stdout" else ""
        as_kind = functools.partial(Transcript, stream, sample, failed, budget.channel, programs, declared, style.kind)
        transcript = understood(as_kind, command, failed, style.kind or _KIND_DECLARED_BY.get(declared))
        if not _is_too_long_to_rate(transcript, failed):
            return transcript
        del transcript
        thinned = sample_of(sample.stretches[0].data, budget, style.focus, WHOLE_BYTES)
        thinned = thinned.numbered_from(sample.stretches[0].line)._replace(passed=sample.passed)
        return Transcript(stream, thinned, failed, budget.channel, kind="log")

    transcripts = [
        transcript_to_show(sample, functools.partial(transcribe, stream), status) for stream, sample in samples.items()
    ]
    sheet = Sheet(transcripts, budget, room, failed, command, style.intent)
    sheet.numbered = style.numbered
    warning = next(filter(None, (sample.warning for sample in samples.values())), "")
    if style.focus and not warning:
        try:
            _take_focus(sheet, style.focus)
        except UsageError as error:
            warning = str(error)
    if warning:
        sheet.warnings.append(f"--focus ignored: {warning}")
    if style.view:
        view = EndView(style.view)
        for transcript, share in shares(sheet):
            view.show(sheet, transcript, share)
        sheet.widen()
    else:
        (style.excerpter or DefaultExcerpter()).choose(sheet)
    return sheet


def _is_too_long_to_rate(transcript: Transcript, failed: bool | None) -> bool:
    """Whether it was kept whole as data, and has turned out to be the log of a failure."""
    if not transcript.is_complete or (transcript.size <= WHOLE_BYTES and len(transcript) <= WHOLE_LINES):
        return False
    from .failure import tells_of_a_failure  # Not at the top: every other kind would pay for it.

    return tells_of_a_failure(transcript, failed)


def _take_focus(sheet: Sheet, focus: Pattern) -> None:
    floor = sheet.left * (1 - _FOCUS_SHARE)
    taken: list[tuple[Transcript, int]] = []
    for transcript in sheet.transcripts:
        for _, (index, column) in zip(range(_MAX_FOCUS_LINES), focus.matching_lines(transcript.text), strict=False):
            sheet.anchors[transcript, index] = [column]
            if sheet.left > floor and sheet.take_run(transcript, [index], sheet.left - floor):
                taken.append((transcript, index))
    if not sheet.anchors:
        sheet.warnings.append("--focus matched no line")
    for distance in _FOCUS_CONTEXT:
        for transcript, index in taken:
            if sheet.left > floor and sheet.has(transcript, index + distance - (1 if distance > 0 else -1)):
                sheet.take(transcript, index + distance)
