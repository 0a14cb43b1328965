"""Chores for the time in which we only wait for a child. A leaf.

The rules, which keep them from costing anyone anything:

1. None is begun in a child's first moments, within which most commands end.
2. None is begun while the child has output or a status for us, so it waits for one short chore at most.
3. None is begun while another process wants our core. Each time that one does, the pause before the next try doubles.
"""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .child import Child

_FIRST_MOMENTS_SECONDS = 0.03
_FIRST_PAUSE_SECONDS = 0.01
_FREE_CORE_SECONDS = 0.0005
"""Offering our core to others takes no longer than this if nobody accepts."""


class SpareTime:
    def __init__(self, chores: Iterator[object]) -> None:
        """Each step of `chores` does a millisecond or two of work that could as well be left undone."""
        self._chores: Iterator[object] | None = chores
        self._pause = _FIRST_PAUSE_SECONDS
        self._paused_until = 0.0

    def use(self, child: Child) -> None:
        """Do chores for as long as the rules allow."""
        if time.monotonic() < max(self._paused_until, child.started + _FIRST_MOMENTS_SECONDS):
            return
        while self._chores and self._has_the_core() and child.is_quiet():
            try:
                next(self._chores)
            except Exception:  # They are done, or one has failed. Whoever needs its result will meet that error.
                self._chores = None

    def _has_the_core(self) -> bool:
        offered = time.monotonic()
        os.sched_yield()
        if (now := time.monotonic()) - offered < _FREE_CORE_SECONDS:
            return True
        self._paused_until, self._pause = now + self._pause, 2 * self._pause
        return False
