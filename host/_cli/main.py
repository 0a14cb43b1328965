"""The command line, once the launcher has stepped aside."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from ...catalog import RESERVED_NAMES
from ...delivery import Budget
from ...scopes import Caller, EarlyChild, OffcutError, Retained
from .._core.events import CallCompleted
from .._core.installation import installed
from .._core.messages import error_output
from .._core.options import split_after_name, split_before_name
from .._shell.call import Shell
from .._variables import DEBUG_VARIABLE
from .identity import scope_from_environment


def run_command_line(
    args: Sequence[str], caller: Caller, early: EarlyChild | None, *, budget: Budget | None = None, shim_of: str = ""
) -> int:
    """`budget` is a client wrapper's. `shim_of` is the folder of the launch whose shim ran us."""
    on_completed = _start_logging() if os.environ.get(DEBUG_VARIABLE, "") not in ("", "0") else None
    shell = Shell(caller, Retained.user(), early, budget, bool(shim_of), on_completed)
    host_words, words = split_before_name(args)
    try:
        shell = shell._replace(scope=scope_from_environment(shim_of))
        if words and not _is_verb(words[0]):
            return shell.run(words[0], words[1:], host_words)
        from .verbs import run_verb

        return run_verb(words, host_words, shell)
    except OffcutError as error:
        return shell.show(error_output(error), as_json="--json" in split_after_name(args, None)[0])


def _is_verb(name: str) -> bool:
    if name in ("completion", "proxy"):  # Not reserved, so a module's command of that name comes first.
        return all(command.spec.name != name for module in installed().modules for command in module.commands)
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
