"""A session's output as its terminal shows it.

Nothing holds a screen between calls. Each call draws the end of the stored output again, so that its cost does not
grow with the session's age, and `forget` leaves no copy behind.
"""

import collections
import itertools
import re
from collections.abc import Iterator

from ...delivery import Pattern, Record, Rendering, clean_terminal, escape_controls
from ...scopes import Screen
from .._session_registry import Session

_ROWS = 40
_BYTES_FOR_THE_SCREEN = 8 << 20
_BYTES_FOR_CONTEXT = 1 << 16
_BYTES_FOR_FULL_SCREEN_CONTEXT = 1 << 20
"""A full-screen program draws its labels once, and then only what changes."""
_CLEANED_BYTES = 2 << 20


def context_for(record: Record, session: Session, offset: int, keep: Pattern | None = None) -> tuple[Rendering, int]:
    """A blank screen, and the offset from which to draw on it so that it is right at `offset`."""
    rendering = Rendering(record.read, is_terminal=session.has_terminal, keep=keep)
    is_full_screen = _modes_at(record, offset).is_full_screen
    start = _start_near(record, offset - (_BYTES_FOR_FULL_SCREEN_CONTEXT if is_full_screen else _BYTES_FOR_CONTEXT))
    rendering.screen.skip(record.read(max(0, start - _BYTES_FOR_THE_SCREEN), start))
    return rendering, min(start, offset)


def text_since(record: Record, session: Session, seen: int, size: int) -> Iterator[str]:
    """The lines from the first that has been drawn since offset `seen`. Of a line that has only grown, the rest."""
    rendering, start = context_for(record, session, seen)
    collections.deque(rendering.advance(start, seen), maxlen=0)
    rendering.screen.mark_seen()
    parts = itertools.dropwhile(lambda part: not part.is_new, rendering.to_the_end(seen, size))
    for index, part in enumerate(parts):
        text = part.text if index else part.text[part.seen :]
        yield _readable(text) if size - seen <= _CLEANED_BYTES else text  # An excerpt cleans what it shows.


def current_screen(record: Record, session: Session) -> str:
    size = record.size
    start = _start_near(record, size - _BYTES_FOR_THE_SCREEN)
    rendering = Rendering(record.read, is_terminal=session.has_terminal)
    rendering.screen.skip(record.read(max(0, start - _BYTES_FOR_THE_SCREEN), start))
    collections.deque(rendering.advance(start, size), maxlen=0)
    return "".join(_readable(line.text).rstrip() + "\n" for line in rendering.screen.visible()[-_ROWS:])


def has_application_keys(record: Record) -> bool:
    return _modes_at(record, record.size).has_application_keys


def _modes_at(record: Record, offset: int) -> Screen:
    screen = Screen()
    screen.skip(record.read(max(0, offset - _BYTES_FOR_THE_SCREEN), offset))
    return screen


def _start_near(record: Record, offset: int) -> int:
    """An offset that is not inside a code, or a character."""
    if offset <= 0:
        return 0
    boundary = re.search(rb"[\x1b\r\n]", record.read(offset, offset + 4096))
    return offset + (boundary.start() if boundary else 0)


def _readable(text: str) -> str:
    return escape_controls(clean_terminal(text, keep_stamps=True))
