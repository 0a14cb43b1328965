"""Redrawn output as its scrollback and its final screen, in bounded time.

The rules:

1. The same bytes give the same text, so that an excerpt and `read --clean` number its lines alike. That is why they
   are read in blocks at fixed offsets, and why the kind of screen is told from the bytes.
2. What came before the screen and its scrollback were last wiped is not drawn at all.
3. Drawing has an allowance. After that, blocks that redraw are skipped until the end is near. Their likely errors are
   kept, below a marker.
4. Skipping begins and ends where a frame does, so that the cursor is in the same place when drawing goes on.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, final

from ..._base.text import to_text
from ...scopes._screen import Screen, ScreenText
from .._values.terminal import MOVE, clean_terminal
from .word_search import ErrorSearch, RawBlock

if TYPE_CHECKING:
    from .._values.pattern import Pattern

WORK_ALLOWED = 10_000_000
_BLOCK = 1 << 18
_BYTES_SEARCHED_FOR_A_WIPE = 8 << 20
_WIPES = (b"\x1bc", b"\x1b[2J\x1b[3J", b"\x1b[2J\x1b[H\x1b[3J", b"\x1b[3J\x1b[2J", b"\x1b[3J\x1b[H\x1b[2J")
_REDRAWS = rb"\x1b\[[0-9;]*[ADFGHJfd]|\x1b[8M]|\r[^\r\n]|\x08"
_REWIND = rb"(?:\r|\x1b\[[0-9;]*[AFGHJK])+"
_FRAME_BYTES = 1 << 15
_LONGEST_KEPT_LINE = 1000


@final
class Rendering:
    """Draws a stream of any size on a `Screen`, one range after another."""

    def __init__(
        self, read: Callable[[int, int], bytes], *, is_terminal: bool | None = None, keep: Pattern | None = None
    ) -> None:
        """`read` gives the bytes that are kept from one offset up to another.

        By default, the stream's beginning tells whether it was written to a terminal. Where redraws are skipped, the
        first line that matches `keep` stays.
        """
        self.screen = Screen(is_terminal=_is_from_a_terminal(read(0, _BLOCK)) if is_terminal is None else is_terminal)
        self.skipped = 0
        """How many bytes of redraws there was no time for."""
        self.wiped = 0
        """The offset of the last wipe, before which nothing is drawn."""
        self._read = read
        self._keep = keep
        self._errors = ErrorSearch()

    def whole(self, size: int) -> Iterator[str]:
        """The text of the first `size` bytes. A full-screen program that has left nothing gives its last screen."""
        is_blank = True
        for part in self.to_the_end(0, size):
            is_blank = is_blank and not part.text.strip()
            yield part.text
        if is_blank:
            yield from (line.text for line in self.screen.last_full_screen())

    def to_the_end(self, start: int, end: int) -> Iterator[ScreenText]:
        """What scrolls off while this range is drawn, and then the lines that are left on the screen."""
        yield from self.advance(start, end)
        yield from self.screen.hidden()
        yield from self.screen.visible()

    def advance(self, start: int, end: int) -> Iterator[ScreenText]:
        """Draw this range, and give what scrolls off the screen."""
        screen, earlier_work = self.screen, self.screen.work
        wipe = self._last_wipe(start, end)
        if wipe > start:
            self.wiped = wipe
            screen.skip(self._read(max(start, wipe - _BLOCK), wipe))
            yield from screen.feed(b"\x1b[H")  # Often the code before a wipe does that.
        skipped_from: int | None = None
        kept: list[str] = []
        for offset in range(wipe, end, _BLOCK):
            if not (data := self._read(offset, min(offset + _BLOCK, end))):
                continue  # The store has lost it, which the notice says.
            skips = offset + 2 * _BLOCK < end and _is_too_costly(data, screen.work - earlier_work)
            if skips and skipped_from is None:
                frame = _frame_start(data)
                yield from screen.feed(data[:frame])
                skipped_from, data = offset + frame, data[frame:]
            elif not skips and skipped_from is not None:
                frame = _frame_start(data)
                yield self._in_place_of(skipped_from, offset + frame, kept + self._skip(data[:frame]))
                skipped_from, data, kept = None, data[frame:], []
            if skips:
                kept += self._skip(data)
            else:
                yield from screen.feed(data)
        if skipped_from is not None:
            yield self._in_place_of(skipped_from, end, kept)

    def _last_wipe(self, start: int, end: int) -> int:
        least = max(start, end - _BYTES_SEARCHED_FOR_A_WIPE)
        for offset in reversed(range(least, end, _BLOCK)):
            data = self._read(offset, min(offset + _BLOCK + max(map(len, _WIPES)), end))
            if b"\x1b" in data and (found := max(map(data.rfind, _WIPES))) >= 0:
                return offset + found
        return start

    def _skip(self, data: bytes) -> list[str]:
        """The lines of it that are worth keeping."""
        self.screen.skip(data)
        data = re.sub(MOVE.encode(), b"\n", data) if self._keep else data
        positions = sorted(self._errors.positions(RawBlock(data)))
        lines = [_line_around(data, position) for position in positions]
        if self._keep and (found := next(self._keep.matching_raw_lines(data.replace(b"\r", b"\n")), None)):
            lines.append(clean_terminal(to_text(re.split(rb"[\r\n]", data)[found[0]]), keep_stamps=True))
            self._keep = None
        return lines

    def _in_place_of(self, start: int, end: int, kept: list[str]) -> ScreenText:
        self.skipped += end - start
        marker = f"[... bytes {start}-{end - 1} redraw too much to be drawn{', but have these lines' if kept else ''}]"
        return ScreenText("".join(f"{line}\n" for line in (marker, *dict.fromkeys(kept))))


def _is_too_costly(block: bytes, work_done: int) -> bool:
    """Plain lines cost little, except on the screen of a full-screen program. So they have a second allowance."""
    return work_done > 2 * WORK_ALLOWED or (work_done > WORK_ALLOWED and bool(re.search(_REDRAWS, block)))


def _is_from_a_terminal(beginning: bytes) -> bool:
    """A terminal's driver ends lines with CR LF. A full-screen program may have none, but it sets margins."""
    return b"\r\n" in beginning or b"\n" not in beginning or bool(re.search(rb"\x1b\[[0-9]+;[0-9]+r", beginning))


def _frame_start(data: bytes) -> int:
    """The offset of the first of the codes that take the cursor furthest up."""

    def height(rewind: re.Match[bytes]) -> float:
        if re.search(rb"\[(?:1;1)?H", rewind[0]):
            return float("inf")
        return sum(int(count or 1) for count in re.findall(rb"\[([0-9]{0,4})[AF]", rewind[0]))

    highest = max(re.finditer(_REWIND, data[:_FRAME_BYTES]), key=height, default=None)
    return highest.start() if highest else 0


def _line_around(data: bytes, position: int) -> str:
    before, after = data[max(0, position - _LONGEST_KEPT_LINE) : position], data[position:][:_LONGEST_KEPT_LINE]
    line_end = rb"[\r\n]|" + MOVE.encode()
    return clean_terminal(to_text(re.split(line_end, before)[-1] + re.split(line_end, after)[0]), keep_stamps=True)
