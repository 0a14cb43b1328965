"""How much is kept, and for how long."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from typing import NamedTuple, final

from ...scopes import UsageError
from .shelf import StoreError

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
