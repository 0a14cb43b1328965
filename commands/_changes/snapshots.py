"""Snapshots of a working tree, made with git's plumbing in a repository of our own inside the store."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import shutil
import stat
import time
import zlib
from collections.abc import Generator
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


class Snapshots:
    """Those of one tree. The user's own index, refs and `.git` are never written."""

    def __init__(self, store: Store, tree: Path) -> None:
        self.tree = tree
        self._run_began = 0
        self._all = Path(store.folder(Retained.user(), "snapshots"))
        self.folder = self._all / f"{zlib.crc32(bytes(tree)):08x}{zlib.adler32(bytes(tree)):08x}"

    def git(self, *args: str, stdin: Path | None = None, users_config: bool = False) -> bytes:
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
        if done.status:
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
            self._delete("index.lock")  # Only a killed run can have left one.
            if before_run:
                self._prepare()
            if not self._add_changes(before_run):
                shutil.rmtree(self.folder / "objects")
                self._delete("index", "size", "tree")
                self._prepare()
                self._add_changes(may_drop_own=False)
            if before_run and self._drop_newly_ignored():
                self._add_changes(may_drop_own=False)
            if not (latest := self.folder / "tree").exists():
                (self.folder / "tree.new").write_bytes(self.git("write-tree"))
                (self.folder / "tree.new").rename(latest)
            os.utime(latest)  # By the file system's clock, which lags ours.
            self._run_began = latest.stat().st_ctime_ns
            return latest.read_text().strip()

    def _delete(self, *names: str) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)

    def _add_changes(self, may_drop_own: bool) -> bool:
        """False, with nothing added, if this tree's old snapshots must go first."""
        listed = self.git("ls-files", "-z", "--others", "--modified", "--exclude-standard", users_config=True)
        sizes = {name: _size(os.path.join(bytes(self.tree), name)) for name in listed.split(b"\0")[:-1]}
        if not self._make_room(sum(filter(None, sizes.values())), may_drop_own):
            return False
        if any(name.endswith(b".gitignore") for name in sizes):
            self._delete("ignores-checked")
            # What a run only stopped ignoring is not its work, and a revert must not delete it.
            sizes = {name: size for name, size in sizes.items() if size is None or self._is_new(name)}
        # A name that ends in a slash is a nested repository.
        gone = [name for name, size in sizes.items() if size is None and not name.endswith(b"/")]
        present = [name for name, size in sizes.items() if size is not None]
        for names, flags in ((gone, ["--force-remove"]), (present, ["--add", "--remove", "--replace"])):
            if names:
                self._delete("tree")
                (self.folder / "names").write_bytes(b"\0".join([*names, b""]))
                self.git("update-index", *flags, "-z", "--stdin", stdin=self.folder / "names")
        return True

    def _is_new(self, name: bytes) -> bool:
        return os.lstat(os.path.join(bytes(self.tree), name)).st_ctime_ns >= self._run_began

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
                self._delete("ignores-checked")

    def _drop_newly_ignored(self) -> bool:
        """The index would go on tracking such files, so it is dropped if it has any."""
        if (checked := self.folder / "ignores-checked").exists():
            return False
        if stale := self.git("ls-files", "-z", "--cached", "--ignored", "--exclude-standard", users_config=True):
            self._delete("index", "tree")
        checked.touch()
        return bool(stale)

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


def _size(path: bytes) -> int | None:
    """`None` for all that a snapshot cannot hold: what is gone, unreadable, no file, or reached through a link."""
    with contextlib.suppress(OSError):
        found = os.lstat(path)
        storable = stat.S_ISLNK(found.st_mode) or (stat.S_ISREG(found.st_mode) and os.access(path, os.R_OK))
        if storable and os.path.realpath(folder := os.path.dirname(path)) == folder:
            return found.st_size
    return None


def _counted(folder: Path) -> int:
    with contextlib.suppress(OSError, ValueError):
        return int((folder / "size").read_text())
    return 0
