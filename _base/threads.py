"""Work on another thread, whose caller may stop waiting for it.

`concurrent.futures` does not serve: its threads are joined at exit, so work that hangs would hold up the program, and
importing it loads `logging`, which every call would pay for.
"""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeGuard, TypeVar

T = TypeVar("T")


def is_awaitable(value: object) -> TypeGuard[Awaitable[Any]]:
    """Whether `value` is work still to be done on an event loop. `inspect` would tell too, but is slow to import."""
    return isinstance(value, Awaitable)


class Outcome(Generic[T]):
    """What a piece of work has returned or raised, once it is `done`."""

    _value: T

    def __init__(self) -> None:
        self.done = threading.Event()
        self._error: BaseException | None = None

    def of_call(self, work: Callable[[], T]) -> None:
        """Do the work on this thread."""
        try:
            self._value = work()
        except BaseException as error:
            self._error = error
        self.done.set()

    async def of_await(self, work: Awaitable[T]) -> None:
        """Do the work in this task."""
        try:
            self._value = await work
        except BaseException as error:  # SystemExit too, which would stop the event loop.
            self._error = error
        self.done.set()

    def result(self, seconds: float | None = None) -> T:
        """Wait for the work, and return or raise as it did. Raises `TimeoutError` after `seconds`."""
        if not self.done.wait(seconds):
            raise TimeoutError(f"no answer in {seconds:g} s")
        if self._error:
            raise self._error
        return self._value


def in_background(work: Callable[[], T], name: str) -> Outcome[T]:
    """Start `work` on a daemon thread called `offcut-NAME`, with the caller's context variables."""
    outcome = Outcome[T]()
    in_callers_context = contextvars.copy_context().run
    threading.Thread(
        target=in_callers_context, args=(outcome.of_call, work), name=f"offcut-{name}", daemon=True
    ).start()
    return outcome
