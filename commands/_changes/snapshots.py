"""Snapshots of a working tree, kept in a git repository of our own inside the store.

A snapshot begins with a `Survey`, which sorts every path into tracked or left out. Knowing what is left out lets a
later step show that a path was not there at all.
"""

from __future__ import annotations

import bisect
import contextlib
import itertools
import json
import os
import shutil
import stat
import time
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Sequence, Set
from pathlib import Path
from typing import Any, Literal

from ..._base.errors import OffcutError
from ..._base.files import locked, replacing
from ..._base.project import is_repository
from ..._base.quick_typing import NamedTuple
from ..._base.threads import in_background
from ...delivery._store.backend import StoreError
from ...delivery._stores import Store
from ...scopes._retained import Retained
from .disk import SECOND, UNREADABLE, NotCaptured, PathSpellings, content_of, parents, signature
from .git import Objects, visible_paths

GITS_OWN = "it is git's own"

_TableName = Literal["settled", "recent", "folders"]

_FOLDER = "snapshots"
_UNUSED_SECONDS = 14 * 86400
_COARSEST_TICK = 2 * SECOND

_REPOSITORY = {
    "HEAD": "ref: refs/heads/none\n",
    "config": "[core]\nrepositoryformatversion = 0\nbare = false\nquotePath = false\n",
    "info/attributes": "* -text -ident -filter -working-tree-encoding !diff !merge\n",
    "info/exclude": "",
}
_INVENTORY_ENTRIES = 5000
"""How much of the folders that are left out is listed, the shallowest first. `node_modules` must not cost seconds."""

_Listing = list[tuple[str, os.stat_result]]


class Snapshot(NamedTuple):
    """A tree at one moment."""

    survey: Survey
    blobs: dict[str, str]
    """The stored content of each tracked file."""
    began: int
    """In nanoseconds."""
    is_repository: bool
    marks: dict[str, int]
    """Before the run: the hash of the signature of each settled file."""
    touched: Set[str] = frozenset()
    """After the run: the paths whose files may not be as they were, or are gone."""


class Snapshots:
    """The repository that holds the snapshots of one tree."""

    def __init__(self, store: Store, tree: Path) -> None:
        self.tree = tree
        self._owner = store
        self._all = Path(store.folder(Retained.user(), _FOLDER))
        self.folder = self._all / f"{zlib.crc32(bytes(tree)):08x}{zlib.adler32(bytes(tree)):08x}"
        self.objects = Objects(self.folder)
        self._cache = _StatCache(self.folder)

    def locked(self) -> contextlib.AbstractContextManager[None]:
        self.folder.mkdir(0o700, exist_ok=True)
        return locked(self.folder)

    def take_before(self) -> Snapshot:
        """The tree as it is now. Needs the lock. Raises `OffcutError` or `OSError`."""
        began = time.time_ns()
        survey = self._survey(self._cache.load("folders"), also_visible=())
        settled = self._cache.load("settled")
        marks = {path: hash(signature(found)) for path, found in survey.files.items()}
        blobs = {path: known[1] for path, known in settled.items() if known[0] == marks.get(path)}
        is_cache_current = len(blobs) == len(settled)
        if not self._count_new(survey, marks.keys() - blobs.keys()):
            self._drop_own()
            blobs, is_cache_current = {}, False
            self._count_new(survey, marks.keys())
        fresh = self._store(survey, marks.keys() - blobs.keys())
        blobs |= fresh
        recent = {path for path in fresh if not _is_settled(survey.files[path], began)}
        if not is_cache_current or len(recent) < len(fresh):
            self._cache.save("settled", {path: (marks[path], blobs[path]) for path in blobs.keys() - recent})
            self._cache.save("folders", dict.fromkeys(survey.folders))
        self._cache.save("recent", {path: marks[path] for path in recent})
        for path in recent:
            del marks[path]
        return Snapshot(survey, blobs, began, is_repository(self.tree), marks)

    def take_after(self, before: Snapshot) -> Snapshot:
        """The tree after the run. It covers the same files, whatever the run did to the ignore rules."""
        began = time.time_ns()
        survey, earlier = self._survey(before.survey.folders, also_visible=before.blobs), before.survey.files
        for path in survey.files.keys() - earlier.keys():
            if before.survey.hides(path):
                survey.leave_out(path, before.survey.reasons.get(path, "it was not tracked before the run"))
        unsure = [path for path, found in survey.files.items() if before.marks.get(path) != hash(signature(found))]
        self._count_new(survey, unsure)
        fresh = self._store(survey, unsure)
        self._cache.save("recent", {path: hash(signature(survey.files[path])) for path in fresh})
        blobs = before.blobs | fresh
        gone = blobs.keys() - survey.files.keys()
        for path in gone:
            del blobs[path]
        return Snapshot(survey, blobs, began, is_repository(self.tree), {}, gone | fresh.keys())

    def _survey(self, likely_folders: Iterable[str], also_visible: Iterable[str]) -> Survey:
        self._prepare()
        own_store = os.path.relpath(self._all.parent.resolve(), self.tree)
        listings = _Listings(self.tree, skipped={".git", own_store})
        # git's walk and ours take about as long, so they run side by side.
        reading = in_background(lambda: listings.read_ahead(likely_folders), "survey")
        visible = visible_paths(self.tree, self.folder)
        reading.result()
        return Survey(self.tree, [*visible, *also_visible], listings)

    def _count_new(self, survey: Survey, paths: Iterable[str]) -> bool:
        """Count the files that are not stored yet against the limit. False if this tree's snapshots then exceed it."""
        recent = self._cache.load("recent")
        new = (found for path in paths if recent.get(path) != hash(signature(found := survey.files[path])))
        return self._make_room(sum(found.st_size for found in new))

    def _store(self, survey: Survey, paths: Iterable[str]) -> dict[str, str]:
        """Store these files, and give their blobs. One that cannot be read is left out."""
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
        limit, own = self._owner.snapshot_bytes, _recorded_size(self.folder) + adding
        if adding > limit:
            raise OffcutError(f"{adding} bytes to snapshot are over OFFCUT_MAX_SNAPSHOT_BYTES; ignore large files")
        others = sorted((folder.stat().st_mtime, folder) for folder in self._all.iterdir() if folder != self.folder)
        total = own + sum(_recorded_size(folder) for _, folder in others)
        for used, folder in others:
            if total > limit or time.time() - used > _UNUSED_SECONDS:
                total -= _recorded_size(folder)
                shutil.rmtree(folder, ignore_errors=True)
        (self.folder / "size").write_text(str(own))
        return own <= limit


def delete_all(store: Store) -> None:
    """Delete the snapshots of every tree."""
    with contextlib.suppress(StoreError):
        shutil.rmtree(store.folder(Retained.user(), _FOLDER), ignore_errors=True)


class Survey:
    """A walk of the tree. Paths are relative to it, and spelled as the disk spells them."""

    def __init__(self, tree: Path, visible: Collection[str], listings: _Listings) -> None:
        """`visible` is what git sees."""
        self.files: dict[str, os.stat_result] = {}
        self.folders: dict[str, os.stat_result] = {}
        """Those that hold a tracked file, or no file at all."""
        self.left_out: dict[str, os.stat_result] = {}
        """All other files and folders that were seen, the shallowest first."""
        self.unopened: set[str] = set()
        """Folders of whose contents nothing is known."""
        self.reasons: dict[str, str] = {}
        """Why a path is left out, unless it is merely ignored."""
        self._tree = tree
        self._listings = listings
        self._walk_tracked(visible)
        if respelled := self._other_spellings(visible):
            self._walk_tracked([*visible, *respelled])
        self._take_inventory()

    def leave_out(self, path: str, reason: str) -> None:
        """Stop tracking a file."""
        self.left_out[path] = self.files.pop(path)
        self.reasons[path] = reason

    def hides(self, path: str) -> bool:
        """Whether there may be a file at `path` that is not tracked."""
        if found := self.left_out.get(path):
            return not stat.S_ISDIR(found.st_mode)
        return self.is_in_unopened_folder(path)

    def is_in_unopened_folder(self, path: str) -> bool:
        return not self.unopened.isdisjoint(parents(path))

    def _walk_tracked(self, paths: Collection[str]) -> None:
        self.files, self.folders, self.left_out, self.unopened, self.reasons = {}, {}, {}, set(), {}
        in_order, visible, queue = sorted(paths), set(paths), deque([""])
        while queue:
            for path, found in self._list(queue.popleft()):
                if path in visible and stat.S_ISREG(found.st_mode):  # Nearly always, so it comes first.
                    self.files[path] = found
                elif path.endswith("/.git"):
                    self.left_out[path] = found
                    self.reasons[path] = GITS_OWN
                elif stat.S_ISDIR(found.st_mode):
                    if path in visible and os.path.lexists(self._tree / path / ".git"):
                        self.reasons[path] = "it is a nested repository"
                    if _has_a_path_below(path, in_order):
                        self.folders[path] = found
                        queue.append(path)
                    else:
                        self.left_out[path] = found
                elif not (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
                    self.left_out[path] = found
                    self.reasons[path] = "it is a pipe, a socket or a device"
                elif path in visible:
                    self.files[path] = found
                else:
                    self.left_out[path] = found

    def _other_spellings(self, visible: Collection[str]) -> set[str]:
        """With `core.ignorecase`, git lists a file as its index spells it, and the disk may spell it otherwise."""
        spellings = PathSpellings(self._tree)
        missing = set(visible).difference(self.files, self.folders, self.left_out)
        return {actual for path in missing if (actual := spellings.on_disk(path))}.difference(visible)

    def _take_inventory(self) -> None:
        # Each folder goes with the outermost one above it that is left out.
        outermost = {path: path for path, found in self.left_out.items() if stat.S_ISDIR(found.st_mode)}
        with_files: set[str] = set()
        queue, room = deque(outermost), _INVENTORY_ENTRIES
        while queue:
            folder = queue.popleft()
            listed = self._list(folder, room)
            room = max(0, room - len(listed))
            self.left_out.update(listed)
            inner = [path for path, found in listed if stat.S_ISDIR(found.st_mode)]
            if len(inner) < len(listed) or folder in self.unopened:
                with_files.add(outermost[folder])
            outermost |= dict.fromkeys(inner, outermost[folder])
            queue += inner
        for folder, top in outermost.items():
            if top not in with_files and top not in self.reasons:
                self.folders[folder] = self.left_out.pop(folder)

    def _list(self, folder: str, most: int | None = None) -> _Listing:
        """A folder that cannot be read, or has more than `most` entries, gives nothing and counts as unopened."""
        try:
            if (listing := self._listings.of(folder, most)) is not None:
                return listing
        except OSError:
            if not folder:
                raise
            self.reasons[folder] = UNREADABLE  # git cannot look inside either, so it may not be ignored.
        self.unopened.add(folder)
        return []


class _Listings:
    """What is in the folders of a tree. Each is read once."""

    def __init__(self, tree: Path, skipped: Collection[str]) -> None:
        """The paths of `skipped` are never listed."""
        self._tree = tree
        self._skipped = skipped
        self._read: dict[str, _Listing] = {}

    def read_ahead(self, folders: Iterable[str]) -> None:
        for folder in folders:
            with contextlib.suppress(OSError):
                self.of(folder)

    def of(self, folder: str, most: int | None = None) -> _Listing | None:
        """`None` if it has more than `most` entries. Raises `OSError`."""
        if folder in self._read:
            return self._read[folder]
        prefix = f"{folder}/" if folder else ""
        fd = os.open(f"{self._tree}/{folder}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            with os.scandir(fd) as scan:
                entries = list(itertools.islice(scan, None if most is None else most + 1))
            if most is not None and len(entries) > most:
                return None
            listing: _Listing = []
            for entry in entries:
                try:
                    if (path := prefix + entry.name) not in self._skipped:
                        listing.append((path, entry.stat(follow_symlinks=False)))
                except FileNotFoundError:
                    continue
        finally:
            os.close(fd)
        self._read[folder] = listing
        return listing


class _StatCache:
    """The tables that one snapshot leaves for the next, so that a file which has not changed is not read again.

    - settled: for each path, the hash of its signature and its blob.
    - recent: that hash for each file read so soon after a write that another write could leave it the same. Such a file
      is read again, but not counted against the limit again.
    - folders: those that held tracked files.

    They live among the objects that they name, and are dropped with them.
    """

    def __init__(self, repository: Path) -> None:
        self._folder = repository / "objects/info"

    def load(self, name: _TableName) -> dict[str, Any]:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return json.loads((self._folder / name).read_bytes())
        return {}

    def save(self, name: _TableName, table: dict[str, Any]) -> None:
        self._folder.mkdir(exist_ok=True)
        with replacing(self._folder / name) as file:
            file.write(json.dumps(table).encode())


def _has_a_path_below(folder: str, in_order: Sequence[str]) -> bool:
    place = bisect.bisect_left(in_order, f"{folder}/")
    return place < len(in_order) and in_order[place].startswith(f"{folder}/")


def _is_settled(found: os.stat_result, read_at: int) -> bool:
    """Whether any write after we read the file must change its signature."""
    return found.st_ctime_ns < read_at - _COARSEST_TICK


def _recorded_size(folder: Path) -> int:
    with contextlib.suppress(OSError, ValueError):
        return int((folder / "size").read_text())
    return 0
