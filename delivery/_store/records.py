"""Finding, listing and deleting records. Each method takes the scope whose records it may touch."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator, Mapping, Sequence

from ..._base.files import sync
from ..._base.text import Stream
from ...scopes._retained import Retained
from .._values.output import BadReference, parse_reference
from .backend import Backend, RecordFolder, StoreError
from .files import FileBackend
from .logbook import Logbook
from .manifest import ANSWER, MANIFEST, Manifest, damaged, dump_answer, load_manifest
from .record import Record
from .roots import Collected, Limits, Roots, gone


class Records:
    """The part of a `Store` that knows only bytes, manifests and scopes."""

    def __init__(self, roots: Roots, env: Mapping[str, str] = os.environ) -> None:
        self.roots = roots
        self.env = env
        """The variables that set its limits. A module finds there the limit of its own `folder`."""
        self._logbooks: dict[str, Logbook] = {}

    @property
    def limits(self) -> Limits:
        """How much it keeps. Raises `StoreError` if a limit in the environment is no number."""
        return self.roots.limits

    def open(self, scope: Retained, reference: str) -> Record:
        """Find the slot that a reference names. Raises `BadReference`."""
        name, slot = parse_reference(reference)
        backend, folder = self.roots.find(name)
        record = self._load(backend, folder, slot, scope)
        if self._has_expired(record):
            raise gone(name, "expired")
        return record

    def records(self, scope: Retained) -> list[Record]:
        """Give slot 0 of every record that can be opened, the newest first."""
        found: list[Record] = []
        for backend, folder in self._folders():
            with contextlib.suppress(BadReference, StoreError):
                found.append(self._load(backend, folder, 0, scope))
        current = [record for record in found if not self._has_expired(record)]
        return sorted(current, key=lambda record: record.created, reverse=True)

    def forget_here(self, scope: Retained, reference: str | None = None) -> int:
        """What `forget` does on this machine. It leaves any copy in an archive."""
        count = 0
        for backend, folder in [self.roots.find(parse_reference(reference)[0])] if reference else list(self._folders()):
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

    def collect(self, scope: Retained) -> Collected:
        """Apply the limits now. They are the root's, so the outcome is the same for every scope."""
        from .collection import collect  # Not at the top: reading has no need of it.

        results: list[Collected] = []
        refusal: OSError | None = None
        for backend in self.roots.backends:
            try:
                results.append(collect(backend, self.roots.limits, self.roots.clock()))
            except FileNotFoundError:
                continue
            except OSError as error:
                refusal = error
        if refusal and not results:
            raise StoreError(f"cannot collect: {refusal.strerror}; check OFFCUT_HOME")
        return Collected(*map(sum, zip(Collected(), *results, strict=True)))

    def folder(self, scope: Retained, name: str) -> str:
        """A private folder for a module's own files, which are its own to limit. Raises `StoreError`.

        It is read-only only if no root can be written.
        """
        error = OSError("this store has no files")
        found: list[str] = []
        for backend in self._file_backends():
            try:
                if not any(os.access(path, os.W_OK) for path in found):
                    found.append(backend.make_folder(name))
            except OSError as refusal:
                error = refusal
        if not found:
            raise StoreError(f"cannot use the store: {error.strerror or error}; set OFFCUT_HOME to a writable folder")
        return found[-1]

    def logbook(self, name: str) -> Logbook:
        """The lines that are kept under this name, which must suit a file."""
        return self._logbooks.setdefault(name, Logbook(name, self._file_backends()))

    def keep_answer(self, reference: str, chunks: Sequence[tuple[Stream, bytes]]) -> None:
        """For hosts: add to a record what its reader was given, as `Record.answer`. If that fails, it has none."""
        data = dump_answer(chunks)
        with contextlib.suppress(OSError, BadReference, StoreError):
            backend, folder = self.roots.find(parse_reference(reference)[0])
            backend.charge(len(data))
            folder.replace(ANSWER, data)

    def sync(self, reference: str) -> None:
        """Wait until a record's manifest is on the disk, with any selection in it. Raises `OSError`."""
        backend, folder = self.roots.find(parse_reference(reference)[0])
        if isinstance(backend, FileBackend):
            for path in (f"records/{folder.name}/{MANIFEST}", f"records/{folder.name}", "records", ""):
                sync(f"{backend.path}/{path}")

    def remove_fingerprints(self) -> None:
        """For hosts: delete the checksums of secrets and of typed lines that an earlier version has kept."""
        for backend in self._file_backends():
            files = [f"sessions/{name}/typed.json" for name in backend.side_folder("sessions").names()]
            files += [f"logbooks/{name}" for name in backend.side_folder("logbooks").names() if "fingerprints" in name]
            for file in files:
                with contextlib.suppress(OSError):
                    os.unlink(f"{backend.path}/{file}")

    def _forget_logbooks(self, scope: Retained) -> None:
        try:
            for name in {*Logbook.names_in(self._file_backends()), *self._logbooks}:
                self.logbook(name).forget(scope)
        except OSError as error:
            raise StoreError(f"cannot delete the store's logbooks: {error.strerror}") from None

    def _file_backends(self) -> list[FileBackend]:
        return [backend for backend in self.roots.backends if isinstance(backend, FileBackend)]

    def _folders(self) -> Iterator[tuple[Backend, RecordFolder]]:
        return ((backend, folder) for backend in self.roots.backends for folder in backend.folders())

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
        return record.state != "live" and self.roots.is_too_old(record.created)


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
    return BadReference("foreign", f"{name} belongs to another scope; `offcut list` shows this one's")
