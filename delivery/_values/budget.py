"""How much may be delivered."""

from __future__ import annotations

from collections.abc import Callable
from typing import final

from ..._base.constants import BYTES_PER_TOKEN, DEFAULT_TOKENS, MAX_TOKENS, MIN_BYTES, MIN_TOKENS
from ..._base.errors import UsageError
from ..._base.frozen import Frozen, evolve, field
from ..._base.text import to_bytes
from .channel import Channel
from .meter import estimate_tokens

_FAILURE_LINE_TOKENS = 42
_SHARED_MEMBER_TOKENS = 5
_CAVEAT_TOKENS, _TERSE_CAVEAT_TOKENS, _LEAST_FOR_A_CAVEAT = 20, 6, 300


@final
class Budget(Frozen):
    """A limit on tokens and one on bytes. Both hold, over stdout and stderr together.

    A request's budget is on the request's channel, so it measures text as the reader will get it.
    """

    tokens: int = DEFAULT_TOKENS
    """From 100 to 1,000,000."""
    bytes: int = field(factory=lambda budget: budget.tokens * BYTES_PER_TOKEN)
    """At least 300, and by default five for each token."""
    meter: Callable[[str], int] = field(default=estimate_tokens, kw_only=True, repr=False)
    """Counts the tokens of a text."""
    channel: Channel = field(default=Channel(), kw_only=True, repr=False)
    """The way by which the text will reach its reader. The host sets it."""
    spent: str = field(default="", kw_only=True, repr=False)
    """What has been delivered already."""
    is_assumed: bool = field(default=False, kw_only=True, repr=False)
    """Whether the caller named no size, so that a printed command need not name one."""
    is_default: bool = field(default=False, kw_only=True, repr=False)
    """Whether the settings name no size either."""
    limited_by: str = field(default="", kw_only=True, repr=False)
    """The project's settings file that has tightened the budget or chosen the view, which notices then name."""
    has_archive: bool = field(default=False, kw_only=True, repr=False)
    """Whether a result must have room to say of its references if they are shared or local."""

    def _check(self) -> None:
        if not MIN_TOKENS <= self.tokens <= MAX_TOKENS:
            raise UsageError(f"a budget has {MIN_TOKENS} to {MAX_TOKENS} tokens, not {self.tokens}")
        if self.bytes < MIN_BYTES:
            raise UsageError(f"a budget has at least {MIN_BYTES} bytes, not {self.bytes}")

    def on(self, channel: Channel) -> Budget:
        """These limits on that channel, and within its ceilings. A raw channel has no limit."""
        if channel.raw:
            return evolve(self, tokens=MAX_TOKENS, bytes=MAX_TOKENS * BYTES_PER_TOKEN, channel=channel)
        tokens = min(self.tokens, channel.client.max_tokens or self.tokens)
        size = min(self.bytes, channel.client.max_bytes or self.bytes)
        return evolve(self, tokens=tokens, bytes=size, channel=channel)

    @property
    def raw(self) -> bool:
        """Whether the caller asked for exact bytes with no limit, which only the command line allows."""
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
        return _FAILURE_LINE_TOKENS * max(1, 4 * self.tokens / self.bytes)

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
        return evolve(self, tokens=min(self.tokens, tokens), bytes=min(self.bytes, tokens * BYTES_PER_TOKEN))

    @property
    def _caveat_room(self) -> float:
        """Room to say that a reference is local. Only the upload, which comes last, shows if that is needed."""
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
