"""Carrying a change, in either direction, into a tree that may have moved on: all of it, or none."""

from __future__ import annotations

import contextlib
import os
import stat
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from ...scopes import OffcutError
from .change import Entry, Version
from .snapshots import Snapshots


class File(NamedTuple):
    mode: int
    data: bytes
    """A symlink's is its target."""

    @property
    def kind(self) -> str:
        return "link" if stat.S_ISLNK(self.mode) else "program" if self.mode & stat.S_IXUSR else "file"


class Step(NamedTuple):
    path: str
    current: File | None
    wanted: File | None

    def describe(self) -> str:
        return "create" if self.current is None else "delete" if self.wanted is None else "change"


class Conflict(Exception):
    pass


def work_out(snapshots: Snapshots, entries: Sequence[Entry]) -> tuple[list[Step], dict[str, str]]:
    """The steps from each entry's `before` to its `after`, and the paths in conflict, with why. Writes nothing."""
    steps: list[Step] = []
    conflicts: dict[str, str] = {}
    leaving = {entry.path for entry in entries if entry.after is None}
    with tempfile.TemporaryDirectory() as scratch:
        blobs = _blobs(snapshots, [side for entry in entries for side in entry[1:] if side], Path(scratch))
        for path, *sides in entries:
            base, target = (File(side.mode, blobs[side.blob]) if side else None for side in sides)
            try:
                current = _current(snapshots.tree, path, leaving, needs_room=target is not None)
                if not _same(current, wanted := _merged(snapshots, base, current, target, Path(scratch))):
                    steps.append(Step(path, current, wanted))
            except (Conflict, OSError) as error:
                conflicts[path] = getattr(error, "strerror", None) or str(error)
    return steps, conflicts


def _blobs(snapshots: Snapshots, versions: Sequence[Version], scratch: Path) -> Mapping[str, bytes]:
    names = list(dict.fromkeys(version.blob for version in versions))
    (scratch / "names").write_text("".join(f"{name}\n" for name in names))
    output, position = snapshots.git("cat-file", "--batch", stdin=scratch / "names"), 0
    blobs: dict[str, bytes] = {}
    for name in names:
        start = output.index(b"\n", position) + 1
        if not (size := output[position:start].split()[-1]).isdigit():
            raise OffcutError("this change's snapshots are damaged; nothing was changed")
        blobs[name], position = output[start : start + int(size)], start + int(size) + 1
    return blobs


def _current(tree: Path, path: str, leaving: set[str], needs_room: bool) -> File | None:
    """What is at `path`, which is never looked for through a symlink."""
    for parent in reversed(PurePath(path).parents[:-1]):
        if (tree / parent).is_symlink() or ((tree / parent).exists() and not (tree / parent).is_dir()):
            if needs_room and str(parent) not in leaving:
                raise Conflict(f"{parent} is no longer a folder")
            return None
    if not os.path.lexists(place := tree / path):
        return None
    mode = place.lstat().st_mode
    if stat.S_ISDIR(mode):
        inside = (each for each in place.rglob("*") if each.is_symlink() or not each.is_dir())
        if needs_room and any(str(each.relative_to(tree)) not in leaving for each in inside):
            raise Conflict("it is now a folder with other files in it")
        return None
    if not stat.S_ISLNK(mode) and not stat.S_ISREG(mode):
        raise Conflict("it is no longer a file")
    return File(mode, os.readlink(bytes(place)) if stat.S_ISLNK(mode) else place.read_bytes())


def _same(one: File | None, other: File | None) -> bool:
    return (one and (one.kind, one.data)) == (other and (other.kind, other.data))


def _merged(
    snapshots: Snapshots, base: File | None, current: File | None, target: File | None, scratch: Path
) -> File | None:
    if _same(current, target):
        return current
    if not (base and current and target) or "link" in (base.kind, current.kind, target.kind):
        if _same(current, base):
            return target
        raise Conflict("it has been deleted since" if not current else "it has been changed since")
    mode = current.mode  # Git knows only whether a file is a program; its other permissions stay.
    if base.kind != target.kind:
        mode = mode | (mode & 0o444) >> 2 if target.kind == "program" else mode & ~0o111
    if current.data in (base.data, target.data) or base.data == target.data:
        return File(mode, current.data if base.data == target.data else target.data)
    for name, file in (("current", current), ("base", base), ("target", target)):
        (scratch / name).write_bytes(file.data)
    try:
        return File(
            mode, snapshots.git("merge-file", "-p", *(str(scratch / name) for name in ("current", "base", "target")))
        )
    except OffcutError:
        binary = b"\0" in base.data + current.data + target.data
        raise Conflict(
            "it is binary, and has been changed since" if binary else "later edits touch the same lines"
        ) from None


def carry_out(tree: Path, steps: Sequence[Step]) -> None:
    """If a step fails, those before it are undone."""
    done: list[Step] = []
    try:
        for step in sorted(steps, key=lambda step: step.wanted is not None):  # Deletions first: they make room.
            _put(tree, step.path, step.wanted)
            done.append(step)
    except BaseException as error:
        for step in reversed(done):
            _put(tree, step.path, step.current)
        if isinstance(error, OSError):
            raise OffcutError(f"cannot write {error.filename}: {error.strerror}; nothing was changed") from None
        raise


def _put(tree: Path, path: str, file: File | None) -> None:
    place = tree / path
    if file is None:
        place.unlink()
        with contextlib.suppress(OSError):
            for parent in PurePath(path).parents[:-1]:
                (tree / parent).rmdir()
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    if place.is_dir() and not place.is_symlink():
        for folder, _, _ in os.walk(place, topdown=False):
            os.rmdir(folder)
    draft = place.with_name(f".offcut-{os.urandom(4).hex()}")
    try:
        if file.kind == "link":
            os.symlink(file.data, draft)
        else:
            draft.touch(0o600, exist_ok=False)
            draft.write_bytes(file.data)
            draft.chmod(stat.S_IMODE(file.mode))
        draft.replace(place)
    finally:
        draft.unlink(missing_ok=True)
