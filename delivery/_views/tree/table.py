"""A collection in breadth: what its records share, a row for each, and a line for each odd one."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence

from ...._base.text import plural
from ..._analysis.json import Json
from ..._analysis.trees.columns import NEARLY_ALL, TRIED_ROWS, Columns
from ..._analysis.trees.oddities import OddRecord, odd_records
from ..._analysis.trees.records import Collection, RecordColumn, values_at
from ..._analysis.trees.tree import EACH, JsonPath, value_at
from ..taking import relevance
from .spelling import as_a_cell, as_fields, heading_of, naming_paths, on_one_line

_NAMES_A_LINE = 20
_MOST_SHARED_CHARACTERS = 300
_MOST_VALUES_IN_A_CELL = 4
_MESSAGE_PATHS: tuple[JsonPath, ...] = (("message",), ("msg",), ("message", "text"), ("messages", 0, "message"))

_WORTH_IF_ASKED_FOR = 2.0
_LEAST_RELEVANCE = 0.5
_LEAST_WORTH = 0.12


class Table:
    def __init__(self, collection: Collection, intent: str) -> None:
        self.collection = collection
        self.columns = Columns(collection)
        self.odd = odd_records(collection)
        self._intent = intent
        # Each draft asks again.
        self.cell = functools.cache(self._cell)
        self.odd_line = functools.cache(self._odd_line)

    @functools.cached_property
    def has_short_records(self) -> bool:
        return all(on_one_line(record) is not None for record in self.collection.records[:TRIED_ROWS])

    @functools.cached_property
    def candidates(self) -> list[tuple[float, RecordColumn]]:
        """The columns that are worth showing beside the names, each with its worth, the best first."""
        varying = self.columns.varying
        scores = relevance(self._intent, [" ".join(map(str, column.place)) for column in varying])

        def worth(column: RecordColumn, score: float) -> float:
            if score >= _LEAST_RELEVANCE:
                return _WORTH_IF_ASKED_FOR * score * self.columns.plainness(column)
            return self.columns.worth(column)

        worths = zip(map(worth, varying, scores), varying, strict=True)
        return sorted((each for each in worths if each[0] >= _LEAST_WORTH), key=lambda each: -each[0])

    def adds_to(self, column: RecordColumn, chosen: Sequence[RecordColumn]) -> bool:
        """Not if it only repeats a part of the name, or if its classes are those of a column that is chosen."""
        rows = range(min(len(self.collection), TRIED_ROWS))
        cells = [self.cell(column, row).lower() for row in rows]
        for other in (None, *chosen):
            theirs = [(self.cell(other, row) if other else self.name(row)).lower() for row in rows]
            pairs = [(ours, each) for ours, each in zip(cells, theirs, strict=True) if ours != "-"]
            repeats = sum(min(len(ours), len(each)) > 2 and (ours in each or each in ours) for ours, each in pairs)
            has_its_classes = len(set(zip(cells, theirs, strict=True))) == len(set(theirs)) == len(set(cells))
            if repeats >= len(pairs) * NEARLY_ALL or (other and other.has_few_values and has_its_classes):
                return False
        return True

    def name(self, row: int) -> str:
        if self.collection.is_keyed:
            return as_a_cell(self.collection.keys[row])
        return self.cell(self.columns.name, row) if self.columns.name else ""

    def name_paths(self, row: int) -> list[JsonPath]:
        """From a record to the fields that say which one it is."""
        column, record = self.columns.name, self.collection.records[row]
        return (
            [column.place] if column and column.is_a_path and values_at(record, column.place) else naming_paths(record)
        )

    @functools.cached_property
    def shared(self) -> str:
        """The first few values that every record has. Empty if there are none."""
        fields: list[tuple[JsonPath, Json]] = []
        for column in self.columns.shared:
            if len(as_fields([*fields, (column.place, column.values[0])])) > _MOST_SHARED_CHARACTERS:
                break
            fields.append((column.place, column.values[0]))
        return f"all {len(self.collection)} have {as_fields(fields)}" if fields else ""

    def tally(self, column: RecordColumn) -> str:
        counts = ", ".join(f"{count} {cell}" for cell, count in Counter(map(as_a_cell, column.values)).most_common())
        return f"by {heading_of(column.place)}: {counts}"

    def rows(self, rows: range, columns: Sequence[RecordColumn]) -> Iterator[str]:
        """A header, and these records. Names that stand alone share their lines."""
        is_keyed, name = self.collection.is_keyed, self.columns.name
        headings = ["key" if is_keyed else "#", *(heading_of(each.place) for each in (name, *columns) if each)]
        count = f"{len(rows)} more" if rows.start else len(rows)
        total = plural(len(self.collection), "key" if is_keyed else "item")
        yield f"[... {count} of {total} as {' | '.join(headings)}]"
        step = 1 if columns or (name and EACH in name.place) else _NAMES_A_LINE
        for start in range(0, len(rows), step):
            line = rows[start : start + step]
            position = [] if is_keyed else [f"{line[0]}-{line[-1]}" if len(line) > 1 else str(line[0])]
            cells = [self.cell(column, line[0]) for column in columns]
            yield " | ".join([*position, ", ".join(map(self.name, line)), *cells])

    def _cell(self, column: RecordColumn, row: int) -> str:
        """`-` if the record has nothing there."""
        values = values_at(self.collection.records[row], column.place)
        cells = [as_a_cell(value) for value in values[:_MOST_VALUES_IN_A_CELL]]
        if rest := len(values) - len(cells):
            cells.append(f"... {rest} more")
        return ", ".join(cells) or "-"

    def _odd_line(self, odd: OddRecord) -> str:
        """Its position, its names and its odd fields."""
        record, name, second = self.collection.records[odd.row], self.columns.name, self.columns.second_name
        paths = [second.place] if second and values_at(record, second.place) else []
        paths += (each for path in odd.paths for each in (path, *self._paths_beside(record, path)))
        paths = [path for path in dict.fromkeys(paths) if not (name and path == name.place)]
        cells = [
            "" if self.collection.is_keyed else str(odd.row),
            self.name(odd.row),
            as_fields([(path, value_at(record, path)) for path in paths]),
            f"no {heading_of(odd.lacks)}" if odd.lacks else "",
        ]
        return " | ".join(filter(None, cells))

    def _paths_beside(self, record: Json, path: JsonPath) -> list[JsonPath]:
        """What gives an odd field its meaning: the name of the inner item that it lies in, and the nearest message."""
        item = path[: max((depth for depth, key in enumerate(path, 1) if isinstance(key, int)), default=0)]
        names = [(*item, *name) for name in naming_paths(value_at(record, item))] if item else []
        messages = ((*holder, *message) for holder in (path[:-1], item) for message in _MESSAGE_PATHS)
        found = [each for each in messages if any(isinstance(value, str) for value in values_at(record, each))]
        return [*[name for name in names if not self.columns.is_usual(name)][:1], *found[:1]]
