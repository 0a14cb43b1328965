"""A terminal's output as the text that a person would see. Nothing here does I/O."""

# pyte's types do not allow for rows, or tables of codes, that are a subclass's own.
# pyright: reportIncompatibleVariableOverride=false

from __future__ import annotations

import codecs
import functools
import itertools
import operator
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, final

import pyte
from pyte import charsets
from pyte.screens import Char, StaticDefaultDict
from wcwidth import wcwidth

from .._base.constants import DEFAULT_SIZE, ESCAPE_SEQUENCE, ESCAPE_STRING
from .._base.quick_typing import NamedTuple

_BLANK = Char(" ")
_FILLER = Char("")
"""The further columns of a wide character or a tab."""

_cell = functools.lru_cache(maxsize=4096)(Char)
_width = functools.lru_cache(maxsize=4096)(wcwidth)

_ALTERNATE_SCREEN_MODES = {47, 1047, 1049}
_CURSOR_KEYS_MODE = 1
_INSERT_MODE = 4
_WRAP_MODE = 7
_TAB_COLUMNS = 8

_LONGEST_COLOUR = 64
_ANY_CODE = rf"{ESCAPE_SEQUENCE}|[ -/]{{0,2}}[0-Z\\^-~]"
_OBEYED_CODE = (
    r"\[(?:[0-9]{0,4}[@A-GLMPSTX`abde]|[0-2]?[JK]|[0-9]{0,4}(?:;[0-9]{0,4})?[Hfr]|[su]|(?:4|\?[0-9;]{1,40})[hl])"
    r"|[78DEMc]|\([0B]"
)

_IGNORED = re.compile(rf"\x1b(?!{_OBEYED_CODE})(?:{_ANY_CODE})?")
_SILENT_CONTROLS = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f\x7f-\x9f]")
_UNFINISHED = re.compile(rf"(?:\x1b(?:\[[0-?]{{0,64}}[ -/]{{0,4}}|{ESCAPE_STRING}\x1b?|[ -/]{{0,2}}))\Z")
_NO_COLOUR = re.compile(r"\x1b(?!\[[0-9;]*[mK])")
_LONE_RETURN = re.compile(r"\r(?!\r?\n|\Z)")
_MODE_SWITCH = re.compile(rb"\x1b\[\?(1|47|1047|1049)[hl]")

_SIZE_WITHOUT_A_TERMINAL = (1000, 200)
"""A program that writes to a pipe was told no size, so it expects neither wrapping nor a top edge."""
_STEP_SIZE = 1 << 12
_LONGEST_HELD_ROWS = 500
_WORK_OF_CONTROLS = {"\x1b": 30, "\r": 15, "\b": 15, "\t": 15, "\n": 80}


@final
class ScreenText(NamedTuple):
    """Text that a `Screen` has shown: a line, or many lines in a row. The last may lack its newline."""

    text: str
    seen: int = 0
    """How many of its first characters were there at the last `mark_seen`, and have not been drawn again."""

    @property
    def is_new(self) -> bool:
        """Whether it has more than the characters that were seen."""
        return self.seen < len(self.text.removesuffix("\n"))


@final
class Screen:
    """A terminal emulator in bounded memory. Lines that it has wrapped are given whole.

    Long runs of plain lines go around the emulator, and so keep their colour codes and the CR before each newline.
    """

    def __init__(self, *, is_terminal: bool = True) -> None:
        """Without `is_terminal`, the program wrote to a pipe or a file, and the screen is very wide and high."""
        size = DEFAULT_SIZE if is_terminal else _SIZE_WITHOUT_A_TERMINAL
        self.work = 0
        """What emulating has cost so far, in characters drawn. A code or a new line counts as several."""
        self._emulator = _Emulator(*size, is_terminal)
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._unfinished_code = ""
        self._undrawn = ""
        """The end of a plain run. If more plain text follows, it will never need the emulator."""

    @property
    def cursor(self) -> tuple[int, int]:
        """Its column and row, counting from 0."""
        emulator = self._up_to_date()
        return min(emulator.cursor.x, emulator.columns - 1), emulator.cursor.y

    @property
    def cursor_line(self) -> int:
        """The index in `visible` of the line that has the cursor. If that is empty, it may be past the last."""
        emulator = self._up_to_date()
        above = [*emulator.scrolled_off, *map(emulator.buffer.__getitem__, range(emulator.cursor.y))]
        return sum(not row.is_continued for row in above)

    @property
    def has_application_keys(self) -> bool:
        """Whether the program has asked for the other codes of the arrow keys, as full-screen ones do."""
        return self._emulator.has_application_keys

    @property
    def is_full_screen(self) -> bool:
        """Whether a program has switched to the alternate screen."""
        return self._emulator.hidden_rows is not None

    def mode_codes(self) -> str:
        """The codes that put another screen in those two modes, if this one is in them."""
        return "\x1b[?1049h" * self.is_full_screen + "\x1b[?1h" * self.has_application_keys

    def feed(self, data: bytes) -> list[ScreenText]:
        """Take output, cut anywhere, and give what has scrolled off the top for good."""
        scrolled: list[ScreenText] = []
        steps = (self._decode(data[start : start + _STEP_SIZE]) for start in range(0, len(data), _STEP_SIZE))
        for are_plain, texts in itertools.groupby(steps, _is_plain):
            for text in ["".join(texts)] if are_plain else texts:
                undrawn, self._undrawn = self._undrawn + text, ""
                scrolled += self._bypass_emulator(undrawn) if are_plain else self._emulate(undrawn)
        return scrolled

    def skip(self, data: bytes) -> None:
        """Take output that is not worth drawing. Only its changes of mode are followed."""
        self._decoder.reset()
        self._unfinished_code = ""
        self._up_to_date().feed(_mode_switches(data).decode())

    def visible(self) -> list[ScreenText]:
        """The lines that are on the screen now, without the empty rows at its bottom."""
        emulator = self._up_to_date()
        return _lines(emulator.scrolled_off + _used_rows(emulator.buffer, emulator.cursor.y), self._cursor_cell)

    def hidden(self) -> list[ScreenText]:
        """The lines of the main screen, while a full-screen program covers it."""
        return _lines(_used_rows(self._emulator.hidden_rows or {}))

    def last_full_screen(self) -> list[ScreenText]:
        """The lines that a full-screen program showed just before it gave the screen back."""
        return _lines(_used_rows(self._emulator.last_full_screen))

    def mark_seen(self) -> None:
        """From now on, tell what is drawn from what is there already."""
        emulator, (cursor_row, column) = self._up_to_date(), self._cursor_cell
        for row in (*emulator.scrolled_off, *emulator.buffer.values(), *(emulator.hidden_rows or {}).values()):
            row.seen = row.text(column if row is cursor_row else 0)

    @property
    def _cursor_cell(self) -> tuple[_CellRow, int]:
        return self._emulator.buffer[self._emulator.cursor.y], self._emulator.cursor.x

    def _up_to_date(self) -> _Emulator:
        undrawn, self._undrawn = self._undrawn, ""
        self._emulator.feed(_obeyed_part(undrawn))
        return self._emulator

    def _decode(self, data: bytes) -> str:
        text, self._unfinished_code = _split_unfinished(self._unfinished_code + self._decoder.decode(data))
        return text

    def _emulate(self, text: str) -> list[ScreenText]:
        text = _obeyed_part(text)
        self.work += len(text) + sum(text.count(control) * work for control, work in _WORK_OF_CONTROLS.items())
        self._emulator.feed(text)
        rows = self._emulator.scrolled_off
        held = sum(1 for _ in itertools.takewhile(lambda row: row.is_continued, reversed(rows)))
        done = len(rows) - (held if held < _LONGEST_HELD_ROWS else 0)  # A line waits for its last row.
        self._emulator.scrolled_off = rows[done:]
        return _lines(rows[:done])

    def _bypass_emulator(self, text: str) -> list[ScreenText]:
        """Emulate only the first line of plain text, and hold as much of its end as stays on the screen."""
        emulator = self._emulator
        first = _outside_codes(text, min(text.find("\n") + 1 or len(text), _STEP_SIZE))
        kept = text[-emulator.columns * emulator.lines :].split("\n")[-emulator.lines :]
        last = _outside_codes(text, len(text) - len("\n".join(kept)))
        if last - first < _STEP_SIZE or self.is_full_screen or emulator.margins:
            return self._emulate(text)
        scrolled = self._emulate(text[:first])
        if any(row for y, row in emulator.buffer.items() if y >= emulator.cursor.y + (emulator.cursor.x > 0)):
            return scrolled + self._emulate(text[first:])  # It is being written over other text.
        scrolled += self.visible()
        emulator.scrolled_off = []
        emulator.erase_in_display(2)
        emulator.cursor_position()
        self._undrawn = text[last:]
        return [*scrolled, ScreenText(text[first:last])]


def _used_rows(rows: Mapping[int, _CellRow], cursor_y: int = 0) -> list[_CellRow]:
    """The rows down to the last that has text, or to the one above the cursor."""
    count = max([cursor_y, *(y + 1 for y, row in rows.items() if row.text().strip())])
    return [rows.get(y, _CellRow()) for y in range(count)]


def _lines(rows: Iterable[_CellRow], cursor_cell: tuple[_CellRow | None, int] = (None, 0)) -> list[ScreenText]:
    """The last line has no newline if the cursor is still in it, and keeps a prompt's space before the cursor."""
    cursor_row, column = cursor_cell
    lines: list[ScreenText] = []
    line, seen, row = "", 0, None
    for row in rows:
        text = row.text(column if row is cursor_row else 0)
        if seen == len(line) and text.startswith(row.seen):
            seen += len(row.seen)
        if row.is_continued:
            line += text
            continue
        line = (line + text).rstrip(" ")
        if row is cursor_row:
            line += " " * max(0, min(len(text), column) - len(text.rstrip(" ")))
        lines.append(ScreenText(f"{line}\n", min(seen, len(line))))
        line, seen = "", 0
    if line:
        lines.append(ScreenText(line, seen))
    elif row is cursor_row and column and lines:
        lines[-1] = lines[-1]._replace(text=lines[-1].text[:-1])
    return lines


def _obeyed_part(text: str) -> str:
    """Drop colours, titles and all other codes that leave the text as it is. The emulator would trip over some."""
    return _SILENT_CONTROLS.sub("", _IGNORED.sub("", text))


def _split_unfinished(text: str) -> tuple[str, str]:
    """The text up to a code that has not ended yet, and the beginning of that code."""
    last = text.rfind("\x1b", 0, -1)
    found = _UNFINISHED.search(text, max(last, 0)) if "\x1b" in text else None
    return (text[: found.start()], found[0]) if found else (text, "")


def _outside_codes(text: str, position: int) -> int:
    """That position or, if it is inside a colour code, the start of the code."""
    before = text[max(0, position - _LONGEST_COLOUR) : position]
    return position - len(_split_unfinished(before)[1])


def _is_plain(text: str) -> bool:
    """Whether it only adds text, in any colour, and never goes back over any."""
    if "\b" in text or ("\r" in text and _LONE_RETURN.search(text)):
        return False
    return "\x1b" not in text or not _NO_COLOUR.search(text)


def _mode_switches(data: bytes) -> bytes:
    """The last code that sets each of the modes which outlast any amount of drawing."""
    switches = _MODE_SWITCH.finditer(data) if b"?" in data else ()
    return b"".join({found[1]: found[0] for found in switches}.values())


class _Emulator(pyte.Screen):
    """pyte's emulator, with what it lacks: a scrollback, the alternate screen, and the codes that xterm has added.

    It keeps no colours. That lets it draw and erase a run of cells at once, where pyte would take each in turn.
    """

    def __init__(self, columns: int, rows: int, is_terminal: bool) -> None:
        self.scrolled_off: list[_CellRow] = []
        self.hidden_rows: dict[int, _CellRow] | None = None
        """Those of the main screen, while a full-screen program has the alternate one."""
        self.last_full_screen: dict[int, _CellRow] = {}
        self.has_application_keys = False
        self._is_terminal = is_terminal
        self._last_drawn = ""
        self._hidden_cursor = 0, 0
        super().__init__(columns, rows)
        self.buffer: dict[int, _CellRow] = defaultdict(_CellRow)
        self._parser = _CodeParser(self)
        self._parser.use_utf8 = False  # It is given text. In UTF-8 mode it would ignore the line-drawing set.

    def feed(self, text: str) -> None:
        """`text` may have only the codes that `_obeyed_part` leaves."""
        self._parser.feed(text)

    def draw(self, data: str) -> None:
        if self.g0_charset is charsets.VT100_MAP:
            data = data.translate(self.g0_charset)
        self._last_drawn = data[-1:]
        cursor, cells, done = self.cursor, _cells_of(data), 0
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
            row.update(dict.fromkeys(range(start, end), _FILLER) | {start: _FILLER._replace(data="\t")})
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
        self.buffer.update(enumerate([*rows[1:], _CellRow()], top))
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
            self.buffer.setdefault(y, _CellRow())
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
            self.hidden_rows, self.buffer = self.buffer, defaultdict(_CellRow)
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


class _CellRow(StaticDefaultDict[int, Char]):
    """A row of the emulator's cells."""

    def __init__(self) -> None:
        self.default = _BLANK
        self.is_continued = False
        """Whether its line was too long, and goes on in the next row."""
        self.seen = ""
        """Its text when it was last looked at, unless any of that has been drawn over since."""

    def text(self, least_columns: int = 0) -> str:
        columns = range(max(max(self, default=-1) + 1, least_columns))
        return "".join(map(operator.attrgetter("data"), map(self.__getitem__, columns)))


def _cells_of(text: str) -> list[Char]:
    """A cell for each column that the text takes. A mark with no width of its own joins the character before it."""
    if text.isascii() or all(_width(character) == 1 for character in set(text)):
        return list(map(_cell, text))
    cells: list[Char] = []
    for character in text:
        if _width(character) == 0 and cells:
            cells[-1] = Char(cells[-1].data + character)
        else:
            cells += [_cell(character), _FILLER] if _width(character) == 2 else [_cell(character)]
    return cells
