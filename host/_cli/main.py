"""The command line, once the launcher has stepped aside."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from ..._base.errors import OffcutError, UsageError
from ...catalog._catalog import RESERVED_NAMES
from ...delivery._values.budget import Budget
from ...delivery._values.channel import Channel
from ...scopes._process.caller import Caller, EarlyChild
from ...scopes._retained import Retained
from .._account.keeping import Accountant
from .._core.events import CallCompleted
from .._core.options import error_output, split_after_name, split_before_name
from .._core.stores import scope_from_environment
from .._settings.settings import Settings, SettingsReader, settings_of
from .._setup.client_rules import refusal_by_client_rules
from .._setup.limits import kept_by_client, kept_of_a_tool_result
from .._shell.call import CliContext
from .._surroundings import DEBUG_VARIABLE, WRAPPER_VARIABLE, is_watched


def run_command_line(args: Sequence[str], caller: Caller, early: EarlyChild | None, *, shim_of: str = "") -> int:
    """`shim_of` is the folder of the launch whose shim ran us."""
    reader = SettingsReader(os.curdir, os.environ)
    context = CliContext(caller, Retained.user(), early, is_shim=bool(shim_of), settings=settings_of(reader))
    host_words, words = split_before_name(args)
    try:
        context = context._replace(scope=scope_from_environment(shim_of))
        if words and not _is_verb(words[0]):
            _report_faults(reader, caller, may_refuse=WRAPPER_VARIABLE not in os.environ)
            listener = listener_for(context.settings, None if is_watched() else kept_by_client)
            context = context._replace(on_completed=listener, client_rules=refusal_by_client_rules)
            return context.run(words[0], words[1:], host_words)
        from .verbs import run_verb

        if words and words[0] in ("mcp", "proxy"):  # A client would only say that its server has failed.
            _report_faults(reader, caller, may_refuse=False)
            context = context._replace(on_completed=listener_for(context.settings, kept_of_a_tool_result))
        return run_verb(words, host_words, context)
    except OffcutError as error:
        return context.show(error_output(error), as_json="--json" in split_after_name(args, None)[0])


def run_wrapped(argv: Sequence[str], context: CliContext, kept: Callable[[int, bool], int]) -> int:
    """For a client wrapper, which has read the settings and worked out the budget."""
    try:
        context = context._replace(scope=scope_from_environment(""), on_completed=listener_for(context.settings, kept))
    except OffcutError as error:  # Its launch has ended, so nothing could be read again. Secrets are still masked.
        context.show(error_output(error), as_json=False)
        context = context._replace(budget=Budget().on(Channel(raw=True, raw_filtering="all")))
    return context.run("run", ["--", *argv], [])


def listener_for(settings: Settings, kept: Callable[[int, bool], int] | None) -> Callable[[CallCompleted], None] | None:
    """`kept` says how much of an output its reader's client would pass. It is `None` for a person."""
    listeners: list[Callable[[CallCompleted], None]] = []
    if os.environ.get(DEBUG_VARIABLE, "") not in ("", "0"):
        listeners.append(_start_logging())
    if kept and settings.keep_account:
        listeners.append(Accountant(kept))

    def tell_all(event: CallCompleted) -> None:
        for listener in listeners:
            listener(event)

    return tell_all if listeners else None


def _report_faults(reader: SettingsReader, caller: Caller, may_refuse: bool) -> None:
    if may_refuse and (fault := next((each for each in reader.faults if each.severity == "refuse"), None)):
        raise UsageError(f"{fault.text}; nothing was run")
    if WRAPPER_VARIABLE not in os.environ:  # Otherwise the wrapper has said it.
        caller.write_if_read(reader.warning(), "stderr")


def _is_verb(name: str) -> bool:
    return name in RESERVED_NAMES or name == "--version"


def _start_logging() -> Callable[[CallCompleted], None]:
    """Send the log to stderr, and give the listener that adds each call's end to it."""
    import logging

    logger, handler = logging.getLogger("offcut"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("offcut: %(levelname)s: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)

    def log(event: CallCompleted) -> None:
        references = [reference.id for reference in event.result.references]
        logger.debug(
            "%s ended with %d after %.3f s; stored %s",
            event.command,
            event.result.exit_code,
            event.duration,
            references,
        )

    return log
