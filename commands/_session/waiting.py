"""Blocking until something happens in a session, so that an agent need not poll."""

from __future__ import annotations

import time
from collections.abc import Iterable

from ...catalog import Request
from ...delivery import Pattern, Store, clean_terminal, to_text
from .registry import Session, describe

DEFAULT_SECONDS = 30
_POLL_SECONDS = 0.05
_SEALING_SECONDS = 5
_OVERLAP = 4096


def await_event(
    store: Store, session: Session, request: Request, pattern: Pattern | None, quiet: float | None
) -> tuple[str, int | None]:
    """What ended the wait, and the status to report, if any."""
    searched, changed = session.seen, time.monotonic()
    give_up = request.deadline or changed + DEFAULT_SECONDS
    ended_at: float | None = None
    while True:
        probe, now = session.probe(), time.monotonic()
        record = store.open(request.scope, session.reference)
        if record.size > searched:
            chunks = record.stdout.chunks(max(session.seen, searched - _OVERLAP))
            if pattern and _has_match(pattern, (chunk.data for chunk in chunks)):
                return "the pattern matched", None
            searched, changed = record.stdout.size if pattern else record.size, now
        if probe.state != "running":
            ended_at = ended_at or now
            # Its last output may still be on the way to the store.
            if record.state != "live" or now > ended_at + _SEALING_SECONDS:
                return describe(probe), probe.status.shell_code if probe.status else 1
        elif quiet is not None and now - changed >= quiet:
            return f"quiet for {quiet:g} s", None
        if request.cancellation.should_stop(_POLL_SECONDS) or now >= give_up:
            request.cancellation.raise_if_cancelled()
            return "the wait timed out, and it is still running", 124


def _has_match(pattern: Pattern, chunks: Iterable[bytes]) -> bool:
    before = b""
    for data in chunks:
        if any(pattern.matching_lines(clean_terminal(to_text(before + data)))):
            return True
        before = data[-_OVERLAP:]
    return False
