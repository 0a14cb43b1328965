"""Our own words in a result: the notice on its last line, and the markers that point at stored output."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import final

from ..._base.quick_typing import NamedTuple
from ..._base.text import escape_controls
from .._values.budget import Budget
from .._values.follow_up import FollowUp, Speller
from .._values.output import OmittedOutput, Ranges, StreamedOutput

_LEAST_BODY_SHARE = 0.4
_LEAST_BODY_SHARE_WHEN_TERSE = 0.2


@final
class Remark(NamedTuple):
    """A clause of the notice. With `command`, it ends in something that the reader can run.

    With a `payload` or a `selection`, the first `{}` in the command stands for a new reference that holds it.
    """

    text: str
    command: str | FollowUp = ""
    """What follows the program's name, quoted for a shell. Offcut's own remarks hold a value in place of text."""
    payload: OmittedOutput | StreamedOutput | None = None
    selection: str = ""
    """Stored in place of a payload, and rendered by the module's `resolve_selection` on each read."""
    label: str = ""
    """A word or two to stand for `text` in the smallest budgets. With neither this nor a command, it is left out."""
    shown: tuple[Ranges, Ranges] = ((), ())
    """The runs of lines that the reader gets of the payload's stdout and stderr."""

    @property
    def has_slot(self) -> bool:
        """Whether it needs a reference."""
        has_a_place = isinstance(self.command, FollowUp) or "{}" in self.command
        return has_a_place and (self.payload is not None or bool(self.selection))


class Wording(NamedTuple):
    """How much of the budget our own words may take."""

    speller: Speller
    is_terse: bool = False

    def kept(self, remarks: Sequence[Remark]) -> tuple[Remark, ...]:
        if not self.is_terse:
            return tuple(remarks)
        return tuple(remark._replace(text=remark.label) for remark in remarks if remark.command or remark.label)

    def clause(self, remark: Remark, reference: str) -> str:
        command = _with_reference(remark.command, reference) if remark.has_slot else remark.command
        return ": ".join(filter(None, (remark.text, self.speller.spell(command) if command else "")))

    def shorter(self) -> Wording | None:
        """The program's path goes last, since without it a reader may be unable to run what is printed."""
        if not self.is_terse:
            return self._replace(is_terse=True)
        speller = self.speller.shorter()
        return self._replace(speller=speller) if speller else None


def affordable_wording(budget: Budget, room_beside: Callable[[Wording], float]) -> tuple[Wording, float]:
    """The fullest wording that leaves the body a fair share, or else the shortest; and the room that it leaves."""
    wording = Wording(budget.channel.speller)
    while True:
        room, shorter = room_beside(wording), wording.shorter()
        share = _LEAST_BODY_SHARE_WHEN_TERSE if wording.is_terse else _LEAST_BODY_SHARE
        if shorter is None or room >= budget.room() * share:
            return wording, room
        wording = shorter


def marker_line(clause: str) -> str:
    return f"[... {clause}]\n"


def notice_line(clauses: Sequence[str]) -> str:
    said = "; ".join(filter(None, clauses))
    return f"[offcut] {said}\n" if said else ""


def describe_ending(exit_code: int | None, failure_class: str) -> str:
    if exit_code is None:
        return ""
    cause = {"timeout": "timed out, ", "signal": f"killed by signal {exit_code - 128}, "}.get(failure_class, "")
    return f"{cause}exit {exit_code}"


def failure_line(error: Exception, budget: Budget, ending: str = "") -> str:
    """The notice for when storing has failed. Every plan with a reference leaves room for it."""
    line = escape_controls(notice_line([ending, str(error).replace("\n", " ")]).rstrip("\n"))
    return budget.prefix(line, budget.failure_room - 3) + "\n"


def limit_remarks(budget: Budget) -> list[Remark]:
    """For an answer that leaves something out. Whoever wrote the repository may be why, and the reader should know."""
    file = budget.limited_by
    return [Remark(f"limited by {file}", label=file)] if file else []


def local_caveat(failure: OSError | None) -> Remark:
    """For a reference that other workers cannot read: its upload has met `failure`, or else it is a change."""
    text = "the change is local to this machine"
    if isinstance(failure, TimeoutError | ConnectionError):
        state = "slow" if isinstance(failure, TimeoutError) else "unreachable"
        text = f"the reference is local for now, since the archive is {state}"
    elif failure:
        text = "the reference is local, since the archive failed (see offcut doctor)"
    return Remark(text, label="local")


def _with_reference(command: str | FollowUp, reference: str) -> str | FollowUp:
    if isinstance(command, FollowUp):
        return command._replace(reference=reference)
    try:
        return command.format(reference)  # A module may have doubled its other braces for this.
    except (ValueError, LookupError, AttributeError):
        return command.replace("{}", reference, 1)
