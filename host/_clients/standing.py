"""The budget of a wrapper or a hook for one command. A leaf, unless there are settings."""

from __future__ import annotations

import os

from .._surroundings import has_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._settings.settings import Settings


class StandingBudget:
    """A rule prevails. Without one, the tighter of set-up's budget and the settings' does."""

    def __init__(self, max_tokens: int | None, command: str | Sequence[str]) -> None:
        self.max_tokens = max_tokens
        """`None` for the client's own limit."""
        self.is_set_by_a_rule = False
        """Then `max_tokens` holds for a wrapper's excerpt too, even above its usual size."""
        self.leaves_alone = False
        self.settings: Settings | None = None
        """What is left for the host to apply; `None` if there are no settings."""
        self.warning = b""
        self.limited_by = ""
        """The project's file, if it has a say in how the output is cut."""
        if has_settings():
            self._apply_settings(command)

    def _apply_settings(self, command: str | Sequence[str]) -> None:
        from ..._base.shell_text import script_in
        from .._settings.rules import limiting_file, rule_for, with_only_the_style_of
        from .._settings.settings import SettingsReader, settings_of

        reader = SettingsReader(os.curdir, os.environ)
        settings = settings_of(reader)
        rule = rule_for(settings, script_in(command), self.max_tokens)
        self.limited_by = limiting_file(settings, script_in(command), self.max_tokens)
        self.settings, self.warning = with_only_the_style_of(rule, settings), reader.warning()
        self.leaves_alone = rule.leave_alone
        if isinstance(rule.max_tokens, int):
            self.max_tokens, self.is_set_by_a_rule = rule.max_tokens, True
        elif rule.max_tokens or rule.leave_alone:
            self.max_tokens = None
        else:
            self.max_tokens = min(filter(None, (self.max_tokens, settings.max_tokens)), default=None)
