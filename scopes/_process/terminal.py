"""A child's terminal: setting one up, typing into it and answering its queries, or lending it our own."""

from __future__ import annotations

import contextlib
import os
import re
import select
import signal
import sys
import termios
import threading
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ..._base.constants import DEFAULT_SIZE
from .child import Child, write_all

if TYPE_CHECKING:
    from .._screen import Screen


_END_OF_FILE_SECONDS = 0.5
_SAFE_WRITE_BYTES = 255

# Only the child can claim its controlling terminal, and Python code between fork and exec is unsafe with
# threads. On Linux a session leader claims a terminal by opening it, which a shell can do.
_CLAIM_BY_OPENING = ["/bin/sh", "-c", ': <"$1"; shift; exec "$@"', "sh"]
_CLAIM_BY_IOCTL = """
import fcntl, os, signal, sys, termios
fcntl.ioctl(1, termios.TIOCSCTTY, 0)
for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.environ.pop("LC_CTYPE", None)
if sys.argv[1]:
    os.environ["LC_CTYPE"] = sys.argv[1]
os.execv("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *sys.argv[2:]])
"""

NO_PAGERS = {"PAGER": "cat", "GIT_PAGER": "cat", "MANPAGER": "cat", "SYSTEMD_PAGER": "cat"} | dict.fromkeys(
    ("EDITOR", "VISUAL", "GIT_EDITOR"), "false"
)
"""Nobody sits at a child's terminal, so a pager or an editor there would wait for ever."""

_FIXED_ANSWERS = {
    b"[c": b"\x1b[?1;2c",  # What it is: a VT100 with advanced video.
    b"[0c": b"\x1b[?1;2c",
    b"[>c": b"\x1b[>0;95;0c",
    b"[>0c": b"\x1b[>0;95;0c",
    b"[5n": b"\x1b[0n",  # Whether it is in order.
    b"[18t": b"\x1b[8;%d;%dt" % DEFAULT_SIZE[::-1],
    b"]10;?": b"\x1b]10;rgb:ffff/ffff/ffff",  # Its colours: white on black.
    b"]11;?": b"\x1b]11;rgb:0000/0000/0000",
}
_QUERY = rb"\x1b(\[(?:>?0?c|5n|\??6n|18t)|\]1[01];\?(?=(\x07|\x1b\\)))"
_LONGEST_QUERY = 8
_UNDRAWN_BYTES = 1 << 16


def resize(terminal: int, cols: int, rows: int) -> None:
    termios.tcsetwinsize(terminal, (rows, cols))


def claiming(terminal: int, argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """`argv`, run by a session leader so that `terminal` becomes its controlling terminal."""
    if sys.platform == "linux":
        return [*_CLAIM_BY_OPENING, os.ttyname(terminal), *argv]
    return [sys.executable, "-I", "-S", "-c", _CLAIM_BY_IOCTL, env.get("LC_CTYPE", ""), *argv]


def type_if_read(keyboard: int, data: bytes) -> None:
    """Type a little, unless the child has left so much unread that typing would block."""
    waiting = select.poll()
    waiting.register(keyboard, select.POLLOUT)
    with contextlib.suppress(OSError):
        if waiting.poll(0):
            os.write(keyboard, data[:_SAFE_WRITE_BYTES])


def type_in(source: int, keyboard: int, child: Child) -> None:
    """Copy `source` to a child's terminal on a thread, and then answer every read there with end of file."""
    source, keyboard = os.dup(source), os.dup(keyboard)

    def copy() -> None:
        ended = False
        with contextlib.suppress(OSError):
            while child.status is None:
                if ended:
                    time.sleep(_END_OF_FILE_SECONDS)
                    write_all(keyboard, b"\x04")
                elif select.select([source], [], [], _END_OF_FILE_SECONDS)[0]:
                    data = os.read(source, 4096)
                    write_all(keyboard, data.replace(b"\n", b"\r"))  # That is what the Enter key sends.
                    ended = not data
        os.close(source)
        os.close(keyboard)

    threading.Thread(target=copy, name="offcut-keyboard", daemon=True).start()


class Responder:
    """Answers what a program asks its terminal. Without an answer, many wait for ever or give up.

    Only the cursor's position needs an emulator, so output is drawn when that is asked for, and not before.
    """

    def __init__(self) -> None:
        self._screen: Screen | None = None
        self._undrawn = bytearray()
        self._end = b""

    def answers(self, data: bytes) -> bytes:
        """What a terminal would type in reply to this output, which may be cut anywhere."""
        answers, taken = b"", len(self._end)
        text = self._end + data
        for query in re.finditer(_QUERY, text) if b"\x1b" in text else ():
            terminator = query[2] or b""
            if (end := query.end() + len(terminator)) > len(self._end):
                self._undrawn += text[taken:end]
                taken = end
                answers += (
                    _FIXED_ANSWERS[query[1]] + terminator
                    if query[1] in _FIXED_ANSWERS
                    else self._cursor_report(query[1])
                )
        self._undrawn += text[taken:]
        del self._undrawn[:-_UNDRAWN_BYTES]
        self._end = text[-_LONGEST_QUERY:]
        return answers

    def _cursor_report(self, query: bytes) -> bytes:
        from .._screen import Screen  # Not at the top: pyte is slow to import.

        self._screen = self._screen or Screen()
        self._screen.feed(bytes(self._undrawn))
        self._undrawn.clear()
        column, row = self._screen.cursor
        return b"\x1b%s%d;%dR" % (query.removesuffix(b"6n"), row + 1, column + 1)


class TerminalLoan:
    """Lends our terminal to a child's own group, once that has been stopped for touching it.

    Lending it up front would take it from the other members of our pipeline, a pager for one.
    """

    def __init__(self, child: Child) -> None:
        self._child = child
        self._terminal: int | None = None

    def lend_if_wanted(self) -> None:
        if self._terminal is not None or not self._is_stopped():
            return
        with contextlib.suppress(OSError):
            self._terminal = os.open("/dev/tty", os.O_RDWR)
            if os.tcgetpgrp(self._terminal) == os.getpgrp():
                os.tcsetpgrp(self._terminal, self._child.pid)
                self._child.send_signal(signal.SIGCONT)

    def take_back(self) -> None:
        if self._terminal is None:
            return
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTTOU})
        with contextlib.suppress(OSError):
            if os.tcgetpgrp(self._terminal) == self._child.pid:
                os.tcsetpgrp(self._terminal, os.getpgrp())
                if self._child.status == -signal.SIGINT:  # That Ctrl-C was meant for our group too.
                    os.killpg(0, signal.SIGINT)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.close(self._terminal)

    def _is_stopped(self) -> bool:
        return self._child.status is None and self._child.stopped_by in (signal.SIGTTIN, signal.SIGTTOU)
