"""Passing on all of a stream as it comes, through the line filter."""

from __future__ import annotations

from collections.abc import Sequence

from ...scopes import Listener, Stream
from .._channel import Channel
from .._filter import as_context
from .._text import STREAMS, to_bytes, to_text

_LONGEST_HELD_LINE = 1 << 20


def flow_for(write: Listener, channel: Channel) -> FilteredFlow | None:
    """For a raw channel of which a model reads a part."""
    if channel.raw and channel.filters_raw and channel.line_filter:
        return FilteredFlow(write, channel)
    return FilteredFlow(write, Channel(line_filter=channel.secrets), ["stderr"]) if channel.masks_stderr else None


class FilteredFlow:
    """A line is held until it ends, since the filter cannot judge a part of it."""

    def __init__(self, write: Listener, channel: Channel, streams: Sequence[Stream] = STREAMS) -> None:
        """A stream that is not among `streams` passes as it is."""
        self._write = write
        self._channel = channel
        self._held: dict[Stream, bytearray] = {stream: bytearray() for stream in streams}
        self._before = dict.fromkeys(STREAMS, "")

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

    def _pass(self, stream: Stream, size: int) -> None:
        held = self._held[stream]
        text, after = to_text(bytes(held[:size])), to_text(bytes(held[size : size + self._channel.filter_reach]))
        del held[:size]
        if text:
            self._write(to_bytes(self._channel.filtered(text, (self._before[stream], after))), stream)
            self._before[stream] = as_context(self._before[stream], text)
