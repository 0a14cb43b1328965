"""The contents that a replay will write, gathered in a scratch folder so that none is held in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from ...scopes import OffcutError
from .disk import CHUNK_BYTES
from .git import own_git
from .objects import object_id

_DAMAGED = "this change's snapshots are damaged; nothing was changed"
_SNIFFED_BYTES = 8000


class Conflict(Exception):
    """A path has changed since the run, in a way that cannot be merged. The message says how."""


class Contents:
    def __init__(self, repository: Path, scratch: Path) -> None:
        self._repository = repository
        self._scratch = scratch
        self._places: dict[str, tuple[Path, int, int]] = {}
        """The file, offset and size of each blob."""

    def fetch(self, blobs: Iterable[str]) -> None:
        """Make these blobs readable. Raises `OffcutError`."""
        names = sorted(set(blobs) - self._places.keys())
        if not names:
            return
        request, batch = self._scratch / "names", self._scratch / f"batch-{len(self._places)}"
        request.write_text("".join(f"{name}\n" for name in names))
        own_git(self._repository, "cat-file", "--batch", stdin=request, stdout=batch)
        with batch.open("rb") as file:
            for name in names:
                size = file.readline().rpartition(b" ")[2].strip()
                if not size.isdigit():
                    raise OffcutError(_DAMAGED)
                self._places[name] = batch, file.tell(), int(size)
                file.seek(file.tell() + int(size) + 1)

    def read(self, blob: str) -> Iterator[bytes]:
        path, offset, size = self._places[blob]
        with path.open("rb") as file:
            file.seek(offset)
            for start in range(0, size, CHUNK_BYTES):
                yield file.read(min(CHUNK_BYTES, size - start))

    def merge(self, current: Iterable[bytes], base: str, target: str) -> str:
        """The blob that has the edits from `base` to `target`, made to `current`. Raises `Conflict`."""
        self.fetch([base, target])
        sides = [self._scratch / name for name in ("current", "base", "target")]
        for side, content in zip(sides, (current, self.read(base), self.read(target)), strict=True):
            with side.open("w+b") as file:
                file.writelines(content)
                file.seek(0)
                if b"\0" in file.read(_SNIFFED_BYTES):
                    raise Conflict("it is binary, and has been changed since")
        try:
            merged = own_git(self._repository, "merge-file", "-p", *map(str, sides))
        except OffcutError:
            raise Conflict("later edits touch the same lines") from None
        blob = object_id(len(merged), [merged])
        (self._scratch / blob).write_bytes(merged)
        self._places[blob] = self._scratch / blob, 0, len(merged)
        return blob
