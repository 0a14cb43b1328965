"""Codex: guidance, the MCP server, `offcut` on its PATH and, if wished, a wrapper by way of BASH_ENV."""

from __future__ import annotations

import os
import shlex
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from .client import SCRIPTS, Installed, Outcome, Wish, is_offcut, store_in_force
from .edits import edit, parse_file, script
from .guidance import guidance, with_guidance
from .scripts import ClientLimits, offcut_program, template, wrapper

_LIMITS = ClientLimits(success=40_000, failure=40_000)
_SERVER = ("mcp_servers", "offcut")
_VARIABLES = ("shell_environment_policy", "set")
_FUNCTION = "BASH_FUNC_offcut%%"

_RULES_NOTE = (
    "Codex's rules for a command do not match `offcut run -- COMMAND`, so neither allow nor forbid rules apply to it;"
    " the sandbox still does. Never allow `offcut run` by rule: that would allow every command."
)
_WRAP_NOTE = (
    "--wrap keeps your rules intact, at a cost: it works with bash only, functions from .bashrc are lost, and"
    " JavaScript that parses over 40,000 bytes of a command's output gets an excerpt instead."
)


def _config(wish: Wish) -> Path:
    return wish.folder(".codex", "CODEX_HOME") / "config.toml"


def _instructions(wish: Wish) -> Path:
    folder = Path.cwd() if wish.project else wish.folder(".codex", "CODEX_HOME")
    return override if (override := folder / "AGENTS.override.md").exists() else folder / "AGENTS.md"


def plan(wish: Wish) -> Outcome:
    scripts = wish.scripts("codex", committed=True)
    folder, wrap = Path.home() / scripts, wish.wrap and not wish.remove
    forward = "" if wish.remove else f'#!/bin/sh\nexec {shlex.quote(offcut_program())} "$@"\n'
    entry = template("codex_env.sh", wrapper=shlex.quote(str(folder / "shell")))
    body = "" if wish.remove else guidance("offcut", wish.max_tokens, wish.wrap)
    edits = [
        script(folder / "bin/offcut", forward, "offcut for Codex's shell"),
        script(folder / "shell", wrapper(_LIMITS, wish.max_tokens) if wrap else "", "the shell wrapper"),
        script(folder / "bash-env", entry if wrap else "", "the way into the wrapper"),
        edit(_config(wish), lambda text: _changed(text, wish, scripts), "the MCP server and the shell's environment"),
        edit(_instructions(wish), lambda text: with_guidance(text, body), "guidance for the model"),
    ]
    return Outcome(edits, [_RULES_NOTE, *[_WRAP_NOTE] * wish.wrap])


def _changed(text: str, wish: Wish, scripts: str) -> str:
    document: Any = tomlkit.parse(text.replace("\r\n", "\n"))
    before = document.unwrap()
    # Beside dotted keys, a new table's header would capture the keys below it. An inline table cannot.
    for name in {key.key for key, _ in document.body if key and key.is_dotted()} & {_SERVER[0], _VARIABLES[0]}:
        del document[name]
        document[name] = tomlkit.inline_table()
        document[name].update(before[name])
    _change_server(document, _table(document, _SERVER), wish)
    _change_variables(_table(document, _VARIABLES), wish, scripts)
    _prune(document, _VARIABLES)
    if document.unwrap() == before:
        return text
    changed: str = document.as_string()
    if wish.remove:  # tomlkit leaves the blank lines that it had put before our tables.
        changed = changed.rstrip("\n") + "\n" * bool(changed.strip())
    if tomllib.loads(changed) != document.unwrap():
        raise ValueError("its tables are written in a way that cannot be edited safely")
    return changed.replace("\n", "\r\n") if "\r\n" in text else changed


def _change_server(document: Any, server: Any, wish: Wish) -> None:
    if server and not is_offcut(server.get("command")):
        if not wish.remove:
            raise ValueError('it has an MCP server named "offcut" that is not ours')
    elif wish.remove:
        del document["mcp_servers"]["offcut"]
        _prune(document, _SERVER[:1])
    else:
        server["command"] = wish.program
        server.setdefault("args", ["mcp"])
        # Codex gives a server almost none of its own environment.
        if store_in_force() and wish.project:
            server["env_vars"] = sorted({*server.get("env_vars", ()), "OFFCUT_HOME"})
        elif store_in_force():
            server.setdefault("env", tomlkit.inline_table())["OFFCUT_HOME"] = store_in_force()


def _change_variables(variables: Any, wish: Wish, scripts: str) -> None:
    bash_env = str(variables.get("BASH_ENV", ""))
    if wish.wrap and not wish.remove:
        if bash_env and SCRIPTS not in bash_env:
            raise ValueError(f"BASH_ENV is already {bash_env!r}, and there can be only one")
        variables["BASH_ENV"] = f"$HOME/{scripts}/bash-env"  # bash expands this itself.
        variables.setdefault("SHLVL", "1")  # Or bash in the sandbox reads .bashrc in place of BASH_ENV.
    elif SCRIPTS in bash_env:
        del variables["BASH_ENV"]
        if variables.get("SHLVL") == "1":
            del variables["SHLVL"]
    # Codex's login shell may reset PATH. A project cannot hold a personal PATH, so there a function extends it.
    if not wish.project:
        _change_path(variables, str(Path.home() / scripts / "bin"), wish.remove)
    elif wish.remove:
        variables.pop(_FUNCTION, None)
    else:
        variables[_FUNCTION] = f'() {{ PATH="$PATH:$HOME/{scripts}/bin" command offcut "$@"; }}'


def _change_path(variables: Any, ours: str, remove: bool) -> None:
    """Our folder comes first in a PATH that we made, and last in one that the user did."""
    path = str(variables.get("PATH", ""))
    if remove and path.startswith(f"{ours}:"):
        del variables["PATH"]
    elif remove and path:
        variables["PATH"] = path.removesuffix(f":{ours}")
    elif not remove and ours not in path.split(":"):
        variables["PATH"] = f"{path}:{ours}" if path else os.pathsep.join([ours, *os.get_exec_path()])


def _table(parent: Any, names: Sequence[str]) -> Any:
    for name in names:
        if name not in parent:
            inline = isinstance(parent, type(tomlkit.inline_table()))
            parent[name] = tomlkit.inline_table() if inline else tomlkit.table(is_super_table=name != names[-1])
        parent = parent[name]
        if not hasattr(parent, "items"):
            raise ValueError(f"{name} is not a table")
    return parent


def _prune(parent: Any, names: Sequence[str]) -> None:
    if names[1:]:
        _prune(parent[names[0]], names[1:])
    if not parent[names[0]]:
        del parent[names[0]]


def installed(wish: Wish) -> Installed | None:
    def setting(names: Sequence[str], key: str) -> str:
        return parse_file(_config(wish), lambda text: str(_table(tomlkit.parse(text), names).get(key, "")))

    program, bash_env = setting(_SERVER, "command"), setting(_VARIABLES, "BASH_ENV")
    if not is_offcut(program):
        return None
    shell = ["bash", "-c"] if SCRIPTS in bash_env else []
    return Installed(shell, {"BASH_ENV": bash_env, "SHLVL": "1"}, program, _instructions(wish))
