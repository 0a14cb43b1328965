"""Blocking until a session's output matches, goes quiet or ends, so that an agent need not poll."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Sequence

from ..._base.quick_typing import NamedTuple
from ...catalog._request import Request
from ...delivery._stores import Store
from ...delivery._values.pattern import Pattern
from ...delivery._values.terminal import clean_terminal
from ...scopes._screen import ScreenText
from .._session_registry import describe
from .display import Display
from .keyboard import Typed, typed_into

DEFAULT_SECONDS = 30
_POLL_SECONDS = 0.05
_SEALING_SECONDS = 5

_ECHO_WITHIN_BYTES = 1 << 20
_LONGEST_PROMPT = 300
_PROMPT = r"(?:[>$#%\u00bb\u203a\u276f]|^\(\w+\+*\)|^In \[[0-9]+\]:|^ *\.\.\.:?) $"

_ECHO_SECONDS = 0.3
"""An echo that is half written cannot be known, so while one is awaited a line has this long to end."""
_LONGEST_ECHO = 1 << 16
_CARRIED_CHARACTERS = 4096
_CLEAR = rb"(?:\x1b\[H)?\x1b\[[23]J|\x1b\[H\x1b\[0?J|\x1bc|\x1b\[\?1049l"
_BYTES_SEARCHED_FOR_CLEARS = 1 << 20


def await_event(
    store: Store,
    display: Display,
    request: Request,
    pattern: Pattern | None,
    quiet: float | None,
    since: int,
    just_typed: Sequence[Typed],
) -> tuple[str, int | None]:
    """What ended the wait, and the status to report, if any. The pattern must match after offset `since`."""
    session = display.session
    matcher = _Matcher(pattern, display, since, just_typed) if pattern else None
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


class _Matcher:
    """Looks for a pattern in what a session shows.

    1. Lines are matched as the screen has them, and whole, so `^` is the start of a line.
    2. A match counts if it ends in new text. So it may begin in text that an earlier call has returned.
    3. A line that echoes what was typed never matches.
    4. The screen is also looked at just before it is cleared, so that it does not matter when the wait began.
    5. Each byte is drawn once, however often we look.
    """

    def __init__(self, pattern: Pattern, display: Display, since: int, just_typed: Sequence[Typed]) -> None:
        """Output is new from offset `since` on. What comes before is drawn only for the screen's sake.

        `just_typed` is known even if it has made the program end, and the keeper with it.
        """
        self._typed = {typed.number: typed for typed in typed_into(display.session, after=-1)}
        self._typed |= {typed.number: typed for typed in just_typed}
        self._pattern = pattern
        self._session = display.session
        self._record = display.record
        self._since = since
        self._rendering, self._start = display.context_for(since, keep=pattern)
        self._position = self._start
        self._echoes = _Echoes()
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
        self._echoes.expect(typed, _Line(self._lines_scrolled + len(screen.hidden()) + index, text))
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
        if lines:
            lines[0] = self._after_carried(lines[0])
        rendering.screen.mark_seen()
        return any(self._matches(line, number, is_searched) for number, line in enumerate(lines, self._lines_scrolled))

    def _with_its_beginning(self, part: ScreenText) -> ScreenText:
        """A very long line scrolls off in parts. A NUL stands for what is dropped of it, so that `^` cannot match."""
        whole = self._after_carried(part)
        unfinished = whole.text.rpartition("\n")[2]
        is_cut = len(unfinished) > _CARRIED_CHARACTERS
        self._carried = f"\0{unfinished[-_CARRIED_CHARACTERS:]}" if is_cut else unfinished
        return whole

    def _after_carried(self, part: ScreenText) -> ScreenText:
        return ScreenText(self._carried + part.text, len(self._carried) + part.seen)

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
            not self._echoes.includes(_Line(number + index, lines[index]))
            and is_searched
            and self._pattern.matches_past(lines[index], 0 if index else part.seen)
            for index in found
        )


class _Line(NamedTuple):
    number: int
    """Counts from the top of the scrollback."""
    text: str


class _Echoes:
    """Is shown a session's new lines in order, and tells the echo of what was typed from what the program says.

    1. The line that had the cursor is the echo if the typed text stands where the cursor was. If keys have edited the
       text, it is enough that the line still begins with its prompt.
    2. Failing that, the echo is the first line that ends in the typed text, alone or after a prompt.
    3. That line stays an echo when it is drawn again.
    4. What was typed ahead is echoed alone, and may be echoed once more after the next prompt.
    5. Once the session has ended, its typed text is unknown. The line that had the cursor is then taken for the echo.
    """

    def __init__(self) -> None:
        self._awaited: dict[Typed, _Line] = {}
        """Each with the line that had the cursor when it was typed."""
        self._typed_ahead: list[Typed] = []
        self._echoed: dict[int, tuple[Typed, str]] = {}
        """Each with its prompt, by the number of the line that was its echo."""
        self._prompts: set[str] = set()

    @property
    def are_awaited(self) -> bool:
        return bool(self._awaited)

    def expect(self, typed: Typed, cursor_line: _Line) -> None:
        self._awaited[typed] = cursor_line

    def expire(self, offset: int) -> None:
        """Stop waiting for what has not been echoed in all the output up to here."""
        self._awaited = {t: line for t, line in self._awaited.items() if offset - t.offset < _ECHO_WITHIN_BYTES}

    def includes(self, line: _Line) -> bool:
        line = line._replace(text=line.text.rstrip())
        for typed, cursor_line in self._awaited.items():
            if (prompt := self._prompt_of_echo(typed, cursor_line, line)) is not None:
                # What was typed earlier and is still not echoed never will be.
                self._awaited = {later: at for later, at in self._awaited.items() if later.number > typed.number}
                self._note_echo(typed, prompt, line)
                return True
        for typed in self._typed_ahead:
            if before := self._prompt_before(typed, line.text):
                self._typed_ahead.remove(typed)
                self._note_echo(typed, before, line)
                return True
        return line.number in self._echoed and _is_drawn_again(*self._echoed[line.number], line.text)

    def _prompt_of_echo(self, typed: Typed, cursor_line: _Line, line: _Line) -> str | None:
        """What stands before `typed`, if `line` is its echo."""
        if typed.text is None:
            return cursor_line.text if line.number == cursor_line.number else None
        if line.number == cursor_line.number and (prompt := _before_the_cursor(typed, cursor_line.text, line.text)):
            return prompt
        return "" if _before_its_end(typed, line.text) == "" else self._prompt_before(typed, line.text)

    def _prompt_before(self, typed: Typed, line: str) -> str | None:
        """What stands before `typed`, if it has had an echo after it already or looks like a prompt."""
        for prompt in self._prompts:
            if typed.length and line.startswith(prompt) and typed.is_at(line, len(prompt)):
                return prompt
        before = _before_its_end(typed, line)
        return before if before and re.search(_PROMPT, before) else None

    def _note_echo(self, typed: Typed, prompt: str, line: _Line) -> None:
        self._echoed[line.number] = typed, prompt
        if prompt.strip(" ."):
            self._prompts.add(prompt)
        else:
            self._typed_ahead.append(typed)


def _before_the_cursor(typed: Typed, earlier: str, line: str) -> str:
    """The prompt, if the line has `typed` after one that it had earlier. Dots may have been printed meanwhile."""
    if not typed.length:
        prompt = earlier.split("   ")[0].rstrip()  # Without what a shell has drawn at the right edge.
        return prompt if line.startswith(prompt) else ""
    for column in range(1, min(len(line), _LONGEST_PROMPT)):
        is_whole_word = not line[column + typed.length :][:1].isalnum()
        if is_whole_word and earlier.startswith(line[:column].rstrip(" .")) and typed.is_at(line, column):
            return line[:column]
    return ""


def _before_its_end(typed: Typed, line: str) -> str | None:
    """What stands before `typed`, if the line ends in it."""
    return line[: -typed.length] if typed.length and typed.is_at(line, len(line) - typed.length) else None


def _is_drawn_again(typed: Typed, prompt: str, line: str) -> bool:
    """After the screen was cleared, other text has the same line number."""
    if not typed.length:
        return line.startswith(prompt)
    return typed.is_at(line, len(prompt)) or _before_its_end(typed, line) is not None
