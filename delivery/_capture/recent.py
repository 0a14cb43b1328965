"""What a running command has said lately that is worth quoting: a prompt, a new likely error, or its latest line."""

import re
from typing import NamedTuple

from ...scopes import Stream
from .._channel import Channel
from .._excerpt.cues import BENIGN, ERROR, SHOUTED, lower_in_place, shape_of
from .._excerpt.moves import MOVE
from .._terminal import clean_terminal
from .._text import STREAMS, escape_controls, to_text

_READ_BYTES = 1 << 18
"""Of a burst that is longer than this, only the end is looked at."""
_KEPT_BYTES = 2048
_MAX_SHAPES = 1000
_LINES_OF_CONTEXT = 60
_HALF_WRITTEN = r"\x1b.*|[\udc80-\udcff]{1,3}\Z"
"""In a line that has been cleaned: a code or a character whose end has not come yet."""
_PROMPT = r"[?:>$\u203a\u276f]$|\? |[\[(][a-zA-Z/+|, ]+[\])]$"
_PROGRESS = r"[0-9] ?%|[0-9]/[0-9]"


class Quote(NamedTuple):
    text: str
    stream: Stream
    is_unfinished: bool = False

    @property
    def looks_like_a_prompt(self) -> bool:
        return self.is_unfinished and bool(re.search(_PROMPT, self.text)) and not re.search(_PROGRESS, self.text)


class Recent:
    """All that it gives is cleaned, and has been through the line filter."""

    def __init__(self, channel: Channel) -> None:
        self.latest: Quote | None = None
        self.error: Quote | None = None
        """The newest line that reads like an error, and unlike any before it. The caller clears it."""
        self._channel = channel
        self._ends = {stream: bytearray() for stream in STREAMS}
        self._is_cut = dict.fromkeys(STREAMS, False)
        self._changed: dict[Stream, None] = {}
        """The streams with output that has not been looked at, the one that wrote last at the end."""
        self._error_shapes: set[str] = set()

    def feed(self, data: bytes, stream: Stream) -> None:
        self._ends[stream] += data[-_READ_BYTES - 1 :]
        self._keep_end(stream, _READ_BYTES)
        self._changed.pop(stream, None)
        self._changed[stream] = None

    def look(self) -> None:
        """Bring `latest` and `error` up to date."""
        for stream in self._changed:
            lines = self._lines(stream)
            for line in likely_errors("\n".join(lines[:-1])):
                if shape_of(line) not in self._error_shapes and len(self._error_shapes) < _MAX_SHAPES:
                    self._error_shapes.add(shape_of(line))
                    self.error = self._quote(lines, lines.index(line), stream)
            last = self._quote(lines, len(lines) - 1, stream)._replace(is_unfinished=True)
            # A filter cannot judge a part of a line, unless no more of it is coming.
            if last.text and (last.looks_like_a_prompt or not self._channel.needs_whole_lines(last.text)):
                self.latest = last
            elif line := next(filter(str.strip, reversed(lines[:-1])), None):
                self.latest = self._quote(lines, len(lines) - 1 - lines[::-1].index(line), stream)
            self._keep_end(stream, _KEPT_BYTES)
        self._changed.clear()

    def _lines(self, stream: Stream) -> list[str]:
        """The last one has no newline yet, and may be empty."""
        text = to_text(bytes(self._ends[stream]))
        if self._is_cut[stream] and ("\n" in text[:-1] or self._channel.line_filter):
            text = text.partition("\n")[2]
        *lines, last = clean_terminal(re.sub(MOVE, "\n", text), keep_stamps=True).split("\n")
        return [*lines, re.sub(_HALF_WRITTEN, "", last)]

    def _quote(self, lines: list[str], index: int, stream: Stream) -> Quote:
        before = "".join(f"{line}\n" for line in lines[max(0, index - _LINES_OF_CONTEXT) : index])
        return Quote(escape_controls(" ".join(self._channel.filtered(lines[index], (before, "")).split())), stream)

    def _keep_end(self, stream: Stream, size: int) -> None:
        if len(self._ends[stream]) > size:
            del self._ends[stream][:-size]
            self._is_cut[stream] = True


def likely_errors(text: str) -> list[str]:
    lowered = lower_in_place(text)
    flags = zip(text.split("\n"), ERROR.flags(lowered), BENIGN.flags(lowered), SHOUTED.flags(text), strict=True)
    return [line for line, is_error, is_benign, is_shouted in flags if is_error and (is_shouted or not is_benign)]
