"""A stored stream without terminal noise, for reading by the page."""

import contextlib
import functools
import tempfile
from collections.abc import Generator, Iterable, Iterator
from typing import IO, NamedTuple

from ..._base.text import count_lines, count_newlines, to_bytes, to_text
from ...delivery._store.backend import StoreError
from ...delivery._store.manifest import BLOCK_BYTES
from ...delivery._store.record import Block, StoredStream
from ...delivery._values.terminal import clean_terminal, has_cr_line_ends, is_redrawn, with_newlines
from ...scopes._cancellation import Cancellation

_BYTES_IN_MEMORY = 16 << 20


class _Part(NamedTuple):
    data: bytes
    lost_bytes: int = 0
    """What the size limit has dropped just before it."""
    lost_newlines: int = 0


@contextlib.contextmanager
def cleaned(stream: StoredStream, cancellation: Cancellation) -> Generator[StoredStream]:
    """What a terminal would show of `stream`, readable inside the block. It takes a pass over all of it.

    Lines keep their numbers unless the stream moves the cursor to other rows, or a CR ends each. Then they have those
    of its excerpt.
    """
    if is_redrawn(stream.read, stream.size):
        parts = _drawn(stream)
    elif has_cr_line_ends(stream.read, stream.size):
        parts = map(_Part, with_newlines(stream.read, stream.size))
    else:
        parts = _undrawn(stream)
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
        try:
            kept = _written(_line_by_line(parts), file, stream, cancellation)
        except OSError as error:
            raise StoreError(f"cannot hold the cleaned text: {error.strerror}; set TMPDIR, or omit --clean") from None
        yield kept


def _drawn(stream: StoredStream) -> Iterator[_Part]:
    from ...delivery._analysis.rendering import Rendering  # Not at the top: plain output would pay for the emulator.

    return (_Part(to_bytes(text)) for text in Rendering(stream.read).whole(stream.size))


def _undrawn(stream: StoredStream) -> Iterator[_Part]:
    offset, line = 0, stream.first_line
    for chunk in stream.chunks():
        yield _Part(chunk.data, chunk.offset - offset, chunk.line - line)
        offset, line = chunk.offset + len(chunk.data), chunk.line + count_newlines(chunk.data)


def _line_by_line(parts: Iterable[_Part]) -> Iterator[_Part]:
    """Cleaned, in parts of about a block that split no line, unless it is longer than that."""

    def clean(data: bytearray) -> bytes:
        return to_bytes(clean_terminal(to_text(bytes(data)), keep_stamps=True))

    held = bytearray()
    for part in parts:
        if part.lost_bytes:
            yield _Part(clean(held))
            yield part._replace(data=b"")
            held.clear()
        held += part.data
        if len(held) >= BLOCK_BYTES:
            end = held.rfind(b"\n") + 1 or len(held)
            yield _Part(clean(held[:end]))
            del held[:end]
    yield _Part(clean(held))


def _written(parts: Iterable[_Part], file: IO[bytes], like: StoredStream, cancellation: Cancellation) -> StoredStream:
    def load(position: int, size: int) -> bytes:
        file.seek(position)
        return file.read(size)

    blocks: list[Block] = []
    offset, newlines, last_byte = 0, 0, b""
    for data, lost_bytes, lost_newlines in parts:
        cancellation.raise_if_stopped("read: cleaning timed out; raise the timeout, or omit --clean")
        offset, newlines = offset + lost_bytes, newlines + lost_newlines
        if data:
            loader = functools.partial(load, file.tell(), len(data))
            blocks.append(Block(offset, len(data), newlines, count_newlines(data), loader))
            file.write(data)
            offset, newlines, last_byte = offset + len(data), newlines + blocks[-1].newlines, data[-1:]
    return StoredStream(blocks, offset, count_lines(newlines, last_byte), like.kind, like.first_line)
