"""Declared arguments: the marks that describe them, their spelling as words, and their faults."""

from __future__ import annotations

import collections.abc
import enum
import itertools
import math
import os
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, final

from .._base.frozen import REQUIRED
from ._introspection import Declared

_MAX_DIGITS = 18
_METAVARS: dict[object, str] = {int: "N", float: "X"}

_PLAIN_TYPES = (str, int, float, bool)
_PLAIN_DEFAULTS = (*_PLAIN_TYPES, os.PathLike, enum.Enum, list, tuple, types.NoneType)
_CONTAINERS: dict[object, type] = {list: list, tuple: tuple, collections.abc.Sequence: tuple}
_TOOL_KEYS = ("args", "stdin")


class _Mark:
    """What options and positional arguments have in common."""

    def __init__(
        self, help: str, metavar: str, parse: Callable[[str], object] | None, minimum: float, maximum: float
    ) -> None:
        self.help = help
        self.metavar = metavar
        self.parse = parse
        self.minimum = minimum
        self.maximum = maximum


@final
class Option(_Mark):
    """Marks an argument that is given by a flag, as in `Annotated[int, Option("How many rows", "-n")]`.

    The flag is by default the argument's name, as in `--max-rows`. Of the options in one `group`, only one may be
    given. `metavar` stands for the value in help. `parse` makes a value of any type from a word, raises `ValueError`
    for a bad one, and must accept what `str` makes of its result. `minimum` and `maximum` bound a number.
    """

    def __init__(
        self,
        help: str = "",
        *flags: str,
        group: str = "",
        metavar: str = "",
        parse: Callable[[str], object] | None = None,
        minimum: float = -math.inf,
        maximum: float = math.inf,
    ) -> None:
        super().__init__(help, metavar, parse, minimum, maximum)
        self.flags = flags
        self.group = group


@final
class Positional(_Mark):
    """Marks an argument that is given by its place. The last one may be a list.

    With `after_dashes`, a list takes all that follows `--` and nothing else, as suits another program's argv. With
    `joins_words`, a string may also be given as several words after `--`. The rest is as for `Option`.
    """

    def __init__(
        self,
        help: str = "",
        *,
        after_dashes: bool = False,
        joins_words: bool = False,
        metavar: str = "",
        parse: Callable[[str], object] | None = None,
        minimum: float = -math.inf,
        maximum: float = math.inf,
    ) -> None:
        super().__init__(help, metavar, parse, minimum, maximum)
        self.after_dashes = after_dashes
        self.joins_words = joins_words


class Parameter:
    """One declared argument, and how its values are spelled as words."""

    def __init__(
        self, name: str, mark: Option | Positional, item_type: Any, container: type | None, default: Any, required: bool
    ) -> None:
        """`container` is `list` or `tuple` if it has many values. `default` is `None` if there is none to show."""
        self.name = name
        self.key = name.removesuffix("_")
        """Its name outside Python, where `from` is no keyword."""
        self.plain_flag = f"--{self.key.replace('_', '-')}"
        self.mark = mark
        self.item_type = item_type
        self.container = container
        self.default = default
        self.required = required
        self.choices = _choices(item_type)
        self.is_switch = item_type is bool
        self.is_a_path = _is_a_path(item_type)
        self.after_dashes = isinstance(mark, Positional) and mark.after_dashes
        self.joins_words = isinstance(mark, Positional) and mark.joins_words
        self.group = mark.group if isinstance(mark, Option) else ""
        self.flags: tuple[str, ...] = ()
        """Empty for a positional argument."""
        self.negation = ""
        """The flag that says no, of a switch that has three states since its default is `None`."""
        if isinstance(mark, Option):
            flag = self.plain_flag
            opposite = flag.replace("--no-", "--") if flag.startswith("--no-") else flag.replace("--", "--no-", 1)
            self.flags = mark.flags or (opposite if self.is_switch and default else flag,)
            if self.is_switch and default is None and not required:
                self.negation = opposite
                self.flags += (opposite,)

    @property
    def is_placed(self) -> bool:
        """Whether it is known by its place among the words that are no flags."""
        return not self.flags and not self.after_dashes

    @property
    def metavar(self) -> str:
        by_type = "PATH" if self.is_a_path else _METAVARS.get(self.item_type)
        return self.mark.metavar or "|".join(self.choices) or (by_type if self.flags else None) or self.key.upper()

    @property
    def label(self) -> str:
        """What a message about the command line calls it."""
        return self.flags[0] if self.flags else self.mark.metavar or self.key.upper()

    def value_of(self, word: str) -> Any:
        """Parse one item. Raises `ValueError` with the cause."""
        if self.mark.parse:
            try:
                return self.mark.parse(word)
            except ArithmeticError:  # That is how `Decimal` refuses a word.
                raise ValueError(f"{word[:40]!r} is not a number") from None
        if self.choices:
            if word not in self.choices:
                raise ValueError(f"{word[:40]!r} is not one of {', '.join(self.choices)}")
            return self.choices[word]
        if self.item_type in (int, float):
            return self._number(word)
        return self.item_type(word)

    def word_of(self, item: Any) -> str:
        return _word_of_member(item) if isinstance(item, enum.Enum) else str(item)

    def words_of(self, value: Any) -> list[str]:
        return [self.word_of(item) for item in (value if self.container else [value])]

    def _number(self, word: str) -> float:
        try:
            number = self.item_type(word)
        except ValueError:
            number = math.nan
        if self.item_type is int and not abs(number) < 10**_MAX_DIGITS:
            raise ValueError(f"{word[:40]!r} is not a whole number of up to {_MAX_DIGITS} digits")
        if math.isnan(number):
            raise ValueError(f"{word[:40]!r} is not a number")
        if number < self.mark.minimum:
            raise ValueError(f"it is at least {self.mark.minimum}, not {word[:40]}")
        if number > self.mark.maximum:
            raise ValueError(f"it is at most {self.mark.maximum}, not {word[:40]}")
        return number


def parameter_of(declared: Declared) -> Parameter:
    """Raises `TypeError` for `*args` and `**kwargs`."""
    name, annotation, default, is_keyword_only, way_out = declared
    if way_out:
        raise TypeError(f"{name} cannot be passed by name; {way_out}")
    required = default is REQUIRED
    if annotation is None:
        annotation = str if required or default is None else default.__class__
    item_type, notes = _unwrapped(annotation)
    container = _CONTAINERS.get(typing.get_origin(item_type) or item_type)
    items = typing.get_args(item_type) or (str, ...)
    if container and (typing.get_origin(item_type) is not tuple or items[1:] == (...,)):
        item_type, notes_on_items = _unwrapped(items[0])
        notes += notes_on_items
    mark = next((note for note in notes if isinstance(note, Option | Positional)), None)
    if mark is None:
        help_text = next((note for note in notes if isinstance(note, str)), "")
        mark = Positional(help_text) if required and not is_keyword_only else Option(help_text)
    return Parameter(name, mark, item_type, container, None if required else default, required)


def faults_of(parameters: Sequence[Parameter]) -> Iterator[str]:
    for parameter in parameters:
        yield from (f"{parameter.name} {fault}" for fault in _own_faults(parameter))
    flags = [flag for parameter in parameters for flag in parameter.flags]
    yield from (f"the flag {flag} is declared twice" for flag in dict.fromkeys(flags) if flags.count(flag) > 1)
    if sum(parameter.after_dashes for parameter in parameters) > 1:
        yield "only one argument can take what follows --"
    placed = [parameter for parameter in parameters if parameter.is_placed]
    for earlier, later in itertools.pairwise(placed):
        if earlier.container or earlier.joins_words:
            yield f"{earlier.name} takes all the remaining words, so {later.name} cannot follow it"
        elif later.required and not earlier.required:
            yield f"{later.name} is required, so it cannot follow {earlier.name}, which is not"


def _choices(item_type: Any) -> Mapping[str, Any]:
    """Each value that a `Literal` or an enum allows, by its word."""
    if typing.get_origin(item_type) is Literal:
        return {str(value): value for value in typing.get_args(item_type)}
    if isinstance(item_type, enum.EnumType):
        members = typing.cast("Iterable[enum.Enum]", item_type)
        return {_word_of_member(member): member for member in members}
    return {}


def _is_a_path(item_type: Any) -> bool:
    if not hasattr(item_type, "__fspath__"):
        return False
    from pathlib import Path  # Not at the top: a command without paths would pay for it.

    return item_type in (Path, type(Path()))


def _word_of_member(member: enum.Enum) -> str:
    """A member's value if that is text, or else its name: a number would tell the caller nothing."""
    return member.value if isinstance(member.value, str) else member.name.lower()


def _unwrapped(annotation: Any) -> tuple[Any, list[Any]]:
    """The type without `Annotated`, `NewType` and `| None`, and the notes that `Annotated` had."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        bare, notes = _unwrapped(parts[0])
        return bare, [*notes, *parts[1:]]
    if origin in (typing.Union, types.UnionType) and len(parts) == 2 and types.NoneType in parts:
        return _unwrapped(next(part for part in parts if part is not types.NoneType))
    return _unwrapped(annotation.__supertype__) if isinstance(annotation, typing.NewType) else (annotation, [])


def _own_faults(parameter: Parameter) -> Iterator[str]:
    if not (parameter.item_type in _PLAIN_TYPES or parameter.is_a_path or parameter.choices or parameter.mark.parse):
        yield (
            f"has the type {parameter.item_type!r}, which no word can spell; give its Option or Positional a parse,"
            " or for a group of arguments use an attrs class as the only parameter"
        )
    elif not isinstance(parameter.default, _PLAIN_DEFAULTS) and not parameter.mark.parse:
        yield f"has a default of type {type(parameter.default).__name__}; describe it as Annotated[TYPE, Option(...)]"
    if parameter.is_switch and (parameter.required or parameter.container or not parameter.flags):
        yield "is a bool, so it must be a single option with a default"
    if parameter.after_dashes and not parameter.container:
        yield "takes what follows --, so it must be a list"
    if parameter.key in _TOOL_KEYS:
        yield "has a name that every tool call may use for itself; rename it"
    for flag in parameter.flags:
        if not _is_a_flag(flag):
            yield f"has the flag {flag!r}, which is neither like -x nor like --name"


def _is_a_flag(flag: str) -> bool:
    name = flag.lstrip("-")
    spellings = (f"-{name}", f"--{name}") if len(name) == 1 else (f"--{name}",)
    return flag in spellings and name.replace("-", "").replace("_", "").isalnum()
