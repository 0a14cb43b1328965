"""All the reports in a log, and the heading above each of its lines."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

from ...._base.quick_typing import NamedTuple
from ..cues import SearchedText
from ..transcript import Transcript
from .errors import cover, crashes, diagnostics, tracebacks
from .sections import failed_tests
from .shapes import FAILED_UNIT, Report, indent_of

_FILE_HEADING = r"(?:FILE: | ?(?:FAIL|PASS) +)?(?:[A-Za-z]:)?[^\s:]*[\w\]]\.[a-zA-Z]\w{0,5}:?(?: \([^()]*\))?$"
_SPACED_PATH = r"(?:/|[A-Za-z]:\\)[^:]*\.[a-zA-Z]\w{0,5}$"

# A program that runs jobs side by side puts the job's name before each line.
_JOB = (
    r"([\w@/.-]+[: ][a-z][\w:-]*):(?: |$)|([\w.-]+) +\|(?: |$)|\[(?![A-Z]+\]|info|warn|error)([\w@/. -]+)\](?: |$)"
    r"|(#[0-9]+) [0-9]+\.[0-9]+(?: |$)|([0-9]+):(?: |$)"
)
_TRIED_LINES = 60
_LEAST_SHARE_WITH_A_JOB = 0.7
_MOST_JOBS = 40

_MOST_CRASHES = 100


class Reports(NamedTuple):
    """What a log says of failures."""

    found: list[Report]
    """In order. A runner may state one failure several times."""
    lines: Sequence[str]
    """The log's lines, without a job's name before them or spaces after them."""


def find_reports(transcript: Transcript) -> Reports:
    """The lines of jobs that ran side by side are sorted out first, so that each report is whole."""
    lines, jobs = _sorted_into_jobs(list(map(str.rstrip, transcript.lines)))
    found = [] if jobs else _reports_in(lines, transcript)
    for job, indexes in jobs.items():
        own = [lines[index] for index in indexes]
        for report in _reports_in(own, SearchedText("\n".join(own))):
            title, body = ([indexes[each] for each in part] for part in (report.title, report.body))
            found.append(report._replace(title=title, body=body, unit=f"[{job.replace('/', ':')}] "))
    if not transcript.is_complete:
        found = [_up_to_a_gap(report, transcript.numbers) for report in found]
    return Reports(sorted(found, key=lambda report: report.title[-1]), lines)


def find_headings(lines: Sequence[str], reports: Sequence[Report]) -> dict[int, int]:
    """For the index of each line that has a heading, the index of that."""
    headings = _under_files(lines)
    for report in reports:
        if report.shape == "test" or (report.shape == "diagnostic" and report.file):
            title = report.title[0 if report.shape == "test" else -1]
            headings |= {index: title for index in report.body if index > title}
    return headings


def _reports_in(lines: Sequence[str], searched: SearchedText) -> list[Report]:
    found, covered = failed_tests(lines), bytearray(len(lines))
    for report in found:
        cover(covered, [*report.title, *report.body])
    found += itertools.islice(crashes(lines, searched, covered), _MOST_CRASHES)
    found += tracebacks(lines, searched, covered)
    found += diagnostics(lines, searched, covered, _under_files(lines))
    return _with_packages(found, lines)


def _with_packages(reports: list[Report], lines: Sequence[str]) -> list[Report]:
    """Some runners name only a test's file, and its package in a verdict further down."""
    has_need = any(report.form == "nested" for report in reports)
    verdicts = [index for index, line in enumerate(lines if has_need else ()) if re.match(FAILED_UNIT, line)]

    def with_its_package(report: Report) -> Report:
        position = bisect.bisect(verdicts, report.title[-1])
        has_one = report.form == "nested" and position < len(verdicts)
        return report._replace(unit=f"{lines[verdicts[position]].split()[1]}/") if has_one else report

    return list(map(with_its_package, reports))


def _up_to_a_gap(report: Report, numbers: Sequence[int]) -> Report:
    """Beyond lines that the sample lacks, a body may be another failure's."""
    top = report.title[-1]
    return report._replace(body=[index for index in report.body if numbers[index] - numbers[top] == index - top])


def _sorted_into_jobs(lines: list[str]) -> tuple[list[str], dict[str, list[int]]]:
    """The lines without their jobs' names, and the indexes of each job's lines. Most logs have no jobs."""
    job_of = re.compile(_JOB).match
    tried = list(filter(None, lines[:: len(lines) // _TRIED_LINES + 1]))
    if sum(bool(job_of(line, 0, 100)) for line in tried) <= len(tried) * _LEAST_SHARE_WITH_A_JOB:
        return lines, {}
    bare: list[str] = []
    jobs: dict[str, list[int]] = defaultdict(list)
    for index, line in enumerate(lines):
        match = job_of(line, 0, 100)
        bare.append(line[match.end() :] if match else line)
        jobs[match[match.lastindex or 0] if match else ""].append(index)
    return (bare, jobs) if len(jobs) <= _MOST_JOBS else (lines, {})


def _under_files(lines: Sequence[str]) -> dict[int, int]:
    """A line that only names a file heads the lines below it that are indented further."""
    headings: dict[int, int] = {}
    is_heading = re.compile(f"{_FILE_HEADING}|{_SPACED_PATH}").match
    heading: int | None = None
    for index, line in enumerate(lines):
        if not line:
            continue
        if heading is not None and indent_of(line) > indent_of(lines[heading]):
            headings[index] = heading
        else:
            heading = index if len(line) < 300 and is_heading(line) else None
    return headings
