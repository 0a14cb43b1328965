"""Checks that an `Archive` keeps the protocol's promises."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable

from ...._base.conformance import expect, run_checks
from .bucket import PART_BYTES
from .protocol import Archive, map_in_threads

_RACERS = 8
_MORE_THAN_A_PAGE = 1005


def check_archive(archive: Archive) -> None:
    """For an archive's tests: raise `AssertionError`, naming each promise that `archive` breaks.

    It writes about a thousand objects below `conformance/`, and deletes them again.
    """
    prefix = f"conformance/{os.urandom(8).hex()}/"
    try:
        run_checks(archive.name, _CHECKS, archive, prefix)
    finally:
        with contextlib.suppress(Exception):
            map_in_threads(archive.delete, archive.list(prefix))


def _objects_come_back_exactly(archive: Archive, prefix: str) -> None:
    for number, data in enumerate([b"", bytes(range(256)), os.urandom(PART_BYTES)]):
        key = f"{prefix}{'Long_key-' * 25}.{number}/x"
        archive.put(key, data)
        found = archive.get(key)
        expect((type(found), len(found), found == data), (bytes, len(data), True))


def _a_range_ends_where_the_object_does(archive: Archive, prefix: str) -> None:
    archive.put(key := f"{prefix}digits", b"0123456789")
    for offset, size, wanted in [(0, 3, b"012"), (4, 1, b"4"), (7, -1, b"789"), (8, 99, b"89"), (20, 5, b"")]:
        expect(archive.get(key, offset, size), wanted)


def _a_missing_object_raises_file_not_found(archive: Archive, prefix: str) -> None:
    expect(_raises(FileNotFoundError, lambda: archive.get(f"{prefix}absent")), True)
    expect(_raises(FileNotFoundError, lambda: archive.get(f"{prefix}absent", 0, 5)), True)


def _a_put_replaces_unless_it_is_create_only(archive: Archive, prefix: str) -> None:
    archive.put(key := f"{prefix}one", b"the first", create_only=True)
    archive.put(key, b"second")
    expect(_raises(FileExistsError, lambda: archive.put(key, b"third", create_only=True)), True)
    expect(archive.get(key), b"second")


def _of_racing_creators_exactly_one_wins(archive: Archive, prefix: str) -> None:
    def wins(key: str, data: bytes) -> bool:
        return not _raises(FileExistsError, lambda: archive.put(key, data, create_only=True))

    entries = [b"%d" % racer * 50_000 for racer in range(_RACERS)]
    for key in (f"{prefix}race.{race}" for race in range(10)):
        outcomes = map_in_threads(functools.partial(wins, key), entries)
        expect(sum(outcomes), 1)
        expect(archive.get(key) == entries[outcomes.index(True)], True)


def _a_listing_is_whole_and_in_order(archive: Archive, prefix: str) -> None:
    keys = [f"{prefix}in/{number % 3}/{number:04d}" for number in range(_MORE_THAN_A_PAGE)]
    map_in_threads(lambda key: archive.put(key, b""), [f"{prefix}inside/x", *reversed(keys)])
    found = list(archive.list(f"{prefix}in/"))
    expect((len(found), found == sorted(keys)), (len(keys), True))
    expect(list(archive.list(f"{prefix}absent/")), [])


def _a_deleted_object_is_gone_and_may_be_deleted_again(archive: Archive, prefix: str) -> None:
    prefix += "deleting/"
    for name in ("kept", "kept.not"):
        archive.put(prefix + name, b"data")
    for _ in range(2):
        archive.delete(f"{prefix}kept.not")
    expect(list(archive.list(prefix)), [f"{prefix}kept"])
    expect(_raises(FileNotFoundError, lambda: archive.get(f"{prefix}kept.not")), True)
    archive.put(f"{prefix}kept.not", b"again", create_only=True)


def _raises(kind: type[OSError], request: Callable[[], object]) -> bool:
    try:
        request()
    except kind:
        return True
    return False


_CHECKS = (
    _objects_come_back_exactly,
    _a_range_ends_where_the_object_does,
    _a_missing_object_raises_file_not_found,
    _a_put_replaces_unless_it_is_create_only,
    _of_racing_creators_exactly_one_wins,
    _a_listing_is_whole_and_in_order,
    _a_deleted_object_is_gone_and_may_be_deleted_again,
)
