"""The markers for what a view of a tree leaves out, each with the `read` that gives it."""

from collections.abc import Callable, Sequence

from ..._analysis.json import LARGEST_QUERIED_BYTES
from ..._analysis.transcript import Transcript
from ..._analysis.trees.tree import LineSpan
from ..._values.follow_up import FollowUp
from ..excerpt import Pointer, read_of, read_of_lines

_LONGEST_QUERY = 160
_WHOLE_COMMANDS = 2
"""A command is long, and a few teach the reader to write the others from their options."""


def read_of_part(transcript: Transcript, query: str, span: Callable[[], LineSpan | None]) -> FollowUp:
    """By the query or, where none would work, as in most commands of a chain, by its lines."""
    if transcript.can_query and transcript.size <= LARGEST_QUERIED_BYTES and 0 < len(query) <= _LONGEST_QUERY:
        return read_of(transcript, query=query)
    return read_of_lines(transcript, *(span() or (transcript.first_number, transcript.last_number)))


def with_few_commands(rows: Sequence[str | Pointer]) -> list[str | Pointer]:
    """All but the shortest pointers have only their options."""
    pointers = (row for row in rows if isinstance(row, Pointer))
    kept = sorted(pointers, key=lambda pointer: len(pointer.follow_up.options_as_shell_text()))[:_WHOLE_COMMANDS]
    return [row if isinstance(row, str) or row in kept else str(row).removesuffix("\n") for row in rows]
