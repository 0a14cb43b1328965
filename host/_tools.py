"""Commands as a model's tools: for MCP and for agent frameworks alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, cast, final

from ..catalog._module import Command
from ..delivery import Result
from ..delivery._text import escape_unsendable, with_last_line
from ..scopes import UsageError

MAX_TOOL_TOKENS = 7500
"""Clients cut a tool result again at 40,000 characters, so a model cannot ask for more than this."""
MAX_STDIN_CHARACTERS = 16 << 20
MAX_ARGUMENTS = 10_000


@final
class Tool(NamedTuple):
    name: str
    description: str
    input_schema: dict[str, Any]
    """JSON Schema."""
    read_only: bool


@final
class ToolReply(NamedTuple):
    text: str
    """stdout, then stderr, then the status unless it is 0. Safe to put in JSON."""
    exit_code: int


def tool_for(command: Command) -> Tool:
    name = command.spec.name
    usage = f"\n\nargs: {command.usage.strip()}" if command.usage.strip() else ""
    exact = f"The words after `offcut {name}`, one for each item, with no shell quoting"
    schema = {
        "type": "object",
        "properties": {
            "args": {"type": "array", "items": {"type": "string"}, "description": exact},
            "stdin": {"type": "string", "description": "Standard input; empty if left out"},
        },
        "additionalProperties": False,
    }
    return Tool(name, command.spec.description + usage, schema, command.read_only)


def parse_arguments(arguments: Mapping[str, Any]) -> tuple[list[str], str]:
    if unknown := arguments.keys() - {"args", "stdin"}:
        raise UsageError(f"unknown argument {min(map(str, unknown))[:40]!r}; a tool takes only args and stdin")
    args: object = [] if arguments.get("args") is None else arguments["args"]
    stdin: object = "" if arguments.get("stdin") is None else arguments["stdin"]
    words = cast("list[object]", args) if isinstance(args, list) else [None]
    if len(words) > MAX_ARGUMENTS or not all(isinstance(word, str) for word in words):
        raise UsageError(f'args is a list of up to {MAX_ARGUMENTS} strings, such as ["oc_1a2b3c4d", "--tail", "20"]')
    if not isinstance(stdin, str) or len(stdin) > MAX_STDIN_CHARACTERS:
        raise UsageError(f"stdin is a string of up to {MAX_STDIN_CHARACTERS} characters")
    return cast("list[str]", words), stdin


def reply_to(result: Result | UsageError) -> ToolReply:
    if isinstance(result, UsageError):
        result = Result(stderr=f"offcut: {result}\n", exit_code=result.exit_code)
    text = result.stdout
    if result.stderr:
        text = with_last_line("", text, result.stderr.lstrip("\n"))
    last_line = text.rstrip("\n").rpartition("\n")[2]
    if result.exit_code and not (result.references and f"exit {result.exit_code};" in last_line):
        text = with_last_line("", text, f"[exit {result.exit_code}]\n")
    return ToolReply(escape_unsendable(text), result.exit_code)
