"""What a reader who is no person gets of a slow command before its end.

A few plain lines, or a prompt, pass on as they are, so that a command with little to say gains nothing of ours. Of
more than that, only the first lines pass: they let a reader such as `head` hang up. Then all is kept for the result,
and status lines take over. Those cannot land inside a traceback, since a line that reads like an error never passes.
"""

import time

from ...scopes import Stream
from .._budget import Budget
from .._filter import as_context
from .._progress import LiveProgress
from .._store.spool import Spool
from .._text import STREAMS, escape_controls, to_text
from .recent import Quote, Recent, likely_errors
from .status import StatusLines

_SHARE_FOR_ALL = 0.3
_SHARE_FOR_FIRST_LINES = 0.12
_LOOK_SECONDS = 0.25
_PATIENCE_SECONDS = 0.3
"""How long output that cannot pass is held in silence. Its line may be about to end, or the command."""


class Relay:
    def __init__(self, progress: LiveProgress, budget: Budget, passes_beginning: bool) -> None:
        self.passed: dict[Stream, int] = {"stdout": 0, "stderr": 0}
        """Bytes of each stream that the reader has seen."""
        self._progress = progress
        self._budget = budget
        self._recent = Recent(budget.channel)
        self._status = StatusLines(progress, budget, self._recent)
        self._passes_beginning = passes_beginning
        self._beginning: dict[Stream, bytes] | None = dict.fromkeys(STREAMS, b"")
        """The first bytes that have not passed; `None` once status lines have taken over."""
        self._before = dict.fromkeys(STREAMS, "")
        self._is_too_much = not passes_beginning
        self._written_at = self._waiting_since = self._next_look = 0.0

    def feed(self, data: bytes, stream: Stream) -> None:
        self._recent.feed(data, stream)
        self._written_at = time.monotonic()
        if self._beginning is None:
            return
        if not any(self._beginning.values()):
            self._waiting_since = self._written_at
        most = self._budget.bytes // 10
        self._is_too_much |= len(self._beginning[stream]) + len(data) > most
        self._beginning[stream] = (self._beginning[stream] + data[:most])[:most]

    def pulse(self, spool: Spool) -> None:
        """Write what is due. The first status line tells the reader of `spool`, which has all the output."""
        if not self._progress.is_due:
            return
        now = time.monotonic()
        if self._beginning is not None and not self._pass_beginning(self._beginning, now):
            self._beginning = None
        if self._beginning is None and now >= self._next_look:
            self._status.write_if_due(spool, now - self._written_at)
            # Looking through a flood takes a while, and must not slow it down by much.
            self._next_look = now + max(_LOOK_SECONDS, 20 * (time.monotonic() - now))

    def _pass_beginning(self, beginning: dict[Stream, bytes], now: float) -> bool:
        """False once status lines must take over."""
        has_waited = now - self._waiting_since >= _PATIENCE_SECONDS
        for stream, data in beginning.items():
            lines, newline, unfinished = data.rpartition(b"\n")
            is_a_prompt = has_waited and Quote(to_text(unfinished).rstrip(), stream, True).looks_like_a_prompt
            part = (
                data
                if is_a_prompt and not self._budget.channel.needs_whole_lines(to_text(unfinished))
                else lines + newline
            )
            if part and not self._is_too_much and self._pass(part, stream, _SHARE_FOR_ALL):
                beginning[stream], self._waiting_since = data[len(part) :], self._written_at
        if not any(beginning.values()) or now - self._waiting_since < _PATIENCE_SECONDS:
            return True
        for line in beginning["stdout"].split(b"\n")[:-1] if self._passes_beginning else ():
            if not self._pass(line + b"\n", "stdout", _SHARE_FOR_FIRST_LINES):
                break
        return False

    def _pass(self, data: bytes, stream: Stream, share: float) -> bool:
        """Write `data` if it is plain, and all that is then written is within that share of the allowance."""
        text = to_text(data)
        shown = self._budget.channel.filtered(text, (self._before[stream], ""))
        room = self._progress.left - self._progress.allowance * (1 - share)
        if escape_controls(text) != text or self._budget.cost(shown) > room or likely_errors(text):
            return False
        self._progress.write(shown, stream)
        self.passed[stream] += len(data)
        self._before[stream] = as_context(self._before[stream], text)
        return True
