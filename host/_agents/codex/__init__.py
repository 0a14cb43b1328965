"""Codex: its limits and permission rules. A leaf."""

from __future__ import annotations

import os

from .. import END_OF_WORD, ClientFacts, files_in, folders_from_here, home_folder, text_of_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .. import RuleFile

_MANAGED = "/etc/codex"
_LIMIT = "tool_output_token_limit"
_MOST_TOKENS = 10_000
"""A shell call has a limit of its own, so the setting can only lower this."""
_BYTES_PER_TOKEN = 4


class Facts(ClientFacts):
    def limit(self) -> int:
        tokens = (_setting(path, _LIMIT) for path in _settings_with(_LIMIT))
        configured = next((each for each in tokens if type(each) is int and each >= 0), _MOST_TOKENS)
        return max(min(configured, _MOST_TOKENS), 1) * _BYTES_PER_TOKEN

    def rule_files(self) -> Iterator[RuleFile]:
        for folder in (users_folder(), _MANAGED, *(f"{each}/.codex" for each in folders_from_here())):
            yield from ((path, "decision", _rules) for path in files_in(f"{folder}/rules", ".rules"))


def users_folder() -> str:
    return os.environ.get("CODEX_HOME") or f"{home_folder()}/.codex"


def is_trusted(project: str) -> bool:
    """Whether Codex loads this folder's `.codex/config.toml`. A repository's main worktree speaks for all of it."""
    from pathlib import Path

    from ...._base.project import project_of

    folders = [Path(project), root := project_of(Path(project))]
    own_files = root / text_of_settings(f"{root}/.git").removeprefix("gitdir:").strip()
    if (root / ".git").is_file() and own_files.parent.name == "worktrees":
        folders.append(own_files.parents[2].resolve())
    levels = (_setting(f"{users_folder()}/config.toml", "projects", str(each), "trust_level") for each in folders)
    return next(filter(None, levels), "") == "trusted"


def _settings_with(name: str) -> Iterator[str]:
    """The files in force that mention this key, the one that prevails first."""
    projects = {f"{folder}/.codex/config.toml": folder for folder in folders_from_here()}
    projects.pop(users := f"{users_folder()}/config.toml", None)
    for path in (f"{_MANAGED}/managed_config.toml", *projects, users, f"{_MANAGED}/config.toml"):
        if name in text_of_settings(path) and (path not in projects or is_trusted(projects[path])):
            yield path


def _setting(path: str, *key: str) -> object:
    import tomllib  # It takes longer to import than most commands take to run.

    try:
        value: Any = tomllib.loads(text_of_settings(path))
        for name in key:
            value = value[name]
    except (ValueError, KeyError, TypeError):
        return None
    return value


def _rules(text: str) -> Iterator[str]:
    """Its rules are Starlark, whose syntax is Python's."""
    import ast
    import contextlib
    import re

    for call in (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)):
        with contextlib.suppress(ValueError):  # Its arguments are computed.
            given = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
            if given.get("decision") in ("forbidden", "prompt") and "pattern" in given:
                choices = ([word] if isinstance(word, str) else word for word in given["pattern"])
                yield " ".join(f"(?:{'|'.join(map(re.escape, words))})" for words in choices) + END_OF_WORD
