"""The order in which the parts of a document deserve a place."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._excerpt.cues import ERROR
from ..._json.parsing import Json
from ..taking import best_answers
from ..unusual import Oddity, batches, odd_rows, oddest_first
from .values import JsonKey, JsonPath, is_long_text, leading_keys, leaves, member, on_one_line

_KEYS_A_LEVEL = 40
"""So many keys of a record are worth as much as going one level deeper. An object with more is a collection."""
_FIRST_ITEM_LEVELS = 0.3
_QUIET_TEXT_LEVELS = 4
_DEEPEST = 40
_COLUMN_DEPTH = 3
_MOST_COLUMNS = 80
_MOST_TRIED_COLUMNS = 400
_MOST_CELLS = 100
_MOST_ANSWERS = 20
_MOST_SEARCHED = 50_000


class JsonStep(NamedTuple):
    path: JsonPath
    opens_text: bool = False
    """Whether it shows an excerpt of the long string there. Otherwise it shows that the value exists."""


def best_first(root: Json, intent: str, most: int) -> list[JsonStep]:
    """Up to `most` steps. Each comes after those that show the way to it."""
    tickets = itertools.count()
    wanted = [
        *((position / _MOST_ANSWERS, step) for position, step in enumerate(_asked_for(root, intent))),
        (-1, JsonStep(())),
    ]
    queue = sorted((level, next(tickets), step) for level, step in wanted)
    steps: dict[JsonStep, None] = {}
    while queue and len(steps) < most:
        level, _, goal = heapq.heappop(queue)
        for step, value in _way_to(root, goal):
            if step not in steps:
                steps[step] = None
                for levels, following in () if step.opens_text else _beyond(step.path, value, most):
                    heapq.heappush(queue, (level + levels, next(tickets), following))
    return list(steps)


def has_errors(text: str) -> bool:
    return text.count("\n") > 2 and any(ERROR.flags(text.lower()))


def _way_to(root: Json, goal: JsonStep) -> Iterator[tuple[JsonStep, Json]]:
    value = root
    for depth in range(len(goal.path) + 1):
        value = member(value, goal.path[depth - 1]) if depth else value
        yield JsonStep(goal.path[:depth]), value
        if on_one_line(value) is not None:
            return
    yield goal, value


def _beyond(path: JsonPath, value: Json, most: int) -> Iterator[tuple[float, JsonStep]]:
    """The steps that may follow once a value is shown, each with how many levels later it comes."""
    if is_long_text(value):
        yield 0.5 if has_errors(value) else _QUIET_TEXT_LEVELS, JsonStep(path, opens_text=True)
    if not isinstance(value, dict | list) or len(path) >= _DEEPEST or on_one_line(value) is not None:
        return
    keys: Sequence[JsonKey] = list(value) if isinstance(value, dict) else range(len(value))
    is_record = isinstance(value, dict) and len(keys) <= _KEYS_A_LEVEL
    # The first item of an array stands for them all, so its shape is worth more than any other's.
    field_levels = _FIRST_ITEM_LEVELS if {key for key in path if isinstance(key, int)} == {0} else 1
    for rank, key in enumerate(keys[:most]):
        is_field = is_record or (isinstance(value, dict) and not isinstance(member(value, key), dict))
        levels = field_levels + rank / _KEYS_A_LEVEL if is_field else 0.2 + 2 * math.log2(1 + rank)
        yield levels, JsonStep((*path, key))
    if not is_record:
        for position, (turn, inner) in enumerate(itertools.islice(_unusual(value, keys), most)):
            levels, item = 1 + math.log2(1 + position) + turn, inner[0]
            for key in leading_keys(member(value, item)):
                yield levels, JsonStep((*path, item, key))
            yield levels, JsonStep((*path, *inner))


def _unusual(collection: Json, keys: Sequence[JsonKey]) -> Iterator[tuple[int, JsonPath]]:
    """For each item unlike the rest, how many earlier ones are odd in the same way, and the path to what is odd."""
    found: list[Oddity[JsonPath]] = []
    for rows in batches(range(len(keys))):
        cells: dict[JsonPath, dict[int, str]] = defaultdict(dict)
        for row in rows:
            for column, text in itertools.islice(_cells(member(collection, keys[row]), ()), _MOST_CELLS):
                if column in cells or len(cells) < _MOST_TRIED_COLUMNS:
                    cells[column][row] = text
        shallowest = sorted(cells, key=len)[:_MOST_COLUMNS]
        for oddity in odd_rows(rows, {column: [cells[column].get(row, "") for row in rows] for column in shallowest}):
            found.append(oddity if oddity.row in cells[oddity.column] else oddity._replace(column=()))
    for oddity in oddest_first(found):
        yield oddity.turn, (keys[oddity.row], *oddity.column)


def _cells(item: Json, path: JsonPath) -> Iterator[tuple[JsonPath, str]]:
    """An item as a table's row. An array counts by its length."""
    if not isinstance(item, dict):
        yield path, str(len(item)) if isinstance(item, list) else "null" if item is None else str(item)
    elif len(path) < _COLUMN_DEPTH:
        for key, inner in item.items():
            if isinstance(inner, str):  # Most are, and a call for each would double the time.
                yield (*path, key), inner
            else:
                yield from _cells(inner, (*path, key))


def _asked_for(root: Json, intent: str) -> Iterator[JsonStep]:
    found = list(itertools.islice(leaves(root, _DEEPEST), _MOST_SEARCHED)) if intent else []
    pieces = [" ".join(map(str, [*path[-2:], value])) for path, value in found]
    for position in best_answers(intent, pieces)[:_MOST_ANSWERS]:
        path, value = found[position]
        yield JsonStep(path, is_long_text(value))
