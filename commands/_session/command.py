"""The verbs of `session`."""

import contextlib
import os
import re
import select
import shlex
import tempfile
from collections.abc import Generator
from typing import Annotated, Literal

from ...catalog import EXCERPTER, RUNTIME, STORE, Module, Needs, Option, Positional, Request, command_group
from ...delivery import (
    BadReference,
    Excerpter,
    Output,
    Page,
    Pattern,
    Remark,
    Store,
    Style,
    clean_terminal,
    escape_controls,
    to_text,
)
from ...scopes import CloseReason, OffcutError, RuntimeAdapter, SpawnSpec, TmuxBackend, Unsupported, UsageError
from .._program import GIVE_EITHER, Argv, ShellText, command_line
from .registry import BACKENDS, Session, describe, find, sessions
from .waiting import DEFAULT_SECONDS, await_event

_CLEANED_BYTES = 2 << 20
_STDIN_BYTES = (1 << 20) + 1

_DESCRIPTION = f"""
Keep a server, watcher or REPL running; send it text and wait for its output.

wait gives up after {DEFAULT_SECONDS} s, unless the call has a timeout of its own.
"""

_SessionName = Annotated[str, Positional("Its name, or the reference that holds all of its output")]


class Sessions:
    def __init__(self, store: Store, runtime: RuntimeAdapter, excerpter: Excerpter | None) -> None:
        self._store = store
        self._runtime = runtime
        self._excerpter = excerpter

    def start(
        self,
        request: Request,
        argv: Argv = (),
        shell: ShellText = None,
        name: Annotated[str, Option("A name to call it by")] = "",
        backend: Annotated[Literal["supervisor", "tmux"], Option("What keeps it running")] = "supervisor",
        no_pty: Annotated[bool, Option("Give it pipes in place of a terminal")] = False,
    ) -> Output:
        """Start a program that outlives this call."""
        if (label := command_line(argv, shell)) is None:
            raise UsageError(f"session start: {GIVE_EITHER}")
        if not (availability := BACKENDS[backend](os.curdir).available()):
            raise Unsupported(backend, "start a session", availability.reason)
        self._check_name(name, request)
        root = self._store.folder(request.scope, "sessions")
        with contextlib.ExitStack() as held:
            fifo = os.path.join(held.enter_context(tempfile.TemporaryDirectory(dir=root)), "output")
            os.mkfifo(fifo, 0o600)
            reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
            # Without a writer, the reader would see its end before the keeper comes.
            held.callback(os.close, os.open(fifo, os.O_WRONLY))
            os.set_blocking(reader, True)
            reference = self._store.follow(
                request.scope, {reader: "stdout"}, command=f"(session) {label}", cwd=request.cwd
            )
            # The call's environment is the whole one. A far side gets only what sets it apart from ours.
            names = {*os.environ, *request.env}
            env = {each: request.env.get(each) for each in names if request.env.get(each) != os.environ.get(each)}
            spec = SpawnSpec(list(argv) or label, str(request.cwd), env, name, not no_pty, self._runtime, fifo)
            try:
                ref = BACKENDS[backend](root).spawn(spec)
            except Exception:
                self._store.forget(request.scope, reference)
                raise
        session = Session(reference, name, request.scope.name, ref)
        session.save()
        return _answer(
            f"{reference}\n", request, Remark("started"), Remark("next", _COMMAND.line("wait", session=session.label))
        )

    def send(
        self,
        request: Request,
        session: _SessionName,
        text: Annotated[str | None, Positional("What to type; without it, stdin as it is", joins_words=True)] = None,
        no_newline: Annotated[bool, Option("Do not type a newline after the text", "-n")] = False,
    ) -> None:
        """Type into a session."""
        with self._found(session, request) as found:
            if text is None:
                typed = to_text(request.stdin.read(_STDIN_BYTES * 4))
            else:
                typed = text if no_newline else f"{text}\n"
            found.backend.nudge(found.ref, typed)  # It may be a password, so no copy is kept.

    def wait(
        self,
        request: Request,
        session: _SessionName,
        pattern: Annotated[
            str | None, Option("Return when new output matches", "--pattern", "--for", "--until", metavar="REGEX")
        ] = None,
        quiet: Annotated[float | None, Option("Return after this many seconds without output", metavar="S")] = None,
    ) -> Output:
        """Wait for a match, silence or the exit, and give the output that has not been seen yet."""
        with self._found(session, request) as found:
            event, code = await_event(self._store, found, request, None if pattern is None else Pattern(pattern), quiet)
            output, seen = self._output_since(found.seen, found, request, event, code)
            found._replace(seen=seen).save()
            return output

    def list(self, request: Request) -> Output:
        """List the sessions, the newest first."""
        rows = [
            f"{s.reference}  {s.name or '-'}  {s.ref.backend}  {describe(s.probe())}\n"
            for s in sessions(self._store, request.scope)
        ]
        return Output(escape_controls("".join(rows))) if rows else _answer("", request, Remark("there are no sessions"))

    def attach(self, request: Request, session: _SessionName) -> Output:
        """At a terminal, watch and type; otherwise, give all its output so far."""
        with self._found(session, request) as found:
            backend, state = found.backend, describe(found.probe())
            if isinstance(backend, TmuxBackend) and state == "running":
                backend.focus(found.ref)
                state += f"; watch it with `{shlex.join(backend.watch_argv(found.ref))}`"
            elif state == "running" and request.stdin.isatty():
                self._converse(found, request)
                return _answer("", request, Remark(f"detached; session {found.label}: {describe(found.probe())}"))
            return self._output_since(0, found, request, state, None)[0]

    def rename(
        self, request: Request, session: _SessionName, name: Annotated[str, Positional("A name to call it by")]
    ) -> None:
        """Give a session of the tmux backend another name."""
        with self._found(session, request) as found:
            self._check_name(name, request)
            found.backend.rename(found.ref, name)
            found._replace(name=name).save()

    def stop(
        self, request: Request, session: _SessionName, force: Annotated[bool, Option("Kill it at once")] = False
    ) -> str:
        """End a session and all of its processes."""
        found = find(self._store, request.scope, session)
        found.backend.close(found.ref, CloseReason.STOPPED, force)
        state = f"session {found.label}: {describe(found.probe())}"
        try:
            self._store.open(request.scope, found.reference)
        except BadReference:
            return f"{state}\n"
        return f"{state}; its output: {request.budget.program} read {found.reference}\n"

    @contextlib.contextmanager
    def _found(self, wanted: str, request: Request) -> Generator[Session]:
        """A session can outlive its stored output, and the error then says what became of both."""
        session = find(self._store, request.scope, wanted)
        try:
            yield session
        except BadReference as error:
            state = describe(session.probe())
            raise OffcutError(f"session {session.label}: {state}, but its output is {error.reason}") from None

    def _check_name(self, name: str, request: Request) -> None:
        if name and not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise UsageError(f"session: bad name {name[:70]!r}; use up to 64 letters, digits and . _ -")
        if name and any(s.name == name and s.probe().state == "running" for s in sessions(self._store, request.scope)):
            raise OffcutError(f"session: {name} is running already; stop it, or choose another name")

    def _output_since(
        self, start: int, session: Session, request: Request, event: str, code: int | None
    ) -> tuple[Output, int]:
        stream = self._store.open(request.scope, session.reference).stdout
        label, style = f"session wait {session.label}", Style(excerpter=self._excerpter)
        progress = request.progress if request.budget.raw else None
        with self._store.capture(
            request.scope, request.budget, command=label, cwd=request.cwd, style=style, progress=progress
        ) as capture:
            if stream.size - start <= _CLEANED_BYTES and not request.budget.raw:
                capture.write(clean_terminal(to_text(stream.read(start)), keep_stamps=True))
            else:
                for chunk in stream.chunks(start):
                    capture.write(chunk.data)
            remarks = [Remark(f"session {session.label}: {event}")]
            if stream.kept_from(start) != (start, stream.size):
                remarks.append(Remark(f"{stream.lost} bytes were lost to the size limit"))
            return capture.output(code, remarks=remarks, effect_done=True), stream.size

    def _converse(self, session: Session, request: Request) -> None:
        """Show output on the terminal and pass on typed lines, until Ctrl-D or the session's end."""
        terminal, shown = request.stdin.fileno(), 0
        with open(os.ttyname(terminal), "wb", buffering=0) as screen:
            while not request.cancellation.should_stop() and session.probe().state == "running":
                if (record := self._store.open(request.scope, session.reference)).size > shown:
                    screen.write(record.stdout.read(max(shown, record.stdout.size - 65536)))
                    shown = record.stdout.size
                if select.select([terminal], [], [], 0.05)[0]:
                    if not (typed := os.read(terminal, 4096)):
                        return
                    session.backend.nudge(session.ref, to_text(typed))


def _answer(text: str, request: Request, *remarks: Remark) -> Output:
    page = Page(request.budget)
    page.write(text)
    page.remark(*remarks)
    return page.output()


_VERBS = (Sessions.start, Sessions.send, Sessions.wait, Sessions.list, Sessions.attach, Sessions.rename, Sessions.stop)
_COMMAND = command_group(
    "session",
    _DESCRIPTION,
    {verb.__name__: verb for verb in _VERBS},
    needs=Needs.SHELL | Needs.FILES | Needs.LONG_LIFE,
    reads_stdin=True,
)

MODULE = Module("session", service=Sessions, requires=[STORE, RUNTIME, EXCERPTER], commands=[_COMMAND])
