"""Showing a log that tells of no failure: its verdict, its totals, and what stands out."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..._base.text import plural
from .._analysis.cues import NO_DIGITS
from .._analysis.failures.reports import find_headings
from .._analysis.passing_run import PassingRun
from .._analysis.roles import is_total, wording_of
from .._analysis.summaries import UnitTotals, find_totals, verdicts
from .._analysis.transcript import Transcript
from .._analysis.unusual import rare_lines, unlike_lines
from .sheet import Sheet
from .taking import read_from_the_top, take_asked_for, take_each, take_unlike

_VERDICT_LINES = 4
_LAST_LINES = 8
_LINES_AFTER_A_MESSAGE = 3
_LEAST_STEPS = 8
_CLAUSE_TOKENS = 10
_MOST_MISSES = 5
_START_WIDTH = 24
_RARE_WIDTH = 200
_PLANNED_CHANGE = r"\b(?:will|must|would) be [a-z]+ed\b|^\W*[Ww]ould [a-z]+ "
_DIFFERENCE = r"\s*[-+~/]{1,3} "
_PLACE = r"\s*(?:-->|at|on|\u250c\u2500) \S+"


class SuccessView:
    """A run gets its summary and what stands out, and no more. Any other log is also read from the top."""

    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return transcript.kind == "log"

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        floor, run = sheet.left - share, PassingRun(transcript)

        def left() -> float:
            return sheet.left - floor

        rare, totals = rare_lines(run.texts), find_totals(run)
        verdict = verdicts(run, totals, rare)[:_VERDICT_LINES]
        # Text without a status, such as a web page, may have a summary's words and be no run at all.
        is_a_run = run.is_mostly_routine or (sheet.failed is not None and (bool(verdict) or _has_units(run, totals)))
        sheet.set_headings(transcript, find_headings(transcript.lines, ()) | totals.headings)
        take_each(sheet, transcript, verdict, share / 3)
        if (verdict or is_a_run) and len(transcript) - 1 in run.others[-1:]:
            take_each(sheet, transcript, run.others[-1:], share / 8)
        take_asked_for(sheet, transcript, share / 2)

        # Neither many messages nor many totals may crowd out the other, so the messages have two turns.
        examples = _Examples(sheet, run)
        examples.take(left() * 0.5)
        _take_totals(sheet, transcript, totals, (left() - examples.owed) * (1 if is_a_run else 0.4))
        if is_a_run:
            examples.take(left() - examples.owed)
            _take_planned_changes(sheet, run, (left() - examples.owed) * 0.8)
        examples.finish(left())

        if is_a_run:
            _take_the_rest(sheet, run, totals, rare, min(left(), share / 3))
        else:
            take_unlike(sheet, transcript, left() * 0.4)
            take_each(sheet, transcript, rare, left() * 0.4, _RARE_WIDTH)
            read_from_the_top(sheet, transcript, left())


def _has_units(run: PassingRun, totals: UnitTotals) -> bool:
    """Whether it has several totals that leave no doubt, or several of any sort with one near the end."""
    found = [index for group in totals.groups for index in group]
    if len(found) > 1 and max(found) >= len(run.texts) - _LAST_LINES:
        return True
    return any(len(group) > 1 and is_total(run.texts[group[0]]) for group in totals.groups)


class _Examples:
    """Takes the first error or warning of each kind. Its context and its count follow once all have had their turn."""

    def __init__(self, sheet: Sheet, run: PassingRun) -> None:
        self._sheet = sheet
        self._run = run
        self._counts: dict[int, str] = {}
        """For each example that is taken, the note that counts its kind, if it needs one."""
        self.owed = 0.0
        """What those notes will cost."""

    def take(self, limit: float) -> None:
        sheet, transcript = self._sheet, self._run.transcript
        floor, misses = sheet.left - self.owed - limit, 0
        for kind in self._run.kinds:
            if (first := kind[0]) in self._counts:
                continue
            count = f"{'' if transcript.is_complete else 'at least '}{len(kind)} like this" if len(kind) > 1 else ""
            owed = self.owed + (sheet.cost_of_note(count) if count else 0)
            if take_each(sheet, transcript, [first], sheet.left - owed - floor):
                self._counts[first], self.owed = count, owed
                if self._goes_on(first):
                    sheet.take_run(transcript, [first + 1], sheet.left - owed - floor, partly=False)
            elif (misses := misses + 1) > _MOST_MISSES:
                return

    def finish(self, limit: float) -> None:
        sheet, transcript = self._sheet, self._run.transcript
        floor = sheet.left - limit + self.owed
        spare = (sheet.left - floor) / 2 / max(1, len(self._counts))
        for first, count in self._counts.items():
            below = range(first + 1, self._run.messages[first].stop)[:_LINES_AFTER_A_MESSAGE]
            sheet.take_run(transcript, below, spare, partly=False)
            if count:
                last = max((index for index in below if sheet.has(transcript, index)), default=first)
                sheet.note(transcript, last, count)
        firsts = [kind[0] for kind in self._run.kinds]
        sheet.landmarks[transcript] = "distinct message", firsts
        sheet.leads += [(transcript, first) for first in firsts]

    def _goes_on(self, first: int) -> bool:
        """Whether the message or its place is only on the next line."""
        texts = self._run.texts
        if first + 1 not in self._run.messages[first]:
            return False
        return texts[first].endswith(":") or bool(re.match(_PLACE, texts[first + 1]))


def _take_totals(sheet: Sheet, transcript: Transcript, totals: UnitTotals, limit: float) -> None:
    """The totals of as many units as fit, and a clause for the notice if some do not."""
    floor = sheet.left - limit + _CLAUSE_TOKENS
    # The rarer a wording, the more it sums up or stands out. Groups of about one size are taken in the order of the
    # log, which keeps together the lines of one unit.
    sizes = {index: len(group).bit_length() for group in totals.groups for index in group}
    ordered = sorted(sizes, key=lambda index: (sizes[index], index))
    for index in ordered:
        if not take_each(sheet, transcript, [index], sheet.left - floor):
            break
    if unseen := [index for index in ordered if not sheet.has(transcript, index)]:
        sheet.warnings.append(plural(len(unseen), "more total", at_least=True))
        sheet.leads.append((transcript, unseen[0]))


def _take_planned_changes(sheet: Sheet, run: PassingRun, limit: float) -> None:
    """What a plan or a dry run would change, the rarest wording first, and then the start of each difference."""
    floor, texts = sheet.left - limit, run.texts
    is_a_change, is_a_difference = re.compile(_PLANNED_CHANGE).search, re.compile(_DIFFERENCE).match
    groups = _by_wording(run, (index for index in run.others if is_a_change(texts[index], 0, _RARE_WIDTH)))
    changes = [index for group in sorted(groups, key=len) for index in group]
    for change in take_each(sheet, run.transcript, changes, limit):
        below = range(change + 1, len(texts))[:_LINES_AFTER_A_MESSAGE]
        differences = itertools.takewhile(lambda index: is_a_difference(texts[index]), below)
        sheet.take_run(run.transcript, differences, sheet.left - floor, partly=False)


def _take_the_rest(sheet: Sheet, run: PassingRun, totals: UnitTotals, rare: Sequence[int], limit: float) -> None:
    """What else is new: odd lines, one of each wording among the last and the rare, and finer totals if all fit."""
    floor, transcript = sheet.left - limit, run.transcript
    news = {index for index in run.others if re.search(r"\w", run.texts[index])}
    news.difference_update(*totals.groups, *totals.details, totals.repeats)
    take_each(sheet, transcript, [index for index in unlike_lines(transcript.lines) if index in news], limit / 2)
    rare = _without_steps(run, rare)
    lines = range(len(transcript))
    wanted = [index for index in (*lines[: -_LAST_LINES - 1 : -1], *rare, *lines[:2]) if index in news]
    groups = _by_wording(run, (*sheet.shown(transcript), *wanted, *run.commands[:1]))
    unseen = [group[0] for group in groups if not sheet.has(transcript, group[0])]
    take_each(sheet, transcript, unseen, sheet.left - floor, _RARE_WIDTH)
    for group in totals.details:
        if sum(sheet.price(transcript, index) for index in group) <= sheet.left - floor:
            take_each(sheet, transcript, group, sheet.left - floor)


def _without_steps(run: PassingRun, rare: Sequence[int]) -> list[int]:
    """A line that begins like many others is one more step of the same kind, however rare its other words are."""

    @functools.cache
    def first_word(start: str) -> str:
        return next((word for word in wording_of(start) if not word.isupper()), "")  # A level is in capitals.

    words = {index: first_word(run.texts[index][:_START_WIDTH]) for index in run.others}
    uses = Counter(filter(None, words.values()))
    return [index for index in rare if uses[words.get(index, "")] < _LEAST_STEPS]


def _by_wording(run: PassingRun, indexes: Iterable[int]) -> list[list[int]]:
    groups: dict[tuple[str, ...] | str, list[int]] = {}
    for index in indexes:
        groups.setdefault(wording_of(run.texts[index]) or run.texts[index].translate(NO_DIGITS), []).append(index)
    return list(groups.values())
