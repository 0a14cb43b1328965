"""Finding the report of each failed test, from its title.

A title's body is the first of these that it has:

1. All down to the next rule, if the title is set in one.
2. What was printed since the test was announced, also between the lines of tests that ran beside it.
3. The lines that are indented below it, or the comments below it.
4. Lines at its own indent, if it stands apart as a heading does. Titles in a stack share these.

A title with no body is a mention. Where most titles are, the reports have titles with no mark, which are then sought.
"""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..roles import is_passing_test
from .shapes import ANNOUNCED, FRAME, PLACE, TRIED_WIDTH, Report, end_of_indented, indent_of, location_in
from .titles import Title, boxed_titles, echoed_titles, listed_titles, marked_titles

_FORMS_WITH_FLAT_BODIES = ("dashed", "lined", "boxed", "echoed", "cased", "dotted")

# Titles.
_ONLY_A_KIND = r"(?:Failure|Error):?$|$|\S+ @ [0-9]+$"
_OF_OTHER_TESTS = r"X?PASSES|XFAILURES|warnings summary.*|tests coverage"
_OF_NO_FAILURE = r"(?:Skipped|Pending|Warning):$"
_LIST_HEADING = (
    r"(?i)(?:there w\w+ [0-9]+ )?(?:(?P<other>pending|skipped|incomplete|risky|warning|deprecat\w+)|fail\w+|error)\b"
    r"[^:]{0,30}:(?: \(.*\))?$"
)
_HEADER = rf"{PLACE}.* \u2501+$"
_REACH_OF_A_COMMENT = 2000

# Where a body begins.
_VERDICT = r"\s*+(?:--- (?:PASS|FAIL|SKIP):|=== PAUSE|\[ +(?:OK|FAILED) +\]) +(?P<ended>[^\s,]+)"
_ABOVE_A_CLOSED_BODY = r"\((?:pass|fail|skip)\) |(?:\S+|.* failed):$"
_RULE = r"\s*+([-=*~.\u2500\u23af\u2501])\1{19}"
_TROUBLE = r"(?i)error|exception|traceback|assert|expect|fail|\.\w{1,5}:[0-9]"
_THROWN = r"(?:\w+\.)+\w*(?:Error|Exception)\b"

# Where a body ends that has no indent to show it: at a rule, a heading, another verdict or the totals.
_END_OF_A_LIST = re.compile(
    r"[=*\u23af-]{20}|[\u23af\u2500]{3}|\[(?:INFO|WARNING|ERROR|doctest)\]"
    r"|failures:$|There w\w+ [0-9]+ |\s*+(?:FAILURES|ERRORS)!* *$|\s+Start +[0-9]+: |(?:FAIL|ok)(?:\s|$)"
    r"|Finished in |Ran [0-9]+ |\[ FAIL |test (?:result|cases): |\s*+Tests?(?: Suites| Files| run)?:? +[0-9]"
    r"|\s*+[0-9]+ (?:runs|tests?|examples?|specs?|pass\w*|failing|success\w*|FAILED)\b"
    r"|.{0,30}\b[0-9]+ passed\W+[0-9]+ failed"
)
_LONGEST_LOOSE_BODY = 200
_LONGEST_SHARED_BODY = 30
_REACH_OF_A_STACK = 60


def failed_tests(lines: Sequence[str]) -> list[Report]:
    """Every statement that a test has failed, in order. One test may have several."""
    titles = list(marked_titles(lines))
    reports = list(_reports(lines, titles))
    mentions = [Title(report.title[-1], report.form, report.name) for report in reports if not report.body]
    unmarked = list(echoed_titles(lines, mentions)) if 2 * len(mentions) > len(reports) else []
    if not unmarked and len(mentions) == len(reports):
        unmarked = [*boxed_titles(lines), *listed_titles(lines)]
    if not unmarked:
        return reports
    return list(_reports(lines, sorted({title.top: title for title in (*unmarked, *titles)}.values())))


def _reports(lines: Sequence[str], titles: Sequence[Title]) -> Iterator[Report]:
    rules = [*(title.top for title in titles if title.form in ("banner", "ruled")), len(lines)]
    limits = [*(title.top for title in titles[1:]), len(lines)]
    announced = _announced_output(lines) if any(title.form in ("nested", "bracketed") for title in titles) else {}
    is_about_failures, ruled_until, file = True, 0, ""
    stack: list[Report] = []
    for title, limit in zip(titles, limits, strict=False):
        if title.form == "banner":
            is_about_failures = not re.fullmatch(_OF_OTHER_TESTS, title.name)
        elif title.form == "file":
            file = title.name
        elif title.form == "ruled":  # What looks like a title inside it is only the test's own output.
            ruled_until = rules[bisect.bisect_right(rules, title.top)]
            if is_about_failures:
                yield Report("test", [title.top], range(title.top + 1, ruled_until), title.name, title.form)
        elif title.top >= ruled_until and not _is_of_no_failure(lines, title):
            report = _report(lines, title, limit, announced.get(title.top), file)
            stack.append(report)
            if report.body or title.form != "worded" or not title.top + 1 == limit < len(lines):
                yield from _sharing_a_body(lines, stack, limit)
                stack = []
    yield from stack


def _report(lines: Sequence[str], title: Title, limit: int, announced: Sequence[int] | None, file: str) -> Report:
    """`limit` is the index of the next title, and `file` the one that a heading has named."""
    whole = _whole_title(lines, title, limit)
    name = " ".join([title.name, *(lines[index].strip() for index in whole[1:])]).strip()
    body = announced or _body(lines, whole, limit, title.form)
    report = Report("test", whole, body, name, title.form, file or _file_above(lines, title.top))
    header = title.top - 2
    if title.form == "crossed" and header >= 0 and (located := re.match(_HEADER, lines[header][:TRIED_WIDTH])):
        body = range(header, end_of_indented(lines, header, limit))  # The cross marks a linter's message.
        return Report("diagnostic", [header], body, file=located["file"], is_placed=True)
    if title.form == "tap" and (comment := _comment_above(lines, title.top)) is not None:
        return report._replace(title=[comment, title.top], name=f"{lines[comment].lstrip('# ')} {name}")
    return report


def _sharing_a_body(lines: Sequence[str], stack: list[Report], limit: int) -> list[Report]:
    """A runner may print one error below the titles of all the tests that have failed with it."""
    *others, last = stack
    if not others or not _stands_apart(lines, others[0].title[0]):
        return stack
    body = last.body or _loose_body(lines, last.title[-1], limit, r"\w*Error\b")
    return [*(report._replace(body=body[:_LONGEST_SHARED_BODY]) for report in others), last._replace(body=body)]


def _announced_output(lines: Sequence[str]) -> dict[int, list[int]]:
    """For the index of each verdict, what its test has printed since it was announced."""
    turn = re.compile(f"{ANNOUNCED}|{_VERDICT}").match
    printed: dict[str, list[int]] = defaultdict(list)
    found: dict[int, list[int]] = {}
    running = None
    for index, line in enumerate(lines):
        if match := turn(line):
            running = match["name"]
            if match["ended"] and "PAUSE" not in match[0]:
                found[index] = printed.pop(match["ended"], [])
        elif running:
            printed[running].append(index)
    return found


def _is_of_no_failure(lines: Sequence[str], title: Title) -> bool:
    """Tests that were skipped, or have only warned, are numbered too."""
    if title.form != "numbered":
        return False
    heading = re.compile(_LIST_HEADING).match
    above = reversed(lines[max(0, title.top - _LONGEST_LOOSE_BODY) : title.top])
    nearest = next(filter(None, (heading(line, 0, 200) for line in above if line[:1].isalpha())), None)
    return bool((nearest and nearest["other"]) or re.match(_OF_NO_FAILURE, title.name))


def _whole_title(lines: Sequence[str], title: Title, limit: int) -> range:
    """A title goes on if it has no name yet, to a rule just below it, or down its suites to a name and a colon."""
    index, form, name = title
    end = index + 1
    if form == "boxed":
        end = next(each for each in range(index, len(lines)) if lines[each].startswith("---"))
    elif form in ("numbered", "labelled") and re.match(_ONLY_A_KIND, name):
        end += 1
    elif form == "worded":
        end += "".join(lines[index + 2 : index + 3]).startswith("-" * 40)
    elif form == "numbered" and not name.endswith(":"):
        for each in range(index + 1, limit):
            if indent_of(lines[each]) - indent_of(lines[each - 1]) != (5 if each == index + 1 else 2):
                break
            end = each + 1 if lines[each].endswith(":") else end
    return range(index, min(end, limit))


def _body(lines: Sequence[str], title: range, limit: int, form: str) -> Sequence[int]:
    top, below = title[0], range(title.stop, limit)
    if form == "closing":
        above = range(top - 1, max(-1, top - _LONGEST_LOOSE_BODY), -1)
        return range(next((index + 1 for index in above if re.match(_ABOVE_A_CLOSED_BODY, lines[index])), top), top)
    if form in ("tap", "commented") and below and lines[below[0]].lstrip().startswith("# "):
        is_a_comment = re.compile(r"\s*+#(?! Subtest|\s*+Looks like)").match
        return range(below[0], next((index for index in below if not is_a_comment(lines[index])), limit))
    first = next((index for index in below if lines[index].strip(" \t-")), None)
    if first is None or is_passing_test(lines[first]) or re.match(r"\s*+[0-9]+ FAILED", lines[first]):
        return ()
    opening = lines[first]
    is_flat = form in _FORMS_WITH_FLAT_BODIES or opening == "got:" or (len(title) > 1 and not indent_of(opening))
    if not is_flat and indent_of(opening) > indent_of(lines[top]) and form != "labelled":
        end = end_of_indented(lines, top, limit)
        return range(title.stop, end if form == "nested" else _end_of_a_stack(lines, top, end, limit))
    heads_a_report = "<<<" in lines[top] or (form == "numbered" and not indent_of(lines[top]))
    if is_flat or heads_a_report or (first == title.stop and re.match(_THROWN, opening)):
        return _loose_body(lines, title[-1], limit)
    return _loose_body(lines, title[-1], limit, _TROUBLE) if _stands_apart(lines, top) else ()


def _end_of_a_stack(lines: Sequence[str], top: int, end: int, limit: int) -> int:
    """A message of several lines may lose its indent. The stack below it is still a part of the report."""
    frame, indent = re.compile(FRAME).match, indent_of(lines[top])
    if any(map(frame, lines[top:end])):
        return end
    for index in range(end, min(limit, end + _REACH_OF_A_STACK)):
        if is_passing_test(lines[index]) or _END_OF_A_LIST.match(lines[index]):
            break
        if frame(lines[index]) and indent_of(lines[index]) > indent:
            return next((each for each in range(index, limit) if indent_of(lines[each]) <= indent), limit)
    return end


def _loose_body(lines: Sequence[str], last_of_title: int, limit: int, beginning: str = "") -> Sequence[int]:
    """The lines down to the next title or the end of the list, if the first of them holds `beginning`."""
    below = range(last_of_title + 1, limit)
    first = next((index for index in below if lines[index].strip() and not re.match(_RULE, lines[index])), limit)
    if first == limit or not re.search(beginning, lines[first][:300]):
        return ()
    if limit == len(lines) or not _stands_apart(lines, limit):
        limit = min(limit, first + _LONGEST_LOOSE_BODY)
    return range(first, next((index for index in range(first, limit) if _END_OF_A_LIST.match(lines[index])), limit))


def _stands_apart(lines: Sequence[str], index: int) -> bool:
    return not index or not lines[index - 1].strip(" =*\u23af") or lines[index - 1].startswith(("There w", "test at "))


def _comment_above(lines: Sequence[str], index: int) -> int | None:
    """Some runners number each assertion, and name the test only in a comment above them."""
    if lines[index + 1 : index + 2] != ["  ---"]:
        return None
    above = range(index - 1, max(-1, index - _REACH_OF_A_COMMENT), -1)
    comment = next((each for each in above if lines[each].startswith("#")), None)
    return None if comment is None or lines[comment].startswith("# Subtest") else comment


def _file_above(lines: Sequence[str], index: int) -> str:
    above = lines[index - 1] if index else ""
    location = location_in(above) if re.match(r"test at |\S+:[0-9]+:$", above) else None
    return location.file if location else ""
