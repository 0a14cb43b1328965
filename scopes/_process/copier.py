"""Copies stdin to stdout and to the file in its argument, as `tee` does. It runs as a script, with nothing of ours.

Unlike `tee`, it ends as soon as its reader has gone, and not at its next write. So the program before it meets a closed
pipe when it would have without us. It then ends with 141, unless that program had already written all its output.
"""

import fcntl
import os
import select
import sys
import termios

_CUT_SHORT = 141
_CHUNK_BYTES = 4096
_MOMENT_MILLISECONDS = 30
"""How long a program that has written its last line may take to end."""


def _write_all(fd: int, data: bytes) -> None:
    while data:
        data = data[os.write(fd, data) :]


def _pass_on(copy: int) -> bool:
    """Whether the input ended before the reader went."""
    waiting = select.poll()
    waiting.register(0, select.POLLIN)
    waiting.register(1, select.POLLHUP | select.POLLERR)
    while all(fd == 0 for fd, _ in waiting.poll()):
        if not (data := os.read(0, _CHUNK_BYTES)):
            return True
        _write_all(copy, data)
        try:
            _write_all(1, data)
        except BrokenPipeError:
            break
    return False


def _copy_the_rest(copy: int) -> bool:
    """Whether what is left in the pipe is the end of the input. A further write settles that it is not."""
    waiting, unread, has_ended = select.poll(), _unread_bytes(), False
    waiting.register(0, select.POLLHUP)
    for _ in range(_MOMENT_MILLISECONDS):
        if (has_ended := bool(waiting.poll(1))) or _unread_bytes() != unread:
            break
    rest = os.read(0, 1 << 20) if has_ended or unread else b""
    os.close(0)
    _write_all(copy, rest)
    return has_ended


def _unread_bytes() -> int:
    return int.from_bytes(fcntl.ioctl(0, termios.FIONREAD, bytes(4)), sys.byteorder)


def main() -> int:
    copy = os.open(sys.argv[1], os.O_WRONLY)
    if sys.platform == "linux":  # With two full pipes before it, a program could finish what `head` would have cut.
        fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, _CHUNK_BYTES)
    return 0 if _pass_on(copy) or _copy_the_rest(copy) else _CUT_SHORT


if __name__ == "__main__":
    os._exit(main())
