"""Making a small stand-in for a long value, which still satisfies the tool's output schema. No I/O."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Any, cast

from .messages import JsonObject

if TYPE_CHECKING:
    from jsonschema import ValidationError

_Place = tuple[str | int, ...]

OUR_KEY = "offcut"
_CUT_MARK = "[... cut]"
_FIRST_CHARACTERS = 60
_GROWTH = 4
_MOST_PLACES_TRIED = 50
_TO_BE_COPIED = r"(?i)cursor|token|next|page|id$|ur[il]$|key$|path$"
"""Names of fields whose values a model must copy into its next call."""


class OutputSchema:
    """Makes stand-ins for a tool's values. One is the value's own beginning, grown wherever the schema rejects it."""

    def __init__(self, schema: JsonObject) -> None:
        from jsonschema import Draft202012Validator, validators  # Not at the top: it is slow to import.
        from referencing import Registry

        kind: Any = validators.validator_for(schema, Draft202012Validator)
        # Numbers are decimals here, and `1.0` is an integer too.
        types = kind.TYPE_CHECKER.redefine("integer", _is_an_integer)
        kind = cast("Any", validators).extend(kind, type_checker=types)
        # With an empty registry, a `$ref` to a URL is an error and not a download.
        self._validator = kind(schema, format_checker=_AlteredHasNoFormat(), registry=Registry[Any]())

    def accepts(self, value: object) -> bool:
        """Raises an error of the validator's if the schema cannot be applied, as the other methods do."""
        return self._validator.is_valid(value)

    def beginning(self, value: object, keys: int = 12) -> object:
        """As little of `value` as is valid, with that many `keys` of each object. If it is invalid, so is this."""
        first: dict[type, int] = {str: _FIRST_CHARACTERS, list: 1, dict: keys}
        sizes: dict[_Place, int] = {}
        while True:
            cut_at: dict[_Place, int] = {}
            pruned = _pruned(value, (), first, sizes, cut_at)
            faults = set(_places_of(self._validator.iter_errors(pruned)))
            # A rule such as `enum` or `uniqueItems` reports the whole, though it is a part that was cut.
            blamed = faults & cut_at.keys() or {place for place in cut_at if _is_within(place, faults)}
            if not blamed:
                return pruned
            sizes |= {place: cut_at[place] * _GROWTH for place in blamed}

    def with_note(self, value: object, note: str) -> object | None:
        """`value` with `note` in the best place where that is valid; `None` if there is no such place."""
        return next(filter(self.accepts, _with_note_anywhere(value, note)), None)


class Altered(str):
    """A string that is no longer the server's own."""

    __slots__ = ()


class _AlteredHasNoFormat:
    """A format checker that rejects every altered string. Some clients check formats, and we cannot know which."""

    def check(self, instance: object, format: str) -> None:
        if isinstance(instance, Altered):
            from jsonschema.exceptions import FormatError

            raise FormatError(f"an altered string is no {format}")


def _is_an_integer(checker: object, value: object) -> bool:
    return value == value.to_integral_value() if isinstance(value, Decimal) else type(value) is int


def _with_note_anywhere(value: object, note: str) -> Iterator[object]:
    """Copies with the note under a key of ours, at the end of a string, or as a key in a map of other values."""
    if (fields := _as_object(value)) is not None and OUR_KEY not in fields:
        yield fields | {OUR_KEY: Altered(note)}
    last_first = list(strings_in(value))[::-1]
    for place, text in sorted(last_first, key=_harm_of_a_note)[:_MOST_PLACES_TRIED]:
        yield replaced(value, place, Altered(f"{text}\n{note}"))
    for place, each in [((), value), *(((key,), member) for key, member in _members(value))]:
        if members := _as_object(each):
            yield replaced(value, place, members | {note: next(iter(members.values()))})


def _as_object(value: object) -> dict[str, object] | None:
    return cast("dict[str, object]", value) if isinstance(value, dict) else None


def _harm_of_a_note(found: tuple[_Place, str]) -> tuple[bool, bool, int]:
    """A sort key. A note spoils what the model must copy, and best suits a string that is cut anyway, or in no row."""
    place, text = found
    name = next((key for key in reversed(place) if isinstance(key, str)), "")
    return not isinstance(text, Altered), bool(re.search(_TO_BE_COPIED, name)), len(place)


def strings_in(value: object, place: _Place = ()) -> Iterator[tuple[_Place, str]]:
    """Each string in `value` that is no key, with its place."""
    if isinstance(value, str):
        yield place, value
    for key, member in _members(value):
        yield from strings_in(member, (*place, key))


def replaced(value: Any, place: _Place, new: object) -> object:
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


def _pruned(
    value: Any, place: _Place, first: dict[type, int], sizes: dict[_Place, int], cut_at: dict[_Place, int]
) -> object:
    """`first` says how much to keep of each type, and `sizes` at some places. Each cut goes into `cut_at`."""
    kind = type(cast("object", value))
    if kind not in first:
        return value
    size = sizes.get(place, first[kind])
    if len(value) > size:
        cut_at[place] = size
    if kind is str:
        return Altered(value[:size] + _CUT_MARK) if len(value) > size else value
    kept = {
        key: _pruned(each, (*place, key), first, sizes, cut_at) for key, each in itertools.islice(_members(value), size)
    }
    return kept if kind is dict else list(kept.values())


def _places_of(errors: Iterable[ValidationError]) -> Iterator[_Place]:
    for error in errors:
        if error.context:  # Those of the branches of an `anyOf`.
            yield from _places_of(error.context)
        elif error.validator != "type":  # Cutting changes no type, so that is a branch which never applied.
            yield tuple(error.absolute_path)


def _is_within(place: _Place, others: set[_Place]) -> bool:
    return any(place[:depth] in others for depth in range(len(place)))
