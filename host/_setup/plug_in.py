"""The set-up of a client that loads hooks from a file of their own, so that its settings need no change."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from .edits import BOM, read_file
from .parts import (
    Additions,
    Script,
    SetupOptions,
    Traces,
    Verdict,
    hook_path,
    hook_scripts,
    named_scripts,
    shared_scripts_name,
)
from .proxies import ServerList
from .settings import ClientSettings, LeftAlone
from .setup import ClientSetup, masking_note
from .trials import LONG_OUTPUT, fault_in_excerpt, hook_reply, try_write_guard

_MARK = "Written by `offcut setup`"


@attrs.frozen(kw_only=True)
class PlugIn:
    """What is particular to one client."""

    title: str
    """The client's name in a sentence."""
    path: Callable[[SetupOptions], Path]
    text: Callable[[str], str]
    """That of the file, which says `_MARK` and calls the `hook` in this folder of our scripts."""
    result_event: str
    """The client's name for the moment after a tool's call."""
    long_result: Callable[[Path], Mapping[str, Any]]
    """For `doctor`: the event for a result with the long text that this temporary file holds."""
    settings_path: Callable[[SetupOptions], Path]
    """That of the client's own settings, which may have comments and last commas."""
    server_lists: Callable[[SetupOptions], list[ServerList]]
    obstacles: Callable[[SetupOptions], Iterable[str]]
    unmasked: str = "the client's own tools for files"
    """What reaches its model past the hooks."""


class PlugInSetup(ClientSetup):
    def __init__(self, name: str, plug_in: PlugIn) -> None:
        super().__init__(name)
        self._plug_in = plug_in

    def settings_path(self, options: SetupOptions) -> Path:
        return self._plug_in.settings_path(options)

    def settings(self, options: SetupOptions) -> ClientSettings:
        return ClientSettings(self.settings_path(options), allows_last_commas=True)

    def server_lists(self, options: SetupOptions) -> list[ServerList]:
        return self._plug_in.server_lists(options)

    def obstacles(self, options: SetupOptions) -> Iterable[str]:
        return self._plug_in.obstacles(options)

    def notes_on_masking(self, options: SetupOptions) -> Iterable[str]:
        return [masking_note(self._plug_in.unmasked)]

    def additions(self, options: SetupOptions, settings: ClientSettings) -> Additions:
        path, named = self._plug_in.path(options), self._scripts_named(options)
        if not named and read_file(path) is not None:
            raise LeftAlone(path, "it is not our plug-in")
        name = shared_scripts_name(self.name, options, path.parent, named)
        notes = [f"Start {self._plug_in.title} again to use it. Your permission rules are unchanged."]
        plug_ins = {path: Script(self._plug_in.text(name), "the plug-in")}
        return Additions(hook_scripts(self.name, name, options), plug_ins=plug_ins, notes=notes)

    def traces(self, options: SetupOptions, settings: ClientSettings) -> Traces:
        name = self._scripts_named(options)
        return Traces([hook_path(name)], plug_ins=[self._plug_in.path(options)]) if name else Traces()

    def examine(self, options: SetupOptions, settings: ClientSettings, again: str) -> Verdict | None:
        if not (name := self._scripts_named(options)):
            return None
        if obstacle := next(iter(self.obstacles(options)), ""):
            return Verdict(obstacle)
        if fault := self._try_hook(name) or try_write_guard(name, "PreToolUse"):
            return Verdict(f"{fault}; then run `{again}`")
        text = (read_file(path := self._plug_in.path(options)) or "").removeprefix(BOM)
        if text.splitlines() == self._plug_in.text(name).splitlines():
            return Verdict()
        differs = f"{path} is not as set-up writes it"
        if self._plug_in.result_event not in text:
            return Verdict(f"{differs}; run `{again}`")
        return Verdict(remark=f"but {differs}, and may cover less; `{again}` renews it")

    def _try_hook(self, scripts: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "result")).write_text(LONG_OUTPUT)
            return fault_in_excerpt(hook_reply(scripts, self._plug_in.long_result(file)))

    def _scripts_named(self, options: SetupOptions) -> str:
        """Empty unless the file is ours."""
        text = read_file(self._plug_in.path(options)) or ""
        return named_scripts(text) if _MARK in text else ""
