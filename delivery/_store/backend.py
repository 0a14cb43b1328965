"""What the store needs from its medium, files or memory. Every method may raise `OSError`."""

from __future__ import annotations

import errno
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Protocol, Self

from ..._base.errors import OffcutError
from ..._base.quick_typing import NamedTuple

CACHE = "cache"
"""The side folder for the blocks that have come from an archive."""


class StoreError(OffcutError):
    """The store cannot be written or read."""

    failure_class = "store"

    @staticmethod
    def writing(cause: OSError) -> StoreError:
        """The error for a failed write, with the way out that suits its cause."""
        way_out = "set OFFCUT_HOME to a writable folder"
        if cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            way_out = "free space or move OFFCUT_HOME"
        return StoreError(f"the rest was not stored: {cause.strerror or cause}; {way_out}")


class Backend(Protocol):
    """One root: its records, a note on each that is gone, and a running total of its size."""

    def draft(self, name: str) -> RecordDraft: ...

    def find(self, name: str) -> RecordFolder | None: ...

    def folders(self) -> Iterable[RecordFolder]: ...

    def side_folder(self, name: str) -> SideFolder: ...

    def remove(self, name: str, reason: str) -> None: ...

    def removal_reason(self, name: str) -> str | None:
        """The reason that `remove` was given."""
        ...

    def charge(self, size: int) -> int:
        """Add to the total, and return it. It is never less than the true size."""
        ...

    def settle(self, correction: int, now: float) -> None:
        """Correct the total after a collection."""
        ...

    def settled_at(self) -> float:
        """When the last collection was."""
        ...

    def sweep(self, now: float) -> int:
        """Drop what dead writers left and very old notes. Returns the size of live drafts."""
        ...


class RecordFiles(Protocol):
    """All that reading a record takes."""

    @property
    def name(self) -> str: ...

    def sizes(self) -> Mapping[str, int]: ...

    def read(self, file: str, offset: int = 0, size: int = -1) -> bytes: ...


class RecordFolder(RecordFiles, Protocol):
    """The files of one record in a backend."""

    def replace(self, file: str, data: bytes) -> None:
        """Write the whole file atomically."""
        ...

    def is_held(self) -> bool:
        """Whether its writer is alive."""
        ...

    def modified(self) -> float:
        """When any of its files was last written."""
        ...


class RecordDraft(Protocol):
    """A record's folder in the hands of its one writer. No reader sees it before `expose`."""

    def append(self, file: str, data: bytes | memoryview) -> None: ...

    def read(self, file: str, offset: int = 0, size: int = -1) -> bytes: ...

    def replace(self, file: str, data: bytes) -> None:
        """Write the whole file atomically."""
        ...

    def delete(self, file: str) -> None: ...

    def take(self, other: Self, file: str, new_name: str) -> None: ...

    def expose(self) -> None: ...

    def release(self) -> None:
        """Stop being the writer. A draft that was never exposed is dropped."""
        ...

    def discard(self) -> None:
        """Drop it, exposed or not. Never fails."""
        ...


class FileStat(NamedTuple):
    modified: float
    name: str
    size: int


class SideFolder(Protocol):
    """A flat folder beside the records, such as the cache. It is made by its first file, and listing it never fails."""

    def read(self, file: str) -> bytes: ...

    def replace(self, file: str, data: bytes) -> None:
        """Write the whole file atomically."""
        ...

    def delete(self, file: str) -> None: ...

    def names(self) -> list[str]: ...

    def files(self) -> list[FileStat]: ...

    def claim(self, file: str) -> AbstractContextManager[object]:
        """Raises `BlockingIOError` while another thread or process is inside such a block."""
        ...
