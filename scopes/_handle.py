"""A running process for async code, the same wherever it runs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Protocol, Self

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream
from anyio.to_thread import run_sync

from ._errors import Unsupported
from ._process import aio, terminal
from ._process.invocation import ExitStatus
from ._process.spawn import GRACE_SECONDS, Process
from ._runtimes.adapter import NativeRuntime, RuntimeAdapter, invocation_for


class ProcessHandle(Protocol):
    """A running process, from `open_process`.

    Each stream can be taken once, and is `None` after that. A child blocks while its output is not read. Leaving
    `async with` kills the process if it still runs, and closes the streams.
    """

    @property
    def is_pty(self) -> bool:
        """Whether it has a terminal. If so, all output comes on stdout."""
        ...

    def take_stdout(self) -> ByteReceiveStream | None:
        """Take the stream of its stdout."""
        ...

    def take_stderr(self) -> ByteReceiveStream | None:
        """Take the stream of its stderr."""
        ...

    def take_stdin(self) -> ByteSendStream | None:
        """Take the stream to its stdin. Closing that gives it an end of file."""
        ...

    def resize_pty(self, cols: int, rows: int) -> None:
        """Change the size of its terminal. Raises `Unsupported` if it has none."""
        ...

    async def kill(self, grace: float = GRACE_SECONDS) -> None:
        """TERM, then KILL after `grace` seconds. Returns when the process has ended."""
        ...

    async def wait(self) -> ExitStatus:
        """Wait for its end. That is repeatable, and safe to cancel. A stdin that nobody took is closed first."""
        ...

    async def aclose(self) -> None:
        """Close the streams, and kill the process if it still runs."""
        ...

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *_: object) -> None: ...


async def open_process(
    command: Sequence[str] | str,
    *,
    runtime: RuntimeAdapter | None = None,
    cwd: str | os.PathLike[str] = os.curdir,
    env: Mapping[str, str] | None = None,
    pty: tuple[int, int] | None = None,
) -> ProcessHandle:
    """Start an exact argv, or a `str` as shell text. `env` is laid over the inherited one; `pty` is (cols, rows)."""
    # On a thread, since a runtime may have to ask its engine.
    invocation, whole_env = await run_sync(
        invocation_for, runtime or NativeRuntime(), command, cwd, env, pty is not None
    )
    if pty:
        process = await aio.start(invocation, None, whole_env, pty)
        return _Handle(process, os.dup(process.keyboard or 0))
    theirs, ours = os.pipe()
    try:
        return _Handle(await aio.start(invocation, theirs, whole_env), ours)
    except BaseException:
        os.close(ours)
        raise
    finally:
        os.close(theirs)


class _Handle:
    def __init__(self, process: Process, stdin: int) -> None:
        self.is_pty = process.keyboard is not None
        self._process = process
        self._readers = {stream: aio.PipeReader(fd) for fd, stream in process.child.pipes.items()}
        self._stdin: aio.PipeWriter | None = aio.PipeWriter(stdin)
        self._streams = [*self._readers.values(), self._stdin]
        self._status: ExitStatus | None = None
        self._asking = anyio.Lock()
        process.child.pipes = {}

    def take_stdout(self) -> ByteReceiveStream | None:
        return self._readers.pop("stdout", None)

    def take_stderr(self) -> ByteReceiveStream | None:
        return self._readers.pop("stderr", None)

    def take_stdin(self) -> ByteSendStream | None:
        stdin, self._stdin = self._stdin, None
        return stdin

    def resize_pty(self, cols: int, rows: int) -> None:
        if self._process.keyboard is None:
            raise Unsupported("this process", "resize its terminal", "it has none, or is closed")
        terminal.resize(self._process.keyboard, cols, rows)

    async def kill(self, grace: float = GRACE_SECONDS) -> None:
        if self._process.child.poll() is None:
            await aio.shut_down(self._process, grace)

    async def wait(self) -> ExitStatus:
        if stdin := self.take_stdin():
            await stdin.aclose()
        while self._process.child.poll() is None:
            await aio.activity(self._process, (), 1)
        async with self._asking:
            if self._status is None:
                self._status = ExitStatus.of(await aio.off_loop(self._process, self._process.status))
        return self._status

    async def aclose(self) -> None:
        for stream in self._streams:  # First, or a child that is blocked on a full pipe could not clean up.
            stream.close()
        try:
            await self.kill()
        finally:
            self._process.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
