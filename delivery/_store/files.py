"""A shelf of plain files, shared by any number of processes with no lock but each writer's own."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import stat
from collections.abc import Iterator, Mapping
from typing import Self

from ...scopes import replacing
from .._references import is_record_name
from .limits import DAY

_USAGE_UNIT = 1024
_NOTE_SECONDS = 90 * DAY


def default_roots(env: Mapping[str, str]) -> list[FileShelf]:
    if home := env.get("OFFCUT_HOME"):
        return [FileShelf(os.path.expanduser(home))]
    # Neither XDG_STATE_HOME nor TMPDIR counts: clients strip them, and reader and writer would disagree.
    return [
        FileShelf(os.path.expanduser("~/.local/state/offcut")),
        FileShelf(f"/tmp/offcut-{os.geteuid()}", shared_parent=True),
        *_claude_codes_root(env),
    ]


def claude_codes_temporary_folder(env: Mapping[str, str]) -> str:
    """The one folder, beside the project, that Claude Code's sandbox lets a command write."""
    name = f"claude-{os.geteuid()}"
    base = os.path.normpath(env.get("CLAUDE_CODE_TMPDIR") or "/tmp")
    # Inside the sandbox, the variable names the folder itself.
    return base if os.path.basename(base) == name else f"{base}/{name}"


def _claude_codes_root(env: Mapping[str, str]) -> list[FileShelf]:
    """A root in Claude Code's temporary folder, if that is there and is the user's own."""
    folder = claude_codes_temporary_folder(env)
    with contextlib.suppress(OSError):
        if stat.S_ISDIR((found := os.lstat(folder)).st_mode) and found.st_uid == os.geteuid():
            return [FileShelf(f"{folder}/offcut", shared_parent=True)]
    return []


class FileFolder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.name = os.path.basename(path)

    def sizes(self) -> dict[str, int]:
        sizes: dict[str, int] = {}
        with os.scandir(self.path) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):
                    sizes[entry.name] = entry.stat().st_size
        return sizes

    def read(self, file: str, offset: int = 0, size: int = -1) -> bytes:
        return _read(f"{self.path}/{file}", offset, size)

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
        return os.stat(self.path).st_mtime


class FileDraft:
    """Holds a lock on the folder itself, which the kernel drops when the writer dies."""

    def __init__(self, root: str, name: str, inherited_lock: int | None = None) -> None:
        self.root = root
        self._visible = f"{root}/records/{name}"
        self._path = self._visible if inherited_lock else f"{root}/drafts/{name}"
        self.lock = inherited_lock or _create_locked(self._path)

    def append(self, file: str, data: bytes | memoryview) -> None:
        fd = os.open(f"{self._path}/{file}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            unwritten = memoryview(data)
            while unwritten:
                unwritten = unwritten[os.write(fd, unwritten) :]
        finally:
            os.close(fd)

    def read(self, file: str, offset: int = 0, size: int = -1) -> bytes:
        return _read(f"{self._path}/{file}", offset, size)

    def replace(self, file: str, data: bytes) -> None:
        with replacing(f"{self._path}/{file}") as new:
            new.write(data)

    def delete(self, file: str) -> None:
        os.unlink(f"{self._path}/{file}")

    def take(self, other: Self, file: str, new_name: str) -> None:
        os.rename(f"{other._path}/{file}", f"{self._path}/{new_name}")

    def expose(self) -> None:
        if self._path != self._visible:
            os.rename(self._path, self._visible)
            self._path = self._visible

    def release(self) -> None:
        if self._path != self._visible:
            _delete_folder(self._path)
        lock, self.lock = self.lock, None
        if lock is not None:
            os.close(lock)

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            _withdraw(self.root, self._path)
        self.release()


class FileShelf:
    def __init__(self, root: str, *, shared_parent: bool = False) -> None:
        self.root = os.path.abspath(root)
        self._shared_parent = shared_parent

    def make_folder(self, name: str) -> str:
        """A folder of the root that only we can enter."""
        os.makedirs(self.root, 0o700, exist_ok=True)
        self._check_owner()
        os.makedirs(path := f"{self.root}/{name}", 0o700, exist_ok=True)
        return path

    def draft(self, name: str) -> FileDraft:
        self.make_folder("records")
        self.make_folder("drafts")
        return FileDraft(self.root, name)

    def find(self, name: str) -> FileFolder | None:
        path = f"{self.root}/records/{name}"
        if not os.path.isdir(path):
            return None
        self._check_owner()
        return FileFolder(path)

    def folders(self) -> Iterator[FileFolder]:
        return (FileFolder(path) for path in self._paths("records") if is_record_name(os.path.basename(path)))

    def remove(self, name: str, reason: str) -> None:
        # The note comes first, so that a reader never finds neither. A link is written in one step.
        self.make_folder("drafts")
        with contextlib.suppress(OSError):
            os.symlink(reason, f"{self.make_folder('gone')}/{name}")
        with contextlib.suppress(FileNotFoundError):
            _withdraw(self.root, f"{self.root}/records/{name}")

    def removal_reason(self, name: str) -> str | None:
        with contextlib.suppress(OSError):
            return os.readlink(f"{self.root}/gone/{name}")
        return None

    def charge(self, size: int) -> int:
        # The total is the length of a file, because appends from many processes add up without a lock.
        fd = os.open(f"{self.root}/usage", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            os.write(fd, bytes(-(-size // _USAGE_UNIT)))
            return os.fstat(fd).st_size * _USAGE_UNIT
        finally:
            os.close(fd)

    def settle(self, correction: int, now: float) -> None:
        os.truncate(f"{self.root}/usage", max(0, -(-(self.charge(0) + correction) // _USAGE_UNIT)))
        os.close(os.open(f"{self.root}/collected", os.O_WRONLY | os.O_CREAT, 0o600))
        os.utime(f"{self.root}/collected", (now, now))

    def settled_at(self) -> float:
        try:
            return os.stat(f"{self.root}/collected").st_mtime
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
        try:
            self._check_owner()
            return [f"{self.root}/{folder}/{name}" for name in os.listdir(f"{self.root}/{folder}")]
        except OSError:
            return []

    def _check_owner(self) -> None:
        found = os.lstat(self.root) if self._shared_parent else os.stat(self.root)
        if stat.S_ISLNK(found.st_mode):
            raise PermissionError(errno.EPERM, "the store in /tmp is a symlink")
        if found.st_uid != os.geteuid():
            raise PermissionError(errno.EPERM, "the store belongs to another user")


def _read(path: str, offset: int, size: int) -> bytes:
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
