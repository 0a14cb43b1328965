"""The lists of records in a document, as tables: a column for each place at which their records have a value."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ..json import Json
from ..unusual import batches
from .tree import EACH, JsonKey, JsonPath, Tag, members

_FEWEST_RECORDS = 5
_FEWEST_KEYED_RECORDS = 8
KEYS_OF_A_RECORD = 40
"""An object with more is a collection, whatever its members are."""
_LEAST_SHARE = 0.1
_DEEPEST_COLLECTION = 10
_MOST_COLLECTIONS = 3
_DEEPEST_CELL = 30
_MOST_COLUMNS = 2000
_FEW_WORDS = 4
"""An array with no more short texts than this is one value, as `["delete"]` is."""
_SHORT_TEXT = 40

_OPAQUE = re.compile(
    r"[a-z][a-z+]*://|(?:sha[0-9]+[-:=]|0x)|[0-9a-fA-F-]{24}|(?=[^0-9]*[0-9])[A-Za-z0-9+/=_]{32,}$|(?s:.{201})"
)
_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}|1[0-9]{9}(?:[0-9]{3})?(?:\.[0-9]+)?$")
_TRIED_VALUES = 20
_MOST_STATUSES = 200

_NAMING_KEYS = (
    (1.0, r"(?:display|full|if)?_?name|key|address|file_?name|path|login"),
    (0.9, r"(?:\w*_)?title|summary|subject|headline|\w*[a-z_]name|file|slug|label|addr|ident(?:ifier)?"),
    (0.7, r"id|number|\w*[a-z_]id|email|host"),
    (0.5, r"message|msg|text|event|description"),
)
"""How well a field of each name says which record it is in."""
_OTHER_KEY = 0.25
_STATUS_KEY = r"(?:\w*_)?(?:\w*state|status|phase|reason|level|severity|result|conclusion|outcome|actions?|health|code)"
_WRAPPING_KEYS = ("text", "plain_text", "content", "value")
_PAYLOAD_KEYS = ("results", "items", "hits", "issues", "findings", "vulnerabilities", "errors", "failures")
_LEAST_COVERAGE = 0.5


def is_opaque(value: Json) -> bool:
    """Whether it is a link, a hash or a long body, which tells a reader least for its tokens."""
    return isinstance(value, str) and bool(_OPAQUE.match(value))


@functools.lru_cache(4096)
def words_of(key: JsonKey) -> str:
    """Such as `restart_count` for `restartCount`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", str(key)[:100]).strip("_").lower()


def values_at(record: Json, place: JsonPath) -> list[Json]:
    """What a record has at a place, which may be nothing."""
    found: list[Json] = [record]
    for key in place:
        items = [item for each in found if isinstance(each, list) for item in each]
        if isinstance(key, Tag):
            found = [item for item in items if isinstance(item, dict) and item.get("Key") == key]
        elif isinstance(key, str):
            found = [each[key] for each in found if isinstance(each, dict) and key in each]
        elif key == EACH:
            found = items
        else:
            found = [each[key] for each in found if isinstance(each, list) and key < len(each)]
    return found


class RecordColumn:
    """The values that the records have at one place. A record has several if that lies in an array."""

    def __init__(self, place: JsonPath) -> None:
        self.place = place
        self.rows: list[int] = []
        self.paths: list[JsonPath] = []
        """From each record to its value."""
        self.values: list[Json] = []

    @functools.cached_property
    def key(self) -> str:
        """The words of the key that says what it holds: `title` in `title.text`, and `status` in `status.name`."""
        keys = [words_of(key) for key in self.place if isinstance(key, str)]
        while len(keys) > 1 and (
            keys[-1] in _WRAPPING_KEYS or (keys[-1] == "name" and re.fullmatch(_STATUS_KEY, keys[-2]))
        ):
            keys.pop()
        return keys[-1] if keys else ""

    @property
    def is_a_status(self) -> bool:
        if self.key == "code" and " " in self.texts[0]:  # It is source code.
            return False
        return bool(re.fullmatch(_STATUS_KEY, self.key)) and len(self.counts) <= _MOST_STATUSES

    @property
    def is_an_id(self) -> bool:
        return bool(re.fullmatch(r"(?:\w*_)?(?:[gu]?u)?id", self.key))

    @property
    def values_a_record(self) -> float:
        return len(self.values) / self.holders if EACH in self.place else 1

    @property
    def is_a_path(self) -> bool:
        """Whether its place leads to one value in a record, key by key."""
        return not any(key == EACH or isinstance(key, Tag) for key in self.place)

    @functools.cached_property
    def texts(self) -> list[str]:
        return ["null" if value is None else str(value) for value in self.values]

    @functools.cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.texts)

    @functools.cached_property
    def holders(self) -> int:
        """How many records have a value."""
        return len(set(self.rows))

    @functools.cached_property
    def own(self) -> dict[int, list[Json]]:
        """Each record's values, without those of the like records that are nested in it."""
        by_row: dict[int, list[Json]] = {}
        for row, path, value in zip(self.rows, self.paths, self.values, strict=True):
            if len(path) == len(self.place):
                by_row.setdefault(row, []).append(value)
        return by_row

    @functools.cached_property
    def is_opaque(self) -> bool:
        tried = self.values[:_TRIED_VALUES]
        return 2 * sum(map(is_opaque, tried)) > len(tried)

    @functools.cached_property
    def has_times(self) -> bool:
        return any(map(_TIME.match, self.texts[:_TRIED_VALUES]))

    @property
    def has_few_values(self) -> bool:
        """Whether it sorts the records into classes, as a status does."""
        return len(self.counts) <= max(2, min(12, len(self.values) // 4))


class Collection:
    """An array, or an object whose members are alike. Its records are known by their rows, from 0."""

    def __init__(self, path: JsonPath, value: Json) -> None:
        assert isinstance(value, dict | list)
        self.path = path
        self.is_keyed = isinstance(value, dict)
        self.keys: Sequence[JsonKey] = list(value) if isinstance(value, dict) else range(len(value))
        self.records = list(value.values()) if isinstance(value, dict) else value

    def __len__(self) -> int:
        return len(self.records)

    def batches(self) -> Iterator[tuple[int, Batch]]:
        """Each with the row of its first record. Columns take several times the memory of the values in them."""
        for rows in batches(range(len(self))):
            yield rows[0], self._batch(rows) if rows[0] else self.first_batch

    def _batch(self, rows: Sequence[int]) -> Batch:
        return Batch(self.records[rows[0] : rows[-1] + 1], self.path[-1:])

    @functools.cached_property
    def first_batch(self) -> Batch:
        return self._batch(next(batches(range(len(self)))))


class Batch:
    """Records that are compared with each other, in columns."""

    def __init__(self, records: Sequence[Json], own_key: JsonPath) -> None:
        """Like records may be nested in a record: under the key of their collection, or as its `children`."""
        self.records = records
        self.columns: dict[JsonPath, RecordColumn] = {}
        self._nesting_keys = ("children", *own_key)
        for row, record in enumerate(records):
            self._add(row, record, (), ())

    def __len__(self) -> int:
        return len(self.records)

    @functools.cached_property
    def naming_columns(self) -> list[RecordColumn]:
        """Those that say best which record is which, the best first."""
        worths = {column: self._worth_as_a_name(column) for column in self.columns.values()}
        return sorted((column for column, worth in worths.items() if worth), key=lambda column: -worths[column])

    def _worth_as_a_name(self, column: RecordColumn) -> float:
        if column.holders < len(self) * _LEAST_COVERAGE or len(column.counts) < 2:
            return 0
        worth = naming_worth(column.key) if column.place else 1
        if column.is_opaque or column.has_times:
            worth *= 0.05
        elif worth == _OTHER_KEY and not isinstance(column.values[0], str):
            return 0
        if column.is_an_id and len(column.place) > 1:  # It may well be that of something else.
            worth *= 0.5
        variety = len({str(values) for values in column.own.values()}) / len(self)
        return worth * variety**0.4 * len(column.own) / len(self) * 0.9 ** len(column.place) / column.values_a_record

    def _add(self, row: int, value: Json, path: JsonPath, place: JsonPath) -> None:
        if len(path) >= _DEEPEST_CELL:
            return
        if isinstance(value, dict) and value:
            for key, inner in value.items():
                if not place and key in self._nesting_keys and _has_records(inner):
                    for nested_key, nested in members(inner):
                        self._add(row, nested, (*path, key, nested_key), ())
                else:
                    self._add(row, inner, (*path, key), (*place, key))
        elif isinstance(value, list) and not _is_a_few_words(value):
            is_a_tuple = len(value) <= _FEW_WORDS and len(set(map(type, value))) > 1 and None not in value
            for index, inner in enumerate(value):
                self._add(row, inner, (*path, index), (*place, index if is_a_tuple else _tag_of(inner) or EACH))
        else:
            column = self.columns.get(place)
            if column is None:
                if len(self.columns) >= _MOST_COLUMNS:
                    return
                column = self.columns[place] = RecordColumn(place)
            column.rows.append(row)
            column.paths.append(column.place if path == place else path)  # Most can share one tuple.
            column.values.append(value)


@functools.lru_cache(4096)
def naming_worth(key: str) -> float:
    """From 0 to 1, for the words of a key."""
    return next((worth for worth, pattern in _NAMING_KEYS if re.fullmatch(pattern, key)), _OTHER_KEY)


def is_a_collection(value: Json) -> bool:
    if isinstance(value, list):
        return len(value) >= _FEWEST_RECORDS
    if not isinstance(value, dict) or len(value) < _FEWEST_KEYED_RECORDS:
        return False
    if len(value) > KEYS_OF_A_RECORD:
        return True
    keys = Counter(key for record in value.values() if isinstance(record, dict) for key in record)
    return _has_records(value) and 2 * max(keys.values(), default=0) > len(value)


def main_collections(root: Json) -> list[tuple[Collection, float]]:
    """The outermost ones that hold much of the document, each with its share of that.

    One with a name such as `results` comes first, whatever its size, and then the largest.
    """
    if _is_a_long_collection(root):
        return [(Collection((), root), 1)]
    top_sizes = {key: _size_of(inner) for key, inner in members(root)}
    whole = sum(top_sizes.values())

    def is_the_payload(path: JsonPath) -> bool:
        return bool(path) and words_of(path[-1]) in _PAYLOAD_KEYS

    def find(path: JsonPath, value: Json, size: int) -> Iterator[tuple[int, JsonPath, Json]]:
        is_long = _is_a_long_collection(value)
        inside = ((key, inner) for key, inner in (() if is_long else members(value)) if isinstance(inner, dict | list))
        parts = [(_size_of(inner) if path else top_sizes[key], key, inner) for key, inner in inside]
        # A short list of which one item is nearly everything only wraps that item.
        if is_long or (is_a_collection(value) and all(part[0] <= size * 0.8 for part in parts)):
            yield size, path, value
        elif len(path) < _DEEPEST_COLLECTION:
            for inner_size, key, inner in parts:
                if inner_size >= whole * _LEAST_SHARE or (is_the_payload((key,)) and is_a_collection(inner)):
                    yield from find((*path, key), inner, inner_size)

    found = sorted(find((), root, whole), key=lambda each: (not is_the_payload(each[1]), -each[0]))
    return [(Collection(path, value), size / whole) for size, path, value in found[:_MOST_COLLECTIONS]]


def _is_a_long_collection(value: Json) -> bool:
    return isinstance(value, dict | list) and len(value) >= 2 * _FEWEST_RECORDS and is_a_collection(value)


def _size_of(value: Json) -> int:
    """In scalars. A long text counts as several."""
    size, waiting = 0, [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        size += 1 + len(value) // 200 if isinstance(value, str) else 1
    return size


def _tag_of(item: Json) -> Tag | None:
    key = item.get("Key") if isinstance(item, dict) and item.keys() == {"Key", "Value"} else None
    return Tag(key) if isinstance(key, str) and re.fullmatch(r"[\w:./-]{1,60}", key) else None


def _has_records(value: Json) -> bool:
    return isinstance(value, dict | list) and bool(value) and all(isinstance(each, dict) for _, each in members(value))


def _is_a_few_words(items: list[Json]) -> bool:
    return len(items) <= _FEW_WORDS and all(isinstance(item, str) and len(item) <= _SHORT_TEXT for item in items)
