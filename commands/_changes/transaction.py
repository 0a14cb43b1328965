"""Carrying out a replay's steps: all of them, or none.

Every new file is written beside its place first, and every old one keeps a second name until the end, so an error
is undone by renaming. Signals wait. A process that is killed outright leaves each file wholly old or wholly new,
and the same command finishes the work. The same holds after a power cut, since each new file is synced before it
takes its place.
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
from typing import NamedTuple

from ..._base.errors import OffcutError
from ..._base.files import sync
from .change import Change, one_line
from .disk import folded, identity, look_at
from .entries import UNKNOWN_OWNER, Version, parents
from .replay import Contents, Step
from .snapshots import Snapshots

# FOLDED: Carrying out a replay's steps: all of them, or none.


class Transaction:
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
            step.path: self._beside(step, f".offcut-{self.token}-{index}") for index, step in enumerate(self._files)
        }
        self._backups = {path: f"{draft}.old" for path, draft in self._drafts.items()}
        contents.fetch(step.wanted.blob for step in self._files if step.wanted and _is_rewritten(step))

    @property
    def temporary_paths(self) -> list[str]:
        """All that it may make in the tree for its own use."""
        return [*self._drafts.values(), *self._backups.values()]

    def run(self) -> None:
        """Raises `OffcutError`, and then the tree is as it was."""
        with self._undo:
            self._each(self._folders, self._unlock_folder)
            self._undo.callback(remove_temporary_files, self._tree, self.temporary_paths)
            self._each(self._files, self._write_draft)
            self._each(self._files, self._delete_file)
            self._each(self._folders[::-1], self._delete_folder)
            self._each(self._folders, self._create_folder)
            self._each(self._files, self._place_file)
            self._undo.pop_all()
        for folder in {"", *(folder for step in self._files if step.wanted for folder in parents(step.path))}:
            with contextlib.suppress(OSError):  # The work is done, and the old content is safe.
                sync(self._tree / folder)
        remove_temporary_files(self._tree, self.temporary_paths)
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

    def _beside(self, step: Step, name: str) -> str:
        """A path in the nearest folder that is there throughout, and so on the same file system."""
        nearest = ""
        for folder in parents(step.path):
            found = None if folded(f"{folder}/") in self._leaving else look_at(self._tree / folder)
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
        """Called before the deed, so that no exception can come between the two. So it may find nothing to undo."""

        def undo_if_done() -> None:
            with contextlib.suppress(OSError):
                undo(*arguments)

        self._undo.callback(undo_if_done)


@contextlib.contextmanager
def signals_held() -> Generator[None]:
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def remove_temporary_files(tree: Path, paths: Collection[str]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            (tree / path).unlink()


def _is_rewritten(step: Step) -> bool:
    return step.wanted is not None and not step.wanted.has_content_of(step.current)


def _require_unchanged(step: Step, place: Path) -> None:
    now = look_at(place)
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


# FOLDED: The note that a revert or apply keeps while it writes, so that one which is killed does not go unnoticed.


class _Note(NamedTuple):
    verb: str
    reference: str
    paths: list[str]
    temporary_paths: list[str]


def run_with_note(transaction: Transaction, snapshots: Snapshots, change: Change, verb: str, reference: str) -> None:
    """Needs the lock. It also settles an interrupted replay of this change, in either direction."""
    path = snapshots.folder / f"unfinished-{transaction.token}"
    earlier = [(file, note) for file, note in _notes(snapshots) if note.reference == reference]
    with signals_held():
        for _, note in earlier:
            remove_temporary_files(snapshots.tree, note.temporary_paths)
        with contextlib.suppress(OSError):  # A store that is read-only must not stop an undo.
            path.write_text(json.dumps(_Note(verb, reference, list(change.paths), transaction.temporary_paths)))
        try:
            transaction.run()
        finally:
            _delete(path)
        for file, note in earlier:
            if all(map(change.covers, note.paths or ["."])):
                _delete(file)


def interruptions(snapshots: Snapshots, program: str) -> str:
    """A line for each replay in this tree that was killed."""
    if not any(snapshots.folder.glob("unfinished-*")):
        return ""
    lines = ""
    with snapshots.locked():  # One that is still at work holds the lock, and will have deleted its note.
        for _, note in _notes(snapshots):
            command = shlex.join([note.verb, note.reference, *(str(snapshots.tree / path) for path in note.paths)])
            problem = f"`changes {note.verb}` was interrupted, so only some files may have been changed"
            lines += one_line(f"[offcut] {problem}; to finish: {program} changes {command}")
    return lines


def _notes(snapshots: Snapshots) -> Iterator[tuple[Path, _Note]]:
    for file in sorted(snapshots.folder.glob("unfinished-*")):
        try:
            note = _Note(*json.loads(file.read_text()))
        except ValueError:  # Its writer was killed before it could begin.
            _delete(file)
        else:
            yield file, note


def _delete(file: Path) -> None:
    with contextlib.suppress(OSError):
        file.unlink()
