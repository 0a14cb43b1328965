"""The pure planner: from a sample of output and a budget to a plan that only lacks its references."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import attrs

from ._budget import Budget
from ._excerpt.scanner import Sample
from ._excerpt.style import Style
from ._notice import Remark, describe_ending, failure_line, notice_line, with_last_line
from ._output import OmittedOutput, Output, PreparedDelivery, Ranges, RecoveryOutput
from ._references import LONGEST_REFERENCE
from ._text import STREAMS, plural, to_text

if TYPE_CHECKING:
    from ._store.capture import Capture

_MAX_NOTICE_SHARE = 0.6


class Captured(NamedTuple):
    """All that planning knows of a command's output."""

    handle: Capture
    samples: tuple[Sample, Sample]
    """Of stdout and stderr, without what was passed on live."""
    exit_code: int | None
    failure_class: str = ""
    remarks: Sequence[Remark] = ()
    lost: int = 0
    keep: bool = False
    """Whether it needs a reference even if it fits."""


@attrs.frozen
class Plan:
    body: Output
    ending: str
    remarks: tuple[Remark, ...]
    recovery: tuple[RecoveryOutput, ...]
    """In the order of the remarks that have a slot."""
    budget: Budget
    silent: bool = False
    """The body is whole, and the reader has had its reference live, so there is nothing to add."""

    def reference_count(self) -> int:
        return len(self.recovery)

    def prepare(self, references: Sequence[str]) -> PreparedDelivery:
        ordered = [references[slot.reference_index] for slot in self.recovery]
        notice = notice_line(self.ending, self.remarks, ordered, self.budget.program)
        return PreparedDelivery(self.ending_in(notice), self.body, self.recovery)

    def ending_in(self, line: str) -> Output:
        if self.silent:
            return self.body
        return attrs.evolve(self.body, stderr=with_last_line(self.body.stdout, self.body.stderr, line))


class EffectPlan(NamedTuple):
    """The plan of a command that has had its effect, whose status stands whether or not storing works."""

    plan: Plan
    unseen: Callable[[], Sequence[str]] = tuple
    """Gives all that the reader has not seen of stdout and stderr, if that is the better answer without a store."""

    def reference_count(self) -> int:
        return self.plan.reference_count()

    def prepare(self, references: Sequence[str]) -> PreparedDelivery:
        return self.plan.prepare(references)

    def recovery_failed(self, error: Exception) -> Output:
        if whole := self.unseen():
            return attrs.evolve(self.plan.body, stdout=whole[0], stderr=whole[1])
        return self.plan.ending_in(failure_line(error, self.plan.budget, self.plan.ending))


def plan_output(captured: Captured, budget: Budget, style: Style) -> Output | Plan:
    """The output itself if it can pass untouched; otherwise a plan."""
    stdout, stderr = (sample.whole(budget) for sample in captured.samples)
    if stdout is None or stderr is None:
        return _plan_excerpt(captured, budget, style)
    whole = Output(to_text(stdout), to_text(stderr), captured.exit_code or 0, captured.failure_class)
    if not captured.keep and not captured.remarks:
        passes = budget.passes(whole.stdout, whole.stderr, whole.exit_code)
        return whole if passes else _plan_excerpt(captured, budget, style)
    everything = [((1, sample.lines),) if sample.lines else () for sample in captured.samples]
    own = Remark("all output is shown", "read {}") if captured.keep else None
    plan = _assemble(captured, whole, own, everything, budget)
    silent = not captured.remarks and captured.failure_class != "timeout"
    notice = "" if silent else _longest_notice(plan)
    passes = budget.passes(whole.stdout, whole.stderr + notice, whole.exit_code)
    if passes and (silent or budget.framing.success_bytes or _excess(plan) <= 0):
        return attrs.evolve(plan, silent=silent)
    return _plan_excerpt(captured, budget, style)


def _plan_excerpt(captured: Captured, budget: Budget, style: Style) -> Plan:
    from ._excerpt.compose import compose

    sizes = [sample.size for sample in captured.samples]
    lines = sum(sample.lines for sample in captured.samples)
    stored = f"{sum(sizes)} bytes stored"
    if captured.lost:
        stored = f"{sum(sizes) - captured.lost} of {stored}, {captured.lost} lost to the size limit"

    def planned(stdout: str, stderr: str, shown: Sequence[Ranges], flags: str, terse: bool) -> Plan:
        count = sum(last - first + 1 for ranges in shown for first, last in ranges)
        in_part = " in part" if count == lines and "omitted ...]" in stdout + stderr else ""
        text = f"{count} of {plural(lines, 'line')} shown{in_part}; {stored}; more"
        body = Output(stdout, stderr, captured.exit_code or 0, captured.failure_class)
        if not terse:
            return _assemble(captured, body, Remark(text, f"read {{}}{flags}"), shown, budget)
        bare = [remark._replace(text=remark.label) for remark in captured.remarks if remark.command]
        own = Remark(f"{captured.lost} bytes lost" if captured.lost else "more" * bool(bare), "read {}")
        short = attrs.evolve(budget, framing=budget.framing._replace(program="offcut"))
        return _assemble(captured._replace(remarks=bare), body, own, shown, short)

    widest = f"{' --stderr' if sizes[1] else ''} --lines {lines}-{lines}"
    frame = planned("", "", [(), ()], widest, terse=False)
    terse = _room(frame) < budget.room() * (1 - _MAX_NOTICE_SHARE)
    if terse:
        frame = planned("", "", [(), ()], "", terse)
    failed = None if captured.exit_code is None else captured.exit_code != 0
    sheet = compose(dict(zip(STREAMS, captured.samples, strict=True)), budget, _room(frame), style, failed)
    captured = captured._replace(remarks=[*captured.remarks, *map(Remark, sheet.warnings)])
    # Costs add up only roughly, so the whole is measured again, and the last choices are undone as needed.
    while True:
        excerpt = sheet.render()
        plan = planned(excerpt.stdout, excerpt.stderr, excerpt.shown, excerpt.read_flags, terse)
        if (excess := _excess(plan)) <= 0:
            return plan
        if not sheet.give_back(excess):
            if terse:
                return frame
            terse, frame = True, planned("", "", [(), ()], "", terse=True)


def _assemble(captured: Captured, body: Output, own: Remark | None, shown: Sequence[Ranges], budget: Budget) -> Plan:
    """`own` is the remark on the capture itself, which comes last in the notice."""
    slotted = [remark for remark in captured.remarks if remark.has_slot]
    # What a command omitted itself comes first; otherwise the capture keeps the name that it was given live.
    own_index = len(slotted) if any(remark.payload for remark in slotted) else 0
    first = 1 if own and own_index == 0 else 0
    recovery = [
        RecoveryOutput(index, remark.payload, body.exit_code if remark.payload else 0, remark.selection)
        for index, remark in enumerate(slotted, first)
    ]
    if own:
        recovery.append(RecoveryOutput(own_index, captured.handle, body.exit_code, "", shown[0], shown[1]))
        own = own._replace(payload=OmittedOutput())  # The capture itself is the payload, so this only marks the slot.
    ending = describe_ending(captured.exit_code, captured.failure_class)
    return Plan(body, ending, (*captured.remarks, *filter(None, [own])), tuple(recovery), budget)


def _longest_notice(plan: Plan) -> str:
    references = [LONGEST_REFERENCE] * len(plan.recovery)
    return "\n" + notice_line(plan.ending, plan.remarks, references, plan.budget.program)


def _room(plan: Plan) -> float:
    return plan.budget.room(_longest_notice(plan), len(plan.recovery))


def _excess(plan: Plan) -> float:
    budget, body = plan.budget, plan.body
    ranges = sum(len(slot.stdout_shown) + len(slot.stderr_shown) for slot in plan.recovery)
    used = budget.cost(body.stdout) + budget.cost(body.stderr) + ranges * budget.framing.range_tokens
    return used - _room(plan)


def omission_remark(omitted: OmittedOutput) -> Remark:
    flags = f" --max-tokens {omitted.max_tokens}" if omitted.max_tokens else ""
    size = len(omitted.stdout.encode(errors="replace")) + len(omitted.stderr.encode(errors="replace"))
    return Remark(f"{plural(size, 'byte')} left out", f"read {{}}{flags}", payload=omitted, label="left out")
