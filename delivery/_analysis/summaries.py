"""The lines in which a run sums itself up: its verdict, and the totals of each of its units."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..._base.quick_typing import NamedTuple
from .cues import NO_DIGITS, Cue
from .passing_run import PassingRun
from .roles import MOST_LIKE_TOTALS, is_total, lists_counts, wording_of
from .transcript import Transcript

_TALLY = Cue(
    "test result:|tests run:|\ntests: |build succe|built in |compiled successfully",
    (
        r" (?:passed|passing|failed|failing|examples|specs|assertions|problems)\b(?<![a-z] passed)(?<![a-z] failed)",
        r"\nran [0-9]+ test",
    ),
)
_ENDING = (
    r"[0-9] (?:tests?\b|packages|modules|warnings?|source files)|build (?:finish|complet)|success|finished|\bbuilt\b"
    r"|^ok\b|^pass(?:ed)?\b|^done\b|leaving directory|linking|compiled|succeeded|complete!"
)
_LAST_LINES = 12
_MOST_COPIES = 30
_MOST_FAMILIES = 20
"""The search for the names of units reads the whole log for each family of totals."""
_LEAST_SHARED_WORDS = 3
_MOST_SHARE_OF_COUNTS = 0.25
_ONES = str.maketrans("023456789", "111111111")
_NUMBER = r"(?<![\w/-])[0-9][0-9.,]*"
"""One that is no part of a name."""
_ROW_OF_TOTALS = r"(?i)\s*(?:total|all files)[\s|]+[0-9]"
_ROW = r"[^|]*?\S(?:[\s|]+[0-9.]+%?(?![^\s|])){2}"
_RULE = r"[-=+|\s]{8,}$"


class UnitTotals(NamedTuple):
    groups: list[list[int]]
    """The indexes of the totals of each wording."""
    details: list[list[int]]
    """Groups that one of the others sums up, as a module's total does those of its classes."""
    repeats: set[int]
    """Totals that say nothing beyond the others."""
    headings: dict[int, int]
    """For a total that does not name its unit, the index of the line that does."""


def tallies(transcript: Transcript) -> list[int]:
    """The indexes of the lines that count tests or say that a build is done, the last first."""
    lines = transcript.lines
    found = [index for index in transcript.matching(_TALLY) if len(lines[index]) < 200]
    copies = Counter(lines[index].translate(NO_DIGITS) for index in found)
    return [index for index in reversed(found) if copies[lines[index].translate(NO_DIGITS)] <= _MOST_COPIES]


def verdicts(run: PassingRun, totals: UnitTotals, rare: Sequence[int]) -> list[int]:
    """The last tally of each wording, and the `rare` lines that list counts or, at the very end, say all is done."""
    end = len(run.texts) - _LAST_LINES

    def sums_up(index: int) -> bool:
        text = run.texts[index][:200].lower().strip()
        return lists_counts(text) or (index >= end and bool(re.search(_ENDING, text)))

    found = {*tallies(run.transcript), *filter(sums_up, rare)}.difference(run.routine, *totals.details)
    last_of = {wording_of(run.texts[index]): index for index in sorted(found)}
    return sorted(last_of.values(), reverse=True)


def find_totals(run: PassingRun) -> UnitTotals:
    texts = run.texts

    @functools.cache  # Lines that differ only in their digits are judged once.
    def counts_something(text: str) -> bool:
        return is_total(text) or lists_counts(text)

    found = [index for index in run.others if counts_something(texts[index].translate(_ONES))]
    if not found:
        return UnitTotals([], [], set(), {})
    # The next total may say the same with more words, such as the name of the unit.
    repeats = {a for a, b in itertools.pairwise(found) if b == a + 1 and texts[a].strip() in texts[b].strip()[1:]}
    groups, details = _grouped(texts, [index for index in found if index not in repeats])

    names, headings = _UnitNames(run, set(found)), dict[int, int]()
    families: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for wording, group in groups.items():  # `5 passed` and `5 passed, 1 skipped` come from one kind of unit.
        families[wording[:1]] += group
    nameless = [sorted(family) for family in families.values() if not all(map(names.is_unique, family))]
    for family in nameless[:_MOST_FAMILIES]:
        headings |= names.headings(family)
    for family in nameless:  # Many counts that belong to no unit are progress, of which the last says all.
        progress = [index for index in family[:-1] if index not in headings and not names.is_unique(index)]
        repeats.update(progress if len(progress) > _MOST_COPIES else ())

    kept = [[index for index in group if index not in repeats] for group in groups.values()]
    for total in (index for index in found if re.match(_ROW_OF_TOTALS, texts[index])):
        if table := _table_around(texts, total):
            header, *rows = table
            headings |= dict.fromkeys(rows, header)
            kept.append([row for row in rows if row != total])
    return UnitTotals([group for group in kept if group], details, repeats, headings)


def _grouped(texts: Sequence[str], found: Sequence[int]) -> tuple[dict[tuple[str, ...], list[int]], list[list[int]]]:
    """The totals of each wording, and apart from them the groups that add words to the wording of a smaller one."""
    by_wording: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index in found:  # A name before a row of dots is no part of the wording.
        by_wording[wording_of(texts[index].rpartition("...")[2])].append(index)
    groups: dict[tuple[str, ...], list[int]] = {}
    details: list[list[int]] = []
    for wording, group in by_wording.items():
        if not is_total(texts[group[0]]) and len(group) > len(texts) * _MOST_SHARE_OF_COUNTS:
            continue  # These are the log's records, and sum nothing up.
        shorter = (by_wording.get(wording[:end], []) for end in range(_LEAST_SHARED_WORDS, len(wording)))
        if any(0 < len(other) < len(group) and other[-1] > group[-1] for other in shorter):
            details.append(group)
        else:
            groups[wording] = group
    return groups, details


def _table_around(texts: Sequence[str], total: int) -> list[int]:
    """The header and the rows of the table that has this row of totals, as a report of coverage does."""

    def is_inside(index: int) -> bool:
        return bool(re.match(f"{_RULE}|{_ROW}", texts[index][:200])) and not re.match(_ROW_OF_TOTALS, texts[index])

    above = list(itertools.takewhile(is_inside, range(total - 1, 0, -1)))
    below = list(itertools.takewhile(is_inside, range(total + 1, len(texts))))
    if not above:
        return []
    return [above[-1] - 1, *(index for index in (*above[::-1], total, *below) if not re.match(_RULE, texts[index]))]


class _UnitNames:
    """Finds the line that names the unit of a total, such as `Running tests/api.rs` or `> shop@1.0.0 test`.

    Such a line occurs once, but about as many lines begin with its first word as there are totals.
    """

    def __init__(self, run: PassingRun, totals: set[int]) -> None:
        self._run = run
        self._keys = {index: (run.units[index], re.sub(_NUMBER, "", run.texts[index][:200])) for index in run.others}
        self._copies = Counter(self._keys.values())
        unique = (index for index in run.others if self.is_unique(index) and index not in totals)
        openings = {index: run.texts[index].split()[0].translate(NO_DIGITS) for index in unique}
        # Of several lines in a row that begin alike, the first has the name.
        self._openings = {index: word for index, word in openings.items() if openings.get(index - 1) != word}
        self._counts = Counter(self._openings.values())

    def is_unique(self, index: int) -> bool:
        """Whether no other line is the same but for numbers."""
        return self._copies[self._keys[index]] == 1

    def headings(self, totals: Sequence[int]) -> dict[int, int]:
        """For each of these like totals, the nearest such line above it that comes after the total before."""
        openings, units, numbers = self._openings, self._run.units, self._run.transcript.numbers
        usable = {word for word, count in self._counts.items() if 2 <= count <= 2 * len(totals)}
        # What follows the last total, and does not come before the first, closes a unit.
        closing = {word for index, word in openings.items() if index > totals[-1]}
        usable -= closing - {word for index, word in openings.items() if index < totals[0]}
        headings: dict[int, int] = {}
        for position, (previous, total) in enumerate(itertools.pairwise([-1, *totals])):
            above = [index for index in range(total - 1, previous, -1) if openings.get(index) in usable]
            above = [index for index in above if units[index] == units[total]]
            if position >= MOST_LIKE_TOTALS:  # From here on, a hole in a sample may hide whole units.
                above = [index for index in above if numbers[total] - numbers[index] == total - index]
            counts = Counter(openings[index] for index in above)
            if above:  # A word that begins several lines of one unit names its parts.
                headings[total] = min(above, key=lambda index: counts[openings[index]] > 1)
        return headings
