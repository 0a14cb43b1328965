"""The verbs of `changes`."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ...catalog import STORE, Definition, Module, Needs, Request, Spec
from ...delivery import BadReference, OmittedOutput, Output, Record, Store, escape_controls
from ...scopes import OffcutError, UsageError
from .._arguments import Parser, split_at_dashes
from .._project import project_of
from .change import Change, one_line, render_selection
from .contents import Contents
from .entries import Entry
from .journal import interruptions, run_with_note
from .plans import plan_diff, plan_report
from .replay import Replay
from .snapshots import Snapshots
from .transaction import Transaction

_USAGE = """\
[list | show ID [PATH...] [--stat] | revert ID [PATH...] [--dry-run] | apply ID [PATH...] [--dry-run]]
ID is the reference in the notice of an `offcut run --track`.
revert undoes that run and apply does it again. Both keep later edits, and change nothing if any conflicts.
revert leaves and names a file that may hold what no snapshot has. What it does remove, apply brings back."""

_PARSER = Parser("changes")
_PARSER.add_argument("verb", nargs="?", default="list", choices=["list", "show", "revert", "apply"])
_PARSER.add_argument("words", nargs="*")
_PARSER.add_argument("--stat", action="store_true")
_PARSER.add_argument("--dry-run", action="store_true")


class Changes:
    def __init__(self, store: Store) -> None:
        self._store = store

    def run(self, request: Request) -> Output:
        words, literal = split_at_dashes(request.args)
        options = _PARSER.parse_intermixed(words)
        verb: str = options.verb
        if (options.stat and verb != "show") or (options.dry_run and verb in ("list", "show")):
            _PARSER.error("--stat goes with show, and --dry-run with revert and apply")
        if (verb == "list") == bool(options.words):
            _PARSER.error("list takes nothing; show, revert and apply take an ID")
        if verb == "list":
            return self._list(request)
        record = self._tracked(self._store.open(request.scope, options.words[0]), request)
        if record is None:
            raise OffcutError(f"changes: {options.words[0]} is not a tracked change; `offcut changes list` shows those")
        change = self._narrowed(
            Change.from_selection(record.change_selection), [*options.words[1:], *(literal or ())], request
        )
        if verb != "show":
            return self._replay(change, record.reference, verb, options.dry_run, request)
        diff = (change := change._replace(stat=options.stat)).render(self._store)
        return plan_diff(diff, change.selection(diff), self._interruptions(change.tree, request), request.budget)

    def resolve(self, selection: str) -> OmittedOutput:
        return render_selection(self._store, selection)

    def _tracked(self, record: Record, request: Request) -> Record | None:
        """The slot that holds a run's change. It is the last, after the run's own output if that was stored."""
        if record.module != "run":
            return None
        last = self._store.open(request.scope, f"{record.reference.partition('.')[0]}.{record.slots - 1}")
        return last if last.change_selection else None

    def _list(self, request: Request) -> Output:
        rows, here = "", str(project_of(request.cwd))
        for record in self._store.records(request.scope):
            with contextlib.suppress(BadReference):
                if (slot := self._tracked(record, request)) and Change.from_selection(
                    slot.change_selection
                ).tree == here:
                    when = time.strftime("%m-%d %H:%M", time.localtime(record.created))
                    rows += f"{slot.reference}  {when}  {escape_controls(' '.join(record.command.split()))[:100]}\n"
        if not rows:
            return Output(stderr="[offcut] no changes are recorded for this tree; see `offcut run --track`\n")
        return Output(rows, self._interruptions(here, request))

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

    def _replay(self, change: Change, reference: str, verb: str, dry_run: bool, request: Request) -> Output:
        entries, unseen = change.findings(self._store)
        if verb == "revert":
            entries = [entry._replace(before=entry.after, after=entry.before) for entry in entries]
        else:  # What apply discards, the run discarded too, so where the new content came from does not matter.
            entries = [Entry(entry.path, entry.before, entry.after) for entry in entries]
        snapshots = Snapshots(self._store, Path(change.tree))
        if not snapshots.tree.is_dir() or snapshots.tree.resolve() != snapshots.tree:
            raise OffcutError(f"changes: {change.tree} is no longer there; nothing was changed")
        with snapshots.locked(), tempfile.TemporaryDirectory() as scratch:
            contents = Contents(snapshots.folder, Path(scratch))
            replay = Replay(snapshots.tree, entries, change.covers, contents)
            if not replay.conflicts and not dry_run:
                transaction = Transaction(snapshots.tree, replay.steps.values(), contents)
                # Having asked, we are waited for from here on.
                request.cancellation.raise_if_stopped("changes: timed out; nothing was changed")
                run_with_note(transaction, snapshots, change, verb, reference)
        if replay.conflicts:
            lines = [f"cannot {verb}, so nothing was changed; name paths to {verb} only those:"]
            lines += [f"conflict in {path}: {why}" for path, why in replay.conflicts.items()]
        else:
            done = f"would {verb}" if dry_run else {"revert": "reverted", "apply": "applied"}[verb]
            left = {path: why for path, why in (unseen | replay.left).items() if change.covers(path)}
            lines = _account(done, change, entries, replay, left)
        warning = self._interruptions(change.tree, request)
        return plan_report("".join(map(one_line, lines)), int(bool(replay.conflicts)), warning, request.budget)


def _account(done: str, change: Change, entries: Sequence[Entry], replay: Replay, left: dict[str, str]) -> list[str]:
    """What was left comes first, since a long report is cut."""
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


MODULE = Module(
    "changes",
    service=Changes,
    requires=[STORE],
    resolve_selection=Changes.resolve,
    commands=[
        Definition(
            Spec("changes", "Review, undo or redo what a `run --track` changed in the working tree"),
            Changes.run,
            usage=_USAGE,
            needs=Needs.SHELL | Needs.FILES,
            host_options=True,
        )
    ],
)
