"""Calling a command, plain or async, so that neither its slowness nor its faults reach the host."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from ..._base.errors import TimedOut
from ..._base.threads import Outcome, in_background, is_awaitable
from ...scopes._cancellation import Cancellation

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal


_POLL_SECONDS = 0.02
_WIND_UP_SECONDS = 20.0
_ABANDON_SECONDS = 0.1
_NOTICE_SECONDS = 0.5
_TOO_LATE = "timed out before the command answered; raise the timeout"


def wind_up_seconds(cancellation: Cancellation) -> float:
    """How long stopped work gets to wind up. A thread cannot be killed, so one that never asks is left."""
    return _WIND_UP_SECONDS if cancellation.heeded else _ABANDON_SECONDS


def invoke(function: Callable[[], Any], cancellation: Cancellation, portal: Callable[[], BlockingPortal]) -> Any:
    """What `function` returns, awaited if need be. Raises `TimedOut`, `Cancelled`, or what it raises."""
    answer = function() if cancellation.deadline is None else _call_in_time(function, cancellation)
    return _await_in_time(answer, cancellation, portal()) if is_awaitable(answer) else answer


def unless_too_late(function: Callable[[], Any], cancellation: Cancellation) -> Any:
    """For work that may have waited its turn: what its caller has given up must not begin."""
    cancellation.raise_if_cancelled()
    if cancellation.remaining == 0:
        raise TimedOut(_TOO_LATE)
    return function()


def _call_in_time(function: Callable[[], Any], cancellation: Cancellation) -> Any:
    outcome = in_background(function, "command")
    try:
        _wait(outcome, cancellation)
    except BaseException:
        cancellation.cancel()
        raise
    finally:
        finished = outcome.done.wait(wind_up_seconds(cancellation))
    if not finished:
        cancellation.raise_if_cancelled()
        raise TimedOut(_TOO_LATE)
    return outcome.result()


def _await_in_time(awaitable: Awaitable[Any], cancellation: Cancellation, portal: BlockingPortal) -> Any:
    outcome = Outcome[Any]()
    task = portal.start_task_soon(outcome.of_await, awaitable)
    try:
        if _wait(outcome, cancellation) or (not cancellation.cancelled and _winds_up(outcome, cancellation)):
            return outcome.result()
    finally:
        if not outcome.done.is_set():
            cancellation.heeded = True  # A task can be cancelled, so its clean-up is worth waiting for.
            task.cancel()
            outcome.done.wait(_WIND_UP_SECONDS)
    cancellation.raise_if_cancelled()
    raise TimedOut(_TOO_LATE)


def _wait(outcome: Outcome[Any], cancellation: Cancellation) -> bool:
    """False if the work was told to stop before it was done."""
    while not outcome.done.wait(_POLL_SECONDS):
        if cancellation.cancelled or cancellation.remaining == 0:
            return False
    return True


def _winds_up(outcome: Outcome[Any], cancellation: Cancellation) -> bool:
    """Whether a task that is out of time ends by itself. It can be cancelled, so having asked once earns it little."""
    until_it_asks_again = min(cancellation.longest_pause + _NOTICE_SECONDS, _WIND_UP_SECONDS)
    if outcome.done.wait(until_it_asks_again if cancellation.heeded else _ABANDON_SECONDS):
        return True
    return cancellation.obeyed and outcome.done.wait(_WIND_UP_SECONDS)


class LazyLoop:
    """An event loop for synchronous frontends, started only when something is async."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held = contextlib.ExitStack()
        self._portal: BlockingPortal | None = None

    def portal(self) -> BlockingPortal:
        with self._lock:
            if self._portal is None:
                from anyio.from_thread import start_blocking_portal

                # asyncio's own loop wakes itself through a socket, which Codex's sandbox forbids.
                self._portal = self._held.enter_context(start_blocking_portal(backend_options={"use_uvloop": True}))
            return self._portal

    def close(self) -> None:
        if self._portal:
            self._portal.call(self._portal.stop, True)
        self._held.close()
        self._portal = None
