"""The plan of a page: all that the reader will get, lacking only its references."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from .._budget import Budget
from .._output import Output, PreparedDelivery, RecoveryOutput, StreamedOutput
from .._references import LONGEST_REFERENCE
from .._text import with_last_line
from .notice import Remark, Wording, failure_line, literal, marker_line, notice_line

if TYPE_CHECKING:
    from .._excerpt.excerpt import Excerpt


class PagePlan(NamedTuple):
    """Its `stdout` and `stderr` have been through the line filter."""

    budget: Budget
    wording: Wording
    stdout: tuple[str | Remark, ...] = ()
    """Text, and a remark for each marker in it."""
    stderr: str = ""
    remarks: tuple[Remark, ...] = ()
    ending: str = ""
    """The first clause of the notice."""
    exit_code: int = 0
    failure_class: str = ""
    is_silent: bool = False
    """The body is whole, and the reader has had its reference live, so there is no notice."""

    def reference_count(self) -> int:
        return len(self._slotted())

    def prepare(self, references: Sequence[str]) -> PreparedDelivery:
        recovery = [self._slot(index, remark) for index, remark in enumerate(self._slotted().values())]
        return PreparedDelivery(self._output(*self._render(references)), self.without_references(), recovery)

    def without_references(self, last_line: str = "") -> Output:
        filtered = self.budget.channel.filtered
        parts = (part if isinstance(part, str) else marker_line(filtered(part.text)) for part in self.stdout)
        return self._output("".join(parts), last_line)

    def at_its_longest(self) -> tuple[str, str]:
        """Its stdout and its notice, with the costliest references."""
        stdout, notice = self._render([LONGEST_REFERENCE] * self.reference_count())
        return stdout, f"\n{notice}" if notice else ""

    def spare_room(self) -> float:
        """How much more the body may cost. It is negative if the page is over its budget."""
        budget, (stdout, notice) = self.budget, self.at_its_longest()
        ranges = sum(len(runs) for remark in self._all_remarks() for runs in remark.shown)
        used = budget.cost(stdout) + budget.cost(self.stderr) + ranges * budget.channel.range_tokens
        return budget.room(notice, self.reference_count()) - used

    def _all_remarks(self) -> list[Remark]:
        return [*(part for part in self.stdout if isinstance(part, Remark)), *self.remarks]

    def _slotted(self) -> dict[int, Remark]:
        """One remark for each slot, in the order of the slots, by `_slot_key`."""
        remarks = self._all_remarks()
        slotted = {_slot_key(remark, place): remark for place, remark in enumerate(remarks) if remark.has_slot}
        # Payloads come before selections, so that a capture keeps the name under which it may be known already.
        return dict(sorted(slotted.items(), key=lambda item: item[1].payload is None))

    def _render(self, references: Sequence[str]) -> tuple[str, str]:
        """`references` are in the order of the slots."""
        reference_of = dict(zip(self._slotted(), references, strict=True))
        remarks = enumerate(self._all_remarks())
        unused = iter([reference_of[_slot_key(remark, place)] for place, remark in remarks if remark.has_slot])

        def clause(remark: Remark) -> str:
            said = remark._replace(text=self.budget.channel.filtered(remark.text))
            return self.wording.clause(said, next(unused) if remark.has_slot else "")

        stdout = "".join(part if isinstance(part, str) else marker_line(clause(part)) for part in self.stdout)
        notice = notice_line([self.ending, *map(clause, self.wording.kept(self.remarks))])
        return stdout, "" if self.is_silent else notice

    def _output(self, stdout: str, last_line: str) -> Output:
        says_more = last_line and not self.is_silent
        stderr = with_last_line(stdout, self.stderr, last_line) if says_more else self.stderr
        return Output(stdout, stderr, self.exit_code, self.failure_class)

    def _slot(self, index: int, remark: Remark) -> RecoveryOutput:
        exit_code = 0 if remark.payload is None else self.exit_code
        return RecoveryOutput(index, remark.payload, exit_code, remark.selection, *remark.shown)


class EffectPlan(NamedTuple):
    """The page of a command that has had its effect, whose status stands whether or not storing works."""

    page: PagePlan
    if_unstored: Callable[[Exception], Output | None] | None = None
    """Gives a better answer than the page for when storing has failed, if there is one."""

    def reference_count(self) -> int:
        return self.page.reference_count()

    def prepare(self, references: Sequence[str]) -> PreparedDelivery:
        return self.page.prepare(references)

    def recovery_failed(self, error: Exception) -> Output:
        budget = self.page.budget
        if self.if_unstored and (whole := self.if_unstored(error)):
            return filtered_output(whole, budget)
        return self.page.without_references(failure_line(error, budget, self.page.ending))


def _slot_key(remark: Remark, place: int) -> int:
    """Remarks that hold the same capture share its slot."""
    return -id(remark.payload) if isinstance(remark.payload, StreamedOutput) else place


def with_pointers(excerpt: Excerpt, payload: StreamedOutput) -> tuple[str | Remark, ...]:
    """Its stdout, with a remark for each marker that points into `payload`."""
    if not excerpt.pointers:
        return (excerpt.stdout,)
    parts: list[str | Remark] = []
    for line in excerpt.stdout.removesuffix("\n").split("\n"):
        pointer = excerpt.pointers.get(f"{line}\n")
        parts.append(Remark(pointer.text, f"read {{}} {literal(pointer.flags)}", payload) if pointer else f"{line}\n")
    return tuple(parts)


def filtered_output(output: Output, budget: Budget) -> Output:
    """The texts and status of `output`, after the line filter."""
    filtered = budget.channel.filtered
    return Output(filtered(output.stdout), filtered(output.stderr), output.exit_code, output.failure_class)
