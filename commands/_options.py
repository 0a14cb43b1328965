"""Arguments that several built-in commands share: the program to run, how to excerpt it, and ranges."""

from __future__ import annotations

import re
import shlex
from typing import Annotated, NamedTuple

from ..catalog import Option, Positional
from ..delivery import Style

Argv = Annotated[tuple[str, ...], Positional("The program and its exact arguments", after_dashes=True)]
ShellText = Annotated[str | None, Option("Shell text to run in place of argv", "-c", metavar="'SHELL TEXT'")]

GIVE_EITHER = "give either argv, after --, or shell text, with -c"


def command_line(argv: tuple[str, ...], shell: str | None) -> str | None:
    """The program as a shell would be given it, or None unless exactly one of the two was given."""
    if argv:
        return shlex.join(argv) if shell is None else None
    return shell


Head = Annotated[bool, Option("Show only the beginning; all of it is still stored", group="end")]
Tail = Annotated[bool, Option("Show only the end", group="end")]
Focus = Annotated[str | None, Option("Give matching lines the first claim on the budget", metavar="REGEX")]
Intent = Annotated[str, Option("What you are looking for, in words; what matches is ranked first", metavar="TEXT")]


def style_of(owners: Style, head: bool, tail: bool, focus: str | None, intent: str) -> Style:
    """The caller's options prevail over the owner's rules."""
    style = owners._replace(intent=intent)
    if head or tail or focus is not None:
        style = style._replace(rule_for=None)
    if head or tail:
        style = style._replace(view="head" if head else "tail")
    if focus is not None:
        from ..delivery import Pattern  # Not at the top: other calls would pay for it.

        style = style._replace(focus=Pattern(focus))
    return style


_NUMBER = "[0-9]{1,18}"


class Span(NamedTuple):
    """Both ends are included. Without a last, it goes on to the end."""

    first: int
    last: int | None

    def __str__(self) -> str:
        return f"{self.first}-{'' if self.last is None else self.last}"


def parse_span(text: str) -> Span:
    """Raises `ValueError`."""
    match = re.fullmatch(rf"\s*({_NUMBER})\s*(?:(-|:|,|\.\.|\u2013)\s*({_NUMBER})?)?\s*", text)
    if not match:
        raise ValueError(f"{text[:40]!r} is not a range such as 10-20, 10- or 10 (up to 18 digits)")
    first, separator, last = match.groups()
    if not separator:
        return Span(int(first), int(first))
    if last and int(last) < int(first):
        raise ValueError(f"the range {text} ends before it starts")
    return Span(int(first), int(last) if last else None)


def parse_lines(text: str) -> Span:
    """Raises `ValueError`."""
    found = parse_span(text)
    if found.first < 1:
        raise ValueError(f"the range {text} starts at 0, but lines count from 1")
    return found
