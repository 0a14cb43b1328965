"""A session's output as its terminal shows it.

Nothing holds a screen between calls. Each call draws the end of the stored output again, so that its cost does not
grow with the session's age, and `forget` leaves no copy behind. Only the terminal's modes are carried along, since a
program sets those once.
"""

import collections
import itertools
import re
from collections.abc import Iterable, Iterator

from ..._base.text import escape_controls, to_text
from ...delivery._analysis.rendering import Rendering
from ...delivery._store.record import Record
from ...delivery._values.channel import Channel
from ...delivery._values.pattern import Pattern
from ...delivery._values.terminal import clean_terminal
from ...scopes._screen.screen import Screen
from .._session_registry import Session
from .._unfinished import LONGEST_WORD, unfinished_word

_ROWS = 40
_BYTES_FOR_THE_SCREEN = 2 << 20
"""A full-screen program draws its labels once, and then only what changes."""
_BYTES_FOR_CONTEXT = 1 << 16
_CLEANED_BYTES = 2 << 20
_BYTES_FOR_A_FILTER = 4096
_BLOCK = 1 << 20
_LONGEST_SWITCH = 8


def context_for(record: Record, session: Session, offset: int, keep: Pattern | None = None) -> tuple[Rendering, int]:
    """A blank screen, and the offset from which to draw on it so that it is right at `offset`."""
    is_full_screen = _modes_at(record, session, offset).is_full_screen
    return _begun_at(record, session, offset - (_BYTES_FOR_THE_SCREEN if is_full_screen else _BYTES_FOR_CONTEXT), keep)


def text_since(record: Record, session: Session, seen: int, size: int, is_filtered: bool) -> Iterator[str]:
    """The lines from the first that has been drawn since offset `seen`.

    Of a line that has only grown, it gives the rest, unless a line filter needs all of it.
    """
    rendering, start = context_for(record, session, seen)
    collections.deque(rendering.advance(start, seen), maxlen=0)
    rendering.screen.mark_seen()
    parts = itertools.dropwhile(lambda part: not part.is_new, rendering.to_the_end(seen, size))
    for index, part in enumerate(parts):
        text = part.text if index or is_filtered else part.text[part.seen :]
        yield _readable(text) if size - seen <= _CLEANED_BYTES else text  # An excerpt cleans what it shows.


def current_screen(record: Record, session: Session, size: int) -> str:
    rendering, start = _begun_at(record, session, size - _BYTES_FOR_THE_SCREEN)
    collections.deque(rendering.advance(start, size), maxlen=0)
    return "".join(_readable(line.text).rstrip() + "\n" for line in rendering.screen.visible()[-_ROWS:])


def without_an_unfinished_word(parts: Iterable[str], record: Record, size: int, channel: Channel) -> Iterator[str]:
    """For a line filter, if the program is in the middle of a word at offset `size`."""
    word = unfinished_word(_readable(to_text(record.read(max(0, size - LONGEST_WORD), size))), channel)
    last = ""
    for part in parts:
        yield last
        last = part
    is_at_the_end = bool(word) and last.rstrip().endswith(word)
    yield f"{last.rstrip().removesuffix(word)}[... still being written]\n" if is_at_the_end else last


def filtered_after(parts: Iterable[str], record: Record, seen: int, channel: Channel) -> Iterator[str]:
    """The first of the new lines meet the line filter now, while it can see those before offset `seen`."""
    earlier = _readable(to_text(record.read(max(0, seen - _BYTES_FOR_A_FILTER), seen)))
    parts, first = iter(parts), ""
    while len(first) < _BYTES_FOR_A_FILTER or not first.endswith("\n"):
        if (part := next(parts, None)) is None:
            break
        first += part
    yield channel.filtered(first, (earlier[: earlier.rfind("\n") + 1], ""))
    yield from parts


def has_application_keys(record: Record, session: Session) -> bool:
    return _modes_at(record, session, record.size).has_application_keys


def having_seen(record: Record, session: Session, size: int) -> Session:
    """The session once its output up to `size` has been returned. Later waits look no further back than its modes."""
    offset = max(session.modes_offset, size - _BYTES_FOR_THE_SCREEN)
    return session._replace(seen=size, modes=_modes_at(record, session, offset).mode_codes(), modes_offset=offset)


def _begun_at(record: Record, session: Session, offset: int, keep: Pattern | None = None) -> tuple[Rendering, int]:
    """A blank screen in the modes of about that offset, and an offset near it that is inside no code."""
    start = max(0, offset)
    if start and (boundary := re.search(rb"[\x1b\r\n]", record.read(start, start + 4096))):
        start += boundary.start()
    rendering = Rendering(record.read, is_terminal=session.has_terminal, keep=keep)
    rendering.screen.skip(_modes_at(record, session, start).mode_codes().encode())
    return rendering, start


def _modes_at(record: Record, session: Session, offset: int) -> Screen:
    screen, known = Screen(), session.modes_offset if session.modes_offset <= offset else 0
    if known:
        screen.skip(session.modes.encode())
    for start in range(known, offset, _BLOCK):
        screen.skip(record.read(max(0, start - _LONGEST_SWITCH), min(start + _BLOCK, offset)))
    return screen


def _readable(text: str) -> str:
    return escape_controls(clean_terminal(text, keep_stamps=True))
