"""Codex: guidance, the MCP server, a hook, `offcut` in its shell, and a wrapper."""

from __future__ import annotations

import hashlib
import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._core.installation import own_name
from ..._settings.reader import SettingsReader
from ..._setup.edits import Edit, read_file
from ..._setup.guidance import END, files_with_guidance, guidance, named_program, stays_in_its_folder, without_guidance
from ..._setup.parts import (
    SCRIPTS,
    Additions,
    HookList,
    Script,
    SetupOptions,
    Traces,
    Verdict,
    hook_path,
    hook_scripts,
    is_our_server,
    named_scripts,
    scripts_of,
    scripts_root,
    server_entry,
    server_obstacle,
    shared_scripts_name,
    store_in_force,
    without_a_guard,
)
from ..._setup.proxies import ServerDialect, ServerList
from ..._setup.scripts import offcut_program
from ..._setup.settings import ClientSettings, KeyPath, LeftAlone
from ..._setup.setup import ClientSetup, masking_note
from ..._setup.trials import try_program, try_server, try_wrapper, try_write_guard
from ..._surroundings import users_file
from . import is_trusted, users_folder
from .shell import VARIABLES, ShellEntry, login_shell, passed_on, shell_environment, users_settings

_SERVER = ("mcp_servers", "offcut")
_FUNCTION, _PATH = ((*VARIABLES, name) for name in ("BASH_FUNC_offcut%%", "PATH"))
_DIALECT = ServerDialect(
    headers="http_headers",
    sign_in_keys=(
        *("oauth", "oauth_resource", "scopes", "http_headers_helper"),
        *("bearer_token", "bearer_token_env_var", "env_http_headers"),
    ),
    tool_lists=("enabled_tools",),
    passed_variables="env_vars",
)
_OVERRIDE, _USUAL = "AGENTS.override.md", "AGENTS.md"
_FALLBACKS = ("project_doc_fallback_filenames",)
_MOST_INSTRUCTION_BYTES = 32 << 10

_GUARD = HookList(("hooks", "PreToolUse"), "^(apply_patch|Bash|mcp__.*)$", is_before=True)
_GUARD_DESCRIPTION = "the hook that refuses a marker"
_USUAL_TIMEOUT = 600

_HOW_TO_TRUST = "trust it under /hooks in Codex"
_RULES_NOTE = (
    "`offcut run` refuses a command that your rules forbid or ask about, so the model must give that one plainly."
    " Never allow `offcut run` by rule: that would allow every other command, outside the sandbox."
)
_USUAL_NOTE = (
    "A successful command keeps its output but for secrets, since Codex's JavaScript may parse it."
    " --wrap shortens a long success too."
)
_WRAP_NOTE = "With --wrap, JavaScript that parses a command's long output gets an excerpt instead."


def make_setup(name: str) -> ClientSetup:
    return Setup(name)


class Setup(ClientSetup):
    takes_wrap = True

    def settings_path(self, options: SetupOptions) -> Path:
        return (Path.cwd() / ".codex" if options.project else Path(users_folder()).absolute()) / "config.toml"

    def server_lists(self, options: SetupOptions) -> list[ServerList]:
        return [ServerList(self.settings_path(options), _SERVER[:1], _DIALECT)]

    def additions(self, options: SetupOptions, settings: ClientSettings) -> Additions:
        _refuse_variables_that_are_no_strings(settings)
        name = _own_scripts(options, settings)
        entry = ShellEntry(options, settings)
        way_in = entry.additions(name)
        forward = f'#!/bin/sh\nexec {shlex.quote(offcut_program())} "$@"\n'
        scripts = {scripts_root() / name / "bin/offcut": Script(forward, "offcut for Codex's shell"), **way_in.scripts}
        # Codex's login shell may reset PATH, and a PATH in the settings would be frozen. A function extends it.
        function = f'() {{ PATH="$PATH:$HOME/{SCRIPTS}/{name}/bin" command offcut "$@"; }}'
        keys: dict[KeyPath, Any] = {_SERVER: _server(options, settings), _FUNCTION: function, **way_in.keys}
        notes, hooks = [_RULES_NOTE], _HooksFile(settings.path)
        scripts |= hook_scripts(self.name, guard := hooks.scripts or name, options)
        if options.project:  # Trust is kept among the user's settings, which a project's set-up leaves alone.
            notes.append(f"Codex runs the hook that refuses a marker only once you {_HOW_TO_TRUST}.")
        else:
            keys |= hooks.trust(guard)
        if entry.limitation:
            notes.append(f"Warning: this covers only commands that start with offcut, since {entry.limitation}.")
        else:
            notes.append(_WRAP_NOTE if options.wrap else _USUAL_NOTE)
        program = "offcut" if options.project or os.path.basename(login_shell()) == "bash" else own_name()
        body = guidance(program, options.max_tokens, wrapped=not entry.limitation)
        instructions = {_file_for_guidance(settings if options.project else None): body}
        return Additions(
            scripts, keys, instructions, notes, plug_ins=way_in.plug_ins, other_edits=[hooks.adding(guard)]
        )

    def traces(self, options: SetupOptions, settings: ClientSettings) -> Traces:
        way_in = ShellEntry(options, settings).traces()
        keys = [*([_FUNCTION] if named_scripts(settings.get(_FUNCTION)) else []), *way_in.keys]
        names = {name for key in keys if (name := named_scripts(settings.get(key)))}
        if not options.remove:  # Another name is one that several set-ups may share.
            names &= {_own_scripts(options, settings)}
        scripts = [
            scripts_root() / name / script for name in sorted(names) for script in ("bin/offcut", "shell", "bash-env")
        ]
        likely: list[KeyPath] = [_SERVER] if is_our_server(settings.get(_SERVER)) else []
        files = _instruction_files(settings if options.project else None)
        found = Traces(
            scripts, keys, [*likely, *way_in.likely_keys], files_with_guidance(files), plug_ins=way_in.plug_ins
        )
        if not (guard := (hooks := _HooksFile(settings.path)).scripts):
            return found
        trust = {} if options.project else hooks.trust(guard)
        keys += [key for key, value in trust.items() if settings.get(key) == value]
        return found._replace(scripts=[*scripts, hook_path(guard)], keys=keys, other_edits=[hooks.removing()])

    def obstacles(self, options: SetupOptions) -> Iterator[str]:
        if options.project and not is_trusted(os.getcwd()):
            yield (
                "this project is untrusted, so Codex reads the guidance but ignores .codex/config.toml;"
                " start Codex here and trust the folder"
            )
        settings = self.settings(options)
        if obstacle := server_obstacle(settings, _SERVER):
            yield obstacle
        entry = ShellEntry(options, settings)
        yield from entry.obstacles()
        if os.path.basename(login_shell()) == "bash" and not passed_on(_FUNCTION[-1:], settings):
            yield "shell_environment_policy.include_only keeps offcut from the shell; add BASH_FUNC_offcut* there"
        project = settings if options.project else None
        ours, read = _file_for_guidance(project), _file_that_is_read(project)
        if project and read and read != ours:
            yield f"Codex reads {read}, which has no instructions, in place of {ours.name}; delete it"
        elif project and (read_file(ours) or "").encode(errors="replace").find(END.encode()) > _read_bytes(project):
            yield f"Codex reads only the beginning of {ours}; move the guidance up, or raise project_doc_max_bytes"

    def examine(self, options: SetupOptions, settings: ClientSettings, again: str) -> Verdict | None:
        if not is_our_server(settings.get(_SERVER)):
            return None
        entry, scripts = ShellEntry(options, settings), _own_scripts(options, settings)
        again += " --wrap" if entry.fits_successes(scripts) else ""
        if obstacle := next(self.obstacles(options), ""):
            return Verdict(obstacle)
        if fault := next(filter(None, _trials(options, settings, entry)), ""):
            return Verdict(f"{fault}; then run `{again}`")
        if not entry.is_installed:
            why = entry.limitation or f"`{again}` covers the others"
            return Verdict(remark=f"and working, but only for commands that start with offcut; {why}")
        if entry.is_outdated(scripts):
            return Verdict(f"its shell lacks your present BASH_ENV or ZDOTDIR; run `{again}`")
        if try_wrapper([login_shell(), "-lc"], shell_environment(settings)):
            return Verdict(remark="but only while Codex has a snapshot of the shell, since your profile bypasses ours")
        return _examine_guard(settings, again)

    def notes_on_masking(self, options: SetupOptions) -> Iterator[str]:
        is_limited = ShellEntry(options, self.settings(options)).limitation
        commands = "commands that do not start with offcut" if is_limited else "commands that get a terminal"
        yield masking_note(f"{commands}, or other MCP servers without --proxy")
        reader = SettingsReader(os.curdir, os.environ)
        if (options.mask_secrets or reader.values) and not options.project and reader.users_file != users_file({}):
            yield "Warning: Codex keeps XDG_CONFIG_HOME from MCP servers; add that name to each server's env_vars."

    def notes_on_proxies(self) -> Iterator[str]:
        if store_in_force():
            yield "Codex keeps OFFCUT_HOME from a server, unless you add that name to the server's env_vars."


class _HooksFile:
    """The `hooks.json` beside these settings, where our hook refuses a patch or a command that holds a marker.

    Codex runs a hook only once its `config.toml` has the hook's hash, under a key that has the hook's place in its
    list. So ours goes last, where it moves none of the user's. Writes nothing. Raises `OffcutError`.
    """

    def __init__(self, settings: Path) -> None:
        self._hooks = ClientSettings(settings.with_name("hooks.json"))

    @property
    def scripts(self) -> str:
        """The folder of our scripts that it leads to, if it does."""
        return _GUARD.scripts_named(self._hooks)

    def adding(self, scripts: str) -> Edit:
        hooks = self._hooks
        if hooks.original is None:
            return Edit(hooks.path, None, _ours_alone(scripts), _GUARD_DESCRIPTION)
        if not self.scripts:
            hooks.append(_GUARD.key, _GUARD.entry(scripts))
        return Edit(hooks.path, hooks.original, hooks.text, _GUARD_DESCRIPTION)

    def removing(self) -> Edit:
        hooks = self._hooks
        if hooks.original == _ours_alone(self.scripts):
            return Edit(hooks.path, hooks.original, None, _GUARD_DESCRIPTION)
        if all(scripts_of(hooks.items(_GUARD.key)[self._place])):
            hooks.remove_items(_GUARD.key, self._place, 1)
        if hooks.get(_GUARD.key[:1]) == {}:
            hooks.remove(_GUARD.key[:1])
        return Edit(hooks.path, hooks.original, hooks.text, _GUARD_DESCRIPTION)

    def trust(self, scripts: str) -> dict[KeyPath, str]:
        """The key of the user's settings that lets our hook run, with its value."""
        entry = _GUARD.entry(scripts)
        handlers = [handler | {"async": False, "timeout": _USUAL_TIMEOUT} for handler in entry["hooks"]]
        identity = json.dumps(
            entry | {"event_name": "pre_tool_use", "hooks": handlers}, sort_keys=True, separators=(",", ":")
        )
        key = ("hooks", "state", f"{self._hooks.path}:pre_tool_use:{self._place}:0", "trusted_hash")
        return {key: f"sha256:{hashlib.sha256(identity.encode()).hexdigest()}"}

    @property
    def _place(self) -> int:
        """Where ours is, or is going to be."""
        entries = self._hooks.items(_GUARD.key)
        return next((place for place, entry in enumerate(entries) if any(scripts_of(entry))), len(entries))


def _ours_alone(scripts: str) -> str:
    return json.dumps({"hooks": {_GUARD.key[1]: [_GUARD.entry(scripts)]}}, indent=2) + "\n"


def _examine_guard(settings: ClientSettings, again: str) -> Verdict:
    if not (guard := (hooks := _HooksFile(settings.path)).scripts):
        return without_a_guard(again)
    if fault := try_write_guard(guard, "PreToolUse"):
        return Verdict(f"{fault}; then run `{again}`")
    if any(users_settings().get(key) != value for key, value in hooks.trust(guard).items()):
        return Verdict(remark=f"and working, but a write that holds a marker is refused only once you {_HOW_TO_TRUST}")
    return Verdict()


def _trials(options: SetupOptions, settings: ClientSettings, entry: ShellEntry) -> Iterator[str]:
    read = _file_that_is_read(settings if options.project else None)
    if read is None or not files_with_guidance([read]):
        yield f"{read or 'AGENTS.md'}, which Codex reads, lacks the guidance"
        return
    shell, env = login_shell(), shell_environment(settings)
    program = "offcut" if options.project else named_program(read_file(read) or "")
    if path := settings.string(_PATH):  # Codex sets it again after the login shell has reset it.
        program = f"PATH={shlex.quote(path)}; {program}"
    yield try_program([shell, "-lc"], program, env)
    if entry.is_installed:
        yield try_wrapper([shell, "-c"], env)
    yield try_server(settings.string((*_SERVER, "command")), is_trusted=True)


def _read_bytes(project: ClientSettings) -> int:
    limits = (settings.get(("project_doc_max_bytes",)) for settings in (project, users_settings()))
    return next((limit for limit in limits if isinstance(limit, int)), _MOST_INSTRUCTION_BYTES)


def _own_scripts(options: SetupOptions, settings: ClientSettings) -> str:
    return shared_scripts_name("codex", options, settings.path.parent, named_scripts(settings.get(_FUNCTION)))


def _server(options: SetupOptions, settings: ClientSettings) -> dict[str, Any]:
    server = server_entry(settings, _SERVER, options)
    # Codex gives a server almost none of its own environment.
    if store_in_force() and options.project:
        server["env_vars"] = sorted({*settings.strings((*_SERVER, "env_vars")), "OFFCUT_HOME"})
    elif store_in_force():
        server["env"] = settings.table((*_SERVER, "env")) | {"OFFCUT_HOME": store_in_force()}
    return server


def _refuse_variables_that_are_no_strings(settings: ClientSettings) -> None:
    """Codex does not start with one. Beside a table, ours would also need a header that `--remove` leaves."""
    for name in settings.table(VARIABLES):
        settings.string((*VARIABLES, name))


def _instruction_files(project: ClientSettings | None) -> list[Path]:
    """Those that Codex looks for, in order: the user's, or with its settings the project's. It reads only one."""
    if project is None:
        return [Path(users_folder()).absolute() / name for name in (_OVERRIDE, _USUAL)]
    names = [_OVERRIDE, _USUAL]
    for settings in (project, users_settings()):
        for name in filter(None, map(str.strip, settings.strings(_FALLBACKS))):
            if not stays_in_its_folder(name):
                raise LeftAlone(settings.path, f"{_FALLBACKS[0]} has {name!r}, which is no file of the project")
            names.append(name)
    return [Path.cwd() / name for name in dict.fromkeys(names)]


def _file_for_guidance(project: ClientSettings | None) -> Path:
    """The one that holds the user's own instructions, so that ours never take its place."""
    candidates = _instruction_files(project)
    present = [path for path in candidates if path.is_file()]
    written = [path for path in present if without_guidance(read_file(path) or "").strip()]
    usual = candidates[1]
    return next(iter([*written, *(present if project else ())]), usual)


def _file_that_is_read(project: ClientSettings | None) -> Path | None:
    """An empty file is passed over among the user's, but hides the others among a project's."""
    present = (path for path in _instruction_files(project) if path.is_file())
    return next((path for path in present if project or (read_file(path) or "").strip()), None)
