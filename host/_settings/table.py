"""The one table of settings: what each key may hold, and who may set it.

A check returns the value as it is used, or raises `ValueError` with what is wanted. To add a setting, add a row here
and a field to `Settings`.
"""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, cast

from ..._base.constants import CLIENTS_LIMIT, DEFAULT_TOKENS, ENDS, LONGEST_PATTERN, MAX_TOKENS, MIN_TOKENS
from ..._base.errors import UsageError
from ..._base.quick_typing import NamedTuple
from ...delivery._store.limits import (
    DEFAULT_ARCHIVE_SECONDS,
    DEFAULT_SNAPSHOT_BYTES,
    Limits,
    checked_days,
    checked_seconds,
    checked_size,
)

Severity = Literal["refuse", "warn", "defer", "ignore"]
"""What a plain call does about a fault. A repository's fault must not stop it. The store reports what is deferred."""
_Check = Callable[[object], Any]

KINDS = ("log", "hits", "source", "json", "tree", "report", "listing", "table", "diff", "history", "prose")
_MOST_ITEMS = 200
_YES, _NO = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


class Setting(NamedTuple):
    """A row of the table."""

    check: _Check
    default: object
    """What holds where nothing sets it, as `offcut config` shows it."""
    parse_variable: Callable[[str], object] | None = str
    """Turns the text of its variable into a value for `check`. `None` if it has no variable."""
    for_projects: Literal["never", "to turn on", "always"] = "never"
    """Whether a project's file may set it."""
    severity: Severity = "refuse"
    """Of a fault in its variable."""
    fallback: object = None
    """What a faulty variable counts as, if anything: a harmless value, so that the store does not read the variable."""

    def project_may_set(self, value: object) -> bool:
        return self.for_projects == "always" or (self.for_projects == "to turn on" and bool(value))


def _tokens(value: object) -> int:
    if type(value) is not int or not MIN_TOKENS <= value <= MAX_TOKENS:
        raise ValueError(f"a whole number from {MIN_TOKENS} to {MAX_TOKENS}")
    return value


def _tokens_of_a_rule(value: object) -> object:
    try:
        return value if value == CLIENTS_LIMIT else _tokens(value)
    except ValueError as wanted:
        raise ValueError(f'{wanted}, or "{CLIENTS_LIMIT}"') from None


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def _view(value: object) -> object:
    if value not in (*ENDS, *KINDS):
        raise ValueError(f"one of {', '.join((*ENDS, *KINDS))}")
    return value


def _pattern(value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= LONGEST_PATTERN:
        raise ValueError(f"a regular expression of up to {LONGEST_PATTERN} characters")
    try:
        if "{" in value:
            from ...delivery._values.pattern import Pattern

            Pattern.check_repetitions(value)
        with warnings.catch_warnings(action="ignore"):  # `re` only checks it, and warns of what `regex` understands.
            re.compile(value)
    except UsageError:
        raise ValueError("a regular expression with fewer counted repeats") from None
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"a regular expression ({error})") from None
    return value


def _glob(value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= LONGEST_PATTERN:
        raise ValueError('a glob such as "pytest*"')
    return value


def _each(check: _Check) -> _Check:
    """The check for a list of such values. A single value counts as a list of one."""

    def check_each(value: object) -> tuple[Any, ...]:
        items = cast("Collection[object]", value) if isinstance(value, list | tuple) else [value]
        try:
            if len(items) > _MOST_ITEMS:
                raise ValueError("one")
            return tuple(map(check, items))
        except ValueError as wanted:
            raise ValueError(f"{wanted}, or a list of up to {_MOST_ITEMS}") from None

    return check_each


def _archive(value: object) -> str:
    from ...delivery._store.archive.s3 import S3Archive

    with contextlib.suppress(UsageError):
        if isinstance(value, str):
            return value and S3Archive(value).name
    raise ValueError('a URL such as "s3://bucket/prefix"')


def _parse_number(text: str) -> object:
    return int(text) if text.isdecimal() and len(text) < 20 else text


def _parse_switch(text: str) -> object:
    word = text.lower()
    return word in _YES if word in (*_YES, *_NO) else text


SETTINGS: Mapping[str, Setting] = {
    "max_tokens": Setting(_tokens, DEFAULT_TOKENS, _parse_number, for_projects="always"),
    "mask_secrets": Setting(_switch, None, _parse_switch, for_projects="to turn on", fallback=True),
    "secret_patterns": Setting(_each(_pattern), (), parse_variable=None),
    "keep_account": Setting(_switch, True, _parse_switch),
    # The store reports a bad limit when it needs it, so that it stops no command whose output fits.
    "max_capture_bytes": Setting(checked_size, Limits().capture_bytes, severity="defer"),
    "max_store_bytes": Setting(checked_size, Limits().root_bytes, severity="defer"),
    "max_age_days": Setting(checked_days, Limits().max_age_days, severity="defer"),
    "max_snapshot_bytes": Setting(checked_size, DEFAULT_SNAPSHOT_BYTES, severity="defer"),
    "archive": Setting(_archive, "", fallback=""),
    "archive_seconds": Setting(checked_seconds, DEFAULT_ARCHIVE_SECONDS, fallback=DEFAULT_ARCHIVE_SECONDS),
}
_RULE_CHECKS: Mapping[str, _Check] = {
    "match": _each(_glob),
    "max_tokens": _tokens_of_a_rule,
    "view": _view,
    "focus": _pattern,
    "leave_alone": _switch,
}


def variable_for(key: str) -> str:
    return f"OFFCUT_{key.upper()}"


def checked_setting(key: str, value: object, spelling: str = "") -> Any:
    """Raises `ValueError` with the whole message. `spelling` is the key's name where the value was found."""
    if key not in SETTINGS:
        raise _unknown(key, [*SETTINGS, "rules"])
    return _checked(spelling or key, value, SETTINGS[key].check)


def checked_rules(value: object) -> list[Any]:
    """The tables of the rules, each of which still needs `checked_rule`. Raises `ValueError`."""
    items = cast("list[object]", value) if isinstance(value, list) else [None]
    if len(items) > _MOST_ITEMS or not all(isinstance(item, dict) for item in items):
        raise ValueError(f"rules takes up to {_MOST_ITEMS} tables, each begun with [[rules]]")
    return items


def checked_rule(fields: Mapping[str, object]) -> dict[str, Any]:
    """Raises `ValueError`."""
    rule: dict[str, Any] = {}
    for key, value in fields.items():
        if key not in _RULE_CHECKS:
            raise _unknown(key, list(_RULE_CHECKS))
        rule[key] = _checked(key, value, _RULE_CHECKS[key])
    if not rule.get("match"):
        raise ValueError('it needs a match, such as match = "pytest*"')
    if rule.get("leave_alone") and (others := rule.keys() - {"match", "leave_alone"}):
        raise ValueError(f"a command that is left alone has no {min(others)}; remove one of the two")
    return rule


def _checked(name: str, value: object, check: _Check) -> Any:
    try:
        return check(value)
    except ValueError as wanted:
        given = "" if name == "secret_patterns" else f", not {value!r:.40}"  # A pattern may be the secret itself.
        raise ValueError(f"{name} takes {wanted}{given}") from None


def _unknown(key: str, known: list[str]) -> ValueError:
    import difflib

    advice = f"the keys are {', '.join(known)}"
    if key in SETTINGS:
        advice = "write it above the first [[rules]]"
    elif close := difflib.get_close_matches(key[:60].lower(), known, 1):
        advice = f"did you mean {close[0]}?"
    return ValueError(f"unknown key {key[:40]!r}; {advice}")
