"""A collection in breadth: what its records share, a row for each, and a line for each odd one."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ...._base.text import plural
from ..._analysis.json import Json
from ..._analysis.trees.oddities import OddRecord, is_a_status, odd_records
from ..._analysis.trees.records import Collection, Column, naming_worth, words_of
from ..._analysis.trees.tree import EACH, KeyPath, value_at
from ..taking import relevance
from .spelling import as_a_cell, as_fields, heading_of, naming_paths, on_one_line

_NAMES_A_LINE = 20
_MOST_SHARED_CHARACTERS = 300
_MOST_TALLIED_VALUES = 20
_MOST_VALUES_IN_A_CELL = 4
_LEAST_VARIETY_OF_NAMES = 0.4
_IDENTIFYING_KEYS = ("id", "key", "number", "iid", "identifier")
_MESSAGE_PATHS: tuple[KeyPath, ...] = (("message",), ("msg",), ("message", "text"), ("messages", 0, "message"))
_BOOKKEEPING = r"_version$|(?:^|_)(?:hash|sha|digest|etag|checksum)$"
_KINDS = ("kind", "type", "event")
_NEARLY_ALL = 0.85
_LEAST_COVERAGE = 0.3
_TRIED_ROWS = 200

# What a column is worth. A name is worth up to 1.
_ASKED_FOR = 2.0
_STATUS = 0.85
_USUALLY_WANTED = {"version": 0.8, "kind": 0.8, "type": 0.6, "size": 0.6, "line": 0.6, "row": 0.6}
_IDENTIFIER, _OPAQUE_IDENTIFIER = 0.9, 0.4
_SECOND_NAME = 0.35
"""Beside a name that tells something. Beside a mere number, a title is worth as much as a name."""
_CLASS = 0.45
_TEXT = 0.3
_NUMBER = 0.2
_LEAST_WORTH = 0.12
_LEAST_RELEVANCE = 0.5
ESSENTIAL_WORTH = 0.7
"""A column that is worth so much comes before anything is shown in depth."""


class Table:
    def __init__(self, collection: Collection, intent: str) -> None:
        self.collection = collection
        self._intent = intent
        self._batch = collection.first_batch
        """Columns are chosen by these records. What all have is said only if there are no others."""
        self._name_column = None if collection.is_keyed else next(iter(self._batch.naming_columns), None)
        self.odd = odd_records(collection)
        # Each draft asks again.
        self.cell = functools.cache(self._cell)
        self.odd_line = functools.cache(self._odd_line)

    @functools.cached_property
    def has_names(self) -> bool:
        """Whether its records differ in a name. Those of a log may only be of a few kinds."""
        column = self._name_column
        if column is None:
            return self.collection.is_keyed
        is_a_text = isinstance(column.values[0], str) or bool(column.place)
        return is_a_text and len(column.counts) >= len(self._batch) * _LEAST_VARIETY_OF_NAMES

    @property
    def is_a_log(self) -> bool:
        return not self.collection.path and any(column.has_times for column in self._batch.columns.values())

    @functools.cached_property
    def has_short_records(self) -> bool:
        return all(on_one_line(record) is not None for record in self.collection.records[:_TRIED_ROWS])

    @functools.cached_property
    def columns(self) -> list[tuple[float, Column]]:
        """Those that are worth showing beside the names, each with its worth, the best first."""
        name = self._name_column
        least = len(self._batch) * _LEAST_COVERAGE
        varying = [each for each in self._batch.columns.values() if len(each.own) >= least and len(each.counts) > 1]
        asked = relevance(self._intent, [" ".join(map(str, column.place)) for column in varying])
        worths = [
            (_ASKED_FOR * score * self._plainness(column) if score >= _LEAST_RELEVANCE else self._worth(column), column)
            for score, column in zip(asked, varying, strict=True)
            if column is not name
        ]
        return sorted((each for each in worths if each[0] >= _LEAST_WORTH), key=lambda each: -each[0])

    def adds_to(self, column: Column, chosen: Sequence[Column]) -> bool:
        """Not if it only repeats a part of the name, or if its classes are those of a column that is chosen."""
        rows = range(min(len(self.collection), _TRIED_ROWS))
        cells = [self.cell(column, row) for row in rows]
        for other in (None, *chosen):
            theirs = [self.cell(other, row) if other else self.name(row) for row in rows]
            pairs = [(ours, each) for ours, each in zip(cells, theirs, strict=True) if ours != "-"]
            repeats = sum(min(len(ours), len(each)) > 2 and (ours in each or each in ours) for ours, each in pairs)
            if repeats >= len(pairs) * _NEARLY_ALL:
                return False
            has_its_classes = len(set(zip(cells, theirs, strict=True))) == len(set(theirs)) == len(set(cells))
            if other and other.has_few_values and has_its_classes:
                return False
        return True

    def name(self, row: int) -> str:
        if self.collection.is_keyed:
            return as_a_cell(self.collection.keys[row])
        return self.cell(column, row) if (column := self._name_column) else ""

    def _cell(self, column: Column, row: int) -> str:
        """`-` if the record has nothing there."""
        values = column.values_of(self.collection.records[row])
        cells = [as_a_cell(value) for value in values[:_MOST_VALUES_IN_A_CELL]]
        if rest := len(values) - len(cells):
            cells.append(f"... {rest} more")
        return ", ".join(cells) or "-"

    def name_paths(self, row: int) -> list[KeyPath]:
        """From a record to the fields that say which one it is."""
        column = self._name_column
        if column and column.is_a_path and column.values_of(self.collection.records[row]):
            return [column.place]
        return naming_paths(self.collection.records[row])

    @functools.cached_property
    def shared(self) -> str:
        """The first few values that every record has. Empty if there are none."""
        fields: list[tuple[KeyPath, Json]] = []
        columns = [each for each in self._batch.columns.values() if self._is_shared(each)]
        for column in sorted(columns, key=lambda column: (not is_a_status(column), len(column.place))):
            if len(as_fields([*fields, (column.place, column.values[0])])) > _MOST_SHARED_CHARACTERS:
                break
            fields.append((column.place, column.values[0]))
        return f"all {len(self.collection)} have {as_fields(fields)}" if fields else ""

    def is_usual(self, path: KeyPath) -> bool:
        """Whether all records have one value at this path from a record."""
        column = self._batch.columns.get(tuple(EACH if isinstance(key, int) else key for key in path))
        return column is not None and len(column.counts) == 1 and column.holders == len(self._batch)

    @functools.cached_property
    def tallied(self) -> list[Column]:
        """The columns whose values are worth counting, the best first."""
        columns = [
            column
            for column in (self._batch.columns.values() if len(self._batch) == len(self.collection) else ())
            if 1 < len(column.counts) <= min(_MOST_TALLIED_VALUES, len(self.collection) / 2)
            and EACH not in column.place
            and len(column.own) == len(column.values) >= len(self._batch) * _LEAST_COVERAGE
            and not (column.is_opaque or column.has_times)
            and (is_a_status(column) or column is self._name_column or column.key in _KINDS)
        ]
        return sorted(columns, key=lambda column: len(column.place))

    def tally(self, column: Column) -> str:
        counts = ", ".join(f"{count} {cell}" for cell, count in Counter(map(as_a_cell, column.values)).most_common())
        return f"by {heading_of(column.place)}: {counts}"

    def rows(self, rows: range, columns: Sequence[Column]) -> Iterator[str]:
        """A header, and these records. Names that stand alone share their lines."""
        collection = self.collection
        first = ["key"] if collection.is_keyed else ["#", *self._headings([self._name_column])]
        headings = " | ".join([*first, *self._headings(columns)])
        count = f"{len(rows)} more" if rows.start else len(rows)
        yield f"[... {count} of {plural(len(collection), 'key' if collection.is_keyed else 'item')} as {headings}]"
        step = 1 if columns else _NAMES_A_LINE
        for start in range(0, len(rows), step):
            line = rows[start : start + step]
            position = [] if collection.is_keyed else [f"{line[0]}-{line[-1]}" if len(line) > 1 else str(line[0])]
            cells = [self.cell(column, line[0]) for column in columns]
            yield " | ".join([*position, ", ".join(map(self.name, line)), *cells])

    def _odd_line(self, odd: OddRecord) -> str:
        """Its position, name, odd fields and message. A field in an inner array brings those of its item too."""
        record, name = self.collection.records[odd.row], self._name_column
        paths = [column.place for column in self._second_name if column.values_of(record)]
        for path in odd.paths:
            inner = max((depth for depth, key in enumerate(path, 1) if isinstance(key, int)), default=0)
            item = value_at(record, path[:inner])
            names = [each for each in naming_paths(item) if inner and not self.is_usual((*path[:inner], *each))]
            paths += [path, *((*path[:inner], *each) for each in (*names[:1], *_message_of(item)))]
        paths = [path for path in dict.fromkeys(paths) if not (name and path == name.place)]
        said = as_fields([(path, value_at(record, path)) for path in paths])
        cells = [
            "" if self.collection.is_keyed else str(odd.row),
            self.name(odd.row),
            said,
            f"no {heading_of(odd.lacks)}" if odd.lacks else "",
        ]
        return " | ".join(filter(None, cells))

    @functools.cached_property
    def _second_name(self) -> list[Column]:
        """For an odd line: the identifier beside a title, or a title beside a number. Empty if one name is enough."""
        titles = self._batch.naming_columns[1:2] if self._is_named_by_numbers else []
        candidates = [self._identifier, *(each for each in titles if " " in each.texts[0])]
        return [each for each in candidates if each and each.is_a_path][:1]

    def _headings(self, columns: Sequence[Column | None]) -> list[str]:
        return [heading_of(column.place) for column in columns if column]

    def _is_shared(self, column: Column) -> bool:
        is_in_each = len(column.values) == len(column.own) == len(self.collection) and EACH not in column.place
        if not is_in_each or len(column.counts) > 1 or column.is_opaque or column.values[0] in (None, "", [], {}):
            return False
        return len(set(map(type, column.values))) == 1  # `1` and `"1"` have one text.

    def _worth(self, column: Column) -> float:
        commonest = Counter(map(str, itertools.islice(column.own.values(), _TRIED_ROWS))).most_common(1)[0][1]
        if (
            column.has_times
            or re.search(_BOOKKEEPING, column.key)
            or commonest >= min(len(column.own), _TRIED_ROWS) * _NEARLY_ALL
        ):
            return 0  # Where nearly all agree, the others are among the odd ones.
        if is_a_status(column) or not column.place:
            worth = _STATUS
            worth *= 1 if isinstance(column.values[0], str) else 0.9
        elif column is self._identifier:
            return _OPAQUE_IDENTIFIER if column.is_opaque else _IDENTIFIER
        elif column.key in _USUALLY_WANTED:
            worth = _USUALLY_WANTED[column.key]
        elif column.key.endswith("id") and len(column.place) > 1:
            return 0
        elif column.has_few_values:
            worth = _CLASS
        elif column.key.endswith("id") or not re.search(r"[^\W\d]", column.texts[0]):
            worth = _NUMBER
        elif column in self._batch.naming_columns[:3]:
            worth = max(_SECOND_NAME, naming_worth(column.key) if self._is_named_by_numbers else 0)
        else:
            worth = _TEXT
        return worth * self._plainness(column)

    @functools.cached_property
    def _identifier(self) -> Column | None:
        """What a further call would need beside a name that is a title, or that is a number of something else."""
        if not (self._is_named_by_numbers or " " in self.name(0)):
            return None

        def is_its_own(column: Column) -> bool:
            """Such as `number`, or `InstanceId` under `Instances`."""
            holder = words_of(
                next((key for key in column.place[-2::-1] if key != EACH), "".join(map(str, self.collection.path[-1:])))
            )
            is_named_so = column.key.endswith("_id") and holder.startswith(column.key[:-4])
            is_distinct = len(column.counts) >= max(len(column.values), len(self._batch)) * _NEARLY_ALL
            return is_distinct and (is_named_so or (column.key in _IDENTIFYING_KEYS and len(column.place) == 1))

        own = [each for each in self._batch.columns.values() if each is not self._name_column and is_its_own(each)]
        if self._name_column and self._name_column.key in _IDENTIFYING_KEYS:
            own = [column for column in own if len(column.place) > 1]
        return min(own, key=lambda column: len(column.texts[0]), default=None)

    @functools.cached_property
    def _is_named_by_numbers(self) -> bool:
        """Such as `SHOP-301`, or a hash."""
        names = map(self.name, range(min(len(self.collection), _TRIED_ROWS)))
        return all(re.search(r"[0-9]", name) for name in names)

    def _plainness(self, column: Column) -> float:
        """From 0 to 1: less for a column that lies deep, that few records have, or that has several values each."""
        if column.is_opaque:
            return 0
        several = len(column.values) / column.holders if EACH in column.place else 1
        return 0.9 ** max(0, len(column.place) - 2) * len(column.own) / len(self._batch) / several**0.5


def _message_of(item: Json) -> list[KeyPath]:
    """The path to its message, if it has one."""
    return [path for path in _MESSAGE_PATHS if isinstance(next(iter(Column(path).values_of(item)), None), str)][:1]
