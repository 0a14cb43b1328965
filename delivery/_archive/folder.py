"""An archived record's files, as a `Record` reads them: block by block, through a cache in the local store."""

from __future__ import annotations

import contextlib
import errno
import zlib
from collections.abc import Generator, Mapping

from .._store.collection import admit_to_cache
from .._store.manifest import BLOCK_BYTES
from .._store.roots import Roots
from .._store.shelf import CACHE, StoreError
from .bucket import Bucket
from .documents import ArchivedManifest


@contextlib.contextmanager
def asking(bucket: Bucket, action: str) -> Generator[None]:
    """Turns the archive's failure into a `StoreError`, which unlike a `BadReference` may pass."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        is_away = isinstance(error, ConnectionError | TimeoutError)
        state = f"is unreachable ({cause}); try again later" if is_away else f"failed: {cause}"
        raise StoreError(f"cannot {action}: the archive {bucket.name} {state}") from None


class BlockCache:
    """Nothing here fails: where no root can be written, blocks are fetched again."""

    def __init__(self, roots: Roots) -> None:
        self._roots = roots

    def get(self, key: str) -> bytes | None:
        for shelf in self._roots.shelves:
            with contextlib.suppress(OSError):
                return shelf.drawer(CACHE).read(key)
        return None

    def keep(self, key: str, data: bytes) -> None:
        """The key begins with the record's name."""
        for shelf in self._roots.shelves:
            with contextlib.suppress(OSError):
                shelf.drawer(CACHE).replace(key, data)
                admit_to_cache(shelf, self._roots.limits, len(data), self._roots.clock())
                return

    def names(self) -> set[str]:
        """Those of the records that it has blocks of."""
        return {file.partition(".")[0] for shelf in self._roots.shelves for file in shelf.drawer(CACHE).names()}

    def drop(self, names: set[str]) -> None:
        for drawer in (shelf.drawer(CACHE) for shelf in self._roots.shelves):
            for file in drawer.names():
                if file.partition(".")[0] in names:
                    with contextlib.suppress(OSError):
                        drawer.delete(file)


class ArchivedFolder:
    """`RecordFiles` that are read only in whole blocks."""

    def __init__(self, record: ArchivedManifest, bucket: Bucket, cache: BlockCache) -> None:
        self.name = record.name
        self._stamp = record.stamp
        self._pieces = record.manifest.pieces()
        self._bucket = bucket
        self._cache = cache

    def sizes(self) -> Mapping[str, int]:
        return {file: piece.size for file, piece in self._pieces.items()}

    def read(self, file: str, offset: int = 0, size: int = -1) -> bytes:
        if file not in self._pieces:
            raise FileNotFoundError(errno.ENOENT, f"no file {file}")
        checksum, key = self._pieces[file].checksums[offset // BLOCK_BYTES], f"{self.name}.{file}.{offset}"
        if (cached := self._cache.get(key)) is not None and zlib.crc32(cached) == checksum:
            return cached
        with asking(self._bucket, f"read {self.name}"):
            data = self._bucket.read(self._stamp, file, offset, size)
        if data is None:
            raise FileNotFoundError(errno.ENOENT, f"no part of {file} at {offset}")
        if zlib.crc32(data) == checksum:  # Otherwise the reader reports the damage.
            self._cache.keep(key, data)
        return data
