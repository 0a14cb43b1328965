"""A runner's own totals: the lines that hold them, and how many failures they count."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence

from ...._base.quick_typing import NamedTuple
from ..cues import Cue, SearchedText
from ..roles import is_passing_test
from .reports import Reports
from .shapes import FAILED_UNIT

_COUNTS = Cue("fail|error|problem|offense|pass|tests|pending|skip")
_FAILED = r"(?:failed|failures?|failing|fail|errors?|errored)"
_SOME_OF_ALL = r"\b([0-9]{1,7}) of [0-9]+ (?:tests? )?failed"
_COUNT_FIRST = rf"(?<![\w.:/#-])([0-9]{{1,7}}) (?:previous |tests? |specs? |examples? )?{_FAILED}\b(?!\s*+[:=]? ?[0-9])"
_COUNT_LAST = rf"(?<!expected )\b{_FAILED}(?:: *|=| +)([0-9]{{1,7}})(?=$|[,;)]|\.$|\s+[|\]]|\s+[a-z]+:)"
_LISTED = r"(?:\[ +failed +\]|you failed) ([0-9]{1,7}) tests?\b"
_PROBLEMS = r"\b([0-9]{1,7}) (?:problems?|offenses?)\b"
_OF_OTHER_THINGS = (
    r"(?:\[\w+\])?\W*(?:test (?:files|suites)|suites|snapshots?|assertions|containers)\b"
    r"|.*\b(?:targets? failed|snapshots? failed|suite|make|npm|exit|code)\b|.*\w\.[a-z]{1,4}[ :(]"
)
"""Counts of something other than tests, of one file's tests, and statuses."""
_COUNTED_WORDS = r"pass\w*|fail\w*|error\w*|skip\w*|warn\w*|pending|todo|deselected|x?[a-z]*ed|and|was|were|ok|s$"
_COMPANION = r"\b[1-9][0-9]* (?:passing|pass|passed|pending|tests?|failed)\b|\b(?:tests|pass|cancelled) [1-9]"
_ALL_TESTS = (
    r"\b([0-9]{1,7}) (?:total|runs|examples?|specs?|tests?(?:,(?! listed)| in | completed| across))"
    r"|^\W*(?:\w+\] |\u2139 )?tests(?: run)?:? ([0-9]{1,7})(?:,|$)"
)
_PASSED_TESTS = r"\b[0-9]+ (?:tests? )?(?:pass|success)"
_SOME_TESTS = r"\b([0-9]{1,7}) (?:tests? )?(?:pass|fail|error|skip|pending|xfail|xpass|success|ignored)"
_TAP_PLAN = r"1\.\.[0-9]{1,9}(?:\s|$)"
_TAP_RESULT = r"( *+)(not )?ok(?: |$)"
_TAP_EXCUSE = r"(?i)(?<!\\)# *(?:todo|skip)"
_LONGEST = 200
_MOST_WORDINGS = 10
_REACH_OF_COMPANIONS = 3


class RunnerTotals(NamedTuple):
    failures: int | None
    """How many the runner counts, if it says."""
    lines: list[int]
    """The indexes of the lines that say so, and of the other counts beside the last."""


class StatedCounts:
    """All that a log says of how many tests have failed, and how many have run.

    A runner may count each unit and then all, or each unit alone. So lines of one wording are added up.
    """

    def __init__(self, searched: SearchedText, reports: Reports) -> None:
        found, self._lines = reports
        detailed = [report for report in found if report.body and report.shape != "crash"]
        # Inside a report, a count is only a test's own output.
        self._quoted = {index for report in detailed for index in (*report.title, *report.body)}
        self._last_report = max((report.title[-1] for report in detailed), default=0)
        self._candidates = [index for index in searched.matching(_COUNTS) if self._may_count(index)]
        wordings: dict[str, dict[int, int]] = defaultdict(dict)
        for index in self._candidates:
            if count := _failures_counted(line := self._lines[index].lower()):
                wordings[_wording(line)][index] = count
        self._wordings = sorted(wordings.values(), key=self._likelihood, reverse=True)[:_MOST_WORDINGS]
        self.sums = [sum(counts.values()) for counts in self._wordings]
        """One for each wording, the likeliest to be the total first."""

    def totals(self, found: int, may_be_two_runners: bool) -> RunnerTotals:
        """Those that agree with how many failures were `found`, as two runners' may together; or else the likeliest."""
        if not self._wordings and (by_the_plan := totals_of_tap(self._lines)):
            return by_the_plan
        if not self._wordings:
            return RunnerTotals(None, [each for each in self._candidates if re.match(FAILED_UNIT, self._lines[each])])
        likeliest, *others = self._wordings
        choices = [[likeliest], *([other] for other in others if max(other) > max(likeliest))]
        choices += ([likeliest, other] for other in others if may_be_two_runners)
        if len({self._lines[index] for index in likeliest}) == 1:  # The totals may be printed twice.
            choices.append([{max(likeliest): likeliest[max(likeliest)]}])
        sums = [sum(sum(counts.values()) for counts in choice) for choice in choices]
        position = sums.index(found) if found in sums else 0
        lines = {index for counts in choices[position] for index in (*counts, *self._companions(max(counts)))}
        return RunnerTotals(sums[position], sorted(lines))

    @functools.cached_property
    def tests_run(self) -> int:
        """A measure that two runs share if they have run the same tests. It is 0 if the runner does not say."""
        said = [self._lines[index].lower() for index in self._candidates]
        said = [line for line in said if not re.match(_OF_OTHER_THINGS, line)]
        whole = sum(int("".join(match)) for line in said for match in re.findall(_ALL_TESTS, line)[:1])
        if whole or not any(re.search(_PASSED_TESTS, line) for line in said):
            return whole
        return sum(int(number) for line in said for number in re.findall(_SOME_TESTS, line))

    def _may_count(self, index: int) -> bool:
        line = self._lines[index]
        return len(line) <= _LONGEST and index not in self._quoted and not is_passing_test(line)

    def _likelihood(self, counts: dict[int, int]) -> tuple[bool, int, int, int]:
        """Totals mostly follow the reports, and one line of them is better than many."""
        return max(counts) > self._last_report, sum(counts.values()), -len(counts), max(counts)

    def _companions(self, last: int) -> list[int]:
        around = range(max(0, last - _REACH_OF_COMPANIONS), min(len(self._lines), last + 2))
        return [index for index in around if self._may_count(index) and re.search(_COMPANION, self._lines[index])]


def totals_of_tap(lines: Sequence[str]) -> RunnerTotals | None:
    """TAP states only how many tests are planned. If all have a result, its failures can be counted.

    `None` unless it has a plan and a failure.
    """
    plans = [index for index, line in enumerate(lines) if line.startswith("1..") and re.match(_TAP_PLAN, line)]
    results = failures = 0
    failed_indent = -1  # That of the last failure, until a result that is indented less has summed it up.
    for match in filter(None, map(re.compile(_TAP_RESULT).match, lines if plans else ())):
        indent, has_failed = len(match[1]), bool(match[2]) and not re.search(_TAP_EXCUSE, match.string)
        results += not indent
        failures += has_failed and failed_indent <= indent
        failed_indent = indent if has_failed else -1 if indent < failed_indent else failed_indent
    planned = sum(int(lines[index][3:].split()[0]) for index in plans)
    return RunnerTotals(failures if results == planned else None, plans) if failures else None


def _failures_counted(line: str) -> int:
    if re.match(_OF_OTHER_THINGS, line):
        return 0
    for pattern in (_SOME_OF_ALL, _COUNT_LAST, _COUNT_FIRST, _LISTED, _PROBLEMS):
        if numbers := re.findall(pattern, line):
            return sum(map(int, numbers))
    return 0


def _wording(line: str) -> str:
    """Its first plain words, without those that come and go with the counts."""
    words = [word.strip("[]():,.;!") for word in line.split()]
    return " ".join([word for word in words if word.isalpha() and not re.fullmatch(_COUNTED_WORDS, word)][:4])
