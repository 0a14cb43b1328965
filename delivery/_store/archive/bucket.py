"""Records in an archive. Workers share nothing else, and any of them may die between two requests. The rules:

1. The data goes first, then the index entry, and the manifest last. So a record that has a manifest is whole.
2. A manifest is only ever created. Deleting puts a tombstone in its place, so a late upload cannot bring a record back.
3. Deleting goes the other way, and the data goes last. So expiry, which looks at the data, finds all that is half done.
4. Every step may be repeated, by any worker.

Every method raises `OSError`.
"""

from __future__ import annotations

import base64
import contextlib
import itertools
import os
import socket
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

import orjson

from ...._base.text import escape_unsendable
from ....scopes._retained import Retained
from ..._values.output import BadReference
from ..backend import RecordFolder
from ..manifest import Manifest, checked_fields, damaged, dump_manifest, manifest_from
from ..record import places_file
from ..roots import DAY
from . import layout
from .layout import PART_BYTES, Stamp
from .protocol import Archive
from .waiting import side_by_side

# FOLDED: What lies under a manifest's key: the manifest with a few more fields, or the tombstone that has replaced it.

TOMBSTONE_BYTES = 512
"""No tombstone is longer."""
_OPENING_BYTES = 20_000
"""A page looks this far into a stream for the header of a table."""
_LEAST_WITH_AN_OPENING = 1 << 20


class ArchivedManifest(NamedTuple):
    name: str
    manifest: Manifest
    machine: str
    """The one that made the record."""
    max_age_days: float
    """That machine's limit."""
    openings: Mapping[str, bytes]
    """The beginning of each long stream, by its first file, so that a page from further on needs no second block.

    The small files that say where secrets lie are among them, whole.
    """

    @staticmethod
    def of(folder: RecordFolder, manifest: Manifest, max_age_days: float) -> ArchivedManifest:
        firsts = [
            file
            for file, piece in manifest.pieces().items()
            if not piece.offset and piece.size > _LEAST_WITH_AN_OPENING
        ]
        openings = {file: folder.read(file, 0, _OPENING_BYTES) for file in firsts}
        places = set(map(places_file, range(len(manifest.slots))))
        openings |= {file: folder.read(file) for file in folder.sizes() if file in places}
        return ArchivedManifest(folder.name, manifest, this_machine(), max_age_days, openings)

    @staticmethod
    def load(name: str, data: bytes) -> ArchivedManifest:
        """Raises `BadReference`."""
        fields = checked_fields(name, data)
        manifest = manifest_from(name, fields)
        try:
            openings = {file: base64.b64decode(text) for file, text in fields["openings"].items()}
            return ArchivedManifest(name, manifest, str(fields["machine"]), float(fields["max_age_days"]), openings)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise damaged(name, "its manifest in the archive is malformed") from None

    def dump(self) -> bytes:
        openings = {file: base64.b64encode(data).decode() for file, data in self.openings.items()}
        return dump_manifest(self.manifest, machine=self.machine, max_age_days=self.max_age_days, openings=openings)

    @property
    def stamp(self) -> Stamp:
        return Stamp.of(self.name, self.manifest.scope, self.manifest.created, self.manifest.cwd)


class Tombstone(NamedTuple):
    reason: Literal["forgotten", "expired"]
    stamp: Stamp | None

    @staticmethod
    def load(data: bytes) -> Tombstone | None:
        """`None` if `data` is anything else, such as the beginning of a manifest."""
        try:
            fields = orjson.loads(data[:TOMBSTONE_BYTES])
            return Tombstone("expired" if fields["gone"] == "expired" else "forgotten", Stamp.in_text(fields["stamp"]))
        except (ValueError, KeyError, TypeError):
            return None

    def dump(self) -> bytes:
        return orjson.dumps({"gone": self.reason, "stamp": str(self.stamp)})


def this_machine() -> str:
    return escape_unsendable(socket.gethostname())


# FOLDED: Records in an archive. Workers share nothing else, and any of them may die between two requests. The rules:

ArchiveState = Literal["shared", "absent", "taken", "forgotten", "expired"]
"""What lies under a record's name: its manifest, nothing that can be read, another record, or its tombstone."""
DELETED = ("forgotten", "expired")

_LEAST_NOTE_DAYS = 30
_BATCH = 1000


class Bucket:
    def __init__(self, archive: Archive, clock: Callable[[], float]) -> None:
        self.name = archive.name
        self._archive = archive
        self._clock = clock

    def find(self, name: str) -> ArchivedManifest | Tombstone | None:
        """Raises `BadReference` if what is there is damaged, or of a newer format."""
        data = self._get(layout.manifest_key(name))
        return None if data is None else Tombstone.load(data) or ArchivedManifest.load(name, data)

    def tombstone(self, name: str) -> Tombstone | None:
        return Tombstone.load(self._get(layout.manifest_key(name), 0, TOMBSTONE_BYTES) or b"")

    def read(self, stamp: Stamp, file: str, offset: int, size: int) -> bytes | None:
        """The range lies within one block."""
        return self._get(stamp.part_key(file, offset), offset % PART_BYTES, size)

    def index(self, scope: Retained) -> list[Stamp]:
        """The records that `scope` seems to see. Only a manifest shows for sure that one is there, and whose it is."""
        stamps = filter(None, map(Stamp.in_text, self._archive.list(layout.index_prefix(scope))))
        return [stamp for stamp in stamps if scope.sees(stamp.owner_for(scope), stamp.created)]

    def upload(self, folder: RecordFolder, record: ArchivedManifest, *, resumes: bool) -> ArchiveState:
        """Gives the record's state afterwards. With `resumes`, it first looks which parts are there already."""
        stamp = record.stamp
        self._upload_data(folder, record, set(self._archive.list(stamp.data_prefix)) if resumes else set())
        self._archive.put(stamp.index_key, b"")
        with contextlib.suppress(FileExistsError):
            self._archive.put(layout.manifest_key(stamp.name), record.dump(), create_only=True)
            return "shared"
        state = self._state_of(stamp)
        if state == "absent":
            raise OSError("its manifest is in the way, but cannot be read")
        if state != "shared":
            self._delete_data(stamp)
        return state

    def withdraw(self, stamp: Stamp, reason: Literal["forgotten", "expired"]) -> ArchiveState:
        """Delete all that there is of a record. Gives its state until now."""
        state = self._state_of(stamp)
        if state in ("shared", "absent"):
            self._put_for_a_while(layout.manifest_key(stamp.name), Tombstone(reason, stamp).dump())
        self._delete_data(stamp)
        return state

    def expire(self, max_age_days: float, is_under_our_limit: Callable[[Stamp], bool]) -> list[str]:
        """Delete what is too old, and give the names. A record that is not under our limit may have a longer one."""

        def expire_one(stamp: Stamp) -> bool:
            try:
                found = self.find(stamp.name)
            except BadReference as error:
                if error.reason == "newer":
                    return False
                found = None
            is_still_kept = isinstance(found, ArchivedManifest) and not self._is_older(stamp, found.max_age_days)
            if is_still_kept and not is_under_our_limit(stamp):
                return False
            return self.withdraw(stamp, "expired") == "shared"

        expired: list[str] = []
        old = itertools.takewhile(lambda stamp: self._is_older(stamp, max_age_days), self._oldest_first())
        while batch := list(itertools.islice(old, _BATCH)):
            expired += (stamp.name for stamp in itertools.compress(batch, side_by_side(expire_one, batch)))
        # A tombstone must outlast every worker's copy of its record.
        self._drop_notes_before(self._clock() - max(_LEAST_NOTE_DAYS, max_age_days) * DAY)
        return expired

    def announce_live(self, stamp: Stamp) -> None:
        self._put_for_a_while(layout.live_key(stamp.name), f"{stamp} {this_machine()}".encode())

    def find_live(self, name: str) -> tuple[Stamp, str] | None:
        """The stamp of a record that was announced, and its machine."""
        text, _, machine = (self._get(layout.live_key(name)) or b"").decode(errors="replace").partition(" ")
        return (stamp, machine) if (stamp := Stamp.in_text(text)) else None

    def announce_cleared(self, scope: Retained) -> None:
        """For the workers that have records of that scope which they have not uploaded yet."""
        self._put_for_a_while(layout.cleared_key(scope.name), repr(float(self._clock())).encode())

    def last_cleared(self, owner: str) -> float:
        """When a scope that may delete the records of `owner` last forgot everything; 0 if never."""
        return max(side_by_side(self._time_in, layout.cleared_keys_for(owner)))

    def try_out(self) -> None:
        folder = f"trials/{os.urandom(8).hex()}/"
        key = f"{folder}probe"
        self._archive.put(key, b"first", create_only=True)
        try:
            with contextlib.suppress(FileExistsError):
                self._archive.put(key, b"second", create_only=True)
            if self._archive.get(key, 1, 3) != b"irs" or list(self._archive.list(folder)) != [key]:
                raise OSError("it ignores create-only writes or ranges, or does not list what was written")
        finally:
            self._archive.delete(key)

    def _upload_data(self, folder: RecordFolder, record: ArchivedManifest, present: set[str]) -> None:
        def upload_part(part: tuple[str, int]) -> None:
            if (key := record.stamp.part_key(*part)) not in present:
                self._archive.put(key, folder.read(*part, PART_BYTES))

        pieces = record.manifest.pieces().items()
        parts = [(file, offset) for file, piece in pieces for offset in range(0, piece.size, PART_BYTES)]
        side_by_side(upload_part, parts)
        if not parts:  # Or expiry would not find it.
            self._archive.put(record.stamp.part_key("empty", 0), b"")

    def _delete_data(self, stamp: Stamp) -> None:
        self._archive.delete(stamp.index_key)
        side_by_side(self._archive.delete, self._archive.list(stamp.data_prefix))

    def _state_of(self, stamp: Stamp) -> ArchiveState:
        try:
            found = self.find(stamp.name)
        except BadReference:
            return "absent"
        if found is None:
            return "absent"
        if found.stamp != stamp:
            return "taken"
        return found.reason if isinstance(found, Tombstone) else "shared"

    def _oldest_first(self) -> Iterator[Stamp]:
        stamps = filter(None, map(Stamp.in_text, self._archive.list(layout.DATA)))
        return (stamp for stamp, _ in itertools.groupby(stamps))

    def _is_older(self, stamp: Stamp, days: float) -> bool:
        return self._clock() - stamp.created > days * DAY

    def _put_for_a_while(self, key: str, data: bytes) -> None:
        self._archive.put(layout.note_key(key, self._clock()), b"")
        self._archive.put(key, data)

    def _drop_notes_before(self, time: float) -> None:
        def drop(note: tuple[str, float, str]) -> None:
            own_key, _, key = note
            is_renewed = key.startswith(layout.CLEARED) and self._time_in(key) >= time
            if not is_renewed:
                self._archive.delete(key)
            self._archive.delete(own_key)

        notes = ((key, *found) for key in self._archive.list(layout.NOTES) if (found := layout.noted(key)))
        old = itertools.takewhile(lambda note: note[1] < time, notes)
        while batch := list(itertools.islice(old, _BATCH)):
            side_by_side(drop, batch)

    def _time_in(self, key: str) -> float:
        with contextlib.suppress(ValueError):
            return float(self._get(key) or 0)
        return 0

    def _get(self, key: str, offset: int = 0, size: int = -1) -> bytes | None:
        try:
            return self._archive.get(key, offset, size)
        except FileNotFoundError:
            return None
