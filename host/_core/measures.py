"""The sizes of a call, for its event."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ...delivery import Store, StoredStream, to_text
from ...scopes import OffcutError, Stream
from .events import CallCompleted

_SAMPLE_BYTES = 1 << 13
_METERED_PARTS, _METERED_BYTES = 4, 1 << 10
_BYTES_PER_TOKEN = 4
"""For raw output, which no meter has seen."""


def measured(
    event: CallCompleted, given: Sequence[tuple[Stream, bytes]], raw_bytes: int, store: Store
) -> CallCompleted:
    """`given` is what the reader got on the budget, and `raw_bytes` how much it got beyond that."""
    size = sum(len(data) for _, data in given) + raw_bytes
    tokens = sum(event.budget.meter(to_text(data)) for _, data in given if data) + -(-raw_bytes // _BYTES_PER_TOKEN)
    event = event._replace(delivered_bytes=size, delivered_tokens=tokens, produced_bytes=size, produced_tokens=tokens)
    if not event.references:
        return event
    stored = sum(reference.stdout_bytes + reference.stderr_bytes for reference in event.references)
    kind, tokens_per_byte = "log", tokens / max(1, size)
    with contextlib.suppress(OffcutError):  # It may have been evicted already.
        record = store.open(event.scope, event.references[0].id)
        stream = max(record.stdout, record.stderr, key=lambda stream: stream.size)
        if stream.size:
            kind, tokens_per_byte = _judged(stream, event)
    if stored <= size:  # Then only a rest is stored, or a selection.
        return event._replace(kind=kind)
    return event._replace(kind=kind, produced_bytes=stored, produced_tokens=round(stored * tokens_per_byte))


def _judged(stream: StoredStream, event: CallCompleted) -> tuple[str, float]:
    from ...delivery import kind_of  # Not at the top: output that fits would pay for it.

    kind = kind_of(to_text(stream.read(0, _SAMPLE_BYTES)), event.subject, failed=event.exit_code != 0)
    starts = range(0, stream.size, max(_METERED_BYTES, stream.size // _METERED_PARTS))[:_METERED_PARTS]
    metered = b"".join(stream.read(start, start + _METERED_BYTES) for start in starts)
    return kind, event.budget.meter(to_text(metered)) / max(1, len(metered))
