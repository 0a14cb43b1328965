"""Writing a record: a `Spool` takes a capture's output, an `OpenRecord` holds the draft, and a `SlotWriter` keeps each
slot within the size limit.
"""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable, Sequence

from ..._base.text import STREAMS, Stream, count_lines, count_newlines
from ...scopes._retained import Retained
from .._values.filter import Spelling
from .._values.output import PayloadKind, new_record_name
from .backend import Backend, RecordDraft, StoreError
from .collection import make_room
from .last_runs import note_last_run
from .limits import MIN_LIMIT_BYTES
from .manifest import (
    BLOCK_BYTES,
    MANIFEST,
    Manifest,
    Origin,
    Piece,
    Slot,
    StreamEntry,
    checksum_of,
    dump_manifest,
    read_unsealed,
)
from .outbox import Outbox, Task, mark_of
from .record import PlaceFinder, places_file
from .roots import Roots

_PIECES_IN_LIMIT = 16


class Spool:
    """Holds chunks in memory until it is told to spill them into a record of its own.

    After a failure it drops all that it is given, and keeps the error for whoever asks for the record.
    """

    def __init__(self, roots: Roots, scope: Retained, origin: Origin, visible: bool) -> None:
        """A `visible` record can be listed and read from its first spill on."""
        self.name = new_record_name()
        self.error: StoreError | None = None
        self.is_promised = False
        """Whether the record must stay, since a live reader has been given its name or kept waiting for its output."""
        self.is_for_an_archive = bool(roots.archive_tag)
        self._open_record = functools.partial(open_record, roots, self.name, scope, origin)
        self._visible = visible
        self._held: list[tuple[bytes, Stream, int]] = []
        self._opened: tuple[OpenRecord, SlotWriter] | None = None

    @property
    def has_spilled(self) -> bool:
        return self._opened is not None or self.error is not None

    @property
    def lost(self) -> int:
        """Bytes that the size limit has dropped."""
        return self._opened[1].lost if self._opened else 0

    def hold(self, data: bytes, stream: Stream, newlines: int) -> None:
        self._held.append((data, stream, newlines))

    def spill(self) -> bool:
        """Write out what is held. Says whether the record has all that came so far."""
        held, self._held = self._held, []
        if self.error:
            return False
        try:
            _, writer = self._opened or self._open()
            for chunk in held:
                writer.write(*chunk)
        except (OSError, StoreError) as error:
            self.error = error if isinstance(error, StoreError) else StoreError.writing(error)
            with contextlib.suppress(OSError):
                self.discard()
            return False
        return True

    def read(self, stream: Stream, start: int, end: int) -> bytes:
        """What the record has of this range, which is nothing once storing has failed."""
        if self.error or not self._opened:
            return b""
        record, writer = self._opened
        try:
            return read_unsealed(record.draft.read, writer.streams[stream].pieces, stream, start, end)
        except OSError:
            return b""

    def record(self) -> tuple[OpenRecord, SlotWriter]:
        """Spill, and give the record with the writer of its slot. Raises the `StoreError` that writing met."""
        if not self.spill() or not self._opened:
            raise self.error or StoreError("the rest was not stored")
        return self._opened

    def release(self) -> None:
        """Stop being the record's writer."""
        if self._opened:
            self._opened[0].draft.release()

    def discard(self) -> None:
        if self._opened and not self.is_promised:
            self._opened[0].draft.discard()
        self.release()

    def _open(self) -> tuple[OpenRecord, SlotWriter]:
        record = self._open_record()
        self._opened = record, record.writer(0)
        weakref.finalize(self, record.draft.release)
        if self._visible:
            record.draft.expose()
        return self._opened


def open_record(roots: Roots, name: str, scope: Retained, origin: Origin) -> OpenRecord:
    """Begin a record on the first backend that lets us. Raises the last one's `OSError`."""
    for backend in roots.backends[:-1]:
        try:
            return OpenRecord(roots, backend, name, scope.name, origin)
        except OSError:
            continue
    return OpenRecord(roots, roots.backends[-1], name, scope.name, origin)


class OpenRecord:
    """A record that is being written. Its methods raise `OSError`."""

    def __init__(
        self, roots: Roots, backend: Backend, name: str, owner: str, origin: Origin, draft: RecordDraft | None = None
    ) -> None:
        """`owner` is a scope's name. `draft` continues a record that another process opened."""
        self._roots = roots
        self._limits = roots.limits
        self._backend = backend
        self._name = name
        self.origin = origin.storable()
        self.secrets = list(origin.secrets.spellings) if origin.secrets else []
        """The secrets whose places its writers note."""
        self._header = Manifest(owner, self.origin.command, self.origin.cwd, float(roots.clock()), "", [])
        self.begun = self._header.created
        self.draft = draft or backend.draft(name)
        if not draft:
            try:
                self._write_manifest(self._header)
            except BaseException:
                self.draft.discard()
                raise

    def writer(self, slot: int) -> SlotWriter:
        limit = min(self._limits.capture_bytes, self._limits.root_bytes * 3 // 4)
        return SlotWriter(self.draft, slot, limit, self._grow, self.secrets)

    def seal(self, module: str, slots: list[Slot]) -> None:
        """Make every slot readable in one step. If there is an archive, the record is then owed to it."""
        if tag := self._roots.archive_tag:
            self.draft.replace(mark_of(tag), repr(self.begun).encode())
        self._write_manifest(self._header._replace(created=float(self._roots.clock()), module=module, slots=slots))
        self.draft.expose()
        for origin in {self.origin, *(segment.origin for slot in slots for segment in slot.segments or ())}:
            note_last_run(self._backend, self._header.scope, origin, self._name)
        if tag:
            Outbox([self._backend], tag).add(Task(self._name, "share"))

    def _write_manifest(self, manifest: Manifest) -> None:
        data = dump_manifest(manifest)
        self._grow(len(data))
        self.draft.replace(MANIFEST, data)

    def _grow(self, size: int) -> bool:
        return make_room(self._backend, self._limits, size, self._roots.clock())


class SlotWriter:
    """Both streams of a slot, each in pieces, so that the middle can be dropped when the limit is reached."""

    def __init__(
        self, draft: RecordDraft, slot: int, limit: int, grow: Callable[[int], bool], secrets: Sequence[Spelling]
    ) -> None:
        """`grow` claims space in the root, and says whether there was any. The places of `secrets` are noted."""
        self.draft = draft
        self.slot = slot
        self.streams: dict[Stream, _StreamWriter] = {stream: _StreamWriter(stream, secrets) for stream in STREAMS}
        self.lost = 0
        self._limit = limit
        self._grow = grow
        self._kept = 0
        self._claimed = 0

    def write(self, data: bytes, stream: Stream, newlines: int | None = None) -> None:
        """`newlines` is how many `data` has, if the caller has counted them."""
        writer, start = self.streams[stream], 0
        while start < len(data):
            part = data[start : start + min(BLOCK_BYTES, self._space_in_piece(writer))]
            start += len(part)
            writer.append(self.draft, self.slot, part, newlines if len(part) == len(data) else None)
            self._kept += len(part)
            self._keep_within_limit()

    def _space_in_piece(self, writer: _StreamWriter) -> int:
        # Pieces also grow with the stream, since a full root can lower the limit to what has been written.
        piece_size = max(self._limit // _PIECES_IN_LIMIT, 1)
        piece_size = min(piece_size, BLOCK_BYTES * max(writer.size // BLOCK_BYTES // 2, 16))
        if not writer.pieces or writer.pieces[-1].size >= piece_size:
            writer.start_piece()
        return piece_size - writer.pieces[-1].size

    def _keep_within_limit(self) -> None:
        if self._claimed < min(self._kept, self._limit):
            step = min(max(self._kept - self._claimed, self._claimed // 16), self._limit - self._claimed)
            self._claimed += step
            if not self._grow(step):
                self._limit = max(min(self._limit, self._claimed), MIN_LIMIT_BYTES)
        while self._kept > self._limit and self._drop_piece():
            pass

    def _drop_piece(self) -> bool:
        """Drop from the middle of the fuller stream, next to any gap that it has already."""
        candidates = [writer for writer in self.streams.values() if len(writer.pieces) > 2]
        if not candidates:
            return False
        writer = max(candidates, key=lambda writer: sum(piece.size for piece in writer.pieces))
        pieces = writer.pieces
        head = 1
        while head < len(pieces) and pieces[head].offset == pieces[head - 1].offset + pieces[head - 1].size:
            head += 1
        index = len(pieces) // 2
        if tail := len(pieces) - head:
            index = head if tail >= max(head, 2) else head - 1
        dropped = pieces.pop(index)
        self.draft.delete(dropped.file(self.slot, writer.stream))
        self._kept -= dropped.size
        self.lost += dropped.size
        return True

    def move_to(self, draft: RecordDraft, slot: int) -> None:
        for stream, writer in self.streams.items():
            for piece in writer.pieces:
                draft.take(self.draft, piece.file(self.slot, stream), piece.file(slot, stream))
        if any(writer.has_secrets for writer in self.streams.values()):
            draft.take(self.draft, places_file(self.slot), places_file(slot))


class _StreamWriter:
    def __init__(self, stream: Stream, secrets: Sequence[Spelling]) -> None:
        self.stream: Stream = stream
        self.has_secrets = False
        self._places = PlaceFinder(stream, secrets)
        self.pieces: list[Piece] = []
        self.size = 0
        self._newlines = 0
        self._last_byte = b""

    def start_piece(self) -> None:
        self.pieces.append(Piece(self.size, self._newlines, 0, [], []))
        self._places.start_piece(self.size)

    def append(self, draft: RecordDraft, slot: int, data: bytes, known: int | None) -> None:
        """`known` is the number of newlines in `data`, if the caller has counted them."""
        piece = self.pieces[-1]
        for place in self._places.places_in(data, self.size):
            draft.append(places_file(slot), place.line())
            self.has_secrets = True
        draft.append(piece.file(slot, self.stream), data)
        filled = piece.size % BLOCK_BYTES
        for start in range(-filled, len(data), BLOCK_BYTES):
            part = data[max(0, start) : start + BLOCK_BYTES]
            if start >= 0:
                piece.newlines.append(0)
                piece.checksums.append(0)
            newlines = known if known is not None and len(part) == len(data) else count_newlines(part)
            self._newlines += newlines
            piece.newlines[-1] += newlines
            piece.checksums[-1] = checksum_of(part, piece.checksums[-1])
        self.pieces[-1] = piece._replace(size=piece.size + len(data))
        self.size += len(data)
        self._last_byte = data[-1:]

    def entry(self, kind: PayloadKind) -> StreamEntry:
        return StreamEntry(kind, self.size, count_lines(self._newlines, self._last_byte), self.pieces)
