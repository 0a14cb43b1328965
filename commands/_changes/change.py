"""One run's change as it is stored, named by a selection that is rendered again on each read.

In format 1, its two git trees are whole, and nothing else is known. From format 2 on, they hold only the files that
differ, and a blob of JSON holds the `Findings`. Format 3 adds the places of secrets.
"""

from __future__ import annotations

import hashlib
import json
import re
import stat
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..._base.errors import OffcutError
from ..._base.quick_typing import NamedTuple
from ..._base.text import escape_controls, to_bytes, to_text
from ...delivery._stores import Store
from ...delivery._values.filter import Spelling
from ...delivery._values.output import OmittedOutput
from .disk import Version, parents
from .git import Objects, own_git
from .snapshots import Snapshots

_FORMAT = 3
_SELECTION = r'\[[0-9]+, ".*", "[0-9a-f]{40}", "[0-9a-f]{40}", '
_SUBMODULE = 0o160000
_DROPPED = "this change's snapshots have been dropped or damaged"
_COUNTED_BY_SIZE = "core.bigFileThreshold=4m"
"""Counting the lines of a file takes git many times its size in memory."""


class ChangedPath(NamedTuple):
    """One path that differs between the snapshots. A rename is a deletion and a creation."""

    path: str
    """Relative to the tree. A folder's ends in a slash."""
    before: Version | None
    after: Version | None
    doubt: str = ""
    """Why the content that the run left here may not be the run's own work. Empty if it surely is."""
    source: str = ""
    """The path from which the run moved that content here, if it did."""

    @property
    def is_folder(self) -> bool:
        return self.path.endswith("/")


class Findings(NamedTuple):
    """What differs between the snapshots before and after a run."""

    entries: list[ChangedPath]
    unseen: dict[str, str]
    """The paths that may have changed although no entry says how, each with the reason."""


class Change(NamedTuple):
    """The fields of a selection. `tree` is the working tree's path; `before` and `after` name git trees."""

    tree: str
    before: str
    after: str
    paths: tuple[str, ...] = ()
    """The files and folders that it is narrowed to, if any."""
    stat: bool = False
    digest: str = ""
    """The hash of its rendering, once a reader has seen a part of that."""
    findings_blob: str = ""
    secret_places: Sequence[_SecretInFile] = ()

    @staticmethod
    def record(snapshots: Snapshots, findings: Findings, secrets: Sequence[Spelling]) -> Change:
        """Store what a run did, and where its files have these secrets. Needs the lock."""
        files = [entry for entry in findings.entries if not entry.is_folder]
        before = snapshots.objects.write_tree({entry.path: entry.before for entry in files if entry.before})
        after = snapshots.objects.write_tree({entry.path: entry.after for entry in files if entry.after})
        text = json.dumps(findings).encode()
        blob = snapshots.objects.write(b"blob", len(text), [text])
        places = _secret_places(secrets, findings, snapshots.objects)
        return Change(str(snapshots.tree), before, after, findings_blob=blob, secret_places=places)

    @staticmethod
    def is_selection(selection: str) -> bool:
        """Whether it names a change. Other modules have selections of their own."""
        return bool(re.match(_SELECTION, selection))

    @staticmethod
    def from_selection(selection: str) -> Change:
        version, tree, before, after, paths, *rest = json.loads(selection)
        if version > _FORMAT:
            raise OffcutError("this change was recorded by a newer Offcut; upgrade to read it")
        change = Change(tree, before, after, tuple(paths), *rest)
        return change._replace(secret_places=[_SecretInFile(*place) for place in change.secret_places])

    def selection(self, rendered: str | None = None) -> str:
        return json.dumps([_FORMAT, *self._replace(digest="" if rendered is None else _digest(rendered))])

    def covers(self, path: str) -> bool:
        return not self.paths or not {".", path.removesuffix("/"), *parents(path)}.isdisjoint(self.paths)

    def findings(self, store: Store) -> Findings:
        """The findings for every path, however the change is narrowed."""
        if not self.findings_blob:
            return Findings(self._entries_of_format_1(store), {})
        entries, unseen = json.loads(self._git(store, "cat-file", "blob", self.findings_blob))
        return Findings(
            [ChangedPath(path, _version(old), _version(new), *rest) for path, old, new, *rest in entries], unseen
        )

    def secrets(self, store: Store) -> list[Spelling]:
        """The values of the run's secret variables that the changed files hold."""
        objects = Snapshots(store, Path(self.tree)).objects
        try:
            return [place.spelling(objects) for place in self.secret_places]
        except (OSError, zlib.error):
            raise OffcutError(_DROPPED) from None

    def object_names(self, store: Store) -> set[str]:
        """The names of all the git objects that are needed to show, revert or apply it."""
        differing = self._compare(store, ["-t", "-z", "--no-renames"]).split("\0")[:-1:2]
        names = {name for details in differing for name in details.split()[2:4]}
        return {*names, self.before, self.after, self.findings_blob} - {"", "0" * len(self.before)}

    def render(self, store: Store, *, with_binary_files: bool = False) -> str:
        """A patch or a table, after a line for each thing that git cannot show."""
        form = ["--stat=100,70", "--summary"] if self.stat else ["--binary" if with_binary_files else "-p"]
        settings = [_COUNTED_BY_SIZE] if self.stat and self.findings_blob else []
        text = self._compare(store, ["-M", *form], self.paths, settings)
        # Abbreviated IDs grow longer as objects are added, and tell a reader nothing. A binary patch needs its own.
        text = re.sub(r"^index [0-9a-f]+\.\..*\n(?!GIT binary patch\n)", "", text, flags=re.MULTILINE)
        notes = _notes(self.findings(store)) if self.findings_blob else ()
        return "".join(one_line(f"[{path}: {note}]") for path, note in notes if self.covers(path)) + text

    def _entries_of_format_1(self, store: Store) -> list[ChangedPath]:
        fields = self._compare(store, ["-z", "--no-renames"]).split("\0")
        entries: list[ChangedPath] = []
        for details, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old, new, _ = details.lstrip(":").split()
            sides = Version(int(old_mode, 8), old), Version(int(new_mode, 8), new)
            before, after = (side if side.mode not in (0, _SUBMODULE) else None for side in sides)
            if before or after:
                entries.append(ChangedPath(path, before, after))
        vacated = {entry.before.blob: entry.path for entry in entries if entry.before}
        for index, entry in enumerate(entries):
            if entry.after and entry.after.blob in vacated:
                entries[index] = entry._replace(source=vacated[entry.after.blob])
            elif entry.before is None:
                entries[index] = entry._replace(doubt="an earlier Offcut kept no proof that the run made it")
        return entries

    def _compare(
        self, store: Store, flags: Sequence[str], paths: Sequence[str] = (), settings: Sequence[str] = ()
    ) -> str:
        command = ("diff-tree", "-r", "--ignore-submodules", *flags, self.before, self.after, "--", *paths)
        return to_text(self._git(store, *command, settings=settings))

    def _git(self, store: Store, *command: str, settings: Sequence[str] = ()) -> bytes:
        try:
            return own_git(Snapshots(store, Path(self.tree)).folder, *command, settings=settings)
        except OffcutError as error:
            raise OffcutError(f"{_DROPPED} ({error})") from None


class _SecretInFile(NamedTuple):
    """Where a secret variable's value lies in a snapshot, so that a reader who lacks the variable can mask the patch.

    As for stored output, only the place is kept.
    """

    blob: str
    offset: int
    size: int
    variable: str
    is_base64: bool

    def spelling(self, objects: Objects) -> Spelling:
        """Raises `OSError` if the snapshot is gone."""
        value, start = b"", self.offset
        for chunk in objects.content(self.blob):
            value += chunk[start : start + self.size - len(value)]
            start = max(0, start - len(chunk))
            if len(value) == self.size:
                break
        return Spelling(self.variable, to_text(value), self.is_base64)


def render_selection(store: Store, selection: str) -> OmittedOutput:
    """The patch or table that a selection names. Raises `OffcutError` if it differs from what was shown earlier."""
    change = Change.from_selection(selection)
    rendered = change.render(store)
    if change.digest and change.digest != _digest(rendered):
        raise OffcutError("the diff no longer renders as it did; `offcut changes show` gives it afresh")
    return OmittedOutput(rendered, stdout_kind="rows", secrets=change.secrets(store))


def folders_above(entries: Iterable[ChangedPath]) -> set[str]:
    """Every folder that holds one of these, spelled as a folder's own entry is, with a slash at its end."""
    return {f"{folder}/" for entry in entries for folder in parents(entry.path)}


def one_line(text: str) -> str:
    """Text with paths in it, as exactly one line."""
    return escape_controls(text).replace("\n", "\\n") + "\n"


def _secret_places(spellings: Sequence[Spelling], findings: Findings, objects: Objects) -> list[_SecretInFile]:
    """A place for each spelling that a changed file has, before or after the run."""
    versions = (version for entry in findings.entries for version in (entry.before, entry.after))
    wanted = {spelling: to_bytes(spelling.text) for spelling in spellings}
    places: list[_SecretInFile] = []
    for blob in dict.fromkeys(version.blob for version in versions if version and version.blob):
        if not wanted:
            break
        for start, window in _overlapping(objects.content(blob), max(map(len, wanted.values()))):
            for spelling, value in list(wanted.items()):
                if (found := window.find(value)) >= 0:
                    places.append(_SecretInFile(blob, start + found, len(value), spelling.variable, spelling.is_base64))
                    del wanted[spelling]
    return places


def _overlapping(chunks: Iterable[bytes], overlap: int) -> Iterator[tuple[int, bytes]]:
    """Each chunk with the `overlap` bytes before it, and the offset at which they begin."""
    end, window = 0, b""
    for chunk in chunks:
        end, window = end + len(chunk), window[-overlap:] + chunk
        yield end - len(window), window


def _notes(findings: Findings) -> Iterator[tuple[str, str]]:
    for path, reason in findings.unseen.items():
        yield path, f"not tracked, since {reason}"
    implied = folders_above(findings.entries)
    for entry in findings.entries:
        old, new = entry.before, entry.after
        if old and new:
            if old.mode != new.mode and old.is_link == new.is_link:
                yield entry.path, f"mode {stat.S_IMODE(old.mode):o} became {stat.S_IMODE(new.mode):o}"
            if old.owner != new.owner:
                yield entry.path, "owner {}:{} became {}:{}".format(*old.owner, *new.owner)
        elif entry.is_folder and entry.path not in implied:
            yield entry.path, "folder created" if new else "folder deleted"


def _version(fields: list[Any] | None) -> Version | None:
    return Version(fields[0], fields[1], tuple(fields[2])) if fields else None


def _digest(rendered: str) -> str:
    return hashlib.sha256(to_bytes(rendered)).hexdigest()
