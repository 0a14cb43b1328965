"""Letting a person at a terminal watch a session and type into it."""

import os
import select

from ...catalog import Request
from ...delivery import Store, to_text
from .._session_registry import Session
from .keyboard import strokes_for, type_into

_CATCH_UP_BYTES = 1 << 16


def converse(store: Store, session: Session, request: Request) -> None:
    """Show output on the terminal and pass on typed lines, until Ctrl-D or the session's end."""
    terminal, shown = request.stdin.fileno(), 0
    with open(os.ttyname(terminal), "wb", buffering=0) as screen:
        while not request.cancellation.should_stop() and session.probe().state == "running":
            record = store.open(request.scope, session.reference)
            if (size := record.size) > shown:
                screen.write(record.read(max(shown, size - _CATCH_UP_BYTES), size))
                shown = size
            if select.select([terminal], [], [], 0.05)[0]:
                if not (typed := os.read(terminal, 4096)):
                    return
                type_into(session, strokes_for(to_text(typed), (), session, record), shown)
