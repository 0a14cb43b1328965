"""A terminal's output as the text that a person would see."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, final

from ..._base.constants import DEFAULT_SIZE
from .emulator import CellRow, Emulator

# FOLDED: The escape codes of a terminal, and which of them change its text.

_LONGEST_COLOUR = 64
_LONGEST_STRING = 1 << 16
_STRING = rf"[\]PX^_][^\x07\x1b\n]{{0,{_LONGEST_STRING}}}+"
"""A title, a link or a picture, up to its terminator."""
_ANY = rf"\[[0-?]{{0,64}}+[ -/]{{0,4}}+[@-~]|{_STRING}(?:\x07|\x1b\\)|[ -/]{{0,2}}[0-Z\\^-~]"
_OBEYED = (
    r"\[(?:[0-9]{0,4}[@A-GLMPSTX`abde]|[0-2]?[JK]|[0-9]{0,4}(?:;[0-9]{0,4})?[Hfr]|[su]|(?:4|\?[0-9;]{1,40})[hl])"
    r"|[78DEMc]|\([0B]"
)

_IGNORED = re.compile(rf"\x1b(?!{_OBEYED})(?:{_ANY})?")
_SILENT_CONTROLS = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f\x7f-\x9f]")
_UNFINISHED = re.compile(rf"(?:\x1b(?:\[[0-?]{{0,64}}[ -/]{{0,4}}|{_STRING}\x1b?|[ -/]{{0,2}}))\Z")
_NO_COLOUR = re.compile(r"\x1b(?!\[[0-9;]*[mK])")
_LONE_RETURN = re.compile(r"\r(?!\r?\n|\Z)")
_MODE_SWITCH = re.compile(rb"\x1b\[\?(1|47|1047|1049)[hl]")


def obeyed_part(text: str) -> str:
    """Without colours, titles and all else that leaves the text as it is. The emulator would trip over some of it."""
    return _SILENT_CONTROLS.sub("", _IGNORED.sub("", text))


def split_unfinished(text: str) -> tuple[str, str]:
    """The text up to a code that has not ended yet, and the beginning of that code."""
    last = text.rfind("\x1b", 0, -1)
    found = _UNFINISHED.search(text, max(last, 0)) if "\x1b" in text else None
    return (text[: found.start()], found[0]) if found else (text, "")


def outside_codes(text: str, position: int) -> int:
    """That position or, if it is inside a colour code, the start of the code."""
    before = text[max(0, position - _LONGEST_COLOUR) : position]
    return position - len(split_unfinished(before)[1])


def is_plain(text: str) -> bool:
    """Whether it only adds text, in any colour, and never goes back over any."""
    if "\b" in text or ("\r" in text and _LONE_RETURN.search(text)):
        return False
    return "\x1b" not in text or not _NO_COLOUR.search(text)


def mode_switches(data: bytes) -> bytes:
    """The last code that sets each of the modes which outlast any amount of drawing."""
    switches = _MODE_SWITCH.finditer(data) if b"?" in data else ()
    return b"".join({found[1]: found[0] for found in switches}.values())


# FOLDED: A terminal's output as the text that a person would see.

_SIZE_WITHOUT_A_TERMINAL = (1000, 200)
"""A program that writes to a pipe was told no size, so it expects neither wrapping nor a top edge."""
_STEP = 1 << 12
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
        """Whether it has more than that."""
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
        self._emulator = Emulator(*size, is_terminal)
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
        steps = (self._decode(data[start : start + _STEP]) for start in range(0, len(data), _STEP))
        for are_plain, texts in itertools.groupby(steps, is_plain):
            for text in ["".join(texts)] if are_plain else texts:
                undrawn, self._undrawn = self._undrawn + text, ""
                scrolled += self._pass_by(undrawn) if are_plain else self._emulate(undrawn)
        return scrolled

    def skip(self, data: bytes) -> None:
        """Take output that is not worth drawing. Only its changes of mode are followed."""
        self._decoder.reset()
        self._unfinished_code = ""
        self._up_to_date().feed(mode_switches(data).decode())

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
    def _cursor_cell(self) -> tuple[CellRow, int]:
        return self._emulator.buffer[self._emulator.cursor.y], self._emulator.cursor.x

    def _up_to_date(self) -> Emulator:
        undrawn, self._undrawn = self._undrawn, ""
        self._emulator.feed(obeyed_part(undrawn))
        return self._emulator

    def _decode(self, data: bytes) -> str:
        text, self._unfinished_code = split_unfinished(self._unfinished_code + self._decoder.decode(data))
        return text

    def _emulate(self, text: str) -> list[ScreenText]:
        text = obeyed_part(text)
        self.work += len(text) + sum(text.count(control) * work for control, work in _WORK_OF_CONTROLS.items())
        self._emulator.feed(text)
        rows = self._emulator.scrolled_off
        held = sum(1 for _ in itertools.takewhile(lambda row: row.is_continued, reversed(rows)))
        done = len(rows) - (held if held < _LONGEST_HELD_ROWS else 0)  # A line waits for its last row.
        self._emulator.scrolled_off = rows[done:]
        return _lines(rows[:done])

    def _pass_by(self, text: str) -> list[ScreenText]:
        """Emulate only the first line of plain text, and hold as much of its end as stays on the screen."""
        emulator = self._emulator
        first = outside_codes(text, min(text.find("\n") + 1 or len(text), _STEP))
        kept = text[-emulator.columns * emulator.lines :].split("\n")[-emulator.lines :]
        last = outside_codes(text, len(text) - len("\n".join(kept)))
        if last - first < _STEP or self.is_full_screen or emulator.margins:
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


def _used_rows(rows: Mapping[int, CellRow], cursor_y: int = 0) -> list[CellRow]:
    """Down to the last that has text, or to the one above the cursor."""
    count = max([cursor_y, *(y + 1 for y, row in rows.items() if row.text().strip())])
    return [rows.get(y, CellRow()) for y in range(count)]


def _lines(rows: Iterable[CellRow], cursor_cell: tuple[CellRow | None, int] = (None, 0)) -> list[ScreenText]:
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
