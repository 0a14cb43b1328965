"""Which lines of a long stream get a window in its sample: errors, warnings, totals and odd lines."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable

from .word_search import SHAPE_LENGTH, ErrorSearch, RawBlock, TotalSearch, WarningSearch

_BYTES_SEARCHED_FOR_TOTALS = 32 << 20
_BYTES_SEARCHED_DESPITE_ERRORS = 8 << 20
"""Once the search for errors has ended, those for warnings and totals go no further than this."""

# The search for odd lines takes longer than all else that is done with a block, so it ends at any of these.
_MOST_BYTES = 16 << 20
_MOST_LINES = 500_000
_MOST_ODD_LINES = 100
_MOST_VARIED_BLOCKS = 2

_MOST_ODD_IN_A_BLOCK = 12
_MOST_COPIES = 5
_TRIED_LINES = 50
_MOST_USUAL_WORDS = 6
_WORD = rb"[^\w\x80-\xff][A-Za-z\x80-\xff]{2,}"
"""A word with the character before it, so that it is not found inside another."""
_LETTERS = bytes(byte for byte in range(256) if chr(byte).isalnum() or byte > 127)

_Shaping = Callable[[bytes], list[bytes]]
"""Gives the shape of each line in a block."""


class WindowSearch:
    """All the searches of one stream, which is given to it block by block."""

    OVERLAP = SHAPE_LENGTH
    """A block should reach so far into the next, for a word that lies across the boundary."""

    def __init__(self) -> None:
        self._errors = ErrorSearch()
        self._warnings = WarningSearch()
        self._totals = TotalSearch()
        self._odd = _OddSearch()

    def has_ended_at(self, offset: int) -> bool:
        """Whether it has no use for a block that ends there, or for any later one."""
        return not self._wants_words_at(offset) and self._odd.has_ended

    def positions(self, data: bytes, end: int) -> set[int]:
        """The offsets, in a block that ends at `end`, of what deserves a window."""
        found = set(self._odd.positions(data))
        if self._wants_words_at(end):
            block = RawBlock(data)
            found.update(self._errors.positions(block), self._warnings.positions(block))
            found.update(self._totals.positions(block) if end <= _BYTES_SEARCHED_FOR_TOTALS else ())
        return found

    def _wants_words_at(self, offset: int) -> bool:
        return not self._errors.has_all_errors or offset <= _BYTES_SEARCHED_DESPITE_ERRORS


def _without_numbers(block: bytes) -> list[bytes]:
    """Each line without digits, hexadecimal letters and padding."""
    return block.translate(None, b"0123456789abcdefABCDEF ").split(b"\n")


def _punctuation(block: bytes) -> list[bytes]:
    return block.translate(None, _LETTERS).split(b"\n")


def _endings(block: bytes) -> list[bytes]:
    """A status most often stands last."""
    return [line[-2:] for line in block.replace(b"\r", b"").split(b"\n")]


def _usual_words(block: bytes) -> list[bytes]:
    """For each line, which it lacks of the words that nearly all the first lines have."""
    lines = block.split(b"\n")
    counts = Counter(word for line in lines[:_TRIED_LINES] for word in dict.fromkeys(re.findall(_WORD, line[:400])))
    usual = [word for word, count in counts.items() if count >= _TRIED_LINES - 2][-_MOST_USUAL_WORDS:]
    lacks = [[word not in line for line in lines] for word in usual]
    return list(map(bytes, zip(*lacks, strict=True)))


class _OddSearch:
    """Finds, in blocks of raw bytes, the few lines that stand out from a mass of like ones, in any language.

    This only decides what the sample holds, so it may pick too much: the view judges each line again. Lines are
    compared by four shapes, which are cheap to make of a whole block at once.
    """

    def __init__(self) -> None:
        self._seen: dict[_Shaping, set[bytes]] = defaultdict(set)
        self._bytes = self._lines = self._odd_lines = self._varied_blocks = 0

    @property
    def has_ended(self) -> bool:
        has_searched_enough = self._bytes >= _MOST_BYTES or self._lines >= _MOST_LINES
        return has_searched_enough or self._odd_lines >= _MOST_ODD_LINES or self._varied_blocks >= _MOST_VARIED_BLOCKS

    def positions(self, block: bytes) -> list[int]:
        """Where each odd line begins."""
        if self.has_ended:
            return []
        start = block.find(b"\n") + 1  # The block cuts its first line and its last.
        lines = block[start : max(start, block.rfind(b"\n"))]
        # Lines that differ in more than their numbers must be compared more loosely.
        found = [self._rare_lines(lines, _without_numbers)]
        found += [self._rare_lines(lines, each) for each in (_punctuation, _usual_words) if found[0] is None]
        self._varied_blocks = self._varied_blocks + 1 if all(each is None for each in found) else 0
        odd = {index for indexes in (*found, self._rare_lines(lines, _endings)) for index in indexes or ()}
        self._bytes += len(block)
        self._lines += lines.count(b"\n")
        self._odd_lines += len(odd)
        return [start + len(lines) - len(lines.split(b"\n", index)[-1]) for index in odd]

    def _rare_lines(self, lines: bytes, shaping: _Shaping) -> list[int] | None:
        """The index of the first of each new and rare shape; `None` if there are too many for any to stand out."""
        shapes, seen = shaping(lines), self._seen[shaping]
        rare = [shape for shape, copies in Counter(shapes).items() if copies <= _MOST_COPIES and shape not in seen]
        if not shapes or len(rare) > _MOST_ODD_IN_A_BLOCK:
            return None
        seen.update(rare)
        return list(map(shapes.index, rare))
