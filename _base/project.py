"""Which project a folder belongs to. A leaf."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path


def project_of(folder: Path) -> Path:
    """Give the git repository that holds `folder`, or else the folder itself."""
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if is_repository(each)), folder)


def is_repository(folder: str | Path) -> bool:
    """Whether `folder` is the top of a git repository or worktree."""
    marker = f"{folder}/.git"
    # Existing is not enough: Codex's sandbox puts an empty `.git` in each folder that it may write, /tmp included.
    try:
        return os.path.getsize(marker) > 0 if os.path.isfile(marker) else os.path.exists(f"{marker}/HEAD")
    except OSError:
        return False
