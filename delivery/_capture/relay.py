"""What a reader who is no person gets of a slow command before its end.

A few plain lines pass on as they are, so that a command with little to say gains nothing of ours. From the first line
that does not, all is kept for the result and status lines take over. They can never land inside a traceback, since a
line that reads like an error is among those that do not pass.
"""

import time

from ...scopes import Stream
from .._budget import Budget
from .._progress import LiveProgress
from .._store.spool import Spool
from .._text import STREAMS, escape_controls, to_text
from .recent import Recent, likely_errors
from .status import StatusLines

_BEGINNING_SHARE = 0.3
_LOOK_SECONDS = 0.25
_UNFINISHED_SECONDS = 0.5
"""How long a line is given to end before it is taken for a prompt or a progress display."""


class Relay:
    def __init__(self, progress: LiveProgress, budget: Budget, passes_beginning: bool) -> None:
        self.passed: dict[Stream, int] = {"stdout": 0, "stderr": 0}
        """Bytes of each stream that the reader has seen, which are whole lines."""
        self._progress = progress
        self._budget = budget
        self._recent = Recent(budget.channel)
        self._status = StatusLines(progress, budget, self._recent)
        self._beginning: dict[Stream, bytes] | None = dict.fromkeys(STREAMS, b"") if passes_beginning else None
        """What may still pass on; `None` once anything could not."""
        self._written_at = self._waiting_since = self._next_look = 0.0

    def feed(self, data: bytes, stream: Stream) -> None:
        self._recent.feed(data, stream)
        self._written_at = time.monotonic()
        if self._beginning is None:
            return
        if not any(self._beginning.values()):
            self._waiting_since = self._written_at
        self._beginning[stream] += data[: self._budget.bytes]
        if len(self._beginning[stream]) > self._budget.bytes / 10:
            self._beginning = None

    def pulse(self, spool: Spool) -> None:
        """Write what is due. The first status line tells the reader of `spool`, which has all the output."""
        if not self._progress.is_due:
            return
        now = time.monotonic()
        if self._beginning is not None and not self._pass_on(self._beginning, now):
            self._beginning = None
        if self._beginning is None and now >= self._next_look:
            self._status.write_if_due(spool, now - self._written_at)
            # Looking through a flood takes a while, and must not slow it down by much.
            self._next_look = now + max(_LOOK_SECONDS, 20 * (time.monotonic() - now))

    def _pass_on(self, beginning: dict[Stream, bytes], now: float) -> bool:
        """Write its whole lines. False if any of it cannot pass."""
        for stream, data in beginning.items():
            lines, newline, unfinished = data.rpartition(b"\n")
            if not newline:
                continue
            text = to_text(lines + newline)
            shown = self._budget.channel.filtered(text)
            room = self._progress.left - self._progress.allowance * (1 - _BEGINNING_SHARE)
            if escape_controls(text) != text or self._budget.cost(shown) > room or likely_errors(text):
                return False
            self._progress.write(shown, stream)
            self.passed[stream] += len(lines) + 1
            beginning[stream], self._waiting_since = unfinished, self._written_at
        return not any(beginning.values()) or now - self._waiting_since < _UNFINISHED_SECONDS
