"""The failures of a run, each once, and whether their number can be trusted.

The rules:

1. A runner may state a failure several times. The form of title that has the most to say is taken, and of the other
   forms only the tests that it lacks.
2. A test that has failed only because its subtests have is no failure of its own.
3. Beside the reports of failed tests, an error counts only if it is a compiler's: any other is a test's output. Beside
   a compiler's errors, a mere mention of a failure names a step of the build.
4. Counts are exact if the runner's total agrees, or if it has none. If that is higher, or the log is sampled, they are
   bounds. If it is lower, some failure has been found twice, and nothing is known.
"""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from ...._base.quick_typing import NamedTuple
from ..transcript import Transcript
from .failure import Failure
from .reports import Reports, find_reports
from .shapes import ANNOUNCED, PATH, PHASE, Report, indent_of, is_a_test_file
from .totals import RunnerTotals, StatedCounts

_FILE_BEGINS = rf"\s*+(?:Running (?:unittests )?({PATH})(?: \(|$)|({PATH})(?::$| \.\.))"
_FILE_AND_NAME = r"(\S+?)::(.*?)(?: - .*)?$"
_ONLY_SUBTESTS = r"[0-9]+ subtests? failed|subtestsFailed"
_WORDS_OF_A_NAME = 4
_COMPARED_LINES = 8

Certainty = Literal["exact", "at least", "unknown"]


class Inventory(NamedTuple):
    """What has failed in one stream."""

    failures: list[Failure]
    crashes: list[Failure]
    """Those that are not among the failures, since they belong to no failed test."""
    totals: RunnerTotals
    certainty: Certainty
    """What may be said of how many `failures` there are, and of any share of them."""
    reports: Reports
    stated: StatedCounts

    @property
    def is_confirmed(self) -> bool:
        """Whether the runner itself counts as many failures."""
        return self.certainty == "exact" and self.totals.failures == len(self.failures)

    @property
    def has_tests(self) -> bool:
        return any(failure.report.name for failure in self.failures)


def take_inventory(transcript: Transcript) -> Inventory:
    found, lines = reports = find_reports(transcript)
    stated = StatedCounts(transcript, reports)
    tests = _each_test_once([report for report in found if report.shape == "test"], lines, stated.sums)
    tests, errors = _tests_and_errors(tests, found, lines, stated.sums)
    tests, crashes = _with_crashes(tests, [report for report in found if report.shape == "crash"], lines)
    files = _TestFiles(found, lines)
    failures = [Failure(files.added_to(report), lines, files.running_at(report)) for report in tests]
    have_tests_run = any(report.body for report in tests)
    for report in _each_error_once(errors, lines, stated.sums):
        failures.append(Failure(report._replace(is_in_the_way=have_tests_run), lines))
    totals = stated.totals(len(failures), len({failure.report.form for failure in failures}) > 1)
    certainty = certainty_of(failures, totals.failures, transcript.is_complete)
    return Inventory(failures, [Failure(report, lines) for report in crashes], totals, certainty, reports, stated)


def certainty_of(failures: Sequence[Failure], total: int | None, is_complete: bool) -> Certainty:
    """A runner may leave out of its total a file that it could not load, or an error outside its tests."""
    tests = [failure for failure in failures if failure.report.name]
    if total and total < len(failures) and total not in (len(tests), sum(not each.ends_early for each in tests)):
        return "unknown"
    if 0 < len(tests) < len(failures) and not any(each.report.body for each in tests):  # The errors may be theirs.
        return "unknown"
    return "exact" if is_complete and len(failures) >= (total or 0) else "at least"


def _tests_and_errors(
    tests: list[Report], found: Sequence[Report], lines: Sequence[str], totals: Sequence[int]
) -> tuple[list[Report], list[Report]]:
    """Those of the failed tests and of the other errors that count beside each other."""
    errors = [report for report in found if report.shape in ("diagnostic", "traceback")]
    placed = [report for report in errors if report.is_placed]
    if 0 < len(tests) == len(placed) and all(map(_is_an_entry_of_a_summary, tests)):
        return [_joined(*pair) for pair in zip(tests, placed, strict=True)], []
    if any(report.body for report in tests):
        unindented = [report for report in placed if not indent_of(lines[report.title[0]])]
        return tests, unindented if len(tests) not in totals or len(unindented) in totals else []
    if placed and 2 * len(placed) >= next(iter(totals), 0):
        return [report for report in tests if report.form == "nested"], placed
    return tests, errors


def _is_an_entry_of_a_summary(report: Report) -> bool:
    """Such as `FAILED a.py::test_b - message`. In CI, the rest of a long message stands below it."""
    return (report.form == "worded" or not report.body) and bool(re.match(_FILE_AND_NAME, report.name))


def _joined(mention: Report, error: Report) -> Report:
    """A runner may print one line for each failure, and then name the tests in the same order."""
    return mention._replace(body=mention.body or error.body, name=mention.name.partition(" - ")[0])


def _with_crashes(
    tests: list[Report], crashes: list[Report], lines: Sequence[str]
) -> tuple[list[Report], list[Report]]:
    """A crash just below a failed test's title takes that test's place. Gives the tests, and the other crashes."""
    by_title = {report.title[-1]: report for report in tests}
    others: list[Report] = []
    for crash in crashes:
        above = crash.title[0] - 1
        if (test := by_title.get(above)) and test.form == "nested":
            by_title[above] = crash._replace(title=[*test.title, *crash.title], name=test.name, unit=test.unit)
        else:
            is_announced = above >= 0 and re.match(ANNOUNCED, lines[above])
            others.append(crash._replace(title=[above, *crash.title]) if is_announced else crash)
    return list(by_title.values()), others


def _each_test_once(reports: Sequence[Report], lines: Sequence[str], totals: Sequence[int]) -> list[Report]:
    forms: dict[str, list[Report]] = defaultdict(list)
    parents = {report.name.rpartition("/")[0] for report in reports if report.form == "nested"}
    for before, report in zip([None, *reports], reports, strict=False):
        if (report.body or report.name not in parents) and not _has_only_subtests(report, before, lines):
            forms[report.form].append(report)
    tests: list[Report] = []
    names = _Names()
    for form in sorted(forms.values(), key=_how_much_is_said, reverse=True):
        further = _without_restated([report for report in form if report.body], lines, totals)
        are_too_few = len(further) < next(iter(totals), 0) and form[0].form != "numbered"
        if tests:
            further = [report for report in further if report.name not in names]
        elif not further or are_too_few or form[0].form == "nested":
            # The titles without a body are failures too, and no mere mentions of the others.
            told = {report.name for report in further}
            further += {report.name: report for report in form if report.name not in told}.values()
        tests += further
        for report in further:
            names.add(report.name)
    return sorted(tests, key=lambda report: report.title[-1])


def _how_much_is_said(reports: Sequence[Report]) -> tuple[int, int]:
    return sum(len(report.body) for report in reports), len(reports)


def _has_only_subtests(report: Report, before: Report | None, lines: Sequence[str]) -> bool:
    """It says so, or it closes a block of indented lines in which the report `before` it stands."""
    if before and before.form == report.form == "tap":
        top = report.title[-1]
        if all(indent_of(line) > indent_of(lines[top]) for line in lines[before.title[-1] : top] if line.strip()):
            return True
    return bool(re.search(_ONLY_SUBTESTS, "\n".join(lines[index][:100] for index in report.body[:_COMPARED_LINES])))


def _without_restated(reports: list[Report], lines: Sequence[str], totals: Sequence[int]) -> list[Report]:
    """A runner may list its failures again at the end. But two tests may also have one name and one message."""
    if len(reports) in totals or all(report.form in ("nested", "tap") for report in reports):
        return reports
    first, second = reports[: len(reports) // 2], reports[len(reports) // 2 :]
    if len(second) in totals and sorted(each.name for each in first) == sorted(each.name for each in second):
        return second
    copies: dict[tuple[str, ...], list[Report]] = defaultdict(list)
    for report in reports:
        said = [line for index in report.body[: 2 * _COMPARED_LINES] if (line := lines[index].strip())]
        copies[report.unit, report.name, *said[:_COMPARED_LINES]].append(report)
    if all(len(each) % 2 == 0 for each in copies.values()):
        return [report for each in copies.values() for report in each[len(each) // 2 :]]
    return [each[-1] for each in copies.values()] if totals and len(reports) > totals[0] else reports


def _each_error_once(reports: list[Report], lines: Sequence[str], totals: Sequence[int]) -> list[Report]:
    """A build may state an error again, at its end or for each file that includes it. The last statement counts."""

    def statement(report: Report) -> str | int:
        if len(report.title) > 1 or not report.file:
            return report.title[-1]
        return report.unit + report.file + lines[report.title[0]].partition(report.file)[2]

    if len(reports) in totals:
        return reports
    return sorted({statement(report): report for report in reports}.values(), key=lambda report: report.title[-1])


class _Names:
    """Names of tests. Another statement of a name may have more or fewer of its suites before it."""

    def __init__(self) -> None:
        self._whole: set[tuple[str, ...]] = set()
        self._endings: set[tuple[str, ...]] = set()

    def add(self, name: str) -> None:
        endings = list(_endings_of(name))
        self._whole.update(endings[:1])
        self._endings.update(endings)

    def __contains__(self, name: str) -> bool:
        endings = list(_endings_of(name))
        return not (self._endings.isdisjoint(endings[:1]) and self._whole.isdisjoint(endings))


def _endings_of(name: str) -> Iterator[tuple[str, ...]]:
    """Its last words, and then fewer and fewer of them."""
    words = re.findall(r"[^\W_]+", name.partition(" - ")[0][-200:])[-_WORDS_OF_A_NAME:]
    return (tuple(words[start:]) for start in range(len(words)))


class _TestFiles:
    """What a log says of a test's file outside its report: in a mention of it, or in the line that began the file."""

    def __init__(self, reports: Sequence[Report], lines: Sequence[str]) -> None:
        self._mentioned: dict[tuple[str, str], set[str]] = defaultdict(set)
        for report in reports:
            if match := report.form == "worded" and re.match(_FILE_AND_NAME, report.name):
                self._mentioned[report.unit, match[2].replace("::", ".")].add(match[1])
        begins = re.compile(_FILE_BEGINS).match
        tried = lines if any(report.form in ("dashed", "closing", "tap") for report in reports) else ()
        self._beginnings = [
            (index, match[1] or match[2]) for index, line in enumerate(tried) if (match := begins(line, 0, 300))
        ]

    def added_to(self, report: Report) -> Report:
        files = self._mentioned.get((report.unit, re.sub(PHASE, "", report.name)), ())
        return report._replace(file=min(files)) if len(files) == 1 else report

    def running_at(self, report: Report) -> str:
        position = bisect.bisect_left(self._beginnings, (report.title[0], ""))
        file = self._beginnings[position - 1][1] if position else ""
        return file if is_a_test_file(file) else ""
