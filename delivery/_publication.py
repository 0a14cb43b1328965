"""The one path from a command's output to the reader: filter, plan, reserve, prepare, check, store, share, deliver."""

import contextlib
import os
from collections.abc import Sequence

from .._base.frozen import evolve
from .._base.quick_typing import NamedTuple
from .._base.text import STREAMS, mend_surrogates, with_last_line
from ..scopes._cancellation import Cancellation
from ..scopes._retained import Retained
from ._pages.checks import check_final, check_omitted, check_prepared, check_types, checked_count
from ._pages.notice import Remark, failure_line, local_caveat, notice_line
from ._pages.page import filtered_output, page_of
from ._store.backend import StoreError
from ._store.manifest import Origin
from ._stores import Store
from ._values.budget import Budget
from ._values.output import (
    OmittedOutput,
    Output,
    PendingDelivery,
    PreparedDelivery,
    RecoveryFailure,
    Reference,
    Result,
    new_record_name,
    slot_reference,
)
from ._views.style import Style

_CUT_MARK = "[... cut]\n"


def publish(
    output: Output,
    store: Store,
    scope: Retained,
    budget: Budget,
    *,
    command: str = "",
    cwd: str | os.PathLike[str] = "",
    module: str = "",
    style: Style | None = None,
    cancellation: Cancellation | None = None,
) -> Result:
    """Fit a command's output to the budget, and store what is left out under references.

    `command`, `cwd` and `module` describe the record. Raises `BrokenPlan` for a plan at fault, and `Cancelled`. A
    failing store raises nothing: the result then says what happened.
    """
    origin, budget = Origin(command, os.fspath(cwd), budget.channel.secrets), store.leaving_room(budget)
    if (page := page_of(output.delivery)) and page.has_own_budget:
        budget = page.budget
    return _Publication(store, scope, origin, module, budget, cancellation or Cancellation(), style).publish(output)


class _Publication(NamedTuple):
    """One output on its way. Captures and sealing are imported where needed, so that `read` loads no writer."""

    store: Store
    scope: Retained
    origin: Origin
    module: str
    budget: Budget
    cancellation: Cancellation
    style: Style | None

    def publish(self, output: Output) -> Result:
        check_types(output)
        if output.delivery is None:  # A plan is prepared even so, since only that shows which captures to release.
            self.cancellation.raise_if_cancelled()
            if self.budget.channel.encoding.escape is not str:  # The reader is promised valid text, not exact bytes.
                output = evolve(output, **{name: mend_surrogates(getattr(output, name)) for name in STREAMS})
            if output.omitted_output is None:
                shown = filtered_output(output, self.budget)
                if self.budget.passes(shown.stdout, shown.stderr, shown.exit_code):
                    return _result(shown)
            output = self._plan(output)
        return self._carry_out(output.delivery) if output.delivery else _result(filtered_output(output, self.budget))

    def _plan(self, output: Output) -> Output:
        from ._capture.capture import Capture
        from ._pages.planner import omission_remark

        remarks = []
        if omitted := output.omitted_output:
            check_omitted(omitted)
            if self.budget.raw:
                whole = {name: getattr(output, name) + getattr(omitted, name) for name in STREAMS}
                return Output(**whole, exit_code=output.exit_code, failure_class=output.failure_class)
            remarks = [omission_remark(omitted)]
        style, description = self.style or Style(), OmittedOutput(stdout_kind=output.stdout_kind)
        capture = Capture(
            self.store.roots,
            self.scope,
            self.origin,
            self.budget,
            style=style._replace(stdout_kind=output.stdout_kind or style.stdout_kind),
            description=description,
            visible=False,
        )
        capture.write(output.stdout, "stdout")
        capture.write(output.stderr, "stderr")
        return capture.output(output.exit_code, output.failure_class, remarks=remarks)

    def _carry_out(self, plan: PendingDelivery) -> Result:
        page, count = page_of(plan), checked_count(plan)
        name = new_record_name()
        prepared = plan.prepare(_references(name, count))
        stored: tuple[Reference, ...] = ()
        if not count and page:
            whole = check_final(prepared.referenced, "its page")
            if not self.budget.passes(whole.stdout, whole.stderr, whole.exit_code):
                return self.publish(whole)
        elif not count and not prepared.recovery:
            check_prepared(prepared, (), self.budget)
        else:
            try:
                prepared, stored = self._store(plan, prepared, name, count)
            except StoreError as error:
                self.cancellation.raise_if_cancelled()
                return _result(self._without_references(plan, prepared.unreferenced, error), complete=False)
            prepared, stored = self._share(plan, prepared, stored)
        self.cancellation.raise_if_cancelled()
        if page or not self.budget.channel.line_filter:
            states_status = bool(page and page.ending and not page.is_silent)
            return _result(prepared.referenced, stored, complete=not stored, states_status=states_status)
        # The filter may make it too long, so it goes the way of any plain output.
        result = self.publish(prepared.referenced)
        return result._replace(references=(*stored, *result.references), complete=result.complete and not stored)

    def _store(
        self, plan: PendingDelivery, prepared: PreparedDelivery, name: str, count: int
    ) -> tuple[PreparedDelivery, tuple[Reference, ...]]:
        from ._sealing import adopted_capture, captures_of, seal

        # Only a prepared plan shows whether slot 0 is a capture, whose name may be known to a live reader.
        if adopted := adopted_capture(prepared.recovery):
            name = adopted.name
            prepared = plan.prepare(_references(name, count))
        with contextlib.ExitStack() as held:
            for capture in captures_of(prepared.recovery):
                held.callback(capture.close)
            check_prepared(prepared, _references(name, count), self.budget)
            self.cancellation.raise_if_cancelled()
            return prepared, seal(self.store.roots, name, self.scope, self.origin, self.module, prepared.recovery)

    def _share(
        self, plan: PendingDelivery, prepared: PreparedDelivery, stored: tuple[Reference, ...]
    ) -> tuple[PreparedDelivery, tuple[Reference, ...]]:
        """Upload the record if there is an archive, and tell the reader of any reference that others cannot read."""
        if not (shared := self.store.shared) or not stored:
            return prepared, stored
        failure = shared.uploader.share(stored[0].id, self.cancellation)
        changes = {slot.reference_index for slot in prepared.recovery if slot.change_selection}
        if not failure:
            stored = tuple(each._replace(shared=slot not in changes) for slot, each in enumerate(stored))
        if failure or changes:
            names = [reference.id for reference in stored]
            said = self._with_caveat(plan, prepared.referenced, names, local_caveat(failure))
            prepared = prepared._replace(referenced=said)
        return prepared, stored

    def _with_caveat(self, plan: PendingDelivery, plain: Output, references: Sequence[str], caveat: Remark) -> Output:
        for remark in (caveat, caveat._replace(text=caveat.label)):
            if page := page_of(plan):
                said = page._replace(remarks=(remark, *page.remarks)).prepare(references).referenced
            else:
                said = evolve(plain, stderr=with_last_line(plain.stdout, plain.stderr, notice_line([remark.text])))
            if self.budget.passes(said.stdout, said.stderr, said.exit_code):
                return said
        line = notice_line([f"{references[0]} is local"])  # A module's own plan has left no room.
        stdout, stderr = self._cut(plain.stdout, plain.stderr, line)
        return evolve(plain, stdout=stdout, stderr=with_last_line(stdout, stderr, line))

    def _without_references(self, plan: PendingDelivery, unreferenced: Output, error: StoreError) -> Output:
        if isinstance(plan, RecoveryFailure):
            return self._filtered(plan, check_final(plan.recovery_failed(error), "what recovery_failed returned"))
        shown, line = self._filtered(plan, unreferenced), failure_line(error, self.budget)
        stdout, stderr = shown.stdout, shown.stderr
        if not self.budget.fits(stdout, with_last_line(stdout, stderr, line)):
            stdout, stderr = self._cut(stdout, stderr, line)
        stderr = with_last_line(stdout, stderr, line)
        return Output(stdout, stderr, shown.exit_code or 1, shown.failure_class or "store")

    def _filtered(self, plan: PendingDelivery, output: Output) -> Output:
        return output if page_of(plan) else filtered_output(output, self.budget)

    def _cut(self, stdout: str, stderr: str, last_line: str) -> tuple[str, str]:
        room = self.budget.room(f"\n{last_line}{_CUT_MARK}{_CUT_MARK}")
        kept_errors = self.budget.prefix(stderr, room / 2 if stdout else room)
        kept = self.budget.prefix(stdout, room - self.budget.cost(kept_errors))
        return _marked(kept, stdout), _marked(kept_errors, stderr)


def _marked(kept: str, whole: str) -> str:
    return kept if kept == whole else kept + _CUT_MARK


def _references(record: str, count: int) -> Sequence[str]:
    return tuple(slot_reference(record, slot) for slot in range(count))


def _result(
    output: Output, references: tuple[Reference, ...] = (), *, complete: bool = True, states_status: bool = False
) -> Result:
    return Result(
        output.stdout,
        output.stderr,
        output.exit_code,
        output.failure_class,
        references,
        complete,
        states_status=states_status,
    )
