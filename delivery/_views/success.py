"""Showing a build or test run that went well: its summary and its warnings."""

from __future__ import annotations

import re

from .._excerpt.cues import NO_DIGITS, WARNING
from .._excerpt.sheet import Sheet
from .._excerpt.transcript import Transcript

_SUMMARY = (
    r"[0-9] (?:passed|passing|tests?\b|examples|specs|assertions|packages|modules|warnings?|source files)"
    r"|build (?:succe|finish|complet)|success|finished|\bbuilt\b|test result|\bok\b|\bpass(?:ed)?\b|\bdone\b"
    r"|tests? run|leaving directory|linking|compiled"
)
_SUMMARY_LINES = 12
_VERDICT_LINES = 3
_LINES_AFTER_A_WARNING = 3


class SuccessView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        """Whether it ends the way that builds and test runs do."""
        end = "\n".join(transcript.lines[-_SUMMARY_LINES:])[-4000:]
        return transcript.kind == "log" and bool(re.search(_SUMMARY, end.lower()))

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        floor = sheet.left - share
        lines = range(len(transcript))
        tail = lines[: -_SUMMARY_LINES - 1 : -1]
        sheet.take_run(transcript, tail[:_VERDICT_LINES], share / 3)
        marked = [*transcript.alarms, *transcript.matching(WARNING)]
        distinct = {transcript.lines[index].translate(NO_DIGITS): index for index in reversed(marked)}
        kept = set(distinct.values())
        taken: list[int] = []
        for index in [index for index in marked if index in kept][: int(share)]:
            if sheet.left - sheet.cost(transcript, index) - sheet.gap_cost >= floor and sheet.take(transcript, index):
                taken.append(index)
        for index in taken:
            # A warning's place and source text are on the indented lines below it.
            for below in lines[index + 1 : index + 1 + _LINES_AFTER_A_WARNING]:
                if not transcript.lines[below].startswith(" ") or sheet.left - sheet.cost(transcript, below) < floor:
                    break
                sheet.take(transcript, below)
        sheet.take_run(transcript, tail, min(share / 4, sheet.left - floor), partly=False)
        sheet.take_run(transcript, lines[:2], min(share / 10, sheet.left - floor), partly=False)
