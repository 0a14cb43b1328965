"""What we add after the output that the reader has asked for, when a program has failed behind its filters. The rules:

1. Causes that the filters have hidden are shown, under a line with the program's status, in 700 tokens in all.
2. If none is hidden and nothing shown tells of the failure, a clause of the notice does.
3. Otherwise nothing is added, and nothing is stored.
4. A program whose filters stopped reading has not failed by itself, unless it had printed its totals.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from ..._base.constants import BYTES_PER_TOKEN
from ..._base.frozen import evolve
from ..._base.text import escape_controls, plural, to_text
from .._analysis.scanner import Sample
from .._values.budget import Budget
from .._values.channel import ClientLimits
from .._values.follow_up import FollowUp
from .._values.output import LONGEST_REFERENCE, Output
from .._views.style import Style
from .notice import Remark, Wording, notice_line
from .page import PagePlan
from .planner import Captured, Disclosure, FilteredRun, plan_excerpt, plan_news, plan_notice

if TYPE_CHECKING:
    from .._views.excerpt import Excerpt
    from .._views.hidden import HiddenCauses

_MOST_TOKENS = 700
_LEAST_TOKENS = 150
"""With less, no cause is shown."""

_ROOMS_BESIDE_WHOLE_OUTPUT = (_MOST_TOKENS, 450, 250)
_SMALL_BUDGET = 500
_MOST_SHARE = 0.45
_BUDGET_FOR_EACH_CLAUSE = 200
_MOST_NAMED = 4
_NARROWEST_NAME, _WIDEST_NAME = 12, 40
_BY_SIGPIPE = 141


def whole_with_disclosure(
    captured: Captured, budget: Budget, plan_whole: Callable[[Captured, Budget], Output | PagePlan | None]
) -> Output | PagePlan | None:
    """`None` if the output does not fit, or leaves too little room for the causes that its filters have hidden."""
    if (whole := plan_whole(captured, budget)) is None or not captured.filtered:
        return whole
    discloser = _Discloser(captured, _text_of(captured.samples), budget)
    if budget.is_default and not (budget.channel.client.max_bytes or budget.channel.client.max_tokens):
        budget = _with_more(budget, _MOST_TOKENS)  # Nobody has named a limit, so nothing is cut to make room.
    rooms = _ROOMS_BESIDE_WHOLE_OUTPUT if discloser.has_causes else (0,)
    for room in (*rooms, _LEAST_TOKENS, 0) if budget.tokens < _SMALL_BUDGET else rooms:
        if (whole := plan_whole(captured._replace(disclosure=discloser.within(room)), budget)) is not None:
            return whole
    return None


def excerpt_with_disclosure(captured: Captured, budget: Budget, style: Style) -> PagePlan:
    """What counts as hidden depends on the excerpt, so that is first planned in the least room that it may get."""
    if captured.filtered:
        room = _room_beside_an_excerpt(budget)
        shown = plan_excerpt(captured, _with_more(budget, -room), style).without_references()
        discloser = _Discloser(captured, budget.spent + shown.stdout + shown.stderr, budget)
        captured = captured._replace(disclosure=discloser.within(room))
    return plan_excerpt(captured, budget, style)


def notice_with_disclosure(captured: Captured, budget: Budget) -> PagePlan:
    """For long output of which a person has seen all as it came."""
    return plan_notice(_after_all_output(captured, budget), budget)


def disclosure_alone(captured: Captured, budget: Budget) -> PagePlan:
    """For output that has gone to the reader as it is, and needs no reference."""
    return plan_news(_after_all_output(captured, budget), budget)


def _after_all_output(captured: Captured, budget: Budget) -> Captured:
    if not captured.filtered:
        return captured
    discloser = _Discloser(captured, _text_of(captured.samples), budget)
    return captured._replace(disclosure=discloser.within(_room_beside_an_excerpt(budget)))


def _with_more(budget: Budget, tokens: int) -> Budget:
    return evolve(budget, tokens=budget.tokens + tokens, bytes=budget.bytes + tokens * BYTES_PER_TOKEN)


def _room_beside_an_excerpt(budget: Budget) -> int:
    room = min(_MOST_TOKENS, int(min(budget.tokens, budget.bytes // BYTES_PER_TOKEN) * _MOST_SHARE))
    return room if room >= _LEAST_TOKENS else 0


def _text_of(samples: Iterable[Sample]) -> str:
    return "\n".join(to_text(stretch.data) for sample in samples for stretch in sample.stretches)


class _Discloser:
    """Compares the filtered programs of a call with what its reader is given."""

    def __init__(self, captured: Captured, seen: str, budget: Budget) -> None:
        from .._views.hidden import HiddenCauses  # Not at the top: a call with no such program would pay for it.

        self._channel = budget.channel._replace(client=ClientLimits())
        self._budget = budget
        self._further_failures = captured.further_failures
        self._news: list[tuple[FilteredRun, HiddenCauses]] = []
        for run in captured.filtered:
            causes = HiddenCauses(run.command, run.sample, seen, budget, run.last_run, was_cut_off=run.was_cut_off)
            has_finished = run.was_cut_off and run.status != _BY_SIGPIPE and causes.has_totals
            run = run._replace(was_cut_off=run.was_cut_off and not has_finished)
            if causes.are_any or _is_untold(run, causes, captured, seen):
                self._news.append((run, causes))
        self._news.sort(key=lambda news: not news[1].are_any)
        while len(self._news) > min(_MOST_NAMED, max(1, budget.tokens // _BUDGET_FOR_EACH_CLAUSE)):
            self._further_failures += not self._news.pop()[0].was_cut_off

    @property
    def has_causes(self) -> bool:
        return any(causes.are_any for _, causes in self._news)

    def within(self, tokens: int) -> Disclosure:
        """With no cause that would make it cost more than this."""
        with_causes = [run for run, causes in self._news if causes.are_any][: tokens // _LEAST_TOKENS]
        texts: list[str] = []
        clauses: list[str] = []
        remarks: list[Remark] = []
        for run, causes in self._news:
            if run not in with_causes:
                clauses.append(self._ending_of(run))
                is_worth_reading = causes.has_unseen_lines and not (run.was_cut_off and run.status == _BY_SIGPIPE)
                remarks += [self._remark(run, FollowUp())] if is_worth_reading else []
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
        opening = notice_line([self._ending_of(run), "hidden causes:"])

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
            blamed = " | ".join(dict.fromkeys(run.filters))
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
        from .._analysis.programs import in_brief  # Not at the top: output that fits would pay for it.

        width = _WIDEST_NAME if self._budget.tokens >= _BUDGET_FOR_EACH_CLAUSE else _NARROWEST_NAME
        return f"`{escape_controls(in_brief(self._channel.filtered(run.command), width))}`"

    def _spelled(self, remark: Remark) -> str:
        return Wording(self._channel.speller).clause(remark, LONGEST_REFERENCE)

    def _cost(self, text: str) -> float:
        return self._measure.cost(text)

    @property
    def _measure(self) -> Budget:
        """Costs are in tokens here, though the call's own budget may count mostly bytes."""
        return evolve(
            self._budget, tokens=_MOST_TOKENS, bytes=_MOST_TOKENS * BYTES_PER_TOKEN, channel=self._channel, spent=""
        )


def _is_untold(run: FilteredRun, causes: HiddenCauses, captured: Captured, seen: str) -> bool:
    """Whether the reader would not know how the program has ended."""
    if run.status is None:  # Unless the whole call was ended, a signal has kept even us from knowing.
        return bool(captured.failure_class)
    if run.was_cut_off:
        return True
    may_be_greps = run.status == 1 and "grep" in run.filters[-1]  # That is its status when it finds nothing.
    if run.status == captured.exit_code and not may_be_greps:
        return False
    if captured.segments[1:]:  # Another command's errors say nothing of this one.
        own = (each for each in captured.segments if each.segment.command == run.pipeline)
        seen = _text_of(sample for each in own for sample in each.samples.values())
    return not causes.is_told_by(seen)
