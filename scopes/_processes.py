"""The service through which commands run programs."""

from __future__ import annotations

import contextlib
import os
import shlex
import stat
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import BinaryIO, Protocol, final

from .._base.constants import DEFAULT_SIZE
from .._base.text import Listener, Stream
from ._blocking import Ending, answering, drive
from ._cancellation import Cancellation
from ._process.caller import Caller, EarlyChild
from ._process.child import shell_argv
from ._process.guardian import guardian
from ._process.invocation import ProcessScope
from ._process.spawn import Process
from ._process.terminal import TerminalLoan, type_in
from ._runtimes.adapter import RuntimeAdapter, invocation_for


class ProcessRequest(Protocol):
    """What a program takes from the call that runs it. A catalog `Request` is one."""

    @property
    def stdin(self) -> BinaryIO:
        """A real file, which the program inherits."""
        ...

    @property
    def cwd(self) -> str | os.PathLike[str]:
        """The folder in which it starts."""
        ...

    @property
    def env(self) -> Mapping[str, str]:
        """Its whole environment."""
        ...

    @property
    def process_scope(self) -> ProcessScope:
        """Which processes a timeout or cancellation may end."""
        ...

    @property
    def cancellation(self) -> Cancellation:
        """Says when it must be ended."""
        ...


@final
class Processes:
    """Runs a program in the host's runtime, with a request's stdin, folder, environment and deadline."""

    def __init__(self, runtime: RuntimeAdapter, caller: Caller | None = None, early: EarlyChild | None = None) -> None:
        """With a `caller`, programs share its terminal and signals. The first `run` continues `early`, if given."""
        self._runtime = runtime
        self._caller = caller
        self._early = early

    @staticmethod
    def lease() -> contextlib.AbstractContextManager[None]:
        """Hold this around many runs, so that they share the helper process that ends them if we are killed."""
        return guardian.lease()

    @staticmethod
    @contextlib.contextmanager
    def removing_if_killed(folder: str) -> Generator[None]:
        """Have `folder` deleted, with all that it holds, if this process dies inside the block."""
        with guardian.lease(), guardian.order(f"rm -rf -- {shlex.quote(folder)}"):
            yield

    def run(
        self,
        command: Sequence[str] | str,
        request: ProcessRequest,
        sink: Listener,
        *,
        tick: Callable[[], None] | None = None,
        merge: bool = False,
        pty: bool = False,
    ) -> Ending:
        """Run an exact argv, or a `str` as shell text, and pass each chunk of output to `sink`.

        Blocks until the program has ended. On a timeout or cancellation it is ended as far as the request's
        process scope allows; cancellation then raises `Cancelled`.
        """
        caller = self._caller
        process = Process(request.process_scope, is_embedded=caller is None)
        if caller is None:
            self._start(process, command, request, merge, pty)
            return drive(process, answering(process, sink), request.cancellation, tick)

        if self._early and not self._early.is_adopted:
            _adopt(process, self._early, command, sink)
        else:
            if request.process_scope is not ProcessScope.STANDALONE_PROCESS:
                caller.signals.start_canary()
            caller.signals.follow(lambda: self._start(process, command, request, merge or caller.merged, pty).child)
        child = process.child
        loan = TerminalLoan(child)

        def attend() -> None:
            if child.leads_group:
                loan.lend_if_wanted()
            # A relayed signal reaches neither a far side nor the descendants that a dedicated worker answers for.
            dedicated = process.scope is ProcessScope.DEDICATED_HOST_PROCESS
            if caller.received_signal and (process.is_far or (dedicated and child.status is not None)):
                for pause in process.shut_down():
                    time.sleep(pause)
            if tick:
                tick()

        with contextlib.ExitStack() as after:
            after.callback(loan.take_back)
            return drive(process, answering(process, sink), request.cancellation, attend, reader=1)

    def _start(
        self, process: Process, command: Sequence[str] | str, request: ProcessRequest, merge: bool, pty: bool
    ) -> Process:
        request.cancellation.raise_if_cancelled()
        invocation, _ = invocation_for(self._runtime, command, request.cwd, None, pty)
        if invocation.far_side:
            invocation.far_side.check()
        # Input that the caller gave stays exact. Otherwise the child reads its terminal.
        reads_terminal = pty and (invocation.far_side or stat.S_ISCHR(os.fstat(request.stdin.fileno()).st_mode))
        process.start(
            invocation,
            stdin=None if reads_terminal else request.stdin.fileno(),
            # Naming our own environment costs a tenth of a short command.
            env=None if request.env is os.environ else request.env,
            merge=merge,
            pty=DEFAULT_SIZE if pty else None,
            inherit=self._caller is not None,
            before_exec=self._caller.before_exec if self._caller else None,
        )
        if reads_terminal and process.keyboard is not None:
            type_in(request.stdin.fileno(), process.keyboard, process.child)
        return process


def _adopt(process: Process, early: EarlyChild, command: Sequence[str] | str, sink: Listener) -> None:
    if early.argv != (shell_argv(command) if isinstance(command, str) else list(command)):
        raise ValueError(f"the child that was started early is {early.argv!r:.80}, not {command!r:.80}")
    early.is_adopted = True
    process.adopt(early.child)
    # Each stream's backlog in one piece, so that the sink does not take its beginning for the latest news.
    backlogs: dict[Stream, bytearray] = {}
    for stream, data in early.output:
        backlogs.setdefault(stream, bytearray()).extend(data)
    for stream, backlog in backlogs.items():
        sink(bytes(backlog), stream)
