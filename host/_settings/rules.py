"""The rule that applies to a command, and the budget that follows from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from ..._base.shell_text import commands_in, script_in
from .._surroundings import PROJECT_FILE
from .settings import FILE_READS, MOST_TOKENS_FOR_A_PROJECT, NO_RULE, Rule, Settings
from .table import CLIENTS_LIMIT


def rule_for(settings: Settings, command: str | Sequence[str], standing: int | None = None) -> Rule:
    """`command` is shell text or an argv. `standing` is the budget that a set-up, a proxy or an adapter was given."""
    rule = _first_match(settings, command)
    if settings.users_own is None or rule == (users_rule := _first_match(settings.users_own, command)):
        return rule
    if users_rule.leave_alone:
        return rule
    general = min(filter(None, (None if rule == FILE_READS else standing, settings.users_own.max_tokens)), default=None)
    return _within(rule, users_rule.max_tokens or general or CLIENTS_LIMIT, users_rule)


def limiting_file(
    settings: Settings, command: str | Sequence[str], standing: int | None = None, *, only_for_a_view: bool = False
) -> str:
    """The name of the project's file, if it makes a difference to how this command's output is cut."""
    if settings.users_own is None:
        return ""
    rule, users_rule = rule_for(settings, command, standing), rule_for(settings.users_own, command)
    budget, users_budget = _budget(rule, settings, standing), _budget(users_rule, settings.users_own, standing)
    limits = budget != users_budget and (budget != CLIENTS_LIMIT or users_rule.leave_alone)
    chooses = (rule.view, rule.focus) != (users_rule.view, users_rule.focus)
    return PROJECT_FILE if chooses or (limits and not only_for_a_view) else ""


def _budget(rule: Rule, settings: Settings, standing: int | None) -> int | str | None:
    general = min(filter(None, (standing, settings.max_tokens)), default=None)
    return "none" if rule.leave_alone else rule.max_tokens or general


def _within(projects_rule: Rule, most: int | Literal["client"], users_rule: Rule) -> Rule:
    """With no larger a budget than `most`. If it has none, it must not hide that of the rule which it comes before."""
    wanted = projects_rule.max_tokens
    if isinstance(wanted, int):
        wanted = min(wanted, most if isinstance(most, int) else MOST_TOKENS_FOR_A_PROJECT)
    else:
        wanted = most if wanted or projects_rule.leave_alone else users_rule.max_tokens
    return projects_rule._replace(max_tokens=wanted, leave_alone=False)


def _first_match(settings: Settings, command: str | Sequence[str]) -> Rule:
    if not settings.rules:
        return NO_RULE
    wholes = [command if isinstance(command, str) else " ".join(command), script_in(command)]
    programs = [list(_spellings(words)) for words in commands_in(command)]
    for rule in settings.rules:
        is_lifting = rule.leave_alone or rule.max_tokens == CLIENTS_LIMIT
        if is_lifting and programs:  # Or a rule for `tail *` would lift the budget of `make | tail -n 900`.
            if all(_matches(rule, spellings) for spellings in programs):
                return rule
        elif any(_matches(rule, spellings) for spellings in (wholes, *programs)):
            return rule
    return NO_RULE


def with_only_the_style_of(rule: Rule, settings: Settings) -> Settings:
    """For a frontend that has chosen the rule and worked out the budget itself."""
    return settings._replace(max_tokens=None, rules=(Rule(("*",), view=rule.view, focus=rule.focus),), users_own=None)


def _spellings(words: list[str]) -> Iterator[str]:
    yield " ".join(words)
    yield " ".join([words[0].rpartition("/")[2], *words[1:]])


def _matches(rule: Rule, texts: Sequence[str]) -> bool:
    from fnmatch import fnmatchcase

    globs = [rule.match] if isinstance(rule.match, str) else rule.match
    # With the space, `make *` matches a bare `make` too.
    return any(fnmatchcase(text + space, glob) for glob in globs for text in texts for space in ("", " "))
