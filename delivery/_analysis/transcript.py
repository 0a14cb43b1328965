"""A sample as numbered lines, ready to be chosen from."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Sequence
from typing import final

from ..._base.text import Stream, to_text
from .._values.channel import Channel
from .._values.output import PayloadKind, Ranges
from .._values.terminal import (
    as_displayed,
    has_actions_stamps,
    has_runner_marks,
    is_a_ci_log,
    red_lines,
    without_colours,
    without_stamps,
)
from .cues import SearchedText
from .kinds import KINDS, STRUCTURED, Kind, TextKind, is_binary, likely_kinds
from .programs import Program
from .scanner import Sample

HOLE = "\ud800"
"""Stands for bytes of a line that the sample lacks. No decoded text holds a high surrogate."""
_FOLDED_RUN = 5
_FEW_FRAMES = 10
_CLEAR = r"\x1b(?:c|\[[23]J|\[(?:1;1|0;0|;)?H\x1b\[0?J)"


@final
class Transcript(SearchedText):
    """The lines of one stream that may be shown. In a very long stream their numbers have gaps."""

    def __init__(
        self,
        stream: Stream,
        sample: Sample,
        failed: bool | None,
        channel: Channel | None = None,
        programs: Sequence[Program] = (),
        declared: PayloadKind = "",
        kind: TextKind | None = None,
        ruled_out: Collection[TextKind] = STRUCTURED,
    ) -> None:
        if channel and channel.line_filter:
            sample = sample.without_cut_words()
        self.stream: Stream = stream
        """Whether it is stdout or stderr."""
        self.size = sample.size
        """The length of the whole stream, in bytes."""
        self.first_number = sample.stretches[0].line if sample.stretches else sample.lines + 1
        """The number of its first line."""
        self.last_number = sample.lines
        """The number of its last line."""
        self.seen_live = sample.stretches[0].data.count(b"\n", 0, sample.passed) if sample.passed else 0
        """How many of its first lines the reader has had already. They cost nothing, and are not shown again."""
        self.is_screen = False
        """Whether it is what a terminal would show of redrawn output, with its lines numbered anew."""
        self.can_query = sample.can_query
        """Whether `read --query` would find just this text, if it is a document."""
        self.numbers: list[int] = []
        """For a line's index, its number in the stream."""
        self.holes: dict[int, list[int]] = {}
        """For a line's index, the size of each `HOLE` in it."""
        self._raw = self._join(sample)
        self.is_complete = len(sample.stretches) <= 1
        """Whether it has all of the stream."""
        self.removed: list[str] = []
        """What cleaning has taken out that the reader must be told of, as clauses for the notice."""
        self.kind: TextKind = "log"
        """What the text is taken for."""
        if sample.stretches and is_binary(sample.stretches[0].data):
            self.kind = "binary"
        elif sample.stretches:
            for likely in (kind,) if kind else likely_kinds(without_colours(self._raw), failed, programs, declared):
                if likely not in ruled_out:
                    self.kind = likely
                    break
        self.traits = KINDS.get(self.kind, Kind())
        """How its kind is cleaned, parsed and shown."""
        self.parsed: object = None
        """What the built-in parser of its kind has made of it, if there is one and it has understood the text."""
        text = self._cleaned(failed)
        super().__init__(channel.filtered(text) if channel else text)
        self.lines: list[str] = self.text.split("\n") if self.numbers else []
        """After the line filter, and cleaned of terminal noise unless this is source code or a diff."""

    def __len__(self) -> int:
        return len(self.lines)

    @functools.cached_property
    def red(self) -> list[bool]:
        """For each line, whether it had red text."""
        return red_lines(self._raw)

    @functools.cached_property
    def is_from_ci(self) -> bool:
        """Whether it is the log of a whole CI job."""
        return is_a_ci_log(self._raw)

    @functools.cached_property
    def clears(self) -> list[int]:
        """The indexes of the lines that clear the screen while something is on it."""
        found: list[int] = []
        index, counted, is_blank = 0, 0, True
        for match in re.finditer(_CLEAR, self._raw):
            since = self._raw[counted : match.start()]
            index, counted = index + since.count("\n"), match.start()
            is_blank = is_blank and not as_displayed(since).strip()
            if not is_blank and found[-1:] != [index]:
                found.append(index)
        return found

    @functools.cached_property
    def errors(self) -> list[int]:
        """The indexes of lines that read like an error. A document has none."""
        return self.likely_errors() if self.traits.has_errors else []

    def runs(self, indexes: Sequence[int]) -> Ranges:
        """The first and last numbers of each run of lines among these indexes, which are in order."""
        runs: list[tuple[int, int]] = []
        for number in map(self.numbers.__getitem__, indexes):
            runs.append((runs.pop()[0] if runs and runs[-1][1] == number - 1 else number, number))
        return tuple(runs)

    def is_folded(self, index: int) -> bool:
        """Whether a line of a log only repeats the one before, in a run long enough to be worth a marker."""
        lines = self.lines
        if not self.traits.folds_repeats or not index or lines[index] != lines[index - 1]:
            return False
        around = lines[max(0, index - _FOLDED_RUN) : index + _FOLDED_RUN]
        return around.count(lines[index]) >= _FOLDED_RUN

    def _cleaned(self, failed: bool | None) -> str:
        text = self._raw
        if self.traits.clean:
            return self.traits.clean(text)
        if self.kind == "log" and (has_runner_marks(text) or (failed and has_actions_stamps(text))):
            text = without_stamps(text)
            if len(text) < len(self._raw):
                self.removed.append("timestamps removed")
        displayed = as_displayed(text)
        if text.count("\r") > 2 * (text.count("\n") + displayed.count("\r")) + _FEW_FRAMES and "\x1b" not in text:
            self.removed.append("text before a CR removed as redrawn")
        return displayed

    def _join(self, sample: Sample) -> str:
        parts: list[str] = []
        end, open_line = 0, False
        for stretch in sample.stretches:
            if open_line and stretch.line == self.numbers[-1]:
                self.numbers.pop()
                self._add_hole(parts, len(self.numbers), stretch.offset - end)
            else:
                if open_line:
                    self._add_hole(parts, len(self.numbers) - 1, 0)
                    parts.append("\n")
                if not stretch.begins_line:
                    self._add_hole(parts, len(self.numbers), 0)
            parts.append(to_text(stretch.data))
            end, open_line = stretch.end, not stretch.data.endswith(b"\n")
            self.numbers += range(stretch.line, stretch.line + stretch.data.count(b"\n") + open_line)
        return "".join(parts).removesuffix("\n")

    def _add_hole(self, parts: list[str], index: int, size: int) -> None:
        """A size of 0 is unknown: the line goes on into bytes that hold other lines too."""
        parts.append(HOLE)
        self.holes.setdefault(index, []).append(size)
