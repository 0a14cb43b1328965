"""The verbs of `session`."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import select
import shlex
import tempfile

from ...catalog import EXCERPTER, RUNTIME, STORE, Definition, Module, Needs, Request, Spec
from ...delivery import (
    BadReference,
    Excerpter,
    Output,
    Pattern,
    Remark,
    Store,
    Style,
    clean_terminal,
    escape_controls,
    to_text,
)
from ...scopes import CloseReason, OffcutError, RuntimeAdapter, SpawnSpec, TmuxBackend, Unsupported, UsageError
from .._arguments import Parser, split_at_dashes
from .registry import BACKENDS, Session, describe, find, sessions
from .waiting import DEFAULT_SECONDS, await_event

_CLEANED_BYTES = 2 << 20
_STDIN_BYTES = (1 << 20) + 1

_USAGE = f"""\
start|send|wait|list|attach|rename|stop ...
  start [--name NAME] [--backend supervisor|tmux] [--no-pty] (-- ARGV... | -c 'SHELL TEXT')
  send SESSION [-n] [--] [TEXT]    type TEXT and, without -n, a newline; with no TEXT, stdin as it is
  wait SESSION [--pattern REGEX] [--quiet S] [--timeout S]
                                   until a match in new output, the exit, S quiet seconds or the timeout
                                   (default {DEFAULT_SECONDS} s); gives only output not yet seen
  list
  attach SESSION                   at a terminal, watch and type; otherwise, all its output so far
  rename SESSION NAME              tmux only
  stop SESSION [--force]

SESSION is a name, or the reference that holds all of its output."""


def _parser(verb: str) -> Parser:
    parser = Parser(f"session {verb}")
    if verb == "start":
        parser.add_argument("--name", default="")
        parser.add_argument("--backend", choices=BACKENDS, default="supervisor")
        parser.add_argument("--no-pty", dest="pty", action="store_false")
        parser.add_argument("-c", dest="text")
    elif verb != "list":
        parser.add_argument("session")
    if verb == "send":
        parser.add_argument("text", nargs="?")
        parser.add_argument("-n", dest="newline", action="store_false")
    elif verb == "wait":
        parser.add_argument("--pattern", "--for", "--until")
        parser.add_argument("--quiet", type=float)
    elif verb == "rename":
        parser.add_argument("name")
    elif verb == "stop":
        parser.add_argument("--force", action="store_true")
    return parser


class Sessions:
    def __init__(self, store: Store, runtime: RuntimeAdapter, excerpter: Excerpter | None) -> None:
        self._store = store
        self._runtime = runtime
        self._excerpter = excerpter

    def run(self, request: Request) -> Output:
        verb, *args = request.args or ("",)
        on_one = {
            "send": self._send,
            "wait": self._wait,
            "attach": self._attach,
            "rename": self._rename,
            "stop": self._stop,
        }
        if verb not in ("start", "list", *on_one):
            raise UsageError(
                f"session: {verb[:40]!r} is not start, list, {', '.join(on_one)}; see `offcut session --help`"
            )
        words, rest = split_at_dashes(args)
        options = _parser(verb).parse_intermixed(words)
        options.rest = rest
        if verb not in on_one:
            return self._start(options, request) if verb == "start" else self._list(request)
        session = find(self._store, request.scope, options.session)
        try:
            return on_one[verb](session, options, request)
        except BadReference as error:
            state = describe(session.probe())
            raise OffcutError(f"session {session.label}: {state}, but its output is {error.reason}") from None

    def _start(self, options: argparse.Namespace, request: Request) -> Output:
        if (options.text is None) == (not options.rest):
            raise UsageError("session start: give either -- ARGV... or -c 'SHELL TEXT'")
        if not (availability := BACKENDS[options.backend](os.curdir).available()):
            raise Unsupported(options.backend, "start a session", availability.reason)
        self._check_name(options.name, request)
        root = self._store.folder(request.scope, "sessions")
        label = shlex.join(options.rest) if options.rest else options.text
        with contextlib.ExitStack() as held:
            fifo = os.path.join(held.enter_context(tempfile.TemporaryDirectory(dir=root)), "output")
            os.mkfifo(fifo, 0o600)
            reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
            held.callback(
                os.close, os.open(fifo, os.O_WRONLY)
            )  # Or the reader would see its end before the keeper comes.
            os.set_blocking(reader, True)
            reference = self._store.follow(
                request.scope, {reader: "stdout"}, command=f"(session) {label}", cwd=request.cwd
            )
            # The call's environment is the whole one. A far side gets only what sets it apart from ours.
            names = {*os.environ, *request.env}
            env = {name: request.env.get(name) for name in names if request.env.get(name) != os.environ.get(name)}
            spec = SpawnSpec(
                options.rest or label, str(request.cwd), env, options.name, options.pty, self._runtime, fifo
            )
            try:
                ref = BACKENDS[options.backend](root).spawn(spec)
            except Exception:
                self._store.forget(request.scope, reference)
                raise
        session = Session(reference, options.name, request.scope.name, ref)
        session.save()
        return Output(
            f"{reference}\n", f"[offcut] started; next: {request.budget.program} session wait {session.label}\n"
        )

    def _check_name(self, name: str, request: Request) -> None:
        if name and not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise UsageError(f"session: bad name {name[:70]!r}; use up to 64 letters, digits and . _ -")
        if name and any(s.name == name and s.probe().state == "running" for s in sessions(self._store, request.scope)):
            raise OffcutError(f"session: {name} is running already; stop it, or choose another name")

    def _list(self, request: Request) -> Output:
        rows = [
            f"{s.reference}  {s.name or '-'}  {s.ref.backend}  {describe(s.probe())}\n"
            for s in sessions(self._store, request.scope)
        ]
        return Output(escape_controls("".join(rows)), "" if rows else "[offcut] there are no sessions\n")

    def _send(self, session: Session, options: argparse.Namespace, request: Request) -> Output:
        text: str | None = " ".join(options.rest) if options.rest else options.text
        typed = to_text(request.stdin.read(_STDIN_BYTES * 4)) if text is None else text + "\n" * options.newline
        session.backend.nudge(session.ref, typed)  # It may be a password, so no copy is kept.
        return Output()

    def _wait(self, session: Session, options: argparse.Namespace, request: Request) -> Output:
        pattern = None if options.pattern is None else Pattern(options.pattern)
        event, code = await_event(self._store, session, request, pattern, options.quiet)
        output, seen = self._output_since(session.seen, session, request, event, code)
        session._replace(seen=seen).save()
        return output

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
                capture.write(clean_terminal(to_text(stream.read(start))))
            else:
                for chunk in stream.chunks(start):
                    capture.write(chunk.data)
            remarks = [Remark(f"session {session.label}: {event}")]
            if stream.kept_from(start) != (start, stream.size):
                remarks.append(Remark(f"{stream.lost} bytes were lost to the size limit"))
            return capture.output(code, remarks=remarks, effect_done=True), stream.size

    def _attach(self, session: Session, options: argparse.Namespace, request: Request) -> Output:
        backend, state = session.backend, describe(session.probe())
        if isinstance(backend, TmuxBackend) and state == "running":
            backend.focus(session.ref)
            state += f"; watch it with `{shlex.join(backend.watch_argv(session.ref))}`"
        elif state == "running" and request.stdin.isatty():
            self._converse(session, request)
            return Output(stderr=f"[offcut] detached; session {session.label}: {describe(session.probe())}\n")
        return self._output_since(0, session, request, state, None)[0]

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

    def _rename(self, session: Session, options: argparse.Namespace, request: Request) -> Output:
        self._check_name(options.name, request)
        session.backend.rename(session.ref, options.name)
        session._replace(name=options.name).save()
        return Output()

    def _stop(self, session: Session, options: argparse.Namespace, request: Request) -> Output:
        session.backend.close(session.ref, CloseReason.STOPPED, options.force)
        with contextlib.suppress(BadReference):
            self._store.open(request.scope, session.reference)
            later = f"its output: {request.budget.program} read {session.reference}"
            return Output(f"session {session.label}: {describe(session.probe())}; {later}\n")
        return Output(f"session {session.label}: {describe(session.probe())}\n")


MODULE = Module(
    "session",
    service=Sessions,
    requires=[STORE, RUNTIME, EXCERPTER],
    commands=[
        Definition(
            Spec("session", "Keep a server, watcher or REPL running; send it text and wait for its output"),
            Sessions.run,
            usage=_USAGE,
            needs=Needs.SHELL | Needs.FILES | Needs.LONG_LIFE,
            host_options=True,
        )
    ],
)
