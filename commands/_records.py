"""`list`, `forget` and `gc`: looking after the store."""

import itertools
import re
import time
from collections.abc import Iterator, Sequence
from typing import Annotated

import orjson

from .._base.errors import UsageError
from .._base.frozen import evolve
from .._base.text import escape_controls, plural
from ..catalog._functions import command
from ..catalog._module import STORE, Module
from ..catalog._parameters import Option, Positional
from ..catalog._request import Request
from ..delivery._pages.notice import Remark
from ..delivery._pages.page import Page, Passage
from ..delivery._store.backend import StoreError
from ..delivery._store.record import Record
from ..delivery._stores import Store
from ..delivery._values.output import BadReference, Output
from ..scopes._retained import Retained
from ._changes.tracker import Tracker
from ._references import in_this_project, resolve_reference

_COMMAND_WIDTH = 70
_CUT_WORD = r"\S*(?=\.\.\. #[0-9a-f]{8}\Z)"
"""The store keeps only the beginning of a long command, and a line filter cannot judge a part of a word."""

_SECONDS_AFTER_A_FAILURE = 0.2
"""An archive that has failed once does not get its full time for each further reference."""


class Housekeeping:
    def __init__(self, store: Store) -> None:
        self._store = store

    @command(read_only=True, accounting="none")
    def list(self, request: Request, all_: Annotated[bool, Option("List every project's")] = False) -> Output:
        """List this project's stored output, the newest first, with how much of each was shown."""
        try:
            return _list_records(self._store, request, all_)
        except StoreError as error:
            if self._store.archive is None:
                raise
            warning = Remark(f"only local records are shown; {error}", label="only local")
            return _list_records(self._store.local, request, all_, warning)

    @command(accounting="none")
    def forget(
        self,
        request: Request,
        references: Annotated[tuple[str, ...], Positional("The records to delete", metavar="REF")] = (),
        all_: Annotated[bool, Option("Delete every record, the snapshots of --track and the account")] = False,
        every_worker: Annotated[bool, Option("With --all and an archive, delete every worker's records")] = False,
    ) -> Output:
        """Delete stored output, which may hold secrets."""
        if (references and all_) or not (references or all_) or "" in references:
            raise UsageError("forget: give references, or --all; see `offcut forget --help`")
        if every_worker and not all_:
            raise UsageError("forget: --every-worker goes with --all; a reference is always deleted for every worker")
        self._require_an_archive(every_worker)
        store, count, errors, failure_class = self._store, 0, "", ""
        for word in references or [None]:
            try:
                count += store.forget(
                    request.scope, word and resolve_reference(word, store, request), every_worker=every_worker
                )
            except (BadReference, StoreError) as error:  # The others may hold secrets too, so they still go.
                errors += f"offcut: {error}\n"
                failure_class = error.failure_class
                if isinstance(error, StoreError) and store.archive is not None:
                    store = store.with_archive(store.archive, _SECONDS_AFTER_A_FAILURE)
        if all_ and request.scope == Retained.user():  # Snapshots belong to a tree, not to any one scope.
            Tracker.forget_all(self._store)
        others = "; other workers keep theirs, unless you add --every-worker"
        is_partial = all_ and store.archive is not None and not every_worker
        report = f"deleted {plural(count, 'record')}{others if is_partial else ''}\n"
        return Output(report if count else "", errors, 1, failure_class) if errors else Output(report)

    @command(accounting="none")
    def gc(
        self,
        request: Request,
        every_worker: Annotated[
            bool, Option("With an archive, apply this age limit to every worker's records")
        ] = False,
    ) -> str:
        """Remove what has expired or is over the store's limit; this also happens by itself."""
        self._require_an_archive(every_worker)
        records, freed, kept = self._store.collect(request.scope, every_worker=every_worker)
        return f"removed {plural(records, 'record')} ({_human_size(freed)}); {_human_size(kept)} kept\n"

    def _require_an_archive(self, every_worker: bool) -> None:
        if every_worker and self._store.archive is None:
            raise UsageError(
                "--every-worker needs the workers' archive, and OFFCUT_ARCHIVE is not set; nothing was deleted"
            )


def _list_records(store: Store, request: Request, all_: bool, *warnings: Remark) -> Output:
    records = store.latest(request.scope) if all_ else store.latest(request.scope, in_this_project(request))
    page, is_cheap_to_count = Page(request.budget), store.archive is None
    if newest := next(records, None):
        return _listing(itertools.chain([newest], records), page, warnings, with_folder=all_, counts=is_cheap_to_count)
    elsewhere = ""
    if not all_ and not is_cheap_to_count:
        elsewhere = " for this project; `offcut list --all` shows every project's"
    elif not all_ and (others := len(store.records(request.scope))):
        elsewhere = f" for this project; `offcut list --all` shows {others} more"
    page.remark(Remark(f"nothing is stored{elsewhere}"), *warnings)
    return evolve(page.output(), data={"records": []})


def _listing(
    records: Iterator[Record], page: Page, warnings: Sequence[Remark], with_folder: bool, counts: bool
) -> Output:
    """The rows of as many records as fit. The rest is not stored, since that would make every listing longer.

    Only with `counts` does it say how many are left out, since that means opening them all.
    """
    budget = page.budget
    rows: list[str] = []
    members: list[dict[str, object]] = []
    costs: list[float] = []
    for record in records:
        command = page.passage(re.sub(_CUT_WORD, "", record.command)).text  # Filtered before it is cut.
        rows.append(page.passage(_row(record, command, with_folder)).text)
        members.append(_as_data(record, command))
        as_json = orjson.dumps({"records": members[-1:]}).decode() if budget.channel.carries_data else ""
        costs.append(budget.cost(rows[-1]) + budget.cost(as_json) + (costs[-1] if costs else 0))
        if costs[-1] > budget.tokens:
            break
    count = total = len(rows) + len(list(itertools.islice(records, None if counts else 1)))
    is_whole = (
        not warnings
        and len(rows) == total
        and (costs[-1] <= budget.room() if budget.channel.carries_data else budget.passes("".join(rows), "", 0))
    )
    if not is_whole:
        room = page.reserve(*warnings, _older(total))
        count = len(list(itertools.takewhile(lambda cost: cost <= room, costs)))
        page.remark(*warnings, *([_older(total - count if counts else 0)] if count < total else []))
    page.write(Passage("".join(rows[:count])))
    return evolve(page.output(), data={"records": members[:count]})


def _older(count: int) -> Remark:
    """A `count` of 0 stands for an unknown number."""
    older = f"{count} older" if count else "older"
    return Remark(f"{older} records not shown; raise --max-tokens", label=older)


def _row(record: Record, command: str, with_folder: bool) -> str:
    state = record.state
    if state == "sealed":
        state = "done" if record.exit_code is None else f"exit {record.exit_code}"
        state = "change" if record.change_selection else state
    made_by = escape_controls(" ".join(command.split()))
    if len(made_by) > _COMMAND_WIDTH:
        made_by = made_by[: _COMMAND_WIDTH - 3] + "..."
    when = time.strftime("%m-%d %H:%M", time.localtime(record.created))
    shown = "-" if (size := _shown_bytes(record)) is None else _human_size(size)
    sizes = f"{shown:>8} shown {_human_size(record.size):>8} stored"
    folder = f"  (in {escape_controls(record.cwd)})" if with_folder else ""
    return f"{record.reference}  {when}  {state:<11} {sizes}  {made_by}{folder}\n"


def _as_data(record: Record, command: str) -> dict[str, object]:
    return {
        "id": record.reference,
        "command": command,
        "cwd": record.cwd,
        "created": int(record.created),
        "state": record.state,
        "exitCode": record.exit_code,
        "shownBytes": _shown_bytes(record),
        "storedBytes": record.size,
    }


def _human_size(count: float) -> str:
    if count < 1000:
        return f"{count:.0f} B"
    for unit in ("kB", "MB"):
        if (count := count / 1000) < 1000:
            return f"{count:.1f} {unit}"
    return f"{count / 1000:.1f} GB"


def _shown_bytes(record: Record) -> int | None:
    return None if record.answer is None else sum(len(data) for _, data in record.answer)


MODULE = Module(
    "records",
    service=Housekeeping,
    requires=[STORE],
    commands=[Housekeeping.list, Housekeeping.forget, Housekeeping.gc],
)
