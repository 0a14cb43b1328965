"""The rows of a comparison, and the plan for those that do not fit. No I/O."""

from __future__ import annotations

import itertools
import re
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...delivery import (
    LONGEST_REFERENCE,
    Budget,
    Capture,
    Output,
    PreparedDelivery,
    RecoveryOutput,
    clean_terminal,
    escape_controls,
    to_text,
)
from .comparison import UNPAIRED, Block
from .likeness import LONGEST_LINE

_WIDTH = 400
_ALARMING = re.compile(r"(?i)error|fail|fatal|panic|exception|expect|assert")
_ROWS_AFTER_AN_ALARM = 6
_REST_TOKENS = 10


def rows_of(block: Block, label: str, exact: bool) -> list[str]:
    """One for each line that has no partner. `label` goes before its number."""
    if UNPAIRED not in block.marks:
        return []
    lines = block.lines()
    text = to_text(b"\n".join(line[:LONGEST_LINE].removesuffix(b"\n") for line in lines))
    shown = (text if exact else clean_terminal(text)).split("\n")
    width = LONGEST_LINE if exact else _WIDTH
    rows: list[str] = []
    for number, line, text, mark in zip(itertools.count(block.first_line), lines, shown, block.marks):
        if mark == UNPAIRED:
            hidden = max(0, len(text) - width) + max(0, len(line) - 1 - LONGEST_LINE)
            note = f"[... {hidden} more characters]" if hidden else ""
            if exact and not line.endswith(b"\n"):
                note += "[no newline]"
            rows.append(f"{label}{number}: {escape_controls(text[:width])}{note}\n")
    return rows


class Shortlist:
    """Of any number of rows, the few that a budget could show: alarming ones, their neighbours, then the last."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        most = budget.tokens // 3
        self._alarms, self._neighbours, self._others = (deque[tuple[int, str]](maxlen=most) for _ in range(3))
        self._count = 0
        self._last_alarm: int | None = None

    def extend(self, rows: Iterable[str]) -> None:
        for index, row in enumerate(rows, self._count):
            self._count += 1
            if _ALARMING.search(row):
                if self._others and self._others[-1][0] == index - 1:
                    self._neighbours.append(self._others.pop())
                self._alarms.append((index, row))
                self._last_alarm = index
            elif self._last_alarm is not None and index - self._last_alarm <= _ROWS_AFTER_AN_ALARM:
                self._neighbours.append((index, row))
            else:
                self._others.append((index, row))

    def within(self, room: float) -> str:
        chosen: list[tuple[int, str]] = []
        for index, row in itertools.chain(*map(reversed, (self._alarms, self._neighbours, self._others))):
            if (room := room - self._budget.cost(row)) < 0:
                break
            chosen.append((index, row))
        rest = f"[... {self._count - len(chosen)} more]\n" if len(chosen) < self._count else ""
        return "".join(row for _, row in sorted(chosen)) + rest


class ComparisonPlan(NamedTuple):
    body: str
    everything: Capture
    budget: Budget

    def reference_count(self) -> int:
        return 1

    def prepare(self, references: Sequence[str]) -> PreparedDelivery:
        notice = _notice(self.budget, references[0])
        return PreparedDelivery(Output(self.body, notice), Output(self.body), [RecoveryOutput(0, self.everything)])


def plan_comparison(heading: str, added: Shortlist, gone: Shortlist, everything: Capture, budget: Budget) -> Output:
    """The lines that look most like trouble, new ones first, and the whole comparison under a reference."""
    room = budget.room(_notice(budget, LONGEST_REFERENCE), references=1)
    if budget.cost(heading) > room - 2 * _REST_TOKENS:
        counts = budget.prefix(heading.split(": ")[1].rstrip(), room - 1) + "\n"
        return Output(delivery=ComparisonPlan(counts, everything, budget))
    room -= budget.cost(heading) + 2 * _REST_TOKENS
    gone_rows = gone.within(room / 4)
    body = heading + added.within(room - budget.cost(gone_rows)) + gone_rows
    return Output(delivery=ComparisonPlan(body, everything, budget))


def _notice(budget: Budget, reference: str) -> str:
    return f"[offcut] the whole comparison: {budget.program} read {reference}\n"
