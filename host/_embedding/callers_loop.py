"""The way from a call's thread back to the event loop of the host's owner."""

import threading

import anyio
from anyio import from_thread
from anyio.lowlevel import current_token


class CallersLoop:
    """A portal in a task of its own, outside the opener's cancel scopes, so that any task can close it."""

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
