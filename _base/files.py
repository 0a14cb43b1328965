"""Files that other processes use too, that must outlast a power cut, or that ship with the package."""

import contextlib
import fcntl
import mmap
import os
from collections.abc import Generator
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], mode: int = 0o600) -> Generator[BinaryIO]:
    """Give a new file that takes the place of `path` in one step when the block ends.

    A reader finds the old content or the new, never a part. If the block raises, `path` is left as it was.
    """
    draft = os.path.join(os.path.dirname(path), f".offcut-{os.urandom(4).hex()}")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            yield file
        os.rename(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise


def shipped_table(name: str) -> memoryview:
    """Map a table that ships in `delivery/`. `importlib.resources` takes longer to import than an excerpt to make."""
    with open(os.path.join(os.path.dirname(__file__), os.pardir, "delivery", name), "rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def sync(path: str | os.PathLike[str]) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk. Raises `OSError`."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def locked(path: str | os.PathLike[str]) -> Generator[None]:
    """Hold a file's or folder's lock until the block or the process ends. A missing path is made as a file."""
    fd = os.open(path, os.O_RDONLY if os.path.isdir(path) else os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        os.close(fd)
