"""Gemini CLI: its limits and permission rules. A leaf."""

from __future__ import annotations

import os
import sys

from .. import (
    END_OF_WORD,
    ClientFacts,
    configured_number,
    files_in,
    folders_from_here,
    home_folder,
    parse_settings,
    rule_for_glob,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .. import RuleFile

USUAL_CHARACTERS = 40_000
MOST_BYTES = 64 << 10
"""It cuts any result to this beginning, whatever its settings say."""
_MANAGED = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"


class Facts(ClientFacts):
    head_share = 0.2
    shell_tool = "run_shell_command"
    remembered_bytes = 2048

    def limit(self) -> int:
        return min(limit_in(os.curdir) or MOST_BYTES, MOST_BYTES)

    def rule_files(self) -> Iterator[RuleFile]:
        files = settings_files(os.curdir)
        above = [f"{each}/.gemini" for each in folders_from_here()]
        for path in {*files, *(f"{folder}/settings.json" for folder in above)}:
            yield path, "run_shell_command(", _excluded_commands
        for folder in {_MANAGED, *map(os.path.dirname, files), *above}:
            yield from ((path, "command", _policy_rules) for path in files_in(f"{folder}/policies", ".toml"))


def settings_files(project: str) -> list[str]:
    """The files that it reads in this project, the one that prevails first."""
    home = os.environ.get("GEMINI_CLI_HOME") or home_folder()
    system = os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{_MANAGED}/settings.json"
    defaults = os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or f"{os.path.dirname(system)}/system-defaults.json"
    own = [f"{project}/.gemini/settings.json", f"{home}/.gemini/settings.json"]
    return [*filter(_is_roots_alone, [system]), *own, *filter(_is_roots_alone, [defaults])]


def _is_roots_alone(path: str) -> bool:
    """It ignores a system's file if anyone but root could change it, or a folder above it."""
    if not os.path.exists(path):
        return True
    path = os.path.realpath(path)
    while (found := os.stat(path)).st_uid == 0 and not found.st_mode & 0o022:
        if path == os.path.dirname(path):
            return True
        path = os.path.dirname(path)
    return False


def limit_in(project: str) -> int:
    """The most characters of a shell call's or an MCP server's one text that it shows in this project; 0 for any."""
    for path in settings_files(project):
        if (configured := configured_number(path, "tools", "truncateToolOutputThreshold")) is not None:
            return max(configured, 0)
    return USUAL_CHARACTERS


def _policy_rules(text: str) -> Iterator[str]:
    import re
    import tomllib

    for rule in tomllib.loads(text).get("rule", ()):
        if rule.get("decision") != "allow":
            prefixes = rule.get("commandPrefix", ())
            for prefix in [prefixes] if isinstance(prefixes, str) else prefixes:
                yield re.escape(prefix) + END_OF_WORD
            yield from [rule["commandRegex"]] if "commandRegex" in rule else []


def _excluded_commands(text: str) -> Iterator[str]:
    for tool in parse_settings(text).get("tools", {}).get("exclude", ()):
        if tool.startswith("run_shell_command("):
            yield from rule_for_glob(f"{tool.removeprefix('run_shell_command(')[:-1]} *")
