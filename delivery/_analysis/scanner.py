"""Keeping a bounded sample of a stream as it passes, so that an excerpt needs no second pass and no disk.

The rules:

1. A stream of up to `WHOLE_BYTES` and `WHOLE_LINES` is kept whole. A large budget raises both, and so does
   a beginning that looks like data, whose view counts its parts and spends little on each.
2. Of a longer one, the sample has the head, the tail, and a window around some lines in between.
3. A line gets a window if it matches `--focus`, or if it is picked as an error, a warning, a total or an odd line.
4. Each of those searches has an allowance of windows. Once all are used up, only the tail is still looked at.
5. The stream is searched in blocks at fixed offsets. So the sample depends on the bytes alone, and not on how they
   were split into chunks.
6. The buffer holds the bytes from `_offset` on: a little before `_scanned`, the block that comes next, and the tail.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..._base.errors import UsageError
from ..._base.text import Stream, count_lines, count_newlines, to_text
from .._values.budget import Budget
from .._values.segment import StreamPart
from .._values.terminal import without_colours
from .cues import ERROR_WORDS, SHOUTED, VERDICT
from .roles import TOTAL_HINTS, TRIED_WIDTH, WARNING_WORDS, is_passing_test, is_total, lists_counts, wording_of

if TYPE_CHECKING:
    from .._values.pattern import Pattern

# The search for errors.
_MAX_ERRORS = 200
_MAX_HINTS = 100
_SHAPE_LENGTH = 120
"""How much of a line counts, on either side of the word."""

# Every digit becomes 1, so that like lines are searched once, and no count of failures is taken for a zero.
_MASK = bytes.maketrans(b"023456789\r", b"111111111\n")

# The searches for warnings and totals. They judge lines one by one, which is slow, so each tries only so many.
_MOST_WARNINGS = 200
_MOST_LIKE_WARNINGS = 8
_MOST_TRIED_WARNINGS = 50_000
_BYTES_SEARCHED_FOR_WARNINGS = 64 << 20
"""Only distinct lines count, since repeats cost this search nothing."""
_NAME = rb"['`\xe2][^'`\xe2]*['`\xe2]|[^ ]*[1_./][^ ]*"
"""Quoted text, or a word that is not plain. Curly quotes begin with the byte E2."""
_MOST_TOTALS = 400
MOST_LIKE_TOTALS = 150
_MOST_TRIED_TOTALS = 5000
_BYTES_SEARCHED_FOR_TOTALS = 32 << 20
_BYTES_SEARCHED_DESPITE_ERRORS = 8 << 20
"""Both searches share the work of the search for errors. Once that has ended, they go no further than this."""

# The search for odd lines takes about as long as all else that is done with a block, so it ends at any of these.
_MOST_BYTES = 16 << 20
_MOST_LINES = 500_000
_MOST_ODD_LINES = 100
_MOST_VARIED_BLOCKS = 2

_MOST_ODD_IN_A_BLOCK = 12
_MOST_COPIES = 5
_TRIED_LINES = 50
_MOST_USUAL_WORDS = 6
_WORD = rb"[^\w\x80-\xff][A-Za-z\x80-\xff]{2,}"
"""A word with the character before it, so that it is not found inside another."""
_LETTERS = bytes(byte for byte in range(256) if chr(byte).isalnum() or byte > 127)

_Shaping = Callable[[bytes], list[bytes]]
"""Gives the shape of each line in a block."""

# The sample.
WHOLE_BYTES = 2 << 20
WHOLE_LINES = 40_000
_MAX_FOCUS_WINDOWS = 200
WHOLE_DATA_BYTES = 8 << 20
WHOLE_WIDE_DATA_BYTES = 3 << 20
"""One character outside ASCII makes Python hold a text in up to four bytes for each."""
WHOLE_DATA_LINES = 120_000

_MIN_WHOLE_BYTES = 1 << 16
_BLOCK = 1 << 20
_BYTES_BEFORE, _LINES_BEFORE = 1024, 8
_BYTES_AFTER, _LINES_AFTER = 3072, 24
_BETWEEN_WORDS = rb"[\s,]"
_LONGEST_WORD = 400


class Stretch(NamedTuple):
    """Consecutive bytes of a stream."""

    offset: int
    line: int
    """The number of the line in which it begins."""
    data: bytes
    begins_line: bool = True

    @property
    def end(self) -> int:
        return self.offset + len(self.data)


class Sample(NamedTuple):
    """All of a short stream; of a long one the head, the tail and windows around likely errors."""

    stretches: tuple[Stretch, ...]
    size: int
    lines: int
    warning: str = ""
    passed: int = 0
    """How many of its first bytes the reader has seen live."""
    screen: Sample | None = None
    """If it moves the cursor to other rows, or a CR ends its lines, the sample of what `read --clean` gives."""
    skipped: int = 0
    """For such a screen, the bytes of redraws that there was no time for."""
    wiped: int = 0
    """For such a screen, how many of the first bytes a clear has erased, scrollback and all."""
    has_cr_line_ends: bool = False
    """For such a screen, whether it is only the stream with a newline for each CR."""
    can_query: bool = True
    """Whether `read --query` would find just this text, if it is a document."""

    def numbered_from(self, first: int) -> Sample:
        stretches = tuple(stretch._replace(line=stretch.line + first - 1) for stretch in self.stretches)
        return self._replace(stretches=stretches, lines=self.lines + first - 1, can_query=self.can_query and first == 1)

    def stretches_in(self, part: StreamPart) -> Sequence[Stretch]:
        """What it has of a range, with offsets counted from there. Lines keep their numbers."""
        found: list[Stretch] = []
        for stretch in self.stretches:
            start, end = max(stretch.offset, part.start), min(stretch.end, part.end)
            data = stretch.data[start - stretch.offset : end - stretch.offset] if start < end else b""
            if data and start == part.start:
                found.append(Stretch(0, part.newlines_before + 1, data))
            elif data:
                found.append(stretch._replace(offset=start - part.start, data=data))
        return found

    def without_cut_words(self) -> Sample:
        """Where a stretch begins or ends inside a line, a line filter could not tell what that word is a part of."""

        def trimmed(stretch: Stretch) -> Stretch:
            data = stretch.data
            start = 0 if stretch.begins_line else len(re.split(_BETWEEN_WORDS, data[:_LONGEST_WORD])[0])
            cut = 0 if stretch.end == self.size else len(re.split(_BETWEEN_WORDS, data[-_LONGEST_WORD:])[-1])
            return stretch._replace(offset=stretch.offset + start, data=data[start : len(data) - cut])

        return self._replace(stretches=tuple(filter(lambda stretch: stretch.data, map(trimmed, self.stretches))))

    def whole(self, budget: Budget) -> bytes | None:
        """All of the stream, unless it plainly cannot fit."""
        if self.size > max(budget.bytes, budget.channel.client.success_bytes) or len(self.stretches) > 1:
            return None
        return self.stretches[0].data if self.stretches else b""


class LastRun(NamedTuple):
    """What the same command printed the time before."""

    samples: Mapping[Stream, Sample]
    has_passed: bool


class Scanner:
    def __init__(self, budget: Budget, focus: Pattern | None = None, memory: int = 0) -> None:
        self._passing = max(budget.bytes, budget.channel.client.success_bytes)
        self._whole_bytes = max(min(WHOLE_BYTES, memory or WHOLE_BYTES), 2 * self._passing, _MIN_WHOLE_BYTES)
        self._whole_wide_bytes = self._whole_bytes
        most_lines = min(budget.tokens, budget.bytes // 2)
        self._whole_lines = max(WHOLE_LINES, 2 * most_lines)
        self._head_bytes = max(self._whole_bytes // 32, self._passing)
        self._tail_bytes = max(self._whole_bytes // 8, self._passing)
        self._end_lines = max(3000, most_lines)
        self._block = min(_BLOCK, self._whole_bytes)
        self._focus = focus
        self._warning = ""
        self._may_grow = not memory
        self._buffer = bytearray()
        self._offset = 0
        self._newlines = 0
        self._scanned = 0
        self._stretches: list[Stretch] = []
        self._errors = ErrorSearch()
        self._warnings = _WarningSearch()
        self._totals = _TotalSearch()
        self._odd = _OddSearch()
        self._focus_windows = 0

    @property
    def size(self) -> int:
        return self._offset + len(self._buffer)

    @property
    def _wants_focus(self) -> bool:
        return self._focus is not None and self._focus_windows < _MAX_FOCUS_WINDOWS

    @property
    def _wants_words(self) -> bool:
        return not self._errors.has_all_errors or self._scanned <= _BYTES_SEARCHED_DESPITE_ERRORS

    @property
    def _has_all_windows(self) -> bool:
        return not self._wants_words and self._odd.has_ended and not self._wants_focus

    def feed(self, data: bytes, newlines: int | None = None) -> None:
        """`newlines` spares counting them again, which is a large part of what a long stream costs."""
        self._newlines += count_newlines(data) if newlines is None else newlines
        if self._has_all_windows and len(data) > self._tail_bytes:  # Only the tail is still wanted.
            self._scanned = self._offset = self.size + len(data) - self._tail_bytes - 1
            self._buffer = bytearray(memoryview(data)[-self._tail_bytes - 1 :])
            return
        self._buffer += data
        if self.size > self._whole_bytes:
            self._grow_for_data()
        while self.size > self._whole_bytes and self.size - self._scanned >= self._block + self._tail_bytes:
            self._scan_block()
            spare = self._scanned - _BYTES_BEFORE - 1 - self._offset
            del self._buffer[:spare]
            self._offset += spare

    def _grow_for_data(self) -> None:
        if not self._may_grow:
            return
        from .kinds import KINDS, kind_of  # Not at the top: output that fits would pay for it.

        self._may_grow = False
        beginning = to_text(bytes(self._buffer[:_MIN_WHOLE_BYTES]))
        if KINDS[kind_of(without_colours(beginning), failed=False)].parser:
            self._whole_bytes = max(self._whole_bytes, WHOLE_DATA_BYTES)
            self._whole_wide_bytes = max(self._whole_wide_bytes, WHOLE_WIDE_DATA_BYTES)
            self._whole_lines = max(self._whole_lines, WHOLE_DATA_LINES)

    def _line_at(self, position: int) -> int:
        return 1 + self._newlines - self._buffer.count(b"\n", position)

    def finish(self) -> Sample:
        buffer, size = self._buffer, self.size
        lines = count_lines(self._newlines, buffer[-1:])
        if lines > self._whole_lines:
            self._grow_for_data()
        most_bytes = self._whole_bytes if buffer.isascii() else self._whole_wide_bytes
        if size <= self._passing or (size <= most_bytes and lines <= self._whole_lines):
            return Sample((Stretch(0, 1, bytes(buffer)),) if size else (), size, lines)
        while self._scanned < size:
            self._scan_block()
        tail = self._back(len(buffer), self._tail_bytes, self._end_lines)
        self._keep(tail, len(buffer), self._line_at(tail))
        return Sample(merged(self._stretches), size, lines, warning=self._warning)

    def _scan_block(self) -> None:
        start = self._scanned - self._offset
        if not self._scanned:
            self._keep(0, self._forward(0, self._head_bytes, self._end_lines), 1)
        self._scanned += self._block
        if self._has_all_windows:
            return
        # Reaching into the next block finds a word that lies across the boundary.
        block = bytes(self._buffer[start : start + self._block + _SHAPE_LENGTH])
        found = {*self._word_positions(RawBlock(block)), *self._odd.positions(block)}
        found.update(self._focus_positions(block) if self._wants_focus else ())
        line, counted = self._line_at(0) if found else 0, 0
        for position in sorted(found):
            first = self._back(start + position, _BYTES_BEFORE, _LINES_BEFORE)
            line, counted = line + self._buffer.count(b"\n", counted, first), max(first, counted)
            last = self._forward(start + position, _BYTES_AFTER, _LINES_AFTER)
            self._keep(first, last, line)

    def _word_positions(self, block: RawBlock) -> Iterator[int]:
        if self._wants_words:
            yield from self._errors.positions(block)
            yield from self._warnings.positions(block)
            yield from self._totals.positions(block) if self._scanned <= _BYTES_SEARCHED_FOR_TOTALS else ()

    def _focus_positions(self, block: bytes) -> list[int]:
        positions: list[int] = []
        line = start = 0
        try:
            for index, column in self._focus.matching_raw_lines(block) if self._focus else ():
                start = len(block) - len(block[start:].split(b"\n", index - line)[-1])
                line = index
                positions.append(min(start + column, len(block)))
                self._focus_windows += 1
                if self._focus_windows >= _MAX_FOCUS_WINDOWS:
                    break
        except UsageError as error:
            self._focus, self._warning = None, str(error)
        return positions

    def _back(self, position: int, size: int, lines: int) -> int:
        """The start of a line not too far before `position`, or mid-line if the line is longer than that."""
        least = max(0, position - size)
        parts = self._buffer[least:position].rsplit(b"\n", lines + 1)
        partial = len(parts) > lines + 1 or (len(parts) > 2 and least + self._offset > 0 and len(parts[0]) < size // 2)
        return least + len(parts[0]) + 1 if partial else least

    def _forward(self, position: int, size: int, lines: int) -> int:
        ahead = self._buffer[position : position + size]
        parts = ahead.split(b"\n", lines)
        partial = len(parts) > lines or (len(parts) > 1 and len(parts[-1]) < size // 2)
        return position + len(ahead) - (len(parts[-1]) if partial else 0)

    def _keep(self, start: int, end: int, line: int) -> None:
        offset = self._offset + start
        begins_line = not offset or self._buffer.endswith(b"\n", 0, start)
        if start < end:
            self._stretches.append(Stretch(offset, line, bytes(self._buffer[start:end]), begins_line))


def sample_of(data: bytes, budget: Budget, focus: Pattern | None = None, memory: int = 0) -> Sample:
    scanner = Scanner(budget, focus, memory)
    scanner.feed(data)
    return scanner.finish()


def merged(stretches: Sequence[Stretch]) -> tuple[Stretch, ...]:
    """In order, and with those that touch as one."""
    first, *others = sorted(stretches)
    found = [first]
    for stretch in others:
        if stretch.offset > (last := found[-1]).end:
            found.append(stretch)
        elif stretch.end > last.end:
            found[-1] = last._replace(data=last.data + stretch.data[last.end - stretch.offset :])
    return tuple(found)


class RawBlock:
    """Raw bytes, in the forms in which they are searched for words. Each form is made once, if at all."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    @functools.cached_property
    def masked(self) -> bytes:
        return self._data.translate(_MASK)

    @functools.cached_property
    def distinct(self) -> bytes:
        """Each masked line once."""
        return b"\n".join(dict.fromkeys(self.masked.split(b"\n")))

    @functools.cached_property
    def text(self) -> bytes:
        """The same, but the `m` that ends a colour code does not look like the start of the word after it."""
        return self.distinct.replace(b"1m", b"1 ").replace(b"[m", b"[ ")

    @functools.cached_property
    def lowered(self) -> bytes:
        return self.text.lower()

    def has(self, word: str) -> bool:
        return _has_bytes_of(word, self.masked) and word.encode() in self.lowered

    def around(self, start: int, reach: int) -> tuple[bytes, bytes]:
        """The parts of a distinct line before and after an offset."""
        before = self.distinct[max(0, start - reach) : start].rpartition(b"\n")[2]
        return before, self.distinct[start : start + reach].partition(b"\n")[0]


class _Needle(NamedTuple):
    word: str
    """What every match holds, in lower case. Looking for it is many times faster than the pattern."""
    pattern: str
    keeps_case: bool = False


_ERRORS = [_Needle(word, word + condition) for word, condition in ERROR_WORDS.items()]
_HINTS = [
    *(_Needle(word.lower(), word, keeps_case=True) for word in SHOUTED.words.split("|")),
    *(_Needle(word, word) for word in VERDICT.words.split("|")),
    *(_Needle(word, word + r"(?:ed|ures?)?(?![\w/-]|\.\w)") for word in ERROR_WORDS),  # The end of a longer name.
]
_WARNINGS = [_Needle(word, word + condition) for word, condition in WARNING_WORDS.items()]
_TOTALS = [_Needle(word, word + condition) for word, condition in TOTAL_HINTS.items()]


class ErrorSearch:
    """Finds, in blocks of raw bytes, one line of each shape that has an error or a hint of one.

    The words come from `cues`, so what a view would find alarming in a short stream is also found in a long one. A
    line's shape is its text without numbers. Errors and hints each have an allowance of shapes, so that neither a flood
    of like errors nor any number of hints can crowd out an error.
    """

    def __init__(self) -> None:
        self._error_shapes: set[bytes] = set()
        self._hint_shapes: set[bytes] = set()

    @property
    def has_all_errors(self) -> bool:
        return len(self._error_shapes) >= _MAX_ERRORS

    def positions(self, block: RawBlock) -> Iterator[int]:
        """The offset of one match for each shape that no earlier block had."""
        if self.has_all_errors:
            return
        wanted = [*_ERRORS, *_HINTS] if len(self._hint_shapes) < _MAX_HINTS else _ERRORS
        for needle, starts in _matches(wanted, block):
            shapes, most = (self._error_shapes, _MAX_ERRORS) if needle in _ERRORS else (self._hint_shapes, _MAX_HINTS)
            for start in starts:
                if len(shapes) >= most:
                    break
                before, after = block.around(start, _SHAPE_LENGTH)
                shape = (before + after).lower().translate(None, b"1abcdef ")
                if shape not in self._error_shapes and shape not in self._hint_shapes:
                    shapes.add(shape)
                    yield block.masked.find(before + after) + len(before)


class _WarningSearch:
    """Finds one warning of each wording, whatever its place and the names that it quotes."""

    def __init__(self) -> None:
        self._wordings: set[bytes] = set()
        self._families: Counter[tuple[bytes, int]] = Counter()
        self._tried = self._bytes = 0

    @property
    def _has_ended(self) -> bool:
        return self._tried >= _MOST_TRIED_WARNINGS or len(self._wordings) >= _MOST_WARNINGS

    def positions(self, block: RawBlock) -> Iterator[int]:
        if self._has_ended or self._bytes >= _BYTES_SEARCHED_FOR_WARNINGS:
            return
        if any(_has_bytes_of(word, block.masked) for word in WARNING_WORDS):
            self._bytes += len(block.distinct)
        without_names = functools.partial(re.compile(_NAME).sub, b"")
        for start in (start for _, starts in _matches(_WARNINGS, block) for start in starts):
            if self._has_ended:
                return
            self._tried += 1
            before, after = block.around(start, _SHAPE_LENGTH)
            if (wording := without_names(after)) in self._wordings:
                continue
            # Names without quotes give one warning many wordings, but these mostly begin alike and are equally long.
            words = wording.split()
            family = b" ".join(words[:2]), len(words)
            if self._families[family] < _MOST_LIKE_WARNINGS and not is_passing_test(_as_plain_text(before + after)):
                self._families[family] += 1
                self._wordings.add(wording)
                yield block.masked.find(before + after) + len(before)


class _TotalSearch:
    """Finds every total, since those that differ only in their numbers belong to different units."""

    def __init__(self) -> None:
        self._found: Counter[tuple[str, ...]] = Counter()
        self._tried: Counter[str] = Counter()

    def positions(self, block: RawBlock) -> Iterator[int]:
        for line in dict.fromkeys(self._likely_lines(block)):
            text = _as_plain_text(line)
            if not (is_total(text) or lists_counts(text)):
                continue
            wording = wording_of(text)
            room = min(MOST_LIKE_TOTALS - self._found[wording], _MOST_TOTALS - self._found.total())
            position = -1
            while room > 0 and (position := block.masked.find(line, position + 1)) >= 0:
                self._found[wording] += 1
                room -= 1
                yield position

    def _likely_lines(self, block: RawBlock) -> Iterator[bytes]:
        wanted = [needle for needle in _TOTALS if self._tried[needle.word] < _MOST_TRIED_TOTALS]
        for needle, starts in _matches(wanted, block):
            for start in itertools.islice(starts, _MOST_TRIED_TOTALS - self._tried[needle.word]):
                self._tried[needle.word] += 1
                yield b"".join(block.around(start, TRIED_WIDTH))


def _matches(needles: Sequence[_Needle], block: RawBlock) -> Iterator[tuple[_Needle, Iterator[int]]]:
    """Each needle whose word is there, with the starts of its matches among the distinct lines."""
    present = set(filter(block.has, {needle.word for needle in needles}))
    for needle in needles:
        if needle.word in present:
            found = re.finditer(needle.pattern.encode(), block.text if needle.keeps_case else block.lowered)
            yield needle, (match.start() for match in found)


def _as_plain_text(line: bytes) -> str:
    return without_colours(to_text(line))


def _has_bytes_of(word: str, text: bytes) -> bool:
    """Whether each byte occurs, in either case. That is very fast to test, and rules out most of a uniform stream."""
    data = word.encode()
    return all(lower in text or upper in text for lower, upper in zip(data, data.upper(), strict=True))


def _without_numbers(block: bytes) -> list[bytes]:
    """Each line without digits, hexadecimal letters and padding."""
    return block.translate(None, b"0123456789abcdefABCDEF ").split(b"\n")


def _punctuation(block: bytes) -> list[bytes]:
    return block.translate(None, _LETTERS).split(b"\n")


def _endings(block: bytes) -> list[bytes]:
    """A status most often stands last."""
    return [line[-2:] for line in block.replace(b"\r", b"").split(b"\n")]


def _usual_words(block: bytes) -> list[bytes]:
    """For each line, which it lacks of the words that nearly all the first lines have."""
    lines = block.split(b"\n")
    counts = Counter(word for line in lines[:_TRIED_LINES] for word in dict.fromkeys(re.findall(_WORD, line[:400])))
    usual = [word for word, count in counts.items() if count >= _TRIED_LINES - 2][-_MOST_USUAL_WORDS:]
    lacks = [[word not in line for line in lines] for word in usual]
    return list(map(bytes, zip(*lacks, strict=True)))


class _OddSearch:
    """Finds, in blocks of raw bytes, the few lines that stand out from a mass of like ones, in any language.

    This only decides what the sample holds, so it may pick too much: the view judges each line again. Lines are
    compared by four shapes, which are cheap to make of a whole block at once.
    """

    def __init__(self) -> None:
        self._seen: dict[_Shaping, set[bytes]] = defaultdict(set)
        self._bytes = self._lines = self._odd_lines = self._varied_blocks = 0

    @property
    def has_ended(self) -> bool:
        has_searched_enough = self._bytes >= _MOST_BYTES or self._lines >= _MOST_LINES
        return has_searched_enough or self._odd_lines >= _MOST_ODD_LINES or self._varied_blocks >= _MOST_VARIED_BLOCKS

    def positions(self, block: bytes) -> list[int]:
        """Where each odd line begins."""
        if self.has_ended:
            return []
        start = block.find(b"\n") + 1  # The block cuts its first line and its last.
        lines = block[start : max(start, block.rfind(b"\n"))]
        # Lines that differ in more than their numbers must be compared more loosely.
        found = [self._rare_lines(lines, _without_numbers)]
        found += [self._rare_lines(lines, each) for each in (_punctuation, _usual_words) if found[0] is None]
        self._varied_blocks = self._varied_blocks + 1 if all(each is None for each in found) else 0
        odd = {index for indexes in (*found, self._rare_lines(lines, _endings)) for index in indexes or ()}
        self._bytes += len(block)
        self._lines += lines.count(b"\n")
        self._odd_lines += len(odd)
        return [start + len(lines) - len(lines.split(b"\n", index)[-1]) for index in odd]

    def _rare_lines(self, lines: bytes, shaping: _Shaping) -> list[int] | None:
        """The index of the first of each new and rare shape; `None` if there are too many for any to stand out."""
        shapes, seen = shaping(lines), self._seen[shaping]
        rare = [shape for shape, copies in Counter(shapes).items() if copies <= _MOST_COPIES and shape not in seen]
        if not shapes or len(rare) > _MOST_ODD_IN_A_BLOCK:
            return None
        seen.update(rare)
        return list(map(shapes.index, rare))
