"""How much may be delivered."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, final

import attrs

from ..scopes import UsageError
from ._meter import estimate_tokens
from ._text import to_bytes

TokenMeter = Callable[[str], int]

DEFAULT_TOKENS = 2000
MIN_TOKENS = 100
MAX_TOKENS = 1_000_000
BYTES_PER_TOKEN = 5
MIN_BYTES = 300
FAILURE_LINE_TOKENS = 42


class Framing(NamedTuple):
    """What a frontend does to a result on its way to the reader."""

    escape: Callable[[str], str] = str
    envelope_tokens: int = 0
    reference_tokens: int = 0
    range_tokens: int = 0
    program: str = "offcut"
    """How the reader invokes us."""
    success_bytes: int = 0
    """Under a client wrapper: the most that the client passes whole of a successful command."""
    failure_bytes: int = 0
    """The same of a failed command. Claude Code counts these in characters."""
    assumed: bool = False
    """Whether nobody asked for a size."""
    raw: bool = False
    keeps_successes: bool = False
    """Whether the client itself keeps all that a successful command prints."""


@final
@attrs.frozen
class Budget:
    """A limit on tokens and one on bytes; both hold, over stdout and stderr together."""

    tokens: int = DEFAULT_TOKENS
    bytes: int = attrs.field(default=attrs.Factory(lambda self: self.tokens * BYTES_PER_TOKEN, takes_self=True))
    meter: TokenMeter = attrs.field(default=estimate_tokens, kw_only=True, repr=False)
    framing: Framing = attrs.field(default=Framing(), kw_only=True, repr=False)
    """Set by the frontend."""
    spent: str = attrs.field(default="", kw_only=True, repr=False)
    """What has been delivered already."""

    def __attrs_post_init__(self) -> None:
        if not MIN_TOKENS <= self.tokens <= MAX_TOKENS:
            raise UsageError(f"a budget has {MIN_TOKENS} to {MAX_TOKENS} tokens, not {self.tokens}")
        if self.bytes < MIN_BYTES:
            raise UsageError(f"a budget has at least {MIN_BYTES} bytes, not {self.bytes}")

    @property
    def raw(self) -> bool:
        """Whether the caller asked for exact bytes with no limit, which only the CLI can."""
        return self.framing.raw

    @property
    def program(self) -> str:
        """What to put before a command that is printed for the reader to run."""
        return self.framing.program

    def fits(self, *texts: str, references: int = 0, ranges: int = 0) -> bool:
        """Whether these texts may be delivered together, in a result with that many references and ranges."""
        if sum(map(len, texts)) > self.bytes:
            return False
        escaped = [self.framing.escape(text) for text in (self.spent, *texts) if text]
        size = sum(len(to_bytes(text)) for text in escaped)
        framing = self._framing_tokens(references, ranges)
        if size + framing * min(BYTES_PER_TOKEN, self.bytes / self.tokens * 4) > self.bytes:
            return False
        if self.meter is estimate_tokens and size + framing <= self.tokens:
            return True
        return sum(map(self.meter, escaped)) + framing <= self.tokens

    def passes(self, stdout: str, stderr: str, exit_code: int) -> bool:
        """Whether this output goes to the reader untouched."""
        most_bytes = self.framing.success_bytes
        most_characters = self.framing.failure_bytes if exit_code else most_bytes
        if len(self.spent) + len(stdout) + len(stderr) <= most_characters:
            whole = self.spent + stdout + stderr
            if len(to_bytes(whole)) <= most_bytes and self.meter(whole) <= self.tokens:
                return True
        return self.raw or self.fits(stdout, stderr)

    def cost(self, text: str) -> float:
        """The tokens that `text` takes, or its share of the bytes in tokens if that is more. Costs add up."""
        escaped = self.framing.escape(text)
        return max(self.meter(escaped), len(to_bytes(escaped)) * self.tokens / self.bytes)

    def room(self, notice: str = "", references: int = 0) -> float:
        """The `cost` left for a body, beside `notice` or the failure line that may take its place."""
        reserve = max(self.cost(notice) + 3 * references, self.failure_room if references else 0)
        framing = self._framing_tokens(references, 0) * max(1, 4 * self.tokens / self.bytes)
        return self.tokens - self.cost(self.spent) - reserve - framing

    @property
    def failure_room(self) -> float:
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
        return attrs.evolve(self, tokens=min(self.tokens, tokens), bytes=min(self.bytes, tokens * BYTES_PER_TOKEN))

    def _framing_tokens(self, references: int, ranges: int) -> float:
        framing = self.framing
        tokens = framing.envelope_tokens + references * framing.reference_tokens + ranges * framing.range_tokens
        # In the smallest budgets the notice comes before the envelope.
        return min(tokens, max(0, self.tokens - MIN_TOKENS))
