"""`read`: from a reference to a range of one stream, and from a page of that to its notice."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Annotated

from ..._base.errors import UsageError, message, option
from ..._base.frozen import Frozen, evolve
from ..._base.quick_typing import NamedTuple
from ..._base.text import Stream, to_bytes, to_text
from ...catalog._functions import command
from ...catalog._module import SELECTIONS, STORE, Module
from ...catalog._parameters import Option, Positional
from ...catalog._request import Request
from ...delivery._pages.notice import Remark
from ...delivery._pages.page import Page
from ...delivery._store.record import Record, StoredStream
from ...delivery._stores import Store
from ...delivery._values.budget import Budget
from ...delivery._values.channel import LONGEST_WORD, Channel
from ...delivery._values.follow_up import FollowUp
from ...delivery._values.output import OmittedOutput, Output
from ...scopes._cancellation import Cancellation
from .._options import Span, parse_lines, parse_span
from .._references import open_record
from .pages import Extent, Search, repeated_header, write_plain

_MAX_CONTEXT = 1000
_LEAST_ROOM = 15
_PAGE_TOKENS = 4000


class ReadArguments(Frozen):
    reference: Annotated[str, Positional("A reference such as oc_1a2b3c4d, a session's name, or last", metavar="REF")]
    stderr: Annotated[bool, Option("Read stderr, not stdout")] = False
    numbered: Annotated[bool, Option("Number the lines", "-n")] = False
    lines: Annotated[
        Span | None,
        Option("Lines A-B, counting from 1; A- reads to the end", metavar="A-B", parse=parse_lines, group="range"),
    ] = None
    bytes: Annotated[
        Span | None, Option("The bytes at offsets A-B, counting from 0", metavar="A-B", parse=parse_span, group="range")
    ] = None
    tail: Annotated[int | None, Option("The last N lines", minimum=0, group="range")] = None
    from_: Annotated[int, Option("Begin inside a long line, as the page before says", metavar="OFFSET", minimum=0)] = 0
    grep: Annotated[str | None, Option("Only the lines that match, numbered; (?i) ignores case", metavar="REGEX")] = (
        None
    )
    context: Annotated[
        int | None, Option("Lines to show around each match", "-C", "--context", minimum=0, maximum=_MAX_CONTEXT)
    ] = None
    query: Annotated[
        str | None, Option("Read the result of this JMESPath expression on a stored document", metavar="EXPR")
    ] = None
    clean: Annotated[bool, Option("Read what a terminal would show, without colours and redrawn frames")] = False

    def _check(self) -> None:
        if self.context is not None and self.grep is None:
            raise ValueError("context (-C) goes with grep (--grep)")

    @property
    def has_range(self) -> bool:
        return bool(self.lines or self.bytes) or self.tail is not None


class Answer(NamedTuple):
    output: Output
    is_empty: bool


class Pager:
    """The range of one stream that the arguments ask for."""

    def __init__(self, record: Record, stream: StoredStream, arguments: ReadArguments) -> None:
        self._record = record
        self._stream = stream
        self._arguments = arguments
        self._search = None if arguments.grep is None else Search(stream, arguments.grep, arguments.context or 0)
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
            held_back = budget.channel.unfinished_word(to_text(stream.read(max(0, stream.size - LONGEST_WORD))))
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
            raise UsageError(message("this command leaves no room for a page; raise ", option("max_tokens")))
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
            raise UsageError(message(option("lines"), f" {lines} is out of range: {name} has {has}"))
        if wanted and wanted.first >= stream.size:
            raise UsageError(message(option("bytes"), f" {wanted} is out of range: {name} has {stream.size} bytes"))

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
        follow_up = FollowUp(reference=arguments.reference).with_options(
            stderr=arguments.stderr, numbered=arguments.numbered
        )
        if arguments.bytes:
            follow_up = follow_up.with_options(bytes=str(Span(offset, arguments.bytes.last)))
        else:
            line = stream.line_at(offset)
            if not longest and offset == stream.size and stream.read(max(0, offset - 1)) not in (b"", b"\n"):
                line -= 1
            last = self._lines.last or (None if self._record.state == "live" else max(stream.last_line, 1))
            follow_up = follow_up.with_options(lines=str(Span(line if last is None else min(line, last), last)))
            if offset and (longest or offset > stream.line_start(line)):
                follow_up = follow_up.with_options(**{"from": offset})
        follow_up = follow_up.with_options(
            grep=None if arguments.grep is None else _printable(arguments.grep),
            context=arguments.context or None,
            query=arguments.query,
            clean=arguments.clean,
            max_tokens=None if budget.is_assumed else budget.tokens,
        )
        return Remark("next", follow_up, label="next")


class Read:
    def __init__(self, store: Store, render: Callable[[str, str], OmittedOutput]) -> None:
        self._store = store
        self._render = render

    @command(read_only=True, observe_read=True, accounting="read_back", default_tokens=_PAGE_TOKENS)
    def read(self, arguments: ReadArguments, request: Request) -> Output:
        """Read stored output by reference: a range of lines, its end, the lines that match, or a part of a document.

        A page fits the budget and ends with the command for the next one.
        On the command line, --raw gives the exact bytes all at once.
        """
        record = open_record(arguments.reference, self._store, request)
        stdout, stderr = self._streams(record, request.channel)
        if not arguments.clean:
            return self._page(record, stdout, stderr, arguments, request)
        from .cleaned import IndexFiles, cleaned  # Not at the top: other reads would pay for it.

        def clean(stream: StoredStream, name: Stream) -> AbstractContextManager[StoredStream]:
            is_final = record.state == "sealed" and not record.change_selection
            files = IndexFiles(self._store.roots, record.reference, name) if is_final else None
            return cleaned(stream, files, request.cancellation)

        with clean(stdout, "stdout") as stdout, clean(stderr, "stderr") as stderr:
            return self._page(record, stdout, stderr, arguments, request)

    def _page(
        self, record: Record, stdout: StoredStream, stderr: StoredStream, arguments: ReadArguments, request: Request
    ) -> Output:
        def pager(of_stderr: bool) -> Pager:
            asked = evolve(arguments, reference=record.reference, stderr=of_stderr)
            stream = stderr if of_stderr else stdout
            if arguments.query is not None:
                stream = _queried(stream, arguments.query, request.channel)
            return Pager(record, stream, asked)

        budget = request.budget
        if budget.raw:
            return pager(arguments.stderr).stream_to(request)
        if budget.is_assumed and record.max_tokens:
            budget = budget.at_most(record.max_tokens)
        if arguments.stderr or (stderr.size and not stdout.size):
            return pager(of_stderr=True).page(budget, request.cancellation).output
        is_search = arguments.grep is not None
        unread = "not searched: --stderr" if is_search else f"--stderr has {stderr.last_line} lines"
        page = pager(of_stderr=False).page(budget, request.cancellation, unread if stderr.size else "")
        if page.is_empty and is_search and stderr.size and not arguments.has_range and arguments.query is None:
            # Nothing in stdout matches, and the reader may not know which stream has it.
            return pager(of_stderr=True).page(budget, request.cancellation).output
        return page.output

    def _streams(self, record: Record, channel: Channel) -> tuple[StoredStream, StoredStream]:
        """The channel learns the secrets that they hold."""
        if not record.change_selection:
            channel.learn_secrets(record.secrets)
            return record.stdout, record.stderr
        rendered = self._render(record.module, record.change_selection)
        channel.learn_secrets(lambda: rendered.secrets)
        return (
            StoredStream.of(to_bytes(rendered.stdout), rendered.stdout_kind, rendered.source_row or 1),
            StoredStream.of(to_bytes(rendered.stderr), rendered.stderr_kind),
        )


def _printable(pattern: str) -> str:
    """The same pattern with its control characters and stray bytes as escapes, which every channel carries intact."""
    is_verbose = re.search(r"\(\?[a-zA-Z]*x", pattern)  # There a line break means something of its own.
    if pattern.isprintable() or is_verbose:
        return pattern

    def spell(match: re.Match[str]) -> str:
        character = match[0][-1]
        return match[0] if character.isprintable() else character.encode("unicode_escape").decode()

    return re.sub(r"(?s)\\?.", spell, pattern)


def _queried(stream: StoredStream, expression: str, channel: Channel) -> StoredStream:
    from ...delivery._analysis.query import JsonQuery  # Not at the top: other reads would pay for it.
    from ...delivery._values.terminal import without_colours

    query = JsonQuery(expression)
    if stream.size > query.LARGEST_BYTES or stream.lost:
        cause = "its middle is lost" if stream.lost else f"it is over {query.LARGEST_BYTES} bytes"
        raise UsageError(message(f"cannot query this output: {cause}; search it with ", option("grep")))
    # The filter comes first, since it may know a secret by its key, which a query can leave out.
    answer = query.answer(channel.filtered(without_colours(to_text(stream.read()))))
    return StoredStream.of(to_bytes(answer), "json" if answer.startswith(("[\n", "{\n")) else "")


MODULE = Module("read", service=Read, requires=[STORE, SELECTIONS], commands=[Read.read])
