"""Finding, listing and deleting records. Each method takes the scope whose records it may touch."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from ...scopes import Retained
from .._references import BadReference, parse_reference
from .files import FileShelf
from .limits import DAY, Collected, Limits
from .manifest import MANIFEST, damaged, load_manifest
from .record import Record
from .roots import Roots
from .shelf import RecordFolder, Shelf, StoreError

_REMOVAL_REASONS = {
    "expired": "has expired: it was older than the store keeps output (OFFCUT_MAX_AGE_DAYS)",
    "evicted": "was evicted to keep the store within its size limit (OFFCUT_MAX_STORE_BYTES)",
    "forgotten": "was deleted with `offcut forget`",
}


class Records:
    """The part of a `Store` that knows only bytes, manifests and scopes."""

    def __init__(self, roots: Roots) -> None:
        self.roots = roots

    @property
    def limits(self) -> Limits:
        """How much it keeps. Raises `StoreError` if a limit in the environment is no number."""
        return self.roots.limits

    def open(self, scope: Retained, reference: str) -> Record:
        """Find the slot that a reference names. Raises `BadReference`."""
        name, slot = parse_reference(reference)
        shelf, folder = self._find(name)
        record = self._load(shelf, folder, slot, scope)
        if self._has_expired(record):
            raise _gone(name, "expired")
        return record

    def records(self, scope: Retained) -> list[Record]:
        """Give slot 0 of every record that can be opened, the newest first."""
        found: list[Record] = []
        for shelf, folder in self._folders():
            with contextlib.suppress(BadReference, StoreError):
                found.append(self._load(shelf, folder, 0, scope))
        current = [record for record in found if not self._has_expired(record)]
        return sorted(current, key=lambda record: record.created, reverse=True)

    def forget(self, scope: Retained, reference: str | None = None) -> int:
        """Delete a record with all its slots or, with no reference, all that `scope` sees. Returns the count."""
        count = 0
        for shelf, folder in [self._find(parse_reference(reference)[0])] if reference else list(self._folders()):
            try:
                self._load(shelf, folder, 0, scope)
            except BadReference as error:
                # A damaged record may hold secrets too, but only the user's scope is sure to own it.
                if scope != Retained.user():
                    if reference:
                        raise error
                    continue
            try:
                shelf.remove(folder.name, "forgotten")
            except OSError as error:
                raise StoreError(f"cannot delete {folder.name}: {error.strerror}") from None
            count += 1
        return count

    def collect(self, scope: Retained) -> Collected:
        """Apply the limits now. They are the root's, so the outcome is the same for every scope."""
        from .collection import collect  # Not at the top: reading has no need of it.

        results: list[Collected] = []
        refusal: OSError | None = None
        for shelf in self.roots.shelves:
            try:
                results.append(collect(shelf, self.roots.limits, self.roots.clock()))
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
        for shelf in self.roots.shelves:
            try:
                if isinstance(shelf, FileShelf) and not any(os.access(path, os.W_OK) for path in found):
                    found.append(shelf.make_folder(name))
            except OSError as refusal:
                error = refusal
        if not found:
            raise StoreError(f"cannot use the store: {error.strerror or error}; set OFFCUT_HOME to a writable folder")
        return found[-1]

    def _folders(self) -> Iterator[tuple[Shelf, RecordFolder]]:
        return ((shelf, folder) for shelf in self.roots.shelves for folder in shelf.folders())

    def _find(self, name: str) -> tuple[Shelf, RecordFolder]:
        for shelf in self.roots.shelves:
            try:
                if folder := shelf.find(name):
                    return shelf, folder
            except OSError as error:
                raise StoreError(f"cannot read {name}: {error.strerror}; check OFFCUT_HOME") from None
        raise _gone(name, next(filter(None, (shelf.removal_reason(name) for shelf in self.roots.shelves)), None))

    def _load(self, shelf: Shelf, folder: RecordFolder, slot: int, scope: Retained) -> Record:
        name = folder.name

        def gone() -> BadReference | None:
            return None if shelf.find(name) else _gone(name, shelf.removal_reason(name))

        try:
            held = folder.is_held()  # First: a writer that seals in between must not look dead.
            manifest = load_manifest(name, folder.read(MANIFEST))
        except FileNotFoundError:
            raise gone() or damaged(name, "its manifest is missing") from None
        except OSError as error:
            raise StoreError(f"cannot read {name}: {error.strerror}") from None
        if not scope.sees(manifest.scope):
            raise BadReference("foreign", f"{name} belongs to another scope; `offcut list` shows this one's")
        if slot >= (slots := len(manifest.slots) or 1):
            raise BadReference("unknown", f"unknown reference {name}.{slot}: the last slot of {name} is {slots - 1}")
        return Record(folder, manifest, slot, held, gone)

    def _has_expired(self, record: Record) -> bool:
        age = self.roots.clock() - record.created
        return record.state != "live" and age > self.roots.limits.max_age_days * DAY


def _gone(name: str, reason: str | None) -> BadReference:
    if reason is None or reason not in _REMOVAL_REASONS:
        return BadReference("unknown", f"unknown reference {name}: check its spelling against `offcut list --all`")
    return BadReference(reason, f"{name} {_REMOVAL_REASONS[reason]}; run the command again if that is safe")
