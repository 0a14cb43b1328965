"""Opening a file, a range of its lines or a definition in it, without reading more than is asked for."""

from __future__ import annotations

import contextlib
import io
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...delivery import to_bytes, to_text
from ...scopes import OffcutError
from .._span import Span, parse_lines
from .text import as_utf_8, encoding_of, exactly

LARGEST_OUTLINED_BYTES = 8 << 20

_BYTES_BEFORE = 4096
_ALL_LINES = Span(1, None)


class Source(NamedTuple):
    label: str
    name: str
    """That of its file. It is empty for an outline."""
    first: int
    """The number of its first line."""
    head: bytes
    rest: Iterator[bytes]
    """Read from the same open file as `head`, and empty if that is all."""
    could_fit: bool
    before: bytes = b""
    """The last lines before its range, for a line filter to see."""


class Opener(NamedTuple):
    cwd: Path
    head_size: int
    held: contextlib.ExitStack
    """Closes the files."""
    wants_outline: bool
    is_raw: bool

    def open(self, item: str) -> list[Source]:
        """One source, unless several definitions have the name. Raises `OffcutError` with the cause."""
        try:
            name, lines, definition = _split(item, self.cwd)
            file = self._regular_file(name)
            if self.is_raw and lines == _ALL_LINES and not definition and not self.wants_outline:
                return [self._begun(item, name, lines, exactly(file))]
            encoding = encoding_of(file)
            if definition or self.wants_outline:
                return self._from_the_outline(item, name, lines, definition, _all_of(file, encoding))
            is_exact = self.is_raw and encoding != "utf_16"
            chunks = (
                exactly(file) if is_exact else self.held.enter_context(contextlib.closing(as_utf_8(file, encoding)))
            )
            return [self._begun(item, name, lines, chunks)]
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

    def _from_the_outline(self, item: str, name: str, lines: Span, definition: str, data: bytes) -> list[Source]:
        from ...delivery import outline  # Not at the top: plain reads would pay for it.
        from .definitions import named

        entries = outline(name, to_text(data))
        spans = [Span(entry.first, entry.last) for entry in named(entries, definition)] if definition else [lines]
        if not self.wants_outline:
            return [self._begun(f"{name}:{span}" if spans[1:] else item, name, span, [data]) for span in spans]
        inside = [e for e in entries if any(span.first <= e.line <= (span.last or e.line) for span in spans)]
        rows = to_bytes("".join(f"{entry}\n" for entry in inside) or "[... no definitions or headings]\n")
        return [Source(item, "", 1, rows, iter(()), could_fit=len(rows) <= self.head_size)]

    def _begun(self, label: str, name: str, lines: Span, chunks: Iterable[bytes]) -> Source:
        before = bytearray()
        rest, head = _within(chunks, lines, before), b""
        while len(head) <= self.head_size and (chunk := next(rest, None)) is not None:
            head += chunk
        return Source(label, name, lines.first, head, rest, len(head) <= self.head_size, bytes(before))


def _split(item: str, cwd: Path) -> tuple[str, Span, str]:
    """A file that has the whole item as its name wins over reading a range or a definition into it."""
    if os.path.lexists(cwd / item):
        return item, _ALL_LINES, ""
    name, _, definition = item.partition("::")
    if definition:
        return name, _ALL_LINES, definition
    name, colon, suffix = item.rpartition(":")
    return (name, parse_lines(suffix), "") if colon and suffix[:1].isdigit() else (item, _ALL_LINES, "")


def _all_of(file: io.BufferedReader, encoding: str) -> bytes:
    if os.fstat(file.fileno()).st_size > LARGEST_OUTLINED_BYTES:
        raise OffcutError(
            f"it is too large to outline, at over {LARGEST_OUTLINED_BYTES} bytes; name lines, as PATH:A-B"
        )
    return b"".join(as_utf_8(file, encoding))


def _within(chunks: Iterable[bytes], lines: Span, before: bytearray) -> Iterator[bytes]:
    """The end of what it skips goes into `before`."""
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
