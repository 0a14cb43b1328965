"""Where a store keeps its records, and within which limits."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from .._references import BadReference
from .limits import DAY, Limits
from .shelf import RecordFolder, Shelf, StoreError

_REMOVAL_REASONS = {
    "expired": "has expired: it was older than the store keeps output (OFFCUT_MAX_AGE_DAYS)",
    "evicted": "was evicted to keep the store within its size limit (OFFCUT_MAX_STORE_BYTES)",
    "forgotten": "was deleted with `offcut forget`",
}


class Roots:
    """Shelves in order of preference: we write to the first that lets us, and read from all."""

    def __init__(
        self, shelves: Sequence[Shelf], limits: Callable[[], Limits], clock: Callable[[], float], buffer: int = 0
    ) -> None:
        self.shelves = shelves
        self.clock = clock
        self.buffer = buffer
        """The most that one capture may hold in memory; 0 for the usual."""
        self.archive_tag = ""
        """Stands for the archive to which sealed records are to go, if there is one."""
        self._limits = limits

    @functools.cached_property
    def limits(self) -> Limits:
        # Read late: a bad setting must not stop a command whose output needs no store.
        return self._limits()

    def is_too_old(self, created: float) -> bool:
        return self.clock() - created > self.limits.max_age_days * DAY

    def find(self, name: str) -> tuple[Shelf, RecordFolder]:
        """Raises `BadReference` if no shelf has that record, or `StoreError`."""
        for shelf in self.shelves:
            try:
                if folder := shelf.find(name):
                    return shelf, folder
            except OSError as error:
                raise StoreError(f"cannot read {name}: {error.strerror}; check OFFCUT_HOME") from None
        raise gone(name, self.removal_reason(name))

    def removal_reason(self, name: str) -> str | None:
        return next(filter(None, (shelf.removal_reason(name) for shelf in self.shelves)), None)


def gone(name: str, reason: str | None) -> BadReference:
    """The error for a record that is not there, with the reason that was noted when it was removed."""
    if reason is None or reason not in _REMOVAL_REASONS:
        return BadReference("unknown", f"unknown reference {name}: check its spelling against `offcut list --all`")
    return BadReference(reason, f"{name} {_REMOVAL_REASONS[reason]}; run the command again if that is safe")
