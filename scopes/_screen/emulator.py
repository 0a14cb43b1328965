"""pyte's emulator, with what it lacks: a scrollback, the alternate screen, and the codes that xterm has added.

It keeps no colours. That lets it draw and erase a run of cells at once, where pyte would take each in turn.
"""

# pyte's types do not allow for rows, or tables of codes, that are a subclass's own.
# pyright: reportIncompatibleVariableOverride=false

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from typing import Any, ClassVar

import pyte
from pyte import charsets
from pyte.screens import Char, StaticDefaultDict
from wcwidth import wcwidth

# FOLDED: A row of the emulator's cells, and the text in it.

BLANK = Char(" ")
FILLER = Char("")
"""The further columns of a wide character or a tab."""


class CellRow(StaticDefaultDict[int, Char]):
    def __init__(self) -> None:
        self.default = BLANK
        self.is_continued = False
        """Whether its line was too long, and goes on in the next row."""
        self.seen = ""
        """Its text when it was last looked at, unless any of that has been drawn over since."""

    def text(self, least_columns: int = 0) -> str:
        columns = range(max(max(self, default=-1) + 1, least_columns))
        return "".join(map(operator.attrgetter("data"), map(self.__getitem__, columns)))


def cells_of(text: str) -> list[Char]:
    """One for each column that the text takes. A mark with no width of its own joins the character before it."""
    if text.isascii() or all(_width(character) == 1 for character in set(text)):
        return list(map(_cell, text))
    cells: list[Char] = []
    for character in text:
        if _width(character) == 0 and cells:
            cells[-1] = Char(cells[-1].data + character)
        else:
            cells += [_cell(character), FILLER] if _width(character) == 2 else [_cell(character)]
    return cells


_cell = functools.lru_cache(maxsize=4096)(Char)
_width = functools.lru_cache(maxsize=4096)(wcwidth)


# FOLDED: pyte's emulator, with what it lacks: a scrollback, the alternate screen, and the codes that xterm has added.

_ALTERNATE_SCREEN_MODES = {47, 1047, 1049}
_CURSOR_KEYS_MODE = 1
_INSERT_MODE = 4
_WRAP_MODE = 7
_TAB_COLUMNS = 8


class Emulator(pyte.Screen):
    def __init__(self, columns: int, rows: int, is_terminal: bool) -> None:
        self.scrolled_off: list[CellRow] = []
        self.hidden_rows: dict[int, CellRow] | None = None
        """Those of the main screen, while a full-screen program has the alternate one."""
        self.last_full_screen: dict[int, CellRow] = {}
        self.has_application_keys = False
        self._is_terminal = is_terminal
        self._last_drawn = ""
        self._hidden_cursor = 0, 0
        super().__init__(columns, rows)
        self.buffer: dict[int, CellRow] = defaultdict(CellRow)
        self._parser = _CodeParser(self)
        self._parser.use_utf8 = False  # It is given text. In UTF-8 mode it would ignore the line-drawing set.

    def feed(self, text: str) -> None:
        """`text` may have only the codes that `obeyed_part` leaves."""
        self._parser.feed(text)

    def draw(self, data: str) -> None:
        if self.g0_charset is charsets.VT100_MAP:
            data = data.translate(self.g0_charset)
        self._last_drawn = data[-1:]
        cursor, cells, done = self.cursor, cells_of(data), 0
        while done < len(cells):
            if cursor.x >= self.columns:
                self._wrap()
            row, part = self.buffer[cursor.y], cells[done : done + self.columns - cursor.x]
            if cursor.x in row:
                row.seen = ""
            if self._inserts:
                self.insert_characters(len(part))
            row.update(enumerate(part, cursor.x))
            cursor.x += len(part)
            done += len(part)

    def repeat(self, count: int = 1) -> None:
        self.draw(self._last_drawn * min(count or 1, self.columns))

    def tab(self) -> None:
        """A tab at the end of a line stays a tab, since in a Makefile or a table it is more than white space."""
        row, start = self.buffer[self.cursor.y], self.cursor.x
        end = start - start % _TAB_COLUMNS + _TAB_COLUMNS
        if end < self.columns and len(row) == start and start not in row and self.hidden_rows is None:
            row.update(dict.fromkeys(range(start, end), FILLER) | {start: FILLER._replace(data="\t")})
        self.cursor.x = max(start, min(end, self.columns - 1))

    def linefeed(self) -> None:
        """A terminal's driver puts a carriage return first. Only a full-screen program means to do without."""
        self.index()
        if not (self._is_terminal and self.hidden_rows is not None):
            self.carriage_return()

    def index(self) -> None:
        top, bottom = self.margins or (0, self.lines - 1)
        if self.cursor.y != bottom:
            self.cursor_down()
            return
        rows = list(map(self.buffer.__getitem__, range(top, bottom + 1)))
        self.buffer.update(enumerate([*rows[1:], CellRow()], top))
        if top == 0 and self.hidden_rows is None:
            self.scrolled_off.append(rows[0])

    def scroll_up(self, count: int = 1) -> None:
        _, bottom = self.margins or (0, self.lines - 1)
        y, self.cursor.y = self.cursor.y, bottom
        for _ in range(min(count or 1, self.lines)):
            self.index()
        self.cursor.y = y

    def scroll_down(self, count: int = 1) -> None:
        top, _ = self.margins or (0, self.lines - 1)
        y, self.cursor.y = self.cursor.y, top
        for _ in range(min(count or 1, self.lines)):
            self.reverse_index()
        self.cursor.y = y

    def delete_lines(self, count: int | None = None) -> None:
        for y in range(self.cursor.y, self.lines):  # pyte would not move a row up that was never drawn on.
            self.buffer.setdefault(y, CellRow())
        super().delete_lines(count)

    def erase_in_line(self, how: int = 0, private: bool = False) -> None:
        row, x = self.buffer[self.cursor.y], self.cursor.x
        if how == 2 or (how == 0 and x == 0):
            del self.buffer[self.cursor.y]
        elif x < self.columns or how == 1:
            for column in [column for column in row if (column <= x if how == 1 else column >= x)]:
                del row[column]
            row.is_continued &= how == 1

    def erase_in_display(self, how: int = 0, *args: Any, **kwargs: Any) -> None:
        for y in [y for y in self.buffer if how == 2 or (y < self.cursor.y if how == 1 else y > self.cursor.y)]:
            del self.buffer[y]
        self.erase_in_line(how)

    def save_cursor(self, *_: int) -> None:
        self.savepoints.clear()  # A terminal has one, which can be restored many times. pyte has a stack.
        super().save_cursor()

    def restore_cursor(self, *_: int) -> None:
        if self.savepoints:
            super().restore_cursor()
            self.save_cursor()

    def set_mode(self, *modes: int, **kwargs: Any) -> None:
        self._switch(modes, on=True, is_private=bool(kwargs))

    def reset_mode(self, *modes: int, **kwargs: Any) -> None:
        self._switch(modes, on=False, is_private=bool(kwargs))

    def reset(self) -> None:
        self.hidden_rows, self.has_application_keys = None, False
        self._inserts, self._wraps = False, True
        super().reset()

    def _switch(self, numbers: tuple[int, ...], on: bool, is_private: bool) -> None:
        if not is_private:  # pyte itself sets others this way, when it restores the cursor.
            self._inserts = on if _INSERT_MODE in numbers else self._inserts
            return
        if _WRAP_MODE in numbers:
            self._wraps = on
        if _CURSOR_KEYS_MODE in numbers:
            self.has_application_keys = on
        if not _ALTERNATE_SCREEN_MODES.intersection(numbers):
            return
        if on and self.hidden_rows is None:
            self.hidden_rows, self.buffer = self.buffer, defaultdict(CellRow)
            self._hidden_cursor = self.cursor.x, self.cursor.y
        elif not on and self.hidden_rows is not None:
            self.last_full_screen, self.buffer, self.hidden_rows = self.buffer, self.hidden_rows, None
            self.cursor.x, self.cursor.y = self._hidden_cursor

    def _wrap(self) -> None:
        if not self._wraps:
            self.cursor.x = self.columns - 1
            return
        # A full-screen program wraps to get to its next row, and not to continue a line.
        self.buffer[self.cursor.y].is_continued = self.hidden_rows is None
        self.carriage_return()
        self.index()


class _CodeParser(pyte.Stream):
    csi: ClassVar[dict[str, str]] = pyte.Stream.csi | {
        "S": "scroll_up",
        "T": "scroll_down",
        "b": "repeat",
        "s": "save_cursor",
        "u": "restore_cursor",
        "`": "cursor_to_column",
    }
