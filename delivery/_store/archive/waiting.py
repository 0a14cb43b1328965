"""Waiting for an archive, but never for long. Work runs on daemon threads, so a request that hangs holds up no exit."""

from __future__ import annotations

import itertools
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import TypeVar

from .protocol import Archive

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 8
_KEYS_IN_A_PAGE = 1000
_SLOWEST_BYTES_PER_SECOND = 100_000


def in_background(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="offcut-archive", daemon=True).start()
    return future


def side_by_side(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`work` on each item, a few at a time. After a failure no more are begun, and it is raised."""
    waiting: queue.SimpleQueue[tuple[int, T]] = queue.SimpleQueue()
    for numbered in enumerate(items):
        waiting.put(numbered)
    results: dict[int, R] = {}
    failures: list[Exception] = []

    def take_turns() -> None:
        while not failures:
            try:
                place, item = waiting.get_nowait()
            except queue.Empty:
                return
            try:
                results[place] = work(item)
            except Exception as error:
                failures.append(error)

    for thread in [in_background(take_turns) for _ in range(min(_AT_ONCE, waiting.qsize()))]:
        thread.result()
    if failures:
        raise failures[0]
    return [results[place] for place in sorted(results)]


class TimelyArchive:
    """Another archive, of which each request ends in time, and fails with nothing but an `OSError`."""

    def __init__(self, archive: Archive, seconds: float) -> None:
        self.name = archive.name
        self._archive = archive
        self._seconds = seconds

    def put(self, key: str, data: bytes, *, create_only: bool = False) -> None:
        sending = len(data) / _SLOWEST_BYTES_PER_SECOND
        try:
            self._request(lambda: self._archive.put(key, data, create_only=create_only), sending)
        except FileNotFoundError as error:  # An upload would take that for the record having been deleted.
            raise OSError(str(error)) from error

    def get(self, key: str, offset: int = 0, size: int = -1) -> bytes:
        return self._request(lambda: self._archive.get(key, offset, size))

    def list(self, prefix: str) -> Iterator[str]:
        keys = self._request(lambda: iter(self._archive.list(prefix)))
        while page := self._request(lambda: tuple(itertools.islice(keys, _KEYS_IN_A_PAGE))):
            yield from page

    def delete(self, key: str) -> None:
        self._request(lambda: self._archive.delete(key))

    def _request(self, request: Callable[[], T], more_seconds: float = 0) -> T:
        answer = in_background(request)
        try:
            return answer.result(self._seconds + more_seconds)
        except TimeoutError:
            raise TimeoutError(f"no answer in {self._seconds:g} s") from None
        except OSError:
            raise
        except Exception as error:  # A fault in somebody's archive must not cost a command its output.
            raise OSError(f"{type(error).__name__}: {error}") from error
