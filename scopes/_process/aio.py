"""The anyio driver. It waits on descriptors, not through the loop's own subprocess support, which can hang."""

from __future__ import annotations

import os
import selectors
import time
from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream
from anyio.to_thread import run_sync

from .child import read_some
from .invocation import Invocation, ProcessScope
from .spawn import Process

T = TypeVar("T")
_POLL_SECONDS = 0.02


async def start(
    invocation: Invocation, stdin: int | None, env: Mapping[str, str] | None, pty: tuple[int, int] | None = None
) -> Process:
    if invocation.far_side:
        await run_sync(invocation.far_side.check, abandon_on_cancel=True)
    process = Process(ProcessScope.STANDALONE_PROCESS)
    process.start(invocation, stdin=stdin, env=env, pty=pty)  # With no await in it, a cancellation cannot split it.
    return process


async def activity(process: Process, pipes: Collection[int], timeout: float) -> None:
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


async def off_loop(process: Process, work: Callable[[], T]) -> T:
    """Work that blocks only if it has to ask a far side."""
    return await run_sync(work) if process.is_far else work()


async def shut_down(process: Process, grace: float, between: Callable[[], object] = lambda: None) -> None:
    steps = process.shut_down(grace)
    with anyio.CancelScope(shield=True):
        try:
            while (pause := await off_loop(process, lambda: next(steps, None))) is not None:
                between()
                await anyio.sleep(pause)
        except BaseException:  # asyncio's own cancellation passes a shield, and must not leave the child behind.
            for pause in process.shut_down(0):
                time.sleep(pause)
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


class PipeReader(_Pipe, ByteReceiveStream):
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


class PipeWriter(_Pipe, ByteSendStream):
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
