"""The synchronous core of every frontend: call the command, publish its output, and say how that ended."""

from __future__ import annotations

import functools
import os
import shlex
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

import attrs

from ...catalog import (
    EXCERPTER,
    PROCESSES,
    RUNTIME,
    SELECTIONS,
    STORE,
    Catalog,
    Definition,
    Entry,
    Key,
    Module,
    ModuleFault,
    ReadObservation,
    Request,
)
from ...delivery import Budget, Excerpter, FileStore, Limits, MemoryStore, OmittedOutput, Output, Result, Store, publish
from ...scopes import Caller, Cancelled, EarlyChild, OffcutError, RuntimeAdapter, Unsupported
from .events import CallCompleted, observation_of
from .invoke import invoke, unless_too_late
from .messages import error_output, unknown_command
from .prepare import Call
from .services import Services

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

_BUFFERS_IN_MEMORY_BUDGET = 64
_CANCELLED = Result(exit_code=130, failure_class="cancelled", complete=False)


class Dispatcher:
    """Safe to call from many threads at once."""

    def __init__(
        self,
        catalog: Catalog,
        runtime: RuntimeAdapter,
        portal: Callable[[], BlockingPortal],
        *,
        store: Store | None = None,
        services: Mapping[Key[Any], object] | None = None,
        observer: Callable[[ReadObservation], object] | None = None,
        on_completed: Callable[[CallCompleted], object] | None = None,
        excerpter: Excerpter | None = None,
        caller: Caller | None = None,
        early: EarlyChild | None = None,
        find_module: Callable[[str], Module | None] = lambda name: None,
    ) -> None:
        """`find_module` gives a module that was not loaded, when a selection of its own is read."""
        self.store = store or _store_for(runtime)
        reasons = {name: entry.command.needs.unmet_in(runtime) for name, entry in catalog.commands.items()}
        self.unavailable = {name: reason for name, reason in reasons.items() if reason}
        self.commands = {name: entry for name, entry in catalog.commands.items() if not reasons[name]}
        self._modules = catalog.modules
        self._portal = portal
        self._observer = observer
        self._on_completed = on_completed
        self._excerpter = excerpter
        self._find_module = find_module

        @functools.cache
        def processes() -> object:
            from ...scopes import Processes  # Not at the top: a command that runs nothing would pay for it.

            return Processes(runtime, caller, early)

        bound = {STORE: self.store, RUNTIME: runtime, EXCERPTER: excerpter, SELECTIONS: self._resolve_selection}
        self._services = Services({**bound, **(services or {})}, {PROCESSES: processes}, portal)

    def close(self) -> None:
        self._services.close()

    def find(self, name: str) -> Entry:
        """Raises `OffcutError` unless this host can serve that command."""
        if name in self.unavailable:
            raise Unsupported("this host", f"run {name!r}", self.unavailable[name])
        if name not in self.commands:
            raise unknown_command(name, self.commands)
        return self.commands[name]

    def complete(self, call: Call, stdin: BinaryIO) -> Result:
        """Run the command once. Only `Cancelled` and `KeyboardInterrupt` come out as exceptions."""
        started, result = time.monotonic(), _CANCELLED
        try:
            request = call.request(stdin)
            if isinstance(call.work, Output):
                result = self._publish(call.work, request, call, None)
            else:
                result = self._publish(self._answer(call.work, request), request, call, call.work.module)
            return result
        finally:
            duration = time.monotonic() - started
            self._announce(CallCompleted(call.name, call.args, call.terms.scope, call.budget, result, duration), call)

    def _answer(self, entry: Entry, request: Request) -> Output:
        if entry.command.arguments:
            return self._run(entry, request)
        from .stock_argparse import collecting_messages, with_messages

        with collecting_messages() as messages:
            return with_messages(self._run(entry, request), messages)

    def _run(self, entry: Entry, request: Request) -> Output:
        module, command = entry
        name = command.spec.name
        try:
            request.cancellation.raise_if_cancelled()
            self.find(name)
            service = self._services.get(module)
            run = functools.partial(command.run, service) if isinstance(command, Definition) else command.run
            begin = functools.partial(unless_too_late, functools.partial(run, request), request.cancellation)
            answer = invoke(lambda: self._services.on_its_thread(module, begin), request.cancellation, self._portal)
            if not isinstance(answer, Output):
                raise TypeError(f"it returned a {type(answer).__name__}, not an Output")
        except OffcutError as error:
            return error_output(error)
        except SystemExit as stop:
            if stop.code is None or isinstance(stop.code, int):
                return Output(exit_code=int(stop.code or 0))
            return Output(stderr=f"{stop.code}\n", exit_code=1)
        except (Cancelled, KeyboardInterrupt):
            raise
        except BaseException as error:
            if isinstance(error, BrokenPipeError) and request.budget.raw:
                return Output(exit_code=141)
            return error_output(ModuleFault.logged(module.name, f"command {name!r} failed{_where(error)}", error))
        return answer

    def _publish(self, output: Output, request: Request, call: Call, module: Module | None) -> Result:
        name, owner = call.name, module.name if module else ""

        def deliver(output: Output, budget: Budget, excerpter: Excerpter | None) -> Result:
            return publish(
                output,
                self.store,
                request.scope,
                budget,
                command=shlex.join([name, *request.args]),
                cwd=request.cwd,
                module=owner,
                style=call.style._replace(excerpter=excerpter),
                cancellation=request.cancellation,
            )

        try:
            return deliver(output, request.budget, (module and module.excerpter) or self._excerpter)
        except (Exception, SystemExit) as error:
            fault = error_output(ModuleFault.logged(owner, f"the output of {name!r} cannot be delivered", error))
        try:
            return deliver(fault, request.budget, None)
        except (Exception, SystemExit):  # It is the line filter that fails, so nothing of the call may be shown.
            withheld = attrs.evolve(
                fault, stderr=f"offcut: the line filter failed, so the output of {name!r} is withheld\n"
            )
            return deliver(withheld, request.budget.on(request.channel._replace(line_filter=None)), None)

    def _announce(self, event: CallCompleted, call: Call) -> None:
        if self._on_completed:
            self._tell(self._on_completed, event)
        if self._observer and isinstance(call.work, Entry) and call.work.command.observe_read:
            self._tell(self._observer, observation_of(event))

    def _tell(self, listener: Callable[[Any], object], news: object) -> None:
        try:
            self._services.resolve(listener(news))
        except (Exception, SystemExit) as error:  # A listener cannot change how a call ends.
            ModuleFault.logged("", "a listener of the host failed", error)

    def _resolve_selection(self, name: str, selection: str) -> OmittedOutput:
        module = next((module for module in self._modules if module.name == name), None) or self._find_module(name)
        if module is None or module.resolve_selection is None:
            raise OffcutError(f"only module {name!r} can render this reference; install it, or add it to the host")
        service = [self._services.get(module)] if module.service else []
        try:
            render = functools.partial(module.resolve_selection, *service, selection)
            rendered = self._services.resolve(self._services.on_its_thread(module, render))
            if isinstance(rendered, Output):
                return OmittedOutput(rendered.stdout, rendered.stderr)
            return rendered if isinstance(rendered, OmittedOutput) else OmittedOutput(rendered)
        except (Exception, SystemExit) as error:
            raise ModuleFault.logged(name, "cannot render this reference", error) from error


def _store_for(runtime: RuntimeAdapter) -> Store:
    memory: int = getattr(runtime, "memory_budget", 0)
    buffer_bytes = memory // _BUFFERS_IN_MEMORY_BUDGET
    if runtime.has_filesystem_access:
        return FileStore(runtime.storage_path, buffer_bytes=buffer_bytes)
    return MemoryStore(limits=Limits(memory // 4, memory // 2) if memory else None, buffer_bytes=buffer_bytes)


def _where(error: BaseException) -> str:
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    if frame is None or os.path.dirname(frame.tb_frame.f_code.co_filename) == os.path.dirname(__file__):
        return ""
    return f" at {os.path.basename(frame.tb_frame.f_code.co_filename)}:{frame.tb_lineno}"
