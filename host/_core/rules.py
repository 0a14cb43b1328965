"""What an owner's rule means for a budget and for a style."""

from __future__ import annotations

from typing import Any

from ...delivery import Budget, Style
from .._settings.checks import CLIENTS_LIMIT, ENDS
from .._settings.settings import Rule

_NO_LIMIT = Budget(1_000_000)
_WHAT_EVERY_CLIENT_PASSES = Budget(30_000, 30_000)


def budget_under(rule: Rule, max_tokens: int | None, is_a_program: bool = True) -> Budget | None:
    """`None` if neither says anything. A client's limit means nothing for a command of ours, such as `offcut cat`."""
    if rule.leave_alone:
        return _NO_LIMIT
    if rule.max_tokens == CLIENTS_LIMIT and is_a_program:
        return _WHAT_EVERY_CLIENT_PASSES
    tokens = rule.max_tokens if isinstance(rule.max_tokens, int) else max_tokens
    return Budget(tokens) if tokens else None


def style_under(rule: Rule, style: Style) -> Style:
    view: Any = rule.view
    if view:
        style = style._replace(view=view) if view in ENDS else style._replace(kind=view)
    if rule.focus:
        from ...delivery import Pattern  # Not at the top: other calls would pay for it.

        style = style._replace(focus=Pattern(rule.focus))
    return style
