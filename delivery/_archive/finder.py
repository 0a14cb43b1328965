"""Opening and listing the records of all workers. The rules:

1. A record is read from the local store if it is there, and otherwise from the archive.
2. Opening always asks the archive, since another worker may have deleted the record. A local copy is then deleted too.
3. If the archive does not answer, a worker serves its own records, but nothing from its cache.
4. A listing reads the scope's index, and a manifest only when its record is about to be wanted.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator

from ...scopes import Retained
from .._references import BadReference, parse_reference
from .._store.record import Record
from .._store.records import Records, check_access, foreign
from .._store.roots import Roots, gone
from .bucket import Bucket
from .copies import Copies
from .documents import ArchivedManifest, Tombstone
from .folder import ArchivedFolder, BlockCache, asking
from .layout import Stamp
from .waiting import side_by_side

_OPENED_AT_ONCE = 8
_STILL_ARCHIVED = (None, "evicted")
"""A record that the local store lacks for one of these reasons may be in the archive."""


class Finder:
    def __init__(self, local: Records, roots: Roots, bucket: Bucket, copies: Copies) -> None:
        self._local = local
        self._roots = roots
        self._bucket = bucket
        self._copies = copies
        self._cache = BlockCache(roots)

    def open(self, scope: Retained, reference: str) -> Record:
        name, slot = parse_reference(reference)
        if reason := self._copies.drop_if_deleted(name):
            raise gone(name, reason)
        if self._copies.has(name) or self._roots.removal_reason(name) not in _STILL_ARCHIVED:
            return self._local.open(scope, reference)
        found = self.manifest_of(name, scope)
        record = self._record(found, slot, scope)
        if record.change_selection:
            raise _elsewhere(record.reference, "is a tracked change", found.machine)
        return record

    def newest_first(
        self, scope: Retained, is_wanted: Callable[[str], bool], most_archived: int | None = None
    ) -> Iterator[Record]:
        """Those whose folder `is_wanted`. Of a folder that is not, about one manifest is read."""
        local = {record.reference: record for record in self._local.records(scope)}
        with asking(self._bucket, "list the records"):
            stamps = self._bucket.index(scope)
        index = {stamp.name: stamp for stamp in stamps if not self._roots.is_too_old(stamp.created)}
        unwanted_folders: set[str] = set()

        def opened(candidate: Record | Stamp) -> Record | None:
            if isinstance(candidate, Record):
                name = candidate.reference
                return candidate if name in index or not self._copies.drop_if_deleted(name) else None
            with contextlib.suppress(BadReference):
                record = self._record(self.manifest_of(candidate.name, scope), 0, scope)
                if is_wanted(record.cwd):
                    return record
                unwanted_folders.add(candidate.folder)
            return None

        def candidates() -> Iterator[Record | Stamp]:
            others, allowance = (stamp for name, stamp in index.items() if name not in local), itertools.count()
            for each in sorted([*local.values(), *others], key=lambda each: each.created, reverse=True):
                if isinstance(each, Record):
                    if is_wanted(each.cwd):
                        yield each
                    continue
                if each.folder in unwanted_folders or self._roots.removal_reason(each.name) not in _STILL_ARCHIVED:
                    continue
                if most_archived is None or next(allowance) < most_archived:
                    yield each

        remaining, count = candidates(), 1  # Most callers want only the first.
        while batch := list(itertools.islice(remaining, count)):
            yield from filter(None, side_by_side(opened, batch))
            count = min(2 * count, _OPENED_AT_ONCE)

    def manifest_of(self, name: str, scope: Retained) -> ArchivedManifest:
        """Raises `BadReference` with the best reason that the archive or the local store has."""
        absence = gone(name, self._roots.removal_reason(name))
        with asking(self._bucket, f"read {name}"):
            found = self._bucket.find(name)
            live = self._bucket.find_live(name) if not found and absence.reason == "unknown" else None
        if isinstance(found, ArchivedManifest) and not self._roots.is_too_old(found.manifest.created):
            return found
        self._cache.drop({name})
        if found:
            raise gone(name, found.reason if isinstance(found, Tombstone) else "expired")
        if live and not self._roots.is_too_old(live[0].created):
            stamp, machine = live
            is_seen = scope.sees(stamp.owner_for(scope))
            raise _elsewhere(name, "is a live session or process", machine) if is_seen else foreign(name)
        if absence.reason == "unknown":
            raise BadReference("unknown", f"{absence}; if its notice said local, only that machine has it so far")
        raise absence

    def _record(self, found: ArchivedManifest, slot: int, scope: Retained) -> Record:
        def gone_since() -> BadReference | None:
            with asking(self._bucket, f"read {found.name}"):
                tombstone = self._bucket.tombstone(found.name)
            return gone(found.name, tombstone.reason) if tombstone else None

        check_access(found.name, found.manifest, slot, scope, found.manifest.created)
        folder = ArchivedFolder(found, self._bucket, self._cache)
        return Record(folder, found.manifest, slot, False, gone_since, found.openings)


def _elsewhere(reference: str, what: str, machine: str) -> BadReference:
    where = f"only its own machine, {machine!r:.70}, has it"
    return BadReference("elsewhere", f"{reference} {what}, which is local: {where}")
