"""Copilot CLI: a file of hooks, for its shell and MCP servers. A leaf, but for `make_setup`.

Of a long result it shows 500 characters and the path of a file that has all, before a hook sees it.
"""

from __future__ import annotations

import os

from . import ClientFacts, home_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from typing import Any

    from .._setup.parts import SetupOptions
    from .._setup.proxies import ServerList
    from .._setup.setup import ClientSetup

_MOST_BYTES, _PREVIEW_BYTES = 20 << 10, 900
_CUT = r"Output too large to read at once \(.*?\)\. Saved to: (/.*/[\w-]*copilot-tool-output-[\w-]+\.txt)\n"
_SHELL_TOOLS = ("bash", "read_bash")
_STATUS_LINE = r"\n<(?:shellId: \S+ completed with exit code (-?\d+)|(?:command|shellId)\b[^\n]*)>\Z"
_MCP_TOOLS = ".+-.+"
"""It names a server's tool `SERVER-TOOL`. Its own tools have no hyphen."""


class Facts(ClientFacts):
    head_share = 1

    def limit(self) -> int:
        return _MOST_BYTES

    def kept(self, size: int, failed: bool) -> list[range]:
        return [range(size if size <= _MOST_BYTES else _PREVIEW_BYTES)]


def reply(event: dict[str, Any], max_tokens: int | None) -> dict[str, Any] | None:
    """The answer to `postToolUse`."""
    import re

    from .shortener import Shortener, chunks_of

    tool, result = event["toolName"], event["toolResult"]
    text, status_line, status = result["textResultForLlm"], "", None
    if tool in _SHELL_TOOLS and (found := re.search(_STATUS_LINE, text)):
        text, status_line, status = text[: found.start()], found[0], int(found[1]) if found[1] else None
    shortener = Shortener("copilot", max_tokens, tool, event["toolArgs"], failed=bool(status))
    cut = re.match(_CUT, text)  # A server can write those words too, so only a file with such a name is read.
    if cut and os.path.isfile(cut[1]) and shortener.should_shorten(text, client_cuts=True):
        with open(cut[1], "rb") as file:
            shown = shortener.excerpt(chunks_of(file), _PREVIEW_BYTES, status) or shortener.masked(text)
    else:
        shown = shortener.replacement(text, status=status)
    if not shown:
        return None
    return {"modifiedResult": result | {"textResultForLlm": shown.removesuffix("\n") + status_line}}


def make_setup(name: str) -> ClientSetup:
    from .._setup.plug_in import PlugIn, PlugInSetup

    plug_in = PlugIn(
        title="Copilot CLI",
        path=lambda options: _folder(options) / "hooks/offcut.json",
        text=_hooks,
        result_event="postToolUse",
        long_result=_saved_result,
        settings_path=_settings_path,
        server_lists=_server_lists,
        obstacles=_obstacles,
        unmasked="the client's own tools for files, a server's errors, or what it reads itself of a background command",
    )
    return PlugInSetup(name, plug_in)


def _hooks(scripts: str) -> str:
    import json

    from .._setup.parts import hook_command

    # With a capital, an event has Claude Code's fields and names of tools, which the guard knows.
    before = {"matcher": f"Bash|Write|Edit|{_MCP_TOOLS}", "bash": hook_command(scripts, is_before=True)}
    after = {"matcher": "|".join([*_SHELL_TOOLS, _MCP_TOOLS]), "bash": hook_command(scripts)}
    hooks = {"PreToolUse": [{"type": "command", **before}], "postToolUse": [{"type": "command", **after}]}
    description = "Written by `offcut setup`, which replaces and deletes this file. Keep your own hooks in another."
    return json.dumps({"version": 1, "description": description, "hooks": hooks}, indent=2) + "\n"


def _saved_result(file: Path) -> dict[str, Any]:
    saved = file.rename(file.with_name("copilot-tool-output-1.txt"))
    text = f"Output too large to read at once (1 MB). Saved to: {saved}\n"
    return {"toolName": "doctor-count", "toolArgs": {}, "toolResult": {"textResultForLlm": text}}


def _folder(options: SetupOptions) -> Path:
    from pathlib import Path

    if options.project:
        return Path.cwd() / ".github"
    return Path(os.environ.get("COPILOT_HOME") or f"{home_folder()}/.copilot").absolute()


def _settings_path(options: SetupOptions) -> Path:
    return _folder(options) / ("copilot/settings.json" if options.project else "settings.json")


def _server_lists(options: SetupOptions) -> list[ServerList]:
    from .._setup.proxies import ServerDialect, ServerList

    dialect = ServerDialect(types=("local", "http"), sign_in_keys=("oauthClientId",), tool_lists=("tools",))
    path = _folder(options) / ("mcp.json" if options.project else "mcp-config.json")
    return [ServerList(path, ("mcpServers",), dialect)]


def _obstacles(options: SetupOptions) -> Iterator[str]:
    from .._setup.settings import ClientSettings

    project = _settings_path(options._replace(project=True))
    for path in (project.with_name("settings.local.json"), project, _settings_path(options._replace(project=False))):
        is_off = ClientSettings(path, allows_last_commas=True).get(("disableAllHooks",))
        if is_off is True:
            yield f"disableAllHooks in {path} keeps Copilot CLI from running the hooks; remove it"
        if is_off is not None:
            return
