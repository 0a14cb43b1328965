"""One run's change: two snapshots, named by a selection that is rendered again on each read."""

from __future__ import annotations

import functools
import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...delivery import OmittedOutput, Remark, Store, to_text
from ...scopes import OffcutError
from .._project import project_of
from .snapshots import Snapshots

_SUBMODULE = 0o160000
_FORMAT = 1


class Version(NamedTuple):
    mode: int
    blob: str


class Entry(NamedTuple):
    path: str
    before: Version | None
    after: Version | None


class Change(NamedTuple):
    tree: str
    before: str
    after: str
    paths: tuple[str, ...] = ()
    stat: bool = False
    digest: str = ""

    @staticmethod
    def from_selection(selection: str) -> Change:
        version, tree, before, after, paths, stat, digest = json.loads(selection)
        if version != _FORMAT:
            raise OffcutError("this change was recorded by a newer Offcut; upgrade to read it")
        return Change(tree, before, after, tuple(paths), stat, digest)

    def selection(self, rendered: str) -> str:
        return json.dumps([_FORMAT, *self._replace(digest=_digest(rendered))])

    def render(self, store: Store) -> str:
        text = self._compare(store, "-M", *(["--stat=100,70", "--summary"] if self.stat else ["-p"]))
        # Abbreviated IDs grow longer as objects are added, and tell a reader nothing.
        return re.sub(r"^index [0-9a-f]+\.\..*\n", "", text, flags=re.MULTILINE)

    def entries(self, store: Store) -> list[Entry]:
        """A rename is a deletion and an addition. Nested repositories are left out."""
        fields = self._compare(store, "-z", "--no-renames").split("\0")
        entries: list[Entry] = []
        for details, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old, new, _ = details.lstrip(":").split()
            sides = Version(int(old_mode, 8), old), Version(int(new_mode, 8), new)
            before, after = (side if side.mode not in (0, _SUBMODULE) else None for side in sides)
            if before or after:
                entries.append(Entry(path, before, after))
        return entries

    def _compare(self, store: Store, *flags: str) -> str:
        try:
            command = ("diff-tree", "-r", "--ignore-submodules", *flags, self.before, self.after, "--", *self.paths)
            return to_text(Snapshots(store, Path(self.tree)).git(*command))
        except OffcutError as error:
            raise OffcutError(f"this change's snapshots have been dropped or damaged ({error})") from None


def _digest(rendered: str) -> str:
    return hashlib.sha256(rendered.encode(errors="surrogateescape")).hexdigest()


def render_selection(store: Store, selection: str) -> OmittedOutput:
    change = Change.from_selection(selection)
    if _digest(rendered := change.render(store)) != change.digest:
        raise OffcutError("the diff no longer renders as it did; `offcut changes show` gives it afresh")
    return OmittedOutput(rendered, stdout_kind="rows")


def start_tracking(store: Store, cwd: Path) -> Callable[[], Remark]:
    """Take the first snapshot. The function returned takes the second. A failure of either is only remarked on."""
    try:
        snapshots = Snapshots(store, project_of(cwd))
        before = snapshots.take(before_run=True)
    except (OffcutError, OSError) as error:
        return functools.partial(_untracked, error)

    def finish() -> Remark:
        try:
            change = Change(str(snapshots.tree), before, snapshots.take(before_run=False))
            diff = "" if change.after == before else change.render(store)
            if not (count := f"\n{diff}".count("\ndiff --git ")):
                return Remark("no files changed during this run (ignored files left out)")
            text = f"{count} file{'s' * (count != 1)} changed during this run (ignored files left out)"
            return Remark(text, "changes show {}", selection=change.selection(diff))
        except (OffcutError, OSError) as error:
            return _untracked(error)

    return finish


def _untracked(error: Exception) -> Remark:
    return Remark(f"changes were not tracked: {error}")
