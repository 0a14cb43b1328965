"""What a run destroyed among the files that are left out, and whether a tracked file may now be its only copy."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from .disk import identity, look_at, read_part
from .entries import ChangedPath
from .objects import Objects
from .snapshots import Snapshot

_SAMPLED_FILES = 200
_SAMPLE_BYTES = 16 << 10
_SEARCHED_BYTES = 1 << 20


def sample_left_out(tree: Path, snapshot: Snapshot) -> dict[str, bytes]:
    """The beginnings of the shallowest files that are left out, by which to know a copy. They are never stored."""
    paths = (path for path, found in snapshot.survey.left_out.items() if _has_content(found))
    samples = {path: read_part(tree / path, 0, _SAMPLE_BYTES) for path in itertools.islice(paths, _SAMPLED_FILES)}
    return {path: sample for path, sample in samples.items() if sample}


class Losses:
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
        """Why the file of this entry may hold what is lost, if it may."""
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
            gained = (gained | _words(appended)) - _words(self._objects.beginning(entry.before.blob, _SEARCHED_BYTES))
        return next((path for path, words in self._lost_words.items() if 2 * len(words & gained) >= len(words)), None)


def _lost_paths(tree: Path, before: Snapshot, after: Snapshot) -> Iterator[str]:
    """What was left out, and is no longer anywhere in the tree as it was."""
    surviving = {identity(found) for found in (*after.survey.files.values(), *after.survey.left_out.values())}
    for path, found in before.survey.left_out.items():
        if (_has_content(found) or path in before.survey.unopened) and identity(found) not in surviving:
            with contextlib.suppress(OSError):
                if (now := look_at(tree / path)) and identity(now) == identity(found):
                    continue
            yield path
    if before.is_repository and not after.is_repository:
        yield ".git"


def _words(content: bytes) -> set[bytes]:
    """Whole lines count as words too, for the sake of files that have hardly any."""
    return {*re.findall(rb"\w{3,}", content), *content.splitlines()} - {b""}


def _has_content(found: os.stat_result) -> bool:
    return found.st_size > 0 and (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode))
