"""Telling causes apart: how unlike two failures are, and the order in which examples say the most.

Failures with the same wording, place and file form a group. Groups become examples one by one, each time the group that
is least like all the examples so far. So the bug with one failing test comes as early as the one with two hundred.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence

from ...._base.quick_typing import NamedTuple
from .failure import Failure

# A distance adds up the evidence that two failures have different causes. The weights are those of a logistic
# regression on pairs of failures whose bugs are known, in which a distance of 3.6 stands for even odds.
_FOR_OTHER_WORDS = 2.3
_FOR_ANOTHER_NAME = 1.5
_FOR_ANOTHER_FILE = 0.8
_FOR_ANOTHER_EXCEPTION = 0.4
_FOR_THE_SAME_THROW = -2.0
_BETWEEN_DIAGNOSTICS, _FOR_A_DIAGNOSTICS_WORDS = 1.2, 4.0
_BETWEEN_EXCEPTIONS = 3.4
"""The least, if both their wording and their places differ: one name in such a message is the whole cause."""
_FARTHEST = 6.0
_UNLIKE = 2.75
"""Failures that are nearer than this are like each other."""
_VARIANT = 1.7
"""A failure that is like an example, but no nearer than this, may still have a cause of its own."""
_FAINT_VARIANT = 1.2
"""The same for one that differs in little but its test's name."""
_MOST_UNSHARED_WORDS = 0.7
"""With less in common, failures at one place are variants, and those at different places are unlike."""

_WORD = re.compile(r"[A-Z]+[0-9]{3,5}\b|(?<![^\W_])[^\W\d]\w*")
_ARGUMENTS = r" with data set |(?<=\w)\["
_MOST_WORDS = 40
_MOST_ODD_NUMBERS = 3
_MOST_EXAMPLES = 40
_MOST_GROUPS = 1000


class _Group:
    """Failures that are the same, and what they are compared by."""

    def __init__(self, failures: list[Failure]) -> None:
        self.failures = failures
        self.first = first = failures[0]
        self.words = frozenset(wording(first).split())
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.split(_ARGUMENTS, first.report.name[:200])[0])
        self.name = frozenset(re.findall(r"[a-z]{3,}", spaced.lower()))
        self.numbers = _numbers_in(first)
        are_many = len(failures) > _MOST_ODD_NUMBERS
        are_all_equal = are_many and all(_numbers_in(each) == self.numbers for each in failures)
        self.usual_numbers = self.numbers if are_all_equal else None
        """Those of its message, if it has many failures and they all have the same."""
        self.distances: list[float] = []
        """From each of the examples."""
        self.novelty = _FARTHEST
        """The least of those, and of `from_the_known`."""
        self.from_the_known = _FARTHEST
        """Its distance from the nearest failure that the reader knows."""


class Causes(NamedTuple):
    """A run's failures, ready to be shown by any number of examples."""

    examples: list[Failure]
    distinct: int
    """How many of the first examples are like none before them. The others are variants."""
    groups: list[_Group]
    """Those of the examples first."""

    @property
    def likely(self) -> int:
        """How many of the first examples are more than faint variants."""
        return sum(group.novelty >= _VARIANT for group in self.groups[: len(self.examples)])

    def members(self, shown: int) -> tuple[list[list[Failure]], list[Failure]]:
        """For each of the first examples, the failures that are most like it; and those that are like none of them.

        What is most like a failure that the reader knows is among neither.
        """
        alike: list[list[Failure]] = [[] for _ in range(shown)]
        others: list[Failure] = []
        for position, group in enumerate(self.groups):
            distances = group.distances[:shown]
            if position < shown:
                alike[position] += group.failures
            elif group.from_the_known < min([*distances, _UNLIKE]):
                continue
            elif distances and min(distances) < _UNLIKE:
                alike[distances.index(min(distances))] += group.failures
            else:
                others += group.failures
        return alike, others


def wording(failure: Failure) -> str:
    """Its message without numbers, other than those of a code such as TS2339."""
    words = _WORD.findall(re.sub(r"0x\w+", "", failure.text[:600]))[:_MOST_WORDS]
    return " ".join(word if word.isupper() else word.rstrip("0123456789") for word in words)


def find_causes(
    failures: Sequence[Failure], *preferred: Container[Failure], known: Container[Failure] = (), faint: bool = False
) -> Causes:
    """Distinct causes that ended the run early come first, and then those among each of the `preferred` failures.

    The causes of the failures that the reader has `known` are left out. With `faint`, the examples go on for longer.
    """
    same: dict[object, list[Failure]] = defaultdict(list)
    for failure in failures:
        where = (failure.place, failure.file) if failure.report.name else None
        same[wording(failure) or failure.report.name, where, *(failure in each for each in preferred)].append(failure)
    groups = [_Group(part) for each in same.values() for part in _by_odd_numbers(each)]
    spread = Counter(word for group in groups for word in group.words | group.name)
    rarity = {word: math.log(1 + len(groups) / count) for word, count in spread.items()}
    known_groups = [group for group in groups if any(failure in known for failure in group.failures)]
    waiting, uncompared = _some_of_each_file([group for group in groups if group not in known_groups])
    for group in waiting if known_groups else ():
        distances = (_from_an_example(each, group, rarity) for each in known_groups[:_MOST_EXAMPLES])
        group.novelty = group.from_the_known = min(distances)

    def claim(group: _Group) -> tuple[list[bool], float, int]:
        """The group with the greatest is the next example."""
        reasons = [group.first.ends_early, *(group.first in each for each in preferred)]
        precedence = [reason and group.novelty >= _UNLIKE for reason in reasons]
        return precedence, round(group.novelty, 1), len(group.failures)

    chosen: list[_Group] = []
    least = _FAINT_VARIANT if faint else _VARIANT
    while waiting and len(chosen) < _MOST_EXAMPLES and (best := max(waiting, key=claim)).novelty >= least:
        chosen.append(best)
        waiting.remove(best)
        for group in waiting:
            group.distances.append(_from_an_example(best, group, rarity))
            group.novelty = min(group.novelty, group.distances[-1])
    distinct = max((count for count, group in enumerate(chosen, 1) if group.novelty >= _UNLIKE), default=0)
    return Causes([group.first for group in chosen], distinct, [*chosen, *waiting, *uncompared])


def _numbers_in(failure: Failure) -> tuple[str, ...]:
    return tuple(re.findall(r"\b[0-9]+\b", failure.text))


def _by_odd_numbers(failures: list[Failure]) -> list[list[Failure]]:
    """Where most have the same numbers, such as a status of 500, the few that have others stand apart."""
    parts: dict[tuple[str, ...], list[Failure]] = defaultdict(list)
    for failure in failures if len(failures) > _MOST_ODD_NUMBERS else ():
        parts[_numbers_in(failure)].append(failure)
    has_a_few_odd = 1 < len(parts) <= 1 + _MOST_ODD_NUMBERS and 2 * max(map(len, parts.values())) > len(failures)
    return list(parts.values()) if has_a_few_odd else [failures]


def _some_of_each_file(groups: list[_Group]) -> tuple[list[_Group], list[_Group]]:
    """As many as can be compared quickly, and the rest."""
    if len(groups) <= _MOST_GROUPS:
        return groups, []
    turns: Counter[tuple[str, str]] = Counter()

    def turn(group: _Group) -> int:
        turns[kind := (group.first.file, group.first.exception)] += 1
        return turns[kind]

    ordered = sorted(groups, key=turn)
    return ordered[:_MOST_GROUPS], ordered[_MOST_GROUPS:]


def _from_an_example(example: _Group, group: _Group, rarity: Mapping[str, float]) -> float:
    has_odd_numbers = example.usual_numbers not in (None, group.numbers)
    return max(_distance(example, group, rarity), _VARIANT if has_odd_numbers else 0)


def _distance(one: _Group, other: _Group, rarity: Mapping[str, float]) -> float:
    def unshared(ours: frozenset[str], theirs: frozenset[str]) -> float:
        """From 0 to 1. A word that most failures have counts for little."""
        everything = math.fsum(map(rarity.__getitem__, ours | theirs))
        return math.fsum(map(rarity.__getitem__, ours ^ theirs)) / everything if everything else 0

    ours, theirs = one.first, other.first
    if ours.report.shape != theirs.report.shape:
        return _FARTHEST
    words = unshared(one.words, other.words) if one.words else 1
    if not ours.report.name:
        return _BETWEEN_DIAGNOSTICS + _FOR_A_DIAGNOSTICS_WORDS * words
    distance = (
        _FOR_OTHER_WORDS * words
        + _FOR_ANOTHER_NAME * unshared(one.name, other.name)
        + _FOR_ANOTHER_FILE * (ours.file != theirs.file)
        + _FOR_ANOTHER_EXCEPTION * (ours.exception != theirs.exception)
        + _FOR_THE_SAME_THROW * (ours.thrown_at is not None and ours.thrown_at == theirs.thrown_at)
    )
    if ours.exception and one.words != other.words and ours.place != theirs.place:
        return max(distance, _BETWEEN_EXCEPTIONS)
    if words > _MOST_UNSHARED_WORDS:
        is_the_same_place = ours.place is not None and ours.place == theirs.place
        return max(distance, _FOR_OTHER_WORDS if is_the_same_place else _UNLIKE)
    return distance
