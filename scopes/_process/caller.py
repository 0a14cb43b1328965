"""Our own process as a go-between for its caller and the program that it runs. A leaf.

The rules, which together make us invisible to both:

1. The child gets what our caller gave us: descriptors, environment, locale and ignored signals. Where Python has
   changed one of them for its own sake, that is undone.
2. If our stdout and stderr are one file, the child gets one pipe for both, so that their order is kept.
3. Signals are passed on, by the rules of `_SignalRelay`.
4. A reader that has gone is no failure of ours. Any other failure to write turns status 0 into 1.
5. We end as the child did. If a signal that we relayed has ended it, we die of that signal too, since a shell loop
   stops on Ctrl-C only then.
"""

from __future__ import annotations

import os
import select
import stat
import sys
import time

from ..._base.errors import Cancelled
from .child import Child, open_pipes, shell_argv, shell_status, write_all
from .spare_time import SpareTime

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from typing import NoReturn

    from ..._base.text import Listener, Stream
    from .watch import ShellWatch
else:
    import _signal as signal  # `signal` adds only enums to this, at a third of our whole start-up.


_STEP_SECONDS = 0.02
_ORDER_SECONDS, _ORDER_STEP_SECONDS = 0.1, 0.001

_RELAYED = (
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
)
_CANARY_MILLISECONDS = 30
_DUPLICATE_SECONDS = 0.25

_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class Caller:
    """This process's descriptors, environment and signals, for a host that is a command-line program.

    Make only one, on the main thread, before anything else happens. A host inside another program needs none.
    """

    def __init__(self, *, stands_in_for_child: bool = False) -> None:
        """With `stands_in_for_child`, we die of any signal that ends the child, not only of one that we were sent."""
        _fill_standard_descriptors()
        _undo_locale_coercion()
        self.started = time.monotonic()
        """When we began, on the `time.monotonic` clock."""
        self.merged = os.path.sameopenfile(1, 2)
        """Whether stdout and stderr are the same file."""
        self.before_exec: Callable[[], object] | None = None
        """Gives a child back what the caller had set and we could not keep."""
        self.spare_time = SpareTime(iter(()))
        """What to do while a child is silent."""
        self._stands_in_for_child = stands_in_for_child
        if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:  # The kernel would throw every status away.
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            self.before_exec = lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        self.signals = _SignalRelay()

    @property
    def received_signal(self) -> int:
        """The last signal that we were sent for the child, or 0."""
        return self.signals.received

    @property
    def stdout_identity(self) -> str:
        """A name for the file or pipe on our stdout, in the form that `start_early` uses for a child's."""
        return _file_identity(1)

    def stop_relaying(self) -> None:
        """Let signals end this process in the ordinary way, as suits a server."""
        self.signals.stop()

    def start_early(
        self,
        command: Sequence[str] | str,
        *,
        merge: bool = False,
        pipe_variable: tuple[str, str] | None = None,
        watch: ShellWatch | None = None,
    ) -> EarlyChild:
        """Start an exact argv, or a `str` as shell text, without importing anything slow. Raises `OSError`.

        `pipe_variable` is a name and a value. The child gets that variable, with the identity of its stdout first. A
        `watch` has the argv to run, and is closed with the child.
        """
        argv = shell_argv(command) if isinstance(command, str) else command
        self.signals.start_canary()  # First, since the command's very first act may be `kill 0`.
        pipes, stdout, stderr = open_pipes(merge or self.merged)
        env = dict(os.environ)
        if pipe_variable:
            name, value = pipe_variable
            env[name] = f"{_file_identity(stdout)} {value}"
        for fd in watch.inherited if watch else ():
            os.set_inheritable(fd, True)
        try:
            child = self.signals.follow(lambda: self._spawn(watch.argv if watch else argv, env, pipes, stdout, stderr))
            child.watch = watch
            return EarlyChild(child, argv, self.spare_time)
        except BaseException:
            for fd in pipes:
                os.close(fd)
            if watch:
                watch.close()
            raise
        finally:
            for fd in {stdout, stderr}:
                os.close(fd)

    def run_attached(self, argv: Sequence[str], env: Mapping[str, str]) -> int:
        """Run a program on our own descriptors, and give its status as a shell would. Raises `OSError`."""
        self.signals.start_canary()
        child = self.signals.follow(lambda: self._spawn(argv, env, {}, 1, 2))
        while child.status is None:
            child.read(60)
        child.close()
        return shell_status(child.status)

    def write(self, data: bytes, stream: Stream) -> None:
        """Write all of `data` to our stdout or stderr. Raises `OSError`."""
        write_all(1 if stream == "stdout" else 2, data)

    def write_if_read(self, data: bytes, stream: Stream) -> None:
        """Write `data`, and carry on whether or not that works."""
        self.deliver([(stream, data)], 0)

    def deliver(self, chunks: Iterable[tuple[Stream, bytes]], code: int) -> int:
        """Write out a result whose status is `code`, and give the status to end with."""
        for stream, data in chunks:
            try:
                self.write(data, stream)
            except (BrokenPipeError, ConnectionResetError):
                continue
            except OSError as error:
                code = code or 1
                if stream == "stdout":
                    self.write_if_read(f"offcut: cannot write to stdout: {error.strerror}\n".encode(), "stderr")
        return code

    def wait_until_stdout_is_read(self) -> None:
        """For a moment at most. A client that joins our two pipes could otherwise put our last words first."""
        if self.merged or not stat.S_ISFIFO(os.fstat(1).st_mode):
            return
        import fcntl
        import termios

        until = time.monotonic() + _ORDER_SECONDS
        while any(fcntl.ioctl(1, termios.FIONREAD, bytes(4))) and time.monotonic() < until:
            time.sleep(_ORDER_STEP_SECONDS)
        time.sleep(_ORDER_STEP_SECONDS)  # The client has read it, but may not have added it to the rest yet.

    def exit(self, code: int) -> NoReturn:
        """End this process with that status, or by the signal that it stands for."""
        _run_exit_handlers()
        self.signals.dismiss_canary()
        number, child = code - 128, self.signals.child
        if self._stands_in_for_child:
            should_die = child is not None and child.status == -number
        else:
            should_die = number == self.signals.received
        if number > 0 and should_die:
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


class EarlyChild:
    """A program that was started before the host was imported, and its output so far.

    Get one from `Caller.start_early`, and hand it to `Processes`.
    """

    def __init__(self, child: Child, argv: Sequence[str], spare_time: SpareTime) -> None:
        self.child = child
        self.argv = list(argv)
        self.output: list[tuple[Stream, bytes]] = []
        """The chunks that have been read, and that nobody has passed on yet."""
        self.is_adopted = False
        """Whether `Processes.run` has taken it over."""
        self._spare_time = spare_time

    def wait_briefly(self, seconds: float, success_bytes: int, failure_bytes: int) -> int | None:
        """Give its status if it ends within `seconds` of its start, and with no more output than its limit.

        A program that has failed behind a filter needs more than passing on, so then there is no status either.
        """
        child, watch, size = self.child, self.child.watch, 0
        until = child.started + seconds
        while (child.status is None or child.pipes) and size <= success_bytes and time.monotonic() < until:
            self._spare_time.use(child)
            chunks = child.read(_STEP_SECONDS, reader=1)
            self.output += chunks
            size += sum(len(data) for _, data in chunks)
            if child.status is not None:  # Pipes that stay open now belong to a background process.
                until = min(until, time.monotonic() + _STEP_SECONDS)
            if watch and watch.holds_too_much:
                break
        if child.status is None or child.pipes or size > (failure_bytes if child.status else success_bytes):
            return None
        if watch and watch.programs:
            return None
        return shell_status(child.status)

    def pass_everything(self, listener: Listener) -> int:
        """Give all of its output to `listener` until it has ended, and return its status."""
        child = self.child

        def pass_on(chunks: list[tuple[Stream, bytes]]) -> None:
            for stream, data in chunks:
                listener(data, stream)
            if child.watch:
                child.watch.drop_output()

        pass_on(self.output)
        while (chunks := child.read(_STEP_SECONDS, reader=1)) or child.status is None:
            pass_on(chunks)
        pass_on(child.read(_STEP_SECONDS))
        return shell_status(child.status)


class _SignalRelay:
    """Passes the signals that we are sent on to our child, exactly once. Those that our caller ignores stay ignored.

    1. A child in our own process group has had any signal that went to the whole group, so only a signal that was
       sent to us alone is relayed. Many programs take a second signal as "abort now".
    2. The kernel does not say which kind a signal was. So an idle shell, the canary, waits in our group: if it dies,
       the signal went to the group. It is then replaced, and a signal that comes meanwhile counts as the group's too.
    3. A child that leads a group of its own gets every signal, since none of ours reaches it otherwise.
    4. The same signal twice in a quarter of a second is one signal: a client may signal our group and our wrapper.
    5. A signal that comes while the child is being started is relayed as soon as there is a child.
    6. With no child to pass it to, a signal raises `Cancelled`. So does a later signal once the child has ended.
    """

    def __init__(self) -> None:
        self.child: Child | None = None
        self.received = 0
        """The last of the relayed signals that we were sent."""
        self._received_at = 0.0
        self._is_starting = False
        self._canary: tuple[int, int, int] | None = None
        """Its process ID, the pipe that keeps it alive, and the pipe that closes when it dies."""
        self._canary_missing_until = 0.0
        for number in _RELAYED:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._on_signal)

    def stop(self) -> None:
        """Let these signals end us again."""
        for number in _RELAYED:
            signal.signal(number, signal.SIG_DFL)

    def follow(self, start: Callable[[], Child]) -> Child:
        """Relay signals to the child that `start` makes."""
        if self.received:
            raise Cancelled
        self._is_starting = True
        try:
            self.child = start()
        finally:
            self._is_starting = False
        if self.received:
            self._relay(self.child, self.received)
        return self.child

    def start_canary(self) -> None:
        """Call this before starting a child that stays in our group."""
        if self._canary:
            return
        (stdin, keep_alive), (death_pipe, stdout) = os.pipe(), os.pipe()
        actions = [(os.POSIX_SPAWN_DUP2, stdin, 0), *((os.POSIX_SPAWN_DUP2, stdout, fd) for fd in (1, 2))]
        try:
            pid = os.posix_spawn("/bin/sh", ["sh", "-c", "trap exit QUIT; read _"], {}, file_actions=actions)
            self._canary = pid, keep_alive, death_pipe
        except OSError:
            os.close(keep_alive)
            os.close(death_pipe)
        os.close(stdin)
        os.close(stdout)

    def dismiss_canary(self) -> None:
        canary, self._canary = self._canary, None
        if canary:
            pid, keep_alive, death_pipe = canary
            os.close(keep_alive)
            os.close(death_pipe)
            os.waitpid(pid, 0)

    def _on_signal(self, number: int, _frame: object) -> None:
        is_soon = time.monotonic() - self._received_at < _DUPLICATE_SECONDS
        if number == self.received and is_soon:
            return
        is_repeated = bool(self.received) and not is_soon
        self.received, self._received_at = number, time.monotonic()
        child = self.child
        if self._is_starting:
            return
        if child is None or (is_repeated and child.status is not None):
            raise Cancelled
        self._relay(child, number)

    def _relay(self, child: Child, number: int) -> None:
        if child.leads_group or not self._went_to_the_group():
            child.send_signal(number)

    def _went_to_the_group(self) -> bool:
        if time.monotonic() <= (earlier := self._canary_missing_until):
            return True
        if self._canary:
            waiting = select.poll()
            waiting.register(self._canary[2], select.POLLIN)
            if waiting.poll(_CANARY_MILLISECONDS):
                self._canary_missing_until = float("inf")
                self.dismiss_canary()
                self.start_canary()
                self._canary_missing_until = time.monotonic() + _CANARY_MILLISECONDS / 1000
        return self._canary_missing_until != earlier  # Another signal's handler may have seen the death first.


def _file_identity(fd: int) -> str:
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
        atexit._run_exitfuncs()  # noqa: SLF001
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
        by_option = "utf8" in sys._xoptions  # pyright: ignore[reportPrivateUsage]  # noqa: SLF001
        is_asked_for = by_option or (os.environ.get("PYTHONUTF8") and not sys.flags.ignore_environment)
        return bool(sys.flags.utf8_mode) and not is_asked_for
    import ctypes

    coerced = ctypes.c_int()
    return ctypes.pythonapi.PyConfig_GetInt(b"coerce_c_locale", ctypes.byref(coerced)) == 0 and coerced.value != 0
