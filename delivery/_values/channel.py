"""The way from a result to its reader: a frontend's escaping, its client's limits, and the line filter."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, cast, final

from ..._base.quick_typing import NamedTuple
from ..._base.text import STREAMS, Stream, escape_stray_bytes, escape_unsendable, to_bytes
from .filter import FilteredText, Filters, KnownSecrets, LineFilter, Spelling
from .follow_up import Speller

LONGEST_WORD = 4096
_ENDS_A_PROMPT = tuple(":>?$#%)]")
_REMEMBERED_CHARACTERS = 4096


class Encoding(NamedTuple):
    """How a frontend escapes a result, and the tokens that it adds to one."""

    escape: Callable[[str], str] = str
    envelope_tokens: int = 0
    """For each result."""
    reference_tokens: int = 0
    """For each reference."""
    range_tokens: int = 0
    """For each run of lines that is shown."""
    carries_data: bool = False


def _as_json_string(text: str) -> str:
    import orjson  # Not at the top: every call without --json would pay for it.

    return orjson.dumps(escape_unsendable(text))[1:-1].decode()


AS_JSON = Encoding(_as_json_string, envelope_tokens=28, reference_tokens=48, range_tokens=7, carries_data=True)
"""The result travels as `to_json` writes it."""
AS_TOOL_RESULT = Encoding(escape_unsendable, envelope_tokens=12)
"""The result travels as `Result.as_text` writes it, and must be safe to put in JSON."""
AS_TEXT = Encoding(escape_stray_bytes)
"""The result is a string that must encode as UTF-8."""


class ClientLimits(NamedTuple):
    """How much the agent's client passes to its model uncut."""

    max_tokens: int | None = None
    """A ceiling on any budget's tokens, beyond which the client would cut the result again."""
    max_bytes: int | None = None
    """The same for its bytes."""
    success_bytes: int = 0
    """Under a client wrapper, the most that the client passes whole of a successful command."""
    failure_bytes: int = 0
    """The same for a failed command. Claude Code counts these in characters."""
    keeps_successes: bool = False
    """Whether the client itself keeps all that a successful command prints."""
    parses_successes: bool = False
    """Whether the client may parse what a successful command prints, which must then keep its bytes."""
    remembered_bytes: int = 0
    """If the client later cuts old results to a beginning, how long that is. A reference then comes first too."""

    def passes(self, text: str, failed: bool) -> bool:
        """Whether a wrapped client would show all of `text` by itself."""
        most_characters = self.failure_bytes if failed else self.success_bytes
        return len(text) <= most_characters and len(to_bytes(text)) <= self.success_bytes


@final
class Channel(NamedTuple):
    """How a result reaches its reader. A command gets it as `request.channel`."""

    encoding: Encoding = Encoding()
    client: ClientLimits = ClientLimits()
    speller: Speller = Speller()
    line_filter: LineFilter | None = None
    """Sees each line of output before it is measured or cut."""
    secrets: KnownSecrets | None = None
    """The call's secrets, unless masking is off. Whether this reader sees them depends on the line filter."""
    raw: bool = False
    """Whether the reader gets all output as it comes, with no limit."""
    raw_filtering: Literal["none", "stderr", "all"] = "none"
    """What a model reads of raw output. With `stderr`, only that stream is masked; with `all`, the filter applies."""

    @property
    def carries_data(self) -> bool:
        """Whether the reader also gets an output's `data`."""
        return self.encoding.carries_data

    @property
    def is_exact(self) -> bool:
        """Whether the reader gets the bytes as they are, so that no line filter applies."""
        return self.raw and self.raw_filtering != "all"

    @property
    def filter_reach(self) -> int:
        """How many bytes of a line the line filter should see beyond a cut; 0 if there is no filter."""
        return 1 << 16 if self.line_filter else 0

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

    def unfinished_word(self, text: str) -> str:
        """The word that a running program is in the middle of, if the filter could yet replace it. Hold it back."""
        word = "" if text.endswith(_ENDS_A_PROMPT) else re.split(r"\s", text[-LONGEST_WORD:])[-1]
        return word if self.needs_whole_lines(word) else ""

    def filtered(self, text: str, around: tuple[str, str] = ("", "")) -> str:
        """`text` after the line filter. `around` is what comes before and after it, if the filter should see that."""
        if not self.line_filter or self.is_exact:
            return text
        return FilteredText(text, self.line_filter, *around).beginning(len(text))

    def filtered_data(self, value: Any) -> Any:
        """A JSON value with each of its strings and keys after the line filter, which sees a member beside its key."""
        return _filtered_data(value, "", self) if self.line_filter else value


class StreamFilter:
    """A channel's line filter for output that comes in parts. It shows the filter what came before each part."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._before = dict.fromkeys(STREAMS, "")

    def preview(self, text: str, stream: Stream, after: str = "") -> str:
        """`text` after the filter, as if it came next."""
        return self._channel.filtered(text, (self._before[stream], after))

    def advance(self, text: str, stream: Stream) -> None:
        """Note that the reader has been given `text`."""
        self._before[stream] = (self._before[stream] + text[-_REMEMBERED_CHARACTERS:])[-_REMEMBERED_CHARACTERS:]

    def next(self, text: str, stream: Stream, after: str = "") -> str:
        """Preview `text`, and advance past it."""
        shown = self.preview(text, stream, after)
        self.advance(text, stream)
        return shown


def _filtered_data(value: object, key: str, channel: Channel) -> object:
    if isinstance(value, str):
        return channel.filtered(value, (f'"{key}": "', '"') if key else ("", ""))
    if isinstance(value, list):
        return [_filtered_data(item, key, channel) for item in cast("list[object]", value)]
    if isinstance(value, dict):
        members = cast("dict[str, object]", value).items()
        return {_filtered_data(name, "", channel): _filtered_data(item, name, channel) for name, item in members}
    return value
