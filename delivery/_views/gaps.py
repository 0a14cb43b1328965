"""The lines that were not shown: how each run of them is marked, and which is the best to read."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..._base.text import plural
from .._analysis.transcript import Transcript
from .._values.follow_up import FollowUp

# FOLDED: The lines that were not shown: how each run of them is marked, and which is the best to read.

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


def best_read(gaps: Sequence[Gap], shown: set[str], ratings: Mapping[Transcript, Sequence[float]]) -> FollowUp:
    """A `read` that begins just before the most promising line not yet seen, an error if any is."""
    if not ratings and not any(gap.errors or gap.repeats for gap in gaps):  # A document is read on from the top.
        gap = gaps[0]
        shows_only_the_tail = len(gaps) == 1 and not gap.indexes.start and gap.last < gap.transcript.last_number
        if shows_only_the_tail:
            return read_of_lines(gap.transcript, max(gap.first, gap.last - _LEAD_UP_LINES), gap.last)
        return read_of_lines(gap.transcript, gap.first, gap.transcript.last_number)

    def promise(gap: Gap, index: int) -> float:
        return ratings[gap.transcript][index] if gap.transcript in ratings else 0

    unseen = [(gap, index) for gap in gaps for index in gap.errors if gap.transcript.lines[index] not in shown]
    if unseen:
        gap, index = max(unseen, key=lambda found: promise(*found))
        return read_of_lines(gap.transcript, max(gap.first, gap.transcript.numbers[index] - _CONTEXT_LINES), gap.last)
    gap = max(gaps, key=lambda gap: (not gap.repeats, gap.last - gap.first))
    # Next to a failure, the lines that lead up to it are of more use than the start of the log.
    leads_up = gap.indexes and promise(gap, gap.indexes[-1]) > promise(gap, gap.indexes[0])
    return read_of_lines(gap.transcript, max(gap.first, gap.last - _LEAD_UP_LINES) if leads_up else gap.first, gap.last)


def read_of(transcript: Transcript, **options: str) -> FollowUp:
    """A `read` of this stream, in the form in which the excerpt shows it."""
    return FollowUp().with_options(clean=transcript.is_screen, stderr=transcript.stream == "stderr", **options)


def read_of_lines(transcript: Transcript, first: int, last: int) -> FollowUp:
    return read_of(transcript, lines=f"{first}-{last}")


# FOLDED: Which lines of one stream are chosen, and what choosing another would bring with it.


class ChosenLines:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self.indexes: list[int] = []
        """In order."""
        self.headings: Mapping[int, int] = {}
        """For the index of each line that stands under a heading, the index of that."""

    def add(self, index: int) -> None:
        bisect.insort(self.indexes, index)

    def remove(self, index: int) -> None:
        del self.indexes[bisect.bisect_left(self.indexes, index)]

    def missing_headings(self, index: int) -> list[int]:
        """Those of a line's headings that are not chosen, from the outermost in."""
        missing: list[int] = []
        while (heading := self.headings.get(index, index)) < index and self._neighbour(heading, 1)[0] != heading:
            missing.append(index := heading)
        return missing[::-1]

    def new_gaps(self, index: int) -> int:
        """How many gaps a line would add: 1 if it splits one, 0 if it shortens one, and -1 if it closes one."""
        number = self._transcript.numbers[index]
        return sum(abs(self._neighbour(index, side)[1] - number) > 1 for side in (-1, 1)) - 1

    def between(self, index: int, direction: int) -> range:
        """The lines from this one to the nearest chosen one on that side. It is empty if the sample lacks any."""
        other, number = self._neighbour(index, direction)
        lines = range(index + direction, other, direction)
        return lines if len(lines) == abs(number - self._transcript.numbers[index]) - 1 else range(0)

    def _neighbour(self, index: int, direction: int) -> tuple[int, int]:
        """The index and number of the nearest line chosen on that side, or of one just past the stream."""
        transcript, following = self._transcript, bisect.bisect_left(self.indexes, index)
        position = following - 1 if direction < 0 else following
        if 0 <= position < len(self.indexes):
            return self.indexes[position], transcript.numbers[self.indexes[position]]
        return (-1, transcript.first_number - 1) if direction < 0 else (len(transcript), transcript.last_number + 1)
