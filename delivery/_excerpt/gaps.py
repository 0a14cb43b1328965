"""The lines that were not shown: how each run of them is marked, and which is the best to read."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._text import plural
from .transcript import Transcript

_CONTEXT_LINES = 5


class Gap(NamedTuple):
    transcript: Transcript
    first: int
    last: int
    indexes: range
    """Those of its lines that the sample holds."""

    @property
    def errors(self) -> list[int]:
        errors = self.transcript.errors
        return errors[bisect.bisect_left(errors, self.indexes.start) : bisect.bisect_left(errors, self.indexes.stop)]

    @property
    def sampled(self) -> bool:
        return len(self.indexes) == self.last - self.first + 1

    @property
    def repeats(self) -> bool:
        lines, start = self.transcript.lines, self.indexes.start
        if not start or not self.sampled or self.transcript.kind != "log" or not lines[start - 1].strip():
            return False
        return all(lines[index] == lines[start - 1] for index in self.indexes)

    def marker(self) -> str:
        span = f"line {self.first}" if self.first == self.last else f"lines {self.first}-{self.last}"
        if self.transcript.kind == "binary":
            detail = f": binary data, {self.transcript.size} bytes in all"
        elif self.repeats:
            detail = f": {plural(len(self.indexes), 'repeat')}"
        elif errors := len(self.errors):
            detail = f": {errors}{'' if self.sampled else '+'} likely error{'s' * (errors > 1)}"
        else:
            detail = ""
        return f"[... {span} omitted{detail}]\n"


def gaps_around(transcript: Transcript, shown: Sequence[int]) -> Iterator[Gap | int]:
    """The indexes in `shown`, in order, with each gap in its place."""
    number, index = transcript.first_number, 0
    for following in shown:
        if transcript.numbers[following] > number:
            yield Gap(transcript, number, transcript.numbers[following] - 1, range(index, following))
        yield following
        number, index = transcript.numbers[following] + 1, following + 1
    if number <= transcript.last_number:
        yield Gap(transcript, number, transcript.last_number, range(index, len(transcript)))


def best_read(gaps: Sequence[Gap], shown: set[str], promise: dict[Transcript, Sequence[float]]) -> str:
    """The flags of a `read` that begins at the most promising error not yet seen, or else in a large gap."""
    unseen = [(gap, index) for gap in gaps for index in gap.errors if gap.transcript.lines[index] not in shown]

    def rank(found: tuple[Gap, int]) -> float:
        ratings = promise.get(found[0].transcript)
        return ratings[found[1]] if ratings else 0

    if unseen:
        gap, index = max(unseen, key=rank)
        first = max(gap.first, gap.transcript.numbers[index] - _CONTEXT_LINES)
    else:
        in_documents = [gap for gap in gaps if gap.transcript.kind != "log"]
        gap = in_documents[0] if in_documents else max(gaps, key=lambda gap: (not gap.repeats, gap.last - gap.first))
        first = gap.first
    last = gap.last if gap.transcript.kind == "log" else gap.transcript.last_number
    return line_flags(gap.transcript, first, last)


def line_flags(transcript: Transcript, first: int, last: int) -> str:
    return f"{' --stderr' if transcript.stream == 'stderr' else ''} --lines {first}-{last}"
