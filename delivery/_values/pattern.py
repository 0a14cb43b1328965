"""Users' regular expressions, which must not be able to hang us."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterator
from typing import final

from ..._base.constants import LONGEST_PATTERN
from ..._base.errors import UsageError
from ..._base.text import to_bytes, to_text

_MAX_REPETITIONS = 100_000
SECONDS_A_SEARCH = 1.0
_COLOUR = r"\x1b\[[0-9;]*[mK]"


@final
class Pattern:
    """A regular expression that is matched within one line at a time, for a limited time."""

    def __init__(self, source: str) -> None:
        import regex  # Unlike `re`, it can time out, and lets other threads run.

        if len(source) > LONGEST_PATTERN:
            raise UsageError(f"a pattern has at most {LONGEST_PATTERN} characters, not {len(source)}")
        self.source = source
        self._word = to_bytes(source) if re.fullmatch(r"\w+", source) else None
        self.check_repetitions(source)
        try:
            self._compiled = regex.compile(source, regex.MULTILINE)
        except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
            raise UsageError(f"bad regex {self._brief}: {error}; put \\ before a literal ( [ * + or ?") from None

    @property
    def _brief(self) -> str:
        return repr(self.source[:40])

    @staticmethod
    def check_repetitions(source: str) -> None:
        """Raise `UsageError` if it could not be compiled in good time, since that unrolls its counted repeats."""
        unrolled = 1
        for count in re.findall(r"\)[?+]?\{(\d+)", source):
            unrolled *= int(count) or 1
        longest = max(map(int, re.findall(r"\{(\d+)", source)), default=1)
        if unrolled * longest > _MAX_REPETITIONS:
            raise UsageError(f"regex {source[:40]!r} repeats more than {_MAX_REPETITIONS} times; use + or *")

    def search(self, text: str, start: int = 0, end: int | None = None) -> int | None:
        """Where the first match begins. Raises `UsageError` if that takes too long to find."""
        try:
            match = self._compiled.search(text, start, end, concurrent=True, timeout=SECONDS_A_SEARCH)
        except (TimeoutError, MemoryError):
            raise self._too_slow() from None
        return match.start() if match else None

    def matches_past(self, line: str, column: int) -> bool:
        """Whether a match reaches beyond the first `column` characters. Raises `UsageError` as `search` does."""
        try:
            matches = self._compiled.finditer(line, concurrent=True, timeout=SECONDS_A_SEARCH)
            return any(match.end() > column or not column for match in matches)
        except (TimeoutError, MemoryError):
            raise self._too_slow() from None

    def spans(self, text: str, group: str = "") -> list[tuple[int, int]]:
        """Where each match is or, if the pattern has that named group, where that is. Raises as `search` does."""
        part = group if group in self._compiled.groupindex else 0
        seconds = SECONDS_A_SEARCH * max(1, len(text) / (1 << 20))
        try:
            return [match.span(part) for match in self._compiled.finditer(text, concurrent=True, timeout=seconds)]
        except (TimeoutError, MemoryError):
            raise self._too_slow() from None

    def _too_slow(self) -> UsageError:
        return UsageError(f"regex {self._brief} takes too long: it backtracks; avoid nested repeats such as (a+)+")

    def matching_lines(self, text: str) -> Iterator[tuple[int, int]]:
        """The index of each line that matches, and the column of its first match."""
        return ((index, len(before)) for index, before in self._matches(text))

    def _matches(self, text: str) -> Iterator[tuple[int, str]]:
        position = index = counted = 0
        while position < len(text) and (found := self.search(text, position)) is not None:
            start = text.rfind("\n", 0, found) + 1
            end = text.find("\n", found) % (len(text) + 1)
            index += text.count("\n", counted, start)
            counted, position = start, end + 1
            if start < len(text) and (column := self.search(text[start:end])) is not None:
                yield index, text[start : start + column]

    def matching_raw_lines(self, data: bytes) -> Iterator[tuple[int, int]]:
        """The same for stored bytes. A line also matches as an excerpt shows it, without colours and CR."""
        if self._word and self._word not in data:
            return
        text = to_text(data)
        plain = text if self._word else re.sub(_COLOUR, "", text).replace("\r\n", "\n")
        last = -1
        for index, before in heapq.merge(*map(self._matches, dict.fromkeys((text, plain)))):
            if index != last:
                yield index, len(to_bytes(before))
            last = index
