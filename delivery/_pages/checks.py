"""Holding a plan to what it promises."""

from __future__ import annotations

from collections.abc import Sequence

from ..._base.constants import MAX_TOKENS, MIN_TOKENS
from ..._base.errors import OffcutError
from ..._base.text import escape_unsendable
from .._values.budget import Budget
from .._values.output import (
    MAX_SLOTS,
    OmittedOutput,
    Output,
    PendingDelivery,
    PreparedDelivery,
    RecoveryFailure,
    RecoveryOutput,
    StreamedOutput,
    slot_reference,
)


class BrokenPlan(OffcutError):
    """A module's plan broke a promise."""

    failure_class = "module"


def check_plan(plan: PendingDelivery, budget: Budget) -> PreparedDelivery:
    """For a module's tests: raise `OffcutError` unless `plan` keeps the laws under `budget`.

    It applies the host's own checks with the costliest references, and adds those that only a test can
    afford. Returns what the plan prepared, for assertions on its content.
    """
    references = [slot_reference("oc_0q0q0q0q", slot) for slot in range(checked_count(plan))]
    prepared = plan.prepare(tuple(references))
    check_prepared(prepared, references, budget)
    other = plan.prepare(tuple(reference.replace("0q", "zz") for reference in references))
    unchanged = plan.prepare(tuple(references)) == prepared and plan.reference_count() == len(references)
    _require(unchanged, "preparing it changes it")
    _require(other.unreferenced == prepared.unreferenced, "its unreferenced output depends on the references")
    shown, plain = prepared.referenced, prepared.unreferenced
    for reference in references:
        _require(reference in shown.stdout + shown.stderr, f"its referenced output never shows {reference}")
    _require(shown.exit_code == plain.exit_code, "its two outputs differ in status")
    for with_references, without in ((shown.stdout, plain.stdout), (shown.stderr, plain.stderr)):
        lines = iter(without.splitlines())
        admitted = [line for line in with_references.splitlines() if line and "oc_0q0q0q0q" not in line]
        _require(all(line in lines for line in admitted), "its two outputs admit different bodies")
    room = budget.room(references=len(references))
    _require(budget.cost(plain.stdout) + budget.cost(plain.stderr) <= room, "it leaves no room for the failure line")
    if isinstance(plan, RecoveryFailure):
        check_final(plan.recovery_failed(OSError("the disk is full")), "what recovery_failed returns")
    return prepared


def checked_count(plan: PendingDelivery) -> int:
    count = plan.reference_count()
    _require(type(count) is int and 0 <= count <= MAX_SLOTS, f"it asks for {count!r} slots, not 0 to {MAX_SLOTS}")
    return count


def check_types(output: Output, name: str = "its Output") -> None:
    """A value of the wrong type would be stored, and then fail to load as a damaged record."""
    _require_number(output.exit_code, f"the exit_code of {name}")
    _require_type(output.failure_class, str, f"the failure_class of {name}")
    if output.omitted_output is not None:
        _require_type(output.omitted_output, OmittedOutput, f"the omitted_output of {name}")


def check_final(output: object, name: str) -> Output:
    if not isinstance(output, Output):
        raise BrokenPlan(f"{name} is a {type(output).__name__}, not an Output")
    check_types(output, name)
    _require(output.delivery is None, f"{name} holds a nested plan")
    _require(output.omitted_output is None, f"{name} holds an omission")
    return output


def check_prepared(prepared: PreparedDelivery, references: Sequence[str], budget: Budget) -> None:
    for name, output in (("referenced", prepared.referenced), ("unreferenced", prepared.unreferenced)):
        check_final(output, f"its {name} output")
        fits = budget.passes(output.stdout, output.stderr, output.exit_code)
        _require(fits, f"its {name} output is over the budget of {budget.tokens} tokens and {budget.bytes} bytes")
    unreferenced = prepared.unreferenced.stdout + prepared.unreferenced.stderr
    _require(not references or references[0] not in unreferenced, "its unreferenced output shows a reference")
    filled: set[int] = set()
    for slot in prepared.recovery:
        index = slot.reference_index
        _require_number(index, "a slot's reference_index")
        _require(index in range(len(references)), f"slot {index} is out of range: it reserved {len(references)}")
        _require(index not in filled, f"slot {index} is filled twice")
        filled.add(index)
        _check_slot(slot)
    for index in range(len(references)):
        _require(index in filled, f"slot {index} is reserved but not filled")


def check_omitted(omitted: OmittedOutput) -> None:
    _require_number(omitted.source_row, "source_row")
    _require_number(omitted.max_tokens, "max_tokens")
    _require(omitted.source_row >= 0, f"source_row is {omitted.source_row}")
    tokens = omitted.max_tokens
    _require(not tokens or MIN_TOKENS <= tokens <= MAX_TOKENS, f"max_tokens is {tokens}, below {MIN_TOKENS} or huge")


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise BrokenPlan(fault)


def _require_type(value: object, wanted: type, name: str) -> None:
    _require(isinstance(value, wanted), f"{name} is {value!r:.40}, not {wanted.__name__}")


def _require_number(value: object, name: str) -> None:
    is_whole = isinstance(value, int) and not isinstance(value, bool)
    _require(is_whole, f"{name} is {value!r:.40}, not int")
    _require(isinstance(value, int) and abs(value) < 1 << 53, f"{name} is too large")


def _check_slot(slot: RecoveryOutput) -> None:
    name = f"slot {slot.reference_index}"
    _require_number(slot.exit_code, f"the exit_code of {name}")
    _require_type(slot.change_selection, str, f"the change_selection of {name}")
    for first, last in (*slot.stdout_shown, *slot.stderr_shown):
        _require_number(first, f"a line that {name} shows")
        _require_number(last, f"a line that {name} shows")
    if selection := slot.change_selection:
        alone = slot == RecoveryOutput(slot.reference_index, change_selection=selection)
        _require(alone, f"{name} has other output beside its selection")
        _require(escape_unsendable(selection) == selection, f"{name} has a selection that is not plain text")
        return
    _require(isinstance(slot.payload, OmittedOutput | StreamedOutput), f"{name} has neither a payload nor a selection")
    omitted = slot.payload.description if isinstance(slot.payload, StreamedOutput) else slot.payload
    check_omitted(omitted or OmittedOutput())
