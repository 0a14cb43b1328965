"""Our entry in a client's list of hooks. Claude Code, Codex and Gemini CLI write such lists alike."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, cast

from .client import SCRIPTS, Script, SetupOptions, Traces, Verdict, named_scripts, scripts_root
from .scripts import hook_script
from .settings import ClientSettings, KeyPath

HOOK_NAME = "offcut"


class HookList(NamedTuple):
    """The hooks of one event, and the tool that ours is for."""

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


def hook_command(scripts: str, is_before: bool = False) -> str:
    """It names no path of this machine, and succeeds without the script, since a failure could block the result."""
    return f"sh ~/{SCRIPTS}/{scripts}/hook{' before' if is_before else ''} 2>/dev/null || true"


def hook_path(scripts: str) -> Path:
    return scripts_root() / scripts / "hook"


def hook_scripts(client: str, scripts: str, options: SetupOptions) -> dict[Path, Script]:
    return {hook_path(scripts): Script(hook_script(client, options.max_tokens), "the hook")}


def with_hooks(traces: Traces, settings: ClientSettings, lists: Iterable[HookList]) -> Traces:
    """With those of these lists that have our hook, and its script."""
    found = {each.key: name for each in lists if (name := each.scripts_named(settings))}
    return traces._replace(scripts=[*traces.scripts, *map(hook_path, set(found.values()))], hooks=list(found))


def without_a_guard(again: str) -> Verdict:
    return Verdict(remark=f"and working, but nothing refuses a write that holds a marker; `{again}` adds that hook")


def scripts_of(entry: object) -> list[str]:
    """For each hook of an entry, the folder of our scripts that it runs; empty for one that is not ours."""
    hooks = cast("dict[str, object]", entry).get("hooks") if isinstance(entry, dict) else None
    listed = cast("list[Any]", hooks) if isinstance(hooks, list) else []
    commands = [cast("dict[str, object]", hook).get("command") if isinstance(hook, dict) else None for hook in listed]
    named = ((each, named_scripts(each)) for each in commands)
    return [name if each in (hook_command(name), hook_command(name, is_before=True)) else "" for each, name in named]


def reconcile_hook(settings: ClientSettings, key: KeyPath, wanted: dict[str, Any] | None) -> str:
    """Leave `wanted` as our only entry. Gives a note if the user's own hooks share an entry with ours."""
    [scripts] = scripts_of(wanted) or [None]
    is_there, note = False, ""
    for index, entry in reversed(list(enumerate(settings.items(key)))):
        names = scripts_of(entry)
        if scripts in names:
            is_there = True
        elif names and all(names):
            settings.remove_items(key, index, 1)
        elif any(names):
            note = f"An entry of {'.'.join(key)} in {settings.path} has a hook of your own beside ours, and stays."
    if wanted and not is_there:
        settings.prepend(key, [wanted])
    return note
