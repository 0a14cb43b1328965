"""The parts of one failure's report: its message, its file, the project's own frame, and what else is worth reading.

Each line of a body is first given a role. Private methods count in positions within the body, and only the public
ones give indexes of the log's lines.
"""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Literal

from .shapes import FRAME, LIBRARY, PLACE, TRIED_WIDTH, Location, Report, indent_of, location_in, without_locations

_Role = Literal["noise", "frame", "code", "words"]

# The roles of lines.
_NOISE = re.compile(
    r"[\s#]*+(?:[\W_]*$|(?:Message|Stack|Stack Trace|Error Message|stacktrace|stack backtrace|Backtrace):$|Caused by$"
    r"|(?:stack|error|message): [|>][-+]?$|(?:duration_ms|failureType|type|code|operator|generatedMessage|Test):\s+\S+$"
    r"|note: (?:run with|Some details)|Traceback \(|During handling of|The above exception|@@ |\[gw[0-9]+\] "
    r"|[-+]{1,3} (?i:expected|actual|received)\b[^:=]*$|Diff(?:erence)?\b[^:]*:$|MethodSource |\.\.\. [0-9]+ more)"
)
_FRAMES = (
    FRAME,
    # A place alone, or with the function that it is in.
    r"\s*+\S+\.\w+:[0-9]+(?::[0-9]+)?(?: \+0x\w+|:? ?|:in .*|: in \S+|: \(test\)|: Failure|: FAILED:)$|\s*+node:\S+$",
    # A function, and then its place in brackets.
    r"\s*+(?:async |new )?\S+(?: \[as \S+\])? \(\S+:[0-9]+\)$|\s*+(?:[\w.]+/)?[\w$<>.]+\(\w+\.\w+:[0-9]+\)$",
    # A place after a label, a number or a package.
    r"\s*+(?:thread .* panicked at \S+:$|Error Trace:|location: '|# +\(?(?:from .* )?in (?:test )?file \S+, line )",
    r"\s*+(?:[0-9]+: \S+::\S|created by |\(\w+ [0-9.]+\) \S+:[0-9]+: )",
)
_FRAME = re.compile("|".join(_FRAMES))
_CODE = re.compile(r"\s*+(?:(?:=?>)? *[0-9]* ?[|\u2502]|(?:=?> *)?[0-9]+:(?: |$)|Failure/Error:)")
_CARET = r"[\s|]*+[~^-]*\^[~^]*(?:\.\.\.)?$"
_POINTED = r"\s*+(?:=?> |Failure/Error: )"

# The message.
_BEFORE_A_MESSAGE = r"thread .* panicked at \S+:$|\s*+Error Trace:|\S+:[0-9]+: (?:Failure|FAILED:)$"
_MESSAGE = r"(?i)error|exception|assert|expect|panic|fail|timed? ?out|\bgot\b|\bwant"
_EXCEPTION = r"\b(?!\w*(?:Assert|Comparison|Expect))([A-Z]\w*(?:Error|Exception))(?: \[\w+\])?(?::|\(|$)"
_EXPECTED = r"(?i)[\s#]*+(?:expected|left|want|wanted|required)\b[\w ]{0,12}[:=]"
_RECEIVED = (
    r"(?i)[\s#]*+(?:received|actual|right|got|found|have|symbol|passed in|caught)\b[\w ]{0,12}[:=]|.*\bbut was\b"
)
_BARE_LABEL = r"(?i)\s*+(?:expected|want|got|actual|received|passed in|caught):(?: [|>]-?)?"
_UNEQUAL = r"E .*[}\]'\"] != |E +At index "
_REMOVED, _ADDED = r"(?:E )?\s*+-(?!--).*\w", r"(?:E )?\s*+\+(?!\+\+| +(?:where|and) ).*\w"
_DIFFERS = f"{_UNEQUAL}|{_REMOVED}|{_ADDED}"
_DIFF_HEADER = r"\s*+\+ expected - actual"
_HAS_BOTH_VALUES = r"E .*assert .* == |\w*AssertionError: expected .* to .*// Object\.is"
_ELIDED = r"\.\.\.|\u2026"
_MESSAGE_LINES = 3
_INTRODUCED_LINES = 5
_LINES_OF_VALUES = 12
_TRIED_LINES = 40

_NOT_LOADED = r"^ERROR collecting |^Test suite failed to run|\._FailedTest\b|^(\S+) \[ \1 \]$|^Uncaught error outside"
_PATH_IN_A_TITLE = r"(?<![\w./-])((?:[\w.@-]*/)+[\w.@-]+\.[a-z]{1,4}\b|[\w.-]+\.(?:[a-z]{1,4}|R)(?=::| >|:[0-9]))"
_NAMED_AS_A_TEST = r"(?:^|/)test[_-](?!helper)[^/]*$|[._-](?:tests?|spec)\.\w+$|(?:Tests?|Spec|IT)\.\w+$|\.(?:t|bats)$"
_LINES_AT_AN_END = 300
_MOST_DIFFERENCES = 8
_NEAREST_FRAMES = 4


class Failure:
    """The parts of one report, each found on first use."""

    def __init__(self, report: Report, lines: Sequence[str], likely_file: str = "") -> None:
        """`likely_file` is the one whose tests were running, by what the log says above the report."""
        self.report = report
        self._title = [lines[index][:TRIED_WIDTH] for index in report.title]
        self._indexes = report.body
        if len(body := report.body) > 2 * _LINES_AT_AN_END:  # A message is at an end, but a difference anywhere.
            middle = body[_LINES_AT_AN_END:-_LINES_AT_AN_END]
            differing = [index for index in middle if re.match(_DIFFERS, lines[index][:TRIED_WIDTH])]
            self._indexes = [*body[:_LINES_AT_AN_END], *differing[:_MOST_DIFFERENCES], *body[-_LINES_AT_AN_END:]]
        self._text = [lines[index][:TRIED_WIDTH] for index in self._indexes]
        self._likely_file = likely_file

    @functools.cached_property
    def ends_early(self) -> bool:
        """Whether it has kept tests from running: a crash, or a file that could not be loaded."""
        return self.report.shape == "crash" or bool(re.search(_NOT_LOADED, self.report.name))

    @functools.cached_property
    def message(self) -> list[int]:
        """The indexes of the few lines that say what went wrong, in order."""
        return [self._indexes[position] for position in self._message]

    @functools.cached_property
    def text(self) -> str:
        """Its message on one line, without places. That takes in values which go on, and what its title says."""
        in_title = self._title[-1].partition("): ")[2] if self.report.form == "labelled" else ""
        goes_on = any(self._text[position].endswith((",", "[", "{", "(")) for position in self._message)
        positions = sorted({*self._message, *self._words[: _LINES_OF_VALUES if goes_on else 0]})
        parts = [self._text[position].removeprefix("E ") for position in positions]
        parts = [in_title, *parts] if parts else [in_title or self.report.name.partition(" - ")[2]]
        return " ".join(word for part in parts for word in without_locations(part).split())

    @functools.cached_property
    def exception(self) -> str:
        """The type of its exception, unless that only stands for a failed assertion."""
        match = re.search(_EXCEPTION, self.text[:TRIED_WIDTH])
        return match[1] if match else ""

    @functools.cached_property
    def place(self) -> Location | None:
        """The innermost place that is in the project's own code."""
        if self.report.shape == "diagnostic" and self.report.file:  # The file may be named above the line's number.
            number = re.search(r"[0-9]{1,9}", self._title[-1].split(self.report.file, 1)[-1])
            return Location(self.report.file, int(number[0])) if number else None
        lines = [*(self._text[position] for position in self._own_frames[:1]), *self._title]
        return next(filter(None, map(location_in, lines)), None)

    @functools.cached_property
    def file(self) -> str:
        """That of its test or, for an error that is no test's, the one that it is in. Empty if the log does not say."""
        if self.report.file or not self.report.name:
            return self.report.file or (self.place.file if self.place else "")
        titled = [path for line in self._title for path in re.findall(_PATH_IN_A_TITLE, line)]
        framed = [place.file for each in self._own_frames[::-1] if (place := location_in(self._text[each]))]
        said = [place.file for each in self._having("words")[:_TRIED_LINES] if (place := location_in(self._text[each]))]
        tests = [path for path in (*titled, *framed, *said) if re.search(_NAMED_AS_A_TEST, path)]
        return next(filter(None, [*tests, self._likely_file, *framed, *titled]), "")

    @functools.cached_property
    def frame(self) -> list[int]:
        """The index of the project's own frame, and that of its line of code if the report quotes it."""
        if not self._own_frames:
            return []
        frame, code = self._own_frames[0], self._having("code")
        if 'File "' in self._text[frame] or ": in " in self._text[frame]:
            quoted = [position for position in code if position == frame + 1]
        else:
            pointed = [position for position in code if position < frame and re.match(_POINTED, self._text[position])]
            quoted = pointed[-1:] or [position for position in code if self._is_pointed_at(position)][:1]
        return [self._indexes[position] for position in (frame, *quoted)]

    @functools.cached_property
    def details(self) -> list[int]:
        """The indexes of what else is worth reading, the best first. A library's frames are not."""
        positions = self._own_frames
        if self.report.shape != "crash":  # Below a crash there are only stacks.
            differs = re.compile(_DIFFERS).match
            end = self._message[-1] if self._message else 0
            stop = next((position for position in self._having("frame") if position > end), len(self._text))
            differing = [each for each in self._words if each < stop and differs(self._text[each])][:_MOST_DIFFERENCES]
            nearest = sorted([*self._having("words"), *self._having("code")], key=lambda position: abs(position - end))
            positions = [*differing, *positions[:_NEAREST_FRAMES], *nearest, *positions]
        said = {*self.report.title, *self.message, *self.frame}
        seen = {self._text[position].strip() for position in self._message}
        distinct = {self._text[each].strip(): self._indexes[each] for each in positions[::-1]}
        ordered = dict.fromkeys(distinct[line] for each in positions if (line := self._text[each].strip()) not in seen)
        return [index for index in ordered if index not in said]

    @functools.cached_property
    def _gutter(self) -> list[int]:
        """Some runners put a letter before each line of the message."""
        return [position for position, line in enumerate(self._text) if line.startswith("E ")]

    @functools.cached_property
    def _roles(self) -> list[_Role]:
        # The test's own output comes after the place that closes a report with a gutter.
        end = self._gutter[-1] + 3 if self._gutter else 0
        roles: list[_Role] = [*map(_role_beside_a_gutter, self._text[:end]), *_roles_of(self._text[end:])]
        if roles and self.report.shape in ("diagnostic", "crash"):
            roles[0] = "words"
        return roles

    def _having(self, role: _Role) -> list[int]:
        return [position for position, each in enumerate(self._roles) if each == role]

    def _is_pointed_at(self, position: int) -> bool:
        return bool(re.match(r"[\s|]*+[~^-]*\^", "".join(self._text[position + 1 : position + 2])))

    @functools.cached_property
    def _words(self) -> list[int]:
        """The lines of words from the message on."""
        words, start = self._having("words"), self._start_of_the_message()
        end = self._gutter[-1] if self._gutter else len(self._text)
        return [position for position in words if start <= position <= end] or words

    def _start_of_the_message(self) -> int:
        """A test's own output may come first. Of chained exceptions, the last is the one that has failed it."""
        text, words, frames = self._text, self._having("words"), self._having("frame")
        if self._gutter:
            return max(position for position in self._gutter if not position or text[position - 1][:1] != "E")
        if self.report.shape in ("diagnostic", "crash"):
            return 0
        placed = words if self.report.form == "nested" else []
        alarming = next((each for each in words[:_TRIED_LINES] if _sounds_like_a_message(text[each])), 0)
        starts = itertools.chain(
            (position for position in frames if re.match(_BEFORE_A_MESSAGE, text[position])),
            (position for position in frames[::-1] if 'File "' in text[position]),
            (position for position in placed if re.match(rf"\s*+{PLACE}", text[position])),
            (position for position, line in enumerate(text[:_TRIED_LINES]) if re.match(r"\s*+error: ", line)),
            [alarming] if alarming in words[_MESSAGE_LINES:] else [],
        )
        return next(starts, 0)

    @functools.cached_property
    def _message(self) -> list[int]:
        """Its first lines, the first values that differ, and any exception that those only wrap."""
        words, text = self._words, self._text
        if not words or (self.report.shape == "crash" and not text[0].endswith((":", ".", "\u23af"))):
            return words[:1]
        opening = text[words[0]]
        if opening.endswith(("[", "{")) and (said := self._first(r"\W*(?:message|msg)\W*:")):
            return sorted({words[0], *self._first(r"\W*(?:code|type|kind)\W*:"), *said})
        if re.match(_HAS_BOTH_VALUES, opening) and not re.search(_ELIDED, opening):
            return [words[0], *itertools.takewhile(lambda each: " where " in text[each], words[1:2])]
        differing = self._differing()
        wrapped = [] if re.search(_EXCEPTION, opening) else self._first(f".*{_EXCEPTION}")
        if self.report.form == "nested" and not _sounds_like_a_message(
            without_locations(opening)
        ):  # It may be a log's.
            wrapped += self._first(rf"\s*+{PLACE}.*(?i:error|fail|expect)")
        causes = [position for position in words if text[position].startswith("Caused by")]
        return sorted({*self._lead(differing), *differing, *wrapped, *causes[-1:]})

    def _lead(self, differing: Sequence[int]) -> list[int]:
        """The first line of the message and those that go on from it, as far as the `differing` lines leave room."""
        words, text = self._words, self._text
        most = _MESSAGE_LINES - sum(position not in words[:2] for position in differing)
        if text[words[0]].endswith(":") and not differing:
            listed = itertools.takewhile(lambda each: indent_of(text[each]) > indent_of(text[words[0]]), words[1:])
            most = max(most, min(_INTRODUCED_LINES, 1 + len(list(listed))))
        elif re.match(_EXPECTED, text[words[0]]) and differing:
            most = 1
        elif not _sounds_like_a_message(text[words[0]]):
            most = max(most, 2)
        lead = words[:1]
        for position in words[1:most]:
            place = location_in(text[position])
            is_a_repeat = place is not None and place == location_in(text[lead[-1]])
            if is_a_repeat or {"frame", "code"} & set(self._roles[lead[-1] : position]):
                break
            lead.append(position)
        return lead

    def _differing(self) -> list[int]:
        if self._gutter and (unequal := self._first(_UNEQUAL)):
            return unequal
        values = [*self._first(_EXPECTED), *self._first(_RECEIVED)]
        labels = [position for position in (self._words[0], *values) if re.fullmatch(_BARE_LABEL, self._text[position])]
        values += (each for position in labels for each in self._first("", position))
        is_a_pair = len(values) > 1 or (values and re.match(_EXPECTED, self._text[self._words[0]]))
        if is_a_pair or self.report.shape == "diagnostic" or self._first(r"\s*+Which is: "):
            return values
        # A runner's own diff is plainer than one that it quotes from the assertion above it.
        header = max((each for each, line in enumerate(self._text) if re.match(_DIFF_HEADER, line)), default=0)
        return [*values, *self._first(_REMOVED, header), *self._first(_ADDED, header)]

    def _first(self, pattern: str, after: int = 0) -> list[int]:
        """The first line below the message's first that matches, if any does."""
        matches = re.compile(pattern).match
        found = (each for each in self._words[1:] if each > after and matches(self._text[each]))
        return list(itertools.islice(found, 1))

    @functools.cached_property
    def _own_frames(self) -> list[int]:
        """The innermost first."""
        text, is_placed = self._text, re.compile(rf"\s*+{PLACE}").match
        end = self._gutter[-1] + 3 if self._gutter else len(text)
        frames = (
            position
            for position, role in enumerate(self._roles[:end])
            if role == "frame" or (role == "words" and is_placed(text[position]))
        )
        own = [position for position in frames if not LIBRARY.search(text[position]) and location_in(text[position])]
        if self._gutter or any(re.search(r'", line [0-9]+, in ', text[position]) for position in own):
            return own[::-1]
        # A field that says where the test is declared comes before its stack.
        return sorted(own, key=lambda position: bool(re.match(r"\s*+(?:location: |\S+\.exs:[0-9]+$)", text[position])))


def _roles_of(lines: Sequence[str]) -> list[_Role]:
    roles: list[_Role] = []
    code_below: int | None = None  # The indent of a line that has quoted code below it.
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if code_below is not None and (not line.strip() or indent_of(line) <= code_below):
            code_below = None
        if _NOISE.match(line) or (following.startswith("\t/") and line.endswith(")")):  # A function above its place.
            roles.append("noise")
        elif _FRAME.match(line):
            roles.append("frame")
            code_below = indent_of(line) if line.lstrip().startswith('File "') else None
        elif code_below is not None or _CODE.match(line) or ("^" in following and re.match(_CARET, following)):
            roles.append("code")
            code_below = indent_of(line) if line.endswith("Failure/Error:") else code_below
        else:
            roles.append("words")
    return roles


def _role_beside_a_gutter(line: str) -> _Role:
    if line.startswith("E"):
        return "words" if re.match(r"E ++(?!\? |Use -v|Differing items|Omitting ).*\w", line) else "noise"
    if re.match(r"\S+:[0-9]+: ?(?:in \S+|\w*)$", line):
        return "frame"
    return "noise" if _NOISE.match(line) else "code"


def _sounds_like_a_message(line: str) -> bool:
    """Words in a path, such as `errors/`, say nothing."""
    return any(re.search(_MESSAGE, part) for part in re.split(r"/\S+", line))
