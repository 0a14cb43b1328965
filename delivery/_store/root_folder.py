"""The folders that hold a user's records. A leaf, since the launcher needs them without the store."""

from __future__ import annotations

import errno
import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


class RootFolder:
    """For stores: a folder that must be the user's own. With `shared_parent`, others may write the folder above it."""

    OUTBOX = "outbox"
    """The folder in it for what has yet to reach an archive."""

    def __init__(self, path: str, *, shared_parent: bool = False) -> None:
        self.is_a_url = "://" in path or path.startswith("s3:/")
        """Whether it was given as one, in which case no folder is made. `pathlib` drops one of the slashes."""
        self.path = path if self.is_a_url else os.path.abspath(path)
        self.shared_parent = shared_parent

    @staticmethod
    def usual(env: Mapping[str, str]) -> list[RootFolder]:
        """Those of the usual store, in order of preference."""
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
            return any(name.startswith("oc_") for name in os.listdir(f"{self.path}/{self.OUTBOX}"))
        except OSError:
            return False

    def check_owner(self) -> None:
        """Raise `OSError` unless it is there and is the user's own."""
        found = os.lstat(self.path) if self.shared_parent else os.stat(self.path)
        if stat.S_ISLNK(found.st_mode):
            raise PermissionError(errno.EPERM, "the store in /tmp is a symlink")
        if found.st_uid != os.geteuid():
            raise PermissionError(errno.EPERM, "the store belongs to another user")


def _claude_codes_root(env: Mapping[str, str]) -> list[RootFolder]:
    """A root in Claude Code's temporary folder, if that is there and is the user's own."""
    folder = RootFolder.claude_codes_folder(env)
    try:
        found = os.lstat(folder)
    except OSError:
        return []
    is_own = stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid()
    return [RootFolder(f"{folder}/offcut", shared_parent=True)] if is_own else []
