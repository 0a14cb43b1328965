"""A record that is being written."""

from __future__ import annotations

from ...scopes import Retained
from .collection import make_room
from .manifest import MANIFEST, Manifest, Origin, Slot, dump_manifest
from .outbox import Outbox, Task, mark_of
from .roots import Roots
from .shelf import RecordDraft, Shelf
from .writer import SlotWriter


def open_record(roots: Roots, name: str, scope: Retained, origin: Origin) -> OpenRecord:
    """Begin a record on the first shelf that lets us. Raises the last one's `OSError`."""
    for shelf in roots.shelves[:-1]:
        try:
            return OpenRecord(roots, shelf, name, scope.name, origin)
        except OSError:
            continue
    return OpenRecord(roots, roots.shelves[-1], name, scope.name, origin)


class OpenRecord:
    """Its methods raise `OSError`."""

    def __init__(
        self, roots: Roots, shelf: Shelf, name: str, owner: str, origin: Origin, draft: RecordDraft | None = None
    ) -> None:
        """`owner` is a scope's name. `draft` continues a record that another process opened."""
        self._roots = roots
        self._limits = roots.limits
        self._shelf = shelf
        self._name = name
        self.origin = origin.storable()
        self.secrets = list(origin.secrets.spellings) if origin.secrets else []
        """Those whose places its writers note."""
        self._header = Manifest(owner, self.origin.command, self.origin.cwd, float(roots.clock()), "", [])
        self.begun = self._header.created
        self.draft = draft or shelf.draft(name)
        if not draft:
            try:
                self._write_manifest(self._header)
            except BaseException:
                self.draft.discard()
                raise

    def writer(self, slot: int) -> SlotWriter:
        limit = min(self._limits.capture_bytes, self._limits.root_bytes * 3 // 4)
        return SlotWriter(self.draft, slot, limit, self._grow, self.secrets)

    def seal(self, module: str, slots: list[Slot]) -> None:
        """Make every slot readable in one step. If there is an archive, the record is then owed to it."""
        if tag := self._roots.archive_tag:
            self.draft.replace(mark_of(tag), repr(self.begun).encode())
        self._write_manifest(self._header._replace(created=float(self._roots.clock()), module=module, slots=slots))
        self.draft.expose()
        if tag:
            Outbox([self._shelf], tag).add(Task(self._name, "share"))

    def _write_manifest(self, manifest: Manifest) -> None:
        data = dump_manifest(manifest)
        self._grow(len(data))
        self.draft.replace(MANIFEST, data)

    def _grow(self, size: int) -> bool:
        return make_room(self._shelf, self._limits, size, self._roots.clock())
