"""The entry point. It starts a plain run's child before anything heavy is imported.

Alone it does one thing: pass on output that ends soon, fits, and has nothing to mask. Any other child is handed, with
its output so far, to the ordinary `run`. Only leaves may be imported at the top of this file.
"""

from __future__ import annotations

import gc
import os
import sys

from ..._base.constants import DEFAULT_TOKENS, MIN_TOKENS
from ..._base.errors import Cancelled
from ...scopes._process.caller import Caller
from ...scopes._process.child import shell_argv
from ...scopes._process.spare_time import SpareTime
from .._surroundings import (
    DEBUG_VARIABLE,
    LAUNCH_VARIABLE,
    TOKEN_VARIABLE,
    WRAPPER_VARIABLE,
    has_settings,
    is_under_an_agent,
)
from .preload import preloading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from ...scopes._process.caller import EarlyChild
    from ...scopes._process.watch import ShellWatch
    from .._settings.settings import Settings

_SOON_SECONDS = 1.8
_SOON_AT_A_TERMINAL_SECONDS = 0.1


class Shortcut:
    """A command to start at once, and how much of its output can be passed on without a meter."""

    def __init__(
        self,
        command: list[str] | str,
        success_bytes: int,
        failure_bytes: int,
        *,
        merge: bool = False,
        pipe_variable: tuple[str, str] | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.command = command
        self.success_bytes = success_bytes
        self.failure_bytes = failure_bytes
        self.merge = merge
        self.pipe_variable = pipe_variable
        self.settings = settings
        """`None` if no file or variable has settings."""
        self.is_wrapped = pipe_variable is not None


def main(shim_of: str = "") -> NoReturn:
    """The `offcut` program. `shim_of` is the folder of the launch whose shim ran us, if one did."""
    collect_seldom()
    caller = Caller()
    args = sys.argv[1:]

    def ordinary(early: EarlyChild | None) -> int:
        from .main import run_command_line

        return run_command_line(args, caller, early, shim_of=shim_of)

    variables = (WRAPPER_VARIABLE, TOKEN_VARIABLE, LAUNCH_VARIABLE, DEBUG_VARIABLE)
    has_more_to_do = shim_of or any(name in os.environ for name in variables)
    run_and_exit(caller, None if has_more_to_do else _plain_run(args), ordinary)


def collect_seldom() -> None:
    """Imports make many objects and no garbage, and they are most of what a short call does."""
    gc.set_threshold(100_000)


def run_and_exit(caller: Caller, shortcut: Shortcut | None, ordinary: Callable[[EarlyChild | None], int]) -> NoReturn:
    """Take the shortcut if it leads all the way. Otherwise `ordinary` gets the child that it started, if any."""
    early, code = None, None
    caller.spare_time = SpareTime(preloading())
    try:
        if shortcut and (early := _start(caller, shortcut)):
            code = _status_if_short(early, shortcut)
        if early and code is not None:
            code = caller.deliver(early.output, code)
        else:
            code = ordinary(early)
            if early and not early.is_adopted:  # The call was refused, but its program is running.
                code = early.pass_everything(caller.write_if_read)
    except Cancelled:
        code = 128 + caller.received_signal
    except Exception as error:
        if early is None or early.is_adopted:
            raise
        code = _pass_everything(caller, early, error)
    caller.exit(code)


def _start(caller: Caller, shortcut: Shortcut) -> EarlyChild | None:
    command, variable = shortcut.command, shortcut.pipe_variable
    try:
        return caller.start_early(command, merge=shortcut.merge, pipe_variable=variable, watch=_watch_for(shortcut))
    except OSError:
        return None  # Nothing ran. The ordinary path tries again, and explains.


def _watch_for(shortcut: Shortcut) -> ShellWatch | None:
    """An exact argv gets none. If the grammar is missing or broken, the command must still run."""
    command = shortcut.command
    if not shortcut.is_wrapped and not isinstance(command, str):
        return None
    try:
        from ...scopes._process.watch import ShellWatch

        return ShellWatch.of(shell_argv(command) if isinstance(command, str) else command, os.environ)
    except Exception:
        return None


def _status_if_short(early: EarlyChild, shortcut: Shortcut) -> int | None:
    from .short_call import ShortCall  # Not at the top: here it loads while the child runs.

    call = ShortCall(shortcut.command, shortcut.settings, is_wrapped=shortcut.is_wrapped)
    seconds = _SOON_AT_A_TERMINAL_SECONDS if os.isatty(1) else _SOON_SECONDS
    code = early.wait_briefly(seconds, shortcut.success_bytes, shortcut.failure_bytes)
    made_by = early.child.watch.main_command if early.child.watch else ""
    return code if code is not None and call.admit(early.output, code, made_by) else None


def _plain_run(args: list[str]) -> Shortcut | None:
    """A shortcut, if this is a `run` with no option that could change how its program starts."""
    named, merge, tokens = False, False, None
    words = iter(args)
    for word in words:
        if word == "run" and not named:
            named = True
        elif word == "--max-tokens" and (value := next(words, "")).isascii() and value.isdigit() and len(value) < 7:
            tokens = int(value)
        elif named and word == "--merge":
            merge = True
        elif named and word in ("--", "-c") and (rest := list(words)) and (tokens is None or tokens >= MIN_TOKENS):
            if word == "-c":
                return _shortcut(rest[0], tokens, merge) if len(rest) == 1 else None
            return _shortcut(rest, tokens, merge) if rest[0] else None
        else:
            break
    return None


def _shortcut(command: list[str] | str, tokens: int | None, merge: bool) -> Shortcut | None:
    if _may_be_refused(command):
        return None
    settings = None
    if has_settings():
        from .._settings.current import current_settings
        from .._settings.rules import ruling_for

        settings, faults = current_settings()
        if faults:
            return None
        tokens = tokens or ruling_for(settings, command).tokens
    # No token is shorter than a byte, so as many bytes as the budget has tokens are sure to fit.
    most_bytes = tokens or DEFAULT_TOKENS
    return Shortcut(command, most_bytes, most_bytes, merge=merge, settings=settings)


def _may_be_refused(command: list[str] | str) -> bool:
    if "masked:" in str(command):
        return True
    if not is_under_an_agent():
        return False
    from .._agents import refusal_by_client_rules

    return bool(refusal_by_client_rules(command))


def _pass_everything(caller: Caller, early: EarlyChild, error: Exception) -> int:
    """The rest of Offcut is broken, but the command is running: its output and status must still arrive."""
    code = early.pass_everything(caller.write_if_read)
    message = f"offcut: output was not shortened ({type(error).__name__}: {error}); reinstall offcut\n"
    return caller.deliver([("stderr", os.fsencode(message))], code)
