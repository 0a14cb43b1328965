"""The process that owns one session's pipes or terminal. In a tmux pane it also mirrors them to the pane."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import sys
import termios
import threading
import tty
from collections.abc import Mapping
from typing import Any

from ..._base.constants import DEFAULT_SIZE
from ..._base.errors import OffcutError
from .._blocking import answering_queries, drive
from .._cancellation import Cancellation, ProcessScope
from .._process import terminal
from .._process.child import read_some, write_all
from .._process.invocation import signed_status
from .._process.spawn import Process
from .folder import SessionFolder, invocation_of

_MAX_MESSAGE_BYTES = 8 << 20
_MOST_NOTES = 50


class Keeper:
    def __init__(self, folder: SessionFolder, job: Mapping[str, Any], in_pane: bool) -> None:
        self._folder = folder
        self._in_pane = in_pane
        self._stop = Cancellation()
        self._reason = ""
        self._typing = threading.Lock()
        self._notes: dict[str, str] = {}
        output: str = job["spec"]["output"]
        self._output = os.open(output, os.O_WRONLY) if output else None
        self._listener = socket.socket(socket.AF_UNIX)
        with folder.address() as address:
            self._listener.bind(address)
            os.chmod(address, 0o600)
        self._listener.listen()
        self._process = Process(ProcessScope.DEDICATED_HOST_PROCESS, is_embedded=False)
        self._keyboard = self._start(job)

    def _start(self, job: Mapping[str, Any]) -> int:
        invocation, whole_env = invocation_of(job)
        if job["spec"]["pty"]:
            self._process.start(invocation, stdin=None, env=whole_env, pty=DEFAULT_SIZE)
            return os.dup(self._process.keyboard or 0)
        theirs, ours = os.pipe()
        self._process.start(invocation, stdin=theirs, env=whole_env, merge=True, own_group=True)
        os.close(theirs)
        return ours

    def run(self) -> None:
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        threading.Thread(target=self._serve, daemon=True).start()
        if self._in_pane:
            tty.setraw(0)
            signal.signal(signal.SIGWINCH, self._follow_pane_size)
            threading.Thread(target=self._forward_keys, daemon=True).start()
        self._folder.put("started", {})
        status = None
        try:
            # In a pane, tmux is the terminal and gives the answers.
            sink = self._record if self._in_pane else answering_queries(self._process, self._record)
            status = signed_status(drive(self._process, sink, self._stop).status)
        except OffcutError as error:
            self._reason = str(error)
        self._process.end()  # What the command left behind belongs to the session too.
        (self._folder.path / "adapter").unlink(missing_ok=True)
        self._folder.put("outcome", {"status": status, "reason": self._reason})

    def _on_signal(self, number: int, _frame: object) -> None:
        self._close(f"its keeper got signal {number}")

    def _close(self, reason: str) -> None:
        self._reason = reason
        self._stop.deadline = 0

    def _record(self, data: bytes, stream: str) -> None:
        # A full disk or a closed pane must not end the session.
        with contextlib.suppress(OSError):
            if self._output is None:
                self._folder.journal("output", data)
            else:
                write_all(self._output, data)
        if self._in_pane:
            with contextlib.suppress(OSError):
                write_all(1, data if self._process.keyboard else data.replace(b"\n", b"\r\n"))

    def _serve(self) -> None:
        while True:
            threading.Thread(target=self._answer, args=self._listener.accept()[:1], daemon=True).start()

    def _answer(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as lines, contextlib.suppress(OSError, ValueError, KeyError):
            message = json.loads(lines.readline(_MAX_MESSAGE_BYTES))
            if message["type"] == "close":
                self._close(message["reason"])
                if message["force"]:
                    self._process.grace = 0
            elif message["type"] == "remember":
                self._notes = dict([*self._notes.items(), *message["notes"].items()][-_MOST_NOTES:])
            elif message["type"] == "recall":
                connection.sendall(json.dumps(self._notes).encode() + b"\n")
                return
            elif self._process.child.has_exited():
                return
            elif message["type"] == "assign":
                self._type(os.fsencode(message["text"]))
            connection.sendall(b"ok\n")

    def _type(self, data: bytes) -> None:
        with self._typing:
            write_all(self._keyboard, data)

    def _forward_keys(self) -> None:
        with contextlib.suppress(OSError):
            while data := read_some(0):
                self._type(data)

    def _follow_pane_size(self, *_: object) -> None:
        if self._process.keyboard is not None:
            terminal.resize(self._process.keyboard, *reversed(termios.tcgetwinsize(0)))


def main(path: str, where: str) -> None:
    folder = SessionFolder(path)
    folder.hold()
    job = folder.get("job")
    (folder.path / "job").unlink()  # It holds the environment, secrets and all.
    os.environ.clear()
    os.environ.update(job["environment"])
    try:
        keeper = Keeper(folder, job, where == "pane")
    except (OffcutError, OSError) as error:
        folder.put("started", {"error": str(error), "exit_code": getattr(error, "exit_code", 1)})
        return
    keeper.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)
