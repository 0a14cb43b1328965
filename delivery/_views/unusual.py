"""Finding what is unlike the rest: the rare lines of a log, and the odd rows of a table or an array."""

import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

_Column = TypeVar("_Column", bound=Hashable)

_ZEROS = str.maketrans("123456789", "000000000")
_TRIED_WIDTH = 200
_LEAST_WORD_COUNT = 4
_RARE_LINE_SHARE = 0.004
_LEAST_REPETITIVE_SHARE = 0.6
_LEAST_ROWS = 8
_RARE_VALUE_SHARE = 0.05
_MOST_ODD_SHARE = 0.2
_OUTLIER_RANGES = 2


def templates(lines: Sequence[str]) -> list[str]:
    """Each line with only the words that many lines have. Lines that one statement printed mostly share a template."""
    masked = re.sub("00+", "0", "\n".join(line[:_TRIED_WIDTH] for line in lines).translate(_ZEROS)).split("\n")
    copies = Counter(masked)
    counts: Counter[str] = Counter()
    for line, count in copies.items():
        for word in set(line.split()):
            counts[word] += count
    least = max(_LEAST_WORD_COUNT, len(lines) * _RARE_LINE_SHARE * 2)

    def template(line: str) -> str:
        words = (word if counts[word] >= least else "*" for word in line.split())
        return " ".join(word for word, _ in itertools.groupby(words))

    template_of = {line: template(line) for line in copies}
    return [template_of[line] for line in masked]


def rare_lines(lines: Sequence[str]) -> list[int]:
    """The indexes of lines whose template few others have, the rarest first. Only a repetitive text has any."""
    found = templates(lines)
    counts = Counter(found)
    most = max(3, len(lines) * _RARE_LINE_SHARE)
    rare = [index for index, template in enumerate(found) if template and counts[template] <= most]
    if counts["*"] < len(lines) * (1 - _LEAST_REPETITIVE_SHARE):  # Lines that share no word with the rest are rare too.
        rare += [index for index, template in enumerate(found) if template == "*" and counts["*"] > most]
    if len(rare) > len(lines) * (1 - _LEAST_REPETITIVE_SHARE):
        return []
    distinct = {
        lines[index].translate(_ZEROS): index for index in sorted(rare, reverse=True) if re.search(r"\w", lines[index])
    }
    starts = set(rare)
    # The first line of a rare block says what the block is.
    return sorted(distinct.values(), key=lambda index: (index - 1 in starts, counts[found[index]], index))


class Oddity(NamedTuple, Generic[_Column]):
    row: int
    column: _Column
    turn: int
    """How many earlier rows are odd in the same way."""
    sharers: int


def odd_rows(columns: Mapping[_Column, Sequence[str]]) -> list[Oddity[_Column]]:
    """Rows with a rare value, a rare form of value or an outlying number. One of each oddity comes before a second."""
    found = [oddity for column, values in columns.items() for oddity in _oddities(column, values)]
    first_of_row: dict[int, Oddity[_Column]] = {}
    for oddity in sorted(found, key=lambda oddity: (oddity.turn, oddity.sharers, oddity.row)):
        first_of_row.setdefault(oddity.row, oddity)
    return list(first_of_row.values())


def _oddities(column: _Column, values: Sequence[str]) -> Iterator[Oddity[_Column]]:
    if len(values) < _LEAST_ROWS:
        return
    groups = _rare_groups(values)
    if groups is None:
        groups = [*(_rare_groups(_forms(values)) or ()), *_outliers(values)]
    for rows in groups:
        yield from (Oddity(row, column, turn, len(rows)) for turn, row in enumerate(rows))


def _rare_groups(values: Sequence[str]) -> list[list[int]] | None:
    """The rows of each rare value, or `None` if the values are too varied for any to stand out."""
    counts = Counter(values)
    usual = max(counts.values())
    rare = {value for value, count in counts.items() if count <= max(1, len(values) * _RARE_VALUE_SHARE, usual / 8)}
    if sum(map(counts.__getitem__, rare)) > len(values) * _MOST_ODD_SHARE or len(rare) > 12:
        return None
    groups: dict[str, list[int]] = {value: [] for value in sorted(rare)}
    for row, value in enumerate(values) if rare else ():
        if value in rare:
            groups[value].append(row)
    return list(groups.values())


def _forms(values: Sequence[str]) -> list[str]:
    """Whether each is empty, a number, a short text or a long one."""
    usual = sorted(map(len, values))[len(values) // 2]
    is_number = re.compile(r"[-+]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?%?").fullmatch

    def form(value: str) -> str:
        if value in ("", "null"):
            return value
        return "long" if len(value) > 4 * usual + 20 else "number" if is_number(value) else "text"

    return list(map(form, values))


def _outliers(values: Sequence[str]) -> list[list[int]]:
    """The rows whose numbers lie far above the rest, and those far below, the farthest first."""
    is_number = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]+)?").fullmatch
    numbers = sorted((float(value), row) for row, value in enumerate(values) if is_number(value))
    if len(numbers) < len(values) * (1 - _MOST_ODD_SHARE):
        return []
    low, high = numbers[len(numbers) // 20][0], numbers[-1 - len(numbers) // 20][0]
    reach = (high - low) * _OUTLIER_RANGES
    above = [row for number, row in reversed(numbers) if number > high + reach]
    below = [row for number, row in numbers if number < low - reach or number < 0 < low]
    return [above, below]
