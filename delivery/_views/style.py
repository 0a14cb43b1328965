"""How the caller wants an excerpt chosen, of a whole output or of one segment."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, Protocol, final

from ..._base.quick_typing import NamedTuple
from .._values.output import PayloadKind

if TYPE_CHECKING:
    from ..._base.text import Stream
    from .._analysis.kinds import TextKind
    from .._analysis.scanner import LastRun, Sample
    from .._values.budget import Budget
    from .._values.pattern import Pattern
    from .._values.segment import Segment
    from .sheet import Sheet


class Excerpter(Protocol):
    """Decides which lines are shown. The sheet keeps the budget and marks the gaps, whatever is chosen."""

    def choose(self, sheet: Sheet) -> None:
        """Take lines onto the sheet, the most important first. Does no I/O."""
        ...


@final
class Style(NamedTuple):
    """How an excerpt is to be chosen."""

    view: Literal["", "head", "tail"] = ""
    """Show only the beginning or only the end, in place of the excerpter's choice."""
    focus: Pattern | None = None
    """Matching lines and their context have the first claim on the budget."""
    excerpter: Excerpter | None = None
    """Chooses the lines, in place of `DefaultExcerpter`."""
    intent: str = ""
    """What the reader is looking for, in words. Views rank by it."""
    command: str = ""
    """The shell text that printed the output, if that is not the command under which it is stored."""
    numbered: bool = False
    """Whether each line that is shown has its number before it."""
    always_draws: bool = False
    """Whether output that moves the cursor is shown as its screen even if it fits, as suits a terminal's."""
    stdout_kind: PayloadKind = ""
    """What stdout is known to be, which then need not be guessed."""
    failed: bool | None = None
    """Whether output that has no exit status reports a failure, if that is known."""
    kind: TextKind | None = None
    """What to take the text for, whatever it looks like."""
    rule_for: Callable[[str], tuple[Budget | None, Style]] | None = None
    """Set by the host: the budget and the view that the owner's rules give to one command of a chain."""


class SampledSegment(NamedTuple):
    """A segment with all that is needed to show it."""

    segment: Segment
    samples: Mapping[Stream, Sample]
    style: Style
    budget: Budget | None = None
    """What the owner's rules give it, if they have a say."""
    last_run: LastRun | None = None
