"""How much may be delivered."""

from __future__ import annotations

import array
import bisect
import functools
import re
import sys
from binascii import crc32
from collections.abc import Callable
from typing import final

import attrs

from ..._base.constants import BYTES_PER_TOKEN, DEFAULT_TOKENS, MAX_TOKENS, MIN_BYTES, MIN_TOKENS
from ..._base.errors import UsageError
from ..._base.text import to_bytes
from .channel import Channel
from .data import read_data

# FOLDED: Counting tokens as o200k_base does: text is split into pieces, and each piece's bytes are merged by rank.
#
# A tokenizer library takes 100 ms and 60 MB to load, or a download. `o200k.bin` holds only a checksum and a rank for
# each token, in order, so it is searched as it is read. `benchmarks/write_vocabulary.py` writes it.

_NO_TOKEN = 1 << 32
"""A rank after all others."""
_LONGEST_MERGED = 128
"""That of the longest token. Merging takes quadratic time, so a longer piece is counted in parts."""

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
    return sum(map(_tokens_in, re.findall(_PIECE, text)))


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
def _vocabulary() -> array.array[int]:
    table = array.array("Q", read_data("o200k.bin"))
    if sys.byteorder == "big":
        table.byteswap()
    return table


# FOLDED: How much may be delivered.

FAILURE_LINE_TOKENS = 42
_SHARED_MEMBER_TOKENS = 5
_CAVEAT_TOKENS, _TERSE_CAVEAT_TOKENS, _LEAST_FOR_A_CAVEAT = 20, 6, 300


@final
@attrs.frozen
class Budget:
    """A limit on tokens and one on bytes. Both hold, over stdout and stderr together.

    A request's budget is on the request's channel, so it measures text as the reader will get it.
    """

    tokens: int = DEFAULT_TOKENS
    """From 100 to 1,000,000."""
    bytes: int = attrs.field(default=attrs.Factory(lambda self: self.tokens * BYTES_PER_TOKEN, takes_self=True))
    """At least 300, and by default five for each token."""
    meter: Callable[[str], int] = attrs.field(default=estimate_tokens, kw_only=True, repr=False)
    """Counts the tokens of a text."""
    channel: Channel = attrs.field(default=Channel(), kw_only=True, repr=False)
    """The way by which the text will reach its reader. The host sets it."""
    spent: str = attrs.field(default="", kw_only=True, repr=False)
    """What has been delivered already."""
    is_assumed: bool = attrs.field(default=False, kw_only=True, repr=False)
    """Whether the caller named no size, so that a printed command need not name one."""
    limited_by: str = attrs.field(default="", kw_only=True, repr=False)
    """The project's settings file that has tightened the budget or chosen the view, which notices then name."""
    has_archive: bool = attrs.field(default=False, kw_only=True, repr=False)
    """Whether a result must have room to say of its references if they are shared or local."""

    def __attrs_post_init__(self) -> None:
        if not MIN_TOKENS <= self.tokens <= MAX_TOKENS:
            raise UsageError(f"a budget has {MIN_TOKENS} to {MAX_TOKENS} tokens, not {self.tokens}")
        if self.bytes < MIN_BYTES:
            raise UsageError(f"a budget has at least {MIN_BYTES} bytes, not {self.bytes}")

    def on(self, channel: Channel) -> Budget:
        """These limits on that channel, and within its ceilings. A raw channel has no limit."""
        if channel.raw:
            return attrs.evolve(self, tokens=MAX_TOKENS, bytes=MAX_TOKENS * BYTES_PER_TOKEN, channel=channel)
        tokens = min(self.tokens, channel.client.max_tokens or self.tokens)
        size = min(self.bytes, channel.client.max_bytes or self.bytes)
        return attrs.evolve(self, tokens=tokens, bytes=size, channel=channel)

    @property
    def raw(self) -> bool:
        """Whether the caller asked for exact bytes with no limit, which only the CLI can."""
        return self.channel.raw

    @property
    def program(self) -> str:
        """What to put before a command that is printed for the reader to run."""
        return self.channel.speller.program

    def fits(self, *texts: str, references: int = 0, ranges: int = 0) -> bool:
        """Whether these texts may be delivered together, in a result with that many references and ranges."""
        if sum(map(len, texts)) > self.bytes:
            return False
        escaped = [self.channel.encoding.escape(text) for text in (self.spent, *texts) if text]
        size = sum(len(to_bytes(text)) for text in escaped)
        overhead = self._overhead(references, ranges)
        if size + overhead * min(BYTES_PER_TOKEN, self.bytes / self.tokens * 4) > self.bytes:
            return False
        if self.meter is estimate_tokens and size + overhead <= self.tokens:
            return True
        return sum(map(self.meter, escaped)) + overhead <= self.tokens

    def passes(self, stdout: str, stderr: str, exit_code: int) -> bool:
        """Whether this output goes to the reader untouched."""
        if len(stdout) + len(stderr) <= self.channel.client.success_bytes:
            whole = self.spent + stdout + stderr
            if self.channel.client.passes(whole, failed=exit_code != 0) and self.meter(whole) <= self.tokens:
                return True
        return self.raw or self.fits(stdout, stderr)

    def cost(self, text: str) -> float:
        """The tokens that `text` takes, or its share of the bytes in tokens if that is more. Costs add up."""
        escaped = self.channel.encoding.escape(text)
        return max(self.meter(escaped), len(to_bytes(escaped)) * self.tokens / self.bytes)

    def room(self, notice: str = "", references: int = 0) -> float:
        """The `cost` left for a body, beside `notice` or the failure line that may take its place."""
        reserve = self.cost(notice) + 3 * references
        if references:
            reserve = max(reserve + self._caveat_room, self.failure_room)
        overhead = self._overhead(references, 0) * max(1, 4 * self.tokens / self.bytes)
        return self.tokens - self.cost(self.spent) - reserve - overhead

    @property
    def failure_room(self) -> float:
        """The `cost` to keep for the line that says why storing failed."""
        return FAILURE_LINE_TOKENS * max(1, 4 * self.tokens / self.bytes)

    def prefix(self, text: str, room: float, shown_as: Callable[[str], str] = str) -> str:
        """A longest beginning of `text` that costs no more than `room`, once it has been through `shown_as`."""
        text = text[: self.bytes]
        if self.cost(shown_as(text)) <= room:
            return text
        low, high = 0, len(text)
        while high - low > 1 + low // 200:
            middle = (low + high) // 2
            low, high = (middle, high) if self.cost(shown_as(text[:middle])) <= room else (low, middle)
        return text[:low]

    def at_most(self, tokens: int) -> Budget:
        """This budget, tightened to `tokens` if it has more."""
        return attrs.evolve(self, tokens=min(self.tokens, tokens), bytes=min(self.bytes, tokens * BYTES_PER_TOKEN))

    @property
    def _caveat_room(self) -> float:
        """For saying that a reference is local. Only the upload, which comes last, shows if that is needed."""
        if not self.has_archive:
            return 0
        tokens = _CAVEAT_TOKENS if self.tokens >= _LEAST_FOR_A_CAVEAT else _TERSE_CAVEAT_TOKENS
        return tokens * max(1, 4 * self.tokens / self.bytes)

    def _overhead(self, references: int, ranges: int) -> float:
        """The tokens that the frontend adds to a result with that many references and runs of lines."""
        encoding = self.channel.encoding
        says_shared = self.has_archive and encoding.carries_data
        for_each_reference = encoding.reference_tokens + (_SHARED_MEMBER_TOKENS if says_shared else 0)
        added = encoding.envelope_tokens + references * for_each_reference + ranges * encoding.range_tokens
        # In the smallest budgets the notice comes before the envelope.
        return min(added, max(0, self.tokens - MIN_TOKENS))
