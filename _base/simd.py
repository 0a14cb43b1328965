"""Searching and translating bytes with StringZilla, which is 10 to 30 times as fast as the methods of `bytes`.

Loading it takes a millisecond, so only what handles long output imports this.
"""

from collections.abc import Callable, Iterator
from typing import Any

import stringzilla  # pyright: ignore[reportMissingTypeStubs]

_untyped: Any = stringzilla
_ONE_FOR_A_NEWLINE = bytes(byte == ord("\n") for byte in range(256))

find: Callable[[bytes, bytes, int], int] = _untyped.find
"""As `bytes.find`, from an offset on."""
contains: Callable[[bytes, bytes], bool] = _untyped.contains
count: Callable[[bytes, bytes], int] = _untyped.count
translate: Callable[[bytes, bytes], bytes] = _untyped.translate
"""As `bytes.translate`, with a table of 256 bytes."""


def find_all(data: bytes, word: bytes) -> Iterator[int]:
    """The offset of each occurrence, overlapping ones too."""
    position = -1
    while (position := find(data, word, position + 1)) >= 0:
        yield position


def count_newlines(data: bytes) -> int:
    # `count` takes longer the more it finds. A sum does not.
    return _untyped.bytesum(translate(data, _ONE_FOR_A_NEWLINE))
