"""The verbs of `session`."""

import contextlib
import os
import re
import select
import shlex
import tempfile
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import attrs

from ..._base.errors import OffcutError, Unsupported, UsageError
from ..._base.files import locked
from ..._base.text import escape_controls, to_text
from ...catalog._functions import command_group
from ...catalog._module import EXCERPTER, RUNTIME, STORE, Module, Needs
from ...catalog._parameters import Option, Positional
from ...catalog._request import Request
from ...delivery._pages.notice import Remark
from ...delivery._pages.page import Page
from ...delivery._store.record import Record
from ...delivery._stores import Store
from ...delivery._values.output import BadReference, Output
from ...delivery._values.pattern import Pattern
from ...delivery._views.style import Excerpter, Style
from ...scopes._runtimes.adapter import RuntimeAdapter
from ...scopes._sessions.backends import TmuxBackend
from ...scopes._sessions.types import CloseReason, SpawnSpec
from .._options import GIVE_EITHER, Argv, ShellText, command_line
from .._references import LAST, in_this_project
from .._session_registry import Session, backend_class, describe, find_session, sessions
from .display import Display, filtered_after, without_an_unfinished_word
from .keyboard import Typed, forget_typed, strokes_for, type_into
from .waiting import DEFAULT_SECONDS, await_event

_DESCRIPTION = f"""
Keep a server, watcher or REPL running; send it text and wait for its output.

wait gives up after {DEFAULT_SECONDS} s, unless the call has a timeout of its own.
"""

_CATCH_UP_BYTES = 1 << 16

_STDIN_BYTES = (1 << 20) + 1
_RAW_BYTES = 1 << 20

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
        if not (availability := backend_class(backend)(os.curdir).available()):
            raise Unsupported(backend, "start a session", availability.reason)
        # `request.env` is a whole environment. A remote runtime must get only what differs from ours.
        names = {*os.environ, *request.env}
        env = {each: request.env.get(each) for each in names if request.env.get(each) != os.environ.get(each)}
        spec = SpawnSpec(list(argv) or label, str(request.cwd), env, name, not no_pty, self._runtime)
        with self._claiming(name, request):
            session = _spawn(self._store, request, backend, spec, label)
        started = Remark("started")
        if self._store.archive is not None:
            started = Remark("started, and local to this machine", label="local")
        next_step = Remark("next", _COMMAND.line("wait", session=session.label))
        return _answer(f"{session.reference}\n", request, started, next_step)

    def send(
        self,
        request: Request,
        session: _SessionName,
        text: Annotated[str | None, Positional("What to type; without it, stdin as it is", joins_words=True)] = None,
        no_newline: Annotated[bool, Option("Do not press Enter after the text", "-n")] = False,
        key: Annotated[
            tuple[str, ...], Option("Press a key in place of Enter, such as ctrl-c, up, tab or escape", metavar="KEY")
        ] = (),
        wait: Annotated[str | None, Option("Then wait until its answer matches", metavar="REGEX")] = None,
    ) -> Output | None:
        """Type into a session."""
        pattern = None if wait is None else Pattern(wait)
        with self._found(session, request) as found:
            record = self._record_of(found, request) if pattern else self._record_if_kept(found, request)
            if text is None and not key:
                strokes = [to_text(request.stdin.read(_STDIN_BYTES * 4))]
            else:
                strokes = strokes_for((text or "") + ("" if no_newline or key else "\n"), key, found, record)
            offset = record.size if record else 0
            typed = type_into(found, strokes, offset)
            return self._wait(found, request, pattern, None, offset, typed) if pattern else None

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
            return self._wait(found, request, None if pattern is None else Pattern(pattern), quiet, found.seen)

    def screen(self, request: Request, session: _SessionName) -> Output:
        """Show what a person would see on its terminal now."""
        with self._found(session, request) as found:
            remark = Remark(f"session {found.label}: {describe(found.probe())}")
            record = self._record_of(found, request)
            size = record.size
            request.channel.learn_secrets(record.secrets)
            parts = _settled([Display(record, found).screen_at(size)], record, size, request)
            return self._fitted(parts, f"session screen {found.label}", request, [remark], None)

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
            elif state == "running" and request.stdin.isatty() and _is_filtered(request):
                state += "; its output is filtered, so watching and typing needs --raw"
            elif state == "running" and request.stdin.isatty():
                _interact(self._store, found, request)
                return _answer("", request, Remark(f"detached; session {found.label}: {describe(found.probe())}"))
            return self._output_since(0, Display(self._record_of(found, request), found), request, state, None)[0]

    def rename(
        self, request: Request, session: _SessionName, name: Annotated[str, Positional("A name to call it by")]
    ) -> None:
        """Give a session of the tmux backend another name."""
        with self._found(session, request) as found, self._claiming(name, request):
            found.backend.rename(found.ref, name)
            found._replace(name=name).save()

    def stop(
        self, request: Request, session: _SessionName, force: Annotated[bool, Option("Kill it at once")] = False
    ) -> str:
        """End a session and all of its processes."""
        found = self._find(session, request)
        found.backend.close(found.ref, CloseReason.STOPPED, force)
        forget_typed(found)
        state = f"session {found.label}: {describe(found.probe())}"
        if not self._record_if_kept(found, request):
            return f"{state}\n"
        return f"{state}; its output: {request.budget.program} read {found.reference}\n"

    def _find(self, wanted: str, request: Request) -> Session:
        if not wanted:
            raise UsageError("session: the name is empty; `offcut session list` shows the sessions")
        found = find_session(self._store, request.scope, wanted)
        if not found and wanted == LAST:  # Of this project's records, the newest that is a session's.
            known = {session.reference: session for session in sessions(self._store, request.scope)}
            records = self._store.local.latest(request.scope, in_this_project(request))
            found = next((known[record.reference] for record in records if record.reference in known), None)
        if not found:
            cause = f"there is none called {wanted[:40]!r}"
            if self._store.archive is not None:
                cause += " here, and a session is local to the machine that started it"
            raise OffcutError(f"session: {cause}; `offcut session list` shows them")
        return found

    @contextlib.contextmanager
    def _found(self, wanted: str, request: Request) -> Generator[Session]:
        """Find a session. If it has outlived its stored output, the block's error says what became of both."""
        session = self._find(wanted, request)
        try:
            yield session
        except BadReference as error:
            state = describe(session.probe())
            raise OffcutError(f"session {session.label}: {state}, but its output is {error.reason}") from None

    def _record_of(self, session: Session, request: Request) -> Record:
        return self._store.open(request.scope, session.reference)

    def _record_if_kept(self, session: Session, request: Request) -> Record | None:
        with contextlib.suppress(BadReference):
            return self._record_of(session, request)
        return None

    @contextlib.contextmanager
    def _claiming(self, name: str, request: Request) -> Generator[None]:
        """No other call can take a name before the block has saved its session."""
        if not name:
            yield
            return
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise UsageError(f"session: bad name {name[:70]!r}; use up to 64 letters, digits and . _ -")
        with locked(Path(self._store.folder(request.scope, "sessions"), "names.lock")):
            if (holder := find_session(self._store, request.scope, name)) and holder.probe().state == "running":
                raise OffcutError(f"session: {name} is running already; stop it, or choose another name")
            yield

    def _wait(
        self,
        session: Session,
        request: Request,
        pattern: Pattern | None,
        quiet: float | None,
        since: int,
        just_typed: Sequence[Typed] = (),
    ) -> Output:
        display = Display(self._record_of(session, request), session)
        event, code = await_event(self._store, display, request, pattern, quiet, since, just_typed)
        output, seen = self._output_since(session.seen, display, request, event, code)
        display.save_seen(seen)
        if session.probe().state != "running":
            forget_typed(session)
        return output

    def _output_since(
        self, start: int, display: Display, request: Request, event: str, code: int | None
    ) -> tuple[Output, int]:
        """The answer for the output from offset `start`, and the offset at which it ends."""
        session = display.session
        record = self._record_of(session, request)  # Opened again, since it may have been sealed during a wait.
        size, remarks = record.size, [Remark(f"session {session.label}: {event}")]
        request.channel.learn_secrets(record.secrets)
        if lost := record.lost_in(start, size):
            remarks.append(Remark(f"{lost} bytes were lost to the size limit"))
        if request.budget.raw:
            parts = (record.read(at, min(at + _RAW_BYTES, size)) for at in range(start, size, _RAW_BYTES))
        else:
            parts = _settled(display.text_since(start, size, _is_filtered(request)), record, size, request)
            if start and _is_filtered(request):
                parts = filtered_after(parts, record, start, request.channel)
        return self._fitted(parts, f"session wait {session.label}", request, remarks, code), size

    def _fitted(
        self, parts: Iterable[str | bytes], label: str, request: Request, remarks: Sequence[Remark], code: int | None
    ) -> Output:
        progress, style = request.progress if request.budget.raw else None, Style(excerpter=self._excerpter)
        with self._store.capture(
            request.scope, request.budget, command=label, cwd=request.cwd, style=style, progress=progress
        ) as capture:
            for part in parts:
                capture.write(part)
            return capture.output(code, remarks=remarks, effect_done=True)


def _spawn(store: Store, request: Request, backend: str, spec: SpawnSpec, label: str) -> Session:
    """Start a session whose output goes to the store."""
    scope, secrets = request.scope, request.channel.secrets
    root = store.folder(scope, "sessions")
    with contextlib.ExitStack() as held:
        fifo = os.path.join(held.enter_context(tempfile.TemporaryDirectory(dir=root)), "output")
        os.mkfifo(fifo, 0o600)
        reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
        # Without a writer, the reader would see its end before the keeper comes.
        held.callback(os.close, os.open(fifo, os.O_WRONLY))
        os.set_blocking(reader, True)
        reference = store.follow(scope, {reader: "stdout"}, command=f"(session) {label}", cwd=spec.cwd, secrets=secrets)
        try:
            ref = backend_class(backend)(root).spawn(attrs.evolve(spec, output=fifo))
        except Exception:
            store.forget(scope, reference)
            raise
    session = Session(reference, spec.name, scope.name, ref, has_terminal=spec.pty)
    session.save()
    return session


def _interact(store: Store, session: Session, request: Request) -> None:
    """Show output on the terminal and pass on typed lines, until Ctrl-D or the session's end."""
    terminal, shown = request.stdin.fileno(), 0
    with open(os.ttyname(terminal), "wb", buffering=0) as screen:
        while not request.cancellation.should_stop() and session.probe().state == "running":
            record = store.open(request.scope, session.reference)
            if (size := record.size) > shown:
                screen.write(record.read(max(shown, size - _CATCH_UP_BYTES), size))
                shown = size
            if select.select([terminal], [], [], 0.05)[0]:
                if not (typed := os.read(terminal, 4096)):
                    return
                type_into(session, strokes_for(to_text(typed), (), session, record), shown)


def _is_filtered(request: Request) -> bool:
    return request.channel.line_filter is not None and not request.channel.raw


def _settled(parts: Iterable[str], record: Record, size: int, request: Request) -> Iterable[str]:
    is_unsettled = _is_filtered(request) and record.state == "live"
    return without_an_unfinished_word(parts, record, size, request.channel) if is_unsettled else parts


def _answer(text: str, request: Request, *remarks: Remark) -> Output:
    page = Page(request.budget)
    page.write(text)
    page.remark(*remarks)
    return page.output()


_VERBS = (
    Sessions.start,
    Sessions.send,
    Sessions.wait,
    Sessions.screen,
    Sessions.list,
    Sessions.attach,
    Sessions.rename,
    Sessions.stop,
)
_COMMAND = command_group(
    "session",
    _DESCRIPTION,
    {verb.__name__: verb for verb in _VERBS},
    needs=Needs.SHELL | Needs.FILES | Needs.LONG_LIFE,
    reads_stdin=True,
    runs_program=True,
)

MODULE = Module("session", service=Sessions, requires=[STORE, RUNTIME, EXCERPTER], commands=[_COMMAND])
