"""The command line's ordinary path, for all that the launcher does not answer alone."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._base.errors import OffcutError, UsageError
from ...catalog._catalog import RESERVED_NAMES
from ...delivery._values.budget import Budget
from ...delivery._values.channel import Channel
from ...scopes._process.caller import Caller, EarlyChild
from ...scopes._retained import Retained
from .._account.keeping import Kept, listener_for
from .._agents import ClientFacts, facts_above, kept_by_client, refusal_by_client_rules
from .._core.options import error_output, split_after_name, split_before_name
from .._core.stores import scope_from_environment
from .._settings.current import current_settings, warning_of
from .._shell.call import CliContext
from .._surroundings import WRAPPER_VARIABLE, is_watched

if TYPE_CHECKING:
    from .._settings.reader import SettingsFault

_TOOL_RESULT_BYTES = 40_000
"""The lowest of the clients' limits on an MCP result."""


def run_command_line(args: Sequence[str], caller: Caller, early: EarlyChild | None, *, shim_of: str = "") -> int:
    """`shim_of` is the folder of the launch whose shim ran us."""
    settings, faults = current_settings()
    context = CliContext(caller, Retained.user(), early, is_shim=bool(shim_of), settings=settings)
    host_words, words = split_before_name(args)
    try:
        context = context._replace(
            scope=scope_from_environment(shim_of), remembered_bytes=facts_above().remembered_bytes
        )
        if words and not _is_verb(words[0]):
            _report_faults(faults, caller, may_refuse=WRAPPER_VARIABLE not in os.environ)
            listener = listener_for(context.settings, None if is_watched() else kept_by_client)
            rules = None if early else refusal_by_client_rules  # The launcher asks them before it starts a child.
            context = context._replace(on_completed=listener, client_rules=rules)
            return context.run(words[0], words[1:], host_words)
        from .verbs import run_verb

        if words and words[0] in ("mcp", "proxy"):  # A client would only say that its server has failed.
            _report_faults(faults, caller, may_refuse=False)
            context = context._replace(on_completed=listener_for(context.settings, _kept_of_a_tool_result))
        return run_verb(words, host_words, context)
    except OffcutError as error:
        return context.show(error_output(error), as_json="--json" in split_after_name(args, None)[0])


def run_wrapped(argv: Sequence[str], context: CliContext, kept: Kept) -> int:
    """For a client wrapper, which has read the settings and worked out the budget."""
    try:
        context = context._replace(scope=scope_from_environment(""), on_completed=listener_for(context.settings, kept))
    except OffcutError as error:  # Its launch has ended, so nothing could be read again. Secrets are still masked.
        context.show(error_output(error), as_json=False)
        context = context._replace(budget=Budget().on(Channel(raw=True, raw_filtering="all")))
    return context.run("run", ["--", *argv], [])


def _kept_of_a_tool_result(size: int, failed: bool) -> list[range]:
    return ClientFacts().ends(size, _TOOL_RESULT_BYTES)


def _report_faults(faults: Sequence[SettingsFault], caller: Caller, may_refuse: bool) -> None:
    if may_refuse and (fault := next((each for each in faults if each.severity == "refuse"), None)):
        raise UsageError(f"{fault.text}; nothing was run")
    if WRAPPER_VARIABLE not in os.environ:  # Otherwise the wrapper has said it.
        caller.write_if_read(warning_of(faults), "stderr")


def _is_verb(name: str) -> bool:
    return name in RESERVED_NAMES or name == "--version"
