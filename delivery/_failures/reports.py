"""Where the report of each failure begins and ends.

There are three shapes. A section has a title, which is set in a rule, marked as failed or numbered. A diagnostic is
an error with a place in a file, and the lines indented below it. A traceback runs down to its message.
"""

import bisect
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from .._excerpt.cues import TRACEBACK, WARNING
from .._excerpt.transcript import Transcript

FRAME = r"\s*(?:at |from \S+:[0-9]|File \"|--> |\u276f |# \S+:[0-9]|#[0-9]+ )"
PLACE = r"(?:\[\w+\] +)?(?P<file>[^\s:()]+\.\w{1,6})(?::[0-9]+(?::[0-9]+)?|\([0-9,]+\)|:\[[0-9,]+\]):? "

_RULED = r"_+ (?P<ruled>(?!_ )\S.*?) _+$|---- (?P<dashed>\S+) \w+ ----$"
_MARKED = (
    r"\s*(?:--- FAIL: |FAIL(?:ED)?:? +|ERROR: (?=\w+ \()|ERROR (?=\S+::)|not ok [0-9]+(?: -)? |[0-9]{1,4}\) "
    r"|[\u25cf\u2716\u2717\u2715\u2718\u00d7\u274c] (?![0-9]+ |failing tests|Console$)"
    r"|Failed (?=\S+ \[)|\[ +FAILED +\] (?![0-9]+ ))(?P<marked>\S.*)"
    r"|(?:\[ERROR\] )?(?P<ended>[^\s>].*?) +(?:FAILED|<<< (?:FAILURE|ERROR)!)$"
)
_BANNER = r"={3,} .* ={3,}$"
_SECTION_END = r"[=\u23af-]{20}|\[INFO\]|failures:$|[0-9]+ (?:runs|tests|examples), |Tests: "
_TROUBLE = r"(?i)error|exception|traceback|assert|expect|fail|\.\w{1,5}:[0-9]"
_IN_A_FILE_SECTION = r"\s+[0-9]+:[0-9]+\s+(?:error|\u2716)"
_LONGEST_LOOSE_SECTION = 200
_LONGEST_BODY = 400
_OPENER_REACH = 100


class Report(NamedTuple):
    shape: Literal["section", "mention", "diagnostic", "traceback"]
    """A mention is a title with nothing below it, as in a closing list of failed tests."""
    lines: range
    name: str = ""
    """The test or the file, if it says."""


def find_reports(transcript: Transcript) -> list[Report]:
    """In order."""
    titled = list(_sections(transcript.lines))
    covered = bytearray(len(transcript))
    for report in titled:
        covered[report.lines.start : report.lines.stop] = b"\1" * len(report.lines)
    others: list[Report] = []
    for report in _tracebacks(transcript):
        if not covered[report.lines.start]:
            covered[report.lines.start : report.lines.stop] = b"\1" * len(report.lines)
            others.append(report)
    others += _diagnostics(transcript, covered)
    return sorted([*titled, *others], key=lambda report: report.lines.start)


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def _sections(lines: Sequence[str]) -> Iterator[Report]:
    title = re.compile(f"(?P<banner>{_BANNER})|{_RULED}|{_MARKED}")
    found = [(index, match) for index, line in enumerate(lines) if len(line) < 500 and (match := title.match(line))]
    rules = [*(index for index, match in found if match.lastgroup in ("banner", "ruled")), len(lines)]
    titles = [*(index for index, _ in found), len(lines)]
    is_about_failures, ruled_until = True, 0
    for (index, match), next_title in zip(found, titles[1:], strict=True):
        name = match[match.lastgroup or 0]
        if match.lastgroup == "banner":
            is_about_failures = not re.search(r"(?i)pass|warning", name)
        elif match.lastgroup == "ruled":  # What looks like a title inside it is only the test's own output.
            ruled_until = rules[bisect.bisect_right(rules, index)]
            if is_about_failures:
                yield Report("section", range(index, ruled_until), name)
        elif index >= ruled_until:
            yield _marked_section(lines, index, next_title, name, match.lastgroup == "dashed")


def _marked_section(lines: Sequence[str], title: int, next_title: int, name: str, has_flat_body: bool) -> Report:
    below = (index for index in range(title + 1, next_title) if lines[index].strip(" \t-"))
    first = next(below, None)
    if first is not None and not has_flat_body and indent_of(lines[first]) > indent_of(lines[title]):
        return Report("section", range(title, end_of_indented(lines, title, next_title)), name)
    if (opener := _opener(lines, title, name)) is not None:
        return Report("section", range(opener, title + 1), name)
    stands_apart = not title or not lines[title - 1].strip(" =\u23af") or "<<<" in lines[title]
    if first is None or not (has_flat_body or (stands_apart and re.search(_TROUBLE, lines[first][:300]))):
        return Report("mention", range(title, title + 1), name)
    rest, end = range(first, min(next_title, first + _LONGEST_LOOSE_SECTION)), re.compile(_SECTION_END)
    stop = next((index for index in rest if end.match(lines[index])), rest.stop)
    return Report("section" if stop > first else "mention", range(title, stop if stop > first else title + 1), name)


def _opener(lines: Sequence[str], verdict: int, name: str) -> int | None:
    """Some runners announce a test, let it print, and only then say that it has failed."""
    for index in reversed(range(max(0, verdict - _OPENER_REACH), verdict - 1)):
        if "RUN" in lines[index]:
            return index if lines[index].endswith(f" {name.split()[0]}") else None
    return None


def end_of_indented(lines: Sequence[str], top: int, limit: int) -> int:
    """Where the lines end that belong below line `top`."""
    indent, end = indent_of(lines[top]), top + 1
    for index in range(top + 1, limit):
        if line := lines[index].strip():
            is_quoted_code = "|" in line[:8] and line.partition("|")[0].strip().isdigit()
            if indent_of(lines[index]) <= indent and not is_quoted_code and not line.startswith(("Caused by", "|")):
                break
            end = index + 1
    return end


def _tracebacks(transcript: Transcript) -> Iterator[Report]:
    """One that follows from another is part of it."""
    lines, pending = transcript.lines, None
    for start in transcript.matching(TRACEBACK):
        end = min(len(lines), end_of_indented(lines, start, min(len(lines), start + _LONGEST_BODY)) + 1)
        if pending and "above exception" in "".join(lines[max(0, start - 2) : start]):
            pending = pending._replace(lines=range(pending.lines.start, end))
            continue
        if pending:
            yield pending
        pending = Report("traceback", range(start, end))
    if pending:
        yield pending


def _diagnostics(transcript: Transcript, covered: bytearray) -> Iterator[Report]:
    lines, errors, warnings = transcript.lines, set(transcript.errors), transcript.flags(WARNING)
    place = re.compile(rf"\s*{PLACE}(?!\s)")  # Indented text after a place is quoted code, as a search prints it.
    frame, in_section = re.compile(FRAME), re.compile(_IN_A_FILE_SECTION)
    end = 0
    for index, line in enumerate(lines):
        if index < end or covered[index]:
            continue
        located = place.match(line, 0, 400)
        if index in errors or (located and "Error" in line):
            is_one = located or in_section.match(line) or frame.match("".join(lines[index + 1 : index + 2]))
        else:  # Some compilers and linters give a line, a column and a message, with no label.
            is_one = (
                located and line.count(":", 0, located.end()) == 3 and not warnings[index] and " note: " not in line
            )
        if is_one and not frame.match(line):
            limit = min(len(lines), index + _LONGEST_BODY)
            end = max(end_of_indented(lines, index, limit), _end_of_tagged(lines, index, limit) if located else 0)
            yield Report("diagnostic", range(index, end), located["file"] if located else "")


def _end_of_tagged(lines: Sequence[str], top: int, limit: int) -> int:
    """A logger that puts a tag such as `[ERROR]` before each line hides the indent, or takes it away."""
    if not (tag := re.match(r"\[\w+\] ", lines[top])):
        return top + 1
    goes_on = re.compile(rf"{re.escape(tag[0])}(?: +\S|[a-z ]+: )").match
    below = range(top + 1, limit)
    return next((index for index in below if not goes_on(lines[index]) or re.match(PLACE, lines[index])), limit)
