"""How much each client passes to its model uncut. A leaf: wrappers and hooks read this for every call."""

from __future__ import annotations

import os
import sys

from .._surroundings import is_under_claude_code

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

CODEX_BYTES = 40_000
CLAUDE_BYTES = 30_000
CLAUDE_FAILURE_CHARACTERS = 11_000
CLAUDE_GREP_CHARACTERS = 20_000
GEMINI_CHARACTERS = 40_000
EXCERPT_BYTES = 10_000
CLAUDE_PREVIEW_BYTES = 2300
"""What Claude Code shows of a successful result that is too long, with its words about the file."""

_SETTING = "bashOutputMaxChars"
_LEAST_SETTING, _MOST_SETTING = 4000, 128_000
_VARIABLE_ONLY_LOWERS_SINCE = [2, 1, 358]
"""The earliest version on which that was measured."""


def kept_by_client(size: int, failed: bool) -> int:
    """How many of so many bytes would reach the model without us, in the client that has started this process."""
    env = os.environ
    if "CODEX_THREAD_ID" in env:
        return kept_by("codex", size, failed)
    if "GEMINI_CLI" in env:
        return min(size, gemini_limit(env, os.curdir) or size)
    if is_under_claude_code():
        return kept_by("claude", size, failed)
    return min(size, CLAUDE_BYTES)  # The lowest of the clients' limits, so as not to overstate a saving.


def kept_of_a_tool_result(size: int, failed: bool) -> int:
    """The same for an MCP result, by the lowest of the clients' limits."""
    return min(size, CODEX_BYTES)


def kept_by(client: str, size: int, failed: bool) -> int:
    """The same for one of the two clients that have a wrapper."""
    if client == "codex":
        return min(size, CODEX_BYTES)
    limit = claude_limit(os.environ)
    if failed:
        return min(size, limit, CLAUDE_FAILURE_CHARACTERS)
    return size if size <= limit else min(limit, CLAUDE_PREVIEW_BYTES)


def claude_settings_files(env: Mapping[str, str]) -> list[str]:
    """Those that Claude Code reads when started in this project, the one that prevails first."""
    home = env.get("HOME") or os.path.expanduser("~")
    managed = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
    users = env.get("CLAUDE_CONFIG_DIR") or f"{home}/.claude"
    return [f"{managed}/managed-settings.json", *_project_settings_files(home), f"{users}/settings.json"]


def _project_settings_files(home: str) -> list[str]:
    for folder in folders_from_here():
        files = [f"{folder}/.claude/settings.local.json", f"{folder}/.claude/settings.json"]
        if any(map(os.path.isfile, files)):
            return [] if os.path.realpath(home) == folder else files
    return []


def folders_from_here() -> Iterator[str]:
    """This one and each above it. A tool call is not told its project, and may have changed into any folder of it."""
    try:
        folder = os.getcwd()
    except OSError:
        return
    while folder != os.path.dirname(folder):
        yield folder
        folder = os.path.dirname(folder)


def claude_limit(env: Mapping[str, str]) -> int:
    """The most bytes of a successful command that Claude Code shows."""
    for path in claude_settings_files(env):
        if (configured := _configured_number(path, _SETTING)) is not None and configured > 0:
            return min(max(configured, _LEAST_SETTING), _MOST_SETTING)
    text = env.get("BASH_MAX_OUTPUT_LENGTH", "").strip()
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text)):
        return CLAUDE_BYTES
    version = env.get("AI_AGENT", "").removeprefix("claude-code_").partition("_")[0].split("-")
    only_lowers = all(map(str.isdecimal, version)) and list(map(int, version)) >= _VARIABLE_ONLY_LOWERS_SINCE
    return min(int(text), CLAUDE_BYTES if only_lowers else _MOST_SETTING)


def gemini_settings_files(env: Mapping[str, str], project: str) -> list[str]:
    """The one that prevails first."""
    home = env.get("GEMINI_CLI_HOME") or env.get("HOME") or os.path.expanduser("~")
    managed = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
    return [f"{folder}/settings.json" for folder in (managed, f"{project}/.gemini", f"{home}/.gemini")]


def gemini_limit(env: Mapping[str, str], project: str) -> int:
    """The most characters of a shell call's result that Gemini CLI shows; 0 if it has no limit."""
    for path in gemini_settings_files(env, project):
        if (configured := _configured_number(path, "tools", "truncateToolOutputThreshold")) is not None:
            return max(configured, 0)
    return GEMINI_CHARACTERS


def text_of_settings(path: str) -> str:
    """Of a client's file. Empty if it cannot be read."""
    if not os.path.isfile(path):  # Opening a FIFO would hang every command.
        return ""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:  # The codec for a BOM would be one more import.
            return file.read().removeprefix("\ufeff")
    except OSError:
        return ""


def _configured_number(path: str, *key: str) -> int | None:
    text = text_of_settings(path)
    if key[-1] not in text:  # The parser takes longer to import than most commands take to run.
        return None
    from .json_text import parse

    try:
        value: Any = parse(text)
        for name in key:
            value = value[name]
    except (ValueError, KeyError, TypeError):
        return None
    return value if type(value) is int else None
