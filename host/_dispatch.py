"""The synchronous core of every frontend: find the command, call it, publish its output."""

from __future__ import annotations

import contextlib
import functools
import os
import shlex
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ..catalog import (
    EXCERPTER,
    PROCESSES,
    RUNTIME,
    SELECTIONS,
    STORE,
    Catalog,
    Definition,
    Key,
    Module,
    ReadObservation,
    Request,
)
from ..catalog._catalog import Entry
from ..catalog._keys import HOST_KEYS
from ..catalog._module import Command
from ..delivery import (
    Excerpter,
    FileStore,
    Limits,
    MemoryStore,
    OmittedOutput,
    Output,
    Result,
    Store,
    Style,
    mend_surrogates,
    publish,
)
from ..scopes import Cancelled, OffcutError, Processes, RuntimeAdapter, Unsupported, UsageError
from ._invoke import invoke
from ._services import ModuleFault, Services

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

    from ..scopes import Caller, EarlyChild

Observer = Callable[[ReadObservation], object]

MAX_ARGUMENT_BYTES = 2 << 20
_BUFFERS_IN_MEMORY_BUDGET = 64


def error_output(error: OffcutError) -> Output:
    line = " ".join(mend_surrogates(str(error)).splitlines())
    return Output(stderr=f"offcut: {line}\n", exit_code=error.exit_code, failure_class=error.failure_class)


def usage_text(command: Command, program: str = "offcut") -> str:
    synopsis, _, details = command.usage.partition("\n")
    paragraphs = (f"usage: {program} {command.spec.name} {synopsis or '[ARGS...]'}", command.spec.description, details)
    return "\n\n".join(filter(None, (paragraph.strip("\n") for paragraph in paragraphs))) + "\n"


def unknown_command(name: str, known: Iterable[str]) -> UsageError:
    import difflib

    hint = "".join(f"did you mean {close!r}? " for close in difflib.get_close_matches(name[:60], list(known), 1))
    return UsageError(f"unknown command {name[:60]!r}; {hint}`offcut commands` lists them all")


def store_for(runtime: RuntimeAdapter) -> Store:
    memory: int = getattr(runtime, "memory_budget", 0)
    buffer_bytes = memory // _BUFFERS_IN_MEMORY_BUDGET
    if runtime.has_filesystem_access:
        return FileStore(runtime.storage_path, buffer_bytes=buffer_bytes)
    return MemoryStore(limits=Limits(memory // 4, memory // 2) if memory else None, buffer_bytes=buffer_bytes)


class Dispatcher:
    """Safe to call from many threads at once."""

    def __init__(
        self,
        modules: Iterable[Module],
        runtime: RuntimeAdapter,
        portal: Callable[[], BlockingPortal],
        *,
        store: Store | None = None,
        services: Mapping[Key[Any], object] | None = None,
        observer: Observer | None = None,
        excerpter: Excerpter | None = None,
        caller: Caller | None = None,
        early: EarlyChild | None = None,
        find_module: Callable[[str], Module | None] = lambda name: None,
    ) -> None:
        """`find_module` gives a module that was not loaded, when a selection of its own is read."""
        self.catalog = Catalog(modules, keys=(*HOST_KEYS, *(services or ())))
        self.store = store or store_for(runtime)
        reasons = {name: entry.command.needs.unmet_in(runtime) for name, entry in self.catalog.commands.items()}
        self.unavailable = {name: reason for name, reason in reasons.items() if reason}
        self.commands = {name: entry for name, entry in self.catalog.commands.items() if not reasons[name]}
        self._portal = portal
        self._observer = observer
        self._excerpter = excerpter
        self._find_module = find_module
        bound: dict[Key[Any], object] = {
            STORE: self.store,
            RUNTIME: runtime,
            PROCESSES: Processes(runtime, caller, early),
            EXCERPTER: excerpter,
            SELECTIONS: self._resolve_selection,
        }
        self._services = Services({**bound, **(services or {})}, portal)

    def close(self) -> None:
        self._services.close()

    def find(self, name: str) -> Entry:
        if name in self.unavailable:
            raise Unsupported("this host", f"run {name!r}", self.unavailable[name])
        if name not in self.commands:
            raise unknown_command(name, self.commands)
        return self.commands[name]

    def call(self, entry: Entry, request: Request) -> Result:
        """Run the command once. Only `Cancelled` and `KeyboardInterrupt` come out as exceptions."""
        started = time.monotonic()
        result = Result(exit_code=130, failure_class="cancelled", complete=False)
        try:
            result = self.publish(self._answer(entry, request), request, entry.command.spec.name, entry.module)
            return result
        finally:
            if self._observer and entry.command.observe_read:
                duration = time.monotonic() - started
                complete = result.complete and not result.failure_class
                seen = ReadObservation(
                    entry.command.spec.name, duration, result.exit_code, result.failure_class, complete
                )
                with contextlib.suppress(Exception, SystemExit):
                    self._services.resolve(self._observer(seen))

    def publish(self, output: Output, request: Request, name: str, module: Module | None = None) -> Result:
        owner = module.name if module else ""
        style = Style(excerpter=(module and module.excerpter) or self._excerpter)
        deliver = functools.partial(
            publish,
            store=self.store,
            scope=request.scope,
            budget=request.budget,
            command=shlex.join([name, *request.args]),
            cwd=request.cwd,
            module=owner,
            cancellation=request.cancellation,
        )
        try:
            return deliver(output, style=style)
        except (Exception, SystemExit) as error:
            return deliver(error_output(ModuleFault(owner, f"the output of {name!r} cannot be delivered", error)))

    def _answer(self, entry: Entry, request: Request) -> Output:
        module, command = entry
        name = command.spec.name
        try:
            request.cancellation.raise_if_cancelled()
            if sum(map(len, request.args)) > MAX_ARGUMENT_BYTES:
                raise UsageError(f"arguments are limited to {MAX_ARGUMENT_BYTES} bytes; pass large input on stdin")
            service = self._services.get(module)
            run = functools.partial(command.run, service) if isinstance(command, Definition) else command.run
            answer = invoke(functools.partial(run, request), request.cancellation, self._portal)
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
            return error_output(ModuleFault(module.name, f"command {name!r} failed{_where(error)}", error))
        return answer

    def _resolve_selection(self, name: str, selection: str) -> OmittedOutput:
        module = next((module for module in self.catalog.modules if module.name == name), None)
        module = module or self._find_module(name)
        if module is None or module.resolve_selection is None:
            raise OffcutError(f"only module {name!r} can render this reference; install it, or add it to the host")
        service = [self._services.get(module)] if module.service else []
        try:
            rendered = self._services.resolve(module.resolve_selection(*service, selection))
            if isinstance(rendered, Output):
                return OmittedOutput(rendered.stdout, rendered.stderr)
            return rendered if isinstance(rendered, OmittedOutput) else OmittedOutput(rendered)
        except (Exception, SystemExit) as error:
            raise ModuleFault(name, "cannot render this reference", error) from error


def _where(error: BaseException) -> str:
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    if frame is None or os.path.dirname(frame.tb_frame.f_code.co_filename) == os.path.dirname(__file__):
        return ""
    return f" at {os.path.basename(frame.tb_frame.f_code.co_filename)}:{frame.tb_lineno}"
