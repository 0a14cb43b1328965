"""From arguments to a range of one stream, and from a page of it to the notice."""

import re
from typing import NamedTuple

import attrs

from ...catalog import Command, Request
from ...delivery import Budget, Output, Page, Record, Remark, StoredStream, to_bytes, to_text
from ...scopes import Cancellation, UsageError
from .._span import Span
from .._unfinished import LONGEST_WORD, unfinished_word
from .arguments import ReadArguments
from .pages import Extent, repeated_header, write_plain

_LEAST_ROOM = 15


class Answer(NamedTuple):
    output: Output
    is_empty: bool


class Reading:
    def __init__(self, record: Record, stream: StoredStream, arguments: ReadArguments, command: Command) -> None:
        """`command` is `read` itself, which spells the command for the next page."""
        self._record = record
        self._stream = stream
        self._arguments = arguments
        self._command = command
        self._search = None
        if arguments.grep is not None:
            from .search import Search

            self._search = Search(stream, arguments.grep, arguments.context or 0)
        self._lines = arguments.lines or Span(stream.first_line, None)
        if arguments.tail is not None:
            self._lines = Span(max(stream.first_line, stream.last_line - arguments.tail + 1), None)
        self._check_range()
        if wanted := arguments.bytes:
            start, end = wanted.first, stream.size if wanted.last is None else wanted.last + 1
        else:
            start = stream.line_start(self._lines.first)
            end = stream.size if self._lines.last is None else stream.line_start(self._lines.last + 1)
        self._start = max(start, arguments.from_)
        self._end = min(end, stream.size)

    def stream_to(self, request: Request) -> Output:
        """Pass on the whole range, exactly."""
        if self._search:
            pieces = self._search.raw_rows(self._start, self._end, request.cancellation)
        else:
            pieces = (chunk.data for chunk in self._stream.chunks(self._start, self._end))
        for data in pieces:
            request.progress(data, "stdout")
        page = Page(request.budget)
        page.remark(*self._warnings())
        return page.output()

    def page(self, budget: Budget, cancellation: Cancellation, unread: str = "") -> Answer:
        """`unread` says what the other stream has, for when this one is at its end."""
        stream, page = self._stream, Page(budget)
        if budget.channel.line_filter and self._record.state == "live":
            held_back = unfinished_word(to_text(stream.read(max(0, stream.size - LONGEST_WORD))), budget.channel)
            shown_end = stream.size - len(to_bytes(held_back))
            self._end = min(self._end, shown_end)
            if self._search:
                self._search.shown_end = shown_end
        widest = Extent(stream.last_line, stream.last_line, stream.size)
        is_by_lines = not self._search and not self._arguments.bytes and self._start < self._end
        header = repeated_header(page, stream, self._start, self._arguments.numbered) if is_by_lines else None
        remarks = self._warnings()
        if header:
            page.write(header)
            remarks.append(Remark("the header is repeated", label="header repeated"))
        room = page.reserve(self._where(widest), *remarks, self._next(widest.end, budget, longest=True)) - 2
        if room < _LEAST_ROOM:
            raise UsageError("this command leaves no room for a page; raise --max-tokens")
        if self._search:
            extent = self._search.write(page, self._start, self._end, room, cancellation)
        else:
            extent = write_plain(page, stream, self._start, self._end, room, self._arguments.numbered)
        page.remark(self._where(extent), *remarks)
        is_following = self._record.state == "live" and self._lines.last is None and not self._arguments.bytes
        if extent.end < self._end or is_following:
            page.remark(self._next(extent.end, budget))
        else:
            page.remark(Remark("end", label="end"), Remark(unread))
        return Answer(page.output(), extent.is_empty)

    def _check_range(self) -> None:
        stream, lines, wanted = self._stream, self._arguments.lines, self._arguments.bytes
        if self._record.state == "live":
            return
        name = f"{'stderr' if self._arguments.stderr else 'stdout'} of {self._record.reference}"
        name = name if self._arguments.query is None else "the result of the query"
        if lines and (lines.first > stream.last_line or (lines.last or stream.last_line) < stream.first_line):
            has = f"lines {stream.first_line}-{stream.last_line}" if stream.size else "no lines"
            raise UsageError(f"--lines {lines} is out of range: {name} has {has}")
        if wanted and wanted.first >= stream.size:
            raise UsageError(f"--bytes {wanted} is out of range: {name} has {stream.size} bytes")

    def _where(self, extent: Extent) -> Remark:
        where = f"lines {extent.first}-{extent.last} of {self._stream.last_line}"
        if extent.is_empty:
            where = "no line matches" if self._search else "no lines"
        return Remark(f"{where} in stderr", label="stderr") if self._arguments.stderr else Remark(where)

    def _warnings(self) -> list[Remark]:
        warnings: list[Remark] = []
        if lost := self._stream.lost:
            text = f"{lost} bytes from offset {self._stream.kept_from(0)[1]} were lost to the size limit"
            warnings.append(Remark(text, label=f"{lost} bytes lost"))
        if self._record.state != "sealed":
            warnings.append(Remark("still running" if self._record.state == "live" else "the capture was interrupted"))
        return warnings

    def _next(self, offset: int, budget: Budget, longest: bool = False) -> Remark:
        arguments, stream = self._arguments, self._stream
        values = attrs.asdict(arguments, recurse=False) | {
            "tail": None,
            "from_": 0,
            "context": arguments.context or None,
        }
        if arguments.bytes:
            values["bytes"] = Span(offset, arguments.bytes.last)
        else:
            line = stream.line_at(offset)
            if not longest and offset == stream.size and stream.read(max(0, offset - 1)) not in (b"", b"\n"):
                line -= 1
            last = self._lines.last or (None if self._record.state == "live" else max(stream.last_line, 1))
            values["lines"] = Span(line if last is None else min(line, last), last)
            if longest or offset > stream.line_start(line):
                values["from_"] = offset
        if arguments.grep is not None:
            values["grep"] = _printable(arguments.grep)
        tokens = None if budget.channel.assumed else budget.tokens
        return Remark("next", self._command.line(**values, max_tokens=tokens), label="next")


def _printable(pattern: str) -> str:
    """The same pattern with its control characters and stray bytes as escapes, which every channel carries intact."""
    is_verbose = re.search(r"\(\?[a-zA-Z]*x", pattern)  # There a line break means something of its own.
    if pattern.isprintable() or is_verbose:
        return pattern

    def spell(match: re.Match[str]) -> str:
        character = match[0][-1]
        return match[0] if character.isprintable() else character.encode("unicode_escape").decode()

    return re.sub(r"(?s)\\?.", spell, pattern)
