"""Starting the proxy and the server behind it, and ending both when either side leaves.

The SDK is an extra, so this file imports it only after checking for it, and the HTTP transport only for a URL.
"""

from __future__ import annotations

import contextlib
import logging
import os
import re
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from ..._base.errors import Cancelled, OffcutError, UsageError
from ..._base.text import Stream
from ..._base.threads import in_background
from ...catalog._request import Request
from ...delivery._values.output import Output
from ...scopes._blocking import Processes
from ...scopes._cancellation import Cancellation
from ...scopes._process.caller import Caller
from ...scopes._process.detached import BackgroundPipes
from ...scopes._retained import Retained
from ...scopes._runtimes.adapter import NativeRuntime
from .._core.fitter import ResultFitter
from .._core.installation import MISSING_SDK, has_sdk

if TYPE_CHECKING:
    from .relay import MessageRelay


_GRACE_SECONDS = 3.0


class Upstream(Protocol):
    """The server behind the proxy."""

    def run(self, on_line: Callable[[bytes], None]) -> int:
        """Pass on each of its messages until it has ended, and give its status."""
        ...

    def send(self, line: bytes) -> None:
        """Safe to call from any thread."""
        ...

    def hang_up(self) -> None:
        """Ask it to end, and see that `run` returns within a few seconds."""
        ...


def upstream_for(argv: Sequence[str], url: str, url_variable: str, headers: Sequence[str], caller: Caller) -> Upstream:
    """The server that the command line names. Each of `headers` is `NAME=VARIABLE`. Raises `OffcutError`."""
    if sum(map(bool, (argv, url, url_variable))) != 1:
        raise UsageError("proxy: give either the server's command after --, or --url, or --url-variable")
    if url_variable and not (url := os.environ.get(url_variable, "").strip()):
        raise UsageError(f"proxy: the variable {url_variable[:60]} for the URL is not set")
    if headers and not url:
        raise UsageError("proxy: --header goes with --url")
    if not has_sdk():
        raise OffcutError(MISSING_SDK)
    if argv:
        return _LocalServer(argv, caller)
    from .remote import RemoteServer

    return RemoteServer(url, dict(map(_header, headers)))


def serve_proxy(server: Upstream, name: str, fitter: ResultFitter, scope: Retained, caller: Caller) -> Output:
    """Relay until the client leaves or the server ends, and give the server's status."""
    client_has_left, writing = threading.Event(), threading.Lock()

    def to_client(line: bytes) -> None:
        with writing:
            caller.write_if_read(line, "stdout")

    def make_relay() -> MessageRelay:
        from .relay import MessageRelay  # The SDK's types are slow to import, and the server starts meanwhile.

        return MessageRelay(fitter, scope, to_client, server.send)

    def listen_to_client() -> None:
        try:
            from_client = relay.result().from_client
            for line in open(0, "rb", closefd=False):  # noqa: SIM115
                from_client(line)
        finally:
            client_has_left.set()
            server.hang_up()

    logging.getLogger("offcut").addHandler(logging.StreamHandler())  # Clients keep a server's stderr as its log.
    caller.stop_relaying()  # If a signal ends us, the guardian ends the server.
    relay = in_background(make_relay, "relay")
    in_background(listen_to_client, "client")
    status = server.run(lambda line: relay.result().from_server(line))
    cause = f"the MCP server{f' {name!r}' if name else ''} has ended with status {status}"
    relay.result().finish(cause)
    return Output(stderr="" if client_has_left.is_set() else f"offcut: proxy: {cause}\n", exit_code=status)


def _header(word: str) -> tuple[str, str]:
    name, _, variable = word.partition("=")
    if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not variable.isidentifier():
        raise UsageError("proxy: --header takes NAME=VARIABLE, where that environment variable holds the value")
    if variable not in os.environ:
        raise UsageError(f"proxy: the variable {variable} for the header {name} is not set")
    if not (os.environ[variable].isascii() and os.environ[variable].isprintable()):
        raise UsageError(f"proxy: the variable {variable} for the header {name} is not one line of ASCII")
    return name, os.environ[variable].strip()


class _LocalServer:
    """A server on a program's stdin and stdout. The guardian ends its process group if we are killed."""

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
        deadline = threading.Timer(_GRACE_SECONDS, self._cancellation.cancel)
        deadline.daemon = True
        deadline.start()
        with contextlib.suppress(OSError):
            self._stdin.close()
