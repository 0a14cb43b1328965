"""The command line, once the launcher has stepped aside."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from ...catalog import Catalog, Request
from ...catalog._catalog import RESERVED_NAMES
from ...commands import BUILTIN_COMMANDS, builtin_modules
from ...delivery import Budget, Output, Result, to_bytes
from ...scopes import Caller, Cancellation, EarlyChild, OffcutError, ProcessScope, UsageError, runtime_named
from .._dispatch import Dispatcher, error_output, unknown_command, usage_text
from .._loop import LazyLoop
from .._options import HostOptions, take_options
from .identity import scope_from_environment
from .installed import find_module, installed
from .reader import budget_for, progress_for


def run_command_line(
    args: Sequence[str], caller: Caller, early: EarlyChild | None, *, budget: Budget | None = None, shim_of: str = ""
) -> int:
    """`budget` replaces what the options would give. `shim_of` is the folder of the launch whose shim ran us."""
    options = HostOptions()
    try:
        scope = scope_from_environment(shim_of)
        options, words = take_options(args, leading=True)
        if not words or words[0] in RESERVED_NAMES or words[0] == "--version":
            from .verbs import run_verb

            return run_verb(words, options, scope, caller)
        name, *words = words
        catalog = _catalog_with(name)
        command = catalog.commands[name].command
        if command.host_options:
            options, words = take_options(words, options)
        if options.help:
            return show(Output(usage_text(command)), options, caller)
        budget = budget or budget_for(options, command.default_tokens, caller)
        process_scope = ProcessScope.STANDALONE_PROCESS if options.timeout else ProcessScope.HOST_PROCESS_GROUP
        with open(0, "rb", closefd=False) as stdin:
            request = Request(
                args=tuple(words),
                stdin=stdin,
                cwd=_working_folder(),
                scope=scope,
                process_scope=ProcessScope.DEDICATED_HOST_PROCESS if shim_of else process_scope,
                budget=budget,
                cancellation=Cancellation(options.timeout),
                progress=progress_for(options, budget, caller),
            )
            return _dispatch(catalog, name, request, options, caller, early)
    except OffcutError as error:
        if early:
            raise
        wants_json = "--json" in args[: [*args, "--"].index("--")]
        return show(error_output(error), options._replace(json=wants_json), caller)


def show(output: Output | Result, options: HostOptions, caller: Caller) -> int:
    """Write out what needs no publication, or has had it, and give the status to end with."""
    if options.json:
        from ...delivery import to_json

        if isinstance(output, Output):
            output = Result(output.stdout, output.stderr, output.exit_code, output.failure_class)
        return caller.deliver([("stdout", to_json(output))], output.exit_code)
    return caller.deliver([("stdout", to_bytes(output.stdout)), ("stderr", to_bytes(output.stderr))], output.exit_code)


def _catalog_with(name: str) -> Catalog:
    # A built-in command costs the same however many modules are installed.
    if name in BUILTIN_COMMANDS:
        return Catalog(builtin_modules(name))
    if name.startswith("-"):
        raise UsageError(f"unknown option {name[:40]!r}; `offcut --help` lists the host's options")
    found = installed()
    catalog = Catalog(found.modules)
    if name not in catalog.commands:
        error = unknown_command(name, [*catalog.commands, *RESERVED_NAMES])
        raise UsageError(f"{error}; also, {found.faults[0]}") if found.faults else error
    return catalog


def _dispatch(
    catalog: Catalog, name: str, request: Request, options: HostOptions, caller: Caller, early: EarlyChild | None
) -> int:
    runtime = runtime_named(options.runtime)
    with contextlib.ExitStack() as held:
        loop = held.enter_context(contextlib.closing(LazyLoop()))
        dispatcher = Dispatcher(
            catalog.modules, runtime, loop.portal, caller=caller, early=early, find_module=find_module
        )
        # What a module prints must not land in the result, which may be JSON.
        held.enter_context(contextlib.redirect_stdout(sys.stderr))
        code = 1
        try:
            code = show(dispatcher.call(dispatcher.find(name), request), options, caller)
        finally:
            try:
                dispatcher.close()
            except OffcutError as error:
                show(error_output(error), HostOptions(), caller)
                code = code or 1
            with contextlib.suppress(OSError, AttributeError):
                sys.stderr.flush()
    return code if 0 <= code <= 255 else 1


def _working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:  # It was deleted; a command can still run there, and `cd` out.
        return Path(os.curdir)
