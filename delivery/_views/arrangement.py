"""A stream that its view has regrouped, in as much detail as there is room for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, final

from ..._base.text import escape_controls
from .._analysis.transcript import Transcript
from .._values.budget import Budget
from .._values.follow_up import FollowUp
from .._values.output import LONGEST_REFERENCE
from .gaps import read_of, read_of_lines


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
class Draft(NamedTuple):
    """One layout of a whole stream. Unlike lines that are taken, it must itself declare what it leaves out."""

    rows: Sequence[str | Pointer]
    """Without line ends."""
    shown: Sequence[int] = ()
    """The indexes of the lines that the rows show."""
    clause: str = ""
    """For the notice: how the text was altered, and what was counted."""
    read_flags: str = ""
    """Those of the best `read` for more, as shell text. By default it begins at the first line that is not shown."""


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
        return _parts_of(self.draft)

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
        text = "".join(part if isinstance(part, str) else self._at_its_longest(part) for part in _parts_of(draft))
        if len(text) > budget.bytes:
            return None
        ranges = len(self._transcript.runs(sorted(draft.shown)))
        cost = budget.cost(text) + budget.channel.encoding.range_tokens * ranges
        return (draft, cost) if cost <= limit else None

    def _at_its_longest(self, pointer: Pointer) -> str:
        follow_up = pointer.follow_up._replace(reference=LONGEST_REFERENCE)
        return pointer.line(self._budget.channel.speller.spell(follow_up))


def _parts_of(draft: Draft) -> list[str | Pointer]:
    return [escape_controls(row) + "\n" if isinstance(row, str) else row for row in draft.rows]
