"""Finding what is unlike the rest: in runs of like lines, among the rows of a table or an array, and in a log.

It goes by counts alone, and knows no words of any language.
"""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from .tables import DIGITS, mask_numbers

_Column = TypeVar("_Column", bound=Hashable)
_Batched = TypeVar("_Batched")

BATCH_ROWS = 5000
"""About so many rows are compared at once, which bounds the memory that their cells take."""

_ZEROS = str.maketrans("123456789", "000000000")
_SEPARATORS = ',;|:="()[]{}\t'
_AS_SPACES = bytes.maketrans(_SEPARATORS.encode(), b" " * len(_SEPARATORS))
_ALL_BUT_SEPARATORS = bytes(byte for byte in range(256) if chr(byte) not in _SEPARATORS)

_STRETCH_LINES = 40
_MOST_FORMS_IN_A_STRETCH = 10
_LEAST_RUN_LINES = 100
_USUAL_SHARE = 0.95
_LEAST_GROUP_LINES = 30
_MOST_WORDS = 40
_LAST_WORDS = 3
_UNLIKE_SHARE = 0.03
_FEW_SHARERS = 10
"""Of more lines that are odd in one way, the first stands for all."""

_LEAST_ROWS = 8
_ODD_SHARE = 0.2
_ODD_SHARE_OF_NAMES = 0.005
_RARITY = 5
"""Every usual value is at least so many times as common as any rare one."""
_OUTLIER_RANGES = 2
QUANTITY = re.compile(r"(-?[0-9]{1,30}(?:\.[0-9]+)?)(?:%|[a-zA-Z]{1,3})?")

_TRIED_WIDTH = 200
_LEAST_WORD_COUNT = 4
_RARE_LINE_SHARE = 0.004
_LEAST_REPETITIVE_SHARE = 0.6
_MOST_LINES_OF_A_LOG = 40_000


class Oddity(NamedTuple, Generic[_Column]):
    row: int
    column: _Column
    turn: int
    """How many earlier rows are odd in the same way."""
    sharers: int
    """How many rows in all are odd in that way."""


def unlike_lines(lines: Sequence[str]) -> list[int]:
    """The indexes of the few lines that stand out from a long run of like ones, the oddest first."""
    found: list[Oddity[object]] = []
    for batch in batches(range(len(lines))):
        rows = _as_rows(lines, [index for index in batch if lines[index].strip()])
        for run in _runs(rows):
            by_frame: dict[str, list[_WordRow]] = defaultdict(list)
            for row in run:
                by_frame[row.frame].append(row)
            # Where several statements have printed the run, each has columns of its own too.
            groups = [
                group for group in by_frame.values() if _LEAST_GROUP_LINES <= len(group) < len(run) * _USUAL_SHARE
            ]
            for group in (run, *groups):
                found += odd_rows([row.position for row in group], _columns(group), _UNLIKE_SHARE)
    odd = [oddity.row for oddity in oddest_first(found) if not oddity.turn or oddity.sharers <= _FEW_SHARERS]
    copies: dict[str, list[int]] = defaultdict(list)
    for index in odd:
        copies[mask_numbers(lines[index][:_TRIED_WIDTH])].append(index)
    repeats = {index for each in copies.values() if len(each) > _FEW_SHARERS for index in each[1:]}
    return [index for index in odd if index not in repeats]


def odd_rows(
    rows: Sequence[int], columns: Mapping[_Column, Sequence[str]], share: float = _ODD_SHARE
) -> Iterator[Oddity[_Column]]:
    """The rows with a rare value, a rare form of value or an outlying number. Up to `share` of them count as rare."""
    for column, values in columns.items() if len(rows) >= _LEAST_ROWS else ():
        for places in _odd_groups(values, max(1, len(rows) * share)):
            yield from (Oddity(rows[place], column, turn, len(places)) for turn, place in enumerate(places))


def odd_values(values: Sequence[str]) -> list[Oddity[str]]:
    """As `odd_rows`, for a lone column of any length. A value's position is its row."""
    parts = batches(range(len(values)))
    return [oddity for rows in parts for oddity in odd_rows(rows, {"": values[rows[0] : rows[-1] + 1]})]


def rare_lines(lines: Sequence[str]) -> list[int]:
    """The indexes of lines that few others share a template with, the rarest first. Only a repetitive text has any.

    A log has many of these, such as each message that it prints once.
    """
    parts = batches(range(len(lines)), _MOST_LINES_OF_A_LOG)
    found = [[part[index] for index in _rare_among(lines[part[0] : part[-1] + 1])] for part in parts]
    return [index for turn in itertools.zip_longest(*found) for index in turn if index is not None]


def oddest_first(oddities: Iterable[Oddity[_Column]]) -> list[Oddity[_Column]]:
    """Each row once. One of each oddity comes before a second."""
    first_of_row: dict[int, Oddity[_Column]] = {}
    for oddity in sorted(oddities, key=lambda oddity: (oddity.turn, oddity.sharers, oddity.row)):
        first_of_row.setdefault(oddity.row, oddity)
    return list(first_of_row.values())


def batches(rows: Sequence[_Batched], size: int = BATCH_ROWS) -> Iterator[Sequence[_Batched]]:
    """Even parts of at most `size`."""
    count = -(-len(rows) // size)
    return (rows[len(rows) * part // count : len(rows) * (part + 1) // count] for part in range(count))


def _odd_groups(values: Sequence[str], most: float) -> Iterator[list[int]]:
    """The places of the values that are odd in each way."""
    counts = Counter(values)
    if len(counts) == 1:
        return
    masked = {value: mask_numbers(value) for value in counts}
    yield from _rare_groups(values, dict(zip(counts, counts, strict=True)), most)
    yield from _rare_groups(values, masked, most)
    if len(set(masked.values())) > most:
        # Among values that all differ, such as hashes, a few percent have a rare form by chance.
        fewest = max(1, len(values) * _ODD_SHARE_OF_NAMES)
        usual_length = sorted(map(len, values))[len(values) // 2]
        forms = {value: _form(value, usual_length) for value in counts}
        yield from _rare_groups(values, forms, most if "" in counts or "null" in counts else fewest)
        yield from _rare_groups(values, {value: masked[value][:2] for value in counts}, fewest)
        yield from _rare_groups(values, {value: masked[value][-3:] for value in counts}, fewest)
    yield from (places for places in _outliers(values, counts, most) if len(places) <= most)


def _rare_groups(values: Sequence[str], aspect_of: Mapping[str, str], most: float) -> Iterator[list[int]]:
    """The places of each aspect that is far rarer than all the usual ones."""
    sharers = Counter(map(aspect_of.__getitem__, values))
    ordered, rare_count = sorted(sharers.values()), 0
    for total, (count, following) in zip(itertools.accumulate(ordered), itertools.pairwise(ordered), strict=False):
        if total > most:
            break
        rare_count = count if following >= count * _RARITY else rare_count
    groups: dict[str, list[int]] = defaultdict(list)
    for place, value in enumerate(values) if rare_count else ():
        if sharers[aspect_of[value]] <= rare_count:
            groups[aspect_of[value]].append(place)
    for places in groups.values():
        # The hour of a log's last few lines is rare, but only because the log ends there.
        is_an_end = len(places) > 1 and (places[-1] == len(places) - 1 or places[0] == len(values) - len(places))
        if not (is_an_end and DIGITS.search(values[places[0]])):
            yield places


def _form(value: str, usual_length: int) -> str:
    if value in ("", "null"):
        return value
    return "long" if len(value) > 4 * usual_length + 20 else "number" if QUANTITY.fullmatch(value) else "text"


def _outliers(values: Sequence[str], counts: Counter[str], most: float) -> list[list[int]]:
    """The places of the numbers that lie far above the rest, and of those far below, the farthest first."""
    number_of = {value: float(match[1]) for value in counts if (match := QUANTITY.fullmatch(value))}
    numbers = sorted((number_of[value], place) for place, value in enumerate(values) if value in number_of)
    if len(numbers) < len(values) - most:
        return []
    low, high = numbers[len(numbers) // 20][0], numbers[-1 - len(numbers) // 20][0]
    reach = (high - low) * _OUTLIER_RANGES
    above = [place for number, place in reversed(numbers) if number > high + reach]
    below = [place for number, place in numbers if number < low - reach or number < 0 < low]
    return [above, below]


class _WordRow(NamedTuple):
    """A line as a row, whose cells are its words."""

    position: int
    words: list[str]
    opening: str
    """Its first word, with the numbers masked."""
    frame: str
    """How many words it has, and what separates them."""


def _as_rows(lines: Sequence[str], indexes: Sequence[int]) -> list[_WordRow]:
    mask = functools.cache(mask_numbers)
    rows: list[_WordRow] = []
    for index in indexes:
        data = lines[index].encode(errors="surrogatepass")  # Bytes are translated many times faster than text.
        words = data.translate(_AS_SPACES).decode(errors="surrogatepass").split(None, _MOST_WORDS) or [""]
        separators = data.translate(None, _ALL_BUT_SEPARATORS).decode()
        rows.append(_WordRow(index, words, mask(words[0][:_TRIED_WIDTH]), f"{len(words)}{separators}"))
    return rows


def _runs(rows: Sequence[_WordRow]) -> Iterator[list[_WordRow]]:
    """Lines are alike if they have few openings or few frames. One other stretch does not end a run."""

    def are_alike(stretch: Sequence[_WordRow]) -> bool:
        forms = min(len({row.opening for row in stretch}), len({row.frame for row in stretch}))
        return forms <= _MOST_FORMS_IN_A_STRETCH * len(stretch) / _STRETCH_LINES

    stretches = list(batches(rows, _STRETCH_LINES))
    marks = "".join("=" if are_alike(stretch) else "x" for stretch in stretches)
    for match in re.finditer("=+(?:x=+)*", marks):
        run = [row for stretch in stretches[match.start() : match.end()] for row in stretch]
        if len(run) >= min(_LEAST_RUN_LINES, len(rows)) and _keeps_its_forms(run):
            yield run


def _keeps_its_forms(run: Sequence[_WordRow]) -> bool:
    """Prose and code have few forms in a stretch too, but others in the next."""
    counters = Counter(row.opening for row in run), Counter(row.frame for row in run)
    usual = max(sum(count for _, count in counter.most_common(_MOST_FORMS_IN_A_STRETCH)) for counter in counters)
    return usual >= len(run) * _USUAL_SHARE


def _columns(rows: Sequence[_WordRow]) -> dict[object, Sequence[str]]:
    """The words that nearly all lines have, counted from the left and, where lengths vary, from the right."""
    lengths = sorted(len(row.words) for row in rows)
    least = lengths[int(len(rows) * _UNLIKE_SHARE)]
    places = [*range(least), *(range(-min(least, _LAST_WORDS), 0) if lengths[-1 - len(rows) // 50] > least else ())]
    columns: dict[object, Sequence[str]] = {"frame": [f"{row.frame} " for row in rows]}
    for place in places:
        columns[place] = [row.words[place] if -len(row.words) <= place < len(row.words) else "" for row in rows]
    return columns


def _rare_among(lines: Sequence[str]) -> list[int]:
    found = _templates(lines)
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


def _templates(lines: Sequence[str]) -> list[str]:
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
