"""The last line of a result: how the command ended, what is missing, and how to get it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, final

from ._budget import Budget
from ._output import OmittedOutput
from ._text import escape_controls


@final
class Remark(NamedTuple):
    """A clause of the notice. With `command`, it ends in something that the reader can run.

    With a `payload` or a `selection`, the first `{}` in the command stands for a new reference that holds it.
    """

    text: str
    command: str = ""
    payload: OmittedOutput | None = None
    selection: str = ""
    label: str = ""
    """One word to stand for `text` in the smallest budgets."""

    @property
    def has_slot(self) -> bool:
        return "{}" in self.command and (self.payload is not None or bool(self.selection))


def describe_ending(exit_code: int | None, failure_class: str) -> str:
    if exit_code is None:
        return ""
    cause = {"timeout": "timed out, ", "signal": f"killed by signal {exit_code - 128}, "}.get(failure_class, "")
    return f"{cause}exit {exit_code}"


def notice_line(ending: str, remarks: Sequence[Remark], references: Sequence[str], program: str) -> str:
    """`references` fill the remarks that have a slot, in order."""
    unused = iter(references)
    clauses = [ending]
    for remark in remarks:
        command = _with_reference(remark.command, next(unused)) if remark.has_slot else remark.command
        clauses.append(": ".join(filter(None, (remark.text, command and f"{program} {command}"))))
    return f"[offcut] {'; '.join(filter(None, clauses))}\n"


def _with_reference(command: str, reference: str) -> str:
    try:
        return command.format(reference)  # A module may have doubled its other braces for this.
    except (ValueError, LookupError, AttributeError):
        return command.replace("{}", reference, 1)


def failure_line(error: Exception, budget: Budget, ending: str = "") -> str:
    line = escape_controls(f"[offcut] {ending}{'; ' if ending else ''}{error}".replace("\n", " "))
    return budget.prefix(line, budget.failure_room - 3) + "\n"


def with_last_line(stdout: str, stderr: str, line: str) -> str:
    """`stderr` with `line` at its end, on a line of its own even where both streams share a file."""
    return stderr + ("" if (stderr or stdout)[-1:] in ("", "\n") else "\n") + line
