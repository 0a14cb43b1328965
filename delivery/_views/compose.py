"""From samples to a filled sheet, in the style that the caller asked for."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...scopes import Stream, UsageError
from .._budget import Budget
from .._excerpt.invocation import programs_in
from .._excerpt.scanner import Sample
from .._excerpt.screens import transcript_to_show
from .._excerpt.sheet import Sheet
from .._excerpt.transcript import Transcript
from .._output import PayloadKind
from .default import DefaultExcerpter
from .ends import EndView
from .style import Style
from .view import shares

if TYPE_CHECKING:
    from .._pattern import Pattern

_STOPPED_STATUSES = (124, 129, 130, 137, 143)
"""A timeout, and the signals with which a watcher is ended."""
_FOCUS_SHARE = 0.85
_FOCUS_CONTEXT = (1, -1, 2, -2, 3)
_MAX_FOCUS_LINES = 2000


def compose(
    samples: Mapping[Stream, Sample], budget: Budget, room: float, style: Style, status: int | None, command: str
) -> Sheet:
    command, failed = style.command or command, style.failed if status is None else status != 0
    transcribe = functools.partial(
        Transcript, failed=failed, channel=budget.channel, programs=programs_in(command), kind=style.kind
    )
    failed_by_itself = bool(status) and status not in _STOPPED_STATUSES
    kinds: dict[Stream, PayloadKind] = {"stdout": style.stdout_kind, "stderr": ""}
    transcripts = [
        transcript_to_show(sample, functools.partial(transcribe, stream, declared=kinds[stream]), failed_by_itself)
        for stream, sample in samples.items()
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
