"""Sharing a budget among files, and the plan that comes of it. No I/O."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ...delivery import (
    LONGEST_REFERENCE,
    Budget,
    Capture,
    OmittedOutput,
    Output,
    PreparedDelivery,
    RecoveryOutput,
    escape_controls,
)

_CUT_MARK = " [...]\n"
_LEAST_SHARE = 12


def rows(text: str, first: int, numbered: bool) -> str:
    """As a clean file would read: no BOM, no CR before a newline, and a newline at the end."""
    lines = escape_controls(text.removeprefix("\ufeff").replace("\r\n", "\n")).split("\n")
    lines = lines if lines[-1] else lines[:-1]
    return "".join(f"{number}\t{line}\n" if numbered else f"{line}\n" for number, line in enumerate(lines, first))


class Item(NamedTuple):
    heading: str
    text: str
    first: int
    is_whole: bool
    """Whether `text` is all that was asked for."""


class Section(NamedTuple):
    shown: str
    taken: int
    """Characters of the item's text that are shown as whole rows."""
    omitted: str = ""
    """What the pointer says is missing; empty if nothing is."""
    payload: OmittedOutput | Capture | None = None


def pointer(omitted: str, command: str) -> str:
    return f"[... {omitted} omitted{': ' if command else ''}{command}]\n"


def read_command(budget: Budget, reference: str, numbered: bool) -> str:
    return f"{budget.program} read {reference}{' -n' * numbered}"


def overhead(item: Item, budget: Budget, numbered: bool) -> float:
    """What a cut item costs before any row of it is shown."""
    longest = pointer(
        f"lines from {item.first + item.text.count(chr(10))}", read_command(budget, LONGEST_REFERENCE, numbered)
    )
    return budget.cost(item.heading) + budget.cost(longest) + budget.framing.reference_tokens + 3


def share_out(items: Sequence[Item], budget: Budget, room: float, numbered: bool) -> list[Section]:
    """Each gets an equal share of what is left, the shortest first, so that what it spares goes to the longer.

    If there is no room for a slot each, the last items get no section, and room is left for one pointer to them all.
    """
    overheads = [overhead(item, budget, numbered) for item in items]
    needs = list(itertools.accumulate(cost + _LEAST_SHARE for cost in overheads))
    if needs[-1] > room:
        room -= max(overheads)
        items = items[: bisect.bisect_right(needs, room)]
    sections: dict[int, Section] = {}
    order = sorted(range(len(items)), key=lambda index: len(items[index].text))
    room -= sum(overheads[: len(items)])
    for position, index in enumerate(order):
        item, share = items[index], room / (len(items) - position)
        shown_as = functools.partial(rows, first=item.first, numbered=numbered)
        whole = item.heading + shown_as(item.text)
        if item.is_whole and (extra := budget.cost(whole) - overheads[index]) <= share:
            sections[index], room = Section(whole, len(item.text)), room - extra
            continue
        part = budget.prefix(item.text[:-1], share - budget.cost(_CUT_MARK), shown_as)
        taken = part.rfind("\n") + 1
        body = shown_as(part[:taken]) if taken or not part else shown_as(part).rstrip("\n") + _CUT_MARK
        sections[index] = Section(item.heading + body, taken, f"lines from {item.first + part.count(chr(10))}")
        room -= budget.cost(body)
    return [sections[index] for index in range(len(items))]


class CatPlan(NamedTuple):
    sections: Sequence[Section]
    errors: str
    budget: Budget
    numbered: bool

    def reference_count(self) -> int:
        return sum(bool(section.omitted) for section in self.sections)

    def prepare(self, references: Sequence[str]) -> PreparedDelivery:
        referenced = unreferenced = ""
        recovery: list[RecoveryOutput] = []
        for section in self.sections:
            referenced += section.shown
            unreferenced += section.shown
            if section.omitted:
                referenced += pointer(
                    section.omitted, read_command(self.budget, references[len(recovery)], self.numbered)
                )
                unreferenced += pointer(section.omitted, "")
                recovery.append(RecoveryOutput(len(recovery), section.payload))
        code, cause = (1, "error") if self.errors else (0, "")
        return PreparedDelivery(
            Output(referenced, self.errors, code, cause), Output(unreferenced, self.errors, code, cause), recovery
        )
