"""The parts of an excerpt: cut lines, the markers of gaps, regrouped drafts, and the `read` that each leads to."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import final

from ..._base.frozen import Frozen
from ..._base.quick_typing import NamedTuple
from ..._base.text import escape_controls, plural, to_bytes
from .._analysis.transcript import HOLE, Transcript
from .._values.budget import Budget
from .._values.follow_up import FollowUp
from .._values.output import LONGEST_REFERENCE, Ranges

_CONTEXT_LINES = 5
_LEAD_UP_LINES = 100

_NOT_WORTH_A_MARK = 40
"""So few characters cost about as much as the marker in their place would."""


@final
class Excerpt(NamedTuple):
    """The chosen lines of both streams, with a marker for each gap."""

    stdout_parts: Sequence[str | Pointer]
    """Text, and the markers that are to get the capture's reference."""
    stderr: str
    shown: Sequence[Ranges]
    """The runs of lines that it shows of stdout, and those of stderr."""
    follow_up: FollowUp
    """The most promising `read`."""
    clauses: Sequence[str] = ()
    """What the notice must say of it."""
    lines: int = 0
    """How many lines there were to choose from."""
    shows_parts: bool = False
    """Whether it shows values that are not whole lines of the output, so that a count of those would mislead."""
    cuts_lines: bool = False
    """Whether a line is shown only in part."""

    @property
    def stdout(self) -> str:
        return "".join(map(str, self.stdout_parts))


class Shortened(NamedTuple):
    text: str
    is_cut: bool


def shorten(
    line: str, width: int, anchors: Sequence[int] = (), holes: Sequence[int] = (), crs_end_rows: bool = False
) -> Shortened:
    """About `width` characters of `line`: its ends and what is around `anchors`, with each cut marked.

    `holes` has the size of each `HOLE` in it. With `crs_end_rows`, each carriage return becomes a newline.
    """
    slack = min(_NOT_WORTH_A_MARK, 2 * width)
    if len(line) <= width + slack and not holes:
        return Shortened(_printable(line, crs_end_rows), False)
    head = width * 3 // 4
    wanted = [(0, head), (len(line) - (width - head), len(line))]
    wanted += [(anchor - width // 8, anchor + width // 2) for anchor in anchors if anchor > head // 2]
    # Holes in frames that were redrawn are gone, and those were the first.
    sizes = list(holes[len(holes) - line.count(HOLE) :])
    parts: list[str] = []
    position, is_cut = 0, HOLE in line
    for start, end in sorted(wanted):
        if start > position + slack:
            parts.append(_mark(line[position:start], sizes))
            position, is_cut = start, True
        first, *after_holes = line[position : max(position, end)].split(HOLE)
        parts.append(_printable(first, crs_end_rows))
        parts += [_mark(HOLE, sizes) + _printable(stretch, crs_end_rows) for stretch in after_holes]
        position = max(position, end)
    return Shortened("".join(parts), is_cut)


def _mark(omitted: str, hole_sizes: list[int]) -> str:
    holes = [hole_sizes.pop(0) for _ in range(omitted.count(HOLE))]
    size = len(to_bytes(omitted.replace(HOLE, ""))) + sum(holes)
    return f"[... {size} bytes omitted ...]" if all(holes) else "[... more bytes omitted ...]"


def _printable(text: str, crs_end_rows: bool) -> str:
    if crs_end_rows:
        return escape_controls(text.replace("\r", "\n"))
    # A CR that ends a line of source code or of a diff belongs to it.
    return escape_controls(text[:-1]) + "\r" if text.endswith("\r") else escape_controls(text)


class Gap(NamedTuple):
    """A run of lines that are not shown, from number `first` to number `last`."""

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
        if not start or not self.sampled or not self.transcript.traits.folds_repeats or not lines[start - 1].strip():
            return False
        return all(lines[index] == lines[start - 1] for index in self.indexes)

    def marker(self) -> str:
        span = f"line {self.first}" if self.first == self.last else f"lines {self.first}-{self.last}"
        if not self.transcript.traits.is_text:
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


@final
class Pointer(NamedTuple):
    """A marker that ends with the `read` command for what it stands for."""

    text: str
    follow_up: FollowUp

    def line(self, command: str) -> str:
        return escape_controls(f"[... {self.text}: {command}]") + "\n"

    def __str__(self) -> str:
        """Its line where it cannot have a reference, as in stderr."""
        return self.line(self.follow_up.options_as_shell_text())


@final
class Draft(Frozen):
    """One layout of a whole stream. Unlike lines that are taken, it must itself declare what it leaves out."""

    rows: Sequence[str | Pointer]
    """Without line ends."""
    shown: Sequence[int] = ()
    """The indexes of the lines that the rows show."""
    clause: str = ""
    """For the notice: how the text was altered, and what was counted."""
    read_flags: str = ""
    """Those of the best `read` for more, as shell text. By default it begins at the first line that is not shown."""
    cuts_lines: bool = False
    """Whether it shows only a part of any line in `shown`."""


Drafts = tuple[Callable[[int], Draft], int]
"""What makes a draft at each level of detail, and the fullest level."""


class Arrangement:
    """The fullest of a view's drafts that fits a limit. Each is made anew, so the counts in it are always true."""

    def __init__(self, transcript: Transcript, draft: Callable[[int], Draft], steps: int, budget: Budget) -> None:
        self._transcript = transcript
        self._draft_of = draft
        self._budget = budget
        self._steps = steps
        self.draft = Draft(())
        self.cost = 0.0

    def shrink_to(self, limit: float) -> bool:
        """False if not even the barest draft fits."""
        best = self._within(0, limit)
        low, high = 0, self._steps + 1
        while best and high - low > 1:
            middle = min((low + high) // 2, 4 * low + 64)  # Most drafts are far too long, and slow to make.
            if found := self._within(middle, limit):
                best, low = found, middle
            else:
                high = middle
        if best:
            self._steps, (self.draft, self.cost) = low, best
        return best is not None

    def parts(self) -> list[str | Pointer]:
        """The lines of the draft, each with its line end, and its pointers."""
        return _parts_of(self.draft.rows)

    def follow_up(self) -> FollowUp:
        """The `read` that the draft names, or its shortest pointer's, or else one from the first line not shown."""
        transcript = self._transcript
        if self.draft.read_flags:
            return read_of(transcript)._replace(flags=self.draft.read_flags)
        if offered := [row.follow_up for row in self.draft.rows if isinstance(row, Pointer)]:
            return min(offered, key=lambda follow_up: len(follow_up.options_as_shell_text()))
        runs = transcript.runs(sorted(self.draft.shown))
        first = runs[0][1] + 1 if runs and runs[0][0] == transcript.first_number else transcript.first_number
        return read_of_lines(
            transcript, first if first <= transcript.last_number else runs[0][0], transcript.last_number
        )

    def _within(self, steps: int, limit: float) -> tuple[Draft, float] | None:
        draft, budget = self._draft_of(steps), self._budget
        text = longest_text_of(draft.rows, budget)
        if len(text) > budget.bytes:
            return None
        ranges = len(self._transcript.runs(sorted(draft.shown)))
        cost = budget.cost(text) + budget.channel.encoding.range_tokens * ranges
        return (draft, cost) if cost <= limit else None


def longest_text_of(rows: Sequence[str | Pointer], budget: Budget) -> str:
    """The rows as they would be delivered, with the longest reference in each pointer."""

    def spelled(pointer: Pointer) -> str:
        return pointer.line(budget.channel.speller.spell(pointer.follow_up._replace(reference=LONGEST_REFERENCE)))

    return "".join(part if isinstance(part, str) else spelled(part) for part in _parts_of(rows))


def _parts_of(rows: Sequence[str | Pointer]) -> list[str | Pointer]:
    return [escape_controls(row) + "\n" if isinstance(row, str) else row for row in rows]
