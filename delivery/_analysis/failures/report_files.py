"""Test reports that are written for programs, retold as the log of their failures: JUnit, TRX and `go test -json`.

The totals are counted from the tests themselves. Each line of the log has the number of the line that it comes from.
"""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, get_args

from ...._base.quick_typing import NamedTuple
from ...._base.text import mend_surrogates, plural, to_bytes
from ..json import Json
from ..scanner import Sample, Stretch
from ..transcript import Transcript
from ..trees.tree import JsonPath, LineSpan, Tree, members, query_of
from .failure import Failure
from .inventory import Inventory, certainty_of, take_inventory
from .reports import Reports
from .shapes import FAILED_UNIT, Report
from .totals import RunnerTotals, StatedCounts

TestResult = Literal["passed", "failed", "flaky", "skipped", "unfinished"]

_MOST_FAILURES = 10_000
"""Further ones are only counted."""
_WORDS_OF_A_BARE_MESSAGE = 1
_FAILED_IN_TRX = ("Failed", "Error", "Timeout", "Aborted")
_OUTCOMES_IN_GO: dict[str, TestResult] = {"pass": "passed", "fail": "failed", "skip": "skipped"}


class ReportedRun(NamedTuple):
    format: str
    outcomes: dict[str, Counter[TestResult]]
    """For each suite, class or package."""
    log: Transcript
    inventory: Inventory
    queries: dict[Failure, str]
    """What gives a failure in full, where a query can."""


class _Case(NamedTuple):
    suite: str
    name: str
    outcome: TestResult
    path: JsonPath
    said: str = ""
    """Why it has failed."""
    file: str = ""

    @property
    def full_name(self) -> str:
        """With its suite, unless it begins with that already."""
        has_its_suite = not self.suite or f"{self.name}.".startswith(f"{self.suite}.")
        return self.name if has_its_suite else f"{self.suite} > {self.name}"


def totals_of(outcomes: Iterable[Counter[TestResult]]) -> str:
    """Such as `120 tests: 116 passed, 4 failed`."""
    counts = sum(outcomes, Counter[TestResult]())
    parts = [f"{counts[outcome]} {outcome}" for outcome in get_args(TestResult) if counts[outcome]]
    return ": ".join(filter(None, [plural(counts.total(), "test"), ", ".join(parts)]))


def run_in_xml(tree: Tree) -> ReportedRun | None:
    """`None` if it has no tests, or if it counts more failures than it describes."""
    is_trx = isinstance(tree.root, dict) and "TestRun" in tree.root
    cases = list(_trx_cases(tree.root) if is_trx else _junit_cases(tree.root))
    failed = [case for case in cases if case.outcome == "failed"]
    crashes = list(_trx_crashes(tree.root)) if is_trx else []
    if not cases or (not failed and not crashes and _states_a_failure(tree.root)):
        return None
    outcomes: dict[str, Counter[TestResult]] = defaultdict(Counter)
    for case in cases:
        outcomes[case.suite][case.outcome] += 1
    lines, numbers, reports = [f"[... {totals_of(outcomes.values())}]"], [1], list[Report]()
    total, failed = len(failed), failed[:_MOST_FAILURES]
    told = [*failed, *crashes]
    for position, case in enumerate(told):
        body, span = case.said.replace("\r", "").strip("\n").split("\n"), tree.span_of(case.path) or LineSpan(1, 1)
        title, name = len(lines), case.full_name
        lines += [f"FAILED {' '.join(name.split())}", *body]
        numbers += [*[span.first] * len(body), span.last]
        shape = "test" if position < len(failed) else "crash"
        reports.append(Report(shape, [title], range(title + 1, len(lines)), name, "report", case.file))
    log = _log_of(lines, numbers)
    found, failures = Reports(reports, log.lines), [Failure(report, log.lines) for report in reports]
    inventory = Inventory(
        failures[: len(failed)],
        failures[len(failed) :],
        RunnerTotals(total, [0]),
        "exact" if total == len(failed) else "at least",
        found,
        StatedCounts(log, found),
    )
    queries = {failure: query_of(case.path) for failure, case in zip(failures, told, strict=True)}
    return ReportedRun("TRX" if is_trx else "JUnit", outcomes, log, inventory, queries)


def _log_of(lines: Sequence[str], numbers: list[int]) -> Transcript:
    data = to_bytes(mend_surrogates("\n".join(lines) + "\n"))
    log = Transcript("stdout", Sample((Stretch(0, 1, data),), len(data), len(lines)), True, kind="log")
    log.numbers = numbers
    return log


def _elements(value: Json, tags: Sequence[str], path: JsonPath = ()) -> Iterator[tuple[JsonPath, Json]]:
    """Those with one of the tags at any depth, each before those inside it."""
    for key, inner in members(value):
        if key in tags:
            items = members(inner) if isinstance(inner, list) else ()
            yield from [((*path, key, index), item) for index, item in items] or [((*path, key), inner)]
        if isinstance(inner, dict | list):
            yield from _elements(inner, tags, (*path, key))


def _field(element: Json, name: str) -> str:
    """An attribute, or a child that has only text."""
    value = element.get(name) if isinstance(element, dict) else None
    return value if isinstance(value, str) else ""


def _text_of(element: Json) -> str:
    return element if isinstance(element, str) else _field(element, "text")


def _junit_cases(root: Json) -> Iterator[_Case]:
    suites = dict(_elements(root, ["testsuite"]))
    for path, case in _elements(root, ["testcase"]):
        around = (suites[path[:depth]] for depth in range(len(path), 0, -1) if path[:depth] in suites)
        suite = next(around, None)
        group = _field(case, "classname") or _field(suite, "name")
        if path[:-2].count("testsuite") > 1 or group == "test":  # Node's runner calls every class so.
            group = _field(suite, "name") or group
        faults = [fault for _, fault in _elements(case, ["failure", "error"])]
        said = "\n".join(filter(None, map(_said_by, faults)))
        if faults and len(said.split()) <= _WORDS_OF_A_BARE_MESSAGE:  # Such as CTest's `Failed`.
            printed = "\n".join(_text_of(each) for _, each in _elements(case, ["system-err", "system-out"]))
            said = printed.strip() or said
        outcome = "failed" if faults else _outcome_without_a_fault(case)
        yield _Case(group, _field(case, "name"), outcome, path, said, _field(case, "file") or _field(suite, "file"))


def _outcome_without_a_fault(case: Json) -> TestResult:
    if any(_elements(case, ["skipped"])) or _field(case, "status") in ("disabled", "notrun", "skipped"):
        return "skipped"
    return "flaky" if any(_elements(case, ["flakyFailure", "flakyError"])) else "passed"


def _said_by(fault: Json) -> str:
    """Its text mostly repeats its message, and has the stack too."""
    message, text = _field(fault, "message"), _text_of(fault)
    opening = "".join(message.partition("\n")[0].split())
    return text if opening in "".join(text.split()) else f"{message}\n{text}"


def _states_a_failure(root: Json) -> bool:
    summaries = (each for _, each in _elements(root, ["testsuites", "testsuite", "ResultSummary"]))
    return any(
        _field(each, "outcome") in _FAILED_IN_TRX or (_field(each, "failures") + _field(each, "errors")).strip("0")
        for each in summaries
    )


def _trx_cases(root: Json) -> Iterator[_Case]:
    classes = {
        _field(test, "id"): _field(method, "className").partition(",")[0]
        for _, test in _elements(root, ["UnitTest"])
        for _, method in _elements(test, ["TestMethod"])
    }
    for path, result in _elements(root, ["UnitTestResult"]):
        if any(_elements(result, ["UnitTestResult"])):  # It only sums up the rows of a data-driven test.
            continue
        stated = _field(result, "outcome")
        outcome = "failed" if stated in _FAILED_IN_TRX else "passed" if stated.startswith("Passed") else "skipped"
        said = "\n".join(_text_of(each) for _, each in _elements(result, ["Message", "StackTrace"]))
        yield _Case(
            classes.get(_field(result, "testId"), ""), _field(result, "testName"), outcome, path, said or stated
        )


def _trx_crashes(root: Json) -> Iterator[_Case]:
    """What has ended the run. xUnit also notes each failed test there."""
    for path, info in _elements(root, ["RunInfo"]):
        if _field(info, "outcome") == "Error" and "[FAIL]" not in (said := _field(info, "Text")):
            yield _Case("", "the test run", "failed", path, said)


def run_in_go_events(lines: Sequence[str], numbers: Sequence[int]) -> ReportedRun | None:
    """The output of each test that has not passed is put together, as `go test -v` would print it without others.

    `None` if it has no results. Also if no failure is found, and yet there is more to tell than its totals.
    """
    events = _GoEvents(lines, numbers)
    told = [test for test in events.outputs if "failed" in events.ends.get(test, ["failed"])]
    told.sort(key=lambda test: (test.package, not test.name))
    numbered = [row for test in told for row in _lines_of(events.outputs[test])]
    texts, sources = [text for _, text in numbered], [number for number, _ in numbered]
    # Our totals come afterwards. Beside totals that agree, a compiler's error would be taken for a test's output.
    inventory, outcomes = take_inventory(_log_of(texts, sources or [1])), events.outcomes()
    failures = [*inventory.failures, *inventory.crashes]
    has_more_to_tell = any("failed" in own for own in events.ends.values()) or any(
        text.strip() and not text.startswith("go: downloading ") for text in texts
    )
    if not events.ends or (has_more_to_tell and not failures):
        return None
    log = _log_of([*texts, f"[... {totals_of(outcomes.values())}]"], [*sources, numbers[-1]])
    verdicts = [index for index, text in enumerate(texts) if re.match(FAILED_UNIT, text)]
    totals = RunnerTotals(sum(counts["failed"] for counts in outcomes.values()), [*verdicts, len(texts)])
    certainty = certainty_of(inventory.failures, totals.failures, is_complete=True)
    names = {each: each.report.name for each in failures if events.has_only_events and "`" not in each.report.name}
    queries = {each: f"[?Test==`{json.dumps(name)}`].Output" for each, name in names.items() if name}
    return ReportedRun("go test", outcomes, log, inventory._replace(totals=totals, certainty=certainty), queries)


class _GoTest(NamedTuple):
    package: str
    name: str
    """Empty for what the package itself prints."""

    @property
    def parent(self) -> _GoTest:
        return _GoTest(self.package, self.name.rpartition("/")[0])


class _GoEvents:
    """A line that is no event, such as a compiler's, counts as the output of no package."""

    def __init__(self, lines: Sequence[str], numbers: Sequence[int]) -> None:
        self.outputs: dict[_GoTest, list[tuple[int, str]]] = defaultdict(list)
        """Each with the number of its line."""
        self.ends: dict[_GoTest, list[TestResult]] = defaultdict(list)
        """With `-count`, a test has several."""
        self.has_only_events = True
        for number, line in zip(numbers, lines, strict=True):
            if (event := _event_in(line)) is None:
                self.has_only_events, event = self.has_only_events and not line.strip(), {"Output": f"{line}\n"}
            test = _GoTest(event.get("Package", ""), event.get("Test", ""))
            if outcome := _OUTCOMES_IN_GO.get(event.get("Action", "")):
                self.ends[test].append(outcome)
            elif "Output" in event:
                self.outputs[test].append((number, event["Output"]))

    def outcomes(self) -> dict[str, Counter[TestResult]]:
        """For each package. A test with subtests counts only if it has failed by itself."""
        outcomes: dict[str, Counter[TestResult]] = defaultdict(Counter)
        parents = {test.parent for test in self.ends}
        parents_of_failed = {test.parent for test, own in self.ends.items() if "failed" in own}
        for test, own in self.ends.items():
            if test.name and (test not in parents or ("failed" in own and test not in parents_of_failed)):
                outcomes[test.package].update(own)
        parents |= {test.parent for test in self.outputs}
        for test in self.outputs:
            if test.name and test not in self.ends and test not in parents and not test.name.startswith("Benchmark"):
                outcomes[test.package]["unfinished"] += 1
        return outcomes


def _event_in(line: str) -> dict[str, str] | None:
    """Its texts."""
    try:
        event: dict[str, Any] = json.loads(line) if line.startswith("{") else {}
    except (ValueError, RecursionError):
        return None
    return {key: value for key, value in event.items() if isinstance(value, str)} if "Action" in event else None


def _lines_of(outputs: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """A long line comes in several events."""
    begun = ""
    for number, output in outputs:
        *ended, begun = (begun + output).split("\n")
        yield from ((number, line) for line in ended)
    if begun:
        yield outputs[-1][0], begun
