"""Carrying out a replay's steps: all of them, or none.

Every new file is written beside its place first, and every old one keeps a second name until the end, so an error
is undone by renaming. Signals wait. A process that is killed outright leaves each file wholly old or wholly new,
and the same command finishes the work. The same holds after a power cut, since each new file is synced before it
takes its place. While it writes, a revert or apply keeps a journal entry, so that a killed one is noticed.
"""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import shutil
import signal
import stat
from collections.abc import Callable, Collection, Generator, Iterator
from pathlib import Path

from ..._base.errors import OffcutError
from ..._base.files import sync
from ..._base.quick_typing import NamedTuple
from .change import Change, one_line
from .disk import UNKNOWN_OWNER, Version, folded, identity, lstat_or_none, parents
from .replay import Contents, Step
from .snapshots import Snapshots


class Transaction:
    """Writes a replay's steps to the tree."""

    def __init__(self, tree: Path, steps: Collection[Step], contents: Contents) -> None:
        self._tree = tree
        self._contents = contents
        ordered = sorted(steps, key=lambda step: step.path)
        self._files = [step for step in ordered if not step.is_folder]
        self._folders = [step for step in ordered if step.is_folder]
        self._leaving = {folded(step.path) for step in self._folders if step.wanted is None}
        self._undo = contextlib.ExitStack()
        self.token = os.urandom(4).hex()
        self._drafts = {
            step.path: self._draft_path(step, f".offcut-{self.token}-{index}") for index, step in enumerate(self._files)
        }
        self._backups = {path: f"{draft}.old" for path, draft in self._drafts.items()}
        contents.fetch(step.wanted.blob for step in self._files if step.wanted and _is_rewritten(step))

    @property
    def temporary_paths(self) -> list[str]:
        """All that it may make in the tree for its own use."""
        return [*self._drafts.values(), *self._backups.values()]

    def run(self) -> None:
        """Raises `OffcutError`, and then the tree is as it was."""
        temporary_files = [self._tree / path for path in self.temporary_paths]
        with self._undo:
            self._each(self._folders, self._unlock_folder)
            self._undo.callback(_delete, *temporary_files)
            self._each(self._files, self._write_draft)
            self._each(self._files, self._delete_file)
            self._each(self._folders[::-1], self._delete_folder)
            self._each(self._folders, self._create_folder)
            self._each(self._files, self._place_file)
            self._undo.pop_all()
        for folder in {"", *(folder for step in self._files if step.wanted for folder in parents(step.path))}:
            with contextlib.suppress(OSError):  # The work is done, and the old content is safe.
                sync(self._tree / folder)
        _delete(*temporary_files)
        for step in reversed(self._folders):  # Last, since it may make a folder read-only.
            if step.wanted:
                with contextlib.suppress(PermissionError):
                    _set_attributes(self._tree / step.path, step.wanted)

    def _each(self, steps: Collection[Step], act: Callable[[Step, Path], None]) -> None:
        for step in steps:
            try:
                act(step, self._tree / step.path)
            except OSError as error:
                raise OffcutError(f"cannot write {step.path}: {error.strerror}; nothing was changed") from None

    def _draft_path(self, step: Step, name: str) -> str:
        """A path in the nearest folder that is there throughout, and so on the same file system."""
        nearest = ""
        for folder in parents(step.path):
            found = None if folded(f"{folder}/") in self._leaving else lstat_or_none(self._tree / folder)
            if found is None or not stat.S_ISDIR(found.st_mode):
                break
            nearest = folder
        return os.path.join(nearest, name)

    def _unlock_folder(self, step: Step, place: Path) -> None:
        if step.current and ~step.current.mode & stat.S_IRWXU:
            self._on_failure(os.chmod, place, stat.S_IMODE(step.current.mode))
            place.chmod(stat.S_IMODE(step.current.mode) | stat.S_IRWXU)

    def _write_draft(self, step: Step, place: Path) -> None:
        if step.wanted is None or not _is_rewritten(step):
            return
        draft, content = self._tree / self._drafts[step.path], self._contents.read(step.wanted.blob)
        if step.wanted.is_link:
            os.symlink(b"".join(content), draft)
        else:
            # Format 1 did not record who could read a file, so there the umask decides.
            mode = stat.S_IMODE(step.wanted.mode) if step.wanted.owner == UNKNOWN_OWNER else 0o600
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                file.writelines(content)
                file.flush()
                os.fsync(file.fileno())
            if step.current and not step.current.is_link and step.wanted.owner != UNKNOWN_OWNER:
                with contextlib.suppress(OSError):
                    shutil.copystat(place, draft)  # For its extended attributes, which access lists are among.
                os.utime(draft)
        _set_attributes(draft, step.wanted)

    def _delete_file(self, step: Step, place: Path) -> None:
        if step.wanted is None:
            _require_unchanged(step, place)
            backup = self._tree / self._backups[step.path]
            self._on_failure(os.rename, backup, place)
            place.rename(backup)

    def _delete_folder(self, step: Step, place: Path) -> None:
        if step.current and step.wanted is None:
            self._on_failure(_make_folder, place, step.current)
            place.rmdir()

    def _create_folder(self, step: Step, place: Path) -> None:
        if step.wanted and step.current is None:
            self._create_parents(step)
            if not place.is_dir():  # On a disk that ignores case, it may be there under another spelling.
                self._on_failure(os.rmdir, place)
                _make_folder(place, step.wanted)

    def _create_parents(self, step: Step) -> None:
        for folder in (self._tree / path for path in parents(step.path)):
            if not os.path.lexists(folder):
                self._on_failure(os.rmdir, folder)
                folder.mkdir()

    def _place_file(self, step: Step, place: Path) -> None:
        if step.wanted is None:
            return
        self._create_parents(step)
        _require_unchanged(step, place)
        draft, backup = self._tree / self._drafts[step.path], self._tree / self._backups[step.path]
        if step.current is None:
            self._on_failure(os.rename, place, draft)
            draft.rename(place)
        elif _is_rewritten(step):
            try:
                os.link(place, backup, follow_symlinks=False)
            except OSError:  # FAT has no hard links.
                shutil.copy2(place, backup, follow_symlinks=False)
            self._on_failure(os.rename, backup, place)
            draft.rename(place)
        else:
            self._on_failure(_set_attributes, place, step.current)
            _set_attributes(place, step.wanted)

    def _on_failure(self, undo: Callable[..., object], *arguments: object) -> None:
        """Register `undo` before acting, so that no exception can come between the two. It may find nothing to undo."""

        def undo_if_done() -> None:
            with contextlib.suppress(OSError):
                undo(*arguments)

        self._undo.callback(undo_if_done)


def run_journaled(transaction: Transaction, snapshots: Snapshots, change: Change, verb: str, reference: str) -> None:
    """Run the transaction, and settle any interrupted replay of this change, in either direction. Needs the lock."""
    path = snapshots.folder / f"unfinished-{transaction.token}"
    earlier = [(file, entry) for file, entry in _journal(snapshots) if entry.reference == reference]
    with _signals_blocked():
        for _, entry in earlier:
            _delete(*(snapshots.tree / name for name in entry.temporary_paths))
        with contextlib.suppress(OSError):  # A store that is read-only must not stop an undo.
            path.write_text(json.dumps(_JournalEntry(verb, reference, list(change.paths), transaction.temporary_paths)))
        try:
            transaction.run()
        finally:
            _delete(path)
        for file, entry in earlier:
            if all(map(change.covers, entry.paths or ["."])):
                _delete(file)


def interruptions(snapshots: Snapshots, program: str) -> str:
    """A line for each replay in this tree that was killed."""
    if not any(snapshots.folder.glob("unfinished-*")):
        return ""
    lines = ""
    with snapshots.locked():  # One that is still at work holds the lock, and will have deleted its entry.
        for _, entry in _journal(snapshots):
            command = shlex.join([entry.verb, entry.reference, *(str(snapshots.tree / path) for path in entry.paths)])
            problem = f"`changes {entry.verb}` was interrupted, so only some files may have been changed"
            lines += one_line(f"[offcut] {problem}; to finish: {program} changes {command}")
    return lines


class _JournalEntry(NamedTuple):
    verb: str
    reference: str
    paths: list[str]
    temporary_paths: list[str]


def _journal(snapshots: Snapshots) -> Iterator[tuple[Path, _JournalEntry]]:
    for file in sorted(snapshots.folder.glob("unfinished-*")):
        try:
            entry = _JournalEntry(*json.loads(file.read_text()))
        except ValueError:  # Its writer was killed before it could begin.
            _delete(file)
        else:
            yield file, entry


@contextlib.contextmanager
def _signals_blocked() -> Generator[None]:
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _is_rewritten(step: Step) -> bool:
    return step.wanted is not None and not step.wanted.has_content_of(step.current)


def _require_unchanged(step: Step, place: Path) -> None:
    now = lstat_or_none(place)
    if (now and identity(now)) != (step.found and identity(step.found)):
        raise OffcutError(f"{step.path} was written just now, so nothing was changed; try again")


def _make_folder(place: Path, version: Version) -> None:
    place.mkdir(0o700)
    _set_attributes(place, version._replace(mode=version.mode | stat.S_IRWXU))


def _set_attributes(place: Path, version: Version) -> None:
    if version.owner == UNKNOWN_OWNER:
        return
    if Version.of(place.lstat()).owner != version.owner:
        # Only root can give a file away. A deleted file is better restored as ours than not at all.
        with contextlib.suppress(OSError):
            os.chown(place, *version.owner, follow_symlinks=False)
    if not version.is_link and place.lstat().st_mode != version.mode:
        place.chmod(stat.S_IMODE(version.mode))


def _delete(*files: Path) -> None:
    for file in files:
        with contextlib.suppress(OSError):
            file.unlink()
