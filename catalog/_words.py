"""From words to values and back.

The word after a flag is that flag's value, whatever it looks like, and only the first `--` is special. argparse keeps
neither rule, which is why it is not used: a printed `--grep -x` or `--grep --` must work as printed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._base.quick_typing import NamedTuple
from ._parameters import Parameter


class _Flag(NamedTuple):
    """An option as the caller has written it."""

    parameter: Parameter
    spelling: str
    attached: str | None = None
    """Its value, if that is in the same word."""


class BadArguments(Exception):
    """The caller's arguments are wrong. The message lacks only the command's name."""


def read_flags(word: str, parameters: Sequence[Parameter]) -> list[_Flag]:
    """The options that `word` names. One word may be `-n`, `-nC3` or `--a=b`."""
    by_flag = {flag: parameter for parameter in parameters for flag in parameter.flags}
    name, equals, value = word.partition("=")
    if name in by_flag:
        return [_Flag(by_flag[name], name, value if equals else None)]
    found: list[_Flag] = []
    for position, letter in enumerate(word[1:] if word.startswith("-") else "", 2):
        if not (parameter := by_flag.get(f"-{letter}")):
            return []
        if not parameter.is_switch:
            return [*found, _Flag(parameter, f"-{letter}", word[position:] or None)]
        found.append(_Flag(parameter, f"-{letter}"))
    return found


def values_of(words: Sequence[str], parameters: Sequence[Parameter], title: str) -> dict[str, Any]:
    """The values that are given, by their names in Python. `title` is the command's. Raises `BadArguments`."""
    given: dict[Parameter, list[str]] = {}
    placed = [parameter for parameter in parameters if parameter.is_placed]
    after_dashes = next((parameter for parameter in parameters if parameter.after_dashes), None)

    def place(word: str, is_after_dashes: bool) -> None:
        if not placed and after_dashes:
            raise BadArguments(f"put -- before {after_dashes.label}, as in `offcut {title} -- {word[:40]}`")
        if not placed:
            raise BadArguments(f"it does not take {word[:40]!r}")
        given.setdefault(placed[0], []).append(word)
        if not (placed[0].container or (placed[0].joins_words and is_after_dashes)):
            del placed[0]

    remaining = iter(words)
    for word in remaining:
        if word == "--":
            break
        if flags := read_flags(word, parameters):
            for flag in flags:
                given.setdefault(flag.parameter, []).append(_word_after(flag, remaining))
        elif _looks_like_a_flag(word):
            raise BadArguments(f"there is no option {word[:40]!r}")
        else:
            place(word, is_after_dashes=False)
    for word in remaining:
        if after_dashes:
            given.setdefault(after_dashes, []).append(word)
        else:
            place(word, is_after_dashes=True)
    check_presence(list(given), parameters, by_key=False)
    return {parameter.name: _value(parameter, its_words) for parameter, its_words in given.items()}


def check_presence(given: Sequence[Parameter], parameters: Sequence[Parameter], by_key: bool) -> None:
    """Raises `BadArguments` if a required argument is missing, or two are given that exclude each other."""

    def name(parameter: Parameter) -> str:
        return parameter.key if by_key else parameter.label

    for parameter in parameters:
        if parameter.required and parameter not in given:
            where = " after --" if parameter.after_dashes and not by_key else ""
            raise BadArguments(f"{name(parameter)} is required{where}")
    first_of_group: dict[str, Parameter] = {}
    for parameter in given:
        if parameter.group and (first := first_of_group.setdefault(parameter.group, parameter)) is not parameter:
            raise BadArguments(f"{name(parameter)} is not allowed with {name(first)}")


def words_of(values: Mapping[str, Any], parameters: Sequence[Parameter], extra: Sequence[str] = ()) -> list[str]:
    """Words from which `values_of` gives these values again. `extra` are options for the host."""
    given = [parameter for parameter in parameters if is_given(parameter, values.get(parameter.name))]
    options: list[str] = []
    for parameter in given:
        if parameter.is_switch:
            options.append(parameter.flags[0] if values[parameter.name] else parameter.negation or parameter.flags[0])
        elif parameter.flags:
            for word in parameter.words_of(values[parameter.name]):
                options += [parameter.flags[0], word]
    options += extra
    placed = _placed_words(values, parameters, given)
    dashed = [word for word in placed if word.startswith("-") and word != "-"]
    after_dashes = next((parameter for parameter in parameters if parameter.after_dashes), None)
    if not after_dashes:
        return [*options, "--", *placed] if dashed else [*placed, *options]
    if dashed:
        raise BadArguments(f"{dashed[0][:40]!r} cannot begin with a dash")
    last = ["--", *after_dashes.words_of(values[after_dashes.name])] if after_dashes in given else []
    return [*placed, *options, *last]


def is_given(parameter: Parameter, value: Any) -> bool:
    """Whether `value` needs any word. Raises `BadArguments` if no words can say it."""
    if value is None:
        return False
    if parameter.container and not value:
        if parameter.default:
            raise BadArguments(f"{parameter.key}: it cannot be empty; leave it out for its default")
        return False
    return parameter.required or value != parameter.default


def _placed_words(values: Mapping[str, Any], parameters: Sequence[Parameter], given: Sequence[Parameter]) -> list[str]:
    placed = [parameter for parameter in parameters if parameter.is_placed]
    while placed and placed[-1] not in given:
        placed.pop()
    words: list[str] = []
    for parameter in placed:
        value = values[parameter.name] if parameter in given else parameter.default
        if value is None:
            raise BadArguments(f"{placed[-1].key} needs {parameter.key} as well")
        words += parameter.words_of(value)
    return words


def _looks_like_a_flag(word: str) -> bool:
    return word.startswith("-") and " " not in word and not re.fullmatch(r"-[0-9]*\.?[0-9]*", word)


def _word_after(flag: _Flag, remaining: Iterator[str]) -> str:
    """The flag's value or, for a switch, its own spelling."""
    if flag.parameter.is_switch:
        if flag.attached is not None:
            raise BadArguments(f"{flag.spelling} takes no value")
        return flag.spelling
    if (value := next(remaining, None) if flag.attached is None else flag.attached) is None:
        raise BadArguments(f"{flag.spelling} needs a value: {flag.parameter.metavar}")
    return value


def _value(parameter: Parameter, words: Sequence[str]) -> Any:
    if parameter.is_switch:
        return words[-1] != parameter.negation if parameter.negation else not parameter.default
    try:
        if parameter.container:
            return parameter.container(map(parameter.value_of, words))
        return parameter.value_of(" ".join(words) if parameter.joins_words else words[-1])
    except ValueError as error:
        raise BadArguments(f"{parameter.label}: {error}") from None
