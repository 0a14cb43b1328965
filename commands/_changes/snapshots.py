"""Snapshots of a working tree, kept in a git repository of our own inside the store."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import threading
import time
import zlib
from collections.abc import Generator, Iterable, Set
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..._base.errors import OffcutError
from ..._base.files import replacing
from ..._base.project import is_repository
from ...delivery._store.backend import StoreError
from ...delivery._stores import Store
from ...scopes._retained import Retained
from .disk import SECOND, NotCaptured, content_of, signature
from .git import Objects, visible_paths
from .survey import Listings, Survey

# FOLDED: What one snapshot leaves for the next, so that a file which has not changed is not read again.

Name = Literal["settled", "recent", "folders"]
"""
settled: for each path, the hash of its signature and its blob.
recent: that hash for each file read so soon after a write that another write could leave it the same. Such a file is
    read again, but not counted against the limit again.
folders: those that held tracked files.
"""


class Memo:
    """It lives among the objects that it names, and is dropped with them."""

    def __init__(self, repository: Path) -> None:
        self._folder = repository / "objects/info"

    def load(self, name: Name) -> dict[str, Any]:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return json.loads((self._folder / name).read_bytes())
        return {}

    def save(self, name: Name, table: dict[str, Any]) -> None:
        self._folder.mkdir(exist_ok=True)
        with replacing(self._folder / name) as file:
            file.write(json.dumps(table).encode())


# FOLDED: Snapshots of a working tree, kept in a git repository of our own inside the store.

LIMIT_VARIABLE = "OFFCUT_MAX_SNAPSHOT_BYTES"
_FOLDER = "snapshots"
_UNUSED_SECONDS = 14 * 86400
_COARSEST_TICK = 2 * SECOND

_REPOSITORY = {
    "HEAD": "ref: refs/heads/none\n",
    "config": "[core]\nrepositoryformatversion = 0\nbare = false\nquotePath = false\n",
    "info/attributes": "* -text -ident -filter -working-tree-encoding !diff !merge\n",
    "info/exclude": "",
}


class Snapshot(NamedTuple):
    survey: Survey
    blobs: dict[str, str]
    """The stored content of each tracked file."""
    began: int
    """In nanoseconds."""
    is_repository: bool
    untouched: Set[str] = frozenset()
    """Files that are surely as they were before the run."""


def delete_all(store: Store) -> None:
    with contextlib.suppress(StoreError):
        shutil.rmtree(store.folder(Retained.user(), _FOLDER), ignore_errors=True)


class Snapshots:
    """Those of one tree."""

    def __init__(self, store: Store, tree: Path) -> None:
        self.tree = tree
        self._owner = store
        self._all = Path(store.folder(Retained.user(), _FOLDER))
        self.folder = self._all / f"{zlib.crc32(bytes(tree)):08x}{zlib.adler32(bytes(tree)):08x}"
        self.objects = Objects(self.folder)
        self._memo = Memo(self.folder)

    @contextlib.contextmanager
    def locked(self) -> Generator[None]:
        self.folder.mkdir(0o700, exist_ok=True)
        fd = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX)
            yield
        finally:
            os.close(fd)

    def take_before(self) -> Snapshot:
        """The tree as it is now. Needs the lock. Raises `OffcutError` or `OSError`."""
        began = time.time_ns()
        survey = self._survey(self._memo.load("folders"), also_visible=())
        settled = self._memo.load("settled")
        marks = {path: hash(signature(found)) for path, found in survey.files.items()}
        blobs = {path: known[1] for path, known in settled.items() if known[0] == marks.get(path)}
        is_memo_current = len(blobs) == len(settled)
        if not self._count_new(survey, marks.keys() - blobs.keys()):
            self._drop_own()
            blobs, is_memo_current = {}, False
            self._count_new(survey, marks.keys())
        fresh = self._store(survey, marks.keys() - blobs.keys())
        blobs |= fresh
        recent = {path for path in fresh if not _is_settled(survey.files[path], began)}
        if not is_memo_current or len(recent) < len(fresh):
            self._memo.save("settled", {path: (marks[path], blobs[path]) for path in blobs.keys() - recent})
            self._memo.save("folders", dict.fromkeys(survey.folders))
        self._memo.save("recent", {path: marks[path] for path in recent})
        return Snapshot(survey, blobs, began, is_repository(self.tree))

    def take_after(self, before: Snapshot) -> Snapshot:
        """The same after the run. It covers the same files, whatever the run did to the ignore rules."""
        began = time.time_ns()
        survey, earlier = self._survey(before.survey.folders, also_visible=before.blobs), before.survey.files
        for path in survey.files.keys() - earlier.keys():
            if before.survey.hides(path):
                survey.leave_out(path, before.survey.reasons.get(path, "it was not tracked before the run"))
        untouched = {
            path
            for path, found in survey.files.items()
            if path in earlier and signature(found) == signature(earlier[path]) and _is_settled(found, before.began)
        }
        self._count_new(survey, survey.files.keys() - untouched)
        fresh = self._store(survey, survey.files.keys() - untouched)
        self._memo.save("recent", {path: hash(signature(survey.files[path])) for path in fresh})
        blobs = {path: before.blobs[path] for path in untouched} | fresh
        return Snapshot(survey, blobs, began, is_repository(self.tree), untouched)

    def _survey(self, likely_folders: Iterable[str], also_visible: Iterable[str]) -> Survey:
        self._prepare()
        own_store = os.path.relpath(self._all.parent.resolve(), self.tree)
        listings = Listings(self.tree, skipped={".git", own_store})
        # git's walk and ours take about as long, so they run side by side.
        reading = threading.Thread(target=listings.read_ahead, args=(likely_folders,), daemon=True)
        reading.start()
        visible = visible_paths(self.tree, self.folder)
        reading.join()
        return Survey(self.tree, [*visible, *also_visible], listings)

    def _count_new(self, survey: Survey, paths: Iterable[str]) -> bool:
        """Count against the limit those that are not stored yet. False if this tree's snapshots are then over it."""
        recent = self._memo.load("recent")
        new = (found for path in paths if recent.get(path) != hash(signature(found := survey.files[path])))
        return self._make_room(sum(found.st_size for found in new))

    def _store(self, survey: Survey, paths: Iterable[str]) -> dict[str, str]:
        """The blobs of those that can be read. The others are left out."""
        blobs: dict[str, str] = {}
        for path in paths:
            found = survey.files[path]
            try:
                blobs[path] = self.objects.write(b"blob", found.st_size, content_of(f"{self.tree}/{path}", found))
            except NotCaptured as reason:
                survey.leave_out(path, str(reason))
        return blobs

    def _prepare(self) -> None:
        os.utime(self.folder)
        for name in ("objects", "refs", "info"):
            (self.folder / name).mkdir(exist_ok=True)
        for name, text in _REPOSITORY.items():
            if not (path := self.folder / name).exists() or path.read_bytes() != text.encode():
                path.write_text(text)
        # Format 1 kept an index, whose files git would list as visible for ever.
        for name in ("index", "tree"):
            (self.folder / name).unlink(missing_ok=True)

    def _drop_own(self) -> None:
        (self.folder / "size").unlink()
        shutil.rmtree(self.folder / "objects")
        self._prepare()

    def _make_room(self, adding: int) -> bool:
        """Count new bytes against the limit, dropping the trees that were used longest ago. False if ours is over."""
        limit, own = self._owner.snapshot_bytes, _counted(self.folder) + adding
        if adding > limit:
            raise OffcutError(f"{adding} bytes to snapshot are over {LIMIT_VARIABLE}; ignore large files")
        others = sorted((folder.stat().st_mtime, folder) for folder in self._all.iterdir() if folder != self.folder)
        total = own + sum(_counted(folder) for _, folder in others)
        for used, folder in others:
            if total > limit or time.time() - used > _UNUSED_SECONDS:
                total -= _counted(folder)
                shutil.rmtree(folder, ignore_errors=True)
        (self.folder / "size").write_text(str(own))
        return own <= limit


def _is_settled(found: os.stat_result, read_at: int) -> bool:
    """Whether any write after we read the file must change its signature."""
    return found.st_ctime_ns < read_at - _COARSEST_TICK


def _counted(folder: Path) -> int:
    with contextlib.suppress(OSError, ValueError):
        return int((folder / "size").read_text())
    return 0
