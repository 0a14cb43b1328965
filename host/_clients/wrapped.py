"""Where the shell wrapper enters Python. Like the launcher, it imports only leaves until output is long or slow.

Installed wrappers outlive the version that wrote them, so both functions here must keep their signatures.
"""

from __future__ import annotations

import os
import sys

from ...delivery._secrets.signs import refusal_for_markers
from ...scopes._process.caller import Caller
from .._cli.launcher import Shortcut, collect_seldom, run_and_exit
from .._settings.masking import masks
from .._setup.limits import CLAUDE_BYTES, CLAUDE_FAILURE_CHARACTERS, CODEX_BYTES, EXCERPT_BYTES, claude_limit, kept_by
from .._surroundings import WRAPPER_VARIABLE
from .standing import StandingBudget
from .start import load_site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from ...scopes._process.caller import EarlyChild

_TICKET = 217
# As in `Budget`, which is no leaf.
_BYTES_PER_TOKEN, _LEAST_TOKENS, _LEAST_BYTES = 5, 100, 300


def make_main(offcut: str, client: str, max_tokens: int | None) -> Callable[[], NoReturn]:
    """The function that runs the command in `sys.argv`. If making it raises, the command has not run."""
    collect_seldom()
    argv, sys.argv = sys.argv[1:], [offcut]
    standing = StandingBudget(max_tokens, argv)
    success = claude_limit(os.environ) if client == "claude" else CODEX_BYTES
    tokens = standing.max_tokens or max(success, _LEAST_TOKENS)
    success = min(max(success - len(standing.warning), 1), tokens * _BYTES_PER_TOKEN)
    failure = min(success, CLAUDE_FAILURE_CHARACTERS - len(standing.warning)) if client == "claude" else success
    excerpt = max(failure if standing.is_set_by_a_rule else min(failure, EXCERPT_BYTES), _LEAST_BYTES)
    caller = Caller(stands_in_for_child=True)
    caller.write_if_read(standing.warning, "stderr")
    ceiling = (WRAPPER_VARIABLE, f"{tokens} {excerpt}")
    shortcut = Shortcut(
        argv, min(tokens, success), min(tokens, failure), pipe_variable=ceiling, settings=standing.settings
    )

    def ordinary(early: EarlyChild | None) -> int:
        load_site()
        from ...delivery._values.budget import Budget
        from ...delivery._values.channel import Channel
        from ...scopes._retained import Retained
        from .._cli.main import run_wrapped
        from .._core.installation import own_name
        from .._settings.settings import Settings
        from .._shell.call import Shell

        channel = Channel(
            program=own_name(),
            success_bytes=success,
            failure_bytes=failure,
            keeps_successes=client == "claude",
            limited_by=standing.limited_by,
        )
        if standing.leaves_alone:
            channel = Channel(program=own_name(), raw=True, filters_raw=True)
        budget = Budget(tokens, excerpt).on(channel)
        shell = Shell(caller, Retained.user(), early, budget, settings=standing.settings or Settings())
        return run_wrapped(argv, shell, lambda size, failed: kept_by(client, size, failed))

    is_refused = masks(standing.settings, for_a_model=True) and refusal_for_markers(argv)  # The ordinary path says why.
    return lambda: run_and_exit(caller, None if is_refused else shortcut, ordinary)


def main(offcut: str, tokens: int, excerpt_bytes: int, success_bytes: int, failure_bytes: int) -> NoReturn:
    """For the wrappers of version 0.1.0. They run the command themselves unless we take their ticket."""
    client, default = ("codex", CODEX_BYTES) if sys.argv[2] == "--norc" else ("claude", CLAUDE_BYTES)
    run = make_main(offcut, client, None if tokens == default else tokens)
    os.read(_TICKET, 16)
    os.close(_TICKET)
    run()
