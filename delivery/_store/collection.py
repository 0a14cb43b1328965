"""Keeping a root within its limits."""

import contextlib
from typing import NamedTuple

from .._references import BadReference
from .limits import DAY, Collected, Limits
from .manifest import MANIFEST, checked_fields
from .shelf import RecordFolder, Shelf

# Going below the limit buys the runs that follow from scanning the root again.
_REFILL_SHARE = 0.9


class _Candidate(NamedTuple):
    created: float
    name: str
    size: int


def make_room(shelf: Shelf, limits: Limits, size: int, now: float) -> bool:
    """Claim `size` more bytes, collecting if it is time to. False if live captures alone fill the root."""
    overdue = abs(now - shelf.settled_at()) > min(1, limits.max_age_days) * DAY
    if shelf.charge(size) <= limits.root_bytes and not overdue:
        return True
    return collect(shelf, limits, now).kept_bytes <= limits.root_bytes * (1 + _REFILL_SHARE) / 2


def collect(shelf: Shelf, limits: Limits, now: float) -> Collected:
    """Remove what has expired, then the oldest records of the largest scope. Live captures are spared."""
    charged = shelf.charge(0)
    kept = shelf.sweep(now)
    removed: list[int] = []
    scopes: dict[str, list[_Candidate]] = {}
    totals: dict[str, int] = {}
    for folder in shelf.folders():
        with contextlib.suppress(OSError):
            size, held = sum(folder.sizes().values()), folder.is_held()
            scope, created = _owner_and_age(folder)
            if not held and now - created > limits.max_age_days * DAY:
                shelf.remove(folder.name, "expired")
                removed.append(size)
                continue
            kept += size
            totals[scope] = totals.get(scope, 0) + size
            if not held:
                scopes.setdefault(scope, []).append(_Candidate(created, folder.name, size))
    for entries in scopes.values():
        entries.sort(reverse=True)
    while scopes and kept > limits.root_bytes * _REFILL_SHARE:
        scope = max(scopes, key=lambda name: (totals[name], name))
        oldest = scopes[scope].pop()
        shelf.remove(oldest.name, "evicted")
        removed.append(oldest.size)
        kept -= oldest.size
        totals[scope] -= oldest.size
        if not scopes[scope]:
            del scopes[scope]
    shelf.settle(kept - charged, now)
    return Collected(len(removed), sum(removed), kept)


def _owner_and_age(folder: RecordFolder) -> tuple[str, float]:
    try:
        fields = checked_fields(folder.name, folder.read(MANIFEST))
        return fields["scope"], fields["created"]
    except (BadReference, FileNotFoundError, KeyError):
        return "", folder.modified()
