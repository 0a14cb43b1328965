"""Where the shell wrapper enters Python. Like the launcher, it imports only leaves until output is long or slow.

Installed wrappers outlive the version that wrote them, so both functions here must keep their signatures.
"""

from __future__ import annotations

import os
import sys

from ...scopes import Caller
from .._cli.launcher import Shortcut, run_and_exit
from .._setup.limits import CLAUDE_BYTES, CLAUDE_FAILURE_CHARACTERS, CODEX_BYTES, EXCERPT_BYTES, claude_limit
from .._variables import WRAPPER_VARIABLE
from .start import load_site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from ...scopes import EarlyChild

_TICKET = 217
# As in `Budget`, which is no leaf.
_BYTES_PER_TOKEN, _LEAST_TOKENS, _LEAST_BYTES = 5, 100, 300


def make_main(offcut: str, client: str, max_tokens: int | None) -> Callable[[], NoReturn]:
    """The function that runs the command in `sys.argv`. If making it raises, the command has not run."""
    success = claude_limit(os.environ) if client == "claude" else CODEX_BYTES
    tokens = max_tokens or max(success, _LEAST_TOKENS)
    success = min(success, tokens * _BYTES_PER_TOKEN)
    failure = min(success, CLAUDE_FAILURE_CHARACTERS) if client == "claude" else success
    excerpt = max(min(failure, EXCERPT_BYTES), _LEAST_BYTES)
    caller = Caller(stands_in_for_child=True)
    argv, sys.argv = sys.argv[1:], [offcut]
    ceiling = (WRAPPER_VARIABLE, f"{tokens} {excerpt}")
    shortcut = Shortcut(argv, min(tokens, success), min(tokens, failure), pipe_variable=ceiling)

    def ordinary(early: EarlyChild | None) -> int:
        load_site()
        from ...delivery import Budget, Channel
        from .._cli.main import run_command_line
        from .._core.installation import own_name

        channel = Channel(
            program=own_name(), success_bytes=success, failure_bytes=failure, keeps_successes=client == "claude"
        )
        return run_command_line(["run", "--", *argv], caller, early, budget=Budget(tokens, excerpt).on(channel))

    return lambda: run_and_exit(caller, shortcut, ordinary)


def main(offcut: str, tokens: int, excerpt_bytes: int, success_bytes: int, failure_bytes: int) -> NoReturn:
    """For the wrappers of version 0.1.0. They run the command themselves unless we take their ticket."""
    client, default = ("codex", CODEX_BYTES) if sys.argv[2] == "--norc" else ("claude", CLAUDE_BYTES)
    run = make_main(offcut, client, None if tokens == default else tokens)
    os.read(_TICKET, 16)
    os.close(_TICKET)
    run()
