"""The lines that were not shown: how each run of them is marked, and which is the best to read."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .._text import plural
from .transcript import Transcript

_CONTEXT_LINES = 5
_LEAD_UP_LINES = 100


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
            detail = f": {plural(errors, 'likely error', at_least=not self.sampled)}"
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


def best_read(gaps: Sequence[Gap], shown: set[str], ratings: Mapping[Transcript, Sequence[float]]) -> str:
    """The flags of a `read` that begins just before the most promising line not yet seen, an error if any is."""
    if not ratings and not any(gap.errors or gap.repeats for gap in gaps):  # A document is read on from the top.
        gap = gaps[0]
        shows_only_the_tail = len(gaps) == 1 and not gap.indexes.start and gap.last < gap.transcript.last_number
        if shows_only_the_tail:
            return line_flags(gap.transcript, max(gap.first, gap.last - _LEAD_UP_LINES), gap.last)
        return line_flags(gap.transcript, gap.first, gap.transcript.last_number)

    def promise(gap: Gap, index: int) -> float:
        return ratings[gap.transcript][index] if gap.transcript in ratings else 0

    unseen = [(gap, index) for gap in gaps for index in gap.errors if gap.transcript.lines[index] not in shown]
    if unseen:
        gap, index = max(unseen, key=lambda found: promise(*found))
        return line_flags(gap.transcript, max(gap.first, gap.transcript.numbers[index] - _CONTEXT_LINES), gap.last)
    gap = max(gaps, key=lambda gap: (not gap.repeats, gap.last - gap.first))
    # Next to a failure, the lines that lead up to it are of more use than the start of the log.
    leads_up = gap.indexes and promise(gap, gap.indexes[-1]) > promise(gap, gap.indexes[0])
    return line_flags(gap.transcript, max(gap.first, gap.last - _LEAD_UP_LINES) if leads_up else gap.first, gap.last)


def line_flags(transcript: Transcript, first: int, last: int) -> str:
    return f"{' --stderr' if transcript.stream == 'stderr' else ''} --lines {first}-{last}"
