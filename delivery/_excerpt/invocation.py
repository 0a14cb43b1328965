"""The programs whose output a command prints, which guide the choice of a view."""

from collections.abc import Sequence
from typing import NamedTuple

from ...scopes import commands_in


class Program(NamedTuple):
    name: str
    """Without its folder. A subcommand of git or its like is part of it, as in `git log`."""
    arguments: tuple[str, ...]

    @property
    def operands(self) -> list[str]:
        return [argument for argument in self.arguments if not argument.startswith("-")]


def programs_in(text: str) -> list[Program]:
    return [_program(path.rpartition("/")[2], arguments) for path, *arguments in commands_in(text)]


def _program(name: str, arguments: Sequence[str]) -> Program:
    for position, argument in enumerate(arguments) if name in ("git", "hg", "jj", "svn") else ():
        is_value = position > 0 and arguments[position - 1] in ("-C", "-c", "-R")
        if not argument.startswith("-") and not is_value:
            return Program(f"{name} {argument}", tuple(arguments[position + 1 :]))
    return Program(name, tuple(arguments))
