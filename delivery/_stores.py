"""The store as modules see it: its records, and the two ways to add one.

What writes is imported when it is first used, so that reading loads no writer. So is all that concerns an archive.
"""

from __future__ import annotations

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Self, final

from .._base.errors import UsageError
from .._base.frozen import evolve
from .._base.text import Stream
from ..scopes._retained import Retained
from ._store.backend import StoreError
from ._store.files import FileBackend
from ._store.limits import (
    DEFAULT_ARCHIVE_SECONDS,
    DEFAULT_SNAPSHOT_BYTES,
    MIN_LIMIT_BYTES,
    Limits,
    checked_days,
    checked_seconds,
    checked_size,
)
from ._store.manifest import Origin
from ._store.outbox import deletions_owed, tag_of, tags_on
from ._store.record import Record
from ._store.root_folder import Logbook, RootFolder
from ._store.roots import Roots
from ._values.budget import Budget
from ._values.filter import KnownSecrets
from ._values.output import BadReference, OmittedOutput, parse_reference
from ._values.progress import Progress
from ._views.style import Style

if TYPE_CHECKING:
    from ._capture.capture import Capture
    from ._store.archive.protocol import Archive
    from ._store.archive.shared import SharedRecords
    from ._store.collection import Collected

_MOST_LISTED_FROM_AN_ARCHIVE = 1000


def _anywhere(folder: str) -> bool:
    return True


class Store:
    """The base of `FileStore` and `MemoryStore`, which differ only in where the bytes are.

    Each method takes the scope whose records it may touch. With an archive, those of other workers are among them, and
    a method raises `StoreError` if it needs the archive and cannot reach it.
    """

    archive: Archive | None = None
    """Where its records are shared with other workers, if anywhere."""
    _archive_seconds = 0.0
    _snapshot_bytes: int | None = None

    def __init__(self, roots: Roots, env: Mapping[str, str] = os.environ) -> None:
        self.roots = roots
        """Internal: this machine's records, as Offcut's own code reads and writes them."""
        self._env = env

    @property
    def limits(self) -> Limits:
        """How much it keeps. Raises `StoreError` if a limit in the environment is no number, or too small."""
        return self.roots.limits

    @property
    def snapshot_bytes(self) -> int:
        """The limit of the snapshots that track changes. Raises `StoreError` as `limits` does."""
        return self._snapshot_bytes or _size_in(self._env, "OFFCUT_MAX_SNAPSHOT_BYTES", DEFAULT_SNAPSHOT_BYTES)

    def with_archive(self, archive: Archive | str, seconds: float | None = None) -> Self:
        """The same store with this archive, or that of this URL, or none for `""`. Raises `UsageError` for a bad URL.

        `seconds` is the longest that a call waits for it; by default `OFFCUT_ARCHIVE_SECONDS`, or else 10.
        """
        import copy  # Not at the top: a store without an archive would pay for it.

        store = copy.copy(self)
        store.roots = copy.copy(self.roots)
        store._connect(archive, seconds)  # noqa: SLF001
        return store

    @functools.cached_property
    def local(self) -> Self:
        """The same store without its archive: it has only this machine's records, and makes no request."""
        return self if self.archive is None else self.with_archive("")

    @functools.cached_property
    def shared(self) -> SharedRecords | None:
        """Internal: the parts that join it to its archive, if it has one."""
        if self.archive is None:
            return None
        from ._store.archive.shared import SharedRecords

        return SharedRecords(self.roots, self.archive, self._archive_seconds)

    def open(self, scope: Retained, reference: str) -> Record:
        """Find the slot that a reference names. Raises `BadReference`."""
        scope = scope.holding_a_reference()
        return self.shared.finder.open(scope, reference) if self.shared else self.roots.open(scope, reference)

    def records(self, scope: Retained) -> list[Record]:
        """Give slot 0 of every record that can be opened, the newest first. Each that is archived takes a request."""
        return list(self.shared.finder.newest_first(scope, _anywhere)) if self.shared else self.roots.records(scope)

    def latest(self, scope: Retained, made_in: Callable[[str], bool] = _anywhere) -> Iterator[Record]:
        """Like `records`, but one by one, so that stopping early saves requests. It opens up to 1,000 archived ones.

        `made_in` chooses among them by their `cwd`.
        """
        if self.shared:
            return self.shared.finder.newest_first(scope, made_in, _MOST_LISTED_FROM_AN_ARCHIVE)
        return (record for record in self.records(scope) if made_in(record.cwd))

    def newest_here(self, scope: Retained, made_in: Callable[[str], bool] = _anywhere) -> Record | None:
        """The newest record that this worker has made. `made_in` chooses among them by their `cwd`."""
        records = self.local.latest(scope, made_in)
        return next((each for each in records if not (self.shared and self.shared.was_deleted(each.reference))), None)

    def forget(self, scope: Retained, reference: str | None = None, *, every_worker: bool = False) -> int:
        """Delete a record with all its slots, for every worker, and return the count.

        With no reference, it deletes every record of this worker and every line of a logbook that `scope` may delete;
        with `every_worker`, the records of the others too. Raises `StoreError` while another can still read one.
        """
        scope = scope.holding_a_reference() if reference else scope
        owed = self._still_owed_to_other_archives(scope, reference)
        if reference and owed:  # An earlier call has deleted the local copy.
            raise _still_shared(owed)
        owed += self._queue_for_other_archives(scope, reference)
        if not self.shared:
            count = self.roots.forget(scope, reference)
        elif reference:
            count = self.shared.deleter.forget(scope, reference)
        else:
            count = self.shared.deleter.forget_all(scope, every_worker)
        if owed:
            raise _still_shared(owed)
        return count

    def collect(self, scope: Retained, *, every_worker: bool = False) -> Collected:
        """Apply the limits now. An archive also gets all that it is still owed.

        With `every_worker`, the user's scope also applies this store's age limit to what other workers have made.
        """
        return self.shared.deleter.collect(scope, every_worker) if self.shared else self.roots.collect()

    def folder(self, scope: Retained, name: str) -> str:
        """A private folder for a module's own files, whose size the module must limit. Raises `StoreError`.

        It is read-only only if no root can be written.
        """
        return self.roots.folder(name)

    def logbook(self, name: str) -> Logbook:
        """The lines that are kept under this name, which must be valid as a file's name."""
        return self.roots.logbook(name)

    def leaving_room(self, budget: Budget) -> Budget:
        """For hosts: the same budget, in which plans leave room to say whether their references are shared."""
        return budget if self.archive is None else evolve(budget, has_archive=True)

    def capture(
        self,
        scope: Retained,
        budget: Budget,
        *,
        command: str = "",
        cwd: str | os.PathLike[str] = "",
        progress: Progress | None = None,
        style: Style | None = None,
        description: OmittedOutput | None = None,
    ) -> Capture:
        """Begin a capture. `description` gives it the kinds, `source_row` and `max_tokens` of a payload."""
        from ._capture.capture import Capture

        origin, budget = Origin(command, os.fspath(cwd), budget.channel.secrets), self.leaving_room(budget)
        return Capture(self.roots, scope, origin, budget, progress=progress, style=style, description=description)

    def follow(
        self,
        scope: Retained,
        pipes: Mapping[int, Stream],
        *,
        command: str,
        cwd: str | os.PathLike[str],
        secrets: KnownSecrets | None = None,
    ) -> str:
        """Keep storing what comes out of these pipes, for as long as it comes, and return the reference.

        It takes the descriptors over. They are drained even when this raises `StoreError`. `secrets` are those of
        the request's channel, without which only a reader who has the same variables can mask them.
        """
        from ._store.drainer import start_drainer

        upload: list[str] = []
        with contextlib.suppress(StoreError):  # The drainer reports a bad limit, and drains all the same.
            upload = self.shared.uploader.finisher_argv() if self.shared else []
        name = start_drainer(self.roots, scope, Origin(command, os.fspath(cwd), secrets), dict(pipes), upload)
        if self.shared:
            self.shared.announce_live(name, scope)
        return name

    def _still_owed_to_other_archives(self, scope: Retained, reference: str | None) -> list[str]:
        """A task does not say whose record it was, so only the user is told of those that it does not name."""
        names = [name for name, tag in deletions_owed(self.roots.backends) if tag != self.roots.archive_tag]
        if reference:
            return [name for name in names if name == parse_reference(reference)[0]]
        return names if scope == Retained.user() else []

    def _queue_for_other_archives(self, scope: Retained, reference: str | None) -> list[str]:
        """Queue the deletion of records that are shared in an archive which this store lacks. Returns their names."""
        try:
            found = self.roots.named_or_all(reference)
        except BadReference:  # This machine has no copy, and so no note of any archive.
            return []
        marked = {folder.name: tags for _, folder in found if (tags := tags_on(folder) - {self.roots.archive_tag})}
        if not marked:
            return []
        from ._store.archive.uploader import forget_later_in

        return [name for name, tags in marked.items() if forget_later_in(tags, name, self.roots, scope)]

    def _connect(self, archive: Archive | str, seconds: float | None = None) -> None:
        for cached in ("local", "shared"):
            vars(self).pop(cached, None)
        if archive == "":
            self.archive, self.roots.archive_tag = None, ""
            return
        if isinstance(archive, str):
            from ._store.archive.s3 import S3Archive

            archive = S3Archive(archive)
        self.archive, self._archive_seconds = archive, seconds or _archive_seconds_in(self._env)
        self.roots.archive_tag = tag_of(archive.name)


@final
class FileStore(Store):
    """Plain files under `root`, or under the usual roots. The limits and `archive` default to the environment's.

    `limits` may be a function, which is called when a limit is first needed. With `buffer_bytes`, a capture scans less
    than its usual 2 MiB in memory. `env` stands for the environment.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] | None = None,
        *,
        limits: Limits | Callable[[], Limits] | None = None,
        snapshot_bytes: int | None = None,
        clock: Callable[[], float] = time.time,
        buffer_bytes: int = 0,
        env: Mapping[str, str] = os.environ,
        archive: Archive | str | None = None,
    ) -> None:
        folders = RootFolder.usual(env) if root is None else [RootFolder(os.fspath(root))]
        if root is not None and folders[0].is_a_url:
            raise UsageError(
                f"a store's root is a folder, not {os.fspath(root)!r:.60}; give a bucket's URL as archive="
            )
        backends = [FileBackend(folder.path, shared_parent=folder.shared_parent) for folder in folders]
        late_limits = limits if callable(limits) else lambda: limits or limits_in(env)
        super().__init__(Roots(backends, late_limits, clock, buffer_bytes), env)
        self._snapshot_bytes = snapshot_bytes
        self._connect(env.get("OFFCUT_ARCHIVE", "").strip() if archive is None else archive)


@final
class MemoryStore(Store):
    """Records that last as long as this object. It keeps 256 MiB unless `limits` say otherwise."""

    def __init__(
        self,
        *,
        limits: Limits | None = None,
        clock: Callable[[], float] = time.time,
        buffer_bytes: int = 0,
        archive: Archive | str = "",
    ) -> None:
        from ._store.memory import MemoryBackend

        super().__init__(
            Roots([MemoryBackend(clock)], lambda: limits or Limits(64 << 20, 256 << 20), clock, buffer_bytes)
        )
        self._connect(archive)


def limits_in(
    env: Mapping[str, str], capture_bytes: int | None = None, root_bytes: int | None = None, days: float | None = None
) -> Limits:
    """The limits that are given, with the variables' or the defaults for the others. Raises `StoreError`."""
    usual = Limits()
    return Limits(
        capture_bytes or _size_in(env, "OFFCUT_MAX_CAPTURE_BYTES", usual.capture_bytes),
        root_bytes or _size_in(env, "OFFCUT_MAX_STORE_BYTES", usual.root_bytes),
        _limit_in(env, "OFFCUT_MAX_AGE_DAYS", usual.max_age_days, checked_days, 0) if days is None else days,
    )


def _size_in(env: Mapping[str, str], name: str, default: int) -> int:
    return int(_limit_in(env, name, default, checked_size, MIN_LIMIT_BYTES))


def _limit_in(env: Mapping[str, str], name: str, default: float, check: Callable[[str], float], least: int) -> float:
    text = env.get(name, "").strip()
    try:
        return check(text) if text else default
    except ValueError:
        raise StoreError(f"cannot use the store: {name} is {text[:20]!r}; set it to a number from {least} up") from None


def _archive_seconds_in(env: Mapping[str, str]) -> float:
    text = env.get("OFFCUT_ARCHIVE_SECONDS", "").strip()
    try:
        return checked_seconds(text or DEFAULT_ARCHIVE_SECONDS)
    except ValueError as wanted:
        raise UsageError(f"OFFCUT_ARCHIVE_SECONDS takes {wanted}, not {text!r:.40}") from None


def _still_shared(records: list[str]) -> StoreError:
    names = f"{records[0]} and {len(records) - 1} more" if records[1:] else records[0]
    return StoreError(
        f"{names}: deleted here, but other workers may still read it in an archive that this call was not given;"
        " run `offcut gc` here with that OFFCUT_ARCHIVE"
    )
