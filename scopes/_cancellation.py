"""A deadline and a stop signal that plain functions can see, and which processes they may end."""

import enum
import threading
import time
from typing import final

from .._base.errors import Cancelled, TimedOut


@final
class Cancellation:
    """Tells running work when to stop. Safe to share between threads."""

    def __init__(self, timeout: float | None = None) -> None:
        self.deadline = None if timeout is None else time.monotonic() + timeout
        """When time is up, on the `time.monotonic` clock."""
        self.heeded = False
        """Whether the work has ever called `should_stop`. The host waits for such work, and abandons any other."""
        self.obeyed = False
        """Whether `should_stop` has told the work to stop, so that it is winding up."""
        self.longest_pause = 0.0
        """The most seconds that have passed between two calls of `should_stop`."""
        self._answered_at: float | None = None
        self._event = threading.Event()

    def cancel(self) -> None:
        """Tell the work to stop now."""
        self._event.set()

    @property
    def cancelled(self) -> bool:
        """Whether `cancel` has been called. A deadline that has passed does not count."""
        return self._event.is_set()

    @property
    def remaining(self) -> float | None:
        """Seconds until the deadline, never negative."""
        return None if self.deadline is None else max(0.0, self.deadline - time.monotonic())

    def should_stop(self, wait: float = 0) -> bool:
        """Whether the work is cancelled or out of time, waiting up to `wait` seconds for that."""
        self.heeded = True
        if self._answered_at is not None:
            self.longest_pause = max(self.longest_pause, time.monotonic() - self._answered_at)
        if wait:
            remaining = self.remaining
            self._event.wait(wait if remaining is None else min(wait, remaining))
        self._answered_at = time.monotonic()
        must_stop = self.cancelled or self.remaining == 0
        self.obeyed |= must_stop
        return must_stop

    def raise_if_cancelled(self) -> None:
        """Raise `Cancelled` if `cancel` has been called."""
        if self.cancelled:
            raise Cancelled

    def raise_if_stopped(self, message: str) -> None:
        """Raise `Cancelled` if the work is cancelled, or `TimedOut` with `message` if its time is up."""
        if self.should_stop():
            self.raise_if_cancelled()
            raise TimedOut(message)


class ProcessScope(enum.Enum):
    """Which processes a timeout or cancellation may end."""

    STANDALONE_PROCESS = "standalone"
    """The child leads a group of its own, and a timeout or cancellation ends that whole group."""
    HOST_PROCESS_GROUP = "host-group"
    """The child stays in our group, so that the client's kill reaches it. We end only the child."""
    DEDICATED_HOST_PROCESS = "dedicated"
    """Every descendant of the command may be ended, even a daemon (Linux). No other process is touched."""
