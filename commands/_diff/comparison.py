"""Pairing the lines of two texts, in linear time and in a small multiple of their size. No I/O.

A Python object for each line would take fifty times a short line's size. So lines stay in blocks, which are split
anew for each pass, and all that is kept of a line is one byte, its mark.
"""

from __future__ import annotations

import hashlib
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..._base.text import to_bytes, to_text
from ...delivery._values.terminal import clean_terminal

# FOLDED: What two lines may differ in and still count as the same. No I/O.

LONGEST_LINE = 256 << 10
"""A longer one is compared exactly, since cleaning it would take many times its size in memory."""

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"

# What differs between two runs that did the same. Other numbers stay: `expected 3` is not `expected 4`.
# A repeat that can fail is bounded, or can begin only once in a stretch, so the time is linear in any line.
_VOLATILE = re.compile(
    "|".join(
        (
            r"\b[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}(?:T[0-9:.]+(?:Z|[-+][0-9:]{4,5})?)?",
            rf"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?{_MONTH} +[0-9]{{1,2}}\b,?(?: [0-9]{{4}}\b)?",
            r"(?<![\w:])[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?(?:Z|[-+][0-9:]{4,5}| [AP]M)?| min\b)",
            r"(?<![\w.])(?:[0-9]++ ?(?:h|m|min) ?){0,2}[0-9]++(?:[.,][0-9]++)? ?"
            r"(?:[n\xb5um]?s|m?secs?|(?:milli)?seconds?|min(?:ute)?s?)\b",
            r"(?i:(?<=duration_ms)|(?<=duration)|(?<=elapsed)|(?<=\btime)|(?<=\bpid))[\"=: ]{1,3}[0-9.]+",
            r"(?<![\w.])[0-9.]++ ?[kKMG]?i?B/s",
            r"\b0x[0-9a-fA-F]{6,}|@[0-9a-f]{6,8}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
            r"\b1[0-9]{9}(?:[0-9]{3}){0,3}\b",
            r"(?:(?<=localhost)|(?<=127\.0\.0\.1)|(?<=\[::1\])):[0-9]{5}",
            r"(?:/private)?/var/folders/[^/\s]+/[^/\s]+/T/[\w.-]+|/_?te?mp/(?:pytest-of-[^/\s]+/)?[\w.-]+",
        )
    )
)


def loose_keys(lines: list[bytes]) -> list[bytes]:
    """For each line, what is left to compare. It holds no newline, and is empty for a blank line."""
    different = list(dict.fromkeys(lines))
    short = (line.removesuffix(b"\n") if len(line) <= LONGEST_LINE else _digest(line) for line in different)
    masked = _VOLATILE.sub("~", clean_terminal(to_text(b"\n".join(short))))
    # Cleaning drops a runner's timestamps only where most lines have one, so here the others go too.
    keys = (" ".join(line.split()).removeprefix("[~] ").removeprefix("~ ") for line in masked.split("\n"))
    key_of = dict(zip(different, map(to_bytes, keys), strict=False))
    return [key_of[line] for line in lines]


def _digest(line: bytes) -> bytes:
    return hashlib.sha256(line).hexdigest().encode()


# FOLDED: Pairing the lines of two texts, in linear time and in a small multiple of their size. No I/O.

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
