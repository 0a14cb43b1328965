"""Whether the run made the content that it left at a path.

That a path is new shows nothing: the run may have moved there what no snapshot holds. So an entry is doubted when

1. its file is older than the run, and is none that the first snapshot holds;
2. it is, or ends in, a copy of a file that is left out and that the run removed or rewrote; or
3. it is new, and the run removed something that is left out, which it may hold in any form (`gzip .env`).
"""

from __future__ import annotations

import contextlib
import itertools
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from .disk import SECOND, NotCaptured, birth_time, content_of, identity, look_at
from .entries import Entry
from .objects import object_id
from .snapshots import Snapshot

_MOVED_IN = "it existed before the run, under another name"
_SAMPLED_FILES = 200
_SAMPLED_BYTES = 256 << 10


def sample_left_out(tree: Path, snapshot: Snapshot) -> dict[str, str]:
    """Digests of the shallowest small files that are left out, by which to know a copy. They are never stored."""
    left_out = snapshot.survey.left_out.items()
    small = ((path, found) for path, found in left_out if _has_content(found) and found.st_size <= _SAMPLED_BYTES)
    digests: dict[str, str] = {}
    for path, found in itertools.islice(small, _SAMPLED_FILES):
        with contextlib.suppress(NotCaptured):
            digests[path] = object_id(found.st_size, content_of(tree / path, found))
    return digests


class Provenance:
    """Asked right after the second snapshot, while the files are as the run left them."""

    def __init__(self, tree: Path, before: Snapshot, after: Snapshot, samples: dict[str, str]) -> None:
        self._tree = tree
        self._before = before
        self._after = after
        self._tracked_inodes = {found.st_ino: path for path, found in before.survey.files.items()}
        self._folder_inodes = {found.st_ino for found in before.survey.folders.values()}
        self._left_out_inodes = {found.st_ino for found in before.survey.left_out.values()}
        self._held_blobs = set(before.blobs.values())
        self._vacated = {blob: path for path, blob in before.blobs.items() if after.blobs.get(path) != blob}
        lost = list(self._lost_paths())
        self._lost_digests = {samples[path]: path for path in lost if path in samples}
        self._lost_sizes = {before.survey.left_out[path].st_size for path in self._lost_digests.values()}
        self._removed = next((path for path in lost if not os.path.lexists(tree / path)), "")

    def examine(self, entry: Entry) -> Entry:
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
        if original := self._lost_digests.get(blob) or self._lost_file_at_its_end(path, found):
            return entry._replace(doubt=f"it holds the only copy of what was in {original}")
        if self._removed and entry.before is None:
            return entry._replace(doubt=f"it may hold what was in {self._removed}, which no snapshot has")
        return entry

    def _examine_folder(self, entry: Entry) -> Entry:
        """Even an empty one can matter: git knows a repository by them."""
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

    def _lost_paths(self) -> Iterator[str]:
        """What was left out, and is no longer anywhere in the tree as it was."""
        before, after = self._before.survey, self._after.survey
        surviving = {identity(found) for found in (*after.files.values(), *after.left_out.values())}
        for path, found in before.left_out.items():
            if (_has_content(found) or path in before.unopened) and identity(found) not in surviving:
                with contextlib.suppress(OSError):
                    if (now := look_at(self._tree / path)) and identity(now) == identity(found):
                        continue
                yield path
        if self._before.is_repository and not self._after.is_repository:
            yield ".git"

    def _lost_file_at_its_end(self, path: str, found: os.stat_result) -> str | None:
        earlier = self._before.survey.files.get(path)
        growth = found.st_size - earlier.st_size if earlier else 0
        if growth not in self._lost_sizes or not stat.S_ISREG(found.st_mode):
            return None
        with contextlib.suppress(OSError), open(self._tree / path, "rb") as file:
            file.seek(-growth, os.SEEK_END)
            return self._lost_digests.get(object_id(growth, [file.read(growth)]))
        return None


def _has_content(found: os.stat_result) -> bool:
    return found.st_size > 0 and (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode))
