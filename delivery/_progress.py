"""Output that reaches someone while the command still runs."""

from __future__ import annotations

import time
from collections.abc import Callable

import attrs

from ._budget import Budget
from ._text import Stream, to_bytes, to_text

Listener = Callable[[bytes, Stream], None]

SLOW_SECONDS = 2.0


class Progress:
    """A sink for live output. It does nothing unless the caller listens."""

    def __init__(self, listener: Listener | None = None) -> None:
        self._listener = listener

    def __call__(self, data: bytes | str, stream: Stream = "stderr") -> None:
        if self._listener:
            self._listener(to_bytes(data), stream)

    def remaining(self, budget: Budget) -> Budget:
        """What is left of `budget` for the result."""
        return budget


class LiveProgress(Progress):
    """The CLI's sink. Its reader is the result's reader, so it writes late, little, and on the budget."""

    def __init__(self, write: Listener, budget: Budget, due: float) -> None:
        super().__init__(write)
        self._budget = budget
        self._due = due
        self._written = b""

    def __call__(self, data: bytes | str, stream: Stream = "stderr") -> None:
        if self.is_due:
            self.offer(to_bytes(data), stream)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def offer(self, data: bytes, stream: Stream) -> int:
        """Write all of `data`, or the whole lines of it that fit a third of the budget. Returns the count."""
        budget = self._budget
        text = to_text(data[: budget.bytes].partition(b"\0")[0])
        taken = to_bytes(budget.prefix(text, budget.tokens / 3 - budget.cost(to_text(self._written))))
        if len(taken) < len(data):
            taken = taken[: taken.rfind(b"\n") + 1]
        self._write(taken, stream)
        return len(taken)

    def pass_on(self, data: bytes, stream: Stream) -> None:
        """Write `data` outside the budget."""
        super().__call__(data, stream)

    def announce(self, line: str) -> bool:
        """Write a line of our own, if that leaves room for the final notice."""
        line = f"{line}\n" if self._written[-1:] in (b"", b"\n") else f"\n{line}\n"
        budget = self.remaining(self._budget)
        affordable = budget.room(line) >= max(budget.tokens / 3, 1.5 * budget.failure_room)
        if affordable:
            self._write(to_bytes(line), "stderr")
        return affordable

    def remaining(self, budget: Budget) -> Budget:
        return attrs.evolve(budget, spent=to_text(self._written)) if self._written else budget

    def _write(self, data: bytes, stream: Stream) -> None:
        self._written += data
        if data:
            super().__call__(data, stream)
