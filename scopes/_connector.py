"""Running shell text from async code, all at once or line by line."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import AsyncGenerator
from typing import NamedTuple, Protocol, final

import anyio

from ._process import aio
from ._process.child import shell_status
from ._process.detached import BackgroundPipes
from ._process.spawn import DRAIN_SECONDS, GRACE_SECONDS
from ._runtimes.adapter import NativeRuntime, RuntimeAdapter
from ._streams import Stream

_LONGEST_LINE = 1 << 20


@final
class ExecResult(NamedTuple):
    """All that shell text wrote, and how it ended. Bytes that are not UTF-8 ride as surrogate escapes."""

    stdout: str
    stderr: str
    exit_code: int
    """As a shell reports it; 124 after a timeout."""
    timed_out: bool = False


@final
class ExecLine(NamedTuple):
    """One line of a command's output."""

    stream: Stream
    text: str
    """With its line end, if it has one. A line of over a MiB comes in parts."""


@final
class ExecExit(NamedTuple):
    """The last event of a stream: how the command ended."""

    exit_code: int
    timed_out: bool = False


class Connector(Protocol):
    """Runs shell text from async code."""

    async def run(self, command: str) -> ExecResult:
        """Run the command to its end, and give all of its output."""
        ...

    def run_stream(self, command: str) -> AsyncGenerator[ExecLine | ExecExit]:
        """Lines as they come, and last the exit. Closing the generator early ends the process."""
        ...


@final
class ShellConnector:
    """A `Connector` for a runtime's shell. A timeout kills the command and keeps what it had written."""

    def __init__(
        self,
        working_dir: str | os.PathLike[str] = os.curdir,
        timeout: float | None = None,
        runtime: RuntimeAdapter | None = None,
    ) -> None:
        self._working_dir = working_dir
        self._timeout = math.inf if timeout is None else timeout
        self._runtime = runtime or NativeRuntime()

    async def run(self, command: str) -> ExecResult:
        """Run the command to its end, and give all of its output."""
        lines: dict[str, list[str]] = {"stdout": [], "stderr": []}
        ending = ExecExit(0)
        async with contextlib.aclosing(self.run_stream(command)) as events:
            async for event in events:
                if isinstance(event, ExecLine):
                    lines[event.stream].append(event.text)
                else:
                    ending = event
        return ExecResult("".join(lines["stdout"]), "".join(lines["stderr"]), *ending)

    async def run_stream(self, command: str) -> AsyncGenerator[ExecLine | ExecExit]:
        """Give lines as they come, and last the exit. Closing the generator early ends the process."""
        process = await aio.start(self._runtime.build_shell_command(command, self._working_dir), None, None)
        child, timed_out = process.child, False
        pending: dict[Stream, bytearray] = {"stdout": bytearray(), "stderr": bytearray()}

        def take() -> int:
            chunks = child.read(0)
            for stream, data in chunks:
                pending[stream] += data
            return len(chunks)

        try:
            until = anyio.current_time() + self._timeout
            while child.status is None or (child.pipes and anyio.current_time() < until):
                running = child.status is None
                await aio.activity(process, child.pipes, until - anyio.current_time())
                take()
                if child.status is None and anyio.current_time() >= until:
                    timed_out = True
                    await aio.shut_down(process, GRACE_SECONDS, take)
                if running and child.status is not None:
                    until = anyio.current_time() + DRAIN_SECONDS
                    take()  # All that a pipe can hold, before a slow consumer uses up the drain.
                for stream, buffer in pending.items():
                    whole = len(buffer) if len(buffer) > _LONGEST_LINE else buffer.rfind(b"\n") + 1
                    *lines, part = buffer[:whole].decode(errors="surrogateescape").split("\n")
                    del buffer[:whole]
                    for text in filter(None, [*(f"{line}\n" for line in lines), part]):
                        yield ExecLine(stream, text)
            BackgroundPipes(child.pipes).discard()
            child.pipes = {}
            code = 124 if timed_out else shell_status(await aio.off_loop(process, process.status))
        finally:
            with contextlib.closing(process):
                if child.poll() is None:
                    await aio.shut_down(process, GRACE_SECONDS, lambda: child.read(0))
        for stream, buffer in pending.items():
            if buffer:
                yield ExecLine(stream, buffer.decode(errors="surrogateescape"))
        yield ExecExit(code, timed_out)
