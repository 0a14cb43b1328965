"""`run --track`: a snapshot before the run, one after it, and a remark on the difference.

Each changed path is also examined for where its content came from, so that a revert never deletes an only copy.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ..._base.errors import OffcutError
from ..._base.project import project_of
from ..._base.text import plural
from ...delivery._pages.notice import Remark
from ...delivery._stores import Store
from ...delivery._values.filter import KnownSecrets
from .change import Change, ChangedPath, Findings, folders_above, one_line
from .disk import BUSY, SECOND, Version, birth_time, identity, lstat_or_none, read_part, signature, still_changing
from .git import Objects, ignored_folders
from .snapshots import GITS_OWN, Snapshot, Snapshots, Survey

_BUSY_SECONDS = 0.1
_CLOCK_LAG = SECOND // 50
"""A file system's clock is behind ours by up to one tick of the kernel."""

_SAMPLED_FILES = 200
_SAMPLE_BYTES = 16 << 10
_SEARCHED_BYTES = 1 << 20

_MOVED_IN = "it existed before the run, under another name"


def start_tracking(store: Store, cwd: Path, secrets: KnownSecrets | None) -> Callable[[], Remark]:
    """Take the first snapshot. The function returned takes the second. A failure of either is only remarked on."""
    try:
        snapshots = Snapshots(store, project_of(cwd))
        with snapshots.locked():
            before = snapshots.take_before()
        samples = _sample_left_out(snapshots.tree, before)
    except (OffcutError, OSError) as error:
        return functools.partial(_untracked, error)
    # Whatever the run makes must be born after the snapshot began, by either clock.
    time.sleep(min(_CLOCK_LAG, max(0, before.began + _CLOCK_LAG - time.time_ns())) / SECOND)

    def finish() -> Remark:
        try:
            with snapshots.locked():
                findings = _findings(snapshots, before, samples)
                if not findings.entries and not findings.unseen:
                    return Remark("no files changed during this run (ignored files left out)")
                change = Change.record(snapshots, findings, secrets.spellings if secrets else ())
        except (OffcutError, OSError) as error:
            return _untracked(error)
        return Remark(_summary(findings), "changes show {}", selection=change.selection())

    return finish


def _findings(snapshots: Snapshots, before: Snapshot, samples: dict[str, bytes]) -> Findings:
    after = snapshots.take_after(before)
    entries, unseen = _compare(before, after)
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
        losses = _Losses(snapshots.tree, before, after, samples, snapshots.objects)
        entries = list(map(_Provenance(snapshots.tree, before, after, losses).examine, entries))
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


def _compare(before: Snapshot, after: Snapshot) -> Findings:
    """A path gets an entry only if both snapshots know what was there, or know that nothing was."""
    entries = [*_folder_entries(before.survey, after.survey)]
    unseen: dict[str, str] = {}
    for path in after.touched:
        old, new = _version(before, path), _version(after, path)
        if old != new and not before.survey.hides(path) and not after.survey.hides(path):
            entries.append(ChangedPath(path, old, new))
    for path, reason in (before.survey.reasons | after.survey.reasons).items():
        is_newly_visible = path in after.survey.reasons and path not in before.survey.reasons
        if reason == BUSY or is_newly_visible or not _is_surely_unchanged(path, before.survey, after.survey):
            unseen[path] = reason
    if before.is_repository != after.is_repository:
        unseen[".git"] = GITS_OWN
    return Findings(sorted(entries, key=lambda entry: entry.path), dict(sorted(unseen.items())))


def _version(snapshot: Snapshot, path: str) -> Version | None:
    found = snapshot.survey.files.get(path)
    return Version.of(found, snapshot.blobs[path]) if found else None


def _folder_entries(before: Survey, after: Survey) -> Iterator[ChangedPath]:
    for path in before.folders.keys() | after.folders.keys():
        old, new = _folder_version(before, path), _folder_version(after, path)
        if old != new and not before.is_in_unopened_folder(path) and not after.is_in_unopened_folder(path):
            yield ChangedPath(f"{path}/", old, new)


def _folder_version(survey: Survey, path: str) -> Version | None:
    found = survey.folders.get(path) or survey.left_out.get(path)
    return Version.of(found) if found and stat.S_ISDIR(found.st_mode) else None


def _is_surely_unchanged(path: str, before: Survey, after: Survey) -> bool:
    old, new = before.left_out.get(path), after.left_out.get(path)
    if old is None or new is None or signature(old) != signature(new):
        return False
    if not stat.S_ISDIR(old.st_mode):
        return True
    if any(f"{folder}/".startswith(f"{path}/") for folder in before.unopened | after.unopened):
        return False
    return _signatures_below(path, before) == _signatures_below(path, after)


def _signatures_below(folder: str, survey: Survey) -> dict[str, tuple[int, ...]]:
    return {path: signature(found) for path, found in survey.left_out.items() if path.startswith(f"{folder}/")}


class _Provenance:
    """Tells whether the run made the content that it left at a path. Ask it while the files are as the run left them.

    That a path is new shows nothing: the run may have moved there what no snapshot holds. So an entry is doubted when
    its file is older than the run and none that the first snapshot holds, or when it may hold one of the `_Losses`.
    """

    def __init__(self, tree: Path, before: Snapshot, after: Snapshot, losses: _Losses) -> None:
        self._tree = tree
        self._before = before
        self._after = after
        self._tracked_inodes = {found.st_ino: path for path, found in before.survey.files.items()}
        self._folder_inodes = {found.st_ino for found in before.survey.folders.values()}
        self._left_out_inodes = {found.st_ino for found in before.survey.left_out.values()}
        self._held_blobs = set(before.blobs.values())
        self._vacated = {blob: path for path, blob in before.blobs.items() if after.blobs.get(path) != blob}
        self._losses = losses

    def examine(self, entry: ChangedPath) -> ChangedPath:
        """The entry with its `doubt` or its `source`."""
        if entry.is_folder:
            return self._examine_folder(entry)
        if entry.after is None or entry.after.has_content_of(entry.before):
            return entry
        path, blob = entry.path, entry.after.blob
        found = self._after.survey.files[path]
        earlier_path = self._tracked_inodes.get(found.st_ino)
        if earlier_path != path and self._is_older_than_the_run(path, found):
            if earlier_path is None:
                return entry._replace(doubt=_MOVED_IN)
            if self._after.blobs.get(earlier_path) != self._before.blobs[earlier_path]:  # Else it is a hard link.
                entry = entry._replace(source=earlier_path)
        if not found.st_size:
            return entry
        if blob in self._held_blobs:
            return entry._replace(source=entry.source or self._vacated.get(blob, ""))
        return entry._replace(doubt=self._losses.doubt(entry))

    def _examine_folder(self, entry: ChangedPath) -> ChangedPath:
        """Even an empty folder can matter: git knows a repository by its folders."""
        path = entry.path.removesuffix("/")
        found = self._after.survey.folders.get(path)
        if entry.before or found is None or found.st_ino in self._folder_inodes:
            return entry
        return entry._replace(doubt=_MOVED_IN) if self._is_older_than_the_run(path, found) else entry

    def _is_older_than_the_run(self, path: str, found: os.stat_result) -> bool:
        if (born := birth_time(self._tree / path)) is not None:
            return born < self._before.began
        if found.st_ino in self._tracked_inodes or found.st_ino in self._left_out_inodes:
            return True
        rounding = 0 if found.st_mtime_ns % SECOND else 2 * SECOND  # FAT rounds down to an even second.
        return found.st_mtime_ns + rounding < self._before.began


class _Losses:
    """What a run destroyed among the files that are left out, and whether a tracked file may now be its only copy."""

    def __init__(self, tree: Path, before: Snapshot, after: Snapshot, samples: dict[str, bytes], objects: Objects):
        self._tree = tree
        self._before = before
        self._objects = objects
        lost = list(_lost_paths(tree, before, after))
        self._lost = set(lost)
        self._lost_words = {
            path: words
            for path in lost
            if path in samples and (words := _words(samples[path]) - _words(read_part(tree / path, 0, _SEARCHED_BYTES)))
        }
        self._removed = [path for path in lost if not os.path.lexists(tree / path)]
        # Emptying a cache or a build folder is routine, so there a sample is enough to clear a file of plain text.
        in_folders = {path for path in samples if path.rpartition("/")[0] in before.survey.left_out}
        self._removed_unchecked = [path for path in self._removed if path not in in_folders]

    def doubt(self, entry: ChangedPath) -> str:
        """Why the file of this entry may hold what is lost. Empty if it cannot."""
        if not self._lost:
            return ""
        content = read_part(self._tree / entry.path, 0, _SEARCHED_BYTES)
        if original := self._resembled_by(entry, content):
            return f"it seems to hold the only copy of what was in {original}"
        if entry.before:
            return ""
        without_suffix = entry.path.rpartition(".")[0]
        candidates = [without_suffix] if without_suffix in self._lost else []
        candidates += self._removed if b"\0" in content else self._removed_unchecked
        return f"it may hold what was in {candidates[0]}, which no snapshot has" if candidates else ""

    def _resembled_by(self, entry: ChangedPath, content: bytes) -> str | None:
        """The lost file of whose words this file has gained at least half."""
        if not self._lost_words:
            return None
        gained = _words(content)
        if entry.before:
            appended = read_part(
                self._tree / entry.path, self._before.survey.files[entry.path].st_size, _SEARCHED_BYTES
            )
            earlier = next(self._objects.content(entry.before.blob), b"")[:_SEARCHED_BYTES]
            gained = (gained | _words(appended)) - _words(earlier)
        return next((path for path, words in self._lost_words.items() if 2 * len(words & gained) >= len(words)), None)


def _sample_left_out(tree: Path, snapshot: Snapshot) -> dict[str, bytes]:
    """The beginnings of the shallowest files that are left out, by which to know a copy. They are never stored."""
    paths = (path for path, found in snapshot.survey.left_out.items() if _has_content(found))
    samples = {path: read_part(tree / path, 0, _SAMPLE_BYTES) for path in itertools.islice(paths, _SAMPLED_FILES)}
    return {path: sample for path, sample in samples.items() if sample}


def _lost_paths(tree: Path, before: Snapshot, after: Snapshot) -> Iterator[str]:
    """What was left out, and is no longer anywhere in the tree as it was."""
    surviving = {identity(found) for found in (*after.survey.files.values(), *after.survey.left_out.values())}
    for path, found in before.survey.left_out.items():
        if (_has_content(found) or path in before.survey.unopened) and identity(found) not in surviving:
            with contextlib.suppress(OSError):
                if (now := lstat_or_none(tree / path)) and identity(now) == identity(found):
                    continue
            yield path
    if before.is_repository and not after.is_repository:
        yield ".git"


def _words(content: bytes) -> set[bytes]:
    """Whole lines count as words too, for the sake of files that have hardly any."""
    return {*re.findall(rb"\w{3,}", content), *content.splitlines()} - {b""}


def _has_content(found: os.stat_result) -> bool:
    return found.st_size > 0 and (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode))
