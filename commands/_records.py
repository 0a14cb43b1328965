"""`list`, `forget` and `gc`: looking after the store."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import time
from pathlib import Path

from ..catalog import STORE, Definition, Module, Request, Spec
from ..delivery import BadReference, Output, Record, Store, StoreError, escape_controls, to_bytes
from ..scopes import Retained
from ._arguments import Parser
from ._project import project_of

_COMMAND_WIDTH = 70

_LIST = Parser("list")
_LIST.add_argument("--all", action="store_true")
_FORGET = Parser("forget")
_FORGET.add_argument("references", nargs="*")
_FORGET.add_argument("--all", action="store_true")
_GC = Parser("gc")


class Records:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list(self, request: Request) -> Output:
        everywhere: bool = _LIST.parse(request.args).all
        records = self._store.records(request.scope)
        project = functools.cache(_project)
        here = _project(os.fspath(request.cwd))
        chosen = [record for record in records if everywhere or project(record.cwd or os.sep) == here]
        if not chosen:
            elsewhere = f" for this project; `offcut list --all` shows {len(records)} more" if records else ""
            return Output(stderr=f"[offcut] nothing is stored{elsewhere}\n")
        rows = [_row(record, everywhere) for record in chosen[: request.budget.tokens]]
        if len(rows) == len(chosen) and request.budget.passes("".join(rows), "", 0):
            return Output("".join(rows))
        # Storing the rest of a listing would make every listing longer.
        notice = "[offcut] {} older records not shown; raise --max-tokens\n"
        shown = request.budget.prefix("".join(rows), request.budget.room(notice.format(len(chosen))))
        shown = shown[: shown.rfind("\n") + 1]
        return Output(shown, notice.format(len(chosen) - shown.count("\n")))

    def forget(self, request: Request) -> Output:
        options = _FORGET.parse(request.args)
        if bool(options.references) == options.all or "" in options.references:
            _FORGET.error("give references, or --all")
        count, errors = 0, ""
        for reference in options.references or [None]:
            try:
                count += self._store.forget(request.scope, reference)
            except BadReference as error:  # The others may hold secrets too, so they still go.
                errors += f"offcut: {error}\n"
        if options.all and request.scope == Retained.user():  # Snapshots belong to a tree, not to any one scope.
            with contextlib.suppress(StoreError):
                shutil.rmtree(self._store.folder(request.scope, "snapshots"), ignore_errors=True)
        report = f"deleted {count} record{'s' * (count != 1)}\n" if count or not errors else ""
        return Output(report, errors, int(bool(errors)), "reference" * bool(errors))

    def gc(self, request: Request) -> Output:
        _GC.parse(request.args)
        records, freed, kept = self._store.collect(request.scope)
        return Output(f"removed {records} record{'s' * (records != 1)} ({_size(freed)}); {_size(kept)} kept\n")


def _project(folder: str) -> str:
    """Stray bytes are spelled as records store them, so that the two compare."""
    return to_bytes(str(project_of(Path(folder)))).decode(errors="backslashreplace")


def _row(record: Record, with_folder: bool) -> str:
    state = record.state
    if state == "sealed":
        state = "done" if record.exit_code is None else f"exit {record.exit_code}"
        state = "change" if record.change_selection else state
    command = escape_controls(" ".join(record.command.split()))
    if len(command) > _COMMAND_WIDTH:
        command = command[: _COMMAND_WIDTH - 3] + "..."
    when = time.strftime("%m-%d %H:%M", time.localtime(record.created))
    folder = f"  (in {escape_controls(record.cwd)})" if with_folder else ""
    return f"{record.reference}  {when}  {state:<11} {_size(record.size):>8}  {command}{folder}\n"


def _size(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.{unit != 'B':d}f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"


MODULE = Module(
    "records",
    service=Records,
    requires=[STORE],
    commands=[
        Definition(
            Spec("list", "List this project's stored output, the newest first"),
            Records.list,
            usage="[--all]\n  --all   every project's",
            read_only=True,
            host_options=True,
        ),
        Definition(
            Spec("forget", "Delete stored output, which may hold secrets"),
            Records.forget,
            usage="(REF... | --all)",
            host_options=True,
        ),
        Definition(
            Spec("gc", "Remove what has expired or is over the store's limit; this also happens by itself"),
            Records.gc,
            usage=" ",
            host_options=True,
        ),
    ],
)
