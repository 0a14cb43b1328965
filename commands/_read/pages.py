"""Cutting a page from a stream."""

import codecs
import re
from typing import NamedTuple

from ..._base.text import escape_controls, to_bytes, to_text
from ...delivery._pages.page import Page, Passage
from ...delivery._store.record import StoredStream

_JSON_TOKEN = r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]|,\n?|\n'
_TABLE_SAMPLE_BYTES = 20_000
_FARTHEST_FROM_A_HEADER = 8 << 20
"""Up to here, all that lies between is read, since the table may have ended."""
_DISTANT_SAMPLE_BYTES = 4000
_HEADER_SHARE = 0.2
_NEIGHBOURING_BYTES = 2000
"""Enough to reach one end of a private key from any line in it."""
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}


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

    around = surroundings(page, stream, start, start + len(to_bytes(text)))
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


def _header_of_the_row_at(stream: StoredStream, start: int) -> tuple[int, str] | None:
    from ...delivery._analysis.tables import header_above, table_header

    beginning, end = to_text(stream.read(0, _TABLE_SAMPLE_BYTES)), start + _TABLE_SAMPLE_BYTES
    if not table_header(beginning):
        return None
    if start > _FARTHEST_FROM_A_HEADER or stream.kept_from(0)[1] < min(end, stream.size):
        return table_header(beginning, distant_rows=to_text(stream.read(start, start + _DISTANT_SAMPLE_BYTES)))
    return header_above(to_text(stream.read(0, end)), stream.line_at(start) - 1)


def surroundings(page: Page, stream: StoredStream, start: int, end: int) -> tuple[str, str]:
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
