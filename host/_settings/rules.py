"""From the owner's settings to the budget and the view of one command. The rules:

1. The first rule that matches applies. One that lifts the budget must match every program that may print much. A
   program that prints nothing has no say, and once it is known what each has printed, each has its own rule.
2. A rule's budget prevails over the standing one of a set-up, a proxy or an adapter, and over the settings' own.
3. A project's file can tighten the user's budget and choose a view, but lift nothing.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..._base.constants import CLIENTS_LIMIT, MOST_TOKENS_FOR_A_PROJECT
from ..._base.quick_typing import NamedTuple
from ..._base.shell_programs import file_shown_by_git, is_brief, is_quiet
from ..._base.shell_text import commands_in, script_in
from .._surroundings import PROJECT_FILE
from .settings import FILE_READS, NO_RULE, Rule, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal


class Ruling(NamedTuple):
    """What the settings mean for one command."""

    rule: Rule
    budget: int | Literal["client", "unlimited"] | None
    """In tokens, or whatever the agent's client would pass. It is `None` if nobody has chosen one."""
    view_chosen_by: str = ""
    """The project's file, if it has changed the view."""
    limited_by: str = ""
    """The project's file, if it has changed the view or tightened the budget."""

    @property
    def tokens(self) -> int | None:
        """The budget, if it is a number."""
        return self.budget if isinstance(self.budget, int) else None


def ruling_for(
    settings: Settings,
    command: str | Sequence[str],
    standing: int | None = None,
    *,
    standing_prevails: bool = False,
    is_a_program: bool = True,
    within: str = "",
) -> Ruling:
    """`command` is shell text or an argv. `standing` is the budget that a set-up, a proxy or an adapter was given.

    Without a rule, the tighter of `standing` and the settings' budget holds, or with `standing_prevails` the former.
    A client's limit means nothing for a command of ours, such as `offcut cat`, which `is_a_program` is not.
    `within` is the chain of which `command` is a part, if it is one.
    """

    def size_under(rule: Rule, settings: Settings) -> int | Literal["client", "unlimited"] | None:
        if rule.leave_alone:
            return "unlimited"
        if rule.max_tokens and (is_a_program or rule.max_tokens != CLIENTS_LIMIT):
            return rule.max_tokens
        if standing and standing_prevails:
            return standing
        return min(filter(None, (standing, settings.max_tokens)), default=None)

    rule = _first_match(settings, command, within)
    if (users := settings.users_own) is None:
        return Ruling(rule, size_under(rule, settings))
    users_rule = _first_match(users, command, within)
    if rule != users_rule and not users_rule.leave_alone:
        general = min(filter(None, (None if rule == FILE_READS else standing, users.max_tokens)), default=None)
        rule = _within(rule, users_rule.max_tokens or general or CLIENTS_LIMIT, users_rule)
    budget = size_under(rule, settings)
    tightens = budget != size_under(users_rule, users) and (budget != CLIENTS_LIMIT or users_rule.leave_alone)
    chooses = (rule.view, rule.focus) != (users_rule.view, users_rule.focus)
    return Ruling(rule, budget, PROJECT_FILE if chooses else "", PROJECT_FILE if chooses or tightens else "")


def _within(projects_rule: Rule, most: int | Literal["client"], users_rule: Rule) -> Rule:
    """With no larger a budget than `most`. If it has none, it must not hide that of the rule which it comes before."""
    wanted = projects_rule.max_tokens
    if isinstance(wanted, int):
        wanted = min(wanted, most if isinstance(most, int) else MOST_TOKENS_FOR_A_PROJECT)
    else:
        wanted = most if wanted or projects_rule.leave_alone else users_rule.max_tokens
    return projects_rule._replace(max_tokens=wanted, leave_alone=False)


def _first_match(settings: Settings, command: str | Sequence[str], within: str) -> Rule:
    if not settings.rules:
        return NO_RULE
    chain = within or command
    wholes = [text if isinstance(text, str) else " ".join(text) for text in (command, chain)] + [script_in(chain)]
    printing = [words for words in commands_in(command) if not is_quiet(words)] or commands_in(command)
    long = [words for words in printing if not is_brief(words)] or printing
    others = [words for words in commands_in(chain) if words not in printing]
    for rule in settings.rules:
        is_lifting = rule.leave_alone or rule.max_tokens == CLIENTS_LIMIT
        if is_lifting and long:  # Or a rule for `tail *` would lift the budget of `make | tail -n 900`.
            if all(_matches(rule, _spellings(words)) for words in long):
                return rule
            continue
        # `sed *` matches all of `sed -i s/a/b/ c && make`, but is meant for `sed`.
        is_for_the_whole = _matches(rule, wholes) and not any(_matches(rule, _spellings(words)) for words in others)
        if is_for_the_whole or any(_matches(rule, _spellings(words)) for words in printing):
            return rule
    return NO_RULE


def with_only_the_style_of(rule: Rule, settings: Settings) -> Settings:
    """For a frontend that has chosen the rule and worked out the budget itself."""
    return settings._replace(max_tokens=None, rules=(Rule(("*",), view=rule.view, focus=rule.focus),), users_own=None)


def _spellings(words: list[str]) -> list[str]:
    as_a_read = [f"cat {file}"] if (file := file_shown_by_git(words)) else []
    return [" ".join(words), " ".join([words[0].rpartition("/")[2], *words[1:]]), *as_a_read]


def _matches(rule: Rule, texts: Sequence[str]) -> bool:
    globs = [rule.match] if isinstance(rule.match, str) else rule.match
    # With the space, `make *` matches a bare `make` too.
    return any(_is_matched(text + space, glob) for glob in globs for text in texts for space in ("", " "))


def _is_matched(text: str, glob: str) -> bool:
    plain_parts = glob.partition("[")[0].replace("?", "*").split("*")
    if not all(map(text.__contains__, plain_parts)):
        return False
    from fnmatch import fnmatchcase  # Not at the top: it brings `re`, which most short calls can do without.

    return fnmatchcase(text, glob)
