"""The store's limits: their defaults, and the checks of a value from a settings file or a variable.

A check returns the value as it is used, or raises `ValueError` with what is wanted. The table of settings uses these,
so the launcher loads this file, and it imports nothing of the store.
"""

from __future__ import annotations

import contextlib
import re
from typing import final

from ..._base.quick_typing import NamedTuple

DAY = 86400
MIN_LIMIT_BYTES = 4096
DEFAULT_SNAPSHOT_BYTES = 1 << 30
DEFAULT_ARCHIVE_SECONDS = 10

_MOST_DIGITS = 18
_MULTIPLIERS = {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


@final
class Limits(NamedTuple):
    """How much a store keeps, and for how long."""

    capture_bytes: int = 1 << 30
    """Past this, a capture keeps its start and its end."""
    root_bytes: int = 4 << 30
    """Past this, the oldest records of the largest scope are evicted."""
    max_age_days: float = 14
    """Past this age, a record cannot be read, and the next collection deletes it."""


def checked_size(value: object) -> int:
    if (size := _quantity(value, units="kmg")) is None or size < MIN_LIMIT_BYTES:
        raise ValueError(f'a number of bytes from {MIN_LIMIT_BYTES} up, or a size such as "500M"')
    return int(size)


def checked_days(value: object) -> float:
    if (days := _quantity(value, units="d")) is None:
        raise ValueError("a number of days")
    return days


def checked_seconds(value: object) -> float:
    with contextlib.suppress(ValueError):
        if isinstance(value, str | int | float) and 0 < float(str(value)) <= DAY:
            return float(value)
    raise ValueError(f"a number of seconds, above 0 and up to {DAY}")


def _quantity(value: object, units: str) -> float | None:
    """A number that is not negative, or the text of one with at most one of these units. `None` for anything else."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value) if 0 <= value < 10**_MOST_DIGITS else None
    pattern = rf"([0-9]{{1,{_MOST_DIGITS}}}(?:\.[0-9]+)?) ?([{units}]?)i?b?"
    found = re.fullmatch(pattern, value.strip().lower()) if isinstance(value, str) else None
    return float(found[1]) * _MULTIPLIERS.get(found[2], 1) if found else None
