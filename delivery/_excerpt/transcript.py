"""A sample as numbered lines, ready to be chosen from."""

from __future__ import annotations

import functools
import itertools
import re
from typing import final

from .._text import Stream, to_text
from .cues import BENIGN, ERROR, FEATURE_CUES, SHOUTED, Cue, lower_in_place
from .kinds import Kind, classify, is_binary
from .scanner import Sample
from .terminal import clean_terminal, red_lines

HOLE = "\ud800"
"""Stands for bytes of a line that the sample lacks. No decoded text holds a high surrogate."""
_FOLDED_RUN = 5


@final
class Transcript:
    """The lines of one stream that may be shown. In a very long stream their numbers have gaps."""

    def __init__(self, stream: Stream, sample: Sample, failed: bool | None) -> None:
        self.stream: Stream = stream
        self.size = sample.size
        self.first_number = sample.spans[0].line if sample.spans else sample.lines + 1
        self.last_number = sample.lines
        self.numbers: list[int] = []
        self.holes: dict[int, list[int]] = {}
        """For a line's index, the size of each `HOLE` in it."""
        self._flags: dict[Cue, bytearray] = {}
        self._raw = self._join(sample)
        self.kind: Kind = "log"
        if sample.spans:
            self.kind = "binary" if is_binary(sample.spans[0].data) else classify(self._raw, failed)
        if self.kind == "diff" and self._raw.startswith("\x1b["):  # Colours around a diff are no part of it.
            self._raw = re.sub(r"\x1b\[[0-9;]*m", "", self._raw)
        self.text = self._raw if self.kind in ("diff", "source", "binary") else clean_terminal(self._raw)
        self.lines: list[str] = self.text.split("\n") if self.numbers else []
        """Cleaned of terminal noise, unless this is source code or a diff."""

    def __len__(self) -> int:
        return len(self.lines)

    @functools.cached_property
    def red(self) -> list[bool]:
        return red_lines(self._raw)

    @functools.cached_property
    def lowered(self) -> str:
        return lower_in_place(self.text)

    def flags(self, cue: Cue) -> bytearray:
        if cue not in self._flags:
            self._flags[cue] = cue.flags(self.lowered)
        return self._flags[cue]

    def matching(self, cue: Cue) -> list[int]:
        return list(itertools.compress(range(len(self)), self.flags(cue)))

    @functools.cached_property
    def alarms(self) -> list[int]:
        """The indexes of errors that leave little doubt: they are labelled as such, or shouted."""
        labelled, shouted = self.flags(FEATURE_CUES["error_label"]), SHOUTED.flags(self.text)
        return [index for index in self.matching(ERROR) if labelled[index] or shouted[index]]

    @functools.cached_property
    def errors(self) -> list[int]:
        """The indexes of lines that read like an error. A document has none."""
        if self.kind != "log":
            return []
        benign = self.flags(BENIGN)
        return sorted({*self.alarms, *(index for index in self.matching(ERROR) if not benign[index])})

    def is_folded(self, index: int) -> bool:
        """Whether a line of a log only repeats the one before, in a run long enough to be worth a marker."""
        lines = self.lines
        if self.kind != "log" or not index or lines[index] != lines[index - 1]:
            return False
        around = lines[max(0, index - _FOLDED_RUN) : index + _FOLDED_RUN]
        return around.count(lines[index]) >= _FOLDED_RUN

    def _join(self, sample: Sample) -> str:
        parts: list[str] = []
        end, open_line = sample.start, False
        for span in sample.spans:
            if open_line and span.line == self.numbers[-1]:
                self.numbers.pop()
                self._add_hole(parts, len(self.numbers), span.offset - end)
            else:
                if open_line:
                    self._add_hole(parts, len(self.numbers) - 1, 0)
                    parts.append("\n")
                if not span.begins_line:
                    self._add_hole(parts, len(self.numbers), 0)
            parts.append(to_text(span.data))
            end, open_line = span.end, not span.data.endswith(b"\n")
            self.numbers += range(span.line, span.line + span.data.count(b"\n") + open_line)
        return "".join(parts).removesuffix("\n")

    def _add_hole(self, parts: list[str], index: int, size: int) -> None:
        """A size of 0 is unknown: the line goes on into bytes that hold other lines too."""
        parts.append(HOLE)
        self.holes.setdefault(index, []).append(size)
