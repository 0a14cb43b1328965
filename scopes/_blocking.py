"""Running a program to its end, without an event loop.

`Processes` serves commands and streams their output. `ProcessRunner` collects the output. Both call `drive`, the loop
that pumps a child's pipes.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import shlex
import stat
import sys
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import BinaryIO, Protocol, final

from .._base.constants import DEFAULT_SIZE
from .._base.errors import TimedOut
from .._base.frozen import Frozen
from .._base.quick_typing import NamedTuple
from .._base.text import Listener, Stream
from ._cancellation import Cancellation, ProcessScope
from ._process.caller import Caller, EarlyChild
from ._process.child import shell_argv
from ._process.detached import BackgroundPipes
from ._process.guardian import guardian
from ._process.invocation import ExitStatus, signed_status
from ._process.spawn import DRAIN_SECONDS, Process
from ._process.terminal import Responder, TerminalLoan, type_if_read, type_in
from ._process.watch import ShellWatch
from ._runtimes.adapter import NativeRuntime, RuntimeAdapter, invocation_for

_TICK_SECONDS = 0.05
_USUAL_PIPE_BYTES = 1 << 16
_WIDE_PIPE_BYTES = 1 << 20


class ProcessRequest(Protocol):
    """What a program takes from the call that runs it. A catalog `Request` is one."""

    @property
    def stdin(self) -> BinaryIO:
        """A real file, which the program inherits."""
        ...

    @property
    def cwd(self) -> str | os.PathLike[str]:
        """The folder in which the program starts."""
        ...

    @property
    def env(self) -> Mapping[str, str]:
        """The program's whole environment."""
        ...

    @property
    def process_scope(self) -> ProcessScope:
        """Which processes a timeout or cancellation may end."""
        ...

    @property
    def cancellation(self) -> Cancellation:
        """Says when the program must be ended."""
        ...


@final
class Ending(Frozen):
    """How a program ended, and what it left behind."""

    status: ExitStatus
    timed_out: bool
    open_pipes: dict[int, Stream]
    """Descriptors that a background process still writes to. The receiver must drain and close them."""

    @property
    def exit_code(self) -> int:
        """The status as a shell reports it, or 124 after a timeout."""
        return TimedOut.exit_code if self.timed_out else self.status.shell_code


@final
class Processes:
    """Runs a program in the host's runtime, with a request's stdin, folder, environment and deadline."""

    def __init__(self, runtime: RuntimeAdapter, caller: Caller | None = None, early: EarlyChild | None = None) -> None:
        """With a `caller`, programs share its terminal and signals. The first `run` continues `early`, if given."""
        self._runtime = runtime
        self._caller = caller
        self._early = early
        self._is_native = isinstance(runtime, NativeRuntime)  # No other runtime's shell is sure to reach our pipes.

    @staticmethod
    def lease() -> contextlib.AbstractContextManager[None]:
        """Hold this around many runs, so that they share the helper process that ends them if we are killed."""
        return guardian.lease()

    @staticmethod
    @contextlib.contextmanager
    def removing_if_killed(folder: str) -> Generator[None]:
        """Have `folder` deleted, with all that it holds, if this process dies inside the block."""
        with guardian.lease(), guardian.order(f"rm -rf -- {shlex.quote(folder)}"):
            yield

    def run(
        self,
        command: Sequence[str] | str,
        request: ProcessRequest,
        sink: Listener,
        *,
        tick: Callable[[], None] | None = None,
        merge: bool = False,
        pty: bool = False,
        follow: Callable[[ShellWatch], None] | None = None,
    ) -> Ending:
        """Run an exact argv, or a `str` as shell text, and pass each chunk of output to `sink`.

        Blocks until the program has ended. On a timeout or cancellation it is ended as far as the request's
        process scope allows; cancellation then raises `Cancelled`. Give `capture.follow` as `follow`, and the capture
        learns which command of the shell text has printed what, and what its filters have hidden.
        """
        caller = self._caller
        process = Process(request.process_scope, is_embedded=caller is None)
        watches = follow is not None and isinstance(command, str) and not pty
        start = functools.partial(self._start, process, command, request, pty=pty, watches=watches)

        def tell_of_the_shell() -> None:
            if watch := process.child.watch:
                (follow or ShellWatch.drop_output)(watch)

        def on_any_tick() -> None:
            tell_of_the_shell()
            if tick:
                tick()

        if caller is None:
            start(merge=merge)
            ending = drive(process, answering_queries(process, sink), request.cancellation, on_any_tick)
            tell_of_the_shell()
            return ending

        if self._early and not self._early.is_adopted:
            _adopt(process, self._early, command, sink)
        else:
            if request.process_scope is not ProcessScope.STANDALONE_PROCESS:
                caller.signals.start_canary()
            caller.signals.follow(lambda: start(merge=merge or caller.merged).child)
        child = process.child
        loan = TerminalLoan(child)

        def on_tick() -> None:
            if child.leads_group:
                loan.lend_if_wanted()
            # A relayed signal reaches neither a far side nor the descendants that a dedicated worker answers for.
            dedicated = process.scope is ProcessScope.DEDICATED_HOST_PROCESS
            if caller.received_signal and (process.is_far or (dedicated and child.status is not None)):
                process.end()
            on_any_tick()
            caller.spare_time.use(child)

        try:
            ending = drive(process, answering_queries(process, sink), request.cancellation, on_tick, reader=1)
        finally:
            loan.take_back()
        tell_of_the_shell()
        return ending

    def _start(
        self,
        process: Process,
        command: Sequence[str] | str,
        request: ProcessRequest,
        *,
        merge: bool,
        pty: bool,
        watches: bool,
    ) -> Process:
        request.cancellation.raise_if_cancelled()
        invocation, _ = invocation_for(self._runtime, command, request.cwd, None, pty)
        if invocation.far_side:
            invocation.far_side.check()
        # Input that the caller gave stays exact. Otherwise the child reads its terminal.
        reads_terminal = pty and (invocation.far_side or stat.S_ISCHR(os.fstat(request.stdin.fileno()).st_mode))
        process.start(
            invocation,
            stdin=None if reads_terminal else request.stdin.fileno(),
            # Passing our own environment explicitly costs a tenth of a short command.
            env=None if request.env is os.environ else request.env,
            merge=merge,
            pty=DEFAULT_SIZE if pty else None,
            inherit=self._caller is not None,
            before_exec=self._caller.before_exec if self._caller else None,
            watch=ShellWatch.of(invocation.argv, request.env) if watches and self._is_native else None,
        )
        if reads_terminal and process.keyboard is not None:
            type_in(request.stdin.fileno(), process.keyboard, process.child)
        return process


@final
class CommandOutput(NamedTuple):
    """All that a program wrote, and how it ended."""

    status: int
    """-N for death by signal N."""
    stdout: bytes
    stderr: bytes


class Runner(Protocol):
    """Runs a program to its end, and blocks meanwhile."""

    def run(
        self,
        program: str,
        args: Sequence[str] = (),
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> CommandOutput:
        """Run a program with an empty stdin, and with `env` laid over ours. Raises `SpawnError`."""
        ...


@final
class ProcessRunner:
    """A `Runner` that holds all the output in memory, and so is for programs that say little."""

    def __init__(self, runtime: RuntimeAdapter | None = None) -> None:
        self._runtime = runtime or NativeRuntime()

    def run(
        self,
        program: str,
        args: Sequence[str] = (),
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> CommandOutput:
        """Run a program in this runner's runtime, as `Runner.run` describes."""
        invocation, whole_env = invocation_for(self._runtime, [program, *args], cwd or os.curdir, env, pty=False)
        if invocation.far_side:
            invocation.far_side.check()
        process = Process(ProcessScope.STANDALONE_PROCESS)
        process.start(invocation, stdin=None, env=whole_env)
        output = {"stdout": bytearray(), "stderr": bytearray()}
        ending = drive(process, lambda data, stream: output[stream].extend(data), Cancellation())
        BackgroundPipes(ending.open_pipes).discard()
        return CommandOutput(signed_status(ending.status), bytes(output["stdout"]), bytes(output["stderr"]))


def drive(
    process: Process,
    sink: Listener,
    cancellation: Cancellation,
    tick: Callable[[], None] | None = None,
    reader: int | None = None,
) -> Ending:
    """Pump output until the child has exited and a short drain is over. The child never outlives an error.

    `tick` runs at least 20 times a second. A closed `reader` or a sink's `BrokenPipeError` closes the
    child's stdout.
    """
    child = process.child
    widened = False

    def pump(timeout: float) -> int:
        nonlocal widened
        chunks = child.read(timeout, reader)
        for stream, data in chunks:
            try:
                sink(data, stream)
            except BrokenPipeError:
                child.close_stdout()
            if len(data) >= _USUAL_PIPE_BYTES and not widened:
                widened = True
                _keep_freed_memory()
                for fd in child.pipes:
                    _widen(fd)
        return sum(len(data) for _, data in chunks)

    with contextlib.closing(process):
        try:
            while child.status is None and not cancellation.should_stop():
                pump(min(_TICK_SECONDS, cancellation.remaining or _TICK_SECONDS))
                if tick:
                    tick()
            if stopped := child.poll() is None:
                for pause in process.shut_down():
                    pump(pause)
            _drain(process, pump)
        except BaseException:
            child.close_stdout()
            for pause in process.shut_down():
                child.read(pause)
            raise
        cancellation.raise_if_cancelled()
        status = ExitStatus.of(process.status())
        open_pipes, child.pipes = child.pipes, {}
        return Ending(status, stopped, open_pipes)


def answering_queries(process: Process, sink: Listener) -> Listener:
    """Wrap `sink` so that the child's queries to its terminal are answered, if it has a terminal."""
    if process.keyboard is None:
        return sink
    responder = Responder()

    def answer_and_pass_on(data: bytes, stream: Stream) -> None:
        if (answers := responder.answers(data)) and process.keyboard is not None:
            type_if_read(process.keyboard, answers)
        sink(data, stream)

    return answer_and_pass_on


def _drain(process: Process, pump: Callable[[float], int]) -> None:
    # What the child wrote before it exited is read in full, however slow the sink is.
    until, allowance = time.monotonic() + DRAIN_SECONDS, 2 * _WIDE_PIPE_BYTES
    while process.child.pipes:
        left = until - time.monotonic()
        taken = pump(left)
        allowance -= taken
        if left <= 0 and (allowance <= 0 or not taken):
            return


def _adopt(process: Process, early: EarlyChild, command: Sequence[str] | str, sink: Listener) -> None:
    if early.argv != (shell_argv(command) if isinstance(command, str) else list(command)):
        raise ValueError(f"the child that was started early is {early.argv!r:.80}, not {command!r:.80}")
    early.is_adopted = True
    process.adopt(early.child)
    # Each stream's backlog in one piece, so that the sink does not take its beginning for the latest news.
    backlogs: dict[Stream, bytearray] = {}
    for stream, data in early.output:
        backlogs.setdefault(stream, bytearray()).extend(data)
    for stream, backlog in backlogs.items():
        sink(bytes(backlog), stream)


def _widen(pipe: int) -> None:
    """Enlarge a pipe, to let a fast writer run ahead while we scan and store what it wrote before."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _WIDE_PIPE_BYTES)


def _keep_freed_memory() -> None:
    """Keep glibc from returning each chunk's memory to the kernel, since page faults can then double a flood's time.

    It holds on to twice the largest block that has been freed. This one is never touched, and so costs nothing.
    """
    bytes(8 * _WIDE_PIPE_BYTES)
