"""Filling a sheet with the lines most likely to explain a failure."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Sequence

from .cues import NO_DIGITS, TRACEBACK
from .features import columns
from .model import Model
from .sheet import LINE_WIDTH, Sheet
from .transcript import Transcript

_SMOOTHING = (0.12, 0.18, 0.4, 0.18, 0.12)
_COST_EXPONENT = 0.8
_BYTES_A_TOKEN = 3
_GAP_TOKENS = 11
_REPEAT_WORTH = 0.02
_LIKE_LINES_AT_HALF_WORTH = 12
_MAX_REFUSALS = 40
_REACH = 8
_LONGEST_TRACEBACK = 300
_EXCEPTION_WORTH = 6


def rate(transcript: Transcript, model: Model) -> list[float]:
    """How much of the explanation each line is expected to hold. Neighbours share, since causes come in runs."""
    own = [1 / (1 + math.exp(-odds)) for odds in model.log_odds(columns(transcript))]
    a, b, c, d, e = _SMOOTHING
    padded = [own[0], own[0], *own, own[-1], own[-1]]
    windows = zip(*(padded[shift:] for shift in range(5)), strict=False)
    ratings = [a * v + b * w + c * x + d * y + e * z for v, w, x, y, z in windows]
    # Labels cover a traceback as a whole, so the model cannot know that its last line matters most.
    for start in transcript.matching(TRACEBACK):
        below = range(start + 1, min(len(transcript), start + _LONGEST_TRACEBACK))
        if end := next((index for index in below if not transcript.lines[index].startswith(" ")), 0):
            ratings[end] = _EXCEPTION_WORTH * max(own[start : end + 1])
    return ratings


def fill(sheet: Sheet, transcripts: Sequence[Transcript], floor: float = 0) -> None:
    """Take lines by rating for their price, a new gap marker included, until only `floor` is left."""
    seen: set[str] = set()
    shapes: Counter[str] = Counter()

    def priority(which: int, index: int) -> float:
        transcript = transcripts[which]
        line = transcript.lines[index].strip()
        joined = sheet.has(transcript, index - 1) or sheet.has(transcript, index + 1)
        price = min(len(line), LINE_WIDTH) / _BYTES_A_TOKEN + 2 + (0 if joined else _GAP_TOKENS)
        worth = sheet.ratings[transcript][index] * (_REPEAT_WORTH if line in seen and len(line) > 3 else 1)
        worth /= 1 + shapes[line.translate(NO_DIGITS)] / _LIKE_LINES_AT_HALF_WORTH
        return -worth / price**_COST_EXPONENT

    def note(which: int, index: int) -> None:
        """Count a line as shown, and offer the nearest lines that are not, which have just become cheaper."""
        transcript = transcripts[which]
        line = transcript.lines[index].strip()
        seen.add(line)
        shapes[line.translate(NO_DIGITS)] += len(line) > 3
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
    while queue and refusals < _MAX_REFUSALS and sheet.left > floor:
        _, which, index = heapq.heappop(queue)
        transcript = transcripts[which]
        if sheet.has(transcript, index) or transcript.is_folded(index):
            continue
        if queue and (current := priority(which, index)) > queue[0][0]:
            heapq.heappush(queue, (current, which, index))
        elif sheet.take(transcript, index):
            note(which, index)
        else:
            refusals += 1
