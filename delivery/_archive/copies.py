"""A worker's own records, as copies of what the archive has or is to get."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from ...scopes import Retained
from .._references import BadReference
from .._store.manifest import MANIFEST, Manifest, load_manifest
from .._store.outbox import Outbox, Task, mark_of
from .._store.roots import Roots
from .._store.shelf import RecordFolder, Shelf, StoreError
from .bucket import Bucket
from .layout import Stamp


class LocalCopy(NamedTuple):
    shelf: Shelf
    folder: RecordFolder
    manifest: Manifest
    begun: float | None
    """When its command began; `None` unless it was sealed for this archive."""

    @staticmethod
    def named(name: str, roots: Roots) -> LocalCopy | None:
        """`None` if this machine lacks it, or it is damaged."""
        with contextlib.suppress(BadReference, StoreError, OSError):
            shelf, folder = roots.find(name)
            manifest, begun = load_manifest(name, folder.read(MANIFEST)), None
            with contextlib.suppress(FileNotFoundError, ValueError):
                begun = float(folder.read(mark_of(roots.archive_tag))) if manifest.slots else None
            return LocalCopy(shelf, folder, manifest, begun)
        return None

    @property
    def stamp(self) -> Stamp:
        return Stamp.of(self.folder.name, self.manifest.scope, self.manifest.created, self.manifest.cwd)

    def was_cleared(self, bucket: Bucket) -> bool:
        """Whether another worker has forgotten everything in its scope since it began. Raises `OSError`."""
        return self.begun is not None and bucket.last_cleared(self.manifest.scope) >= self.begun


def forget_later_in(tags: set[str], name: str, roots: Roots, scope: Retained) -> bool:
    """Leave a record's deletion to the next call that has each archive. False if `scope` may not delete it."""
    if (copy := LocalCopy.named(name, roots)) is None:  # It is damaged, and only its reference can delete it there.
        return scope == Retained.user()
    if not scope.may_delete(copy.manifest.scope):
        return False
    for tag in tags:
        Outbox(roots.shelves, tag).add(Task(name, "forget"), str(copy.stamp))
    return True


class Copies:
    def __init__(self, roots: Roots, bucket: Bucket) -> None:
        self._roots = roots
        self._bucket = bucket
        self._outbox = Outbox(roots.shelves, roots.archive_tag)

    def has(self, name: str) -> bool:
        with contextlib.suppress(BadReference):
            return bool(self._roots.find(name))
        return False

    def drop_if_deleted(self, name: str) -> str | None:
        """Delete the local copy if another worker has deleted the record, and give the reason. Never fails."""
        copy, reason = LocalCopy.named(name, self._roots), None
        if copy is None or copy.begun is None:
            return None
        with contextlib.suppress(OSError):
            if (tombstone := self._bucket.tombstone(name)) and tombstone.stamp == copy.stamp:
                reason = tombstone.reason
            elif self._outbox.has(Task(name, "share")) and copy.was_cleared(self._bucket):
                reason = "forgotten"
                self._outbox.add(Task(name, "forget"), str(copy.stamp))  # The archive may have a part of it.
            if reason:
                copy.shelf.remove(name, reason)
        return reason

    def stamps_of(self, names: list[str]) -> list[Stamp]:
        """Of those among them that the archive may know: as records, or as live ones."""
        copies = filter(None, (LocalCopy.named(name, self._roots) for name in names))
        return [copy.stamp for copy in copies if copy.begun is not None or not copy.manifest.slots]
