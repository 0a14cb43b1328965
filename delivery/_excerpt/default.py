"""The built-in excerpter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import final

from .sheet import Sheet
from .transcript import Transcript


@final
class DefaultExcerpter:
    def choose(self, sheet: Sheet) -> None:
        for transcript, share in shares(sheet):
            floor = sheet.left - share
            indexes = range(len(transcript))
            sheet.take_run(transcript, reversed(indexes), share * 0.7)
            sheet.take_run(transcript, indexes, sheet.left - floor)
        sheet.widen()


def shares(sheet: Sheet) -> Iterator[tuple[Transcript, float]]:
    """Each stream with its even share of what is left. The smaller goes first, and leaves what it spares."""
    ordered = sorted(sheet.transcripts, key=lambda transcript: transcript.size)
    for position, transcript in enumerate(ordered):
        yield transcript, sheet.left / (len(ordered) - position)
