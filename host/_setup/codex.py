"""Codex: guidance, the MCP server, a hook, `offcut` in its shell and, if asked for, a wrapper by way of BASH_ENV."""

from __future__ import annotations

import fnmatch
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._core.installation import own_name
from . import codex_facts as facts
from .client import (
    SCRIPTS,
    Additions,
    Script,
    SetupOptions,
    Traces,
    Verdict,
    is_our_server,
    named_scripts,
    scripts_root,
    server_entry,
    server_obstacle,
    shared_scripts_name,
    store_in_force,
)
from .codex_hook import HooksFile
from .edits import read_file
from .guidance import END, files_with_guidance, guidance, named_program
from .hook_trials import try_write_guard
from .hooks import hook_path, hook_scripts, without_a_guard
from .proxies import ServerDialect, ServerList
from .scripts import is_outdated, offcut_program, template, wrapper
from .settings import ClientSettings, KeyPath, LeftAlone
from .trials import try_program, try_server, try_wrapper

_SERVER = ("mcp_servers", "offcut")
_POLICY = ("shell_environment_policy",)
_VARIABLES = (*_POLICY, "set")
_FUNCTION, _BASH_ENV, _SHLVL, _PATH = (
    (*_VARIABLES, name) for name in ("BASH_FUNC_offcut%%", "BASH_ENV", "SHLVL", "PATH")
)
_MOST_INSTRUCTION_BYTES = 32 << 10

_HOW_TO_TRUST = "trust it under /hooks in Codex"
_RULES_NOTE = (
    "`offcut run` refuses a command that your rules forbid or ask about, so the model must give that one plainly."
    " Never allow `offcut run` by rule: that would allow every other command, outside the sandbox."
)
_WRAP_NOTE = (
    "--wrap keeps your rules intact, at a cost: it works with bash only, not zsh, functions from .bashrc are lost, and"
    " JavaScript that parses over 40,000 bytes of a command's output gets an excerpt instead."
)


def settings_path(options: SetupOptions) -> Path:
    return (Path.cwd() / ".codex" if options.project else facts.users_folder()) / "config.toml"


def server_lists(options: SetupOptions) -> list[ServerList]:
    return [ServerList(settings_path(options), _SERVER[:1], ServerDialect(headers="http_headers"))]


def additions(options: SetupOptions, settings: ClientSettings) -> Additions:
    _refuse_variables_that_are_no_strings(settings)
    name = _own_scripts(options, settings)
    folder, variables = scripts_root() / name, _variables(name)
    forward = f'#!/bin/sh\nexec {shlex.quote(offcut_program())} "$@"\n'
    scripts = {folder / "bin/offcut": Script(forward, "offcut for Codex's shell")}
    keys: dict[KeyPath, Any] = {_SERVER: _server(options, settings), _FUNCTION: variables[_FUNCTION]}
    notes, hooks = [_RULES_NOTE], HooksFile(settings.path)
    scripts |= hook_scripts("codex", guard := hooks.scripts or name, options)
    if options.project:  # Trust is kept among the user's settings, which a project's set-up leaves alone.
        notes.append(f"Codex runs the hook that refuses a marker only once you {_HOW_TO_TRUST}.")
    else:
        keys |= hooks.trust(guard)
    if options.wrap:
        _refuse_another_bash_env(options, settings)
        entry = template("codex_env.sh", wrapper=shlex.quote(str(folder / "shell")))
        scripts[folder / "shell"] = Script(wrapper("codex", options.max_tokens), "the shell wrapper")
        scripts[folder / "bash-env"] = Script(entry, "the way into the wrapper")
        keys |= variables
        notes.append(_WRAP_NOTE)
    program = "offcut" if options.project or _starts_bash() else own_name()
    body = guidance(program, options.max_tokens, options.wrap and _starts_bash())
    instructions = {facts.file_for_guidance(settings if options.project else None): body}
    return Additions(scripts, keys, instructions, notes, other_edits=[hooks.adding(guard)])


def traces(options: SetupOptions, settings: ClientSettings) -> Traces:
    keys = [key for key in (_FUNCTION, _BASH_ENV) if named_scripts(settings.get(key))]
    names = {named_scripts(settings.get(key)) for key in keys}
    restored: dict[KeyPath, str] = {}
    if isinstance(path := settings.get(_PATH), str):
        first, last = path.partition(":")[0], path.rpartition(":")[2]
        names |= {named_scripts(first), named_scripts(last)} - {""}
        # Version 0.1.0 recorded the whole PATH of the day after our folder, or put that at the end of the user's.
        if named_scripts(first):
            keys.append(_PATH)
        elif named_scripts(last):
            restored[_PATH] = path.rpartition(":")[0]
    if not options.remove:  # Another name is one that several set-ups may share.
        names &= {_own_scripts(options, settings)}
    scripts = [
        scripts_root() / name / script for name in sorted(names) for script in ("bin/offcut", "shell", "bash-env")
    ]
    likely: list[KeyPath] = [_SERVER] if is_our_server(settings.get(_SERVER)) else []
    if _BASH_ENV in keys and settings.get(_SHLVL) == "1":
        likely.append(_SHLVL)
    files = facts.instruction_files(settings if options.project else None)
    found = Traces(scripts, keys, likely, files_with_guidance(files), restored)
    if not (guard := (hooks := HooksFile(settings.path)).scripts):
        return found
    trust = {} if options.project else hooks.trust(guard)
    keys += [key for key, value in trust.items() if settings.get(key) == value]
    return found._replace(scripts=[*scripts, hook_path(guard)], keys=keys, other_edits=[hooks.removing()])


def obstacles(options: SetupOptions) -> Iterator[str]:
    """What would keep a sound set-up from working."""
    if options.project and not facts.is_trusted():
        yield (
            "this project is untrusted, so Codex reads the guidance but ignores .codex/config.toml;"
            " start Codex here and trust the folder"
        )
    if options.wrap and not _starts_bash():
        yield f"--wrap does nothing, since Codex starts your login shell, {facts.login_shell()}; set up without it"
    settings = ClientSettings(settings_path(options))
    if obstacle := server_obstacle(settings, _SERVER):
        yield obstacle
    patterns = _include_only(settings)
    if options.wrap and not _is_passed_on("BASH_ENV", patterns):
        yield "shell_environment_policy.include_only keeps BASH_ENV from the shell; add it there"
    if not _is_passed_on(_FUNCTION[-1], patterns):
        yield "shell_environment_policy.include_only keeps offcut from the shell; add BASH_FUNC_offcut* there"
    if options.wrap and not options.project and facts.is_trusted():
        here = ClientSettings(settings_path(SetupOptions(project=True)))
        if here.has(_BASH_ENV) and not named_scripts(here.get(_BASH_ENV)):
            yield f"{here.path} sets another BASH_ENV, which prevails here; remove that one"
    project = settings if options.project else None
    ours, read = facts.file_for_guidance(project), facts.file_that_is_read(project)
    if project and read and read != ours:
        yield f"Codex reads {read}, which has no instructions, in place of {ours.name}; delete it"
    elif project and (read_file(ours) or "").encode(errors="replace").find(END.encode()) > _read_bytes(project):
        yield f"Codex reads only the beginning of {ours}; move the guidance up, or raise project_doc_max_bytes"


def examine(options: SetupOptions, settings: ClientSettings, again: str) -> Verdict | None:
    """`again` is the command that repeats this set-up."""
    if not is_our_server(settings.get(_SERVER)):
        return None
    options = options._replace(wrap=bool(name := named_scripts(settings.get(_BASH_ENV))))
    again += " --wrap" if options.wrap else ""
    if obstacle := next(obstacles(options), ""):
        return Verdict(obstacle)
    if fault := next(filter(None, _trials(options, settings)), ""):
        return Verdict(f"{fault}; then run `{again}`")
    if named_scripts(settings.get(_PATH)) or (name and is_outdated(read_file(scripts_root() / name / "shell") or "")):
        return Verdict(remark=f"and working; `{again}` updates it")
    if options.wrap and os.path.basename(os.environ.get("SHELL", "")) == "zsh":
        return Verdict(remark=f"but only because Codex starts {facts.login_shell()}: --wrap does nothing in zsh")
    return _examine_guard(settings, again)


def _examine_guard(settings: ClientSettings, again: str) -> Verdict:
    if not (guard := (hooks := HooksFile(settings.path)).scripts):
        return without_a_guard(again)
    if fault := try_write_guard(guard, "PreToolUse"):
        return Verdict(f"{fault}; then run `{again}`")
    if any(facts.users_settings().get(key) != value for key, value in hooks.trust(guard).items()):
        return Verdict(remark=f"and working, but a write that holds a marker is refused only once you {_HOW_TO_TRUST}")
    return Verdict()


def _trials(options: SetupOptions, settings: ClientSettings) -> Iterator[str]:
    read = facts.file_that_is_read(settings if options.project else None)
    if read is None or not files_with_guidance([read]):
        yield f"{read or 'AGENTS.md'}, which Codex reads, lacks the guidance"
        return
    shell, env = [facts.login_shell(), "-lc"], _shell_environment(settings)
    program = "offcut" if options.project else named_program(read_file(read) or "")
    if path := settings.string(_PATH):  # Codex sets it again after the login shell has reset it.
        program = f"PATH={shlex.quote(path)}; {program}"
    yield try_program(shell, program, env)
    if options.wrap:
        yield try_wrapper(shell, env)
    yield try_server(settings.string((*_SERVER, "command")), is_trusted=True)


def _shell_environment(settings: ClientSettings) -> dict[str, str]:
    """What Codex gives its shell."""
    policy = facts.users_settings().table(_POLICY) | settings.table(_POLICY)
    env = {} if policy.get("inherit") == "none" else dict(os.environ)
    env |= {name: value for name, value in settings.table(_PATH[:-1]).items() if isinstance(value, str)}
    patterns = _include_only(settings)
    return {name: value for name, value in env.items() if _is_passed_on(name, patterns)}


def _include_only(settings: ClientSettings) -> list[str]:
    key = (*_POLICY, "include_only")
    return (settings if settings.has(key) else facts.users_settings()).strings(key)


def _is_passed_on(variable: str, patterns: list[str]) -> bool:
    return not patterns or any(fnmatch.fnmatch(variable.upper(), pattern.upper()) for pattern in patterns)


def _starts_bash() -> bool:
    return os.path.basename(facts.login_shell()) == "bash"


def _read_bytes(project: ClientSettings) -> int:
    limits = (settings.get(("project_doc_max_bytes",)) for settings in (project, facts.users_settings()))
    return next((limit for limit in limits if isinstance(limit, int)), _MOST_INSTRUCTION_BYTES)


def _own_scripts(options: SetupOptions, settings: ClientSettings) -> str:
    return shared_scripts_name("codex", options, settings.path.parent, named_scripts(settings.get(_FUNCTION)))


def _variables(scripts: str) -> dict[KeyPath, str]:
    """bash expands $HOME in these itself."""
    return {
        # Codex's login shell may reset PATH, and a PATH in the settings would be frozen. A function extends it.
        _FUNCTION: f'() {{ PATH="$PATH:$HOME/{SCRIPTS}/{scripts}/bin" command offcut "$@"; }}',
        _BASH_ENV: f"$HOME/{SCRIPTS}/{scripts}/bash-env",
        _SHLVL: "1",  # Or bash in the sandbox reads .bashrc in place of BASH_ENV.
    }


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
    for name in settings.table(_VARIABLES):
        settings.string((*_VARIABLES, name))


def _refuse_another_bash_env(options: SetupOptions, settings: ClientSettings) -> None:
    """Ours would replace one that is set here, or at a level that this one overrides."""
    for each in (settings, facts.users_settings()) if options.project else (settings,):
        if each.has(_BASH_ENV) and not named_scripts(value := each.string(_BASH_ENV)):
            raise LeftAlone(each.path, f"BASH_ENV is already {value!r}, and there can be only one")
    if (value := os.environ.get("BASH_ENV")) and not named_scripts(value):
        raise LeftAlone(settings.path, f"BASH_ENV is already {value!r} in the environment, and there can be only one")
