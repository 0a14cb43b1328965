"""A process that empties an outbox, for when the one that was at it ends. It gives up at the first failure."""

from __future__ import annotations

import sys
import time

import orjson

from ..files import FileShelf
from ..outbox import tag_of
from ..roots import Limits, Roots
from .bucket import Bucket
from .protocol import Archive
from .s3 import S3Archive
from .uploader import Courier
from .waiting import TimelyArchive


def finisher_argv(roots: Roots, archive: Archive, seconds: float) -> list[str]:
    """Empty if another process could not reach this store or this archive."""
    folders = [(shelf.path, shelf.shared_parent) for shelf in roots.shelves if isinstance(shelf, FileShelf)]
    if not folders or not isinstance(archive, S3Archive):
        return []
    job = orjson.dumps([archive.name, seconds, tuple(roots.limits), [shared for _, shared in folders]])
    return [sys.executable, "-P", "-E", "-m", __name__, job.decode(), *(path for path, _ in folders)]


def _main(job: str, *paths: str) -> None:
    url, seconds, limits, shared_parents = orjson.loads(job)
    shelves = [FileShelf(path, shared_parent=shared) for path, shared in zip(paths, shared_parents, strict=True)]
    roots = Roots(shelves, lambda: Limits(*limits), time.time)
    roots.archive_tag = tag_of(url)
    Courier(roots, Bucket(TimelyArchive(S3Archive(url), seconds), time.time), seconds, list).finish_all()


if __name__ == "__main__":
    _main(*sys.argv[1:])
