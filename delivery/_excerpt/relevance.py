"""How well each piece of a text answers what the reader is looking for, by BM25."""

import functools
import math
import re
from collections import Counter
from collections.abc import Sequence

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.6
_NAME_WEIGHT = 2
_LONGEST_INTENT = 20_000
_LONGEST_PIECE = 20_000
_WORD = re.compile(r"[^\W\d]\w+")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|at(?:es?|ed|ing)|ing|ers?|ed|ies|es|(?<!s)s|e|y)$")
_EMPTY_WORDS = (
    "a an and are as at be but by can could did do does for from had has have how if in into is it its me my no not of "
    "on or our should so than that the their then there these they this to was we were what when where which while who "
    "why will with would you your self"
)


def relevance(intent: str, pieces: Sequence[str]) -> list[float]:
    """From 0 to 1 for each piece, the best having 1. All are 0 if no word of the intent is found."""
    asked = Counter(term for word in _WORD.findall(intent[:_LONGEST_INTENT]) for term in _terms(word))
    if not asked or not pieces:
        return [0.0] * len(pieces)

    @functools.lru_cache(maxsize=20_000)
    def asked_in(word: str) -> list[str]:
        return [term for term in _terms(word) if term in asked]

    lengths: list[int] = []
    found: list[tuple[str, ...]] = []
    for piece in pieces:
        words = _WORD.findall(piece, 0, _LONGEST_PIECE)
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
    parts = [part.lower() for part in _PART.findall(word)]
    stems = [_ENDING.sub("", part) for part in parts if len(part) > 1 and f" {part} " not in f" {_EMPTY_WORDS} "]
    return [*stems, "_".join(parts)] if len(parts) > 1 else stems
