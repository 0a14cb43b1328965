"""The blocking driver: run a child to its end, passing its output to a sink."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol, final

from .._base.text import Listener, Stream
from ._cancellation import Cancellation
from ._process.detached import BackgroundPipes
from ._process.invocation import ExitStatus, ProcessScope
from ._process.spawn import DRAIN_SECONDS, Process
from ._process.terminal import type_if_read, widen
from ._runtimes.adapter import NativeRuntime, RuntimeAdapter, invocation_for

# FOLDED: The blocking driver: run a child to its end, passing its output to a sink.

_TICK_SECONDS = 0.05
_USUAL_CAPACITY = 1 << 16
_PIPE_CAPACITY = 1 << 20


class Ending(NamedTuple):
    """How a program ended, and what it left behind."""

    status: ExitStatus
    timed_out: bool
    open_pipes: dict[int, Stream]
    """Descriptors that a background process still writes to. The receiver must drain and close them."""

    @property
    def exit_code(self) -> int:
        """The status as a shell reports it, or 124 after a timeout."""
        return 124 if self.timed_out else self.status.shell_code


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
            if len(data) >= _USUAL_CAPACITY and not widened:
                widened = True
                for fd in child.pipes:
                    widen(fd)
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


def answering(process: Process, sink: Listener) -> Listener:
    """`sink`, after the answers that a terminal would give to the child's queries, if the child has one."""
    if process.keyboard is None:
        return sink
    from ._screen.queries import Responder  # Not at the top: a child without a terminal would pay for it.

    responder = Responder()

    def answer_and_pass_on(data: bytes, stream: Stream) -> None:
        if (answers := responder.answers(data)) and process.keyboard is not None:
            type_if_read(process.keyboard, answers)
        sink(data, stream)

    return answer_and_pass_on


def _drain(process: Process, pump: Callable[[float], int]) -> None:
    # What the child wrote before it exited is read in full, however slow the sink is.
    until, owed = time.monotonic() + DRAIN_SECONDS, 2 * _PIPE_CAPACITY
    while process.child.pipes:
        left = until - time.monotonic()
        taken = pump(left)
        owed -= taken
        if left <= 0 and (owed <= 0 or not taken):
            return


# FOLDED: Running a program to its end, without an event loop.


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
        status = -ending.status.signal if ending.status.signal else ending.status.shell_code
        return CommandOutput(status, bytes(output["stdout"]), bytes(output["stderr"]))
