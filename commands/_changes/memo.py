"""What one snapshot leaves for the next, so that a file which has not changed is not read again."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Any, Literal

from ...scopes import replacing

Name = Literal["settled", "recent", "folders"]
"""
settled: for each path, the hash of its signature and its blob.
recent: that hash for each file read so soon after a write that another write could leave it the same. Such a file is
    read again, but not counted against the limit again.
folders: those that held tracked files.
"""


class Memo:
    """It lives among the objects that it names, and is dropped with them."""

    def __init__(self, repository: Path) -> None:
        self._folder = repository / "objects/info"

    def load(self, name: Name) -> dict[str, Any]:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return json.loads((self._folder / name).read_bytes())
        return {}

    def save(self, name: Name, table: dict[str, Any]) -> None:
        self._folder.mkdir(exist_ok=True)
        with replacing(self._folder / name) as file:
            file.write(json.dumps(table).encode())
