"""Gemini CLI: hooks, guidance and the MCP server. Its shell keeps the PATH that it was started with."""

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
    shared_scripts_name,
    store_in_force,
)
from .edits import read_file
from .gemini_facts import bar_to_hook, bar_to_reading
from .guidance import files_with_guidance, guidance, named_program, stays_in_its_folder
from .hook_trials import try_geminis_hook, try_write_guard
from .hooks import HookList, hook_scripts, with_hooks, without_a_guard
from .limits import gemini_limit
from .proxies import ServerDialect, ServerList
from .settings import ClientSettings, LeftAlone
from .trials import try_program, try_server

_SERVER = ("mcpServers", "offcut")
_FILE_NAMES = ("context", "fileName")
_SHELL_HOOK = HookList(("hooks", "AfterTool"), "^run_shell_command$", has_names=True)
_GUARD = HookList(
    ("hooks", "BeforeTool"), "^(write_file|replace|run_shell_command|mcp_.*)$", has_names=True, is_before=True
)


def settings_path(options: SetupOptions) -> Path:
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()).absolute()
    return (Path.cwd() if options.project else home) / ".gemini/settings.json"


def server_lists(options: SetupOptions) -> list[ServerList]:
    return [ServerList(settings_path(options), _SERVER[:1], ServerDialect(url="httpUrl"))]


def additions(options: SetupOptions, settings: ClientSettings) -> Additions:
    server = server_entry(settings, _SERVER, options)
    if store := store_in_force():
        server["env"] = settings.table((*_SERVER, "env")) | {
            "OFFCUT_HOME": "$OFFCUT_HOME" if options.project else store
        }
    body = guidance("offcut" if options.project else own_name(), options.max_tokens, wrapped=not _bar())
    name = shared_scripts_name("gemini", options, settings.path.parent, _SHELL_HOOK.scripts_named(settings))
    notes = [
        "Gemini CLI runs hooks, and uses a project's settings, only in a folder that you have trusted.",
        "Your rules are unchanged; to spare yourself a prompt for each page, allow `offcut read`.",
        "Never allow `offcut run` or `offcut session` by rule: that would allow every command that no rule forbids.",
    ]
    return Additions(
        hook_scripts("gemini", name, options),
        {_SERVER: server},
        {_instruction_files(options, settings)[0]: body},
        notes,
        hooks={each.key: each.entry(name) for each in (_SHELL_HOOK, _GUARD)},
    )


def traces(options: SetupOptions, settings: ClientSettings) -> Traces:
    likely = [_SERVER] if is_our_server(settings.get(_SERVER)) else []
    found = Traces(likely_keys=likely, instructions=files_with_guidance(_instruction_files(options, settings)))
    return with_hooks(found, settings, (_SHELL_HOOK, _GUARD))


def obstacles(options: SetupOptions) -> Iterator[str]:
    """What would keep a sound set-up from working."""
    settings = ClientSettings(settings_path(options))
    if obstacle := server_obstacle(settings, _SERVER):
        yield obstacle
    for each in (settings, ClientSettings(settings_path(SetupOptions()))) if options.project else (settings,):
        allowed, excluded = (each.strings(("mcp", name)) for name in ("allowed", "excluded"))
        if "offcut" in excluded or (allowed and "offcut" not in allowed):
            yield f"mcp.allowed or mcp.excluded in {each.path} keeps the MCP server out; let offcut in"
    if bar := _bar():
        yield f"{bar}, so long output is left to Gemini CLI"
    if options.project and own_name() != "offcut":
        yield f"a project's files name no path of yours; put the folder of {own_name()} on your PATH"


def examine(options: SetupOptions, settings: ClientSettings, again: str) -> Verdict | None:
    """`again` is the command that repeats this set-up."""
    if not is_our_server(settings.get(_SERVER)):
        return None
    if obstacle := next(obstacles(options), ""):
        return Verdict(obstacle)
    if fault := next(filter(None, _trials(options, settings)), ""):
        return Verdict(f"{fault}; then run `{again}`")
    if not _SHELL_HOOK.scripts_named(settings):
        return Verdict(remark=f"and working, but only for `offcut run`; `{again}` adds the hook")
    return Verdict() if _GUARD.scripts_named(settings) else without_a_guard(again)


def _bar() -> str:
    return bar_to_hook(os.getcwd()) or bar_to_reading(os.getcwd(), str(settings_path(SetupOptions()).with_name("tmp")))


def _trials(options: SetupOptions, settings: ClientSettings) -> Iterator[str]:
    files = _instruction_files(options, settings)
    if not (guided := files_with_guidance(files)):
        yield f"{files[0]} has lost its guidance"
        return
    program = "offcut" if options.project else named_program(read_file(guided[0]) or "")
    yield try_program(["bash", "-c"], program, os.environ)
    yield try_server(settings.string((*_SERVER, "command")), is_trusted=not options.project)
    # Without a limit the hook rightly does nothing.
    if (name := _SHELL_HOOK.scripts_named(settings)) and (limit := gemini_limit(os.environ, os.getcwd())):
        yield try_geminis_hook(name, limit)
    if name := _GUARD.scripts_named(settings):
        yield try_write_guard(name, "BeforeTool")


def _instruction_files(options: SetupOptions, settings: ClientSettings) -> list[Path]:
    """Gemini CLI reads them all. A project that names none has the user's names."""
    source = (
        settings if settings.has(_FILE_NAMES) or not options.project else ClientSettings(settings_path(SetupOptions()))
    )
    names = [name.strip() for name in source.strings(_FILE_NAMES) if name.strip()] or ["GEMINI.md"]
    for name in names:
        if not stays_in_its_folder(name):
            raise LeftAlone(source.path, f"context.fileName has {name!r}, which is no file of its folder")
    return [(Path.cwd() if options.project else settings.path.parent) / name for name in names]
