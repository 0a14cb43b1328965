"""Sharing a budget among files. No I/O."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ...delivery import OmittedOutput, Page, Passage, Remark, StreamedOutput, Style, escape_controls, plural

_CUT_MARK = " [...]\n"
_LEAST_SHARE = 12
_LEAST_SHARE_FOR_A_VIEW = 120
_LONG_LINE = 1000


class Item(NamedTuple):
    heading: str
    text: str
    first: int
    could_fit: bool
    """Whether `text` is all that was asked for, and has no more bytes than a page may."""
    command: str
    """Shell text that would print its file, which guides the choice of a view. It is empty for an outline."""
    before: str
    """What a line filter should see of the lines before it."""


class Section(NamedTuple):
    shown: Passage
    """With its heading. Its length counts the characters of the item that are shown as whole rows."""
    omitted: str = ""
    """What the marker says is missing; empty if nothing is."""
    room_for_a_view: float = 0
    """If it is not 0, only the heading is shown so far, and an excerpt of the item is to follow."""


def marker(omitted: str, payload: OmittedOutput | StreamedOutput, numbered: bool) -> Remark:
    return Remark(f"{omitted} omitted", "read {} -n" if numbered else "read {}", payload)


def whole_item(page: Page, item: Item, numbered: bool) -> Passage:
    body = page.passage(
        item.text, functools.partial(_rows, first=item.first, numbered=numbered), around=(item.before, "")
    )
    return body._replace(text=page.passage(item.heading).text + body.text)


def share_out(page: Page, items: Sequence[Item], room: float, style: Style) -> list[Section]:
    """Each gets an equal share of what is left, the shortest first, so that what it spares goes to the longer.

    If there is no room for a slot each, the last items get no section, and room is left for one marker for them all.
    """
    numbered = style.numbered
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
        whole = whole_item(page, item, numbered) if item.could_fit else None
        if whole and (extra := page.budget.cost(whole.text) - overheads[index]) <= share:
            sections[index], room = Section(whole), room - extra
            continue
        if share >= _LEAST_SHARE_FOR_A_VIEW and _needs_a_view(item, style):
            heading = page.passage(item.heading)
            sections[index] = Section(
                heading, room_for_a_view=share + overheads[index] - page.budget.cost(heading.text)
            )
            room -= share
            continue
        body = _beginning(page, item, share, numbered)
        shown = body._replace(text=page.passage(item.heading).text + body.text)
        sections[index] = Section(shown, _rest_after(item, body.length))
        room -= page.budget.cost(body.text)
    return [sections[index] for index in range(len(items))]


def _needs_a_view(item: Item, style: Style) -> bool:
    """Plain text is best read from the top, unless something is looked for or a long line would end it early."""
    from ...delivery import kind_of  # Not at the top: files that fit would pay for it.

    if not item.command:
        return False
    *ended, _ = item.text.removesuffix("\n").split("\n")
    has_long_line = any(len(line) > _LONG_LINE for line in ended)
    return (
        bool(style.intent)
        or has_long_line
        or kind_of(item.text, item.command) in ("source", "prose", "json", "table", "diff")
    )


def _rest_after(item: Item, length: int) -> str:
    if not item.command:
        return plural(item.text.count("\n", length), "more definition")
    shown = item.text.count("\n", 0, length)
    return f"lines from {item.first + shown}"


def _beginning(page: Page, item: Item, share: float, numbered: bool) -> Passage:
    """Its first rows or, if not even one fits, a part of that which does not count as shown."""
    layout = functools.partial(_rows, first=item.first, numbered=numbered)
    room = share - page.budget.cost(_CUT_MARK)
    # One character is held back, so that there is always a rest to point at.
    text, around = item.text[:-1], (item.before, item.text[-1:])
    rows = page.beginning(text[: text.rfind("\n") + 1], room, layout, around=(item.before, ""))
    if rows.length:
        return rows
    part = page.beginning(text, room, layout, cut=len, around=around)
    return Passage(part.text.rstrip("\n") + _CUT_MARK) if part.length else Passage("")


def _overhead(page: Page, item: Item, numbered: bool) -> float:
    """What a cut item costs before any row of it is shown."""
    longest = marker(_rest_after(item, len(item.text) if item.command else 0), OmittedOutput(), numbered)
    return page.budget.cost(page.passage(item.heading).text) + page.cost_of_marker(longest)


def _rows(text: str, first: int, numbered: bool) -> str:
    """The last gets a newline, even if the file has none."""
    lines = escape_controls(text).split("\n")
    lines = lines if lines[-1] else lines[:-1]
    return "".join(f"{number}\t{line}\n" if numbered else f"{line}\n" for number, line in enumerate(lines, first))
