"""The store as modules see it: its records, and the two ways to add one.

What writes is imported when it is first used, so that reading loads no writer. So is all that concerns an archive.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import os
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Self, final

import attrs

from .._base.errors import UsageError
from .._base.text import Stream
from ..scopes._cancellation import Cancellation
from ..scopes._retained import Retained
from ._store.backend import StoreError
from ._store.files import FileBackend
from ._store.manifest import Origin
from ._store.outbox import deletions_owed, tag_of, tags_on
from ._store.record import Record
from ._store.records import Records
from ._store.root_folder import RootFolder
from ._store.roots import Collected, Limits, Roots, archive_seconds_in
from ._values.budget import Budget
from ._values.filter import KnownSecrets
from ._values.output import BadReference, OmittedOutput, parse_reference
from ._values.progress import Progress
from ._views.style import Style

if TYPE_CHECKING:
    from ._capture.capture import Capture
    from ._store.archive.protocol import Archive
    from ._store.archive.shared import SharedRecords

_MOST_LISTED_FROM_AN_ARCHIVE = 1000


def _still_shared(records: list[str]) -> StoreError:
    names = f"{records[0]} and {len(records) - 1} more" if records[1:] else records[0]
    return StoreError(
        f"{names}: deleted here, but other workers may still read it in an archive that this call was not given;"
        " run `offcut gc` here with that OFFCUT_ARCHIVE"
    )


def _anywhere(folder: str) -> bool:
    return True


class Store(Records):
    """The base of `FileStore` and `MemoryStore`, which differ only in where the bytes are.

    Each method takes the scope whose records it may touch. With an archive, those of other workers are among them, and
    a method raises `StoreError` if it needs the archive and cannot reach it.
    """

    archive: Archive | None = None
    """Where its records are shared with other workers, if anywhere."""
    _archive_seconds = 0.0

    def with_archive(self, archive: Archive | str, seconds: float | None = None) -> Self:
        """The same store with this archive, or that of this URL, or none for `""`. Raises `UsageError` for a bad URL.

        `seconds` is the longest that a call waits for it; by default `OFFCUT_ARCHIVE_SECONDS`, or else 10.
        """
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
        """What joins it to its archive."""
        if self.archive is None:
            return None
        from ._store.archive.shared import SharedRecords

        return SharedRecords(self.local, self.roots, self.archive, self._archive_seconds)

    def open(self, scope: Retained, reference: str) -> Record:
        """Find the slot that a reference names. Raises `BadReference`."""
        scope = scope.holding_a_reference()
        return self.shared.finder.open(scope, reference) if self.shared else super().open(scope, reference)

    def records(self, scope: Retained) -> list[Record]:
        """Give slot 0 of every record that can be opened, the newest first. Each that is archived takes a request."""
        return list(self.shared.finder.newest_first(scope, _anywhere)) if self.shared else super().records(scope)

    def latest(self, scope: Retained, made_in: Callable[[str], bool] = _anywhere) -> Iterator[Record]:
        """The same one by one, so that stopping early saves requests. Of an archive's it opens up to 1,000.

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
            count = self.forget_here(scope, reference)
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
        return self.shared.deleter.collect(scope, every_worker) if self.shared else super().collect(scope)

    def catch_up(self, cancellation: Cancellation | None = None) -> None:
        """For hosts, after a call: go on with what earlier calls owe the archive, and wait up to 2 seconds for that."""
        if self.shared:
            self.shared.uploader.catch_up(cancellation or Cancellation())

    def leaving_room(self, budget: Budget) -> Budget:
        """For hosts: the same budget, in which plans leave room to say whether their references are shared."""
        return budget if self.archive is None else attrs.evolve(budget, has_archive=True)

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
        """The records that are about to be deleted, and are shared in an archive that this store does not have."""
        try:
            found = [self.roots.find(parse_reference(reference)[0])] if reference else self._folders()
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
        self.archive, self._archive_seconds = archive, seconds or archive_seconds_in(self.env)
        self.roots.archive_tag = tag_of(archive.name)


@final
class FileStore(Store):
    """Plain files under `root`, or under the usual roots. Limits and `archive` default to the environment's.

    With `buffer_bytes`, a capture scans less than its usual 2 MiB in memory. `env` stands for the environment.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] | None = None,
        *,
        limits: Limits | None = None,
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
        super().__init__(Roots(backends, lambda: limits or Limits.from_environment(env), clock, buffer_bytes), env)
        self._connect(env.get("OFFCUT_ARCHIVE", "").strip() if archive is None else archive)

    @staticmethod
    def claude_code_folder(env: Mapping[str, str]) -> str:
        """The temporary folder that Claude Code's sandbox leaves writable, in which the last usual root lies."""
        return RootFolder.claude_codes_folder(env)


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
