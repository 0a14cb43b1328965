"""Finding, in blocks of raw bytes, one line of each shape that has an error or a hint of one.

The words come from `cues`, so what a view would find alarming in a short stream is also found in a long one. A line's
shape is its text without numbers. Errors and hints each have an allowance of shapes, so that neither a flood of like
errors nor any number of hints can crowd out an error.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .cues import ERROR_WORDS, SHOUTED, VERDICT

MAX_ERRORS = 200
MAX_HINTS = 100
SHAPE_LENGTH = 120
"""How much of a line counts, on either side of the word."""

# Every digit becomes 1, so that like lines are searched once, and no count of failures is taken for a zero.
_MASK = bytes.maketrans(b"023456789\r", b"111111111\n")


class _Needle(NamedTuple):
    word: str
    """What every match holds, in lower case. Looking for it is many times faster than the pattern."""
    pattern: str
    keeps_case: bool = False


_ERRORS = [_Needle(word, word + condition) for word, condition in ERROR_WORDS.items()]
_HINTS = [
    *(_Needle(word.lower(), word, keeps_case=True) for word in SHOUTED.words.split("|")),
    *(_Needle(word, word) for word in VERDICT.words.split("|")),
    *(_Needle(word, word + r"(?:ed|ures?)?(?![\w/-]|\.\w)") for word in ERROR_WORDS),  # The end of a longer name.
]


class ErrorSearch:
    def __init__(self) -> None:
        self._error_shapes: set[bytes] = set()
        self._hint_shapes: set[bytes] = set()

    @property
    def has_all_errors(self) -> bool:
        return len(self._error_shapes) >= MAX_ERRORS

    def positions(self, block: bytes) -> Iterator[int]:
        """One for each shape that no earlier block had."""
        masked = block.translate(_MASK)
        wanted = [*_ERRORS, *_HINTS] if len(self._hint_shapes) < MAX_HINTS else _ERRORS
        if not (possible := [needle for needle in wanted if _has_bytes_of(needle.word, masked)]):
            return
        distinct = b"\n".join(dict.fromkeys(masked.split(b"\n")))
        for needle, starts in _matches(possible, distinct):
            shapes, most = (self._error_shapes, MAX_ERRORS) if needle in _ERRORS else (self._hint_shapes, MAX_HINTS)
            for start in starts:
                if len(shapes) >= most:
                    break
                before = distinct[max(0, start - SHAPE_LENGTH) : start].rpartition(b"\n")[2]
                after = distinct[start : start + SHAPE_LENGTH].partition(b"\n")[0]
                shape = (before + after).lower().translate(None, b"1abcdef ")
                if shape not in self._error_shapes and shape not in self._hint_shapes:
                    shapes.add(shape)
                    yield masked.find(before + after) + len(before)


def _matches(needles: Sequence[_Needle], masked: bytes) -> Iterator[tuple[_Needle, Iterator[int]]]:
    """Each needle whose word is there, with the starts of its matches."""
    # The `m` that ends a colour code must not look like the start of the word after it.
    text = masked.replace(b"1m", b"1 ").replace(b"[m", b"[ ")
    lowered = text.lower()
    present = {word for word in {needle.word for needle in needles} if word.encode() in lowered}
    for needle in needles:
        if needle.word in present:
            found = re.finditer(needle.pattern.encode(), text if needle.keeps_case else lowered)
            yield needle, (match.start() for match in found)


def _has_bytes_of(word: str, text: bytes) -> bool:
    """In either case. One byte is found at the speed of memory, so this rules most of a monotonous stream out."""
    data = word.encode()
    return all(lower in text or upper in text for lower, upper in zip(data, data.upper(), strict=True))
