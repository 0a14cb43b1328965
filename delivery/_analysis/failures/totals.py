"""A runner's own totals: the lines that hold them, and how many failures they count."""

import re
from collections import defaultdict
from typing import NamedTuple

from ..cues import Cue, SearchedText
from ..roles import is_passing_test
from .reports import Reports

_COUNTS = Cue("fail|error|problem|offense")
_FAILED_UNIT = r"FAIL\t\S"
_FAILED = r"(?:failed|failures?|failing|fail|errors?|errored)"
_COUNT_FIRST = rf"(?<![\w.:/#-])([0-9]{{1,7}}) (?:previous |tests? |specs? |examples? )?{_FAILED}\b(?!\s*+[:=]? ?[0-9])"
_COUNT_LAST = rf"\b{_FAILED}(?:: *|=| +)([0-9]{{1,7}})(?=$|[,;)]|\.$|\s+[|\]]|\s+[a-z]+:)"
_LISTED = r"(?:\[ +failed +\]|you failed) ([0-9]{1,7}) tests?\b"
_PROBLEMS = r"\b([0-9]{1,7}) (?:problems?|offenses?)\b"
_OF_OTHER_THINGS = (
    r"(?:\[\w+\])?\W*(?:test (?:files|suites)|suites|snapshots?|assertions|containers)\b"
    r"|.*\b(?:targets? failed|snapshots? failed|suite|make|npm|exit|code)\b|.*\w\.[a-z]{1,4}[ :(]"
)
"""Counts of something other than tests, of one file's tests, and statuses."""
_COUNTED_WORDS = r"pass\w*|fail\w*|error\w*|skip\w*|warn\w*|pending|todo|deselected|x?[a-z]*ed|and|was|were|ok|s$"
_COMPANION = r"\b[1-9][0-9]* (?:passing|pass|passed|pending|tests?|failed)\b|\b(?:tests|pass|cancelled) [1-9]"
_LONGEST = 200
_REACH_OF_COMPANIONS = 3


class RunnerTotals(NamedTuple):
    failures: int | None
    """How many the runner counts, if it says."""
    lines: list[int]
    """The indexes of the lines that say so, and of the other counts beside the last."""


def runner_totals(searched: SearchedText, reports: Reports) -> RunnerTotals:
    """Inside a report, a count is only a test's own output.

    A runner may count each unit and then all, or each unit alone. So lines of one wording are added up, and the
    largest sum is the total.
    """
    found, lines = reports
    quoted = {
        index for report in found if report.body and report.shape != "crash" for index in (*report.title, *report.body)
    }
    candidates = searched.matching(_COUNTS)
    wordings: dict[str, dict[int, int]] = defaultdict(dict)
    for index in candidates:
        line = lines[index].lower()
        if len(line) <= _LONGEST and index not in quoted and (count := _failures_counted(line)):
            wordings[_wording(line)][index] = count
    if not wordings:
        return RunnerTotals(None, [index for index in candidates if re.match(_FAILED_UNIT, lines[index])])
    counts = max(wordings.values(), key=lambda counts: (sum(counts.values()), -len(counts), max(counts)))
    around = range(max(0, max(counts) - _REACH_OF_COMPANIONS), min(len(lines), max(counts) + 2))
    companions = [index for index in around if index not in quoted and _is_a_companion(lines[index])]
    return RunnerTotals(sum(counts.values()), sorted({*counts, *companions}))


def _failures_counted(line: str) -> int:
    if re.match(_OF_OTHER_THINGS, line) or is_passing_test(line):
        return 0
    for pattern in (_COUNT_LAST, _COUNT_FIRST, _LISTED, _PROBLEMS):
        if numbers := re.findall(pattern, line):
            return sum(map(int, numbers))
    return 0


def _wording(line: str) -> str:
    """Its first plain words, without those that come and go with the counts."""
    words = [word.strip("[]():,.;!") for word in line.split()]
    return " ".join([word for word in words if word.isalpha() and not re.fullmatch(_COUNTED_WORDS, word)][:4])


def _is_a_companion(line: str) -> bool:
    return len(line) < 100 and bool(re.search(_COMPANION, line)) and not is_passing_test(line)
