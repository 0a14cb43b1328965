"""What Offcut needs from an archive, and how it makes requests: several at a time, each with a time limit.

Requests run on daemon threads, so one that hangs does not hold up the exit.
"""

from __future__ import annotations

import itertools
import queue
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from ...._base.threads import in_background

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 8
_KEYS_IN_A_PAGE = 1000
_SLOWEST_BYTES_PER_SECOND = 100_000


class Archive(Protocol):
    """Objects under keys, which every worker sees as soon as a write has returned. `check_archive` tests one.

    A key has up to 400 ASCII letters, digits and `. _ - /`. Methods block, and are called from many threads at once.
    They raise `ConnectionError` if the storage cannot be reached, and another `OSError` if it refuses.
    """

    @property
    def name(self) -> str:
        """What messages call it, such as its URL. It is the same in every process, and differs between archives."""
        ...

    def put(self, key: str, data: bytes, *, create_only: bool = False) -> None:
        """Write an object, so that a reader gets all of it or none.

        With `create_only`, it raises `FileExistsError` if there is one. Of writers that race, exactly one succeeds.
        """
        ...

    def get(self, key: str, offset: int = 0, size: int = -1) -> bytes:
        """Give `size` bytes from `offset` on, or as many as there are; -1 is all. Raises `FileNotFoundError`."""
        ...

    def list(self, prefix: str) -> Iterable[str]:
        """Give all keys that begin with `prefix`, which ends in `/`, in ascending order. A caller may stop early."""
        ...

    def delete(self, key: str) -> None:
        """Delete an object. It is no error if there is none."""
        ...


class TimeLimitedArchive:
    """Wraps an archive, so that each request has a time limit and raises only `OSError`."""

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
        answer = in_background(request, "archive")
        try:
            return answer.result(self._seconds + more_seconds)
        except TimeoutError:
            raise TimeoutError(f"no answer in {self._seconds:g} s") from None
        except OSError:
            raise
        except Exception as error:  # A fault in somebody's archive must not cost a command its output.
            raise OSError(f"{type(error).__name__}: {error}") from error


def map_in_threads(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Call `work` on each item, a few at a time. The first failure is raised, and no more items are begun."""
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

    for thread in [in_background(take_turns, "archive") for _ in range(min(_AT_ONCE, waiting.qsize()))]:
        thread.result()
    if failures:
        raise failures[0]
    return [results[place] for place in sorted(results)]
