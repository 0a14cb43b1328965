"""Pairing the lines of two texts, in linear time and in a small multiple of their size. No I/O.

A Python object for each line would take fifty times a short line's size. So lines stay in blocks, which are split
anew for each pass, and all that is kept of a line is one byte, its mark.
"""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .likeness import loose_keys

SAME, ALIKE, UNPAIRED = 0, 1, 2
"""A line's mark. ALIKE differs from its partner only in ignored ways, or is a blank line with none."""

_BLOCK_BYTES = 1 << 16
_BYTES_TO_COUNT_A_LINE = 160
_MEMORY_FACTOR = 3
_LEAST_MEMORY = 4 << 20

Checkpoint = Callable[[], None]


class LineBlock(NamedTuple):
    data: bytes
    first_line: int
    marks: bytearray

    def lines(self) -> list[bytes]:
        """With their line ends."""
        return io.BytesIO(self.data).readlines()


def blocks_of(data: bytes, first_line: int) -> Iterator[LineBlock]:
    start = 0
    while start < len(data):
        end = data.find(b"\n", start + _BLOCK_BYTES) + 1 or len(data)
        count = data.count(b"\n", start, end - 1) + 1
        yield LineBlock(data[start:end], first_line, bytearray([UNPAIRED]) * count)
        start, first_line = end, first_line + count


def count_marked(blocks: list[LineBlock], mark: int) -> int:
    return sum(block.marks.count(mark) for block in blocks)


def compare(new: list[LineBlock], old: list[LineBlock], exact: bool, checkpoint: Checkpoint) -> None:
    """Mark every line. Order is ignored, since parallel builds shuffle their lines; how often a line comes is not.

    `checkpoint` is called for each block, and may raise.
    """
    _pair(new, old, checkpoint)
    _mark_alike(new, old, checkpoint)
    if not count_marked([*new, *old], UNPAIRED):
        _mark_moved(new, old, checkpoint, with_blank_lines=not count_marked([*new, *old], ALIKE))
    if exact:
        for block in (*new, *old):
            block.marks[:] = block.marks.replace(bytes([ALIKE]), bytes([UNPAIRED]))


def _mark_alike(new: list[LineBlock], old: list[LineBlock], checkpoint: Checkpoint) -> None:
    new_keys, old_keys = ([_keys_of_unpaired(block, checkpoint) for block in side] for side in (new, old))
    _pair(new_keys, old_keys, checkpoint)
    for block, keys in zip([*new, *old], [*new_keys, *old_keys], strict=True):
        checkpoint()
        unpaired = [index for index, mark in enumerate(block.marks) if mark == UNPAIRED]
        for index, key, mark in zip(unpaired, keys.lines(), keys.marks, strict=True):
            if mark == SAME or key == b"\n":
                block.marks[index] = ALIKE


def _pair(new: list[LineBlock], old: list[LineBlock], checkpoint: Checkpoint) -> None:
    """Mark as SAME the first occurrences of each line, as many as the other side has."""
    size = sum(len(block.data) for block in (*new, *old))
    different = sum(len(set(lines)) for _, lines in _split(old, checkpoint))
    # Where counting all the lines at once would take too much memory, each pass counts a share of them.
    passes = 1 + different * _BYTES_TO_COUNT_A_LINE // max(_MEMORY_FACTOR * size, _LEAST_MEMORY)
    for turn in range(passes):
        in_old: Counter[bytes] = Counter()
        for _, lines in _split(old, checkpoint):
            in_old.update(line for line in lines if hash(line) % passes == turn)
        _claim(old, _claim(new, in_old, checkpoint), checkpoint)


def _claim(blocks: list[LineBlock], partners: dict[bytes, int], checkpoint: Checkpoint) -> dict[bytes, int]:
    """Mark as SAME each line for which a partner is left, using it up. Returns how many of each were used."""
    used: dict[bytes, int] = {}
    for marks, lines in _split(blocks, checkpoint):
        for index, line in enumerate(lines):
            if line in partners:
                marks[index] = SAME
                used[line] = used.get(line, 0) + 1
                partners[line] -= 1
                if not partners[line]:
                    del partners[line]
    return used


def _split(blocks: list[LineBlock], checkpoint: Checkpoint) -> Iterator[tuple[bytearray, list[bytes]]]:
    for block in blocks:
        checkpoint()
        yield block.marks, block.lines()


def _keys_of_unpaired(block: LineBlock, checkpoint: Checkpoint) -> LineBlock:
    checkpoint()
    keys = loose_keys([line for line, mark in zip(block.lines(), block.marks, strict=True) if mark == UNPAIRED])
    return LineBlock(b"\n".join([*keys, b""]), 0, bytearray([UNPAIRED]) * len(keys))


def _mark_moved(new: list[LineBlock], old: list[LineBlock], checkpoint: Checkpoint, with_blank_lines: bool) -> None:
    """No line is new or gone, so the two can be laid side by side, and each place where they disagree is marked."""

    def each_line(blocks: list[LineBlock]) -> Iterator[tuple[bytearray, int, bytes]]:
        for marks, lines in _split(blocks, checkpoint):
            yield from ((marks, index, line) for index, line in enumerate(lines) if with_blank_lines or line.strip())

    pairs = zip(each_line(new), each_line(old), strict=False)
    for (new_marks, new_index, new_line), (old_marks, old_index, old_line) in pairs:
        if new_line != old_line:
            new_marks[new_index] = old_marks[old_index] = ALIKE
