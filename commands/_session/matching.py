"""Looking for a pattern in what a session shows. The rules:

1. Lines are matched as the screen has them, and whole, so `^` is the start of a line.
2. A match counts if it ends in new text. So it may begin in text that an earlier call has returned.
3. A line that echoes what was typed never matches.
4. Each byte is drawn once, however often we look.
"""

import time

from ...delivery import Pattern, Record, clean_terminal
from ...scopes import ScreenText
from .._session_registry import Session
from .display import context_for
from .echoes import Echoes, Typed, typed_into

_ECHO_SECONDS = 0.3
"""An echo that is half written cannot be known, so while one is awaited a line has this long to end."""
_LONGEST_ECHO = 1 << 16
_CARRIED_CHARACTERS = 4096


class Matcher:
    def __init__(self, pattern: Pattern, session: Session, record: Record, since: int) -> None:
        """Output is new from offset `since` on. What comes before is drawn only for the screen's sake."""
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

    def has_matched(self, size: int, has_ended: bool) -> bool:
        """Look at the output up to offset `size`."""
        for typed in typed_into(self._session):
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
        lines = self._rendering.screen.visible()
        self._echoes.expect(typed, lines[-1].text if lines and not lines[-1].text.endswith("\n") else "")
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
        return self._draw_until(end, is_searched=True)

    def _draw_until(self, end: int, is_searched: bool) -> bool:
        if end <= self._position:
            return False
        rendering, start, self._position = self._rendering, self._position, end
        for part in map(self._with_its_beginning, rendering.advance(start, end)):
            if self._matches(part, is_searched):
                return True
        lines = [*rendering.screen.hidden(), *rendering.screen.visible()]
        if lines and self._carried:
            lines[0] = ScreenText(self._carried + lines[0].text, len(self._carried) + lines[0].seen)
        rendering.screen.mark_seen()
        self._echoes.expire(start)
        return any(self._matches(line, is_searched) for line in lines)

    def _with_its_beginning(self, part: ScreenText) -> ScreenText:
        """A very long line scrolls off in parts. A NUL stands for what is dropped of it, so that `^` cannot match."""
        whole = ScreenText(self._carried + part.text, len(self._carried) + part.seen)
        unfinished = whole.text.rpartition("\n")[2]
        is_cut = len(unfinished) > _CARRIED_CHARACTERS
        self._carried = f"\0{unfinished[-_CARRIED_CHARACTERS:]}" if is_cut else unfinished
        return whole

    def _matches(self, part: ScreenText, is_searched: bool) -> bool:
        if not part.is_new or not (is_searched or self._echoes.are_awaited):
            return False
        text = clean_terminal(part.text, keep_stamps=True).removesuffix("\n")
        lines = text.split("\n")
        # Only an awaited echo makes every line worth a look.
        found = range(len(lines)) if self._echoes.are_awaited else (i for i, _ in self._pattern.matching_lines(text))
        return any(
            not self._echoes.includes(lines[index])
            and is_searched
            and self._pattern.matches_past(lines[index], 0 if index else part.seen)
            for index in found
        )
