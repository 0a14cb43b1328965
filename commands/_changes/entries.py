"""What a change is made of."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from typing import NamedTuple

UNKNOWN_OWNER = (-1, -1)


class Version(NamedTuple):
    """A file, symlink or folder at one moment."""

    mode: int
    blob: str
    """Empty for a folder. A symlink's holds its target."""
    owner: tuple[int, int] = UNKNOWN_OWNER
    """User and group. A change of format 1 knows neither these, nor more of `mode` than git does."""

    @staticmethod
    def of(found: os.stat_result, blob: str = "") -> Version:
        return Version(found.st_mode, blob, (found.st_uid, found.st_gid))

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    def has_content_of(self, other: Version | None) -> bool:
        return other is not None and (self.blob, self.is_link) == (other.blob, other.is_link)


class ChangedPath(NamedTuple):
    """One path that differs between the snapshots. A rename is a deletion and a creation."""

    path: str
    """Relative to the tree. A folder's ends in a slash."""
    before: Version | None
    after: Version | None
    doubt: str = ""
    """Why the content that the run left here may not be the run's own work, if it may not."""
    source: str = ""
    """The path from which the run moved that content here, if it did."""

    @property
    def is_folder(self) -> bool:
        return self.path.endswith("/")


class Findings(NamedTuple):
    entries: list[ChangedPath]
    unseen: dict[str, str]
    """The paths that may have changed although no entry says how, each with the reason."""


def parents(path: str) -> list[str]:
    """The folders above `path`, the outermost first."""
    names = path.removesuffix("/").split("/")
    return ["/".join(names[:count]) for count in range(1, len(names))]


def folders_above(entries: Iterable[ChangedPath]) -> set[str]:
    """Every folder that holds one of these, spelled as a folder's own entry is, with a slash at its end."""
    return {f"{folder}/" for entry in entries for folder in parents(entry.path)}
