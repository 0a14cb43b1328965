"""Where a command with much to say writes it: a recording whose finished value goes to the planner."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, final

import attrs

from .._output import Output, PendingDelivery
from .._pages.notice import Remark
from .._pages.plan import EffectPlan, PagePlan
from .._pages.planner import Captured, plan_excerpt, plan_notice, plan_whole
from .._progress import LiveProgress
from .._text import STREAMS
from .mirror import Mirror
from .recording import Recording
from .redrawn import SecondLook

if TYPE_CHECKING:
    from .._pages.page import Page


@final
class Capture(Recording):
    """Takes any amount of output in constant memory. Get one from `Store.capture`.

    It stays in memory until it overflows the budget or turns slow. A failing store never raises here: it
    shows at publication. As a context manager, it leaves what it has listed as interrupted on an error.
    """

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
        if isinstance(planned, Output):
            return planned
        delivery: PendingDelivery = planned
        if self._passthrough and exit_code == 0:
            delivery = EffectPlan(planned, self._unseen)
        elif effect_done:
            delivery = EffectPlan(planned)
        return Output(exit_code=exit_code or 0, failure_class=failure_class, delivery=delivery)

    def show_on(self, page: Page, room: float) -> None:
        """End the capture, and write an excerpt of its stdout onto a page that has other parts too.

        It costs at most `room`, with a closing marker that holds the reference. Lines are numbered from the
        description's `source_row`.
        """
        from .._pages.section import write_section  # Not at the top: output that fits would pay for the views.

        first_line = (self.description and self.description.source_row) or 1
        sample = self._scanners["stdout"].finish().numbered_from(first_line)
        write_section(page, sample, self, room, self._style)

    def _plan(self, captured: Captured) -> Output | PagePlan:
        was_watched = isinstance(self._relay, Mirror) and any(self._passed.values())
        needs_a_screen = self._style.always_draws and any(look.is_redrawn for look in self._second_looks(captured))
        if (was_watched or not needs_a_screen) and (whole := self._plan_whole(captured)) is not None:
            if isinstance(whole, Output) or not any(remark.payload is self for remark in whole.remarks):
                self.discard()
            return whole
        self.spool.spill()  # First, since the notice must declare what the size limit drops.
        captured, budget = captured._replace(lost=self.spool.lost), self._progress.remaining(self._budget)
        if was_watched:
            return plan_notice(captured, budget)
        stdout, stderr = (look.with_screen(self._new_scanner()) for look in self._second_looks(captured))
        return plan_excerpt(captured._replace(samples=(stdout, stderr)), budget, self._style)

    def _second_looks(self, captured: Captured) -> list[SecondLook]:
        return [SecondLook(sample, self.spool, name) for sample, name in zip(captured.samples, STREAMS, strict=True)]

    def _plan_whole(self, captured: Captured) -> Output | PagePlan | None:
        """What would have fitted at once arrives whole, unless a client would cut it and our status lines together."""
        progress, channel = self._progress, self._budget.channel
        if self._relay and (progress.remaining(self._budget).spent or any(self._passed.values())):
            stdout, stderr = (sample._replace(passed=0) for sample in captured.samples)
            if plan_whole(captured._replace(samples=(stdout, stderr)), attrs.evolve(self._budget, spent="")) is None:
                return None
            if isinstance(progress, LiveProgress) and not (channel.success_bytes or channel.max_bytes):
                progress.waive()
        return plan_whole(captured, progress.remaining(self._budget))

    def _unseen(self, error: Exception) -> Output | None:
        """A client that keeps whole output itself is better served by all of it than by an excerpt alone."""
        return self._passthrough.rest(self._passed) if self._passthrough else None
