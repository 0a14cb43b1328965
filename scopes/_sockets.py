"""A place for Unix sockets, whose paths can have only about 100 bytes."""

import os
import stat

from ._errors import RuntimeFailure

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
