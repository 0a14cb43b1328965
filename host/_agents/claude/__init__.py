"""Claude Code: its limits and permission rules. A leaf."""

from __future__ import annotations

import os
import sys

from .. import ClientFacts, configured_number, files_in, folders_from_here, home_folder, parse_settings, rule_for_glob

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .. import RuleFile

PREVIEW_BYTES = 2300
"""What it shows of a successful result that is too long, with its words about the file."""

_USUAL_BYTES = 30_000
_SETTING = "bashOutputMaxChars"
_LEAST_SETTING, _MOST_SETTING = 4000, 128_000
_VARIABLE_ONLY_LOWERS_SINCE = [2, 1, 358]
"""The earliest version on which that was measured."""


class Facts(ClientFacts):
    failure_limit = 11_000
    keeps_successes = True
    shell_tool = "Bash"

    def limit(self) -> int:
        for path in settings_files():
            if (configured := configured_number(path, _SETTING)) is not None and configured > 0:
                return min(max(configured, _LEAST_SETTING), _MOST_SETTING)
        text = os.environ.get("BASH_MAX_OUTPUT_LENGTH", "").strip()
        if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text)):
            return _USUAL_BYTES
        version = os.environ.get("AI_AGENT", "").removeprefix("claude-code_").partition("_")[0].split("-")
        only_lowers = all(map(str.isdecimal, version)) and list(map(int, version)) >= _VARIABLE_ONLY_LOWERS_SINCE
        return min(int(text), _USUAL_BYTES if only_lowers else _MOST_SETTING)

    def kept(self, size: int, failed: bool) -> list[range]:
        limit = self.limit()
        if failed:  # It takes both ends of the output's beginning.
            return self.ends(min(size, limit), self.failure_limit)
        return [range(size if size <= limit else min(limit, PREVIEW_BYTES))]

    def rule_files(self) -> list[RuleFile]:
        return [(path, "Bash(", _rules) for path in settings_files()]


def settings_files() -> list[str]:
    """The files that it reads when started in this project, the one that prevails first."""
    home = home_folder()
    managed = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
    users = os.environ.get("CLAUDE_CONFIG_DIR") or f"{home}/.claude"
    drop_ins = [path for path in files_in(f"{managed}/managed-settings.d", ".json") if "/." not in path]
    return [
        *reversed(drop_ins),
        f"{managed}/managed-settings.json",
        *_project_settings_files(home),
        f"{users}/settings.json",
    ]


def _project_settings_files(home: str) -> list[str]:
    for folder in folders_from_here():
        files = [f"{folder}/.claude/settings.local.json", f"{folder}/.claude/settings.json"]
        if any(map(os.path.isfile, files)):
            return [] if os.path.realpath(home) == folder else files
    return []


def _rules(text: str) -> Iterator[str]:
    permissions = parse_settings(text).get("permissions", {})
    for rule in (*permissions.get("deny", ()), *permissions.get("ask", ())):
        if rule.startswith("Bash(") and rule.endswith(")"):
            glob = rule.removeprefix("Bash(")[:-1]
            yield from rule_for_glob(f"{glob[:-2]} *" if glob.endswith(":*") else glob)
