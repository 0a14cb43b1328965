"""Which lines of one stream are chosen, and what choosing another would bring with it."""

import bisect
from collections.abc import Mapping

from .transcript import Transcript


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
