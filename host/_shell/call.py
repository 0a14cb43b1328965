"""One call of a catalog command from a command line."""

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...catalog import RESERVED_NAMES, Catalog, Entry
from ...commands import BUILTIN_COMMANDS, builtin_modules
from ...delivery import Budget, Output, Result, to_bytes
from ...scopes import Caller, EarlyChild, NativeRuntime, OffcutError, ProcessScope, Retained, UsageError, runtime_named
from .._core.dispatch import Dispatcher
from .._core.events import CallCompleted
from .._core.installation import find_module, installed
from .._core.loop import LazyLoop
from .._core.messages import error_output, unknown_command
from .._core.options import HostOptions
from .._core.prepare import Call, Terms, prepare_call, working_folder
from .channel import channel_for, progress_for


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

    def run(self, name: str, args: Sequence[str], host_words: Sequence[str]) -> int:
        """Run a command, write out its result, and give the status to end with."""
        call = prepare_call(name, args, _find, self._terms, host_words)
        if call.options.raw and call.options.json:
            call = call.refused(UsageError("--raw and --json exclude each other; choose one"))
        code = self._dispatch(call)
        return code if 0 <= code <= 255 else 1

    def show(self, output: Output | Result, as_json: bool) -> int:
        """Write out what has been published, or needs no budget, and give the status to end with."""
        if not as_json:
            stdout, stderr = to_bytes(output.stdout), to_bytes(output.stderr)
            return self.caller.deliver([("stdout", stdout), ("stderr", stderr)], output.exit_code)
        from ...delivery import to_json

        if isinstance(output, Output):
            output = Result(output.stdout, output.stderr, output.exit_code, output.failure_class)
        return self.caller.deliver([("stdout", to_json(output))], output.exit_code)

    def _terms(self, options: HostOptions) -> Terms:
        process_scope = ProcessScope.STANDALONE_PROCESS if options.timeout else ProcessScope.HOST_PROCESS_GROUP
        return Terms(
            self.scope,
            working_folder(),
            self.budget.channel if self.budget else channel_for(options, self.caller),
            functools.partial(progress_for, options, self.caller),
            self.budget,
            process_scope=ProcessScope.DEDICATED_HOST_PROCESS if self.is_shim else process_scope,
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
            )
            # What a module prints must not land in the result, which may be JSON.
            held.enter_context(contextlib.redirect_stdout(sys.stderr))
            code = 1
            try:
                code = self.show(dispatcher.complete(call, stdin), call.options.json)
            finally:
                try:
                    dispatcher.close()
                except OffcutError as error:
                    self.show(error_output(error), as_json=False)
                    code = code or 1
                with contextlib.suppress(OSError, AttributeError):
                    sys.stderr.flush()
        return code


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
