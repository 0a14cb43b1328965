"""The host for async programs."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, Self, Unpack, final

import anyio
from anyio import from_thread
from anyio.from_thread import BlockingPortal
from anyio.lowlevel import current_token
from anyio.to_thread import run_sync

from ..._base.errors import Cancelled
from ...delivery._values.budget import Budget
from ...delivery._values.output import Output, Result
from ...delivery._views.style import Style
from ...scopes._blocking import Processes
from ...scopes._cancellation import Cancellation
from ...scopes._retained import Retained
from .._core.invoke import wind_up_seconds
from .._core.prepare import Call
from .._core.tools import ToolReply, reply_to
from .base import CallOptions, EmbeddedHost, fitted_reply


@final
class Host(EmbeddedHost):
    """Runs catalog commands. Plain functions get a thread each; async ones run on the caller's event loop.

    One task may enter it and another leave it.
    """

    async def __aenter__(self) -> Self:
        self._threads = anyio.CapacityLimiter(math.inf)
        self._running: dict[Cancellation, threading.Event] = {}
        self._loop = CallersLoop()
        await self._loop.open()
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
            await self._loop.close()

    async def run(self, argv: Sequence[str], **options: Unpack[CallOptions]) -> Result:
        """Run the command that `argv[0]` names. Its failure is a result, not an exception.

        Cancelling the call ends the command's processes before the cancellation goes on.
        """
        return await self._in_thread(self._prepare_run(argv, options), options.get("stdin", b""))

    async def call_tool(self, name: str, arguments: Mapping[str, Any], **options: Unpack[CallOptions]) -> ToolReply:
        """Run one of `tools()`, typed or not, with a model's arguments. Bad ones get a reply with the cause."""
        return reply_to(await self._in_thread(self._prepare_tool(name, arguments, options)))

    async def fit(
        self,
        text: str | bytes,
        budget: Budget | None = None,
        *,
        scope: Retained | None = None,
        command: str = "",
        status: int | None = None,
        intent: str = "",
    ) -> str:
        """Give `text` if it fits, or else an excerpt that ends with the `read` command for the rest.

        `command` and `status` say what printed the text, and `intent` what the reader is looking for.
        Bytes that are not UTF-8 are spelled `\\xNN`. Raises `OffcutError` if no excerpt can be made.
        """
        output = Output(text, exit_code=status or 0)
        return (await self.fit_output(output, budget, scope=scope, command=command, intent=intent)).text

    async def fit_output(
        self,
        output: Output,
        budget: Budget | None = None,
        *,
        scope: Retained | None = None,
        command: str = "",
        intent: str = "",
    ) -> ToolReply:
        """Do as `fit` does for an `Output`, which may say its kind, and give the references beside the text."""
        return fitted_reply(
            await self._in_thread(self._prepare_fit(output, budget, scope, Style(intent=intent, command=command)))
        )

    async def _in_thread(self, call: Call, stdin: bytes | str | BinaryIO = b"") -> Result:
        if not self._is_open:
            raise RuntimeError("use the host inside its `async with` block")
        cancellation = call.cancellation
        done = self._running[cancellation] = threading.Event()

        def run() -> list[Result]:
            try:
                return [self._complete(call, stdin)]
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
        return self._loop.portal


class CallersLoop:
    """The way from a call's thread back to the owner's event loop.

    Its portal has a task of its own, outside the opener's cancel scopes, so that any task can close it.
    """

    portal: from_thread.BlockingPortal

    async def open(self) -> None:
        self._has_started, self._has_stopped = anyio.Event(), anyio.Event()
        # anyio starts a task without a parent only on behalf of another thread.
        arguments = {"token": current_token()}
        threading.Thread(
            target=from_thread.run, args=[self._serve], kwargs=arguments, name="offcut-portal", daemon=True
        ).start()
        with anyio.CancelScope(shield=True):
            await self._has_started.wait()

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            if not self._has_stopped.is_set():
                await self.portal.stop(cancel_remaining=True)
            await self._has_stopped.wait()

    async def _serve(self) -> None:
        try:
            async with from_thread.BlockingPortal() as self.portal:
                self._has_started.set()
                await self.portal.sleep_until_stopped()
        except anyio.get_cancelled_exc_class():
            pass  # The loop is ending with the host still open, and the thread has nobody to tell.
        finally:
            self._has_stopped.set()
