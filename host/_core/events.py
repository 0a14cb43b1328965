"""What a host tells its owner of each call, and how the sizes in that are measured."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import final

from ..._base.constants import USUAL_BYTES_PER_TOKEN
from ..._base.errors import OffcutError
from ..._base.quick_typing import NamedTuple
from ..._base.text import Stream, to_text
from ...catalog._request import ReadObservation
from ...delivery._store.record import StoredStream
from ...delivery._stores import Store
from ...delivery._values.budget import Budget
from ...delivery._values.output import Reference, Result
from ...scopes._retained import Retained

_SAMPLE_BYTES = 1 << 13
_METERED_PARTS, _METERED_BYTES = 4, 1 << 10


@final
class CallCompleted(NamedTuple):
    """How a call ended. There is exactly one for each call, also one that was refused, failed or was cancelled.

    Read it by its fields' names, since it may gain more.
    """

    command: str
    """The name of the catalog's command, or of another tool whose result was fitted."""
    args: tuple[str, ...]
    """The command's own words, unmasked. A call that was refused before they were read has none."""
    scope: Retained
    budget: Budget
    result: Result
    """What the reader was given. After a cancellation it has no text, and its `failure_class` is `cancelled`."""
    duration: float
    """In seconds."""
    subject: str = ""
    """What rules are matched against, unmasked: the shell text that was run, or else the name and the arguments."""
    stands_in: bool = False
    """Whether the output is that of another tool, or was given to `fit`, and no command of the catalog made it."""
    kind: str = ""
    """What the stored output looks like, such as `log` or `hits`; empty if nothing was stored."""
    produced_bytes: int = 0
    """The size of the output before it was shortened."""
    produced_tokens: int = 0
    """Its tokens, estimated from samples of it."""
    delivered_bytes: int = 0
    """The size of all that the reader was given, status lines included."""
    delivered_tokens: int = 0
    accounting: str = "output"
    """The command's trait of that name."""
    made_by: str = ""
    """In a chain, the command that failed behind filters or else printed most, unmasked; empty if that is unknown."""
    hidden_failures: int = 0
    """How many programs had failed behind the command's own filters, and were brought to light."""
    has_failed: bool = False
    """Whether the result's status is not 0, or that of a command in its chain is known not to be."""

    @property
    def exit_code(self) -> int:
        """The status of the result."""
        return self.result.exit_code

    @property
    def failure_class(self) -> str:
        """The result's failure class; empty if the command ran to its end, whatever its status."""
        return self.result.failure_class

    @property
    def references(self) -> tuple[Reference, ...]:
        """What was stored."""
        return self.result.references


def observation_of(event: CallCompleted) -> ReadObservation:
    result = event.result
    complete = result.complete and not result.failure_class
    return ReadObservation(event.command, event.duration, result.exit_code, result.failure_class, complete)


def measured(
    event: CallCompleted, given: Sequence[tuple[Stream, bytes]], raw_bytes: int, own_size: int | None, store: Store
) -> CallCompleted:
    """`given` is what the reader got on the budget, and `raw_bytes` how much it got beyond that.

    `own_size` is that of the call's output, if what its filters hid is stored too. Nobody would have read that.
    """
    size = sum(len(data) for _, data in given) + raw_bytes
    tokens = sum(event.budget.meter(to_text(data)) for _, data in given if data) + -(
        -raw_bytes // USUAL_BYTES_PER_TOKEN
    )
    event = event._replace(delivered_bytes=size, delivered_tokens=tokens, produced_bytes=size, produced_tokens=tokens)
    if not event.references:
        return event
    stored = sum(reference.stdout_bytes + reference.stderr_bytes for reference in event.references)
    kind, tokens_per_byte = "log", tokens / max(1, size)
    with contextlib.suppress(OffcutError):  # It may have been evicted already.
        record = store.open(event.scope, event.references[0].id)
        stream = max(record.stdout, record.stderr, key=lambda stream: stream.size)
        if stream.size:
            kind, tokens_per_byte = _kind_and_token_rate(stream, event)
    if own_size is not None:
        return event._replace(kind=kind, produced_bytes=own_size, produced_tokens=round(own_size * tokens_per_byte))
    if stored <= size:  # Then only a rest is stored, or a selection.
        return event._replace(kind=kind)
    return event._replace(kind=kind, produced_bytes=stored, produced_tokens=round(stored * tokens_per_byte))


def _kind_and_token_rate(stream: StoredStream, event: CallCompleted) -> tuple[str, float]:
    from ...delivery._analysis.kinds import kind_of  # Not at the top: output that fits would pay for it.

    kind = kind_of(to_text(stream.read(0, _SAMPLE_BYTES)), event.made_by or event.subject, failed=event.has_failed)
    starts = range(0, stream.size, max(_METERED_BYTES, stream.size // _METERED_PARTS))[:_METERED_PARTS]
    metered = b"".join(stream.read(start, start + _METERED_BYTES) for start in starts)
    return kind, event.budget.meter(to_text(metered)) / max(1, len(metered))
