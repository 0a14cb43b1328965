"""Showing all output as it comes, to a person at a terminal."""

import time

from ...scopes import Stream
from .._budget import Budget
from .._progress import WatchedProgress
from .._store.spool import Spool

_HEAD_START_SECONDS = 0.1
"""A command may only have been waiting for us to read its output. If it then ends at once, it gets an excerpt."""


class Mirror:
    def __init__(self, progress: WatchedProgress, budget: Budget) -> None:
        self.passed: dict[Stream, int] = {"stdout": 0, "stderr": 0}
        """Bytes of each stream that the reader has seen."""
        self._progress = progress
        self._needs_whole_lines = budget.channel.line_filter is not None
        self._due = time.monotonic() + _HEAD_START_SECONDS
        self._queue: list[tuple[Stream, bytes]] = []
        self._unfinished: dict[Stream, bytes] = {"stdout": b"", "stderr": b""}

    def feed(self, data: bytes, stream: Stream) -> None:
        if self._needs_whole_lines:
            lines, newline, self._unfinished[stream] = (self._unfinished[stream] + data).rpartition(b"\n")
            data = lines + newline
        self._queue.append((stream, data))

    def pulse(self, spool: Spool) -> None:
        """Show what has come, if it is time."""
        if self._progress.is_due and time.monotonic() >= self._due:
            self._show_queue()

    def finish(self) -> None:
        """A reader who has seen any of the output is shown the rest."""
        if any(self.passed.values()):
            self._queue += self._unfinished.items()
            self._show_queue()

    def _show_queue(self) -> None:
        for stream, data in self._queue:
            self._progress(data, stream)
            self.passed[stream] += len(data)
        self._queue.clear()
