"""Gemini CLI: guidance and the MCP server. Its shell keeps the PATH that it was started with."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from .._core.installation import own_name
from .client import (
    Additions,
    SetupOptions,
    Traces,
    Verdict,
    is_our_server,
    server_entry,
    server_obstacle,
    store_in_force,
)
from .edits import read_file
from .guidance import files_with_guidance, guidance, named_program, stays_in_its_folder
from .settings import LeftAlone, Settings
from .trials import try_program, try_server

_SERVER = ("mcpServers", "offcut")
_FILE_NAMES = ("context", "fileName")


def settings_path(options: SetupOptions) -> Path:
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()).absolute()
    return (Path.cwd() if options.project else home) / ".gemini/settings.json"


def additions(options: SetupOptions, settings: Settings) -> Additions:
    server = server_entry(settings, _SERVER, options)
    if store := store_in_force():
        server["env"] = settings.table((*_SERVER, "env")) | {
            "OFFCUT_HOME": "$OFFCUT_HOME" if options.project else store
        }
    body = guidance("offcut" if options.project else own_name(), options.max_tokens, wrapped=False)
    notes = ["Rules for a command do not match `offcut run -- COMMAND`, and allowing `offcut run` allows everything."]
    if options.project:
        notes.append("Gemini CLI uses a project's settings only once you have trusted its folder.")
    return Additions({}, {_SERVER: server}, {_instruction_files(options, settings)[0]: body}, notes)


def traces(options: SetupOptions, settings: Settings) -> Traces:
    likely = [_SERVER] if is_our_server(settings.get(_SERVER)) else []
    return Traces(likely_keys=likely, instructions=files_with_guidance(_instruction_files(options, settings)))


def obstacles(options: SetupOptions) -> Iterator[str]:
    """What would keep a sound set-up from working."""
    settings = Settings(settings_path(options))
    if obstacle := server_obstacle(settings, _SERVER):
        yield obstacle
    for each in (settings, Settings(settings_path(SetupOptions()))) if options.project else (settings,):
        allowed, excluded = (each.strings(("mcp", name)) for name in ("allowed", "excluded"))
        if "offcut" in excluded or (allowed and "offcut" not in allowed):
            yield f"mcp.allowed or mcp.excluded in {each.path} keeps the MCP server out; let offcut in"
    if options.project and own_name() != "offcut":
        yield f"a project's files name no path of yours; put the folder of {own_name()} on your PATH"


def examine(options: SetupOptions, settings: Settings, again: str) -> Verdict | None:
    """`again` is the command that repeats this set-up."""
    if not is_our_server(settings.get(_SERVER)):
        return None
    if obstacle := next(obstacles(options), ""):
        return Verdict(obstacle)
    fault = next(filter(None, _trials(options, settings)), "")
    return Verdict(fault and f"{fault}; then run `{again}`")


def _trials(options: SetupOptions, settings: Settings) -> Iterator[str]:
    files = _instruction_files(options, settings)
    if not (guided := files_with_guidance(files)):
        yield f"{files[0]} has lost its guidance"
        return
    program = "offcut" if options.project else named_program(read_file(guided[0]) or "")
    yield try_program(["bash", "-c"], program, os.environ)
    yield try_server(settings.string((*_SERVER, "command")), is_trusted=not options.project)


def _instruction_files(options: SetupOptions, settings: Settings) -> list[Path]:
    """Gemini CLI reads them all. A project that names none has the user's names."""
    source = settings if settings.has(_FILE_NAMES) or not options.project else Settings(settings_path(SetupOptions()))
    names = [name.strip() for name in source.strings(_FILE_NAMES) if name.strip()] or ["GEMINI.md"]
    for name in names:
        if not stays_in_its_folder(name):
            raise LeftAlone(source.path, f"context.fileName has {name!r}, which is no file of its folder")
    return [(Path.cwd() if options.project else settings.path.parent) / name for name in names]
