"""Showing a table: its header, its first rows, and the rows that are unlike the rest."""

import itertools

from .._excerpt.sheet import Sheet
from .._excerpt.tables import table_form
from .._excerpt.transcript import Transcript
from .taking import first_unseen, take_asked_for, take_each
from .unusual import odd_rows

_FIRST_ROWS = 5
_LAST_LINES = 2
_ODD_SHARE = 0.6
_MOST_COLUMNS = 60


class TableView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return transcript.kind == "table" and table_form(transcript.text) is not None

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        form, lines, floor = table_form(transcript.text), range(len(transcript)), sheet.left - share
        assert form
        sheet.take_run(transcript, lines[: form.header + 1], share / 3, width=2000)
        sheet.take_run(transcript, lines[: form.first_row + _FIRST_ROWS], share / 4)
        sheet.take_run(transcript, lines[: -_LAST_LINES - 1 : -1], share / 8, partly=False)
        take_asked_for(sheet, transcript, (sheet.left - floor) / 2)
        rows = [index for index in lines[form.first_row :] if transcript.lines[index].strip()]
        cells = itertools.zip_longest(*(form.cells(transcript.lines[index]) for index in rows), fillvalue="")
        odd = [rows[oddity.row] for oddity in odd_rows(dict(enumerate(itertools.islice(cells, _MOST_COLUMNS))))]
        take_each(sheet, transcript, odd, (sheet.left - floor) * _ODD_SHARE)
        sheet.landmarks[transcript] = "unusual row", odd
        sheet.take_run(transcript, lines[first_unseen(sheet, transcript) :], sheet.left - floor, partly=False)
