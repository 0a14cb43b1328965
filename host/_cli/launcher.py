"""The entry point. It starts a plain run's child before anything heavy is imported.

Alone it does one thing: pass on output that ends soon and fits. Any other child is handed, with its output
so far, to the ordinary `run`. Only leaves may be imported at the top of this file.
"""

from __future__ import annotations

import gc
import os
import sys
import time

from ...scopes._errors import Cancelled
from ...scopes._process.caller import Caller
from ...scopes._process.child import Child, shell_argv, shell_status, write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from ...scopes._process.child import Stream

WRAPPER_VARIABLE = "OFFCUT_WRAPPER"
TOKEN_VARIABLE = "OFFCUT_TOKEN"
LAUNCH_VARIABLE = "OFFCUT_LAUNCH"

_DEFAULT_TOKENS = 2000
_SOON_SECONDS = 1.8
_SOON_AT_A_TERMINAL_SECONDS = 0.1
_STEP_SECONDS = 0.02


def main(shim_of: str = "") -> NoReturn:
    caller = Caller()
    args = sys.argv[1:]

    def ordinary() -> int:
        from .main import run_command_line

        return run_command_line(args, caller, shim_of=shim_of)

    plain = _plain_run(args)
    if (
        plain
        and not shim_of
        and not any(name in os.environ for name in (WRAPPER_VARIABLE, TOKEN_VARIABLE, LAUNCH_VARIABLE))
    ):
        argv, merge, tokens = plain
        # No token is shorter than a byte, so this much fits without a meter.
        finish(caller, lambda: start_early(caller, argv, tokens, tokens, merge), ordinary)
    finish(caller, lambda: None, ordinary)


def finish(caller: Caller, quick: Callable[[], int | None], ordinary: Callable[[], int]) -> NoReturn:
    try:
        code = quick()
        if code is None:
            gc.set_threshold(100_000)  # The imports that follow make many objects and no garbage.
            code = ordinary()
    except Cancelled:
        code = 128 + caller.received
    except Exception as error:
        if caller.child is None or caller.early is None:
            raise
        code = _pass_everything(caller, caller.child, error)
    caller.exit(code)


def _plain_run(args: list[str]) -> tuple[list[str], bool, int] | None:
    """The argv, `--merge` and the budget, if this is a `run` with no option that could change how it starts."""
    named, merge, tokens = False, False, _DEFAULT_TOKENS
    words = iter(args)
    for word in words:
        if word == "run" and not named:
            named = True
        elif word == "--max-tokens" and (value := next(words, "")).isascii() and value.isdigit() and len(value) < 7:
            tokens = int(value)
        elif named and word == "--merge":
            merge = True
        elif named and word in ("--", "-c") and (rest := list(words)) and tokens >= 100:
            if word == "-c":
                return (shell_argv(rest[0]), merge, tokens) if len(rest) == 1 else None
            return (rest, merge, tokens) if rest[0] else None
        else:
            break
    return None


def start_early(
    caller: Caller,
    argv: list[str],
    success_bytes: int,
    failure_bytes: int,
    merge: bool = False,
    pipe_variable: tuple[str, str] | None = None,
) -> int | None:
    """Start the child. If it ends soon with no more output than these limits, pass that on and give its status."""
    try:
        child = caller.start_early(argv, merge=merge, pipe_variable=pipe_variable)
    except OSError:
        return None  # Nothing ran. The ordinary path tries again, and explains.
    early = caller.early if caller.early is not None else []
    until = child.started + (_SOON_AT_A_TERMINAL_SECONDS if os.isatty(0) else _SOON_SECONDS)
    size = 0
    while (child.status is None or child.pipes) and size <= success_bytes and time.monotonic() < until:
        chunks = child.read(_STEP_SECONDS, reader=1)
        early += chunks
        size += sum(len(data) for _, data in chunks)
        if child.status is not None:
            until = min(until, time.monotonic() + _STEP_SECONDS)
    if child.status is None or child.pipes or size > (failure_bytes if child.status else success_bytes):
        return None
    return deliver(early, shell_status(child.status))


def deliver(chunks: list[tuple[Stream, bytes]], code: int) -> int:
    """Write out a result and give the status to end with. A reader that has gone is no failure of ours."""
    for stream, data in chunks:
        try:
            write_all(1 if stream == "stdout" else 2, data)
        except (BrokenPipeError, ConnectionResetError):
            continue
        except OSError as error:
            code = code or 1
            if stream == "stdout":
                deliver([("stderr", f"offcut: cannot write to stdout: {error.strerror}\n".encode())], code)
    return code


def _pass_everything(caller: Caller, child: Child, error: Exception) -> int:
    """The rest of Offcut is broken, but the command is running: its output and status must still arrive."""
    deliver(caller.early or [], 0)
    while (chunks := child.read(_STEP_SECONDS, reader=1)) or child.status is None:
        deliver(chunks, 0)
    deliver(child.read(_STEP_SECONDS), 0)
    message = f"offcut: output was not shortened ({type(error).__name__}: {error}); reinstall offcut\n"
    return deliver([("stderr", os.fsencode(message))], shell_status(child.status))
