"""Words and shapes that say what a line is. They are matched in lower case, and name no one project."""

import bisect
import functools
import itertools
import re
from collections.abc import Iterator

from ..._base import simd
from ..._base.quick_typing import NamedTuple
from .roles import is_passing_test

NO_DIGITS = str.maketrans("", "", "0123456789")
"""Lines that differ only in their numbers say the same thing."""

ERROR_WORDS = {
    "error": r"(?<![-_/.]error)(?<!-werror)(?<!no error)(?<!\b0 error)(?![\w/-]|\.\w|\"?[=:] ?(?:0|false|null|none)\b)",
    "fail": r"(?<![-_/.\w]fail)(?<!\b0 fail)(?:ed|ure|ing)?(?![\w/-]|\.\w|[=: ] ?0\b)",
    "fatal": r"(?<![-_/.\w]fatal)\b",
    "panic": r"(?::|ked)",
    "exception": r"(?::| in )",
    "traceback": r" \(",
    "undefined": r"(?::| reference| symbol)",
    "segmentation fault": "",
    "not ok": r" [0-9]",
    "err!": "",
}
"""What reads like an error, for the scanner, the views and `diff` alike: each word, and what must follow."""

_WORD_OF_PATTERN = {word + condition: word for word, condition in ERROR_WORDS.items()}


class Cue(NamedTuple):
    """Words and patterns that mark a line, in lower case.

    Separate literals, and patterns that begin with one, are found many times faster than an alternation.
    """

    words: str = ""
    """Literal text, split by `|`. A leading newline means the start of a line."""
    patterns: tuple[str, ...] = ()
    """Regular expressions, none of which matches across lines."""

    def positions(self, lowered: str) -> Iterator[int]:
        """Where each pattern first matches."""
        return (match.start() for pattern in self.possible_in(lowered) if (match := re.search(pattern, lowered)))

    def possible_in(self, lowered: str) -> list[str]:
        """Its patterns, without those for an error word that the text lacks. Compiling one costs more than looking."""
        return [pattern for pattern in self.patterns if _WORD_OF_PATTERN.get(pattern, "") in lowered]


ERROR = Cue(patterns=tuple(_WORD_OF_PATTERN))
VERDICT = Cue("expected|assertion|but was|but got|mismatch")
WARNING = Cue("warning|warn |warn]|warn:|deprecat")
BENIGN = Cue("warn|debug|passed|pass:|\nok |... ok|\n# subtest|\n=== run")
TRACEBACK = Cue("traceback (most recent call last)")
_LOCATION = Cue(patterns=(r"\.[a-z]{1,5}(?::[0-9]|\([0-9]+[,)]|\"?,? line [0-9]|:\[[0-9])",))
_SUCCESS = Cue("success|passed|passing| ok\n|\nok |... ok|pass:|[ok]|done|finished|complete|up to date|up-to-date")
EXITED = Cue(
    "script returned exit|marked build as failure|: *** |build failed|build failure",
    (r"exit(?:ed)?(?: with)?(?: non-zero)?(?: exit| error)?(?: code| status| value)?:? \(?'?-?[1-9]",),
)
SHOUTED = Cue("FAIL|ERROR|FATAL|\u2717|\u2716|\u2715|\u00d7 |\u25cf |\u274c")
"""The one cue that is matched in the text as it is."""

FEATURE_CUES = {
    "error": ERROR,
    "warning": WARNING,
    "location": _LOCATION,
    "success": _SUCCESS,
    "exited": EXITED,
    "error_word": Cue("error"),
    "fail_word": Cue("fail"),
    "error_label": Cue("error:|error]|error[|error ts|error cs|\ne   |\ne: |fatal:|fail:|failure:|failed:"),
    "mismatch": Cue("expect|assert|actual|got:|but was|but got|received|to equal|mismatch|differ|should|want"),
    "refusal": Cue(
        "not found|cannot|can't|could not|couldn't|unable to|no such|missing|invalid|denied|undefined|unknown"
        "|does not|doesn't|is not|must |unresolved|refused|unused|too long|too many|no matching|conflict|illegal"
    ),
    "crash": Cue("exception|traceback|panic|caused by|abort|core dumped|stack trace|stacktrace|segmentation"),
    "stall": Cue("timed out|timeout|killed|terminated|out of memory|exceeded|no output|cancel"),
    "tally": Cue("tests run|tests:|failures|errors|problems|offenses|examples,|assertions|failing|failed,|summary"),
    "frame": Cue(patterns=(r"\n[ \t#]+(?:at |from |file \"|[0-9]+: )",)),
    "numbered": Cue(patterns=(r"\n *[0-9]+[).:] ",)),
    "pointer": Cue("^\n|^^|^~| --> |\n> |\n+|\n-|\n!"),
    "chore": Cue(
        "download|install|fetch|unpack|compiling|building|setting up|cache|resolving|extract|receiving|cloning"
        "|get:|upload|remov|copying|creating|checking|collecting"
    ),
    "link": Cue("http://|https://"),
    "routine": Cue("info|debug|note:|skip"),
    "command": Cue("\n$ |\n+ |[group]run |[command]|\n> task"),
    "test": Cue("test|spec"),
    "verdict": VERDICT,
    "rule": Cue("=====|_____|-----|*****"),
}


class _Haystack:
    """A text as bytes, between two newlines, in which cues are searched for."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._data = f"\n{text}\n".encode(errors="replace")
        self._starts = list(itertools.accumulate(len(line) + 1 for line in self._data.split(b"\n")[:-1]))
        """The offset of each line, and of the end."""

    def flags(self, cue: Cue) -> bytearray:
        data, starts = self._data, self._starts
        found = bytearray(len(starts) - 1)
        for word in filter(None, cue.words.encode().split(b"|")):
            lead, position = word.startswith(b"\n"), 0
            while (position := simd.find(data, word, position)) >= 0:
                following = bisect.bisect(starts, position + lead)
                found[following - 1], position = 1, starts[following] - lead
        for pattern in cue.possible_in(self._text):
            lead = pattern.startswith(r"\n")
            # Taking the rest of the line makes one match of a line, however often it holds the cue.
            for match in re.finditer(f"{pattern}.*".encode(), data):
                found[bisect.bisect(starts, match.start() + lead) - 1] = 1
        return found


class SearchedText:
    """A text, and which of its lines have each cue. A cue is searched for once, when it is first asked about."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._flags: dict[Cue, bytearray] = {}

    @functools.cached_property
    def lowered(self) -> str:
        """The text in lower case, with every character in its place."""
        return lower_in_place(self.text)

    def flags(self, cue: Cue) -> bytearray:
        """One byte for each line, which is 1 if the line has the cue."""
        if cue not in self._flags:
            self._flags[cue] = (_Haystack(self.text) if cue is SHOUTED else self._lowered_haystack).flags(cue)
        return self._flags[cue]

    @functools.cached_property
    def _lowered_haystack(self) -> _Haystack:
        return _Haystack(self.lowered)

    def matching(self, cue: Cue) -> list[int]:
        """The indexes of the lines that have the cue."""
        return list(itertools.compress(itertools.count(), self.flags(cue)))

    @functools.cached_property
    def alarms(self) -> list[int]:
        """The indexes of errors that leave little doubt: they are labelled as such, or shouted."""
        labelled, shouted = self.flags(FEATURE_CUES["error_label"]), self.flags(SHOUTED)
        return [index for index in self._error_lines if labelled[index] or shouted[index]]

    def likely_errors(self) -> list[int]:
        """The indexes of the alarms, and of the other lines that read like an error and have no benign word."""
        benign = self.flags(BENIGN)
        return sorted({*self.alarms, *(index for index in self._error_lines if not benign[index])})

    @functools.cached_property
    def _error_lines(self) -> list[int]:
        """The lines with an error word, unless it is in the name of a passing test or before a padded count of zero."""
        found, shouted = self.matching(ERROR), self.flags(SHOUTED)
        lines = self.text.split("\n") if found else []

        def is_harmless(line: str) -> bool:
            rest, zeros = re.subn(r": +0\b", ": 0", line) if ":  " in line else (line, 0)
            return is_passing_test(line) or (zeros > 0 and not list(ERROR.positions(lower_in_place(rest))))

        return [index for index in found if shouted[index] or not is_harmless(lines[index])]


def shape_of(line: str) -> str:
    """Its plain words. Lines that differ only in names, places and numbers have the same."""
    plain_words = (word for word in line[:160].split() if word.strip("[]():,.").isalpha())
    return " ".join(plain_words) or line[:80].translate(NO_DIGITS)


def lower_in_place(text: str) -> str:
    """Lower case with every character at its old position, which `str.lower` does not promise."""
    return text.encode("ascii", "replace").lower().decode()


def alarming_lines(text: str) -> list[bool]:
    """For each line of `text`, whether it reads like an error or a failed assertion."""
    return list(map(any, zip(*map(SearchedText(text).flags, (ERROR, VERDICT, SHOUTED)), strict=True)))
