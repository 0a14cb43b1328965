"""Showing a failed test run or build as an inventory: what ended it, its totals, its files, and each cause once.

The rules:

1. Every cause has its message and then its frame before any has more. Only past a dozen causes, of which the later ones
   are mostly one bug's many faces, do the first ones' frames in the code under test come sooner.
2. Failures that are like an example are only counted. Passing tests are never shown.
3. Variants of a cause and further details may take only a part of the budget, so most inventories leave room unused.
4. A count is exact, says `at least`, or is left out, as `Inventory.certainty` allows.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from ..._base.quick_typing import NamedTuple
from ..._base.text import plural
from .._analysis.cues import FEATURE_CUES, shape_of
from .._analysis.failures.causes import find_causes, wording
from .._analysis.failures.comparison import Comparison
from .._analysis.failures.failure import Failure
from .._analysis.failures.inventory import Certainty, Inventory
from .._analysis.failures.seen import SeenText
from .._analysis.roles import is_passing_test
from .._analysis.transcript import Transcript
from .._values.follow_up import FollowUp
from .excerpt import Draft, Drafts, Pointer, read_of_lines, shorten
from .sheet import LINE_WIDTH, Sheet
from .taking import best_answers, take_each

# The width of lines.
_WIDTH = 160
_TITLE_WIDTH = 200
_FEW_CAUSES = 4
_LABEL = r"^(?:[\w\s#]{1,40}: +|E?\s*[-+] ?)"
_TURNING_POINT = r"(?i)\b(?:got|but was|actual|received)\b| [=!]= "

# How much of each part is shown.
_MOST_CRASHES = 3
_MOST_TOTALS = 8
_MOST_OTHER_LINES, _MOST_LINES_OF_MISSED_FAILURES = 6, 15
_LAST_LINES = 2
_REACH_OF_TOTALS = 8
_LEAST_RATING_SHARE = 0.3
_FIRST_EXAMPLES, _LIKELIEST_CAUSES = 3, 12
_MOST_WITH_VARIANTS = 14
_FEWEST_FILES, _FIRST_FILES, _MOST_FILES, _FILES_A_STEP = 3, 24, 1000, 5
_FEWEST_PLACES, _FIRST_PLACES, _MOST_PLACES = 6, 12, 60
_MOST_DETAILS, _DETAILS_BEHIND_A_FILTER = 48, 2
_LEAST_RELEVANCE = 0.8
_SAYS_SOMETHING = r"(?!ok\s|\s*[0-9]* +\|).*?[^\W\d]\W+\w(?!.*:$)"
"""A lone word does not, nor a unit that has passed, nor quoted code, nor a line that only introduces others."""

# The budget.
_SHARE_WITH_EXTRAS = 0.62
_SHARE_BESIDE = 0.15
_ROOMY = 1200
"""With less room, a marker gives only the options of its `read`, and the notice the rest."""
_MARKER_TOKENS, _COMMAND_TOKENS, _PLACE_TOKENS = 14, 14, 3


class _Portions(NamedTuple):
    """How much one draft shows."""

    examples: int
    thrown: int = 0
    """How many of the examples have their own frame if it is in the code under test."""
    framed: int = 0
    """How many have it wherever it is."""
    details: int = 0
    """How many further lines each has."""
    files: int = _FEWEST_FILES
    places: int = _FEWEST_PLACES
    """How many of an error's repeats are named by their lines."""
    others: int = 0
    """How many lines from outside all reports."""


def inventory_drafts(
    sheet: Sheet,
    transcript: Transcript,
    run: Mapping[Transcript, Inventory],
    comparison: Comparison | None,
    ratings: Sequence[float],
    share: float,
    seen: SeenText | None = None,
    read_of: Callable[[Failure], FollowUp] | None = None,
) -> Drafts:
    """The barest has one example. `run` has the inventory of each stream, and `ratings` may be empty.

    What the reader has `seen` is left out. `read_of` gives a failure in full, if its lines would not.
    """
    others = _other_lines(transcript, run[transcript], sheet.intent, ratings)
    others = [index for index in others if not (seen and seen.has(transcript.lines[index]))]
    layout = _InventoryLayout(sheet, transcript, run, comparison, others, share, seen, read_of)
    all_portions = list(layout.all_portions())
    return lambda step: layout.draft(all_portions[step]), len(all_portions) - 1


def show_beside_an_inventory(sheet: Sheet, transcript: Transcript, inventory: Inventory, share: float) -> None:
    """Of the stream that lists no failures: all of a very short one, or else its totals, its end and its errors."""
    lines, limit = transcript.lines, min(share, sheet.room * _SHARE_BESIDE)
    said = [index for index, line in enumerate(lines) if line.strip() and not is_passing_test(line)]
    if transcript.size > limit:
        messages = [index for each in (*inventory.crashes, *inventory.failures) for index in each.message]
        errors = {shape_of(lines[index]): index for index in transcript.alarms}
        said = [*inventory.totals.lines, *messages, *said[-_LAST_LINES:], *reversed(errors.values())]
    take_each(sheet, transcript, said, limit, _WIDTH)


def since_the_last_run(comparison: Comparison) -> str:
    """A run whose output fits leaves no record, so the reader is told which runs count."""
    return f"since the last run: {comparison.gone} gone, {len(comparison.new)} new (of runs that were stored)"


class _InventoryLayout:
    """Makes drafts of one inventory, in any portions."""

    def __init__(
        self,
        sheet: Sheet,
        transcript: Transcript,
        run: Mapping[Transcript, Inventory],
        comparison: Comparison | None,
        others: Sequence[int],
        share: float,
        seen: SeenText | None,
        read_of: Callable[[Failure], FollowUp] | None,
    ) -> None:
        self._sheet = sheet
        self._read_of = read_of
        self._transcript = transcript
        self._inventory = inventory = run[transcript]
        self._comparison = comparison if transcript is max(run, key=lambda each: len(run[each].failures)) else None
        self._has_the_total = inventory.is_confirmed and sum(bool(each.failures) for each in run.values()) == 1
        self._share = share
        self._is_behind_a_filter = seen is not None
        seen = seen or SeenText()
        self._new = set(comparison.new if comparison else ())
        known = seen.among([*inventory.failures, *inventory.crashes], transcript.lines)
        asked_for = _asked_for(sheet.intent, inventory.failures)
        self._causes = find_causes(
            inventory.failures, asked_for, self._new, known=known, faint=self._is_behind_a_filter
        )
        crashes = {wording(each): each for each in inventory.crashes if each not in known}
        self._crashes = list(crashes.values())[:_MOST_CRASHES]
        self._totals = [
            index for index in inventory.totals.lines[-_MOST_TOTALS:] if not seen.has(transcript.lines[index])
        ]
        self._files = Counter(filter(None, (failure.file for failure in inventory.failures)))
        self._others = others
        self._is_roomy = share >= _ROOMY
        self._width = LINE_WIDTH if self._is_roomy and self._causes.distinct <= _FEW_CAUSES else _WIDTH

    def all_portions(self) -> Iterator[_Portions]:
        """From the barest to the fullest."""
        distinct, files, others = self._causes.distinct, len(self._files), len(self._others)
        portions = _Portions(examples=0 if self._crashes else 1)
        yield portions
        # Behind a filter there is little room, and a variant may be the only sign of a bug.
        first = min(self._causes.likely, _LIKELIEST_CAUSES) if self._is_behind_a_filter else 0
        for part, most, step in (
            ("examples", min(distinct, _FIRST_EXAMPLES), 1),
            ("thrown", min(distinct, _FIRST_EXAMPLES, first), 1),
            ("examples", first, 1),
            ("files", min(files, _FIRST_FILES), 1),
            ("others", min(others, 1), 1),
            ("examples", min(distinct, _LIKELIEST_CAUSES), 1),
            ("thrown", min(distinct, _LIKELIEST_CAUSES), 1),
            ("examples", distinct, 1),
            ("files", min(files, _MOST_FILES), _FILES_A_STEP),
            ("framed", max(distinct, first), 1),
            ("others", others, 1),
            ("places", _FIRST_PLACES, _FEWEST_PLACES),
        ):
            while getattr(portions, part) < most:
                yield (portions := portions._replace(**{part: min(most, getattr(portions, part) + step)}))
        yield from self._with_extras(portions)

    def draft(self, portions: _Portions) -> Draft:
        rows = _Rows(self._transcript, self._width, self._is_roomy, self._read_of)
        alike, unlike = self._causes.members(portions.examples)
        examples = self._causes.examples[: portions.examples]

        def add_examples(ends_early: bool) -> None:
            for position, failure in enumerate(examples):
                if failure.ends_early == ends_early:
                    framed = max(portions.framed, portions.thrown if failure.thrown_at else 0)
                    lines = _lines_of(failure, position < framed, portions.details)
                    rows.add_example(failure, lines, self._said_of(failure, alike[position], portions.places))

        for crash in self._crashes:
            is_last = crash.report.title[-1] == len(self._transcript) - 1
            said = ["the output ends here"] if is_last else []
            rows.add_example(crash, _lines_of(crash, True, portions.details), said)
        add_examples(ends_early=True)
        rows.add_lines(self._totals)
        if comparison := self._comparison:
            rows.add_marker(since_the_last_run(comparison))
        if self._files and len(self._inventory.failures) > 1:
            rows.add_marker(_by_file(self._files, portions.files, self._inventory.certainty))
        add_examples(ends_early=False)
        if unlike:
            rows.add_marker(f"{self._counted(len(unlike), 'other failure') or 'other failures'} not shown")
        if others := sorted(self._others[: portions.others]):
            rows.add_marker("from the rest of the output:")
            rows.add_lines(others)
        lead = max([*unlike[:1], *self._crashes, *examples], key=_has_more_to_read)
        first, last = rows.numbers_of(lead)
        last = max([last, *(rows.numbers_of(failure)[1] for failure in unlike)])  # The notice leads on to the unshown.
        flags = self._read_of(lead).options_as_shell_text() if self._read_of else f"--lines {first}-{last}"
        return Draft(rows.rows, sorted(rows.shown), self._clause(), flags, bool(rows.cut))

    def _with_extras(self, portions: _Portions) -> Iterator[_Portions]:
        """Variants, more places and then details, for as long as the inventory stays short."""
        rows = self.draft(portions).rows
        spare = max(self._share * _SHARE_WITH_EXTRAS, _ROOMY) - self._sheet.cost_of_note("\n".join(map(str, rows)))
        spare -= _COMMAND_TOKENS * sum(isinstance(row, Pointer) for row in rows)
        for variant in self._causes.examples[portions.examples : _MOST_WITH_VARIANTS]:
            spare -= self._cost_of([*variant.report.title, *_lines_of(variant, True, 0)])
            spare -= _MARKER_TOKENS + _COMMAND_TOKENS * self._is_roomy
            if spare < 0:
                return
            yield (portions := portions._replace(examples=portions.examples + 1, framed=portions.framed + 1))
        spare -= 0 if self._inventory.has_tests else _PLACE_TOKENS * min(len(self._inventory.failures), _MOST_PLACES)
        if spare < 0:
            return
        yield (portions := portions._replace(places=_MOST_PLACES))
        shown = [*self._crashes, *self._causes.examples[: portions.examples]]
        for position in range(_DETAILS_BEHIND_A_FILTER if self._is_behind_a_filter else _MOST_DETAILS // len(shown)):
            further = [index for failure in shown for index in failure.details[position : position + 1]]
            spare -= self._cost_of(further)
            if not further or spare < 0:
                return
            yield portions._replace(details=position + 1)

    def _cost_of(self, indexes: Iterable[int]) -> float:
        return sum(self._sheet.cost(self._transcript, index, self._width) for index in set(indexes))

    def _said_of(self, example: Failure, alike: Sequence[Failure], most_places: int) -> list[str]:
        """Such as `80 failures like this, 1 of them new`."""
        new = sum(failure in self._new for failure in alike)
        said = ["new"] if new == len(alike) else []
        if len(alike) > 1:
            parts = [f"{self._counted(len(alike), 'failure') or 'more'} like this"]
            if 0 < new < len(alike):
                parts.append(f"{new} of them new")
            if example.report.shape == "diagnostic" and (places := _places(alike, example, most_places)):
                parts.append(f"also at {places}")
            if example.report.form == "report" and len(alike) <= _FEWEST_PLACES:  # Its lines are no way to find them.
                names = (shorten(each.report.name, _WIDTH // 2).text for each in alike if each is not example)
                parts.append(f"also {'; '.join(names)}")
            said.append(", ".join(parts))
        return said

    def _counted(self, number: int, noun: str) -> str:
        certainty = self._inventory.certainty
        return "" if certainty == "unknown" else plural(number, noun, at_least=certainty == "at least")

    def _clause(self) -> str:
        return f"{plural(len(self._inventory.failures), 'failure') if self._has_the_total else 'failures'} by cause"


class _Rows:
    """The rows of one draft, and which lines they show."""

    def __init__(
        self,
        transcript: Transcript,
        width: int,
        has_whole_commands: bool,
        read_of: Callable[[Failure], FollowUp] | None,
    ) -> None:
        self.rows: list[str | Pointer] = []
        self.shown: set[int] = set()
        self.cut: set[int] = set()
        self._transcript = transcript
        self._width = width
        self._has_whole_commands = has_whole_commands
        self._read_of = read_of or self._read_of_its_lines

    def add_marker(self, text: str) -> None:
        self.rows.append(f"[... {text}]")

    def add_lines(self, indexes: Sequence[int]) -> None:
        lines = self._transcript.lines
        long = [lines[index] for index in indexes if len(lines[index]) > self._width]
        for index in indexes:
            self._add(index, self._width, _telling_columns(lines[index], long) if lines[index] in long else [])

    def add_example(self, failure: Failure, lines: Iterable[int], said: Sequence[str]) -> None:
        """Its marker has what is `said` of it, and how to read the rest of its report, if there is any."""
        title, width = failure.report.title, max(self._width, _TITLE_WIDTH)
        for index in title:  # A test's own name ends a long title, unless its arguments do.
            line = self._transcript.lines[index]
            self._add(index, width, [] if line.endswith(")") or not failure.report.name else [len(line) - width // 2])
        self.add_lines(sorted(set(lines) - set(title)))
        text, read = "; ".join([*said, "in full"]), self._read_of(failure)
        if all(map(self._has_whole, failure.report.body)):
            self.rows += [f"[... {'; '.join(said)}]"] if said else []
        elif self._has_whole_commands:
            self.rows.append(Pointer(text, read))
        else:
            self.add_marker(f"{text}: {read.options_as_shell_text()}")

    def numbers_of(self, failure: Failure) -> tuple[int, int]:
        span = failure.report.span
        return self._transcript.numbers[span[0]], self._transcript.numbers[span[-1]]

    def _read_of_its_lines(self, failure: Failure) -> FollowUp:
        return read_of_lines(self._transcript, *self.numbers_of(failure))

    def _has_whole(self, index: int) -> bool:
        return (index in self.shown and index not in self.cut) or not self._transcript.lines[index].strip()

    def _add(self, index: int, width: int, anchors: Sequence[int]) -> None:
        transcript = self._transcript
        text, is_cut = shorten(transcript.lines[index], width, anchors, transcript.holes.get(index, ()))
        self.rows.append(text)
        self.shown.add(index)
        if is_cut:
            self.cut.add(index)


def _telling_columns(line: str, others: Sequence[str]) -> list[int]:
    """What a cut must keep of a long line: where it begins to differ from a like one, or else its second value."""
    value = re.sub(_LABEL, "", line)
    for other in others:
        pairs = enumerate(zip(value, re.sub(_LABEL, "", other), strict=False))
        if (column := next((column for column, (ours, theirs) in pairs if ours != theirs), 0)) > _WIDTH // 2:
            return [len(line) - len(value) + column]
    turn = re.search(_TURNING_POINT, line)
    return [turn.start()] if turn else []


def _has_more_to_read(failure: Failure) -> bool:
    return failure.report.shape != "crash" or len(failure.report.body) > 1


def _lines_of(failure: Failure, is_framed: bool, details: int) -> list[int]:
    """What has no test's name is known by its place, so that is always shown."""
    report = failure.report
    needs_a_place = report.shape == "crash" or not (report.name or report.file)
    frame = failure.frame if is_framed else failure.frame[: 1 if needs_a_place else 0]
    return [*failure.message, *frame, *failure.details[:details]]


def _asked_for(intent: str, failures: Sequence[Failure]) -> set[Failure]:
    texts = [f"{each.report.name} {each.file} {each.text}" for each in failures] if intent else []
    return {failures[position] for position in best_answers(intent, texts, _LEAST_RELEVANCE)}


def _by_file(files: Counter[str], most: int, certainty: Certainty) -> str:
    """Such as `failures by file: tests/{a.py 3, b.py 1}`. The folder that all share is named once."""
    named = {path.removeprefix("./"): failures for path, failures in files.most_common(most)}
    levels = zip(*(path.split("/")[:-1] for path in named), strict=False)
    root = "".join(f"{level[0]}/" for level in itertools.takewhile(lambda level: len(set(level)) == 1, levels))
    folders: dict[str, list[str]] = defaultdict(list)
    for path, failures in named.items():
        folder, slash, name = path.removeprefix(root).rpartition("/")
        folders[folder + slash].append(name if certainty == "unknown" else f"{name} {failures}")
    listed = _in_folder(root, [_in_folder(folder, names) for folder, names in folders.items()], len(named))
    more = f", {plural(len(files) - most, 'more file', at_least=certainty != 'exact')}" if len(files) > most else ""
    return f"failures by file{', at least' if certainty == 'at least' else ''}: {listed}{more}"


def _in_folder(folder: str, entries: Sequence[str], files: int = 0) -> str:
    listed = ", ".join(entries)
    return f"{folder}{{{listed}}}" if folder and max(files, len(entries)) > 1 else folder + listed


def _places(failures: Sequence[Failure], example: Failure, most: int) -> str:
    """Such as `a.c: 3, 9; b.c: 4`. The list of files has their folders."""
    places = list(dict.fromkeys(each.place for each in failures if each.place and each.place != example.place))
    lines: dict[str, list[int]] = defaultdict(list)
    for file, line in places[:most]:
        lines[file].append(line)
    names = Counter(file.rpartition("/")[2] for file in lines)
    listed: list[str] = []
    for file, numbers in lines.items():
        name = file.rpartition("/")[2]
        listed.append(f"{name if names[name] == 1 else file}: {', '.join(map(str, sorted(numbers)))}")
    return "; ".join(listed) + (" and more" if places[most:] else "")


def _other_lines(transcript: Transcript, inventory: Inventory, intent: str, ratings: Sequence[float]) -> list[int]:
    """The lines outside all reports that may tell something more, the likeliest first.

    The last lines are the verdict, unless the totals are near them. Errors before totals that agree are only what tests
    have logged. Where no totals agree, the cause may be elsewhere, and the `ratings` say where.
    """
    found, lines = inventory.reports
    told = {index for report in found for index in (*report.title, *report.body)} | set(inventory.totals.lines)
    last_total = max(inventory.totals.lines, default=-_REACH_OF_TOTALS)
    ending = [index for index in range(last_total + _REACH_OF_TOTALS, len(lines))[-10:] if lines[index].strip()]
    has_missed_some = inventory.certainty == "at least"
    errors = transcript.errors if has_missed_some else transcript.alarms
    if inventory.is_confirmed:
        errors = [index for index in (*transcript.matching(FEATURE_CUES["refusal"]), *errors) if index > last_total]
    least = max(ratings, default=0) * _LEAST_RATING_SHARE
    rated = sorted((index for index, each in enumerate(ratings) if each >= least), key=lambda index: -ratings[index])
    files = {failure.file.rpartition("/")[2] for failure in inventory.failures[:_FIRST_FILES] if failure.report.name}

    def is_news(index: int) -> bool:
        line = lines[index][:200]
        lists_a_failure = index > last_total >= 0 and any(file in line for file in files if file)
        return not (index in told or lists_a_failure or is_passing_test(line)) and bool(re.match(_SAYS_SOMETHING, line))

    first_of_shape: dict[str, int] = {}
    for index in filter(
        is_news, [*best_answers(intent, lines)[:2], *ending[: -_LAST_LINES - 1 : -1], *rated, *errors[::-1]]
    ):
        first_of_shape.setdefault(shape_of(lines[index]), index)
    return list(first_of_shape.values())[: _MOST_LINES_OF_MISSED_FAILURES if has_missed_some else _MOST_OTHER_LINES]
