"""Showing the log of something that failed, by rating how likely each line is to explain that."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import orjson

from .._data import read_data
from .._excerpt.cues import EXITED, TRACEBACK
from .._excerpt.features import columns
from .._excerpt.model import Model
from .._excerpt.sheet import Sheet
from .._excerpt.transcript import Transcript
from .._failures import clutter
from .._failures.causes import failures_of
from .._failures.headings import find_headings
from .._failures.reports import Report, find_reports
from .._text import plural
from .examples import choose_examples, take_examples
from .summary import tallies
from .taking import take_asked_for, take_each, take_unlike

_SMALL_STREAM_SHARE = 0.25
_SUMMARY_SHARE = 0.05
_INTENT_SHARE = 0.2
_UNLIKE_SHARE = 0.1
_UNLIKE_SHARE_WITHOUT_ERRORS = 0.3
_MOST_UNLIKE_BESIDE_ERRORS = 5
"""A build's downloads have many more, which say nothing of why it failed."""
_TEST_EXAMPLES_SHARE = 0.85
_EXAMPLES_SHARE = 0.3
"""A compiler's errors are short, and some that a build prints are not why it failed."""
_CLUTTER_WORTH = 0.3
_FRAMES_WORTH_IN_ALL = 2
_RECENT_LINES = 60
_SMOOTHING = (0.12, 0.18, 0.4, 0.18, 0.12)
_LONGEST_TRACEBACK = 300
_EXCEPTION_WORTH = 6


def tells_of_a_failure(transcript: Transcript, failed: bool | None) -> bool:
    """A pipeline or `cat` hides the status of a failed build, so a log's own words count too."""
    if transcript.kind != "log":
        return False
    if failed or any(transcript.flags(TRACEBACK)):
        return True
    alarms = transcript.alarms
    if failed is None:
        return bool(alarms) or any(transcript.flags(EXITED))
    return bool(alarms) and (alarms[-1] >= len(transcript) - _RECENT_LINES or any(transcript.flags(EXITED)))


class FailureView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return tells_of_a_failure(transcript, sheet.failed)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        ratings = _rate(transcript, shipped_model())
        reports = find_reports(transcript)
        sheet.set_headings(transcript, find_headings(transcript.lines, reports))
        if len(sheet.transcripts) > 1 and transcript.size < sheet.room:  # A short stderr is nearly always wanted.
            sheet.take_run(transcript, reversed(range(len(transcript))), sheet.room * _SMALL_STREAM_SHARE)
        take_each(sheet, transcript, tallies(transcript)[:1], sheet.room * _SUMMARY_SHARE)
        take_asked_for(sheet, transcript, share * _INTENT_SHARE)
        failures = failures_of(reports, transcript.lines)
        are_tests = any(failure.report.shape == "section" for failure in failures)
        examples = choose_examples(failures, ratings) if are_tests or len(failures) > 1 else []
        take_examples(sheet, transcript, examples, share * (_TEST_EXAMPLES_SHARE if are_tests else _EXAMPLES_SHARE))
        if any(example.alike > 1 for example in examples):
            sheet.warnings.append(plural(len(failures), "failure", at_least=not transcript.is_complete))
            sheet.landmarks[transcript] = "cause", [example.failure.messages[0] for example in examples]
        sheet.leads += [(transcript, example.failure.messages[0]) for example in examples]
        if transcript.errors:
            take_unlike(sheet, transcript, share * _UNLIKE_SHARE, _MOST_UNLIKE_BESIDE_ERRORS)
        else:  # The ratings know only English words.
            take_unlike(sheet, transcript, share * _UNLIKE_SHARE_WITHOUT_ERRORS)
        _put_clutter_last(ratings, transcript, reports)
        sheet.ratings[transcript] = ratings


def _put_clutter_last(ratings: list[float], transcript: Transcript, reports: Sequence[Report]) -> None:
    repeats = clutter.repeated_warnings(transcript) if transcript.alarms else ()
    for index in {*clutter.progress_dots(transcript), *clutter.equal_items(transcript), *repeats}:
        ratings[index] *= _CLUTTER_WORTH
    for index in clutter.library_frames(transcript, reports):  # The more failures there are, the less these add.
        ratings[index] *= min(_CLUTTER_WORTH, _FRAMES_WORTH_IN_ALL / len(reports))


@functools.cache
def shipped_model() -> Model:
    return Model(orjson.loads(read_data("model.json")))


def _rate(transcript: Transcript, model: Model) -> list[float]:
    """How much of the explanation each line is expected to hold. Neighbours share, since causes come in runs."""
    own = [1 / (1 + math.exp(-odds)) for odds in model.log_odds(columns(transcript))]
    a, b, c, d, e = _SMOOTHING
    padded = [own[0], own[0], *own, own[-1], own[-1]]
    windows = zip(*(padded[shift:] for shift in range(5)), strict=False)
    ratings = [a * v + b * w + c * x + d * y + e * z for v, w, x, y, z in windows]
    # Labels cover a traceback as a whole, so the model cannot know that its last line matters most.
    for start in transcript.matching(TRACEBACK):
        below = range(start + 1, min(len(transcript), start + _LONGEST_TRACEBACK))
        if end := next((index for index in below if not transcript.lines[index].startswith(" ")), 0):
            ratings[end] = _EXCEPTION_WORTH * max(own[start : end + 1])
    return ratings
