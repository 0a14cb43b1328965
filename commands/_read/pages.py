"""Cutting a page from a stream: a run of its text, or its matching lines in the manner of `grep -n`."""

import codecs
import re
from collections.abc import Iterator

from ..._base.errors import message, option
from ..._base.quick_typing import NamedTuple
from ..._base.text import escape_controls, to_bytes, to_text
from ...delivery._pages.page import Page, Passage
from ...delivery._store.record import StoredStream
from ...scopes._cancellation import Cancellation

_JSON_TOKEN = r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]|,\n?|\n'
_TABLE_SAMPLE_BYTES = 20_000
_FARTHEST_FROM_A_HEADER = 8 << 20
"""Up to here, all that lies between is read, since the table may have ended."""
_DISTANT_SAMPLE_BYTES = 4000
_HEADER_SHARE = 0.2
_NEIGHBOURING_BYTES = 2000
"""Enough to reach one end of a private key from any line in it."""
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}
_LONGEST_CARRY = 1 << 20
_OVERLAP = 4096
_SEARCHED_AT_ONCE = 1 << 16
_PART_BYTES = 400
_BYTES_BEFORE = 150
_BYTES_AFTER = 60
"""A match that has fewer after it in one part gets a part of its own."""
_TOO_SLOW = message("read: the search timed out; narrow it with ", option("lines"))


class Extent(NamedTuple):
    """What a page holds."""

    first: int
    """The number of its first line, or 0 if it has none."""
    last: int
    end: int
    """The offset at which the next page begins."""

    @property
    def is_empty(self) -> bool:
        return not self.first


def write_plain(page: Page, stream: StoredStream, start: int, end: int, room: float, numbered: bool) -> Extent:
    """Write as much from offset `start` on as fits in `room`, and always at least one character."""
    start, kept_end = stream.kept_from(start)
    if start >= end:
        return Extent(0, 0, end)
    stop = min(end, kept_end, start + page.budget.bytes)
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    text = decoder.decode(stream.read(start, stop), final=stop in (end, kept_end))
    first = stream.line_at(start)

    def layout(part: str) -> str:
        return _numbered(escape_controls(part), first) if numbered else escape_controls(part)

    def cut(fitting: str) -> int:
        boundary = _json_cut(fitting) if stream.kind == "json" else fitting.rfind("\n") + 1
        return boundary or len(fitting) or 1

    around = _surroundings(page, stream, start, start + len(to_bytes(text)))
    passage = page.beginning(text, room, layout, cut=cut, around=around)
    page.write(passage)
    part = text[: passage.length]
    return Extent(first, first + part.count("\n", 0, -1), start + len(to_bytes(part)))


def repeated_header(page: Page, stream: StoredStream, start: int, numbered: bool) -> Passage | None:
    """The line that names a table's columns, for a page that begins with one of its rows further down."""
    if not start or stream.first_line > 1 or stream.read(start - 1, start) != b"\n":
        return None
    if not (found := _header_of_the_row_at(stream, start)):
        return None
    label = f"{found[0] + 1}\t" if numbered else ""
    header = page.passage(found[1], lambda text: f"{label}{escape_controls(text)}\n")
    return header if page.budget.cost(header.text) <= page.budget.room() * _HEADER_SHARE else None


class _Row(NamedTuple):
    number: int
    match: int | None
    """The offset of the match; `None` for a line of context."""
    after_a_gap: bool


class Search:
    """The lines of a stream that match a pattern, with their context."""

    def __init__(self, stream: StoredStream, source: str, context: int) -> None:
        from ...delivery._values.pattern import Pattern  # Not at the top: a plain page would pay for it.

        self._stream = stream
        self._pattern = Pattern(source)
        self._context = context
        self.shown_end = stream.size
        """No row shows anything from this offset on."""

    def write(self, page: Page, start: int, end: int, room: float, cancellation: Cancellation) -> Extent:
        """Write the rows from offset `start` on that fit in `room`, and always at least one."""
        first = last = 0
        left = room
        for row in self._rows(start, end, cancellation):
            for offset, passage in self._passages(row, (start, end), page, room):
                if (left := left - page.budget.cost(passage.text)) < 0 and first:
                    return Extent(first, last, offset)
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

    def _passages(self, row: _Row, within: tuple[int, int], page: Page, room: float) -> Iterator[tuple[int, Passage]]:
        """The line or, if it is larger than a page, the part around each match. Each comes with its offset."""
        start, end = self._offsets(row.number)
        end = min(end, self.shown_end)
        if end - start <= page.budget.bytes:
            line = self._stream.read(start, end).removesuffix(b"\n")
            around = _surroundings(page, self._stream, start, start + len(line))
            whole = page.passage(to_text(line), lambda text: f"{_label(row)}{escape_controls(text)}\n", around=around)
            if page.budget.cost(whole.text) <= room:
                yield start, whole
                return
        seen, match = max(start, within[0]), row.match or start
        while match is not None:
            part_start = max(seen, match - int(min(room / 4, _BYTES_BEFORE)))
            passage = self._part(row, part_start, min(end, part_start + _PART_BYTES), page, room)
            yield part_start if seen > start else start, passage
            seen = max(match + 1, part_start + passage.length - _BYTES_AFTER)
            match = None if row.match is None else self._next_match(seen, min(end, within[1]))

    def _part(self, row: _Row, start: int, end: int, page: Page, room: float) -> Passage:
        """Its length is in bytes."""
        data = self._stream.read(start, end).removesuffix(b"\n")
        label = f"{_label(row)}[... --bytes {start}-] "
        # A filter must see every byte, or a character that is cut would keep it from knowing the rest.
        text = to_text(data) if page.budget.channel.line_filter else data.decode(errors="ignore")
        around = _surroundings(page, self._stream, start, start + len(data))
        part = page.beginning(text, room - page.budget.cost(label) - 4, escape_controls, cut=len, around=around)
        return Passage(f"{label}{part.text} [...]\n", len(to_bytes(text[: part.length])))

    def _next_match(self, start: int, end: int) -> int | None:
        """The offset of the first match that begins in this range of one line."""
        while start < end:
            start, kept_end = self._stream.kept_from(start)
            before = to_text(self._stream.read(max(0, start - _BYTES_BEFORE), start))  # For `\b` and lookbehinds.
            stop = min(end, kept_end, start + _SEARCHED_AT_ONCE + _OVERLAP)
            text = before + to_text(self._stream.read(start, stop)).removesuffix("\n")
            if (column := self._pattern.search(text, len(before))) is not None:
                offset = start + len(to_bytes(text[len(before) : column]))
                if offset < min(stop, start + _SEARCHED_AT_ONCE):
                    return offset
            start = min(stop, start + _SEARCHED_AT_ONCE)
        return None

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
            cancellation.raise_if_stopped(_TOO_SLOW)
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


def _header_of_the_row_at(stream: StoredStream, start: int) -> tuple[int, str] | None:
    from ...delivery._analysis.tables import header_above, table_header

    beginning, end = to_text(stream.read(0, _TABLE_SAMPLE_BYTES)), start + _TABLE_SAMPLE_BYTES
    if not table_header(beginning):
        return None
    if start > _FARTHEST_FROM_A_HEADER or stream.kept_from(0)[1] < min(end, stream.size):
        return table_header(beginning, distant_rows=to_text(stream.read(start, start + _DISTANT_SAMPLE_BYTES)))
    return header_above(to_text(stream.read(0, end)), stream.line_at(start) - 1)


def _surroundings(page: Page, stream: StoredStream, start: int, end: int) -> tuple[str, str]:
    """What a line filter must see beside this range: the rest of its first and last lines, and some of the next.

    The stream's own first lines go before those, since they may name the columns.
    """
    if not (reach := page.budget.channel.filter_reach):
        return "", ""
    before, after = stream.read(max(0, start - reach), start), stream.read(end, end + reach)
    first = before.rfind(b"\n", 0, -_NEIGHBOURING_BYTES) + 1
    last = after.find(b"\n", _NEIGHBOURING_BYTES) % (len(after) + 1)
    skipped = start - len(before) + first
    return to_text(stream.first_lines[:skipped] + before[first:]), to_text(after[:last])


def _numbered(text: str, first: int) -> str:
    *lines, unfinished = text.split("\n")
    whole = "".join(f"{number}\t{line}\n" for number, line in enumerate(lines, first))
    return f"{whole}{first + len(lines)}\t{unfinished}" if unfinished else whole


def _json_cut(text: str) -> int:
    """The last boundary between values, of the outermost kind that the text has."""
    depth, best_depth, best = 0, len(text), 0
    for token in re.finditer(_JSON_TOKEN, text):
        mark = token[0][0]
        depth += _DEPTH_CHANGE.get(mark, 0)
        between = mark == "," or (mark == "\n" and text[max(0, token.start() - 1)] in "]}")
        if between and depth <= best_depth:
            best_depth, best = depth, token.end()
    return best or text.rfind("\n") + 1


def _label(row: _Row) -> str:
    separator = "--\n" if row.after_a_gap else ""
    return f"{separator}{row.number}{'-' if row.match is None else ':'}"
