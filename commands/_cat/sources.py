"""Opening a file, or a range of its lines, without reading more than is asked for."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ...scopes import OffcutError
from .._span import Span, parse_lines

_CHUNK = 1 << 16
_SNIFFED = 8192


class Source(NamedTuple):
    label: str
    first: int
    """The number of its first line."""
    head: bytes
    rest: Iterator[bytes]
    """Read from the same open file as `head`, and empty if that is all."""
    is_whole: bool


def open_source(item: str, cwd: Path, head_size: int, held: contextlib.ExitStack) -> Source:
    """Raises `OffcutError` with the cause."""
    name, lines = _split(item, cwd)
    try:
        # Without blocking, or a FIFO would wait for a writer before it could be refused.
        fd = os.open(cwd / name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        held.callback(os.close, fd)
        if not stat.S_ISREG(mode := os.fstat(fd).st_mode):
            raise OffcutError(
                "it is a folder; name files in it" if stat.S_ISDIR(mode) else "it is a device, pipe or socket"
            )
        file = held.enter_context(open(fd, "rb", closefd=False))  # noqa: SIM115
        if b"\0" in file.peek(_SNIFFED)[:_SNIFFED]:
            raise OffcutError(f"it is binary, or UTF-16 ({os.fstat(fd).st_size} bytes); try `file` or `iconv`")
        chunks, head = _chunks(file, lines), b""
        while len(head) <= head_size and (chunk := next(chunks, None)) is not None:
            head += chunk
    except (OSError, ValueError) as error:
        raise OffcutError(getattr(error, "strerror", None) or str(error)) from None
    return Source(item, lines.first, head, chunks, len(head) <= head_size)


def _split(item: str, cwd: Path) -> tuple[str, Span]:
    """A file that has the whole item as its name wins over reading a range into it."""
    name, colon, suffix = item.rpartition(":")
    if not colon or not suffix[:1].isdigit() or os.path.lexists(cwd / item):
        return item, Span(1, None)
    try:
        return name, parse_lines(suffix)
    except ValueError as error:
        raise OffcutError(str(error)) from None


def _chunks(file: BinaryIO, lines: Span) -> Iterator[bytes]:
    line, found, open_line = 1, False, False
    while chunk := file.read(_CHUNK):
        after, open_line = line + chunk.count(b"\n"), not chunk.endswith(b"\n")
        if lines.last is not None and after > lines.last:
            chunk = chunk[: len(chunk) - len(chunk.split(b"\n", lines.last - line + 1)[-1])]
        if after >= lines.first and (chunk := chunk.split(b"\n", max(0, lines.first - line))[-1]):
            found = True
            yield chunk
        line = after
        if lines.last is not None and line > lines.last:
            break
    if not found and lines.first > 1:
        raise OffcutError(f"it has only {line - 1 + open_line} lines")
