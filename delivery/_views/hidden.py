"""Showing the causes of a failure that the reader's own filters have hidden, and nothing that it has seen."""

from __future__ import annotations

import functools

from .._analysis.cues import EXITED, SearchedText, shape_of
from .._analysis.failures.causes import find_causes
from .._analysis.failures.inventory import Inventory
from .._analysis.failures.seen import SeenText
from .._analysis.failures.totals import RunnerTotals
from .._analysis.roles import is_passing_test
from .._analysis.scanner import LastRun, Sample
from .._values.budget import Budget
from .compose import transcripts_of
from .inventory import inventory_drafts
from .log import FailureView
from .sheet import Sheet
from .style import Style
from .taking import take_each

_LAST_LINES = 3
_MOST_ERRORS = 8
_CONTEXT = (1, -1, 2)
_WIDTH = 200


class HiddenCauses:
    """The whole output of a failed program, beside what the reader has seen."""

    def __init__(
        self, command: str, sample: Sample, seen: str, budget: Budget, last_run: LastRun | None, *, was_cut_off: bool
    ) -> None:
        self._was_cut_off = was_cut_off
        self._command = command
        self._transcript = transcripts_of({"stdout": sample}, budget, Style(), 1, command, needs_lines=True)[0]
        self._seen = SeenText(seen)
        self._last_run = last_run
        self._view = FailureView()

    @property
    def has_totals(self) -> bool:
        """Whether the runner has counted its failures, which it does when it has finished."""
        return self._is_a_log and self._inventory.is_confirmed

    @property
    def has_unseen_lines(self) -> bool:
        return not all(map(self._seen.has, self._transcript.lines))

    @functools.cached_property
    def are_any(self) -> bool:
        if not self._is_a_log:
            return False
        if not self._lists_failures:  # What was cut off may be any text, with a word such as "error" here and there.
            return not self._was_cut_off and bool(self._unseen_errors)
        failures, crashes = self._inventory.failures, self._inventory.crashes
        known = self._seen.among([*failures, *crashes], self._transcript.lines)
        return not known.issuperset(crashes) or find_causes(failures, known=known).distinct > 0

    def is_told_by(self, text: str) -> bool:
        """Whether this text, which has come out of the filters, says that something has failed."""
        searched, seen = SearchedText(text), SeenText(text)
        totals = self._inventory.totals if self._is_a_log else RunnerTotals(None, [])
        last_lines = len(text.rstrip().split("\n")) - _LAST_LINES
        return (
            bool(searched.alarms or searched.matching(EXITED))
            or any(index >= last_lines for index in searched.likely_errors())
            or (bool(totals.failures) and all(seen.has(self._transcript.lines[index]) for index in totals.lines))
        )

    def sheet(self, budget: Budget, room: float) -> Sheet:
        transcript = self._transcript
        sheet = Sheet([transcript], budget, room, True, self._command)
        sheet.last_run = self._last_run
        if self._lists_failures:
            ratings = () if self._inventory.is_confirmed else self._view.ratings_of(transcript)
            comparison, run = self._view.comparison_of(sheet), {transcript: self._inventory}
            drafts = inventory_drafts(sheet, transcript, run, comparison, ratings, room, self._seen)
            if sheet.arrange(transcript, *drafts, room):
                return sheet
        errors = take_each(sheet, transcript, self._unseen_errors, room, _WIDTH)
        around = (index + distance for distance in _CONTEXT for index in errors)
        take_each(sheet, transcript, filter(self._is_news, around), sheet.left, _WIDTH)
        sheet.ratings[transcript] = self._view.ratings_of(transcript)
        sheet.leads += [(transcript, index) for index in self._unseen_errors]
        return sheet

    @property
    def _is_a_log(self) -> bool:
        return self._transcript.kind == "log" and bool(self._transcript.lines)

    @property
    def _inventory(self) -> Inventory:
        return self._view.inventory_of(self._transcript)

    def _is_news(self, index: int) -> bool:
        line = self._transcript.lines[index] if 0 <= index < len(self._transcript) else ""
        return bool(line.strip()) and not self._seen.has(line) and not is_passing_test(line)

    @functools.cached_property
    def _lists_failures(self) -> bool:
        return self._view.lists_failures(self._transcript, True)

    @functools.cached_property
    def _unseen_errors(self) -> list[int]:
        """For a log that is no list: the lines of each cause that is found, and then one of each kind of error."""
        transcript, lines = self._transcript, self._transcript.lines
        told = [each for each in (*self._inventory.crashes, *self._inventory.failures) if each.message]
        causes = find_causes(told, known=self._seen.among(told, lines))
        examples = causes.examples[: causes.distinct]
        found = [index for each in examples for index in (*each.message, *each.report.title, *each.frame)]
        errors = transcript.alarms or transcript.errors
        shapes = {shape_of(lines[index]) for index in errors if index in found or self._seen.has(lines[index])}
        unseen = {shape: index for index in reversed(errors) if (shape := shape_of(lines[index])) not in shapes}
        ratings = self._view.ratings_of(transcript) if unseen else []
        return [*found, *sorted(unseen.values(), key=lambda index: -ratings[index])[:_MOST_ERRORS]]
