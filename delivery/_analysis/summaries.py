"""The lines in which a run sums itself up."""

import re
from collections import Counter

from .cues import NO_DIGITS, Cue
from .transcript import Transcript

_TALLY = Cue(
    "test result:|tests run:|\ntests: |build succe|built in |compiled successfully",
    (
        r" (?:passed|passing|failed|failing|examples|specs|assertions|problems)\b(?<![a-z] passed)(?<![a-z] failed)",
        r"\nran [0-9]+ test",
    ),
)
_COUNTS = r"\b[0-9]+ [a-z]+(?: [a-z]+)?, [0-9]+ [a-z]+"
_ENDING = (
    r"[0-9] (?:tests?\b|packages|modules|warnings?|source files)|build (?:finish|complet)|success|finished|\bbuilt\b"
    r"|^ok\b|^pass(?:ed)?\b|^done\b|leaving directory|linking|compiled"
)
_LAST_LINES = 12
_MOST_COPIES = 30


def tallies(transcript: Transcript) -> list[int]:
    """The indexes of the lines that count tests or say that a build is done, the last first."""
    lines = transcript.lines
    found = [index for index in transcript.matching(_TALLY) if len(lines[index]) < 200]
    copies = Counter(lines[index].translate(NO_DIGITS) for index in found)
    return [index for index in reversed(found) if copies[lines[index].translate(NO_DIGITS)] <= _MOST_COPIES]


def summaries(transcript: Transcript, rare: list[int]) -> list[int]:
    """The tallies, and then those of the `rare` lines that list counts or, at the very end, say that all is done."""
    lines, end = transcript.lines, len(transcript) - _LAST_LINES

    def sums_up(index: int) -> bool:
        line = lines[index][:200].lower().strip()
        return bool(re.search(_COUNTS, line) or (index >= end and re.search(_ENDING, line)))

    return list(dict.fromkeys([*tallies(transcript), *filter(sums_up, sorted(rare, reverse=True))]))
