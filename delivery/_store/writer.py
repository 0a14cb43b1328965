"""Writing streams into a record, within its limit."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence

from ...scopes import Stream
from .._known_secrets import Spelling
from .._output import PayloadKind
from .._text import STREAMS, count_lines, count_newlines
from .manifest import BLOCK_BYTES, Piece, StreamEntry
from .secret_places import PlaceFinder, places_file
from .shelf import RecordDraft

_PIECES_IN_LIMIT = 16
_MIN_LIMIT = 4096


class StreamWriter:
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
            piece.checksums[-1] = zlib.crc32(part, piece.checksums[-1])
        self.pieces[-1] = piece._replace(size=piece.size + len(data))
        self.size += len(data)
        self._last_byte = data[-1:]

    def entry(self, kind: PayloadKind) -> StreamEntry:
        return StreamEntry(kind, self.size, count_lines(self._newlines, self._last_byte), self.pieces)


class SlotWriter:
    """Both streams of a slot, each in pieces, so that the middle can be dropped when the limit is reached."""

    def __init__(
        self, draft: RecordDraft, slot: int, limit: int, grow: Callable[[int], bool], secrets: Sequence[Spelling]
    ) -> None:
        """`grow` claims space in the root, and says whether there was any. The places of `secrets` are noted."""
        self.draft = draft
        self.slot = slot
        self.streams: dict[Stream, StreamWriter] = {stream: StreamWriter(stream, secrets) for stream in STREAMS}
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

    def _space_in_piece(self, writer: StreamWriter) -> int:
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
                self._limit = max(min(self._limit, self._claimed), _MIN_LIMIT)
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
