"""The ways in which a reader gets all of a command's output, and no excerpt: raw, watched, parsed, or unstored."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence

from ..._base.constants import MIN_BYTES
from ..._base.frozen import evolve
from ..._base.text import STREAMS, Listener, Stream, to_bytes, to_text
from .._values.budget import Budget
from .._values.channel import LONGEST_WORD, Channel, StreamFilter
from .._values.output import Output
from .._values.progress import LiveProgress, WatchedProgress

_LONGEST_HELD_LINE = 1 << 20
_HEAD_START_SECONDS = 0.1
"""A command may only have been waiting for us to read its output. If it then ends at once, it gets an excerpt."""
_HELD_BYTES = 32 << 20
_QUIET_BYTES, _HELD_SECONDS = 2000, 8.0
"""Codex gives its model the output so far after 10 s, unless it is told otherwise."""
_OPEN_LINE_SECONDS = 1.0
_EXCERPT_FOLLOWS = b"[offcut] A command has failed. An excerpt of all this output follows.\n"


def flow_for(write: Listener, channel: Channel) -> FilteredFlow | None:
    """The flow for a raw channel whose output a model reads, in whole or in part; `None` for any other."""
    if channel.raw_filtering == "all" and channel.line_filter:
        return FilteredFlow(write, channel)
    if channel.raw_filtering == "stderr":
        return FilteredFlow(write, Channel(line_filter=channel.secrets), ["stderr"])
    return None


class FilteredFlow:
    """Passes on a stream as it comes, through the line filter.

    A line is held until it ends, since the filter cannot judge a part of it.
    """

    def __init__(self, write: Listener, channel: Channel, streams: Sequence[Stream] = STREAMS) -> None:
        """A stream that is not among `streams` passes as it is."""
        self._write = write
        self._channel = channel
        self._held: dict[Stream, bytearray] = {stream: bytearray() for stream in streams}
        self._filter = StreamFilter(channel)

    def feed(self, data: bytes, stream: Stream) -> None:
        if (held := self._held.get(stream)) is None:
            self._write(data, stream)
            return
        held += data
        if b"\n" in data:
            self._pass(stream, held.rfind(b"\n") + 1)
        elif len(held) > _LONGEST_HELD_LINE:
            self._pass(stream, len(held) - self._channel.filter_reach)

    def finish(self) -> None:
        for stream, held in self._held.items():
            self._pass(stream, len(held))

    def pass_unfinished_lines(self) -> None:
        """For a prompt or a row of dots. Only a last word that could become a secret stays held."""
        for stream, held in self._held.items():
            word = self._channel.unfinished_word(to_text(bytes(held[-LONGEST_WORD:])))
            self._pass(stream, len(held) - len(to_bytes(word)))

    def _pass(self, stream: Stream, size: int) -> None:
        held = self._held[stream]
        text, after = to_text(bytes(held[:size])), to_text(bytes(held[size : size + self._channel.filter_reach]))
        del held[:size]
        if text:
            self._write(to_bytes(self._filter.next(text, stream, after)), stream)


class Mirror:
    """Shows all output as it comes, to a person at a terminal."""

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

    def pulse(self) -> None:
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


class ExactFlow:
    """Passes on all output, with nothing of ours among it, for a client that may parse a success. The rules:

    1. Output is held at first, so that an excerpt can take the place of a failure's.
    2. It is released once the command is slow and has said little, as a server does; or is very slow or very long.
    3. After that it flows as it comes, and a failure's excerpt can only follow it.
    """

    def __init__(self, progress: LiveProgress, channel: Channel) -> None:
        self.passed: dict[Stream, int] = {"stdout": 0, "stderr": 0}
        """None counts as seen, since the client may have cut it."""
        self._has_released = False
        self._progress = progress
        self._flow = FilteredFlow(self._write, channel, STREAMS if channel.line_filter else ())
        self._held: list[tuple[Stream, bytes]] = []
        self._size = 0
        self._is_inside_a_line = False
        self._written_at = time.monotonic()

    def feed(self, data: bytes, stream: Stream) -> None:
        self._held.append((stream, data))
        self._size += len(data)

    def pulse(self) -> None:
        """Release what is held, if it is time."""
        is_quiet = self._progress.is_due and self._size <= _QUIET_BYTES
        if is_quiet or self._progress.elapsed >= _HELD_SECONDS or self._size > _HELD_BYTES:
            self._release()
            if time.monotonic() - self._written_at >= _OPEN_LINE_SECONDS:
                self._flow.pass_unfinished_lines()

    def finish(self) -> None:
        """Release all the rest."""
        self._release()
        self._flow.finish()

    def end_line(self) -> None:
        """Call this before words of ours follow."""
        if self._is_inside_a_line:
            self._write(b"\n", "stderr")

    def give_way(self, budget: Budget) -> Budget:
        """An excerpt is to take the place of what is held, and may repeat what is not. Gives its budget."""
        if not self._has_released:
            return budget
        self._flow.finish()
        self.end_line()
        self._write(_EXCERPT_FOLLOWS, "stdout")
        # If the client cuts all that, it keeps half of its limit from the end.
        client = budget.channel.client
        room = max(client.failure_bytes // 2 - len(_EXCERPT_FOLLOWS), MIN_BYTES)
        channel = budget.channel._replace(client=client._replace(failure_bytes=room))
        return evolve(budget, bytes=min(budget.bytes, room), channel=channel)

    def _release(self) -> None:
        for stream, data in self._held:
            self._flow.feed(data, stream)
            self._has_released = True
        self._held.clear()

    def _write(self, data: bytes, stream: Stream) -> None:
        self._progress.pass_on(data, stream)
        self._is_inside_a_line, self._written_at = not data.endswith(b"\n"), time.monotonic()


class Passthrough:
    """Stands in for a failing store, under a client that would have kept the whole output itself.

    It holds a copy of the output, since it is not known before the end whether the command and the store succeed.
    When the copy is full, it is dropped if the store still works. Otherwise all output goes to the reader as it comes.
    """

    def __init__(self, progress: LiveProgress, channel: Channel) -> None:
        self.is_streaming = False
        self._flow = FilteredFlow(progress.pass_on, channel, STREAMS if channel.line_filter else ())
        self._held: dict[Stream, bytearray] | None = {"stdout": bytearray(), "stderr": bytearray()}

    def feed(self, data: bytes, stream: Stream, is_stored: bool, passed: Mapping[Stream, int]) -> None:
        """`passed` counts the bytes of each stream that the reader has seen."""
        if self.is_streaming:
            self._flow.feed(data, stream)
        if self._held is None:
            return
        self._held[stream] += data
        if sum(map(len, self._held.values())) > _HELD_BYTES:
            self.is_streaming = not is_stored
            if self.is_streaming:
                for name, unseen in self._unseen(passed):
                    self._flow.feed(unseen, name)
            self._held = None

    def finish(self) -> None:
        self._flow.finish()

    def rest(self, passed: Mapping[Stream, int]) -> Output | None:
        """What the reader has not seen, unless the copy was dropped."""
        unseen = dict(self._unseen(passed))
        return Output(unseen["stdout"], unseen["stderr"]) if unseen else None

    def _unseen(self, passed: Mapping[Stream, int]) -> Iterator[tuple[Stream, bytes]]:
        for stream, held in (self._held or {}).items():
            yield stream, bytes(memoryview(held)[passed[stream] :])
