"""A server that is a program, on its stdin and stdout."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Sequence

from ...catalog import Request
from ...scopes import BackgroundPipes, Caller, Cancellation, Cancelled, NativeRuntime, Processes, Stream

_GRACE_SECONDS = 3.0


class LocalServer:
    """It has a process group of its own, which the guardian ends if we are killed."""

    def __init__(self, argv: Sequence[str], caller: Caller) -> None:
        self._argv = argv
        self._caller = caller
        self._theirs, ours = os.pipe()
        self._stdin = open(ours, "wb")  # noqa: SIM115
        self._cancellation = Cancellation()

    def run(self, on_line: Callable[[bytes], None]) -> int:
        unfinished: list[bytes] = []

        def take(data: bytes, stream: Stream) -> None:
            if stream == "stderr":
                self._caller.write_if_read(data, stream)
                return
            *ends, rest = data.split(b"\n")
            for end in ends:
                on_line(b"".join([*unfinished, end, b"\n"]))
                unfinished.clear()
            unfinished.append(rest)

        with open(self._theirs, "rb") as stdin:
            request = Request(args=(), stdin=stdin, cancellation=self._cancellation)
            try:
                ending = Processes(NativeRuntime()).run(self._argv, request, take)
            except Cancelled:
                return 0
        BackgroundPipes(ending.open_pipes).discard()
        return ending.exit_code

    def send(self, line: bytes) -> None:
        with contextlib.suppress(OSError, ValueError):  # It has ended, or we have hung up. `run` is about to say so.
            self._stdin.write(line)
            self._stdin.flush()

    def hang_up(self) -> None:
        impatience = threading.Timer(_GRACE_SECONDS, self._cancellation.cancel)
        impatience.daemon = True
        impatience.start()
        with contextlib.suppress(OSError):
            self._stdin.close()
