"""What differs between two snapshots. No I/O."""

from __future__ import annotations

import stat
from collections.abc import Iterator

from .disk import BUSY, signature
from .entries import ChangedPath, Findings, Version
from .snapshots import Snapshot
from .survey import GITS_OWN, Survey


def compare(before: Snapshot, after: Snapshot) -> Findings:
    """A path gets an entry only if both snapshots know what was there, or know that nothing was."""
    entries = [*_folder_entries(before.survey, after.survey)]
    unseen: dict[str, str] = {}
    for path in (before.blobs.keys() | after.blobs.keys()) - after.untouched:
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
