"""Who reads the command line's output, and so what it may hold and when it is written."""

from __future__ import annotations

import os
import shlex
import sys

from ...delivery import Budget, Progress
from ...delivery._budget import DEFAULT_TOKENS, MAX_TOKENS, Channel
from ...delivery._progress import SLOW_SECONDS, LiveProgress
from ...scopes import Caller, UsageError
from .._options import HostOptions
from .launcher import WRAPPER_VARIABLE

_SLOW_AT_A_TERMINAL_SECONDS = 0.1


def budget_for(options: HostOptions, default_tokens: int | None, caller: Caller) -> Budget:
    if options.raw and options.json:
        raise UsageError("--raw and --json exclude each other; choose one")
    framing = Channel()
    if options.json:
        framing = Channel.for_json()
    tokens = (default_tokens or DEFAULT_TOKENS) if options.max_tokens is None else options.max_tokens
    budget = Budget(tokens, framing=framing._replace(program=own_name(), assumed=options.max_tokens is None))
    pipe, *limits = os.environ.get(WRAPPER_VARIABLE, "").split() or [""]
    wrapped = len(limits) == 2 and all(limit.isdecimal() for limit in limits)
    to_the_model = wrapped and pipe == caller.stdout_identity
    if options.raw or (wrapped and not to_the_model and not options.json):
        return Budget(MAX_TOKENS, framing=budget.framing._replace(raw=True))
    if to_the_model:
        return Budget(min(budget.tokens, int(limits[0])), min(budget.bytes, int(limits[1])), framing=budget.framing)
    return budget


def progress_for(options: HostOptions, budget: Budget, caller: Caller) -> Progress:
    if budget.raw:
        return Progress(caller.write)
    if options.json:
        return Progress()
    delay = _SLOW_AT_A_TERMINAL_SECONDS if os.isatty(0) else SLOW_SECONDS
    return LiveProgress(caller.write_if_read, budget, caller.started + delay)


def own_name() -> str:
    """`offcut` if the reader's shell will find that, else the path that we were started by."""
    if any(os.access(os.path.join(folder, "offcut"), os.X_OK) for folder in os.get_exec_path()):
        return "offcut"
    program = sys.argv[0]
    return shlex.quote(os.path.abspath(program)) if os.path.basename(program) == "offcut" else "offcut"
