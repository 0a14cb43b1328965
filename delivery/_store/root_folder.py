"""The folders in which a store lies, and the logbooks in them.

A leaf: the launcher adds a line to a logbook for each call, without loading the store.
"""

from __future__ import annotations

import errno
import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from ...scopes._retained import Retained

OUTBOX = "outbox"
"""A root's folder for the tasks that have yet to reach an archive."""

_LOGBOOKS = "logbooks"
_OLDER = ".older"
_PAGE_BYTES = 2 << 20
_MOST_UNSAVED = 1000


class RootFolder:
    """A store's folder, which must be the user's own. With `shared_parent`, others may write the folder above it."""

    def __init__(self, path: str, *, shared_parent: bool = False) -> None:
        self.is_a_url = "://" in path or path.startswith("s3:/")
        """Whether `path` is a URL, in which case no folder is made. `pathlib` drops one of the slashes."""
        self.path = path if self.is_a_url else os.path.abspath(path)
        self.shared_parent = shared_parent

    @staticmethod
    def usual(env: Mapping[str, str]) -> list[RootFolder]:
        """The roots of the default store, in order of preference."""
        if home := env.get("OFFCUT_HOME"):
            return [RootFolder(os.path.expanduser(home))]
        # Neither XDG_STATE_HOME nor TMPDIR counts: clients strip them, and reader and writer would disagree.
        return [
            RootFolder(os.path.expanduser("~/.local/state/offcut")),
            RootFolder(f"/tmp/offcut-{os.geteuid()}", shared_parent=True),
            *_claude_codes_root(env),
        ]

    @staticmethod
    def claude_codes_folder(env: Mapping[str, str]) -> str:
        """The one folder, beside the project, that Claude Code's sandbox lets a command write."""
        name = f"claude-{os.geteuid()}"
        base = os.path.normpath(env.get("CLAUDE_CODE_TMPDIR") or "/tmp")
        # Inside the sandbox, the variable names the folder itself.
        return base if os.path.basename(base) == name else f"{base}/{name}"

    def make_folder(self, name: str) -> str:
        """A folder in it that only the user can enter. Raises `OSError`."""
        if self.is_a_url:
            raise OSError(errno.EINVAL, "a URL goes in OFFCUT_ARCHIVE")
        os.makedirs(self.path, 0o700, exist_ok=True)
        self.check_owner()
        os.makedirs(path := f"{self.path}/{name}", 0o700, exist_ok=True)
        return path

    def owes_an_archive(self) -> bool:
        """Whether an upload or a deletion is waiting in it."""
        try:
            return any(name.startswith("oc_") for name in os.listdir(f"{self.path}/{OUTBOX}"))
        except OSError:
            return False

    def check_owner(self) -> None:
        """Raise `OSError` unless it is there and is the user's own."""
        found = os.lstat(self.path) if self.shared_parent else os.stat(self.path)
        if stat.S_ISLNK(found.st_mode):
            raise PermissionError(errno.EPERM, "the store in /tmp is a symlink")
        if found.st_uid != os.geteuid():
            raise PermissionError(errno.EPERM, "the store belongs to another user")


class Logbook:
    """Short lines, each owned by a scope, that many processes add without a lock. Get one from `Store.logbook`.

    It keeps the latest 2 to 4 MiB in each root. Where no root can be written, lines last as long as this object.
    """

    def __init__(self, name: str, roots: Sequence[RootFolder]) -> None:
        self._name = name
        self._roots = roots
        self._unsaved: list[str] = []

    @staticmethod
    def usual(name: str) -> Logbook:
        """The logbook of this name in the default store."""
        return Logbook(name, RootFolder.usual(os.environ))

    @staticmethod
    def names_in(roots: Sequence[RootFolder]) -> set[str]:
        """The names of all logbooks that these roots have."""
        return {name.removesuffix(_OLDER) for folder in _logbook_folders(roots) for name in os.listdir(folder)}

    def add(self, owner: str, line: str, *, may_begin: bool = True) -> None:
        """Add a line for the scope of that name. Without `may_begin`, no file is made for it."""
        entry = f"{owner}\t{line}".replace("\n", " ")
        for root in self._roots:
            try:
                return self._append(root, f"{entry}\n".encode(errors="backslashreplace"), may_begin)
            except OSError:
                continue
        self._unsaved = [*self._unsaved[-_MOST_UNSAVED:], entry]
        return None

    def lines(self, scope: Retained | None = None) -> list[str]:
        """The lines of `scope` and its descendants, or all lines. They come root by root, the oldest first."""
        saved = (entry for path in self._paths() for entry in _entries(path))
        parts = (entry.partition("\t") for entry in (*saved, *self._unsaved))
        return [line for owner, _, line in parts if scope is None or scope.may_delete(owner)]

    def latest_lines(self, size: int, containing: str) -> list[str]:
        """The lines of any scope that contain this text, among the last `size` bytes that each root has."""
        paths = (f"{folder}/{self._name}" for folder in _logbook_folders(self._roots))
        return [entry.partition("\t")[2] for path in paths for entry in _entries(path, size) if containing in entry]

    def forget(self, scope: Retained) -> None:
        """Delete the lines of `scope` and its descendants. Raises `OSError`."""
        from ..._base.files import replacing  # Not at the top: it is no leaf.

        def others(entries: list[str]) -> list[str]:
            return [entry for entry in entries if not scope.may_delete(entry.partition("\t")[0])]

        self._unsaved = others(self._unsaved)
        for path in self._paths():
            if kept := others(_entries(path)):
                with replacing(path) as file:
                    file.write("".join(f"{entry}\n" for entry in kept).encode())
            else:
                os.unlink(path)

    def _append(self, root: RootFolder, data: bytes, may_begin: bool) -> None:
        if may_begin:
            root.make_folder(_LOGBOOKS)
        root.check_owner()
        path = f"{root.path}/{_LOGBOOKS}/{self._name}"
        if os.path.exists(path) and os.path.getsize(path) > _PAGE_BYTES:
            os.rename(path, path + _OLDER)
            may_begin = True
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | (os.O_CREAT if may_begin else 0), 0o600)
        try:
            os.write(descriptor, data)
        finally:
            os.close(descriptor)

    def _paths(self) -> Iterator[str]:
        for folder in _logbook_folders(self._roots):
            yield from filter(os.path.isfile, (f"{folder}/{self._name}{_OLDER}", f"{folder}/{self._name}"))


def _claude_codes_root(env: Mapping[str, str]) -> list[RootFolder]:
    """A root in Claude Code's temporary folder, if that is there and is the user's own."""
    folder = RootFolder.claude_codes_folder(env)
    try:
        found = os.lstat(folder)
    except OSError:
        return []
    is_own = stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid()
    return [RootFolder(f"{folder}/offcut", shared_parent=True)] if is_own else []


def _logbook_folders(roots: Sequence[RootFolder]) -> Iterator[str]:
    for root in roots:
        try:
            root.check_owner()
        except OSError:
            continue
        if os.path.isdir(folder := f"{root.path}/{_LOGBOOKS}"):
            yield folder


def _entries(path: str, last_bytes: int = 0) -> list[str]:
    try:
        with open(path, "rb") as file:
            if 0 < last_bytes < os.fstat(file.fileno()).st_size:
                file.seek(-last_bytes, os.SEEK_END)
                file.readline()
            return file.read().decode(errors="replace").split("\n")[:-1]  # The last may be half written.
    except OSError:
        return []
