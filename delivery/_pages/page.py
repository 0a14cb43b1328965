"""A page: the builder with which a command lays out its answer, and the plan that lacks only its references."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import final

from ..._base.quick_typing import NamedTuple
from ..._base.text import Stream, with_last_line
from .._values.budget import Budget
from .._values.filter import FilteredText
from .._values.follow_up import FollowUp
from .._values.output import (
    LONGEST_REFERENCE,
    Output,
    PendingDelivery,
    PreparedDelivery,
    RecoveryOutput,
    StreamedOutput,
)
from .notice import Remark, Wording, affordable_wording, failure_line, limit_remarks, marker_line, notice_line


@final
class Passage(NamedTuple):
    """Output that is ready for the reader, since it has been through the line filter."""

    text: str
    length: int = 0
    """How many characters of the original it stands for."""


def _whole_lines(text: str) -> int:
    return text.rfind("\n") + 1


@final
class Page:
    """Builds a result that fits a budget: a body, markers that point at stored output, and a notice.

    First `reserve` room for the notice. Then `write` what fits in the rest, `remark` on it, and return `output()`.
    It does no I/O: the host stores what the remarks hold, and fills in the references. Amounts are in the units of
    `Budget.cost`.
    """

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._wording = Wording(budget.channel.speller)
        self._stdout: list[str | Remark] = []
        self._stderr = ""
        self._remarks: list[Remark] = []

    def reserve(self, *remarks: Remark, will_point: bool = False) -> float:
        """Give the room that is left beside what has been written and a notice as long as these remarks.

        If that would be little, the notice may be given in labels and commands alone. Call it before `remark`.
        Say `will_point` if markers will have references, since room is then needed to say that storing has failed.
        """

        def room_beside(wording: Wording) -> float:
            return self._plan()._replace(wording=wording, remarks=(*limit_remarks(self.budget), *remarks)).spare_room()

        self._wording, room = affordable_wording(self.budget, room_beside)
        return room - self.budget.failure_room if will_point else room

    def passage(self, text: str, layout: Callable[[str], str] = str, *, around: tuple[str, str] = ("", "")) -> Passage:
        """Whole lines after the line filter, and then after `layout`, which may number or escape them.

        `around` gives the filter what comes before and after them.
        """
        return Passage(layout(self.budget.channel.filtered(text, around)), len(text))

    def beginning(
        self,
        text: str,
        room: float,
        layout: Callable[[str], str] = str,
        *,
        cut: Callable[[str], int] = _whole_lines,
        around: tuple[str, str] = ("", ""),
    ) -> Passage:
        """As much of `text` as costs no more than `room`, after the line filter and `layout`.

        If that is not all, `cut` says how many characters to keep of those that fit; by default, the whole lines.
        If `text` begins or ends inside a line, `around` must give the filter the rest of those lines.
        """
        filtered = FilteredText(text, self.budget.channel.line_filter, *around)
        fitting = self.budget.prefix(text, room, lambda part: layout(filtered.beginning(len(part))))
        length = len(text) if fitting == text else cut(fitting)
        return Passage(layout(filtered.beginning(length)), length)

    def write(self, text: str | Passage, stream: Stream = "stdout") -> None:
        """Add to the body. A `str` is whole lines, and goes through the line filter now."""
        shown = (self.passage(text) if isinstance(text, str) else text).text
        if stream == "stdout":
            self._stdout.append(shown)
        else:
            self._stderr += shown

    def point(self, remark: Remark) -> None:
        """Add a marker to stdout, such as `[... 9 rows omitted: offcut read REF]`."""
        self._stdout.append(remark)

    def cost_of_marker(self, remark: Remark) -> float:
        """The most that `point` takes for this remark, with its reference."""
        marker = marker_line(self._wording.clause(remark, LONGEST_REFERENCE))
        return self.budget.cost(marker) + self.budget.channel.encoding.reference_tokens + 3

    def remark(self, *remarks: Remark) -> None:
        """Add clauses to the notice."""
        self._remarks += remarks

    def output(
        self, exit_code: int = 0, failure_class: str = "", *, if_unstored: Callable[[Exception], Output] | None = None
    ) -> Output:
        """Give the command's answer, which holds a plan if it has references.

        The host refuses such a plan if it is over the budget. A command whose effect is done gives `if_unstored`, and
        what that returns is delivered whole if storing fails.
        """
        plan = self._plan()._replace(exit_code=exit_code, failure_class=failure_class)
        if limits := limit_remarks(self.budget):
            leads_to_more = any(isinstance(part, Remark) and part.command for part in (*self._stdout, *self._remarks))
            limited = plan._replace(remarks=(*limits, *plan.remarks))
            plan = limited if leads_to_more and limited.spare_room() >= 0 else plan
        if (
            plan.wording.is_terse
            and (full := plan._replace(wording=Wording(self.budget.channel.speller))).spare_room() >= 0
        ):
            plan = full  # The body has turned out short.
        if not plan.reference_count() and not self.budget.channel.line_filter:
            return plan.prepare(()).referenced  # Nothing is left to fill in, or to keep from being filtered again.
        delivery = EffectPlan(plan, if_unstored) if if_unstored else plan
        return Output(exit_code=exit_code, failure_class=failure_class, delivery=delivery)

    def _plan(self) -> PagePlan:
        return PagePlan(self.budget, self._wording, tuple(self._stdout), self._stderr, tuple(self._remarks))


class ShellFindings(NamedTuple):
    """What a capture has learnt of a shell's call, for the host's listeners."""

    made_by: str = ""
    """The command whose failure has been brought to light, or else the one that has printed most."""
    has_failed: bool = False
    """Whether any command of it has, whatever the shell's own status."""
    hidden_failures: int = 0
    """How many programs had failed behind filters, without that or a cause of it being shown."""
    size: int | None = None
    """That of the call's own output, if what its filters hid is stored too."""


class PagePlan(NamedTuple):
    """All that the reader will get, but for the references. Its texts have been through the line filter."""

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
    findings: ShellFindings = ShellFindings()
    has_own_budget: bool = False
    """Whether `budget` prevails over the call's, since it depends on which commands have printed what."""

    def reference_count(self) -> int:
        return len(self._slotted())

    def prepare(self, references: Sequence[str]) -> PreparedDelivery:
        recovery = [self._slot(index, remark) for index, remark in enumerate(self._slotted().values())]
        return PreparedDelivery(self._output(*self._render(references)), self.without_references(), recovery)

    def without_references(self, last_line: str = "") -> Output:
        filtered = self.budget.channel.filtered
        parts = (part if isinstance(part, str) else marker_line(filtered(part.text)) for part in self.stdout)
        return self._output("".join(parts), "" if self.is_silent else last_line)

    def at_its_longest(self) -> tuple[str, str]:
        """Its stdout and its notice, with the costliest references."""
        stdout, notice = self._render([LONGEST_REFERENCE] * self.reference_count())
        return stdout, f"\n{notice}" if notice else ""

    def spare_room(self) -> float:
        """How much more the body may cost. It is negative if the page is over its budget."""
        budget, (stdout, notice) = self.budget, self.at_its_longest()
        ranges = sum(len(runs) for remark in self._all_remarks() for runs in remark.shown)
        used = budget.cost(stdout) + budget.cost(self.stderr) + ranges * budget.channel.encoding.range_tokens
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
        return (stdout, "") if self.is_silent else (self._opening(reference_of) + stdout, notice)

    def _opening(self, reference_of: Mapping[int, str]) -> str:
        """The reference of the notice once more, if the client could come to keep only what is before that."""
        if not 0 < self.budget.channel.client.remembered_bytes < self.budget.bytes:
            return ""
        remarks = enumerate(self._all_remarks())
        keys = [_slot_key(remark, place) for place, remark in remarks if remark.has_slot and remark.payload is not None]
        if not keys:
            return ""
        return notice_line([f"stored output: {self.wording.speller.spell(FollowUp(reference=reference_of[keys[-1]]))}"])

    def _output(self, stdout: str, last_line: str) -> Output:
        stderr = with_last_line(stdout, self.stderr, last_line) if last_line else self.stderr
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


def page_of(plan: PendingDelivery | None) -> PagePlan | None:
    """None for a plan of a module's own making. Unlike a page, that has not had the line filter before it was cut."""
    page = plan.page if isinstance(plan, EffectPlan) else plan
    return page if isinstance(page, PagePlan) else None


def filtered_output(output: Output, budget: Budget) -> Output:
    """The texts and status of `output`, after the line filter."""
    filtered = budget.channel.filtered
    return Output(filtered(output.stdout), filtered(output.stderr), output.exit_code, output.failure_class)


def _slot_key(remark: Remark, place: int) -> int:
    """Remarks that hold the same capture share its slot."""
    return -id(remark.payload) if isinstance(remark.payload, StreamedOutput) else place
