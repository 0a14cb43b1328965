"""An event loop for synchronous frontends, started only when something is async."""

from __future__ import annotations

import contextlib
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal


class LazyLoop:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held = contextlib.ExitStack()
        self._portal: BlockingPortal | None = None

    def portal(self) -> BlockingPortal:
        with self._lock:
            if self._portal is None:
                from anyio.from_thread import start_blocking_portal

                # asyncio's own loop wakes itself through a socket, which Codex's sandbox forbids.
                self._portal = self._held.enter_context(start_blocking_portal(backend_options={"use_uvloop": True}))
            return self._portal

    def close(self) -> None:
        if self._portal:
            self._portal.call(self._portal.stop, True)
        self._held.close()
        self._portal = None
