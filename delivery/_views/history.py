"""Showing a history, such as `git log`: the newest entries, unbroken."""

import bisect
import re

from .._analysis.transcript import Transcript
from .sheet import Sheet
from .taking import best_answers, take_each, take_unlike

_INTENT_SHARE = 0.6
_ASKED_LINES = 12
_UNLIKE_SHARE = 0.15
_GRAPH = r"(?:[|\\/ ]{0,80}\*[-.|\\/ ]{0,80} )?"
_ENTRY = _GRAPH + r"(?:commit [0-9a-f]{7}|changeset: )|r[0-9]+ \| "
_ONE_LINE_ENTRY = _GRAPH + r"[0-9a-f]{7,64} "
_BELOW_A_COMMIT = r"[|\\/ ]{0,80}(?:Author:|Merge:|Reflog:|gpg:|tree |user:|tag:|parent:|branch:)"


class HistoryView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return transcript.kind == "history"

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        floor, lines = sheet.left - share, transcript.lines
        long_entries = _starts_of_long_entries(lines)
        starts = long_entries or _starts(lines, _ONE_LINE_ENTRY)
        # In a format of the caller's own, a line of a message could pass for an entry.
        if (long_entries or "oneline" in sheet.command) and "%" not in sheet.command:
            sheet.landmarks[transcript] = "commit", starts
        starts = sorted({0, *starts}) if starts else list(range(len(lines)))
        entries = list(map(range, starts, [*starts[1:], len(lines)]))
        sheet.set_headings(transcript, {index: entry.start for entry in entries for index in entry[1:]})
        answers = best_answers(sheet.intent, lines)
        around = (entries[bisect.bisect_right(starts, index) - 1][:_ASKED_LINES] for index in answers)
        asked_for = (index for answer, entry in zip(answers, around, strict=True) for index in (answer, *entry))
        take_each(sheet, transcript, asked_for, share * _INTENT_SHARE)
        if len(entries) == len(lines):
            take_unlike(sheet, transcript, share * _UNLIKE_SHARE)
        for entry in reversed(entries) if "--reverse" in sheet.command else entries:
            cost = sum(sheet.cost(transcript, index) for index in entry[:1000] if not sheet.has(transcript, index))
            is_whole = cost <= sheet.left - floor
            if is_whole or sheet.left - floor > share / 3:
                sheet.take_run(transcript, entry, sheet.left - floor)
            if not is_whole:
                return


def _starts_of_long_entries(lines: list[str]) -> list[int]:
    def is_followed_by_its_author(index: int) -> bool:
        return bool(re.match(_BELOW_A_COMMIT, "".join(lines[index + 1 : index + 2])))

    return list(filter(is_followed_by_its_author, _starts(lines, _ENTRY)))


def _starts(lines: list[str], pattern: str) -> list[int]:
    return [index for index, match in enumerate(map(re.compile(pattern).match, lines)) if match]
