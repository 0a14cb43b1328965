"""Ways of taking lines that several views share."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeVar

from .._excerpt.sheet import LINE_WIDTH, Sheet
from .._excerpt.transcript import Transcript
from .unusual import unlike_lines

_Each = TypeVar("_Each")

_LEAST_RELEVANCE = 0.4
_MOST_REFUSALS = 5
_ROOM_FOR_AN_ODD_LINE = 60
_MOST_FOR_ONE = 0.6


def take_each(
    sheet: Sheet, transcript: Transcript, indexes: Iterable[int], limit: float, width: int = LINE_WIDTH
) -> list[int]:
    """Take those of these scattered lines that fit in `limit`, with their gaps and headings, and return them."""
    floor, refusals = sheet.left - limit, 0
    taken: list[int] = []
    for index in indexes:
        if sheet.left - sheet.price(transcript, index, width) >= floor and sheet.take(transcript, index, width):
            taken.append(index)
        elif (refusals := refusals + 1) > _MOST_REFUSALS:
            break
    return taken


def take_unlike(sheet: Sheet, transcript: Transcript, limit: float, most: float = math.inf) -> None:
    """Take the lines that stand out from long runs of like ones, unless there are more than `most`.

    The oddest may cost more than `limit`.
    """
    if len(unlike := unlike_lines(transcript.lines)) <= most:
        take_each(sheet, transcript, unlike, max(limit, min(_ROOM_FOR_AN_ODD_LINE, sheet.left * _MOST_FOR_ONE)))


def take_asked_for(sheet: Sheet, transcript: Transcript, limit: float) -> list[int]:
    """Take the lines that answer the reader's intent best, if there is one."""
    return take_each(sheet, transcript, best_answers(sheet.intent, transcript.lines), limit)


def best_answers(intent: str, pieces: Sequence[str], least: float = _LEAST_RELEVANCE) -> list[int]:
    """The positions of the pieces that are relevant enough, the best first. What most pieces say picks none out."""
    if not intent:
        return []
    from .._excerpt.relevance import relevance  # Not at the top: most calls have no intent.

    scores = relevance(intent, pieces)
    best = [position for position, score in enumerate(scores) if score >= least]
    if len(best) > len(pieces) / 2:
        usual = sorted(scores)[len(scores) // 2]
        best = [position for position in best if scores[position] > usual * 1.2]
    return sorted(best, key=scores.__getitem__, reverse=True)


def evenly_first(items: Sequence[_Each]) -> list[_Each]:
    """An order whose every beginning is spread over the whole, by reversing the bits of each position."""
    return [items[position] for position in sorted(range(len(items)), key=lambda n: f"{n:020b}"[::-1])]


def first_unseen(sheet: Sheet, transcript: Transcript) -> int:
    return next((index for index in range(len(transcript)) if not sheet.has(transcript, index)), len(transcript))
