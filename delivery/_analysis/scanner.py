"""Keeping a bounded sample of a stream as it passes, so that an excerpt needs no second pass and no disk.

The rules:

1. A stream of up to `WHOLE_BYTES` and `WHOLE_LINES` is kept whole. A large budget raises both, and so does
   a beginning that looks like data, whose view counts its parts and spends little on each.
2. Of a longer one, the sample has the head, the tail, and a window around some lines in between.
3. A line gets a window if it matches `--focus`, or if it is picked as an error, a warning, a total or an odd line.
4. Each of those searches has an allowance of windows. Once all are used up, only the tail is still looked at.
5. The stream is searched in blocks at fixed offsets. So the sample depends on the bytes alone, and not on how they
   were split into chunks.
6. The buffer holds the bytes from `_offset` on: a little before `_scanned`, the block that comes next, and the tail.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ..._base.errors import UsageError
from ..._base.quick_typing import NamedTuple
from ..._base.text import Stream, count_lines, count_newlines, to_text
from .._values.budget import Budget
from .._values.segment import StreamPart
from .._values.terminal import without_colours

if TYPE_CHECKING:
    from .._values.pattern import Pattern
    from .window_search import WindowSearch

WHOLE_BYTES = 2 << 20
WHOLE_LINES = 40_000
_MAX_FOCUS_WINDOWS = 200
WHOLE_DATA_BYTES = 8 << 20
WHOLE_WIDE_DATA_BYTES = 3 << 20
"""One character outside ASCII makes Python hold a text in up to four bytes for each."""
WHOLE_DATA_LINES = 120_000

_MIN_WHOLE_BYTES = 1 << 16
_BLOCK = 1 << 20
_BYTES_BEFORE, _LINES_BEFORE = 1024, 8
_BYTES_AFTER, _LINES_AFTER = 3072, 24
_BETWEEN_WORDS = rb"[\s,]"
_LONGEST_WORD = 400


class Stretch(NamedTuple):
    """Consecutive bytes of a stream."""

    offset: int
    line: int
    """The number of the line in which it begins."""
    data: bytes
    begins_line: bool = True

    @property
    def end(self) -> int:
        return self.offset + len(self.data)


class Sample(NamedTuple):
    """All of a short stream; of a long one the head, the tail and windows around likely errors."""

    stretches: tuple[Stretch, ...]
    size: int
    lines: int
    warning: str = ""
    passed: int = 0
    """How many of its first bytes the reader has seen live."""
    screen: Sample | None = None
    """If it moves the cursor to other rows, or a CR ends its lines, the sample of what `read --clean` gives."""
    skipped: int = 0
    """For such a screen, the bytes of redraws that there was no time for."""
    wiped: int = 0
    """For such a screen, how many of the first bytes a clear has erased, scrollback and all."""
    has_cr_line_ends: bool = False
    """For such a screen, whether it is only the stream with a newline for each CR."""
    can_query: bool = True
    """Whether `read --query` would find just this text, if it is a document."""

    def numbered_from(self, first: int) -> Sample:
        stretches = tuple(stretch._replace(line=stretch.line + first - 1) for stretch in self.stretches)
        return self._replace(stretches=stretches, lines=self.lines + first - 1, can_query=self.can_query and first == 1)

    def stretches_in(self, part: StreamPart) -> Sequence[Stretch]:
        """What it has of a range, with offsets counted from there. Lines keep their numbers."""
        found: list[Stretch] = []
        for stretch in self.stretches:
            start, end = max(stretch.offset, part.start), min(stretch.end, part.end)
            data = stretch.data[start - stretch.offset : end - stretch.offset] if start < end else b""
            if data and start == part.start:
                found.append(Stretch(0, part.newlines_before + 1, data))
            elif data:
                found.append(stretch._replace(offset=start - part.start, data=data))
        return found

    def without_cut_words(self) -> Sample:
        """Where a stretch begins or ends inside a line, a line filter could not tell what that word is a part of."""

        def trimmed(stretch: Stretch) -> Stretch:
            data = stretch.data
            start = 0 if stretch.begins_line else len(re.split(_BETWEEN_WORDS, data[:_LONGEST_WORD])[0])
            cut = 0 if stretch.end == self.size else len(re.split(_BETWEEN_WORDS, data[-_LONGEST_WORD:])[-1])
            return stretch._replace(offset=stretch.offset + start, data=data[start : len(data) - cut])

        return self._replace(stretches=tuple(filter(lambda stretch: stretch.data, map(trimmed, self.stretches))))

    def whole(self, budget: Budget) -> bytes | None:
        """All of the stream, unless it plainly cannot fit."""
        if self.size > max(budget.bytes, budget.channel.client.success_bytes) or len(self.stretches) > 1:
            return None
        return self.stretches[0].data if self.stretches else b""


class LastRun(NamedTuple):
    """What the same command printed the time before."""

    samples: Mapping[Stream, Sample]
    has_passed: bool


class Scanner:
    def __init__(self, budget: Budget, focus: Pattern | None = None, memory: int = 0) -> None:
        self._passing = max(budget.bytes, budget.channel.client.success_bytes)
        self._whole_bytes = max(min(WHOLE_BYTES, memory or WHOLE_BYTES), 2 * self._passing, _MIN_WHOLE_BYTES)
        self._whole_wide_bytes = self._whole_bytes
        most_lines = min(budget.tokens, budget.bytes // 2)
        self._whole_lines = max(WHOLE_LINES, 2 * most_lines)
        self._head_bytes = max(self._whole_bytes // 32, self._passing)
        self._tail_bytes = max(self._whole_bytes // 8, self._passing)
        self._end_lines = max(3000, most_lines)
        self._block = min(_BLOCK, self._whole_bytes)
        self._focus = focus
        self._warning = ""
        self._may_grow = not memory
        self._buffer = bytearray()
        self._offset = 0
        self._newlines = 0
        self._scanned = 0
        self._stretches: list[Stretch] = []
        self._focus_windows = 0

    @property
    def size(self) -> int:
        return self._offset + len(self._buffer)

    @property
    def _wants_focus(self) -> bool:
        return self._focus is not None and self._focus_windows < _MAX_FOCUS_WINDOWS

    @functools.cached_property
    def _search(self) -> WindowSearch:
        from .window_search import WindowSearch  # Not at the top: a stream that is kept whole would pay for it.

        return WindowSearch()

    @property
    def _has_all_windows(self) -> bool:
        return self._scanned > 0 and self._search.has_ended_at(self._scanned) and not self._wants_focus

    def feed(self, data: bytes, newlines: int | None = None) -> None:
        """`newlines` spares counting them again, which is a large part of what a long stream costs."""
        self._newlines += count_newlines(data) if newlines is None else newlines
        if self._has_all_windows and len(data) > self._tail_bytes:  # Only the tail is still wanted.
            self._scanned = self._offset = self.size + len(data) - self._tail_bytes - 1
            self._buffer = bytearray(memoryview(data)[-self._tail_bytes - 1 :])
            return
        self._buffer += data
        if self.size > self._whole_bytes:
            self._grow_for_data()
        while self.size > self._whole_bytes and self.size - self._scanned >= self._block + self._tail_bytes:
            self._scan_block()
            spare = self._scanned - _BYTES_BEFORE - 1 - self._offset
            del self._buffer[:spare]
            self._offset += spare

    def _grow_for_data(self) -> None:
        if not self._may_grow:
            return
        from .kinds import KINDS, kind_of  # Not at the top: output that fits would pay for it.

        self._may_grow = False
        beginning = to_text(bytes(self._buffer[:_MIN_WHOLE_BYTES]))
        if KINDS[kind_of(without_colours(beginning), failed=False)].parser:
            self._whole_bytes = max(self._whole_bytes, WHOLE_DATA_BYTES)
            self._whole_wide_bytes = max(self._whole_wide_bytes, WHOLE_WIDE_DATA_BYTES)
            self._whole_lines = max(self._whole_lines, WHOLE_DATA_LINES)

    def _line_at(self, position: int) -> int:
        return 1 + self._newlines - self._buffer.count(b"\n", position)

    def finish(self) -> Sample:
        buffer, size = self._buffer, self.size
        lines = count_lines(self._newlines, buffer[-1:])
        if lines > self._whole_lines:
            self._grow_for_data()
        most_bytes = self._whole_bytes if buffer.isascii() else self._whole_wide_bytes
        if size <= self._passing or (size <= most_bytes and lines <= self._whole_lines):
            return Sample((Stretch(0, 1, bytes(buffer)),) if size else (), size, lines)
        while self._scanned < size:
            self._scan_block()
        tail = self._back(len(buffer), self._tail_bytes, self._end_lines)
        self._keep(tail, len(buffer), self._line_at(tail))
        return Sample(merged(self._stretches), size, lines, warning=self._warning)

    def _scan_block(self) -> None:
        start = self._scanned - self._offset
        if not self._scanned:
            self._keep(0, self._forward(0, self._head_bytes, self._end_lines), 1)
        self._scanned += self._block
        if self._has_all_windows:
            return
        block = bytes(memoryview(self._buffer)[start : start + self._block + self._search.OVERLAP])
        found = self._search.positions(block, self._scanned)
        found.update(self._focus_positions(block) if self._wants_focus else ())
        line, counted = self._line_at(0) if found else 0, 0
        for position in sorted(found):
            first = self._back(start + position, _BYTES_BEFORE, _LINES_BEFORE)
            line, counted = line + self._buffer.count(b"\n", counted, first), max(first, counted)
            last = self._forward(start + position, _BYTES_AFTER, _LINES_AFTER)
            self._keep(first, last, line)

    def _focus_positions(self, block: bytes) -> list[int]:
        positions: list[int] = []
        line = start = 0
        try:
            for index, column in self._focus.matching_raw_lines(block) if self._focus else ():
                start = len(block) - len(block[start:].split(b"\n", index - line)[-1])
                line = index
                positions.append(min(start + column, len(block)))
                self._focus_windows += 1
                if self._focus_windows >= _MAX_FOCUS_WINDOWS:
                    break
        except UsageError as error:
            self._focus, self._warning = None, str(error)
        return positions

    def _back(self, position: int, size: int, lines: int) -> int:
        """The start of a line not too far before `position`, or mid-line if the line is longer than that."""
        least = max(0, position - size)
        parts = self._buffer[least:position].rsplit(b"\n", lines + 1)
        partial = len(parts) > lines + 1 or (len(parts) > 2 and least + self._offset > 0 and len(parts[0]) < size // 2)
        return least + len(parts[0]) + 1 if partial else least

    def _forward(self, position: int, size: int, lines: int) -> int:
        ahead = self._buffer[position : position + size]
        parts = ahead.split(b"\n", lines)
        partial = len(parts) > lines or (len(parts) > 1 and len(parts[-1]) < size // 2)
        return position + len(ahead) - (len(parts[-1]) if partial else 0)

    def _keep(self, start: int, end: int, line: int) -> None:
        offset = self._offset + start
        begins_line = not offset or self._buffer.endswith(b"\n", 0, start)
        if start < end:
            self._stretches.append(Stretch(offset, line, bytes(self._buffer[start:end]), begins_line))


def sample_of(data: bytes, budget: Budget, focus: Pattern | None = None, memory: int = 0) -> Sample:
    scanner = Scanner(budget, focus, memory)
    scanner.feed(data)
    return scanner.finish()


def merged(stretches: Sequence[Stretch]) -> tuple[Stretch, ...]:
    """In order, and with those that touch as one."""
    first, *others = sorted(stretches)
    found = [first]
    for stretch in others:
        if stretch.offset > (last := found[-1]).end:
            found.append(stretch)
        elif stretch.end > last.end:
            found[-1] = last._replace(data=last.data + stretch.data[last.end - stretch.offset :])
    return tuple(found)
