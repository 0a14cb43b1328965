"""The shapes of single lines that several parts of a report share: places, frames, quoted code and verdicts."""

import re
from collections.abc import Sequence
from typing import Literal

from ...._base.quick_typing import NamedTuple

TRIED_WIDTH = 400
"""Patterns are tried on so much of a line, which bounds their time."""

PATH = r"(?:[A-Za-z]:)?[\w.@+~/\\-]*[\w\]]\.[a-zA-Z]\w{0,5}"
_POSITION = r"(?::|\((?=[0-9]+[,)])|:\[|\", line |:line |,? line | @ )(?P<line>[0-9]+)"
_LOCATION = re.compile(rf"(?<![\w.@+~/\\-])(?P<file>{PATH}){_POSITION}(?:[:,][0-9]+)?")

PLACE = r"(?:\[\w+\] +|e: )?(?P<file>[^\s:()]+\.\w{1,6})(?::[0-9]+(?::[0-9]+)?|\([0-9,]+\)|:\[[0-9,]+\]):? "
"""A line that begins with a place in a file."""

INDENTED_PLACE = rf"\s*+{PLACE}"
"""The same after any indent, or none."""

FRAME = r"\s*+(?:#\s+)?(?:at:? |from \S+:[0-9]|File \"|--> |[\u276f\u203a] |#[0-9]+ )|\s*+# \S+:[0-9]"
"""A line of a stack that is marked as one."""

LIBRARY = re.compile(
    r"-packages/|node_modules/|\bnode:|\(<anonymous>|<frozen |/usr/(?:local/)?(?:lib|go|share|include)|/lib/python[0-9]"
    r"|\.cargo/|/rustc/|/gems/|\bvendor/|/pkg/mod/|/src/(?:runtime|testing|reflect)/|_testmain\.go|\bext:"
    r"|\((?:stdlib|kernel|elixir|ex_unit) [0-9]"
    r"|^\s*+(?:at )?(?:[\w.]+//?)?(?:javax?|jdk|sun|scala|kotlin|junit|System"
    r"|org\.(?:junit|gradle|testng|opentest4j|assertj|hamcrest|mockito|springframework|apache\.maven))\.[\w.$<>]+\("
)
"""Found in a frame that is not the project's own."""

FAILED_UNIT = r"FAIL\t\S"
"""The verdict on a package of tests."""

PHASE = r"^ERROR at \w+ of "
"""What stands before the name of a test whose fixture has failed."""

ANNOUNCED = r"(?:=== (?:RUN|CONT|NAME)|\[ RUN +\]) +(?P<name>\S+)"
"""A line that says whose output follows."""

_REACH_OF_A_TITLE = 8
_TEST_FILE = re.compile(r"(?:^|[/_.-])(?:tests?|specs?|t|__tests__)[/_.]|(?:Tests?|Spec|IT)\.\w+$")


class Report(NamedTuple):
    """The lines that a tool has printed about one failure."""

    shape: Literal["test", "diagnostic", "traceback", "crash"]
    title: Sequence[int]
    """The indexes of the lines that name it. Those of any shape but a test also begin its body."""
    body: Sequence[int]
    """Empty if the failure is only mentioned, as in a closing list of failed tests."""
    name: str = ""
    form: str = ""
    """Which kind of title it has. A runner that states a failure twice mostly does so in two forms."""
    file: str = ""
    """The file that its title or a heading above it names."""
    is_placed: bool = False
    """Whether it is a diagnostic that points into a file, as opposed to a logged error with a stack."""
    unit: str = ""
    """Its job or package, if it has one, as that goes before the name of a file."""
    is_in_the_way: bool = False
    """Whether it is a compiler's error in a test run, and so has kept some tests from being built."""

    @property
    def span(self) -> range:
        """From its first line to its last, without a title that is far away. Other jobs' lines may lie between."""
        ends = [*self.body[:1], *self.body[-1:]] or [self.title[-1]]
        ends += [index for index in self.title if ends[0] - _REACH_OF_A_TITLE < index < ends[-1] + _REACH_OF_A_TITLE]
        return range(min(ends), max(ends) + 1)


class Location(NamedTuple):
    file: str
    line: int


def location_in(line: str) -> Location | None:
    """The first place in a file that the line names."""
    match = _LOCATION.search(line, 0, TRIED_WIDTH)
    return Location(match["file"].removeprefix("//"), int(match["line"][:9])) if match else None


def without_locations(line: str) -> str:
    """Also without the path of a program that puts that before its messages."""
    return _LOCATION.sub("", re.sub(r"^/[\w/-]+: ", "", line[:TRIED_WIDTH]))


def is_a_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def end_of_indented(lines: Sequence[str], top: int, limit: int) -> int:
    """Where the lines end that belong below line `top`."""
    indent, end = indent_of(lines[top]), top + 1
    for index in range(top + 1, limit):
        if line := lines[index].strip():
            is_quoted_code = "|" in line[:8] and line.partition("|")[0].strip().isdigit()
            if indent_of(lines[index]) <= indent and not is_quoted_code and not line.startswith(("Caused by", "|")):
                break
            end = index + 1
    return end
