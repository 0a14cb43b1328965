"""Sessions as windows of a tmux server of our own, which a person can watch and type into."""

from __future__ import annotations

import os
import shutil
import subprocess
import zlib
from typing import final

from ..._base.constants import DEFAULT_SIZE
from ..._base.errors import OffcutError
from ..._base.files import socket_folder
from .supervisor import SupervisorBackend
from .types import Availability, SessionRef, SpawnSpec


@final
class TmuxBackend(SupervisorBackend):
    """A `SessionBackend` in tmux. Each pane runs a keeper, so journals, probes and endings work as they do without."""

    name = "tmux"
    capabilities = frozenset({"deliver", "nudge", "rename", "focus"})
    self_driven = True

    def available(self) -> Availability:
        """It needs tmux, and Unix sockets."""
        return super().available() if shutil.which("tmux") else Availability("tmux is not installed")

    def watch_argv(self, ref: SessionRef) -> list[str]:
        """The command with which a person watches this session."""
        return [*self._client(), "attach-session", "-t", ref.id]

    def rename(self, ref: SessionRef, name: str) -> None:
        """Give the session's window a name."""
        # tmux expands formats in a name, and takes a last semicolon for the end of its command.
        literal = name.replace("#", "##")
        self._tmux("rename-window", "-t", f"{ref.id}:", "--", f"{literal[:-1]}\\;" if name.endswith(";") else literal)

    def focus(self, ref: SessionRef) -> None:
        """Switch every client of our tmux server to this session."""
        self._tmux("select-window", "-t", f"{ref.id}:")
        for client in self._tmux("list-clients", "-F", "#{client_name}").split():
            self._tmux("switch-client", "-c", client, "-t", ref.id)

    def _start_keeper(self, ref: SessionRef, argv: list[str]) -> None:
        cols, rows = map(str, DEFAULT_SIZE)
        create = ("new-session", "-d", "-s", ref.id, "-x", cols, "-y", rows, "--", *argv, "pane")
        try:
            self._tmux(*create)
        except OffcutError:  # A server that is exiting with its last session turns a new one away.
            self._tmux(*create)

    def spawn(self, spec: SpawnSpec) -> SessionRef:
        """Start the session in a window of its own, on a tmux server that is ours alone."""
        ref = super().spawn(spec)
        try:
            self.rename(ref, spec.name or ref.id)
        except OffcutError:
            if self.probe(ref).state == "running":
                raise
        return ref

    def _send(self, ref: SessionRef, task_id: str, text: str) -> bool:
        # A pane outlasts its process by a moment, so the keeper is asked first.
        alive = self._ask(ref, {"type": "ping"})
        if alive and text:
            buffer = f"offcut-{os.urandom(8).hex()}"
            load = ("load-buffer", "-b", buffer, "-")
            paste = ("paste-buffer", "-d", "-r", "-b", buffer, "-t", f"{ref.id}:")
            try:
                # From 3.7 on, tmux spells out control characters unless it is given -S.
                self._tmux(*load, ";", *paste, "-S", stdin=os.fsencode(text))
            except OffcutError:  # An older one refuses that flag, before it runs either command.
                self._tmux(*load, ";", *paste, stdin=os.fsencode(text))
        return alive

    def _client(self) -> list[str]:
        return ["tmux", "-f", os.devnull, "-S", f"{socket_folder()}/tmux-{zlib.crc32(bytes(self._root)):08x}"]

    def _tmux(self, *args: str, stdin: bytes = b"") -> str:
        done = subprocess.run([*self._client(), *args], input=stdin, capture_output=True, cwd=os.sep)
        if done.returncode:
            raise OffcutError(f"tmux {args[0]}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="replace")
