"""The host for async programs."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar, Unpack, final

import anyio
from anyio.abc import TaskStatus
from anyio.from_thread import BlockingPortal
from anyio.to_thread import run_sync

from ..delivery import Budget, Channel, Result
from ..scopes import Cancellation, Cancelled, Processes, Retained, UsageError
from ._embedded import CallOptions, EmbeddedHost
from ._invoke import wind_up_seconds
from ._tools import ToolReply, parse_arguments, reply_to

T = TypeVar("T")


@final
class Host(EmbeddedHost):
    """Runs catalog commands. Plain functions get a thread each; async ones run on the caller's event loop."""

    async def __aenter__(self) -> Self:
        self._threads = anyio.CapacityLimiter(math.inf)
        self._running: dict[Cancellation, threading.Event] = {}
        self._tasks = anyio.create_task_group()
        await self._tasks.__aenter__()
        with anyio.CancelScope(shield=True):
            self._loop: BlockingPortal = await self._tasks.start(_serve_portal)
        self._held = contextlib.ExitStack()
        self._held.enter_context(Processes.lease())
        self._is_open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_open = False
        try:
            for cancellation, done in list(self._running.items()):
                await self._stop(cancellation, done)
            with anyio.CancelScope(shield=True):
                await run_sync(self._dispatcher.close, limiter=self._threads)
        finally:
            self._held.close()
            await self._loop.stop(cancel_remaining=True)
            await self._tasks.__aexit__(None, None, None)

    async def run(self, argv: Sequence[str], **options: Unpack[CallOptions]) -> Result:
        """Run the command that `argv[0]` names. Its failure is a result, not an exception.

        Cancelling the call ends the command's processes before the cancellation goes on.
        """
        return await self._in_thread(*self._job(argv, Channel(), **options))

    async def call_tool(self, name: str, arguments: Mapping[str, Any], **options: Unpack[CallOptions]) -> ToolReply:
        """Run one of `tools()` with the arguments that a model gave. Bad ones get a reply that says why."""
        try:
            args, options["stdin"] = parse_arguments(arguments)
        except UsageError as error:
            return reply_to(error)
        return reply_to(await self._in_thread(*self._job([name, *args], Channel.for_tool(), **options)))

    async def fit(self, text: str | bytes, budget: Budget | None = None, *, scope: Retained | None = None) -> str:
        """`text` if it fits; otherwise an excerpt that ends with the `read` command for the rest.

        Bytes that are not UTF-8 are spelled `\\xNN`. Raises `OffcutError` if no excerpt can be made.
        """
        return await self._in_thread(lambda: self._fit(text, budget, scope), Cancellation())

    async def _in_thread(self, work: Callable[[], T], cancellation: Cancellation) -> T:
        if not self._is_open:
            raise RuntimeError("use the host inside its `async with` block")
        done = self._running[cancellation] = threading.Event()

        def run() -> list[T]:
            try:
                return [work()]
            except Cancelled:
                return []
            finally:
                done.set()

        try:
            results = await run_sync(run, abandon_on_cancel=True, limiter=self._threads)
        except BaseException:
            await self._stop(cancellation, done)
            raise
        finally:
            del self._running[cancellation]
        if not results:
            raise RuntimeError("the call was cancelled because its host was closed")
        return results[0]

    async def _stop(self, cancellation: Cancellation, done: threading.Event) -> None:
        cancellation.cancel()
        with anyio.CancelScope(shield=True):
            started = anyio.current_time()
            while not done.is_set() and anyio.current_time() - started < wind_up_seconds(cancellation):
                await anyio.sleep(0.01)

    def _portal(self) -> BlockingPortal:
        return self._loop


async def _serve_portal(*, task_status: TaskStatus[BlockingPortal]) -> None:
    # Shielded, so that async services close in order even when the host's own task is being cancelled.
    with anyio.CancelScope(shield=True):
        async with BlockingPortal() as portal:
            task_status.started(portal)
            await portal.sleep_until_stopped()
