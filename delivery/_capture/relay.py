"""Passing on the beginning of a slow command's output, and saying where the rest is."""

import time
from collections import deque

from ...scopes import Stream
from .._budget import Budget
from .._progress import LiveProgress
from .._store.spool import Spool
from .._text import escape_controls, to_text

_LATEST_BYTES = 512
_QUOTED_TOKENS = 25
_PROMPT_QUIET_SECONDS = 1.0


class Relay:
    def __init__(self, progress: LiveProgress, budget: Budget) -> None:
        self.passed: dict[Stream, int] = {"stdout": 0, "stderr": 0}
        """Bytes of each stream that the reader has seen."""
        self._progress = progress
        self._budget = budget
        self._queue: deque[tuple[Stream, bytes]] = deque()
        self._queued = 0
        self._blocked = False
        self._latest: tuple[Stream, bytes] = ("stdout", b"")
        self._latest_at = 0.0
        self._quoted: str | None = None

    def feed(self, data: bytes, stream: Stream) -> None:
        before = self._latest[1] if self._latest[0] == stream else b""
        self._latest = stream, (before + data[-_LATEST_BYTES:])[-_LATEST_BYTES:]
        self._latest_at = time.monotonic()
        if not self._blocked and self._queued <= self._budget.bytes:
            self._queue.append((stream, data))
            self._queued += len(data)

    def pulse(self, spool: Spool) -> None:
        """Pass on what is due. Once no more fits, the reader is told of `spool`, which has the rest."""
        if not self._progress.is_due:
            return
        while self._queue and not self._blocked:
            stream, data = self._queue.popleft()
            taken = self._progress.offer(data, stream)
            self.passed[stream] += taken
            self._blocked = taken < len(data)
        if self._blocked and (self._quoted is None or self._looks_like_a_prompt()):
            self._announce(spool)

    def _looks_like_a_prompt(self) -> bool:
        quiet = time.monotonic() - self._latest_at > _PROMPT_QUIET_SECONDS
        last_line = self._latest[1].rpartition(b"\n")[2]
        return quiet and last_line.rstrip().endswith((b"?", b":", b"]", b">", b")")) and b"\r" not in last_line

    def _quotable(self, latest: str) -> str:
        """The last line. A filter cannot judge a part of one, so then it is the last whole line, or a prompt."""
        channel = self._budget.channel
        if channel.line_filter and len(self._latest[1]) == _LATEST_BYTES:
            latest = latest.partition("\n")[2]
        if channel.line_filter and not self._looks_like_a_prompt():
            latest = latest.rpartition("\n")[0]
        return channel.filtered(latest.rstrip().rpartition("\n")[2])

    def _announce(self, spool: Spool) -> None:
        from .._excerpt.terminal import clean_terminal

        stream, latest = self._latest
        line = escape_controls(self._quotable(clean_terminal(to_text(latest))))
        quoted = self._budget.prefix(line[::-1], min(_QUOTED_TOKENS, self._budget.tokens / 20))[::-1]
        if quoted == self._quoted:
            return
        self._quoted = quoted
        notice = f'[offcut] still running; latest line: "{"" if quoted == line else "..."}{quoted}"'
        if is_readable := spool.spill():
            flags = " --stderr" if stream == "stderr" else ""
            notice += f"; follow: {self._budget.program} read {spool.name}{flags} --tail 40"
        if self._progress.announce(notice) and is_readable:
            spool.is_promised = True
