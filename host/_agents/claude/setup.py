"""Claude Code: a shell prefix, which leaves its permission rules looking at the model's own command, and hooks."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from ...._base.errors import OffcutError
from ...._base.project import project_of
from ....delivery._store.root_folder import RootFolder
from ..._setup.edits import real_path
from ..._setup.parts import (
    Additions,
    HookList,
    Script,
    SetupOptions,
    Traces,
    Verdict,
    hook_scripts,
    named_scripts,
    scripts_name,
    scripts_root,
    with_hooks,
    without_a_guard,
    without_mcp,
)
from ..._setup.proxies import ServerDialect, ServerList
from ..._setup.scripts import template, wrapper
from ..._setup.settings import ClientSettings, LeftAlone
from ..._setup.setup import ClientSetup, masking_note
from ..._setup.trials import LONG_OUTPUT, fault_in_excerpt, hook_reply, try_wrapper, try_write_guard
from . import settings_files

_VARIABLE = "CLAUDE_CODE_SHELL_PREFIX"
_PREFIX = ("env", _VARIABLE)
_NO_ARGUMENTS = " --"
_RESULT_HOOK = HookList(("hooks", "PostToolUse"), "^(Grep|ReadMcpResourceTool|mcp__.*)$")
_GUARD = HookList(("hooks", "PreToolUse"), "^(Write|Edit|MultiEdit|NotebookEdit|mcp__.*)$", is_before=True)
_DIALECT = ServerDialect(types=("stdio", "http"), sign_in_keys=("oauth", "headersHelper"))


def make_setup(name: str) -> ClientSetup:
    return Setup(name)


class Setup(ClientSetup):
    def settings_path(self, options: SetupOptions) -> Path:
        if options.project:  # The prefix is a path of this machine, so it goes in the file that is not committed.
            return Path.cwd() / ".claude/settings.local.json"
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute() / "settings.json"

    def server_lists(self, options: SetupOptions) -> list[ServerList]:
        """The servers of its "local" scope are the user's, though each is for one project."""
        if options.project:
            return [ServerList(Path.cwd() / ".mcp.json", ("mcpServers",), _DIALECT)]
        path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()).absolute() / ".claude.json"
        projects = dict.fromkeys(map(str, (Path.cwd(), project_of(Path.cwd()))))
        if options.remove:
            with contextlib.suppress(OffcutError):
                projects = ClientSettings(path).table(("projects",))
        keys = [("mcpServers",), *(("projects", project, "mcpServers") for project in projects)]
        return [ServerList(path, key, _DIALECT) for key in keys]

    def additions(self, options: SetupOptions, settings: ClientSettings) -> Additions:
        self._refuse_another_prefix(options, settings)
        shell = self._own_wrapper(options)
        text = wrapper(self.name, options.max_tokens, template(__file__, "choose.sh"))
        scripts = {shell: Script(text, "the shell wrapper")}
        prefix = str(shell)
        if " -" in prefix:
            # Claude Code splits the prefix at its last " -" for a tool call or a hook, but not for an MCP server.
            prefix += _NO_ARGUMENTS
            scripts[Path(prefix)] = Script(text, "the same, under the name that MCP servers get")
        notes = [
            "Start Claude Code again to use it. Your permission rules are unchanged;",
            "to spare yourself a prompt for each page, allow `Bash(offcut read:*)`, but never `offcut run`.",
        ]
        if options.project:
            notes.append("Keep .claude/settings.local.json out of version control.")
        scripts |= hook_scripts(self.name, shell.parent.name, options)
        hooks = {each.key: each.entry(shell.parent.name) for each in (_RESULT_HOOK, _GUARD)}
        return Additions(scripts, {_PREFIX: prefix}, notes=notes, hooks=hooks)

    def traces(self, options: SetupOptions, settings: ClientSettings) -> Traces:
        found = Traces()
        if name := named_scripts(settings.get(_PREFIX)):
            shell = scripts_root() / name / "shell"
            # A script under another name may be another profile's.
            is_own = options.project or shell == self._own_wrapper(options)
            found = Traces([shell, Path(f"{shell}{_NO_ARGUMENTS}")] if is_own else [], [_PREFIX])
        return with_hooks(found, settings, (_RESULT_HOOK, _GUARD))

    def obstacles(self, options: SetupOptions) -> Iterator[str]:
        in_force = next((each for each in _settings_in_force() if each.has(_PREFIX)), None)
        if in_force and not named_scripts(in_force.get(_PREFIX)):
            yield f"{in_force.path} sets another {_VARIABLE}, which prevails here; remove that one"
        store, writable = _environment().get("OFFCUT_HOME"), _writable_in_sandbox()
        if store and writable and not any(map(real_path(Path(os.path.expanduser(store))).is_relative_to, writable)):
            yield (
                f"its sandbox cannot write OFFCUT_HOME, so nothing is stored; create {store} and add it to"
                " sandbox.filesystem.allowWrite, or unset the variable"
            )

    def examine(self, options: SetupOptions, settings: ClientSettings, again: str) -> Verdict | None:
        prefix = settings.get(_PREFIX)
        if not (name := named_scripts(prefix)):
            return None
        shell = scripts_root() / name / "shell"
        if prefix not in (str(shell), f"{shell}{_NO_ARGUMENTS}"):
            return Verdict(f"its prefix is not in this home folder; run `{again}`")
        if obstacle := next(self.obstacles(options), ""):
            return Verdict(obstacle)
        program, dash, arguments = prefix.rpartition(" -")
        line = f'{shlex.quote(program)} -{arguments} "$0"' if dash else f'{shlex.quote(prefix)} "$0"'
        if fault := try_wrapper([*_sandbox(), "bash", "-c", line], _environment() | {"AI_AGENT": "doctor_agent"}):
            return Verdict(f"{fault}; then run `{again}`")
        return _examine_hook(settings, again)

    def notes_on_masking(self, options: SetupOptions) -> Iterator[str]:
        yield masking_note("the client's own tools for files, or the errors of an MCP server without --proxy")

    def _own_wrapper(self, options: SetupOptions) -> Path:
        return scripts_root() / scripts_name(self.name, options, self.settings_path(options).parent) / "shell"

    def _refuse_another_prefix(self, options: SetupOptions, settings: ClientSettings) -> None:
        """Ours would replace one that is set here, or at a level that this one overrides."""
        overridden = [settings.path.with_name("settings.json"), self.settings_path(SetupOptions())]
        for each in (settings, *map(ClientSettings, overridden if options.project else [])):
            prefix = each.string(_PREFIX)
            if not named_scripts(prefix) and (prefix or (each is settings and each.has(_PREFIX))):
                raise LeftAlone(each.path, f"{_VARIABLE} is already {prefix!r}, and there can be only one")
        if (prefix := os.environ.get(_VARIABLE)) and not named_scripts(prefix) and not settings.has(_PREFIX):
            raise LeftAlone(
                settings.path, f"{_VARIABLE} is already {prefix!r} in the environment, and there can be only one"
            )


def _examine_hook(settings: ClientSettings, again: str) -> Verdict:
    if not (name := _RESULT_HOOK.scripts_named(settings)):
        return Verdict(remark=f"for the shell but not for MCP servers; `{again}` adds that hook")
    for switch in ("disableAllHooks", "allowManagedHooksOnly"):
        deciding = next((each for each in _settings_in_force() if each.has((switch,))), None)
        if deciding and deciding.get((switch,)) is True:
            return Verdict(
                remark=f"for the shell but not for MCP servers or writes, since {deciding.path} has {switch}"
            )
    is_guarded = bool(_GUARD.scripts_named(settings))
    if fault := _try_hook(name) or (is_guarded and try_write_guard(name, "PreToolUse")):
        return Verdict(f"{fault}; then run `{again}`")
    if not _RESULT_HOOK.has_our_matcher(settings):
        return without_mcp(again)
    return Verdict() if is_guarded else without_a_guard(again)


def _settings_in_force() -> list[ClientSettings]:
    found: list[ClientSettings] = []
    for path in settings_files():
        with contextlib.suppress(OffcutError):  # Claude Code passes over a broken file too.
            settings = ClientSettings(Path(path))
            for key in (("env",), ("sandbox", "filesystem")):
                settings.table(key)
            found.append(settings)
    return found


def _environment() -> dict[str, str]:
    """Our environment, with those variables of the settings that bear on the wrapper. Others could run anything."""
    env = dict(os.environ)
    for settings in reversed(_settings_in_force()):
        for name, value in settings.table(("env",)).items():
            if name.startswith(("OFFCUT_", "BASH_MAX_")) and isinstance(value, str) and value.isprintable():
                env[name] = value
    return env


def _writable_in_sandbox() -> list[Path]:
    """The folders that its sandbox may write, its temporary folder first. Empty if the sandbox is off."""
    in_force = _settings_in_force()
    switches = [each.get(("sandbox", "enabled")) for each in in_force if each.has(("sandbox", "enabled"))]
    if not switches or switches[0] is not True:
        return []
    allowed: list[str] = []
    for settings in in_force:
        with contextlib.suppress(OffcutError):
            allowed += settings.strings(("sandbox", "filesystem", "allowWrite"))
    opened = [real_path(Path(path)) for path in map(os.path.expanduser, filter(str.isprintable, allowed))]
    temporary = Path(RootFolder.claude_codes_folder(os.environ))
    return [real_path(temporary), Path.cwd(), *filter(os.path.exists, opened)]


def _sandbox() -> list[str]:
    """The words that confine a command to writing where its sandbox would, if that is on and this is Linux."""
    writable = _writable_in_sandbox()
    if not writable or not shutil.which("bwrap"):
        return []
    with contextlib.suppress(OSError):
        writable[0].mkdir(0o700, exist_ok=True)
    binds = [word for path in map(str, writable) if os.path.isdir(path) for word in ("--bind", path, path)]
    return ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", *binds, "--"]


def _try_hook(scripts: str) -> str:
    event: object = {"tool_name": "mcp__doctor__count", "tool_input": {}, "tool_response": LONG_OUTPUT}
    return fault_in_excerpt(hook_reply(scripts, event))
