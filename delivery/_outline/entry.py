"""One entry of an outline."""

from typing import NamedTuple, final


@final
class OutlineEntry(NamedTuple):
    """A definition or a heading. Lines count from 1."""

    path: tuple[str, ...]
    """The names of those that enclose it, and then its own."""
    kind: str
    """Such as `class`, `fn` or `##`."""
    first: int
    """Its first line, which may be a decorator or a comment that belongs to it."""
    line: int
    """The line that names it."""
    last: int

    def __str__(self) -> str:
        name = self.path[-1] if self.kind.startswith("#") else ".".join(self.path)
        return f"{self.first}-{self.last} {self.kind} {name}"


class Outline(NamedTuple):
    entries: list[OutlineEntry]
    is_parsed: bool = False
    """Whether a parser of its language has found them. Otherwise they are a guess."""
    is_complete: bool = False
    """Whether that parser has understood all of the text."""
