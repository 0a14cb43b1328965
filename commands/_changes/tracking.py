"""`run --track`: a snapshot before the run, one after it, and a remark on the difference."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from pathlib import Path

from ...delivery import KnownSecrets, Remark, Store, plural
from ...scopes import OffcutError
from .._project import project_of
from .change import Change, one_line
from .compare import compare
from .disk import BUSY, SECOND, still_changing
from .entries import Findings, folders_above
from .git import ignored_folders
from .losses import Losses, sample_left_out
from .provenance import Provenance
from .snapshots import Snapshot, Snapshots

_BUSY_SECONDS = 0.1
_CLOCK_LAG = SECOND // 50
"""A file system's clock is behind ours by up to one tick of the kernel."""


def start_tracking(store: Store, cwd: Path, secrets: KnownSecrets | None) -> Callable[[], Remark]:
    """Take the first snapshot. The function returned takes the second. A failure of either is only remarked on."""
    try:
        snapshots = Snapshots(store, project_of(cwd))
        with snapshots.locked():
            before = snapshots.take_before()
        samples = sample_left_out(snapshots.tree, before)
    except (OffcutError, OSError) as error:
        return functools.partial(_untracked, error)
    # Whatever the run makes must be born after the snapshot began, by either clock.
    time.sleep(min(_CLOCK_LAG, max(0, before.began + _CLOCK_LAG - time.time_ns())) / SECOND)

    def finish() -> Remark:
        try:
            with snapshots.locked():
                findings = _find(snapshots, before, samples)
                if not findings.entries and not findings.unseen:
                    return Remark("no files changed during this run (ignored files left out)")
                change = Change.record(snapshots, findings, secrets.spellings if secrets else ())
        except (OffcutError, OSError) as error:
            return _untracked(error)
        return Remark(_summary(findings), "changes show {}", selection=change.selection())

    return finish


def _find(snapshots: Snapshots, before: Snapshot, samples: dict[str, bytes]) -> Findings:
    after = snapshots.take_after(before)
    entries, unseen = compare(before, after)
    # A file that was being written as the run began, and still is, is some other process's.
    just_before = before.began - _BUSY_SECONDS * SECOND
    earlier = before.survey.files
    suspects = [e.path for e in entries if e.path in earlier and earlier[e.path].st_ctime_ns > just_before]
    busy = still_changing(snapshots.tree, suspects, _BUSY_SECONDS)
    # git lists no folders, so it is asked about those that no file's entry accounts for.
    implied = folders_above(entry for entry in entries if not entry.is_folder)
    bare = [entry.path for entry in entries if entry.is_folder and entry.path not in implied]
    dropped = busy | ignored_folders(snapshots.tree, snapshots.folder, bare)
    if entries := [entry for entry in entries if entry.path not in dropped]:
        losses = Losses(snapshots.tree, before, after, samples, snapshots.objects)
        entries = list(map(Provenance(snapshots.tree, before, after, losses).examine, entries))
    return Findings(entries, unseen | dict.fromkeys(sorted(busy), BUSY))


def _summary(findings: Findings) -> str:
    files = [entry for entry in findings.entries if not entry.is_folder]
    renamed = {entry.source for entry in files if entry.before is None}
    count = sum(entry.after is not None or entry.path not in renamed for entry in files)
    clauses: list[str] = []
    if findings.entries:
        counted = plural(count, "file") if files else plural(len(findings.entries), "folder")
        clauses.append(f"{counted} changed during this run (ignored files left out)")
    if findings.unseen:
        first, *others = findings.unseen
        name = one_line(first[:60]).rstrip("\n")
        names = f"{name} and {len(others)} more" if others else name
        clauses.append(f"{names} may have changed but could not be tracked")
    return ", and ".join(clauses)


def _untracked(error: Exception) -> Remark:
    return Remark(f"changes were not tracked: {error}")
