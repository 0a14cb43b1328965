"""What a view is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

from .._excerpt.sheet import Sheet
from .._excerpt.transcript import Transcript


class View(Protocol):
    """Shows one kind of text. It does no I/O, and the sheet keeps the budget and marks the gaps, whatever it does."""

    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        """Whether this stream is of its kind. `sheet.command` and `sheet.failed` say where the text came from."""
        ...

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        """Take lines that cost no more than `share`, the most important first.

        It may also set `sheet.ratings[transcript]`. Rated lines of both streams then compete for all that is left.
        """
        ...


def shares(sheet: Sheet) -> Iterator[tuple[Transcript, float]]:
    """Each stream with its even share of what is left. The smaller goes first, and leaves what it spares."""
    ordered = sorted(sheet.transcripts, key=lambda transcript: transcript.size)
    for position, transcript in enumerate(ordered):
        yield transcript, sheet.left / (len(ordered) - position)
