"""One declared argument, and how its values are spelled as words."""

from __future__ import annotations

import enum
import math
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from .marks import Option, Positional

_MAX_DIGITS = 18
_METAVARS: dict[object, str] = {int: "N", float: "X", Path: "PATH"}


class Parameter:
    def __init__(
        self, name: str, mark: Option | Positional, item_type: Any, container: type | None, default: Any, required: bool
    ) -> None:
        """`container` is `list` or `tuple` if it has many values. `default` is `None` if there is none to show."""
        self.name = name
        self.key = name.removesuffix("_")
        """Its name outside Python, where `from` is no keyword."""
        self.mark = mark
        self.item_type = item_type
        self.container = container
        self.default = default
        self.required = required
        self.choices = _choices(item_type)
        self.is_switch = item_type is bool
        self.after_dashes = isinstance(mark, Positional) and mark.after_dashes
        self.joins_words = isinstance(mark, Positional) and mark.joins_words
        self.group = mark.group if isinstance(mark, Option) else ""
        self.flags: tuple[str, ...] = ()
        """Empty for a positional argument."""
        self.negation = ""
        """The flag that says no, of a switch that has three states since its default is `None`."""
        if isinstance(mark, Option):
            flag = f"--{self.key.replace('_', '-')}"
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
        by_type = _METAVARS.get(self.item_type) if self.flags else None
        return self.mark.metavar or "|".join(self.choices) or by_type or self.key.upper()

    @property
    def label(self) -> str:
        """What a message about the command line calls it."""
        return self.flags[0] if self.flags else self.mark.metavar or self.key.upper()

    def value_of(self, word: str) -> Any:
        """One item. Raises `ValueError` with the cause."""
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


def _choices(item_type: Any) -> Mapping[str, Any]:
    """Each value that a `Literal` or an enum allows, by its word."""
    if typing.get_origin(item_type) is Literal:
        return {str(value): value for value in typing.get_args(item_type)}
    if isinstance(item_type, enum.EnumType):
        members = typing.cast("Iterable[enum.Enum]", item_type)
        return {_word_of_member(member): member for member in members}
    return {}


def _word_of_member(member: enum.Enum) -> str:
    """A number would tell the caller nothing."""
    return member.value if isinstance(member.value, str) else member.name.lower()
