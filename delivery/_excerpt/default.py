"""The built-in excerpter: it asks what kind of text each stream is, and shows it accordingly."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import final

from .._data import load_table
from .cues import EXITED, TRACEBACK
from .failures import fill, rate
from .model import Model
from .sheet import Sheet
from .transcript import Transcript

_SMALL_STREAM_SHARE = 0.25
_TAIL_SHARE = 0.02
_TAIL_LINES = 3
_LAST_LINE_SHARE = 0.1
_RECENT_LINES = 60


@functools.cache
def shipped_model() -> Model:
    return Model(load_table("model.json"))


@final
class DefaultExcerpter:
    def choose(self, sheet: Sheet) -> None:
        failing = [transcript for transcript in sheet.transcripts if _is_failing_log(transcript, sheet.failed)]
        for transcript in failing:
            sheet.ratings[transcript] = rate(transcript, shipped_model())
        for transcript, share in shares(sheet):
            if transcript not in failing:
                _show_other(sheet, transcript, min(share, sheet.room / 2) if failing else share)
            elif len(sheet.transcripts) > 1 and transcript.size < sheet.room:
                sheet.take_run(transcript, reversed(range(len(transcript))), sheet.room * _SMALL_STREAM_SHARE)
        for transcript in failing:
            _take_ends(sheet, transcript)
        if failing:
            fill(sheet, failing)
            sheet.widen()


def shares(sheet: Sheet) -> Iterator[tuple[Transcript, float]]:
    """Each stream with its even share of what is left. The smaller goes first, and leaves what it spares."""
    ordered = sorted(sheet.transcripts, key=lambda transcript: transcript.size)
    for position, transcript in enumerate(ordered):
        yield transcript, sheet.left / (len(ordered) - position)


def _is_failing_log(transcript: Transcript, failed: bool | None) -> bool:
    if transcript.kind != "log" or not transcript:
        return False
    if failed:
        return True
    # A pipeline or `cat` hides the status of a failed build, so its own words count too.
    alarms = transcript.alarms
    if any(transcript.flags(TRACEBACK)):
        return True
    if failed is None:
        return bool(alarms) or any(transcript.flags(EXITED))
    return bool(alarms) and (alarms[-1] >= len(transcript) - _RECENT_LINES or any(transcript.flags(EXITED)))


def _take_ends(sheet: Sheet, transcript: Transcript) -> None:
    lines = range(len(transcript))
    last = next((index for index in reversed(lines) if transcript.lines[index].strip()), 0)
    sheet.take_run(transcript, [last], max(sheet.room * _LAST_LINE_SHARE, 25))
    sheet.take_run(transcript, lines[last::-1][:_TAIL_LINES], sheet.room * _TAIL_SHARE, partly=False)
    sheet.take_run(transcript, lines[:1], sheet.room * _TAIL_SHARE, partly=False)


def _show_other(sheet: Sheet, transcript: Transcript, share: float) -> None:
    from .documents import show_binary, show_document
    from .successes import has_summary, show_success

    if not transcript:
        return
    if transcript.kind == "binary":
        show_binary(sheet, transcript, share)
    elif transcript.kind == "log" and has_summary(transcript):
        show_success(sheet, transcript, share)
    else:
        show_document(sheet, transcript, share)
