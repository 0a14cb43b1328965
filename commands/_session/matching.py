"""Looking for a pattern in what a session shows. The rules:

1. Lines are matched as the screen has them, and whole, so `^` is the start of a line.
2. A match counts if it ends in new text. So it may begin in text that an earlier call has returned.
3. A line that echoes what was typed never matches.
4. The screen is also looked at just before it is cleared, so that it does not matter when the wait began.
5. Each byte is drawn once, however often we look.
"""

import re
import time
from collections.abc import Iterable, Sequence

from ...delivery import Pattern, Record, clean_terminal
from ...scopes import ScreenText
from .._session_registry import Session
from .display import context_for
from .echoes import Echoes, Line
from .typed import Typed, typed_into

_ECHO_SECONDS = 0.3
"""An echo that is half written cannot be known, so while one is awaited a line has this long to end."""
_LONGEST_ECHO = 1 << 16
_CARRIED_CHARACTERS = 4096
_CLEAR = rb"(?:\x1b\[H)?\x1b\[[23]J|\x1b\[H\x1b\[0?J|\x1bc|\x1b\[\?1049l"
_BYTES_SEARCHED_FOR_CLEARS = 1 << 20


class Matcher:
    def __init__(
        self, pattern: Pattern, session: Session, record: Record, since: int, just_typed: Sequence[Typed]
    ) -> None:
        """Output is new from offset `since` on. What comes before is drawn only for the screen's sake.

        `just_typed` is known even if it has made the program end, and the keeper with it.
        """
        self._typed = {typed.number: typed for typed in typed_into(session, after=-1)}
        self._typed |= {typed.number: typed for typed in just_typed}
        self._pattern = pattern
        self._session = session
        self._record = record
        self._since = since
        self._rendering, self._start = context_for(record, session, since, keep=pattern)
        self._position = self._start
        self._echoes = Echoes()
        self._last_expected = -1
        self._held_since: float | None = None
        self._carried = ""
        self._lines_scrolled = 0
        self.was_cleared = False
        """Whether the screen was cleared after the line that matched."""

    def has_matched(self, size: int, has_ended: bool) -> bool:
        """Look at the output up to offset `size`."""
        self._typed |= {each.number: each for each in typed_into(self._session, after=max(self._typed, default=-1))}
        for typed in self._typed.values():
            if typed.number > self._last_expected and self._start <= typed.offset <= size:
                if self._matches_until(typed.offset):
                    return True
                self._expect(typed)
        if self._echoes.are_awaited and not has_ended:
            start = max(self._position, size - _LONGEST_ECHO)
            if self._matches_until(start + self._record.read(start, size).rfind(b"\n") + 1):
                return True
            if self._echoes.are_awaited and self._is_held(size):
                return False
        return self._matches_until(size)

    def _expect(self, typed: Typed) -> None:
        screen = self._rendering.screen
        lines, index = screen.visible(), screen.cursor_line
        text = lines[index].text.removesuffix("\n") if index < len(lines) else ""
        self._echoes.expect(typed, Line(self._lines_scrolled + len(screen.hidden()) + index, text))
        self._last_expected = typed.number

    def _is_held(self, size: int) -> bool:
        now = time.monotonic()
        self._held_since = self._held_since or now
        if size > self._position and now - self._held_since < _ECHO_SECONDS:
            return True
        self._held_since = None
        return False

    def _matches_until(self, end: int) -> bool:
        self._draw_until(min(end, self._since), is_searched=False)
        start = max(self._position, end - _BYTES_SEARCHED_FOR_CLEARS)
        for clear in re.finditer(_CLEAR, self._record.read(start, end)):
            if self._draw_until(start + clear.start(), is_searched=True):
                self.was_cleared = True
                return True
        return self._draw_until(end, is_searched=True)

    def _draw_until(self, end: int, is_searched: bool) -> bool:
        if end <= self._position:
            return False
        rendering, start, self._position = self._rendering, self._position, end
        self._echoes.expire(start)
        for part in map(self._with_its_beginning, rendering.advance(start, end)):
            if self._matches(part, self._lines_scrolled, is_searched):
                return True
            self._lines_scrolled += part.text.count("\n")
        lines = [*rendering.screen.hidden(), *rendering.screen.visible()]
        if lines and self._carried:
            lines[0] = ScreenText(self._carried + lines[0].text, len(self._carried) + lines[0].seen)
        rendering.screen.mark_seen()
        return any(self._matches(line, number, is_searched) for number, line in enumerate(lines, self._lines_scrolled))

    def _with_its_beginning(self, part: ScreenText) -> ScreenText:
        """A very long line scrolls off in parts. A NUL stands for what is dropped of it, so that `^` cannot match."""
        whole = ScreenText(self._carried + part.text, len(self._carried) + part.seen)
        unfinished = whole.text.rpartition("\n")[2]
        is_cut = len(unfinished) > _CARRIED_CHARACTERS
        self._carried = f"\0{unfinished[-_CARRIED_CHARACTERS:]}" if is_cut else unfinished
        return whole

    def _matches(self, part: ScreenText, number: int, is_searched: bool) -> bool:
        """`number` is that of its first line. A part that is not searched may still hold an echo."""
        if not part.is_new:
            return False
        text = clean_terminal(part.text, keep_stamps=True).removesuffix("\n")
        lines = text.split("\n")
        found: Iterable[int] = range(len(lines))
        if len(lines) > 1 and not self._echoes.are_awaited:  # Only an awaited echo makes each of many worth a look.
            found = (index for index, _ in self._pattern.matching_lines(text)) if is_searched else ()
        return any(
            not self._echoes.includes(Line(number + index, lines[index]))
            and is_searched
            and self._pattern.matches_past(lines[index], 0 if index else part.seen)
            for index in found
        )
