"""opencode: a plug-in, which sees each shell call after the permission check. Its settings need no change."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .client import SCRIPTS, Additions, SetupOptions, Traces, Verdict, shared_scripts_name
from .edits import read_file
from .hook_trials import try_opencodes_hook, try_write_guard
from .hooks import hook_path, hook_scripts, without_a_guard
from .proxies import ServerDialect, ServerList
from .scripts import template
from .settings import ClientSettings, LeftAlone

_DIALECT = ServerDialect(env="environment", types=("local", "remote"), has_args=False)


def settings_path(options: SetupOptions) -> Path:
    folder = Path.cwd() if options.project else _folder(options)
    return folder / "opencode.jsonc" if (folder / "opencode.jsonc").exists() else folder / "opencode.json"


def server_lists(options: SetupOptions) -> list[ServerList]:
    folders = [Path.cwd(), _folder(options)] if options.project else [_folder(options)]
    return [ServerList(each / f"opencode.{kind}", ("mcp",), _DIALECT) for each in folders for kind in ("json", "jsonc")]


def additions(options: SetupOptions, settings: ClientSettings) -> Additions:
    path, named = _plug_in_path(options), _scripts_named(options)
    if not named and read_file(path) is not None:
        raise LeftAlone(path, "it is not our plug-in")
    name = shared_scripts_name("opencode", options, path.parent, named)
    notes = ["Start opencode again to use it. Your permission rules are unchanged."]
    return Additions(hook_scripts("opencode", name, options), plug_ins={path: _plug_in(name)}, notes=notes)


def traces(options: SetupOptions, settings: ClientSettings) -> Traces:
    name = _scripts_named(options)
    return Traces([hook_path(name)], plug_ins=[_plug_in_path(options)]) if name else Traces()


def obstacles(options: SetupOptions) -> Iterator[str]:
    """What would keep a sound set-up from working."""
    for variable in ("OPENCODE_PURE", *["OPENCODE_DISABLE_PROJECT_CONFIG"] * options.project):
        if os.environ.get(variable, "").lower() in ("1", "true"):
            yield f"{variable} keeps opencode from loading the plug-in; unset it"


def examine(options: SetupOptions, settings: ClientSettings, again: str) -> Verdict | None:
    """`again` is the command that repeats this set-up."""
    if not (name := _scripts_named(options)):
        return None
    if obstacle := next(obstacles(options), ""):
        return Verdict(obstacle)
    plug_in = read_file(_plug_in_path(options)) or ""
    if "tool.execute.before" not in plug_in and "tool.execute.after" in plug_in and not try_opencodes_hook(name):
        return without_a_guard(again)
    if plug_in.splitlines() != _plug_in(name).splitlines():
        return Verdict(f"{_plug_in_path(options)} is not as set-up writes it; run `{again}`")
    fault = try_opencodes_hook(name) or try_write_guard(name, "BeforeTool")
    return Verdict(fault and f"{fault}; then run `{again}`")


def _folder(options: SetupOptions) -> Path:
    if options.project:
        return Path.cwd() / ".opencode"
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute() / "opencode"


def _plug_in_path(options: SetupOptions) -> Path:
    return _folder(options) / "plugins/offcut.js"


def _plug_in(scripts: str) -> str:
    return template("plug_in.js", hook=f"{SCRIPTS}/{scripts}/hook")


def _scripts_named(options: SetupOptions) -> str:
    """Empty unless the plug-in is ours."""
    ours = rf"\ufeff?// Written by `offcut setup`.*/{re.escape(SCRIPTS)}/(\w[\w.-]*)/hook`"
    found = re.match(ours, read_file(_plug_in_path(options)) or "", re.DOTALL | re.ASCII)
    return found[1] if found else ""
