"""Whether the run made the content that it left at a path.

That a path is new shows nothing: the run may have moved there what no snapshot holds. So an entry is doubted when
its file is older than the run and none that the first snapshot holds, or when it may hold what the run destroyed
among the files that are left out (`losses`).
"""

from __future__ import annotations

import os
from pathlib import Path

from .disk import SECOND, birth_time
from .entries import ChangedPath
from .losses import Losses
from .snapshots import Snapshot

_MOVED_IN = "it existed before the run, under another name"


class Provenance:
    """Asked right after the second snapshot, while the files are as the run left them."""

    def __init__(self, tree: Path, before: Snapshot, after: Snapshot, losses: Losses) -> None:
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
