"""Reading a stored stream by byte or by line, without reading more of it than that takes."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, final

from .._output import PayloadKind
from .._text import count_lines, count_newlines
from .manifest import BLOCK_BYTES

_FIRST_BYTES = 2000


class Block(NamedTuple):
    offset: int
    size: int
    newlines_before: int
    newlines: int
    load: Callable[[], bytes]


@final
class Chunk(NamedTuple):
    """A stretch of a stored stream."""

    offset: int
    line: int
    """The number of the line in which it begins."""
    data: bytes


@final
class StoredStream:
    """The stdout or stderr of a `Record`, to be read by byte or by line.

    Offsets and line numbers are those of the original, also where bytes were lost to a limit.
    """

    def __init__(
        self,
        blocks: Sequence[Block],
        size: int,
        lines: int,
        kind: PayloadKind = "",
        first_line: int = 1,
        opening: bytes = b"",
    ) -> None:
        self.size = size
        """Its length in bytes, those that were lost included."""
        self.kind: PayloadKind = kind
        self.first_line = first_line
        self.last_line = first_line + lines - 1
        self.lost = size - sum(block.size for block in blocks)
        """How many bytes the size limit has dropped from its middle."""
        self._blocks = blocks
        self._opening = opening
        self._cached: tuple[Block, bytes, list[int]] | None = None

    @staticmethod
    def of(data: bytes, kind: PayloadKind = "", first_line: int = 1) -> StoredStream:
        """Make a stream of bytes that are in memory."""
        blocks: list[Block] = []
        newlines = 0
        for start in range(0, len(data), BLOCK_BYTES):
            part = data[start : start + BLOCK_BYTES]
            blocks.append(Block(start, len(part), newlines, count_newlines(part), lambda part=part: part))
            newlines += blocks[-1].newlines
        return StoredStream(blocks, len(data), count_lines(newlines, data[-1:]), kind, first_line)

    @functools.cached_property
    def first_lines(self) -> bytes:
        """The whole lines among its first 2,000 bytes."""
        beginning = self.read(0, _FIRST_BYTES)
        return beginning[: beginning.rfind(b"\n") + 1]

    def chunks(self, start: int = 0, end: int | None = None) -> Iterator[Chunk]:
        """The bytes that are kept of this range. Raises `BadReference` rather than give a wrong one."""
        end = self.size if end is None else end
        for block in self._blocks[self._block_after(start) :]:
            if block.offset >= end:
                return
            data, skip = self._load(block), max(0, start - block.offset)
            line = self.first_line + block.newlines_before + data.count(b"\n", 0, skip)
            yield Chunk(block.offset + skip, line, data[skip : end - block.offset])

    def read(self, start: int = 0, end: int | None = None) -> bytes:
        """The bytes that are kept of this range, joined."""
        if end is not None and 0 <= start <= end <= len(self._opening):
            return self._opening[start:end]
        return b"".join(chunk.data for chunk in self.chunks(start, end))

    def kept_from(self, offset: int) -> tuple[int, int]:
        """The first unbroken range of kept bytes at or after `offset`."""
        blocks = self._blocks[self._block_after(offset) :]
        if not blocks:
            return self.size, self.size
        end = blocks[0].offset
        for block in blocks:
            if block.offset != end:
                break
            end += block.size
        return max(offset, blocks[0].offset), end

    def line_start(self, number: int) -> int:
        """Where a line begins; `size` past the last. For a lost line, an offset within the lost bytes."""
        newlines = number - self.first_line
        if newlines <= 0:
            return 0
        if number > self.last_line:
            return self.size
        index = bisect.bisect_left(self._blocks, newlines, key=lambda block: block.newlines_before + block.newlines)
        if index == len(self._blocks):
            return self.size
        block = self._blocks[index]
        if newlines <= block.newlines_before:
            return block.offset - 1
        return block.offset + self._line_ends(block)[newlines - block.newlines_before - 1]

    def line_at(self, offset: int) -> int:
        """The number of the line that holds the first kept byte from `offset` on."""
        return next((chunk.line for chunk in self.chunks(offset)), self.last_line + 1)

    def _block_after(self, offset: int) -> int:
        return bisect.bisect_right(self._blocks, offset, key=lambda block: block.offset + block.size)

    def _load(self, block: Block) -> bytes:
        if not self._cached or self._cached[0] is not block:
            self._cached = block, block.load(), []
        return self._cached[1]

    def _line_ends(self, block: Block) -> list[int]:
        data = self._load(block)
        ends = self._cached[2] if self._cached else []
        if not ends:
            ends.extend(itertools.accumulate(len(line) + 1 for line in data.split(b"\n")))
        return ends
