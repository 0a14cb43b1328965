"""The failures of a run, each once; whether their number can be trusted; and how two runs differ.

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
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ..transcript import Transcript
from .causes import wording
from .failure import Failure
from .reports import Reports, find_reports
from .shapes import ANNOUNCED, PATH, Report, indent_of, is_a_test_file
from .totals import RunnerTotals, runner_totals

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

    @property
    def is_confirmed(self) -> bool:
        """Whether the runner itself counts as many failures."""
        return self.certainty == "exact" and self.totals.failures == len(self.failures)

    @property
    def has_tests(self) -> bool:
        return any(failure.report.name for failure in self.failures)


class Comparison(NamedTuple):
    """How a run's failures differ from those of an earlier one."""

    gone: int
    new: list[Failure]


def take_inventory(transcript: Transcript) -> Inventory:
    found, lines = reports = find_reports(transcript)
    totals = runner_totals(transcript, reports)
    tests = _each_test_once([report for report in found if report.shape == "test"], lines, totals.failures)
    tests, errors = _tests_and_errors(tests, found, lines, totals.failures)
    errors = _each_error_once(errors, lines, totals.failures)
    tests, crashes = _with_crashes(tests, [report for report in found if report.shape == "crash"], lines)
    files = _TestFiles(found, lines)
    failures = [*(Failure(files.added_to(each), lines, files.running_at(each)) for each in tests)]
    failures += (Failure(report, lines) for report in errors)
    certainty = _certainty_of(failures, totals.failures, transcript.is_complete)
    return Inventory(failures, [Failure(report, lines) for report in crashes], totals, certainty, reports)


def compare(earlier: Sequence[Inventory], later: Sequence[Inventory]) -> Comparison | None:
    """Each run has an inventory for each stream, or none if it passed. `None` unless all their failures are known."""
    before, now = ([failure for each in run for failure in each.failures] for run in (earlier, later))
    if (earlier and not before) or any(each.certainty != "exact" for each in (*earlier, *later) if each.failures):
        return None
    unpaired = Counter(map(_identity, before))
    new: list[Failure] = []
    for failure in now:
        if unpaired[identity := _identity(failure)]:
            unpaired[identity] -= 1
        else:
            new.append(failure)
    tests_are_missing = any(unpaired[_identity(failure)] for failure in before if failure.report.name)
    has_stopped_elsewhere = any(each.crashes for each in later) or _obstacles(later) - _obstacles(earlier)
    if tests_are_missing and has_stopped_elsewhere:  # A test that has not run is not gone.
        return None
    return Comparison(unpaired.total(), new)


def _obstacles(run: Sequence[Inventory]) -> set[tuple[str, str]]:
    """What may have kept tests from running: a crash, a failed import, or an error of the build."""
    failures = (failure for each in run for failure in each.failures)
    return {_identity(failure) for failure in failures if failure.ends_early or not failure.report.name}


def _identity(failure: Failure) -> tuple[str, str]:
    """What stays the same from run to run. A diagnostic's line moves, and a test's message may vary."""
    report = failure.report
    if not report.name:
        return failure.file, wording(failure)
    name = report.name if report.body else report.name.partition(" - ")[0]
    return "", re.sub(r"(?<=\w):[0-9]+(?::[0-9]+)?\b|(?<= line )[0-9]+|(?<= @ )[0-9]+|^(?:Failure|Error):", "", name)


def _certainty_of(failures: Sequence[Failure], total: int | None, is_complete: bool) -> Certainty:
    """A runner may leave out of its total a file that it could not load, or an error outside its tests."""
    tests = [failure for failure in failures if failure.report.name]
    if total and total < len(failures) and total not in (len(tests), sum(not each.ends_early for each in tests)):
        return "unknown"
    if 0 < len(tests) < len(failures) and not any(each.report.body for each in tests):  # The errors may be theirs.
        return "unknown"
    return "exact" if is_complete and len(failures) >= (total or 0) else "at least"


def _tests_and_errors(
    tests: list[Report], found: Sequence[Report], lines: Sequence[str], total: int | None
) -> tuple[list[Report], list[Report]]:
    """Those of the failed tests and of the other errors that count beside each other."""
    errors = [report for report in found if report.shape in ("diagnostic", "traceback")]
    placed = [report for report in errors if report.is_placed]
    if any(report.body for report in tests):
        return tests, [report for report in placed if len(tests) != total and not indent_of(lines[report.title[0]])]
    if placed and len(placed) >= (total or 0):
        return [report for report in tests if report.form == "nested"], placed
    return tests, errors


def _with_crashes(
    tests: list[Report], crashes: list[Report], lines: Sequence[str]
) -> tuple[list[Report], list[Report]]:
    """A crash just below a failed test's title takes that test's place. Gives the tests, and the other crashes."""
    by_title = {report.title[-1]: report for report in tests}
    others: list[Report] = []
    for crash in crashes:
        above = crash.title[0] - 1
        if test := by_title.get(above):
            by_title[above] = crash._replace(title=[*test.title, *crash.title], name=test.name)
        else:
            is_announced = above >= 0 and re.match(ANNOUNCED, lines[above])
            others.append(crash._replace(title=[above, *crash.title]) if is_announced else crash)
    return list(by_title.values()), others


def _each_test_once(reports: Sequence[Report], lines: Sequence[str], total: int | None) -> list[Report]:
    forms: dict[str, list[Report]] = defaultdict(list)
    parents = {report.name.rpartition("/")[0] for report in reports if report.form == "nested"}
    for report in reports:
        if (report.body or report.name not in parents) and not _has_only_subtests(report, lines):
            forms[report.form].append(report)
    tests: list[Report] = []
    names = _Names()
    for form in sorted(forms.values(), key=_how_much_is_said, reverse=True):
        further = _without_restated([report for report in form if report.body], lines, total)
        if tests:
            further = [report for report in further if report.name not in names and len(tests) != total]
        elif not further or form[0].form == "nested" or (len(further) < (total or 0) and form[0].form != "numbered"):
            # These titles are no mere mentions of the others.
            told = {report.name for report in further}
            further += {report.name: report for report in form if report.name not in told}.values()
        tests += further
        for report in further:
            names.add(report.name)
    return sorted(tests, key=lambda report: report.title[-1])


def _how_much_is_said(reports: Sequence[Report]) -> tuple[int, int]:
    return sum(len(report.body) for report in reports), len(reports)


def _has_only_subtests(report: Report, lines: Sequence[str]) -> bool:
    return bool(re.search(_ONLY_SUBTESTS, "\n".join(lines[index][:100] for index in report.body[:_COMPARED_LINES])))


def _without_restated(reports: list[Report], lines: Sequence[str], total: int | None) -> list[Report]:
    """A runner may list its failures again at the end. But two tests may also have one name and one message."""
    if len(reports) == total or all(report.form == "nested" for report in reports):
        return reports
    copies: dict[tuple[str, ...], list[Report]] = defaultdict(list)
    for report in reports:
        said = [line for index in report.body[: 2 * _COMPARED_LINES] if (line := lines[index].strip())]
        copies[report.name, *said[:_COMPARED_LINES]].append(report)
    if all(len(each) % 2 == 0 for each in copies.values()):
        return [report for each in copies.values() for report in each[len(each) // 2 :]]
    return [each[-1] for each in copies.values()]


def _each_error_once(reports: list[Report], lines: Sequence[str], total: int | None) -> list[Report]:
    """A build may state an error again, at its end or for each file that includes it. The last statement counts."""

    def statement(report: Report) -> str | int:
        if len(report.title) > 1 or not report.file:
            return report.title[-1]
        return report.file + lines[report.title[0]].partition(report.file)[2]

    if len(reports) == total:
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
        self._mentioned: dict[str, set[str]] = defaultdict(set)
        for report in reports:
            if match := report.form == "worded" and re.match(_FILE_AND_NAME, report.name):
                self._mentioned[match[2].replace("::", ".")].add(match[1])
        begins = re.compile(_FILE_BEGINS).match
        tried = lines if any(report.form in ("dashed", "closing", "tap") for report in reports) else ()
        self._beginnings = [
            (index, match[1] or match[2]) for index, line in enumerate(tried) if (match := begins(line, 0, 300))
        ]

    def added_to(self, report: Report) -> Report:
        files = self._mentioned.get(re.sub(r"^ERROR at \w+ of ", "", report.name), ())
        return report._replace(file=min(files)) if len(files) == 1 else report

    def running_at(self, report: Report) -> str:
        position = bisect.bisect_left(self._beginnings, (report.title[0], ""))
        file = self._beginnings[position - 1][1] if position else ""
        return file if is_a_test_file(file) else ""
