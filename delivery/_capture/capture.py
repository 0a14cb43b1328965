"""A command's captured output on its way to the planner, with all that must first be read or stored for that."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, final

from ..._base.frozen import evolve
from ..._base.text import STREAMS
from .._pages.disclosure import disclosure_alone, excerpt_with_disclosure, notice_with_disclosure, whole_with_disclosure
from .._pages.notice import Remark
from .._pages.page import EffectPlan, Page, PagePlan
from .._pages.planner import Captured, plan_whole, write_section
from .._values.budget import Budget
from .._values.output import Output, PendingDelivery, StreamedOutput
from .._values.progress import LiveProgress
from .filtered import FilteredOutputs
from .last_run import LastRuns
from .live import ExactFlow, Mirror
from .recording import Recording, RedrawCheck

if TYPE_CHECKING:
    from ...scopes._process.watch import ShellWatch


@final
class Capture(Recording):
    """Takes any amount of output in constant memory. Get one from `Store.capture`.

    It stays in memory until it overflows the budget or turns slow. A failing store never raises here: it
    shows at publication. As a context manager, it leaves what it has listed as interrupted on an error.
    """

    _filtered: FilteredOutputs | None = None

    def follow(self, watch: ShellWatch) -> None:
        """Learn from a shell which command has printed what, and what its filters hide. `Processes.run` calls this."""
        if self._budget.raw:
            watch.drop_output()
            return
        self._filtered = self._filtered or FilteredOutputs(watch, self._roots, self._scope, self._origin, self._budget)
        self._filtered.catch_up()

    def output(
        self,
        exit_code: int | None = 0,
        failure_class: str = "",
        *,
        remarks: Sequence[Remark] = (),
        effect_done: bool = False,
    ) -> Output:
        """End the capture, and give what was written if that fits, or else a plan to publish an excerpt.

        An `exit_code` of `None` is unknown, and delivered as 0. With `effect_done`, the status stands even if
        storing fails.
        """
        captured = self._finish(exit_code, failure_class, remarks)
        if captured is None:
            return Output(exit_code=exit_code or 0, failure_class=failure_class)
        planned = self._plan(captured)
        if self._filtered:
            self._filtered.discard_unless(functools.partial(_stores, planned))
        if isinstance(planned, Output):
            return planned
        delivery: PendingDelivery = planned
        if self._passthrough and exit_code == 0 and _stores(planned, self):
            delivery = EffectPlan(planned, self._unseen)
        elif effect_done:
            delivery = EffectPlan(planned)
        return Output(exit_code=exit_code or 0, failure_class=failure_class, delivery=delivery)

    def show_on(self, page: Page, room: float) -> None:
        """End the capture, and write an excerpt of its stdout onto a page that has other parts too.

        It costs at most `room`, with a closing marker that holds the reference. Lines are numbered from the
        description's `source_row`.
        """
        first_line = (self.description and self.description.source_row) or 1
        sample = self._scanners["stdout"].finish().numbered_from(first_line)
        write_section(page, sample, self, room, self._style)

    def _plan(self, captured: Captured) -> Output | PagePlan:
        budget = self._budget
        if self._filtered:
            watch, runs = self._filtered.watch, self._filtered.runs()
            captured = captured._replace(
                made_by=watch.main_command, filtered=runs, further_failures=watch.further_failures
            )
        if self._style.rule_for or captured.filtered:  # Otherwise segments matter only if the output does not fit.
            from .._pages.chain_budget import ruled_budget  # Not at the top: most calls would not use it.

            captured = self._with_segments(captured)
            budget = ruled_budget(captured.segments, budget)
        planned = self._plan_within(budget, captured._replace(needs_a_page=budget is not self._budget))
        if isinstance(planned, Output):
            return planned
        return planned._replace(has_own_budget=evolve(planned.budget, spent="") != self._budget)

    def _plan_within(self, budget: Budget, captured: Captured) -> Output | PagePlan:
        if isinstance(self._relay, ExactFlow):
            if (addition := self._after_exact_output(self._relay, captured, budget)) is not None:
                return addition
            return self._plan_excerpt(self._relay.give_way(budget), captured, self._redraw_checks(captured))
        was_watched = isinstance(self._relay, Mirror) and any(self._passed.values())
        checks = self._redraw_checks(captured)
        may_be_whole = was_watched or not (self._style.always_draws and any(check.is_redrawn for check in checks))
        if may_be_whole and (whole := whole_with_disclosure(captured, budget, self._plan_whole)) is not None:
            if not _stores(whole, self):
                self.discard()
            return whole
        if was_watched:
            return notice_with_disclosure(self._spilled(captured), self._progress.remaining(budget))
        return self._plan_excerpt(budget, captured, checks)

    def _after_exact_output(self, flow: ExactFlow, captured: Captured, budget: Budget) -> Output | PagePlan | None:
        """Give all the output of a success, or of a failure that fits. Plans what follows, unless an excerpt must."""
        if captured.exit_code and whole_with_disclosure(captured, budget, plan_whole) is None:
            return None
        flow.finish()
        if captured.exit_code == 0:
            if self._buries_a_failure(captured, budget.channel.client.success_bytes):
                return None
            captured = captured._replace(remarks=())
        addition = disclosure_alone(captured, budget)
        if not addition.is_silent:
            flow.end_line()
        self.discard()
        return addition

    def _buries_a_failure(self, captured: Captured, limit: int) -> bool:
        """As a long `make; echo done` does. One command's output alone, as with `|| true`, may still be parsed."""
        failed = self._with_segments(captured).failed_segment if self.size > limit else None
        return failed is not None and limit // 2 < failed.size < self.size

    def _redraw_checks(self, captured: Captured) -> list[RedrawCheck]:
        return [RedrawCheck(sample, self.spool, name) for sample, name in zip(captured.samples, STREAMS, strict=True)]

    def _spilled(self, captured: Captured) -> Captured:
        """Call this before planning a notice, which must declare what the size limit drops."""
        self.spool.spill()
        return captured._replace(lost=self.spool.lost)

    def _plan_excerpt(self, budget: Budget, captured: Captured, checks: Sequence[RedrawCheck]) -> PagePlan:
        captured = self._spilled(captured)
        stdout, stderr = (check.with_screen(self._new_scanner()) for check in checks)
        if not captured.segments or stdout.screen or stderr.screen:  # A screen changes how the output is split.
            captured = self._with_segments(captured._replace(samples=(stdout, stderr)))
        captured = LastRuns(self._roots, self._scope, self._origin, budget).added_to(captured)
        if captured.segments[1:]:
            from .._pages.chain_budget import with_room_for_reads  # Not at the top: one command would pay for it.

            budget = with_room_for_reads(captured.segments, budget, bool(captured.exit_code))
        return excerpt_with_disclosure(captured, self._progress.remaining(budget), self._style)

    def _plan_whole(self, captured: Captured, budget: Budget) -> Output | PagePlan | None:
        """What would have fitted at once arrives whole, unless a client would cut it and our status lines together."""
        progress, channel = self._progress, budget.channel
        if self._relay and (progress.remaining(budget).spent or any(self._passed.values())):
            stdout, stderr = (sample._replace(passed=0) for sample in captured.samples)
            if plan_whole(captured._replace(samples=(stdout, stderr)), evolve(budget, spent="")) is None:
                return None
            if isinstance(progress, LiveProgress) and not (channel.client.success_bytes or channel.client.max_bytes):
                progress.waive()
        return plan_whole(captured, progress.remaining(budget))

    def _with_segments(self, captured: Captured) -> Captured:
        command, watch = self._style.command or captured.command, self._filtered.watch if self._filtered else None
        if not any(character in command for character in ";&|\n"):
            return captured
        from .chain import with_segments  # Not at the top: one plain command would pay for it.

        captured = with_segments(captured, watch, self._origin.cwd, self.spool, self._style, self._budget)
        self.segments = [each.segment for each in captured.segments]
        if len(self.segments) == 1:  # As in `cat build.log; exit 1`.
            self.segments = [self.segments[0]._replace(status=captured.exit_code or self.segments[0].status)]
        return captured

    def _unseen(self, error: Exception) -> Output | None:
        """A client that keeps whole output itself is better served by all of it than by an excerpt alone."""
        return self._passthrough.rest(self._passed) if self._passthrough else None


def _stores(planned: Output | PagePlan, payload: StreamedOutput) -> bool:
    return isinstance(planned, PagePlan) and any(remark.payload is payload for remark in planned.remarks)
