"""Finding, in blocks of raw bytes, the few lines that stand out from a mass of like ones, in any language.

This only decides what the sample holds, so it may pick too much: the view judges each line again. Lines are compared
in three ways, each of which takes one pass over the block at the speed of a copy.
"""

from collections import Counter
from collections.abc import Callable, Iterator

SEARCHED_BYTES = 32 << 20
"""Searching takes about as long as all else that is done with a block."""
MAX_ODD_LINES = 100

_MOST_ODD_IN_A_BLOCK = 12
_MOST_COPIES = 5
_MOST_VARIED_BLOCKS = 2
_LETTERS = bytes(byte for byte in range(256) if chr(byte).isalnum() or byte > 127)


def _without_numbers(block: bytes) -> list[bytes]:
    """Nor the letters of hexadecimal ones, nor padding."""
    return block.translate(None, b"0123456789abcdefABCDEF ").split(b"\n")


def _punctuation(block: bytes) -> list[bytes]:
    return block.translate(None, _LETTERS).split(b"\n")


def _last_words(block: bytes) -> list[bytes]:
    """Their ends, where a status most often stands."""
    return [line[-2:] for line in block.translate(None, b"\r").split(b"\n")]


class OddSearch:
    def __init__(self) -> None:
        self._seen: dict[Callable[[bytes], list[bytes]], set[bytes]] = {
            shapes_of: set() for shapes_of in (_without_numbers, _punctuation, _last_words)
        }
        self._searched = 0
        self._found = 0
        self._varied_blocks = 0

    @property
    def has_ended(self) -> bool:
        has_enough = self._searched >= SEARCHED_BYTES or self._found >= MAX_ODD_LINES
        return has_enough or self._varied_blocks >= _MOST_VARIED_BLOCKS

    def positions(self, block: bytes) -> Iterator[int]:
        """Where each odd line begins."""
        if self.has_ended:
            return
        self._searched += len(block)
        odd: set[int] = set()
        is_varied = True
        for shapes_of, seen in self._seen.items():
            shapes = shapes_of(block)[1:-1]  # The block cuts its first line and its last.
            rare = [shape for shape, copies in Counter(shapes).items() if copies <= _MOST_COPIES and shape not in seen]
            if len(rare) <= _MOST_ODD_IN_A_BLOCK:
                is_varied = is_varied and shapes_of is _last_words
                seen.update(rare)
                odd.update(shapes.index(shape) + 1 for shape in rare)
        self._varied_blocks = self._varied_blocks + 1 if is_varied else 0
        self._found += len(odd)
        for line in sorted(odd):
            yield len(block) - len(block.split(b"\n", line)[-1])
