"""One call of a catalog command from a command line."""

import contextlib
import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ...catalog import RESERVED_NAMES, Catalog, Entry
from ...commands import BUILTIN_COMMANDS, builtin_modules
from ...delivery import Budget, Output, Result
from ...scopes import (
    Caller,
    EarlyChild,
    NativeRuntime,
    OffcutError,
    ProcessScope,
    Retained,
    Stream,
    UsageError,
    runtime_named,
)
from .._core.dispatch import Dispatcher
from .._core.events import CallCompleted
from .._core.installation import find_module, installed
from .._core.loop import LazyLoop
from .._core.messages import Refused, error_output, unknown_command
from .._core.options import HostOptions
from .._core.prepare import Call, Terms, as_two_streams, prepare_call, working_folder
from .._settings.settings import Settings
from .._surroundings import is_under_an_agent
from .channel import channel_for, is_saved, progress_for
from .redirection import is_redirected

_START_PROGRAMS = ("run", "session")


class Shell(NamedTuple):
    """How this process was started."""

    caller: Caller
    scope: Retained
    early: EarlyChild | None = None
    """The command's program, if the launcher has started it already."""
    budget: Budget | None = None
    """A client wrapper's, on that client's channel."""
    is_shim: bool = False
    on_completed: Callable[[CallCompleted], object] | None = None
    settings: Settings = Settings()
    client_rules: Callable[[str], str] | None = None
    """Gives the reason, if the agent's client has a rule against this shell text."""

    @property
    def is_redirected(self) -> bool:
        """Whether the shell has sent stdout to a file or a program. A wrapper's own goes to its client."""
        return self.budget is None and is_redirected(1)

    def run(self, name: str, args: Sequence[str], host_words: Sequence[str]) -> int:
        """Run a command, write out its result, and give the status to end with."""
        call = prepare_call(name, args, _find, self._terms, host_words)
        if call.options.raw and call.options.json:
            call = call.refused(UsageError("--raw and --json exclude each other; choose one"))
        if name in _START_PROGRAMS and self.client_rules and (reason := self.client_rules(call.program)):
            call = call.refused(Refused(reason))
        code = self._dispatch(call)
        return code if 0 <= code <= 255 else 1

    def show(self, output: Output | Result, as_json: bool, data: Mapping[str, object] | None = None) -> int:
        """Write out what has been published, or needs no budget, and give the status to end with."""
        if isinstance(output, Output):
            output, data = Result(output.stdout, output.stderr, output.exit_code, output.failure_class), output.data
        return self.caller.deliver(_as_json(output, data) if as_json else as_two_streams(output), output.exit_code)

    def _terms(self, options: HostOptions) -> Terms:
        process_scope = ProcessScope.STANDALONE_PROCESS if options.timeout else ProcessScope.HOST_PROCESS_GROUP
        is_elsewhere = not options.raw and self.is_redirected  # With --raw, looking would change nothing.
        return Terms(
            self.scope,
            working_folder(),
            self.budget.channel if self.budget else channel_for(options, self.caller, is_elsewhere),
            functools.partial(progress_for, options, self.caller),
            self.budget,
            process_scope=ProcessScope.DEDICATED_HOST_PROCESS if self.is_shim else process_scope,
            settings=self.settings,
            as_given=_as_json if options.json else as_two_streams,
            can_stream=not options.json,
            is_wrapped=self.budget is not None,
            is_a_models=self.budget is not None or is_under_an_agent(),
            is_saved=is_saved(is_elsewhere),
        )

    def _dispatch(self, call: Call) -> int:
        try:
            runtime = runtime_named(call.options.runtime)
        except UsageError as error:
            call, runtime = call.refused(error), NativeRuntime()
        with contextlib.ExitStack() as held:
            loop = held.enter_context(contextlib.closing(LazyLoop()))
            stdin = held.enter_context(open(0, "rb", closefd=False))
            dispatcher = Dispatcher(
                _catalog_with(call.name) if isinstance(call.work, Entry) else Catalog([]),
                runtime,
                loop.portal,
                on_completed=self.on_completed,
                caller=self.caller,
                early=self.early,
                find_module=find_module,
                settings=self.settings,
            )
            # What a module prints must not land in the result, which may be JSON.
            held.enter_context(contextlib.redirect_stdout(sys.stderr))
            code = 1
            try:
                result, data = dispatcher.complete(call, stdin)
                code = self.show(result, call.options.json, data)
            finally:
                try:
                    dispatcher.close()
                except OffcutError as error:
                    self.show(error_output(error), as_json=False)
                    code = code or 1
                with contextlib.suppress(OSError, AttributeError):
                    sys.stderr.flush()
        return code


def _as_json(result: Result, data: Mapping[str, object] | None = None) -> list[tuple[Stream, bytes]]:
    from ...delivery import to_json

    return [("stdout", to_json(result, data))]


def _find(name: str) -> Entry:
    if name.startswith("-"):
        raise UsageError(f"unknown option {name[:40]!r}; `offcut --help` lists the host's options")
    commands = _catalog_with(name).commands
    if name not in commands:
        error, faults = unknown_command(name, [*commands, *RESERVED_NAMES]), installed().faults
        raise UsageError(f"{error}; also, {faults[0]}") if faults else error
    return commands[name]


@functools.cache
def _catalog_with(name: str) -> Catalog:
    # A built-in command costs the same however many modules are installed.
    return Catalog(builtin_modules(name) if name in BUILTIN_COMMANDS else installed().modules)
