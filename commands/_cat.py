"""`cat`: files, ranges of their lines and definitions, under one budget that they share.

No more of a file is read than is asked for. What does not fit is stored as it was when read.
"""

from __future__ import annotations

import bisect
import contextlib
import difflib
import functools
import io
import itertools
import os
import shlex
import stat
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from .._base.errors import OffcutError, UsageError
from .._base.quick_typing import NamedTuple
from .._base.text import escape_controls, plural, to_bytes, to_text
from ..catalog._functions import command
from ..catalog._module import EXCERPTER, STORE, Module, Needs
from ..catalog._parameters import Option, Positional
from ..catalog._request import Request
from ..delivery._capture.capture import Capture
from ..delivery._pages.notice import Remark
from ..delivery._pages.page import Page, Passage
from ..delivery._stores import Store
from ..delivery._values.budget import Budget
from ..delivery._values.output import OmittedOutput, Output, StreamedOutput
from ..delivery._views.style import Excerpter, Style
from ._options import Intent, Span, parse_lines

if TYPE_CHECKING:
    from ..delivery._analysis.outline import OutlineEntry

_MAX_ITEMS = 100

_LARGEST_OUTLINED_BYTES = 8 << 20

_BYTES_BEFORE = 4096
_ALL_LINES = Span(1, None)

_CUT_MARK = " [...]\n"
_LEAST_SHARE = 12
_LEAST_SHARE_FOR_A_VIEW = 120
_LONG_LINE = 1000

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932"]
"""The last two are Latin-1 and Shift-JIS as Windows writes them. With more to choose from, guesses go wrong."""
_SAMPLE_BYTES = 1 << 17
_CHUNK = 1 << 16

_FileItems = Annotated[
    list[str], Positional("Files; PATH:A-B is lines A to B, and PATH::Class.method a definition", metavar="PATH[:A-B]")
]


class _Source(NamedTuple):
    """An open file, or a range or an outline of one, of which only `head` has been read."""

    label: str
    name: str
    """The name of its file. It is empty for an outline."""
    first: int
    """The number of its first line."""
    head: bytes
    rest: Iterator[bytes]
    """Read from the same open file as `head`, and empty if that is all."""
    could_fit: bool
    before: bytes = b""
    """The last lines before its range, for a line filter to see."""


class _Item(NamedTuple):
    """The beginning of a source as text, for planning the page."""

    heading: str
    text: str
    first: int
    could_fit: bool
    """Whether `text` is all that was asked for, and has no more bytes than a page may."""
    command: str
    """Shell text that would print its file, which guides the choice of a view. It is empty for an outline."""
    before: str
    """What a line filter should see of the lines before it."""


class _Section(NamedTuple):
    """An item's part of the page."""

    shown: Passage
    """With its heading. Its length counts the characters of the item that are shown as whole rows."""
    omitted: str = ""
    """What the marker says is missing; empty if nothing is."""
    room_for_a_view: float = 0
    """If it is not 0, only the heading is shown so far, and an excerpt of the item is to follow."""


class Cat:
    def __init__(self, store: Store, excerpter: Excerpter | None) -> None:
        self._store = store
        self._excerpter = excerpter

    @command(read_only=True, observe_read=True, needs=Needs.FILES)
    def cat(
        self,
        request: Request,
        paths: _FileItems,
        numbered: Annotated[bool, Option("Number the lines", "-n")] = False,
        outline: Annotated[bool, Option("List definitions or headings, with their lines")] = False,
        intent: Intent = "",
    ) -> Output:
        """Read files, ranges of their lines or definitions, under one budget that is shared fairly.

        Each file that is cut gets a reference of its own.
        """
        if len(paths) > _MAX_ITEMS:
            raise UsageError(f"cat: name 1 to {_MAX_ITEMS} files, not {len(paths)}")
        budget, errors = request.budget, ""
        head_size = max(budget.bytes, budget.channel.client.success_bytes) + budget.channel.filter_reach
        sources: list[_Source] = []
        with contextlib.ExitStack() as held:
            opener = _Opener(request.cwd, head_size, held, wants_outline=outline, is_raw=budget.raw)
            for name in paths:
                try:
                    sources += opener.open(name)
                except OffcutError as error:
                    errors += escape_controls(f"cat: {name[:200]}: {error}") + "\n"
            if not budget.raw:
                style = Style(excerpter=self._excerpter, intent=intent, numbered=numbered and not outline)
                return self._fitted(sources, errors, max(len(paths), len(sources)) > 1, style, request)
            for data in (data for source in sources for data in _bytes_from(source, 0)):
                request.progress(data, "stdout")
            return Output("", errors, 1 if errors else 0)

    def _fitted(self, sources: Sequence[_Source], errors: str, headed: bool, style: Style, request: Request) -> Output:
        budget, page, numbered = request.budget, Page(request.budget), style.numbered
        code, failure_class = (1, "error") if errors else (0, "")
        items = [_item(source, headed) for source in sources]
        if all(item.could_fit for item in items):
            whole = [_whole_item(page, item, numbered) for item in items]
            if not items or budget.passes("".join(each.text for each in whole), page.passage(errors).text, code):
                for passage in whole:
                    page.write(passage)
                page.write(errors, "stderr")
                return page.output(code, failure_class)
        page.write(_abridged(errors, budget), "stderr")
        sections = _share_out(page, items, page.reserve(will_point=True), style)
        for section, item, source in zip(sections, items, sources, strict=False):
            page.write(section.shown)
            if section.room_for_a_view:
                everything = self._capture(
                    _bytes_from(source, 0), item.first, request, style._replace(command=item.command)
                )
                everything.show_on(page, section.room_for_a_view)
            elif section.omitted:
                shown = item.text[: section.shown.length]
                rest = self._capture(_bytes_from(source, len(to_bytes(shown))), item.first + shown.count("\n"), request)
                page.point(_marker(section.omitted, rest, numbered))
        if others := list(zip(items, sources, strict=True))[len(sections) :]:
            rest = self._capture(_joined(others), 0 if headed else items[0].first, request)
            page.point(_marker(plural(len(others), "file"), rest, numbered))
        return page.output(code, failure_class)

    def _capture(
        self, chunks: Iterable[bytes], source_row: int, request: Request, style: Style | None = None
    ) -> Capture:
        description = OmittedOutput(stdout_kind="rows", source_row=source_row)
        label = " ".join(["cat", *request.args])
        with self._store.capture(
            request.scope, request.budget, command=label, cwd=request.cwd, style=style, description=description
        ) as capture:
            for chunk in chunks:
                request.cancellation.raise_if_cancelled()
                capture.write(chunk)
            return capture


def _item(source: _Source, headed: bool) -> _Item:
    heading = f"==> {escape_controls(source.label)} <==\n" if headed else ""
    command = source.name and shlex.join(["cat", f"./{source.name}"])
    return _Item(heading, to_text(source.head), source.first, source.could_fit, command, to_text(source.before))


def _abridged(errors: str, budget: Budget) -> str:
    if budget.cost(errors) <= budget.tokens / 4:
        return errors
    first, count = budget.prefix(errors, budget.tokens / 4 - 12).rpartition("\n")[0], errors.count("\n")
    return f"{first}\ncat: {count} items failed in all\n".lstrip()


def _joined(files: Iterable[tuple[_Item, _Source]]) -> Iterator[bytes]:
    for item, source in files:
        yield to_bytes(item.heading)
        yield from _bytes_from(source, 0)
        yield b"\n" if item.heading else b""


def _bytes_from(source: _Source, offset: int) -> Iterator[bytes]:
    return itertools.chain([source.head[offset:]], source.rest)


# Opening what an item names


class _Opener(NamedTuple):
    cwd: Path
    head_size: int
    held: contextlib.ExitStack
    """Closes the files."""
    wants_outline: bool
    is_raw: bool

    def open(self, item: str) -> list[_Source]:
        """One source, unless several definitions have the name. Raises `OffcutError` with the cause."""
        try:
            name, lines, definition = _parse_item(item, self.cwd)
            file = self._regular_file(name)
            if self.is_raw and lines == _ALL_LINES and not definition and not self.wants_outline:
                return [self._read_head(item, name, lines, _exact_bytes(file))]
            encoding = _encoding_of(file)
            if definition or self.wants_outline:
                return self._from_the_outline(item, name, lines, definition, _whole_file(file, encoding))
            is_exact = self.is_raw and encoding != "utf_16"
            chunks = (
                _exact_bytes(file)
                if is_exact
                else self.held.enter_context(contextlib.closing(_as_utf_8(file, encoding)))
            )
            return [self._read_head(item, name, lines, chunks)]
        except (OSError, ValueError) as error:
            raise OffcutError(getattr(error, "strerror", None) or str(error)) from None

    def _regular_file(self, name: str) -> io.BufferedReader:
        # Without blocking, or a FIFO would wait for a writer before it could be refused.
        fd = os.open(self.cwd / name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        self.held.callback(os.close, fd)
        if not stat.S_ISREG(mode := os.fstat(fd).st_mode):
            raise OffcutError(
                "it is a folder; name files in it" if stat.S_ISDIR(mode) else "it is a device, pipe or socket"
            )
        return self.held.enter_context(open(fd, "rb", closefd=False))

    def _from_the_outline(self, item: str, name: str, lines: Span, definition: str, data: bytes) -> list[_Source]:
        from ..delivery._analysis.outline import outline_of  # Not at the top: plain reads would pay for it.

        entries = outline_of(name, to_text(data)).entries
        spans = (
            [Span(entry.first, entry.last) for entry in _definitions_named(entries, definition)]
            if definition
            else [lines]
        )
        if not self.wants_outline:
            return [self._read_head(f"{name}:{span}" if spans[1:] else item, name, span, [data]) for span in spans]
        inside = [e for e in entries if any(span.first <= e.line <= (span.last or e.line) for span in spans)]
        rows = to_bytes("".join(f"{entry}\n" for entry in inside) or "[... no definitions or headings]\n")
        return [_Source(item, "", 1, rows, iter(()), could_fit=len(rows) <= self.head_size)]

    def _read_head(self, label: str, name: str, lines: Span, chunks: Iterable[bytes]) -> _Source:
        before = bytearray()
        rest, head = _line_range(chunks, lines, before), b""
        while len(head) <= self.head_size and (chunk := next(rest, None)) is not None:
            head += chunk
        return _Source(label, name, lines.first, head, rest, len(head) <= self.head_size, bytes(before))


def _parse_item(item: str, cwd: Path) -> tuple[str, Span, str]:
    """A file that has the whole item as its name wins over reading a range or a definition into it."""
    if os.path.lexists(cwd / item):
        return item, _ALL_LINES, ""
    name, _, definition = item.partition("::")
    if definition:
        return name, _ALL_LINES, definition
    name, colon, suffix = item.rpartition(":")
    return (name, parse_lines(suffix), "") if colon and suffix[:1].isdigit() else (item, _ALL_LINES, "")


def _definitions_named(entries: Sequence[OutlineEntry], name: str) -> list[OutlineEntry]:
    """The entries with this whole name or, if there are none, those whose names end with it. Overloads share a name."""
    dotted = name.replace("::", ".")
    by_name = [(".".join(entry.path).replace("::", "."), entry) for entry in entries]
    found = [entry for whole, entry in by_name if whole == dotted]
    found = found or [entry for whole, entry in by_name if whole.endswith(f".{dotted}")]
    if found:
        return found
    whole_names = {spelling: whole for whole, entry in by_name for spelling in (entry.path[-1], whole)}
    close = dict.fromkeys(whole_names[each] for each in difflib.get_close_matches(dotted[:200], whole_names))
    advice = f"did you mean {' or '.join(close)}?" if close else "--outline lists those that it has"
    raise OffcutError(f"it has no definition of that name; {advice}")


def _whole_file(file: io.BufferedReader, encoding: str) -> bytes:
    if os.fstat(file.fileno()).st_size > _LARGEST_OUTLINED_BYTES:
        raise OffcutError(
            f"it is too large to outline, at over {_LARGEST_OUTLINED_BYTES} bytes; name lines, as PATH:A-B"
        )
    return b"".join(_as_utf_8(file, encoding))


def _line_range(chunks: Iterable[bytes], lines: Span, before: bytearray) -> Iterator[bytes]:
    """The bytes of these lines. The end of what is skipped goes into `before`."""
    line, found, open_line = 1, False, False
    for chunk in chunks:
        after, open_line = line + chunk.count(b"\n"), not chunk.endswith(b"\n")
        if lines.last is not None and after > lines.last:
            chunk = chunk[: len(chunk) - len(chunk.split(b"\n", lines.last - line + 1)[-1])]
        wanted = chunk.split(b"\n", max(0, lines.first - line))[-1] if after >= lines.first else b""
        before[:] = (before + chunk[: len(chunk) - len(wanted)][-_BYTES_BEFORE:])[-_BYTES_BEFORE:]
        if wanted:
            found = True
            yield wanted
        line = after
        if lines.last is not None and line > lines.last:
            break
    if not found and lines.first > 1:
        raise OffcutError(f"it has only {line - 1 + open_line} lines")


# Encodings and line ends


def _encoding_of(file: io.BufferedReader) -> str:
    """Guess the encoding. Raises `OffcutError` if the file is not text."""
    from charset_normalizer import from_bytes  # Not at the top: `--help` would pay for it.

    sample = file.read(_SAMPLE_BYTES)
    end = len(sample)
    while len(sample) == _SAMPLE_BYTES and end and sample[end - 1] >= 0x80:  # It must not end inside a character.
        end -= 2
    matches = from_bytes(sample[:end], cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
    possible = [name for match in matches for name in match.could_be_from_charset]
    encoding = "utf_8" if "utf_8" in possible or not possible or _is_mostly_utf_8(sample) else possible[0]
    if "\0" in sample[:8192].decode(encoding, "ignore"):
        raise OffcutError(f"it is binary ({file.seek(0, io.SEEK_END)} bytes); try `file`")
    return encoding


def _is_mostly_utf_8(sample: bytes) -> bool:
    """One damaged byte must not turn every sound character into two wrong ones."""
    sound = sample.decode(errors="ignore")
    return len(sound) - len(sound.encode("ascii", "ignore")) > len(sample) - len(sound.encode())


def _as_utf_8(file: io.BufferedReader, encoding: str) -> Generator[bytes, None, None]:
    """The file from its start, without a BOM, and with a newline for each line end."""
    codec, errors = ("utf_8_sig", "surrogateescape") if encoding == "utf_8" else (encoding, "backslashreplace")
    with open(file.fileno(), encoding=codec, errors=errors, closefd=False) as text:
        text.seek(0)
        while chunk := text.read(_CHUNK):
            yield to_bytes(chunk)


def _exact_bytes(file: io.BufferedReader) -> Iterator[bytes]:
    file.seek(0)
    return iter(lambda: file.read(_CHUNK), b"")


# Sharing the budget, with no I/O


def _share_out(page: Page, items: Sequence[_Item], room: float, style: Style) -> list[_Section]:
    """Give each item an equal share of what is left, the shortest first, so that what it spares goes to the longer.

    If there is no room for a slot each, the last items get no section, and room is left for one marker for them all.
    """
    numbered = style.numbered
    overheads = [_overhead(page, item, numbered) for item in items]
    needs = list(itertools.accumulate(cost + _LEAST_SHARE for cost in overheads))
    if needs[-1] > room:
        room -= max(overheads)
        items = items[: bisect.bisect_right(needs, room)]
    sections: dict[int, _Section] = {}
    order = sorted(range(len(items)), key=lambda index: len(items[index].text))
    room -= sum(overheads[: len(items)])
    for position, index in enumerate(order):
        item, share = items[index], room / (len(items) - position)
        whole = _whole_item(page, item, numbered) if item.could_fit else None
        if whole and (extra := page.budget.cost(whole.text) - overheads[index]) <= share:
            sections[index], room = _Section(whole), room - extra
            continue
        if share >= _LEAST_SHARE_FOR_A_VIEW and _needs_a_view(item, style):
            heading = page.passage(item.heading)
            sections[index] = _Section(
                heading, room_for_a_view=share + overheads[index] - page.budget.cost(heading.text)
            )
            room -= share
            continue
        body = _beginning(page, item, share, numbered)
        shown = body._replace(text=page.passage(item.heading).text + body.text)
        sections[index] = _Section(shown, _rest_after(item, body.length))
        room -= page.budget.cost(body.text)
    return [sections[index] for index in range(len(items))]


def _marker(omitted: str, payload: OmittedOutput | StreamedOutput, numbered: bool) -> Remark:
    return Remark(f"{omitted} omitted", "read {} -n" if numbered else "read {}", payload)


def _whole_item(page: Page, item: _Item, numbered: bool) -> Passage:
    body = page.passage(
        item.text, functools.partial(_rows, first=item.first, numbered=numbered), around=(item.before, "")
    )
    return body._replace(text=page.passage(item.heading).text + body.text)


def _needs_a_view(item: _Item, style: Style) -> bool:
    """Plain text is best read from the top, unless something is looked for or a long line would end it early."""
    from ..delivery._analysis.kinds import kind_of  # Not at the top: files that fit would pay for it.

    if not item.command:
        return False
    *ended, _ = item.text.removesuffix("\n").split("\n")
    has_long_line = any(len(line) > _LONG_LINE for line in ended)
    return (
        bool(style.intent)
        or has_long_line
        or kind_of(item.text, item.command) in ("source", "prose", "json", "tree", "report", "table", "diff")
    )


def _rest_after(item: _Item, length: int) -> str:
    if not item.command:
        return plural(item.text.count("\n", length), "more definition")
    shown = item.text.count("\n", 0, length)
    return f"lines from {item.first + shown}"


def _beginning(page: Page, item: _Item, share: float, numbered: bool) -> Passage:
    """The item's first rows or, if not even one fits, a part of that which does not count as shown."""
    layout = functools.partial(_rows, first=item.first, numbered=numbered)
    room = share - page.budget.cost(_CUT_MARK)
    # One character is held back, so that there is always a rest to point at.
    text, around = item.text[:-1], (item.before, item.text[-1:])
    rows = page.beginning(text[: text.rfind("\n") + 1], room, layout, around=(item.before, ""))
    if rows.length:
        return rows
    part = page.beginning(text, room, layout, cut=len, around=around)
    return Passage(part.text.rstrip("\n") + _CUT_MARK) if part.length else Passage("")


def _overhead(page: Page, item: _Item, numbered: bool) -> float:
    """What a cut item costs before any row of it is shown."""
    longest = _marker(_rest_after(item, len(item.text) if item.command else 0), OmittedOutput(), numbered)
    return page.budget.cost(page.passage(item.heading).text) + page.cost_of_marker(longest)


def _rows(text: str, first: int, numbered: bool) -> str:
    """The last row gets a newline, even if the file has none."""
    lines = escape_controls(text).split("\n")
    lines = lines if lines[-1] else lines[:-1]
    return "".join(f"{number}\t{line}\n" if numbered else f"{line}\n" for number, line in enumerate(lines, first))


MODULE = Module("cat", service=Cat, requires=[STORE, EXCERPTER], commands=[Cat.cat])
