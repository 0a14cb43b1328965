"""The service through which commands run programs."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, BinaryIO, Protocol, final

from ._cancellation import Cancellation
from ._process.blocking import Ending, Sink, drive
from ._process.scope import ProcessScope
from ._process.spawn import DEFAULT_SIZE, Process
from ._process.terminal import TerminalLoan, type_in
from ._runtimes.adapter import invocation_for

if TYPE_CHECKING:
    from ._process.caller import Caller
    from ._runtimes.adapter import RuntimeAdapter


class _Request(Protocol):
    @property
    def stdin(self) -> BinaryIO: ...
    @property
    def cwd(self) -> str | os.PathLike[str]: ...
    @property
    def env(self) -> Mapping[str, str]: ...
    @property
    def process_scope(self) -> ProcessScope: ...
    @property
    def cancellation(self) -> Cancellation: ...


@final
class Processes:
    """Runs a program in the host's runtime, with a request's stdin, folder, environment and deadline."""

    def __init__(self, runtime: RuntimeAdapter, caller: Caller | None = None) -> None:
        self._runtime = runtime
        self._caller = caller

    def run(
        self,
        command: Sequence[str] | str,
        request: _Request,
        sink: Sink,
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
            return drive(process, sink, request.cancellation, tick)

        if caller.child and caller.early is not None:
            child, early, caller.early = process.adopt(caller.child), caller.early, None
            for stream, data in early:
                sink(data, stream)
        else:
            if request.process_scope is not ProcessScope.STANDALONE_PROCESS:
                caller.post_witness()
            caller.follow(lambda: self._start(process, command, request, merge or caller.merged, pty).child)
            child = process.child
        loan = TerminalLoan(child)

        def attend() -> None:
            if child.leads_group:
                loan.lend_if_wanted()
            # A relayed signal reaches neither a far side nor the descendants that a dedicated worker answers for.
            dedicated = process.scope is ProcessScope.DEDICATED_HOST_PROCESS
            if caller.received and (process.is_far or (dedicated and child.status is not None)):
                for pause in process.shut_down():
                    time.sleep(pause)
            if tick:
                tick()

        with contextlib.ExitStack() as after:
            after.callback(loan.take_back)
            return drive(process, sink, request.cancellation, attend, reader=1)

    def _start(
        self, process: Process, command: Sequence[str] | str, request: _Request, merge: bool, pty: bool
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
