"""Output that reaches someone while the command still runs."""

from __future__ import annotations

import time

from ..._base.frozen import evolve
from ..._base.text import Listener, Stream, escape_controls, to_bytes, to_text
from .budget import Budget
from .channel import StreamFilter

SLOW_SECONDS = 2.0
_SLOW_AT_A_TERMINAL_SECONDS = 0.1
_LIVE_SHARE = 0.1


class Progress:
    """A sink for live output. It does nothing unless the caller listens."""

    def __init__(self, listener: Listener | None = None) -> None:
        self._listener = listener
        self.delivered: list[tuple[Stream, bytes]] = []
        """What the result's reader has been given on the budget, in order."""
        self.size = 0
        """How many bytes have been passed on in all."""

    @staticmethod
    def live(write: Listener, budget: Budget, started: float, *, at_a_terminal: bool = False) -> Progress:
        """A sink whose reader is the result's reader, so that it writes late, little, and on the budget.

        `started` is when the call began, on the `time.monotonic` clock. With `at_a_terminal`, a person is watching,
        who gets all output as it comes, outside the budget.
        """
        return WatchedProgress(write, budget, started) if at_a_terminal else LiveProgress(write, budget, started)

    def __call__(self, data: bytes | str, stream: Stream = "stderr") -> None:
        """Pass on a chunk of live output."""
        if self._listener:
            self.size += len(data := to_bytes(data))
            self._listener(data, stream)

    def remaining(self, budget: Budget) -> Budget:
        """What is left of `budget` for the result."""
        return budget


class WatchedProgress(Progress):
    """Writes everything, once the call has taken long enough for a person to notice."""

    def __init__(self, write: Listener, budget: Budget, started: float) -> None:
        super().__init__(write)
        self._filter = StreamFilter(budget.channel) if budget.channel.line_filter else None
        self._due = started + _SLOW_AT_A_TERMINAL_SECONDS

    def __call__(self, data: bytes | str, stream: Stream = "stderr") -> None:
        if self.is_due:
            super().__call__(self._filter.next(to_text(data), stream) if self._filter else data, stream)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due


class LiveProgress(Progress):
    """Writes nothing before the call has turned slow, and no more than a tenth of the budget."""

    def __init__(self, write: Listener, budget: Budget, started: float) -> None:
        super().__init__(write)
        self.allowance = budget.tokens * _LIVE_SHARE
        """What may be written in all, in the units of `Budget.cost`."""
        self.written = ""
        """What has been written on the budget, of both streams."""
        self._budget = budget
        self._started = started
        self._is_waived = False

    def __call__(self, data: bytes | str, stream: Stream = "stderr") -> None:
        """Write the whole lines of a module's own progress that fit, without terminal codes."""
        if not self.is_due or self.left < 1:
            return
        from .terminal import clean_terminal  # Not at the top: a fast call would pay for it.

        text = to_text(data[: self._budget.bytes])
        if len(text) < len(to_text(data)) or self._budget.channel.line_filter:  # A filter must see whole lines.
            text = text[: text.rfind("\n") + 1]
        text = escape_controls(self._budget.channel.filtered(clean_terminal(text, keep_stamps=True)))
        fitting = self._budget.prefix(text, self.left)
        self.write(text if fitting == text else fitting[: fitting.rfind("\n") + 1], stream)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def is_due(self) -> bool:
        return self.elapsed >= SLOW_SECONDS

    @property
    def left(self) -> float:
        """What is left of the allowance."""
        return self.allowance - self._budget.cost(self.written)

    def write(self, text: str, stream: Stream) -> None:
        """Write `text`, which the caller has filtered and found to fit."""
        self.written += text
        if text:
            self.delivered.append((stream, to_bytes(text)))
            super().__call__(text, stream)

    def announce(self, line: str) -> None:
        """Write a line of our own."""
        self.write(line if self.written[-1:] in ("", "\n") else f"\n{line}", "stderr")

    def pass_on(self, data: bytes, stream: Stream) -> None:
        """Write `data` outside the budget."""
        super().__call__(data, stream)

    def waive(self) -> None:
        """Stop charging the result for what has been written."""
        self._is_waived = True

    def remaining(self, budget: Budget) -> Budget:
        if self._is_waived:
            return evolve(budget, spent="")
        return evolve(budget, spent=self.written) if self.written else budget
