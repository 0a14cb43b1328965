"""What we add after the output that the reader has asked for, when a program has failed behind its filters. The rules:

1. Causes that the filters have hidden are shown, under a line with the program's status, in `MOST_TOKENS` in all.
2. If none is hidden and nothing shown tells of the failure, a clause of the notice does.
3. Otherwise nothing is added, and nothing is stored.
4. A program whose filters stopped reading has not failed by itself, unless it had printed its totals.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import attrs

from ..._base.constants import BYTES_PER_TOKEN
from ..._base.text import escape_controls, plural
from .._analysis.programs import in_brief
from .._analysis.scanner import LastRun, Sample
from .._values.budget import Budget
from .._values.channel import ClientLimits
from .._values.follow_up import FollowUp
from .._values.output import LONGEST_REFERENCE, StreamedOutput
from .notice import Remark, Wording, notice_line

if TYPE_CHECKING:
    from .._views.excerpt import Excerpt
    from .._views.hidden import HiddenCauses

MOST_TOKENS = 700
LEAST_TOKENS = 150
"""With less, no cause is shown."""

_BY_SIGPIPE = 141


class FilteredRun(NamedTuple):
    """A program that has not ended well behind filters, and all that it has written to them."""

    command: str
    pipeline: str
    """The text of the step that it is in."""
    filters: Sequence[str]
    """Their names."""
    status: int | None
    """`None` if it was still running when the call was ended."""
    was_cut_off: bool
    payload: StreamedOutput
    sample: Sample
    last_run: LastRun | None = None


class Disclosure(NamedTuple):
    """Our additions to a result."""

    text: str = ""
    """Follows its stderr."""
    clauses: Sequence[str] = ()
    """For the notice, which has them even if nothing can be stored."""
    remarks: Sequence[Remark] = ()
    pipelines: Sequence[str] = ()
    """The text of each whose program's failure it brings to light."""

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.clauses)


class Discloser:
    """Compares the filtered programs of a call with what its reader is given."""

    def __init__(
        self,
        runs: Sequence[FilteredRun],
        further_failures: int,
        seen: str,
        seen_of: Mapping[str, str],
        status: int | None,
        budget: Budget,
    ) -> None:
        """`further_failures` counts the programs that have failed after these. `seen_of` has the part of `seen` that
        each pipeline has printed, where that is known.
        """
        from .._views.hidden import HiddenCauses  # Not at the top: a call with no such program would pay for it.

        self._channel = budget.channel._replace(client=ClientLimits())
        self._budget = budget
        self._further_failures = further_failures
        self._news: list[tuple[FilteredRun, HiddenCauses]] = []
        for run in runs:
            causes = HiddenCauses(run.command, run.sample, seen, budget, run.last_run)
            has_finished = run.was_cut_off and run.status != _BY_SIGPIPE and causes.has_totals
            run = run._replace(was_cut_off=run.was_cut_off and not has_finished)
            is_the_calls_status = run.status == status and not (status == 1 and "grep" in run.filters[-1])
            is_told = is_the_calls_status or causes.is_told_by(seen_of.get(run.pipeline, seen))
            if causes.are_any or run.was_cut_off or run.status is None or not is_told:
                self._news.append((run, causes))

    @property
    def has_causes(self) -> bool:
        return any(causes.are_any for _, causes in self._news)

    def within(self, tokens: int) -> Disclosure:
        """With no cause that would make it cost more than this."""
        with_causes = [run for run, causes in self._news if causes.are_any][: tokens // LEAST_TOKENS]
        texts: list[str] = []
        clauses: list[str] = []
        remarks: list[Remark] = []
        for run, causes in self._news:
            if run not in with_causes:
                clauses.append(self._ending_of(run))
                remarks += [self._remark(run, FollowUp())] if causes.has_unseen_lines else []
        if self._further_failures:
            clauses.append(f"{plural(self._further_failures, 'more program')} failed behind filters")
        left = tokens - self._cost(notice_line([*clauses, *map(self._spelled, remarks)]))
        for run, causes in self._news:
            if run in with_causes:
                text, remark = self._causes_of(run, causes, left / (len(with_causes) - len(texts)))
                left -= self._cost(text + self._spelled(remark))
                texts.append(text)
                remarks.append(remark)
        failed = (run for run, causes in self._news if causes.are_any or not (run.was_cut_off or run.status is None))
        return Disclosure("".join(texts), clauses, remarks, [run.pipeline for run in failed])

    def _causes_of(self, run: FilteredRun, causes: HiddenCauses, room: float) -> tuple[str, Remark]:
        opening = notice_line([self._ending_of(run), "not shown above:"])

        def remark_on(excerpt: Excerpt) -> Remark:
            return self._remark(run, excerpt.follow_up, excerpt.clauses)._replace(shown=(excerpt.shown[0], ()))

        def spare_room(excerpt: Excerpt) -> float:
            return room - self._cost(f"\n{opening}{excerpt.stdout}{notice_line([self._spelled(remark_on(excerpt))])}")

        sheet = causes.sheet(self._measure, room - self._cost(opening))
        sheet.shrink(spare_room)
        excerpt = sheet.render()
        return opening + excerpt.stdout, remark_on(excerpt)

    def _ending_of(self, run: FilteredRun) -> str:
        name = self._name_of(run)
        blamed = next((each for each in ("head", "tail") if each in run.filters), run.filters[0])
        if run.was_cut_off and blamed != "head":  # Any of them may have stopped reading.
            blamed = " | ".join(run.filters)
        if run.status is None:
            return f"{name} had not ended behind `{blamed}`"
        if not run.was_cut_off:
            return f"{name} failed behind `{blamed}` with exit {run.status}"
        if run.status == _BY_SIGPIPE:
            return f"{name} was cut short by `{blamed}`, so its result is unknown"
        return f"{name} may have been cut short by `{blamed}`, and then ended with status {run.status}"

    def _remark(self, run: FilteredRun, follow_up: FollowUp, clauses: Sequence[str] = ()) -> Remark:
        whose = self._name_of(run) if self._news[1:] else "it"
        text = "; ".join([f"{whose} printed {plural(run.sample.lines, 'line')}", *clauses, "more"])
        return Remark(text, follow_up, run.payload, label="unfiltered")

    def _name_of(self, run: FilteredRun) -> str:
        return escape_controls(f"`{in_brief(self._channel.filtered(run.command))}`")

    def _spelled(self, remark: Remark) -> str:
        return Wording(self._channel.speller).clause(remark, LONGEST_REFERENCE)

    def _cost(self, text: str) -> float:
        return self._measure.cost(text)

    @property
    def _measure(self) -> Budget:
        """Costs are in tokens here, though the call's own budget may count mostly bytes."""
        return attrs.evolve(
            self._budget, tokens=MOST_TOKENS, bytes=MOST_TOKENS * BYTES_PER_TOKEN, channel=self._channel, spent=""
        )
