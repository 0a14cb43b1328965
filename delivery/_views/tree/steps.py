"""The order in which the parts of a document are shown: breadth before depth.

1. The way to its main collections, the values near the top, and what the reader has asked for.
2. A line for each of the oddest records. These come before the names, since the names may not all fit.
3. The name of every record, and then what all share and the columns that tell most.
4. The odd records and the first one, field by field. Links, hashes and long texts come last.

A value comes only after the way to it, and after the name of each record on that way.
"""

import bisect
import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from ..._analysis.cues import ERROR
from ..._analysis.json import Json
from ..._analysis.trees.oddities import odd_records
from ..._analysis.trees.records import KEYS_OF_A_RECORD, Collection, Column, is_a_collection, is_opaque
from ..._analysis.trees.tree import KeyPath, members, value_at
from .asked import values_asked_for
from .spelling import briefs_of, is_long_text, naming_paths, on_one_line
from .table import ESSENTIAL_WORTH, Table

# Shares of the room.
_TOP_SHARE = 0.08
_ASKED_SHARE = 0.15
_FIRST_ODD_SHARE = 0.16
_ALARMING_SHARE = 0.3
_DEPTH_SHARE = 0.3
"""For the records that are shown in depth, where not all can be named."""
_MOST_FOR_NAMES = 0.8
_NAMES_BEFORE_ALARMS = 0.72
"""Names that cost more come after all the records that tell of trouble, and the last ones may be left out."""
_FULL_WITH_ESSENTIALS = 0.93
_FULL_WITH_SOME_ROWS = 0.85
_FULL_WITH_COLUMNS = 0.68
_MORE_THAN_FITS = 1.5

_CHARACTERS_A_TOKEN = 3
_MARKER_TOKENS = 40
"""For the markers in and around an item that is opened."""
_MOST_QUIET_ODD = 8
_MOST_IN_DEPTH = 5
_FEW_RECORDS = 15
_MOST_COLUMNS, _MOST_TRIED_COLUMNS, _COLUMNS_OF_A_PART = 6, 10, 2
_MOST_TALLIES = 2

# Levels: a part comes as late as one that lies so much deeper.
_FAVOURED_LEVELS = 0.3
"""For the fields of an odd record, and those of an array's first item, which stands for them all."""
_EMPTY_LEVELS = _USUAL_LEVELS = 1
_OPAQUE_LEVELS = 2
_QUIET_TEXT_LEVELS = 4
_NAMED_RECORD_LEVELS = 3
_DEEPEST = 40


class Step(NamedTuple):
    path: KeyPath
    shows: Literal["value", "text", "odd", "name", "shared", "tally", "column", "row"] = "value"
    """That the value there exists, an excerpt of its text, or a part of its table."""
    number: int = 0
    """Which of the table's odd records, names, tallies or columns. With any `row`, only those have the columns."""


def steps_for(
    root: Json, tables: Sequence[Table], intent: str, room: float, cost: Callable[[list[Step]], float]
) -> list[Step]:
    """More than fit in `room`. The main table is the first, and `cost` measures a layout."""
    order = _Order(root, {table.collection.path: table for table in tables}, room, cost)
    for table in tables:
        order.reach(Step(table.collection.path))
    order.explore(room * _TOP_SHARE)
    asked = (Step(path, "text" if is_long_text(value) else "value") for path, value in values_asked_for(root, intent))
    order.reach_some(asked, room * _ASKED_SHARE)
    for table in tables:
        is_the_main = table is tables[0]
        order.add_odd(table, room * _FIRST_ODD_SHARE / (1 if is_the_main else 3), only_alarming=not is_the_main)
    for table in tables:
        order.tabulate(table, is_the_main=table is tables[0])
    order.explore(room * _MORE_THAN_FITS)
    if tables and order.has_nothing_on_offer:  # There may be room left.
        order.add_columns(tables[0], _FULL_WITH_ESSENTIALS)
    return order.steps


def has_errors(text: str) -> bool:
    return text.count("\n") > 2 and any(ERROR.flags(text.lower()))


class _Order:
    """Steps so far, and a queue of those that could follow, by their levels."""

    def __init__(
        self, root: Json, tables: dict[KeyPath, Table], room: float, cost: Callable[[list[Step]], float]
    ) -> None:
        self._root = root
        self._brief_at = briefs_of(root)
        self._tables = tables
        self._room = room
        self._cost = cost
        self._most_members = int(room / _CHARACTERS_A_TOKEN) + 1
        self._steps: dict[Step, None] = {}
        self._queue: list[tuple[float, int, Step]] = []
        self._tickets = itertools.count()
        self._favoured: set[KeyPath] = set()
        self._named: set[KeyPath] = set()
        self._estimate = 0.0
        """About what the values among the steps cost."""
        self.reach(Step(()))

    @property
    def steps(self) -> list[Step]:
        return list(self._steps)

    @property
    def has_nothing_on_offer(self) -> bool:
        return not self._queue

    def reach(self, goal: Step, level: float = 0) -> None:
        """Add the way to a value, and offer what lies beyond each step."""
        value = self._root
        for depth in range(len(goal.path) + 1):
            path = goal.path[:depth]
            value = value_at(value, path[-1:])
            text, is_whole = self._brief_at(path)
            if Step(path) not in self._steps:
                self._steps[Step(path)] = None
                self._estimate += len(f"{path[-1:]}{text}") / _CHARACTERS_A_TOKEN
                if not is_whole:
                    self._offer_beyond(path, value, level)
            if is_whole:
                return
            self._name(path, value, level, is_opened=depth < len(goal.path))
        self._steps[goal] = None

    def reach_some(self, goals: Iterator[Step], limit: float) -> None:
        """The first ones, until they cost about `limit`. The others are only offered."""
        ceiling = self._estimate + limit
        for goal in goals:
            if self._estimate < ceiling:
                self.reach(goal)
            else:
                self._offer(0.5, goal)

    def explore(self, limit: float) -> None:
        """Take what is on offer, the lowest level first, until that costs about `limit`."""
        ceiling = self._estimate + limit
        while self._queue and self._estimate < ceiling:
            level, _, goal = heapq.heappop(self._queue)
            self.reach(goal, level)

    def add_odd(self, table: Table, limit: float, only_alarming: bool = False) -> None:
        """Lines for the oddest records that have none yet. The first always gets one."""
        for position, odd in enumerate(table.odd):
            step = Step(table.collection.path, "odd", position)
            if (only_alarming or position >= _MOST_QUIET_ODD) and not odd.is_alarming:
                return
            if step not in self._steps:
                limit -= len(table.odd_line(odd)) / _CHARACTERS_A_TOKEN
                if limit < 0 and position:
                    return
                self._steps[step] = None

    def tabulate(self, table: Table, is_the_main: bool) -> None:
        """Add a table's other parts, and offer its records."""
        path, keys = table.collection.path, table.collection.keys
        whole = [Step((*path, key)) for key in keys[: self._most_members]]
        if table.has_short_records and self._all_fit(table, whole):
            self._steps |= dict.fromkeys(whole)
            return
        names = [Step(path, "name", row) for row in range(min(len(keys), int(self._room)))]
        cost = self._cost_of_names(table, names)
        spare = (
            self._room * _MOST_FOR_NAMES if is_the_main else self._room * _FULL_WITH_COLUMNS - self._cost(self.steps)
        )
        are_named = cost <= spare
        if is_the_main and cost > self._room * _NAMES_BEFORE_ALARMS:
            self.add_odd(table, self._room * _ALARMING_SHARE, only_alarming=True)
        if are_named:
            self._steps |= dict.fromkeys(names)
            self.add_columns(table, _FULL_WITH_ESSENTIALS, ESSENTIAL_WORTH)
        if is_the_main and cost <= self._room * _NAMES_BEFORE_ALARMS:
            self.add_odd(table, self._room * _ALARMING_SHARE, only_alarming=True)
        if is_the_main:
            self._add_summary(table)
        self._offer_records(table, is_the_main, are_named)
        if is_the_main and are_named:
            self._add_rows_in_part(table)
            self.add_columns(table, _FULL_WITH_COLUMNS)
        elif is_the_main and table.has_names and not table.has_short_records:  # As many rows as then fit.
            self.explore(self._room * _DEPTH_SHARE)
            for number in itertools.islice(self._further_columns(table), _COLUMNS_OF_A_PART):
                self._steps[Step(path, "column", number)] = None
            self._steps |= dict.fromkeys(names)

    def add_columns(self, table: Table, share: float, least_worth: float = 0) -> None:
        """To a table that has rows: those with which all steps still cost no more than that share of the room."""
        path = table.collection.path
        if Step(path, "name") in self._steps and self._cost(self.steps) < self._room * share:
            for number in self._further_columns(table, least_worth):
                self._add_if_it_fits(Step(path, "column", number), share)

    def _add_rows_in_part(self, table: Table) -> None:
        """If the best column is essential and too long for all records, the first ones get it."""
        path, number = table.collection.path, next(self._further_columns(table, ESSENTIAL_WORTH), None)
        if number is None or self._chosen_columns(table):
            return
        rows = [Step(path, "row", row) for row in range(len(table.collection))]
        steps = [*self._steps, Step(path, "column", number)]
        limit = self._room * _FULL_WITH_SOME_ROWS
        count = bisect.bisect(range(1, len(rows)), limit, key=lambda count: self._cost([*steps, *rows[:count]]))
        if count >= _MOST_IN_DEPTH:
            self._steps |= dict.fromkeys([rows[0], steps[-1], *rows[1:count]])

    def _all_fit(self, table: Table, whole: list[Step]) -> bool:
        lines = itertools.accumulate(len(on_one_line(record) or "") + 1 for record in table.collection.records)
        if len(whole) < len(table.collection) or any(size > self._room * 2 * _CHARACTERS_A_TOKEN for size in lines):
            return False
        return self._cost([*self._steps, *whole]) <= self._room

    def _cost_of_names(self, table: Table, names: list[Step]) -> float:
        """Infinite if it has none, or far too many."""
        if not table.has_names or len(names) < len(table.collection):
            return math.inf
        if sum(len(table.name(step.number)) for step in names) > self._room * 2 * _CHARACTERS_A_TOKEN:
            return math.inf
        return self._cost([*self._steps, *names]) - self._cost(self.steps)

    def _add_if_it_fits(self, step: Step, share: float) -> None:
        if self._cost([*self._steps, step]) <= self._room * share:
            self._steps[step] = None

    def _add_summary(self, table: Table) -> None:
        path, shown = table.collection.path, self._chosen_columns(table)
        tallies = [number for number, column in enumerate(table.tallied) if column not in shown]
        for number in tallies[:_MOST_TALLIES]:
            self._add_if_it_fits(Step(path, "tally", number), _FULL_WITH_ESSENTIALS)
        if table.shared:
            self._add_if_it_fits(Step(path, "shared"), _FULL_WITH_ESSENTIALS)

    def _further_columns(self, table: Table, least_worth: float = 0) -> Iterator[int]:
        """The numbers of those that would tell something new beside the ones chosen by then."""
        for number, (worth, column) in enumerate(table.columns[:_MOST_TRIED_COLUMNS]):
            chosen = self._chosen_columns(table)
            if (
                len(chosen) < _MOST_COLUMNS
                and worth >= least_worth
                and column not in chosen
                and table.adds_to(column, chosen)
            ):
                yield number

    def _chosen_columns(self, table: Table) -> list[Column]:
        tried = enumerate(table.columns[:_MOST_TRIED_COLUMNS])
        return [each for number, (_, each) in tried if Step(table.collection.path, "column", number) in self._steps]

    def _offer_records(self, table: Table, is_the_main: bool, are_named: bool) -> None:
        """The odd ones, then the first. Where many are named, the others would tell little more."""
        path, keys = table.collection.path, table.collection.keys
        base = 0 if is_the_main else _NAMED_RECORD_LEVELS
        for position, odd in enumerate(table.odd if table.has_short_records else table.odd[:_MOST_IN_DEPTH]):
            record, level = (*path, keys[odd.row]), base + math.log2(1 + position) + (not odd.is_alarming)
            if Step(path, "odd", position) in self._steps:
                self._favoured.add(record)
                for inner in odd.paths or [()]:
                    self._offer(level, Step((*record, *inner)))
        self._favoured.add((*path, keys[0]))
        self._offer(base + 0.9, Step((*path, keys[0])))
        if not are_named and table.is_a_log:  # Its last record is often its verdict.
            self._offer(base + 2, Step((*path, keys[-1])))
        if not are_named or (len(keys) <= _FEW_RECORDS and not table.has_short_records):
            later = base + (1 if table.has_short_records else _NAMED_RECORD_LEVELS)
            for rank, key in enumerate(keys[1 : self._most_members], 1):
                self._offer(later + 2 * math.log2(1 + rank), Step((*path, key)))

    def _offer(self, level: float, step: Step) -> None:
        heapq.heappush(self._queue, (level, next(self._tickets), step))

    def _name(self, path: KeyPath, value: Json, level: float, is_opened: bool) -> None:
        """Before anything else of an array's item, add what says which one it is, unless its brief form has that."""
        if not path or not isinstance(path[-1], int) or path in self._named:
            return
        table = self._tables.get(path[:-1])
        names = table.name_paths(path[-1]) if table else naming_paths(value)
        if is_opened or any(len(name) > 1 for name in names):
            self._named.add(path)
            self._estimate += _MARKER_TOKENS
            for name in names:
                self.reach(Step((*path, *name)), level)

    def _is_usual(self, path: KeyPath) -> bool:
        around = ((start, table) for start, table in self._tables.items() if path[: len(start)] == start)
        return any(table.is_usual(path[len(start) + 1 :]) for start, table in around)

    def _offer_beyond(self, path: KeyPath, value: Json, level: float) -> None:
        if is_long_text(value):
            self._offer(level + (0.5 if has_errors(value) else _QUIET_TEXT_LEVELS), Step(path, "text"))
        if len(path) >= _DEEPEST or path in self._tables:
            return
        indexes = {key for key in path if isinstance(key, int)}
        is_favoured = indexes == {0} or any(path[:depth] in self._favoured for depth in range(len(path) + 1))
        is_a_record = isinstance(value, dict) and len(value) <= KEYS_OF_A_RECORD
        for rank, (key, inner) in enumerate(itertools.islice(members(value), self._most_members)):
            if is_a_record or (isinstance(key, str) and not isinstance(inner, dict)):
                levels = (_FAVOURED_LEVELS if is_favoured else 1) + rank / KEYS_OF_A_RECORD + _delay_of(inner)
                levels += _USUAL_LEVELS if self._is_usual((*path, key)) else 0
            else:
                levels = 0.2 + 2 * math.log2(1 + rank)
            self._offer(level + levels, Step((*path, key)))
        if is_a_collection(value):
            collection = Collection(path, value)
            for position, odd in enumerate(odd_records(collection)[:_MOST_IN_DEPTH]):
                odd_value = (*path, collection.keys[odd.row], *next(iter(odd.paths), ()))
                self._offer(level + math.log2(1 + position) + 2 * (not odd.is_alarming), Step(odd_value))


def _delay_of(value: Json) -> float:
    if is_long_text(value) and has_errors(value):
        return 0
    is_all_links = isinstance(value, dict) and bool(value) and all(map(is_opaque, value.values()))
    return _OPAQUE_LEVELS if is_all_links or is_opaque(value) else _EMPTY_LEVELS if value in (None, "", [], {}) else 0
