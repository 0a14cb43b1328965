"""A local store and an archive, seen as one store: opening, listing and deleting the records of all workers."""

from __future__ import annotations

import contextlib
import errno
import itertools
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping

from ....scopes._retained import Retained
from ..._values.output import BadReference, parse_reference
from ..backend import CACHE, StoreError
from ..collection import Collected, admit_to_cache
from ..manifest import BLOCK_BYTES
from ..record import Record
from ..roots import Roots, check_access, check_deletion, foreign, gone
from .bucket import DELETED, ArchivedManifest, Bucket, Stamp, Tombstone
from .protocol import Archive, TimeLimitedArchive, map_in_threads
from .uploader import BRIEF_SECONDS, LocalCopies, LocalCopy, Uploader

_OPENED_AT_ONCE = 8
_STILL_ARCHIVED = (None, "evicted")
"""A record that the local store lacks for one of these reasons may be in the archive."""


class SharedRecords:
    """The parts that join a store to its archive."""

    def __init__(self, roots: Roots, archive: Archive, seconds: float) -> None:
        self._clock = roots.clock
        self._bucket = Bucket(TimeLimitedArchive(archive, seconds), roots.clock)
        self._impatient_bucket = Bucket(TimeLimitedArchive(archive, min(seconds, BRIEF_SECONDS)), roots.clock)
        self._copies = copies = LocalCopies(roots, self._impatient_bucket)
        self.uploader = Uploader(roots, archive, seconds)
        self.finder = _Finder(roots, self._bucket, copies)
        self.deleter = _Deleter(roots, self._bucket, copies, self.finder, self.uploader)

    def was_deleted(self, name: str) -> bool:
        """Whether another worker has deleted this worker's record, whose local copy then goes too."""
        return bool(self._copies.drop_if_deleted(name))

    def announce_live(self, name: str, scope: Retained) -> None:
        """Tell other workers which machine has a live record. If that fails, it is unknown to them until it ends."""
        with contextlib.suppress(OSError):
            self._impatient_bucket.announce_live(Stamp.of(name, scope.name, self._clock(), ""))

    def try_out(self) -> None:
        """Raises `StoreError` unless each kind of request works."""
        with _asking(self._bucket, "share records"):
            self._bucket.try_out()


class _Finder:
    """Opens and lists the records of all workers. The rules:

    1. A record is read from the local store if it is there, and otherwise from the archive.
    2. Opening always asks the archive, since another worker may have deleted the record. A local copy then goes too.
    3. If the archive does not answer, a worker serves its own records, but nothing from its cache.
    4. A listing reads the scope's index, and a manifest only when its record is about to be wanted.
    """

    def __init__(self, roots: Roots, bucket: Bucket, copies: LocalCopies) -> None:
        self._roots = roots
        self._bucket = bucket
        self._copies = copies
        self._cache = _BlockCache(roots)

    def open(self, scope: Retained, reference: str) -> Record:
        name, slot = parse_reference(reference)
        if reason := self._copies.drop_if_deleted(name):
            raise gone(name, reason)
        if self._copies.has(name) or self._roots.removal_reason(name) not in _STILL_ARCHIVED:
            return self._roots.open(scope, reference)
        found = self.manifest_of(name, scope)
        record = self._record(found, slot, scope)
        if record.change_selection:
            raise _elsewhere(record.reference, "is a tracked change", found.machine)
        return record

    def newest_first(
        self, scope: Retained, is_wanted: Callable[[str], bool], most_archived: int | None = None
    ) -> Iterator[Record]:
        """The records whose folder `is_wanted`. For each other folder, about one manifest is read."""
        local = {record.reference: record for record in self._roots.records(scope)}
        with _asking(self._bucket, "list the records"):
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
            yield from filter(None, map_in_threads(opened, batch))
            count = min(2 * count, _OPENED_AT_ONCE)

    def manifest_of(self, name: str, scope: Retained) -> ArchivedManifest:
        """Raises `BadReference` with the best reason that the archive or the local store has."""
        absence = gone(name, self._roots.removal_reason(name))
        with _asking(self._bucket, f"read {name}"):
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
            with _asking(self._bucket, f"read {found.name}"):
                tombstone = self._bucket.tombstone(found.name)
            return gone(found.name, tombstone.reason) if tombstone else None

        check_access(found.name, found.manifest, slot, scope, found.manifest.created)
        folder = _ArchivedFolder(found, self._bucket, self._cache)
        return Record(folder, found.manifest, slot, False, gone_since, found.openings)


class _Deleter:
    """Deletes for all workers. It begins with the local copy, and a later call does what the archive misses."""

    def __init__(self, roots: Roots, bucket: Bucket, copies: LocalCopies, finder: _Finder, uploader: Uploader) -> None:
        self._roots = roots
        self._bucket = bucket
        self._copies = copies
        self._finder = finder
        self._uploader = uploader
        self._cache = _BlockCache(roots)

    def forget(self, scope: Retained, reference: str) -> int:
        name, _ = parse_reference(reference)
        if reason := self._copies.drop_if_deleted(name):
            raise gone(name, reason)
        stamps = self._forget_locally(scope, name) if self._copies.has(name) else self._stamps_in_archive(scope, name)
        self._cache.drop({name})
        self._uploader.forget_later(stamps)
        with _asking(self._bucket, f"delete {name} for other workers yet"):
            self._uploader.forget_now(stamps)
        return 1

    def forget_all(self, scope: Retained, every_worker: bool) -> int:
        own = {record.reference for record in self._roots.records(scope) if scope.may_delete(record.scope)}
        stamps = self._copies.stamps_of(list(own))
        self._uploader.forget_later(stamps)
        deleted_here = self._roots.forget(scope)
        if scope == Retained.user():
            self._cache.drop(self._cache.names())
        with _asking(self._bucket, "delete what other workers can read"):
            if every_worker:  # First: an upload that the index does not show yet will find this.
                self._bucket.announce_cleared(scope)
            known = set(stamps)
            others = [stamp for stamp in self._deletable(scope) if stamp not in known]
            others = others if every_worker else [stamp for stamp in others if self._was_made_here(stamp)]
            others = list(itertools.compress(others, map_in_threads(lambda stamp: self._is_ours(stamp, scope), others)))
            self._uploader.forget_later(others)
            stamps += others
            self._cache.drop({stamp.name for stamp in stamps})
            states = self._uploader.forget_now(stamps)
        only_in_the_archive = {name for name, state in states.items() if state == "shared"} - own
        stale_copies = {name for name, state in states.items() if state in DELETED} & own
        return deleted_here + len(only_in_the_archive) - len(stale_copies)

    def collect(self, scope: Retained, every_worker: bool) -> Collected:
        """Beside the local limits, it expires the archive, finishes the outbox, and drops copies of what is gone."""

        def is_under_our_limit(stamp: Stamp) -> bool:
            # An agent's scope must not be able to cut short what other workers keep.
            return (every_worker and scope == Retained.user()) or self._was_made_here(stamp)

        present = {folder.name for _, folder in self._roots.named_or_all()}
        collected = self._roots.collect()
        with _asking(self._bucket, "collect"):
            expired = self._bucket.expire(self._roots.limits.max_age_days, is_under_our_limit)
            self._uploader.finish_all()
            cached = list(self._cache.names())
            self._cache.drop(set(itertools.compress(cached, map_in_threads(self._bucket.tombstone, cached))))
        stale_copies = list(filter(None, map_in_threads(self._copies.drop_if_deleted, present)))
        return collected._replace(records=collected.records + len(set(expired) - present) + len(stale_copies))

    def _was_made_here(self, stamp: Stamp) -> bool:
        """Only for a record without a local copy: a root keeps a note on each record that it once had."""
        return self._roots.removal_reason(stamp.name) is not None

    def _forget_locally(self, scope: Retained, name: str) -> list[Stamp]:
        """Delete the local copy, and return what is left to delete in the archive."""
        stamps, is_damaged = self._copies.stamps_of([name]), LocalCopy.named(name, self._roots) is None
        self._roots.forget(scope, name)
        return self._indexed(scope, name) if is_damaged else stamps

    def _stamps_in_archive(self, scope: Retained, name: str) -> list[Stamp]:
        """The stamps of a record that only the archive has. Raises `BadReference` unless `scope` may delete it."""
        try:
            found = self._finder.manifest_of(name, scope)
        except BadReference as error:
            if error.reason in ("damaged", "expired") and (stamps := self._indexed(scope, name)):
                return stamps
            raise
        check_access(name, found.manifest, 0, scope, found.manifest.created)
        check_deletion(name, found.manifest.scope, scope)
        return [found.stamp]

    def _indexed(self, scope: Retained, name: str) -> list[Stamp]:
        with _asking(self._bucket, f"delete {name}"):
            return [stamp for stamp in self._deletable(scope) if stamp.name == name]

    def _deletable(self, scope: Retained) -> list[Stamp]:
        return [stamp for stamp in self._bucket.index(scope) if scope.may_delete(stamp.owner_for(scope))]

    def _is_ours(self, stamp: Stamp, scope: Retained) -> bool:
        """A digest in the index is short, so the manifest decides, if there is one."""
        with contextlib.suppress(BadReference):
            found = self._bucket.find(stamp.name)
            return not isinstance(found, ArchivedManifest) or scope.may_delete(found.manifest.scope)
        return True


class _ArchivedFolder:
    """An archived record's files, as a `Record` reads them: in whole blocks, through the cache."""

    def __init__(self, record: ArchivedManifest, bucket: Bucket, cache: _BlockCache) -> None:
        self.name = record.name
        self._stamp = record.stamp
        self._pieces = record.manifest.pieces()
        self._bucket = bucket
        self._cache = cache

    def sizes(self) -> Mapping[str, int]:
        return {file: piece.size for file, piece in self._pieces.items()}

    def read(self, file: str, offset: int = 0, size: int = -1) -> bytes:
        if file not in self._pieces:
            raise FileNotFoundError(errno.ENOENT, f"no file {file}")
        checksum, key = self._pieces[file].checksums[offset // BLOCK_BYTES], f"{self.name}.{file}.{offset}"
        if (cached := self._cache.get(key)) is not None and zlib.crc32(cached) == checksum:
            return cached
        with _asking(self._bucket, f"read {self.name}"):
            data = self._bucket.read(self._stamp, file, offset, size)
        if data is None:
            raise FileNotFoundError(errno.ENOENT, f"no part of {file} at {offset}")
        if zlib.crc32(data) == checksum:  # Otherwise the reader reports the damage.
            self._cache.keep(key, data)
        return data


class _BlockCache:
    """Archived blocks, kept in the local store. It never fails: if no root can be written, they are fetched again."""

    def __init__(self, roots: Roots) -> None:
        self._roots = roots

    def get(self, key: str) -> bytes | None:
        for backend in self._roots.backends:
            with contextlib.suppress(OSError):
                return backend.side_folder(CACHE).read(key)
        return None

    def keep(self, key: str, data: bytes) -> None:
        """The key begins with the record's name."""
        for backend in self._roots.backends:
            with contextlib.suppress(OSError):
                backend.side_folder(CACHE).replace(key, data)
                admit_to_cache(backend, self._roots.limits, len(data), self._roots.clock())
                return

    def names(self) -> set[str]:
        """The names of the records that it has blocks of."""
        return {
            file.partition(".")[0] for backend in self._roots.backends for file in backend.side_folder(CACHE).names()
        }

    def drop(self, names: set[str]) -> None:
        for side_folder in (backend.side_folder(CACHE) for backend in self._roots.backends):
            for file in side_folder.names():
                if file.partition(".")[0] in names:
                    with contextlib.suppress(OSError):
                        side_folder.delete(file)


@contextlib.contextmanager
def _asking(bucket: Bucket, action: str) -> Generator[None]:
    """Turns the archive's failure into a `StoreError`, which, unlike a `BadReference`, may be temporary."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        is_away = isinstance(error, ConnectionError | TimeoutError)
        state = f"is unreachable ({cause}); try again later" if is_away else f"failed: {cause}"
        raise StoreError(f"cannot {action}: the archive {bucket.name} {state}") from None


def _elsewhere(reference: str, what: str, machine: str) -> BadReference:
    where = f"only its own machine, {machine!r:.70}, has it"
    return BadReference("elsewhere", f"{reference} {what}, which is local: {where}")
