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

    from ...delivery._values.budget import Budget
    from ...delivery._values.channel import Channel
    from ...scopes._process.caller import EarlyChild
    from .._agents import ClientFacts


def make_main(
    offcut: str, client: str, max_tokens: int | None, exact_successes: bool = False
) -> Callable[[], NoReturn]:
    """The function that runs the command in `sys.argv`. If making it raises, the command has not run.

    With `exact_successes`, a successful command's output is only masked, whatever its length.
    """
    collect_seldom()
    argv, sys.argv = sys.argv[1:], [offcut]
    call = CallBudget(max_tokens, argv)
    facts = facts_of(client)
    sizes = _Sizes(call, facts, limit := facts.limit(), exact_successes)
    caller = Caller(stands_in_for_child=True)
    caller.write_if_read(call.warning, "stderr")
    shortcut = Shortcut(
        argv,
        min(sizes.tokens, sizes.success),
        min(sizes.tokens, sizes.failure),
        pipe_variable=(WRAPPER_VARIABLE, f"{sizes.tokens} {sizes.excerpt}"),
        settings=call.settings,
    )

    def ordinary(early: EarlyChild | None) -> int:
        load_site()
        import functools

        from ...delivery._values.channel import Channel
        from ...delivery._values.follow_up import Speller
        from ...delivery._views.style import Style
        from ...scopes._retained import Retained
        from .._cli.main import run_wrapped
        from .._core.installation import own_name
        from .._core.prepare import style_under
        from .._settings.settings import NO_RULE, Settings
        from .._shell.call import CliContext

        channel = Channel(speller=Speller(own_name()))

        @functools.cache
        def rule_for(command: str) -> tuple[Budget, Style]:
            part = call.of_part(command)
            return _Sizes(part, facts, limit, exact_successes).budget_on(channel), style_under(
                part.rule or NO_RULE, Style()
            )

        budget = sizes.budget_on(channel)
        if call.leaves_alone:
            budget = budget.on(channel._replace(raw=True, raw_filtering="all"))
        settings = call.settings or Settings()
        if not call.has_rules:
            settings = settings._replace(rules=())
        context = CliContext(caller, Retained.user(), early, budget, settings=settings, rule_for=rule_for)
        return run_wrapped(argv, context, facts.kept)

    is_refused = masks(call.settings, for_a_model=True) and refusal_for_markers(argv)  # The ordinary path says why.
    return lambda: run_and_exit(caller, None if is_refused else shortcut, ordinary)


class _Sizes:
    """The most tokens of an answer, and its most bytes: of a success, of a failure, and of an excerpt."""

    def __init__(self, call: CallBudget, facts: ClientFacts, clients_limit: int, exact_successes: bool) -> None:
        self.tokens = call.max_tokens or max(clients_limit, MIN_TOKENS)
        self.success = min(max(clients_limit - len(call.warning), 1), self.tokens * BYTES_PER_TOKEN)
        self.failure = min(self.success, facts.failure_limit - len(call.warning))
        self.excerpt = max(self.failure if call.is_set_by_a_rule else min(self.failure, EXCERPT_BYTES), MIN_BYTES)
        self._limited_by, self._keeps_successes = call.limited_by, facts.keeps_successes
        self._exact_successes = exact_successes

    def budget_on(self, channel: Channel) -> Budget:
        from ...delivery._values.budget import Budget
        from ...delivery._values.channel import ClientLimits

        client = ClientLimits(
            success_bytes=self.success,
            failure_bytes=self.failure,
            keeps_successes=self._keeps_successes,
            parses_successes=self._exact_successes,
        )
        return Budget(self.tokens, self.excerpt, limited_by=self._limited_by).on(channel._replace(client=client))
