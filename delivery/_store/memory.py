"""A backend that lasts as long as the process."""

from __future__ import annotations

import contextlib
import errno
import threading
from collections.abc import Callable, Generator
from typing import Self

from .backend import FileStat

_MAX_NOTES = 10_000


class MemoryBackend:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._records: dict[str, _MemoryFolder] = {}
        self._notes: dict[str, str] = {}
        self._side_folders: dict[str, _MemorySideFolder] = {}
        self._lock = threading.Lock()
        self._total = 0
        self._settled_at = 0.0

    def draft(self, name: str) -> _MemoryFolder:
        return _MemoryFolder(self._records, name, self._clock)

    def find(self, name: str) -> _MemoryFolder | None:
        return self._records.get(name)

    def folders(self) -> list[_MemoryFolder]:
        return list(self._records.values())

    def side_folder(self, name: str) -> _MemorySideFolder:
        return self._side_folders.setdefault(name, _MemorySideFolder(self._clock))

    def remove(self, name: str, reason: str) -> None:
        self._notes.setdefault(name, reason)
        if folder := self._records.get(name):
            folder.discard()

    def removal_reason(self, name: str) -> str | None:
        return self._notes.get(name)

    def charge(self, size: int) -> int:
        with self._lock:
            self._total = max(0, self._total + size)
            return self._total

    def settle(self, correction: int, now: float) -> None:
        self.charge(correction)
        self._settled_at = now

    def settled_at(self) -> float:
        return self._settled_at

    def sweep(self, now: float) -> int:
        for name in list(self._notes)[:-_MAX_NOTES]:
            self._notes.pop(name, None)
        return 0


class _MemoryFolder:
    """Both the reader's and the writer's view of a record."""

    def __init__(self, records: dict[str, _MemoryFolder], name: str, clock: Callable[[], float]) -> None:
        self.name = name
        self._records = records
        self._clock = clock
        self._modified = clock()
        self._files: dict[str, bytearray] = {}
        self._held = True
        self._removed = False

    def sizes(self) -> dict[str, int]:
        return {file: len(data) for file, data in list(self._files.items())}

    def read(self, file: str, offset: int = 0, size: int = -1) -> bytes:
        if (data := self._files.get(file)) is None:
            raise FileNotFoundError(errno.ENOENT, f"no file {file}")
        return bytes(data[offset : None if size < 0 else offset + size])

    def is_held(self) -> bool:
        return self._held

    def modified(self) -> float:
        return self._modified

    def append(self, file: str, data: bytes | memoryview) -> None:
        self._require_presence()
        self._files.setdefault(file, bytearray()).extend(data)
        self._modified = self._clock()

    def replace(self, file: str, data: bytes) -> None:
        self._require_presence()
        self._files[file] = bytearray(data)

    def delete(self, file: str) -> None:
        self._files.pop(file, None)

    def take(self, other: Self, file: str, new_name: str) -> None:
        other._require_presence()
        self._files[new_name] = other._files.pop(file)

    def expose(self) -> None:
        self._require_presence()
        self._records[self.name] = self

    def release(self) -> None:
        self._held = False

    def discard(self) -> None:
        self._records.pop(self.name, None)
        self._files, self._held, self._removed = {}, False, True

    def _require_presence(self) -> None:
        if self._removed:
            raise FileNotFoundError(errno.ENOENT, "the record was removed")


class _MemorySideFolder:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._files: dict[str, tuple[float, bytes]] = {}
        self._claims: dict[str, object] = {}

    def read(self, file: str) -> bytes:
        if (found := self._files.get(file)) is None:
            raise FileNotFoundError(errno.ENOENT, f"no file {file}")
        return found[1]

    def replace(self, file: str, data: bytes) -> None:
        self._files[file] = self._clock(), data

    def delete(self, file: str) -> None:
        self._files.pop(file, None)

    def names(self) -> list[str]:
        return list(self._files)

    def files(self) -> list[FileStat]:
        return [FileStat(modified, name, len(data)) for name, (modified, data) in list(self._files.items())]

    @contextlib.contextmanager
    def claim(self, file: str) -> Generator[None]:
        ours = object()
        if self._claims.setdefault(file, ours) is not ours:
            raise BlockingIOError(errno.EAGAIN, f"{file} is claimed")
        try:
            yield
        finally:
            del self._claims[file]
