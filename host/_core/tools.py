"""Commands as a model's tools: for MCP and for agent frameworks alike."""

import collections
import json
from collections.abc import Mapping
from typing import Annotated, Any, cast, final

import attrs

from ..._base.errors import UsageError
from ..._base.quick_typing import NamedTuple
from ..._base.text import Stream, to_bytes
from ...catalog._arguments import Arguments, Form
from ...catalog._module import Command
from ...catalog._parameters import Option
from ...delivery._values.channel import AS_TOOL_RESULT
from ...delivery._values.follow_up import FollowUp, Speller
from ...delivery._values.output import Reference, Result
from .options import MAX_TIMEOUT

MAX_TOOL_TOKENS = 7500
"""Clients cut a tool result again at 40,000 characters, so a model cannot ask for more than this."""
LONGEST_ERROR = 10_000
"""Claude Code cuts an MCP result that is marked as an error to this many characters."""
PROXY_READ_TOOL = "offcut_read"
MAX_STDIN_CHARACTERS = 16 << 20
MAX_ARGUMENTS = 10_000

_STDIN_SCHEMA = {"type": "string", "description": "Standard input; empty if left out"}
_recent_replies = collections.deque[int](maxlen=1000)


@final
@attrs.frozen
class Tool:
    """A command, as a model API wants it described."""

    name: str
    description: str
    input_schema: dict[str, Any]
    """JSON Schema."""
    read_only: bool


@final
@attrs.frozen
class ToolReply:
    """What to give the model for a tool call."""

    text: str
    """Stdout, then stderr, then the status unless it is 0. It is safe to put in JSON."""
    exit_code: int
    references: tuple[Reference, ...] = ()
    """What was stored for this call."""


class ToolSpeller(Speller):
    """Spells follow-ups for a reader who has no shell, and has `read` as a typed tool."""

    has_a_shell = False

    def __init__(self, read_tool: str) -> None:
        super().__init__()
        self._read_tool = read_tool

    def spell(self, command: FollowUp | str) -> str:
        if isinstance(command, str):
            return super().spell(command)
        fields = {"reference": command.reference, **command.options}
        spelled = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in fields.items())
        return f"{self._read_tool}({', '.join(spelled)})"


class _ToolOptions(NamedTuple):
    """The host's options that a typed tool call may have."""

    max_tokens: Annotated[int | None, Option("The most tokens that the answer may have", minimum=100)] = None
    timeout: Annotated[float | None, Option("The most seconds to wait", minimum=0.001, maximum=MAX_TIMEOUT)] = None


def tool_for(command: Command, typed: bool) -> Tool:
    name = command.spec.name
    if typed and command.arguments:
        schema = command.arguments.schema()
        offered: dict[str, Any] = _tool_options(name).schema()["properties"] if command.host_options else {}
        schema["properties"] |= {key: each for key, each in offered.items() if key not in schema["properties"]}
        if command.reads_stdin:
            schema["properties"]["stdin"] = dict(_STDIN_SCHEMA)
        description = "\n\n".join(filter(None, (command.spec.description, command.details)))
        return Tool(name, description, schema, command.read_only)
    usage = f"\n\nargs: {command.usage.strip()}" if command.usage.strip() else ""
    exact = f"The words after `offcut {name}`, one for each item, with no shell quoting"
    words = {"type": "array", "items": {"type": "string"}, "description": exact}
    schema = {
        "type": "object",
        "properties": {"args": words, "stdin": dict(_STDIN_SCHEMA)},
        "additionalProperties": False,
    }
    return Tool(name, command.spec.description + usage, schema, command.read_only)


def words_for_tool_call(command: Command, arguments: Mapping[str, Any]) -> tuple[list[str], str]:
    """The command's words and its stdin, from a call in either of the forms that `tool_for` describes."""
    fields = dict(arguments)
    stdin: object = fields.pop("stdin", None)
    if stdin is not None and (not isinstance(stdin, str) or len(stdin) > MAX_STDIN_CHARACTERS):
        raise UsageError(f"stdin is a string of up to {MAX_STDIN_CHARACTERS} characters")
    args: object = fields.pop("args", None)
    if command.arguments and args is None:
        return _typed_words(command.arguments, fields, command.host_options), stdin or ""
    if fields:
        way_out = "give either args or named arguments" if command.arguments else "this tool takes only args and stdin"
        raise UsageError(f"unknown argument {min(map(str, fields))[:40]!r}; {way_out}")
    words = cast("list[object]", args or []) if args is None or isinstance(args, list) else [None]
    if len(words) > MAX_ARGUMENTS or not all(isinstance(word, str) for word in words):
        raise UsageError(f'args is a list of up to {MAX_ARGUMENTS} strings, such as ["oc_1a2b3c4d", "--tail", "20"]')
    return cast("list[str]", words), stdin or ""


def reply_to(result: Result) -> ToolReply:
    text = AS_TOOL_RESULT.escape(result.as_text())
    _recent_replies.append(hash(text))
    return ToolReply(text, result.exit_code, result.references)


def was_a_reply(text: str) -> bool:
    """Whether this process has lately given just this text, as a host whose tools an adapter covers does."""
    return hash(text) in _recent_replies.copy()


def as_a_reply(result: Result) -> list[tuple[Stream, bytes]]:
    return [("stdout", to_bytes(reply_to(result).text))]


def _typed_words(declared: Arguments, fields: dict[str, Any], takes_host_options: bool) -> list[str]:
    if any(isinstance(value, list) and len(cast("list[object]", value)) > MAX_ARGUMENTS for value in fields.values()):
        raise UsageError(f"{declared.name}: a list has up to {MAX_ARGUMENTS} items")
    given = [key for key in _ToolOptions._fields if takes_host_options and key in fields]
    host_words: list[str] = []
    if given:
        own, options = declared.schema()["properties"], _tool_options(declared.name)
        host_words = options.argv(*options.structure({key: fields.pop(key) for key in given if key not in own}))
    return declared.argv(*declared.structure(fields), host_words)


def _tool_options(command: str) -> Arguments:
    return Arguments(command, {"": Form(_ToolOptions)})
