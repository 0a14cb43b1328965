"""`list`, `forget` and `gc`: looking after the store."""

import time
from typing import Annotated

from ..catalog import STORE, Module, Option, Positional, Request, command
from ..delivery import BadReference, Output, Page, Record, Remark, Store, escape_controls, plural
from ..scopes import Retained, UsageError
from . import Tracker
from ._references import of_this_project, resolve_reference

_COMMAND_WIDTH = 70


class Housekeeping:
    def __init__(self, store: Store) -> None:
        self._store = store

    @command(read_only=True)
    def list(self, request: Request, all_: Annotated[bool, Option("List every project's")] = False) -> Output:
        """List this project's stored output, the newest first."""
        records = self._store.records(request.scope)
        chosen = records if all_ else of_this_project(records, request)
        page = Page(request.budget)
        if not chosen:
            elsewhere = f" for this project; `offcut list --all` shows {len(records)} more" if records else ""
            page.remark(Remark(f"nothing is stored{elsewhere}"))
            return page.output()
        rows = "".join(_row(record, page, with_folder=all_) for record in chosen[: request.budget.tokens])
        shown = page.passage(rows)
        if len(chosen) > request.budget.tokens or not request.budget.passes(shown.text, "", 0):
            # Storing the rest of a listing would make every listing longer.
            shown = page.beginning(rows, page.reserve(_older(len(chosen))))
            page.remark(_older(len(chosen) - shown.text.count("\n")))
        page.write(shown)
        return page.output()

    @command
    def forget(
        self,
        request: Request,
        references: Annotated[tuple[str, ...], Positional("The records to delete", metavar="REF")] = (),
        all_: Annotated[bool, Option("Delete every record, and the snapshots of --track")] = False,
    ) -> Output:
        """Delete stored output, which may hold secrets."""
        if (references and all_) or not (references or all_) or "" in references:
            raise UsageError("forget: give references, or --all; see `offcut forget --help`")
        count, errors = 0, ""
        for word in references or [None]:
            try:
                count += self._store.forget(request.scope, word and resolve_reference(word, self._store, request))
            except BadReference as error:  # The others may hold secrets too, so they still go.
                errors += f"offcut: {error}\n"
        if all_ and request.scope == Retained.user():  # Snapshots belong to a tree, not to any one scope.
            Tracker.forget_all(self._store)
        report = f"deleted {plural(count, 'record')}\n"
        return Output(report if count else "", errors, 1, "reference") if errors else Output(report)

    @command
    def gc(self, request: Request) -> str:
        """Remove what has expired or is over the store's limit; this also happens by itself."""
        records, freed, kept = self._store.collect(request.scope)
        return f"removed {plural(records, 'record')} ({_size(freed)}); {_size(kept)} kept\n"


def _older(count: int) -> Remark:
    return Remark(f"{count} older records not shown; raise --max-tokens", label=f"{count} older")


def _row(record: Record, page: Page, with_folder: bool) -> str:
    state = record.state
    if state == "sealed":
        state = "done" if record.exit_code is None else f"exit {record.exit_code}"
        state = "change" if record.change_selection else state
    made_by = escape_controls(" ".join(page.passage(record.command).text.split()))  # Filtered before it is cut.
    if len(made_by) > _COMMAND_WIDTH:
        made_by = made_by[: _COMMAND_WIDTH - 3] + "..."
    when = time.strftime("%m-%d %H:%M", time.localtime(record.created))
    folder = f"  (in {escape_controls(record.cwd)})" if with_folder else ""
    return f"{record.reference}  {when}  {state:<11} {_size(record.size):>8}  {made_by}{folder}\n"


def _size(count: float) -> str:
    if count < 1000:
        return f"{count:.0f} B"
    for unit in ("kB", "MB"):
        if (count := count / 1000) < 1000:
            return f"{count:.1f} {unit}"
    return f"{count / 1000:.1f} GB"


MODULE = Module(
    "records",
    service=Housekeeping,
    requires=[STORE],
    commands=[Housekeeping.list, Housekeeping.forget, Housekeeping.gc],
)
