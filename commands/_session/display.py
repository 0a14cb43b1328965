"""A session's output as its terminal shows it.

Nothing holds a screen between calls. Each call draws the end of the stored output again, so that its cost does not
grow with the session's age, and `forget` leaves no copy behind. Only the terminal's modes are carried along, since a
program sets those once.
"""

import collections
import itertools
import re
from collections.abc import Iterable, Iterator

from ..._base.constants import DEFAULT_SIZE
from ..._base.text import escape_controls, to_text
from ...delivery._analysis.rendering import Rendering
from ...delivery._store.record import Record
from ...delivery._values.channel import LONGEST_WORD, Channel
from ...delivery._values.pattern import Pattern
from ...delivery._values.terminal import clean_terminal
from ...scopes._screen import Screen
from .._session_registry import Session

_BYTES_FOR_THE_SCREEN = 2 << 20
"""A full-screen program draws its labels once, and then only what changes."""
_BYTES_FOR_CONTEXT = 1 << 16
_CLEANED_BYTES = 2 << 20
_BYTES_FOR_A_FILTER = 4096
_MODES_BLOCK = 1 << 18
_LONGEST_MODE_CODE = 8


class Display:
    """Draws one session's output, for the length of one call."""

    def __init__(self, record: Record, session: Session) -> None:
        self.record = record
        self.session = session
        self._modes = {0: "", session.modes_offset: session.modes}
        """The mode codes at each offset where they are known, so that no output is searched for them twice."""

    def context_for(self, offset: int, keep: Pattern | None = None) -> tuple[Rendering, int]:
        """A blank screen, and the offset from which to draw on it so that it is right at `offset`."""
        is_full_screen = self._modes_at(offset).is_full_screen
        return self._begun_at(offset - (_BYTES_FOR_THE_SCREEN if is_full_screen else _BYTES_FOR_CONTEXT), keep)

    def text_since(self, seen: int, size: int, is_filtered: bool) -> Iterator[str]:
        """The lines from the first that has been drawn since offset `seen`.

        Of a line that has only grown, it gives the rest, unless a line filter needs all of it.
        """
        rendering, start = self.context_for(seen)
        collections.deque(rendering.advance(start, seen), maxlen=0)
        rendering.screen.mark_seen()
        parts = itertools.dropwhile(lambda part: not part.is_new, rendering.to_the_end(seen, size))
        for index, part in enumerate(parts):
            text = part.text if index or is_filtered else part.text[part.seen :]
            yield _readable(text) if size - seen <= _CLEANED_BYTES else text  # An excerpt cleans what it shows.

    def screen_at(self, size: int) -> str:
        rendering, start = self._begun_at(size - _BYTES_FOR_THE_SCREEN)
        collections.deque(rendering.advance(start, size), maxlen=0)
        _, rows = DEFAULT_SIZE
        return "".join(_readable(line.text).rstrip() + "\n" for line in rendering.screen.visible()[-rows:])

    def has_application_keys(self) -> bool:
        return self._modes_at(self.record.size).has_application_keys

    def save_seen(self, size: int) -> None:
        """Store that output up to `size` has been returned, and the modes, so that later waits look no further back."""
        offset = max(self.session.modes_offset, size - _BYTES_FOR_THE_SCREEN)
        modes = self._modes_at(offset).mode_codes()
        self.session.reloaded()._replace(seen=size, modes=modes, modes_offset=offset).save()

    def _begun_at(self, offset: int, keep: Pattern | None = None) -> tuple[Rendering, int]:
        """A blank screen in the modes of about that offset, and an offset near it that is inside no escape code."""
        start = max(0, offset)
        if start and (boundary := re.search(rb"[\x1b\r\n]", self.record.read(start, start + 4096))):
            start += boundary.start()
        rendering = Rendering(self.record.read, is_terminal=self.session.has_terminal, keep=keep)
        rendering.screen.skip(self._modes_at(start).mode_codes().encode())
        return rendering, start

    def _modes_at(self, offset: int) -> Screen:
        """A blank screen in the modes that the terminal had at `offset`."""
        screen, known = Screen(), max(each for each in self._modes if each <= offset)
        screen.skip(self._modes[known].encode())
        for start in range(known, offset, _MODES_BLOCK):
            end = min(start + _MODES_BLOCK, offset)
            screen.skip(self.record.read(max(0, start - _LONGEST_MODE_CODE), end))
            self._modes[end] = screen.mode_codes()
        return screen


def without_an_unfinished_word(parts: Iterable[str], record: Record, size: int, channel: Channel) -> Iterator[str]:
    """Hold back a word that the program is still writing at offset `size`, since a line filter cannot judge it."""
    word = channel.unfinished_word(_readable(to_text(record.read(max(0, size - LONGEST_WORD), size))))
    last = ""
    for part in parts:
        yield last
        last = part
    is_at_the_end = bool(word) and last.rstrip().endswith(word)
    yield f"{last.rstrip().removesuffix(word)}[... still being written]\n" if is_at_the_end else last


def filtered_after(parts: Iterable[str], record: Record, seen: int, channel: Channel) -> Iterator[str]:
    """Filter the first of the new lines now, while the line filter can be shown those before offset `seen`."""
    earlier = _readable(to_text(record.read(max(0, seen - _BYTES_FOR_A_FILTER), seen)))
    parts, first = iter(parts), ""
    while len(first) < _BYTES_FOR_A_FILTER or not first.endswith("\n"):
        if (part := next(parts, None)) is None:
            break
        first += part
    yield channel.filtered(first, (earlier[: earlier.rfind("\n") + 1], ""))
    yield from parts


def _readable(text: str) -> str:
    return escape_controls(clean_terminal(text, keep_stamps=True))
