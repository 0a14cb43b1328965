"""One failure: its message, its file, the project's own frame, and what else of its report is worth reading."""

import functools
import re
from collections.abc import Iterable, Sequence

from ..cues import NO_DIGITS
from .body import DIFFERS, MOST_DIFFERENCES, Body
from .message import EXCEPTION, ReportMessage
from .shapes import TRIED_WIDTH, Location, Report, is_a_test_file, location_in, without_locations

_NOT_LOADED = (
    r"^ERROR collecting |^Test suite failed to run|\._FailedTest\b|^(\S+) \[ \1 \]$"
    r"|^Uncaught error outside|\"before all\" hook"
)
_PATH_IN_A_TITLE = r"(?<![\w./-])((?:[\w.@-]*/)+[\w.@-]+\.[a-z]{1,4}\b|[\w.-]+\.(?:[a-z]{1,4}|R)(?=::| >|:[0-9]))"
_NAMED_AS_A_TEST = r"(?:^|/)test[_-](?!helper)[^/]*$|[._-](?:tests?|spec)\.\w+$|(?:Tests?|Spec|IT)\.\w+$|\.(?:t|bats)$"
_POINTED = r"\s*+(?:=?> |Failure/Error: )"
_POINTING = r"[\s|]*+[~^-]*\^"
_LINES_OF_VALUES = 12
_NEAREST_FRAMES = 4


class Failure:
    """The parts of one report, each found on first use. Lines are given by their indexes in the log."""

    def __init__(self, report: Report, lines: Sequence[str], likely_file: str = "") -> None:
        """`likely_file` is the one whose tests were running, by what the log says above the report."""
        self.report = report
        self._lines = lines
        self._title = [lines[index][:TRIED_WIDTH] for index in report.title]
        self._likely_file = likely_file

    @functools.cached_property
    def ends_early(self) -> bool:
        """Whether it has kept tests from running: a crash, or a file that could not be loaded or built."""
        report = self.report
        return report.shape == "crash" or report.is_in_the_way or bool(re.search(_NOT_LOADED, report.name))

    @functools.cached_property
    def message(self) -> list[int]:
        """The few lines that say what went wrong, in order."""
        first_with_text = {self._body.text[position].strip(): position for position in self._message.lines[::-1]}
        return self._indexes_of(sorted(first_with_text.values()))

    @functools.cached_property
    def text(self) -> str:
        """Its message on one line, without places. That takes in values which go on, and what its title says."""
        text, positions = self._body.text, self._message.lines
        if any(text[position].endswith((",", "[", "{", "(")) for position in positions):
            positions = sorted({*positions, *self._message.words[:_LINES_OF_VALUES]})
        parts = [text[position].removeprefix("E ") for position in positions]
        if self.report.form == "labelled":
            parts.insert(0, self._title[-1].partition("): ")[2])
        parts = parts or [self.report.name.partition(" - ")[2]]
        return " ".join(word for part in parts for word in without_locations(part).split())

    @functools.cached_property
    def exception(self) -> str:
        """The type of its exception, unless that only stands for a failed assertion."""
        match = re.search(EXCEPTION, self.text[:TRIED_WIDTH])
        return match[1] if match else ""

    @functools.cached_property
    def place(self) -> Location | None:
        """The innermost place that is in the project's own code."""
        if self.report.shape == "diagnostic" and self.report.file:  # The file may be named above the line's number.
            number = re.search(r"[0-9]{1,9}", self._title[-1].split(self.report.file, 1)[-1])
            return Location(self.report.file, int(number[0])) if number else None
        lines = [*(self._body.text[position] for position in self._body.own_frames[:1]), *self._title]
        return next(filter(None, map(location_in, lines)), None)

    @functools.cached_property
    def file(self) -> str:
        """That of its test or, for an error that is no test's, the one that it is in. Empty if the log does not say."""
        file, unit = self._file(), self.report.unit
        return f"{unit}{file}" if file and not file.startswith("/") else file

    @functools.cached_property
    def thrown_at(self) -> Location | None:
        """Its place, if that is in the code under test and so says where the bug is."""
        place = self.place
        return place if place and not self.file.endswith(place.file) and not is_a_test_file(place.file) else None

    @functools.cached_property
    def frame(self) -> list[int]:
        """The project's own frame, and its line of code if the report quotes that."""
        if not self._body.own_frames:
            return []
        text, frame, code = self._body.text, self._body.own_frames[0], self._body.having("code")
        if 'File "' in text[frame] or ": in " in text[frame]:
            # With no title to name its test, the outermost frame must.
            outermost = [] if self.report.name else self._body.own_frames[-1:]
            return self._indexes_of([*outermost, frame, *(position for position in code if position == frame + 1)])
        pointed = [position for position in code if position < frame and re.match(_POINTED, text[position])]
        underlined = [position for position in code if re.match(_POINTING, "".join(text[position + 1 : position + 2]))]
        return self._indexes_of([frame, *(pointed[-1:] or underlined[:1])])

    @functools.cached_property
    def details(self) -> list[int]:
        """What else is worth reading, the best first. A library's frames are not, and neither are repeats."""
        body, frames = self._body, self._body.own_frames
        end = max(self._message.lines, default=0)
        stop = next((position for position in body.having("frame") if position > end), len(body.text))
        differing = [each for each in self._message.words if each < stop and re.match(DIFFERS, body.text[each])]
        nearest = sorted([*body.having("words"), *body.having("code")], key=lambda position: abs(position - end))
        positions = [*differing[:MOST_DIFFERENCES], *frames[:_NEAREST_FRAMES], *nearest, *frames]
        said = [*self.report.title, *self.message, *self.frame]
        logged = set(self._indexes_of(body.having("words"))) - set(self._indexes_of(differing))
        first_with_text: dict[str, int] = {}
        for index in [*said, *self._indexes_of(frames if self.report.shape == "crash" else positions)]:
            text = self._lines[index].strip()
            first_with_text.setdefault(text.translate(NO_DIGITS) if index in logged else text, index)
        return [index for index in first_with_text.values() if index not in said]

    @functools.cached_property
    def _body(self) -> Body:
        return Body(self.report, self._lines)

    @functools.cached_property
    def _message(self) -> ReportMessage:
        return ReportMessage(self.report, self._body)

    def _file(self) -> str:
        if self.report.file or self.report.shape == "diagnostic":
            return self.report.file or (self.place.file if self.place else "")
        titled = [path for line in self._title for path in re.findall(_PATH_IN_A_TITLE, line)]
        framed = self._files_in(self._body.own_frames[::-1])
        said = self._files_in(self._message.words[:_LINES_OF_VALUES])
        tests = [path for path in (*titled, *framed, *said) if re.search(_NAMED_AS_A_TEST, path)]
        return next(filter(None, [*tests, self._likely_file, *framed, *titled]), "")

    def _indexes_of(self, positions: Iterable[int]) -> list[int]:
        return [self._body.indexes[position] for position in positions]

    def _files_in(self, positions: Iterable[int]) -> list[str]:
        return [place.file for position in positions if (place := location_in(self._body.text[position]))]
