"""What would keep Gemini CLI from running our hook, or from reading the file that the hook hands it."""

from __future__ import annotations

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from .edits import read_file, real_path
from .hooks import HOOK_NAME
from .limits import gemini_settings_files
from .settings import ClientSettings

_READ_FILE = {"read_file", "ReadFileTool"}
_IGNORE_FILES = (".git", ".gitignore", ".geminiignore")


def bar_to_hook(project: str) -> str:
    for settings in _settings_in_force(project):
        if settings.get(("hooksConfig", "enabled")) is False:
            return f"hooksConfig.enabled is false in {settings.path}"
        if HOOK_NAME in settings.strings(("hooksConfig", "disabled")):
            return f"hooksConfig.disabled in {settings.path} has our hook"
    return ""


def bar_to_reading(project: str, folder: str) -> str:
    """Why `read_file` might refuse a file in `folder`, or ask first. Then the model would lose the output."""
    for settings in _settings_in_force(project):
        core, excluded = (set(settings.strings(("tools", name))) for name in ("core", "exclude"))
        if excluded & _READ_FILE or (settings.has(("tools", "core")) and not core & _READ_FILE):
            return f"tools.core or tools.exclude in {settings.path} keeps read_file out"
        if policy := _policy_against_reading(settings.path.with_name("policies"), folder):
            return f"a rule in {policy} does not allow read_file"
    is_inside = real_path(Path(folder)).is_relative_to(real_path(Path(project)))
    if is_inside and any(os.path.exists(os.path.join(project, name)) for name in _IGNORE_FILES):
        return f"{folder} is inside the project, whose ignore rules may hide it from read_file"
    return ""


def _settings_in_force(project: str) -> list[ClientSettings]:
    return [ClientSettings(Path(path)) for path in gemini_settings_files(os.environ, project)]


def _policy_against_reading(policies: Path, folder: str) -> Path | None:
    """Of the rules of one level that may apply, the one with the highest priority decides."""
    arguments = json.dumps({"file_path": f"{folder}/excerpt.txt"}, separators=(",", ":"))
    verdicts: list[tuple[float, bool, Path]] = []
    for path in sorted(policies.glob("*.toml")):
        try:
            rules = [rule for rule in tomllib.loads(read_file(path) or "").get("rule", []) if _applies(rule, arguments)]
            verdicts += [(float(rule.get("priority", 0)), rule.get("decision") != "allow", path) for rule in rules]
        except (ValueError, TypeError, AttributeError, re.error):
            return path  # What we cannot read may forbid anything.
    _, is_against, path = max(verdicts, default=(0, False, None))
    return path if is_against else None


def _applies(rule: dict[str, Any], arguments: str) -> bool:
    tools = rule.get("toolName", "*")
    is_for_others = any(key in rule for key in ("mcpName", "commandPrefix", "commandRegex", "subagent"))
    is_named = bool({"*", "read_file"} & set([tools] if isinstance(tools, str) else tools))
    return is_named and not is_for_others and bool(re.search(rule.get("argsPattern", ""), arguments))
