"""Typing into a session as a person would."""

import re
import time
from collections.abc import Sequence

from ...delivery import Record
from ...scopes import OffcutError
from .._session_registry import Session, locked
from .display import has_application_keys
from .keys import ENTER, key_code, key_for_a_pipe
from .typed import Typed, note_typed

_PAUSE_SECONDS = 0.03
"""Many programs take what arrives in one read for a paste, or for one key with Alt."""


def strokes_for(text: str, keys: Sequence[str], session: Session, record: Record | None) -> list[str]:
    """What to send, one piece after another, for this text and then these keys."""
    if session.has_terminal is False:
        return [text + "".join(map(key_for_a_pipe, keys))]
    are_application_keys = bool(keys) and record is not None and has_application_keys(record, session)
    codes = [key_code(key, are_application_keys) for key in keys]
    if not session.has_terminal:  # It may have pipes, and a terminal in line mode takes a newline too.
        return [text, *codes]
    typed = re.sub(r"\r?\n", ENTER, text)
    return [typed[:-1], ENTER, *codes] if typed.endswith(ENTER) else [typed, *codes]


def type_into(session: Session, strokes: Sequence[str], offset: int) -> list[Typed]:
    """`offset` is the size of the session's output so far. Gives the lines that a terminal may echo."""
    typed: list[Typed] = []
    first, *others = [stroke for stroke in strokes if stroke] or [""]
    with locked(session.folder / "typing.lock"):  # Another call must not come between a text and its Enter.
        if session.has_terminal:
            text, *keys = strokes
            typed = note_typed(session, text, offset, is_edited=ENTER in keys and (not text or keys[0] != ENTER))
        session.backend.nudge(session.ref, first)
        for stroke in others:
            time.sleep(_PAUSE_SECONDS)
            try:
                session.backend.nudge(session.ref, stroke)
            except OffcutError:
                if not _has_ended(session):  # If it has, the stroke before made it quit, which is no failure.
                    raise
                break
    return typed


def _has_ended(session: Session) -> bool:
    """Its keeper knows that a moment before a probe does."""
    try:
        session.backend.nudge(session.ref, "")
    except OffcutError:
        return True
    return False
