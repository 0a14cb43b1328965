"""Which project a folder belongs to."""

from pathlib import Path


def project_of(folder: Path) -> Path:
    """Give the git repository that holds `folder`, or else the folder itself."""
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if is_repository(each)), folder)


def is_repository(folder: Path) -> bool:
    """Whether `folder` is the top of a git repository or worktree."""
    marker = folder / ".git"
    # Existing is not enough: Codex's sandbox puts an empty `.git` in each folder that it may write, /tmp included.
    try:
        return marker.stat().st_size > 0 if marker.is_file() else (marker / "HEAD").exists()
    except OSError:
        return False
