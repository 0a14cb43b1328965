"""Writing a file that another process may be reading, or that must outlast a power cut."""

import contextlib
import os
import stat
from collections.abc import Generator
from typing import BinaryIO

from .errors import RuntimeFailure

# FOLDED: Writing a file that another process may be reading, or that must outlast a power cut.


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


def sync(path: str | os.PathLike[str]) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk. Raises `OSError`."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


# FOLDED: A place for Unix sockets, whose paths can have only about 100 bytes.

LONGEST_SOCKET_PATH = 103
"""In bytes, on macOS. Linux allows four more."""


def socket_folder() -> str:
    folder = f"/tmp/offcut-{os.geteuid()}"
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
    except OSError as error:
        raise RuntimeFailure(f"cannot make {folder} for sockets: {error.strerror}") from None
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise RuntimeFailure(f"{folder} is not a private folder of this user's; remove it")
    return folder
