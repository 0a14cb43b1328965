"""The excerpt in the making. It keeps the budget and the order, and marks all that is left out."""

import bisect
from collections.abc import Iterable, Sequence
from typing import NamedTuple, final

from .._budget import Budget
from .._text import STREAMS
from .cues import ERROR, lower_in_place
from .excerpt import Excerpt
from .gaps import Gap, best_read, gaps_around, line_flags
from .shorten import shorten
from .transcript import Transcript

LINE_WIDTH = 340
_MAX_BRIDGED_LINES = 4
_MIN_WIDTH = 8


class _Taken(NamedTuple):
    text: str
    cost: float
    width: int


@final
class Sheet:
    """What a `View` or an `Excerpter` chooses lines onto. All amounts are in the units of `Budget.cost`."""

    def __init__(
        self, transcripts: Sequence[Transcript], budget: Budget, room: float, failed: bool | None, command: str = ""
    ) -> None:
        self.transcripts = [t for t in transcripts if t.first_number <= t.last_number]
        """Those of stdout and stderr, leaving out one that is empty."""
        self.failed = failed
        """Whether the command failed; `None` if there is no status to go by."""
        self.command = command
        """What made the output, as shell text."""
        self.room = room
        """What the whole excerpt may cost."""
        self.warnings: list[str] = []
        """Clauses for the notice."""
        self.ratings: dict[Transcript, Sequence[float]] = {}
        """An excerpter may say here how promising each line is. That aims the notice's `read` command."""
        self.anchors: dict[tuple[Transcript, int], list[int]] = {}
        """Columns that a cut inside the line must keep."""
        self._budget = budget
        self._taken: dict[tuple[Transcript, int], _Taken] = {}
        self._order: dict[Transcript, list[int]] = {t: [] for t in self.transcripts}
        self._costs: dict[str, float] = {}
        widest = max((t.last_number for t in self.transcripts), default=0)
        self.gap_cost = budget.cost(f"[... lines {widest}-{widest} omitted]\n") + budget.channel.range_tokens
        """What the marker of a gap costs."""
        self.left = room - self.gap_cost * len(self.transcripts)
        """What is still free."""

    def has(self, transcript: Transcript, index: int) -> bool:
        """Whether a line is shown."""
        return (transcript, index) in self._taken

    def shown(self, transcript: Transcript) -> list[int]:
        """The indexes of the lines that are shown, in order."""
        return list(self._order[transcript])

    def cost(self, transcript: Transcript, index: int, width: int = LINE_WIDTH) -> float:
        """What a line costs when it is cut to about `width` characters, without any new gap."""
        return self._prepare(transcript, index, width).cost

    def take(self, transcript: Transcript, index: int, width: int = LINE_WIDTH) -> bool:
        """Show a line, cut inside if it is much longer than `width`. False if that does not fit."""
        if not 0 <= index < len(transcript):
            return False
        if self.has(transcript, index):
            return True
        taken = self._prepare(transcript, index, width)
        price = taken.cost + self.gap_cost * self._new_gaps(transcript, index)
        bridges = [*self._bridge(transcript, index, -1), *self._bridge(transcript, index, 1)]
        if price - sum(saving for saving, _ in bridges) > self.left:
            bridges = [bridge for bridge in bridges if bridge[0] >= 0]
        if price - sum(saving for saving, _ in bridges) > self.left:
            return False
        self._add(transcript, index, taken)
        for _, between in bridges:
            for other in between:
                self._add(transcript, other, self._prepare(transcript, other, LINE_WIDTH))
        return True

    def take_within(self, transcript: Transcript, index: int, limit: float) -> bool:
        """Show as much of a line as costs no more than `limit`, in place of any part already shown."""
        if not 0 <= index < len(transcript):
            return False
        before = self._taken.get((transcript, index))
        spare = self.left + (before.cost if before else -self.gap_cost * self._new_gaps(transcript, index))
        limit = min(limit, spare)
        low, high = _MIN_WIDTH - 1, min(len(transcript.lines[index]), self._budget.bytes) + _MIN_WIDTH
        if self.cost(transcript, index, high) <= limit:
            low = high
        while high - low > 1 + low // 50:
            middle = (low + high) // 2
            low, high = (middle, high) if self.cost(transcript, index, middle) <= limit else (low, middle)
        if low < _MIN_WIDTH or (before and low <= before.width):
            return before is not None
        if before:
            self._remove(transcript, index)
        self._add(transcript, index, self._prepare(transcript, index, low))
        return True

    def take_run(
        self, transcript: Transcript, indexes: Iterable[int], limit: float, width: int = LINE_WIDTH, partly: bool = True
    ) -> int:
        """Show these lines in turn until one does not fit in `limit`, and count them. Runs of repeats are folded.

        If that is the first, and `partly` allows it, a part of it is shown.
        """
        floor, count = self.left - limit, 0
        for index in indexes:
            if transcript.is_folded(index):
                continue
            affordable = self.has(transcript, index) or self.left - self.cost(transcript, index, width) >= floor
            if not (affordable and self.take(transcript, index, width)):
                return count or (partly and self.take_within(transcript, index, limit))
            count += 1
        return count

    def widen(self) -> None:
        """Share what is left among the lines that were cut."""
        cut = [key for key, taken in self._taken.items() if len(key[0].lines[key[1]]) > taken.width]
        for position, key in enumerate(cut):
            self.take_within(*key, self._taken[key].cost + self.left / (len(cut) - position))

    def give_back(self, amount: float) -> bool:
        """Undo the latest choices until `amount` is free. False if there were none."""
        if not self._taken:
            return False
        wanted = self.left + amount
        while self._taken and self.left < wanted:
            key, taken = next(reversed(self._taken.items()))
            self._remove(*key)
            if taken.width > LINE_WIDTH and taken.cost > 4 * amount and self.left > wanted:
                self.take_within(*key, min(self.left - wanted, taken.cost - 1))
        return True

    def render(self) -> Excerpt:
        """Lay out what has been taken, with a marker for each gap."""
        texts = dict.fromkeys(STREAMS, "")
        shown: dict[str, list[tuple[int, int]]] = {stream: [] for stream in STREAMS}
        gaps: list[Gap] = []
        for transcript in self.transcripts:
            parts: list[str] = []
            ranges = shown[transcript.stream]
            for part in gaps_around(transcript, self._order[transcript]):
                if isinstance(part, Gap):
                    gaps.append(part)
                    parts.append(part.marker())
                    continue
                parts.append(self._taken[transcript, part].text)
                number = transcript.numbers[part]
                ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == number - 1 else number, number))
            texts[transcript.stream] = "".join(parts)
        return Excerpt(texts["stdout"], texts["stderr"], [tuple(shown[s]) for s in STREAMS], self._read_flags(gaps))

    def _read_flags(self, gaps: Sequence[Gap]) -> str:
        if gaps:
            return best_read(gaps, {transcript.lines[index] for transcript, index in self._taken}, self.ratings)
        if not self._taken:
            return ""
        transcript, index = max(self._taken, key=lambda key: len(key[0].lines[key[1]]))
        return line_flags(transcript, transcript.numbers[index], transcript.last_number)

    def _prepare(self, transcript: Transcript, index: int, width: int) -> _Taken:
        line = transcript.lines[index]
        width = min(width, self._budget.bytes)
        if len(line) > width and (transcript, index) not in self.anchors:
            self.anchors[transcript, index] = _error_columns(line) if transcript.kind == "log" else []
        anchors = self.anchors.get((transcript, index), ())
        text = shorten(line, width, anchors, transcript.holes.get(index, ())) + "\n"
        if text not in self._costs:
            # A meter rounds up, which on average adds half a token that the joined lines will not have.
            self._costs[text] = self._budget.cost(text) - 0.4
        return _Taken(text, self._costs[text], width)

    def _neighbour(self, transcript: Transcript, index: int, direction: int) -> tuple[int, int]:
        """The index and number of the nearest line shown on that side, or of one just past the stream."""
        order = self._order[transcript]
        following = bisect.bisect_left(order, index)
        position = following - 1 if direction < 0 else following
        if 0 <= position < len(order):
            return order[position], transcript.numbers[order[position]]
        return (-1, transcript.first_number - 1) if direction < 0 else (len(transcript), transcript.last_number + 1)

    def _new_gaps(self, transcript: Transcript, index: int) -> int:
        number = transcript.numbers[index]
        return sum(abs(self._neighbour(transcript, index, side)[1] - number) > 1 for side in (-1, 1)) - 1

    def _bridge(self, transcript: Transcript, index: int, direction: int) -> list[tuple[float, range]]:
        """Lines that cost about as little as the marker in their place would, and the saving."""
        other, number = self._neighbour(transcript, index, direction)
        between = range(index + direction, other, direction)
        whole = len(between) == abs(number - transcript.numbers[index]) - 1
        if not whole or not 0 < len(between) <= _MAX_BRIDGED_LINES or transcript.kind == "binary":
            return []
        saving = self.gap_cost - sum(self.cost(transcript, line) for line in between)
        return [(saving, between)] if saving >= (-self.gap_cost if len(between) == 1 else 0) else []

    def _add(self, transcript: Transcript, index: int, taken: _Taken) -> None:
        self.left -= taken.cost + self.gap_cost * self._new_gaps(transcript, index)
        self._taken[transcript, index] = taken
        bisect.insort(self._order[transcript], index)

    def _remove(self, transcript: Transcript, index: int) -> None:
        order = self._order[transcript]
        del order[bisect.bisect_left(order, index)]
        self.left += self._taken.pop((transcript, index)).cost + self.gap_cost * self._new_gaps(transcript, index)


def _error_columns(line: str) -> list[int]:
    return sorted(ERROR.positions(lower_in_place(line)))[:2]
