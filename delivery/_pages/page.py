"""The builder with which a command lays out an answer of its own."""

from collections.abc import Callable
from typing import NamedTuple, final

from ...scopes import Stream
from .._budget import Budget
from .._filter import FilteredText
from .._output import Output
from .._references import LONGEST_REFERENCE
from .notice import Remark, Wording, affordable_wording, limit_remarks, marker_line
from .plan import EffectPlan, PagePlan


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
        self._wording = Wording(budget.channel)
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
        return self.budget.cost(marker) + self.budget.channel.reference_tokens + 3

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
        if plan.wording.is_terse and (full := plan._replace(wording=Wording(self.budget.channel))).spare_room() >= 0:
            plan = full  # The body has turned out short.
        if not plan.reference_count() and not self.budget.channel.line_filter:
            return plan.prepare(()).referenced  # Nothing is left to fill in, or to keep from being filtered again.
        delivery = EffectPlan(plan, if_unstored) if if_unstored else plan
        return Output(exit_code=exit_code, failure_class=failure_class, delivery=delivery)

    def _plan(self) -> PagePlan:
        return PagePlan(self.budget, self._wording, tuple(self._stdout), self._stderr, tuple(self._remarks))
