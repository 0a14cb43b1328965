"""What lies under a manifest's key: the manifest with a few more fields, or the tombstone that has replaced it."""

from __future__ import annotations

import base64
import socket
from collections.abc import Mapping
from typing import Literal, NamedTuple

import orjson

from .._store.manifest import Manifest, checked_fields, damaged, dump_manifest, manifest_from
from .._store.secret_places import places_file
from .._store.shelf import RecordFolder
from .._text import escape_unsendable
from .layout import Stamp

TOMBSTONE_BYTES = 512
"""No tombstone is longer."""
_OPENING_BYTES = 20_000
"""A page looks this far into a stream for the header of a table."""
_LEAST_WITH_AN_OPENING = 1 << 20


class ArchivedManifest(NamedTuple):
    name: str
    manifest: Manifest
    machine: str
    """The one that made the record."""
    max_age_days: float
    """That machine's limit."""
    openings: Mapping[str, bytes]
    """The beginning of each long stream, by its first file, so that a page from further on needs no second block.

    The small files that say where secrets lie are among them, whole.
    """

    @staticmethod
    def of(folder: RecordFolder, manifest: Manifest, max_age_days: float) -> ArchivedManifest:
        firsts = [
            file
            for file, piece in manifest.pieces().items()
            if not piece.offset and piece.size > _LEAST_WITH_AN_OPENING
        ]
        openings = {file: folder.read(file, 0, _OPENING_BYTES) for file in firsts}
        places = set(map(places_file, range(len(manifest.slots))))
        openings |= {file: folder.read(file) for file in folder.sizes() if file in places}
        return ArchivedManifest(folder.name, manifest, this_machine(), max_age_days, openings)

    @staticmethod
    def load(name: str, data: bytes) -> ArchivedManifest:
        """Raises `BadReference`."""
        fields = checked_fields(name, data)
        manifest = manifest_from(name, fields)
        try:
            openings = {file: base64.b64decode(text) for file, text in fields["openings"].items()}
            return ArchivedManifest(name, manifest, str(fields["machine"]), float(fields["max_age_days"]), openings)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise damaged(name, "its manifest in the archive is malformed") from None

    def dump(self) -> bytes:
        openings = {file: base64.b64encode(data).decode() for file, data in self.openings.items()}
        return dump_manifest(self.manifest, machine=self.machine, max_age_days=self.max_age_days, openings=openings)

    @property
    def stamp(self) -> Stamp:
        return Stamp.of(self.name, self.manifest.scope, self.manifest.created, self.manifest.cwd)


class Tombstone(NamedTuple):
    reason: Literal["forgotten", "expired"]
    stamp: Stamp | None

    @staticmethod
    def load(data: bytes) -> Tombstone | None:
        """`None` if `data` is anything else, such as the beginning of a manifest."""
        try:
            fields = orjson.loads(data[:TOMBSTONE_BYTES])
            return Tombstone("expired" if fields["gone"] == "expired" else "forgotten", Stamp.in_text(fields["stamp"]))
        except (ValueError, KeyError, TypeError):
            return None

    def dump(self) -> bytes:
        return orjson.dumps({"gone": self.reason, "stamp": str(self.stamp)})


def this_machine() -> str:
    return escape_unsendable(socket.gethostname())
