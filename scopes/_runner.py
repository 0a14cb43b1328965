"""Running a program to its end, without an event loop."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, final

from ._cancellation import Cancellation
from ._process.blocking import drive
from ._process.detached import BackgroundPipes
from ._process.scope import ProcessScope
from ._process.spawn import Process
from ._runtimes.adapter import NativeRuntime, RuntimeAdapter, invocation_for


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
