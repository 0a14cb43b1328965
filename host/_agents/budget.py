"""The budget of a wrapper or a hook for one command. A leaf, unless there are settings."""

from __future__ import annotations

from .._surroundings import has_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._settings.settings import Rule, Settings


class CallBudget:
    """A rule in the settings prevails. Without one, the tighter of set-up's budget and the settings' does."""

    def __init__(self, max_tokens: int | None, command: str | Sequence[str]) -> None:
        self.max_tokens = max_tokens
        """`None` for the client's own limit."""
        self.is_set_by_a_rule = False
        """Then `max_tokens` holds for a wrapper's excerpt too, even above its usual size."""
        self.rule: Rule | None = None
        self.settings: Settings | None = None
        """What is left for the host to apply; `None` if there are no settings."""
        self.warning = b""
        self.limited_by = ""
        """The project's file, if it has a say in how the output is cut."""
        self._standing = max_tokens
        self._script = ""
        self._owners: Settings | None = None
        if has_settings():
            self._read_settings(command)

    @property
    def leaves_alone(self) -> bool:
        return bool(self.rule and self.rule.leave_alone)

    @property
    def has_rules(self) -> bool:
        return bool(self._owners and self._owners.rules)

    def of_part(self, command: str) -> CallBudget:
        """The budget of one command of the chain."""
        import copy

        part = copy.copy(self)
        part._apply_rules(command)  # noqa: SLF001
        return part

    def _read_settings(self, command: str | Sequence[str]) -> None:
        from ..._base.shell_text import script_in
        from .._settings.current import current_settings, warning_of

        self._owners, faults = current_settings()
        self._script, self.warning = script_in(command), warning_of(faults)
        self._apply_rules(self._script)

    def _apply_rules(self, command: str) -> None:
        from .._settings.rules import ruling_for, with_only_the_style_of

        assert self._owners is not None
        ruling = ruling_for(self._owners, command, self._standing, within=self._script)
        self.max_tokens, self.limited_by, self.rule = ruling.tokens, ruling.limited_by, ruling.rule
        self.is_set_by_a_rule = isinstance(ruling.rule.max_tokens, int)
        self.settings = with_only_the_style_of(ruling.rule, self._owners)
