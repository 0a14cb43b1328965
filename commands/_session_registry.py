"""The sessions that `session` has started. A session's ID is the reference of its output.

It lies outside `_session` because any command takes a session's name for a reference.
"""

from __future__ import annotations

import contextlib
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from .._base.files import replacing
from .._base.quick_typing import NamedTuple
from ..delivery._stores import Store
from ..delivery._values.output import BadReference
from ..scopes._retained import Retained
from ..scopes._sessions.types import ResourceProbe, SessionRef

if TYPE_CHECKING:
    from ..scopes._sessions.backends import SupervisorBackend

_FILE = "session.json"
_FORMAT = 1


class Session(NamedTuple):
    """What is stored of a session between calls."""

    reference: str
    name: str
    scope: str
    ref: SessionRef
    seen: int = 0
    """Bytes of its output that `wait` has returned."""
    has_terminal: bool | None = None
    """`None` for a session that was stored before this field existed."""
    modes: str = ""
    """The escape codes that restore the modes which its terminal had at `modes_offset`."""
    modes_offset: int = 0

    @property
    def folder(self) -> Path:
        return Path(self.ref.folder)

    @property
    def backend(self) -> SupervisorBackend:
        return backend_class(self.ref.backend)(self.folder.parent)

    @property
    def label(self) -> str:
        return self.name or self.reference

    def probe(self) -> ResourceProbe:
        return self.backend.probe(self.ref)

    def save(self) -> None:
        with replacing(self.folder / _FILE) as file:
            file.write(orjson.dumps(self._asdict() | {"ref": self.ref.to_json(), "format": _FORMAT}))

    def reloaded(self) -> Session:
        """The session as it is stored now, since another call may have renamed it."""
        return _load(self.folder / _FILE) or self


def sessions(store: Store, scope: Retained) -> list[Session]:
    """The sessions that `scope` controls, the newest first. An ended one is deleted here, once its output is gone."""
    found: list[tuple[float, Session]] = []
    for path in Path(store.folder(scope, "sessions")).glob(f"*/{_FILE}"):
        if not (session := _load(path)) or not scope.may_delete(session.scope):
            continue
        with contextlib.suppress(OSError, ValueError, TypeError):
            try:
                found.append((store.local.open(scope, session.reference).created, session))
            except BadReference:
                if session.probe().state == "running":
                    found.append((0, session))
                else:
                    shutil.rmtree(path.parent)
    return [session for _, session in sorted(found, reverse=True)]


def find_session(store: Store, scope: Retained, wanted: str) -> Session | None:
    """Find a session by ID or by name; of several with that name, the one that runs, or else the newest."""
    matches = [
        session
        for session in sessions(store, scope.holding_a_reference())
        if session.reference in wanted.lower()
        or (wanted and wanted == session.name and scope.may_delete(session.scope))
    ]
    return min(matches, key=lambda session: session.probe().state != "running", default=None)


def backend_class(name: str) -> type[SupervisorBackend]:
    # Not at the top: `read last` would pay for them, though it mostly finds no session.
    from ..scopes._sessions.backends import SupervisorBackend, TmuxBackend

    return {"supervisor": SupervisorBackend, "tmux": TmuxBackend}[name]


def describe(probe: ResourceProbe) -> str:
    if probe.status is None:
        return probe.state
    return f"killed by signal {probe.status.signal}" if probe.status.signal else f"exited with {probe.status.code}"


def _load(path: Path) -> Session | None:
    with contextlib.suppress(OSError, ValueError, TypeError):
        fields = orjson.loads(path.read_bytes())
        if fields.pop("format") == _FORMAT:
            return Session(**fields | {"ref": SessionRef.from_json(fields["ref"])})
    return None
