"""`offcut setup`."""

from __future__ import annotations

from ...delivery import Output
from ...scopes import UsageError
from .._core.installation import MISSING_SDK, has_sdk
from . import claude, codex, gemini
from .client import Additions, SetupOptions
from .edits import real_path
from .reconcile import Reconciliation
from .settings import Settings

CLIENTS = {"claude": claude, "codex": codex, "gemini": gemini}


def set_up(name: str, options: SetupOptions, dry_run: bool = False) -> Output:
    if options.wrap and name != "codex":
        raise UsageError("setup: --wrap is for codex only")
    client = CLIENTS[name]
    if options.project and real_path(client.settings_path(options)) == real_path(client.settings_path(SetupOptions())):
        raise UsageError("setup: this folder's settings are the user's; leave out --project, or go to a project")
    settings = Settings(client.settings_path(options))
    traces = client.traces(options, settings)
    wanted = Additions() if options.remove else client.additions(options, settings)
    change = Reconciliation(name, settings, wanted, traces)
    warnings = [] if options.remove else list(client.obstacles(options))
    if not options.remove and client is not claude and not has_sdk():
        warnings.append(MISSING_SDK)
    if not dry_run:
        change.apply()
    lines = [edit.describe(dry_run) for edit in change.edits] or ["nothing to change"]
    if notes := [*wanted.notes, *change.notes, *(f"Warning: {warning}." for warning in warnings)]:
        lines += ["", *notes]
    return Output("".join(f"{line}\n" for line in lines))
