"""Uploads and deletions that have yet to reach an archive. Each task is a small file, so it outlives its process."""

from __future__ import annotations

import contextlib
import re
import zlib
from collections.abc import Generator, Sequence

from ..._base.constants import RECORD_NAME
from ..._base.quick_typing import NamedTuple
from .backend import Backend, RecordFolder
from .root_folder import OUTBOX


class Task(NamedTuple):
    name: str
    """The record's name."""
    verb: str
    """`share` or `forget`."""


class Outbox:
    """The tasks for one archive, whose `tag` keeps output from going to another. Nothing here fails."""

    def __init__(self, backends: Sequence[Backend], tag: str) -> None:
        self._folders = [backend.side_folder(OUTBOX) for backend in backends]
        self._backends = backends
        self._tag = tag

    def add(self, task: Task, detail: str = "") -> None:
        for folder in self._folders:
            with contextlib.suppress(OSError):
                folder.replace(self._file(task), detail.encode())
                return

    def remove(self, task: Task) -> None:
        for folder in self._folders:
            with contextlib.suppress(OSError):
                folder.delete(self._file(task))

    def has(self, task: Task) -> bool:
        return any(self._file(task) in folder.names() for folder in self._folders)

    def tasks(self) -> list[Task]:
        return [task for task, tag in _tasks_in(self._backends) if tag == self._tag]

    @contextlib.contextmanager
    def claim(self, task: Task) -> Generator[str | None]:
        """Gives the task's detail, or `None` if it is done or somebody else is inside this block."""
        with contextlib.ExitStack() as held:
            detail = None
            for folder in self._folders:
                with contextlib.suppress(OSError):
                    held.enter_context(folder.claim(self._file(task)))
                    detail = folder.read(self._file(task)).decode(errors="replace")
            yield detail

    def _file(self, task: Task) -> str:
        return f"{task.name}.{self._tag}.{task.verb}"


def tag_of(archive_name: str) -> str:
    return f"{zlib.crc32(archive_name.encode(errors='replace')):08x}"


def mark_of(tag: str) -> str:
    """The file by which a record shows that it is meant for this archive. It holds the time when the record began."""
    return f"archive.{tag}"


def tags_on(folder: RecordFolder) -> set[str]:
    """The tags of the archives that a record is meant for."""
    try:
        return {file.removeprefix(mark_of("")) for file in folder.sizes() if file.startswith(mark_of(""))}
    except OSError:
        return set()


def deletions_owed(backends: Sequence[Backend]) -> list[tuple[str, str]]:
    """The name of each record that some archive has yet to delete, with that archive's tag."""
    return [(task.name, tag) for task, tag in _tasks_in(backends) if task.verb == "forget"]


def _tasks_in(backends: Sequence[Backend]) -> list[tuple[Task, str]]:
    files = (file for backend in backends for file in backend.side_folder(OUTBOX).names())
    matches = (re.fullmatch(rf"({RECORD_NAME})\.(\w+)\.(share|forget)", file) for file in files)
    return [(Task(match[1], match[3]), match[2]) for match in matches if match]
