"""What is known of where another tool's result came from, which guides the choice of its lines."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from ...delivery import Style, mend_surrogates
from ...scopes import Retained

_LONGEST_VALUE = 300
_MOST_ARGUMENTS = 20
_READING_WORDS = {"read", "cat", "open", "view", "contents"}
_SEARCHING_WORDS = {"grep", "search", "find"}


class ResultSource(NamedTuple):
    name: str
    """The tool's."""
    label: str
    """What `offcut list` shows for the record."""
    scope: Retained
    style: Style = Style()
    status: int | None = None
    """The exit status, which only a shell tool has."""

    @staticmethod
    def of_call(name: str, arguments: Mapping[str, object], scope: Retained, failed: bool = False) -> ResultSource:
        """The tool's name and arguments say what the reader is looking for."""
        brief = {key: _in_brief(value) for key, value in list(arguments.items())[:_MOST_ARGUMENTS]}
        label = " ".join([name, *(f"{key}={shlex.quote(value)}" for key, value in brief.items())])
        intent = " ".join([name, *brief.values()])
        style = Style(intent=intent, command=_like_command(name, brief), failed=failed or None)
        return ResultSource(name, mend_surrogates(label), scope, style)

    @staticmethod
    def of_shell(name: str, command: str, scope: Retained, status: int | None) -> ResultSource:
        """The call of a client's shell tool, which is treated as `offcut run -c` would treat it."""
        return ResultSource(name, mend_surrogates(command), scope, Style(command=command), status)


def _in_brief(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    return text[:_LONGEST_VALUE]


def _like_command(name: str, arguments: Mapping[str, str]) -> str:
    """A shell command that would print the same kind of text, by the names that tools commonly use."""

    def argument(pattern: str) -> str:
        return next((value for key, value in arguments.items() if re.fullmatch(pattern, key, re.IGNORECASE)), "")

    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+", name)}
    if command := argument("command|cmd"):
        return command
    if words & _READING_WORDS and (path := argument(r".*path|file(_?name)?|uri")):
        return shlex.join(["cat", path])
    if words & _SEARCHING_WORDS and (pattern := argument("pattern|regex|query")):
        return shlex.join(["grep", "-e", pattern])
    return "tool"  # No program that suggests a kind. An empty command would give way to the label.
