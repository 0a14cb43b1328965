"""Processes that are meant to outlive us: starting them, the sockets that reach them, and their output."""

import os
import select
import stat
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import final

from ..._base.errors import RuntimeFailure
from ..._base.text import Listener, Stream
from .child import read_some


def start_detached(argv: Sequence[str], *, stdin: int | None = None, keep: Sequence[int] = ()) -> None:
    """Start `argv` in a session of its own, holding none of our descriptors but `stdin` and `keep`."""
    import subprocess  # Not at the top: every run loads this module, and few leave a process behind.

    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        argv,
        stdin=quiet if stdin is None else stdin,
        stdout=quiet,
        stderr=quiet,
        cwd=os.sep,
        pass_fds=keep,
        start_new_session=True,
    )
    # Should it end before we do, it is still ours to reap.
    threading.Thread(target=process.wait, name="offcut-reaper", daemon=True).start()


def module_argv(module: str, *args: str) -> list[str]:
    """The argv that runs one of our modules as a program, with no code from the working folder or `PYTHONPATH`."""
    return [sys.executable, "-P", "-E", "-m", module, *args]


def socket_folder() -> str:
    """A private folder for Unix sockets, whose paths can have only about 100 bytes. Raises `RuntimeFailure`."""
    folder = f"/tmp/offcut-{os.geteuid()}"
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
    except OSError as error:
        raise RuntimeFailure(f"cannot make {folder} for sockets: {error.strerror}") from None
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise RuntimeFailure(f"{folder} is not a private folder of this user's; remove it")
    return folder


@final
class BackgroundPipes:
    """Pipes that a background process still writes to. Unless somebody reads them, it blocks or dies.

    It owns the descriptors. Call one of its methods, once.
    """

    def __init__(self, pipes: Mapping[int, Stream]) -> None:
        self._pipes = dict(pipes)

    def drain(self, listener: Listener) -> None:
        """Give `listener` all that comes, and return when every pipe has reached its end."""
        waiting = select.poll()
        for fd in self._pipes:
            waiting.register(fd, select.POLLIN)
        while self._pipes:
            for fd, _ in waiting.poll():
                if data := read_some(fd):
                    listener(data, self._pipes[fd])
                else:
                    waiting.unregister(fd)
                    os.close(fd)
                    del self._pipes[fd]

    def hand_to(self, argv: Sequence[str], keep: Sequence[int] = ()) -> None:
        """Start a program that outlives us, and that has the pipes and `keep` under the same numbers."""
        try:
            start_detached(argv, keep=[*keep, *self._pipes])
        finally:
            for fd in self._pipes:
                os.close(fd)

    def discard(self) -> None:
        """Have all that comes read and thrown away, also after we have ended."""
        for fd in self._pipes:
            start_detached(["/bin/cat"], stdin=fd)
            os.close(fd)
