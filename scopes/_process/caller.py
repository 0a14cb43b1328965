"""What a command-line child takes over from whoever ran us. A leaf, like `child`."""

from __future__ import annotations

import os
import select
import sys
import time

from .._errors import Cancelled
from .child import Child, open_pipes

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable, Mapping, Sequence
    from typing import NoReturn

    from .child import Stream
else:
    import _signal as signal  # `signal` adds only enums to this, at a third of our whole start-up.

_RELAYED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_WITNESS_MILLISECONDS = 30
_ECHO_SECONDS = 0.25


class Caller:
    """The calling process's descriptors, environment and signals. There is one for each CLI process."""

    def __init__(self) -> None:
        _fill_standard_descriptors()
        _undo_locale_coercion()
        self.started = time.monotonic()
        self.merged = os.path.sameopenfile(1, 2)
        self.child: Child | None = None
        self.early: list[tuple[Stream, bytes]] | None = None
        """The output so far of a child that the launcher started, until `run` adopts it."""
        self.received = 0
        """The last of INT, TERM and HUP that we were sent."""
        self._witness: tuple[int, int, int] | None = None
        self._starting = False
        self._received_at = 0.0
        for number in _RELAYED:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._on_signal)

    def start_early(self, argv: Sequence[str], *, merge: bool, pipe_variable: tuple[str, str] | None) -> Child:
        """Start the child with no imports. `pipe_variable` is set for it, after its stdout's identity."""
        pipes, stdout, stderr = open_pipes(merge or self.merged)
        env = dict(os.environ)
        if pipe_variable:
            env[pipe_variable[0]] = f"{file_identity(stdout)} {pipe_variable[1]}"
        actions = [(os.POSIX_SPAWN_DUP2, stdout, 1), (os.POSIX_SPAWN_DUP2, stderr, 2)]

        def spawn() -> Child:
            pid = os.posix_spawnp(argv[0], list(argv), env, file_actions=actions, setsigdef=_IGNORED_BY_PYTHON)
            return Child(pid, pipes)

        try:
            child = self.follow(spawn)
        except BaseException:
            for fd in pipes:
                os.close(fd)
            raise
        finally:
            for fd in {stdout, stderr}:
                os.close(fd)
        self.early = []
        return child

    def run_attached(self, argv: Sequence[str], env: Mapping[str, str]) -> int:
        """Run a program on our own descriptors, and give its status; -N for signal N."""
        self.post_witness()
        child = self.follow(lambda: Child(os.posix_spawnp(argv[0], list(argv), env, setsigdef=_IGNORED_BY_PYTHON), {}))
        while child.status is None:
            child.read(60)
        child.close()
        return child.status

    def follow(self, start: Callable[[], Child]) -> Child:
        """Relay signals to the child that `start` makes, one that arrives while it starts included."""
        if self.received:
            raise Cancelled
        self._starting = True
        try:
            self.child = start()
        finally:
            self._starting = False
        if self.received:
            self.child.send_signal(self.received)
        return self.child

    def post_witness(self) -> None:
        """Keep an idle process in our group, whose death shows that a signal went to the whole group.

        Nothing else tells `kill` from `killpg`, and many programs take a second signal as "abort now".
        """
        if self._witness:
            return
        (stdin, lifeline), (pulse, stdout) = os.pipe(), os.pipe()
        actions = [(os.POSIX_SPAWN_DUP2, stdin, 0), *((os.POSIX_SPAWN_DUP2, stdout, fd) for fd in (1, 2))]
        try:
            pid = os.posix_spawn("/bin/sh", ["sh", "-c", "read _"], {}, file_actions=actions)
            self._witness = pid, lifeline, pulse
        except OSError:
            os.close(lifeline)
            os.close(pulse)
        os.close(stdin)
        os.close(stdout)

    def exit(self, code: int) -> NoReturn:
        """End as the child did: a shell loop stops on Ctrl-C only if we die of the signal too."""
        self._dismiss_witness()
        if self.received and code == 128 + self.received:
            signal.signal(self.received, signal.SIG_DFL)
            os.kill(os.getpid(), self.received)
        os._exit(code)

    def _on_signal(self, number: int, _frame: object) -> None:
        # A client that signals both our group and our wrapper reaches us twice.
        if number == self.received and time.monotonic() - self._received_at < _ECHO_SECONDS:
            return
        again, self.received, self._received_at = self.received, number, time.monotonic()
        child = self.child
        if self._starting:
            return
        if child is None or (again and child.status is not None):
            raise Cancelled
        if child.leads_group or not self._witness_died():
            child.send_signal(number)

    def _witness_died(self) -> bool:
        if not self._witness:
            return False
        pulse = select.poll()
        pulse.register(self._witness[2], select.POLLIN)
        if died := bool(pulse.poll(_WITNESS_MILLISECONDS)):
            self._dismiss_witness()
            self.post_witness()
        return died

    def _dismiss_witness(self) -> None:
        witness, self._witness = self._witness, None
        if witness:
            pid, lifeline, pulse = witness
            os.close(lifeline)
            os.close(pulse)
            os.waitpid(pid, 0)


def file_identity(fd: int) -> str:
    found = os.fstat(fd)
    return f"{found.st_dev}:{found.st_ino}"


def _fill_standard_descriptors() -> None:
    # Were 0, 1 or 2 closed, the next pipe would take its number.
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)


def _undo_locale_coercion() -> None:
    """In the C locale Python sets LC_CTYPE for itself (PEP 538), which would change how `sort` and `tr` work."""
    if not sys.flags.utf8_mode or os.environ.get("LC_CTYPE") not in ("C.UTF-8", "C.utf8", "UTF-8"):
        return
    del os.environ["LC_CTYPE"]
    if os.access("/proc/self/environ", os.R_OK):
        with open("/proc/self/environ", "rb") as original:
            for entry in original.read().split(b"\0"):
                if entry.startswith(b"LC_CTYPE="):
                    os.environb[b"LC_CTYPE"] = entry.partition(b"=")[2]
