"""`run`: any program, with its output fitted to the budget."""

from __future__ import annotations

import shlex
from collections.abc import Callable

from ..catalog import EXCERPTER, PROCESSES, RUNTIME, STORE, Definition, Module, Needs, Request, Spec
from ..delivery import Excerpter, OmittedOutput, Output, Remark, Store, StoreError
from ..scopes import Ending, Processes, RuntimeAdapter, RuntimeFailure, Unsupported
from ._arguments import Parser, split_at_dashes
from ._view import VIEW_HELP, add_view_options, style_of

_USAGE = f"""\
[--merge] [--head | --tail] [--focus REGEX] [--pty] [--track] (-- ARGV... | -c 'SHELL TEXT')
Output that fits passes unchanged. The status is the command's own.
Do not pipe it to head, tail or grep: put pipelines inside -c, or use the options below.

  --merge          give the command one pipe for stdout and stderr, which keeps their order
  --pty            give the command a terminal; all its output then comes on stdout
  --track          record what changes in the working tree, for `offcut changes`
{VIEW_HELP}"""

_PARSER = Parser("run")
_PARSER.add_argument("-c", dest="text")
_PARSER.add_argument("--merge", action="store_true")
_PARSER.add_argument("--pty", action="store_true")
_PARSER.add_argument("--track", action="store_true")
add_view_options(_PARSER)


class Run:
    def __init__(
        self, store: Store, processes: Processes, runtime: RuntimeAdapter, excerpter: Excerpter | None
    ) -> None:
        self._store = store
        self._processes = processes
        self._runtime = runtime
        self._excerpter = excerpter

    def run(self, request: Request) -> Output:
        words, argv = split_at_dashes(request.args)
        if words and not words[0].startswith("-"):
            _PARSER.error(f"put -- before the program, as in `offcut run -- {words[0][:40]}`")
        options = _PARSER.parse(words)
        if (options.text is None) == (not argv):
            _PARSER.error("give either -- ARGV... or -c 'SHELL TEXT'")
        label: str = shlex.join(argv) if argv else options.text
        style = style_of(options, self._excerpter)
        tracked = self._track(request) if options.track else None
        with self._store.capture(
            request.scope, request.budget, command=label, cwd=request.cwd, progress=request.progress, style=style
        ) as capture:
            try:
                ending = self._processes.run(
                    argv or label, request, capture.write, tick=capture.tick, merge=options.merge, pty=options.pty
                )
            except RuntimeFailure as error:
                if not capture.size:
                    raise
                return capture.output(
                    error.exit_code, error.failure_class, remarks=[Remark(str(error))], effect_done=True
                )
            remarks = [self._follow(ending, request, label)] if ending.open_pipes else []
            remarks += [tracked()] if tracked else []
            cause = "timeout" if ending.timed_out else "signal" if ending.status.signal else ""
            return capture.output(ending.exit_code, cause, remarks=remarks, effect_done=True)

    def resolve(self, selection: str) -> OmittedOutput:
        from ._changes.change import render_selection

        return render_selection(self._store, selection)

    def _track(self, request: Request) -> Callable[[], Remark]:
        from ._changes.tracking import start_tracking  # Not at the top: every other run would pay for it.

        if self._runtime.name.startswith("ssh:"):
            raise Unsupported("run", "track changes", "the command's files are on another machine")
        return start_tracking(self._store, request.cwd)

    def _follow(self, ending: Ending, request: Request, label: str) -> Remark:
        still = "a background process is still running"
        try:
            later = self._store.follow(request.scope, ending.open_pipes, command=f"(later) {label}", cwd=request.cwd)
        except StoreError:
            return Remark(f"{still}; its later output cannot be stored")
        return Remark(f"{still}; its later output", f"read {later}", label="background")


MODULE = Module(
    "run",
    service=Run,
    requires=[STORE, PROCESSES, RUNTIME, EXCERPTER],
    resolve_selection=Run.resolve,
    commands=[
        Definition(
            Spec("run", "Run a program; show what matters of long output and keep the rest under a reference"),
            Run.run,
            usage=_USAGE,
            needs=Needs.SHELL,
            host_options=True,
        )
    ],
)
