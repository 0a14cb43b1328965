"""A sheet, once it is filled."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, final

from .._output import Ranges
from .arrangement import Pointer


@final
class Excerpt(NamedTuple):
    """The chosen lines of both streams, with a marker for each gap."""

    stdout: str
    stderr: str
    shown: Sequence[Ranges]
    """The runs of lines that it shows of stdout, and those of stderr."""
    read_flags: str
    """The flags of the most promising `read`, after a space."""
    clauses: Sequence[str] = ()
    """What the notice must say of it."""
    pointers: Mapping[str, Pointer] = MappingProxyType({})
    """The lines of stdout that are to get the capture's reference."""
    lines: int = 0
    """How many lines there were to choose from."""
    shows_parts: bool = False
    """Whether it shows values that are not whole lines of the output, so that a count of those would mislead."""
