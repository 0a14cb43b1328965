"""From samples to a filled sheet, in the style that the caller asked for."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from ..._base.errors import UsageError
from ..._base.text import Stream, plural
from .._analysis.cues import shape_of
from .._analysis.kinds import STRUCTURED, kind_declared_by
from .._analysis.programs import always_runs_the_same, programs_in
from .._analysis.scanner import WHOLE_BYTES, WHOLE_LINES, LastRun, Sample, sample_of
from .._analysis.transcript import Transcript
from .._values.budget import Budget
from .registry import DefaultExcerpter, parsed_transcript, shares
from .sheet import Sheet
from .style import Style

if TYPE_CHECKING:
    from .._values.pattern import Pattern

_STOPPED_STATUSES = (124, 129, 130, 137, 143)
"""A timeout, and the signals with which a watcher is ended. Its earlier runs no longer hold."""

_FOCUS_SHARE = 0.85
_FOCUS_CONTEXT = (1, -1, 2, -2, 3)
_MAX_FOCUS_LINES = 2000


def compose(
    samples: Mapping[Stream, Sample],
    budget: Budget,
    room: float,
    style: Style,
    status: int | None,
    command: str,
    last_run: LastRun | None = None,
) -> Sheet:
    """A sheet of `room`, filled with the lines that match the focus, and then from one end or by the excerpter."""
    command, failed = style.command or command, style.failed if status is None else status != 0
    needs_lines = bool(style.view or style.focus or style.numbered)
    transcripts = transcripts_of(samples, budget, style, status, command, needs_lines)
    sheet = Sheet(transcripts, budget, room, failed, command, style.intent)
    sheet.numbered = style.numbered
    if last_run and status not in _STOPPED_STATUSES and always_runs_the_same(programs_in(command)):
        sheet.last_run = last_run
    warning = next(filter(None, (sample.warning for sample in samples.values())), "")
    if style.focus and not warning:
        try:
            _take_focus(sheet, style.focus)
        except UsageError as error:
            warning = str(error)
    if warning:
        sheet.warnings.append(f"--focus ignored: {warning}")
    if style.view:
        for transcript, share in shares(sheet):
            indexes = range(len(transcript))
            sheet.take_run(transcript, indexes if style.view == "head" else reversed(indexes), share)
        sheet.widen()
    else:
        (style.excerpter or DefaultExcerpter()).choose(sheet)
    return sheet


def transcripts_of(
    samples: Mapping[Stream, Sample], budget: Budget, style: Style, status: int | None, command: str, needs_lines: bool
) -> list[Transcript]:
    """Each stream as its likeliest kind. If the caller `needs_lines`, that is none whose view has no use for them."""
    failed, programs = style.failed if status is None else status != 0, programs_in(command)

    def transcribe(stream: Stream, sample: Sample) -> Transcript:
        declared = style.stdout_kind if stream == "stdout" else ""
        as_kind = functools.partial(Transcript, stream, sample, failed, budget.channel, programs, declared, style.kind)
        stated = style.kind or kind_declared_by(declared)
        transcript = parsed_transcript(as_kind, command, failed, stated, STRUCTURED if needs_lines else ())
        if not _is_too_long_to_rate(transcript, failed):
            return transcript
        del transcript
        thinned = sample_of(sample.stretches[0].data, budget, style.focus, WHOLE_BYTES)
        thinned = thinned.numbered_from(sample.stretches[0].line)._replace(passed=sample.passed)
        return Transcript(stream, thinned, failed, budget.channel, kind="log")

    return [
        _transcript_to_show(sample, functools.partial(transcribe, stream), status) for stream, sample in samples.items()
    ]


def _transcript_to_show(sample: Sample, transcribe: Callable[[Sample], Transcript], status: int | None) -> Transcript:
    """A stream's own lines, or what a terminal would show of it. Whatever that erases is declared.

    The screen is preferred, unless clearing it has erased the output of a command that has ended by itself.
    """
    if sample.screen and sample.screen.has_cr_line_ends:
        screen = transcribe(sample.screen)
        screen.is_screen = True
        screen.removed.append("each CR ends a line")
        return screen
    own = transcribe(sample)
    if sample.screen is None or own.traits.quotes_codes:
        return own
    screen = transcribe(sample.screen)
    has_ended, has_failed = status not in _STOPPED_STATUSES, status not in (None, 0, *_STOPPED_STATUSES)
    hides_errors = bool(own.errors) and not screen.errors and (has_failed or (has_ended and bool(own.clears)))
    # A live display clears the screen many times. A single clear has erased output, and not an old frame.
    hides_output = has_ended and len(own.clears) == 1 and not screen.errors
    if not screen.text.strip() or hides_errors or hides_output:
        if own.clears:
            own.removed.append(f"the screen was cleared at line {own.numbers[own.clears[-1]]}")
        return own
    screen.is_screen, screen.is_from_ci = True, own.is_from_ci  # A CI service erases its own marks.
    red = {line.strip() for line in itertools.compress(own.lines, own.red)}  # The emulator keeps no colours.
    screen.red = [is_red or line.strip() in red for line, is_red in zip(screen.lines, screen.red, strict=True)]
    screen.removed.append("redraws removed")
    if sample.screen.skipped:
        screen.removed.append(f"{sample.screen.skipped} bytes of them searched only for errors")
    if erased := _erased_errors(own, screen):
        count = plural(len(erased), "likely error", at_least=not own.is_complete)
        screen.removed.append(f"{count} erased, from line {own.numbers[erased[0]]} on if read without --clean")
    elif own.clears:
        screen.removed.append(f"the screen was cleared at line {own.numbers[own.clears[-1]]} if read without --clean")
    elif sample.screen.wiped >= len(sample.stretches[0].data):  # The sample lacks that part.
        screen.removed.append(f"the screen was cleared at byte {sample.screen.wiped} if read without --clean")
    return screen


def _erased_errors(own: Transcript, screen: Transcript) -> list[int]:
    """Their indexes in `own`. An earlier frame of an error that is still there, such as a count, is not among them."""
    left = {shape_of(screen.lines[index]) for index in screen.errors}
    return [index for index in own.errors if shape_of(own.lines[index]) not in left]


def _is_too_long_to_rate(transcript: Transcript, failed: bool | None) -> bool:
    """Whether it was kept whole as data, and has turned out to be the log of a failure."""
    if not transcript.is_complete or (transcript.size <= WHOLE_BYTES and len(transcript) <= WHOLE_LINES):
        return False
    from .log import tells_of_a_failure  # Not at the top: every other kind would pay for it.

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
