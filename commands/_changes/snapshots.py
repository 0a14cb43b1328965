"""Snapshots of a working tree, kept in a git repository of our own inside the store."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import time
import zlib
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

from ...delivery import Store
from ...scopes import OffcutError, Retained
from .._project import is_repository
from .disk import SECOND, NotCaptured, content_of, signature
from .git import visible_paths
from .objects import Objects
from .survey import Survey

LIMIT_VARIABLE = "OFFCUT_MAX_SNAPSHOT_BYTES"
_DEFAULT_LIMIT = 1 << 30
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


class _Known(NamedTuple):
    """The blobs of files that were read before, by signature and path."""

    settled: dict[str, str]
    recent: dict[str, str]
    """Read so soon after a write that another write could have left the same signature."""


class Snapshots:
    """Those of one tree."""

    def __init__(self, store: Store, tree: Path) -> None:
        self.tree = tree
        self._all = Path(store.folder(Retained.user(), "snapshots"))
        self.folder = self._all / f"{zlib.crc32(bytes(tree)):08x}{zlib.adler32(bytes(tree)):08x}"
        self.objects = Objects(self.folder)

    @contextlib.contextmanager
    def locked(self) -> Generator[None]:
        self.folder.mkdir(0o700, exist_ok=True)
        fd = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX)
            yield
        finally:
            os.close(fd)

    def take(self, earlier: Snapshot | None = None) -> Snapshot:
        """The tree as it is now. Needs the lock. Raises `OffcutError` or `OSError`.

        Given the snapshot from before the run, it covers the same files, whatever the run did to the ignore rules.
        """
        began = time.time_ns()
        self._prepare()
        visible = [*visible_paths(self.tree, self.folder), *(earlier.blobs if earlier else ())]
        own_store = os.path.relpath(self._all.parent.resolve(), self.tree)
        survey = Survey(self.tree, visible, skipped={".git", own_store})
        if earlier:
            for path in survey.files.keys() - earlier.blobs.keys():
                if earlier.survey.hides(path):
                    survey.leave_out(path, earlier.survey.reasons.get(path, "it was not tracked before the run"))
        blobs = self._store_files(survey, began, may_drop_own=earlier is None)
        return Snapshot(survey, blobs, began, is_repository(self.tree))

    def _store_files(self, survey: Survey, began: int, may_drop_own: bool) -> dict[str, str]:
        keys = {path: f"{signature(found)} {path}" for path, found in survey.files.items()}
        known = self._load_known()
        unknown = [path for path, key in keys.items() if key not in known.settled and key not in known.recent]
        if not self._make_room(sum(survey.files[path].st_size for path in unknown)) and may_drop_own:
            self._drop_own()
            return self._store_files(survey, began, may_drop_own=False)
        blobs: dict[str, str] = {}
        now_known = _Known({}, {})
        for path, key in keys.items():
            found = survey.files[path]
            try:
                blobs[path] = known.settled.get(key) or self._store_file(path, found)
            except NotCaptured as reason:
                survey.leave_out(path, str(reason))
                continue
            is_settled = found.st_ctime_ns < began - _COARSEST_TICK
            (now_known.settled if is_settled else now_known.recent)[key] = blobs[path]
        if now_known != known:
            (self.folder / "known.new").write_text(json.dumps(now_known))
            (self.folder / "known.new").rename(self.folder / "known")
        return blobs

    def _store_file(self, path: str, found: os.stat_result) -> str:
        return self.objects.write(b"blob", found.st_size, content_of(f"{self.tree}/{path}", found))

    def _load_known(self) -> _Known:
        try:
            return _Known(*json.loads((self.folder / "known").read_text()))
        except (FileNotFoundError, ValueError):
            return _Known({}, {})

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
        for name in ("known", "size"):
            (self.folder / name).unlink(missing_ok=True)
        shutil.rmtree(self.folder / "objects")
        self._prepare()

    def _make_room(self, adding: int) -> bool:
        """Count new bytes against the limit, dropping the trees that were used longest ago. False if ours is over."""
        text = os.environ.get(LIMIT_VARIABLE) or str(_DEFAULT_LIMIT)
        if not text.isdecimal():
            raise OffcutError(f"{LIMIT_VARIABLE} is {text[:20]!r}, not a number of bytes")
        limit, own = int(text), _counted(self.folder) + adding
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


def _counted(folder: Path) -> int:
    with contextlib.suppress(OSError, ValueError):
        return int((folder / "size").read_text())
    return 0
