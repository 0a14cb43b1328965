"""A slot of a record, as a reader sees it."""

from __future__ import annotations

import contextlib
import functools
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, final

from ...scopes import Stream
from .._known_secrets import Spelling
from .._references import BadReference, slot_reference
from .._text import count_lines, count_newlines
from .manifest import ANSWER, BLOCK_BYTES, Manifest, Piece, Slot, StreamEntry, damaged, load_answer
from .secret_places import places_file, spellings_at
from .shelf import RecordFiles, StoreError
from .stream import Block, StoredStream

_NO_STREAM = StreamEntry("", 0, 0, [])
_UNSEALED = Slot(_NO_STREAM, _NO_STREAM, None, "", 0, 0, "")


@final
class Record:
    """A slot of stored output. Get one from `Store.open`.

    A live or interrupted record shows what had been written when its stream was first asked for.
    """

    def __init__(
        self,
        folder: RecordFiles,
        manifest: Manifest,
        slot: int,
        held: bool,
        gone: Callable[[], BadReference | None],
        openings: Mapping[str, bytes] | None = None,
    ) -> None:
        """`openings` are the beginnings of some files, which are at hand and need not be read."""
        entry = manifest.slots[slot] if manifest.slots else _UNSEALED
        unsealed = "live" if held else "interrupted"
        self.reference = slot_reference(folder.name, slot)
        """Its reference, such as `oc_1a2b3c4d.1`."""
        self.state: Literal["sealed", "live", "interrupted"] = "sealed" if manifest.slots else unsealed
        self.slots = len(manifest.slots) or 1
        """How many slots its record has."""
        self.scope = manifest.scope
        """The name of the scope that owns it."""
        self.command = manifest.command
        """What made it, as shell text."""
        self.cwd = manifest.cwd
        self.created = manifest.created
        """When it was sealed, or else begun, in seconds since the epoch."""
        self.module = manifest.module
        """The name of the module that made it."""
        self.exit_code = entry.exit_code
        """`None` if the status is unknown."""
        self.failure_class = entry.failure_class
        self.max_tokens = entry.max_tokens
        """The size of its pages, or 0 for the usual."""
        self.change_selection = entry.change_selection
        """What its module renders in place of stored bytes, if anything."""
        self._folder = folder
        self._slot = slot
        self._entry = entry
        self._gone = gone
        self._openings = openings or {}

    @property
    def size(self) -> int:
        """How many bytes were written to both streams. Asking reads none of them."""
        if self.state == "sealed":
            return self._entry.stdout.size + self._entry.stderr.size
        ends = [[piece.offset + piece.size for piece in self._found_pieces(name)] for name in ("stdout", "stderr")]
        return sum(max(stream, default=0) for stream in ends)

    @functools.cached_property
    def stdout(self) -> StoredStream:
        """What the command wrote to stdout."""
        return self._open("stdout", self._entry.stdout, self._entry.source_row or 1)

    @functools.cached_property
    def stderr(self) -> StoredStream:
        """What the command wrote to stderr."""
        return self._open("stderr", self._entry.stderr, 1)

    @functools.cached_property
    def answer(self) -> list[tuple[Stream, bytes]] | None:
        """What the call that made it gave its reader, in order; `None` if that was not kept."""
        with contextlib.suppress(OSError):
            return load_answer(self._folder.read(ANSWER))
        return None

    def read(self, start: int, end: int) -> bytes:
        """The bytes that are kept of this range of stdout, those written since the record was opened too.

        It reads no others, whereas `stdout` begins by reading all of a live record.
        """
        return self._read("stdout", start, end)

    def secrets(self) -> list[Spelling]:
        """The values of its writer's secret variables that it holds so far. Give this to `Channel.learn_secrets`."""
        file = places_file(self._slot)
        try:
            return spellings_at(self._openings.get(file) or self._folder.read(file), self._read)
        except FileNotFoundError:
            return []

    def _read(self, stream: Stream, start: int, end: int) -> bytes:
        if self.state == "sealed":
            return (self.stdout if stream == "stdout" else self.stderr).read(start, end)
        parts: list[bytes] = []
        for piece in self._found_pieces(stream):
            if part := piece.overlap(start, end):
                with contextlib.suppress(FileNotFoundError):  # The size limit has just dropped it.
                    parts.append(self._folder.read(piece.file(0, stream), *part))
        return b"".join(parts)

    def lost_in(self, start: int, end: int) -> int:
        """How many bytes of this range of stdout the size limit has dropped."""
        parts = (piece.overlap(start, end) for piece in self._found_pieces("stdout", self._slot))
        return max(0, end - start) - sum(size for _, size in filter(None, parts))

    def _open(self, stream: Stream, entry: StreamEntry, first_line: int) -> StoredStream:
        if self.state != "sealed":
            entry = self._index(stream)
        blocks = [block for piece in entry.pieces for block in self._blocks(stream, piece)]
        opening = self._openings.get(entry.pieces[0].file(self._slot, stream), b"") if entry.pieces else b""
        return StoredStream(blocks, entry.size, entry.lines, entry.kind, first_line, opening)

    def _blocks(self, stream: Stream, piece: Piece) -> Iterator[Block]:
        before, file = piece.newlines_before, piece.file(self._slot, stream)
        for index, (newlines, checksum) in enumerate(zip(piece.newlines, piece.checksums, strict=True)):
            start = index * BLOCK_BYTES
            size = min(BLOCK_BYTES, piece.size - start)
            load = functools.partial(self._load, file, start, size, checksum)
            yield Block(piece.offset + start, size, before, newlines, load)
            before += newlines

    def _load(self, file: str, start: int, size: int, checksum: int) -> bytes:
        try:
            data = self._folder.read(file, start, size)
        except FileNotFoundError:
            if self.state == "live" and not self._gone():
                raise StoreError(f"{self.reference} is at its size limit and moved on; read again") from None
            raise self._gone() or damaged(self.reference, "a file is missing") from None
        except OSError as error:
            raise StoreError(f"cannot read {self.reference}: {error.strerror}") from None
        if len(data) < size:
            raise damaged(self.reference, "a file is cut short")
        if zlib.crc32(data) != checksum:
            raise damaged(self.reference, "its bytes fail their checksum")
        return data

    def _found_pieces(self, stream: str, slot: int = 0) -> list[Piece]:
        pieces: list[Piece] = []
        with contextlib.suppress(FileNotFoundError):
            for file, size in self._folder.sizes().items():
                if file.startswith(f"{slot}.{stream}.") and size:
                    offset, newlines = map(int, file.split(".")[2:])
                    pieces.append(Piece(offset, newlines, size, [], []))
        return sorted(pieces)

    def _index(self, stream: Stream) -> StreamEntry:
        """Work out what the manifest would have said."""
        pieces: list[Piece] = []
        data = b""
        for piece in self._found_pieces(stream):
            with contextlib.suppress(FileNotFoundError):
                for start in range(0, piece.size, BLOCK_BYTES):
                    data = self._folder.read(piece.file(0, stream), start, min(BLOCK_BYTES, piece.size - start))
                    piece.newlines.append(count_newlines(data))
                    piece.checksums.append(zlib.crc32(data))
                pieces.append(piece)
        if gone := self._gone():
            raise gone
        if not pieces:
            return _NO_STREAM
        last = pieces[-1]
        lines = count_lines(last.newlines_before + sum(last.newlines), data[-1:])
        return StreamEntry("", last.offset + last.size, lines, pieces)
