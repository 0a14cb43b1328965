"""What the file system can tell about a file: its content, its attributes, its spelling and its age."""

from __future__ import annotations

import contextlib
import os
import stat
import struct
import sys
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from pathlib import Path

from ..._base.quick_typing import NamedTuple

SECOND = 10**9
CHUNK_BYTES = 1 << 20
UNKNOWN_OWNER = (-1, -1)

UNREADABLE = "it cannot be read"
BUSY = "another process keeps rewriting it"

_WATCH_STEP_SECONDS = 0.01
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_STATX_BTIME, _STATX_BTIME_OFFSET, _STATX_SIZE = 0x800, 80, 256


class NotCaptured(Exception):
    """A file's content could not be read as a whole. The message says why."""


class Version(NamedTuple):
    """A file, symlink or folder at one moment."""

    mode: int
    blob: str
    """Empty for a folder. A symlink's holds its target."""
    owner: tuple[int, int] = UNKNOWN_OWNER
    """User and group. A change of format 1 knows neither these, nor more of `mode` than git does."""

    @staticmethod
    def of(found: os.stat_result, blob: str = "") -> Version:
        return Version(found.st_mode, blob, (found.st_uid, found.st_gid))

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    def has_content_of(self, other: Version | None) -> bool:
        return other is not None and (self.blob, self.is_link) == (other.blob, other.is_link)


class PathSpellings:
    """Finds how a tree spells a path. It remembers each folder as it first saw it."""

    def __init__(self, tree: Path) -> None:
        self._tree = tree
        self._names: dict[str, dict[str, str]] = {}

    def on_disk(self, path: str) -> str | None:
        """`path` itself if it is there, else a path that differs only in case or Unicode form. Follows no link."""
        actual = ""
        for name in path.split("/"):
            names = self._names_in(actual)
            if not (spelled := names.get(name) or names.get(folded(name))):
                return None
            actual = os.path.join(actual, spelled)
        return actual

    def _names_in(self, folder: str) -> dict[str, str]:
        if folder not in self._names:
            names: list[str] = []
            with contextlib.suppress(OSError):
                if not (self._tree / folder).is_symlink():
                    names = os.listdir(self._tree / folder)
            self._names[folder] = {folded(name): name for name in names} | {name: name for name in names}
        return self._names[folder]


def parents(path: str) -> list[str]:
    """The folders above `path`, the outermost first."""
    names = path.removesuffix("/").split("/")
    return ["/".join(names[:count]) for count in range(1, len(names))]


def folded(path: str) -> str:
    """Equal for two spellings that a disk may take for one name."""
    return unicodedata.normalize("NFC", path).casefold()


def lstat_or_none(path: str | Path) -> os.stat_result | None:
    """`lstat`, or `None` if nothing is at `path`."""
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def identity(found: os.stat_result) -> tuple[int, int, int]:
    """Stays the same when a file is moved, and changes when it is written."""
    return found.st_ino, found.st_size, found.st_mtime_ns


signature: Callable[[os.stat_result], tuple[int, ...]] = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
"""Changes whenever the file does, unless twice within one tick of the file system's clock."""


def content_of(path: str | Path, found: os.stat_result) -> Iterator[bytes]:
    """The bytes of a file, or the target of a link. Raises `NotCaptured` unless it is still as it was `found`."""
    size = 0
    try:
        for chunk in [os.readlink(os.fsencode(path))] if stat.S_ISLNK(found.st_mode) else _chunks(path):
            if (size := size + len(chunk)) > found.st_size:
                break
            yield chunk
        is_intact = size == found.st_size and signature(os.lstat(path)) == signature(found)
    except FileNotFoundError:
        is_intact = False
    except OSError:
        raise NotCaptured(UNREADABLE) from None
    if not is_intact:
        raise NotCaptured(BUSY)


def _chunks(path: str | Path) -> Iterator[bytes]:
    # It may have become a link or a FIFO since we looked.
    fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        while chunk := os.read(fd, CHUNK_BYTES):
            yield chunk
    finally:
        os.close(fd)


def read_part(path: Path, offset: int, size: int) -> bytes:
    """Of a file, or of a link's target. Empty for anything else, and for what cannot be read."""
    with contextlib.suppress(OSError):
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return os.readlink(bytes(path))[offset : offset + size]
        if stat.S_ISREG(mode):
            with path.open("rb") as file:
                file.seek(offset)
                return file.read(size)
    return b""


def still_changing(tree: Path, paths: Iterable[str], seconds: float) -> set[str]:
    """Those of `paths` that change again within `seconds` of their last change."""
    watched = {path: found for path in paths if (found := lstat_or_none(tree / path))}
    busy: set[str] = set()
    give_up = time.monotonic() + seconds
    while watched and time.monotonic() < give_up:
        for path, found in list(watched.items()):
            now = lstat_or_none(tree / path)
            if now is None or signature(now) != signature(found):
                busy.add(path)
            if path in busy or time.time_ns() - found.st_ctime_ns > seconds * SECOND:
                del watched[path]
        if watched:
            time.sleep(_WATCH_STEP_SECONDS)
    return busy


def birth_time(path: Path) -> int | None:
    """When this inode was made, in nanoseconds, if the file system knows. No move or write changes it."""
    if sys.platform != "linux":
        with contextlib.suppress(OSError):
            return int(getattr(os.lstat(path), "st_birthtime", 0) * SECOND) or None
        return None
    import ctypes  # `os` has no statx before Python 3.15.

    statx, answer = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(_STATX_SIZE)
    if statx is None or statx(_AT_FDCWD, bytes(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer):
        return None
    (known,) = struct.unpack_from("I", answer)
    seconds, nanoseconds = struct.unpack_from("qI", answer, _STATX_BTIME_OFFSET)
    return seconds * SECOND + nanoseconds if known & _STATX_BTIME else None
