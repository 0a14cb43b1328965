"""Recognising a table by its header and first rows, splitting its rows into cells, and finding where it ends."""

import itertools
import re
from collections.abc import Iterator, Sequence

from ..._base.quick_typing import NamedTuple

DIGITS = re.compile("[0-9]+")

_TRIED_BYTES = 20_000
_TRIED_LINES = 40
_LEAST_ROWS = 5
_MOST_TITLE_LINES = 3
_AGREEING_SHARE = 0.8
_LONGEST_NAME = 60
_MOST_STRAYS = 500
_RULE = re.compile(r"[-=+|:\s\u2500-\u257f]{3,}")
_SEPARATORS = ("\t", ",", ";", "|", "\u2502", "  ", " ")


class TableRow(NamedTuple):
    lines: range
    """The indexes of its lines. A quoted cell may hold line breaks."""
    cells: list[str]


class TableForm(NamedTuple):
    header: int
    """The index of the line that names the columns."""
    first_row: int
    separator: str
    names: list[str]
    numeric: list[int]
    """The columns that have a digit in each of the first rows."""

    def rows(self, lines: Sequence[str]) -> Iterator[TableRow]:
        """Every row from its first on, whether or not they belong to it."""
        return _rows(lines, self.first_row, self.separator, len(self.names))

    def holds(self, row: TableRow) -> bool:
        """Whether the row has its columns, with numbers where it has numbers."""
        cells = row.cells
        if len(cells) != len(self.names):
            return _has_the_columns(cells, self.names, self.separator) and bool(DIGITS.search("".join(cells)))
        return not self.numeric or any(DIGITS.search(cells[column]) for column in self.numeric)

    def successor(self, lines: Sequence[str], row: TableRow) -> "TableForm | None":
        """The table that begins at this row, which it does not hold."""
        return None if row.cells == self.names else _form_at(lines, row.lines.start)


def table_header(text: str, *, distant_rows: str | None = None) -> tuple[int, str] | None:
    """The index and text of the line that names the columns, if `text` begins like a table.

    Any `distant_rows` must repeat its first rows but for their numbers, with words by which to know them.
    """
    lines = _first_lines(text)
    form = table_form(lines)
    if not form or (distant_rows is not None and not _repeat_its_rows(_first_lines(distant_rows), form, lines)):
        return None
    return form.header, lines[form.header]


def header_above(text: str, index: int) -> tuple[int, str] | None:
    """The index and text of the header of the table to which line `index` of `text` belongs, if that is certain.

    `text` must begin like a table, and should go on for some rows after that line.
    """
    lines = _lines(text)
    form, strays = table_form(lines), 0
    rows = form.rows(lines) if form else iter(())
    while form and (row := next(rows, None)) and strays < _MOST_STRAYS:
        is_held = form.holds(row)
        if not is_held and (following := form.successor(lines, row)):
            form, rows = following, following.rows(lines)
        elif row.lines.stop > index:
            next_rows = list(itertools.islice(rows, _LEAST_ROWS))
            goes_on = sum(map(form.holds, next_rows)) * 2 >= len(next_rows)
            is_its_row = is_held and goes_on and row.lines.start >= index > form.header
            return (form.header, lines[form.header]) if is_its_row else None
        strays += not is_held
    return None


def begins_like_a_table(text: str) -> bool:
    return table_form(_first_lines(text)) is not None


def table_form(lines: Sequence[str]) -> TableForm | None:
    return next(filter(None, (_form_at(lines, header) for header in range(_MOST_TITLE_LINES + 1))), None)


def mask_numbers(text: str) -> str:
    """With one zero for each number."""
    return DIGITS.sub("0", text)


def _repeat_its_rows(distant: Sequence[str], form: TableForm, lines: Sequence[str]) -> bool:
    if header_above("\n".join(lines), len(lines) - 1) != (form.header, lines[form.header]):
        return False  # The table has ended already.
    known = {column for row in form.rows(lines) for column in enumerate(map(mask_numbers, row.cells))}
    rows = [row.cells for row in _rows(distant[:_TRIED_LINES], 0, form.separator, len(form.names))]
    found = {column for cells in rows for column in enumerate(map(mask_numbers, cells))}
    has_words = any(letter.isalpha() for _, shape in found for letter in shape)
    return has_words and found <= known and all(len(cells) == len(form.names) for cells in rows)


def _first_lines(text: str) -> list[str]:
    return _lines(text[:_TRIED_BYTES])[:-1]


def _lines(text: str) -> list[str]:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")


def _form_at(lines: Sequence[str], header: int) -> TableForm | None:
    tried = lines[header : header + _TRIED_LINES]
    if len(tried) <= _LEAST_ROWS or _is_ruled_or_blank(tried[0]) or len(tried[0]) > _TRIED_BYTES:
        return None
    for separator in (separator for separator in _SEPARATORS if separator in tried[0]):
        names = next(_rows(tried[:1], 0, separator, 0)).cells
        if not _are_names(names, separator, is_ruled=bool(_RULE.fullmatch(tried[1]))):
            continue
        rows = list(_rows(tried, 1, separator, len(names)))
        agreeing = [row.cells for row in rows if _has_the_columns(row.cells, names, separator)]
        if len(agreeing) >= max(_LEAST_ROWS, len(rows) * _AGREEING_SHARE) and not _is_one_of(names, agreeing):
            whole = [cells for cells in agreeing if len(cells) == len(names)]
            numeric = [at for at, cells in enumerate(zip(*whole, strict=True)) if all(map(DIGITS.search, cells))]
            return TableForm(header, header + rows[0].lines.start, separator, names, numeric)
    return None


def _rows(lines: Sequence[str], start: int, separator: str, columns: int) -> Iterator[TableRow]:
    """Blank lines and rules are left out."""
    if separator in (" ", "  "):
        for index in range(start, len(lines)):
            if not _is_ruled_or_blank(line := lines[index]):
                # Between single spaces, the last column, such as a command line, may hold spaces.
                cells = line.split(None, columns - 1) if separator == " " else re.split(r" {2,}", line.strip())
                yield TableRow(range(index, index + 1), cells)
        return
    import csv  # Not at the top: every page of a log is tried as a table.

    quoting = csv.QUOTE_MINIMAL if separator in ",;\t" else csv.QUOTE_NONE
    reader = csv.reader(map(lines.__getitem__, range(start, len(lines))), delimiter=separator, quoting=quoting)
    while (first := start + reader.line_num) < len(lines):
        try:
            cells = list(map(str.strip, next(reader)))
        except csv.Error:  # A cell is too long, or has a carriage return in it.
            cells = []
        if not _is_ruled_or_blank(lines[first]):
            yield TableRow(range(first, start + reader.line_num), cells)


def _is_ruled_or_blank(line: str) -> bool:
    return not line.strip(" \t\r,;") or bool(_RULE.fullmatch(line))


def _are_names(cells: list[str], separator: str, is_ruled: bool) -> bool:
    names = [cell for cell in cells if cell]
    if len(names) < 2 or len(set(names)) < len(names) or max(map(len, names)) > _LONGEST_NAME:
        return False
    if separator.isspace() and separator != "\t" and not is_ruled:  # Any sentence has spaces.
        are_titles = all(name[0].isupper() for name in names) or (len(names) > 2 and all(map(str.isidentifier, names)))
        return all(name.isupper() for name in names) or (separator == "  " and are_titles)
    words = [name for name in names if re.fullmatch(r"[#%]?[^\W\d][\w .%/()#$-]*|#", name)]
    return len(words) > len(names) * 0.6 or (len(names) > 3 and names[0] in words and names[-1].isdigit())


def _has_the_columns(cells: list[str], names: list[str], separator: str) -> bool:
    leeway = 1 if separator == "  " else 0  # A blank cell leaves no trace between spaces.
    return len(names) - leeway <= len(cells) <= len(names) and len(cells) > 1


def _is_one_of(names: list[str], rows: list[list[str]]) -> bool:
    """Whether the header is just one more row: a cell of it has the same words as one below it."""
    header = list(map(mask_numbers, names))
    return any(
        name and name == cell
        for cells in rows
        for name, cell in zip(header, map(mask_numbers, cells), strict=False)
        if name != "0"
    )
