"""Under which heading each line of a log stands: the title of its test, its error, or the name of its file."""

import re
from collections.abc import Sequence

from .reports import Report, indent_of

_FILE_HEADING = r"(?:FILE: | ?(?:FAIL|PASS) +)?(?:[A-Za-z]:)?[^\s:]*[\w\]]\.[a-zA-Z]\w{0,5}:?(?: \([^()]*\))?$"
_SPACED_PATH = r"(?:/|[A-Za-z]:\\)[^:]*\.[a-zA-Z]\w{0,5}$"


def find_headings(lines: Sequence[str], reports: Sequence[Report]) -> dict[int, int]:
    """For the index of each line that has a heading, the index of that."""
    headings = _under_files(lines)
    for report in reports:
        if report.shape == "section" or (report.shape == "diagnostic" and report.name):
            headings |= dict.fromkeys(report.lines[1:], report.lines.start)
    return headings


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
