"""Which project a folder belongs to."""

from pathlib import Path


def project_of(folder: Path) -> Path:
    """The git repository that holds `folder`, or else the folder itself."""
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if _is_repository(each / ".git")), folder)


def _is_repository(marker: Path) -> bool:
    # Existing is not enough: Codex's sandbox puts an empty `.git` in each folder that it may write, /tmp included.
    try:
        return marker.stat().st_size > 0 if marker.is_file() else (marker / "HEAD").exists()
    except OSError:
        return False
