"""Showing only one end of any text, as `--head` and `--tail` ask."""

from typing import Literal

from .._excerpt.sheet import Sheet
from .._excerpt.transcript import Transcript


class EndView:
    def __init__(self, end: Literal["head", "tail"]) -> None:
        self._end = end

    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return True

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        indexes = range(len(transcript))
        sheet.take_run(transcript, indexes if self._end == "head" else reversed(indexes), share)
