"""Showing the log of a failure by the lines that explain it."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import orjson

from ..._base.files import shipped_table
from ..._base.text import plural
from .._analysis.cues import EXITED, TRACEBACK, WARNING, shape_of
from .._analysis.failures import (
    LIBRARY,
    Failure,
    Report,
    end_of_indented,
    failures_of,
    find_headings,
    find_reports,
    grouped,
)
from .._analysis.model import Model, columns
from .._analysis.summaries import tallies
from .._analysis.transcript import Transcript
from .sheet import Sheet
from .taking import take_asked_for, take_each, take_unlike

# Clutter: the lines of a failed run that say least.
_DOTS = r"(?:^| )[.FEsx]{20,}(?: |$)"
_ITEM = r"E? +(?:[\[{(]*(?:['\"].*|-?[0-9.]+)|[\]})]*),?$"
_DIFFERING_ITEM = r"E? *[-+?] |.* != "
_LEAST_ITEMS = 20
_LONGEST_WARNING = 12

# Examples of failures.
_LEAST_RATING_SHARE = 0.15
_NOTE_TOKENS = 14

# The failure view.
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


class FailureView:
    """The tally, one whole example of each cause, and then the lines that the model rates likeliest to explain it."""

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
        examples = _choose_examples(failures, ratings) if are_tests or len(failures) > 1 else []
        _take_examples(sheet, transcript, examples, share * (_TEST_EXAMPLES_SHARE if are_tests else _EXAMPLES_SHARE))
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


@functools.cache
def shipped_model() -> Model:
    return Model(orjson.loads(shipped_table("model.json")))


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


class _Example(NamedTuple):
    """A failure that is shown whole, to stand for all that have its cause."""

    failure: Failure
    same: int
    """How many failures have its cause."""
    alike: int
    """How many are of its kind, if it is the first example of that; otherwise 0."""


def _choose_examples(failures: Sequence[Failure], ratings: Sequence[float]) -> list[_Example]:
    """One for each cause that the ratings find likely: first one of each kind, the likeliest first, then the others.

    Tests that pass log errors too, so the shape of a failure is not enough. A title that says so is.
    """

    def rating(cause: Sequence[Failure]) -> float:
        return max(ratings[failure.messages[0]] for failure in cause)

    least = max(ratings) * _LEAST_RATING_SHARE
    kinds: list[list[_Example]] = []
    for kind in sorted(grouped(failures, lambda failure: failure.kind), key=rating, reverse=True):
        if kind[0].report.shape == "section" or rating(kind) >= least:
            first, *others = grouped(kind, lambda failure: failure.cause)  # The first error may have led to the rest.
            causes = [first, *sorted(others, key=len, reverse=True)]
            kinds.append([_Example(_fullest(each), len(each), len(kind) if each is first else 0) for each in causes])
    if len(kinds) > 2:  # Its count says much about the run, so the commonest kind must not wait for room.
        kinds.insert(1, kinds.pop(max(range(1, len(kinds)), key=lambda position: kinds[position][0].alike)))
    return [example for turn in itertools.zip_longest(*kinds) for example in turn if example]


def _take_examples(sheet: Sheet, transcript: Transcript, examples: Sequence[_Example], limit: float) -> None:
    """Take each whole, or else not at all, until `limit` is spent. Only the first may be taken in part."""
    floor, misses = sheet.left - limit, 0
    for example in examples:
        lines = example.failure.essentials()
        price = sum(sheet.cost(transcript, index) for index in lines if not sheet.has(transcript, index))
        price += sheet.gap_cost * sum(index - 1 not in lines for index in lines) + _NOTE_TOKENS
        if sheet.left - price < floor and example is not examples[0]:
            if (misses := misses + 1) > 3:
                return
            continue
        taken = [index for index in lines if sheet.left > floor and sheet.take(transcript, index)]
        if taken and max(example.alike, example.same) > 1:
            sheet.note(transcript, max(taken), _count(example, "" if transcript.is_complete else "at least "))


def _fullest(cause: Sequence[Failure]) -> Failure:
    """The first, unless a later one gives the error in its own words and not inside an assertion."""
    return max(cause, key=lambda failure: failure.messages[0] == min(failure.messages))


def _count(example: _Example, bound: str) -> str:
    if not example.alike:
        return f"{bound}{example.same} the same as this"
    count = f"{bound}{example.alike} failures like this"
    return count if example.same in (1, example.alike) else f"{count}, {bound}{example.same} the same"


def _put_clutter_last(ratings: list[float], transcript: Transcript, reports: Sequence[Report]) -> None:
    repeats = _repeated_warnings(transcript) if transcript.alarms else ()
    for index in {*_progress_dots(transcript), *_equal_items(transcript), *repeats}:
        ratings[index] *= _CLUTTER_WORTH
    for index in _library_frames(transcript, reports):  # The more failures there are, the less these add.
        ratings[index] *= min(_CLUTTER_WORTH, _FRAMES_WORTH_IN_ALL / len(reports))


def _progress_dots(transcript: Transcript) -> Iterator[int]:
    has_dots = re.compile(_DOTS).search
    return (index for index, line in enumerate(transcript.lines) if ".." in line and has_dots(line, 0, 200))


def _library_frames(transcript: Transcript, reports: Sequence[Report]) -> Iterator[int]:
    """The frames of libraries inside a failed test. Elsewhere they are often all that there is of a cause."""
    is_in_a_library, errors = re.compile(LIBRARY).search, set(transcript.alarms)
    inside = (index for report in reports if report.shape == "section" for index in report.lines[1:])
    return (index for index in inside if is_in_a_library(transcript.lines[index], 0, 300) and index not in errors)


def _equal_items(transcript: Transcript) -> Iterator[int]:
    """Long runs of the items of a list or a map, as a comparison prints those that do not differ."""
    lines, start = transcript.lines, 0
    for is_item, run in itertools.groupby(map(bool, map(re.compile(_ITEM).match, lines))):
        end = start + len(list(run))
        if is_item and end - start >= _LEAST_ITEMS:
            yield from (index for index in range(start, end) if not re.match(_DIFFERING_ITEM, lines[index][:300]))
        start = end


def _repeated_warnings(transcript: Transcript) -> Iterator[int]:
    """Each warning after the first of its shape, with the lines that it quotes."""
    lines, errors, seen = transcript.lines, set(transcript.errors), set[str]()
    for index in transcript.matching(WARNING):
        if (shape := shape_of(lines[index])) in seen and index not in errors:
            quoted = range(index, end_of_indented(lines, index, min(len(lines), index + _LONGEST_WARNING)))
            yield from itertools.takewhile(lambda each: each not in errors, quoted)
        seen.add(shape)
