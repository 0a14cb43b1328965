"""What an agent gets of a slow command before its end. The rules:

1. The beginning of each stream passes on as it is, up to a share of the allowance. It lets a reader see a server start,
   or one such as `head` hang up. A likely error, with all that came before it, gets a larger share.
2. Only a stream's next bytes ever pass, so that they and the result add up to exactly the command's output.
3. Output that cannot pass is held for the result. It is stored at once and stays, in case we are killed.
4. Status lines are for a reader who is really waiting. There are none in the first 20 s, unless a prompt is held.
"""

import itertools
import re
import time

from ..._base.quick_typing import NamedTuple
from ..._base.text import STREAMS, Stream, escape_controls, to_bytes, to_text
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
_SOURCE_CODE = (
    r"[>\u276f\u2771\u2502 ]*[0-9]{1,5} *[|\u2502] ",  # The gutter of a code frame.
    r"(?:raise|throw) (?:new )?[\w.:]+(?:\(|;|$| from )",
    r"(?:\} ?)?(?:async )?(?:if|elif|else|for|while|with|try|except|catch|case|def|class|fn|func|function)\b.*[:{]$",
    r"(?:if|catch) \(|(?:return|assert) .*(?:\w\(| == |;$)|return (?:\w+, )*\w+$|from \S+ import |// ",
    r"(?:const|let|var) .* = |[\w.]+ :?= ",
    r"(?:await )?[\w.]+!?\((?![^()]*\) ?:)(?:.*[);,{])?$",  # A call, but not a place such as `a.ts(6,3):`.
)
"""How a line of source begins, after its indentation or the `>` that points at it."""
_PYTHON_FRAME = r'File ".*", line [0-9]'
_OPENING = "[offcut] still running"
_FIRST_STATUS_SECONDS = 20.0
_SILENCE_SECONDS = 1.0
_LEAST_QUOTE = 16
_CHARACTERS_BEFORE_AN_ERROR = 40
_SHARE_FOR_FIRST_LINES = 0.3
_SHARE_UP_TO_AN_ERROR = 0.6
_LOOK_SECONDS = 0.25
_PATIENCE_SECONDS = 0.3
"""How long output waits if not all of it can pass. Its line may be about to end, or its traceback, or the command."""


def _likely_errors(lines: list[str]) -> list[int]:
    """The indexes of the lines that report an error. Source code only mentions one."""
    return [index for index in SearchedText("\n".join(lines)).likely_errors() if not _is_source(lines, index)]


def _is_source(lines: list[str], index: int) -> bool:
    line = lines[index]
    if index and line.startswith("    ") and re.match(_PYTHON_FRAME, lines[index - 1].lstrip()):
        return True
    return bool(re.match("|".join(_SOURCE_CODE), line.lstrip("> \t").rstrip()))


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
            for index in _likely_errors(lines[:-1]):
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
        before = _joined(lines[max(0, index - _LINES_OF_CONTEXT) : index])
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

    1. The first line has the reference, so that a run which is killed can still be read. It needs no quote.
    2. A prompt is quoted once the command has fallen silent. So is the line before a silence, such as `ready`.
    3. A new likely error is quoted soon. Failing all that, the latest line is quoted now and then.
    4. Each of these waits longer every time, and leaves some of the allowance to those that are more urgent.
    5. Nothing is quoted twice in a row, so silence costs nothing. Nor is a line quoted that has passed on.

    Times are seconds since the call began.
    """

    def __init__(self, progress: LiveProgress, budget: Budget, recent: RecentOutput, spool: Spool) -> None:
        self._progress = progress
        self._budget = budget
        self._recent = recent
        self._spool = spool
        self._local = " (local)" if spool.is_for_an_archive else ""  # It is uploaded only once the command has ended.
        self._has_begun = False
        self._quoted: Quote | None = None
        self._next_routine = self._next_error = 0.0
        self._counts = dict.fromkeys((_PROMPT, _ERROR, _SILENCE, _ROUTINE), 0)

    def write_if_due(self, silent_for: float) -> None:
        """Quote some of the output that is held, or else give the reference."""
        now = self._progress.elapsed
        for occasion, quote in self._due(now, silent_for):
            if self._write(occasion, quote):
                self._quoted = quote
                count = self._counts[occasion] = self._counts[occasion] + 1
                if occasion is _ERROR:
                    self._recent.error, self._next_error = None, now + 3**count
                self._next_routine = now * max(2, self._counts[_ROUTINE] - 1)
                return
        self.write_reference_if_due()

    def write_reference_if_due(self) -> None:
        """Write a first line that quotes nothing."""
        if not self._has_begun and self._progress.elapsed >= _FIRST_STATUS_SECONDS and self._spool.spill():
            stream = self._recent.latest.stream if self._recent.latest else "stdout"
            self._announce(self._reference_lines(stream), self._progress.left)

    def room_for_the_reference(self) -> float:
        """How much of the allowance plain output must leave, for the barest first line."""
        cost = self._budget.cost(self._reference_lines("stdout")[-1])
        return 0 if self._has_begun or cost > self._progress.allowance else cost

    def _due(self, now: float, silent_for: float) -> list[tuple[_Occasion, Quote]]:
        """The most urgent first."""
        latest, error = self._recent.latest, self._recent.error
        if latest and self._quoted and latest.text == self._quoted.text:
            latest = None
        due: list[tuple[_Occasion, Quote]] = []
        if latest and latest.looks_like_a_prompt and silent_for >= _SILENCE_SECONDS * (1 + self._counts[_PROMPT]):
            due.append((_PROMPT, latest))
        if now < _FIRST_STATUS_SECONDS:
            return due
        chances = [
            (_ERROR, error, now >= self._next_error),
            (_SILENCE, latest, silent_for >= _SILENCE_SECONDS * 2 ** self._counts[_SILENCE]),
            (_ROUTINE, latest, now >= self._next_routine),
        ]
        seen = {" ".join(line.split()) for line in self._progress.written.split("\n")}
        return due + [(why, quote) for why, quote, is_due in chances if is_due and quote and quote.text not in seen]

    def _write(self, occasion: _Occasion, quote: Quote) -> bool:
        """False if it does not fit."""
        if self._has_begun:
            room = self._progress.left - occasion.spared * self._progress.allowance
            return self._announce(self._quoting(occasion, quote, ""), room)
        return self._announce(self._first_lines(occasion, quote), self._progress.left)

    def _announce(self, lines: list[str], room: float) -> bool:
        """Write the first of `lines` that fits. False if none does."""
        line = next((line for line in lines if self._budget.cost(line) <= room), None)
        if line:
            self._progress.announce(line)
            self._has_begun = True
            self._spool.is_promised |= self._spool.name in line
        return line is not None

    def _first_lines(self, occasion: _Occasion, quote: Quote) -> list[str]:
        """From the fullest to the barest. The reference matters more than the quote."""
        if not self._spool.spill():
            return self._quoting(occasion, quote, "")
        follow = self._how_to_follow(quote.stream)
        return [*self._quoting(occasion, quote, follow), *self._reference_lines(quote.stream)]

    def _reference_lines(self, stream: Stream) -> list[str]:
        """The fuller one first."""
        return [f"{_OPENING}{self._how_to_follow(stream)}\n", f"{_OPENING}{self._local}: {self._spool.name}\n"]

    def _how_to_follow(self, stream: Stream) -> str:
        latest_lines = FollowUp(reference=self._spool.name).with_options(stderr=stream == "stderr", tail=40)
        return f"; follow{self._local}: {self._budget.channel.speller.spell(latest_lines)}"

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


class _Beginning:
    """The first bytes of a stream that have not passed."""

    def __init__(self, stream: Stream, most: int) -> None:
        self.stream: Stream = stream
        self.data = b""
        self.is_cut = False
        """Whether more has come than `data` may hold."""
        self._waiting_since = self._written_at = 0.0
        self._most = most

    def feed(self, data: bytes, now: float) -> None:
        if self.is_cut:
            return
        self._written_at = now
        if not self.data:
            self._waiting_since = now
        self.is_cut = len(self.data) + len(data) > self._most
        self.data += data[: self._most - len(self.data)]

    def drop(self, size: int) -> None:
        """Forget bytes that have passed. If only a part of a line is left, it has waited since the last write."""
        self.data = self.data[size:]
        if b"\n" not in self.data:
            self._waiting_since = self._written_at

    def is_held(self, now: float) -> bool:
        """Whether some of the stream has waited for longer than a moment."""
        return bool(self.data or self.is_cut) and now - self._waiting_since >= _PATIENCE_SECONDS

    @property
    def lines(self) -> list[str]:
        """The whole ones, without their newlines."""
        return to_text(self.data).split("\n")[:-1]


class Relay:
    """Passes on the beginning of a slow command's output, and writes status lines about the rest."""

    def __init__(self, progress: LiveProgress, budget: Budget, spool: Spool, passes_beginning: bool) -> None:
        """`spool` has all the output. The first status line tells the reader of it."""
        self.passed: dict[Stream, int] = {"stdout": 0, "stderr": 0}
        """Bytes of each stream that the reader has seen."""
        self._progress = progress
        self._budget = budget
        self._spool = spool
        self._recent = RecentOutput(budget.channel)
        self._status = StatusLines(progress, budget, self._recent, spool)
        self._beginnings = {
            stream: _Beginning(stream, budget.bytes // 10 if passes_beginning else 0) for stream in STREAMS
        }
        self._filter = StreamFilter(budget.channel)
        self._written_at = self._next_look = 0.0

    def feed(self, data: bytes, stream: Stream) -> None:
        self._written_at = time.monotonic()
        self._recent.feed(data, stream)
        self._beginnings[stream].feed(data, self._written_at)

    def pulse(self) -> None:
        """Write what is due."""
        if not self._progress.is_due:
            return
        now = time.monotonic()
        for beginning in self._beginnings.values():
            if beginning.data and not beginning.is_cut and not beginning.is_held(now):
                self._pass_at_once(beginning)
        if now >= self._next_look:
            self._look(now)
            # Looking through a flood takes a while, and must not slow it down by much.
            self._next_look = now + max(_LOOK_SECONDS, 20 * (time.monotonic() - now))

    def _look(self, now: float) -> None:
        self._recent.look()
        for beginning in self._held(now):  # First, since the streams have one share between them.
            self._pass_errors(beginning)
        for beginning in self._held(now):
            self._pass_first_lines(beginning)
        if len(held := self._held(now)) == 1:  # Beside other output that is held, a prompt needs the reference.
            self._pass_prompt(held[0])
        silent_for = now - self._written_at
        if self._held(now):
            # A client that times out may stop reading before the result comes, so the record stays even if all fits.
            self._spool.is_promised |= self._spool.spill()
            self._status.write_if_due(silent_for)
        elif any(self.passed.values()) and silent_for >= _SILENCE_SECONDS:  # Without a silence, it may be about to end.
            self._status.write_reference_if_due()

    def _held(self, now: float) -> list[_Beginning]:
        return [beginning for beginning in self._beginnings.values() if beginning.is_held(now)]

    def _pass_at_once(self, beginning: _Beginning) -> None:
        """Pass all the lines or none. A likely error waits a moment, for the rest of its traceback."""
        if not _likely_errors(lines := beginning.lines):
            self._pass(beginning, _joined(lines), _SHARE_FOR_FIRST_LINES)

    def _pass_errors(self, beginning: _Beginning) -> None:
        """If there is a likely error, pass all the lines, or else those up to the last error that fits."""
        lines = beginning.lines
        ends = [index + 1 for index in _likely_errors(lines)]
        if not ends or self._pass(beginning, _joined(lines), _SHARE_UP_TO_AN_ERROR):
            return
        for start, end in itertools.pairwise([0, *ends]):
            if not self._pass(beginning, _joined(lines[start:end]), _SHARE_UP_TO_AN_ERROR):
                break

    def _pass_first_lines(self, beginning: _Beginning) -> None:
        """Pass all the lines together, which the filter judges best, or else as many as fit."""
        if self._pass(beginning, _joined(beginning.lines), _SHARE_FOR_FIRST_LINES):
            return
        for line in beginning.lines:
            if not self._pass(beginning, f"{line}\n", _SHARE_FOR_FIRST_LINES):
                break

    def _pass_prompt(self, beginning: _Beginning) -> None:
        text = to_text(beginning.data)
        is_all_that_is_left = not beginning.is_cut and "\n" not in text
        is_a_prompt = is_all_that_is_left and Quote(text.rstrip(), beginning.stream, True).looks_like_a_prompt
        if is_a_prompt and not self._budget.channel.needs_whole_lines(text):
            self._pass(beginning, text, _SHARE_FOR_FIRST_LINES)

    def _pass(self, beginning: _Beginning, text: str, share: float) -> bool:
        """Write `text`, which comes next, if it is plain and all that is then written is within that share."""
        if not text or escape_controls(text) != text:
            return False
        shown = self._filter.preview(text, beginning.stream)
        spared = max(self._progress.allowance * (1 - share), self._status.room_for_the_reference())
        if self._budget.cost(shown) > self._progress.left - spared:
            return False
        self._progress.write(shown, beginning.stream)
        self._filter.advance(text, beginning.stream)
        size = len(to_bytes(text))
        self.passed[beginning.stream] += size
        beginning.drop(size)
        return True


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
