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

RELAYED_SIGNALS = (
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
)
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
        """The last of the relayed signals that we were sent."""
        self._witness: tuple[int, int, int] | None = None
        self._unwitnessed_until = 0.0
        self.stands_in_for_child = False
        """Whether to die of any signal that ended the child, and not only of one that we were sent too."""
        self._starting = False
        self._received_at = 0.0
        self.before_exec: Callable[[], object] | None = None
        """Gives a child back what the caller had set and we could not keep."""
        if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:  # The kernel would throw every status away.
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            self.before_exec = lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        for number in RELAYED_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._on_signal)

    def start_early(self, argv: Sequence[str], *, merge: bool, pipe_variable: tuple[str, str] | None) -> Child:
        """Start the child with no imports. `pipe_variable` is set for it, after its stdout's identity."""
        self.post_witness()  # First, since the command's very first act may be `kill 0`.
        pipes, stdout, stderr = open_pipes(merge or self.merged)
        env = dict(os.environ)
        if pipe_variable:
            env[pipe_variable[0]] = f"{file_identity(stdout)} {pipe_variable[1]}"
        try:
            child = self.follow(lambda: self._spawn(argv, env, pipes, stdout, stderr))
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
        child = self.follow(lambda: self._spawn(argv, env, {}, 1, 2))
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
            self._relay(self.child, self.received)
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
            pid = os.posix_spawn("/bin/sh", ["sh", "-c", "trap exit QUIT; read _"], {}, file_actions=actions)
            self._witness = pid, lifeline, pulse
        except OSError:
            os.close(lifeline)
            os.close(pulse)
        os.close(stdin)
        os.close(stdout)

    def exit(self, code: int) -> NoReturn:
        """End as the child did: a shell loop stops on Ctrl-C only if we die of the signal too."""
        _run_exit_handlers()
        self._dismiss_witness()
        number = code - 128
        is_mirrored = self.stands_in_for_child and self.child is not None and self.child.status == -number
        if number > 0 and (is_mirrored or (number == self.received and not self.stands_in_for_child)):
            _die_of(number)
        os._exit(code)

    def _spawn(
        self, argv: Sequence[str], env: Mapping[str, str], pipes: dict[int, Stream], stdout: int, stderr: int
    ) -> Child:
        if self.before_exec:  # `posix_spawn` has no way to ignore a signal.
            from subprocess import Popen

            started = Popen(argv, stdout=stdout, stderr=stderr, env=env, close_fds=False, preexec_fn=self.before_exec)
            return Child(started.pid, pipes, started)
        actions = [(os.POSIX_SPAWN_DUP2, stdout, 1), (os.POSIX_SPAWN_DUP2, stderr, 2)]
        pid = os.posix_spawnp(argv[0], list(argv), env, file_actions=actions, setsigdef=_IGNORED_BY_PYTHON)
        return Child(pid, pipes)

    def _on_signal(self, number: int, _frame: object) -> None:
        # A client that signals both our group and our wrapper reaches us twice.
        if number == self.received and time.monotonic() - self._received_at < _ECHO_SECONDS:
            return
        again = self.received and time.monotonic() - self._received_at >= _ECHO_SECONDS
        self.received, self._received_at = number, time.monotonic()
        child = self.child
        if self._starting:
            return
        if child is None or (again and child.status is not None):
            raise Cancelled
        self._relay(child, number)

    def _relay(self, child: Child, number: int) -> None:
        if child.leads_group or not self._went_to_the_group():
            child.send_signal(number)

    def _went_to_the_group(self) -> bool:
        """A signal that comes while the witness of an earlier one is being replaced is taken to have gone with it."""
        if time.monotonic() <= (earlier := self._unwitnessed_until):
            return True
        if self._witness:
            pulse = select.poll()
            pulse.register(self._witness[2], select.POLLIN)
            if pulse.poll(_WITNESS_MILLISECONDS):
                self._unwitnessed_until = float("inf")
                self._dismiss_witness()
                self.post_witness()
                self._unwitnessed_until = time.monotonic() + _WITNESS_MILLISECONDS / 1000
        return self._unwitnessed_until != earlier  # Another signal's handler may have seen the death first.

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


def _run_exit_handlers() -> None:
    """We end with `os._exit`, so as not to wait for an abandoned thread. That alone would skip a module's handlers."""
    if atexit := sys.modules.get("atexit"):
        sys.stdout = sys.stderr  # The result is complete, and may be JSON.
        atexit._run_exitfuncs()
        try:
            sys.stderr.flush()
        except (OSError, ValueError, AttributeError):
            return


def _die_of(number: int) -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would overwrite the command's core file.
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


def _undo_locale_coercion() -> None:
    """In the C locale Python sets LC_CTYPE for itself (PEP 538), which would change how `sort` and `tr` work."""
    if os.environ.get("LC_CTYPE") not in ("C.UTF-8", "C.utf8", "UTF-8"):
        return
    try:
        with open("/proc/self/environ", "rb") as file:
            given = [entry for entry in file.read().split(b"\0") if entry.startswith(b"LC_CTYPE=")]
    except OSError:
        if _has_coerced_locale():
            del os.environ["LC_CTYPE"]
        return
    if given:
        os.environb[b"LC_CTYPE"] = given[0].partition(b"=")[2]
    else:
        del os.environ["LC_CTYPE"]


def _has_coerced_locale() -> bool:
    if sys.version_info < (3, 14):  # The C locale also turns on UTF-8 mode, which is otherwise asked for.
        is_asked_for = "utf8" in sys._xoptions or (os.environ.get("PYTHONUTF8") and not sys.flags.ignore_environment)  # pyright: ignore[reportPrivateUsage]
        return bool(sys.flags.utf8_mode) and not is_asked_for
    import ctypes

    coerced = ctypes.c_int()
    return ctypes.pythonapi.PyConfig_GetInt(b"coerce_c_locale", ctypes.byref(coerced)) == 0 and coerced.value != 0
