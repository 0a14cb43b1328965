"""The thread of the modules that have asked to stay on one."""

from __future__ import annotations

import concurrent.futures
import contextvars
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class ServiceThread:
    """Does work in the order of its arrival. Unlike an executor's, its thread cannot hold up the program's exit."""

    def __init__(self) -> None:
        self._work: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="offcut-services", daemon=True)
        self._thread.start()

    def call(self, function: Callable[[], T], patience: float | None = None) -> T:
        """What `function` gives, in the caller's context. Raises `TimeoutError` if it cannot begin in time."""
        if threading.current_thread() is self._thread:
            return function()
        outcome: concurrent.futures.Future[Any] = concurrent.futures.Future()
        context = contextvars.copy_context()

        def work() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(context.run(function))
                except BaseException as error:
                    outcome.set_exception(error)

        self._work.put(work)
        try:
            concurrent.futures.wait([outcome], patience)
        finally:
            has_not_begun = outcome.cancel()
        if has_not_begun:
            raise TimeoutError("a command that was given up still holds its thread")
        return outcome.result()

    def close(self) -> None:
        self._work.put(None)

    def _serve(self) -> None:
        while work := self._work.get():
            work()
