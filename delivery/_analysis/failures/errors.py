"""Finding the failures that have no title: diagnostics, tracebacks and crashes.

A diagnostic is an error with a place in a file, and the lines that belong below it. A traceback runs down to its
message. A crash is what a runtime, a shell or a runner says when a run cannot go on.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from ..cues import TRACEBACK, WARNING, Cue, SearchedText
from .shapes import ANNOUNCED, FRAME, PASSED, PLACE, TRIED_WIDTH, Report, end_of_indented, indent_of, location_in

_CRASH_WORDS = Cue(
    "panic: |fatal|segmentation|abort|core dumped|overflow|signal|terminat|sanitizer|bail out|timeout|interrupt"
    "|internalerror|crash|assertion|killed|error occurred while|exception during run"
)
_CRASH = (
    r"panic: |(?:PHP )?[Ff]atal (?:runtime )?error: |.*Fatal Python error: |FATAL ERROR: |Bail out!|terminate called |INTERNALERROR> Traceback"
    r"|.*\+{3} Timeout \++$|!+ .*(?:Interrupt|stopping after)|==[0-9]+==\s*ERROR: \w+Sanitizer|thread .* has overflowed its stack"
    r"|An error occurred while loading | ?Exception during run: |\[gw[0-9]+\] node down|\S+: \S+:[0-9]+: .* Assertion .* failed\.$"
    r"|(?:.*[:\s*])?(?:Segmentation fault|Bus error|Illegal instruction|Aborted|Killed)(?: \(core dumped\).*| {2,}\S.*)?$"
    r"|.*(?:\(signal: [0-9]+, SIG|The forked VM terminated)"
)
_AFTER_A_CRASH = r"(?:FAIL|ok)\s|exit status |={20}|make(?:\[[0-9]+\])?: |error: "
_PANICKED = Cue(" panicked at ")
_AFTER_A_PANIC = r"$|note: |FAILED$|test |thread "
_UNDER_A_FILE = r"\s+([0-9]+):[0-9]+\s+(?:error|\u2716)"
_PLACE_IN_WORDS = r"In (?P<file>\S+) line [0-9]+:$"
_ARROW = r"\s*--> \S+:[0-9]"
_CARET = r"[\s|]*[~^]*\^[~^]*(?: |\.\.\.|$)"
_UNRESOLVED = r"(?:undefined reference to|multiple definition of|undefined symbol:) "
_LINT_CODE = r"[EF][0-9]{3,4}\b"
_LONGEST_BODY = 400


def crashes(lines: Sequence[str], searched: SearchedText, covered: bytearray) -> Iterator[Report]:
    """Those outside the `covered` lines, which they then cover. In a test's report, a crash is only its output."""
    crash, ends = re.compile(_CRASH).match, re.compile(_AFTER_A_CRASH).match
    for start in searched.matching(_CRASH_WORDS):
        if not covered[start] and crash(lines[start], 0, TRIED_WIDTH) and not PASSED.match(lines[start]):
            below = range(start + 1, min(len(lines), start + _LONGEST_BODY))
            end = next((index for index in below if covered[index] or ends(lines[index])), below.stop)
            if not any(map(location_in, lines[start + 1 : min(end, start + 8)])):
                end = start + 1
            cover(covered, range(start, end))
            yield Report("crash", [start], range(start, end))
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
            below = range(start + 1, min(len(lines), start + _LONGEST_BODY))
            ends = (index for index in below if covered[index] or re.match(_AFTER_A_PANIC, lines[index]))
            found.append(range(start, next(ends, below.stop)))
    for body in found:
        cover(covered, body)
        yield Report("traceback", body[:1], body, is_placed=" panicked at " in lines[body[0]])


def diagnostics(
    lines: Sequence[str], searched: SearchedText, covered: bytearray, files: Mapping[int, int]
) -> Iterator[Report]:
    """`files` gives the heading above each line that stands under a file's name."""
    errors, warnings = set(searched.likely_errors()), searched.flags(WARNING)
    place = re.compile(rf"\s*{PLACE}(?!\s)")  # Indented text after a place is quoted code, as a search prints it.
    frame, arrow, under_a_file = re.compile(FRAME), re.compile(_ARROW), re.compile(_UNDER_A_FILE)
    end = 0
    for index, line in enumerate(lines):
        if index < end or covered[index] or not line:
            continue
        located, following = place.match(line, 0, TRIED_WIDTH), "".join(lines[index + 1 : index + 2])
        if located:
            label = line[located.end() : located.end() + 12].lower().lstrip("- ")
            # Some compilers and linters give a line, a column and a message, with no label.
            is_bare = line.count(":", 0, located.end()) == 3 and not warnings[index]
            is_one = index in errors or "Error" in line or is_bare or re.match(_LINT_CODE, line[located.end() :])
            is_one = is_one and not label.startswith(("note:", "warning:", "information:", "required ", "in "))
        elif located := re.match(_PLACE_IN_WORDS, line[:TRIED_WIDTH]) if line.startswith("In ") else None:
            is_one = True
        elif index in errors:
            is_one = under_a_file.match(line) or frame.match(following) or re.search(_UNRESOLVED, line[:TRIED_WIDTH])
        else:
            is_one = arrow.match(following) and not line.startswith(("warning", "note", "help"))
        if is_one and not frame.match(line):
            end = _end_of_a_diagnostic(lines, index, bool(located))
            file = located["file"] if located else ""
            title = [index]
            if index in files and under_a_file.match(line):
                title, file = [files[index], index], lines[files[index]].strip()
            is_placed = bool(file or arrow.match(following) or re.search(_UNRESOLVED, line[:TRIED_WIDTH]))
            yield Report("diagnostic", title, range(index, end), file=file, is_placed=is_placed)


def cover(covered: bytearray, lines: Sequence[int]) -> None:
    for index in lines:
        covered[index] = 1


def _end_of_a_diagnostic(lines: Sequence[str], top: int, is_located: bool) -> int:
    limit = min(len(lines), top + _LONGEST_BODY)
    has_a_place = re.compile(rf"\s*{PLACE}").match
    limit = next((index for index in range(top + 1, limit) if has_a_place(lines[index], 0, TRIED_WIDTH)), limit)
    if tag := is_located and re.match(r"\[\w+\] ", lines[top]):  # A logger's tag hides the indent, or takes it away.
        goes_on = re.compile(rf"{re.escape(tag[0])}(?: +\S|[a-z ]+: )| +\S").match
        return next((index for index in range(top + 1, limit) if not goes_on(lines[index])), limit)
    # A message may be wrapped, and quoted code may have no indent. Both end at the line that points into the code.
    near = range(top + 1, min(limit, top + 6))
    last = next((index for index in near if re.match(_CARET, lines[index])), top) if is_located else top
    end = max(last + 1, end_of_indented(lines, top, limit))
    while end < limit and (indent_of(lines[end]) > indent_of(lines[top]) or lines[end].startswith(("help:", "note:"))):
        end = end + 1 if indent_of(lines[end]) else end_of_indented(lines, end, limit)
    return end
