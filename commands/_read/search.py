"""Pages of matching lines, in the manner of `grep -n`."""

from collections.abc import Iterator
from typing import NamedTuple

from ...delivery import Page, Passage, Pattern, StoredStream, escape_controls, to_text
from ...scopes import Cancellation
from .pages import Extent, rest_of_lines

_LONGEST_CARRY = 1 << 20
_OVERLAP = 4096


class _Row(NamedTuple):
    number: int
    match: int | None
    """The offset of the match; `None` for a line of context."""
    after_a_gap: bool


class Search:
    def __init__(self, stream: StoredStream, source: str, context: int) -> None:
        self._stream = stream
        self._pattern = Pattern(source)
        self._context = context

    def write(self, page: Page, start: int, end: int, room: float, cancellation: Cancellation) -> Extent:
        """Write the rows from offset `start` on that fit in `room`, and always at least one."""
        first = last = 0
        left = room
        for row in self._rows(start, end, cancellation):
            passage = self._shown(row, page, room)
            if (left := left - page.budget.cost(passage.text)) < 0 and first:
                return Extent(first, last, self._stream.line_start(row.number))
            page.write(passage)
            first, last = first or row.number, row.number
        return Extent(first, last, end)

    def raw_rows(self, start: int, end: int, cancellation: Cancellation) -> Iterator[bytes]:
        for row in self._rows(start, end, cancellation):
            data = b""
            yield _label(row).encode()
            for chunk in self._stream.chunks(*self._offsets(row.number)):
                yield (data := chunk.data)
            yield b"" if data.endswith(b"\n") else b"\n"

    def _offsets(self, number: int) -> tuple[int, int]:
        return self._stream.line_start(number), self._stream.line_start(number + 1)

    def _shown(self, row: _Row, page: Page, room: float) -> Passage:
        """The line or, if it is larger than a page, the part around its match."""
        start, end = self._offsets(row.number)
        if end - start <= page.budget.bytes:
            line = to_text(self._stream.read(start, end).removesuffix(b"\n"))
            whole = page.passage(line, lambda text: f"{_label(row)}{escape_controls(text)}\n")
            if page.budget.cost(whole.text) <= room:
                return whole
        part_start = max(start, (row.match or start) - int(min(room, 800) / 4))
        data = self._stream.read(part_start, min(end, part_start + 1000)).removesuffix(b"\n")
        label = f"{_label(row)}[... --bytes {part_start}-] "
        around = rest_of_lines(page, self._stream, part_start, part_start + len(data))
        room -= page.budget.cost(label) + 4
        part = page.beginning(data.decode(errors="ignore"), room, escape_controls, cut=len, around=around)
        return Passage(f"{label}{part.text} [...]\n")

    def _rows(self, start: int, end: int, cancellation: Cancellation) -> Iterator[_Row]:
        if start >= end:
            return
        least = self._stream.line_at(start)
        shown, owed = least - 1, least - 1
        for number, offset in self._matches(start, end, cancellation):
            if number <= shown:
                continue
            yield from (_Row(line, None, False) for line in range(shown + 1, min(owed, number - 1) + 1))
            shown = max(shown, min(owed, number - 1))
            first = max(shown + 1, number - self._context)
            for line in range(first, number + 1):
                after_a_gap = bool(self._context) and line == first > shown + 1 > least
                yield _Row(line, offset if line == number else None, after_a_gap)
            shown, owed = number, number + self._context
        for line in range(shown + 1, min(owed, self._stream.last_line) + 1):
            if self._stream.line_start(line) < end:
                yield _Row(line, None, False)

    def _matches(self, start: int, end: int, cancellation: Cancellation) -> Iterator[tuple[int, int]]:
        for offset, line, data in self._whole_lines(start, end):
            cancellation.raise_if_stopped("read: the search timed out; narrow it with --lines")
            for index, column in self._pattern.matching_raw_lines(data):
                yield line + index, (self._stream.line_start(line + index) if index else offset) + column

    def _whole_lines(self, start: int, end: int) -> Iterator[tuple[int, int, bytes]]:
        """Offset, first line and bytes of stretches that split no line, unless it is longer than a block."""
        offset, carry = start, b""
        for chunk in self._stream.chunks(start, end):
            if chunk.offset != offset + len(carry):
                if carry:
                    yield offset, self._stream.line_at(offset), carry
                offset, carry = chunk.offset, b""
            data = carry + chunk.data
            cut = data.rfind(b"\n") + 1
            if cut or len(data) > _LONGEST_CARRY:
                yield offset, chunk.line, data[:cut] if cut else data
                cut = cut or len(data) - _OVERLAP
            offset, carry = offset + cut, data[cut:]
        if carry:
            yield offset, self._stream.line_at(offset), carry


def _label(row: _Row) -> str:
    separator = "--\n" if row.after_a_gap else ""
    return f"{separator}{row.number}{'-' if row.match is None else ':'}"
