"""Planning a revert or an apply in a tree that may have changed since the run. Nothing is written to the tree here.

A step discards only content that the run is shown to have made (revert) or discarded itself (apply). A later edit is
merged. A failed merge is a conflict, which stops everything. A file of doubtful origin is only left alone and named.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ..._base.errors import OffcutError
from ..._base.quick_typing import NamedTuple
from .change import ChangedPath, folders_above
from .disk import (
    BUSY,
    CHUNK_BYTES,
    UNKNOWN_OWNER,
    NotCaptured,
    PathSpellings,
    Version,
    content_of,
    lstat_or_none,
    parents,
    still_changing,
)
from .git import object_id, own_git

_DAMAGED = "this change's snapshots are damaged; nothing was changed"
_SNIFFED_BYTES = 8000
_BUSY_SECONDS = 1.0


class Step(NamedTuple):
    """One file or folder to create, change or delete."""

    path: str
    """As in an entry, a folder's ends in a slash."""
    current: Version | None
    wanted: Version | None
    found: os.stat_result | None = None
    """What `current` was read from."""

    @property
    def is_folder(self) -> bool:
        return self.path.endswith("/")

    def describe(self) -> str:
        verb = "create" if self.current is None else "delete" if self.wanted is None else "change"
        return f"{verb} {self.path}"


class Replay:
    """The plan: its `steps`, and the `conflicts` and the paths that are `left` alone, each with the reason.

    `entries` lead from `before` to `after`; for a revert the caller has swapped the two.
    """

    def __init__(
        self, tree: Path, entries: Sequence[ChangedPath], is_chosen: Callable[[str], bool], contents: Contents
    ):
        self.steps: dict[str, Step] = {}
        self.conflicts: dict[str, str] = {}
        self.left: dict[str, str] = {}
        self._tree = tree
        self._contents = contents
        self._spellings = PathSpellings(tree)
        self._entries = {entry.path: entry for entry in entries}
        files = [entry for entry in entries if not entry.is_folder and is_chosen(entry.path)]
        self._edited_since: list[str] = []
        for entry in files:
            self._plan_file(entry)
        for path in still_changing(tree, self._edited_since, _BUSY_SECONDS):
            self._leave(path, BUSY)
        self._leave_only_copies()
        above = folders_above(files)
        for entry in reversed(entries):  # The deepest first, since a folder can go only when it is empty.
            comes_or_goes = not (entry.before and entry.after)
            if entry.is_folder and (is_chosen(entry.path) or (comes_or_goes and entry.path in above)):
                self._plan_folder(entry)
        for step in list(self.steps.values()):
            if step.current is None:
                self._check_obstacles(step)

    def _plan_file(self, entry: ChangedPath) -> None:
        try:
            current, found = self._file_at(entry.path)
            if current and not current.has_content_of(entry.after):
                if entry.doubt:
                    self._leave(entry.path, entry.doubt)
                    return
                if not current.has_content_of(entry.before):
                    self._edited_since.append(entry.path)
            self._add(Step(entry.path, current, self._merged(entry, current, found), found))
        except NotCaptured as reason:
            self._leave(entry.path, str(reason))
        except (_Conflict, OSError) as error:
            self.conflicts[entry.path] = getattr(error, "strerror", None) or str(error)

    def _plan_folder(self, entry: ChangedPath) -> None:
        try:
            found = self._lstat_exactly(entry.path.removesuffix("/"))
            current = Version.of(found) if found and stat.S_ISDIR(found.st_mode) else None
            if current is None and entry.before is None:
                self._add(Step(entry.path, None, entry.after))
            elif current and entry.before and entry.after:
                self._add(Step(entry.path, current, _with_attributes(current, entry.before, entry.after), found))
            elif current and entry.after is None:
                is_emptied = all(self._is_leaving(entry.path + name) for name in os.listdir(self._tree / entry.path))
                if is_emptied and not entry.doubt:
                    self._add(Step(entry.path, current, None, found))
                else:
                    self._leave(entry.path, entry.doubt or "it holds other files")
        except OSError as error:
            self._leave(entry.path, error.strerror or str(error))

    def _add(self, step: Step) -> None:
        if step.current == step.wanted:
            return
        if step.current and step.wanted and not self._may_give(step.path, step.wanted.owner):
            self._leave(step.path, "only root could keep its owner")
        else:
            self.steps[step.path] = step

    def _leave(self, path: str, reason: str) -> None:
        self.steps.pop(path, None)
        self.conflicts.pop(path, None)
        self.left[path] = reason

    def _leave_only_copies(self) -> None:
        """A file that the run moved goes only if its content comes back where it was."""
        while stranded := [path for path in self.steps if not self._is_restored(self._entries[path].source)]:
            for path in stranded:
                self._leave(path, f"it holds what was in {self._entries[path].source}, which is not being restored")

    def _is_restored(self, source: str) -> bool:
        if not source or source in self.steps or source in self.conflicts:
            return True
        try:
            current, _ = self._file_at(source)
        except (NotCaptured, _Conflict, OSError):
            return False
        entry = self._entries.get(source)
        return current is not None and entry is not None and current.has_content_of(entry.after)

    def _check_obstacles(self, step: Step) -> None:
        """Record a conflict if something that stays is in the way of a new file or folder."""
        path = step.path.removesuffix("/")
        try:
            for place in (*parents(path), path):
                actual = self._spellings.on_disk(place)
                # Only the disk knows whether it takes another spelling for the same name.
                if actual is None or self._is_leaving(actual) or not (found := lstat_or_none(self._tree / place)):
                    return
                if not stat.S_ISDIR(found.st_mode):
                    raise _Conflict(
                        f"{actual} has taken its place" if place == path else f"{place} is no longer a folder"
                    )
                if place == path and not step.is_folder:
                    self._clear_folder(actual)
        except (_Conflict, OSError) as error:
            self.conflicts[step.path] = getattr(error, "strerror", None) or str(error)

    def _clear_folder(self, folder: str) -> None:
        for path in (f"{folder}/{name}" for name in os.listdir(self._tree / folder)):
            if stat.S_ISDIR(os.lstat(self._tree / path).st_mode):
                self._clear_folder(path)
            elif not self._is_leaving(path):
                raise _Conflict("it is now a folder with other files in it")
        found = os.lstat(self._tree / folder)
        self.left.pop(f"{folder}/", None)
        self.steps[f"{folder}/"] = Step(f"{folder}/", Version.of(found), None, found)

    def _is_leaving(self, path: str) -> bool:
        return any(step and step.wanted is None for step in map(self.steps.get, (path, f"{path}/")))

    def _lstat_exactly(self, path: str) -> os.stat_result | None:
        """What is at exactly this path: not behind a link, and not under another spelling."""
        if self._spellings.on_disk(path) == path:
            return lstat_or_none(self._tree / path)
        for folder in parents(path):  # A folder that cannot be listed must not pass for an empty one.
            if self._spellings.on_disk(folder) == folder and stat.S_ISDIR(os.lstat(self._tree / folder).st_mode):
                os.close(os.open(self._tree / folder, os.O_RDONLY))
        return None

    def _file_at(self, path: str) -> tuple[Version | None, os.stat_result | None]:
        found = self._lstat_exactly(path)
        if found is None or stat.S_ISDIR(found.st_mode):
            return None, None
        if not stat.S_ISLNK(found.st_mode) and not stat.S_ISREG(found.st_mode):
            raise _Conflict("it is no longer a file")
        return Version.of(found, object_id(found.st_size, content_of(self._tree / path, found))), found

    def _merged(self, entry: ChangedPath, current: Version | None, found: os.stat_result | None) -> Version | None:
        base, target = entry.before, entry.after
        if current is None or found is None:
            if base and target and not entry.doubt:  # A doubted file may have been moved back by hand.
                raise _Conflict("it has been deleted since")
            return target
        if base is None or target is None or not base.is_link == current.is_link == target.is_link:
            if current.has_content_of(target):
                return current
            if current.has_content_of(base):
                return target
            raise _Conflict("it has been changed since")
        if base.blob == target.blob:
            blob = current.blob
        elif current.blob in (base.blob, target.blob):
            blob = target.blob
        elif current.is_link:
            raise _Conflict("it has been changed since")
        else:
            blob = self._contents.merge(content_of(self._tree / entry.path, found), base.blob, target.blob)
        return _with_attributes(current, base, target)._replace(blob=blob)

    def _may_give(self, path: str, owner: tuple[int, int]) -> bool:
        """Whether a file that we make at `path` can have this owner."""
        if os.geteuid() == 0 or owner == UNKNOWN_OWNER:
            return True
        inherited = os.stat((self._tree / path).parent).st_gid
        return owner[0] == os.geteuid() and owner[1] in (os.getegid(), inherited, *os.getgroups())


class Contents:
    """The blobs that a replay will write, gathered in a scratch folder so that none is held in memory."""

    def __init__(self, repository: Path, scratch: Path) -> None:
        self._repository = repository
        self._scratch = scratch
        self._places: dict[str, tuple[Path, int, int]] = {}
        """The file, offset and size of each blob."""

    def fetch(self, blobs: Iterable[str]) -> None:
        """Make these blobs readable. Raises `OffcutError`."""
        names = sorted(set(blobs) - self._places.keys())
        if not names:
            return
        request, batch = self._scratch / "names", self._scratch / f"batch-{len(self._places)}"
        request.write_text("".join(f"{name}\n" for name in names))
        own_git(self._repository, "cat-file", "--batch", stdin=request, stdout=batch)
        with batch.open("rb") as file:
            for name in names:
                size = file.readline().rpartition(b" ")[2].strip()
                if not size.isdigit():
                    raise OffcutError(_DAMAGED)
                self._places[name] = batch, file.tell(), int(size)
                file.seek(file.tell() + int(size) + 1)

    def read(self, blob: str) -> Iterator[bytes]:
        path, offset, size = self._places[blob]
        with path.open("rb") as file:
            file.seek(offset)
            for start in range(0, size, CHUNK_BYTES):
                yield file.read(min(CHUNK_BYTES, size - start))

    def merge(self, current: Iterable[bytes], base: str, target: str) -> str:
        """The blob that has the edits from `base` to `target`, made to `current`. Raises `_Conflict`."""
        self.fetch([base, target])
        sides = [self._scratch / name for name in ("current", "base", "target")]
        for side, content in zip(sides, (current, self.read(base), self.read(target)), strict=True):
            with side.open("w+b") as file:
                file.writelines(content)
                file.seek(0)
                if b"\0" in file.read(_SNIFFED_BYTES):
                    raise _Conflict("it is binary, and has been changed since")
        try:
            merged = own_git(self._repository, "merge-file", "-p", *map(str, sides))
        except OffcutError:
            raise _Conflict("later edits touch the same lines") from None
        blob = object_id(len(merged), [merged])
        (self._scratch / blob).write_bytes(merged)
        self._places[blob] = self._scratch / blob, 0, len(merged)
        return blob


class _Conflict(Exception):
    """A path has changed since the run, in a way that cannot be merged. The message says how."""


def _with_attributes(current: Version, base: Version, target: Version) -> Version:
    """`current` with just those permissions and owners changed that differ between the other two."""
    changed = stat.S_IMODE(base.mode ^ target.mode)
    wanted = target.mode & changed
    if target.owner == UNKNOWN_OWNER:  # Only whether it is a program is known: those who may read it may run it.
        wanted &= current.mode >> 2
    owner = current.owner if base.owner == target.owner else target.owner
    return current._replace(mode=current.mode & ~changed | wanted, owner=owner)
