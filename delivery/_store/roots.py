"""Where a store keeps its records, and within which limits."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, final

from ..._base.errors import UsageError
from .._values.output import BadReference
from .backend import Backend, RecordFolder, StoreError

# FOLDED: How much is kept, and for how long.

DAY = 86400
_MIN_BYTES = 4096
_ARCHIVE_SECONDS = 10.0


@final
class Limits(NamedTuple):
    """How much a store keeps, and for how long."""

    capture_bytes: int = 1 << 30
    """Past this, a capture keeps its start and its end."""
    root_bytes: int = 4 << 30
    """Past this, the oldest records of the largest scope are evicted."""
    max_age_days: float = 14

    @staticmethod
    def from_environment(env: Mapping[str, str]) -> Limits:
        """Read the `OFFCUT_MAX_*` variables. Raises `StoreError` for one that is no number, or too small."""
        default = Limits()
        return Limits(
            int(_setting(env, "OFFCUT_MAX_CAPTURE_BYTES", default.capture_bytes, _MIN_BYTES)),
            int(_setting(env, "OFFCUT_MAX_STORE_BYTES", default.root_bytes, _MIN_BYTES)),
            _setting(env, "OFFCUT_MAX_AGE_DAYS", default.max_age_days, 0),
        )


@final
class Collected(NamedTuple):
    """What a collection removed, and what it kept."""

    records: int = 0
    freed_bytes: int = 0
    kept_bytes: int = 0


def archive_seconds_in(env: Mapping[str, str]) -> float:
    """How long a call waits for an archive. Raises `UsageError`."""
    text = env.get("OFFCUT_ARCHIVE_SECONDS", "").strip()
    with contextlib.suppress(ValueError):
        if 0 < (seconds := float(text or _ARCHIVE_SECONDS)) <= DAY:
            return seconds
    raise UsageError(f"OFFCUT_ARCHIVE_SECONDS takes a number of seconds, above 0 and up to {DAY}, not {text!r:.40}")


def _setting(env: Mapping[str, str], name: str, default: float, least: int) -> float:
    if not (text := env.get(name, "").strip()):
        return default
    units = "kmg" if name.endswith("BYTES") else "d"
    match = re.fullmatch(rf"([0-9]{{1,18}}(?:\.[0-9]+)?) ?([{units}]?)i?b?", text.lower())
    value = float(match[1]) * {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30}.get(match[2], 1) if match else -1
    if value < least:
        raise StoreError(f"cannot use the store: {name} is {text[:20]!r}; set it to a number from {least} up")
    return value


# FOLDED: Where a store keeps its records, and within which limits.

_REMOVAL_REASONS = {
    "expired": "has expired: it was older than the store keeps output (OFFCUT_MAX_AGE_DAYS)",
    "evicted": "was evicted to keep the store within its size limit (OFFCUT_MAX_STORE_BYTES)",
    "forgotten": "was deleted with `offcut forget`",
}


class Roots:
    """Backends in order of preference: we write to the first that lets us, and read from all."""

    def __init__(
        self, backends: Sequence[Backend], limits: Callable[[], Limits], clock: Callable[[], float], buffer: int = 0
    ) -> None:
        self.backends = backends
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

    def find(self, name: str) -> tuple[Backend, RecordFolder]:
        """Raises `BadReference` if no backend has that record, or `StoreError`."""
        for backend in self.backends:
            try:
                if folder := backend.find(name):
                    return backend, folder
            except OSError as error:
                raise StoreError(f"cannot read {name}: {error.strerror}; check OFFCUT_HOME") from None
        raise gone(name, self.removal_reason(name))

    def removal_reason(self, name: str) -> str | None:
        return next(filter(None, (backend.removal_reason(name) for backend in self.backends)), None)


def gone(name: str, reason: str | None) -> BadReference:
    """The error for a record that is not there, with the reason that was noted when it was removed."""
    if reason is None or reason not in _REMOVAL_REASONS:
        return BadReference("unknown", f"unknown reference {name}: check its spelling against `offcut list --all`")
    return BadReference(reason, f"{name} {_REMOVAL_REASONS[reason]}; run the command again if that is safe")
