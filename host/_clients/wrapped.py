"""Where the shell wrapper enters Python. Like the launcher, it imports only leaves until output is long or slow."""

from __future__ import annotations

import os
import sys

from ...scopes._process.caller import Caller
from .._cli.launcher import WRAPPER_VARIABLE, finish, start_early

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_TICKET = 217


def main(offcut: str, tokens: int, excerpt_bytes: int, success_bytes: int, failure_bytes: int) -> NoReturn:
    """Installed wrappers call this, so its signature must keep working for them."""
    caller = Caller()
    argv, sys.argv = sys.argv[1:], [offcut]

    def quick() -> int | None:
        os.read(_TICKET, 16)  # From here on the wrapper leaves running the command to us.
        os.close(_TICKET)
        ceiling = (WRAPPER_VARIABLE, f"{tokens} {excerpt_bytes}")
        return start_early(caller, argv, min(tokens, success_bytes), min(tokens, failure_bytes), pipe_variable=ceiling)

    def ordinary() -> int:
        if sys.flags.no_site:
            import site

            site.main()
        from ...delivery._budget import Budget, Framing
        from .._cli.main import run_command_line
        from .._cli.reader import own_name

        framing = Framing(program=own_name(), success_bytes=success_bytes, failure_bytes=failure_bytes)
        return run_command_line(["run", "--", *argv], caller, budget=Budget(tokens, excerpt_bytes, framing=framing))

    finish(caller, quick, ordinary)
