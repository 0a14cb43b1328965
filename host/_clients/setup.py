"""`offcut setup`."""

from __future__ import annotations

from collections.abc import Sequence

from ...commands._arguments import Parser
from ...delivery import Budget, Output
from .._mcp.command import MISSING_SDK, has_sdk
from . import claude, codex, gemini
from .client import Additions, Wish
from .edits import real_path
from .reconcile import Reconciliation
from .settings import Settings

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
    client = CLIENTS[options.client]
    if wish.project and real_path(client.settings_path(wish)) == real_path(client.settings_path(Wish())):
        parser.error("this folder's settings are the user's; leave out --project, or go to a project")
    settings = Settings(client.settings_path(wish))
    traces = client.traces(wish, settings)
    wanted = Additions() if wish.remove else client.additions(wish, settings)
    change = Reconciliation(options.client, settings, wanted, traces)
    warnings = [] if wish.remove else list(client.obstacles(wish))
    if not wish.remove and client is not claude and not has_sdk():
        warnings.append(MISSING_SDK)
    if not options.dry_run:
        change.apply()
    lines = [edit.describe(options.dry_run) for edit in change.edits] or ["nothing to change"]
    if notes := [*wanted.notes, *change.notes, *(f"Warning: {warning}." for warning in warnings)]:
        lines += ["", *notes]
    return Output("".join(f"{line}\n" for line in lines))
