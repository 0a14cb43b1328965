"""Writing and reading git's loose objects.

git could do it, but it maps a whole file into memory, and one file that shrinks under it ends the whole batch.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ...scopes import sync
from .disk import CHUNK_BYTES
from .entries import Version

_FOLDER_MODE = b"40000"


def object_id(size: int, content: Iterable[bytes]) -> str:
    """The name that a blob of this content has."""
    digest = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    for chunk in content:
        digest.update(chunk)
    return digest.hexdigest()


class Objects:
    """The objects of one repository. A writer holds that repository's lock."""

    def __init__(self, repository: Path) -> None:
        self._folder = f"{repository}/objects"

    def write(self, kind: bytes, size: int, content: Iterable[bytes]) -> str:
        """Store an object in constant memory, and give its name. If `content` raises, nothing is stored."""
        header = b"%s %d\0" % (kind, size)
        digest, compressor = hashlib.sha1(header, usedforsecurity=False), zlib.compressobj(level=1)
        draft = f"{self._folder}/incoming"
        with open(draft, "wb") as file:
            file.write(compressor.compress(header))
            for chunk in content:
                digest.update(chunk)
                file.write(compressor.compress(chunk))
            file.write(compressor.flush())
        name = digest.hexdigest()
        os.makedirs(f"{self._folder}/{name[:2]}", exist_ok=True)
        os.rename(draft, f"{self._folder}/{name[:2]}/{name[2:]}")
        return name

    def beginning(self, name: str, size: int) -> bytes:
        """About `size` bytes of an object that we wrote, and at most one chunk."""
        return next(self.content(name), b"")[:size]

    def content(self, name: str) -> Iterator[bytes]:
        """An object that we wrote, in chunks. Raises `OSError`."""
        decompressor, is_first = zlib.decompressobj(), True
        with open(f"{self._folder}/{name[:2]}/{name[2:]}", "rb") as file:
            while not decompressor.eof and (data := decompressor.unconsumed_tail or file.read(CHUNK_BYTES)):
                chunk = decompressor.decompress(data, CHUNK_BYTES)
                yield chunk.partition(b"\0")[2] if is_first else chunk
                is_first = False

    def sync(self, names: Iterable[str]) -> None:
        """Wait until these are on the disk, with all that git needs to find them. Raises `OSError`."""
        repository = Path(self._folder).parent
        files = [Path(self._folder, name[:2], name[2:]) for name in names]
        own_files = [repository / name for name in ("HEAD", "config", "refs", "objects")]
        for path in (*files, *{file.parent for file in files}, *own_files, repository, *repository.parents[:2]):
            with contextlib.suppress(FileNotFoundError):  # git knows the empty tree without an object.
                sync(path)

    def write_tree(self, files: Mapping[str, Version]) -> str:
        """A tree of these files, by their paths."""
        body = b"".join(row for _, row in sorted(self._tree_rows(files)))
        return self.write(b"tree", len(body), [body])

    def _tree_rows(self, files: Mapping[str, Version]) -> Iterator[tuple[bytes, bytes]]:
        """Each row after the key by which git sorts it."""
        folders: dict[str, dict[str, Version]] = {}
        for path, version in files.items():
            name, slash, rest = path.partition("/")
            if slash:
                folders.setdefault(name, {})[rest] = version
            else:
                yield os.fsencode(name), _row(_git_mode(version.mode), name, version.blob)
        for name, inside in folders.items():
            yield os.fsencode(f"{name}/"), _row(_FOLDER_MODE, name, self.write_tree(inside))


def _row(mode: bytes, name: str, target: str) -> bytes:
    return b"%s %s\0%s" % (mode, os.fsencode(name), bytes.fromhex(target))


def _git_mode(mode: int) -> bytes:
    if stat.S_ISLNK(mode):
        return b"120000"
    return b"100755" if mode & stat.S_IXUSR else b"100644"
