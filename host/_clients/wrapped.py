"""Where the shell wrapper enters Python. Like the launcher, it imports only leaves until output is long or slow.

Installed wrappers outlive the version that wrote them, so `make_main` must keep its signature.
"""

from __future__ import annotations

import sys

from ..._base.constants import BYTES_PER_TOKEN, MIN_BYTES, MIN_TOKENS
from ...delivery._secrets.signs import refusal_for_markers
from ...scopes._process.caller import Caller
from .._agents import EXCERPT_BYTES, facts_of, load_site
from .._agents.budget import CallBudget
from .._cli.launcher import Shortcut, collect_seldom, run_and_exit
from .._settings.masking import masks
from .._surroundings import WRAPPER_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from ...scopes._process.caller import EarlyChild


def make_main(offcut: str, client: str, max_tokens: int | None) -> Callable[[], NoReturn]:
    """The function that runs the command in `sys.argv`. If making it raises, the command has not run."""
    collect_seldom()
    argv, sys.argv = sys.argv[1:], [offcut]
    call = CallBudget(max_tokens, argv)
    facts = facts_of(client)
    success = facts.limit()
    tokens = call.max_tokens or max(success, MIN_TOKENS)
    success = min(max(success - len(call.warning), 1), tokens * BYTES_PER_TOKEN)
    failure = min(success, facts.failure_limit - len(call.warning))
    excerpt = max(failure if call.is_set_by_a_rule else min(failure, EXCERPT_BYTES), MIN_BYTES)
    caller = Caller(stands_in_for_child=True)
    caller.write_if_read(call.warning, "stderr")
    ceiling = (WRAPPER_VARIABLE, f"{tokens} {excerpt}")
    shortcut = Shortcut(argv, min(tokens, success), min(tokens, failure), pipe_variable=ceiling, settings=call.settings)

    def ordinary(early: EarlyChild | None) -> int:
        load_site()
        from ...delivery._values.budget import Budget
        from ...delivery._values.channel import Channel, ClientLimits
        from ...delivery._values.follow_up import Speller
        from ...scopes._retained import Retained
        from .._cli.main import run_wrapped
        from .._core.installation import own_name
        from .._settings.settings import Settings
        from .._shell.call import CliContext

        channel = Channel(speller=Speller(own_name()))
        if call.leaves_alone:
            channel = channel._replace(raw=True, raw_filtering="all")
        else:
            limits = ClientLimits(success_bytes=success, failure_bytes=failure, keeps_successes=facts.keeps_successes)
            channel = channel._replace(client=limits)
        budget = Budget(tokens, excerpt, limited_by=call.limited_by).on(channel)
        context = CliContext(caller, Retained.user(), early, budget, settings=call.settings or Settings())
        return run_wrapped(argv, context, facts.kept)

    is_refused = masks(call.settings, for_a_model=True) and refusal_for_markers(argv)  # The ordinary path says why.
    return lambda: run_and_exit(caller, None if is_refused else shortcut, ordinary)
