"""One call of a catalog command from a command line: who reads its output, and how that is written."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Mapping, Sequence

from ..._base.errors import OffcutError, UsageError
from ..._base.quick_typing import NamedTuple
from ..._base.text import Stream
from ...catalog._catalog import RESERVED_NAMES, Catalog, Entry
from ...commands._builtin import BUILTIN_COMMANDS, builtin_modules
from ...delivery._values.budget import Budget
from ...delivery._values.channel import AS_JSON, Channel, ClientLimits, Encoding
from ...delivery._values.follow_up import Speller
from ...delivery._values.output import Output, Result, to_json
from ...delivery._values.progress import Progress
from ...delivery._views.style import Style
from ...scopes._cancellation import ProcessScope
from ...scopes._process.caller import Caller, EarlyChild
from ...scopes._retained import Retained
from ...scopes._runtimes.adapter import NativeRuntime
from ...scopes._runtimes.named import runtime_named
from .._core.dispatch import Dispatcher
from .._core.events import CallCompleted
from .._core.installation import InstalledExcerpter, find_module, installed, own_name
from .._core.invoke import LazyLoop
from .._core.options import HostOptions, Refused, error_output, unknown_command
from .._core.prepare import Call, FrontendOptions, as_two_streams, prepare_call, working_folder
from .._settings.settings import Settings
from .._surroundings import WRAPPER_VARIABLE, is_under_an_agent, is_watched, is_wrapped
from .redirection import is_a_pipe, is_redirected


class CliContext(NamedTuple):
    """How this process was started, and for whom."""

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
    rule_for: Callable[[str], tuple[Budget | None, Style]] | None = None
    """A client wrapper's `Style.rule_for`."""
    remembered_bytes: int = 0
    """`ClientLimits.remembered_bytes` of the agent's client."""

    @property
    def is_redirected(self) -> bool:
        """Whether the shell has sent stdout to a file or a program. A wrapper's own goes to its client."""
        return self.budget is None and is_redirected(1)

    def run(self, name: str, args: Sequence[str], host_words: Sequence[str]) -> int:
        """Run a command, write out its result, and give the status to end with."""
        call = prepare_call(name, args, _find, self._frontend_options, host_words)
        if call.options.raw and call.options.json:
            call = call.refused(UsageError("--raw and --json exclude each other; choose one"))
        if (
            call.command
            and call.command.runs_program
            and self.client_rules
            and (reason := self.client_rules(call.program))
        ):
            call = call.refused(Refused(reason))
        code = self._dispatch(call)
        return code if 0 <= code <= 255 else 1

    def show(self, output: Output | Result, as_json: bool, data: Mapping[str, object] | None = None) -> int:
        """Write out what has been published, or needs no budget, and give the status to end with."""
        if isinstance(output, Output):
            output, data = Result(output.stdout, output.stderr, output.exit_code, output.failure_class), output.data
        first, *rest = _as_json(output, data) if as_json else as_two_streams(output)
        code = self.caller.deliver([first], output.exit_code)
        if output.stdout and output.stderr and is_under_an_agent():
            self.caller.wait_until_stdout_is_read()
        return self.caller.deliver(rest, code)

    def _frontend_options(self, options: HostOptions) -> FrontendOptions:
        process_scope = ProcessScope.STANDALONE_PROCESS if options.timeout else ProcessScope.HOST_PROCESS_GROUP
        is_elsewhere = not options.raw and self.is_redirected  # With --raw, looking would change nothing.
        return FrontendOptions(
            self.scope,
            working_folder(),
            self.budget.channel if self.budget else _channel_for(options, self, is_elsewhere),
            functools.partial(_progress_for, options, self.caller),
            self.budget,
            process_scope=ProcessScope.DEDICATED_HOST_PROCESS if self.is_shim else process_scope,
            settings=self.settings,
            as_given=_as_json if options.json else as_two_streams,
            can_stream=not options.json,
            is_wrapped=self.budget is not None,
            is_for_a_model=self.budget is not None or is_under_an_agent(),
            is_saved=_is_saved(is_elsewhere),
            rule_for=self.rule_for,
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
                excerpter=InstalledExcerpter(),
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


def _channel_for(options: HostOptions, context: CliContext, is_elsewhere: bool) -> Channel:
    """`is_elsewhere` says that the shell has sent stdout to a file or a program."""
    channel = Channel(AS_JSON if options.json else Encoding(), speller=Speller(own_name()))
    if options.raw:
        return channel._replace(raw=True)
    if is_elsewhere and not options.json and options.max_tokens is None:
        model_reads_stderr = not is_wrapped() and not context.caller.merged and not is_redirected(2)
        return channel._replace(raw=True, raw_filtering="stderr" if model_reads_stderr else "none")
    pipe, *limits = os.environ.get(WRAPPER_VARIABLE, "").split() or [""]
    if pipe == context.caller.stdout_identity and len(limits) == 2 and all(limit.isdecimal() for limit in limits):
        return channel._replace(client=ClientLimits(max_tokens=int(limits[0]), max_bytes=int(limits[1])))
    if options.json or is_elsewhere:
        return channel
    return channel._replace(client=ClientLimits(remembered_bytes=context.remembered_bytes))


def _is_saved(is_elsewhere: bool) -> bool:
    """Whether an answer with a budget stays unmasked. Where no wrapper masks, a pipe may lead on to the model."""
    return is_elsewhere and (is_wrapped() or not is_a_pipe(1))


def _progress_for(options: HostOptions, caller: Caller, budget: Budget) -> Progress:
    if options.json:
        return Progress()
    if budget.raw:
        return Progress(caller.write)
    at_a_terminal = is_watched() and not budget.channel.client.success_bytes
    return Progress.live(caller.write_if_read, budget, caller.started, at_a_terminal=at_a_terminal)


def _as_json(result: Result, data: Mapping[str, object] | None = None) -> list[tuple[Stream, bytes]]:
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
