"""A backend of plain files, shared by any number of processes with no lock but each writer's own."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Generator, Iterator
from typing import Self

from ..._base.files import replacing
from ...scopes._process.child import write_all
from .._values.output import is_record_name
from .backend import FileStat
from .limits import DAY
from .root_folder import RootFolder

_USAGE_UNIT = 1024
_NOTE_SECONDS = 90 * DAY


class FileBackend(RootFolder):
    def draft(self, name: str) -> FileDraft:
        self.make_folder("records")
        self.make_folder("drafts")
        return FileDraft(self.path, name)

    def find(self, name: str) -> FileFolder | None:
        path = f"{self.path}/records/{name}"
        if not os.path.isdir(path):
            return None
        self.check_owner()
        return FileFolder(path)

    def folders(self) -> Iterator[FileFolder]:
        return (FileFolder(path) for path in self._paths("records") if is_record_name(os.path.basename(path)))

    def side_folder(self, name: str) -> _FileSideFolder:
        return _FileSideFolder(self, name)

    def remove(self, name: str, reason: str) -> None:
        # The note comes first, so that a reader never finds neither. A link is written in one step.
        self.make_folder("drafts")
        with contextlib.suppress(OSError):
            os.symlink(reason, f"{self.make_folder('gone')}/{name}")
        with contextlib.suppress(FileNotFoundError):
            _withdraw(self.path, f"{self.path}/records/{name}")

    def removal_reason(self, name: str) -> str | None:
        with contextlib.suppress(OSError):
            return os.readlink(f"{self.path}/gone/{name}")
        return None

    def charge(self, size: int) -> int:
        # The total is the length of a file, because appends from many processes add up without a lock.
        fd = os.open(f"{self.path}/usage", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            os.write(fd, bytes(-(-size // _USAGE_UNIT)))
            return os.fstat(fd).st_size * _USAGE_UNIT
        finally:
            os.close(fd)

    def settle(self, correction: int, now: float) -> None:
        os.truncate(f"{self.path}/usage", max(0, -(-(self.charge(0) + correction) // _USAGE_UNIT)))
        os.close(os.open(f"{self.path}/collected", os.O_WRONLY | os.O_CREAT, 0o600))
        os.utime(f"{self.path}/collected", (now, now))

    def settled_at(self) -> float:
        try:
            return os.stat(f"{self.path}/collected").st_mtime
        except FileNotFoundError:
            return 0

    def sweep(self, now: float) -> int:
        live = 0
        for path in self._paths("drafts"):
            with contextlib.suppress(OSError):
                fd = os.open(path, os.O_RDONLY)
                try:
                    fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _delete_folder(path)
                except BlockingIOError:
                    live += sum(FileFolder(path).sizes().values())
                finally:
                    os.close(fd)
        for path in self._paths("gone"):
            with contextlib.suppress(OSError):
                if now - os.lstat(path).st_mtime > _NOTE_SECONDS:
                    os.unlink(path)
        return live

    def _paths(self, folder: str) -> list[str]:
        return [f"{self.path}/{folder}/{name}" for name in self.side_folder(folder).names()]


class FileFolder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.name = os.path.basename(path)

    def sizes(self) -> dict[str, int]:
        return {file.name: file.size for file in _files_in(self.path)}

    def read(self, file: str, offset: int = 0, size: int = -1) -> bytes:
        return _read(f"{self.path}/{file}", offset, size)

    def replace(self, file: str, data: bytes) -> None:
        with replacing(f"{self.path}/{file}") as new:
            new.write(data)

    def is_held(self) -> bool:
        fd = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(fd)
        return False

    def modified(self) -> float:
        return max([os.stat(self.path).st_mtime, *(file.modified for file in _files_in(self.path))])


class FileDraft(FileFolder):
    """Holds a lock on the folder itself, which the kernel drops when the writer dies."""

    def __init__(self, root: str, name: str, inherited_lock: int | None = None) -> None:
        self.root = root
        self._visible = f"{root}/records/{name}"
        super().__init__(self._visible if inherited_lock else f"{root}/drafts/{name}")
        self.lock = inherited_lock or _create_locked(self.path)

    def append(self, file: str, data: bytes | memoryview) -> None:
        fd = os.open(f"{self.path}/{file}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            write_all(fd, data)
        finally:
            os.close(fd)

    def delete(self, file: str) -> None:
        os.unlink(f"{self.path}/{file}")

    def take(self, other: Self, file: str, new_name: str) -> None:
        os.rename(f"{other.path}/{file}", f"{self.path}/{new_name}")

    def expose(self) -> None:
        if self.path != self._visible:
            os.rename(self.path, self._visible)
            self.path = self._visible

    def release(self) -> None:
        if self.path != self._visible:
            _delete_folder(self.path)
        lock, self.lock = self.lock, None
        if lock is not None:
            os.close(lock)

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            _withdraw(self.root, self.path)
        self.release()


class _FileSideFolder:
    def __init__(self, root: RootFolder, name: str) -> None:
        self._root = root
        self._name = name

    def read(self, file: str) -> bytes:
        return _read(f"{self._own_path()}/{file}")

    def replace(self, file: str, data: bytes) -> None:
        with replacing(f"{self._root.make_folder(self._name)}/{file}") as new:
            new.write(data)

    def delete(self, file: str) -> None:
        os.unlink(f"{self._own_path()}/{file}")

    def names(self) -> list[str]:
        with contextlib.suppress(OSError):
            return os.listdir(self._own_path())
        return []

    def files(self) -> list[FileStat]:
        with contextlib.suppress(OSError):
            return _files_in(self._own_path())
        return []

    @contextlib.contextmanager
    def claim(self, file: str) -> Generator[None]:
        with open(f"{self._own_path()}/{file}", "rb") as opened:
            fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield

    def _own_path(self) -> str:
        self._root.check_owner()
        return f"{self._root.path}/{self._name}"


def _files_in(path: str) -> list[FileStat]:
    files: list[FileStat] = []
    with os.scandir(path) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):
                found = entry.stat()
                files.append(FileStat(found.st_mtime, entry.name, found.st_size))
    return files


def _read(path: str, offset: int = 0, size: int = -1) -> bytes:
    with open(path, "rb") as opened:
        opened.seek(offset)
        return opened.read(size)


def _create_locked(path: str) -> int:
    # A sweep can take a new folder before its lock does; then it is made again.
    while True:
        os.mkdir(path, 0o700)
        try:
            lock = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            continue
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.isdir(path):
            return lock
        os.close(lock)


def _withdraw(root: str, path: str) -> None:
    """Delete a record so that readers see all of it or none, and a sweep finishes what a crash left."""
    hidden = f"{root}/drafts/{os.path.basename(path)}.gone"
    os.rename(path, hidden)
    _delete_folder(hidden)


def _delete_folder(path: str) -> None:
    with contextlib.suppress(OSError):
        for name in os.listdir(path):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{path}/{name}")
        os.rmdir(path)
