"""Sharing a budget among files. No I/O."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ...delivery import OmittedOutput, Page, Passage, Remark, StreamedOutput, escape_controls

_CUT_MARK = " [...]\n"
_LEAST_SHARE = 12


class Item(NamedTuple):
    heading: str
    text: str
    first: int
    is_whole: bool
    """Whether `text` is all that was asked for."""


class Section(NamedTuple):
    shown: Passage
    """With its heading. Its length counts the characters of the item that are shown as whole rows."""
    omitted: str = ""
    """What the marker says is missing; empty if nothing is."""


def marker(omitted: str, payload: OmittedOutput | StreamedOutput, numbered: bool) -> Remark:
    return Remark(f"{omitted} omitted", "read {} -n" if numbered else "read {}", payload)


def whole_item(page: Page, item: Item, numbered: bool) -> Passage:
    body = page.passage(item.text, functools.partial(_rows, first=item.first, numbered=numbered))
    return body._replace(text=page.passage(item.heading).text + body.text)


def share_out(page: Page, items: Sequence[Item], room: float, numbered: bool) -> list[Section]:
    """Each gets an equal share of what is left, the shortest first, so that what it spares goes to the longer.

    If there is no room for a slot each, the last items get no section, and room is left for one marker for them all.
    """
    overheads = [_overhead(page, item, numbered) for item in items]
    needs = list(itertools.accumulate(cost + _LEAST_SHARE for cost in overheads))
    if needs[-1] > room:
        room -= max(overheads)
        items = items[: bisect.bisect_right(needs, room)]
    sections: dict[int, Section] = {}
    order = sorted(range(len(items)), key=lambda index: len(items[index].text))
    room -= sum(overheads[: len(items)])
    for position, index in enumerate(order):
        item, share = items[index], room / (len(items) - position)
        whole = whole_item(page, item, numbered) if item.is_whole else None
        if whole and (extra := page.budget.cost(whole.text) - overheads[index]) <= share:
            sections[index], room = Section(whole), room - extra
            continue
        body = _beginning(page, item, share, numbered)
        next_line = item.first + item.text.count("\n", 0, body.length)
        shown = body._replace(text=page.passage(item.heading).text + body.text)
        sections[index] = Section(shown, f"lines from {next_line}")
        room -= page.budget.cost(body.text)
    return [sections[index] for index in range(len(items))]


def _beginning(page: Page, item: Item, share: float, numbered: bool) -> Passage:
    """Its first rows or, if not even one fits, a part of that which does not count as shown."""
    layout = functools.partial(_rows, first=item.first, numbered=numbered)
    room = share - page.budget.cost(_CUT_MARK)
    # One character is held back, so that there is always a rest to point at.
    text, around = item.text[:-1], ("", item.text[-1:])
    rows = page.beginning(text[: text.rfind("\n") + 1], room, layout)
    if rows.length:
        return rows
    part = page.beginning(text, room, layout, cut=len, around=around)
    return Passage(part.text.rstrip("\n") + _CUT_MARK) if part.length else Passage("")


def _overhead(page: Page, item: Item, numbered: bool) -> float:
    """What a cut item costs before any row of it is shown."""
    last_line = item.first + item.text.count("\n")
    longest = marker(f"lines from {last_line}", OmittedOutput(), numbered)
    return page.budget.cost(page.passage(item.heading).text) + page.cost_of_marker(longest)


def _rows(text: str, first: int, numbered: bool) -> str:
    """As a clean file would read: no BOM, no CR before a newline, and a newline at the end."""
    lines = escape_controls(text.removeprefix("\ufeff").replace("\r\n", "\n")).split("\n")
    lines = lines if lines[-1] else lines[:-1]
    return "".join(f"{number}\t{line}\n" if numbered else f"{line}\n" for number, line in enumerate(lines, first))
