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


class Facts(ClientFacts):
    head_share = 0.2

    def limit(self) -> int:
        return limit_in(os.curdir)

    def rule_files(self) -> Iterator[RuleFile]:
        above = (f"{each}/.gemini" for each in folders_from_here())
        for folder in {*map(os.path.dirname, settings_files(os.curdir)), *above}:
            yield f"{folder}/settings.json", "run_shell_command(", _excluded_commands
            yield from ((path, "command", _policy_rules) for path in files_in(f"{folder}/policies", ".toml"))


def settings_files(project: str) -> list[str]:
    """The files that it reads in this project, the one that prevails first."""
    home = os.environ.get("GEMINI_CLI_HOME") or home_folder()
    managed = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
    return [f"{folder}/settings.json" for folder in (managed, f"{project}/.gemini", f"{home}/.gemini")]


def limit_in(project: str) -> int:
    """The most characters of a shell call's result that it shows in this project; 0 if it has no limit."""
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
