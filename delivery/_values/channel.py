"""What lies between a result and its reader."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, cast, final

import orjson

from ..._base.text import escape_stray_bytes, escape_unsendable, to_bytes
from .filter import FilteredText, Filters, KnownSecrets, LineFilter, Spelling

_SHARED_MEMBER_TOKENS = 5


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
    filters_raw: bool = False
    """Whether the line filter applies although the channel is raw, since it is only the limit that is lifted."""
    carries_data: bool = False
    """Whether the reader also gets an output's `data`."""
    has_archive: bool = False
    """Whether a result says of its references if they are shared or local, which takes room."""
    secrets: KnownSecrets | None = None
    """Those of the call, unless masking is off. Whether this reader sees them depends on the line filter."""
    masks_stderr: bool = False
    """Whether a raw channel's stderr goes to a model, and so must not show the `secrets`."""
    limited_by: str = ""
    """The project's settings file that has tightened the budget or chosen the view, which notices then name."""

    @staticmethod
    def for_json() -> Channel:
        """The result travels as `to_json` writes it."""
        return Channel(_as_json_string, envelope_tokens=28, reference_tokens=48, range_tokens=7, carries_data=True)

    @staticmethod
    def for_tool() -> Channel:
        """The result travels as `Result.as_text` writes it, and must be safe to put in JSON."""
        return Channel(escape_unsendable, envelope_tokens=12)

    @staticmethod
    def for_text() -> Channel:
        """The result is a string that must encode as UTF-8."""
        return Channel(escape_stray_bytes)

    @property
    def is_exact(self) -> bool:
        """Whether the reader gets the bytes as they are, so that no line filter applies."""
        return self.raw and not self.filters_raw

    @property
    def filter_reach(self) -> int:
        """How many bytes of a line the line filter should see beyond a cut; 0 if there is no filter."""
        return 1 << 16 if self.line_filter else 0

    def invocation(self, command: str) -> str:
        """What the reader must write to run `command`, which is shell text without the program's name."""
        return self.as_tool_call(command) if self.as_tool_call else f"{self.program} {command}"

    def with_filter(self, line_filter: LineFilter) -> Channel:
        """The same channel with this filter, beside any that it has."""
        return self._replace(line_filter=Filters(self.line_filter, line_filter) if self.line_filter else line_filter)

    def learn_secrets(self, of_a_record: Callable[[], Iterable[Spelling]]) -> None:
        """Call this with `record.secrets` before showing stored output, whose writer may have had other variables."""
        if self.secrets and not self.is_exact:
            self.secrets.learn(of_a_record())

    def needs_whole_lines(self, unfinished: str) -> bool:
        """Whether a line must end before it is shown, since the filter could yet replace its last word."""
        if self.line_filter is None or self.is_exact:
            return False
        last_word = unfinished.rpartition(" ")[2]
        return (
            self.secrets is None or self.line_filter is not self.secrets or self.secrets.may_begin_a_secret(last_word)
        )

    def filtered(self, text: str, around: tuple[str, str] = ("", "")) -> str:
        """`text` after the line filter. `around` is what comes before and after it, if the filter should see that."""
        if not self.line_filter or self.is_exact:
            return text
        return FilteredText(text, self.line_filter, *around).beginning(len(text))

    def filtered_data(self, value: Any) -> Any:
        """A JSON value with each of its strings and keys after the line filter, which sees a member beside its key."""
        return _filtered_data(value, "", self) if self.line_filter else value

    def overhead(self, references: int = 0, ranges: int = 0) -> int:
        """The tokens that the frontend adds to a result with that many references and runs of lines."""
        for_each = self.reference_tokens + (_SHARED_MEMBER_TOKENS if self.has_archive and self.carries_data else 0)
        return self.envelope_tokens + references * for_each + ranges * self.range_tokens

    def client_passes(self, text: str, failed: bool) -> bool:
        """Whether a wrapped client would show all of `text` by itself."""
        most_characters = self.failure_bytes if failed else self.success_bytes
        return len(text) <= most_characters and len(to_bytes(text)) <= self.success_bytes


def _filtered_data(value: object, key: str, channel: Channel) -> object:
    if isinstance(value, str):
        return channel.filtered(value, (f'"{key}": "', '"') if key else ("", ""))
    if isinstance(value, list):
        return [_filtered_data(item, key, channel) for item in cast("list[object]", value)]
    if isinstance(value, dict):
        members = cast("dict[str, object]", value).items()
        return {_filtered_data(name, "", channel): _filtered_data(item, name, channel) for name, item in members}
    return value


def _as_json_string(text: str) -> str:
    return orjson.dumps(escape_unsendable(text))[1:-1].decode()
