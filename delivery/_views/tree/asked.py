"""Finding the parts of a document that the reader's intent asks for."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ..._analysis.json import Json
from ..._analysis.trees.tree import JsonPath, members
from ..taking import best_answers

_FEW_ANSWERS = 5
_MOST_ANSWERS = 20
_MOST_SEARCHED = 50_000
_DEEPEST = 40


def answers_among(intent: str, pieces: Sequence[str]) -> list[int]:
    """The positions of the pieces that answer it, the best first.

    Words rank them as they rank lines. But a record is often known by a number, so those with a rare one lead.
    """
    numbered: list[int] = []
    for number in re.findall(r"\b[0-9]{2,}\b", intent)[:_FEW_ANSWERS]:
        found = [position for position, piece in enumerate(pieces) if number in piece]
        found = [position for position in found if re.search(rf"(?<![0-9.]){number}(?![0-9])", pieces[position])]
        numbered += found if len(found) <= _FEW_ANSWERS else ()
    return list(dict.fromkeys([*numbered, *best_answers(intent, pieces)]))


def values_asked_for(root: Json, intent: str) -> list[tuple[JsonPath, Json]]:
    """The best first. Where most of the values under one key answer it, it has asked for a column instead."""
    found = list(itertools.islice(_leaves(root, ()), _MOST_SEARCHED)) if intent else []
    pieces = [" ".join(map(str, [*_last_keys(path), value])) for path, value in found]
    answers = [found[position] for position in answers_among(intent, pieces)]
    everywhere, answering = (Counter(_last_keys(path) for path, _ in each) for each in (found, answers))
    columns = {keys for keys, count in answering.items() if count > _FEW_ANSWERS and 2 * count > everywhere[keys]}
    return [(path, value) for path, value in answers if _last_keys(path) not in columns][:_MOST_ANSWERS]


def _last_keys(path: JsonPath) -> JsonPath:
    return tuple(key for key in path if isinstance(key, str))[-2:]


def _leaves(value: Json, path: JsonPath) -> Iterator[tuple[JsonPath, Json]]:
    """The scalars and empty containers, each with its path."""
    if not value or not isinstance(value, dict | list):
        yield path, value
    elif len(path) < _DEEPEST:
        for key, inner in members(value):
            yield from _leaves(inner, (*path, key))
