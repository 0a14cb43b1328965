"""Filling a sheet with the lines that its views have rated best."""

from __future__ import annotations

import functools
import heapq
from collections import Counter
from collections.abc import Sequence

from .._excerpt.cues import NO_DIGITS
from .._excerpt.sheet import LINE_WIDTH, Sheet
from .._excerpt.transcript import Transcript

_TAIL_SHARE = 0.02
_TAIL_LINES = 3
_LAST_LINE_SHARE = 0.1
_BYTES_A_TOKEN = 3
_GAP_TOKENS = 18
_REPEAT_WORTH = 0.02
_LIKE_LINES_AT_HALF_WORTH = 30
_MAX_REFUSALS = 40
_REACH = 8
_HEADING_SHARE = 0.5
"""Of its heading's price, a line bears only this much, since its neighbours will use the heading too."""


def fill_by_rating(sheet: Sheet) -> None:
    """Show both ends of each stream that has ratings, and then their best lines."""
    rated = [transcript for transcript in sheet.transcripts if transcript.lines and transcript in sheet.ratings]
    for transcript in rated:
        _take_ends(sheet, transcript)
    if rated:
        _take_best(sheet, rated)
        sheet.widen()


def _take_ends(sheet: Sheet, transcript: Transcript) -> None:
    lines = range(len(transcript))
    last = next((index for index in reversed(lines) if transcript.lines[index].strip()), 0)
    sheet.take_run(transcript, [last], max(sheet.room * _LAST_LINE_SHARE, 25))
    sheet.take_run(transcript, lines[last::-1][:_TAIL_LINES], sheet.room * _TAIL_SHARE, partly=False)
    sheet.take_run(transcript, lines[:1], sheet.room * _TAIL_SHARE, partly=False)


def _tokens_in(line: str) -> float:
    return min(len(line), LINE_WIDTH) / _BYTES_A_TOKEN


def _take_best(sheet: Sheet, transcripts: Sequence[Transcript]) -> None:
    """Take lines by rating for their price, a new gap marker included, until nothing more fits."""
    seen: set[str] = set()
    shapes: Counter[str] = Counter()

    @functools.cache
    def shape_of(line: str) -> str:
        return line.translate(NO_DIGITS)

    def priority(which: int, index: int) -> float:
        transcript = transcripts[which]
        line = transcript.lines[index].strip()
        joined = sheet.has(transcript, index - 1) or sheet.has(transcript, index + 1)
        price = _tokens_in(line) + 2 + (0 if joined else _GAP_TOKENS)
        for heading in sheet.missing_headings(transcript, index):
            price += _tokens_in(transcript.lines[heading]) * _HEADING_SHARE
        worth = sheet.ratings[transcript][index] * (_REPEAT_WORTH if line in seen and len(line) > 3 else 1)
        worth /= 1 + shapes[shape_of(line)] / _LIKE_LINES_AT_HALF_WORTH
        return -worth / price

    def note(which: int, index: int) -> None:
        """Count a line as shown, and offer the nearest lines that are not, which have just become cheaper."""
        transcript = transcripts[which]
        line = transcript.lines[index].strip()
        seen.add(line)
        if len(line) > 3:
            shapes[shape_of(line)] += 1
        for step in (-1, 1):
            other = index + step
            while (
                0 < other < len(transcript) - 1
                and abs(other - index) < _REACH
                and (sheet.has(transcript, other) or transcript.is_folded(other))
            ):
                other += step
            if 0 <= other < len(transcript):
                heapq.heappush(queue, (priority(which, other), which, other))

    queue: list[tuple[float, int, int]] = []
    for which, transcript in enumerate(transcripts):
        for index in sheet.shown(transcript):
            note(which, index)
        best = sorted(range(len(transcript)), key=sheet.ratings[transcript].__getitem__, reverse=True)
        distinct = {transcript.lines[index]: index for index in reversed(best)}
        for index in sorted(distinct.values(), key=sheet.ratings[transcript].__getitem__)[-int(sheet.room / 4) - 1 :]:
            heapq.heappush(queue, (priority(which, index), which, index))
    refusals = 0
    while queue and refusals < _MAX_REFUSALS and sheet.left > 0:
        _, which, index = heapq.heappop(queue)
        transcript = transcripts[which]
        if sheet.has(transcript, index) or transcript.is_folded(index) or not sheet.ratings[transcript][index]:
            continue
        if queue and (current := priority(which, index)) > queue[0][0]:
            heapq.heappush(queue, (current, which, index))
        elif sheet.take(transcript, index):
            note(which, index)
        else:
            refusals += 1
