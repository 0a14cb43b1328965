"""opencode: a plug-in, which sees each shell call after the permission check. Its settings need no change."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..._setup.edits import read_file
from ..._setup.parts import (
    SCRIPTS,
    Additions,
    SetupOptions,
    Traces,
    Verdict,
    hook_path,
    hook_scripts,
    shared_scripts_name,
    without_a_guard,
)
from ..._setup.proxies import ServerDialect, ServerList
from ..._setup.scripts import template
from ..._setup.settings import ClientSettings, LeftAlone
from ..._setup.setup import ClientSetup
from ..._setup.trials import LONG_CALL, LONG_OUTPUT, fault_in_excerpt, hook_reply, try_write_guard

_DIALECT = ServerDialect(env="environment", types=("local", "remote"), has_args=False, allows_last_commas=True)


class Setup(ClientSetup):
    def settings(self, options: SetupOptions) -> ClientSettings:
        return ClientSettings(self.settings_path(options), allows_last_commas=True)

    def settings_path(self, options: SetupOptions) -> Path:
        folder = Path.cwd() if options.project else _folder(options)
        return folder / "opencode.jsonc" if (folder / "opencode.jsonc").exists() else folder / "opencode.json"

    def server_lists(self, options: SetupOptions) -> list[ServerList]:
        folders = [Path.cwd(), _folder(options)] if options.project else [_folder(options)]
        return [
            ServerList(each / f"opencode.{kind}", ("mcp",), _DIALECT) for each in folders for kind in ("json", "jsonc")
        ]

    def additions(self, options: SetupOptions, settings: ClientSettings) -> Additions:
        path, named = _plug_in_path(options), _scripts_named(options)
        if not named and read_file(path) is not None:
            raise LeftAlone(path, "it is not our plug-in")
        name = shared_scripts_name(self.name, options, path.parent, named)
        notes = ["Start opencode again to use it. Your permission rules are unchanged."]
        return Additions(hook_scripts(self.name, name, options), plug_ins={path: _plug_in(name)}, notes=notes)

    def traces(self, options: SetupOptions, settings: ClientSettings) -> Traces:
        name = _scripts_named(options)
        return Traces([hook_path(name)], plug_ins=[_plug_in_path(options)]) if name else Traces()

    def obstacles(self, options: SetupOptions) -> Iterator[str]:
        for variable in ("OPENCODE_PURE", *["OPENCODE_DISABLE_PROJECT_CONFIG"] * options.project):
            if os.environ.get(variable, "").lower() in ("1", "true"):
                yield f"{variable} keeps opencode from loading the plug-in; unset it"

    def examine(self, options: SetupOptions, settings: ClientSettings, again: str) -> Verdict | None:
        if not (name := _scripts_named(options)):
            return None
        if obstacle := next(self.obstacles(options), ""):
            return Verdict(obstacle)
        plug_in = read_file(_plug_in_path(options)) or ""
        if "tool.execute.before" not in plug_in and "tool.execute.after" in plug_in and not _try_hook(name):
            return without_a_guard(again)
        if plug_in.splitlines() != _plug_in(name).splitlines():
            return Verdict(f"{_plug_in_path(options)} is not as set-up writes it; run `{again}`")
        fault = _try_hook(name) or try_write_guard(name, "BeforeTool")
        return Verdict(fault and f"{fault}; then run `{again}`")


def _folder(options: SetupOptions) -> Path:
    if options.project:
        return Path.cwd() / ".opencode"
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute() / "opencode"


def _plug_in_path(options: SetupOptions) -> Path:
    return _folder(options) / "plugins/offcut.js"


def _plug_in(scripts: str) -> str:
    return template(__file__, "plug_in.js", hook=f"{SCRIPTS}/{scripts}/hook")


def _scripts_named(options: SetupOptions) -> str:
    """Empty unless the plug-in is ours."""
    ours = rf"\ufeff?// Written by `offcut setup`.*/{re.escape(SCRIPTS)}/(\w[\w.-]*)/hook`"
    found = re.match(ours, read_file(_plug_in_path(options)) or "", re.DOTALL | re.ASCII)
    return found[1] if found else ""


def _try_hook(scripts: str) -> str:
    with tempfile.NamedTemporaryFile("w") as saved:
        saved.write(LONG_OUTPUT)
        saved.flush()
        output = f"...output truncated...\n\nFull output saved to: {saved.name}\n\n30000\n"
        metadata = {"exit": 0, "truncated": True, "outputPath": saved.name}
        return fault_in_excerpt(
            hook_reply(scripts, {"tool": "bash", "args": LONG_CALL, "output": output, "metadata": metadata})
        )
