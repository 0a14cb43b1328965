"""The note that a revert or apply keeps while it writes, so that one which is killed does not go unnoticed."""

from __future__ import annotations

import contextlib
import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .change import Change, one_line
from .snapshots import Snapshots
from .transaction import Transaction, remove_temporary_files, signals_held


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
