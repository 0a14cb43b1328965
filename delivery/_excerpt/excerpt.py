"""A sheet, once it is filled."""

from collections.abc import Sequence
from typing import NamedTuple, final

from .._output import Ranges


@final
class Excerpt(NamedTuple):
    """The chosen lines of both streams, with a marker for each gap."""

    stdout: str
    stderr: str
    shown: Sequence[Ranges]
    """The runs of lines that it shows of stdout, and those of stderr."""
    read_flags: str
    """The flags of the most promising `read`, after a space."""
