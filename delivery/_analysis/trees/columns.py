"""What the columns of a collection are good for: naming its records, telling them apart, or summing them up."""

import functools
import itertools
import re
from collections import Counter

from .records import Collection, RecordColumn, naming_worth, words_of
from .tree import EACH, JsonPath

NEARLY_ALL = 0.85
TRIED_ROWS = 200

_LEAST_COVERAGE = 0.3
_LEAST_VARIETY_OF_NAMES = 0.4
_MOST_TALLIED_VALUES = 20
_IDENTIFYING_KEYS = ("id", "key", "number", "iid", "identifier")
_KINDS = ("kind", "type", "event")
_BOOKKEEPING = r"(?:resource|api|metadata|schema|format)_version$|(?:^|_)(?:hash|sha|digest|etag|checksum)$"

# What a column is worth beside the names. A second name is worth up to 1.
_IDENTIFIER, _OPAQUE_IDENTIFIER = 0.9, 0.4
_STATUS, _STATUS_CODE = 0.85, 0.75
_USUALLY_WANTED = {"version": 0.8, "kind": 0.8, "type": 0.6, "size": 0.6, "line": 0.6, "row": 0.6}
_CLASS = 0.45
_SECOND_NAME = 0.35
"""Beside a name that tells something. Beside a mere number, a title is worth as much as a name."""
_TEXT = 0.3
_NUMBER = 0.2


class Columns:
    """Those of a collection's first batch. What all records have is known only if there is no other batch."""

    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._batch = collection.first_batch
        self._all = list(self._batch.columns.values())
        self.name = None if collection.is_keyed else next(iter(self._batch.naming_columns), None)
        """The one that says best which record is which. A keyed record has its key instead."""

    @property
    def have_names(self) -> bool:
        """Whether the records differ in a name. Those of a log may only be of a few kinds."""
        if self.name is None:
            return self._collection.is_keyed
        are_bare_numbers = not self.name.place and not isinstance(self.name.values[0], str)
        return not are_bare_numbers and len(self.name.counts) >= len(self._batch) * _LEAST_VARIETY_OF_NAMES

    @property
    def have_times(self) -> bool:
        return any(column.has_times for column in self._all)

    @property
    def varying(self) -> list[RecordColumn]:
        """Those in which many records differ, other than the name."""
        least = len(self._batch) * _LEAST_COVERAGE
        return [each for each in self._all if len(each.own) >= least and len(each.counts) > 1 and each is not self.name]

    @property
    def shared(self) -> list[RecordColumn]:
        """Those in which every record has the same value, a status first. Empty values and links are left out."""

        def is_shared(column: RecordColumn) -> bool:
            is_in_each = len(column.values) == len(column.own) == len(self._collection) and EACH not in column.place
            has_one_value = len(column.counts) == len(set(map(type, column.values))) == 1  # `1` and `"1"` read alike.
            return is_in_each and has_one_value and not column.is_opaque and column.values[0] not in (None, "", [], {})

        return sorted(filter(is_shared, self._all), key=lambda column: (not column.is_a_status, len(column.place)))

    @functools.cached_property
    def tallied(self) -> list[RecordColumn]:
        """Those whose values are worth counting, the best first."""

        def has_classes(column: RecordColumn) -> bool:
            is_once_in_many = len(column.own) == len(column.values) >= len(self._batch) * _LEAST_COVERAGE
            has_a_few_values = 1 < len(column.counts) <= min(_MOST_TALLIED_VALUES, len(self._batch) / 2)
            return is_once_in_many and has_a_few_values and EACH not in column.place and not column.is_opaque

        classing = (each for each in self._all if each.is_a_status or each is self.name or each.key in _KINDS)
        has_all_records = len(self._batch) == len(self._collection)
        return sorted(filter(has_classes, classing if has_all_records else ()), key=lambda column: len(column.place))

    @functools.cached_property
    def second_name(self) -> RecordColumn | None:
        """The identifier beside a title, or a title beside a number. `None` if one name is enough."""
        titles = self._batch.naming_columns[1:2] if self._are_named_by_numbers else []
        candidates = [self._identifier, *(each for each in titles if " " in each.texts[0])]
        return next((each for each in candidates if each and each.is_a_path), None)

    def is_usual(self, path: JsonPath) -> bool:
        """Whether all records have one value at this path from a record."""
        column = self._batch.columns.get(tuple(EACH if isinstance(key, int) else key for key in path))
        return column is not None and len(column.counts) == 1 and column.holders == len(self._batch)

    def worth(self, column: RecordColumn) -> float:
        """From 0 to 1, for a reader who has asked for nothing."""
        commonest = max(Counter(map(str, itertools.islice(column.own.values(), TRIED_ROWS))).values())
        # Where nearly all agree, the others are among the odd ones.
        nearly_all_agree = commonest >= min(len(column.own), TRIED_ROWS) * NEARLY_ALL
        if nearly_all_agree or column.has_times or re.search(_BOOKKEEPING, column.key):
            return 0
        if column is self._identifier:
            return _OPAQUE_IDENTIFIER if column.is_opaque else _IDENTIFIER
        return self._worth_of_its_values(column) * self.plainness(column)

    def plainness(self, column: RecordColumn) -> float:
        """From 0 to 1: less for a column that lies deep, that few records have, or that has several values each."""
        if column.is_opaque:
            return 0
        coverage = len(column.own) / len(self._batch)
        return 0.9 ** max(0, len(column.place) - 2) * coverage / column.values_a_record**0.5

    def _worth_of_its_values(self, column: RecordColumn) -> float:
        if column.is_a_status or not column.place:
            return _STATUS if isinstance(column.values[0], str) else _STATUS_CODE
        if column.key in _USUALLY_WANTED or column.key.endswith("_version"):
            return _USUALLY_WANTED[column.key.rpartition("_")[2]]
        if column.is_an_id and len(column.place) > 1:
            return 0
        if column.has_few_values:
            return _CLASS
        if column.is_an_id or not re.search(r"[^\W\d]", column.texts[0]):
            return _NUMBER
        if column in self._batch.naming_columns[:3]:
            return max(_SECOND_NAME, naming_worth(column.key) if self._are_named_by_numbers else 0)
        return _TEXT

    @functools.cached_property
    def _first_names(self) -> list[str]:
        return self.name.texts[:TRIED_ROWS] if self.name else list(map(str, self._collection.keys[:TRIED_ROWS]))

    @functools.cached_property
    def _are_named_by_numbers(self) -> bool:
        """Such as `SHOP-301`, or a hash."""
        return all(re.search(r"[0-9]", name) for name in self._first_names)

    @functools.cached_property
    def _identifier(self) -> RecordColumn | None:
        """What a further call would need beside a name that is a title, or that is a number of something else."""
        if not (self._are_named_by_numbers or " " in self._first_names[0]):
            return None
        own = [each for each in self._all if each is not self.name and self._identifies(each)]
        if self.name and self.name.key in _IDENTIFYING_KEYS:
            own = [column for column in own if len(column.place) > 1]
        return min(own, key=lambda column: len(column.texts[0]), default=None)

    def _identifies(self, column: RecordColumn) -> bool:
        """As a record's `number` does, or `InstanceId` under `Instances`."""
        holders = [key for key in (*self._collection.path, *column.place[:-1]) if isinstance(key, str)]
        stem = column.key.removesuffix("_id")[:-1]  # A plural may change the last letter.
        names_its_holder = column.key.endswith("_id") and words_of(holders[-1] if holders else "").startswith(stem)
        is_distinct = len(column.counts) >= max(len(column.values), len(self._batch)) * NEARLY_ALL
        return is_distinct and (names_its_holder or (column.key in _IDENTIFYING_KEYS and len(column.place) == 1))
