"""Blocking until something happens in a session, so that an agent need not poll."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ...catalog import Request
from ...delivery import Pattern, Store
from .._session_registry import Session, describe
from .matching import Matcher
from .typed import Typed

DEFAULT_SECONDS = 30
_POLL_SECONDS = 0.05
_SEALING_SECONDS = 5


def await_event(
    store: Store,
    session: Session,
    request: Request,
    pattern: Pattern | None,
    quiet: float | None,
    since: int,
    just_typed: Sequence[Typed],
) -> tuple[str, int | None]:
    """What ended the wait, and the status to report, if any. The pattern must match after offset `since`."""
    record = store.open(request.scope, session.reference)
    matcher = Matcher(pattern, session, record, since, just_typed) if pattern else None
    size, changed = since, time.monotonic()
    give_up = request.deadline or changed + DEFAULT_SECONDS
    ended_at: float | None = None
    while True:
        probe, now = session.probe(), time.monotonic()
        record = store.open(request.scope, session.reference)
        if (grown := record.size) > size:
            size, changed = grown, now
        if matcher and matcher.has_matched(size, has_ended=probe.state != "running"):
            return "the pattern matched" + (", before the screen was cleared" if matcher.was_cleared else ""), None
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
