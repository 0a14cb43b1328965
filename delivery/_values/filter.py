"""The line filter, which is the owner's say in what a reader sees of each line, and the secrets of a call."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, final

from ..._base.quick_typing import NamedTuple
from ..._base.text import to_bytes, to_text


class LineFilter(Protocol):
    """Says what to replace in a line before a reader sees it. It does no I/O, and may be called on any thread.

    It gives positions and not a new line, so that a page which begins or ends inside the line can be filtered too.
    One whose `takes_many_lines` is true is given whole texts instead, and can judge a line by its neighbours.
    """

    def __call__(self, line: str, /) -> Iterable[tuple[int, int, str]]:
        """Give `(start, end, text)` for each stretch `line[start:end]` that `text` should stand for."""
        ...


@final
class Spelling(NamedTuple):
    """One way in which the value of a secret variable may be printed."""

    variable: str
    text: str
    is_base64: bool = False


class KnownSecrets(Protocol):
    """The secrets of one call. `SecretMasker` is the only kind."""

    @property
    def spellings(self) -> Sequence[Spelling]:
        """The spellings of the call's secret variables, and any that were learnt. The store notes where they lie."""
        ...

    def learn(self, spellings: Iterable[Spelling]) -> None:
        """Treat these spellings as secrets too, from now on."""
        ...

    def redacted(self, command: str) -> str:
        """A command as the store may keep it, with nothing of any secret among its words."""
        ...

    def may_begin_a_secret(self, word: str) -> bool:
        """Whether a word that a program is still writing could turn out to be one."""
        ...

    def __call__(self, text: str, /) -> Iterable[tuple[int, int, str]]:
        """Give what to replace, as a `LineFilter` does."""
        ...


class Filters:
    """Several line filters as one. Each sees the text as it came."""

    takes_many_lines = True

    def __init__(self, *filters: LineFilter) -> None:
        self._filters = filters

    def __call__(self, text: str, /) -> list[tuple[int, int, str]]:
        return [found for each in self._filters for found in _replacements(text, each)]


class FilteredText:
    """A text of which any beginning can be shown. A stretch that is only partly inside is replaced whole."""

    def __init__(self, text: str, line_filter: LineFilter | None, before: str = "", after: str = "") -> None:
        """`before` and `after` have what is missing of its first and last lines, and may have more lines."""
        self._text = text
        self._replacements: list[tuple[int, int, str]] = []
        if line_filter:
            whole, shift = _joined(before, text, after)
            found = _replacements(whole, line_filter)
            self._replacements = [(max(0, start - shift), end - shift, new) for start, end, new in found if end > shift]

    def beginning(self, length: int) -> str:
        """How the first `length` characters are shown."""
        parts: list[str] = []
        position = 0
        for start, end, new in self._replacements:
            if start >= length:
                break
            if start >= position:  # Otherwise it overlaps the one before, whose text stands for both.
                parts += [self._text[position:start], new]
            position = max(position, end)
        return "".join(parts) + self._text[position:length]


def _joined(before: str, text: str, after: str) -> tuple[str, int]:
    """All three, and how far `text` is shifted in that. A character that a cut has split is put together again."""
    edges = before[-1:] + text[:1] + text[-1:] + after[:1]
    if not (before or after) or not any(map(_is_a_stray_byte, edges)):
        return before + text + after, len(before)
    strays = next((count for count, character in enumerate(text[:3]) if not _is_a_stray_byte(character)), len(text[:3]))
    return to_text(to_bytes(before + text + after)), len(to_text(to_bytes(before + text[:strays]))) - strays


def _is_a_stray_byte(character: str) -> bool:
    return "\udc80" <= character <= "\udcff"


def _replacements(text: str, line_filter: LineFilter) -> Iterator[tuple[int, int, str]]:
    """In order, each within one line. None adds or removes a line, since line numbers must stay true."""
    offset = 0
    for part in [text] if getattr(line_filter, "takes_many_lines", False) else text.split("\n"):
        for start, end, new in sorted(line_filter(part)) if part else ():
            position = offset + max(0, start)
            for line in part[max(0, start) : max(0, end)].split("\n"):
                if line:
                    yield position, position + len(line), new.replace("\n", " ")
                position += len(line) + 1
        offset += len(part) + 1
