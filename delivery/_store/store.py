"""The store as modules see it. Each method takes the scope whose records it may touch."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from typing import final

from ...scopes import Retained
from .._budget import Budget
from .._excerpt.style import Style
from .._output import OmittedOutput
from .._progress import Progress
from .._references import BadReference, parse_reference
from .._text import Stream
from .capture import Capture
from .collection import Collected, collect
from .files import FileShelf, default_roots
from .limits import DAY, Limits
from .manifest import MANIFEST, Origin, damaged, load_manifest
from .record import Record
from .roots import Roots
from .shelf import Folder, Shelf, StoreError

Clock = Callable[[], float]

_FATES = {
    "expired": "has expired: it was older than the store keeps output (OFFCUT_MAX_AGE_DAYS)",
    "evicted": "was evicted to keep the store within its size limit (OFFCUT_MAX_STORE_BYTES)",
    "forgotten": "was deleted with `offcut forget`",
}


class Store:
    """The base of `FileStore` and `MemoryStore`, which differ only in where the bytes are."""

    def __init__(self, roots: Roots) -> None:
        self._roots = roots

    def capture(
        self,
        scope: Retained,
        budget: Budget,
        *,
        command: str = "",
        cwd: str | os.PathLike[str] = "",
        progress: Progress | None = None,
        style: Style | None = None,
        description: OmittedOutput | None = None,
    ) -> Capture:
        """Begin a capture. `description` gives it the kinds, `source_row` and `max_tokens` of a payload."""
        origin = Origin(command, os.fspath(cwd))
        return Capture(self._roots, scope, origin, budget, progress=progress, style=style, description=description)

    def follow(self, scope: Retained, pipes: Mapping[int, Stream], *, command: str, cwd: str | os.PathLike[str]) -> str:
        """Keep storing what comes out of these pipes, for as long as it comes, and return the reference.

        Takes the descriptors over. They are drained even when this raises `StoreError`.
        """
        from .drainer import start_drainer

        return start_drainer(self._roots, scope, Origin(command, os.fspath(cwd)), dict(pipes))

    def open(self, scope: Retained, reference: str) -> Record:
        """Raises `BadReference`."""
        name, slot = parse_reference(reference)
        shelf, folder = self._find(name)
        record = self._load(shelf, folder, slot, scope)
        if self._has_expired(record):
            raise _gone(name, "expired")
        return record

    def records(self, scope: Retained) -> list[Record]:
        """Slot 0 of every record that can be opened, the newest first."""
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
        results: list[Collected] = []
        refusal: OSError | None = None
        for shelf in self._roots.shelves:
            try:
                results.append(collect(shelf, self._roots.limits, self._roots.clock()))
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
        for shelf in self._roots.shelves:
            try:
                if isinstance(shelf, FileShelf) and not any(os.access(path, os.W_OK) for path in found):
                    found.append(shelf.make_folder(name))
            except OSError as refusal:
                error = refusal
        if not found:
            raise StoreError(f"cannot use the store: {error.strerror or error}; set OFFCUT_HOME to a writable folder")
        return found[-1]

    def _folders(self) -> Iterator[tuple[Shelf, Folder]]:
        return ((shelf, folder) for shelf in self._roots.shelves for folder in shelf.folders())

    def _find(self, name: str) -> tuple[Shelf, Folder]:
        for shelf in self._roots.shelves:
            try:
                if folder := shelf.find(name):
                    return shelf, folder
            except OSError as error:
                raise StoreError(f"cannot read {name}: {error.strerror}; check OFFCUT_HOME") from None
        raise _gone(name, next(filter(None, (shelf.fate(name) for shelf in self._roots.shelves)), None))

    def _load(self, shelf: Shelf, folder: Folder, slot: int, scope: Retained) -> Record:
        name = folder.name

        def gone() -> BadReference | None:
            return None if shelf.find(name) else _gone(name, shelf.fate(name))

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
        age = self._roots.clock() - record.created
        return record.state != "live" and age > self._roots.limits.max_age_days * DAY


def _gone(name: str, fate: str | None) -> BadReference:
    if fate is None or fate not in _FATES:
        return BadReference("unknown", f"unknown reference {name}: check its spelling against `offcut list --all`")
    return BadReference(fate, f"{name} {_FATES[fate]}; run the command again if that is safe")


def roots_of(store: Store) -> Roots:
    return store._roots  # pyright: ignore[reportPrivateUsage]


@final
class FileStore(Store):
    """Plain files under `root`, or under the usual roots. Limits default to those in the environment."""

    def __init__(
        self, root: str | os.PathLike[str] | None = None, *, limits: Limits | None = None, clock: Clock = time.time
    ) -> None:
        shelves = default_roots(os.environ) if root is None else [FileShelf(os.fspath(root))]
        super().__init__(Roots(shelves, lambda: limits or Limits.from_environment(os.environ), clock))


@final
class MemoryStore(Store):
    """Records that last as long as this object. It keeps 256 MiB unless `limits` say otherwise."""

    def __init__(self, *, limits: Limits | None = None, clock: Clock = time.time) -> None:
        from .memory import MemoryShelf

        super().__init__(Roots([MemoryShelf(clock)], lambda: limits or Limits(64 << 20, 256 << 20), clock))
