"""Does the tasks in the outbox: uploads, and deletions that have yet to reach the archive. The rules:

1. A task leaves the outbox only once it is done, so whatever a failure or a death leaves, a later call finishes.
2. The work runs in the background. A call waits for it for a stated time, and then goes on without it.
3. A task that another thread or process is busy with is left to that one.
4. A process that ends while it is catching up leaves the rest to a finisher: this module, run as a program. The
   finisher gives up at its first failure.
"""

from __future__ import annotations

import atexit
import contextlib
import sys
import threading
import time

import orjson

from ...._base.quick_typing import NamedTuple
from ...._base.threads import Outcome, in_background
from ....scopes._cancellation import Cancellation
from ....scopes._process.detached import module_argv, start_detached
from ....scopes._retained import Retained
from ..._values.output import BadReference
from ..backend import Backend, RecordFolder, StoreError
from ..files import FileBackend
from ..limits import Limits
from ..manifest import MANIFEST, Manifest, load_manifest
from ..outbox import Outbox, Task, mark_of, tag_of
from ..roots import Roots
from .bucket import DELETED, ArchivedManifest, ArchiveState, Bucket, Stamp
from .protocol import Archive, TimeLimitedArchive, map_in_threads
from .s3 import S3Archive

BRIEF_SECONDS = 2.0
"""How long a call waits for what it does not need itself."""
_POLL_SECONDS = 0.05
_EXPIRY_SECONDS = 3600
_MARKS, _EXPIRED_AT = "marks", "archive-expired"


class Uploader:
    def __init__(self, roots: Roots, archive: Archive, seconds: float) -> None:
        self._roots = roots
        self._archive = archive
        self._bucket = Bucket(TimeLimitedArchive(archive, seconds), roots.clock)
        self._seconds = seconds
        self._outbox = Outbox(roots.backends, roots.archive_tag)
        self._is_catching_up = threading.Lock()
        self._has_shared = False

    def share(self, name: str, cancellation: Cancellation) -> OSError | None:
        """Upload a record that has just been sealed. Gives the reason if other workers cannot read it yet."""
        task, is_overdue = Task(name, "share"), threading.Event()

        def upload() -> None:
            with self._outbox.claim(task):  # It goes ahead without the claim too, since the reader must be told.
                copy = LocalCopy.named(name, self._roots)
                state = self._upload(copy, resumes=False) if copy else "absent"
                if copy and is_overdue.is_set():
                    self._withdraw_if_cleared(copy)
                self._outbox.remove(task)
            if state != "shared":
                raise OSError(f"its name is {state} in the archive")

        uploaded = in_background(upload, "archive")
        if not _ends_within(uploaded, self._seconds, cancellation):
            is_overdue.set()
            return TimeoutError()
        try:
            uploaded.result()
        except Exception as error:
            return error if isinstance(error, OSError) else OSError(error)
        self._has_shared = True
        return None

    def forget_later(self, stamps: list[Stamp]) -> None:
        for stamp in stamps:
            self._outbox.add(Task(stamp.name, "forget"), str(stamp))

    def forget_now(self, stamps: list[Stamp]) -> dict[str, ArchiveState]:
        """Delete records that `forget_later` has queued, and give the state that each was in. Raises `OSError`."""

        def withdraw(stamp: Stamp) -> tuple[str, ArchiveState]:
            state = self._bucket.withdraw(stamp, "forgotten")
            self._outbox.remove(Task(stamp.name, "forget"))
            return stamp.name, state

        return dict(map_in_threads(withdraw, stamps))

    def catch_up(self, cancellation: Cancellation) -> None:
        """Begin the tasks that earlier calls have left, and wait briefly for them. Never fails."""
        # Only a worker that writes looks for old records, so that reading takes no more requests than it must.
        expiry_is_due = self._has_shared and self._expiry_is_due()
        if not (expiry_is_due or self._outbox.tasks()) or not self._is_catching_up.acquire(blocking=False):
            return

        def work() -> None:
            try:
                with contextlib.suppress(OSError):  # One task may fail for good, and the bucket must not grow for that.
                    self.finish_all()
                if expiry_is_due:
                    self._note_expiry()
                    self._bucket.expire(self._roots.limits.max_age_days, lambda stamp: False)
            finally:
                atexit.unregister(self._hand_over)
                self._is_catching_up.release()

        atexit.register(self._hand_over)
        _ends_within(in_background(work, "archive"), min(BRIEF_SECONDS, self._seconds), cancellation)

    def finish_all(self) -> None:
        """Do every task, however long that takes. Raises `OSError`."""
        map_in_threads(self._finish, self._outbox.tasks())

    def finisher_argv(self) -> list[str]:
        """The program that does what `finish_all` does. Empty if no other process can reach the store or archive."""
        folders = self._roots.file_backends()
        if not folders or not isinstance(self._archive, S3Archive):
            return []
        paths, shared_parents = [each.path for each in folders], [each.shared_parent for each in folders]
        job = orjson.dumps([self._archive.name, self._seconds, tuple(self._roots.limits), shared_parents])
        return module_argv(__name__, job.decode(), *paths)

    def _hand_over(self) -> None:
        """Start a finisher. On a slow link, every call would otherwise end before a single part had arrived."""
        with contextlib.suppress(OSError, StoreError, RuntimeError):  # Python may refuse threads as it ends.
            if self._outbox.tasks() and (argv := self.finisher_argv()):
                start_detached(argv)

    def _finish(self, task: Task) -> None:
        with self._outbox.claim(task) as detail:
            if detail is None:
                return
            if task.verb == "share":
                self._upload_late(task.name)
            elif stamp := Stamp.in_text(detail):
                self._bucket.withdraw(stamp, "forgotten")
            self._outbox.remove(task)

    def _upload_late(self, name: str) -> None:
        if (copy := LocalCopy.named(name, self._roots)) is None:
            self._drop_leftovers(name)
            return
        if not self._roots.is_too_old(copy.manifest.created) and not self._withdraw_if_cleared(copy):
            self._upload(copy, resumes=True)
            self._withdraw_if_cleared(copy)  # Again, for a worker that has read the index just before our entry came.

    def _upload(self, copy: LocalCopy, *, resumes: bool) -> ArchiveState:
        """A state that is returned is final. Raises `OSError` if another try may succeed."""
        try:
            record = ArchivedManifest.of(copy.folder, copy.manifest, self._roots.limits.max_age_days)
            state = self._bucket.upload(copy.folder, record, resumes=resumes)
        except FileNotFoundError:  # It has just been deleted here, or is damaged.
            self._drop_leftovers(copy.folder.name)
            return "absent"
        if state in DELETED:
            copy.backend.remove(copy.folder.name, state)
        return state

    def _withdraw_if_cleared(self, copy: LocalCopy) -> bool:
        if was_cleared := copy.was_cleared(self._bucket):
            self._bucket.withdraw(copy.stamp, "forgotten")
            copy.backend.remove(copy.folder.name, "forgotten")
        return was_cleared

    def _drop_leftovers(self, name: str) -> None:
        """Delete the parts that arrived after the record was deleted."""
        if (tombstone := self._bucket.tombstone(name)) and tombstone.stamp:
            self._bucket.withdraw(tombstone.stamp, tombstone.reason)

    def _expiry_is_due(self) -> bool:
        for backend in self._roots.backends:
            with contextlib.suppress(OSError, ValueError):
                return abs(self._roots.clock() - float(backend.side_folder(_MARKS).read(_EXPIRED_AT))) > _EXPIRY_SECONDS
        return True

    def _note_expiry(self) -> None:
        for backend in self._roots.backends:
            with contextlib.suppress(OSError):
                backend.side_folder(_MARKS).replace(_EXPIRED_AT, b"%f" % self._roots.clock())
                return


class LocalCopy(NamedTuple):
    backend: Backend
    folder: RecordFolder
    manifest: Manifest
    begun: float | None
    """When its command began; `None` unless it was sealed for this archive."""

    @staticmethod
    def named(name: str, roots: Roots) -> LocalCopy | None:
        """`None` if this machine lacks it, or it is damaged."""
        with contextlib.suppress(BadReference, StoreError, OSError):
            backend, folder = roots.find(name)
            manifest, begun = load_manifest(name, folder.read(MANIFEST)), None
            with contextlib.suppress(FileNotFoundError, ValueError):
                begun = float(folder.read(mark_of(roots.archive_tag))) if manifest.slots else None
            return LocalCopy(backend, folder, manifest, begun)
        return None

    @property
    def stamp(self) -> Stamp:
        return Stamp.of(self.folder.name, self.manifest.scope, self.manifest.created, self.manifest.cwd)

    def was_cleared(self, bucket: Bucket) -> bool:
        """Whether another worker has forgotten everything in its scope since it began. Raises `OSError`."""
        return self.begun is not None and bucket.last_cleared(self.manifest.scope) >= self.begun


def forget_later_in(tags: set[str], name: str, roots: Roots, scope: Retained) -> bool:
    """Leave a record's deletion to the next call that has each archive. False if `scope` may not delete it."""
    if (copy := LocalCopy.named(name, roots)) is None:  # It is damaged, and only its reference can delete it there.
        return scope == Retained.user()
    if not scope.may_delete(copy.manifest.scope):
        return False
    for tag in tags:
        Outbox(roots.backends, tag).add(Task(name, "forget"), str(copy.stamp))
    return True


class LocalCopies:
    """A worker's own records, as copies of what the archive has or is to get."""

    def __init__(self, roots: Roots, bucket: Bucket) -> None:
        self._roots = roots
        self._bucket = bucket
        self._outbox = Outbox(roots.backends, roots.archive_tag)

    def has(self, name: str) -> bool:
        with contextlib.suppress(BadReference):
            return bool(self._roots.find(name))
        return False

    def drop_if_deleted(self, name: str) -> str | None:
        """Delete the local copy if another worker has deleted the record, and give the reason. Never fails."""
        reason = None
        with contextlib.suppress(BadReference, StoreError, OSError):
            _, folder = self._roots.find(name)
            folder.read(mark_of(self._roots.archive_tag))  # It fails for a record that this archive cannot have.
            tombstone, is_unsent = self._bucket.tombstone(name), self._outbox.has(Task(name, "share"))
            copy = LocalCopy.named(name, self._roots) if tombstone or is_unsent else None
            if copy is None or copy.begun is None:
                return None
            if tombstone and tombstone.stamp == copy.stamp:
                reason = tombstone.reason
            elif is_unsent and copy.was_cleared(self._bucket):
                reason = "forgotten"
                self._outbox.add(Task(name, "forget"), str(copy.stamp))  # The archive may have a part of it.
            if reason:
                copy.backend.remove(name, reason)
        return reason

    def stamps_of(self, names: list[str]) -> list[Stamp]:
        """The stamps of those that the archive may know of, as sealed or as live records."""
        copies = filter(None, (LocalCopy.named(name, self._roots) for name in names))
        return [copy.stamp for copy in copies if copy.begun is not None or not copy.manifest.slots]


def _ends_within(work: Outcome[None], seconds: float, cancellation: Cancellation) -> bool:
    until = time.monotonic() + seconds
    while not work.done.is_set() and not cancellation.cancelled and (left := until - time.monotonic()) > 0:
        work.done.wait(min(left, _POLL_SECONDS))
    return work.done.is_set()


def _main(job: str, *paths: str) -> None:
    url, seconds, limits, shared_parents = orjson.loads(job)
    backends = [FileBackend(path, shared_parent=shared) for path, shared in zip(paths, shared_parents, strict=True)]
    roots = Roots(backends, lambda: Limits(*limits), time.time)
    roots.archive_tag = tag_of(url)
    Uploader(roots, S3Archive(url), seconds).finish_all()


if __name__ == "__main__":
    _main(*sys.argv[1:])
