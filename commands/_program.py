"""The arguments with which the caller of `run` or `session start` names a program."""

import shlex
from typing import Annotated

from ..catalog import Option, Positional

Argv = Annotated[tuple[str, ...], Positional("The program and its exact arguments", after_dashes=True)]
ShellText = Annotated[str | None, Option("Shell text to run in place of argv", "-c", metavar="'SHELL TEXT'")]

GIVE_EITHER = "give either argv, after --, or shell text, with -c"


def command_line(argv: tuple[str, ...], shell: str | None) -> str | None:
    """The program as a shell would be given it, or None unless exactly one of the two was given."""
    if argv:
        return shlex.join(argv) if shell is None else None
    return shell
