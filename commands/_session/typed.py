"""What a later call may know of what was typed into a session.

It may be a password, and even a checksum would give a short one away. So the session's folder says only when each of
the latest lines was typed. Their texts are in the keeper's memory, and go with it.
"""

import contextlib
import re
from typing import NamedTuple

import orjson

from ...scopes import replacing
from .._session_registry import Session

_FILE = "typed-at.json"
_MOST_LINES = 50
_LONGEST_LINE = 1 << 16
"""No longer echo is looked for."""


class Typed(NamedTuple):
    number: int
    """Counts the lines that were typed into the session."""
    offset: int
    """How much output the session had by then."""
    text: str | None
    """It is empty if only the program knows the line, as after tab or up, and `None` once the keeper has ended."""

    @property
    def length(self) -> int:
        return len(self.text or "")

    def is_at(self, line: str, column: int) -> bool:
        return column >= 0 and line.startswith(self.text or "", column)


def typed_into(session: Session, after: int) -> list[Typed]:
    """The lines whose numbers are higher than `after`."""
    later = [(number, offset) for number, offset in _moments(session) if number > after]
    texts = session.backend.recall(session.ref) if later else {}
    return [Typed(number, offset, texts.get(str(number))) for number, offset in later]


def note_typed(session: Session, text: str, offset: int, *, is_edited: bool) -> list[Typed]:
    """`is_edited` says that keys or earlier calls, and not `text` alone, have made the line that Enter ends."""
    lines = [line if len(line) <= _LONGEST_LINE else "" for line in map(str.strip, re.split(r"[\r\n]", text)) if line]
    lines = [*lines[:-1], ""] if is_edited else lines
    moments = _moments(session)
    first = moments[-1][0] + 1 if moments else 0
    typed = [Typed(number, offset, line) for number, line in enumerate(lines, first)][-_MOST_LINES:]
    session.backend.remember(session.ref, {str(each.number): each.text or "" for each in typed})
    with replacing(session.folder / _FILE) as file:
        file.write(orjson.dumps([*moments, *((each.number, offset) for each in typed)][-_MOST_LINES:]))
    return typed


def forget_typed(session: Session) -> None:
    (session.folder / _FILE).unlink(missing_ok=True)


def _moments(session: Session) -> list[tuple[int, int]]:
    """The number and the offset of each line."""
    with contextlib.suppress(FileNotFoundError):
        return orjson.loads((session.folder / _FILE).read_bytes())
    return []
