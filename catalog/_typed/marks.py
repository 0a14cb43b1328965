"""What a declaration can say of an argument, inside `typing.Annotated`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import final


class Mark:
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
class Option(Mark):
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
class Positional(Mark):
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
