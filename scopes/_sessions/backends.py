"""The built-in session backends. Both start a keeper for each session: detached, or in a tmux pane."""

from __future__ import annotations

import json
import os
import shutil
import socket
import subprocess
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import final

from ..._base.constants import DEFAULT_SIZE
from ..._base.errors import OffcutError, Unsupported, UsageError
from .._process.detached import module_argv, socket_folder, start_detached
from .folder import POLL_SECONDS, SessionFolder, job_for
from .types import Availability, CloseReason, ResourceProbe, SessionRecord, SessionRef, SpawnSpec

_MAX_TEXT_LENGTH = 1 << 20
_START_SECONDS = 90
_ANSWER_SECONDS = 10
_CLOSE_SECONDS = 30


class SupervisorBackend:
    """The default `SessionBackend`. Each session has a detached keeper, and a folder of its own under `root`."""

    name = "supervisor"
    capabilities = frozenset({"deliver", "nudge"})
    self_driven = False

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self._root = Path(root).absolute()
        self._sink: Callable[[SessionRecord], None] | None = None
        self._unreported: list[SessionRef] = []

    def available(self) -> Availability:
        """It needs Unix sockets, which some sandboxes refuse."""
        try:
            with socket.socket(socket.AF_UNIX) as probe:
                probe.connect(os.devnull)
        except PermissionError:
            return Availability("Unix sockets are refused here, as in Codex's sandbox; run it outside")
        except OSError:
            pass  # The call was allowed, and found no socket there.
        return Availability()

    def spawn(self, spec: SpawnSpec) -> SessionRef:
        """Start a keeper process, and return once that has started the program."""
        if not (availability := self.available()):
            raise Unsupported(self.name, "start a session", availability.reason)
        job = job_for(spec)
        session = f"s{os.urandom(5).hex()}"
        ref = SessionRef(self.name, session, str(self._root / session))
        os.makedirs(ref.folder, 0o700)
        folder = SessionFolder(ref.folder)
        try:
            folder.put("job", job)
            self._start_keeper(ref, module_argv(f"{__package__}.keeper", ref.folder))
            _await_start(folder)
        except BaseException:
            shutil.rmtree(ref.folder, ignore_errors=True)
            raise
        self._unreported.append(ref)
        if self._sink:
            threading.Thread(target=self._feed_sink, args=(ref,), name="offcut-session", daemon=True).start()
        return ref

    def attach(self, ref: SessionRef) -> Iterator[SessionRecord]:
        """Give the journal from its oldest record on, blocking for more until the session has ended."""
        return SessionFolder(ref.folder).records(ref)

    def probe(self, ref: SessionRef) -> ResourceProbe:
        """Say what state a session is in, without blocking."""
        return SessionFolder(ref.folder).probe()

    def close(self, ref: SessionRef, reason: CloseReason | str = "", force: bool = False) -> None:
        """End all the session's processes, at once with `force`, and return when they are gone."""
        self._ask(ref, {"type": "close", "reason": reason, "force": force})
        until = time.monotonic() + _CLOSE_SECONDS
        while self.probe(ref).state == "running":
            if time.monotonic() > until:
                raise OffcutError(f"session {ref.id} has not ended after {_CLOSE_SECONDS} s")
            time.sleep(POLL_SECONDS)

    def rename(self, ref: SessionRef, name: str) -> None:
        """Raises `Unsupported`, since its sessions have no window."""
        raise Unsupported(self.name, "rename a session", "it has no window; use the tmux backend")

    def focus(self, ref: SessionRef) -> None:
        """Raises `Unsupported`, since its sessions have no window."""
        raise Unsupported(self.name, "focus a session", "it has no window; use the tmux backend")

    def deliver(self, ref: SessionRef, task_id: str, text: str) -> None:
        """Pass `text` on verbatim and journal it. Raises `OffcutError` if the process has ended."""
        self._pass_on(ref, task_id, text)
        SessionFolder(ref.folder).journal("task", os.fsencode(text), task_id)

    def nudge(self, ref: SessionRef, text: str) -> None:
        """Pass `text` on as `deliver` does, but keep no copy."""
        self._pass_on(ref, "", text)

    def remember(self, ref: SessionRef, notes: Mapping[str, str]) -> None:
        """Add to the keeper's notes. It holds the latest 50, in memory only, since they may be secrets."""
        self._ask(ref, {"type": "remember", "notes": dict(notes)})

    def recall(self, ref: SessionRef) -> dict[str, str]:
        """Give what the keeper remembers, which is nothing once the session has ended."""
        answer = self._answer_to(ref, {"type": "recall"})
        return json.loads(answer) if answer.endswith(b"}\n") else {}

    def set_content_sink(self, sink: Callable[[SessionRecord], None] | None) -> None:
        """From now on, tell `sink`, on another thread, of each record of the sessions that this object spawns."""
        self._sink = sink

    def outcomes(self) -> Iterator[tuple[SessionRef, ResourceProbe]]:
        """Give each ending of a session that this object spawned, once. Blocks until none is left running."""
        while self._unreported:
            for ref in list(self._unreported):
                if (found := self.probe(ref)).state != "running":
                    self._unreported.remove(ref)
                    yield ref, found
            time.sleep(POLL_SECONDS)

    def _start_keeper(self, ref: SessionRef, argv: list[str]) -> None:
        start_detached([*argv, "detached"])

    def _pass_on(self, ref: SessionRef, task_id: str, text: str) -> None:
        if len(text) > _MAX_TEXT_LENGTH:
            raise UsageError(f"a session takes up to {_MAX_TEXT_LENGTH} characters at once; send a file's name")
        if not self._send(ref, task_id, text):
            raise OffcutError("the session's process has ended, so nothing was sent")

    def _send(self, ref: SessionRef, task_id: str, text: str) -> bool:
        return self._ask(ref, {"type": "assign", "task_id": task_id, "text": text})

    def _ask(self, ref: SessionRef, message: dict[str, object]) -> bool:
        return self._answer_to(ref, message) == b"ok\n"

    def _answer_to(self, ref: SessionRef, message: dict[str, object]) -> bytes:
        try:
            return SessionFolder(ref.folder).ask(message, _ANSWER_SECONDS)
        except TimeoutError:
            raise OffcutError("the session is not reading its input; the text stays queued for it") from None
        except PermissionError:
            raise Unsupported(self.name, "reach a session", self.available().reason or "access is denied") from None

    def _feed_sink(self, ref: SessionRef) -> None:
        for record in self.attach(ref):
            if sink := self._sink:
                sink(record)


@final
class TmuxBackend(SupervisorBackend):
    """A `SessionBackend` whose sessions are windows of our own tmux server, which a person can watch and type into.

    Each pane runs a keeper, so journals, probes and endings work as they do without tmux.
    """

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

    def spawn(self, spec: SpawnSpec) -> SessionRef:
        """Start the session in a window of its own, on a tmux server that is ours alone."""
        ref = super().spawn(spec)
        try:
            self.rename(ref, spec.name or ref.id)
        except OffcutError:
            if self.probe(ref).state == "running":
                raise
        return ref

    def _start_keeper(self, ref: SessionRef, argv: list[str]) -> None:
        cols, rows = map(str, DEFAULT_SIZE)
        create = ("new-session", "-d", "-s", ref.id, "-x", cols, "-y", rows, "--", *argv, "pane")
        try:
            self._tmux(*create)
        except OffcutError:  # A server that is exiting with its last session turns a new one away.
            self._tmux(*create)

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


def _await_start(folder: SessionFolder) -> None:
    until = time.monotonic() + _START_SECONDS
    while (started := folder.get("started")) is None:
        died = folder.get("job") is None and folder.probe().state != "running" and folder.get("started") is None
        if died or time.monotonic() > until:
            raise OffcutError("the session's keeper did not start; `offcut doctor` checks the installation")
        time.sleep(POLL_SECONDS)
    if started:
        error = OffcutError(started["error"])
        error.exit_code = started["exit_code"]
        raise error
