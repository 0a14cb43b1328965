"""`changes`: its verbs, and the pages for a patch and for a report."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from ..._base.errors import OffcutError, UsageError
from ..._base.project import project_of
from ..._base.text import escape_controls
from ...catalog._functions import command_group
from ...catalog._module import STORE, Module, Needs
from ...catalog._parameters import Option, Positional
from ...catalog._request import Request
from ...delivery._pages.notice import Remark
from ...delivery._pages.page import Page, Passage
from ...delivery._store.record import Record
from ...delivery._stores import Store
from ...delivery._values.budget import Budget
from ...delivery._values.output import BadReference, OmittedOutput, Output
from .._references import open_record
from .change import Change, ChangedPath, one_line, render_selection
from .replay import Contents, Replay
from .snapshots import Snapshots
from .transaction import Transaction, interruptions, run_journaled

_DESCRIPTION = """
Review, undo or redo what a `run --track` changed in the working tree.

revert and apply keep later edits, and change nothing if any conflicts.
revert leaves and names a file that may hold what no snapshot has. What it does remove, apply brings back.
"""

_INDEX_SHARE = 0.25
"""The part of a cut patch's page that lists the later files."""

_Id = Annotated[str, Positional("The reference in the notice of a tracked run", metavar="ID")]
_Paths = Annotated[tuple[str, ...], Positional("Only these files and folders", metavar="PATH")]
_DryRun = Annotated[bool, Option("Say what would be done, and do nothing")]


class Changes:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list(self, request: Request) -> Output:
        """List the tracked runs of this tree."""
        page, rows, here = Page(request.budget), "", str(project_of(request.cwd))
        for record in self._store.local.records(request.scope):
            with contextlib.suppress(BadReference):
                reference, change = _change_in(record, self._store.local, request)
                if change and change.tree == here:
                    when = time.strftime("%m-%d %H:%M", time.localtime(record.created))
                    made_by = " ".join(page.passage(record.command).text.split())  # Filtered before it is cut.
                    rows += f"{reference}  {when}  {escape_controls(made_by)[:100]}\n"
        if rows:
            return Output(rows, self._interruptions(here, request))
        page.remark(Remark("no changes are recorded for this tree; see `offcut run --track`"))
        return page.output()

    def show(
        self,
        request: Request,
        reference: _Id,
        paths: _Paths = (),
        stat: Annotated[bool, Option("Give a table of the files in place of the patch")] = False,
    ) -> Output:
        """Show what a run changed, as a patch."""
        _, change = self._find(reference, paths, request)
        change = change._replace(stat=stat)
        diff = change.render(self._store, with_binary_files=request.channel.is_exact)
        request.channel.learn_secrets(lambda: change.secrets(self._store))
        return _diff_page(diff, change.selection(diff), self._interruptions(change.tree, request), request.budget)

    def revert(self, request: Request, reference: _Id, paths: _Paths = (), dry_run: _DryRun = False) -> Output:
        """Undo what a run changed."""
        return self._replay(*self._find(reference, paths, request), "revert", dry_run, request)

    def apply(self, request: Request, reference: _Id, paths: _Paths = (), dry_run: _DryRun = False) -> Output:
        """Make a run's changes again."""
        return self._replay(*self._find(reference, paths, request), "apply", dry_run, request)

    def resolve(self, selection: str) -> OmittedOutput:
        return render_selection(self._store, selection)

    def _find(self, reference: str, paths: Sequence[str], request: Request) -> tuple[str, Change]:
        """The reference of a change's own slot, and the change as far as these paths go."""
        slot, change = _change_in(open_record(reference, self._store, request), self._store, request)
        if change is None:
            raise OffcutError(f"changes: {reference} is not a tracked change; `offcut changes list` shows those")
        return slot, self._narrowed(change, paths, request)

    def _interruptions(self, tree: str, request: Request) -> str:
        return interruptions(Snapshots(self._store, Path(tree)), request.budget.program)

    def _narrowed(self, change: Change, names: Sequence[str], request: Request) -> Change:
        paths = [os.path.relpath(request.cwd.resolve() / name, change.tree) for name in names]
        if not paths:
            return change
        entries, unseen = change.findings(self._store)
        changed = [*(entry.path for entry in entries), *unseen]
        for name, path in zip(names, paths, strict=True):
            if not any(Path(each).is_relative_to(path) for each in changed):
                raise UsageError(
                    f"changes: the run changed nothing at {name}; `changes show ID --stat` lists its files"
                )
        return change._replace(paths=tuple(paths))

    def _replay(self, reference: str, change: Change, verb: str, dry_run: bool, request: Request) -> Output:
        entries, unseen = change.findings(self._store)
        if verb == "revert":
            entries = [entry._replace(before=entry.after, after=entry.before) for entry in entries]
        else:  # What apply discards, the run discarded too, so where the new content came from does not matter.
            entries = [ChangedPath(entry.path, entry.before, entry.after) for entry in entries]
        snapshots = Snapshots(self._store, Path(change.tree))
        if not snapshots.tree.is_dir() or snapshots.tree.resolve() != snapshots.tree:
            raise OffcutError(f"changes: {change.tree} is no longer there; nothing was changed")
        with snapshots.locked(), tempfile.TemporaryDirectory() as scratch:
            contents = Contents(snapshots.folder, Path(scratch))
            replay = Replay(snapshots.tree, entries, change.covers, contents)
            if not replay.conflicts and not dry_run:
                transaction = Transaction(snapshots.tree, replay.steps.values(), contents)
                self._sync(reference, change, snapshots)
                # After this check, the host waits for us even if the call is cancelled.
                request.cancellation.raise_if_stopped("changes: timed out; nothing was changed")
                run_journaled(transaction, snapshots, change, verb, reference)
        if replay.conflicts:
            lines = [f"cannot {verb}, so nothing was changed; name paths to {verb} only those:"]
            lines += [f"conflict in {path}: {why}" for path, why in replay.conflicts.items()]
        else:
            done = f"would {verb}" if dry_run else {"revert": "reverted", "apply": "applied"}[verb]
            left = {path: why for path, why in (unseen | replay.left).items() if change.covers(path)}
            lines = _report_lines(done, change, entries, replay, left)
        warning = self._interruptions(change.tree, request)
        return _report_page("".join(map(one_line, lines)), int(bool(replay.conflicts)), warning, request.budget)

    def _sync(self, reference: str, change: Change, snapshots: Snapshots) -> None:
        """A replay may remove the last other copy of a file. Only the snapshot and its record can bring that back."""
        try:
            snapshots.objects.sync(change.object_names(self._store))
            self._store.roots.sync(reference)
        except OSError as error:
            raise OffcutError(f"changes: cannot sync the snapshot: {error.strerror}; nothing was changed") from None


def _change_in(record: Record, store: Store, request: Request) -> tuple[str, Change | None]:
    """The reference of a record's last slot, and the change in it if the record is a tracked run's."""
    if record.slots > 1:
        record = store.open(request.scope, f"{record.reference.partition('.')[0]}.{record.slots - 1}")
    if not Change.is_selection(record.change_selection):
        return record.reference, None
    change = Change.from_selection(record.change_selection)
    # A long `show` stores a selection too, with the digest of what it has shown.
    is_shown = change.digest and record.command.startswith("changes ")
    return record.reference, None if is_shown else change


def _report_lines(
    done: str, change: Change, entries: Sequence[ChangedPath], replay: Replay, left: dict[str, str]
) -> list[str]:
    """The paths that were left alone come first, since a long report is cut."""
    files = {entry.path for entry in entries if not entry.is_folder and change.covers(entry.path)}
    changed = files & replay.steps.keys()
    heading = f"{done} {len(changed)} of {len(files)} files in {change.tree}"
    if already := files - changed - left.keys():
        heading += f"; {len(already)} needed no change"
    if left:
        heading += f"; left {len(left)} untouched"
    return [
        heading,
        *(f"left {path}: {why}" for path, why in sorted(left.items())),
        *(replay.steps[path].describe() for path in sorted(replay.steps)),
    ]


def _diff_page(diff: str, selection: str, warning: str, budget: Budget) -> Output:
    """The beginning of the patch, then the line at which each later file starts."""
    if _passes(diff, warning, 0, budget):
        return Output(diff, warning)
    page, room = _page_with_warning(diff, warning, budget)
    body = page.beginning(diff, room * (1 - _INDEX_SHARE))
    later = list(enumerate(diff.split("\n"), 1))[body.text.count("\n") :]
    files = "".join(f"[line {n}: {line.rpartition(' b/')[2]}]\n" for n, line in later if line.startswith("diff --git "))
    body = body if files else page.beginning(diff, room)
    page.write(body)
    page.write(page.beginning(files, room - budget.cost(body.text)))
    page.remark(_more(body, diff)._replace(selection=selection))
    return page.output()


def _report_page(report: str, exit_code: int, warning: str, budget: Budget) -> Output:
    if _passes(report, warning, exit_code, budget):
        return Output(report, warning, exit_code)
    page, room = _page_with_warning(report, warning, budget)
    body = page.beginning(report, room)
    page.write(body)
    page.remark(_more(body, report)._replace(payload=OmittedOutput(report, stdout_kind="rows")))

    def whole(error: Exception) -> Output:
        """The tree has been changed, and the reader must learn how, budget or no budget."""
        return Output(report, f"{warning}[offcut] the report is shown whole; {error}\n", exit_code)

    return page.output(exit_code, if_unstored=whole)


def _passes(text: str, warning: str, exit_code: int, budget: Budget) -> bool:
    filtered = budget.channel.filtered
    return budget.passes(filtered(text), filtered(warning), exit_code)


def _page_with_warning(text: str, warning: str, budget: Budget) -> tuple[Page, float]:
    """A page with the warning on it, and the room that is left for rows of `text`."""
    page = Page(budget)
    fits = budget.cost(warning) <= budget.tokens / 4
    page.write(warning if fits else "[offcut] interrupted: see `changes list`\n", "stderr")
    return page, page.reserve(_more(Passage(text), text)._replace(payload=OmittedOutput())) - 2


def _more(body: Passage, text: str) -> Remark:
    shown, total = body.text.count("\n"), text.count("\n")
    flags = f"--lines {min(shown + 1, total)}-{total}" if total else ""
    return Remark(f"the first {shown} of {total} lines; more", f"read {{}} {flags}".strip(), label="more")


_VERBS = {"list": Changes.list, "show": Changes.show, "revert": Changes.revert, "apply": Changes.apply}

MODULE = Module(
    "changes",
    service=Changes,
    requires=[STORE],
    resolve_selection=Changes.resolve,
    commands=[command_group("changes", _DESCRIPTION, _VERBS, default="list", needs=Needs.SHELL | Needs.FILES)],
)
