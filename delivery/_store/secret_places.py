"""Where the values of secret variables lie in a slot, so that a reader who lacks the variables can mask them too.

The rules:

1. Only places are kept. A reader takes each value from the output itself, and so learns none that was not printed.
2. One place is enough for each spelling. Each piece has one of its own, since the size limit may drop any piece.
3. A place is written before the bytes that end there, since a record can be read while it grows.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import orjson

from ...scopes import Stream
from .._known_secrets import Spelling
from .._text import to_bytes, to_text

_UNSEEN = rb"(?:\x1b\[[0-9;]*[mK]|\x00)"
"""`grep --color` puts codes inside a value, and UTF-16 NULs."""
_BYTES_OF_CODES = b"\x1b[0123456789;mK\0"
_ROOM_FOR_CODES = 256


def places_file(slot: int) -> str:
    return f"{slot}.secrets"


class SecretPlace(NamedTuple):
    stream: Stream
    offset: int
    size: int
    number: int
    """Equal for the places of one spelling."""
    variable: str
    is_base64: bool

    def line(self) -> bytes:
        return orjson.dumps(tuple(self), option=orjson.OPT_APPEND_NEWLINE)


class PlaceFinder:
    """Is shown the bytes of one stream in order."""

    def __init__(self, stream: Stream, spellings: Sequence[Spelling]) -> None:
        self._stream: Stream = stream
        self._spellings = [(spelling, to_bytes(spelling.text)) for spelling in spellings]
        self._reach = 2 * max((len(value) for _, value in self._spellings), default=0) + _ROOM_FOR_CODES
        self._earlier = b""
        self._piece_offset = 0
        self._found_in_piece: set[int] = set()

    def start_piece(self, offset: int) -> None:
        self._piece_offset, self._found_in_piece = offset, set()

    def places_in(self, data: bytes, offset: int) -> Iterator[SecretPlace]:
        """Those that end in `data`, which begins at `offset`."""
        if not self._spellings:
            return
        window, known = self._earlier + data, len(self._earlier)
        self._earlier, has_codes = window[-self._reach :], b"\x1b" in window or b"\0" in window
        # A search that skips codes is slow. It can find only what is still there once all their bytes are deleted.
        reduced = window.translate(None, _BYTES_OF_CODES) if has_codes else b""
        for number, (spelling, value) in enumerate(self._spellings):
            if number in self._found_in_piece:
                continue
            may_have_codes = has_codes and not spelling.is_base64
            if may_have_codes and value.translate(None, _BYTES_OF_CODES) not in reduced:
                continue
            for start, end in _occurrences(value, window, may_have_codes):
                if end <= known:
                    continue
                start, end = offset - known + start, offset - known + end
                yield SecretPlace(self._stream, start, end - start, number, spelling.variable, spelling.is_base64)
                if start >= self._piece_offset:
                    self._found_in_piece.add(number)
                    break


def spellings_at(places: bytes, read: Callable[[Stream, int, int], bytes]) -> list[Spelling]:
    """`places` is the content of a slot's file of places, and `read` gives what is kept of a range of a stream."""
    found: dict[int, Spelling] = {}
    for line in places.splitlines():
        with contextlib.suppress(orjson.JSONDecodeError):  # Its writer is in the middle of this line.
            place = SecretPlace(*orjson.loads(line))
            if place.number in found:
                continue
            if len(value := read(place.stream, place.offset, place.offset + place.size)) == place.size:
                found[place.number] = Spelling(place.variable, to_text(re.sub(_UNSEEN, b"", value)), place.is_base64)
    return list(found.values())


def _occurrences(value: bytes, window: bytes, may_have_codes: bool) -> Iterator[tuple[int, int]]:
    if may_have_codes:
        pattern = (_UNSEEN + b"*").join(re.escape(bytes([byte])) for byte in value)
        yield from (match.span() for match in re.finditer(pattern, window))
        return
    start = -1
    while (start := window.find(value, start + 1)) >= 0:
        yield start, start + len(value)
