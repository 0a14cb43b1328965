"""What a root still owes its archive. Each task is a small file, so it outlives the process that left it."""

from __future__ import annotations

import contextlib
import re
import zlib
from collections.abc import Generator, Sequence
from typing import NamedTuple

from .backend import Backend, RecordFolder
from .root_folder import RootFolder


class Task(NamedTuple):
    name: str
    """The record's."""
    verb: str
    """`share` or `forget`."""


def tag_of(archive_name: str) -> str:
    return f"{zlib.crc32(archive_name.encode(errors='replace')):08x}"


def mark_of(tag: str) -> str:
    """The file by which a record shows that it is meant for this archive. It holds the time when the record began."""
    return f"archive.{tag}"


def tags_on(folder: RecordFolder) -> set[str]:
    """Those of the archives that a record is meant for."""
    try:
        return {file.removeprefix(mark_of("")) for file in folder.sizes() if file.startswith(mark_of(""))}
    except OSError:
        return set()


def deletions_owed(backends: Sequence[Backend]) -> list[tuple[str, str]]:
    """The name of each record that some archive has yet to delete, with that archive's tag."""
    files = (file for backend in backends for file in backend.side_folder(RootFolder.OUTBOX).names())
    return [(match[1], match[2]) for file in files if (match := re.fullmatch(r"(oc_\w{8})\.(\w+)\.forget", file))]


class Outbox:
    """The tasks for one archive, whose `tag` keeps output from going to another. Nothing here fails."""

    def __init__(self, backends: Sequence[Backend], tag: str) -> None:
        self._side_folders = [backend.side_folder(RootFolder.OUTBOX) for backend in backends]
        self._tag = tag

    def add(self, task: Task, detail: str = "") -> None:
        for side_folder in self._side_folders:
            with contextlib.suppress(OSError):
                side_folder.replace(self._file(task), detail.encode())
                return

    def remove(self, task: Task) -> None:
        for side_folder in self._side_folders:
            with contextlib.suppress(OSError):
                side_folder.delete(self._file(task))

    def has(self, task: Task) -> bool:
        return any(self._file(task) in side_folder.names() for side_folder in self._side_folders)

    def tasks(self) -> list[Task]:
        files = (file for side_folder in self._side_folders for file in side_folder.names())
        matches = (re.fullmatch(rf"(oc_\w{{8}})\.{self._tag}\.(share|forget)", file) for file in files)
        return [Task(*match.groups()) for match in matches if match]

    @contextlib.contextmanager
    def claim(self, task: Task) -> Generator[str | None]:
        """Gives the task's detail, or `None` if it is done or somebody else is inside this block."""
        with contextlib.ExitStack() as held:
            detail = None
            for side_folder in self._side_folders:
                with contextlib.suppress(OSError):
                    held.enter_context(side_folder.claim(self._file(task)))
                    detail = side_folder.read(self._file(task)).decode(errors="replace")
            yield detail

    def _file(self, task: Task) -> str:
        return f"{task.name}.{self._tag}.{task.verb}"
