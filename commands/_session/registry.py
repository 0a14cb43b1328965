"""The sessions that the command has started. A session's ID is the reference of its output."""

from __future__ import annotations

import contextlib
import shutil
from pathlib import Path
from typing import NamedTuple

import orjson

from ...delivery import BadReference, Store
from ...scopes import (
    OffcutError,
    ResourceProbe,
    Retained,
    SessionRef,
    SupervisorBackend,
    TmuxBackend,
    UsageError,
    replacing,
)

BACKENDS = {"supervisor": SupervisorBackend, "tmux": TmuxBackend}
_FORMAT = 1


class Session(NamedTuple):
    reference: str
    name: str
    scope: str
    ref: SessionRef
    seen: int = 0
    """Bytes of its output that `wait` has returned."""

    @property
    def backend(self) -> SupervisorBackend:
        return BACKENDS[self.ref.backend](Path(self.ref.folder).parent)

    @property
    def label(self) -> str:
        return self.name or self.reference

    def probe(self) -> ResourceProbe:
        return self.backend.probe(self.ref)

    def save(self) -> None:
        with replacing(Path(self.ref.folder, "session.json")) as file:
            file.write(orjson.dumps(self._asdict() | {"ref": self.ref.to_json(), "format": _FORMAT}))


def sessions(store: Store, scope: Retained) -> list[Session]:
    """The newest first. One that has ended is dropped here, once the store has dropped its output."""
    found: list[tuple[float, Session]] = []
    for path in Path(store.folder(scope, "sessions")).glob("*/session.json"):
        with contextlib.suppress(OSError, ValueError, TypeError):
            fields = orjson.loads(path.read_bytes())
            if fields.pop("format") != _FORMAT or not scope.sees(fields["scope"]):
                continue
            session = Session(**fields | {"ref": SessionRef.from_json(fields["ref"])})
            try:
                found.append((store.open(scope, session.reference).created, session))
            except BadReference:
                if session.probe().state == "running":
                    found.append((0, session))
                else:
                    shutil.rmtree(path.parent)
    return [session for _, session in sorted(found, reverse=True)]


def find(store: Store, scope: Retained, wanted: str) -> Session:
    """By ID or by name; of several with that name, the one that runs, or else the newest."""
    if not wanted:  # It would match every session that has no name.
        raise UsageError("session: the name is empty; `offcut session list` shows the sessions")
    matches = [s for s in sessions(store, scope) if wanted == s.name or s.reference in wanted.lower()]
    if not matches:
        raise OffcutError(f"session: there is none called {wanted[:40]!r}; `offcut session list` shows them")
    return min(matches, key=lambda session: session.probe().state != "running")


def describe(probe: ResourceProbe) -> str:
    if probe.status is None:
        return probe.state
    return f"killed by signal {probe.status.signal}" if probe.status.signal else f"exited with {probe.status.code}"
