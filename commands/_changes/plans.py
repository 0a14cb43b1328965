"""Plans for a long diff and for a long report. No I/O."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...delivery import LONGEST_REFERENCE, Budget, OmittedOutput, Output, PreparedDelivery, RecoveryOutput

_MAP_SHARE = 0.25


def _notice(budget: Budget, shown: int, total: int, reference: str) -> str:
    command = f"{budget.program} read {reference} --lines {shown + 1}-{total}"
    return f"[offcut] the first {shown} of {total} lines; more: {command}\n"


def _first_rows(text: str, budget: Budget, room: float) -> str:
    part = budget.prefix(text, room)
    return part[: part.rfind("\n") + 1]


def _room(text: str, warning: str, budget: Budget) -> float:
    return budget.room(warning + _notice(budget, len(text), len(text), LONGEST_REFERENCE), references=1)


def _shortened(warning: str, budget: Budget) -> str:
    fits = budget.cost(warning) <= budget.tokens / 4
    return warning if fits else "[offcut] interrupted: see `changes list`\n"


class RowsPlan(NamedTuple):
    body: str
    shown: int
    total: int
    slot: RecoveryOutput
    warning: str
    budget: Budget
    exit_code: int = 0

    def reference_count(self) -> int:
        return 1

    def prepare(self, references: Sequence[str]) -> PreparedDelivery:
        notice = _notice(self.budget, self.shown, self.total, references[0])
        return PreparedDelivery(
            Output(self.body, self.warning + notice, self.exit_code),
            Output(self.body, self.warning, self.exit_code),
            [self.slot],
        )


class ReportPlan(RowsPlan):
    """The tree has been changed, and the reader must learn how, budget or no budget."""

    def recovery_failed(self, error: Exception) -> Output:
        whole = self.slot.payload.stdout if isinstance(self.slot.payload, OmittedOutput) else self.body
        return Output(whole, f"{self.warning}[offcut] the report is shown whole; {error}\n", self.exit_code)


def plan_diff(diff: str, selection: str, warning: str, budget: Budget) -> Output:
    """Its beginning, then the line at which each later file starts."""
    if budget.passes(diff, warning, 0):
        return Output(diff, warning)
    warning = _shortened(warning, budget)
    lines, room = diff.split("\n"), _room(diff, warning, budget)
    body = _first_rows(diff, budget, room * (1 - _MAP_SHARE))
    later = list(enumerate(lines, 1))[body.count("\n") :]
    files = "".join(f"[line {n}: {line.rpartition(' b/')[2]}]\n" for n, line in later if line.startswith("diff --git "))
    body = body if files else _first_rows(diff, budget, room)
    slot = RecoveryOutput(0, change_selection=selection)
    contents = _first_rows(files, budget, room - budget.cost(body))
    return Output(delivery=RowsPlan(body + contents, body.count("\n"), diff.count("\n"), slot, warning, budget))


def plan_report(report: str, exit_code: int, warning: str, budget: Budget) -> Output:
    if budget.passes(report, warning, exit_code):
        return Output(report, warning, exit_code)
    warning = _shortened(warning, budget)
    body = _first_rows(report, budget, _room(report, warning, budget))
    slot = RecoveryOutput(0, OmittedOutput(report, stdout_kind="rows"), exit_code)
    return Output(delivery=ReportPlan(body, body.count("\n"), report.count("\n"), slot, warning, budget, exit_code))
