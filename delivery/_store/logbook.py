"""Short lines that are kept for each scope beside its records. A leaf, since the launcher writes one for each call."""

from __future__ import annotations

import os

from .root_folder import RootFolder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ...scopes._retained import Retained

_FOLDER = "logbooks"
_OLDER = ".older"
_PAGE_BYTES = 2 << 20
_MOST_UNSAVED = 1000


class Logbook:
    """Lines that many processes add to without a lock. Get one from `Store.logbook`, or from `usual`.

    It keeps the latest 2 to 4 MiB in each root. Where no root can be written, lines last as long as this object.
    """

    def __init__(self, name: str, roots: Sequence[RootFolder]) -> None:
        self._name = name
        self._roots = roots
        self._unsaved: list[str] = []

    @staticmethod
    def usual(name: str) -> Logbook:
        """That of the usual store. It takes far less time to import than the store does."""
        return Logbook(name, RootFolder.usual(os.environ))

    @staticmethod
    def names_in(roots: Sequence[RootFolder]) -> set[str]:
        """Those of all the logbooks that these roots have."""
        return {name.removesuffix(_OLDER) for folder in _folders(roots) for name in os.listdir(folder)}

    def add(self, owner: str, line: str, *, may_begin: bool = True) -> None:
        """Add a line for the scope of that name. Without `may_begin`, no file is made for it."""
        entry = f"{owner}\t{line}".replace("\n", " ")
        for root in self._roots:
            try:
                return self._append(root, f"{entry}\n".encode(errors="backslashreplace"), may_begin)
            except OSError:
                continue
        self._unsaved = [*self._unsaved[-_MOST_UNSAVED:], entry]
        return None

    def lines(self, scope: Retained | None = None) -> list[str]:
        """Those of `scope` and its descendants, or all. They come root by root, the oldest first."""
        saved = (entry for path in self._paths() for entry in _entries(path))
        parts = (entry.partition("\t") for entry in (*saved, *self._unsaved))
        return [line for owner, _, line in parts if scope is None or scope.may_delete(owner)]

    def latest_lines(self, size: int, containing: str) -> list[str]:
        """Those with this text in them, of any scope, among the last `size` bytes that each root has."""
        paths = (f"{folder}/{self._name}" for folder in _folders(self._roots))
        return [entry.partition("\t")[2] for path in paths for entry in _entries(path, size) if containing in entry]

    def forget(self, scope: Retained) -> None:
        """Delete the lines of `scope` and its descendants. Raises `OSError`."""
        from ..._base.files import replacing  # Not at the top: it is no leaf.

        def others(entries: list[str]) -> list[str]:
            return [entry for entry in entries if not scope.may_delete(entry.partition("\t")[0])]

        self._unsaved = others(self._unsaved)
        for path in self._paths():
            if kept := others(_entries(path)):
                with replacing(path) as file:
                    file.write("".join(f"{entry}\n" for entry in kept).encode())
            else:
                os.unlink(path)

    def _append(self, root: RootFolder, data: bytes, may_begin: bool) -> None:
        if may_begin:
            root.make_folder(_FOLDER)
        root.check_owner()
        path = f"{root.path}/{_FOLDER}/{self._name}"
        if os.path.exists(path) and os.path.getsize(path) > _PAGE_BYTES:
            os.rename(path, path + _OLDER)
            may_begin = True
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | (os.O_CREAT if may_begin else 0), 0o600)
        try:
            os.write(descriptor, data)
        finally:
            os.close(descriptor)

    def _paths(self) -> Iterator[str]:
        for folder in _folders(self._roots):
            yield from filter(os.path.isfile, (f"{folder}/{self._name}{_OLDER}", f"{folder}/{self._name}"))


def _folders(roots: Sequence[RootFolder]) -> Iterator[str]:
    for root in roots:
        try:
            root.check_owner()
        except OSError:
            continue
        if os.path.isdir(folder := f"{root.path}/{_FOLDER}"):
            yield folder


def _entries(path: str, last_bytes: int = 0) -> list[str]:
    try:
        with open(path, "rb") as file:
            if 0 < last_bytes < os.fstat(file.fileno()).st_size:
                file.seek(-last_bytes, os.SEEK_END)
                file.readline()
            return file.read().decode(errors="replace").split("\n")[:-1]  # The last may be half written.
    except OSError:
        return []
