"""Deleting for all workers. It begins with the local copy, and what the archive misses is done by a later call."""

from __future__ import annotations

import contextlib
import itertools

from ...scopes import Retained
from .._references import BadReference, parse_reference
from .._store.limits import Collected
from .._store.records import Records, check_access, check_deletion
from .._store.roots import Roots, gone
from .bucket import DELETED, Bucket
from .copies import Copies, LocalCopy
from .courier import Courier
from .documents import ArchivedManifest
from .finder import Finder
from .folder import BlockCache, asking
from .layout import Stamp
from .waiting import side_by_side


class Deleter:
    def __init__(
        self, local: Records, roots: Roots, bucket: Bucket, copies: Copies, finder: Finder, courier: Courier
    ) -> None:
        self._local = local
        self._roots = roots
        self._bucket = bucket
        self._copies = copies
        self._finder = finder
        self._courier = courier
        self._cache = BlockCache(roots)

    def forget(self, scope: Retained, reference: str) -> int:
        name, _ = parse_reference(reference)
        if reason := self._copies.drop_if_deleted(name):
            raise gone(name, reason)
        stamps = self._forget_locally(scope, name) if self._copies.has(name) else self._stamps_in_archive(scope, name)
        self._cache.drop({name})
        with asking(self._bucket, f"delete {name} for other workers yet"):
            self._courier.forget(stamps)
        return 1

    def forget_all(self, scope: Retained, every_worker: bool) -> int:
        own = {record.reference for record in self._local.records(scope) if scope.may_delete(record.scope)}
        stamps = self._copies.stamps_of(list(own))
        self._courier.forget_later(stamps)
        deleted_here = self._local.forget_here(scope)
        if scope == Retained.user():
            self._cache.drop(self._cache.names())
        with asking(self._bucket, "delete what other workers can read"):
            if every_worker:  # First: an upload that the index does not show yet will find this.
                self._bucket.announce_cleared(scope)
            known = set(stamps)
            others = [stamp for stamp in self._deletable(scope) if stamp not in known]
            others = others if every_worker else [stamp for stamp in others if self._was_made_here(stamp)]
            stamps += itertools.compress(others, side_by_side(lambda stamp: self._is_ours(stamp, scope), others))
            self._cache.drop({stamp.name for stamp in stamps})
            states = self._courier.forget(stamps)
        only_in_the_archive = {name for name, state in states.items() if state == "shared"} - own
        stale_copies = {name for name, state in states.items() if state in DELETED} & own
        return deleted_here + len(only_in_the_archive) - len(stale_copies)

    def collect(self, scope: Retained, every_worker: bool) -> Collected:
        """Beside the local limits, it expires the archive, finishes the outbox, and drops copies of what is gone."""

        def is_under_our_limit(stamp: Stamp) -> bool:
            # An agent's scope must not be able to cut short what other workers keep.
            return (every_worker and scope == Retained.user()) or self._was_made_here(stamp)

        present = {folder.name for shelf in self._roots.shelves for folder in shelf.folders()}
        collected = self._local.collect(scope)
        with asking(self._bucket, "collect"):
            expired = self._bucket.expire(self._roots.limits.max_age_days, is_under_our_limit)
            self._courier.finish_all()
            cached = list(self._cache.names())
            self._cache.drop(set(itertools.compress(cached, side_by_side(self._bucket.tombstone, cached))))
        stale_copies = list(filter(None, side_by_side(self._copies.drop_if_deleted, present)))
        return collected._replace(records=collected.records + len(set(expired) - present) + len(stale_copies))

    def _was_made_here(self, stamp: Stamp) -> bool:
        """For a record without a local copy. The root has a note on each that it once had."""
        return self._roots.removal_reason(stamp.name) is not None

    def _forget_locally(self, scope: Retained, name: str) -> list[Stamp]:
        """Gives what is then to be deleted in the archive."""
        stamps, is_damaged = self._copies.stamps_of([name]), LocalCopy.named(name, self._roots) is None
        self._local.forget_here(scope, name)
        return self._indexed(scope, name) if is_damaged else stamps

    def _stamps_in_archive(self, scope: Retained, name: str) -> list[Stamp]:
        """Of a record that only the archive has. Raises `BadReference` unless `scope` may delete it."""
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
        with asking(self._bucket, f"delete {name}"):
            return [stamp for stamp in self._deletable(scope) if stamp.name == name]

    def _deletable(self, scope: Retained) -> list[Stamp]:
        return [stamp for stamp in self._bucket.index(scope) if scope.may_delete(stamp.owner_for(scope))]

    def _is_ours(self, stamp: Stamp, scope: Retained) -> bool:
        """A digest in the index is short, so the manifest decides, if there is one."""
        with contextlib.suppress(BadReference):
            found = self._bucket.find(stamp.name)
            return not isinstance(found, ArchivedManifest) or scope.may_delete(found.manifest.scope)
        return True
