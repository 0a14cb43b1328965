"""The rows of a comparison, and the plan for those that do not fit. No I/O."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Sequence

from ...delivery import (
    Budget,
    Capture,
    Channel,
    Output,
    Page,
    Passage,
    Remark,
    alarming_lines,
    clean_terminal,
    escape_controls,
    to_text,
)
from .comparison import UNPAIRED, LineBlock
from .likeness import LONGEST_LINE

_WIDTH = 400
_ROWS_AFTER_AN_ALARM = 6
_REST_TOKENS = 10
_FAILURES_SHARE = 0.5


def rows_of(block: LineBlock, label: str, exact: bool, channel: Channel) -> list[str]:
    """One for each line that has no partner, after the line filter. `label` goes before its number."""
    if UNPAIRED not in block.marks:
        return []
    lines = block.lines()
    text = to_text(b"\n".join(line[:LONGEST_LINE].removesuffix(b"\n") for line in lines))
    shown = channel.filtered(text if exact else clean_terminal(text)).split("\n")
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

    def extend(self, rows: Sequence[str]) -> None:
        for row, is_alarming in zip(rows, alarming_lines("".join(rows)), strict=False):
            index, self._count = self._count, self._count + 1
            if is_alarming:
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


def plan_comparison(
    lead: Sequence[str], added: Shortlist, gone: Shortlist, everything: Capture, budget: Budget
) -> Output:
    """The `lead`, the lines that look most like trouble, and the whole comparison under a reference."""
    heading, *failures = lead
    page, pointer = Page(budget), Remark("the whole comparison", "read {}", everything, label="more")
    room = page.reserve(pointer)
    page.remark(pointer)
    if budget.cost(heading) > room - 2 * _REST_TOKENS:
        counts = heading.split(": ")[1].split(";")[0].rstrip()
        page.write(Passage(budget.prefix(counts, room - 1) + "\n"))
        return page.output()
    room -= budget.cost(heading) + 2 * _REST_TOKENS
    failure_rows = _first_within(failures, room * _FAILURES_SHARE, budget)
    room -= budget.cost(failure_rows)
    gone_rows = gone.within(room / 4)
    page.write(Passage(heading + failure_rows + added.within(room - budget.cost(gone_rows)) + gone_rows))
    return page.output()


def _first_within(rows: Sequence[str], room: float, budget: Budget) -> str:
    count = sum(cost <= room - _REST_TOKENS for cost in itertools.accumulate(map(budget.cost, rows)))
    return "".join(rows[:count]) + (f"  [... {len(rows) - count} more]\n" if 0 < count < len(rows) else "")
