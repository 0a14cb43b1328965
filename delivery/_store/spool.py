"""Output on its way into the store."""

from __future__ import annotations

import contextlib
import functools
import weakref

from ...scopes import Retained, Stream
from .._references import new_record_name
from .manifest import Origin
from .open_record import OpenRecord, open_record
from .roots import Roots
from .shelf import StoreError
from .writer import SlotWriter


class Spool:
    """Holds chunks in memory until it is told to spill them into a record of its own.

    After a failure it drops all that it is given, and keeps the error for whoever asks for the record.
    """

    def __init__(self, roots: Roots, scope: Retained, origin: Origin, visible: bool) -> None:
        """A `visible` record can be listed and read from its first spill on."""
        self.name = new_record_name()
        self.error: StoreError | None = None
        self.is_promised = False
        """Whether a reader has been given its name, so that the record must stay."""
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
        parts = ((piece, piece.overlap(start, end)) for piece in writer.streams[stream].pieces)
        try:
            return b"".join(record.draft.read(piece.file(0, stream), *part) for piece, part in parts if part)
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
