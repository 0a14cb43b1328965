"""A session's files: all that its keeper and its clients share."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import socket
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

from .._files import replacing
from .._process.invocation import ExitStatus
from .._sockets import LONGEST_SOCKET_PATH, socket_folder
from .types import ResourceProbe, SessionRecord, SessionRef

POLL_SECONDS = 0.02
_JOURNAL_BYTES = 8 << 20


class SessionFolder:
    """`json`, not orjson, writes these files: it can carry the surrogate escapes of stray bytes."""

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
        """The adapter socket's, by way of a link where its own path is too long for a socket."""
        if len(bytes(self.path / "adapter")) <= LONGEST_SOCKET_PATH:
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
