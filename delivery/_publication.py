"""The one path from a command's output to the reader: plan, reserve, prepare, check, store, deliver."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

import attrs

from ..scopes import Cancellation, Retained
from ._budget import Budget
from ._checks import check_final, check_omitted, check_prepared, check_types, checked_count
from ._excerpt.style import Style
from ._notice import failure_line, with_last_line
from ._output import Output, PendingDelivery, PreparedDelivery, RecoveryFailure, Reference, Result
from ._plans import omission_remark
from ._references import new_record_name, slot_reference
from ._store.capture import Capture
from ._store.manifest import Origin
from ._store.sealing import adopted_capture, captures_of, seal
from ._store.shelf import StoreError
from ._store.store import Store, roots_of
from ._text import STREAMS, mend_surrogates


class Publisher(NamedTuple):
    """Publishes the output of one request."""

    store: Store
    scope: Retained
    origin: Origin
    module: str
    budget: Budget
    cancellation: Cancellation
    style: Style

    def publish(self, output: Output) -> Result:
        """Raises `BrokenPlan` for a plan at fault, and `Cancelled`. A failing store raises nothing."""
        check_types(output)
        if output.delivery is None:  # A plan is prepared even so, since only that shows which captures to release.
            self.cancellation.raise_if_cancelled()
            if self.budget.framing.escape is not str:  # The reader is promised valid text, not exact bytes.
                output = attrs.evolve(output, **{name: mend_surrogates(getattr(output, name)) for name in STREAMS})
            if output.omitted_output is None and self.budget.passes(output.stdout, output.stderr, output.exit_code):
                return _result(output)
            output = self._plan(output)
        return self._carry_out(output.delivery) if output.delivery else _result(output)

    def _plan(self, output: Output) -> Output:
        remarks = []
        if omitted := output.omitted_output:
            check_omitted(omitted)
            if self.budget.raw:
                whole = {name: getattr(output, name) + getattr(omitted, name) for name in STREAMS}
                return Output(**whole, exit_code=output.exit_code, failure_class=output.failure_class)
            remarks = [omission_remark(omitted)]
        capture = Capture(roots_of(self.store), self.scope, self.origin, self.budget, style=self.style, visible=False)
        capture.write(output.stdout, "stdout")
        capture.write(output.stderr, "stderr")
        return capture.output(output.exit_code, output.failure_class, remarks=remarks)

    def _carry_out(self, plan: PendingDelivery) -> Result:
        count = checked_count(plan)

        def prepare(record: str) -> tuple[tuple[str, ...], PreparedDelivery]:
            references = tuple(slot_reference(record, slot) for slot in range(count))
            return references, plan.prepare(references)

        name = new_record_name()
        references, prepared = prepare(name)
        # Only a prepared plan shows whether slot 0 is a capture, whose name may be known to a live reader.
        if adopted := adopted_capture(prepared.recovery):
            name = adopted.name
            references, prepared = prepare(name)
        with contextlib.ExitStack() as held:
            for capture in captures_of(prepared.recovery):
                held.callback(capture.close)
            check_prepared(prepared, references, self.budget)
            self.cancellation.raise_if_cancelled()
            try:
                stored = seal(roots_of(self.store), name, self.scope, self.origin, self.module, prepared.recovery)
            except StoreError as error:
                self.cancellation.raise_if_cancelled()
                return self._without_references(plan, prepared.unreferenced, error)
        self.cancellation.raise_if_cancelled()
        return _result(prepared.referenced, stored, complete=not stored)

    def _without_references(self, plan: PendingDelivery, unreferenced: Output, error: StoreError) -> Result:
        if isinstance(plan, RecoveryFailure):
            answer = check_final(plan.recovery_failed(error), "what recovery_failed returned")
            return _result(answer, complete=False)
        line = failure_line(error, self.budget)
        stdout, stderr = unreferenced.stdout, unreferenced.stderr
        if not self.budget.fits(stdout, with_last_line(stdout, stderr, line)):
            stdout, stderr = self._make_room(stdout, stderr, line)
        failed = Output(stdout, with_last_line(stdout, stderr, line), unreferenced.exit_code or 1)
        return _result(attrs.evolve(failed, failure_class=unreferenced.failure_class or "store"), complete=False)

    def _make_room(self, stdout: str, stderr: str, line: str) -> tuple[str, str]:
        mark = "[... cut]\n"
        room = self.budget.room(f"\n{line}{mark}{mark}")
        kept_errors = self.budget.prefix(stderr, room / 2 if stdout else room)
        kept = self.budget.prefix(stdout, room - self.budget.cost(kept_errors))
        return kept + mark * (kept != stdout), kept_errors + mark * (kept_errors != stderr)


def _result(output: Output, references: tuple[Reference, ...] = (), complete: bool = True) -> Result:
    return Result(output.stdout, output.stderr, output.exit_code, output.failure_class, references, complete)
