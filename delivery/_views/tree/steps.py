"""The steps by which a document is shown, and going into it value by value.

A value comes only after the way to it, and after the name of each item on that way. Whatever a step opens is offered
at a *level*, and the lowest level is taken first. One level is as much as lying one key deeper.
"""

import heapq
import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Literal

from ...._base.quick_typing import NamedTuple
from ..._analysis.json import Json
from ..._analysis.trees.oddities import odd_records
from ..._analysis.trees.records import KEYS_OF_A_RECORD, Collection, is_a_collection, is_opaque
from ..._analysis.trees.tree import JsonPath, members, value_at
from .spelling import BriefAt, has_errors, is_long_text, naming_paths
from .table import Table

CHARACTERS_A_TOKEN = 3
MOST_IN_DEPTH = 5
"""Of a collection's odd records."""

_MARKER_TOKENS = 40
"""For the markers in and around an item that is opened."""
_DEEPEST = 40

_FAVOURED_LEVELS = 0.3
"""For the fields of an odd record, and those of an array's first item, which stands for them all."""
_LOG_LEVELS = 0.5
_EMPTY_LEVELS = _USUAL_LEVELS = 1
_OPAQUE_LEVELS = 2
_QUIET_TEXT_LEVELS = 8


class TreeStep(NamedTuple):
    path: JsonPath
    shows: Literal["value", "text", "odd", "name", "shared", "tally", "column", "row"] = "value"
    """That the value there exists, an excerpt of its text, or a part of its table."""
    number: int = 0
    """Which of the table's odd records, names, tallies or columns. With any `row`, only those have the columns."""


def levels_of_an_item(rank: int) -> float:
    """Each tells less than the one before."""
    return 2 * math.log2(1 + rank)


class Explorer:
    """The steps so far, and those that are on offer. It offers no record of a table by itself."""

    def __init__(self, root: Json, brief_at: BriefAt, tables: Mapping[JsonPath, Table], room: float) -> None:
        self.steps: dict[TreeStep, None] = {}
        """In order."""
        self.favoured: set[JsonPath] = set()
        """The records whose fields come early."""
        self.most_members = int(room / CHARACTERS_A_TOKEN) + 1
        self._root = root
        self._brief_at = brief_at
        self._tables = tables
        self._queue: list[tuple[float, int, TreeStep]] = []
        self._tickets = itertools.count()
        self._named: set[JsonPath] = set()
        self._estimate = 0.0
        """About what the values among the steps cost."""
        self.reach(TreeStep(()))

    @property
    def has_offers(self) -> bool:
        return bool(self._queue)

    def add(self, steps: Iterable[TreeStep]) -> None:
        self.steps |= dict.fromkeys(steps)

    def offer(self, level: float, step: TreeStep) -> None:
        heapq.heappush(self._queue, (level, next(self._tickets), step))

    def reach(self, goal: TreeStep, level: float = 0) -> None:
        """Add the way to a value, and offer what lies beyond each step."""
        value = self._root
        for depth in range(len(goal.path) + 1):
            path = goal.path[:depth]
            value = value_at(value, path[-1:])
            text, is_whole = self._brief_at(path)
            if TreeStep(path) not in self.steps:
                self.steps[TreeStep(path)] = None
                self._estimate += len(f"{path[-1:]}{text}") / CHARACTERS_A_TOKEN
                if not is_whole:
                    self._offer_beyond(path, value, level)
            if is_whole:
                return
            self._name(path, value, level, is_opened=depth < len(goal.path))
        self.steps[goal] = None

    def explore(self, limit: float, highest_level: float = math.inf) -> None:
        """Take what is on offer until that costs about `limit`."""
        ceiling = self._estimate + limit
        while self._queue and self._queue[0][0] <= highest_level and self._estimate < ceiling:
            level, _, goal = heapq.heappop(self._queue)
            self.reach(goal, level)

    def _name(self, path: JsonPath, value: Json, level: float, is_opened: bool) -> None:
        """Before anything else of an array's item, add what says which one it is, unless its brief form has that."""
        if not path or not isinstance(path[-1], int) or path in self._named:
            return
        table = self._tables.get(path[:-1])
        names = table.name_paths(path[-1]) if table else naming_paths(value)
        if is_opened or any(len(name) > 1 for name in names):
            self._named.add(path)
            self._estimate += _MARKER_TOKENS
            for name in names:
                self.reach(TreeStep((*path, *name)), level)

    def _offer_beyond(self, path: JsonPath, value: Json, level: float) -> None:
        if is_long_text(value):
            self.offer(level + (_LOG_LEVELS if has_errors(value) else _QUIET_TEXT_LEVELS), TreeStep(path, "text"))
        if len(path) >= _DEEPEST or path in self._tables:
            return
        indexes = {key for key in path if isinstance(key, int)}
        is_favoured = indexes == {0} or any(path[:depth] in self.favoured for depth in range(len(path) + 1))
        is_a_record = isinstance(value, dict) and len(value) <= KEYS_OF_A_RECORD
        for rank, (key, inner) in enumerate(itertools.islice(members(value), self.most_members)):
            if is_a_record or (isinstance(key, str) and not isinstance(inner, dict)):
                levels = (_FAVOURED_LEVELS if is_favoured else 1) + rank / KEYS_OF_A_RECORD
                levels += self._delay_of((*path, key), inner)
            else:
                levels = _FAVOURED_LEVELS + levels_of_an_item(rank)
            self.offer(level + levels, TreeStep((*path, key)))
        if is_a_collection(value):
            collection = Collection(path, value)
            for position, odd in enumerate(odd_records(collection)[:MOST_IN_DEPTH]):
                odd_value = (*path, collection.keys[odd.row], *next(iter(odd.paths), ()))
                self.offer(level + math.log2(1 + position) + 2 * (not odd.is_alarming), TreeStep(odd_value))

    def _delay_of(self, path: JsonPath, value: Json) -> float:
        """Links, hashes and long texts come last, and before them what is empty or the same in every record."""
        if is_long_text(value) and has_errors(value):
            return 0
        if is_opaque(value) or (isinstance(value, dict) and value and all(map(is_opaque, value.values()))):
            return _OPAQUE_LEVELS
        around = ((start, table) for start, table in self._tables.items() if path[: len(start)] == start)
        is_usual = any(table.columns.is_usual(path[len(start) + 1 :]) for start, table in around)
        return _USUAL_LEVELS * is_usual + _EMPTY_LEVELS * (value in (None, "", [], {}))
