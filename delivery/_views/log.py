"""Showing the log of a failure: as an inventory if it lists its failures, or else by the lines that explain it."""

from __future__ import annotations

import functools
import itertools
import json
import math
import re
from collections.abc import Iterator, Sequence

from ..._base.files import shipped_table
from .._analysis.cues import EXITED, TRACEBACK, WARNING, Cue, shape_of
from .._analysis.failures.causes import find_causes
from .._analysis.failures.comparison import Comparison, compare
from .._analysis.failures.failure import Failure
from .._analysis.failures.inventory import Inventory, take_inventory
from .._analysis.failures.reports import find_headings
from .._analysis.failures.shapes import LIBRARY, Report, end_of_indented
from .._analysis.failures.totals import totals_of_tap
from .._analysis.model import Model, columns
from .._analysis.roles import is_passing_test
from .._analysis.summaries import tallies
from .._analysis.transcript import Transcript
from .inventory import inventory_drafts, show_beside_an_inventory, since_the_last_run
from .sheet import Sheet
from .taking import take_asked_for, take_each, take_unlike

# Clutter: the lines of a failed run that say least.
_DOTS = r"(?:^| )[.FEsx]{20,}(?: |$)"
_ITEM = r"E? +(?:[\[{(]*(?:['\"].*|-?[0-9.]+)|[\]})]*),?$"
_DIFFERING_ITEM = r"E? *[-+?] |.* != "
_LEAST_ITEMS = 20
_LONGEST_WARNING = 12
_PASSING_WORDS = Cue("pass|ok|=== |run |subtest|start|\n?| ? ")
"""The last two find a tick, since a cue sees `?` for whatever is not ASCII."""

# Examples of failures.
_LEAST_RATING_SHARE = 0.15
_DETAILS_OF_A_TEST = 4
_MOST_MISSES = 3

# Inventories.
_FEWEST_IN_A_LIST = 3
_SHARE_OF_A_LONE_INVENTORY = 0.85

# Showing by rating.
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
    """An inventory of each stream that lists failures, with a few lines of the other; or else both by rating."""

    def __init__(self) -> None:
        # Showing either stream asks about both.
        self.inventory_of = functools.cache(take_inventory)
        self.ratings_of = functools.cache(_rate)
        self.comparison_of = functools.cache(self._compare_with_the_last_run)

    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return tells_of_a_failure(transcript, sheet.failed)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        run = self._inventories(sheet)
        can_be_read = not sheet.is_nested and not sheet.numbered
        listing = [each for each in run if can_be_read and self.lists_failures(each, sheet.failed)]
        if listing and transcript not in listing:
            show_beside_an_inventory(sheet, transcript, run[transcript], share)
            return
        limit = max(share, sheet.left * _SHARE_OF_A_LONE_INVENTORY) if len(listing) == 1 else share
        if listing:
            ratings = () if run[transcript].is_confirmed else self.ratings_of(transcript)
            drafts = inventory_drafts(sheet, transcript, run, self.comparison_of(sheet), ratings, limit)
            if sheet.arrange(transcript, *drafts, limit):
                return
        _show_by_rating(sheet, transcript, run[transcript], list(self.ratings_of(transcript)), share)
        if run[transcript].failures and (comparison := self.comparison_of(sheet)):
            sheet.warnings.append(since_the_last_run(comparison))

    def _inventories(self, sheet: Sheet) -> dict[Transcript, Inventory]:
        return {each: self.inventory_of(each) for each in sheet.transcripts if each.kind == "log" and each.lines}

    def _compare_with_the_last_run(self, sheet: Sheet) -> Comparison | None:
        """`None` if there is no such run, or if the failures of either are not all known."""
        last_run, run = sheet.last_run, self._inventories(sheet)
        if last_run is None or any(transcript.is_screen for transcript in run):  # The last run is not drawn.
            return None
        earlier = [take_inventory(sheet.as_a_log(stream, sample)) for stream, sample in last_run.samples.items()]
        return compare(earlier, list(run.values()), last_run.has_passed)

    def lists_failures(self, transcript: Transcript, failed: bool | None) -> bool:
        """Whether an inventory would tell the whole story.

        A CI job has many steps, and its failures may be of one that was allowed to fail. A stray title or error is no
        list, and neither are a few of the many failures that a runner has counted.
        """
        if transcript.is_from_ci:
            return False
        inventory = self.inventory_of(transcript)
        failures, totals = inventory.failures, inventory.totals
        crashes = [each for each in (*inventory.crashes, *failures) if each.report.shape == "crash"]
        if any(crash.frame or inventory.has_tests for crash in crashes):
            return True
        told = [each for each in failures if each.text]
        told = [each for each in told if each.report.name or each.report.is_placed or inventory.is_confirmed]
        if not transcript.is_complete and totals.failures and any(each.report.name and each.message for each in told):
            return True  # A sample has each kind of error, but not each failure.
        if 2 * len(told) < max(1, len(failures), totals.failures or 0):
            return False
        if inventory.has_tests:
            is_a_list = bool(totals.lines) or sum(each.place is not None for each in told) >= _FEWEST_IN_A_LIST
        else:
            is_a_list = inventory.certainty != "unknown" and len(told) >= (2 if failed else _FEWEST_IN_A_LIST)
        return inventory.is_confirmed or (is_a_list and self._are_likely_causes(told, transcript))

    def _are_likely_causes(self, failures: Sequence[Failure], transcript: Transcript) -> bool:
        """Whether the model rates any of them highly, compared with the rest of the log."""
        ratings = self.ratings_of(transcript)
        own = (ratings[index] for each in failures for index in (*each.report.title, *each.message))
        return max(own) >= max(ratings) * _LEAST_RATING_SHARE


def tells_of_a_failure(transcript: Transcript, failed: bool | None) -> bool:
    """A pipeline or `cat` hides the status of a failed build, so a log's own words count too."""
    if transcript.kind != "log":
        return False
    if failed or any(transcript.flags(TRACEBACK)) or ("not ok" in transcript.text and totals_of_tap(transcript.lines)):
        return True
    alarms = transcript.alarms
    if failed is None:
        return bool(alarms) or any(transcript.flags(EXITED))
    return bool(alarms) and (alarms[-1] >= len(transcript) - _RECENT_LINES or any(transcript.flags(EXITED)))


def _show_by_rating(
    sheet: Sheet, transcript: Transcript, inventory: Inventory, ratings: list[float], share: float
) -> None:
    """The tally, one example of each cause, and then the lines that the model rates likeliest to explain it."""
    reports = inventory.reports.found
    sheet.set_headings(transcript, find_headings(transcript.lines, reports))
    if len(sheet.transcripts) > 1 and transcript.size < sheet.room:  # A short stderr is nearly always wanted.
        sheet.take_run(transcript, reversed(range(len(transcript))), sheet.room * _SMALL_STREAM_SHARE)
    take_each(sheet, transcript, tallies(transcript)[:1], sheet.room * _SUMMARY_SHARE)
    take_asked_for(sheet, transcript, share * _INTENT_SHARE)
    limit = share * (_TEST_EXAMPLES_SHARE if inventory.has_tests else _EXAMPLES_SHARE)
    _take_examples(sheet, transcript, inventory, ratings, limit)
    if transcript.errors:
        take_unlike(sheet, transcript, share * _UNLIKE_SHARE, _MOST_UNLIKE_BESIDE_ERRORS)
    else:  # The ratings know only English words.
        take_unlike(sheet, transcript, share * _UNLIKE_SHARE_WITHOUT_ERRORS)
    _put_clutter_last(ratings, transcript, reports)
    sheet.ratings[transcript] = ratings


@functools.cache
def shipped_model() -> Model:
    return Model(json.loads(bytes(shipped_table("model.json"))))


def _rate(transcript: Transcript) -> list[float]:
    """How much of the explanation each line is expected to hold. Neighbours share, since causes come in runs."""
    own = [1 / (1 + math.exp(-odds)) for odds in shipped_model().log_odds(columns(transcript))]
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


def _take_examples(
    sheet: Sheet, transcript: Transcript, inventory: Inventory, ratings: Sequence[float], limit: float
) -> None:
    """Take one of each cause, whole or else not at all, until `limit` is spent. Only the first may be taken in part.

    Tests that pass log errors too, so an error that is no test's must also be rated as likely.
    """
    told = [failure for failure in (*inventory.crashes, *inventory.failures) if failure.message]
    least = max(ratings) * _LEAST_RATING_SHARE
    likely = [each for each in told if each.report.name or (len(told) > 1 and ratings[each.message[0]] >= least)]
    causes = find_causes(sorted(likely, key=lambda each: ratings[each.message[0]], reverse=True))
    examples, alike = causes.examples[: causes.distinct], causes.members(causes.distinct)[0]
    sheet.leads += [(transcript, example.message[0]) for example in examples]
    floor, misses = sheet.left - limit, 0
    for example, failures in zip(examples, alike, strict=True):
        details = example.details[: _DETAILS_OF_A_TEST if example.report.name else 0]
        lines = list(dict.fromkeys([*example.message, *example.report.title, *example.frame, *details]))
        price = sum(sheet.cost(transcript, index) for index in lines if not sheet.has(transcript, index))
        price += sheet.gap_cost * sum(index - 1 not in lines for index in lines)
        if sheet.left - price < floor and example is not examples[0]:
            if (misses := misses + 1) > _MOST_MISSES:
                return
            continue
        taken = [index for index in lines if sheet.left > floor and sheet.take(transcript, index)]
        if taken and len(failures) > 1 and inventory.is_confirmed and len(likely) == len(inventory.failures):
            sheet.note(transcript, max(taken), f"{len(failures)} failures like this")


def _put_clutter_last(ratings: list[float], transcript: Transcript, reports: Sequence[Report]) -> None:
    repeats = _repeated_warnings(transcript) if transcript.alarms else ()
    for index in {*_progress_dots(transcript), *_equal_items(transcript), *repeats}:
        ratings[index] *= _CLUTTER_WORTH
    for index in _passing_tests(transcript, reports):
        ratings[index] = 0
    for index in _library_frames(transcript, reports):  # The more failures there are, the less these add.
        ratings[index] *= min(_CLUTTER_WORTH, _FRAMES_WORTH_IN_ALL / len(reports))


def _progress_dots(transcript: Transcript) -> Iterator[int]:
    has_dots = re.compile(_DOTS).search
    return (index for index, line in enumerate(transcript.lines) if ".." in line and has_dots(line, 0, 200))


def _passing_tests(transcript: Transcript, reports: Sequence[Report]) -> Iterator[int]:
    """The line that announces a failed test is not among them."""
    kept = {report.span.start - 1 for report in reports} | {index for report in reports for index in report.body}
    likely = (index for index in transcript.matching(_PASSING_WORDS) if index not in kept)
    return (index for index in likely if is_passing_test(transcript.lines[index]))


def _library_frames(transcript: Transcript, reports: Sequence[Report]) -> Iterator[int]:
    """The frames of libraries inside a failed test. Elsewhere they are often all that there is of a cause."""
    is_in_a_library, errors = LIBRARY.search, set(transcript.alarms)
    inside = (index for report in reports if report.shape == "test" for index in report.body)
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
