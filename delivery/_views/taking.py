"""Ways of taking lines that views share: by the intent, by oddness, from the top, and by rating."""

from __future__ import annotations

import functools
import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from .._analysis.transcript import Transcript
from .._analysis.unusual import unlike_lines
from .sheet import LINE_WIDTH, Sheet

PARAGRAPH_WIDTH = 1000
NARROW_WIDTH = 100

_LEAST_RELEVANCE = 0.4
_MOST_MISSES = 5
_ROOM_FOR_AN_ODD_LINE = 60
_MOST_SHARE_OF_AN_ODD_LINE = 0.6
_OUTLINE_SHARE = 0.3
_ENDING_SHARE = 0.06

# Filling by rating.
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

# Relevance. The patterns are compiled on first use, since most calls have no intent.
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.6
_NAME_WEIGHT = 2
_LONGEST_INTENT = 20_000
_LONGEST_PIECE = 20_000
_WORD = r"[^\W\d]\w+"
_PART = r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+"
_SUFFIX = r"(?<=\w{3})(?:ations?|at(?:es?|ed|ing)|ing|ers?|ed|ies|es|(?<!s)s|e|y)$"
_STOP_WORDS = (
    "a an and are as at be but by can could did do does for from had has have how if in into is it its me my no not of "
    "on or our should so than that the their then there these they this to was we were what when where which while who "
    "why will with would you your self"
)


def take_each(
    sheet: Sheet, transcript: Transcript, indexes: Iterable[int], limit: float, width: int = LINE_WIDTH
) -> list[int]:
    """Take those of these scattered lines that fit in `limit`, with their gaps and headings, and return them."""
    floor, refusals = sheet.left - limit, 0
    taken: list[int] = []
    for index in indexes:
        if sheet.left - sheet.price(transcript, index, width) >= floor and sheet.take(transcript, index, width):
            taken.append(index)
        elif (refusals := refusals + 1) > _MOST_MISSES:
            break
    return taken


def take_unlike(sheet: Sheet, transcript: Transcript, limit: float, most: float = math.inf) -> None:
    """Take the lines that stand out from long runs of like ones, unless there are more than `most`.

    The oddest may cost more than `limit`.
    """
    if len(unlike := unlike_lines(transcript.lines)) <= most:
        take_each(
            sheet, transcript, unlike, max(limit, min(_ROOM_FOR_AN_ODD_LINE, sheet.left * _MOST_SHARE_OF_AN_ODD_LINE))
        )


def take_asked_for(sheet: Sheet, transcript: Transcript, limit: float) -> list[int]:
    """Take the lines that answer the reader's intent best, if there is one."""
    return take_each(sheet, transcript, best_answers(sheet.intent, transcript.lines), limit)


def best_answers(intent: str, pieces: Sequence[str], least: float = _LEAST_RELEVANCE) -> list[int]:
    """The positions of the pieces that are relevant enough, the best first. What most pieces say picks none out."""
    if not intent:
        return []
    scores = relevance(intent, pieces)
    best = [position for position, score in enumerate(scores) if score >= least]
    if len(best) > len(pieces) / 2:
        usual = sorted(scores)[len(scores) // 2]
        best = [position for position in best if scores[position] > usual * 1.2]
    return sorted(best, key=scores.__getitem__, reverse=True)


def read_from_the_top(
    sheet: Sheet, transcript: Transcript, share: float, take_outline: Callable[[float], None] | None = None
) -> None:
    """Take an unbroken beginning and the last lines. `take_outline` is called with a limit for what lies between."""
    floor, lines = sheet.left - share, range(len(transcript))
    sheet.take_run(transcript, lines, share * (1 - _OUTLINE_SHARE - _ENDING_SHARE), PARAGRAPH_WIDTH)
    ends_long = len(transcript.lines[-1]) > LINE_WIDTH
    ending_limit = max(share * _ENDING_SHARE, min(share / 4, 25))
    sheet.take_run(transcript, lines[: -_TAIL_LINES - 1 : -1], ending_limit, partly=ends_long)
    if take_outline:
        take_outline(min(share * _OUTLINE_SHARE, sheet.left - floor))
    for width in (PARAGRAPH_WIDTH, NARROW_WIDTH):  # A long line does not end the view.
        left = sheet.left - floor
        sheet.take_run(transcript, lines[first_unseen(sheet, transcript) :], left, width, partly=left > share / 5)
    if sheet.left - floor > share / 5 and floor < sheet.gap_cost:
        sheet.widen()


def first_unseen(sheet: Sheet, transcript: Transcript) -> int:
    return next((index for index in range(len(transcript)) if not sheet.has(transcript, index)), len(transcript))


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
    shapes: defaultdict[bytes, int] = defaultdict(int)

    @functools.cache
    def shape_of(line: str) -> bytes:
        return line.encode(errors="surrogatepass").translate(None, b"0123456789")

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


def relevance(intent: str, pieces: Sequence[str]) -> list[float]:
    """How well each piece answers the intent, by BM25. The best has 1, and all have 0 if no word of it is found."""
    words_in = re.compile(_WORD).findall
    asked = Counter(term for word in words_in(intent[:_LONGEST_INTENT]) for term in _terms(word))
    if not asked or not pieces:
        return [0.0] * len(pieces)

    @functools.lru_cache(maxsize=20_000)
    def asked_in(word: str) -> list[str]:
        return [term for term in _terms(word) if term in asked]

    lengths: list[int] = []
    found: list[tuple[str, ...]] = []
    for piece in pieces:
        words = words_in(piece, 0, _LONGEST_PIECE)
        lengths.append(len(words))
        found.append(tuple(term for word in words for term in asked_in(word)))
    spread = Counter(term for terms in found for term in set(terms))
    weights = {
        term: math.log(1 + (len(pieces) - count + 0.5) / (count + 0.5)) * _emphasis(term, asked[term])
        for term, count in spread.items()
    }
    usual_length = sum(lengths) / len(lengths) or 1
    scores: list[float] = []
    for terms, length in zip(found, lengths, strict=True):
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length / usual_length)
        scores.append(
            sum(weights[term] * (count := terms.count(term)) / (count + damping) for term in dict.fromkeys(terms))
        )
    best = max(scores) or 1
    return [score / best for score in scores]


def _emphasis(term: str, count: int) -> float:
    """A whole name says more than one of its parts, and a word that is repeated more than one that is not."""
    return (1 + math.log(count)) * (_NAME_WEIGHT if "_" in term else 1)


@functools.lru_cache(maxsize=20_000)
def _terms(word: str) -> list[str]:
    """The stems of its parts and, if it has several, the whole name. `readFile` and `read_file` give the same."""
    parts = [part.lower() for part in re.findall(_PART, word)]
    stems = [re.sub(_SUFFIX, "", part) for part in parts if len(part) > 1 and f" {part} " not in f" {_STOP_WORDS} "]
    return [*stems, "_".join(parts)] if len(parts) > 1 else stems
