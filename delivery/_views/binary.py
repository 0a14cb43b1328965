"""Showing data that is not text."""

from __future__ import annotations

from .._analysis.transcript import Transcript
from .sheet import Sheet


class BinaryView:
    """Only its size, and any plain text at its end, which is where an error would be."""

    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return transcript.kind == "binary"

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        start = len(transcript)
        while start and len(line := transcript.lines[start - 1]) > 5 and line.isprintable():
            start -= 1
        sheet.take_run(transcript, reversed(range(start, len(transcript))), share)
