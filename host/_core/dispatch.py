"""The synchronous core of every frontend: call the command, publish its output, and say how that ended."""

from __future__ import annotations

import functools
import os
import shlex
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

from ..._base.errors import Cancelled, OffcutError, Unsupported
from ..._base.frozen import evolve
from ..._base.quick_typing import NamedTuple
from ...catalog._catalog import Catalog, Entry, ModuleFault
from ...catalog._module import EXCERPTER, PROCESSES, RUNTIME, SELECTIONS, STORE, Definition, Key, Module
from ...catalog._request import ReadObservation, Request
from ...delivery._pages.page import ShellFindings, page_of
from ...delivery._publication import publish
from ...delivery._stores import Store
from ...delivery._values.budget import Budget
from ...delivery._values.output import OmittedOutput, Output, Result
from ...delivery._values.progress import Progress
from ...delivery._views.style import Excerpter
from ...scopes._process.caller import Caller, EarlyChild
from ...scopes._runtimes.adapter import RuntimeAdapter
from .._settings.masking import masker_for, masks
from .._settings.settings import Settings
from .events import CallCompleted, measured, observation_of
from .invoke import invoke, unless_too_late
from .options import error_output, unknown_command
from .prepare import Call, FrontendOptions
from .services import Services
from .stores import store_for

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

    from ...delivery._store.archive.protocol import Archive

_CANCELLED = Result(exit_code=130, failure_class="cancelled", complete=False)


class Completion(NamedTuple):
    result: Result
    data: Mapping[str, object] | None = None
    """The output's, after the line filter, if the channel carries it and it fits."""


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
        settings: Settings | None = None,
        archive: Archive | str | None = None,
    ) -> None:
        """`find_module` gives a module that was not loaded, when a selection of its own is read."""
        self.settings = settings or Settings()
        self.store = store_for(runtime, self.settings, store, archive)
        reasons = {name: entry.command.needs.unmet_in(runtime) for name, entry in catalog.commands.items()}
        self.unavailable = {name: reason for name, reason in reasons.items() if reason}
        self.commands = {name: entry for name, entry in catalog.commands.items() if not reasons[name]}
        self._modules = catalog.modules
        self._portal = portal
        self._observer = observer
        self._on_completed = on_completed
        self.excerpter = excerpter
        self._find_module = find_module

        @functools.cache
        def processes() -> object:
            from ...scopes._blocking import Processes  # Not at the top: a command that runs nothing would pay for it.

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

    def with_secrets(self, budget: Budget, frontend: FrontendOptions) -> Budget:
        """`budget` on a channel that knows the call's secrets, and hides them if its reader should not see them."""
        channel, hides = budget.channel, masks(self.settings, frontend.is_for_a_model)
        if channel.raw_filtering == "stderr" and not hides:
            channel = channel._replace(raw_filtering="none")
        if self.settings.mask_secrets is False:
            return budget.on(channel)
        # Even for a reader who sees them, the store notes where they lie, since a model may read it later.
        env = frontend.env if frontend.env is os.environ else {**os.environ, **frontend.env}
        masker = masker_for(self.settings, env, self.store)
        channel = channel._replace(secrets=masker)
        return budget.on(
            channel.with_filter(masker) if hides and not (channel.is_exact or frontend.is_saved) else channel
        )

    def complete(self, call: Call, stdin: BinaryIO) -> Completion:
        """Run the command once. Only `Cancelled` and `KeyboardInterrupt` come out as exceptions."""
        started, result, progress, findings = time.monotonic(), _CANCELLED, Progress(), ShellFindings()
        try:
            call = call._replace(budget=self.with_secrets(self.store.leaving_room(call.budget), call.frontend))
            request = call.request(stdin)
            progress = request.progress
            output = self._answer(call, request)
            findings = page.findings if (page := page_of(output.delivery)) else findings
            module = call.work.module if isinstance(call.work, Entry) else None
            result = self._publish(output, request, call, module)
            # If the upload failed, do not wait again.
            if self.store.shared and all(reference.shared for reference in result.references):
                self.store.shared.uploader.catch_up(request.cancellation)
            return Completion(result, _data_of(output, result, request.budget))
        finally:
            self._conclude(call, progress, result, findings, time.monotonic() - started)

    def _answer(self, call: Call, request: Request) -> Output:
        if isinstance(call.work, Output):
            return call.work
        if not isinstance(entry := call.work, Entry):
            try:
                return entry(request)
            except Exception as error:
                return error_output(ModuleFault.logged("", f"the result of {call.name!r} cannot be captured", error))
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
            return error_output(error, request.channel.speller.has_a_shell)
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
                command=call.given_subject or shlex.join([name, *request.args]),
                cwd=call.frontend.cwd,
                module=owner,
                style=call.style._replace(excerpter=excerpter),
                cancellation=request.cancellation,
            )

        try:
            return deliver(output, request.budget, (module and module.excerpter) or self.excerpter)
        except (Exception, SystemExit) as error:
            fault = error_output(ModuleFault.logged(owner, f"the output of {name!r} cannot be delivered", error))
        try:
            return deliver(fault, request.budget, None)
        except (Exception, SystemExit):  # It is the line filter that fails, so nothing of the call may be shown.
            withheld = evolve(fault, stderr=f"offcut: the line filter failed, so the output of {name!r} is withheld\n")
            return deliver(withheld, request.budget.on(request.channel._replace(line_filter=None)), None)

    def _conclude(
        self, call: Call, progress: Progress, result: Result, findings: ShellFindings, duration: float
    ) -> None:
        """Keep what the reader was given with the records that it names, and tell the listeners."""
        event = CallCompleted(call.name, call.args, call.frontend.scope, call.budget, result, duration)
        given = (
            [*progress.delivered, *call.frontend.as_given(result)] if result.references or self._on_completed else []
        )
        for record in {reference.id.partition(".")[0] for reference in result.references}:
            self.store.roots.keep_answer(record, given)
        if on_completed := self._on_completed:
            accounting = call.command.accounting if call.command else "output"
            described = event._replace(
                subject=call.subject,
                stands_in=call.given_subject is not None,
                accounting=accounting,
                made_by=findings.made_by,
                hidden_failures=findings.hidden_failures,
                has_failed=bool(result.exit_code or findings.has_failed or findings.hidden_failures),
            )
            is_unbounded = call.budget.raw or call.budget.channel.client.parses_successes
            raw_bytes, store = progress.size if is_unbounded else 0, self.store.local
            self._tell(lambda event: on_completed(measured(event, given, raw_bytes, findings.size, store)), described)
        if self._observer and call.command and call.command.observe_read:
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


def _data_of(output: Output, result: Result, budget: Budget) -> Mapping[str, object] | None:
    if output.data is None or not budget.channel.carries_data:
        return None
    import orjson  # Not at the top: every call without --json would pay for it.

    try:
        data = budget.channel.filtered_data(dict(output.data))
        text = orjson.dumps(data).decode()
    except Exception as error:
        ModuleFault.logged("", "the data of an output cannot be delivered", error)
        return None
    return data if budget.fits(result.stdout, result.stderr, text, references=len(result.references)) else None


def _where(error: BaseException) -> str:
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    if frame is None or os.path.dirname(frame.tb_frame.f_code.co_filename) == os.path.dirname(__file__):
        return ""
    return f" at {os.path.basename(frame.tb_frame.f_code.co_filename)}:{frame.tb_lineno}"
