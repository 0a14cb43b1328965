"""Snapshots of a working tree, made with git's plumbing in a repository of our own inside the store."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import shutil
import time
import zlib
from collections.abc import Generator, Sequence
from pathlib import Path

from ...delivery import Store
from ...scopes import OffcutError, ProcessRunner, Retained

LIMIT_VARIABLE = "OFFCUT_MAX_SNAPSHOT_BYTES"
_DEFAULT_LIMIT = 1 << 30
_UNUSED_SECONDS = 14 * 86400

# Bytes go in and come out as they are, and no program that a repository or its user configured is run.
_ATTRIBUTES = "* -text -ident -filter -working-tree-encoding !diff !merge\n"
_CONFIG = """\
[core]
repositoryformatversion = 0
bare = false
filemode = true
symlinks = true
autocrlf = false
fsmonitor = false
splitIndex = false
ignoreStat = false
sparseCheckout = false
quotePath = false
hooksPath = /dev/null
fsync = none
looseCompression = 1
"""


def tree_of(folder: Path) -> Path:
    """The repository that holds `folder`, or else the folder itself."""
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


class Snapshots:
    """Those of one tree. The user's own index, refs and `.git` are never written."""

    def __init__(self, store: Store, tree: Path) -> None:
        self.tree = tree
        self._all = Path(store.folder(Retained.user(), "snapshots"))
        self.folder = self._all / f"{zlib.crc32(bytes(tree)):08x}{zlib.adler32(bytes(tree)):08x}"

    def git(
        self, *args: str, allowed: Sequence[int] = (0,), stdin: Path | None = None, users_config: bool = False
    ) -> bytes:
        """`users_config` is needed only to find the user's own ignore file."""
        unset = [word for name in os.environ if name.startswith("GIT_") for word in ("-u", name)]
        settings = [
            "GIT_LITERAL_PATHSPECS=1",
            "GIT_CONFIG_NOSYSTEM=1",
            *["GIT_CONFIG_GLOBAL=/dev/null"] * (not users_config),
        ]
        argv = ["env", *unset, *settings, "git", f"--git-dir={self.folder}", f"--work-tree={self.tree}", *args]
        program, *words = ["/bin/sh", "-c", 'exec "$@" < "$0"', str(stdin), *argv] if stdin else argv
        done = ProcessRunner().run(program, words, self.tree if self.tree.is_dir() else os.sep)
        if done.status not in allowed:
            cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise OffcutError("git is not installed" if done.status == 127 else f"git {args[0]} failed: {cause}")
        return done.stdout

    @contextlib.contextmanager
    def locked(self) -> Generator[None]:
        self.folder.mkdir(0o700, exist_ok=True)
        fd = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX)
            yield
        finally:
            os.close(fd)

    def take(self, *, before_run: bool) -> str:
        """The ID of the tree as it is now. Raises `OffcutError` or `OSError`."""
        with self.locked():
            (self.folder / "index.lock").unlink(missing_ok=True)  # Only a killed run can have left one.
            if before_run:
                self._prepare()
            if not self._add_changes(before_run):
                shutil.rmtree(self.folder / "objects")
                for name in ("index", "size"):
                    (self.folder / name).unlink(missing_ok=True)
                self._prepare()
                self._add_changes(may_drop_own=False)
            return self.git("write-tree").decode().strip()

    def _add_changes(self, may_drop_own: bool) -> bool:
        """False, with nothing added, if this tree's old snapshots must go first."""
        listed = self.git("ls-files", "-z", "--others", "--modified", "--exclude-standard", users_config=True)
        names = set(listed.split(b"\0")[:-1])
        if not self._make_room(sum(_size(self.tree / os.fsdecode(name)) for name in names), may_drop_own):
            return False
        if names:
            # Status 1 is for what git cannot add, such as a nested repository with no commit.
            self.git("add", "--all", "--ignore-errors", allowed=(0, 1), users_config=True)
        return True

    def _prepare(self) -> None:
        os.utime(self.folder)
        for name in ("objects", "refs", "info"):
            (self.folder / name).mkdir(exist_ok=True)
        own, users = self._all.parent.resolve(), self.tree / ".git/info/exclude"
        excluded = users.read_bytes() if users.is_file() else b""
        if own.is_relative_to(self.tree):
            excluded += b"\n/" + re.sub(rb"([^\w/])", rb"\\\1", bytes(own.relative_to(self.tree))) + b"/\n"
        files = {"HEAD": b"ref: refs/heads/none\n", "config": _CONFIG.encode(), "info/attributes": _ATTRIBUTES.encode()}
        for name, content in (files | {"info/exclude": excluded}).items():
            if not (path := self.folder / name).exists() or path.read_bytes() != content:
                path.write_bytes(content)
        if self.git("ls-files", "-z", "--cached", "--ignored", "--exclude-standard", users_config=True):
            (self.folder / "index").unlink()  # It holds files that have become ignored since.

    def _make_room(self, adding: int, may_drop_own: bool) -> bool:
        """Count new bytes against the limit, dropping the trees that were used longest ago. False if ours must go."""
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
        return own <= limit or not may_drop_own


def _size(path: Path) -> int:
    with contextlib.suppress(OSError):
        return path.lstat().st_size
    return 0


def _counted(folder: Path) -> int:
    with contextlib.suppress(OSError, ValueError):
        return int((folder / "size").read_text())
    return 0
