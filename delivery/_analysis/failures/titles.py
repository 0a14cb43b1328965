"""Finding the lines that say that a test has failed, and name it.

`_FORMS` has a pattern for each form of title, whose one named group is the test's name. To teach Offcut a new runner,
first see whether its titles have one of these forms.
"""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence

from ...._base.quick_typing import NamedTuple
from .shapes import PATH, indent_of, location_in

_FORMS = (
    # These two are no titles, but head the ones below: `=== FAILURES ===` and `FAIL src/a.test.js`.
    r"(?=.{40}|=+ (?:FAILURES|ERRORS|short test|[0-9]+ failed))={3,} (?P<banner>.*) ={3,}$",
    rf" ?(?:FAIL|PASS) +(?:\S+ +)?(?P<file>{PATH})(?: \([^()]*\))?$",
    # `____ name ____`
    r"_+ (?P<ruled>(?!_ )\S.*?) _+$",
    # `---- name stdout ----`
    r"---- (?P<dashed>\S.*?) std(?:out|err) ----$",
    # `-- Failure (place): name ----`
    r"[\u2500-]{2,} (?P<lined>(?:Failure|Error) \(.*?) ?[\u2500-]*$",
    # `--- FAIL: name/subtest`
    r"\s*+--- FAIL: (?P<nested>\S+)",
    # `FAIL name`, `FAILED: name` or `ERROR: name (suite)`, but not a build's `FAILED: out/a.o`
    r"\s*+(?:\[gw[0-9]+\] \[ *[0-9]+%\] )?"
    r"(?:FAIL(?:ED)?(?::(?! +(?:\[code=|\S*/|\S+\.o\b)))? ++(?![(|-]|[0-9]+ )|ERROR: (?=[\w.]+ \()|ERROR (?=\S+\.py\b))"
    r"(?P<worded>\S.*)",
    # `not ok 3 - name`
    r"\s*+not ok [0-9]+(?: -)? (?!.*# (?i:todo|skip))(?P<tap>\S.*)",
    # `3) name`
    r"\s*+[0-9]{1,5}\) (?P<numbered>\S.*)",
    # A cross or a bullet before the name
    r"[\s\u2502\u251c\u2514\u2500]*+[\u2716\u2717\u2715\u2718\u00d7\u274c] "
    r"(?![0-9]+ (?:problem|test|error|of )|failing tests)(?:\[fail\]: )?(?P<crossed>\S.*)",
    r"\s*+\u25cf (?!Console$)(?P<bulleted>\S.*)",
    # `(fail) name`, below its report
    r"\(fail\) (?P<closing>\S.*)",
    # `[  FAILED  ] name` or `Failed name [3 ms]`
    r"\s*+(?:\[ *FAIL(?:ED)? *\] (?![0-9]+ )|Failed (?=\S.* \[[<0-9][^\]]*\]$))(?P<bracketed>\S.*)",
    # `#   Failed test 'name'`
    r"\s*+#\s+Failed test(?P<commented>.*)",
    # `Failure: name(Suite)`, or `Failure:` and `Error -> place` with the name below
    r"(?:Failure|Error)(?::(?=$| \S[^:(]*\([A-Z][\w:]*\)(?::|$))| (?:\u2192|->) )(?P<labelled>.*)",
    # `TEST CASE: name` or `File "a.py", line 3, in name`
    r"(?:TEST CASE: +|File \"[^\"]+\", line [0-9?]+, in (?=\S+$))(?P<cased>\S.*)",
    # `3/9 Test #3: name .....***Failed`
    r"\s*+[0-9]+/[0-9]+ Test +#[0-9]+: (?P<dotted>\S.*?)(?<! ) [. ]*+\*\*\*(?:Failed|Exception|Timeout)",
    # `name FAILED`, `name ... FAIL` or `name <<< ERROR!`
    r"(?:\[ERROR\] |test )?(?P<ended>[^\s>].*?)(?<! )"
    r"(?: ++(?:FAILED|<<< (?:FAILURE|ERROR)!)| \.\.\. (?:FAIL|FAILED|ERROR))(?: +[\[(][^\])]*[\])])?$",
)
_LONGEST_LINE = 2000
_DURATION = (
    r"(?<!\s)\s++(?:\([0-9.]+ ?m?s\)|\[[<0-9. ]+ ?m?s\]|[0-9.]+m?s|(?:-- )?Time elapsed: .*|# time=.*)$"
    r"|^\[ *[0-9.]+s\] "
)

_FAILURES_HEADING = r"(?i)(?:failures|failed tests)(?: \([0-9]+\))?:$"
_SHORTEST_ECHO = 4
_MOST_LINES_IN_A_BOX = 5


class Title(NamedTuple):
    top: int
    """The index of its first line."""
    form: str
    name: str
    """Without the time that the test took."""


def marked_titles(lines: Sequence[str]) -> Iterator[Title]:
    """Those that have one of the forms."""
    title = re.compile("|".join(_FORMS)).match
    for index, line in enumerate(lines):
        if match := title(line, 0, _LONGEST_LINE):
            form = match.lastgroup or ""
            yield Title(index, form, re.sub(_DURATION, "", match[form]).strip())


def echoed_titles(lines: Sequence[str], mentions: Sequence[Title]) -> Iterator[Title]:
    """The later lines that stand apart and repeat a mention, whose own line may go on with a message."""
    names = sorted(mention.name for mention in mentions)

    def echo_in(line: str) -> str:
        name = line.partition(" => ")[0].strip()
        position = bisect.bisect_left(names, name)
        is_mentioned = position < len(names) and f"{names[position]} ".startswith(f"{name} ")
        return name if is_mentioned and len(name) >= _SHORTEST_ECHO else ""

    for index in range(mentions[0].top + 1, len(lines) - 1):
        # With another below it, it begins a closing list.
        if not lines[index - 1].strip() and (name := echo_in(lines[index])) and not echo_in(lines[index + 1]):
            yield Title(index, "echoed", name)


def boxed_titles(lines: Sequence[str]) -> Iterator[Title]:
    """Names between two rules, with a place in a file below them."""
    rules = [index for index, line in enumerate(lines[:-1]) if line.startswith("-" * 40)]
    for top, bottom in itertools.pairwise(rules):
        if 0 < bottom - top - 1 <= _MOST_LINES_IN_A_BOX and lines[top + 1].strip() and location_in(lines[bottom + 1]):
            yield Title(top + 1, "boxed", lines[top + 1].strip())


def listed_titles(lines: Sequence[str]) -> Iterator[Title]:
    """The items below a heading such as `Failures:` that have lines of their own below them."""
    is_a_heading, indent = re.compile(_FAILURES_HEADING).match, 0
    for index, (line, following) in enumerate(itertools.pairwise(lines)):
        if is_a_heading(line):
            indent = indent_of(following or "".join(lines[index + 2 : index + 3]))
        elif line and indent_of(line) < indent and not lines[index - 1]:
            indent = 0
        elif line and 0 < indent == indent_of(line) < indent_of(following):
            yield Title(index, "listed", line.strip())
