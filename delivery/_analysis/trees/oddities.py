"""Which records of a collection a reader has likely come for, and by which of their fields.

Four things make a field odd: a rare value or an outlying number, a key that few records have, the lack of one that
nearly all have, and a word of trouble in a minority of them. The fewer records share an oddity, the more it weighs.
"""

from __future__ import annotations

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from ...._base.quick_typing import NamedTuple
from ..unusual import QUANTITY, odd_values
from .records import Batch, Collection, RecordColumn, values_at, words_of
from .tree import EACH, JsonPath

_TROUBLE = (
    r"(?<![a-z])(?<!no_)(?<!on_)(?:err(?:or(?:s|ed)?)?|fail(?:ed|ures?|ing|s)?|fatal|crash\w*|panic|critical|exception"
    r"|invalid|missing|unmet|extraneous|conflict(?:s|ing)?|broken|corrupt\w*|denied|refused|rejected|forbidden"
    r"|un(?:healthy|reachable|available|authorized|schedulable)|not_(?:ready|found)|timed?_?out|expired|back_?off"
    r"|oom\w*|evicted|degraded|vulnerab\w+|(?:lowerlayer)?down|offline)(?![a-z])"
)
"""Found in the words of a value that tells of trouble."""
_TROUBLE_KEY = (
    r"(?:is_|has_|last_)?(?:err|errors?|failed|failures?|exception|invalid|missing|problems?|extraneous|yanked)"
    r"(?:_count|_messages?|_reasons?)?"
)
_WARNING_KEY = r"warnings?(?:_count)?"
_HEALTH_KEY = r"(?:is_)?(?:ok|ready|healthy|success(?:ful)?|passed|valid|available)"
_MESSAGE_KEY = r"(?:\w*_)?(?:message|msg)"
_NOTHING = {"", "null", "False", "false", "0", "[]", "{}"}

# What each oddity weighs if only one record has it.
_FOR_TROUBLE = 8.0
_FOR_A_WARNING = 6.0
_FOR_TROUBLE_IN_A_MESSAGE = 2.0
_FOR_A_RARE_STATUS = 4.0
_FOR_A_RARE_VALUE = 1.5
_FOR_A_RARE_FORM = 0.3
_FOR_A_RARE_KEY = 1.5
_FOR_A_MISSING_KEY = 0.4

_RARE_SHARE = 0.15
_FEWEST_FOR_RARITY = 8
_FURTHER_FIELDS_WORTH = 0.3
_LEAST_WEIGHT = 0.3
_MOST_ODD = 30
_MOST_FIELDS = 4
_LONGEST_TRIED = 300


class OddRecord(NamedTuple):
    row: int
    weight: float
    paths: tuple[JsonPath, ...]
    """From the record to its odd values, the oddest first."""
    lacks: JsonPath | None
    """A place at which nearly all the others have a value."""

    @property
    def is_alarming(self) -> bool:
        return self.weight >= _FOR_TROUBLE_IN_A_MESSAGE


class _Sign(NamedTuple):
    weight: float
    row: int
    path: JsonPath
    is_missing: bool = False


def tells_of_trouble(text: str) -> bool:
    return bool(re.search(_TROUBLE, words_of(text)))


def odd_records(collection: Collection) -> list[OddRecord]:
    """The oddest first."""
    found = (odd._replace(row=first + odd.row) for first, batch in collection.batches() for odd in _odd_in(batch))
    return heapq.nsmallest(_MOST_ODD, found, key=lambda odd: (-odd.weight, odd.row))


def _odd_in(batch: Batch) -> Iterator[OddRecord]:
    by_row: dict[int, dict[JsonPath, _Sign]] = defaultdict(dict)
    signs = [*_troubles(batch), *_rare_values(batch), *_rare_keys(batch), *_missing_keys(batch)]
    for sign in sorted(signs, key=lambda sign: -sign.weight):
        by_row[sign.row].setdefault(sign.path, sign)
    for row, by_path in by_row.items():
        first, *others = by_path.values()
        others = [sign for sign in others if sign.weight >= first.weight / 8][: _MOST_FIELDS - 1]
        weight = first.weight + _FURTHER_FIELDS_WORTH * sum(sign.weight for sign in others)
        if weight >= _LEAST_WEIGHT:
            paths = tuple(sign.path for sign in (first, *others) if not sign.is_missing)
            yield OddRecord(row, weight, paths, first.path if first.is_missing else None)


def _troubles(batch: Batch) -> Iterator[_Sign]:
    """Columns of one key are taken together, since the keys above it may be names, as in a map of packages."""
    cells: dict[tuple[str, str, float], dict[int, JsonPath]] = defaultdict(dict)
    for column in batch.columns.values():
        key, weight = _trouble_key_of(column)
        weights = _troubles_in(column)
        for row, path, text in zip(column.rows, column.paths, column.texts, strict=True) if key or weights else ():
            if key and text not in _NOTHING:
                cells[key, "", weight].setdefault(row, path)
            if text in weights:
                cells[column.key, text, weights[text]].setdefault(row, path)
    for (_, _, weight), paths in cells.items():
        if 2 * len(paths) <= len(batch):
            yield from (_Sign(weight / math.sqrt(1 + turn), *cell) for turn, cell in enumerate(paths.items()))


def _trouble_key_of(column: RecordColumn) -> tuple[str, float]:
    """Its own key or the one above, if any value there tells of trouble, with what that weighs."""
    for key in (words_of(key) for key in column.place[-2:] if key != EACH):
        if re.fullmatch(_TROUBLE_KEY, key):
            return key, _FOR_TROUBLE
        if re.fullmatch(_WARNING_KEY, key):
            return key, _FOR_A_WARNING
    return "", 0


def _troubles_in(column: RecordColumn) -> dict[str, float]:
    """What each of its values that tell of trouble weighs."""
    if re.fullmatch(_HEALTH_KEY, column.key):
        return {text: _FOR_TROUBLE / 2 for text in column.counts if text.lower() == "false"}
    if re.fullmatch(_MESSAGE_KEY, column.key):
        weight = _FOR_TROUBLE_IN_A_MESSAGE
    elif column.is_a_status or (4 * len(column.counts) <= len(column.values) and column.place[-1:] != (EACH,)):
        weight = _FOR_TROUBLE
    else:  # A name or a description may be about errors without being one.
        return {}
    return {text: weight for text in column.counts if tells_of_trouble(text)}


def _rare_values(batch: Batch) -> Iterator[_Sign]:
    for column in batch.columns.values():
        if len(column.values) < _FEWEST_FOR_RARITY or len(column.counts) == 1 or column.has_times:
            continue
        found = odd_values([text[:_LONGEST_TRIED] for text in column.texts])
        weight_in_all = _weight_of_a_rare_value_in(column)
        holders = len({column.rows[oddity.row] for oddity in found})
        for oddity in found:
            cell = oddity.row
            weight = weight_in_all / math.sqrt(holders) / (1 + oddity.turn)
            yield _Sign(weight, column.rows[cell], column.paths[cell])


def _weight_of_a_rare_value_in(column: RecordColumn) -> float:
    if column.has_few_values:
        return _FOR_A_RARE_STATUS if column.is_a_status else _FOR_A_RARE_VALUE
    tried = column.texts[:_FEWEST_FOR_RARITY]
    has_numbers = all(text == "null" or QUANTITY.fullmatch(text) for text in tried)
    return _FOR_A_RARE_VALUE if has_numbers else _FOR_A_RARE_FORM


def _rare_keys(batch: Batch) -> Iterator[_Sign]:
    """A key is less odd among many rare ones, as those of a map are."""
    if len(batch) < _FEWEST_FOR_RARITY:
        return
    most = max(1, len(batch) * _RARE_SHARE)
    columns = batch.columns.values()
    usual = {each.place[:depth] for each in columns if each.holders > most for depth in range(len(each.place) + 1)}
    by_first_rare_key: dict[JsonPath, list[RecordColumn]] = defaultdict(list)
    for column in columns:
        starts = (column.place[:depth] for depth in range(1, len(column.place) + 1))
        if start := next((each for each in starts if each not in usual), None):
            by_first_rare_key[start].append(column)
    siblings = Counter(start[:-1] for start in by_first_rare_key)
    for start, rare in by_first_rare_key.items():
        paths: dict[int, list[JsonPath]] = defaultdict(list)
        for column in sorted(rare, key=lambda column: not column.is_a_status):
            for row, path in zip(column.rows, column.paths, strict=True):
                paths[row].append(path)
        for turn, (row, own) in enumerate(paths.items() if len(paths) <= most else ()):
            weight = _FOR_A_RARE_KEY / math.sqrt(len(paths) * siblings[start[:-1]] * len(start)) / (1 + turn)
            yield from (_Sign(weight / (1 + position), row, path) for position, path in enumerate(own[:3]))


def _missing_keys(batch: Batch) -> Iterator[_Sign]:
    found: dict[int, _Sign] = {}
    for column in batch.columns.values() if len(batch) >= _FEWEST_FOR_RARITY else ():
        if 0 < len(batch) - column.holders <= len(batch) * _RARE_SHARE / 3 and column.is_a_path:
            lacking = sorted(set(range(len(batch))) - set(column.rows))
            for turn, row in enumerate(lacking):
                if not values_at(
                    batch.records[row], column.place
                ):  # It may have an object there, which is in other columns.
                    found.setdefault(row, _Sign(_FOR_A_MISSING_KEY / math.sqrt(1 + turn), row, column.place, True))
    yield from found.values()
