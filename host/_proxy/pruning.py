"""A small stand-in for a long `structuredContent`, which still satisfies the tool's output schema. It does no I/O.

Claude Code and Codex show the model only the structured content, so the stand-in has to carry the excerpt. It is the
value's own beginning, which grows wherever the schema finds fault with it.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any, cast

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from jsonschema.exceptions import FormatError
from referencing import Registry

Place = tuple[str | int, ...]

_OUR_KEY = "offcut"
_CUT_MARK = "[... cut]"
_FIRST_SIZES: dict[type, int] = {str: 60, list: 1, dict: 12}
_GROWTH = 4
_MOST_PLACES_TRIED = 50
_TO_BE_COPIED = r"(?i)cursor|token|next|page|id$|ur[il]$|key$|path$"


class Altered(str):
    """A string that is no longer the server's own."""

    __slots__ = ()


class _AlteredHasNoFormat(FormatChecker):
    """Some clients check formats, and no list of ours could match theirs."""

    def check(self, instance: object, format: str) -> None:
        if isinstance(instance, Altered):
            raise FormatError(f"an altered string is no {format}")


def _is_an_integer(checker: object, value: object) -> bool:
    return value == value.to_integral_value() if isinstance(value, Decimal) else type(value) is int


class OutputSchema:
    def __init__(self, schema: dict[str, Any]) -> None:
        kind: Any = validators.validator_for(schema, Draft202012Validator)
        # Numbers are decimals here, and `1.0` is an integer too.
        types = kind.TYPE_CHECKER.redefine("integer", _is_an_integer)
        kind = cast("Any", validators).extend(kind, type_checker=types)
        # With an empty registry, a `$ref` to a URL is an error and not a download.
        self._validator = kind(schema, format_checker=_AlteredHasNoFormat(), registry=Registry[Any]())

    def accepts(self, value: object) -> bool:
        return self._validator.is_valid(value)

    def beginning(self, value: object) -> object:
        """As little of `value` as is valid. If it is not valid itself, neither is this."""
        sizes: dict[Place, int] = {}
        while True:
            cut_at: dict[Place, int] = {}
            pruned = _pruned(value, (), sizes, cut_at)
            faults = set(_places_of(self._validator.iter_errors(pruned)))
            # A rule such as `enum` or `uniqueItems` reports the whole, though it is a part that was cut.
            blamed = faults & cut_at.keys() or {place for place in cut_at if _is_within(place, faults)}
            if not blamed:
                return pruned
            sizes |= {place: cut_at[place] * _GROWTH for place in blamed}

    def with_note(self, value: object, note: str) -> object | None:
        """`value` with `note` in the best place where that is valid; `None` if there is no such place."""
        return next(filter(self.accepts, _with_note_anywhere(value, note)), None)


def _with_note_anywhere(value: object, note: str) -> Iterator[object]:
    """Under a key of ours, at the end of a string, or as a key in a map of other things than strings."""
    if (fields := _as_object(value)) is not None and _OUR_KEY not in fields:
        yield fields | {_OUR_KEY: Altered(note)}
    last_first = list(strings_in(value))[::-1]
    for place, text in sorted(last_first, key=_harm_of_a_note)[:_MOST_PLACES_TRIED]:
        yield replaced(value, place, Altered(f"{text}\n{note}"))
    for place, each in [((), value), *(((key,), member) for key, member in _members(value))]:
        if members := _as_object(each):
            yield replaced(value, place, members | {note: next(iter(members.values()))})


def _as_object(value: object) -> dict[str, object] | None:
    return cast("dict[str, object]", value) if isinstance(value, dict) else None


def _harm_of_a_note(found: tuple[Place, str]) -> tuple[bool, bool, int]:
    """It spoils what the model must copy, and does least harm to a string that is cut anyway, or is no row's."""
    place, text = found
    name = next((key for key in reversed(place) if isinstance(key, str)), "")
    return not isinstance(text, Altered), bool(re.search(_TO_BE_COPIED, name)), len(place)


def strings_in(value: object, place: Place = ()) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        yield place, value
    for key, member in _members(value):
        yield from strings_in(member, (*place, key))


def replaced(value: Any, place: Place, new: object) -> object:
    """A copy of `value` that has `new` at that place."""
    if not place:
        return new
    copy = value.copy()
    copy[place[0]] = replaced(value[place[0]], place[1:], new)
    return copy


def _members(value: object) -> Iterable[tuple[str | int, object]]:
    if isinstance(value, dict):
        return cast("dict[str, object]", value).items()
    return enumerate(cast("list[object]", value)) if isinstance(value, list) else ()


def _pruned(value: Any, place: Place, sizes: dict[Place, int], cut_at: dict[Place, int]) -> object:
    """`sizes` says how much to keep at some places. Each place that is cut goes into `cut_at`, with its size."""
    kind = type(cast("object", value))
    if kind not in _FIRST_SIZES:
        return value
    size = sizes.get(place, _FIRST_SIZES[kind])
    if len(value) > size:
        cut_at[place] = size
    if kind is str:
        return Altered(value[:size] + _CUT_MARK) if len(value) > size else value
    kept = {key: _pruned(each, (*place, key), sizes, cut_at) for key, each in itertools.islice(_members(value), size)}
    return kept if kind is dict else list(kept.values())


def _places_of(errors: Iterable[ValidationError]) -> Iterator[Place]:
    for error in errors:
        if error.context:  # Those of the branches of an `anyOf`.
            yield from _places_of(error.context)
        elif error.validator != "type":  # Cutting changes no type, so that is a branch which never applied.
            yield tuple(error.absolute_path)


def _is_within(place: Place, others: set[Place]) -> bool:
    return any(place[:depth] in others for depth in range(len(place)))
