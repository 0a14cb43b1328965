"""From arguments to a query, and from a page to its notice."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Callable

from ...catalog import SELECTIONS, STORE, Definition, Module, Request, Spec
from ...delivery import Budget, OmittedOutput, Output, Record, Store, StoredStream, to_bytes
from ...scopes import UsageError
from .._arguments import Parser, Span, count, line_span, span
from .pages import Page, plain_page

DEFAULT_TOKENS = 4000
_MAX_CONTEXT = 1000

_USAGE = """\
REF [--lines A-B | --bytes A-B | --tail N] [--grep REGEX [-C N]] [--stderr] [-n]
A page fits the budget and ends with the command for the next one.

  --lines A-B    lines A to B, counting from 1; A- reads to the end
  --bytes A-B    the bytes at offsets A to B, counting from 0
  --tail N       the last N lines
  --grep REGEX   the lines that match, numbered, with -C N lines around each; (?i) ignores case
  --stderr       read stderr, not stdout
  -n             number the lines
  --from OFFSET  begin inside a long line, as the previous page says
  --raw          the exact bytes, all at once"""

_PARSER = Parser("read")
_PARSER.add_argument("reference", metavar="REF")
_range = _PARSER.add_mutually_exclusive_group()
_range.add_argument("--lines", type=line_span)
_range.add_argument("--bytes", type=span)
_range.add_argument("--tail", type=count)
_PARSER.add_argument("--grep")
_PARSER.add_argument("-C", "--context", type=count)
_PARSER.add_argument("--stderr", action="store_true")
_PARSER.add_argument("-n", dest="numbered", action="store_true")
_PARSER.add_argument("--from", dest="offset", type=count, default=0)


class Read:
    def __init__(self, store: Store, render: Callable[[str, str], OmittedOutput]) -> None:
        self._store = store
        self._render = render

    def read(self, request: Request) -> Output:
        options = _PARSER.parse(request.args)
        if options.context is not None and (options.grep is None or options.context > _MAX_CONTEXT):
            _PARSER.error(f"-C goes with --grep, and takes 0 to {_MAX_CONTEXT}")
        record = self._store.open(request.scope, options.reference)
        stdout, stderr = self._streams(record)
        budget = request.budget
        if budget.framing.assumed and record.max_tokens and not budget.raw:
            budget = budget.at_most(record.max_tokens)
        options.stderr |= not budget.raw and not stdout.size and bool(stderr.size)
        query = _Query(record, stderr if options.stderr else stdout, options)
        if budget.raw:
            return query.stream_to(request)
        if options.stderr or not stderr.size:
            return query.page(budget, "", request)
        unsearched = "not searched: --stderr" if options.grep is not None else f"--stderr has {stderr.last_line} lines"
        page = query.page(budget, unsearched, request)
        if page.stdout or options.grep is None or options.lines or options.bytes or options.tail is not None:
            return page
        options.stderr = True  # Nothing in stdout matches, and the reader may not know which stream has it.
        return _Query(record, stderr, options).page(budget, "", request)

    def _streams(self, record: Record) -> tuple[StoredStream, StoredStream]:
        if not record.change_selection:
            return record.stdout, record.stderr
        rendered = self._render(record.module, record.change_selection)
        return (
            StoredStream.of(to_bytes(rendered.stdout), rendered.stdout_kind, rendered.source_row or 1),
            StoredStream.of(to_bytes(rendered.stderr), rendered.stderr_kind),
        )


class _Query:
    def __init__(self, record: Record, stream: StoredStream, options: argparse.Namespace) -> None:
        self._record = record
        self._stream = stream
        self._options = options
        self._search = None
        if options.grep is not None:
            from .search import Search

            self._search = Search(stream, options.grep, options.context or 0)
        self._lines: Span = options.lines or Span(stream.first_line, None)
        if options.tail is not None:
            self._lines = Span(max(stream.first_line, stream.last_line - options.tail + 1), None)
        self._check_range()
        if bytes_wanted := options.bytes:
            start, end = (bytes_wanted.first, stream.size if bytes_wanted.last is None else bytes_wanted.last + 1)
        else:
            start = stream.line_start(self._lines.first)
            end = stream.size if self._lines.last is None else stream.line_start(self._lines.last + 1)
        self._start: int = max(start, options.offset)
        self._end: int = min(end, stream.size)

    def _check_range(self) -> None:
        stream, lines, wanted = self._stream, self._options.lines, self._options.bytes
        if self._record.state == "live":
            return
        name = f"{'stderr' if self._options.stderr else 'stdout'} of {self._record.reference}"
        if lines and (lines.first > stream.last_line or (lines.last or stream.last_line) < stream.first_line):
            has = f"lines {stream.first_line}-{stream.last_line}" if stream.size else "no lines"
            raise UsageError(f"--lines {lines} is out of range: {name} has {has}")
        if wanted and wanted.first >= stream.size:
            raise UsageError(f"--bytes {wanted} is out of range: {name} has {stream.size} bytes")

    def stream_to(self, request: Request) -> Output:
        if self._search:
            pieces = self._search.raw_rows(self._start, self._end, request.cancellation)
        else:
            pieces = (chunk.data for chunk in self._stream.chunks(self._start, self._end))
        for data in pieces:
            request.progress(data, "stdout")
        warnings = "; ".join(self._warnings())
        return Output(stderr=f"[offcut] {warnings}\n" if warnings else "")

    def page(self, budget: Budget, other: str, request: Request) -> Output:
        stream = self._stream
        widest = Page("", stream.last_line, stream.last_line, stream.size)
        for terse in (False, True):
            room = budget.room("\n" + self._notice(widest, budget, other, terse, longest=True)) - 2
            if room >= budget.tokens / 3:
                break
        if room < 15:
            raise UsageError("this query leaves no room for a page; raise --max-tokens")
        if self._search:
            page = self._search.page(self._start, self._end, budget, room, request.cancellation)
        else:
            page = plain_page(stream, self._start, self._end, budget, room, self._options.numbered)
        line_break = "" if page.text[-1:] in ("", "\n") else "\n"
        return Output(page.text, line_break + self._notice(page, budget, other, terse))

    def _notice(self, page: Page, budget: Budget, other: str, terse: bool, longest: bool = False) -> str:
        more = longest or page.end < self._end
        following = self._record.state == "live" and self._lines.last is None and not self._options.bytes
        if page.text or longest:
            where = f"lines {page.first}-{page.last} of {self._stream.last_line}"
        else:
            where = "no line matches" if self._search else "no lines"
        clauses = [] if terse else [where + " in stderr" * self._options.stderr, *self._warnings()]
        if more or following:
            program = "offcut" if terse else budget.program
            clauses.append(f"next: {program} read {self._next(page.end, budget, longest)}")
        else:
            clauses += ["end", *([other] if other and not terse else [])]
        if terse and self._stream.lost:
            clauses.insert(0, f"{self._stream.lost} bytes lost")
        return f"[offcut] {'; '.join(clauses)}\n"

    def _warnings(self) -> list[str]:
        warnings: list[str] = []
        if lost := self._stream.lost:
            warnings.append(f"{lost} bytes from offset {self._stream.kept_from(0)[1]} were lost to the size limit")
        if self._record.state != "sealed":
            warnings.append("still running" if self._record.state == "live" else "the capture was interrupted")
        return warnings

    def _next(self, offset: int, budget: Budget, longest: bool) -> str:
        options, stream = self._options, self._stream
        words = [self._record.reference, *["--stderr"] * options.stderr, *["-n"] * options.numbered]
        if options.bytes:
            words += ["--bytes", str(Span(offset, options.bytes.last))]
        else:
            line = stream.line_at(offset)
            if offset == stream.size and stream.read(max(0, offset - 1)) not in (b"", b"\n"):
                line -= 1
            last = self._lines.last or (None if self._record.state == "live" else stream.last_line)
            words += ["--lines", str(Span(line if last is None else min(line, last), last))]
            if longest or offset > stream.line_start(line):
                words += ["--from", str(offset)]
        if options.grep is not None:
            words += ["--grep", options.grep, *(["-C", str(options.context)] if options.context else [])]
        if not budget.framing.assumed:
            words += ["--max-tokens", str(budget.tokens)]
        return shlex.join(words)


MODULE = Module(
    "read",
    service=Read,
    requires=[STORE, SELECTIONS],
    commands=[
        Definition(
            Spec("read", "Read stored output by reference: a range of lines, its end, or the lines that match"),
            Read.read,
            usage=_USAGE,
            read_only=True,
            observe_read=True,
            host_options=True,
            default_tokens=DEFAULT_TOKENS,
        )
    ],
)
