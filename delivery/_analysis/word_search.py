"""Finding the errors, warnings and totals of a stream that is too long to keep, a block at a time."""

from __future__ import annotations

import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ..._base import simd
from ..._base.quick_typing import NamedTuple
from ..._base.text import to_text
from .._values.terminal import without_colours
from .cues import ERROR_WORDS, SHOUTED, VERDICT
from .roles import (
    MOST_LIKE_TOTALS,
    TOTAL_HINTS,
    TRIED_WIDTH,
    WARNING_WORDS,
    is_passing_test,
    is_total,
    lists_counts,
    wording_of,
)

# The search for errors.
_MAX_ERRORS = 200
_MAX_HINTS = 100
SHAPE_LENGTH = 120
"""How much of a line counts, on either side of the word."""

# Every digit becomes 1, so that like lines are searched once, and no count of failures is taken for a zero.
_MASK = bytes.maketrans(b"023456789\r", b"111111111\n")
_FOLD = bytes(range(256)).lower().replace(b"m", b" ")
"""Lower case, in which the `m` that ends a colour code may stand for a space."""
_MOST_PICKED_LINES = 2000
"""For a word that occurs more often, it is faster to split the whole block than to pick out its lines."""
_RUN_BYTES = 4096

# The searches for warnings and totals. They judge lines one by one, which is slow, so each tries only so many.
_MOST_WARNINGS = 200
_MOST_LIKE_WARNINGS = 8
_MOST_TRIED_WARNINGS = 50_000
_BYTES_SEARCHED_FOR_WARNINGS = 64 << 20
"""Only distinct lines that it looks at count, since the others cost this search nothing."""
_NAME = rb"['`\xe2][^'`\xe2]*['`\xe2]|[^ ]*[1_./][^ ]*"
"""Quoted text, or a word that is not plain. Curly quotes begin with the byte E2."""
_MOST_TOTALS = 400
_MOST_TRIED_TOTALS = 5000


class RawBlock:
    """Raw bytes, in which only the lines that have a word are searched with its patterns."""

    def __init__(self, data: bytes) -> None:
        self.masked = simd.translate(data, _MASK)
        self._searched = self.masked
        """Or only its distinct lines, once a common word has made it worth finding them."""
        self._folded = simd.translate(self.masked, _FOLD)
        self._all_lines: _Lines | None = None
        self._with_word: dict[str, _Lines] = {}

    def lines_with(self, word: str) -> _Lines:
        """The lines that have it in any letter case, and perhaps others."""
        if word not in self._with_word:
            self._with_word[word] = self._find_lines(word.encode().translate(_FOLD))
        return self._with_word[word]

    def position_of(self, match: _Match) -> int:
        """Its offset in the first of the lines that it stands for."""
        return simd.find(self.masked, match.before + match.after, 0) + len(match.before)

    def _find_lines(self, folded: bytes) -> _Lines:
        if (count := simd.count(self._folded, folded)) <= _MOST_PICKED_LINES:
            return _Lines(self._picked(folded) if count else ())
        if self._all_lines is None:
            self._all_lines = _Lines(_lines_without_repeated_runs(self.masked))
            self._searched = self._all_lines.distinct
            self._folded = simd.translate(self._searched, _FOLD)
        return self._all_lines

    def _picked(self, folded: bytes) -> Iterator[bytes]:
        searched, end = self._searched, 0
        while (position := simd.find(self._folded, folded, end)) >= 0:
            end = searched.find(b"\n", position) + 1 or len(searched)
            yield searched[searched.rfind(b"\n", 0, position) + 1 : end]


def _lines_without_repeated_runs(data: bytes) -> Iterable[bytes]:
    """In a flood, whole runs of lines come again, and dropping those is far faster than splitting them."""
    file = io.BytesIO(data)
    runs = iter(lambda: file.read(_RUN_BYTES) + file.readline(), b"")
    return io.BytesIO(b"".join(dict.fromkeys(runs)))


class _Match(NamedTuple):
    """A masked line, cut where a word begins."""

    before: bytes
    after: bytes


class _Lines:
    """Masked lines, each once."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        self.distinct = b"".join(dict.fromkeys(lines))
        # The `m` that ends a colour code must not look like the start of the word after it.
        self._text = self.distinct.replace(b"1m", b"1 ").replace(b"[m", b"[ ")
        self._lowered = self._text.lower()

    def matches(self, needle: _Needle, reach: int) -> Iterator[_Match]:
        """Each with up to `reach` bytes of its line on either side."""
        if not simd.contains(self._lowered, needle.word.encode()):  # Then the pattern need not be compiled.
            return
        for found in re.finditer(needle.pattern.encode(), self._text if needle.keeps_case else self._lowered):
            start = found.start()
            before = self.distinct[max(0, start - reach) : start].rpartition(b"\n")[2]
            yield _Match(before, self.distinct[start : start + reach].partition(b"\n")[0])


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
        yield from self._new_shapes(block, _ERRORS, self._error_shapes, _MAX_ERRORS)
        if len(self._hint_shapes) < _MAX_HINTS:
            yield from self._new_shapes(block, _HINTS, self._hint_shapes, _MAX_HINTS)

    def _new_shapes(self, block: RawBlock, needles: list[_Needle], shapes: set[bytes], most: int) -> Iterator[int]:
        for match in _matches(needles, block, SHAPE_LENGTH):
            if len(shapes) >= most:
                return
            shape = b"".join(match).lower().translate(None, b"1abcdef ")
            if shape not in self._error_shapes and shape not in self._hint_shapes:
                shapes.add(shape)
                yield block.position_of(match)


class WarningSearch:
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
        self._bytes += max(len(block.lines_with(word).distinct) for word in WARNING_WORDS)
        without_names = functools.partial(re.compile(_NAME).sub, b"")
        for match in _matches(_WARNINGS, block, SHAPE_LENGTH):
            if self._has_ended:
                return
            self._tried += 1
            if (wording := without_names(match.after)) in self._wordings:
                continue
            # Names without quotes give one warning many wordings, but these mostly begin alike and are equally long.
            words = wording.split()
            family = b" ".join(words[:2]), len(words)
            if self._families[family] < _MOST_LIKE_WARNINGS and not is_passing_test(_as_plain_text(b"".join(match))):
                self._families[family] += 1
                self._wordings.add(wording)
                yield block.position_of(match)


class TotalSearch:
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
            for position in itertools.islice(simd.find_all(block.masked, line), room):
                self._found[wording] += 1
                yield position

    def _likely_lines(self, block: RawBlock) -> Iterator[bytes]:
        for needle in _TOTALS:
            room = _MOST_TRIED_TOTALS - self._tried[needle.word]
            for match in itertools.islice(_matches([needle], block, TRIED_WIDTH), room):
                self._tried[needle.word] += 1
                yield b"".join(match)


def _matches(needles: Iterable[_Needle], block: RawBlock, reach: int) -> Iterator[_Match]:
    """Those of each needle in turn, among the distinct lines."""
    for needle in needles:
        yield from block.lines_with(needle.word).matches(needle, reach)


def _as_plain_text(line: bytes) -> str:
    return without_colours(to_text(line))
