"""What two lines may differ in and still count as the same. No I/O."""

from __future__ import annotations

import hashlib
import re

from ...delivery import clean_terminal, to_bytes, to_text

LONGEST_LINE = 256 << 10
"""A longer one is compared exactly, since cleaning it would take many times its size in memory."""

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"

# What differs between two runs that did the same. Other numbers stay: `expected 3` is not `expected 4`.
# A repeat that can fail is bounded, or can begin only once in a stretch, so the time is linear in any line.
_VOLATILE = re.compile(
    "|".join(
        (
            r"\b[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}(?:T[0-9:.]+(?:Z|[-+][0-9:]{4,5})?)?",
            rf"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?{_MONTH} +[0-9]{{1,2}}\b,?(?: [0-9]{{4}}\b)?",
            r"(?<![\w:])[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?(?:Z|[-+][0-9:]{4,5}| [AP]M)?| min\b)",
            r"(?<![\w.])(?:[0-9]++ ?(?:h|m|min) ?){0,2}[0-9]++(?:[.,][0-9]++)? ?"
            r"(?:[n\xb5um]?s|m?secs?|(?:milli)?seconds?|min(?:ute)?s?)\b",
            r"(?i:(?<=duration_ms)|(?<=duration)|(?<=elapsed)|(?<=\btime)|(?<=\bpid))[\"=: ]{1,3}[0-9.]+",
            r"(?<![\w.])[0-9.]++ ?[kKMG]?i?B/s",
            r"\b0x[0-9a-fA-F]{6,}|@[0-9a-f]{6,8}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
            r"\b1[0-9]{9}(?:[0-9]{3}){0,3}\b",
            r"(?:(?<=localhost)|(?<=127\.0\.0\.1)|(?<=\[::1\])):[0-9]{5}",
            r"(?:/private)?/var/folders/[^/\s]+/[^/\s]+/T/[\w.-]+|/_?te?mp/(?:pytest-of-[^/\s]+/)?[\w.-]+",
        )
    )
)


def loose_keys(lines: list[bytes]) -> list[bytes]:
    """For each line, what is left to compare. It holds no newline, and is empty for a blank line."""
    different = list(dict.fromkeys(lines))
    short = (line.removesuffix(b"\n") if len(line) <= LONGEST_LINE else _digest(line) for line in different)
    masked = _VOLATILE.sub("~", clean_terminal(to_text(b"\n".join(short))))
    # Cleaning drops a runner's timestamps only where most lines have one, so here the others go too.
    keys = (" ".join(line.split()).removeprefix("[~] ").removeprefix("~ ") for line in masked.split("\n"))
    key_of = dict(zip(different, map(to_bytes, keys), strict=False))
    return [key_of[line] for line in lines]


def _digest(line: bytes) -> bytes:
    return hashlib.sha256(line).hexdigest().encode()
