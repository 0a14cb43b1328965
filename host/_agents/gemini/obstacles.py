"""What would keep Gemini CLI from running our hook, or from reading the file that the hook hands it."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from ...._base.errors import SpawnError
from ....scopes._blocking import ProcessRunner
from ..._setup.edits import read_file, real_path
from ..._setup.parts import HOOK_NAME
from ..._setup.settings import ClientSettings
from . import settings_files

_READ_FILE = {"read_file", "ReadFileTool"}
_FLAGS = r" --(?:policy|admin-policy|exclude-tools|include-tools)\b"
_POLICY_PATHS = ("policyPaths", "adminPolicyPaths")
_OVERRIDES = ("agents", "overrides")
_IGNORE_FILES = (".git", ".gitignore", ".geminiignore")


def obstacle_to_hook(project: str) -> str:
    for settings in _settings_in_force(project):
        if settings.get(("hooksConfig", "enabled")) is False:
            return f"hooksConfig.enabled is false in {settings.path}"
        if HOOK_NAME in settings.strings(("hooksConfig", "disabled")):
            return f"hooksConfig.disabled in {settings.path} has our hook"
    return ""


def obstacle_to_reading(project: str, folder: str) -> str:
    """Why `read_file` might refuse a file in `folder`, or ask first. Then the model would lose the output."""
    for settings in _settings_in_force(project):
        core, excluded = (set(settings.strings(("tools", name))) for name in ("core", "exclude"))
        if excluded & _READ_FILE or (settings.has(("tools", "core")) and not core & _READ_FILE):
            return f"tools.core or tools.exclude in {settings.path} keeps read_file out"
        given = [path for key in _POLICY_PATHS for path in settings.strings((key,))]
        for policies in (settings.path.with_name("policies"), *_of_extensions(settings, "policies"), *given):
            if policy := _policy_against_reading(Path(project, os.path.expanduser(policies)), folder):
                return f"a rule in {policy} does not allow read_file"
        if agent := next((name for name, tools in _sub_agents(settings) if _runs_but_cannot_read(tools)), None):
            return f"the sub-agent in {agent} has hooked tools but not read_file, and a hook is not told who calls"
    is_inside = real_path(Path(folder)).is_relative_to(real_path(Path(project)))
    if is_inside and any(os.path.exists(os.path.join(project, name)) for name in _IGNORE_FILES):
        return f"{folder} is inside the project, whose ignore rules may hide it from read_file"
    return ""


def has_restricting_flags() -> bool:
    """For a hook: whether the client above it has flags that may keep `read_file` out."""
    try:
        listed = ProcessRunner().run("ps", ["-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args="]).stdout
    except SpawnError:
        return False
    rows = re.findall(r"(?m)^ *([0-9]+) +([0-9]+) (.*)", os.fsdecode(listed))
    processes, pid = {int(own): (int(parent), args) for own, parent, args in rows}, os.getppid()
    while pid in processes:
        pid, args = processes.pop(pid)
        if re.search(_FLAGS, args):
            return True
    return False


def _sub_agents(settings: ClientSettings) -> Iterator[tuple[Path, object]]:
    """Each that the files beside these settings define or change, with its `tools`."""
    for name in settings.table(_OVERRIDES):
        yield settings.path, settings.get((*_OVERRIDES, name, "tools"))
    for folder in (settings.path.with_name("agents"), *_of_extensions(settings, "agents")):
        for path in sorted(folder.glob("[!_]*.md")):
            fields = _front_matter(read_file(path) or "")
            tools = fields.get("tools")
            if isinstance(tools, list) and "mcp_servers" in fields:  # It gets the tools of those servers too.
                tools = ["mcp_*", *cast("list[object]", tools)]
            yield path, tools


def _front_matter(text: str) -> dict[str, object]:
    import yaml  # Not at the top: most users have no sub-agent.

    found = re.match(r"\ufeff?---\r?\n(.*?)\r?\n---", text, re.DOTALL)
    try:
        fields: object = yaml.safe_load(found[1]) if found else None
    except yaml.YAMLError:  # Gemini CLI does not load that agent either.
        return {}
    return cast("dict[str, object]", fields) if isinstance(fields, dict) else {}


def _runs_but_cannot_read(tools: object) -> bool:
    names = list(map(str, cast("list[object]", tools))) if isinstance(tools, list) else []
    is_hooked = any(name in ("run_shell_command", "read_mcp_resource") or name.startswith("mcp_") for name in names)
    return is_hooked and "read_file" not in names and "*" not in names


def _of_extensions(settings: ClientSettings, name: str) -> list[Path]:
    return sorted(settings.path.with_name("extensions").glob(f"*/{name}"))


def _settings_in_force(project: str) -> list[ClientSettings]:
    return [ClientSettings(Path(path)) for path in settings_files(project)]


def _policy_against_reading(policies: Path, folder: str) -> Path | None:
    """Of the rules of one level that may apply, the one with the highest priority decides."""
    arguments = json.dumps({"file_path": f"{folder}/excerpt.txt"}, separators=(",", ":"))
    verdicts: list[tuple[float, bool, Path]] = []
    for path in [policies] if policies.is_file() else sorted(policies.glob("*.toml")):
        try:
            rules = [rule for rule in tomllib.loads(read_file(path) or "").get("rule", []) if _applies(rule, arguments)]
            verdicts += [(float(rule.get("priority", 0)), rule.get("decision") != "allow", path) for rule in rules]
        except (ValueError, TypeError, AttributeError, re.error):
            return path  # What we cannot read may forbid anything.
    _, is_against, path = max(verdicts, default=(0, False, None))
    return path if is_against else None


def _applies(rule: dict[str, Any], arguments: str) -> bool:
    tools = rule.get("toolName", "*")
    is_for_others = any(key in rule for key in ("mcpName", "commandPrefix", "commandRegex"))
    is_for_others |= "subagent" in rule and rule.get("decision") == "allow"
    is_named = bool({"*", "read_file"} & set([tools] if isinstance(tools, str) else tools))
    return is_named and not is_for_others and bool(re.search(rule.get("argsPattern", ""), arguments))
