"""A slot of a record as a reader sees it: its streams, and the places of the secrets in them."""

from __future__ import annotations

import bisect
import contextlib
import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, final

from ..._base.quick_typing import NamedTuple
from ..._base.text import Stream, count_lines, count_newlines, to_bytes, to_text
from .._values.filter import Spelling
from .._values.output import BadReference, PayloadKind, slot_reference
from .backend import RecordFiles, StoreError
from .manifest import (
    ANSWER,
    BLOCK_BYTES,
    Manifest,
    Origin,
    Piece,
    SegmentEntry,
    Slot,
    StreamEntry,
    checksum_of,
    compact_json,
    damaged,
    load_answer,
    read_unsealed,
)

_NO_STREAM = StreamEntry("", 0, 0, [])
_UNSEALED = Slot(_NO_STREAM, _NO_STREAM, None, "", 0, 0, "")
_FIRST_BYTES = 2000

_UNSEEN = rb"(?:\x1b\[[0-9;]*[mK]|\x00)"
"""`grep --color` puts codes inside a value, and UTF-16 NULs."""
_BYTES_OF_CODES = b"\x1b[0123456789;mK\0"
_ROOM_FOR_CODES = 256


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
        """`live` while it is being written, and `interrupted` if its writer died before sealing it."""
        self.slots = len(manifest.slots) or 1
        """How many slots its record has."""
        self.scope = manifest.scope
        """The name of the scope that owns it."""
        self.command = manifest.command
        """What made it, as shell text."""
        self.cwd = manifest.cwd
        """The folder in which that command ran."""
        self.created = manifest.created
        """When it was sealed, or else begun, in seconds since the epoch."""
        self.module = manifest.module
        """The name of the module that made it."""
        self.exit_code = entry.exit_code
        """`None` if the status is unknown."""
        self.failure_class = entry.failure_class
        """The `failure_class` of the output that was stored."""
        self.max_tokens = entry.max_tokens
        """The size of its pages, or 0 for the usual."""
        self.change_selection = entry.change_selection
        """What its module renders in place of stored bytes, if anything."""
        self._folder = folder
        self._slot = slot
        self._entry = entry
        self._all_slots = manifest.slots
        self._gone = gone
        self._openings = openings or {}

    @property
    def size(self) -> int:
        """How many bytes were written to both streams. Asking reads none of them."""
        if self.state == "sealed":
            return self._entry.stdout.size + self._entry.stderr.size
        ends = [[piece.offset + piece.size for piece in self._found_pieces(name)] for name in ("stdout", "stderr")]
        return sum(max(stream, default=0) for stream in ends)

    @property
    def as_a_segment(self) -> SegmentEntry:
        """All of it, under the command as it was typed."""
        return SegmentEntry(self.command, self.cwd, self.exit_code, [0, self.stdout.size], [0, self.stderr.size])

    @property
    def segments(self) -> list[SegmentEntry]:
        """The outputs of single commands in it, in order."""
        return self._entry.segments or [self.as_a_segment]

    def find_segment(self, origin: Origin) -> tuple[str, SegmentEntry] | None:
        """The last output of that command in any slot of its record, and the reference of that slot."""
        name = self._folder.name
        for number, slot in reversed(list(enumerate(self._all_slots))):
            for segment in reversed(slot.segments or ()):
                if segment.origin == origin:
                    return slot_reference(name, number), segment
        # What a filter hid, which always has a segment, is not the output of the command as it was typed.
        is_as_typed = Origin(self.command, self.cwd) == origin and not self._entry.segments
        return (self.reference, self.as_a_segment) if is_as_typed else None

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

    def lost_in(self, start: int, end: int) -> int:
        """How many bytes of this range of stdout the size limit has dropped."""
        parts = (piece.overlap(start, end) for piece in self._found_pieces("stdout", self._slot))
        return max(0, end - start) - sum(size for _, size in filter(None, parts))

    def secrets(self) -> list[Spelling]:
        """The values of its writer's secret variables that it holds so far. Give this to `Channel.learn_secrets`."""
        file = places_file(self._slot)
        try:
            return _spellings_at(self._openings.get(file) or self._folder.read(file), self._read)
        except FileNotFoundError:
            return []

    def _read(self, stream: Stream, start: int, end: int) -> bytes:
        if self.state == "sealed":
            return (self.stdout if stream == "stdout" else self.stderr).read(start, end)
        return read_unsealed(self._folder.read, self._found_pieces(stream), stream, start, end)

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
        if checksum_of(data) != checksum:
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
                    piece.checksums.append(checksum_of(data))
                pieces.append(piece)
        if gone := self._gone():
            raise gone
        if not pieces:
            return _NO_STREAM
        last = pieces[-1]
        lines = count_lines(last.newlines_before + sum(last.newlines), data[-1:])
        return StreamEntry("", last.offset + last.size, lines, pieces)


@final
class StoredStream:
    """The stdout or stderr of a `Record`, to be read by byte or by line.

    Offsets and line numbers are those of the original, also where bytes were lost to a limit.
    """

    def __init__(
        self,
        blocks: Sequence[Block],
        size: int,
        lines: int,
        kind: PayloadKind = "",
        first_line: int = 1,
        opening: bytes = b"",
    ) -> None:
        self.size = size
        """Its length in bytes, those that were lost included."""
        self.kind: PayloadKind = kind
        """The kind of text that it holds, if that is known."""
        self.first_line = first_line
        """The number of its first line."""
        self.last_line = first_line + lines - 1
        """The number of its last line."""
        self.lost = size - sum(block.size for block in blocks)
        """How many bytes the size limit has dropped from its middle."""
        self._blocks = blocks
        self._opening = opening
        self._cached: tuple[Block, bytes, list[int]] | None = None

    @staticmethod
    def of(data: bytes, kind: PayloadKind = "", first_line: int = 1) -> StoredStream:
        """Make a stream of bytes that are in memory."""
        blocks: list[Block] = []
        newlines = 0
        for start in range(0, len(data), BLOCK_BYTES):
            part = data[start : start + BLOCK_BYTES]
            blocks.append(Block(start, len(part), newlines, count_newlines(part), lambda part=part: part))
            newlines += blocks[-1].newlines
        return StoredStream(blocks, len(data), count_lines(newlines, data[-1:]), kind, first_line)

    @functools.cached_property
    def first_lines(self) -> bytes:
        """The whole lines among its first 2,000 bytes."""
        beginning = self.read(0, _FIRST_BYTES)
        return beginning[: beginning.rfind(b"\n") + 1]

    def chunks(self, start: int = 0, end: int | None = None) -> Iterator[Chunk]:
        """The bytes that are kept of this range. Raises `BadReference` rather than give a wrong one."""
        end = self.size if end is None else end
        for block in self._blocks[self._block_after(start) :]:
            if block.offset >= end:
                return
            data, skip = self._load(block), max(0, start - block.offset)
            line = self.first_line + block.newlines_before + data.count(b"\n", 0, skip)
            yield Chunk(block.offset + skip, line, data[skip : end - block.offset])

    def read(self, start: int = 0, end: int | None = None) -> bytes:
        """The bytes that are kept of this range, joined."""
        if end is not None and 0 <= start <= end <= len(self._opening):
            return self._opening[start:end]
        return b"".join(chunk.data for chunk in self.chunks(start, end))

    def kept_from(self, offset: int) -> tuple[int, int]:
        """The first unbroken range of kept bytes at or after `offset`."""
        blocks = self._blocks[self._block_after(offset) :]
        if not blocks:
            return self.size, self.size
        end = blocks[0].offset
        for block in blocks:
            if block.offset != end:
                break
            end += block.size
        return max(offset, blocks[0].offset), end

    def line_start(self, number: int) -> int:
        """Where a line begins; `size` past the last. For a lost line, an offset within the lost bytes."""
        newlines = number - self.first_line
        if newlines <= 0:
            return 0
        if number > self.last_line:
            return self.size
        index = bisect.bisect_left(self._blocks, newlines, key=lambda block: block.newlines_before + block.newlines)
        if index == len(self._blocks):
            return self.size
        block = self._blocks[index]
        if newlines <= block.newlines_before:
            return block.offset - 1
        return block.offset + self._line_ends(block)[newlines - block.newlines_before - 1]

    def line_at(self, offset: int) -> int:
        """The number of the line that holds the first kept byte from `offset` on."""
        return next((chunk.line for chunk in self.chunks(offset)), self.last_line + 1)

    def _block_after(self, offset: int) -> int:
        return bisect.bisect_right(self._blocks, offset, key=lambda block: block.offset + block.size)

    def _load(self, block: Block) -> bytes:
        if not self._cached or self._cached[0] is not block:
            self._cached = block, block.load(), []
        return self._cached[1]

    def _line_ends(self, block: Block) -> list[int]:
        data = self._load(block)
        ends = self._cached[2] if self._cached else []
        if not ends:
            ends.extend(itertools.accumulate(len(line) + 1 for line in data.split(b"\n")))
        return ends


class Block(NamedTuple):
    offset: int
    size: int
    newlines_before: int
    newlines: int
    load: Callable[[], bytes]


@final
class Chunk(NamedTuple):
    """A stretch of a stored stream."""

    offset: int
    line: int
    """The number of the line in which it begins."""
    data: bytes


class _SecretPlace(NamedTuple):
    """Where the value of a secret variable lies in a slot, so that a reader who lacks the variable can mask it too.

    1. Only places are kept. A reader takes each value from the output itself, and so learns none that was not printed.
    2. One place is enough for each spelling. Each piece has one of its own, since the size limit may drop any piece.
    3. A place is written before the bytes that end there, since a record can be read while it grows.
    """

    stream: Stream
    offset: int
    size: int
    number: int
    """Equal for the places of one spelling."""
    variable: str
    is_base64: bool

    def line(self) -> bytes:
        return compact_json(self) + b"\n"


class PlaceFinder:
    """Finds the places of secrets in one stream, whose bytes it is given in order."""

    def __init__(self, stream: Stream, spellings: Sequence[Spelling]) -> None:
        self._stream: Stream = stream
        self._spellings = [(spelling, to_bytes(spelling.text)) for spelling in spellings]
        self._reach = 2 * max((len(value) for _, value in self._spellings), default=0) + _ROOM_FOR_CODES
        self._earlier = b""
        self._piece_offset = 0
        self._found_in_piece: set[int] = set()

    def start_piece(self, offset: int) -> None:
        self._piece_offset, self._found_in_piece = offset, set()

    def places_in(self, data: bytes, offset: int) -> Iterator[_SecretPlace]:
        """The places that end in `data`, which begins at `offset`."""
        if not self._spellings:
            return
        from ..._base import simd  # Not at the top: a reader would pay for it.

        window, known = self._earlier + data, len(self._earlier)
        self._earlier, has_codes = window[-self._reach :], b"\x1b" in window or b"\0" in window
        # A search that skips codes is slow. It can find only what is still there once all their bytes are deleted.
        reduced = window.translate(None, _BYTES_OF_CODES) if has_codes else b""
        for number, (spelling, value) in enumerate(self._spellings):
            if number in self._found_in_piece:
                continue
            may_have_codes = has_codes and not spelling.is_base64
            if may_have_codes and not simd.contains(reduced, value.translate(None, _BYTES_OF_CODES)):
                continue
            for start, end in _occurrences(value, window, may_have_codes):
                if end <= known:
                    continue
                start, end = offset - known + start, offset - known + end
                yield _SecretPlace(self._stream, start, end - start, number, spelling.variable, spelling.is_base64)
                if start >= self._piece_offset:
                    self._found_in_piece.add(number)
                    break


def places_file(slot: int) -> str:
    return f"{slot}.secrets"


def _spellings_at(places: bytes, read: Callable[[Stream, int, int], bytes]) -> list[Spelling]:
    """`places` is the content of a slot's file of places, and `read` gives what is kept of a range of a stream."""
    found: dict[int, Spelling] = {}
    for line in places.splitlines():
        with contextlib.suppress(ValueError):  # Its writer is in the middle of this line.
            place = _SecretPlace(*json.loads(line))
            if place.number in found:
                continue
            if len(value := read(place.stream, place.offset, place.offset + place.size)) == place.size:
                found[place.number] = Spelling(place.variable, to_text(re.sub(_UNSEEN, b"", value)), place.is_base64)
    return list(found.values())


def _occurrences(value: bytes, window: bytes, may_have_codes: bool) -> Iterator[tuple[int, int]]:
    if may_have_codes:
        pattern = (_UNSEEN + b"*").join(re.escape(bytes([byte])) for byte in value)
        yield from (match.span() for match in re.finditer(pattern, window))
        return
    from ..._base import simd

    yield from ((start, start + len(value)) for start in simd.find_all(window, value))
