"""What lies between a result and its reader."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, final

import orjson

from ._filter import FilteredText, LineFilter
from ._text import escape_stray_bytes, escape_unsendable, to_bytes


@final
class Channel(NamedTuple):
    """How a frontend carries text to its reader: what it escapes and adds, and how much it can carry.

    The caller's limits are in a `Budget`. Once `Budget.on` has put that on a channel, it measures text as it arrives.
    """

    escape: Callable[[str], str] = str
    """Spells a text as the reader will get it."""
    envelope_tokens: int = 0
    """What the frontend adds to each result."""
    reference_tokens: int = 0
    """What it adds for each reference."""
    range_tokens: int = 0
    """What it adds for each run of lines that is shown."""
    program: str = "offcut"
    """How the reader invokes us."""
    success_bytes: int = 0
    """Under a client wrapper, the most that the client passes whole of a successful command."""
    failure_bytes: int = 0
    """The same for a failed command. Claude Code counts these in characters."""
    assumed: bool = False
    """Whether nobody asked for a size, so that a printed command need not name one."""
    raw: bool = False
    """Whether the reader wants exact bytes, with no limit and no filter."""
    keeps_successes: bool = False
    """Whether the client itself keeps all that a successful command prints."""
    max_tokens: int | None = None
    """A ceiling on any budget's tokens, beyond which the client would cut the result again."""
    max_bytes: int | None = None
    """The same for its bytes."""
    line_filter: LineFilter | None = None
    """Sees each line of output before it is measured or cut."""
    as_tool_call: Callable[[str], str] | None = None
    """For a reader without a shell: spells a command, such as `read REF --tail 5`, as the call of a tool."""

    @staticmethod
    def for_json() -> Channel:
        """The result travels as `to_json` writes it."""
        return Channel(_as_json_string, envelope_tokens=28, reference_tokens=48, range_tokens=7)

    @staticmethod
    def for_tool() -> Channel:
        """The result travels as `Result.as_text` writes it, and must be safe to put in JSON."""
        return Channel(escape_unsendable, envelope_tokens=12)

    @staticmethod
    def for_text() -> Channel:
        """The result is a string that must encode as UTF-8."""
        return Channel(escape_stray_bytes)

    @property
    def filter_reach(self) -> int:
        """How many bytes of a line the line filter should see beyond a cut; 0 if there is no filter."""
        return 1 << 16 if self.line_filter else 0

    def invocation(self, command: str) -> str:
        """What the reader must write to run `command`, which is shell text without the program's name."""
        return self.as_tool_call(command) if self.as_tool_call else f"{self.program} {command}"

    def filtered(self, text: str) -> str:
        """These whole lines after the line filter."""
        if self.raw or not self.line_filter:
            return text
        return FilteredText(text, self.line_filter).beginning(len(text))

    def overhead(self, references: int = 0, ranges: int = 0) -> int:
        """The tokens that the frontend adds to a result with that many references and runs of lines."""
        return self.envelope_tokens + references * self.reference_tokens + ranges * self.range_tokens

    def client_passes(self, text: str, failed: bool) -> bool:
        """Whether a wrapped client would show all of `text` by itself."""
        most_characters = self.failure_bytes if failed else self.success_bytes
        return len(text) <= most_characters and len(to_bytes(text)) <= self.success_bytes


def _as_json_string(text: str) -> str:
    return orjson.dumps(escape_unsendable(text))[1:-1].decode()
