"""`list`, `forget` and `gc`: looking after the store."""

import itertools
from typing import Annotated

import attrs

from ..catalog import STORE, Module, Option, Positional, Request, command
from ..delivery import BadReference, Output, Page, Remark, Store, StoreError, plural
from ..scopes import Retained, UsageError
from . import Tracker
from ._listing import listing, size_of
from ._references import in_this_project, resolve_reference

_SECONDS_AFTER_A_FAILURE = 0.2
"""An archive that has failed once does not get its full time for each further reference."""


class Housekeeping:
    def __init__(self, store: Store) -> None:
        self._store = store

    @command(read_only=True)
    def list(self, request: Request, all_: Annotated[bool, Option("List every project's")] = False) -> Output:
        """List this project's stored output, the newest first, with how much of each was shown."""
        try:
            return _listed(self._store, request, all_)
        except StoreError as error:
            if self._store.archive is None:
                raise
            warning = Remark(f"only local records are shown; {error}", label="only local")
            return _listed(self._store.local, request, all_, warning)

    @command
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

    @command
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
        return f"removed {plural(records, 'record')} ({size_of(freed)}); {size_of(kept)} kept\n"

    def _require_an_archive(self, every_worker: bool) -> None:
        if every_worker and self._store.archive is None:
            raise UsageError(
                "--every-worker needs the workers' archive, and OFFCUT_ARCHIVE is not set; nothing was deleted"
            )


def _listed(store: Store, request: Request, all_: bool, *warnings: Remark) -> Output:
    records = store.latest(request.scope) if all_ else store.latest(request.scope, in_this_project(request))
    page, is_cheap_to_count = Page(request.budget), store.archive is None
    if newest := next(records, None):
        return listing(itertools.chain([newest], records), page, warnings, with_folder=all_, counts=is_cheap_to_count)
    elsewhere = ""
    if not all_ and not is_cheap_to_count:
        elsewhere = " for this project; `offcut list --all` shows every project's"
    elif not all_ and (others := len(store.records(request.scope))):
        elsewhere = f" for this project; `offcut list --all` shows {others} more"
    page.remark(Remark(f"nothing is stored{elsewhere}"), *warnings)
    return attrs.evolve(page.output(), data={"records": []})


MODULE = Module(
    "records",
    service=Housekeeping,
    requires=[STORE],
    commands=[Housekeeping.list, Housekeeping.forget, Housekeeping.gc],
)
