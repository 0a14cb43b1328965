"""The sheet onto which views choose lines. It keeps the budget and the order, and marks all that is left out."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import final

from ..._base.quick_typing import NamedTuple
from ..._base.text import STREAMS, Stream, escape_controls, plural, to_bytes
from .._analysis.cues import ERROR, lower_in_place
from .._analysis.scanner import LastRun, Sample, sample_of
from .._analysis.transcript import Transcript
from .._values.budget import Budget
from .._values.follow_up import FollowUp
from .._values.output import Ranges
from .excerpt import (
    Arrangement,
    Draft,
    Excerpt,
    Gap,
    Pointer,
    best_read,
    gaps_around,
    longest_text_of,
    read_of,
    read_of_lines,
    shorten,
)

LINE_WIDTH = 340
_MAX_BRIDGED_LINES = 4
_MIN_WIDTH = 8
_LEAD_UP_LINES = 60
_LAST_RESORT_WIDTHS = (160, 80, 40, 20, 12, 6, 2)


class _Taken(NamedTuple):
    text: str
    cost: float
    width: int
    is_cut: bool = False


@final
class Sheet:
    """What a `View` or an `Excerpter` chooses lines onto. All amounts are in the units of `Budget.cost`."""

    def __init__(
        self,
        transcripts: Sequence[Transcript],
        budget: Budget,
        room: float,
        failed: bool | None,
        command: str = "",
        intent: str = "",
    ) -> None:
        self.transcripts = [t for t in transcripts if t.first_number <= t.last_number]
        """Those of stdout and stderr, leaving out one that is empty."""
        self.failed = failed
        """Whether the command failed; `None` if there is no status to go by."""
        self.command = command
        """What made the output, as shell text."""
        self.intent = intent
        """What the reader is looking for, in words. It is often empty."""
        self.numbered = False
        """Whether each line that is taken gets its number before it."""
        self.room = room
        """What the whole excerpt may cost."""
        self.warnings: list[str] = []
        """Clauses for the notice."""
        self.ratings: dict[Transcript, Sequence[float]] = {}
        """An excerpter may say here how promising each line is. That aims the notice's `read` command."""
        self.anchors: dict[tuple[Transcript, int], list[int]] = {}
        """Columns that a cut inside the line must keep."""
        self.landmarks: dict[Transcript, tuple[str, Sequence[int]]] = {}
        """A noun such as `commit`, and the lines that each begin one. The notice counts those that are not shown."""
        self.leads: list[tuple[Transcript, int]] = []
        """Lines at which reading on would pay, the best first. The notice's command begins at one that is not shown."""
        self.last_run: LastRun | None = None
        """The same command's last stored run, if there is one."""
        self.is_nested = False
        """Whether the text lies inside the output, so that no `read` can give its lines."""
        self._budget = budget
        self._notes: dict[tuple[Transcript, int], list[str]] = {}
        self._arrangements: dict[Transcript, Arrangement] = {}
        self._taken: dict[tuple[Transcript, int], _Taken] = {}
        self._chosen = {t: _ChosenLines(t) for t in self.transcripts}
        self._costs: dict[str, float] = {}
        widest = max((t.last_number for t in self.transcripts), default=0)
        self.gap_cost = budget.cost(f"[... lines {widest}-{widest} omitted]\n") + budget.channel.encoding.range_tokens
        """What the marker of a gap costs."""
        self.left = room - self.gap_cost * len(self.transcripts)
        """What is still free."""

    def has(self, transcript: Transcript, index: int) -> bool:
        """Whether a line is shown."""
        if self._arrangements and transcript in self._arrangements:
            return index in self._arrangements[transcript].draft.shown
        return (transcript, index) in self._taken

    def shown(self, transcript: Transcript) -> list[int]:
        """The indexes of the lines that are shown, in order."""
        arrangement = self._arrangements.get(transcript)
        return sorted(arrangement.draft.shown if arrangement else self._chosen[transcript].indexes)

    def cost(self, transcript: Transcript, index: int, width: int = LINE_WIDTH) -> float:
        """What a line costs when it is cut to about `width` characters, without any new gap."""
        return self._prepare(transcript, index, width).cost

    def set_headings(self, transcript: Transcript, headings: Mapping[int, int]) -> None:
        """Say under which earlier line each line stands. From now on, taking a line takes its headings too."""
        self._chosen[transcript].headings = headings
        for index in self.shown(transcript):
            for heading in self.missing_headings(transcript, index):
                self.take(transcript, heading)

    def missing_headings(self, transcript: Transcript, index: int) -> list[int]:
        """The indexes of the headings that taking this line would take too."""
        return self._chosen[transcript].missing_headings(index)

    def price(self, transcript: Transcript, index: int, width: int = LINE_WIDTH) -> float:
        """About what taking a line would cost now, with its headings and the new gaps."""
        if self.has(transcript, index):
            return 0
        new = [*self.missing_headings(transcript, index), index]
        gaps = sum(self._chosen[transcript].new_gaps(each) - (each - 1 in new) for each in new)
        return sum(self.cost(transcript, each, width) for each in new) + self.gap_cost * gaps

    def take(self, transcript: Transcript, index: int, width: int = LINE_WIDTH) -> bool:
        """Show a line, cut inside if it is much longer than `width`. False if that does not fit."""
        if self.has(transcript, index):
            return True
        if not 0 <= index < len(transcript) or transcript in self._arrangements:
            return False
        before = len(self._taken)
        if self._take_headings(transcript, index) and self._take_alone(transcript, index, width):
            return True
        self._undo_to(before)
        return False

    def take_within(self, transcript: Transcript, index: int, limit: float) -> bool:
        """Show as much of a line as costs no more than `limit`, in place of any part already shown."""
        count = len(self._taken)
        if not 0 <= index < len(transcript) or transcript in self._arrangements:
            return False
        if not self._take_headings(transcript, index):
            self._undo_to(count)
            return False
        before = self._taken.get((transcript, index))
        spare = self.left + (before.cost if before else -self.gap_cost * self._chosen[transcript].new_gaps(index))
        limit = min(limit, spare)
        low, high = _MIN_WIDTH - 1, min(len(transcript.lines[index]), self._budget.bytes) + _MIN_WIDTH
        if self.cost(transcript, index, high) <= limit:
            low = high
        while high - low > 1 + low // 50:
            middle = (low + high) // 2
            low, high = (middle, high) if self.cost(transcript, index, middle) <= limit else (low, middle)
        if low < _MIN_WIDTH or (before and low <= before.width):
            self._undo_to(count)
            return before is not None
        if before:  # It keeps its place in the order of undoing, since it may be a heading.
            self._taken[transcript, index] = wider = self._prepare(transcript, index, low)
            self.left -= wider.cost - before.cost
        else:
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

    def cost_of_note(self, text: str) -> float:
        """What `note` would take."""
        return self._budget.cost(_note_line(text))

    def note(self, transcript: Transcript, index: int, text: str) -> bool:
        """Put a marker with this text below a line that is shown. False if it does not fit.

        An `index` of -1 is the top of the stream, and one past its last line is the bottom.
        """
        has_a_place = index in (-1, len(transcript)) or (transcript, index) in self._taken
        if not has_a_place or self.cost_of_note(text) > self.left:
            return False
        self._notes.setdefault((transcript, index), []).append(_note_line(text))
        self.left -= self.cost_of_note(text)
        return True

    def arrange(self, transcript: Transcript, draft: Callable[[int], Draft], steps: int, limit: float) -> bool:
        """Show a stream regrouped, by the fullest of `draft(0)` to `draft(steps)` that costs no more than `limit`.

        False if none does, or if lines of it have been taken. Afterwards none can be.
        """
        arrangement = Arrangement(transcript, draft, steps, self._budget)
        if transcript in self._arrangements or self._chosen[transcript].indexes:
            return False
        if not arrangement.shrink_to(min(limit, self.left) + self.gap_cost):
            return False
        self._arrangements[transcript] = arrangement
        self.left -= arrangement.cost - self.gap_cost
        return True

    def cost_of_rows(self, rows: Sequence[str | Pointer]) -> float:
        """What the rows of a draft cost."""
        return self._budget.cost(longest_text_of(rows, self._budget))

    def filtered(self, rows: Sequence[str | Pointer]) -> list[str | Pointer]:
        """Rows that a view has decoded, after the line filter."""
        found: list[str | Pointer] = []
        for is_text, grouped in itertools.groupby(rows, lambda row: isinstance(row, str)):
            run = list(grouped)
            found += self._budget.channel.filtered("\n".join(map(str, run))).split("\n") if is_text else run
        return found

    def nested(self, text: str, room: float, first_number: int = 1) -> Sheet:
        """A sheet of its own for a text that lies inside the output, such as a log in a JSON string."""
        sample = sample_of(to_bytes(text), self._budget).numbered_from(first_number)
        transcript = Transcript("stdout", sample, None, self._budget.channel)
        sheet = Sheet([transcript], self._budget, room, None, intent=self.intent)
        sheet.is_nested = True
        return sheet

    def as_a_log(self, stream: Stream, sample: Sample) -> Transcript:
        """A stream of another run, cleaned and filtered as this run's would be."""
        return Transcript(stream, sample, True, self._budget.channel, kind="log")

    def widen(self) -> None:
        """Share what is left among the lines that were cut."""
        cut = [key for key, taken in self._taken.items() if len(key[0].lines[key[1]]) > taken.width]
        for position, key in enumerate(cut):
            self.take_within(*key, self._taken[key].cost + self.left / (len(cut) - position))

    def give_back(self, amount: float) -> bool:
        """Undo the latest choices until `amount` is free. False if there were none."""
        if not (self._taken or self._arrangements or self._notes):
            return False
        wanted = self.left + amount
        if self._arrangements:
            self._shrink_an_arrangement(amount)
        self._narrow_the_widest(wanted - self.left)
        while self._taken and self.left < wanted:
            self._remove(*next(reversed(self._taken)))
        while self._notes and self.left < wanted:
            key, lines = next(reversed(self._notes.items()))
            self.left += self._budget.cost(lines.pop())
            if not lines:
                del self._notes[key]
        return True

    @property
    def is_empty(self) -> bool:
        """Whether it shows nothing of the output but blank lines."""
        return not self._arrangements and not any(each.lines[index].strip() for each, index in self._taken)

    def shrink(self, spare_room: Callable[[Excerpt], float]) -> bool:
        """Give back until `spare_room` is not negative for what it renders. False if giving back all is not enough."""
        while (spare := spare_room(self.render())) < 0:
            if not self.give_back(-spare):
                return False
        return True

    def show_a_beginning(self, spare_room: Callable[[Excerpt], float]) -> bool:
        """For an empty sheet: show as much of the first line of text as leaves `spare_room`.

        If it must, that takes the place of all notes and warnings. False if not even a few characters fit.
        """
        texts = (each for each in self.transcripts if each.traits.is_text)
        first = next(((each, index) for each in texts for index, line in enumerate(each.lines) if line.strip()), None)
        if first is None or self._force(*first, spare_room):
            return True
        self.give_back(math.inf)
        self.warnings, self.landmarks = [], {}
        return self._force(*first, spare_room)

    def render(self) -> Excerpt:
        """Lay out what has been taken, with a marker for each gap."""
        parts: dict[str, list[str | Pointer]] = {stream: [] for stream in STREAMS}
        shown: dict[str, Ranges] = dict.fromkeys(STREAMS, ())
        gaps: list[Gap] = []
        for transcript in self.transcripts:
            indexes = self.shown(transcript)
            if indexes or transcript not in self._arrangements:  # A draft that shows only parts counts no lines.
                indexes = sorted({*range(transcript.seen_live), *indexes})
            shown[transcript.stream] = transcript.runs(indexes)
            laid_out = parts[transcript.stream]
            if arrangement := self._arrangements.get(transcript):
                laid_out += arrangement.parts()
                continue
            laid_out += self._notes.get((transcript, -1), ())
            for part in gaps_around(transcript, indexes):
                if isinstance(part, Gap):
                    gaps.append(part)
                    laid_out.append(part.marker())
                elif taken := self._taken.get((transcript, part)):
                    laid_out += [taken.text, *self._notes.get((transcript, part), ())]
            laid_out += self._notes.get((transcript, len(transcript)), ())
        drafts = [each.draft for each in self._arrangements.values()]
        return Excerpt(
            parts["stdout"],
            "".join(map(str, parts["stderr"])),
            [shown[stream] for stream in STREAMS],
            self._follow_up(gaps),
            self._clauses(),
            lines=sum(each.last_number - each.first_number + 1 for each in self.transcripts),
            shows_parts=any(not draft.shown for draft in drafts),
            cuts_lines=any(taken.is_cut for taken in self._taken.values()) or any(draft.cuts_lines for draft in drafts),
        )

    def _force(self, transcript: Transcript, index: int, spare_room: Callable[[Excerpt], float]) -> bool:
        """Take a line by the measure of the whole page, since `left` is only a cautious estimate."""
        self.anchors[transcript, index] = []
        for width in _LAST_RESORT_WIDTHS:
            self._add(transcript, index, self._prepare(transcript, index, width))
            if spare_room(self.render()) >= 0:
                return True
            self._remove(transcript, index)
        return False

    def _clauses(self) -> list[str]:
        clauses = [*self.warnings, *(each.draft.clause for each in self._arrangements.values())]
        for transcript, (noun, indexes) in self.landmarks.items():
            if unseen := sum(not self.has(transcript, index) for index in indexes):
                clauses.append(plural(unseen, f"more {noun}", at_least=not transcript.is_complete))
        clauses += (clause for transcript in self.transcripts for clause in transcript.removed)
        return list(filter(None, dict.fromkeys(clauses)))

    def _follow_up(self, gaps: Sequence[Gap]) -> FollowUp:
        if lead := next((lead for lead in self.leads if not self.has(*lead)), None):
            transcript, index = lead
            heading = self._chosen[transcript].headings.get(index, index)
            start = heading if index - heading <= _LEAD_UP_LINES and not self.has(transcript, heading) else index
            return read_of_lines(transcript, transcript.numbers[start], transcript.last_number)
        if self._arrangements and not any(gap.errors for gap in gaps):
            return next(reversed(self._arrangements.values())).follow_up()
        if gaps:
            return best_read(gaps, {transcript.lines[index] for transcript, index in self._taken}, self.ratings)
        if not self._taken:
            stdout = next((each for each in self.transcripts if each.stream == "stdout"), None)
            return read_of(stdout) if stdout else FollowUp()
        transcript, index = max(self._taken, key=lambda key: len(key[0].lines[key[1]]))
        return read_of_lines(transcript, transcript.numbers[index], transcript.last_number)

    def _shrink_an_arrangement(self, amount: float) -> None:
        transcript, arrangement = next(reversed(self._arrangements.items()))
        self.left += arrangement.cost
        if arrangement.shrink_to(arrangement.cost - amount):
            self.left -= arrangement.cost
        else:
            del self._arrangements[transcript]
            self.left -= self.gap_cost

    def _narrow_the_widest(self, amount: float) -> None:
        """Cut the costliest line further if it has been widened, which loses less than dropping a whole line."""
        if amount <= 0 or not self._taken:
            return
        key, taken = max(self._taken.items(), key=lambda item: item[1].cost)
        if taken.width > LINE_WIDTH and taken.cost > 4 * amount:
            self._taken[key] = narrow = self._prepare(*key, _MIN_WIDTH)
            self.left += taken.cost - narrow.cost
            self.take_within(*key, taken.cost - amount - 1)

    def _take_headings(self, transcript: Transcript, index: int) -> bool:
        return all(self._take_alone(transcript, each, LINE_WIDTH) for each in self.missing_headings(transcript, index))

    def _take_alone(self, transcript: Transcript, index: int, width: int) -> bool:
        if self.has(transcript, index):
            return True
        taken = self._prepare(transcript, index, width)
        price = taken.cost + self.gap_cost * self._chosen[transcript].new_gaps(index)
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

    def _undo_to(self, count: int) -> None:
        while len(self._taken) > count:
            self._remove(*next(reversed(self._taken)))

    def _prepare(self, transcript: Transcript, index: int, width: int) -> _Taken:
        line = transcript.lines[index]
        if index < transcript.seen_live:
            return _Taken("", 0, len(line))
        width = min(width, self._budget.bytes)
        if len(line) > width and (transcript, index) not in self.anchors:
            self.anchors[transcript, index] = _error_columns(line) if transcript.traits.has_errors else []
        anchors = self.anchors.get((transcript, index), ())
        crs_end_rows = "\r" in line and not transcript.traits.keeps_crs
        text, is_cut = shorten(line, width, anchors, transcript.holes.get(index, ()), crs_end_rows)
        text = f"{transcript.numbers[index]}\t{text}\n" if self.numbered else f"{text}\n"
        if text not in self._costs:
            # A meter rounds up, which on average adds half a token that the joined lines will not have.
            self._costs[text] = self._budget.cost(text) - 0.4
        return _Taken(text, self._costs[text], width, is_cut)

    def _bridge(self, transcript: Transcript, index: int, direction: int) -> list[tuple[float, range]]:
        """Lines that cost about as little as the marker in their place would, and the saving."""
        between = self._chosen[transcript].between(index, direction)
        if not 0 < len(between) <= _MAX_BRIDGED_LINES or not transcript.traits.is_text:
            return []
        saving = self.gap_cost - sum(self.cost(transcript, line) for line in between)
        return [(saving, between)] if saving >= (-self.gap_cost if len(between) == 1 else 0) else []

    def _add(self, transcript: Transcript, index: int, taken: _Taken) -> None:
        self.left -= taken.cost + self.gap_cost * self._chosen[transcript].new_gaps(index)
        self._taken[transcript, index] = taken
        self._chosen[transcript].add(index)

    def _remove(self, transcript: Transcript, index: int) -> None:
        self._chosen[transcript].remove(index)
        gaps = self._chosen[transcript].new_gaps(index)
        self.left += self._taken.pop((transcript, index)).cost + self.gap_cost * gaps
        self.left += sum(map(self._budget.cost, self._notes.pop((transcript, index), ())))


def _note_line(text: str) -> str:
    return f"[... {escape_controls(text)}]\n"


def _error_columns(line: str) -> list[int]:
    return sorted(ERROR.positions(lower_in_place(line)))[:2]


class _ChosenLines:
    """Which lines of one stream are taken, and which headings and gaps taking another would bring."""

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
