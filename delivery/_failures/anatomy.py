"""The parts of one failure's report: its message, the project's own frame, and the lines that differ."""

import functools
import re
from collections.abc import Sequence

from .reports import FRAME, PLACE, Report

LIBRARY = (
    r"-packages/|node_modules/|\bnode:|\(<anonymous>|<frozen |/usr/(?:local/)?(?:lib|go)|/lib/python[0-9]|\.cargo/"
    r"|/rustc/|/gems/|/vendor/|/pkg/mod/|\bat (?:[\w.]+//?)?(?:javax?|jdk|sun|scala|kotlin|junit|System"
    r"|org\.(?:junit|gradle|testng|opentest4j|assertj|hamcrest|mockito|springframework|apache\.maven))\."
)
"""Found in a frame that is not the project's own."""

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


class Failure:
    """One report, read as far as is asked of it."""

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
        is_placed = re.compile(f"{FRAME}|\\s*{PLACE}|thread |\\s*location").match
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
        is_no_message = re.compile(f"{FRAME}|{_QUOTED_CODE}|\\s*(?:Traceback|failureType|[-=^~ ]*$)").match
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
