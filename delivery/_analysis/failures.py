"""The structure of a log: its failures and their causes, and the heading above each line.

The report of a failure has one of three shapes. A section has a title, which is set in a rule, marked as failed or
numbered. A diagnostic is an error with a place in a file, and the lines indented below it. A traceback runs down to
its message.
"""

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, final

from ..._base.text import count_lines
from .cues import TRACEBACK, WARNING
from .scanner import Sample, Stretch
from .transcript import Transcript

# Where a report begins and ends.
_FRAME = r"\s*(?:at |from \S+:[0-9]|File \"|--> |\u276f |# \S+:[0-9]|#[0-9]+ )"
_PLACE = r"(?:\[\w+\] +)?(?P<file>[^\s:()]+\.\w{1,6})(?::[0-9]+(?::[0-9]+)?|\([0-9,]+\)|:\[[0-9,]+\]):? "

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

# The parts of a report.
LIBRARY = (
    r"-packages/|node_modules/|\bnode:|\(<anonymous>|<frozen |/usr/(?:local/)?(?:lib|go)|/lib/python[0-9]|\.cargo/"
    r"|/rustc/|/gems/|/vendor/|/pkg/mod/|\bat (?:[\w.]+//?)?(?:javax?|jdk|sun|scala|kotlin|junit|System"
    r"|org\.(?:junit|gradle|testng|opentest4j|assertj|hamcrest|mockito|springframework|apache\.maven))\."
)
"""Matches a frame that is not the project's own."""

_LOCATION = r"[\w-]\.[a-zA-Z]{1,5}(?::[0-9]+|\([0-9]+[,)]|\", line [0-9]+|:line [0-9]+)"
_MESSAGE = r"(?i)error|exception|assert|expect|panic|fail|timed? ?out|\bgot\b|\bwant"
_EXCEPTION = r"\b(?!\w*(?:Assert|Comparison|Expect))([A-Z]\w*(?:Error|Exception))(?:: |\(|$)(.*)"
_QUOTED_CODE = r"\s*>? *[0-9]* ?\|"
_DIFFERENCE = (
    r"(?:E )?\s*(?:[-+] ?[^\s+-]|[-+]  +\S|(?i:expected|received|actual|left|right|got|want|but was)\b[\w ]{0,12}: )"
    r"|E .*[}\]'\"] != |\s*\{.*\} != \{"
)
_MOST_MESSAGES = 3
_MOST_DIFFERENCES = 8
_TRIED_WIDTH = 300

# Headings.
_FILE_HEADING = r"(?:FILE: | ?(?:FAIL|PASS) +)?(?:[A-Za-z]:)?[^\s:]*[\w\]]\.[a-zA-Z]\w{0,5}:?(?: \([^()]*\))?$"
_SPACED_PATH = r"(?:/|[A-Za-z]:\\)[^:]*\.[a-zA-Z]\w{0,5}$"


class Report(NamedTuple):
    shape: Literal["section", "mention", "diagnostic", "traceback"]
    """A mention is a title with nothing below it, as in a closing list of failed tests."""
    lines: range
    name: str = ""
    """The test or the file, if it says."""


def find_reports(transcript: Transcript) -> list[Report]:
    """The report of each failure, in order."""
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


def _indent_of(line: str) -> int:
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
    if first is not None and not has_flat_body and _indent_of(lines[first]) > _indent_of(lines[title]):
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
    indent, end = _indent_of(lines[top]), top + 1
    for index in range(top + 1, limit):
        if line := lines[index].strip():
            is_quoted_code = "|" in line[:8] and line.partition("|")[0].strip().isdigit()
            if _indent_of(lines[index]) <= indent and not is_quoted_code and not line.startswith(("Caused by", "|")):
                break
            end = index + 1
    return end


def _tracebacks(transcript: Transcript) -> Iterator[Report]:
    """A chained traceback is part of the one that it follows from."""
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
    place = re.compile(rf"\s*{_PLACE}(?!\s)")  # Indented text after a place is quoted code, as a search prints it.
    frame, in_section = re.compile(_FRAME), re.compile(_IN_A_FILE_SECTION)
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
    return next((index for index in below if not goes_on(lines[index]) or re.match(_PLACE, lines[index])), limit)


class Failure:
    """The parts of one report, each found on first use: its message, its own frame, and the lines that differ."""

    def __init__(self, report: Report, lines: Sequence[str]) -> None:
        self.report = report
        self._lines = lines

    @functools.cached_property
    def messages(self) -> list[int]:
        """The indexes of the lines that say what went wrong. The first is the chief one."""
        lines, body = self._lines, self.report.lines
        if self.report.shape == "traceback":
            return [body[-1]]
        if self.report.shape != "section":
            return [body[0], *[index for index in body if lines[index].startswith("Caused by")][-1:]]
        said = self._in_gutter or self._said_in_words()
        named = [index for index in said if _exception_in(lines[index])]
        return list(dict.fromkeys([*named[-1:], *said[:_MOST_MESSAGES]])) or [body[0]]

    @functools.cached_property
    def own_frame(self) -> int | None:
        """The innermost place that is in the project's own code."""
        lines, body = self._lines, self.report.lines
        if self._in_gutter:  # The test's own output comes after the place that closes the report.
            body = range(body.start, min(body.stop, self._in_gutter[-1] + 3))
        is_placed = re.compile(f"{_FRAME}|\\s*{_PLACE}|thread |\\s*location").match
        placed = [index for index in body if is_placed(lines[index], 0, _TRIED_WIDTH)]
        own = [index for index in placed if re.search(_LOCATION, lines[index]) and not re.search(LIBRARY, lines[index])]
        if not own:
            return None
        is_innermost_last = self._in_gutter or 'File "' in lines[own[-1]]
        return own[-1] if is_innermost_last else own[0]

    @functools.cached_property
    def kind(self) -> str:
        """What it shares with failures that are like it: its message, without names and numbers."""
        name, text = self._exception or ("", self._message)
        return name + _words(_without_names(text))

    @functools.cached_property
    def wording(self) -> str:
        """Its message, without numbers."""
        name, text = self._exception or ("", self._message)
        return name + _words(text)

    @functools.cached_property
    def cause(self) -> str:
        """What it shares with failures that are the same. A failed assertion says little, so its place counts too."""
        if self._exception or self.report.shape != "section" or self.own_frame is None:
            return self.wording
        place = re.search(rf"[\w.-]*{_LOCATION}", self._lines[self.own_frame])
        return f"{self.kind} at {place and place[0]}"

    def essentials(self) -> list[int]:
        """The indexes of the lines that make a whole example, the most important first."""
        lines, body = self._lines, self.report.lines
        differing = [index for index in body[1:] if re.match(_DIFFERENCE, lines[index][:_TRIED_WIDTH])]
        found = [self.messages[0], body[0], *self._frame_with_its_code(), *self.messages]
        if self.report.shape == "diagnostic" and self.own_frame in (None, body[0], body[0] + 1):
            found += [index for index in body[:5] if not re.search(LIBRARY, lines[index])]
        return list(dict.fromkeys([*found, *differing[:_MOST_DIFFERENCES]]))

    @functools.cached_property
    def _in_gutter(self) -> list[int]:
        """Some runners put a letter before each line of the message."""
        return [index for index in self.report.lines if self._lines[index].startswith("E ")]

    @functools.cached_property
    def _exception(self) -> tuple[str, str] | None:
        return _exception_in(self._lines[self.messages[-1 if self.report.shape == "diagnostic" else 0]])

    @functools.cached_property
    def _message(self) -> str:
        if self.report.shape == "mention":
            return self.report.name.partition(" - ")[2]
        chief = self.messages[0]
        text = self._lines[chief][:_TRIED_WIDTH]
        if text.endswith((":", "|-")) and chief + 1 in self.report.lines:
            text += self._lines[chief + 1][:_TRIED_WIDTH]
        if self.report.shape == "section":
            text = text.replace(self.report.name, "")
        if quoted := re.fullmatch(r"\s*\w+: (['\"])(.*)\1", text):  # All of it is quoted, so this is no name.
            text = quoted[2]
        return re.sub(rf"[^\s'\"]*{_LOCATION}", "", text)

    def _said_in_words(self) -> list[int]:
        lines, below = self._lines, self.report.lines[1:]
        is_no_message = re.compile(f"{_FRAME}|{_QUOTED_CODE}|\\s*(?:Traceback|failureType|[-=^~ ]*$)").match
        plain = [i for i in below if not is_no_message(lines[i]) and not lines[i - 1].startswith('  File "')]
        said = [index for index in plain[:40] if _sounds_like_a_message(lines[index])] or plain[:1]
        continued = [index + 1 for index in said[:1] if lines[index].endswith((":", "|-")) and index + 1 in below]
        return sorted({*said, *continued})

    def _frame_with_its_code(self) -> list[int]:
        lines, frame = self._lines, self.own_frame
        pointed = [index for index in self.report.lines if lines[index].lstrip().startswith("> ")]
        if frame is None:
            return pointed[-1:]
        if ('File "' in lines[frame] or ": in " in lines[frame]) and frame + 1 in self.report.lines:
            return [frame, frame + 1]
        return [frame, *[index for index in pointed if index < frame][-1:]]


def _sounds_like_a_message(line: str) -> bool:
    """Words in a path, such as `errors/`, say nothing."""
    return any(re.search(_MESSAGE, part) for part in re.split(r"/\S+", line[:_TRIED_WIDTH]))


def _exception_in(line: str) -> tuple[str, str] | None:
    """The type and text of an exception that is not a failed assertion."""
    match = re.search(_EXCEPTION, line[:_TRIED_WIDTH]) if "Error" in line or "Exception" in line else None
    if not match or (match[0].startswith(f"{match[1]}(") and not re.search(r"[<=] ?\w* ?$", line[: match.start()])):
        return None
    return match[1], match[2].partition(")>")[0]


def _without_names(text: str) -> str:
    return re.sub(r"\"[^\"]*\"|(?<!\w)'[^']*'|`[^`]*`|\u2018[^\u2019]*\u2019|<[^<>]*>|\S*/\S+", " ", text)


def _words(text: str) -> str:
    """Its first words, without numbers other than those of a code such as TS2339."""
    words = re.findall(r"[A-Z]+[0-9]{3,5}\b|(?<![^\W_])[^\W\d_]+", re.sub(r"0x\w+", "", text))
    return " ".join(words[:16])


def failures_of(reports: Sequence[Report], lines: Sequence[str]) -> list[Failure]:
    """Each failure once. A runner mentions a failed test several times, so mentions count only if no section does."""
    wanted = [report for report in reports if report.shape != "mention"]
    if not any(report.shape == "section" for report in wanted):
        mentions = {report.name.partition(" - ")[0]: report for report in reports if report.shape == "mention"}
        wanted += mentions.values()
    return [Failure(report, lines) for report in _without_restated(wanted, lines)]


def _without_restated(reports: Sequence[Report], lines: Sequence[str]) -> list[Report]:
    """A build or a runner may list its errors again at the end. Each counts once, by its last statement."""

    def identity(report: Report) -> str | int:
        if report.shape == "section":
            return "".join(map(str.strip, lines[report.lines.start : report.lines.stop]))
        is_placed = report.shape == "diagnostic" and report.name
        return lines[report.lines.start].partition(report.name)[2] + report.name if is_placed else report.lines.start

    return sorted({identity(report): report for report in reports}.values(), key=lambda report: report.lines.start)


def grouped(failures: Iterable[Failure], key: Callable[[Failure], str]) -> list[list[Failure]]:
    groups: dict[str, list[Failure]] = defaultdict(list)
    for failure in failures:
        groups[key(failure)].append(failure)
    return list(groups.values())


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
        if heading is not None and _indent_of(line) > _indent_of(lines[heading]):
            headings[index] = heading
        else:
            heading = index if len(line) < 300 and is_heading(line) else None
    return headings


@final
class FoundFailure(NamedTuple):
    """A failed test, an error with a place in a file, or a traceback."""

    name: str
    """Its test or its file, if it says."""
    message: str
    cause: str
    """Equal for failures that have the same message but for numbers, wherever they are."""
    is_test: bool


def find_failures(data: bytes) -> list[FoundFailure]:
    """The failures in a log, in order. They are found by their shape, whatever tool printed them."""
    lines = count_lines(data.count(b"\n"), data[-1:])
    transcript = Transcript("stdout", Sample((Stretch(0, 1, data),) if data else (), len(data), lines), failed=True)
    found: list[FoundFailure] = []
    for failure in failures_of(find_reports(transcript), transcript.lines) if transcript.kind == "log" else ():
        index, is_test = failure.messages[0], failure.report.shape in ("section", "mention")
        message = " ".join(transcript.lines[index].removeprefix("E ").split())
        found.append(FoundFailure(failure.report.name, message, failure.wording, is_test))
    return found
