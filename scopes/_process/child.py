"""A running child and our ends of its output. A leaf: it imports only what costs nothing at start-up."""

from __future__ import annotations

import errno
import os
import select
import stat
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from subprocess import Popen

    from ..._base.text import Stream
    from .watch import ShellWatch

_READ_SIZE = 1 << 20
_EXIT_POLL_SECONDS = 0.01


class Child:
    """A started process. Its exit and the end of its output are separate events: a descendant may hold the pipes."""

    def __init__(self, pid: int, pipes: dict[int, Stream], popen: Popen[bytes] | None = None) -> None:
        self.pid = pid
        self.command_pid = pid
        """Where a signal for the command alone goes."""
        self.pipes = pipes
        """The descriptors that have not reached their end, and the stream that each carries."""
        self.status: int | None = None
        """The exit status once reaped; -N for death by signal N."""
        self.is_status_lost = False
        """Whether other code in this process reaped it first, so that `status` says only that it has ended."""
        self.stopped_by = 0
        """The signal that last stopped it, if any has."""
        self.started = time.monotonic()
        self.leads_group = False
        self.last_signal = 0
        self.exit_fd = _open_exit_fd(pid)
        self.watch: ShellWatch | None = None
        """If it is a shell that runs a marked script."""
        self._popen = popen

    def poll(self) -> int | None:
        """Reap the child if it has ended, and return its status."""
        if self.status is not None:
            return self.status
        try:
            # `Popen.poll` would call a lost status 0, and macOS had no `os.waitid` before Python 3.13.
            pid, waited = os.waitpid(self.pid, os.WNOHANG | os.WUNTRACED)
        except ChildProcessError:
            pid, waited = self.pid, None
        if pid and waited is not None and os.WIFSTOPPED(waited):
            self.stopped_by = os.WSTOPSIG(waited)
        elif pid:
            status = self._final_status(waited)
            self.status, self.is_status_lost = 1 if status is None else status, status is None
            if self._popen:
                self._popen.returncode = self.status
        return self.status

    def has_exited(self) -> bool:
        """Like `poll`, but it reaps nothing, so any thread may ask."""
        fd = self.exit_fd
        return self.status is not None or (fd is not None and bool(select.select([fd], [], [], 0)[0]))

    def is_quiet(self) -> bool:
        """Whether it is running, and `read` would have to wait."""
        waiting = select.poll()
        for fd in (*self._readable, *(() if self.exit_fd is None else (self.exit_fd,))):
            waiting.register(fd, select.POLLIN)
        return self.status is None and not waiting.poll(0)

    def read(self, timeout: float, reader: int | None = None) -> list[tuple[Stream, bytes]]:
        """Wait for output or the exit, and return what arrived.

        `reader` is our own stdout. When nobody reads that any more, the child's stdout is closed in turn.
        """
        chunks = self._read_output(timeout, reader)
        if self.watch:
            marks = self.watch.waiting_marks()
            chunks += self._read_output(0, None) if marks else []
            self.watch.take(chunks, marks)
        return chunks

    @property
    def _readable(self) -> tuple[int, ...]:
        return (*self.pipes, *(self.watch.readable if self.watch else ()))

    def _read_output(self, timeout: float, reader: int | None) -> list[tuple[Stream, bytes]]:
        waiting = select.poll()
        for fd in self._readable:
            waiting.register(fd, select.POLLIN)
        if reader is not None and "stdout" in self.pipes.values() and _can_hang_up(reader):
            # An empty mask would do on Linux, but registers nothing on macOS.
            waiting.register(reader, select.POLLHUP | select.POLLERR)
        if self.status is None and self.exit_fd is not None:
            waiting.register(self.exit_fd, select.POLLIN)
        elif self.status is None:
            timeout = min(timeout, _EXIT_POLL_SECONDS)
        chunks: list[tuple[Stream, bytes]] = []
        for fd, _ in waiting.poll(max(0.0, timeout) * 1000):
            if fd == reader:
                self.close_stdout()
            elif fd in self.pipes and (data := read_some(fd)):
                chunks.append((self.pipes[fd], data))
            elif fd in self.pipes:
                self._close_pipe(fd)
        self.poll()
        return chunks

    def send_signal(self, number: int) -> None:
        """Signal the group if it is ours, even when its leader is gone; otherwise the child alone."""
        if self.status is None or not self.last_signal:  # One that comes after its end must not hide the cause.
            self.last_signal = number
        try:
            if self.leads_group:
                os.killpg(self.pid, number)
            elif self.status is None:
                os.kill(self.command_pid, number)
        except (ProcessLookupError, PermissionError):
            return

    def close_stdout(self) -> None:
        for fd in [fd for fd, stream in self.pipes.items() if stream == "stdout"]:
            self._close_pipe(fd)

    def close(self) -> None:
        for fd in list(self.pipes):
            self._close_pipe(fd)
        if self.watch:
            self.watch.close()
        if self.exit_fd is not None:
            os.close(self.exit_fd)
            self.exit_fd = None

    def _final_status(self, waited: int | None) -> int | None:
        """The command's status, given what `waitpid` said of the ended child, if anything."""
        return None if waited is None else os.waitstatus_to_exitcode(waited)

    def _close_pipe(self, fd: int) -> None:
        del self.pipes[fd]
        os.close(fd)


def _open_exit_fd(pid: int) -> int | None:
    if sys.platform != "linux":
        return None
    try:
        return os.pidfd_open(pid)
    except (OSError, AttributeError):  # An old kernel or a seccomp filter: polling still works.
        return None


def _can_hang_up(fd: int) -> bool:
    # macOS answers a poll of any device with an error, which would look like a reader that has gone.
    mode = os.fstat(fd).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def read_some(fd: int, size: int = _READ_SIZE) -> bytes:
    try:
        return os.read(fd, size)
    except OSError as error:
        if error.errno == errno.EIO:  # How a terminal's master side spells end of file.
            return b""
        raise


def write_all(fd: int, data: bytes | memoryview) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(fd, view) :]
        except BlockingIOError:  # Node leaves the descriptors that it shares non-blocking.
            select.select([], [fd], [])


def open_pipes(merge: bool) -> tuple[dict[int, Stream], int, int]:
    """Our ends by stream, then the child's stdout and stderr."""
    ours, stdout = os.pipe()
    if merge:
        return {ours: "stdout"}, stdout, stdout
    our_errors, stderr = os.pipe()
    return {ours: "stdout", our_errors: "stderr"}, stdout, stderr


def through_shell(argv: Sequence[str]) -> list[str]:
    """The same argv for a script without a `#!` line, which only a shell will run."""
    return ["/bin/sh", "-c", 'exec "$0" "$@"', *argv]


def shell_argv(text: str) -> list[str]:
    """Agents write bash; `sh` stands in where there is none."""
    return ["/bin/bash" if os.access("/bin/bash", os.X_OK) else "/bin/sh", "-c", text]


def shell_status(status: int) -> int:
    return status if status >= 0 else 128 - status
