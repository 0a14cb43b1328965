"""Recognising a table by its header and first rows, and splitting its rows into cells."""

import re
from typing import NamedTuple

_TRIED_BYTES = 20_000
_TRIED_ROWS = 40
_LEAST_ROWS = 5
_MOST_TITLE_LINES = 3
_AGREEING_SHARE = 0.8
_LONGEST_NAME = 60
_RULE = r"[-=+|:\s\u2500-\u257f]{3,}"
_QUOTED_CELL = r'"(?:[^"]|"")*+"'
_SEPARATORS = ("\t", ",", ";", "|", "\u2502", "  ", " ")


class TableForm(NamedTuple):
    header: int
    """The index of the line that names the columns."""
    first_row: int
    separator: str
    columns: int

    def cells(self, row: str) -> list[str]:
        return _cells(row, self.separator, self.columns)


def table_header(text: str) -> tuple[int, str] | None:
    """The index and text of the line that names the columns, if `text` begins like a table."""
    form = table_form(text)
    return form and (form.header, text[:_TRIED_BYTES].removeprefix("\ufeff").split("\n")[form.header].rstrip("\r"))


def table_form(text: str) -> TableForm | None:
    lines = text[:_TRIED_BYTES].removeprefix("\ufeff").split("\n")[:-1][:_TRIED_ROWS]
    for header, line in enumerate(lines[: _MOST_TITLE_LINES + 1]):
        rows = [index for index in range(header + 1, len(lines)) if not _is_ruled_or_blank(lines[index])]
        if len(rows) < _LEAST_ROWS:
            return None
        for separator in (separator for separator in _SEPARATORS if separator in line):
            names = _cells(line, separator, 0)
            form = TableForm(header, rows[0], separator, len(names))
            is_ruled = bool(re.fullmatch(_RULE, lines[header + 1]))
            if _are_names(names, separator, is_ruled) and _agree(form, names, [lines[index] for index in rows]):
                return form
    return None


def _is_ruled_or_blank(line: str) -> bool:
    return not line.strip(" \t\r,;") or bool(re.fullmatch(_RULE, line))


def _cells(row: str, separator: str, columns: int) -> list[str]:
    if separator == " ":  # The last column, such as a command line, may hold spaces.
        return row.split(None, columns - 1)
    if separator == "  ":
        return re.split(r" {2,}", row.strip())
    if '"' in row:
        row = re.sub(_QUOTED_CELL, lambda cell: cell[0][1:-1].replace(separator, " "), row)
    return list(map(str.strip, row.split(separator)))


def _are_names(cells: list[str], separator: str, is_ruled: bool) -> bool:
    names = [cell for cell in cells if cell]
    if len(names) < 2 or len(set(names)) < len(names) or max(map(len, names)) > _LONGEST_NAME:
        return False
    if separator.isspace() and separator != "\t" and not is_ruled:  # Any sentence has spaces.
        are_titles = all(name[0].isupper() for name in names) or (len(names) > 2 and all(map(str.isidentifier, names)))
        return all(name.isupper() for name in names) or (separator == "  " and are_titles)
    words = [name for name in names if re.fullmatch(r"[#%]?[^\W\d][\w .%/()#$-]*|#", name)]
    return len(words) > len(names) * 0.6 or (len(names) > 3 and names[0] in words and names[-1].isdigit())


def _agree(form: TableForm, names: list[str], rows: list[str]) -> bool:
    """Whether the rows have the header's columns, and the header is not just one more of them."""
    split = [form.cells(row) for row in rows]
    leeway = 1 if form.separator == "  " else 0  # A blank cell leaves no trace between spaces.
    agreeing = [cells for cells in split if form.columns - leeway <= len(cells) <= form.columns and len(cells) > 1]
    if len(agreeing) < len(rows) * _AGREEING_SHARE:
        return False

    def shapes(cells: list[str]) -> list[str]:
        return [re.sub(r"[0-9]+", "0", cell) for cell in cells]

    header = shapes(names)
    return not any(
        name and name == cell
        for cells in agreeing
        for name, cell in zip(header, shapes(cells), strict=False)
        if name != "0"
    )
