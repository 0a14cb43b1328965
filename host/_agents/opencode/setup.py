"""opencode: a plug-in, which sees each result after the permission check. Its settings need no change."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ..._setup.parts import SCRIPTS, SetupOptions
from ..._setup.plug_in import PlugIn, PlugInSetup
from ..._setup.proxies import ServerDialect, ServerList
from ..._setup.scripts import template
from ..._setup.setup import ClientSetup

_DIALECT = ServerDialect(env="environment", types=("local", "remote"), has_args=False, allows_last_commas=True)


def make_setup(name: str) -> ClientSetup:
    plug_in = PlugIn(
        title="opencode",
        path=lambda options: _folder(options) / "plugins/offcut.js",
        text=lambda scripts: template(__file__, "plug_in.js", hook=f"{SCRIPTS}/{scripts}/hook"),
        result_event="tool.execute.after",
        long_result=lambda file: {"tool": "doctor_count", "content": [{"type": "text", "text": file.read_text()}]},
        settings_path=_settings_path,
        server_lists=_server_lists,
        obstacles=_obstacles,
    )
    return PlugInSetup(name, plug_in)


def _folder(options: SetupOptions) -> Path:
    if options.project:
        return Path.cwd() / ".opencode"
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute() / "opencode"


def _settings_path(options: SetupOptions) -> Path:
    folder = Path.cwd() if options.project else _folder(options)
    return folder / "opencode.jsonc" if (folder / "opencode.jsonc").exists() else folder / "opencode.json"


def _server_lists(options: SetupOptions) -> list[ServerList]:
    folders = [Path.cwd(), _folder(options)] if options.project else [_folder(options)]
    return [ServerList(each / f"opencode.{kind}", ("mcp",), _DIALECT) for each in folders for kind in ("json", "jsonc")]


def _obstacles(options: SetupOptions) -> Iterator[str]:
    for variable in ("OPENCODE_PURE", *["OPENCODE_DISABLE_PROJECT_CONFIG"] * options.project):
        if os.environ.get(variable, "").lower() in ("1", "true"):
            yield f"{variable} keeps opencode from loading the plug-in; unset it"
