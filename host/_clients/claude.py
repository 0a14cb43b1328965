"""Claude Code: a shell prefix, which leaves its permission rules looking at the model's own command."""

from __future__ import annotations

import os
from pathlib import Path

from .client import SCRIPTS, Installed, Outcome, Wish
from .edits import edit, parse_file, script
from .json_text import lookup, with_member, without_member
from .scripts import ClientLimits, template, wrapper

_PREFIX = "CLAUDE_CODE_SHELL_PREFIX"
_LIMITS = ClientLimits(success=30_000, failure=11_000)


def _settings(wish: Wish) -> Path:
    # The prefix is a path of this machine, so a project's goes in the file that is not committed.
    return wish.folder(".claude", "CLAUDE_CONFIG_DIR") / ("settings.local.json" if wish.project else "settings.json")


def _prefix(text: str) -> str:
    return str(lookup(text, "env", _PREFIX) or "")


def _is_ours(prefix: str) -> bool:
    return f"/{SCRIPTS}/" in prefix


def plan(wish: Wish) -> Outcome:
    shell = Path.home() / wish.scripts("claude") / "shell"

    def change(text: str) -> str:
        if wish.remove:
            return without_member(text, "env", _PREFIX) if _is_ours(_prefix(text)) else text
        return with_member(text, "env", _PREFIX, str(shell))

    if not wish.remove:
        _refuse_another_prefix(wish)
    text = "" if wish.remove else wrapper(_LIMITS, wish.max_tokens, template("choose_claude.sh"))
    notes = [
        "Start Claude Code again to use it. Your permission rules are unchanged;",
        "to spare yourself a prompt for each page, allow `Bash(offcut read:*)`, but never `offcut run`.",
        *["Keep .claude/settings.local.json out of version control."] * wish.project,
    ]
    return Outcome([script(shell, text, "the shell wrapper"), edit(_settings(wish), change, f"env.{_PREFIX}")], notes)


def _refuse_another_prefix(wish: Wish) -> None:
    """Ours would replace one that is set here, or at a level that this one overrides."""

    def check(text: str) -> str:
        if (prefix := _prefix(text) or os.environ.get(_PREFIX, "")) and not _is_ours(prefix):
            source = "" if _prefix(text) else " in the environment"
            raise ValueError(f"{_PREFIX} is already {prefix!r}{source}, and there can be only one")
        return text

    overridden = [_settings(wish).with_name("settings.json"), _settings(Wish())] if wish.project else []
    for path in [_settings(wish), *overridden]:
        parse_file(path, check)


def installed(wish: Wish) -> Installed | None:
    prefix = parse_file(_settings(wish), _prefix)
    return Installed([prefix], {"AI_AGENT": "doctor_agent"}, "", None) if _is_ours(prefix) else None
