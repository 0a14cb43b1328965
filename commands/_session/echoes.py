"""Telling the echo of what was typed from what a program says.

A later call must know what was typed, but that may be a password. So of each line only its length and a checksum of
16 bits are kept, for the latest lines and until the session is stopped.

A line is an echo if it ends in a typed line, and that stands alone or after a prompt. Each typed line is echoed once,
though a line editor may draw it again after a prompt.
"""

import contextlib
import re
import zlib
from typing import NamedTuple

import orjson

from ...delivery import to_bytes
from ...scopes import replacing
from .._session_registry import Session

_MOST_LINES = 50
_ECHO_WITHIN_BYTES = 1 << 20
_PROMPT = r"(?:[>$#%)\u00bb\u203a\u276f]|\]:|\.\.\.:?) $"


class Typed(NamedTuple):
    number: int
    """Counts the lines that were typed into the session."""
    offset: int
    """How much output the session had by then."""
    length: int
    checksum: int

    def text_before(self, line: str) -> str | None:
        """What stands before it in `line`, if that ends in it."""
        ends_in_it = len(line) >= self.length and _checksum(line[-self.length :]) == self.checksum
        return line[: -self.length] if ends_in_it else None


def typed_into(session: Session) -> list[Typed]:
    with contextlib.suppress(FileNotFoundError):
        return [Typed(*fields) for fields in orjson.loads((session.folder / "typed.json").read_bytes())]
    return []


def note_typed(session: Session, text: str, offset: int) -> None:
    lines = [line for line in map(str.strip, re.split(r"[\r\n]", text)) if line and not line.startswith("\x1b")]
    known = typed_into(session)
    first = known[-1].number + 1 if known else 0
    known += [Typed(number, offset, len(line), _checksum(line)) for number, line in enumerate(lines, first)]
    with replacing(session.folder / "typed.json") as file:
        file.write(orjson.dumps([tuple(typed) for typed in known[-_MOST_LINES:]]))


def forget_typed(session: Session) -> None:
    (session.folder / "typed.json").unlink(missing_ok=True)


class Echoes:
    """Is shown a session's new lines in order, and knows which of them are echoes."""

    def __init__(self) -> None:
        self._awaited: dict[Typed, str] = {}
        """Each with the text before the cursor when it was typed."""
        self._heard: dict[Typed, str] = {}
        """Each with the text before its echo."""

    @property
    def are_awaited(self) -> bool:
        return bool(self._awaited)

    def expect(self, typed: Typed, prompt: str) -> None:
        self._awaited[typed] = prompt

    def expire(self, offset: int) -> None:
        """Stop waiting for what has not been echoed in all the output up to here."""
        self._awaited = {t: prompt for t, prompt in self._awaited.items() if offset - t.offset < _ECHO_WITHIN_BYTES}

    def includes(self, line: str) -> bool:
        line = line.rstrip()
        for typed, prompt in self._awaited.items():
            before = typed.text_before(line)
            if before is not None and (prompt.startswith(before.rstrip()) or re.search(_PROMPT, before)):
                del self._awaited[typed]
                self._heard[typed] = before.strip()
                return True
        return any(_is_drawn_again(typed.text_before(line), first) for typed, first in self._heard.items())


def _is_drawn_again(before: str | None, before_the_first: str) -> bool:
    """What was typed ahead is echoed alone, and then again after the next prompt."""
    if before is None:
        return False
    return before.strip() == before_the_first if before_the_first else bool(re.search(_PROMPT, before))


def _checksum(text: str) -> int:
    return zlib.crc32(to_bytes(text)) & 0xFFFF
