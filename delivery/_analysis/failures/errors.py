"""Finding the failures that have no title: diagnostics, tracebacks and crashes.

A diagnostic is an error with a place in a file, and the lines that belong below it. A traceback runs down to its
message. A crash is what a runtime, a shell or a runner says when a run cannot go on.
"""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from ..cues import TRACEBACK, WARNING, Cue, SearchedText
from ..roles import is_passing_test
from .shapes import ANNOUNCED, FRAME, INDENTED_PLACE, TRIED_WIDTH, Report, end_of_indented, indent_of, location_in

# Crashes. The words find the lines on which the slower patterns are tried.
_CRASH_WORDS = Cue(
    "panic: |fatal|terminat|overflow|sanitizer|assertion|segmentation|bus error|illegal|abort|killed|signal: |bail out"
    "|\n!|timeout|internalerror|node down|error occurred while|exception during run"
    "|unhandled |uncaught |startup error"
)
_CRASHES = (
    # What a runtime says.
    r"panic: |(?:PHP )?[Ff]atal (?:runtime )?error: |.*Fatal Python error: |FATAL ERROR: |terminate called ",
    r"thread .* has overflowed its stack|==[0-9]+== ?ERROR: \w+Sanitizer|\S+: \S+:[0-9]+: .* Assertion .* failed\.$",
    # What a shell or a build says of a signal.
    r"(?:.*[:\s])?(?:Segmentation fault|Bus error|Illegal instruction|Aborted|Killed)(?: \(core dumped\).*|  .*)?$",
    r".*(?:\(signal: [0-9]+, SIG|The forked VM terminated)",
    # What a runner says.
    r"Bail out!|!+ .+ !+$|.*\+{3} Timeout \++$|INTERNALERROR> Traceback",
    r"\[gw[0-9]+\] node down|An error occurred while loading | ?Exception during run: ",
    r"\u23af+ (?:Unhandled Rejection|Uncaught Exception|Unhandled Error|Startup Error) ",
)
_AFTER_A_CRASH = r"(?:FAIL|ok)\s|exit status |={20}|\u23af{3}|make(?:\[[0-9]+\])?: |error: "
_REACH_OF_A_STACK = 8
_NODES_LAST_WORDS = Cue("\nnode.js v")
_UNIT_VERDICT = Cue("\nfail\t")
_TIMED_UNIT = r"FAIL\t\S+\t[0-9.]+s$"
_BEFORE_A_UNITS_VERDICT = r"FAIL|ok |coverage: |exit status |\?"

# Tracebacks.
_REACH_OF_A_HEADING = 20
_PANICKED = Cue(" panicked at ")
_AFTER_A_PANIC = r"$|note: |FAILED$|test |.* panicked at "

# Diagnostics. Indented text after a place is quoted code, as a search prints it.
_LOCATED = rf"{INDENTED_PLACE}(?!\s)"
_LOCATED_IN_WORDS = r"In (?P<file>\S+) line [0-9]+:$"
_UNDER_A_FILE = r"\s++[0-9]+:[0-9]+\s+(?:error|\u2716)"
_ARROW = r"\s*+--> \S+:[0-9]"
_UNLINKED = Cue("undefined reference to |multiple definition of |undefined symbol: ")
_NAMED_ERROR = r"assert |[EF][0-9]{3,4}\b|(?:.* )?[\w.]*Error(?::|$)"
_OTHER_LABELS = ("note:", "help:", "warning", "information:", "required from ", "required by ", "recipe for ", "in ")
_CARET = r"[\s|]*+~*\^[~^-]*(?: |\.\.\.|$)"
_REACH_OF_A_CARET = 6

_LONGEST_BODY = 400


def crashes(lines: Sequence[str], searched: SearchedText, covered: bytearray) -> Iterator[Report]:
    """Those outside the `covered` lines, which they then cover. In a test's report, a crash is only its output."""
    crash = "|".join(_CRASHES)
    for start in searched.matching(_CRASH_WORDS):
        if not covered[start] and re.match(crash, lines[start][:TRIED_WIDTH]) and not is_passing_test(lines[start]):
            end = _end_of_a_body(lines, start, covered, _AFTER_A_CRASH)
            if not any(map(location_in, lines[start + 1 : min(end, start + _REACH_OF_A_STACK)])):
                end = start + 1
            cover(covered, range(start, end))
            yield Report("crash", [start], range(start, end))
    for end in searched.matching(_NODES_LAST_WORDS):  # It points at the code that has thrown, and then gives the error.
        above = itertools.takewhile(lambda index: not covered[index], range(end, max(0, end - _LONGEST_BODY), -1))
        if caret := next((index for index in above if re.match(_CARET, lines[index])), 0):
            start = next(index for index in range(caret + 1, end + 1) if lines[index].strip())
            cover(covered, range(start, end + 1))
            yield Report("crash", [start], range(start, end + 1))
    for index in searched.matching(_UNIT_VERDICT):  # A package has ended without its tests' verdict.
        above = lines[index - 1] if index else "FAIL"
        if (
            re.match(_TIMED_UNIT, lines[index])
            and not re.match(_BEFORE_A_UNITS_VERDICT, above)
            and not covered[index - 1]
        ):
            yield Report("crash", [index - 1, index], [index - 1])
    if re.match(ANNOUNCED, lines[-1]):  # The runner has died without a word.
        yield Report("crash", [len(lines) - 1], [len(lines) - 1])


def tracebacks(lines: Sequence[str], searched: SearchedText, covered: bytearray) -> Iterator[Report]:
    """A chained traceback is part of the one that it follows from."""
    found: list[range] = []
    for start in searched.matching(TRACEBACK):
        if covered[start]:
            continue
        end = min(len(lines), end_of_indented(lines, start, min(len(lines), start + _LONGEST_BODY)) + 1)
        is_chained = found and "above exception" in "".join(lines[max(0, start - 2) : start])
        found.append(range(found.pop().start if is_chained else start, end))
    for start in searched.matching(_PANICKED):
        if not covered[start]:
            found.append(range(start, _end_of_a_body(lines, start, covered, _AFTER_A_PANIC)))
            cover(covered, found[-1])
    for body in found:
        cover(covered, body)
        is_a_panic = " panicked at " in lines[body[0]]
        yield Report("traceback", body[:1] if is_a_panic else _headings_of(lines, body[0]), body, is_placed=is_a_panic)


def _end_of_a_body(lines: Sequence[str], top: int, covered: bytearray, after: str) -> int:
    """The first line below `top` that is another report's, or matches what comes `after` such a body."""
    below = range(top + 1, min(len(lines), top + _LONGEST_BODY))
    return next((index for index in below if covered[index] or re.match(after, lines[index])), below.stop)


def _headings_of(lines: Sequence[str], top: int) -> list[int]:
    """The indented lines under which line `top` is indented, such as a scenario and its step; and itself."""
    headings = [top]
    for index in range(top - 1, max(-1, top - _REACH_OF_A_HEADING), -1):
        if lines[index].strip() and 0 < indent_of(lines[index]) < indent_of(lines[headings[0]]):
            headings.insert(0, index)
    return headings


def diagnostics(
    lines: Sequence[str], searched: SearchedText, covered: bytearray, files: Mapping[int, int]
) -> Iterator[Report]:
    """`files` gives the heading above each line that stands under a file's name."""
    errors, warnings, unlinked = set(searched.likely_errors()), searched.flags(WARNING), searched.flags(_UNLINKED)
    place, place_in_words = re.compile(_LOCATED).match, re.compile(_LOCATED_IN_WORDS).match
    frame, arrow = re.compile(FRAME).match, re.compile(_ARROW).match
    end = 0
    for index, (line, following) in enumerate(itertools.pairwise([*lines, ""])):
        if index < end or covered[index] or not line or frame(line):
            continue
        title, file, is_an_error = [index], "", index in errors or bool(unlinked[index])
        if located := place(line, 0, TRIED_WIDTH):
            file = located["file"] if _is_an_error(located, is_an_error, bool(warnings[index])) else ""
        elif located := place_in_words(line, 0, TRIED_WIDTH):
            file = located["file"]
        elif is_an_error and index in files and re.match(_UNDER_A_FILE, line):
            title, file = [files[index], index], lines[files[index]].strip()
        is_pointed = arrow(following) and not line.startswith(_OTHER_LABELS)
        is_placed = bool(file or (not located and (is_pointed or unlinked[index])))
        if is_placed or (is_an_error and not located and frame(following)):
            end = _end_of_a_diagnostic(lines, index, bool(located))
            yield Report("diagnostic", title, range(index, end), file=file, is_placed=is_placed)


def _is_an_error(located: re.Match[str], reads_like_one: bool, reads_like_a_warning: bool) -> bool:
    """Of a line that begins with a place. Some tools give a line, a column and a message, with no label."""
    message = located.string[located.end() :]
    if message.lstrip("- ").lower().startswith(_OTHER_LABELS) or located[0].lower().startswith("[warn"):
        return False
    is_bare = located[0].count(":") == 3 and not reads_like_a_warning
    return reads_like_one or is_bare or bool(re.match(_NAMED_ERROR, message))


def cover(covered: bytearray, lines: Sequence[int]) -> None:
    for index in lines:
        covered[index] = 1


def _end_of_a_diagnostic(lines: Sequence[str], top: int, is_located: bool) -> int:
    limit = min(len(lines), top + _LONGEST_BODY)
    has_a_place = re.compile(INDENTED_PLACE).match
    limit = next((index for index in range(top + 1, limit) if has_a_place(lines[index], 0, TRIED_WIDTH)), limit)
    if tag := is_located and re.match(r"\[\w+\] ", lines[top]):  # A logger's tag hides the indent, or takes it away.
        goes_on = re.compile(rf"{re.escape(tag[0])}(?: +\S|[a-z ]+: )| +\S").match
        return next((index for index in range(top + 1, limit) if not goes_on(lines[index])), limit)
    # A message may be wrapped, and quoted code may have no indent. Both end at the line that points into the code.
    near = range(top + 1, min(limit, top + _REACH_OF_A_CARET))
    last = next((index for index in near if re.match(_CARET, lines[index])), top) if is_located else top
    end = max(last + 1, end_of_indented(lines, top, limit))
    while end < limit and (indent_of(lines[end]) > indent_of(lines[top]) or lines[end].startswith(("help:", "note:"))):
        end = end + 1 if indent_of(lines[end]) else end_of_indented(lines, end, limit)
    return end
