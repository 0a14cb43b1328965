"""A stored stream without terminal noise, for reading by the page.

Numbering its cleaned lines takes a pass over all of it. So the first reader of a long one leaves an index beside the
record, with which later readers clean only the blocks that they show. A drawn screen cannot be made again from a part
of the stream, so its text is left there too. The allowance for drawing bounds that.
"""

import contextlib
import functools
import json
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import IO

from ... import __version__
from ..._base.quick_typing import NamedTuple
from ..._base.text import Stream, count_lines, count_newlines, to_bytes, to_text
from ...delivery._store.backend import StoreError
from ...delivery._store.manifest import BLOCK_BYTES, checksum_of, compact_json
from ...delivery._store.record import Block, StoredStream
from ...delivery._store.roots import Roots
from ...delivery._values.output import parse_reference
from ...delivery._values.terminal import clean_terminal, has_cr_line_ends, is_redrawn, with_newlines
from ...scopes._cancellation import Cancellation

_BYTES_IN_MEMORY = 16 << 20
_BYTES_WORTH_AN_INDEX = 1 << 18


class _Part(NamedTuple):
    data: bytes
    lost_bytes: int = 0
    """What the size limit has dropped just before it."""
    lost_newlines: int = 0


class _CleanedBlock(NamedTuple):
    offset: int
    size: int
    newlines_before: int
    newlines: int
    checksum: int
    source_offset: int
    """Where it begins before it is cleaned."""
    source_size: int


class _Index(NamedTuple):
    source: str
    """What the blocks are made from: the stream's `lines`, its `records` that each end in a CR, or its `screen`."""
    size: int
    lines: int
    blocks: list[_CleanedBlock]

    def stream(self, load: Callable[[_CleanedBlock], bytes], like: StoredStream) -> StoredStream:
        blocks = [
            Block(each.offset, each.size, each.newlines_before, each.newlines, functools.partial(load, each))
            for each in self.blocks
        ]
        return StoredStream(blocks, self.size, self.lines, like.kind, like.first_line)


class IndexFiles:
    """Where the index of one stream of a sealed record lies. Without it, reading is only slower."""

    def __init__(self, roots: Roots, reference: str, stream: Stream) -> None:
        self._roots = roots
        self._reference = reference
        self._name = f"clean.{parse_reference(reference)[1]}.{stream}"

    def load(self) -> _Index | None:
        """`None` if there is none, or it is damaged, or another version has made it."""
        stamp, _, body = self._roots.attachment(self._reference, self._name).partition(b"\n")
        if stamp != _stamp_of(body):
            return None
        source, size, lines, blocks = json.loads(body)
        return _Index(source, size, lines, [_CleanedBlock(*fields) for fields in blocks])

    def save(self, index: _Index, load: Callable[[_CleanedBlock], bytes]) -> None:
        texts = index.blocks if index.source == "screen" else ()
        if all(self._roots.attach(self._reference, self._file_of(block), load(block)) for block in texts):
            body = compact_json(index)
            self._roots.attach(self._reference, self._name, _stamp_of(body) + b"\n" + body)

    def block_of(self, stream: StoredStream, index: _Index, block: _CleanedBlock) -> bytes:
        """Raises `StoreError` rather than give a wrong one."""
        if index.source == "screen":
            data = self._roots.attachment(self._reference, self._file_of(block))
        else:
            data = stream.read(block.source_offset, block.source_offset + block.source_size)
            data = _clean(data.replace(b"\r", b"\n") if index.source == "records" else data)
        if checksum_of(data) != block.checksum:
            self._roots.attach(self._reference, self._name, b"")
            raise StoreError(f"the index of the cleaned text of {self._reference} was out of date; read again")
        return data

    def _file_of(self, block: _CleanedBlock) -> str:
        return f"{self._name}.{block.offset}"


@contextlib.contextmanager
def cleaned(stream: StoredStream, files: IndexFiles | None, cancellation: Cancellation) -> Generator[StoredStream]:
    """What a terminal would show of `stream`, readable inside the block. `files` is `None` if it may yet change.

    Lines keep their numbers unless the stream moves the cursor to other rows, or a CR ends each. Then they have those
    of its excerpt.
    """
    files = files if stream.size >= _BYTES_WORTH_AN_INDEX else None
    if files and (index := files.load()):
        yield index.stream(functools.partial(files.block_of, stream, index), stream)
        return
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
        try:
            index, load = _written(stream, file, cancellation)
        except OSError as error:
            raise StoreError(f"cannot hold the cleaned text: {error.strerror}; set TMPDIR, or omit --clean") from None
        if files and not (index.source == "records" and stream.lost):  # Then its offsets skip what is lost.
            files.save(index, load)
        yield index.stream(load, stream)


def _written(
    stream: StoredStream, file: IO[bytes], cancellation: Cancellation
) -> tuple[_Index, Callable[[_CleanedBlock], bytes]]:
    """Clean all of the stream into `file`. Gives its index, and what reads a block back."""
    source, parts = _source_of(stream)
    positions: dict[_CleanedBlock, int] = {}
    offset, source_offset, newlines, last_byte = 0, 0, 0, b""
    for raw, lost_bytes, lost_newlines in _in_whole_lines(parts):
        cancellation.raise_if_stopped("read: cleaning timed out; raise the timeout, or omit --clean")
        offset, source_offset, newlines = offset + lost_bytes, source_offset + lost_bytes, newlines + lost_newlines
        if data := _clean(raw):
            block = _CleanedBlock(
                offset, len(data), newlines, count_newlines(data), checksum_of(data), source_offset, len(raw)
            )
            positions[block] = file.tell()
            file.write(data)
            offset, newlines, last_byte = offset + block.size, newlines + block.newlines, data[-1:]
        source_offset += len(raw)

    def load(block: _CleanedBlock) -> bytes:
        file.seek(positions[block])
        return file.read(block.size)

    return _Index(source, offset, count_lines(newlines, last_byte), list(positions)), load


def _source_of(stream: StoredStream) -> tuple[str, Iterator[_Part]]:
    if is_redrawn(stream.read, stream.size):
        return "screen", _drawn(stream)
    if has_cr_line_ends(stream.read, stream.size):
        return "records", map(_Part, with_newlines(stream.read, stream.size))
    return "lines", _undrawn(stream)


def _drawn(stream: StoredStream) -> Iterator[_Part]:
    from ...delivery._analysis.rendering import Rendering  # Not at the top: plain output would pay for the emulator.

    return (_Part(to_bytes(text)) for text in Rendering(stream.read).whole(stream.size))


def _undrawn(stream: StoredStream) -> Iterator[_Part]:
    offset, line = 0, stream.first_line
    for chunk in stream.chunks():
        yield _Part(chunk.data, chunk.offset - offset, chunk.line - line)
        offset, line = chunk.offset + len(chunk.data), chunk.line + count_newlines(chunk.data)


def _in_whole_lines(parts: Iterable[_Part]) -> Iterator[_Part]:
    """In parts of about a block that split no line, unless it is longer than that."""
    held = bytearray()
    for part in parts:
        if part.lost_bytes:
            yield _Part(bytes(held))
            yield part._replace(data=b"")
            held.clear()
        held += part.data
        if len(held) >= BLOCK_BYTES:
            end = held.rfind(b"\n") + 1 or len(held)
            yield _Part(bytes(held[:end]))
            del held[:end]
    yield _Part(bytes(held))


def _clean(data: bytes) -> bytes:
    return to_bytes(clean_terminal(to_text(data), keep_stamps=True))


def _stamp_of(body: bytes) -> bytes:
    return f"{__version__} {checksum_of(body)}".encode()
