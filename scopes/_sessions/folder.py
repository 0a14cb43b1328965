"""A session's folder, which holds all that its keeper and its clients share: the job, the journal and the socket."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import signal
import socket
import sys
import time
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from ..._base.errors import Unsupported
from ..._base.files import replacing
from .._process.detached import socket_folder
from .._process.invocation import ExitStatus, FarSide, Invocation
from .._process.terminal import NO_PAGERS
from .._runtimes.adapter import RuntimeAdapter, invocation_for
from .._runtimes.named import description_of, runtime_named
from .types import ResourceProbe, SessionRecord, SessionRef, SpawnSpec

POLL_SECONDS = 0.02
_JOURNAL_BYTES = 8 << 20
_LONGEST_SOCKET_PATH = 103
"""In bytes, on macOS. Linux allows four more."""

_FAR_SIGNALS = (signal.SIGTERM, signal.SIGKILL)


class SessionFolder:
    """A session's files. They are written by `json`, since orjson cannot carry the surrogate escapes of stray bytes."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)

    def put(self, name: str, value: object) -> None:
        with replacing(self.path / name) as file:
            file.write(json.dumps(value).encode())

    def get(self, name: str) -> Any:
        with contextlib.suppress(FileNotFoundError):
            return json.loads((self.path / name).read_text())
        return None

    def hold(self) -> None:
        """Mark the session as running, for as long as this process lives."""
        fcntl.flock(os.open(self.path, os.O_RDONLY), fcntl.LOCK_EX)

    def probe(self) -> ResourceProbe:
        with contextlib.suppress(FileNotFoundError), self._opened() as fd:
            try:
                fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return ResourceProbe("running")
        if outcome := self.get("outcome"):
            status = outcome["status"]
            return ResourceProbe("ended", None if status is None else ExitStatus.of(status), outcome["reason"])
        return ResourceProbe("lost")

    @contextlib.contextmanager
    def _opened(self) -> Generator[int]:
        fd = os.open(self.path, os.O_RDONLY)
        try:
            yield fd
        finally:
            os.close(fd)

    @contextlib.contextmanager
    def address(self) -> Generator[str]:
        """The adapter socket's address, by way of a link where its own path is too long for a socket."""
        if len(bytes(self.path / "adapter")) <= _LONGEST_SOCKET_PATH:
            yield str(self.path / "adapter")
            return
        link = Path(socket_folder(), f"session-{os.urandom(8).hex()}")
        link.symlink_to(self.path)
        try:
            yield str(link / "adapter")
        finally:
            link.unlink()

    def ask(self, message: dict[str, object], timeout: float) -> bytes:
        """Send one message to the keeper, and give its line of answer, if any. Raises `TimeoutError`."""
        with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(FileNotFoundError, ConnectionError):
            connection.settimeout(timeout)
            with self.address() as address:
                connection.connect(address)
            connection.sendall(json.dumps(message).encode() + b"\n")
            with connection.makefile("rb") as lines:
                return lines.readline()
        return b""

    def journal(self, kind: str, data: bytes, task_id: str = "") -> None:
        fd = os.open(self.path / "journal", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            os.write(fd, json.dumps([kind, data.decode("latin-1"), task_id]).encode() + b"\n")
            if kind == "output" and os.fstat(fd).st_size > _JOURNAL_BYTES:  # Only the keeper rotates.
                os.rename(self.path / "journal", self.path / "journal.old")
        finally:
            os.close(fd)

    def records(self, ref: SessionRef) -> Iterator[SessionRecord]:
        for line in self._lines():
            kind, data, task_id = json.loads(line)
            yield SessionRecord(ref, kind, data.encode("latin-1"), task_id)

    def _lines(self) -> Iterator[bytes]:
        with contextlib.suppress(FileNotFoundError), open(self.path / "journal.old", "rb") as old:
            yield from old
        while True:
            running = self.probe().state == "running"
            with contextlib.suppress(FileNotFoundError), open(self.path / "journal", "rb") as file:
                rotated, line = False, b""
                while True:
                    if (line := line + file.readline()).endswith(b"\n"):
                        yield line
                        line = b""
                    elif rotated or not running:
                        break
                    else:
                        time.sleep(POLL_SECONDS)
                        running = self.probe().state == "running"
                        rotated = not self._is_current(file.fileno())
                if rotated:
                    continue
            if not running:
                return
            time.sleep(POLL_SECONDS)

    def _is_current(self, fd: int) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return os.path.samestat(os.fstat(fd), os.stat(self.path / "journal"))
        return False


def job_for(spec: SpawnSpec) -> dict[str, Any]:
    """What the keeper is to run, as plain JSON.

    The keeper rebuilds the runtime from its description. If that has none, the invocation is worked out here.
    """
    runtime = runtime_named(spec.runtime) if isinstance(spec.runtime, str) else spec.runtime
    if not runtime.supports_long_running:
        raise Unsupported(f"the {runtime.name} runtime", "start a session", "it has no long-running processes")
    given = spec.env or {}
    unset = {name for name, value in given.items() if value is None}
    env = NO_PAGERS | {name: value for name, value in given.items() if value is not None}
    spec = attrs.evolve(spec, cwd=os.path.abspath(spec.cwd), env=env)
    description = description_of(runtime)
    job: dict[str, Any] = {
        "spec": attrs.asdict(spec, recurse=False) | {"runtime": description},
        "environment": {name: value for name, value in os.environ.items() if name not in unset},
        "module_path": [os.path.abspath(folder) for folder in sys.path],
    }
    if not description:
        invocation = _checked_invocation(runtime, spec, env)
        far_side = invocation.far_side
        signals = [(number, far_side.signal_argv(number)) for number in _FAR_SIGNALS] if far_side else []
        job["invocation"] = [invocation.argv, invocation.cwd and os.fspath(invocation.cwd), signals]
    return job


def invocation_of(job: Mapping[str, Any]) -> tuple[Invocation, Mapping[str, str]]:
    """What the keeper starts, and with which whole environment."""
    spec = SpawnSpec(**job["spec"])
    if "invocation" in job:
        argv, cwd, signals = job["invocation"]
        argv_for: dict[int, tuple[str, ...]] = {number: tuple(words) for number, words in signals}
        far_side = FarSide(lambda: None, argv_for.__getitem__) if argv_for else None
        invocation = Invocation(tuple(argv), cwd, far_side)
    else:
        sys.path += job.get("module_path", [])  # The keeper ignores PYTHONPATH, by which a plug-in may have been found.
        invocation = _checked_invocation(runtime_named(job["spec"]["runtime"]), spec, job["spec"]["env"])
    # For a far side, the session's own variables are among the arguments.
    return invocation, job["environment"] | ({} if invocation.far_side else spec.env)


def _checked_invocation(runtime: RuntimeAdapter, spec: SpawnSpec, env: Mapping[str, str]) -> Invocation:
    invocation, _ = invocation_for(runtime, spec.command, spec.cwd, env, spec.pty)
    if invocation.far_side:
        invocation.far_side.check()
    return invocation
