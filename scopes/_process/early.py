"""A child that was started before the code that will look after it was imported. A leaf, like `child`."""

from __future__ import annotations

import time

from .child import shell_status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._streams import Listener, Stream
    from .child import Child

_STEP_SECONDS = 0.02


class EarlyChild:
    """A running program and its output so far. Get one from `Caller.start_early`, and hand it to `Processes`."""

    def __init__(self, child: Child, argv: Sequence[str]) -> None:
        self.child = child
        self.argv = list(argv)
        self.output: list[tuple[Stream, bytes]] = []
        """The chunks that have been read, and that nobody has passed on yet."""
        self.is_adopted = False
        """Whether `Processes.run` has taken it over."""

    def wait_briefly(self, seconds: float, success_bytes: int, failure_bytes: int) -> int | None:
        """Give its status if it ends within `seconds` of its start, and with no more output than its limit."""
        child, size = self.child, 0
        until = child.started + seconds
        while (child.status is None or child.pipes) and size <= success_bytes and time.monotonic() < until:
            chunks = child.read(_STEP_SECONDS, reader=1)
            self.output += chunks
            size += sum(len(data) for _, data in chunks)
            if child.status is not None:  # Pipes that stay open now belong to a background process.
                until = min(until, time.monotonic() + _STEP_SECONDS)
        if child.status is None or child.pipes or size > (failure_bytes if child.status else success_bytes):
            return None
        return shell_status(child.status)

    def pass_everything(self, listener: Listener) -> int:
        """Give all of its output to `listener` until it has ended, and return its status."""
        child = self.child

        def pass_on(chunks: list[tuple[Stream, bytes]]) -> None:
            for stream, data in chunks:
                listener(data, stream)

        pass_on(self.output)
        while (chunks := child.read(_STEP_SECONDS, reader=1)) or child.status is None:
            pass_on(chunks)
        pass_on(child.read(_STEP_SECONDS))
        return shell_status(child.status)
