"""Finding the few lines of a report that say what went wrong."""

import itertools
import re
from collections.abc import Sequence

from .body import ABOVE_WHOLE_VALUES, ADDED, REMOVED, UNEQUAL, Body
from .shapes import INDENTED_PLACE, Report, indent_of, location_in, without_locations

EXCEPTION = r"\b(?!\w*(?:Assert|Comparison|Expect))([A-Z]\w*(?:Error|Exception))(?: \[\w+\])?(?::|\(|$)"
"""Finds the type of an exception, unless that only stands for a failed assertion."""

# Where a message begins.
_BEFORE_A_MESSAGE = r"thread .* panicked at \S+:$|\s*+Error Trace:|\S+:[0-9]+: (?:Failure|FAILED:)$"
_ALARMING = r"(?i)error|exception|assert|expect|panic|fail|timed? ?out|\bgot\b|\bwant"
_TRIED_LINES = 40

# The values that it compares.
_EXPECTED = r"(?i)[\s#]*+(?:expected|left|want|wanted|required)\b[\w ]{0,12}[:=]"
_RECEIVED = (
    r"(?i)[\s#]*+(?:received|actual|right|got|found|have|symbol|passed in|caught)\b[\w ]{0,12}[:=]|.*\bbut was\b"
)
_BARE_LABEL = r"(?i)\s*+(?:expected|want|got|actual|received|passed in|caught):(?: [|>]-?)?"
_ONLY_IN_ONE_SET = r"E?\s++Extra items in the \w+ set:"
_DIFF_HEADER = r"\s*+\+ expected - actual"
_HAS_BOTH_VALUES = r"E .*assert .* == |\w*AssertionError: expected .* to .*// Object\.is"
_ELIDED = r"\.\.\.|\u2026"

_USUAL_LINES = 3
_LINES_WITH_A_LIST = 5


class ReportMessage:
    """A report's message, as positions in its body."""

    def __init__(self, report: Report, body: Body) -> None:
        self._report = report
        self._body = body
        self._text = body.text
        words, start = body.having("words"), self._start()
        end = body.gutter[-1] if body.gutter else len(body.text)
        self.words = [position for position in words if start <= position <= end] or words
        """All the lines of words from its start on."""
        self.lines = self._lines() if words else []
        """Its first lines, the first values that differ, and any exception that those only wrap."""

    def _start(self) -> int:
        """A test's own output may come first. Of chained exceptions, the last is the one that has failed it."""
        text, words, frames = self._text, self._body.having("words"), self._body.having("frame")
        if gutter := self._body.gutter:
            return max(position for position in gutter if not position or text[position - 1][:1] != "E")
        if self._report.shape in ("diagnostic", "crash"):
            return 0
        placed = words if self._report.form == "nested" else []
        alarming = next((position for position in words[:_TRIED_LINES] if _is_alarming(text[position])), 0)
        starts = itertools.chain(
            (position for position in frames if re.match(_BEFORE_A_MESSAGE, text[position])),
            (position for position in frames[::-1] if 'File "' in text[position]),
            (position for position in placed if re.match(INDENTED_PLACE, text[position])),
            (position for position, line in enumerate(text[:_TRIED_LINES]) if re.match(r"\s*+error: ", line)),
            [alarming] if alarming in words[_USUAL_LINES:] else [],
        )
        return next(starts, 0)

    def _lines(self) -> list[int]:
        words, text = self.words, self._text
        opening = text[words[0]]
        if self._report.shape == "crash" and not opening.endswith((":", ".", "\u23af")):
            return words[:1]
        if opening.endswith(("[", "{")) and (said := self._first(r"\W*(?:message|msg)\W*:")):
            return sorted({words[0], *self._first(r"\W*(?:code|type|kind)\W*:"), *said})
        if re.match(_HAS_BOTH_VALUES, opening) and not re.search(_ELIDED, opening):
            return [words[0], *(position for position in words[1:2] if " where " in text[position])]
        differing = self._differing()
        wrapped = [] if re.search(EXCEPTION, opening) else self._first(f".*{EXCEPTION}")
        may_be_only_logged = self._report.form == "nested" and not _is_alarming(without_locations(opening))
        if may_be_only_logged:
            wrapped += self._first(f"{INDENTED_PLACE}.*(?i:error|fail|expect)")
        causes = [position for position in words if text[position].startswith("Caused by")]
        return sorted({*self._lead(differing), *differing, *wrapped, *causes[-1:]})

    def _lead(self, differing: Sequence[int]) -> list[int]:
        """The first line of the message and those that go on from it, as far as the `differing` lines leave room."""
        words, text = self.words, self._text
        most = _USUAL_LINES - sum(position not in words[:2] for position in differing)
        if text[words[0]].endswith(":") and not differing:
            listed = itertools.takewhile(lambda each: indent_of(text[each]) > indent_of(text[words[0]]), words[1:])
            most = max(most, min(_LINES_WITH_A_LIST, 1 + len(list(listed))))
        elif re.match(_EXPECTED, text[words[0]]) and differing:
            most = 1
        elif not _is_alarming(text[words[0]]):
            most = max(most, 2)
        lead = words[:1]
        for position in words[1:most]:
            place = location_in(text[position])
            is_a_repeat = place is not None and place == location_in(text[lead[-1]])
            is_set_apart = {"frame", "code"} & set(self._body.roles[lead[-1] : position])
            if is_a_repeat or is_set_apart or re.match(ABOVE_WHOLE_VALUES, text[position]):
                break
            lead.append(position)
        return lead

    def _differing(self) -> list[int]:
        if unequal := self._first(UNEQUAL):
            return unequal
        if sets := [position for position in self.words if re.match(_ONLY_IN_ONE_SET, self._text[position])]:
            return [each for label in sets[:2] for each in (label, *self._first("", label))]
        values = [*self._first(_EXPECTED), *self._first(_RECEIVED)]
        labels = [position for position in (self.words[0], *values) if re.fullmatch(_BARE_LABEL, self._text[position])]
        values += (each for position in labels for each in self._first("", position))
        is_a_pair = len(values) > 1 or (values and re.match(_EXPECTED, self._text[self.words[0]]))
        if is_a_pair or self._report.shape == "diagnostic" or self._first(r"\s*+Which is: "):
            return values
        # A runner's own diff is plainer than one that it quotes from the assertion above it.
        header = max((each for each, line in enumerate(self._text) if re.match(_DIFF_HEADER, line)), default=0)
        return [*values, *self._first(REMOVED, header), *self._first(ADDED, header)]

    def _first(self, pattern: str, after: int = 0) -> list[int]:
        """The first line below the message's first that matches, if any does."""
        matches = re.compile(pattern).match
        found = (each for each in self.words[1:] if each > after and matches(self._text[each]))
        return list(itertools.islice(found, 1))


def _is_alarming(line: str) -> bool:
    """Words in a path, such as `errors/`, say nothing."""
    return any(re.search(_ALARMING, part) for part in re.split(r"/\S+", line))
