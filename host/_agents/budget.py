"""The budget of a wrapper or a hook for one command. A leaf, unless there are settings."""

from __future__ import annotations

import os

from .._surroundings import has_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._settings.settings import Settings


class CallBudget:
    """A rule in the settings prevails. Without one, the tighter of set-up's budget and the settings' does."""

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
        from .._settings.rules import ruling_for, with_only_the_style_of
        from .._settings.settings import SettingsReader, settings_of

        reader = SettingsReader(os.curdir, os.environ)
        settings = settings_of(reader)
        ruling = ruling_for(settings, script_in(command), self.max_tokens)
        self.max_tokens, self.limited_by = ruling.tokens, ruling.limited_by
        self.is_set_by_a_rule = isinstance(ruling.rule.max_tokens, int)
        self.leaves_alone = ruling.rule.leave_alone
        self.settings, self.warning = with_only_the_style_of(ruling.rule, settings), reader.warning()
