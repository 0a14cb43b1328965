"""Telling the echo of what was typed from what a program says. The rules:

1. The line that had the cursor is the echo if the typed text stands where the cursor was. If keys have edited the
   text, it is enough that the line still begins with its prompt.
2. Failing that, the echo is the first line that ends in the typed text, alone or after a prompt.
3. That line stays an echo when it is drawn again.
4. What was typed ahead is echoed alone, and may be echoed once more after the next prompt.
5. Once the session has ended, its typed text is unknown. The line that had the cursor is then taken for the echo.
"""

import re
from typing import NamedTuple

from .typed import Typed

_ECHO_WITHIN_BYTES = 1 << 20
_LONGEST_PROMPT = 300
_PROMPT = r"(?:[>$#%\u00bb\u203a\u276f]|^\(\w+\+*\)|^In \[[0-9]+\]:|^ *\.\.\.:?) $"


class Line(NamedTuple):
    number: int
    """Counts from the top of the scrollback."""
    text: str


class Echoes:
    """Is shown a session's new lines in order, and knows which of them are echoes."""

    def __init__(self) -> None:
        self._awaited: dict[Typed, Line] = {}
        """Each with the line that had the cursor when it was typed."""
        self._typed_ahead: list[Typed] = []
        self._heard: dict[int, tuple[Typed, str]] = {}
        """Each with its prompt, by the number of the line that was its echo."""
        self._prompts: set[str] = set()

    @property
    def are_awaited(self) -> bool:
        return bool(self._awaited)

    def expect(self, typed: Typed, cursor_line: Line) -> None:
        self._awaited[typed] = cursor_line

    def expire(self, offset: int) -> None:
        """Stop waiting for what has not been echoed in all the output up to here."""
        self._awaited = {t: line for t, line in self._awaited.items() if offset - t.offset < _ECHO_WITHIN_BYTES}

    def includes(self, line: Line) -> bool:
        line = line._replace(text=line.text.rstrip())
        for typed, cursor_line in self._awaited.items():
            if (prompt := self._prompt_of_echo(typed, cursor_line, line)) is not None:
                # What was typed earlier and is still not echoed never will be.
                self._awaited = {later: at for later, at in self._awaited.items() if later.number > typed.number}
                self._hear(typed, prompt, line)
                return True
        for typed in self._typed_ahead:
            if before := self._prompt_before(typed, line.text):
                self._typed_ahead.remove(typed)
                self._hear(typed, before, line)
                return True
        return line.number in self._heard and _is_drawn_again(*self._heard[line.number], line.text)

    def _prompt_of_echo(self, typed: Typed, cursor_line: Line, line: Line) -> str | None:
        """What stands before `typed`, if `line` is its echo."""
        if typed.text is None:
            return cursor_line.text if line.number == cursor_line.number else None
        if line.number == cursor_line.number and (prompt := _before_the_cursor(typed, cursor_line.text, line.text)):
            return prompt
        return "" if _before_its_end(typed, line.text) == "" else self._prompt_before(typed, line.text)

    def _prompt_before(self, typed: Typed, line: str) -> str | None:
        """One that has had an echo after it already, or that looks like a prompt."""
        for prompt in self._prompts:
            if typed.length and line.startswith(prompt) and typed.is_at(line, len(prompt)):
                return prompt
        before = _before_its_end(typed, line)
        return before if before and re.search(_PROMPT, before) else None

    def _hear(self, typed: Typed, prompt: str, line: Line) -> None:
        self._heard[line.number] = typed, prompt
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
