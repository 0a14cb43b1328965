"""What each key may hold. A check gives the value as it is used, or raises `ValueError` with what is wanted."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any, cast

from ..._base.errors import UsageError

Check = Callable[[object], Any]

CLIENTS_LIMIT = "client"
ENDS = ("head", "tail")
KINDS = ("log", "hits", "source", "json", "listing", "table", "diff", "history", "prose")
# As in `Budget` and `Pattern`, which take too long to import.
_LEAST_TOKENS, _MOST_TOKENS = 100, 1_000_000
_LONGEST_PATTERN = 1000
_MOST_ITEMS = 200
_MOST_SECONDS = 86400


def _tokens(value: object) -> int:
    if type(value) is not int or not _LEAST_TOKENS <= value <= _MOST_TOKENS:
        raise ValueError(f"a whole number from {_LEAST_TOKENS} to {_MOST_TOKENS}")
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
    if not isinstance(value, str) or not 0 < len(value) <= _LONGEST_PATTERN:
        raise ValueError(f"a regular expression of up to {_LONGEST_PATTERN} characters")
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
    if not isinstance(value, str) or not 0 < len(value) <= _LONGEST_PATTERN:
        raise ValueError('a glob such as "pytest*"')
    return value


def _each(check: Check) -> Check:
    """One alone counts as a list of it."""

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


def _seconds(value: object) -> float:
    with contextlib.suppress(ValueError):
        if isinstance(value, str | int | float) and 0 < float(str(value)) <= _MOST_SECONDS:
            return float(value)
    raise ValueError(f"a number of seconds, above 0 and up to {_MOST_SECONDS}")


def _limit(variable: str, field: str, wanted: str) -> Check:
    """The store reads it as it reads that variable."""

    def check(value: object) -> float:
        from ...delivery._store.backend import StoreError
        from ...delivery._store.roots import Limits

        try:
            if isinstance(value, str | int | float) and str(value).strip():
                return getattr(Limits.from_environment({variable: str(value)}), field)
        except StoreError:
            pass
        raise ValueError(wanted)

    return check


_size = _limit("OFFCUT_MAX_STORE_BYTES", "root_bytes", 'a number of bytes from 4096 up, or a size such as "500M"')

LIMITS: Mapping[str, Check] = {
    "max_capture_bytes": _size,
    "max_store_bytes": _size,
    "max_age_days": _limit("OFFCUT_MAX_AGE_DAYS", "max_age_days", "a number of days"),
    "max_snapshot_bytes": _size,
}
SWITCHES: Mapping[str, Check] = {"mask_secrets": _switch, "keep_account": _switch}
SHARING: Mapping[str, Check] = {"archive": _archive, "archive_seconds": _seconds}
KEYS: Mapping[str, Check] = {"max_tokens": _tokens, **SWITCHES, "secret_patterns": _each(_pattern), **LIMITS, **SHARING}
KEYS_OF_A_RULE: Mapping[str, Check] = {
    "match": _each(_glob),
    "max_tokens": _tokens_of_a_rule,
    "view": _view,
    "focus": _pattern,
    "leave_alone": _switch,
}


def checked(key: str, value: object, checks: Mapping[str, Check], spelling: str = "") -> Any:
    """Raises `ValueError` with the whole message. `spelling` is the key's name where the value was found."""
    if key not in checks:
        raise ValueError(_unknown(key, checks))
    try:
        return checks[key](value)
    except ValueError as wanted:
        given = "" if key == "secret_patterns" else f", not {value!r:.40}"  # A pattern may be the secret itself.
        raise ValueError(f"{spelling or key} takes {wanted}{given}") from None


def checked_rules(value: object) -> list[Any]:
    """The tables, which are yet to be checked. Raises `ValueError`."""
    items = cast("list[object]", value) if isinstance(value, list) else [None]
    if len(items) > _MOST_ITEMS or not all(isinstance(item, dict) for item in items):
        raise ValueError(f"rules takes up to {_MOST_ITEMS} tables, each begun with [[rules]]")
    return items


def checked_rule(fields: Mapping[str, object]) -> dict[str, Any]:
    """Raises `ValueError`."""
    rule = {key: checked(key, value, KEYS_OF_A_RULE) for key, value in fields.items()}
    if not rule.get("match"):
        raise ValueError('it needs a match, such as match = "pytest*"')
    if rule.get("leave_alone") and (others := rule.keys() - {"match", "leave_alone"}):
        raise ValueError(f"a command that is left alone has no {min(others)}; remove one of the two")
    return rule


def _unknown(key: str, checks: Mapping[str, Check]) -> str:
    import difflib

    known = [*checks, *(["rules"] if checks is KEYS else [])]
    advice = f"the keys are {', '.join(known)}"
    if key in KEYS:
        advice = "write it above the first [[rules]]"
    elif close := difflib.get_close_matches(key[:60].lower(), known, 1):
        advice = f"did you mean {close[0]}?"
    return f"unknown key {key[:40]!r}; {advice}"
