"""What a command returns, what a plan promises, what the reader gets, and the references that lead to the rest."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, final, runtime_checkable

from ..._base.constants import RECORD_NAME
from ..._base.errors import OffcutError, message, shell_advice
from ..._base.frozen import Frozen, field
from ..._base.quick_typing import NamedTuple
from ..._base.text import escape_unsendable, to_text, with_last_line
from .filter import Spelling

if TYPE_CHECKING:
    from .segment import Segment

PayloadKind = Literal["", "rows", "json"]
"""What a page of stored text may be cut between: any two characters, rows, or JSON values."""
Ranges = tuple[tuple[int, int], ...]
"""The first and last line numbers of some runs of lines."""
MAX_SLOTS = 1000
LONGEST_REFERENCE = "oc_0q0q0q0q.999"
"""As costly as a reference gets: a plan measures its notice with this."""
_ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789"
_DECORATION = " \t\r\n\"'`.,;:()[]<>*\u2018\u2019\u201c\u201d\u3002"


def _as_text(value: bytes | str) -> str:
    try:
        return to_text(value)
    except AttributeError:
        raise TypeError(f"the text for stdout or stderr must be str or bytes, not {type(value).__name__}") from None


def _checked_kind(kind: PayloadKind) -> PayloadKind:
    if kind not in ("", "rows", "json"):
        raise ValueError(f"stdout_kind and stderr_kind must be '', 'rows' or 'json', not {kind!r:.40}")
    return kind


@final
class OmittedOutput(Frozen):
    """What a command left out of its own answer, to be kept under a reference."""

    stdout: str = field(default="", converter=_as_text)
    stderr: str = field(default="", converter=_as_text)
    stdout_kind: PayloadKind = field(default="", converter=_checked_kind)
    stderr_kind: PayloadKind = field(default="", converter=_checked_kind)
    source_row: int = 0
    """The number, in its source, of the first row of `stdout`; 0 if it has none."""
    max_tokens: int = 0
    """The size of a page when the reader asks for none."""
    secrets: Sequence[Spelling] = field(default=(), kw_only=True, repr=False)
    """For a rendered selection: the values of secret variables that it holds, which its reader may not know."""


class StreamedOutput:
    """Output that was written piece by piece, as a slot sees it. `Capture` is the only kind."""

    def __init__(self, name: str, description: OmittedOutput | None) -> None:
        self.name = name
        """The reference that it will have as slot 0."""
        self.description = description
        """Gives the slot its kinds, `source_row` and `max_tokens`."""
        self.failure_class = ""
        self.status_known = True
        self.own_status: int | None = None
        """If it is the output of a program behind filters, whose status is not the call's."""
        self.segments: Sequence[Segment] = ()


@final
class Output(Frozen):
    """A command's answer, of any size. Bytes that are not UTF-8 ride as surrogate escapes."""

    stdout: str = field(default="", converter=_as_text)
    stderr: str = field(default="", converter=_as_text)
    exit_code: int = 0
    failure_class: str = ""
    omitted_output: OmittedOutput | None = None
    delivery: PendingDelivery | None = None
    """A plan, whose prepared output is delivered in place of this one."""
    stdout_kind: PayloadKind = field(default="", converter=_checked_kind, kw_only=True)
    """Says that stdout is `rows` or `json`, which chooses its view and where its pages are cut."""
    data: Mapping[str, object] | None = field(default=None, kw_only=True)
    """JSON values that `--json` adds to its object, if they fit the budget beside the texts."""

    def _check(self) -> None:
        if self.omitted_output is not None and self.delivery is not None:
            raise ValueError("an Output has at most one of omitted_output and delivery")


@final
class RecoveryOutput(Frozen):
    """What one slot holds: a payload with its status, or a selection and nothing else."""

    reference_index: int
    payload: OmittedOutput | StreamedOutput | None = None
    exit_code: int = 0
    change_selection: str = ""
    """Opaque to the host. The module's `resolve_selection` renders it on each read."""
    stdout_shown: Ranges = ()
    """First and last numbers of the runs of lines that the delivered body shows."""
    stderr_shown: Ranges = ()


@final
class PreparedDelivery(NamedTuple):
    """The same admitted bodies twice: with references, and without for when storing fails."""

    referenced: Output
    unreferenced: Output
    recovery: Sequence[RecoveryOutput] = ()


class PendingDelivery(Protocol):
    """A command's own way to cut its output, waiting for its references."""

    def reference_count(self) -> int:
        """How many slots it fills, from 0 to 1,000."""
        ...

    def prepare(self, references: Sequence[str]) -> PreparedDelivery:
        """Lay the output out with these references. It does no I/O, and leaves the plan unchanged."""
        ...


@runtime_checkable
class RecoveryFailure(Protocol):
    """For the plan of a command whose effect is done, and which must say so even if nothing can be stored."""

    def recovery_failed(self, error: Exception) -> Output:
        """Give the answer to deliver whole. It does no I/O, and the answer holds no plan or omission."""
        ...


@final
class Reference(NamedTuple):
    """A slot that was stored. Sizes count every byte written, those lost to a limit too."""

    id: str
    stdout_bytes: int = 0
    stderr_bytes: int = 0
    stdout_shown: Ranges = ()
    stderr_shown: Ranges = ()
    lost_bytes: int = 0
    shared: bool = False
    """Whether every worker with the same archive could read it when it was published."""


@final
class Result(NamedTuple):
    """A published output: it fits the budget, and its references can be read."""

    stdout: str = ""
    stderr: str = ""
    exit_code: int = 0
    failure_class: str = ""
    references: tuple[Reference, ...] = ()
    complete: bool = True
    """Whether nothing was left out, stored or not."""
    states_status: bool = False
    """Whether its notice gives the exit code."""

    def as_text(self) -> str:
        """One text, as a tool gives it: stdout, then stderr, then the status unless it is 0 or has been said."""
        text = with_last_line("", self.stdout, self.stderr.lstrip("\n")) if self.stderr else self.stdout
        if self.exit_code and not self.states_status:
            return with_last_line("", text, f"[exit {self.exit_code}]\n")
        return text


class BadReference(OffcutError):
    """A reference that cannot be read. `reason` is final: trying again gives the same."""

    failure_class = "reference"

    def __init__(self, reason: str, text: str) -> None:
        super().__init__(text)
        self.reason = reason
        """One of malformed, unknown, foreign, expired, evicted, forgotten, damaged, newer and elsewhere."""


def new_record_name() -> str:
    number = int.from_bytes(os.urandom(16))
    return "oc_" + "".join(_ALPHABET[number // 36**place % 36] for place in range(8))


def is_record_name(name: str) -> bool:
    return bool(re.fullmatch(RECORD_NAME, name))


def slot_reference(record: str, slot: int) -> str:
    return f"{record}.{slot}" if slot else record


def malformed_reference(text: str, nor: str = "") -> BadReference:
    """`nor` says what else the text could have been."""
    fault = f"{text[:40]!r} is not a reference{nor}: one looks like oc_1a2b3c4d"
    return BadReference("malformed", message(fault, shell_advice("; `offcut list` shows those stored")))


def parse_reference(text: str) -> tuple[str, int]:
    """The record and the slot, from a reference as people and models retype it."""
    record, dot, slot = text.strip(_DECORATION).lower().partition(".")
    if not is_record_name(record) or (dot and not re.fullmatch(r"[0-9]{1,3}", slot)):
        raise malformed_reference(text)
    return record, int(slot or 0)


def to_json(result: Result, data: Mapping[str, object] | None = None) -> bytes:
    r"""Write a result as one line of JSON. NUL and bytes that are not UTF-8 appear as `\xNN`.

    `data` has more members for it, none of which replaces one of the result's own.
    """
    import orjson  # Not at the top: every call without --json would pay for it.

    document: dict[str, object] = {
        "stdout": escape_unsendable(result.stdout),
        "stderr": escape_unsendable(result.stderr),
        "exitCode": result.exit_code,
        **({"failureClass": result.failure_class} if result.failure_class else {}),
        "references": [_reference_as_json(reference) for reference in result.references],
    }
    more = {name: each for name, each in (data or {}).items() if name not in document}
    return orjson.dumps(document | more, option=orjson.OPT_APPEND_NEWLINE)


def _reference_as_json(reference: Reference) -> dict[str, Any]:
    return {
        "id": reference.id,
        "stdoutBytes": reference.stdout_bytes,
        "stderrBytes": reference.stderr_bytes,
        "stdoutShown": reference.stdout_shown,
        "stderrShown": reference.stderr_shown,
        "lostBytes": reference.lost_bytes,
    } | ({"shared": True} if reference.shared else {})
