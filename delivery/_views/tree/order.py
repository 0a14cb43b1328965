"""The order in which the parts of a document are shown: breadth before depth.

1. The way to its main collections, the values near the top, and what the reader has asked for.
2. A line for each of the oddest records. These come before the names, since the names may not all fit.
3. The name of every record, and then what all share and the columns that tell most.
4. The odd records and the first one, field by field.
5. Further columns, and then further records.
"""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

from ..._analysis.json import Json
from ..._analysis.trees.records import RecordColumn
from .asked import values_asked_for
from .spelling import BriefAt, is_long_text, on_one_line
from .steps import CHARACTERS_A_TOKEN, MOST_IN_DEPTH, Explorer, TreeStep, levels_of_an_item
from .table import Table

# Shares of the room that a part may take.
_TOP_SHARE = 0.08
_ASKED_SHARE = 0.15
_FIRST_ODD_SHARE, _OTHER_TABLES_ODD_SHARE = 0.16, 0.05
_ALARMING_SHARE = 0.3
_NAMES_SHARE = 0.8
_SHARE_OF_NAMES_BEFORE_ALARMS = 0.72
"""Names that cost more come after all the records that tell of trouble, and the last ones may be left out."""
_DEPTH_SHARE = 0.3
"""For the records that are shown in depth, where not all can be named."""
_MORE_THAN_FITS = 1.5

# How full the room may be once a part is added.
_FULL_WITH_ESSENTIALS = 0.93
_FULL_WITH_SOME_ROWS = 0.85
_FULL_WITH_COLUMNS = 0.68

_ESSENTIAL_WORTH = 0.7
"""A column that is worth so much comes before anything is shown in depth."""
_MOST_QUIET_ODD = 8
_MOST_COLUMNS, _MOST_TRIED_COLUMNS, _COLUMNS_OF_A_PART = 6, 10, 2
_MOST_TALLIES = 2
_FEWEST_ROWS = 5

_ASKED_LEVEL = 0.5
_FIRST_RECORD_LEVEL = 0.9
_LAST_RECORD_LEVEL = 2
_TOP_LEVELS = _OTHER_TABLES_LEVEL = _LONG_RECORDS_LEVEL = 3


def steps_for(
    root: Json,
    brief_at: BriefAt,
    tables: Sequence[Table],
    intent: str,
    room: float,
    cost: Callable[[list[TreeStep]], float],
) -> list[TreeStep]:
    """More than fit in `room`. The main table is the first, and `cost` measures a layout."""
    explorer = Explorer(root, brief_at, {table.collection.path: table for table in tables}, room)
    for table in tables:
        explorer.reach(TreeStep(table.collection.path))
    explorer.explore(room * _TOP_SHARE, _TOP_LEVELS)
    for path, value in values_asked_for(root, intent):
        explorer.offer(_ASKED_LEVEL, TreeStep(path, "text" if is_long_text(value) else "value"))
    explorer.explore(room * _ASKED_SHARE, _ASKED_LEVEL)
    if not tables:
        explorer.explore(room * _MORE_THAN_FITS)
        return list(explorer.steps)
    main, *others = (_TableSteps(table, explorer, room, cost) for table in tables)
    main.add_odd(_FIRST_ODD_SHARE, only_alarming=False)
    for other in others:
        other.add_odd(_OTHER_TABLES_ODD_SHARE)
    main.add_as_the_main()
    for other in others:
        other.add_beside_the_main()
    explorer.explore(room * _MORE_THAN_FITS)
    if not explorer.has_offers:  # There may be room left.
        main.add_columns(_FULL_WITH_ESSENTIALS)
        if not main.table.has_short_records:
            main.offer_further_records(0)
        explorer.explore(room)
    return list(explorer.steps)


class _TableSteps:
    """Adds the parts of one table, as far as they fit."""

    def __init__(self, table: Table, explorer: Explorer, room: float, cost: Callable[[list[TreeStep]], float]) -> None:
        self.table = table
        self._explorer = explorer
        self._room = room
        self._cost = cost
        self._path, self._keys = table.collection.path, table.collection.keys
        self._names = [TreeStep(self._path, "name", row) for row in range(min(len(self._keys), int(room)))]

    def add_as_the_main(self) -> None:
        if self._add_all_if_they_fit():
            return
        share = self._share_of_the_names()
        if share > _SHARE_OF_NAMES_BEFORE_ALARMS:
            self.add_odd(_ALARMING_SHARE)
        if share > _NAMES_SHARE:
            self._add_without_all_names()
            return
        self._explorer.add(self._names)
        self.add_columns(_FULL_WITH_ESSENTIALS, _ESSENTIAL_WORTH)
        if share <= _SHARE_OF_NAMES_BEFORE_ALARMS:
            self.add_odd(_ALARMING_SHARE)
        self._add_summary()
        self._add_rows_in_part()
        self.add_columns(_FULL_WITH_COLUMNS)
        self._offer_odd_and_first(0)

    def add_beside_the_main(self) -> None:
        if self._add_all_if_they_fit():
            return
        self._offer_odd_and_first(_OTHER_TABLES_LEVEL)
        if self._share_with() + self._share_of_the_names() <= _FULL_WITH_COLUMNS:
            self._explorer.add(self._names)
            self.add_columns(_FULL_WITH_ESSENTIALS, _ESSENTIAL_WORTH)

    def add_odd(self, share: float, only_alarming: bool = True) -> None:
        """Lines for the oddest records that have none yet. The first always gets one."""
        left = self._room * share
        for position, odd in enumerate(self.table.odd):
            step = TreeStep(self._path, "odd", position)
            if (only_alarming or position >= _MOST_QUIET_ODD) and not odd.is_alarming:
                return
            if step not in self._explorer.steps:
                left -= len(self.table.odd_line(odd)) / CHARACTERS_A_TOKEN
                if left < 0 and position:
                    return
                self._explorer.add([step])

    def add_columns(self, fullness: float, least_worth: float = 0) -> None:
        """If the table has rows."""
        if self._names[0] in self._explorer.steps and self._share_with() < fullness:
            for step in self._further_columns(least_worth):
                self._add_if_it_fits(step, fullness)

    def offer_further_records(self, level: float) -> None:
        for rank, key in enumerate(self._keys[1 : self._explorer.most_members], 1):
            self._explorer.offer(level + levels_of_an_item(rank), TreeStep((*self._path, key)))

    def _add_without_all_names(self) -> None:
        """Short records are shown whole, from the first on. Long ones get rows, as many as then fit."""
        table = self.table
        self._add_summary()
        self._offer_odd_and_first(0)
        if not self._path and table.columns.have_times:  # The last record of a log is often its verdict.
            self._explorer.offer(_LAST_RECORD_LEVEL, TreeStep((self._keys[-1],)))
        self.offer_further_records(1 if table.has_short_records else _LONG_RECORDS_LEVEL)
        if table.columns.have_names and not table.has_short_records:
            self._explorer.explore(self._room * _DEPTH_SHARE)
            for step in itertools.islice(self._further_columns(), _COLUMNS_OF_A_PART):
                self._explorer.add([step])
            self._explorer.add(self._names)

    def _add_all_if_they_fit(self) -> bool:
        """Short records need no table if each can have its line."""
        if not self.table.has_short_records or len(self._keys) > self._explorer.most_members:
            return False
        whole = [TreeStep((*self._path, key)) for key in self._keys]
        lines = (on_one_line(record) or "" for record in self.table.collection.records)
        if self._is_far_too_long(lines) or self._share_with(*whole) > 1:
            return False
        self._explorer.add(whole)
        return True

    def _add_rows_in_part(self) -> None:
        """If the best column is essential and too long for all records, the first ones get it."""
        column = next(self._further_columns(_ESSENTIAL_WORTH), None)
        if column is None or self._chosen_columns():
            return
        rows = [TreeStep(self._path, "row", row) for row in range(len(self._keys))]
        counts = range(1, len(rows))
        count = bisect.bisect(counts, _FULL_WITH_SOME_ROWS, key=lambda count: self._share_with(column, *rows[:count]))
        if count >= _FEWEST_ROWS:
            self._explorer.add([rows[0], column, *rows[1:count]])

    def _add_summary(self) -> None:
        shown = self._chosen_columns()
        tallies = [number for number, column in enumerate(self.table.columns.tallied) if column not in shown]
        for number in tallies[:_MOST_TALLIES]:
            self._add_if_it_fits(TreeStep(self._path, "tally", number), _FULL_WITH_ESSENTIALS)
        if self.table.shared:
            self._add_if_it_fits(TreeStep(self._path, "shared"), _FULL_WITH_ESSENTIALS)

    def _offer_odd_and_first(self, level: float) -> None:
        explorer, odd_records = self._explorer, self.table.odd
        for position, odd in enumerate(odd_records if self.table.has_short_records else odd_records[:MOST_IN_DEPTH]):
            if TreeStep(self._path, "odd", position) in explorer.steps:
                explorer.favoured.add(record := (*self._path, self._keys[odd.row]))
                for inner in odd.paths or [()]:
                    explorer.offer(level + math.log2(1 + position) + (not odd.is_alarming), TreeStep((*record, *inner)))
        explorer.favoured.add(first := (*self._path, self._keys[0]))
        explorer.offer(level + _FIRST_RECORD_LEVEL, TreeStep(first))

    def _share_of_the_names(self) -> float:
        """Infinite if it has none, or far too many."""
        has_all = self.table.columns.have_names and len(self._names) == len(self._keys)
        if not has_all or self._is_far_too_long(self.table.name(step.number) for step in self._names):
            return math.inf
        return self._share_with(*self._names) - self._share_with()

    def _is_far_too_long(self, texts: Iterator[str]) -> bool:
        """That is much quicker to see than their cost."""
        return any(size > 2 * self._room * CHARACTERS_A_TOKEN for size in itertools.accumulate(map(len, texts)))

    def _share_with(self, *further: TreeStep) -> float:
        """How full the room would be."""
        return self._cost([*self._explorer.steps, *further]) / self._room

    def _add_if_it_fits(self, step: TreeStep, fullness: float) -> None:
        if self._share_with(step) <= fullness:
            self._explorer.add([step])

    def _further_columns(self, least_worth: float = 0) -> Iterator[TreeStep]:
        """Those that would tell something new beside the ones chosen by then."""
        for number, (worth, column) in enumerate(self.table.candidates[:_MOST_TRIED_COLUMNS]):
            chosen = self._chosen_columns()
            if len(chosen) >= _MOST_COLUMNS or worth < least_worth:
                return
            if column not in chosen and self.table.adds_to(column, chosen):
                yield TreeStep(self._path, "column", number)

    def _chosen_columns(self) -> list[RecordColumn]:
        tried = enumerate(self.table.candidates[:_MOST_TRIED_COLUMNS])
        return [each for number, (_, each) in tried if TreeStep(self._path, "column", number) in self._explorer.steps]
