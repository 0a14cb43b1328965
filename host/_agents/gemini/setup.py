"""Gemini CLI: hooks, guidance and the MCP server. Its shell keeps the PATH that it was started with."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..._core.installation import own_name
from ..._setup.edits import read_file
from ..._setup.guidance import files_with_guidance, guidance, named_program, stays_in_its_folder
from ..._setup.parts import (
    Additions,
    HookList,
    SetupOptions,
    Traces,
    Verdict,
    hook_scripts,
    is_our_server,
    server_entry,
    server_obstacle,
    shared_scripts_name,
    store_in_force,
    with_hooks,
    without_a_guard,
    without_mcp,
)
from ..._setup.proxies import ServerDialect, ServerList
from ..._setup.settings import ClientSettings, LeftAlone
from ..._setup.setup import ClientSetup
from ..._setup.trials import (
    LONG_CALL,
    LONG_OUTPUT,
    fault_in_excerpt,
    hook_reply,
    try_program,
    try_server,
    try_write_guard,
)
from .obstacles import obstacle_to_hook, obstacle_to_reading

_SERVER = ("mcpServers", "offcut")
_FILE_NAMES = ("context", "fileName")
_DIALECT = ServerDialect(url="httpUrl", sign_in_keys=("oauth", "authProviderType"), tool_lists=("includeTools",))
_RESULT_HOOK = HookList(("hooks", "AfterTool"), "^(run_shell_command|read_mcp_resource|mcp_.*)$", has_names=True)
_GUARD = HookList(
    ("hooks", "BeforeTool"), "^(write_file|replace|run_shell_command|mcp_.*)$", has_names=True, is_before=True
)


def make_setup(name: str) -> ClientSetup:
    return Setup(name)


class Setup(ClientSetup):
    def settings_path(self, options: SetupOptions) -> Path:
        home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()).absolute()
        return (Path.cwd() if options.project else home) / ".gemini/settings.json"

    def server_lists(self, options: SetupOptions) -> list[ServerList]:
        return [ServerList(self.settings_path(options), _SERVER[:1], _DIALECT)]

    def additions(self, options: SetupOptions, settings: ClientSettings) -> Additions:
        server = server_entry(settings, _SERVER, options)
        if store := store_in_force():
            home = "$OFFCUT_HOME" if options.project else store
            server["env"] = settings.table((*_SERVER, "env")) | {"OFFCUT_HOME": home}
        program = "offcut" if options.project else own_name()
        body = guidance(program, options.max_tokens, wrapped=not self._hook_obstacle())
        name = shared_scripts_name(self.name, options, settings.path.parent, _RESULT_HOOK.scripts_named(settings))
        notes = [
            "Gemini CLI runs hooks, and uses a project's settings, only in a folder that you have trusted.",
            "Your rules are unchanged; to spare yourself a prompt for each page, allow `offcut read`.",
            "Never allow `offcut run` or `offcut session` by rule:"
            " that would allow every command that no rule forbids.",
        ]
        return Additions(
            hook_scripts(self.name, name, options),
            {_SERVER: server},
            {self._instruction_files(options, settings)[0]: body},
            notes,
            hooks={each.key: each.entry(name) for each in (_RESULT_HOOK, _GUARD)},
        )

    def traces(self, options: SetupOptions, settings: ClientSettings) -> Traces:
        likely = [_SERVER] if is_our_server(settings.get(_SERVER)) else []
        found = Traces(likely_keys=likely, instructions=files_with_guidance(self._instruction_files(options, settings)))
        return with_hooks(found, settings, (_RESULT_HOOK, _GUARD))

    def obstacles(self, options: SetupOptions) -> Iterator[str]:
        settings = self.settings(options)
        if obstacle := server_obstacle(settings, _SERVER):
            yield obstacle
        for each in (settings, self.settings(SetupOptions())) if options.project else (settings,):
            allowed, excluded = (each.strings(("mcp", name)) for name in ("allowed", "excluded"))
            if "offcut" in excluded or (allowed and "offcut" not in allowed):
                yield f"mcp.allowed or mcp.excluded in {each.path} keeps the MCP server out; let offcut in"
        if obstacle := self._hook_obstacle():
            yield f"{obstacle}, so long output is left to Gemini CLI"
        if options.project and own_name() != "offcut":
            yield f"a project's files name no path of yours; put the folder of {own_name()} on your PATH"

    def examine(self, options: SetupOptions, settings: ClientSettings, again: str) -> Verdict | None:
        if not is_our_server(settings.get(_SERVER)):
            return None
        if obstacle := next(self.obstacles(options), ""):
            return Verdict(obstacle)
        if fault := next(filter(None, self._trials(options, settings)), ""):
            return Verdict(f"{fault}; then run `{again}`")
        if not _RESULT_HOOK.scripts_named(settings):
            return Verdict(remark=f"and working, but only for `offcut run`; `{again}` adds the hook")
        if not _RESULT_HOOK.has_our_matcher(settings):
            return without_mcp(again)
        return Verdict() if _GUARD.scripts_named(settings) else without_a_guard(again)

    def _hook_obstacle(self) -> str:
        chats = str(self.settings_path(SetupOptions()).with_name("tmp"))
        return obstacle_to_hook(os.getcwd()) or obstacle_to_reading(os.getcwd(), chats)

    def _trials(self, options: SetupOptions, settings: ClientSettings) -> Iterator[str]:
        files = self._instruction_files(options, settings)
        if not (guided := files_with_guidance(files)):
            yield f"{files[0]} has lost its guidance"
            return
        program = "offcut" if options.project else named_program(read_file(guided[0]) or "")
        yield try_program(["bash", "-c"], program, os.environ)
        yield try_server(settings.string((*_SERVER, "command")), is_trusted=not options.project)
        if name := _RESULT_HOOK.scripts_named(settings):
            yield _try_hook(name)
        if name := _GUARD.scripts_named(settings):
            yield try_write_guard(name, "BeforeTool")

    def _instruction_files(self, options: SetupOptions, settings: ClientSettings) -> list[Path]:
        """Gemini CLI reads them all. A project that names none has the user's names."""
        source = settings if settings.has(_FILE_NAMES) or not options.project else self.settings(SetupOptions())
        names = [name.strip() for name in source.strings(_FILE_NAMES) if name.strip()] or ["GEMINI.md"]
        for name in names:
            if not stays_in_its_folder(name):
                raise LeftAlone(source.path, f"context.fileName has {name!r}, which is no file of its folder")
        return [(Path.cwd() if options.project else settings.path.parent) / name for name in names]


def _try_hook(scripts: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        event = {
            "tool_name": "run_shell_command",
            "tool_input": LONG_CALL,
            "tool_response": {"llmContent": "Output: " + LONG_OUTPUT},
            "cwd": os.getcwd(),
            "transcript_path": f"{folder}/chats/trial",
        }
        hook_reply(scripts, event)
        return fault_in_excerpt("".join(path.read_text() for path in Path(folder).glob("offcut/*")))
