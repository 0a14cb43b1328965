"""A sample as numbered lines, ready to be chosen from."""

from __future__ import annotations

import functools
import re
from typing import final

from .._text import Stream, to_text
from .cues import ERROR, lines_matching
from .kinds import Kind, classify, is_binary
from .scanner import Sample
from .terminal import clean, red_lines

HOLE = "\ud800"
"""Stands for bytes of a line that the sample lacks. No decoded text holds a high surrogate."""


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
        self._raw = self._join(sample)
        self.kind: Kind = "log"
        if sample.spans:
            self.kind = "binary" if is_binary(sample.spans[0].data) else classify(self._raw, failed)
        if self.kind == "diff" and self._raw.startswith("\x1b["):  # Colours around a diff are no part of it.
            self._raw = re.sub(r"\x1b\[[0-9;]*m", "", self._raw)
        self.text = self._raw if self.kind in ("diff", "source", "binary") else clean(self._raw)
        self.lines: list[str] = self.text.split("\n") if self.numbers else []
        """Cleaned of terminal noise, unless this is source code or a diff."""

    def __len__(self) -> int:
        return len(self.lines)

    @functools.cached_property
    def red(self) -> list[bool]:
        return red_lines(self._raw)

    @functools.cached_property
    def lowered(self) -> str:
        return self.text.encode("ascii", "replace").lower().decode()

    @functools.cached_property
    def errors(self) -> list[int]:
        """The indexes of lines that read like an error. A document has none."""
        return lines_matching(ERROR, self.lowered) if self.kind == "log" else []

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
