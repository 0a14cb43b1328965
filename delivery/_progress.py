"""Output that reaches someone while the command still runs."""

from __future__ import annotations

import time

import attrs

from ..scopes import Listener, Stream
from ._budget import Budget
from ._text import to_bytes, to_text

SLOW_SECONDS = 2.0
_SLOW_AT_A_TERMINAL_SECONDS = 0.1


class Progress:
    """A sink for live output. It does nothing unless the caller listens."""

    def __init__(self, listener: Listener | None = None) -> None:
        self._listener = listener

    @staticmethod
    def live(write: Listener, budget: Budget, started: float, *, at_a_terminal: bool = False) -> Progress:
        """For hosts: a sink whose reader is the result's reader, so that it writes late, little, and on the budget.

        `started` is when the call began, on the `time.monotonic` clock.
        """
        return LiveProgress(write, budget, started + (_SLOW_AT_A_TERMINAL_SECONDS if at_a_terminal else SLOW_SECONDS))

    def __call__(self, data: bytes | str, stream: Stream = "stderr") -> None:
        """Pass on a chunk of live output."""
        if self._listener:
            self._listener(to_bytes(data), stream)

    def remaining(self, budget: Budget) -> Budget:
        """What is left of `budget` for the result."""
        return budget


class LiveProgress(Progress):
    """Writes nothing before it is `due`, and no more than a third of the budget."""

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
        budget, filtered = self._budget, self._budget.channel.filtered
        text = to_text(data[: budget.bytes].partition(b"\0")[0])
        taken = budget.prefix(text, budget.tokens / 3 - budget.cost(to_text(self._written)), filtered)
        if len(to_bytes(taken)) < len(data) or budget.channel.line_filter:  # A filter must see whole lines.
            taken = taken[: taken.rfind("\n") + 1]
        self._write(to_bytes(filtered(taken)), stream)
        return len(to_bytes(taken))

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
