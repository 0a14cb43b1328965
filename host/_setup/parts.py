"""The parts that clients' set-ups are made of: scripts, an MCP server's entry, and entries in lists of hooks."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from ..._base.quick_typing import NamedTuple
from .._surroundings import SCRIPTS
from .edits import Edit, real_path
from .scripts import hook_script, offcut_program
from .settings import ClientSettings, KeyPath, LeftAlone

HOOK_NAME = "offcut"


class SetupOptions(NamedTuple):
    """What the user has asked `offcut setup` for."""

    project: bool = False
    remove: bool = False
    wrap: bool = False
    max_tokens: int | None = None
    mask_secrets: bool = False

    @property
    def program(self) -> str:
        return "offcut" if self.project else offcut_program()


class Script(NamedTuple):
    text: str
    what: str


class Additions(NamedTuple):
    """What a set-up consists of."""

    scripts: Mapping[Path, Script] = {}
    keys: Mapping[KeyPath, Any] = {}
    """One that the user has set stays theirs. A table is our MCP server."""
    guidance: Mapping[Path, str] = {}
    notes: Sequence[str] = ()
    hooks: Mapping[KeyPath, dict[str, Any]] = {}
    """Our entry in each list of hooks."""
    plug_ins: Mapping[Path, Script] = {}
    """Files among the client's own that are wholly ours."""
    other_edits: Sequence[Edit] = ()
    """Those of the client's files beside its settings."""


class Traces(NamedTuple):
    """What can be told to be ours without a ledger, which a moved folder or a colleague's commit does not bring."""

    scripts: Sequence[Path] = ()
    keys: Sequence[KeyPath] = ()
    """Those whose values name our scripts."""
    likely_keys: Sequence[KeyPath] = ()
    """Those that come with the rest, but that a user could have written too."""
    instructions: Sequence[Path] = ()
    hooks: Sequence[KeyPath] = ()
    """The lists of hooks that have ours."""
    plug_ins: Sequence[Path] = ()
    other_edits: Sequence[Edit] = ()
    """What undoes those of `Additions`."""


class Verdict(NamedTuple):
    """What `doctor` says of a set-up."""

    fault: str = ""
    """What is wrong, and how to mend it."""
    remark: str = "and working"


class HookList(NamedTuple):
    """A client's list of hooks for one event, and the tools that ours is for. Most clients write such lists alike."""

    key: KeyPath
    matcher: str
    has_names: bool = False
    is_before: bool = False
    """Whether it gets a call before that runs, and not its result."""

    def entry(self, scripts: str) -> dict[str, Any]:
        hook = {"type": "command", "command": hook_command(scripts, self.is_before)}
        return {"matcher": self.matcher, "hooks": [{"name": HOOK_NAME, **hook} if self.has_names else hook]}

    def scripts_named(self, settings: ClientSettings) -> str:
        """The folder of our scripts that the list leads to, if it does."""
        return next((name for entry in settings.items(self.key) for name in scripts_of(entry) if name), "")

    def has_our_matcher(self, settings: ClientSettings) -> bool:
        """Whether our entry is for all the tools that it should be for."""
        return any(
            any(scripts_of(entry)) and entry.get("matcher") == self.matcher for entry in settings.items(self.key)
        )


def scripts_root() -> Path:
    return Path.home() / SCRIPTS


def scripts_name(client: str, options: SetupOptions, settings_folder: Path) -> str:
    """The name of this set-up's own folder of scripts. A project's may be committed, so it reveals no path."""
    if options.project:
        name = re.sub(r"[^\w.]", "_", Path.cwd().name, flags=re.ASCII)[:60]
        return f"{client}-{name}-{zlib.crc32(bytes(Path.cwd())):08x}"
    if real_path(settings_folder) == real_path(Path.home() / f".{client}"):
        return client
    return f"{client}-{zlib.crc32(bytes(real_path(settings_folder))):08x}"


def shared_scripts_name(client: str, options: SetupOptions, settings_folder: Path, named: str) -> str:
    """A project's name is committed, so one that a colleague's set-up chose, and the files have `named`, is kept."""
    if options.project and re.fullmatch(rf"{client}-.*-[0-9a-f]{{8}}", named):
        return named
    return scripts_name(client, options, settings_folder)


def named_scripts(value: object) -> str:
    """The name of the folder of our scripts that a setting's value leads to, if it does."""
    found = re.search(rf"/{re.escape(SCRIPTS)}/(\w[\w.-]*)/", value, re.ASCII) if isinstance(value, str) else None
    return found[1] if found else ""


def store_in_force() -> str:
    home = os.environ.get("OFFCUT_HOME", "")
    return home and os.path.abspath(os.path.expanduser(home))


def is_our_server(server: Any) -> bool:
    command: object = server.get("command") if isinstance(server, dict) else None  # pyright: ignore
    return isinstance(command, str) and os.path.basename(command) == "offcut"


def is_customised(server: dict[str, Any]) -> bool:
    """Whether the user has put more into our server's entry than the `required` that the manual suggests."""
    own = {"command", "args", "required", "env", "env_vars"}
    has_own_env = not isinstance(env := server.get("env", {}), dict) or bool(env.keys() - {"OFFCUT_HOME"})  # pyright: ignore
    has_own_variables = server.get("env_vars", ["OFFCUT_HOME"]) != ["OFFCUT_HOME"]
    return bool(server.keys() - own) or server.get("args") != ["mcp"] or has_own_env or has_own_variables


def server_obstacle(settings: ClientSettings, key: KeyPath) -> str:
    """Why the client would not get our MCP server from this entry, if it would not."""
    if not is_our_server(settings.get(key)):
        return ""
    if settings.get((*key, "enabled")) is False:
        return f"the MCP server is turned off in {settings.path}; remove `enabled = false`"
    if "mcp" not in settings.strings((*key, "args")):
        return f'the MCP server\'s args in {settings.path} lack "mcp"; add it'
    return ""


def server_entry(settings: ClientSettings, key: KeyPath, options: SetupOptions) -> dict[str, Any]:
    """Our MCP server, with whatever the user has added to it."""
    if settings.has(key) and not is_our_server(settings.get(key)):
        raise LeftAlone(settings.path, 'it has an MCP server named "offcut" that is not ours')
    return {"command": "", "args": ["mcp"]} | settings.table(key) | {"command": options.program}


def hook_command(scripts: str, is_before: bool = False) -> str:
    """It names no path of this machine, and succeeds without the script, since a failure could block the result."""
    return f"sh ~/{SCRIPTS}/{scripts}/hook{' before' if is_before else ''} 2>/dev/null || true"


def hook_path(scripts: str) -> Path:
    return scripts_root() / scripts / "hook"


def hook_scripts(client: str, scripts: str, options: SetupOptions) -> dict[Path, Script]:
    return {hook_path(scripts): Script(hook_script(client, options.max_tokens), "the hook")}


def with_hooks(traces: Traces, settings: ClientSettings, lists: Iterable[HookList]) -> Traces:
    """`traces` with those of the lists that have our hook, and with its script."""
    found = {each.key: name for each in lists if (name := each.scripts_named(settings))}
    return traces._replace(scripts=[*traces.scripts, *map(hook_path, set(found.values()))], hooks=list(found))


def without_a_guard(again: str) -> Verdict:
    return Verdict(remark=f"and working, but nothing refuses a write that holds a marker; `{again}` adds that hook")


def without_mcp(again: str) -> Verdict:
    return Verdict(remark=f"and working, but its hook may miss the results of MCP servers; `{again}` mends that")


def scripts_of(entry: object) -> list[str]:
    """For each hook of an entry, the folder of our scripts that it runs; empty for one that is not ours."""
    hooks = cast("dict[str, object]", entry).get("hooks") if isinstance(entry, dict) else None
    listed = cast("list[Any]", hooks) if isinstance(hooks, list) else []
    commands = [cast("dict[str, object]", hook).get("command") if isinstance(hook, dict) else None for hook in listed]
    named = ((each, named_scripts(each)) for each in commands)
    return [name if each in (hook_command(name), hook_command(name, is_before=True)) else "" for each, name in named]
