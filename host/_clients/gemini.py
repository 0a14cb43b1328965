"""Gemini CLI: guidance and the MCP server. Its shell keeps the PATH that it was started with."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .._cli.reader import own_name
from .client import Installed, Outcome, Wish, is_offcut, store_in_force
from .edits import edit, parse_file
from .guidance import guidance, with_guidance
from .json_text import lookup, with_member, without_member


def _settings(wish: Wish) -> Path:
    return wish.folder(".gemini") / "settings.json"


def _instructions(wish: Wish) -> Path:
    def name(text: str) -> str:
        names: Any = lookup(text, "context", "fileName") or "GEMINI.md"
        return names if isinstance(names, str) else str(names[0])

    return (Path.cwd() if wish.project else wish.folder(".gemini")) / parse_file(_settings(wish), name)


def _server(text: str) -> dict[str, Any]:
    server: Any = lookup(text, "mcpServers", "offcut") or {}
    return server if hasattr(server, "items") else {"command": None}


def plan(wish: Wish) -> Outcome:
    def change(text: str) -> str:
        old = _server(text)
        if old and not is_offcut(old.get("command")):
            if wish.remove:
                return text
            raise ValueError('it has an MCP server named "offcut" that is not ours')
        if wish.remove:
            return without_member(text, "mcpServers", "offcut")
        server = {"command": "", "args": ["mcp"]} | old | {"command": wish.program}
        if store := store_in_force():
            server["env"] = old.get("env", {}) | {"OFFCUT_HOME": "$OFFCUT_HOME" if wish.project else store}
        return with_member(text, "mcpServers", "offcut", server)

    body = "" if wish.remove else guidance("offcut" if wish.project else own_name(), wish.max_tokens, wrapped=False)
    edits = [
        edit(_settings(wish), change, "the read-only MCP server"),
        edit(_instructions(wish), lambda text: with_guidance(text, body), "guidance for the model"),
    ]
    notes = ["Rules for a command do not match `offcut run -- COMMAND`, and allowing `offcut run` allows everything."]
    if wish.project and own_name() != "offcut":
        notes.append(f"Put the folder of {own_name()} on your PATH: a project's files name no path of yours.")
    return Outcome(edits, notes)


def installed(wish: Wish) -> Installed | None:
    program = parse_file(_settings(wish), lambda text: str(_server(text).get("command")))
    return Installed([], {}, program, _instructions(wish)) if is_offcut(program) else None
