"""Cutting inside a line."""

from collections.abc import Sequence

from .._text import escape_controls, to_bytes
from .transcript import HOLE

_NOT_WORTH_A_MARK = 40


def shorten(
    line: str, width: int, anchors: Sequence[int] = (), holes: Sequence[int] = (), has_records: bool = False
) -> str:
    """About `width` characters of `line`: its ends and what is around `anchors`, with each cut marked.

    With `has_records`, a carriage return ends a row.
    """
    slack = min(_NOT_WORTH_A_MARK, 2 * width)
    if len(line) <= width + slack and not holes:
        return _printable(line, has_records)
    head = width * 3 // 4
    wanted = [(0, head), (len(line) - (width - head), len(line))]
    wanted += [(anchor - width // 8, anchor + width // 2) for anchor in anchors if anchor > head // 2]
    # Holes in frames that were redrawn are gone, and those were the first.
    sizes = list(holes[len(holes) - line.count(HOLE) :])
    parts: list[str] = []
    position = 0
    for start, end in sorted(wanted):
        if start > position + slack:
            parts.append(_mark(line[position:start], sizes))
            position = start
        first, *after_holes = line[position : max(position, end)].split(HOLE)
        parts.append(_printable(first, has_records))
        parts += [_mark(HOLE, sizes) + _printable(stretch, has_records) for stretch in after_holes]
        position = max(position, end)
    return "".join(parts)


def _mark(omitted: str, hole_sizes: list[int]) -> str:
    holes = [hole_sizes.pop(0) for _ in range(omitted.count(HOLE))]
    size = len(to_bytes(omitted.replace(HOLE, ""))) + sum(holes)
    return f"[... {size} bytes omitted ...]" if all(holes) else "[... more bytes omitted ...]"


def _printable(text: str, has_records: bool) -> str:
    if has_records:
        return escape_controls(text.replace("\r", "\n"))
    # A CR that ends a line of source code or of a diff belongs to it.
    return escape_controls(text[:-1]) + "\r" if text.endswith("\r") else escape_controls(text)
