"""Another machine, through OpenSSH. It needs nothing there but a POSIX login shell."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shlex
import time
import zlib
from collections.abc import Generator, Sequence
from typing import final
from urllib.parse import unquote, urlsplit

from ..._base.errors import UsageError
from ..._base.files import socket_folder
from .._process.invocation import FarSide, Invocation
from .adapter import FullRuntime
from .far import NotedGroup, job_name, require, without_pagers

_SSH_FAILED = 255
_TURN_SECONDS = 30
_TURN_POLL_SECONDS = 0.01

_GROUP = NotedGroup("/tmp", (_SSH_FAILED,))  # sshd makes the shell a group leader.


@final
class SshRuntime(FullRuntime):
    """`ssh://[USER@]HOST[:PORT][/DIR]`. Commands run in DIR, or else the remote home, not in the workspace."""

    shares_workspace = False

    def __init__(self, url: str) -> None:
        self.name = url
        try:
            parts = urlsplit(url, allow_fragments=False)
            host, port = parts.hostname or "", parts.port
            if parts.scheme != "ssh" or not host or host.startswith("-") or parts.password:
                raise ValueError
        except ValueError:
            raise UsageError(f"{url[:80]!r} is not of the form ssh://[USER@]HOST[:PORT][/DIR]") from None
        # `hostname` is in lower case, but ssh tells `Host MyBox` from `Host mybox`.
        self._host = parts.netloc.rpartition("@")[2].lstrip("[")[: len(host)]
        self._options = [
            *(["-p", str(port)] if port else []),
            *(["-l", unquote(parts.username)] if parts.username else []),
        ]
        self._folder = unquote(parts.path).removeprefix("/~/") or "."

    def build_argv_command(
        self, argv: Sequence[str], workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Run the program by way of `ssh`, on a shared connection."""
        job, enter = job_name(), f"cd -- {shlex.quote(self._folder)}"

        def remote_shell(script: str, *args: str) -> str:
            return shlex.join(["exec", "/bin/sh", "-c", script, job, *args])

        def confirm(local: int) -> None:
            if local in _GROUP.doubtful_statuses:
                require(
                    self._ssh(remote_shell(_GROUP.has_ended)),
                    f"the connection to {self._host} broke; the command may still run",
                )

        def check() -> None:
            with self._turn_to_connect():
                require(self._ssh(enter), f"cannot reach {self._folder} on {self._host}")

        def signal_argv(number: int) -> tuple[str, ...]:
            return self._ssh(remote_shell(_GROUP.signal, str(int(number))))

        text = f"{enter} && {remote_shell(_GROUP.run, *without_pagers(argv, pty))}"
        # When the shared connection has no session left, ssh complains and makes another. The probes report errors.
        return Invocation(self._ssh(text, pty, log_level="QUIET"), far_side=FarSide(check, signal_argv, confirm))

    @contextlib.contextmanager
    def _turn_to_connect(self) -> Generator[None]:
        """Commands that start together take turns, since sshd drops connections while over ten are logging in."""
        destination = zlib.crc32(os.fsencode(" ".join([self._host, *self._options])))
        with open(f"{socket_folder()}/ssh-{destination:08x}.lock", "wb") as lock:
            give_up = time.monotonic() + _TURN_SECONDS
            while time.monotonic() < give_up:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    time.sleep(_TURN_POLL_SECONDS)
            yield

    def _ssh(self, text: str, pty: bool = False, log_level: str = "ERROR") -> tuple[str, ...]:
        settings = (
            *("BatchMode=yes", f"LogLevel={log_level}", "EscapeChar=none", "RemoteCommand=none"),
            *("ControlMaster=auto", "ControlPersist=60", f"ControlPath={socket_folder()}/ssh-%C"),
        )
        return (
            "ssh",
            "-tt" if pty else "-T",
            *(f"-o{each}" for each in settings),
            *self._options,
            "--",
            self._host,
            text,
        )
