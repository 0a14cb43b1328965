"""The body of one report, with a role for each line: noise, a frame, quoted code or words."""

import functools
import re
from collections.abc import Sequence
from typing import Literal

from .shapes import FRAME, INDENTED_PLACE, LIBRARY, TRIED_WIDTH, Report, indent_of, location_in

Role = Literal["noise", "frame", "code", "words"]

_AROUND_DIFFERING_ITEMS = r"Omitting [0-9]+ identical|Differing items:|Use -v"
_NOISES = (
    # Rules, and labels with nothing after them.
    r"[\W_]*$|(?:Message|Stack|Stack Trace|Error Message|stacktrace|stack backtrace|Backtrace|at):$|Caused by$",
    r"(?:stack|error|message|diff): [|>][-+]?$",
    # Fields and lines that every report of a runner has.
    r"(?:duration_ms|failureType|type|code|operator|generatedMessage|Test):\s+\S+$|\[gw[0-9]+\] |MethodSource ",
    r"note: (?:run with|Some details)|Traceback \(|During handling of|The above exception|\.\.\. [0-9]+ more",
    _AROUND_DIFFERING_ITEMS,
    # The heading of a diff.
    r"@@ |actual expected$|[-+]{1,3} (?i:expected|actual|received)\b[^:=]*$|Diff(?:erence)?\b[^:]*:$",
)
_NOISE = re.compile(rf"[\s#]*+(?:{'|'.join(_NOISES)})")
_FRAMES = (
    FRAME,
    # A place alone, or with the function that it is in.
    r"\s*+\S+\.\w+:[0-9]+(?::[0-9]+)?(?: \+0x\w+|:? ?|:in .*|: in \S+|: \(test\)|: Failure|: FAILED:)$|\s*+node:\S+$",
    # A function, and then its place in brackets.
    r"\s*+(?:async |new )?\S+(?: \[as \S+\])? \(\S+:[0-9]+\)$|\s*+(?:[\w.]+/)?[\w$<>.]+\(\w+\.\w+:[0-9]+\)$",
    # A place after a label, a number or a package.
    r"\s*+(?:thread .* panicked at \S+:$|Error Trace:|location: '|# +\(?(?:from .* )?in (?:test )?file \S+, line )",
    r"\s*+(?:[0-9]{1,3}: \S.*::\S|created by |\(\w+ [0-9.]+\) \S+:[0-9]+: )",
)
_FRAME = re.compile("|".join(_FRAMES))
_CODE = re.compile(r"\s*+(?:(?:=?>)? *[0-9]* ?[|\u2502]|(?:=?> *)?[0-9]+:(?: |$)|Failure/Error:)")
_CARET = r"[\s|]*+[~^-]*\^[~^]*(?:\.\.\.)?$"
_DECLARATION = r"\s*+(?:location: |\S+\.exs:[0-9]+$)"

ABOVE_WHOLE_VALUES = r"E?\s++(?:Full diff|Common items):"
"""Matches the heading of a listing that has the equal items too."""
UNEQUAL = r"E .*[}\]'\"] != |\s*+\{.*\} != \{|E?\s++At index [0-9]+ diff: "
"""Matches a line that has both values of an item that differs."""
REMOVED, ADDED = r"(?:E )?\s*+-(?!--).*\w", r"(?:E )?\s*+\+(?!\+\+| +(?:where|and) ).*\w"
DIFFERS = f"{UNEQUAL}|{REMOVED}|{ADDED}"
"""Matches a line of a comparison that differs."""
MOST_DIFFERENCES = 8
_LINES_AT_AN_END = 300


class Body:
    """Its lines are known by their positions in `text`. `indexes` has the index of each in the log."""

    def __init__(self, report: Report, lines: Sequence[str]) -> None:
        self.indexes = report.body
        if len(whole := report.body) > 2 * _LINES_AT_AN_END:  # A message is at an end, but a difference anywhere.
            middle = whole[_LINES_AT_AN_END:-_LINES_AT_AN_END]
            differing = [index for index in middle if re.match(DIFFERS, lines[index][:TRIED_WIDTH])]
            self.indexes = [*whole[:_LINES_AT_AN_END], *differing[:MOST_DIFFERENCES], *whole[-_LINES_AT_AN_END:]]
        self.text = [lines[index][:TRIED_WIDTH] for index in self.indexes]
        self.gutter = [position for position, line in enumerate(self.text) if line.startswith("E ")]
        """Some runners put a letter before each line of the message."""
        # The test's own output comes after the place that closes a report with a gutter.
        self._end_of_the_gutter = end = self.gutter[-1] + 3 if self.gutter else 0
        self.roles: list[Role] = [*map(_role_beside_a_gutter, self.text[:end]), *_roles_of(self.text[end:])]
        if self.roles and report.shape in ("diagnostic", "crash"):
            self.roles[0] = "words"

    def having(self, role: Role) -> list[int]:
        return [position for position, each in enumerate(self.roles) if each == role]

    @functools.cached_property
    def own_frames(self) -> list[int]:
        """The lines that name a place in the project's own code, the innermost first."""
        text, is_placed = self.text, re.compile(INDENTED_PLACE).match
        frames = (
            position
            for position, role in enumerate(self.roles[: self._end_of_the_gutter or None])
            if role == "frame" or (role == "words" and is_placed(text[position]))
        )
        own = [position for position in frames if not LIBRARY.search(text[position]) and location_in(text[position])]
        if self.gutter or any(re.search(r'", line [0-9]+, in ', text[position]) for position in own):
            return own[::-1]
        # A field that says where the test is declared comes before its stack.
        return sorted(own, key=lambda position: bool(re.match(_DECLARATION, text[position])))


def _roles_of(lines: Sequence[str]) -> list[Role]:
    roles: list[Role] = []
    code_below: int | None = None  # The indent of a line that has quoted code below it.
    is_in_a_library = False
    is_among_values = False  # There `7: 0,` is an item, not a numbered line of code.
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if code_below is not None and (not line.strip() or indent_of(line) <= code_below):
            code_below = None
        is_among_values = is_among_values or bool(re.match(ABOVE_WHOLE_VALUES, line))
        if _NOISE.match(line) or (following.startswith("\t/") and line.endswith(")")):  # A function above its place.
            roles.append("noise")
        elif _FRAME.match(line):
            roles.append("frame")
            is_among_values = False
            is_in_a_library = 'File "' in line and bool(LIBRARY.search(line))
            code_below = indent_of(line) if line.lstrip().startswith('File "') else None
        elif is_among_values:
            roles.append("words")
        elif code_below is not None or _CODE.match(line) or ("^" in following and re.match(_CARET, following)):
            roles.append("noise" if is_in_a_library and code_below is not None else "code")
            code_below = indent_of(line) if line.endswith("Failure/Error:") else code_below
        else:
            roles.append("words")
    return roles


def _role_beside_a_gutter(line: str) -> Role:
    if line.startswith("E"):
        return "words" if re.match(rf"E ++(?!\? |{_AROUND_DIFFERING_ITEMS}).*\w", line) else "noise"
    if re.match(r"\S+:[0-9]+: ?(?:in \S+|\w*)$", line):
        return "frame"
    return "noise" if _NOISE.match(line) else "code"
