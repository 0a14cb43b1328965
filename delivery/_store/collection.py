"""Keeping a root within its limits."""

import contextlib

from ..._base.quick_typing import NamedTuple
from ...scopes._retained import Retained
from .._values.output import BadReference
from .backend import CACHE, Backend, RecordFolder, SideFolder
from .limits import DAY, Limits
from .manifest import MANIFEST, checked_fields
from .root_folder import OUTBOX

# A collection goes below the limit, so that the next few runs need not scan the root again.
_REFILL_SHARE = 0.9


class Collected(NamedTuple):
    """What a collection removed, and what it kept."""

    records: int = 0
    freed_bytes: int = 0
    kept_bytes: int = 0


class _Candidate(NamedTuple):
    created: float
    name: str
    size: int


def make_room(backend: Backend, limits: Limits, size: int, now: float) -> bool:
    """Claim `size` more bytes, collecting if it is time to. False if live captures alone fill the root."""
    overdue = abs(now - backend.settled_at()) > min(1, limits.max_age_days) * DAY
    if backend.charge(size) <= limits.root_bytes and not overdue:
        return True
    return collect(backend, limits, now).kept_bytes <= limits.root_bytes * (1 + _REFILL_SHARE) / 2


def admit_to_cache(backend: Backend, limits: Limits, size: int, now: float) -> None:
    """Count a block that has been cached. It displaces older blocks, but never a record."""
    if (total := backend.charge(size)) > limits.root_bytes:
        backend.settle(
            -_drop_oldest(backend.side_folder(CACHE), total - limits.root_bytes * _REFILL_SHARE), backend.settled_at()
        )
    make_room(backend, limits, 0, now)  # A worker that only reads must be rid of what has expired too.


def collect(backend: Backend, limits: Limits, now: float) -> Collected:
    """Remove what has expired, then cached blocks, then the oldest records of the largest scope. Live ones stay."""
    charged, cache, too_old = backend.charge(0), backend.side_folder(CACHE), now - limits.max_age_days * DAY
    _drop_before(backend.side_folder(OUTBOX), too_old)
    _drop_before(cache, too_old)
    kept = backend.sweep(now) + sum(file.size for file in cache.files())
    removed: list[int] = []
    scopes: dict[str, list[_Candidate]] = {}
    totals: dict[str, int] = {}
    for folder in backend.folders():
        with contextlib.suppress(OSError):
            size, held = sum(folder.sizes().values()), folder.is_held()
            owner, created = _owner_and_age(folder)
            scope = Retained.charged_for(owner)
            if not held and now - created > limits.max_age_days * DAY:
                backend.remove(folder.name, "expired")
                removed.append(size)
                continue
            kept += size
            totals[scope] = totals.get(scope, 0) + size
            if not held:
                scopes.setdefault(scope, []).append(_Candidate(created, folder.name, size))
    kept -= _drop_oldest(cache, kept - limits.root_bytes * _REFILL_SHARE)
    for entries in scopes.values():
        entries.sort(reverse=True)
    while scopes and kept > limits.root_bytes * _REFILL_SHARE:
        scope = max(scopes, key=lambda name: (totals[name], name))
        oldest = scopes[scope].pop()
        backend.remove(oldest.name, "evicted")
        removed.append(oldest.size)
        kept -= oldest.size
        totals[scope] -= oldest.size
        if not scopes[scope]:
            del scopes[scope]
    backend.settle(kept - charged, now)
    return Collected(len(removed), sum(removed), kept)


def _drop_before(side_folder: SideFolder, time: float) -> None:
    for file in side_folder.files():
        if file.modified < time:
            with contextlib.suppress(FileNotFoundError):
                side_folder.delete(file.name)


def _drop_oldest(side_folder: SideFolder, wanted: float) -> int:
    """Delete the oldest files until `wanted` bytes are free or none is left. Returns the bytes freed."""
    freed = 0
    for file in sorted(side_folder.files()):
        if freed >= wanted:
            break
        with contextlib.suppress(FileNotFoundError):
            side_folder.delete(file.name)
            freed += file.size
    return freed


def _owner_and_age(folder: RecordFolder) -> tuple[str, float]:
    try:
        fields = checked_fields(folder.name, folder.read(MANIFEST))
        return fields["scope"], fields["created"]
    except (BadReference, FileNotFoundError, KeyError):
        return "", folder.modified()
