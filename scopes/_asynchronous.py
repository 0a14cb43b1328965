"""Running a program from async code: as a `ProcessHandle` with byte streams, or as shell text through a `Connector`.

Both wait on descriptors, and do not use the event loop's own subprocess support, which can hang.
"""

from __future__ import annotations

import contextlib
import math
import os
import selectors
from collections.abc import AsyncGenerator, Callable, Collection, Mapping, Sequence
from typing import Protocol, Self, TypeVar, final

import anyio
import attrs
from anyio.abc import ByteReceiveStream, ByteSendStream
from anyio.to_thread import run_sync

from .._base.errors import TimedOut, Unsupported
from .._base.text import Stream, to_text
from ._cancellation import ProcessScope
from ._process import terminal
from ._process.child import read_some, shell_status
from ._process.detached import BackgroundPipes
from ._process.invocation import ExitStatus, Invocation
from ._process.spawn import DRAIN_SECONDS, GRACE_SECONDS, Process
from ._runtimes.adapter import NativeRuntime, RuntimeAdapter, invocation_for

_LONGEST_LINE = 1 << 20

T = TypeVar("T")
_POLL_SECONDS = 0.02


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
        process = await _start(invocation, None, whole_env, pty)
        return _Handle(process, os.dup(process.keyboard or 0))
    theirs, ours = os.pipe()
    try:
        return _Handle(await _start(invocation, theirs, whole_env), ours)
    except BaseException:
        os.close(ours)
        raise
    finally:
        os.close(theirs)


@final
@attrs.frozen
class ExecResult:
    """All that shell text wrote, and how it ended. Bytes that are not UTF-8 become surrogate escapes."""

    stdout: str
    stderr: str
    exit_code: int
    """As a shell reports it; 124 after a timeout."""
    timed_out: bool = False


@final
@attrs.frozen
class ExecLine:
    """One line of a command's output."""

    stream: Stream
    text: str
    """With its line end, if it has one. A line of over a MiB comes in parts."""


@final
@attrs.frozen
class ExecExit:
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
        return ExecResult("".join(lines["stdout"]), "".join(lines["stderr"]), ending.exit_code, ending.timed_out)

    async def run_stream(self, command: str) -> AsyncGenerator[ExecLine | ExecExit]:
        """Give lines as they come, and last the exit. Closing the generator early ends the process."""
        process = await _start(self._runtime.build_shell_command(command, self._working_dir), None, None)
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
                await _wait_for_activity(process, child.pipes, until - anyio.current_time())
                take()
                if child.status is None and anyio.current_time() >= until:
                    timed_out = True
                    await _shut_down(process, GRACE_SECONDS, take)
                if running and child.status is not None:
                    until = anyio.current_time() + DRAIN_SECONDS
                    take()  # All that a pipe can hold, before a slow consumer uses up the drain.
                for stream, buffer in pending.items():
                    whole = len(buffer) if len(buffer) > _LONGEST_LINE else buffer.rfind(b"\n") + 1
                    *lines, part = to_text(bytes(buffer[:whole])).split("\n")
                    del buffer[:whole]
                    for text in filter(None, [*(f"{line}\n" for line in lines), part]):
                        yield ExecLine(stream, text)
            BackgroundPipes(child.pipes).discard()
            child.pipes = {}
            code = TimedOut.exit_code if timed_out else shell_status(await _off_loop(process, process.status))
        finally:
            with contextlib.closing(process):
                if child.poll() is None:
                    await _shut_down(process, GRACE_SECONDS, lambda: child.read(0))
        for stream, buffer in pending.items():
            if buffer:
                yield ExecLine(stream, to_text(bytes(buffer)))
        yield ExecExit(code, timed_out)


class _Handle:
    def __init__(self, process: Process, stdin: int) -> None:
        self.is_pty = process.keyboard is not None
        self._process = process
        self._readers = {stream: _PipeReader(fd) for fd, stream in process.child.pipes.items()}
        self._stdin: _PipeWriter | None = _PipeWriter(stdin)
        self._streams = [*self._readers.values(), self._stdin]
        self._status: ExitStatus | None = None
        self._status_lock = anyio.Lock()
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
            await _shut_down(self._process, grace)

    async def wait(self) -> ExitStatus:
        if stdin := self.take_stdin():
            await stdin.aclose()
        while self._process.child.poll() is None:
            await _wait_for_activity(self._process, (), 1)
        async with self._status_lock:
            if self._status is None:
                self._status = ExitStatus.of(await _off_loop(self._process, self._process.status))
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


async def _start(
    invocation: Invocation, stdin: int | None, env: Mapping[str, str] | None, pty: tuple[int, int] | None = None
) -> Process:
    if invocation.far_side:
        await run_sync(invocation.far_side.check, abandon_on_cancel=True)
    process = Process(ProcessScope.STANDALONE_PROCESS)
    process.start(invocation, stdin=stdin, env=env, pty=pty)  # With no await in it, a cancellation cannot split it.
    return process


async def _wait_for_activity(process: Process, pipes: Collection[int], timeout: float) -> None:
    """Return once one of `pipes` can be read, the child may have exited, or the time is up."""
    child = process.child
    exit_fds = [child.exit_fd] if child.status is None and child.exit_fd is not None else []
    # A selector is itself a descriptor, so one task can wait for several, and any number of tasks for the same.
    with (
        selectors.DefaultSelector() as selector,
        anyio.move_on_after(timeout if exit_fds else min(timeout, _POLL_SECONDS)),
    ):
        for fd in (*pipes, *exit_fds):
            selector.register(fd, selectors.EVENT_READ)
        await anyio.wait_readable(selector.fileno())  # pyright: ignore


async def _off_loop(process: Process, work: Callable[[], T]) -> T:
    """Do `work` on a thread if the process has a far side, since only asking that can block."""
    return await run_sync(work) if process.is_far else work()


async def _shut_down(process: Process, grace: float, between: Callable[[], object] = lambda: None) -> None:
    steps = process.shut_down(grace)
    with anyio.CancelScope(shield=True):
        try:
            while (pause := await _off_loop(process, lambda: next(steps, None))) is not None:
                between()
                await anyio.sleep(pause)
        except BaseException:  # asyncio's own cancellation passes a shield, and must not leave the child behind.
            process.end(0)
            raise


class _Pipe:
    def __init__(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self._fd: int | None = fd

    @property
    def fd(self) -> int:
        if self._fd is None:
            raise anyio.ClosedResourceError
        return self._fd

    def close(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None:
            anyio.notify_closing(fd)
            os.close(fd)

    async def aclose(self) -> None:
        self.close()


class _PipeReader(_Pipe, ByteReceiveStream):
    async def receive(self, max_bytes: int = 65536) -> bytes:
        while True:
            await anyio.wait_readable(self.fd)
            try:
                data = read_some(self.fd, max_bytes)
            except BlockingIOError:
                continue
            if not data:
                raise anyio.EndOfStream
            return data


class _PipeWriter(_Pipe, ByteSendStream):
    async def send(self, item: bytes) -> None:
        view = memoryview(item)
        while view:
            await anyio.wait_writable(self.fd)
            try:
                view = view[os.write(self.fd, view) :]
            except BlockingIOError:
                continue
            except OSError as error:
                raise anyio.BrokenResourceError from error
