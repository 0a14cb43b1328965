"""Showing one whole example of each cause of failure, with how many share it."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from .._excerpt.sheet import Sheet
from .._excerpt.transcript import Transcript
from .._failures.anatomy import Failure
from .._failures.causes import grouped

_LEAST_RATING_SHARE = 0.15
_NOTE_TOKENS = 14


class Example(NamedTuple):
    failure: Failure
    same: int
    """How many failures have its cause."""
    alike: int
    """How many are of its kind, if it is the first example of that; otherwise 0."""


def choose_examples(failures: Sequence[Failure], ratings: Sequence[float]) -> list[Example]:
    """One for each cause that the ratings find likely: first one of each kind, the likeliest first, then the others.

    Tests that pass log errors too, so the shape of a failure is not enough. A title that says so is.
    """

    def rating(cause: Sequence[Failure]) -> float:
        return max(ratings[failure.messages[0]] for failure in cause)

    least = max(ratings) * _LEAST_RATING_SHARE
    kinds: list[list[Example]] = []
    for kind in sorted(grouped(failures, lambda failure: failure.kind), key=rating, reverse=True):
        if kind[0].report.shape == "section" or rating(kind) >= least:
            first, *others = grouped(kind, lambda failure: failure.cause)  # The first error may have led to the rest.
            causes = [first, *sorted(others, key=len, reverse=True)]
            kinds.append([Example(_fullest(each), len(each), len(kind) if each is first else 0) for each in causes])
    if len(kinds) > 2:  # Its count says much about the run, so the commonest kind must not wait for room.
        kinds.insert(1, kinds.pop(max(range(1, len(kinds)), key=lambda position: kinds[position][0].alike)))
    return [example for turn in itertools.zip_longest(*kinds) for example in turn if example]


def take_examples(sheet: Sheet, transcript: Transcript, examples: Sequence[Example], limit: float) -> None:
    """Take each whole, or else not at all, until `limit` is spent. Only the first may be taken in part."""
    floor, misses = sheet.left - limit, 0
    for example in examples:
        lines = example.failure.essentials()
        price = sum(sheet.cost(transcript, index) for index in lines if not sheet.has(transcript, index))
        price += sheet.gap_cost * sum(index - 1 not in lines for index in lines) + _NOTE_TOKENS
        if sheet.left - price < floor and example is not examples[0]:
            if (misses := misses + 1) > 3:
                return
            continue
        taken = [index for index in lines if sheet.left > floor and sheet.take(transcript, index)]
        if taken and max(example.alike, example.same) > 1:
            sheet.note(transcript, max(taken), _count(example, "" if transcript.is_complete else "at least "))


def _fullest(cause: Sequence[Failure]) -> Failure:
    """The first, unless a later one gives the error in its own words and not inside an assertion."""
    return max(cause, key=lambda failure: failure.messages[0] == min(failure.messages))


def _count(example: Example, bound: str) -> str:
    if not example.alike:
        return f"{bound}{example.same} the same as this"
    count = f"{bound}{example.alike} failures like this"
    return count if example.same in (1, example.alike) else f"{count}, {bound}{example.same} the same"
