"""Words and shapes that say what a line is. They are matched in lower case, and name no one project."""

from __future__ import annotations

import re
from typing import NamedTuple


class Cue(NamedTuple):
    """Patterns that each begin with literal text, which `re` finds many times faster than an alternation."""

    patterns: tuple[str, ...]

    def first_in(self, text: str, start: int = 0) -> int | None:
        found = (re.compile(pattern).search(text, start) for pattern in self.patterns)
        return min((match.start() for match in found if match), default=None)


def cue(*patterns: str) -> Cue:
    return Cue(patterns)


ERROR = cue(
    r"error(?<![-_/.]error)(?<!-werror)(?<!no error)(?![\w/-]|\.\w|\"?[=:] ?(?:0|false|null|none)\b)",
    r"fail(?<![-_/.\w]fail)(?<!\b0 fail)(?:ed|ure|ing)?(?![\w/-]|\.\w|[=:] ?0\b)",
    r"fatal(?<![-_/.\w]fatal)\b",
    r"panic(?::|ked)",
    r"exception(?::| in )",
    r"traceback \(",
    r"undefined(?::| reference| symbol)",
    r"segmentation fault",
    r"not ok [0-9]",
    r"err!",
)
WARNING = cue(r"warn(?<![-_/.]warn)(?:ing)?(?![\w/-])", r"deprecat")
SUMMARY = cue(
    r" (?:passed|passing|tests?|examples|specs|assertions|packages|warnings?)(?<=[0-9] passed|.{6}[^d])\b",
    r"build (?:succe|finish|complet)",
    r"success",
    r"finished",
    r"built ",
    r"compil",
    r"test result",
    r"\nok\b",
    r"# pass",
)


def lines_matching(wanted: Cue, lowered: str) -> list[int]:
    """The index of each line in which a match ends."""
    text = "\n" + lowered
    ends: set[int] = set()
    for pattern in wanted.patterns:
        # Taking the rest of the line makes one match a line, however often it holds the word.
        ends.update(match.end() for match in re.finditer(pattern + ".*", text))
    indexes: list[int] = []
    index, counted = -1, 0
    for end in sorted(ends):
        index += text.count("\n", counted, end)
        counted = end
        indexes.append(index)
    return indexes
