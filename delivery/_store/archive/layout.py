"""The keys in an archive. None holds a command, a folder or a scope's name, since servers write keys to their logs.

data/STAMP/FILE.PART     a record's files, in parts; the oldest record comes first, which expiry relies on
scopes/FAMILY/STAMP      empty: the index of a scope, and of all its children and forks
manifests/NAME.json      the manifest, and later a tombstone in its place
live/NAME                which machine is still writing that record
cleared/SCOPE            when that scope last forgot everything
notes/TIME/KEY           empty: KEY is one of the last three, and is to be deleted a while after TIME
trials/RANDOM/probe      there only while `offcut doctor` runs
"""

from __future__ import annotations

import hashlib
import re
from typing import NamedTuple

from ....scopes._retained import Retained
from ..manifest import BLOCK_BYTES

PART_BYTES = 8 * BLOCK_BYTES
DATA, INDEX, CLEARED, NOTES = "data/", "scopes/", "cleared/", "notes/"

_USER = Retained.user().name
_STAMP = r"(\d{17})\.(oc_[a-z0-9]{8})\.([0-9a-f]{16}(?:-[cf][0-9a-f]{8})*)\.([0-9a-f]{8})"
_NOTE = rf"{NOTES}(\d{{17}})/(manifests/oc_\w{{8}}\.json|live/oc_\w{{8}}|cleared/[0-9a-f]{{16}})"


class Stamp(NamedTuple):
    """What keys tell of a record. Two records that have drawn the same name have different stamps."""

    microseconds: int
    name: str
    descent: str
    """Its scope's name, with a digest for each step."""
    folder: str
    """A digest of the folder in which its command ran."""

    @staticmethod
    def of(name: str, scope: str, created: float, cwd: str) -> Stamp:
        return Stamp(int(created * 1e6), name, "-".join(_digests(scope)), _digest(cwd)[:8])

    @staticmethod
    def in_text(text: str) -> Stamp | None:
        """`None` for a key that is not ours."""
        found = re.search(rf"(?:\A|/){_STAMP}(?:/|\Z)", text)
        return Stamp(int(found[1]), *found.groups()[1:]) if found else None

    def __str__(self) -> str:
        return f"{self.microseconds:017d}.{self.name}.{self.descent}.{self.folder}"

    @property
    def created(self) -> float:
        return self.microseconds / 1e6

    @property
    def data_prefix(self) -> str:
        return f"{DATA}{self}/"

    @property
    def index_key(self) -> str:
        return f"{INDEX}{self.descent.partition('-')[0]}/{self}"

    def part_key(self, file: str, offset: int) -> str:
        """That of the part which holds this offset of a file."""
        return f"{self.data_prefix}{file}.{offset // PART_BYTES}"

    def owner_for(self, scope: Retained) -> str:
        """A name on which `scope` has the same rights as on the true one. Only steps of its own are spelled out."""
        known = dict(zip(_digests(scope.name), scope.name.split(","), strict=True))
        first, *later = self.descent.split("-")
        steps = (known.get(step, f"~%{step}" if step.startswith("f") else f"%{step}") for step in later)
        return ",".join([known.get(first, f"%{first}"), *steps])


def manifest_key(name: str) -> str:
    return f"manifests/{name}.json"


def live_key(name: str) -> str:
    return f"live/{name}"


def cleared_key(scope: str) -> str:
    return f"{CLEARED}{_digest(scope)}"


def cleared_keys_for(owner: str) -> list[str]:
    """Those of all the scopes that may delete the records of `owner`."""
    steps = owner.split(",")
    last_fork = max((place for place, step in enumerate(steps) if step.startswith("~")), default=0)
    return list(map(cleared_key, {_USER, *(",".join(steps[: end + 1]) for end in range(last_fork, len(steps)))}))


def index_prefix(scope: Retained) -> str:
    """Below which all lies that `scope` may see."""
    first = scope.name.partition(",")[0]
    return INDEX if first == _USER else f"{INDEX}{_digest(first)}/"


def note_key(key: str, now: float) -> str:
    return f"{NOTES}{int(now * 1e6):017d}/{key}"


def noted(key: str) -> tuple[float, str] | None:
    """The time and the key that a note names, if it is one."""
    found = re.fullmatch(_NOTE, key)
    return (int(found[1]) / 1e6, found[2]) if found else None


def _digests(scope: str) -> list[str]:
    first, *later = scope.split(",")
    return [_digest(first), *(("f" if step.startswith("~") else "c") + _digest(step)[:8] for step in later)]


def _digest(text: str) -> str:
    return hashlib.blake2s(text.encode(), digest_size=8).hexdigest()
