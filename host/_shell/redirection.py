"""Whether a shell has sent one of our streams somewhere else than to the reader. The rules:

1. A terminal, a socket and a wrapper's own pipe lead to the reader.
2. A pipe leads to the reader if the program that started us holds its other end, and no shell came between with a
   stream of its own, as in `offcut ... | wc` and `$(offcut ...)`. If that program is out of sight, has ended or has
   passed its end on, the pipe leads to the reader unless it is some process's stdin.
3. A file does not, unless we were started with it for both streams. Claude Code starts its commands so, and appends.
4. With no terminal and no agent's client, nothing shows where the reader is. It is then wherever both streams go
   together, as in a script's `2>&1 | tee log`.

`/proc` tells which streams the processes above us have. Without it, `lsof` does so for a pipe, and for a file that
could be Claude Code's. All else is then judged by the likeness of stdout to stderr. The two have separate rules,
since `lsof` costs a process for each ancestor, and is run only in those doubtful cases.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import stat
import sys
from itertools import pairwise

from .._surroundings import WRAPPER_VARIABLE, client_appends_to_a_file, is_under_an_agent, is_wrapped

_SHELL = r"(?:[bd]?a|[zk]|mk|t?c|fi)?sh\b|busybox"
_FIRST_SAVED_DESCRIPTOR = 10
_TERMINALS = ("/dev/pts/", "/dev/tty")


def is_redirected(fd: int) -> bool:
    """Whether the stream, 1 or 2, leads to a file or a program and not to the reader."""
    if fd == 1 and sys.__stdout__ is None:  # It was closed, so it leads nowhere, and the reader has only stderr.
        return False
    found = os.fstat(fd)
    is_the_wrappers = os.environ.get(WRAPPER_VARIABLE, "").startswith(f"{found.st_dev}:{found.st_ino} ")
    if is_the_wrappers or os.isatty(fd) or stat.S_ISSOCK(found.st_mode):
        return False
    try:
        return _by_proc(fd)
    except OSError:
        return _without_proc(fd)


def is_a_pipe(fd: int) -> bool:
    return stat.S_ISFIFO(os.fstat(fd).st_mode)


def _by_proc(fd: int) -> bool:
    stream, between, starter = _lineage(fd)
    is_at_a_terminal = os.isatty(0) or any(each.stream(n).startswith(_TERMINALS) for each in between for n in (1, 2))
    is_headless = not is_at_a_terminal and not is_under_an_agent()
    if is_headless and os.path.sameopenfile(1, 2):
        return False
    if any(each.stream(fd) != stream for each in between):
        return True
    if is_a_pipe(fd):
        if starter and stream in map(starter.stream, starter.descriptors()):
            return False
        is_a_named_pipe = not stream.startswith("pipe:")  # Its reader opens it under any number.
        return bool(starter and is_a_named_pipe) or _is_a_stdin(stream)
    saved = {each for child, shell in pairwise(between) for each in shell.saved_outputs(child)}
    top = between[-1]
    is_for_both = top.stream(1) == top.stream(2)
    if client_appends_to_a_file():  # The command may have sent only stderr elsewhere.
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


def _lineage(fd: int) -> tuple[str, list[_ProcEntry], _ProcEntry | None]:
    """Our stream, the processes up to the program that started us, and that program, unless it is out of our sight.

    They are ourselves, then each ancestor for as long as it is a shell or has the same stream. Raises `OSError` if
    there is no `/proc`.
    """
    between = [_ProcEntry(int(os.readlink("/proc/self")))]
    stream = between[0].stream(fd)
    while (ancestor := between[-1].parent).pid:
        try:
            if ancestor.stream(fd) != stream and not ancestor.is_a_shell:
                return stream, between, ancestor
        except PermissionError:  # It is another user's, as above `sudo`.
            break
        between.append(ancestor)
    return stream, between, None


class _ProcEntry:
    """A process as `/proc` shows it."""

    def __init__(self, pid: int) -> None:
        self.pid = pid

    @property
    def parent(self) -> _ProcEntry:
        with open(f"/proc/{self.pid}/stat", "rb") as file:
            return _ProcEntry(int(file.read().rpartition(b")")[2].split()[1]))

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

    def saved_outputs(self, child: _ProcEntry) -> set[str]:
        """During `{ ...; } > file`, a shell keeps its old stdout under a high number, which no child inherits.

        A socket there is the stdin that Claude Code has given it, and zsh keeps its terminal there too.
        """
        high = [fd for fd in self.descriptors() if fd >= _FIRST_SAVED_DESCRIPTOR] if self.is_a_shell else []
        saved = (
            self.stream(fd) for fd in high if self._flags(fd) & os.O_ACCMODE and self.stream(fd) != child.stream(fd)
        )
        return {stream for stream in saved if not stream.startswith(("socket:", *_TERMINALS))}

    def _flags(self, fd: int) -> int:
        with open(f"/proc/{self.pid}/fdinfo/{fd}") as file:
            return int(file.read().partition("flags:")[2].split()[0], 8)


def _without_proc(fd: int) -> bool:
    seems_redirected = _by_the_other_stream(fd)
    if is_a_pipe(fd):
        is_headless = not os.isatty(0) and not is_under_an_agent()
        is_in_doubt = not (is_headless and os.path.sameopenfile(1, 2))
    else:
        is_in_doubt = client_appends_to_a_file() and not seems_redirected
    is_elsewhere = _by_lsof(fd) if is_in_doubt else None
    return seems_redirected if is_elsewhere is None else is_elsewhere


def _by_lsof(fd: int) -> bool | None:
    """Whether the stream is redirected, or `None` if `lsof` cannot tell."""
    child = _lsof_of(str(os.getpid()))
    if not child or not (stream := child.streams.get(str(fd))):
        return None
    while (above := _lsof_of(child.parent)) and above.streams.get(str(fd)) == stream:
        has_saved_an_output = above.is_a_shell and not above.high_outputs.issubset(child.streams.values())
        if has_saved_an_output and not is_a_pipe(fd):
            return True
        child = above
    if above and above.is_a_shell:
        return True
    if not is_a_pipe(fd) or (above and stream in above.streams.values()):
        return False
    return True if any(process.streams.get("0") == stream for process in _lsof("-d", "0")) else None


def _lsof_of(pid: str) -> _LsofEntry | None:
    return next(iter(_lsof("-p", pid)), None)


def _lsof(*selection: str) -> list[_LsofEntry]:
    """The processes that `lsof` selects. Empty if it is missing, or may not see them."""
    from ..._base.errors import SpawnError
    from ...scopes._blocking import ProcessRunner  # Not at the top: Linux would pay for it.

    try:
        listing = os.fsdecode(ProcessRunner().run("lsof", ["-w", "-n", "-P", "-F", "Rcfadin", *selection]).stdout)
    except SpawnError:
        return []
    return list(map(_LsofEntry, re.split(r"(?m)^(?=p)", listing)[1:]))


class _LsofEntry:
    """A process as `lsof` lists it."""

    def __init__(self, lines: str) -> None:
        """Each line is a field, named by its first letter. `p` begins the process, and `f` each of its files."""
        process, *files = map(_fields, re.split(r"(?m)^(?=f)", lines))
        self.parent = process.get("R", "0")
        self.is_a_shell = bool(re.match(_SHELL, process.get("c", "")))
        self.streams = {file["f"]: _identity(file) for file in files if file["f"].isdecimal()}
        """By descriptor. Both ends of a pipe have the same value."""
        written = (file["f"] for file in files if file["f"] in self.streams and file.get("a") == "w")
        self.high_outputs = {self.streams[number] for number in written if int(number) >= _FIRST_SAVED_DESCRIPTOR}
        """The streams that it writes under a number where a shell saves its old stdout."""


def _fields(lines: str) -> dict[str, str]:
    return {line[0]: line[1:] for line in lines.split("\n") if line}


def _identity(file: dict[str, str]) -> frozenset[str]:
    """Its device, inode and name. On macOS a pipe's device is its own end, and its name `->OTHER_END, cnt=UNREAD`."""
    name = file.get("n", "").removeprefix("->").partition(", cnt=")[0]
    return frozenset((file.get("d", ""), file.get("i", ""), name))


def _by_the_other_stream(fd: int) -> bool:
    other = 2 if fd == 1 else 1
    is_at_a_terminal = os.isatty(0) or os.isatty(other)
    is_together = os.path.sameopenfile(fd, other)
    is_other_dropped = os.path.samestat(os.fstat(other), os.stat(os.devnull))
    if is_wrapped() or is_at_a_terminal:
        return True
    if is_a_pipe(fd):
        return fd == 1 and (not (is_a_pipe(other) or is_other_dropped) or client_appends_to_a_file())
    if client_appends_to_a_file():
        return not (is_together or is_other_dropped) or not _is_appended_to(fd)
    return is_under_an_agent() or not is_together


def _is_appended_to(fd: int) -> bool:
    return bool(fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND)
