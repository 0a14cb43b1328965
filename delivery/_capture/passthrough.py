"""What stands in for the store when that fails under a client which would have kept the whole output itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ...scopes import Stream
from .._channel import Channel
from .._output import Output
from .._progress import LiveProgress
from .._text import STREAMS
from .flow import FilteredFlow

HELD_BYTES = 32 << 20


class Passthrough:
    """Holds a copy of the output, since it is not known before the end whether the command and the store succeed.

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
        if sum(map(len, self._held.values())) > HELD_BYTES:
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
