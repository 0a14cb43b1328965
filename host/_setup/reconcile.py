"""The edits that lead from what a set-up has added so far to what it is to consist of now. For `--remove`, nothing.

Only what the ledger or the traces show to be ours is ever changed or taken out.
"""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import cattrs

from .._settings.current import CACHE_FILE
from .edits import Edit, read_file, real_path
from .guidance import with_guidance
from .own_file import own_path, what_changed, with_file_reads, with_masking, without_file_reads, without_masking
from .parts import Additions, SetupOptions, Traces, is_customised, is_our_server, scripts_of, scripts_root
from .settings import ClientSettings, KeyPath, LeftAlone


@attrs.define
class _Ledger:
    """The record of what one set-up has added, by which `--remove` tells that from what is the user's."""

    scripts: list[str] = attrs.Factory(list[str])
    keys: list[tuple[tuple[str, ...], Any]] = attrs.Factory(list[tuple[tuple[str, ...], Any]])
    """Each key of the settings, with the value that it was given. A server's has only its command."""
    tables: list[tuple[str, ...]] = attrs.Factory(list[tuple[str, ...]])
    """Those that were made to hold the keys."""
    instructions: list[str] = attrs.Factory(list[str])
    """The files that hold our guidance."""
    created: list[str] = attrs.Factory(list[str])
    """The user's files and folders that were not there before."""
    own_file: str = ""
    """Offcut's own settings file at this set-up's level."""
    has_budget: bool = False
    """Whether it needs the rule for plain file reads in that file."""
    found_masking: bool = False
    """Whether that file had set-up's line for masking before any set-up here, as from a colleague's commit."""

    def text(self) -> str:
        return json.dumps(attrs.asdict(self)) + "\n"


class Reconciliation:
    """Writes nothing until `apply`. Raises `OffcutError`."""

    def __init__(
        self, client: str, settings: ClientSettings, wanted: Additions, traces: Traces, options: SetupOptions
    ) -> None:
        self.notes: list[str] = []
        self.has_rule = False
        """Whether the rule for plain file reads will be in place."""
        self._settings = settings
        self._wanted = wanted
        self._traces = traces
        path = _ledger_path(client, settings.path)
        self._others = _other_ledgers(path)
        self._old = _with_traces(_read_ledger(path), traces, settings)
        self._new = _Ledger(list(map(str, wanted.scripts)), instructions=list(map(str, wanted.guidance)))
        self._created = {each for ledger in (self._old, *self._others) for each in ledger.created}
        scripts = [Edit(each, read_file(each), *script, is_script=True) for each, script in wanted.scripts.items()]
        users_files = [self._edit_settings(), *self._edit_instructions(), *self._edit_plug_ins()]
        users_files += [*self._edit_own_file(options), *(traces if options.remove else wanted).other_edits]
        self._note_creations([*(edit.path for edit in (*scripts, *users_files) if edit.after is not None), path])
        has_additions = bool(wanted.keys or wanted.plug_ins)
        ledger = Edit(path, read_file(path), self._new.text() if has_additions else None, "the list for --remove")
        # Settings must never name a script that is not there, nor hold what no ledger knows of.
        order = [*scripts, ledger, *users_files] if has_additions else [*users_files, ledger]
        self.edits = [edit for edit in (*order, *self._delete_scripts()) if edit.after != edit.before]

    def apply(self) -> None:
        for edit in self.edits:
            edit.apply()
        with contextlib.suppress(OSError):  # It would keep the scripts' folder from going with the last of them.
            (scripts_root() / CACHE_FILE).unlink()
        deleted = [real_path(edit.path) for edit in self.edits if edit.after is None]
        for folder in sorted({folder for path in deleted for folder in path.parents}, reverse=True):
            if str(folder) in self._created or folder.is_relative_to(real_path(scripts_root())):
                with contextlib.suppress(OSError):
                    folder.rmdir()

    def _edit_settings(self) -> Edit:
        settings, wanted = self._settings, self._wanted.keys
        ours = list(dict.fromkeys(key for key, value in self._old.keys if _is_unchanged(settings, key, value)))
        for key in reversed(ours):
            if key in wanted:
                continue
            if is_our_server(settings.get(key)) and is_customised(settings.get(key)):
                self.notes.append(f"{'.'.join(key)} in {settings.path} has settings of your own, and stays.")
            else:
                settings.remove(key)
        tables = list(self._old.tables)
        for key, value in wanted.items():
            if key in ours or not settings.has(key):
                tables += [key[:depth] for depth in range(len(key)) if not settings.has(key[:depth])]
                settings.set(key, value)
                self._new.keys.append((key, {"command": value["command"]} if is_our_server(value) else value))
            elif settings.get(key) != value:
                self.notes.append(f"{'.'.join(key)} in {settings.path} is your own, and stays as it is.")
        hooks = list(dict.fromkeys([*self._wanted.hooks, *self._traces.hooks]))
        for key in hooks:
            tables += [key[:depth] for depth in range(len(key) + 1) if not settings.has(key[:depth])]
            self.notes += filter(None, [_reconcile_hook(settings, key, self._wanted.hooks.get(key))])
        for table in sorted(set(tables), key=len, reverse=True):
            if settings.get(table) in ({}, []):
                settings.remove(table)
        self._new.tables = sorted({table for table in tables if settings.has(table)})
        changed = dict.fromkeys(".".join(key[:2]) for key in (*wanted, *ours, *hooks))
        return self._edit_users_file(settings.path, settings.original, settings.text, ", ".join(changed))

    def _edit_instructions(self) -> Iterator[Edit]:
        shared = {real_path(Path(path)) for ledger in self._others for path in ledger.instructions}
        stale = {real_path(Path(path)): Path(path) for path in self._old.instructions}
        taken = shared | set(map(real_path, self._wanted.guidance))
        bodies = {path: "" for real, path in stale.items() if real not in taken} | dict(self._wanted.guidance)
        for path, body in bodies.items():
            if real_path(path) == real_path(self._settings.path):
                raise LeftAlone(path, "it names itself as the file of instructions")
            before = read_file(path)
            try:
                yield self._edit_users_file(path, before, with_guidance(before or "", body), "guidance for the model")
            except ValueError as error:
                raise LeftAlone(path, error) from None

    def _edit_plug_ins(self) -> Iterator[Edit]:
        for path in dict.fromkeys([*self._wanted.plug_ins, *self._traces.plug_ins]):
            text, what = self._wanted.plug_ins.get(path, (None, "a file of ours"))
            yield Edit(path, read_file(path), text, what)

    def _edit_own_file(self, options: SetupOptions) -> Iterator[Edit]:
        """Masking stays until the last set-up of its level goes, so that setting up again never turns it off."""
        path = own_path(options)
        sharers = [ledger for ledger in self._others if ledger.own_file == str(path)]
        self._new.own_file, self._new.has_budget = str(path), bool(options.max_tokens) and not options.remove
        if not os.path.isfile(path) and (options.remove or not (options.mask_secrets or options.max_tokens)):
            return
        before = read_file(path)
        text = before or ""
        earlier = [ledger for ledger in (self._old, *sharers) if ledger.own_file]
        self._new.found_masking = (
            any(ledger.found_masking for ledger in earlier) if earlier else without_masking(text) != text
        )
        if options.mask_secrets and not options.remove:
            text = with_masking(text, path)
        if self._new.has_budget:
            try:
                text, self.has_rule = with_file_reads(text, path), True
            except LeftAlone as error:
                self.notes.append(f"Warning: there is no rule for plain file reads, since {error}.")
        elif self._old.has_budget and not any(ledger.has_budget for ledger in sharers):
            text = without_file_reads(text, path)
        if options.remove and not self._new.found_masking and not sharers:
            text = without_masking(text)
        yield self._edit_users_file(path, before, text, what_changed(before or "", text))

    def _edit_users_file(self, path: Path, before: str | None, after: str, what: str) -> Edit:
        is_ours = before is None or (after != before and str(real_path(path)) in self._created)
        return Edit(path, before, None if is_ours and not after.strip() else after, what)

    def _note_creations(self, paths: list[Path]) -> None:
        places = {place for path in map(real_path, paths) for place in (path, *path.parents)}
        theirs = [place for place in places if not place.is_relative_to(real_path(scripts_root()))]
        self._new.created = sorted(str(place) for place in theirs if str(place) in self._created or not place.exists())

    def _delete_scripts(self) -> Iterator[Edit]:
        kept = {*self._new.scripts, *(script for ledger in self._others for script in ledger.scripts)}
        for path in map(Path, sorted(set(self._old.scripts) - kept)):
            if path.is_relative_to(scripts_root()):
                yield Edit(path, read_file(path), None, "a script of ours", is_script=True)


def _reconcile_hook(settings: ClientSettings, key: KeyPath, wanted: dict[str, Any] | None) -> str:
    """Leave `wanted` as our only entry. Gives a note if the user's own hooks share an entry with ours."""
    [scripts] = scripts_of(wanted) or [None]
    is_there, note = False, ""
    for index, entry in reversed(list(enumerate(settings.items(key)))):
        names = scripts_of(entry)
        if wanted and names == [scripts] and entry.get("matcher") != wanted["matcher"]:
            settings.remove_items(key, index, 1)
            wanted = entry | {"matcher": wanted["matcher"]}
        elif scripts in names:
            is_there = True
        elif names and all(names):
            settings.remove_items(key, index, 1)
        elif any(names):
            note = f"An entry of {'.'.join(key)} in {settings.path} has a hook of your own beside ours, and stays."
    if wanted and not is_there:
        settings.prepend(key, [wanted])
    return note


def _ledger_path(client: str, settings: Path) -> Path:
    return scripts_root() / "setups" / f"{client}-{zlib.crc32(bytes(real_path(settings))):08x}.json"


def _read_ledger(path: Path) -> _Ledger | None:
    with contextlib.suppress(OSError, ValueError, TypeError, cattrs.BaseValidationError):
        return cattrs.Converter().structure(json.loads(path.read_bytes()), _Ledger)
    return None


def _other_ledgers(own: Path) -> list[_Ledger]:
    return [ledger for path in sorted(own.parent.glob("*.json")) if path != own and (ledger := _read_ledger(path))]


def _with_traces(ledger: _Ledger | None, traces: Traces, settings: ClientSettings) -> _Ledger:
    """With no ledger but traces of a set-up, what usually comes with them is taken to be ours as well.

    That guess can cost only a server entry exactly like ours, and tables or files that are empty without our part.
    """
    keys = list(traces.keys)
    if ledger is None:
        ledger = _Ledger()
        if traces.keys or traces.instructions or traces.hooks:
            keys = [*traces.likely_keys, *keys]
            ledger.tables = [key[:depth] for key in (*keys, *traces.hooks) for depth in range(len(key))]
            files = (settings.path, *traces.instructions)
            ledger.created = [str(real_path(path)) for path in files if not path.is_symlink()]
    ledger.keys += [(key, settings.get(key)) for key in keys]
    ledger.scripts += map(str, traces.scripts)
    ledger.instructions += map(str, traces.instructions)
    return ledger


def _is_unchanged(settings: ClientSettings, key: KeyPath, written: Any) -> bool:
    return is_our_server(settings.get(key)) if is_our_server(written) else settings.get(key) == written
