"""Finding the report of each failed test.

A title names the test: it is set in a rule, marked as failed, or numbered. Its body is the first of these that it has:

1. All down to the next rule, if the title is set in one.
2. What was printed since the test was announced, also between the lines of tests that ran beside it.
3. The lines that are indented below it, or the comments below it.
4. Lines at its own indent, if it stands apart as a heading does. Titles in a stack share these.

A title with no body is a mention. A later line that only repeats a mentioned name is a title too.
"""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .shapes import ANNOUNCED, FRAME, PASSED, PATH, Report, end_of_indented, indent_of, location_in

_FORMS = {
    "banner": r"(?:={3,} (?P<banner>.*) ={3,})$",
    "ruled": r"_+ (?P<ruled>(?!_ )\S.*?) _+$",
    "dashed": r"---- (?P<dashed>\S.*?) std(?:out|err) ----$",
    "lined": r"[\u2500\u23af-]{2,} (?P<lined>(?:Failure|Error) \(.*?|Unhandled Rejection|Uncaught Exception) ?[\u2500\u23af-]*$",
    "nested": r"\s*--- FAIL: (?P<nested>\S+)",
    "file": rf" ?(?:FAIL|PASS) +(?:\S+ +)?(?P<file>{PATH})(?: \([^()]*\))?$",
    "worded": r"\s*(?:\[gw[0-9]+\] \[ *[0-9]+%\] )?(?:FAIL(?:ED)?(?::(?! +(?:\[code=|\S*/|\S+\.o\b)))? +(?![(|-])|ERROR: (?=[\w.]+ \()|ERROR (?=\S+\.py\b))(?P<worded>\S.*)",
    "tap": r"\s*not ok [0-9]+(?: -)? (?!.*# (?i:todo|skip))(?P<tap>\S.*)",
    "numbered": r"\s*[0-9]{1,5}\) (?P<numbered>\S.*)",
    "crossed": r"[\s\u2502\u251c\u2514\u2500]*[\u2716\u2717\u2715\u2718\u00d7\u274c] (?![0-9]+ (?:problem|test|error|of )|failing tests)(?:\[fail\]: )?(?P<crossed>\S.*)",
    "bulleted": r"\s*\u25cf (?!Console$)(?P<bulleted>\S.*)",
    "closing": r"\(fail\) (?P<closing>\S.*)",
    "bracketed": r"\s*(?:Failed (?=\S.* \[[<0-9][^\]]*\]$)|\[ *FAIL(?:ED)? *\] (?![0-9]+ ))(?P<bracketed>\S.*)",
    "commented": r"\s*#\s+Failed test(?P<commented>.*)",
    "labelled": r"(?:Failure|Error)(?::(?=$| \S[^:(]*\([A-Z][\w:]*\)(?::|$))| (?:\u2192|->) )(?P<labelled>.*)",
    "cased": r"(?:TEST CASE: +|File \"[^\"]+\", line [0-9?]+, in (?=\S+$))(?P<cased>\S.*)",
    "dotted": r"\s*[0-9]+/[0-9]+ Test +#[0-9]+: (?P<dotted>\S.*?) \.* *\*\*\*(?:Failed|Exception|Timeout)",
    "ended": r"(?:\[ERROR\] |test )?(?P<ended>[^\s>].*?)(?: +(?:FAILED|<<< (?:FAILURE|ERROR)!)| \.\.\. (?:FAIL|FAILED|ERROR))(?: +[\[(][^\])]*[\])])?$",
}
_LONGEST_TITLE = 2000

_ANNOUNCEMENT = rf"{ANNOUNCED}|\s*(?:--- (?:PASS|FAIL|SKIP)|=== PAUSE|\[ +(?:OK|FAILED) +\])"
_RULE = r"\s*([-=*~.\u2500\u23af\u2501])\1{19}"
_LIST_HEADING = r"(?i)\s*(?:there w\w+ [0-9]+ )?(?:(pending|skipped|incomplete|risky|warning|deprecat\w+)|fail\w+|error)\b[^:]{0,30}:(?: \(.*\))?$"
_FAILURES_HEADING = r"(?i)(?:failures|failed tests)(?: \([0-9]+\))?:$"
_END_OF_A_LIST = (
    r"[=*\u23af-]{20}|.{0,30}\b[0-9]+ passed\W+[0-9]+ failed|[\u23af\u2500]{3}|\[(?:INFO|WARNING|ERROR)\]|failures:$|Finished in |Ran [0-9]+ |There w\w+ [0-9]+ "
    r"|(?:FAILURES|ERRORS)!|\s*[0-9]+ (?:runs|tests?|examples?|specs?|pass|success\w*|FAILED)\b|\s*Tests?(?: Suites| Files| run)?:? +[0-9]"
    r"|\s+Start +[0-9]+: |(?:FAIL|ok)(?:\s|$)|test result: |test cases: |\[doctest\] |\s*(?:FAILURES|ERRORS)\s*$"
)
_TROUBLE = r"(?i)error|exception|traceback|assert|expect|fail|\.\w{1,5}:[0-9]"
_THROWN = r"(?:\w+\.)+\w*(?:Error|Exception)\b"
_ONLY_A_KIND = r"(?:Failure|Error):?$|$"
_NO_FAILURE = r"(?:Skipped|Pending|Warning):$"
_DURATION = (
    r"\s+(?:\([0-9.]+ ?m?s\)|\[[<0-9. ]+ ?m?s\]|[0-9.]+m?s|(?:-- )?Time elapsed: .*|# time=.*)$|^\[ *[0-9.]+s\] "
)
_LONGEST_LOOSE_BODY = 200
_REACH_OF_A_STACK = 60
_REACH_OF_A_COMMENT = 2000
_SHORTEST_ECHO = 4


class _Title(NamedTuple):
    index: int
    form: str
    name: str


def failed_tests(lines: Sequence[str]) -> list[Report]:
    """Every statement that a test has failed, in order. One test may have several."""
    titles = list(_titles(lines))
    reports = list(_reports(lines, titles))
    further = _echoes(lines, reports)
    if not further and not any(report.body for report in reports):
        further = [*_boxed(lines), *_listed(lines)]
    if further:
        reports = list(_reports(lines, sorted({title.index: title for title in (*further, *titles)}.values())))
    return reports


def _titles(lines: Sequence[str]) -> Iterator[_Title]:
    title = re.compile("|".join(_FORMS.values())).match
    for index, line in enumerate(lines):
        if match := title(line, 0, _LONGEST_TITLE):
            form = match.lastgroup or ""
            yield _Title(index, form, re.sub(_DURATION, "", match[form]).strip())


def _echoes(lines: Sequence[str], reports: Sequence[Report]) -> list[_Title]:
    """The lines that stand apart and begin a mention, whose own line may go on with a message or a place."""
    mentions = sorted(report.name for report in reports if not report.body)
    if len(mentions) <= len(reports) / 2:
        return []
    found: list[_Title] = []
    for index in range(reports[0].title[0] + 1, len(lines)):
        if not lines[index - 1].strip() and len(name := lines[index].partition(" => ")[0].strip()) >= _SHORTEST_ECHO:
            position = bisect.bisect_left(mentions, name)
            if position < len(mentions) and f"{mentions[position]} ".startswith(f"{name} "):
                found.append(_Title(index, "echoed", name))
    return found


def _boxed(lines: Sequence[str]) -> Iterator[_Title]:
    """Names between two rules, with a place in a file below them."""
    rules = [index for index, line in enumerate(lines[:-1]) if line.startswith("-" * 40)]
    for top, bottom in zip(rules, rules[1:], strict=False):
        if 1 < bottom - top <= 6 and lines[top + 1].strip() and location_in(lines[bottom + 1]):
            yield _Title(top + 1, "boxed", " ".join(map(str.strip, lines[top + 1 : bottom])))


def _listed(lines: Sequence[str]) -> Iterator[_Title]:
    """The items below a heading such as `Failures:` that have lines of their own below them."""
    is_a_heading, indent = re.compile(_FAILURES_HEADING).match, None
    for index, (line, following) in enumerate(itertools.pairwise(lines)):
        if is_a_heading(line):
            indent = indent_of(following or "".join(lines[index + 2 : index + 3]))
        elif line and indent and indent_of(line) < indent and not lines[index - 1]:
            indent = None
        elif line and indent and indent_of(line) == indent < indent_of(following):
            yield _Title(index, "listed", line.strip())


def _reports(lines: Sequence[str], titles: Sequence[_Title]) -> Iterator[Report]:
    rules = [*(title.index for title in titles if title.form in ("banner", "ruled")), len(lines)]
    announced = _announced_output(lines) if any(title.form in ("nested", "bracketed") for title in titles) else {}
    is_about_failures, ruled_until, file = True, 0, ""
    limits = [*(title.index for title in titles[1:]), len(lines)]
    stacked: list[Report] = []
    for (index, form, name), limit in zip(titles, limits, strict=False):
        if form == "banner":
            is_about_failures = not re.search(r"(?i)pass|warning", name)
        elif form == "ruled":  # What looks like a title inside it is only the test's own output.
            ruled_until = rules[bisect.bisect_right(rules, index)]
            if is_about_failures and not name.startswith("coverage:"):
                yield Report("test", [index], range(index + 1, ruled_until), name, form)
        elif form == "file":
            file = name
        elif index >= ruled_until and not (form == "numbered" and _is_in_another_list(lines, index, name)):
            title = _whole_title(lines, index, limit, form, name)
            name = " ".join([name, *(lines[each].strip() for each in title[1:])]).strip()
            body = announced.get(index) or _body(lines, title, limit, form)
            if form == "tap" and (heading := _comment_above(lines, index)) is not None:
                title, name = [heading, index], f"{lines[heading][2:]} {name}"
            stacked.append(Report("test", title, body, name, form, file or _file_above(lines, index)))
            if body or limit > index + 1 or limit == len(lines) or form != "worded":
                shares = _stands_apart(lines, stacked[0].title[0])
                body = body or (shares and _loose_body(lines, index, limit, r"\w*Error\b")) or ()
                yield from (each._replace(body=body) if shares else each for each in stacked)
                stacked = []
    yield from stacked


def _announced_output(lines: Sequence[str]) -> dict[int, list[int]]:
    """For the index of each verdict, what its test has printed since it was announced."""
    announcement = re.compile(_ANNOUNCEMENT).match
    printed: dict[str, list[int]] = defaultdict(list)
    found: dict[int, list[int]] = {}
    running = None
    for index, line in enumerate(lines):
        if match := announcement(line):
            running = match["name"]
            if not running and (words := line[match.end() :].lstrip(": ").split()):
                found[index] = printed.pop(words[0].rstrip(","), [])
        elif running:
            printed[running].append(index)
    return found


def _is_in_another_list(lines: Sequence[str], index: int, name: str) -> bool:
    """Whether a numbered title is that of a test which was skipped or only warned."""
    if re.match(_NO_FAILURE, name):
        return True
    heading = re.compile(_LIST_HEADING).match
    above = (lines[each] for each in range(index - 1, max(-1, index - _LONGEST_LOOSE_BODY), -1))
    match = next(filter(None, (heading(line, 0, 200) for line in above if line[:1].isalpha())), None)
    return bool(match and match[1])


def _whole_title(lines: Sequence[str], index: int, limit: int, form: str, name: str) -> range:
    """A title goes on if it has no name yet, or down a flight of suites to a name that ends with a colon."""
    end = index + 1
    if form == "boxed":
        end = next(each for each in range(index, len(lines)) if lines[each].startswith("---"))
    elif form in ("numbered", "labelled") and (re.match(_ONLY_A_KIND, name) or " @ " in name):
        end += 1
    elif form == "worded" and "".join(lines[index + 2 : index + 3]).startswith("-" * 40):
        end += 1  # The test's description.
    elif form == "numbered" and not name.endswith(":"):
        for each in range(end, limit):
            step = indent_of(lines[each]) - indent_of(lines[each - 1])
            if step != (5 if each == index + 1 else 2):
                break
            end = each + 1 if lines[each].endswith(":") else end
    return range(index, min(end, max(limit, index + 1)))


def _body(lines: Sequence[str], title: range, limit: int, form: str) -> Sequence[int]:
    top, last = title[0], title[-1]
    if form == "closing":
        above = range(top - 1, max(-1, top - _LONGEST_LOOSE_BODY), -1)
        return range(
            next((each for each in above if re.match(r"\((?:pass|fail|skip)\) |(?:\S+|.* failed):$", lines[each])), top)
            + 1,
            top,
        )
    if form in ("tap", "commented") and lines[min(last + 1, limit - 1)].lstrip().startswith("# ") and last + 1 < limit:
        is_a_comment = re.compile(r"\s*#(?! Subtest|\s*Looks like)").match
        return range(last + 1, next((each for each in range(last + 1, limit) if not is_a_comment(lines[each])), limit))
    first = next((each for each in range(last + 1, limit) if lines[each].strip(" \t-")), None)
    if first is None or PASSED.match(lines[first]) or re.match(r"\s*[0-9]+ FAILED", lines[first]):
        return ()
    is_flat = (
        form in ("dashed", "lined", "boxed", "echoed", "cased", "dotted")
        or lines[first] == "got:"
        or (len(title) > 1 and not indent_of(lines[first]))
    )
    if not is_flat and indent_of(lines[first]) > indent_of(lines[top]) and form != "labelled":
        return range(last + 1, _end_of_a_stack(lines, top, end_of_indented(lines, top, limit), limit))
    if is_flat or "<<<" in lines[top] or (first == last + 1 and re.match(_THROWN, lines[first])):
        return _loose_body(lines, last, limit, "")
    return _loose_body(lines, last, limit, _TROUBLE) if _stands_apart(lines, top) else ()


def _end_of_a_stack(lines: Sequence[str], top: int, end: int, limit: int) -> int:
    """A message of several lines may lose its indent. The stack below it is still a part of the report."""
    frame = re.compile(FRAME).match
    if end == limit or any(map(frame, lines[top:end])):
        return end
    for index in range(end, min(limit, end + _REACH_OF_A_STACK)):
        if PASSED.match(lines[index]) or re.match(_END_OF_A_LIST, lines[index]):
            break
        if frame(lines[index]) and indent_of(lines[index]) > indent_of(lines[top]):
            below = range(index, limit)
            return next((each for each in below if indent_of(lines[each]) <= indent_of(lines[top])), limit)
    return end


def _loose_body(lines: Sequence[str], last_of_title: int, limit: int, beginning: str) -> Sequence[int]:
    """The lines down to the next title or the end of the list, if the first of them holds `beginning`."""
    below = range(last_of_title + 1, limit)
    first = next((each for each in below if lines[each].strip() and not re.match(_RULE, lines[each])), limit)
    has_a_next = limit < len(lines) and _stands_apart(lines, limit)
    rest, ends = (
        range(first, limit if has_a_next else min(limit, first + _LONGEST_LOOSE_BODY)),
        re.compile(_END_OF_A_LIST),
    )
    stop = next((each for each in rest if ends.match(lines[each])), rest.stop)
    is_numbered = re.match(r"[0-9]+\) ", lines[last_of_title])
    if stop <= first or not (is_numbered or re.search(beginning, lines[first][:300])):
        return ()
    return range(first, stop)


def _stands_apart(lines: Sequence[str], index: int) -> bool:
    return not index or not lines[index - 1].strip(" =*\u23af") or lines[index - 1].startswith(("There w", "test at "))


def _comment_above(lines: Sequence[str], index: int) -> int | None:
    """Some runners number each assertion, and name the test only in a comment above them."""
    above = range(index - 1, max(-1, index - _REACH_OF_A_COMMENT), -1)
    comment = next((each for each in above if lines[each].startswith("#")), None)
    has_fields = lines[index + 1 : index + 2] == ["  ---"]
    return comment if has_fields and comment is not None and not lines[comment].startswith("# Subtest") else None


def _file_above(lines: Sequence[str], index: int) -> str:
    above = lines[index - 1] if index else ""
    location = location_in(above) if above.startswith("test at ") or re.fullmatch(r"\S+:[0-9]+:", above) else None
    return location.file if location else ""
