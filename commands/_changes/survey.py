"""A walk of the tree that sorts every path into tracked or left out.

Knowing what is left out is what lets a later step show that a path was not there at all.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import stat
from collections import deque
from collections.abc import Collection, Iterable
from pathlib import Path

from .disk import UNREADABLE, Spellings
from .entries import parents

GITS_OWN = "it is git's own"
INVENTORY_ENTRIES = 5000
"""How much of the folders that are left out is listed, the shallowest first. `node_modules` must not cost seconds."""


Listing = list[tuple[str, os.stat_result]]


class Listings:
    """What is in the folders of a tree. Each is read once."""

    def __init__(self, tree: Path, skipped: Collection[str]) -> None:
        """The paths of `skipped` are never listed."""
        self._tree = tree
        self._skipped = skipped
        self._read: dict[str, Listing] = {}

    def read_ahead(self, folders: Iterable[str]) -> None:
        for folder in folders:
            with contextlib.suppress(OSError):
                self.of(folder)

    def of(self, folder: str, most: int | None = None) -> Listing | None:
        """`None` if it has more than `most` entries. Raises `OSError`."""
        if folder in self._read:
            return self._read[folder]
        prefix = f"{folder}/" if folder else ""
        fd = os.open(f"{self._tree}/{folder}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            with os.scandir(fd) as scan:
                entries = list(itertools.islice(scan, None if most is None else most + 1))
            if most is not None and len(entries) > most:
                return None
            listing: Listing = []
            for entry in entries:
                try:
                    if (path := prefix + entry.name) not in self._skipped:
                        listing.append((path, entry.stat(follow_symlinks=False)))
                except FileNotFoundError:
                    continue
        finally:
            os.close(fd)
        self._read[folder] = listing
        return listing


class Survey:
    """Paths are relative to the tree, and spelled as the disk spells them."""

    def __init__(self, tree: Path, visible: Collection[str], listings: Listings) -> None:
        """`visible` is what git sees."""
        self.files: dict[str, os.stat_result] = {}
        self.folders: dict[str, os.stat_result] = {}
        """Those that hold a tracked file, or no file at all."""
        self.left_out: dict[str, os.stat_result] = {}
        """All other files and folders that were seen, the shallowest first."""
        self.unopened: set[str] = set()
        """Folders of whose contents nothing is known."""
        self.reasons: dict[str, str] = {}
        """Why a path is left out, unless it is merely ignored."""
        self._tree = tree
        self._listings = listings
        self._visible = set(visible)
        self._walk_tracked()
        if respelled := self._other_spellings():
            self._visible |= respelled
            self._walk_tracked()
        self._take_inventory()

    def leave_out(self, path: str, reason: str) -> None:
        """Stop tracking a file."""
        self.left_out[path] = self.files.pop(path)
        self.reasons[path] = reason

    def hides(self, path: str) -> bool:
        """Whether there may be a file at `path` that is not tracked."""
        if found := self.left_out.get(path):
            return not stat.S_ISDIR(found.st_mode)
        return self.is_in_unopened_folder(path)

    def is_in_unopened_folder(self, path: str) -> bool:
        return not self.unopened.isdisjoint(parents(path))

    def _walk_tracked(self) -> None:
        self.files, self.folders, self.left_out, self.unopened, self.reasons = {}, {}, {}, set(), {}
        innermost = {path.rpartition("/")[0] for path in self._visible}
        holding = innermost.union(*map(parents, innermost))
        queue = deque([""])
        while queue:
            for path, found in self._list(queue.popleft()):
                if path in self._visible and stat.S_ISREG(found.st_mode):  # Nearly always, so it comes first.
                    self.files[path] = found
                elif path.endswith("/.git"):
                    self.left_out[path] = found
                    self.reasons[path] = GITS_OWN
                elif stat.S_ISDIR(found.st_mode):
                    if path in self._visible and os.path.lexists(self._tree / path / ".git"):
                        self.reasons[path] = "it is a nested repository"
                    if path in holding:
                        self.folders[path] = found
                        queue.append(path)
                    else:
                        self.left_out[path] = found
                elif not (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
                    self.left_out[path] = found
                    self.reasons[path] = "it is a pipe, a socket or a device"
                elif path in self._visible:
                    self.files[path] = found
                else:
                    self.left_out[path] = found

    def _other_spellings(self) -> set[str]:
        """With `core.ignorecase`, git lists a file as its index spells it, and the disk may spell it otherwise."""
        spellings = Spellings(self._tree)
        missing = self._visible.difference(self.files, self.folders, self.left_out)
        return {actual for path in missing if (actual := spellings.on_disk(path))} - self._visible

    def _take_inventory(self) -> None:
        # Each folder goes with the outermost one above it that is left out.
        outermost = {path: path for path, found in self.left_out.items() if stat.S_ISDIR(found.st_mode)}
        with_files: set[str] = set()
        queue, room = deque(outermost), INVENTORY_ENTRIES
        while queue:
            folder = queue.popleft()
            listed = self._list(folder, room)
            room = max(0, room - len(listed))
            self.left_out.update(listed)
            inner = [path for path, found in listed if stat.S_ISDIR(found.st_mode)]
            if len(inner) < len(listed) or folder in self.unopened:
                with_files.add(outermost[folder])
            outermost |= dict.fromkeys(inner, outermost[folder])
            queue += inner
        for folder, top in outermost.items():
            if top not in with_files and top not in self.reasons:
                self.folders[folder] = self.left_out.pop(folder)

    def _list(self, folder: str, most: int | None = None) -> Listing:
        """Nothing, and the folder counts as unopened, if it cannot be read or has more than `most` entries."""
        try:
            if (listing := self._listings.of(folder, most)) is not None:
                return listing
        except OSError:
            if not folder:
                raise
            self.reasons[folder] = UNREADABLE  # git cannot look inside either, so it may not be ignored.
        self.unopened.add(folder)
        return []
