"""Whether a shell has sent one of our streams somewhere else than to the reader. The rules:

1. A terminal, a socket and a wrapper's own pipe lead to the reader.
2. A pipe leads to the reader if the program that started us holds its other end, and no shell came between with a
   stream of its own, as in `offcut ... | wc` and `$(offcut ...)`. If that program is out of sight or has ended, the
   pipe leads to the reader unless it is some process's stdin.
3. A file does not, unless we were started with it for both streams. Claude Code starts its commands so, and appends.
4. With no terminal and no agent's client, nothing shows where the reader is. It is then wherever both streams go
   together, as in a script's `2>&1 | tee log`.

`/proc` tells which streams the processes above us have. Without it, `lsof` does so for a pipe. All else is then judged
by the likeness of stdout to stderr.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import stat
import sys
from typing import NamedTuple

from .._surroundings import WRAPPER_VARIABLE, is_under_an_agent, is_under_claude_code, is_wrapped

_SHELL = r"(?:[bd]?a|[zk]|mk|t?c|fi)?sh\b|busybox"
_FIRST_SAVED_DESCRIPTOR = 10
_TERMINALS = ("/dev/pts/", "/dev/tty")


class _Ancestor(NamedTuple):
    pid: int

    @property
    def parent(self) -> _Ancestor:
        with open(f"/proc/{self.pid}/stat", "rb") as file:
            return _Ancestor(int(file.read().rpartition(b")")[2].split()[1]))

    @property
    def is_a_shell(self) -> bool:
        return bool(re.match(_SHELL, os.path.basename(os.readlink(f"/proc/{self.pid}/exe"))))

    def stream(self, fd: int) -> str:
        """A path, or a name such as `pipe:[123]`. Empty if it is closed."""
        with contextlib.suppress(FileNotFoundError):
            return os.readlink(f"/proc/{self.pid}/fd/{fd}")
        return ""

    def descriptors(self) -> list[int]:
        return list(map(int, os.listdir(f"/proc/{self.pid}/fd")))

    def saved_outputs(self) -> set[str]:
        """During `{ ...; } > file`, a shell keeps its old stdout under a high number, which no child inherits.

        A socket there is the stdin that Claude Code has given it.
        """
        high = {fd: self._flags(fd) for fd in self.descriptors() if fd >= _FIRST_SAVED_DESCRIPTOR and self.is_a_shell}
        saved = (self.stream(fd) for fd, flags in high.items() if flags & os.O_ACCMODE and flags & os.O_CLOEXEC)
        return {stream for stream in saved if not stream.startswith("socket:")}

    def _flags(self, fd: int) -> int:
        with open(f"/proc/{self.pid}/fdinfo/{fd}") as file:
            return int(file.read().partition("flags:")[2].split()[0], 8)


class _Lineage(NamedTuple):
    stream: str
    between: list[_Ancestor]
    """Ourselves, and then each ancestor for as long as it is a shell or has the same stream."""
    starter: _Ancestor | None
    """The next, unless it is out of our sight."""


def is_redirected(fd: int) -> bool:
    """`fd` is 1 or 2."""
    if fd == 1 and sys.__stdout__ is None:  # It was closed, so it leads nowhere, and the reader has only stderr.
        return False
    found = os.fstat(fd)
    is_the_wrappers = os.environ.get(WRAPPER_VARIABLE, "").startswith(f"{found.st_dev}:{found.st_ino} ")
    if is_the_wrappers or os.isatty(fd) or stat.S_ISSOCK(found.st_mode):
        return False
    try:
        return _by_the_processes_above(fd)
    except OSError:
        is_headless = not os.isatty(0) and not is_under_an_agent()
        is_in_doubt = is_a_pipe(fd) and not (is_headless and os.path.sameopenfile(1, 2))
        maker = _maker_of_pipe(fd) if is_in_doubt else ""
        return bool(re.match(_SHELL, maker)) if maker else _by_the_other_stream(fd)


def is_a_pipe(fd: int) -> bool:
    return stat.S_ISFIFO(os.fstat(fd).st_mode)


def _by_the_processes_above(fd: int) -> bool:
    stream, between, starter = _lineage(fd)
    is_at_a_terminal = os.isatty(0) or any(each.stream(n).startswith(_TERMINALS) for each in between for n in (1, 2))
    is_headless = not is_at_a_terminal and not is_under_an_agent()
    if is_headless and os.path.sameopenfile(1, 2):
        return False
    if any(each.stream(fd) != stream for each in between):
        return True
    if is_a_pipe(fd):
        return stream not in map(starter.stream, starter.descriptors()) if starter else _is_a_stdin(stream)
    saved, top = {each for shell in between[1:] for each in shell.saved_outputs()}, between[-1]
    is_for_both = top.stream(1) == top.stream(2)
    if _client_uses_a_file():  # The command may have sent only stderr elsewhere.
        may_be_the_readers = _is_appended_to(fd) and (is_for_both or stream in saved or top.stream(2) == os.devnull)
    else:
        may_be_the_readers = is_for_both and is_headless
    return not may_be_the_readers or bool(saved - {stream})


def _is_a_stdin(pipe: str) -> bool:
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError):  # It is another user's, or has just ended.
            if os.readlink(f"/proc/{pid}/fd/0") == pipe:
                return True
    return False


def _lineage(fd: int) -> _Lineage:
    """Raises `OSError` if there is no `/proc`."""
    between = [_Ancestor(int(os.readlink("/proc/self")))]
    stream = between[0].stream(fd)
    while (ancestor := between[-1].parent).pid:
        try:
            if ancestor.stream(fd) != stream and not ancestor.is_a_shell:
                return _Lineage(stream, between, ancestor)
        except PermissionError:  # It is another user's, as above `sudo`.
            break
        between.append(ancestor)
    return _Lineage(stream, between, None)


def _maker_of_pipe(fd: int) -> str:
    """The name of the nearest program above us that has another stream there. Empty if `lsof` cannot tell."""
    from ...scopes import ProcessRunner, SpawnError  # Not at the top: Linux would pay for it.

    def described(pid: str) -> dict[str, str]:
        listed = ProcessRunner().run("lsof", ["-w", "-n", "-P", "-a", "-p", pid, "-d", str(fd), "-F", "Rcdin"]).stdout
        return {line[0]: line[1:] for line in os.fsdecode(listed).splitlines() if line}

    with contextlib.suppress(SpawnError, KeyError):
        ours = theirs = described(str(os.getpid()))
        while all(ours.get(field) == theirs.get(field) for field in "din"):  # Its device, inode and name.
            theirs = described(theirs["R"])
        return theirs["c"]
    return ""


def _by_the_other_stream(fd: int) -> bool:
    other = 2 if fd == 1 else 1
    is_at_a_terminal = os.isatty(0) or os.isatty(other)
    is_together = os.path.sameopenfile(fd, other)
    is_other_dropped = os.path.samestat(os.fstat(other), os.stat(os.devnull))
    if is_wrapped() or is_at_a_terminal:
        return True
    if is_a_pipe(fd):
        return fd == 1 and (not (is_a_pipe(other) or is_other_dropped) or _client_uses_a_file())
    if _client_uses_a_file():
        return not (is_together or is_other_dropped) or not _is_appended_to(fd)
    return is_under_an_agent() or not is_together


def _is_appended_to(fd: int) -> bool:
    return bool(fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND)


def _client_uses_a_file() -> bool:
    return is_under_claude_code() and not is_wrapped()
