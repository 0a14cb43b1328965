"""What an agent gets of a slow command before its end.

A few plain lines, or a prompt, pass on as they are, so that a command with little to say gains nothing of ours. Of
more than that, only the first lines pass: they let a reader such as `head` hang up. Then all is kept for the result,
and status lines take over. Those cannot land inside a traceback, since a line that reads like an error never passes.
"""

import re
import time
from typing import NamedTuple

from ..._base.text import STREAMS, Stream, escape_controls, to_text
from .._analysis.cues import ERROR, SearchedText, lower_in_place, shape_of
from .._store.writer import Spool
from .._values.budget import Budget
from .._values.channel import Channel, StreamFilter
from .._values.follow_up import FollowUp
from .._values.progress import LiveProgress
from .._values.terminal import MOVE, clean_terminal

_READ_BYTES = 1 << 18
"""Of a burst that is longer than this, only the end is looked at."""
_KEPT_BYTES = 2048
_MAX_SHAPES = 1000
_LINES_OF_CONTEXT = 60
_HALF_WRITTEN = r"\x1b.*|[\udc80-\udcff]{1,3}\Z"
"""In a line that has been cleaned: a code or a character whose end has not come yet."""
_ENDS_A_PROMPT = r"[?:>$\u203a\u276f]$|\? |[\[(][a-zA-Z/+|, ]+[\])]$"
_PROGRESS = r"[0-9] ?%|[0-9]/[0-9]"
_OPENING = "[offcut] still running"
_SILENCE_SECONDS = 1.0
_LEAST_QUOTE = 16
_CHARACTERS_BEFORE_AN_ERROR = 40
_SHARE_FOR_ALL = 0.3
_SHARE_FOR_FIRST_LINES = 0.12
_LOOK_SECONDS = 0.25
_PATIENCE_SECONDS = 0.3
"""How long output that cannot pass is held in silence. Its line may be about to end, or the command."""


class Quote(NamedTuple):
    text: str
    stream: Stream
    is_unfinished: bool = False

    @property
    def looks_like_a_prompt(self) -> bool:
        return self.is_unfinished and bool(re.search(_ENDS_A_PROMPT, self.text)) and not re.search(_PROGRESS, self.text)


class RecentOutput:
    """What a running command has said lately that is worth quoting. Each quote is cleaned and filtered."""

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
            for index in SearchedText("\n".join(lines[:-1])).likely_errors():
                line = lines[index]
                if shape_of(line) not in self._error_shapes and len(self._error_shapes) < _MAX_SHAPES:
                    self._error_shapes.add(shape_of(line))
                    self.error = self._quote(lines, index, stream)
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


class _Occasion(NamedTuple):
    label: str
    characters: int
    spared: float
    """The share of the allowance that must be left afterwards."""


_PROMPT = _Occasion("latest line", 100, 0)
_ERROR = _Occasion("likely error", 100, 0.05)
_SILENCE = _Occasion("latest line", 80, 0.18)
_ROUTINE = _Occasion("latest line", 60, 0.33)


class StatusLines:
    """Tells the reader how a slow command is getting on, and makes a small allowance last. The rules:

    1. The first line has the reference, so that a run which is killed can still be read.
    2. A prompt is quoted once the command has fallen silent. So is the line before a silence, such as `ready`.
    3. A new likely error is quoted soon. Failing all that, the latest line is quoted now and then.
    4. Each of these waits longer every time, and leaves some of the allowance to those that are more urgent.
    5. Nothing is quoted twice in a row, so a command that is silent costs nothing.

    Times are seconds since the call began.
    """

    def __init__(self, progress: LiveProgress, budget: Budget, recent: RecentOutput) -> None:
        self._progress = progress
        self._budget = budget
        self._recent = recent
        self._quoted: Quote | None = None
        self._next_routine = self._next_error = 0.0
        self._counts = dict.fromkeys((_PROMPT, _ERROR, _SILENCE, _ROUTINE), 0)

    def write_if_due(self, spool: Spool, silent_for: float) -> None:
        self._recent.look()
        now = self._progress.elapsed
        for occasion, quote in self._due(now, silent_for):
            if self._write(occasion, quote, spool):
                self._quoted = quote
                count = self._counts[occasion] = self._counts[occasion] + 1
                if occasion is _ERROR:
                    self._recent.error, self._next_error = None, now + 3**count
                self._next_routine = now * max(2, self._counts[_ROUTINE] - 1)
                return

    def _due(self, now: float, silent_for: float) -> list[tuple[_Occasion, Quote]]:
        """The most urgent first."""
        latest, error = self._recent.latest, self._recent.error
        if latest and self._quoted and latest.text == self._quoted.text:
            latest = None
        is_a_prompt = latest is not None and latest.looks_like_a_prompt
        chances = [
            (_PROMPT, latest, is_a_prompt and silent_for >= _SILENCE_SECONDS * (1 + self._counts[_PROMPT])),
            (_ERROR, error, now >= self._next_error),
            (_SILENCE, latest, silent_for >= _SILENCE_SECONDS * 2 ** self._counts[_SILENCE]),
            (_ROUTINE, latest, now >= self._next_routine),
        ]
        return [(occasion, quote) for occasion, quote, is_due in chances if quote and is_due]

    def _write(self, occasion: _Occasion, quote: Quote, spool: Spool) -> bool:
        """False if it does not fit."""
        if self._quoted:
            room = self._progress.left - occasion.spared * self._progress.allowance
            lines = self._quoting(occasion, quote, "")
        else:
            room, lines = self._progress.left, self._first_lines(occasion, quote, spool)
        line = next((line for line in lines if self._budget.cost(line) <= room), None)
        if line:
            self._progress.announce(line)
            spool.is_promised |= spool.name in line
        return line is not None

    def _first_lines(self, occasion: _Occasion, quote: Quote, spool: Spool) -> list[str]:
        """From the fullest to the barest. The reference matters more than the quote."""
        if not spool.spill():
            return self._quoting(occasion, quote, "")
        latest_lines = FollowUp(reference=spool.name).with_options(stderr=quote.stream == "stderr", tail=40)
        local = " (local)" if spool.is_for_an_archive else ""  # It is uploaded only once the command has ended.
        follow = f"; follow{local}: {self._budget.channel.speller.spell(latest_lines)}"
        return [*self._quoting(occasion, quote, follow), f"{_OPENING}{follow}\n", f"{_OPENING}{local}: {spool.name}\n"]

    def _quoting(self, occasion: _Occasion, quote: Quote, ending: str) -> list[str]:
        """From the longest quote to the shortest."""
        lengths = range(occasion.characters, _LEAST_QUOTE, -_LEAST_QUOTE)
        cut = _from_the_error if occasion is _ERROR else _up_to_the_end
        return [f'{_OPENING}; {occasion.label}: "{cut(quote.text, length)}"{ending}\n' for length in lengths]


def _up_to_the_end(text: str, length: int) -> str:
    return text if len(text) <= length else f"...{text[-length:]}"


def _from_the_error(text: str, length: int) -> str:
    word = min(ERROR.positions(lower_in_place(text)), default=0)
    start = max(0, min(word - min(_CHARACTERS_BEFORE_AN_ERROR, length // 3), len(text) - length))
    return f"{'...' if start else ''}{text[start : start + length]}{'...' if start + length < len(text) else ''}"


class Relay:
    """Passes on the beginning of a slow command's output, and then writes status lines."""

    def __init__(self, progress: LiveProgress, budget: Budget, passes_beginning: bool) -> None:
        self.passed: dict[Stream, int] = {"stdout": 0, "stderr": 0}
        """Bytes of each stream that the reader has seen."""
        self._progress = progress
        self._budget = budget
        self._recent = RecentOutput(budget.channel)
        self._status = StatusLines(progress, budget, self._recent)
        self._passes_beginning = passes_beginning
        self._beginning: dict[Stream, bytes] | None = dict.fromkeys(STREAMS, b"")
        """The first bytes that have not passed; `None` once status lines have taken over."""
        self._filter = StreamFilter(budget.channel)
        self._is_too_much = not passes_beginning
        self._written_at = self._waiting_since = self._next_look = 0.0

    def feed(self, data: bytes, stream: Stream) -> None:
        self._recent.feed(data, stream)
        self._written_at = time.monotonic()
        if self._beginning is None:
            return
        if not any(self._beginning.values()):
            self._waiting_since = self._written_at
        most = self._budget.bytes // 10
        self._is_too_much |= len(self._beginning[stream]) + len(data) > most
        self._beginning[stream] = (self._beginning[stream] + data[:most])[:most]

    def pulse(self, spool: Spool) -> None:
        """Write what is due. The first status line tells the reader of `spool`, which has all the output."""
        if not self._progress.is_due:
            return
        now = time.monotonic()
        if self._beginning is not None and not self._pass_beginning(self._beginning, now):
            self._beginning = None
        if self._beginning is None and now >= self._next_look:
            self._status.write_if_due(spool, now - self._written_at)
            # Looking through a flood takes a while, and must not slow it down by much.
            self._next_look = now + max(_LOOK_SECONDS, 20 * (time.monotonic() - now))

    def _pass_beginning(self, beginning: dict[Stream, bytes], now: float) -> bool:
        """False once status lines must take over."""
        has_waited = now - self._waiting_since >= _PATIENCE_SECONDS
        for stream, data in beginning.items():
            lines, newline, unfinished = data.rpartition(b"\n")
            is_a_prompt = has_waited and Quote(to_text(unfinished).rstrip(), stream, True).looks_like_a_prompt
            part = (
                data
                if is_a_prompt and not self._budget.channel.needs_whole_lines(to_text(unfinished))
                else lines + newline
            )
            if part and not self._is_too_much and self._pass(part, stream, _SHARE_FOR_ALL):
                beginning[stream], self._waiting_since = data[len(part) :], self._written_at
        if not any(beginning.values()) or now - self._waiting_since < _PATIENCE_SECONDS:
            return True
        for line in beginning["stdout"].split(b"\n")[:-1] if self._passes_beginning else ():
            if not self._pass(line + b"\n", "stdout", _SHARE_FOR_FIRST_LINES):
                break
        return False

    def _pass(self, data: bytes, stream: Stream, share: float) -> bool:
        """Write `data` if it is plain, and all that is then written is within that share of the allowance."""
        text = to_text(data)
        shown = self._filter.preview(text, stream)
        room = self._progress.left - self._progress.allowance * (1 - share)
        if escape_controls(text) != text or self._budget.cost(shown) > room or SearchedText(text).likely_errors():
            return False
        self._progress.write(shown, stream)
        self.passed[stream] += len(data)
        self._filter.advance(text, stream)
        return True
