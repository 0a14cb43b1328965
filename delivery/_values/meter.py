"""Counting tokens as o200k_base does: text is split into pieces, and each piece's bytes are merged by rank.

A tokenizer library takes 100 ms and 60 MB to load, or a download. `o200k.bin` holds only a checksum and a rank for
each token, in order, so it is searched as it is read. `benchmarks/write_vocabulary.py` writes it.
"""

from __future__ import annotations

import bisect
import functools
import re
import sys
from binascii import crc32
from collections.abc import Sequence

from ..._base.files import shipped_table

_NO_TOKEN = 1 << 32
"""A rank after all others."""
_LONGEST_MERGED = 128
"""The length of the longest token. Merging takes quadratic time, so a longer piece is counted in parts."""
_LONGEST_REMEMBERED = 50_000

# `re` has no Unicode categories. So all letters outside ASCII count as small ones, and only the marks of the commonest
# scripts count as letters. Either may move the end of a piece.
_MARK = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0981-\u0df3\u0e31-\u0e4e\u102b-\u103e\u17b6-\u17d3\ufe0f"
_SMALL = rf"(?:[^\W\d_A-Z]+|[{_MARK}])"
_PIECE = (
    rf"(?:[^\r\n\w]|_)?(?:[A-Z]+{_SMALL}*|{_SMALL}+)(?:'(?i:[stmd]|re|ve|ll))?"
    r"|\d{1,3}| ?(?:[^\s\w]|_)+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def estimate_tokens(text: str) -> int:
    """The number of its tokens in o200k_base, to within about a hundredth. It is never more than one a byte."""
    return _remembered_count(text) if len(text) <= _LONGEST_REMEMBERED else _count(text)


def _count(text: str) -> int:
    pieces = re.findall(_PIECE, text)
    are_all_short = max(map(len, pieces), default=0) <= _LONGEST_MERGED
    return sum(map(_merged_length if are_all_short else _tokens_in, pieces))


# Planning, checking and the account each measure the finished answer.
_remembered_count = functools.lru_cache(maxsize=16)(_count)


def _tokens_in(piece: str) -> int:
    if len(piece) <= _LONGEST_MERGED:
        return _merged_length(piece)
    starts = range(0, len(piece), _LONGEST_MERGED)
    # A cut may also happen to save a token.
    return sum(_merged_length(piece[start : start + _LONGEST_MERGED]) for start in starts) + len(starts) - 1


@functools.lru_cache(maxsize=1 << 15)
def _merged_length(piece: str) -> int:
    data = piece.encode(errors="replace")
    if _rank(data) != _NO_TOKEN:
        return 1
    parts = [data[start : start + 1] for start in range(len(data))]
    ranks = [_rank(data[start : start + 2]) for start in range(len(data) - 1)]
    while ranks and (best := min(ranks)) != _NO_TOKEN:
        at = ranks.index(best)
        parts[at] += parts.pop(at + 1)
        del ranks[at]
        if at:
            ranks[at - 1] = _rank(parts[at - 1] + parts[at])
        if at < len(ranks):
            ranks[at] = _rank(parts[at] + parts[at + 1])
    return len(parts)


@functools.lru_cache(maxsize=1 << 15)
def _rank(token: bytes) -> int:
    table, least = _vocabulary(), crc32(token) << 32
    place = bisect.bisect_left(table, least)
    return min(table[place] - least, _NO_TOKEN) if place < len(table) else _NO_TOKEN


@functools.cache
def _vocabulary() -> Sequence[int]:
    table = shipped_table("o200k.bin")
    # Reversing the bytes swaps those of each number, and the second reversal puts the numbers back in order.
    return table.cast("Q") if sys.byteorder == "little" else memoryview(bytes(table[::-1])).cast("Q")[::-1]
