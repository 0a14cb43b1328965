"""The part of a call's output that one command of a chain has printed."""

from __future__ import annotations

from ..._base.quick_typing import NamedTuple


class StreamPart(NamedTuple):
    """A range of one stream's bytes."""

    start: int = 0
    end: int = 0
    newlines_before: int = 0
    newlines: int = 0

    @property
    def size(self) -> int:
        return self.end - self.start

    def within(self, outer: StreamPart) -> StreamPart:
        """For a range that is counted from the start of `outer`: the same, counted from the start of the stream."""
        start, end = outer.start + self.start, outer.start + self.end
        return StreamPart(start, end, outer.newlines_before + self.newlines_before, self.newlines)

    def joined_to(self, following: StreamPart) -> StreamPart:
        return self._replace(end=following.end, newlines=self.newlines + following.newlines)


class Segment(NamedTuple):
    """One command's output, in both streams."""

    command: str
    """As shell text."""
    stdout: StreamPart
    stderr: StreamPart = StreamPart()
    status: int | None = None
    folder: str = ""
    """Where it ran. Empty unless the same text in the same folder would be another run of the same thing."""
    is_a_heading: bool = False
    """Whether an `echo` has printed it, as agents do to label what follows."""
    is_in_a_loop: bool = False
    hides_a_failure: bool = False
    """Whether a program has failed behind its filters."""

    @property
    def size(self) -> int:
        return self.stdout.size + self.stderr.size
