"""A local store and an archive, seen as one store."""

from __future__ import annotations

import contextlib

from ...scopes import Retained
from .._store.records import Records
from .._store.roots import Roots
from .bucket import Bucket
from .copies import Copies
from .courier import BRIEF_SECONDS, Courier
from .deleter import Deleter
from .finder import Finder
from .finisher import finisher_argv
from .folder import asking
from .layout import Stamp
from .protocol import Archive
from .waiting import TimelyArchive


class SharedRecords:
    def __init__(self, local: Records, roots: Roots, archive: Archive, seconds: float) -> None:
        self._clock = roots.clock
        self._bucket = Bucket(TimelyArchive(archive, seconds), roots.clock)
        self._impatient_bucket = Bucket(TimelyArchive(archive, min(seconds, BRIEF_SECONDS)), roots.clock)
        self._copies = copies = Copies(roots, self._impatient_bucket)
        self.courier = Courier(roots, self._bucket, seconds, lambda: finisher_argv(roots, archive, seconds))
        self.finder = Finder(local, roots, self._bucket, copies)
        self.deleter = Deleter(local, roots, self._bucket, copies, self.finder, self.courier)

    def was_deleted(self, name: str) -> bool:
        """Whether another worker has deleted this worker's record, whose local copy then goes too."""
        return bool(self._copies.drop_if_deleted(name))

    def announce_live(self, name: str, scope: Retained) -> None:
        """So that other workers can say where it is. If that fails, it is unknown to them until it ends."""
        with contextlib.suppress(OSError):
            self._impatient_bucket.announce_live(Stamp.of(name, scope.name, self._clock(), ""))

    def try_out(self) -> None:
        """Raises `StoreError` unless each kind of request works."""
        with asking(self._bucket, "share records"):
            self._bucket.try_out()
