"""The records on this machine: finding, listing and deleting them, and the files that lie beside them."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..._base.errors import message, shell_advice
from ..._base.files import sync
from ..._base.text import Stream
from ...scopes._retained import Retained
from .._values.output import BadReference, parse_reference
from .backend import Backend, RecordFolder, StoreError
from .files import FileBackend
from .last_runs import noted_last_run
from .limits import DAY, Limits
from .manifest import ANSWER, MANIFEST, Manifest, Origin, SegmentEntry, damaged, dump_answer, load_manifest
from .record import Record
from .root_folder import Logbook

if TYPE_CHECKING:
    from .collection import Collected

_REMOVAL_REASONS = {
    "expired": "has expired: it was older than the store keeps output (OFFCUT_MAX_AGE_DAYS)",
    "evicted": "was evicted to keep the store within its size limit (OFFCUT_MAX_STORE_BYTES)",
    "forgotten": "was deleted with `offcut forget`",
}


class Roots:
    """A store's backends, in order of preference: we write to the first that lets us, and read from all.

    A method that takes a scope touches only the records that the scope may touch. None makes a request of an archive.
    """

    def __init__(
        self, backends: Sequence[Backend], limits: Callable[[], Limits], clock: Callable[[], float], buffer: int = 0
    ) -> None:
        self.backends = backends
        self.clock = clock
        self.buffer = buffer
        """The most that one capture may hold in memory; 0 for the usual."""
        self.archive_tag = ""
        """Identifies the archive to which sealed records go. Empty if there is none."""
        self._limits = limits
        self._logbooks: dict[str, Logbook] = {}

    @functools.cached_property
    def limits(self) -> Limits:
        # Read late: a bad setting must not stop a command whose output needs no store.
        return self._limits()

    def is_too_old(self, created: float) -> bool:
        return self.clock() - created > self.limits.max_age_days * DAY

    def find(self, name: str) -> tuple[Backend, RecordFolder]:
        """Raises `BadReference` if no backend has that record, or `StoreError`."""
        for backend in self.backends:
            try:
                if folder := backend.find(name):
                    return backend, folder
            except OSError as error:
                raise StoreError(f"cannot read {name}: {error.strerror}; check OFFCUT_HOME") from None
        raise gone(name, self.removal_reason(name))

    def named_or_all(self, reference: str | None = None) -> list[tuple[Backend, RecordFolder]]:
        """The record that a reference names, or else every record, whoever owns it. Raises as `find` does."""
        if reference:
            return [self.find(parse_reference(reference)[0])]
        return [(backend, folder) for backend in self.backends for folder in backend.folders()]

    def removal_reason(self, name: str) -> str | None:
        return next(filter(None, (backend.removal_reason(name) for backend in self.backends)), None)

    def open(self, scope: Retained, reference: str) -> Record:
        """Find the slot that a reference names. Raises `BadReference`."""
        name, slot = parse_reference(reference)
        backend, folder = self.find(name)
        record = self._load(backend, folder, slot, scope)
        if self._has_expired(record):
            raise gone(name, "expired")
        return record

    def records(self, scope: Retained) -> list[Record]:
        """Give slot 0 of every record that can be opened, the newest first."""
        found: list[Record] = []
        for backend, folder in self.named_or_all():
            with contextlib.suppress(BadReference, StoreError):
                found.append(self._load(backend, folder, 0, scope))
        current = [record for record in found if not self._has_expired(record)]
        return sorted(current, key=lambda record: record.created, reverse=True)

    def last_run(self, scope: Retained, origin: Origin) -> tuple[Record, SegmentEntry] | None:
        """The newest sealed output that this very scope has had of the same command, in the same folder."""
        origin = origin.storable()
        found: list[tuple[Record, SegmentEntry]] = []
        for backend in self.backends:
            if name := noted_last_run(backend, scope.name, origin):
                with contextlib.suppress(BadReference):
                    record = self.open(scope, name)
                    if record.scope == scope.name and (place := record.find_segment(origin)):
                        found.append((record if place[0] == name else self.open(scope, place[0]), place[1]))
        return max(found, key=lambda each: each[0].created, default=None)

    def forget(self, scope: Retained, reference: str | None = None) -> int:
        """Delete a record, or else all records and logbook lines of `scope`. Returns the number of records."""
        count = 0
        for backend, folder in self.named_or_all(reference):
            try:
                check_deletion(folder.name, self._load(backend, folder, 0, scope).scope, scope)
            except BadReference as error:
                # A damaged record may hold secrets too, but only the user's scope is sure to own it.
                if scope != Retained.user():
                    if reference:
                        raise error
                    continue
            try:
                backend.remove(folder.name, "forgotten")
            except OSError as error:
                raise StoreError(f"cannot delete {folder.name}: {error.strerror}") from None
            count += 1
        if not reference:
            self._forget_logbooks(scope)
        return count

    def collect(self) -> Collected:
        """Apply the limits now. They are the root's, so they apply to every scope's records."""
        from .collection import Collected, collect  # Not at the top: reading has no need of it.

        results: list[Collected] = []
        refusal: OSError | None = None
        for backend in self.backends:
            try:
                results.append(collect(backend, self.limits, self.clock()))
            except FileNotFoundError:
                continue
            except OSError as error:
                refusal = error
        if refusal and not results:
            raise StoreError(f"cannot collect: {refusal.strerror}; check OFFCUT_HOME")
        return Collected(*map(sum, zip(Collected(), *results, strict=True)))

    def folder(self, name: str) -> str:
        """The folder of this name in the first writable root, or else in a read-only one. Raises `StoreError`."""
        error = OSError("this store has no files")
        found: list[str] = []
        for backend in self.file_backends():
            try:
                if not any(os.access(path, os.W_OK) for path in found):
                    found.append(backend.make_folder(name))
            except OSError as refusal:
                error = refusal
        if not found:
            raise StoreError(f"cannot use the store: {error.strerror or error}; set OFFCUT_HOME to a writable folder")
        return found[-1]

    def logbook(self, name: str) -> Logbook:
        return self._logbooks.setdefault(name, Logbook(name, self.file_backends()))

    def keep_answer(self, reference: str, chunks: Sequence[tuple[Stream, bytes]]) -> None:
        """Add to a record what its reader was given, as `Record.answer`. If that fails, it has none."""
        data = dump_answer(chunks)
        with contextlib.suppress(OSError, BadReference, StoreError):
            backend, folder = self.find(parse_reference(reference)[0])
            backend.charge(len(data))
            folder.replace(ANSWER, data)

    def attach(self, reference: str, file: str, data: bytes) -> bool:
        """Add to a record a file that only saves time. False if that fails, or would displace another record."""
        with contextlib.suppress(OSError, BadReference, StoreError):
            backend, folder = self.find(parse_reference(reference)[0])
            if backend.charge(0) + len(data) <= self.limits.root_bytes:
                backend.charge(len(data))
                folder.replace(file, data)
                return True
        return False

    def attachment(self, reference: str, file: str) -> bytes:
        """What `attach` was given. Empty if this machine has no such file."""
        with contextlib.suppress(OSError, BadReference, StoreError):
            return self.find(parse_reference(reference)[0])[1].read(file)
        return b""

    def sync(self, reference: str) -> None:
        """Wait until a record's manifest is on the disk, with any selection in it. Raises `OSError`."""
        backend, folder = self.find(parse_reference(reference)[0])
        if isinstance(backend, FileBackend):
            for path in (f"records/{folder.name}/{MANIFEST}", f"records/{folder.name}", "records", ""):
                sync(f"{backend.path}/{path}")

    def remove_fingerprints(self) -> None:
        """Delete the checksums of secrets and of typed lines that an earlier version kept: they let a guess be checked.

        No mark says that this is done, since that version may still be writing to the same root.
        """
        for backend in self.file_backends():
            files = [f"sessions/{name}/typed.json" for name in backend.side_folder("sessions").names()]
            files += [f"logbooks/{name}" for name in backend.side_folder("logbooks").names() if "fingerprints" in name]
            for file in files:
                with contextlib.suppress(OSError):
                    os.unlink(f"{backend.path}/{file}")

    def file_backends(self) -> list[FileBackend]:
        return [backend for backend in self.backends if isinstance(backend, FileBackend)]

    def _forget_logbooks(self, scope: Retained) -> None:
        try:
            for name in {*Logbook.names_in(self.file_backends()), *self._logbooks}:
                self.logbook(name).forget(scope)
        except OSError as error:
            raise StoreError(f"cannot delete the store's logbooks: {error.strerror}") from None

    def _load(self, backend: Backend, folder: RecordFolder, slot: int, scope: Retained) -> Record:
        name = folder.name

        def gone_since() -> BadReference | None:
            return None if backend.find(name) else gone(name, backend.removal_reason(name))

        try:
            held = folder.is_held()  # First: a writer that seals in between must not look dead.
            manifest = load_manifest(name, folder.read(MANIFEST))
            ended = manifest.created
            if not manifest.slots:
                ended = math.inf if held else max(ended, folder.modified())
        except FileNotFoundError:
            raise gone_since() or damaged(name, "its manifest is missing") from None
        except OSError as error:
            raise StoreError(f"cannot read {name}: {error.strerror}") from None
        check_access(name, manifest, slot, scope, ended)
        return Record(folder, manifest, slot, held, gone_since)

    def _has_expired(self, record: Record) -> bool:
        return record.state != "live" and self.is_too_old(record.created)


def check_access(name: str, manifest: Manifest, slot: int, scope: Retained, ended: float) -> None:
    """Raise `BadReference` unless the record has that slot, and `scope` may read it."""
    if not scope.sees(manifest.scope, ended):
        raise foreign(name)
    if slot >= (slots := len(manifest.slots) or 1):
        raise BadReference("unknown", f"unknown reference {name}.{slot}: the last slot of {name} is {slots - 1}")


def check_deletion(name: str, owner: str, scope: Retained) -> None:
    if not scope.may_delete(owner):
        raise BadReference("foreign", f"{name} belongs to another scope; this one may read it, but not delete it")


def foreign(name: str) -> BadReference:
    return BadReference(
        "foreign", message(f"{name} belongs to another scope", shell_advice("; `offcut list` shows this one's"))
    )


def gone(name: str, reason: str | None) -> BadReference:
    """The error for a record that is not there, with the reason that was noted when it was removed."""
    if reason is None or reason not in _REMOVAL_REASONS:
        advice = shell_advice(": check its spelling against `offcut list --all`")
        return BadReference("unknown", message(f"unknown reference {name}", advice))
    return BadReference(reason, f"{name} {_REMOVAL_REASONS[reason]}; run the command again if that is safe")
