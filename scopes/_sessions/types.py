"""What a session backend takes, gives and promises."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, Protocol, final

import attrs
import orjson

from ..._base.errors import Unsupported
from .._process.invocation import ExitStatus
from .._runtimes.adapter import RuntimeAdapter


@final
@attrs.frozen
class SpawnSpec:
    """What a session is to run, and how."""

    command: Sequence[str] | str
    """An exact argv, or shell text."""
    cwd: str = "."
    env: Mapping[str, str | None] | None = None
    """Laid over the inherited one. `None` for a variable takes it away."""
    name: str = ""
    pty: bool = True
    runtime: str | RuntimeAdapter = "native"
    """A runtime, or the text that `runtime_named` takes."""
    output: str = ""
    """A FIFO that has a reader, to take the output in place of the journal."""


@final
class CloseReason(enum.StrEnum):
    """The usual reasons for closing a session. Each is a string, and any other string will do as well."""

    COMPLETED = "completed"
    FAILED = "failed"
    STOPPED = "stopped"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed out"
    SHUTDOWN = "shutdown"


@final
@attrs.frozen
class SessionRef:
    """Names a session from any process. It holds no PID, so it can never come to mean another process."""

    backend: str
    id: str
    folder: str

    def to_json(self) -> str:
        """Write it as text that can be stored or sent."""
        return orjson.dumps(attrs.asdict(self)).decode()

    @staticmethod
    def from_json(text: str) -> SessionRef:
        """Read what `to_json` wrote."""
        return SessionRef(**orjson.loads(text))


@final
@attrs.frozen
class ResourceProbe:
    """What state a session is in, and how it ended if it has."""

    state: Literal["running", "ended", "lost"]
    """A session is lost if its keeper was killed, which ends its processes but leaves no status."""
    status: ExitStatus | None = None
    reason: str = ""
    """What `close` was given."""


@final
@attrs.frozen
class SessionRecord:
    """An entry of a session's journal: a chunk of its output, or a text that was delivered to it."""

    session: SessionRef
    kind: Literal["output", "task"]
    data: bytes
    task_id: str = ""


@final
@attrs.frozen
class Availability:
    """False, with a reason, when a backend cannot work here."""

    reason: str = ""

    def __bool__(self) -> bool:
        return not self.reason


class SessionBackend(Protocol):
    """Keeps programs running across calls.

    An operation that is not among `capabilities`, or that a subclass leaves out, raises `Unsupported`.
    """

    @property
    def name(self) -> str:
        """What messages and references call it."""
        return type(self).__name__

    @property
    def capabilities(self) -> frozenset[str]:
        """Which of rename, focus, deliver and nudge it has."""
        return frozenset()

    @property
    def self_driven(self) -> bool:
        """Whether it puts text into a session by its own means, not through the adapter socket."""
        return False

    def available(self) -> Availability:
        """Say whether it can work on this machine."""
        return Availability()

    def spawn(self, spec: SpawnSpec) -> SessionRef:
        """Start a session, and return once its program runs."""
        raise _missing(self, "spawn")

    def attach(self, ref: SessionRef) -> Iterator[SessionRecord]:
        """The journal from its oldest record on, blocking for more until the session has ended."""
        raise _missing(self, "attach")

    def probe(self, ref: SessionRef) -> ResourceProbe:
        """Say what state a session is in, without blocking."""
        raise _missing(self, "probe")

    def close(self, ref: SessionRef, reason: CloseReason | str = "", force: bool = False) -> None:
        """End all the session's processes, at once with `force`, and return when they are gone."""
        raise _missing(self, "close")

    def rename(self, ref: SessionRef, name: str) -> None:
        """Give the session's window a name."""
        raise _missing(self, "rename")

    def focus(self, ref: SessionRef) -> None:
        """Show the session's window to whoever is watching."""
        raise _missing(self, "focus")

    def deliver(self, ref: SessionRef, task_id: str, text: str) -> None:
        """Pass `text` on verbatim and journal it. Raises `OffcutError` if the process has ended."""
        raise _missing(self, "deliver")

    def nudge(self, ref: SessionRef, text: str) -> None:
        """As `deliver`, but keeping no copy."""
        raise _missing(self, "nudge")

    def set_content_sink(self, sink: Callable[[SessionRecord], None] | None) -> None:
        """From now on, tell `sink`, on another thread, of each record of the sessions that this object spawns."""
        raise _missing(self, "set_content_sink")

    def outcomes(self) -> Iterator[tuple[SessionRef, ResourceProbe]]:
        """Each ending of a session that this object spawned, once. Blocks until none is left running."""
        raise _missing(self, "outcomes")


def _missing(backend: SessionBackend, operation: str) -> Unsupported:
    return Unsupported(backend.name, operation, "this backend does not implement it")
