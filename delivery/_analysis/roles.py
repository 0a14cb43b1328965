"""What one line of a run is: a passing test, a command line, a warning or a total.

The scanner and the views share these rules, so a long stream's sample has what the view looks for.
The patterns are compiled on first use, since most calls need none of them.
"""

import re

TRIED_WIDTH = 500
MOST_LIKE_TOTALS = 150
"""Of totals with one wording, a sample is sure to have so many."""

_PASSING_TEST = (
    r"\s*+(?:[\u2713\u2714\u221a] |--- PASS|=== (?:RUN|PAUSE|CONT|NAME)|ok [0-9]+\b|# Subtest|\[ +(?:OK|RUN) +\]"
    r"|PASS(?:ED)?\b(?!!)|Passed \S+ .*\[|Start +[0-9]+: |\u25c7 Test |[Tt]est [Cc]ase .* (?:passed|started)"
    r"|\(pass\) |(?:\S+ )?\.{3,}[.s]* *(?:\[ *[0-9]+%\])?$|\S+ \.+ +\[ *[0-9]+%\]$)"
    r"|.*(?:\.\.\. ?(?:ok|OK|Passed)\b|\.\.\. +Passed |[^0-9 ] +PASSED\b|\S[0-9] +PASSED\b)"
)
_FLAG = r"(?<!\S)--?[A-Za-z]+"
_LEAST_FLAGS = 3
_LABEL = (
    r"(?i:(?:warning|error|fatal|failed)(?: \w*[0-9]+|\[[\w-]+\])?: |^\W*(?:\w+ )?warn(?:ing)? )"
    r"|(?<![\w=-])(?:WARN(?:ING)?|ERROR)(?![\w=])|  (?:warning|error)  "
)

WARNING_WORDS = {
    "warn": r"(?:(?<![-_/.\w]warn)(?:ing)?(?![\w/=(-]|\.\w|\"?: ?(?:0|false)\s*(?:[,}]|$))|ing: )",
    "deprecat": r"(?<![-_/.@\w]deprecat)(?:ed|ion)(?![\w/=-]|\.\w)",
    "\u26a0": "",
}
"""Each word in lower case, and what must follow. A part of a flag, a path or a name is no warning."""
_WARNING = "|".join(word + condition for word, condition in WARNING_WORDS.items())
_COUNT_OF_WARNINGS = r"(?:^\W*|[a-z,(] ?)\b[0-9]+ warnings?(?:$|[,.)]| \(| (?:generated|emitted|found|in|and)\b)"

_QUOTED = r"(?<!\w)['`\u2018][^'`\u2019]{0,80}['`\u2019]|(?<![:=])\"[^\s\"]*\"(?!:)|(?<=\w)\([^()]*\)"
_PLAIN_WORD = r"(?<![\w./@\\-])(?:[^\W\d_]{2,}|[A-Z]{1,6}[0-9]{3,5}|-W[\w+-]+)(?![\w/@\\(-]|\.\w)"
_MOST_WORDS = 24

_TOTAL = (
    r"[0-9] (?:tests? )?(?:pass(?:ed|ing)?\b|examples?,|specs?,|assertions|problems?\b|tests?(?:,| in | completed))"
    r"|test result:|\btests(?: run)?: +[0-9]|\bpassed: +[0-9]|\btests passed|\bcoverage:? +[0-9.]+ ?%"
    r"|(?<!\S)ok\s+\S+\s+(?:[0-9.]+s|\(cached\))|(?<![a-z] )(?<!\S)(?:tests|pass|fail) +[0-9]+$|^ok \([0-9]"
    r"|\.\.\. ?(?:success|skipped) ?(?:\[|$)|^(?:total|all files)\b(?:[\s|]+[0-9.]+){2}|^total\b.*[0-9]%$|"
    r"\bno changes\.|\bok=[0-9]+ +\w+=[0-9]|\bbuilt in [0-9]|compiled successfully|\bbuild succe"
)
_COUNTS = r"(?<![\w.:-])[0-9]+ [a-z]+(?: [a-z]+)?, (?:[a-z]+ed |found )?[0-9]+ [a-z]+"
_LONGEST_TOTAL = 250
TOTAL_HINTS = {
    "1 pass": "",
    "passed:": "",
    "tests": r"(?::| run:| passed| +1|,| in | completed)",
    "coverage": r":? +1",
    "ok  ": "",
    "ok=1": "",
    "succe": r"(?:ss \[|ssful|eded)",
    "no changes.": "",
    ", 1": r"1* [a-z]",
}
"""Nearly every total has one of these words, and what must follow it, in lower case and with each digit as 1."""


def is_passing_test(line: str) -> bool:
    """Whether it says only that one test, or one file of them, has begun or passed."""
    return bool(re.match(_PASSING_TEST, line[:TRIED_WIDTH]))


def flags_of_command(line: str) -> frozenset[str]:
    """If it echoes a command with several flags, how each begins. Its words then say nothing of the result."""
    flags = re.findall(_FLAG, line[:TRIED_WIDTH]) if " -" in line else []
    return frozenset(flags if len(flags) >= _LEAST_FLAGS and not has_label(line) else ())


def has_label(line: str) -> bool:
    """Whether it calls itself a warning or an error, and does not merely have such a word."""
    return bool(re.search(_LABEL, line[:TRIED_WIDTH]))


def is_warning(line: str) -> bool:
    lowered = line[:TRIED_WIDTH].lower()
    if not any(map(lowered.__contains__, WARNING_WORDS)):  # That is many times faster than the pattern.
        return False
    return bool(re.search(_WARNING, lowered)) and not re.search(_COUNT_OF_WARNINGS, lowered)


def is_total(line: str) -> bool:
    """Whether it gives the result of a run or of one of its units, such as a package."""
    return len(line) <= _LONGEST_TOTAL and bool(re.search(_TOTAL, line.strip().lower()))


def lists_counts(line: str) -> bool:
    """Whether it is like `2 added, 0 removed`. That may be a total, or only progress."""
    return len(line) <= _LONGEST_TOTAL and bool(re.search(_COUNTS, line.lower()))


def wording_of(line: str) -> tuple[str, ...]:
    """Its plain words and codes. Messages that differ only in places, numbers and quoted names have the same."""
    return tuple(re.findall(_PLAIN_WORD, re.sub(_QUOTED, " ", line[:TRIED_WIDTH]))[:_MOST_WORDS])
