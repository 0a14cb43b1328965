"""Where a store keeps its records, and within which limits."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from .limits import Limits
from .shelf import Shelf


class Roots:
    """Shelves in order of preference: we write to the first that lets us, and read from all."""

    def __init__(
        self, shelves: Sequence[Shelf], limits: Callable[[], Limits], clock: Callable[[], float], buffer: int = 0
    ) -> None:
        self.shelves = shelves
        self.clock = clock
        self.buffer = buffer
        """The most that one capture may hold in memory; 0 for the usual."""
        self._limits = limits

    @functools.cached_property
    def limits(self) -> Limits:
        # Read late: a bad setting must not stop a command whose output needs no store.
        return self._limits()
