"""Records in an archive: their keys, and the order of the requests that write and delete them.

No key holds a command, a folder or a scope's name, since servers write keys to their logs.

data/STAMP/FILE.PART     a record's files, in parts; the oldest record comes first, which expiry relies on
scopes/FAMILY/STAMP      empty: the index of a scope, and of all its children and forks
manifests/NAME.json      the manifest, and later a tombstone in its place
live/NAME                which machine is still writing that record
cleared/SCOPE            when that scope last forgot everything
notes/TIME/KEY           empty: KEY is one of the last three, and is to be deleted a while after TIME
trials/RANDOM/probe      there only while `offcut doctor` runs

Workers share nothing but the archive, and any of them may die between two requests. The rules:

1. The data goes first, then the index entry, and the manifest last. So a record that has a manifest is whole.
2. A manifest is only ever created. Deleting puts a tombstone in its place, so a late upload cannot bring a record back.
3. Deleting goes the other way, and the data goes last. So expiry, which looks at the data, finds all that is half done.
4. Every step may be repeated, by any worker.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import itertools
import os
import re
import socket
from collections.abc import Callable, Iterator, Mapping
from typing import Literal

import orjson

from ...._base.constants import RECORD_NAME
from ...._base.quick_typing import NamedTuple
from ...._base.text import escape_unsendable
from ....scopes._retained import Retained
from ..._values.output import BadReference
from ..backend import RecordFolder
from ..limits import DAY
from ..manifest import BLOCK_BYTES, Manifest, checked_fields, damaged, dump_manifest, manifest_from
from ..record import places_file
from .protocol import Archive, map_in_threads

PART_BYTES = 8 * BLOCK_BYTES

ArchiveState = Literal["shared", "absent", "taken", "forgotten", "expired"]
"""What lies under a record's name: its manifest, nothing that can be read, another record, or its tombstone."""
DELETED = ("forgotten", "expired")

_DATA, _INDEX, _CLEARED, _NOTES = "data/", "scopes/", "cleared/", "notes/"
_USER = Retained.user().name
_STAMP = rf"(\d{{17}})\.({RECORD_NAME})\.([0-9a-f]{{16}}(?:-[cf][0-9a-f]{{8}})*)\.([0-9a-f]{{8}})"
_NOTE = rf"{_NOTES}(\d{{17}})/(manifests/{RECORD_NAME}\.json|live/{RECORD_NAME}|cleared/[0-9a-f]{{16}})"
_TOMBSTONE_BYTES = 512
"""No tombstone is longer."""
_OPENING_BYTES = 20_000
"""A page looks this far into a stream for the header of a table."""
_LEAST_WITH_AN_OPENING = 1 << 20
_LEAST_NOTE_DAYS = 30
_BATCH = 1000


class Bucket:
    """The records in one archive. Every method raises `OSError`."""

    def __init__(self, archive: Archive, clock: Callable[[], float]) -> None:
        self.name = archive.name
        self._archive = archive
        self._clock = clock

    def find(self, name: str) -> ArchivedManifest | Tombstone | None:
        """Raises `BadReference` if what is there is damaged, or of a newer format."""
        data = self._get(_manifest_key(name))
        return None if data is None else Tombstone.load(data) or ArchivedManifest.load(name, data)

    def tombstone(self, name: str) -> Tombstone | None:
        return Tombstone.load(self._get(_manifest_key(name), 0, _TOMBSTONE_BYTES) or b"")

    def read(self, stamp: Stamp, file: str, offset: int, size: int) -> bytes | None:
        """`None` if the part is missing. The range must lie within one block."""
        return self._get(stamp.part_key(file, offset), offset % PART_BYTES, size)

    def index(self, scope: Retained) -> list[Stamp]:
        """The records that `scope` seems to see. Only a manifest shows for sure that one is there, and whose it is."""
        stamps = filter(None, map(Stamp.in_text, self._archive.list(_index_prefix(scope))))
        return [stamp for stamp in stamps if scope.sees(stamp.owner_for(scope), stamp.created)]

    def upload(self, folder: RecordFolder, record: ArchivedManifest, *, resumes: bool) -> ArchiveState:
        """Gives the record's state afterwards. With `resumes`, it first looks which parts are there already."""
        stamp = record.stamp
        self._upload_data(folder, record, set(self._archive.list(stamp.data_prefix)) if resumes else set())
        self._archive.put(stamp.index_key, b"")
        with contextlib.suppress(FileExistsError):
            self._archive.put(_manifest_key(stamp.name), record.dump(), create_only=True)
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
            self._put_expiring(_manifest_key(stamp.name), Tombstone(reason, stamp).dump())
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
            expired += (stamp.name for stamp in itertools.compress(batch, map_in_threads(expire_one, batch)))
        # A tombstone must outlast every worker's copy of its record.
        self._drop_notes_before(self._clock() - max(_LEAST_NOTE_DAYS, max_age_days) * DAY)
        return expired

    def announce_live(self, stamp: Stamp) -> None:
        self._put_expiring(_live_key(stamp.name), f"{stamp} {_this_machine()}".encode())

    def find_live(self, name: str) -> tuple[Stamp, str] | None:
        """The stamp of a record that was announced, and its machine."""
        text, _, machine = (self._get(_live_key(name)) or b"").decode(errors="replace").partition(" ")
        return (stamp, machine) if (stamp := Stamp.in_text(text)) else None

    def announce_cleared(self, scope: Retained) -> None:
        """Tell workers that have yet to upload records of that scope that it has forgotten everything."""
        self._put_expiring(_cleared_key(scope.name), repr(float(self._clock())).encode())

    def last_cleared(self, owner: str) -> float:
        """When a scope that may delete the records of `owner` last forgot everything; 0 if never."""
        return max(map_in_threads(self._time_in, _cleared_keys_for(owner)))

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
        try:
            is_deleted = self._get(key) is None
        except (ConnectionError, TimeoutError):
            raise
        except OSError as error:  # S3 hides that a key is missing from those who may not list the bucket.
            advice = "in S3, allow s3:ListBucket on the bucket, with no condition on the prefix"
            raise OSError(f"it does not say that a key is missing ({error.strerror or error}); {advice}") from None
        if not is_deleted:
            raise OSError("it still serves what was deleted")

    def _upload_data(self, folder: RecordFolder, record: ArchivedManifest, present: set[str]) -> None:
        def upload_part(part: tuple[str, int]) -> None:
            if (key := record.stamp.part_key(*part)) not in present:
                self._archive.put(key, folder.read(*part, PART_BYTES))

        pieces = record.manifest.pieces().items()
        parts = [(file, offset) for file, piece in pieces for offset in range(0, piece.size, PART_BYTES)]
        map_in_threads(upload_part, parts)
        if not parts:  # Expiry finds a record only by its data.
            self._archive.put(record.stamp.part_key("empty", 0), b"")

    def _delete_data(self, stamp: Stamp) -> None:
        self._archive.delete(stamp.index_key)
        map_in_threads(self._archive.delete, self._archive.list(stamp.data_prefix))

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
        stamps = filter(None, map(Stamp.in_text, self._archive.list(_DATA)))
        return (stamp for stamp, _ in itertools.groupby(stamps))

    def _is_older(self, stamp: Stamp, days: float) -> bool:
        return self._clock() - stamp.created > days * DAY

    def _put_expiring(self, key: str, data: bytes) -> None:
        self._archive.put(_note_key(key, self._clock()), b"")
        self._archive.put(key, data)

    def _drop_notes_before(self, time: float) -> None:
        def drop(note: tuple[str, float, str]) -> None:
            own_key, _, key = note
            is_renewed = key.startswith(_CLEARED) and self._time_in(key) >= time
            if not is_renewed:
                self._archive.delete(key)
            self._archive.delete(own_key)

        notes = ((key, *found) for key in self._archive.list(_NOTES) if (found := _parse_note(key)))
        old = itertools.takewhile(lambda note: note[1] < time, notes)
        while batch := list(itertools.islice(old, _BATCH)):
            map_in_threads(drop, batch)

    def _time_in(self, key: str) -> float:
        with contextlib.suppress(ValueError):
            return float(self._get(key) or 0)
        return 0

    def _get(self, key: str, offset: int = 0, size: int = -1) -> bytes | None:
        try:
            return self._archive.get(key, offset, size)
        except FileNotFoundError:
            return None


class ArchivedManifest(NamedTuple):
    """What lies under a manifest's key: the local manifest, with a few more fields."""

    name: str
    manifest: Manifest
    machine: str
    """The name of the machine that made the record."""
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
        return ArchivedManifest(folder.name, manifest, _this_machine(), max_age_days, openings)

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
    """What replaces the manifest of a deleted record."""

    reason: Literal["forgotten", "expired"]
    stamp: Stamp | None

    @staticmethod
    def load(data: bytes) -> Tombstone | None:
        """`None` if `data` is anything else, such as the beginning of a manifest."""
        try:
            fields = orjson.loads(data[:_TOMBSTONE_BYTES])
            return Tombstone("expired" if fields["gone"] == "expired" else "forgotten", Stamp.in_text(fields["stamp"]))
        except (ValueError, KeyError, TypeError):
            return None

    def dump(self) -> bytes:
        return orjson.dumps({"gone": self.reason, "stamp": str(self.stamp)})


class Stamp(NamedTuple):
    """What a key says about its record. Two records that have drawn the same name have different stamps."""

    microseconds: int
    name: str
    scope_digests: str
    """Its scope's name, with a digest for each step."""
    folder: str
    """A digest of the folder in which its command ran."""

    @staticmethod
    def of(name: str, scope: str, created: float, cwd: str) -> Stamp:
        return Stamp(int(created * 1e6), name, "-".join(_digests(scope)), _digest(cwd)[:8])

    @staticmethod
    def in_text(text: str) -> Stamp | None:
        """`None` for a key that is not ours."""
        found = re.search(rf"(?:\A|/){_STAMP}(?:/|\Z)", text)
        return Stamp(int(found[1]), *found.groups()[1:]) if found else None

    def __str__(self) -> str:
        return f"{self.microseconds:017d}.{self.name}.{self.scope_digests}.{self.folder}"

    @property
    def created(self) -> float:
        return self.microseconds / 1e6

    @property
    def data_prefix(self) -> str:
        return f"{_DATA}{self}/"

    @property
    def index_key(self) -> str:
        return f"{_INDEX}{self.scope_digests.partition('-')[0]}/{self}"

    def part_key(self, file: str, offset: int) -> str:
        """The key of the part that holds this offset of a file."""
        return f"{self.data_prefix}{file}.{offset // PART_BYTES}"

    def owner_for(self, scope: Retained) -> str:
        """A name on which `scope` has the same rights as on the true owner. Only its own steps are spelled out."""
        known = dict(zip(_digests(scope.name), scope.name.split(","), strict=True))
        first, *later = self.scope_digests.split("-")
        steps = (known.get(step, f"~%{step}" if step.startswith("f") else f"%{step}") for step in later)
        return ",".join([known.get(first, f"%{first}"), *steps])


def _manifest_key(name: str) -> str:
    return f"manifests/{name}.json"


def _live_key(name: str) -> str:
    return f"live/{name}"


def _cleared_key(scope: str) -> str:
    return f"{_CLEARED}{_digest(scope)}"


def _cleared_keys_for(owner: str) -> list[str]:
    """The `cleared/` keys of all scopes that may delete the records of `owner`."""
    steps = owner.split(",")
    last_fork = max((place for place, step in enumerate(steps) if step.startswith("~")), default=0)
    return list(map(_cleared_key, {_USER, *(",".join(steps[: end + 1]) for end in range(last_fork, len(steps)))}))


def _index_prefix(scope: Retained) -> str:
    """The prefix of every index entry that `scope` may see."""
    first = scope.name.partition(",")[0]
    return _INDEX if first == _USER else f"{_INDEX}{_digest(first)}/"


def _note_key(key: str, now: float) -> str:
    return f"{_NOTES}{int(now * 1e6):017d}/{key}"


def _parse_note(key: str) -> tuple[float, str] | None:
    """The time and the key that a note names, if it is one."""
    found = re.fullmatch(_NOTE, key)
    return (int(found[1]) / 1e6, found[2]) if found else None


def _digests(scope: str) -> list[str]:
    first, *later = scope.split(",")
    return [_digest(first), *(("f" if step.startswith("~") else "c") + _digest(step)[:8] for step in later)]


def _digest(text: str) -> str:
    return hashlib.blake2s(text.encode(), digest_size=8).hexdigest()


def _this_machine() -> str:
    return escape_unsendable(socket.gethostname())
