"""Showing a table: its header, its first rows, and the rows that are unlike the rest."""

import itertools

from ..._base.quick_typing import NamedTuple
from .._analysis.tables import TableForm, TableRow, table_form
from .._analysis.transcript import Transcript
from .._analysis.unusual import BATCH_ROWS, Oddity, odd_rows, oddest_first
from .sheet import Sheet
from .taking import first_unseen, take_asked_for, take_each

_FIRST_ROWS = 5
_LAST_LINES = 2
_ODD_SHARE = 0.6
_MOST_UNUSUAL_SHARE = 0.2
"""With many columns, most rows may be odd in one. Their count would then say nothing."""
_MOST_COLUMNS = 60
_MOST_STRAY_SHARE = 0.02
_LINES_OF_A_FOOTER = 5


class TableView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return isinstance(transcript.parsed, _ParsedTable)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        table, lines, floor = transcript.parsed, range(len(transcript)), sheet.left - share
        assert isinstance(table, _ParsedTable)
        sheet.set_headings(transcript, table.row_starts)
        sheet.take_run(transcript, lines[: table.form.header + 1], share / 3, width=2000)
        take_each(sheet, transcript, itertools.chain(*table.odd[:1]), share / 2)
        sheet.take_run(transcript, lines[: table.form.first_row + _FIRST_ROWS], min(share / 4, sheet.left - floor))
        sheet.take_run(transcript, lines[: -_LAST_LINES - 1 : -1], share / 8, partly=False)
        take_asked_for(sheet, transcript, (sheet.left - floor) / 2)
        take_each(sheet, transcript, itertools.chain(*table.odd), (sheet.left - floor) * _ODD_SHARE)
        if len(table.odd) <= len(lines) * _MOST_UNUSUAL_SHARE:
            sheet.landmarks[transcript] = "unusual row", [row.start for row in table.odd]
        sheet.take_run(transcript, lines[first_unseen(sheet, transcript) :], sheet.left - floor, partly=False)


class _ParsedTable(NamedTuple):
    form: TableForm
    odd: list[range]
    """The lines of each unusual row, the oddest first."""
    row_starts: dict[int, int]
    """For each line that goes on with a quoted cell, the index of its row's first."""


def read_table(transcript: Transcript, command: str) -> _ParsedTable | None:
    """`None` unless the stream is one table from its header to its end, but for a few stray lines."""
    lines = transcript.lines
    if not (form := table_form(lines)):
        return None
    rows, strays, row_starts = form.rows(lines), 0, dict[int, int]()
    oddities: list[Oddity[int]] = []
    while batch := list(itertools.islice(rows, BATCH_ROWS)):
        for row in batch:
            row_starts |= dict.fromkeys(row.lines[1:], row.lines.start)
            if not form.holds(row):
                oddities.append(Oddity(row.lines.start, -1, turn=strays, sharers=1))
                strays += 1
                if strays > _LINES_OF_A_FOOTER + len(lines) * _MOST_STRAY_SHARE or form.successor(lines, row):
                    return None
        oddities += odd_rows([row.lines.start for row in batch], _columns(batch))
    ends = {start: index + 1 for index, start in row_starts.items()}
    odd = [range(each.row, ends.get(each.row, each.row + 1)) for each in oddest_first(oddities)]
    return _ParsedTable(form, odd, row_starts)


def _columns(rows: list[TableRow]) -> dict[int, tuple[str, ...]]:
    return dict(enumerate(itertools.zip_longest(*(row.cells[:_MOST_COLUMNS] for row in rows), fillvalue="")))
