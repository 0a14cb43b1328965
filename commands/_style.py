"""The options with which the caller of `run`, `fit` or `cat` steers the excerpt."""

from typing import Annotated

from ..catalog import Option
from ..delivery import Style

Head = Annotated[bool, Option("Show only the beginning; all of it is still stored", group="end")]
Tail = Annotated[bool, Option("Show only the end", group="end")]
Focus = Annotated[str | None, Option("Give matching lines the first claim on the budget", metavar="REGEX")]
Intent = Annotated[str, Option("What you are looking for, in words; what matches is ranked first", metavar="TEXT")]


def style_of(owners: Style, head: bool, tail: bool, focus: str | None, intent: str) -> Style:
    """The caller's options prevail over the owner's rules."""
    style = owners._replace(intent=intent)
    if head or tail:
        style = style._replace(view="head" if head else "tail")
    if focus is not None:
        from ..delivery import Pattern

        style = style._replace(focus=Pattern(focus))
    return style
