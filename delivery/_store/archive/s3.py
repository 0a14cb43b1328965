"""The archive in an S3 bucket. The launcher loads this file to check a URL, so slow imports wait for a request."""

from __future__ import annotations

import contextlib
import os
import re
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar, final

from ...._base.errors import UsageError

if TYPE_CHECKING:
    from obstore import GetOptions
    from obstore.store import S3Store

    from .s3_client import S3Client

T = TypeVar("T")

_URL = r"s3://([a-zA-Z0-9][\w.-]{1,254})((?:/(?!\.\.?(?:/|\Z))[^/\x00-\x1f\x7f\ud800-\udfff]+)*)/?"
_LONGEST_URL = 600
"""With our longest key, that stays within S3's 1,024 bytes."""
_KEYS_IN_A_PAGE = 1000
_first_user: dict[str, int] = {}
"""A forked child has none of obstore's threads, but shares their descriptors. Its requests would crash the parent."""


@final
class S3Archive:
    """An `Archive` at `s3://BUCKET/PREFIX`, which needs the `s3` extra. Raises `UsageError` for any other URL.

    Credentials, the region and the endpoint come from AWS's usual variables, files and roles.
    """

    def __init__(self, url: str) -> None:
        found = re.fullmatch(_URL, url, re.ASCII)
        if not found or len(url.encode()) > _LONGEST_URL:
            raise UsageError(f"an archive is named as s3://BUCKET/PREFIX, not as {url[:60]!r}")
        self.name = url.removesuffix("/")
        """Its URL."""
        self._bucket, self._prefix = found[1], found[2].removeprefix("/")
        self._lock = threading.Lock()
        self._client: S3Client | None = None

    def put(self, key: str, data: bytes, *, create_only: bool = False) -> None:
        """Write an object in one request."""
        mode = "create" if create_only else "overwrite"
        self._request(lambda store: store.put(key, data, mode=mode, use_multipart=False))

    def get(self, key: str, offset: int = 0, size: int = -1) -> bytes:
        """Read a range of an object in one request."""
        options: GetOptions = {}
        if size > 0 or offset:
            options["range"] = (offset, offset + size) if size > 0 else {"offset": offset}
        with contextlib.suppress(EOFError):
            return self._request(lambda store: store.get(key, options=options).bytes().to_bytes() if size else b"")
        return b""

    def list(self, prefix: str) -> Iterator[str]:
        """Give the keys, with one request for each thousand."""
        # Each page is asked for by itself, since a long listing may outlast the credentials that it began with.
        yield from (page := self._page(prefix, None))
        while len(page) >= _KEYS_IN_A_PAGE:
            yield from (page := self._page(prefix, page[-1]))

    def delete(self, key: str) -> None:
        """Delete an object in one request."""
        with contextlib.suppress(FileNotFoundError):
            self._request(lambda store: store.delete(key))

    def _page(self, prefix: str, after: str | None) -> tuple[str, ...]:
        def first_page(store: S3Store) -> tuple[str, ...]:
            pages = store.list(prefix, offset=after, chunk_size=_KEYS_IN_A_PAGE)  # pyright: ignore[reportUnknownMemberType]
            return tuple(found["path"] for found in next(pages, ()))

        return self._request(first_page)

    def _request(self, action: Callable[[S3Store], T]) -> T:
        if _first_user.setdefault("pid", os.getpid()) != os.getpid():
            raise OSError("its client does not survive a fork; fork workers before its first use, or spawn them")
        try:
            from .s3_client import S3Client

            with self._lock:
                self._client = self._client or S3Client(self._bucket, self._prefix)
            return self._client.request(action)
        except ImportError as error:
            raise OSError(f"{error.name} is missing; install Offcut again with its [s3] extra") from None
