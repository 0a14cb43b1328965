"""`run`: any program, with its output fitted to the budget."""

from typing import Annotated

from ..catalog import EXCERPTER, PROCESSES, RUNTIME, STORE, Module, Needs, Option, Request, command
from ..delivery import Excerpter, OmittedOutput, Output, Remark, Store, StoreError
from ..scopes import Ending, Processes, RuntimeAdapter, RuntimeFailure, UsageError
from . import Tracker
from ._options import GIVE_EITHER, Argv, Focus, Head, Intent, ShellText, Tail, command_line, style_of


class Run:
    def __init__(
        self, store: Store, processes: Processes, runtime: RuntimeAdapter, excerpter: Excerpter | None
    ) -> None:
        self._store = store
        self._processes = processes
        self._tracker = Tracker(store, runtime)
        self._excerpter = excerpter

    @command(needs=Needs.SHELL, reads_stdin=True, runs_program=True, relays_output=True)
    def run(
        self,
        request: Request,
        argv: Argv = (),
        shell: ShellText = None,
        merge: Annotated[bool, Option("Give it one pipe for stdout and stderr, which keeps their order")] = False,
        pty: Annotated[bool, Option("Give it a terminal; all its output then comes on stdout")] = False,
        track: Annotated[bool, Option("Record what changes in the working tree, for `offcut changes`")] = False,
        head: Head = False,
        tail: Tail = False,
        focus: Focus = None,
        intent: Intent = "",
    ) -> Output:
        """Run a program; show what matters of long output and keep the rest under a reference.

        Give either -- ARGV or -c. Output that fits passes unchanged. The status is the command's own.
        A pipe or a file gets exact bytes and no excerpt, so put pipelines inside -c, or use the options.
        """
        if (label := command_line(argv, shell)) is None:
            raise UsageError(f"run: {GIVE_EITHER}; see `offcut run --help`")
        label = request.style.command or label  # Under a client wrapper, the argv is mostly the client's own.
        style = style_of(request.style, head, tail, focus, intent)._replace(excerpter=self._excerpter, always_draws=pty)
        finish_tracking = self._tracker.start(request.cwd, secrets=request.channel.secrets) if track else None
        with self._store.capture(
            request.scope, request.budget, command=label, cwd=request.cwd, progress=request.progress, style=style
        ) as capture:
            try:
                ending = self._processes.run(
                    argv or label,
                    request,
                    capture.write,
                    tick=capture.tick,
                    merge=merge,
                    pty=pty,
                    follow=capture.follow,
                )
            except RuntimeFailure as error:
                if not capture.size:
                    raise
                return capture.output(
                    error.exit_code, error.failure_class, remarks=[Remark(str(error))], effect_done=True
                )
            remarks = [self._follow(ending, request, label)] if ending.open_pipes else []
            remarks += [finish_tracking()] if finish_tracking else []
            return capture.output(ending.exit_code, _failure_class(ending), remarks=remarks, effect_done=True)

    def resolve(self, selection: str) -> OmittedOutput:
        return self._tracker.render(selection)

    def _follow(self, ending: Ending, request: Request, label: str) -> Remark:
        still = "a background process is still running"
        try:
            later = self._store.follow(
                request.scope,
                ending.open_pipes,
                command=f"(later) {label}",
                cwd=request.cwd,
                secrets=request.channel.secrets,
            )
        except StoreError:
            return Remark(f"{still}; its later output cannot be stored")
        if self._store.archive is not None:
            return Remark(
                f"{still}; its later output is local until it ends", f"read {later}", label="local background"
            )
        return Remark(f"{still}; its later output", f"read {later}", label="background")


def _failure_class(ending: Ending) -> str:
    if ending.timed_out:
        return "timeout"
    return "signal" if ending.status.signal else ""


MODULE = Module(
    "run",
    service=Run,
    requires=[STORE, PROCESSES, RUNTIME, EXCERPTER],
    resolve_selection=Run.resolve,
    commands=[Run.run],
)
