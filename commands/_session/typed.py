"""What a later call may know of what was typed into a session.

It may be a password. So of each line only its length and a checksum of 16 bits are kept, for the latest lines and
until a call finds that the session has ended.
"""

import contextlib
import re
import zlib
from typing import NamedTuple

import orjson

from ...delivery import to_bytes
from ...scopes import replacing
from .._session_registry import Session

_FILE = "typed.json"
_MOST_LINES = 50


class Typed(NamedTuple):
    number: int
    """Counts the lines that were typed into the session."""
    offset: int
    """How much output the session had by then."""
    length: int
    """It is 0 if only the program knows the line, as after tab or up."""
    checksum: int

    def is_at(self, line: str, column: int) -> bool:
        return column >= 0 and _checksum(line[column : column + self.length]) == self.checksum


def typed_into(session: Session) -> list[Typed]:
    with contextlib.suppress(FileNotFoundError):
        return [Typed(*fields) for fields in orjson.loads((session.folder / _FILE).read_bytes())]
    return []


def note_typed(session: Session, text: str, offset: int, *, is_edited: bool) -> None:
    """`is_edited` says that keys or earlier calls, and not `text` alone, have made the line that Enter ends."""
    lines = [line for line in map(str.strip, re.split(r"[\r\n]", text)) if line]
    lines = [*lines[:-1], ""] if is_edited else lines
    known = typed_into(session)
    first = known[-1].number + 1 if known else 0
    known += [Typed(number, offset, len(line), _checksum(line)) for number, line in enumerate(lines, first)]
    with replacing(session.folder / _FILE) as file:
        file.write(orjson.dumps([tuple(typed) for typed in known[-_MOST_LINES:]]))


def forget_typed(session: Session) -> None:
    (session.folder / _FILE).unlink(missing_ok=True)


def _checksum(text: str) -> int:
    return zlib.crc32(to_bytes(text)) & 0xFFFF
