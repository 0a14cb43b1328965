"""`offcut setup`."""

from __future__ import annotations

from collections.abc import Sequence

from ...commands._arguments import Parser
from ...delivery import Budget, Output
from .._mcp.command import MISSING_SDK, has_sdk
from . import claude, codex, gemini
from .client import Wish

CLIENTS = {"claude": claude, "codex": codex, "gemini": gemini}


def set_up(args: Sequence[str], max_tokens: int | None) -> Output:
    parser = Parser("setup")
    parser.add_argument("client", choices=CLIENTS)
    for flag in ("--project", "--dry-run", "--remove", "--wrap"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse(args)
    if options.wrap and options.client != "codex":
        parser.error("--wrap is for codex only")
    wish = Wish(
        options.project, options.remove, options.wrap, None if max_tokens is None else Budget(max_tokens).tokens
    )
    edits, notes = CLIENTS[options.client].plan(wish)
    edits = [edit for edit in edits if edit.after != edit.before]
    # Settings must never name a script that is not there.
    edits.sort(key=lambda edit: 1 if not edit.is_ours else 0 if edit.after else 2)
    if not options.dry_run:
        for edit in edits:
            edit.apply()
    lines = [edit.describe(options.dry_run) for edit in edits] or ["nothing to change"]
    if not wish.remove:
        lines += ["", *notes, *[f"Warning: {MISSING_SDK}."] * (options.client != "claude" and not has_sdk())]
    return Output("".join(f"{line}\n" for line in lines))
