"""A stream that its view has regrouped, in as much detail as there is room for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, final

from ..._base.text import escape_controls
from .._analysis.transcript import Transcript
from .._values.budget import Budget
from .._values.output import LONGEST_REFERENCE


@final
class Pointer(NamedTuple):
    """A marker that ends with the `read` command for what it stands for."""

    text: str
    flags: str
    """What follows the reference, quoted for a shell."""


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
    """Those of the best `read` for more. By default it begins at the first line that is not shown."""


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

    def text(self) -> str:
        return self._text(self.draft, str)

    def pointers(self) -> dict[str, Pointer]:
        """Each by its line in `text`."""
        rows = self.draft.rows if self._transcript.stream == "stdout" else ()
        return {self._row(row, str): row for row in rows if isinstance(row, Pointer)}

    def read_flags(self) -> str:
        transcript = self._transcript
        if not (flags := self.draft.read_flags):
            runs = transcript.runs(sorted(self.draft.shown))
            first = runs[0][1] + 1 if runs and runs[0][0] == transcript.first_number else transcript.first_number
            flags = f"--lines {first if first <= transcript.last_number else runs[0][0]}-{transcript.last_number}"
        return f" {self._stream_flag}{flags}"

    @property
    def _stream_flag(self) -> str:
        return "--stderr " if self._transcript.stream == "stderr" else ""

    def _within(self, steps: int, limit: float) -> tuple[Draft, float] | None:
        draft, budget = self._draft_of(steps), self._budget
        text = self._text(draft, lambda flags: budget.channel.invocation(f"read {LONGEST_REFERENCE} {flags}"))
        if len(text) > budget.bytes:
            return None
        cost = budget.cost(text) + budget.channel.range_tokens * len(self._transcript.runs(sorted(draft.shown)))
        return (draft, cost) if cost <= limit else None

    def _text(self, draft: Draft, read: Callable[[str], str]) -> str:
        return "".join(self._row(row, read) for row in draft.rows)

    def _row(self, row: str | Pointer, read: Callable[[str], str]) -> str:
        """`read` makes a pointer's command of its flags."""
        text = row if isinstance(row, str) else f"[... {row.text}: {read(self._stream_flag + row.flags)}]"
        return escape_controls(text) + "\n"
