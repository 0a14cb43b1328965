"""A test report becomes an inventory of its failures, with its totals."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from support.common import bash, fitted, needs, offcut, seen

CAUSES = {40: "the total is 41, not 42", 170: "no such host as db"}
TESTS = range(300)


def junit():
    cases = "".join(
        f'<testcase classname="Shop" name="rule{n}">'
        + (f'<failure message="{CAUSES[n]}">at Shop.rule{n}(Shop.java:{n})</failure>' if n in CAUSES else "")
        + ("<skipped/>" if n == 5 else "")
        + "<system-out>error: class Sample(warning)</system-out></testcase>\n"
        for n in TESTS
    )
    return f'<?xml version="1.0"?>\n<testsuites><testsuite name="all" failures="2">\n{cases}</testsuite></testsuites>\n'


def trx():
    outcomes = dict.fromkeys(CAUSES, "Failed") | {5: "NotExecuted"}
    results = "".join(
        f'<UnitTestResult testName="rule{n}" outcome="{outcomes.get(n, "Passed")}">'
        + (f"<Output><ErrorInfo><Message>{CAUSES[n]}</Message></ErrorInfo></Output>" if n in CAUSES else "")
        + "</UnitTestResult>\r\n"
        for n in TESTS
    )
    space = "http://microsoft.com/schemas/VisualStudio/TeamTest/2010"
    return f'\ufeff<?xml version="1.0"?>\r\n<TestRun xmlns="{space}"><Results>{results}</Results></TestRun>\r\n'


def go_events():
    """All tests run side by side, so the lines of each are far apart."""

    def event(number, action, output=None):
        fields = {"Action": action, "Package": "shop", "Test": f"TestAll/rule{number}"}
        return json.dumps(fields | ({"Output": output} if output else {}), separators=(",", ":")) + "\n"

    ends = {n: "fail" if n in CAUSES else "skip" if n == 5 else "pass" for n in TESTS}
    return "".join(
        [
            *(event(n, "output", f"=== RUN   TestAll/rule{n}\n") for n in TESTS),
            *(event(n, "output", f"    shop_test.go:{n}: {CAUSES.get(n, 'error: only logged')}\n") for n in TESTS),
            *(
                event(n, "output", f"--- {end.upper()}: TestAll/rule{n} (0.00s)\n") + event(n, end)
                for n, end in ends.items()
            ),
            '{"Action":"fail","Package":"shop","Test":"TestAll"}\n{"Action":"fail","Package":"shop"}\n',
        ]
    )


REPORTS = {"JUnit": junit(), "JUnit on one line": junit().replace("\n", ""), "TRX": trx(), "go": go_events()}


@pytest.mark.parametrize("status", [0, 1])
@pytest.mark.parametrize("form", REPORTS)
def test_each_failure_has_its_name_and_its_message_and_the_totals_are_counted(form, status):
    shown = fitted(REPORTS[form], "cat report", status)
    assert all(re.search(rf"rule{number}\b.*\n.*{cause}", shown) for number, cause in CAUSES.items())
    assert "[... 300 tests: 297 passed, 2 failed, 1 skipped]" in shown and "; 2 failures by cause; " in shown
    assert "rule7" not in shown and len(shown) < 1000


@pytest.mark.parametrize("form", REPORTS)
def test_the_notices_query_gives_a_failure_in_full(form):
    shown = seen(offcut("fit", stdin=REPORTS[form].encode()))
    answer = offcut(*shlex.split(re.search(r"more: offcut (read .*--query .*)", shown)[1])).stdout.decode()
    assert sum(cause in answer for cause in CAUSES.values()) == 1


def test_a_report_without_failures_has_only_totals():
    text = re.sub(r'<failure.*</failure>| failures="2"', "", junit())
    assert fitted(text).startswith("[... 300 tests: 299 passed, 1 skipped]\nShop: 300 tests: 299 passed, 1 skipped\n[")


def test_a_report_that_counts_failures_which_it_lacks_is_not_said_to_pass():
    shown = fitted(re.sub(r"<failure.*</failure>", "", junit()))
    assert '"failures": "2"' in shown and "passed" not in shown


def test_a_bare_message_gives_way_to_what_the_test_has_printed():
    text = junit().replace('<failure message="no such host as db">at Shop.rule170(Shop.java:170)</failure>', "%s")
    assert "rule170\nno libssl\n" in fitted(text % '<failure message="Failed"/><system-err>no libssl</system-err>')


def test_a_few_failures_that_are_alike_are_named():
    text = junit().replace(CAUSES[170], "the total is 7, not 8")
    assert "[... 2 failures like this, also Shop > rule170" in fitted(text)


def test_tests_that_have_not_plainly_passed_are_counted_apart():
    text = junit().replace('name="rule8">', 'name="rule8" status="disabled">')
    assert "295 passed, 2 failed, 1 flaky, 2 skipped]" in fitted(text.replace('"rule9">', '"rule9"><flakyFailure/>'))
    hung = '{"Action":"output","Package":"shop","Test":"TestHang","Output":"=== RUN   TestHang\\n"}\n'
    assert "301 tests: 297 passed, 2 failed, 1 skipped, 1 unfinished]" in fitted(go_events() + hung)


@pytest.mark.parametrize("others", ["Failed", "Passed"])
def test_a_crash_of_the_test_host_comes_first(others):
    info = '<RunInfo outcome="Error"><Text>Stack overflow.</Text></RunInfo>'
    crash = f"<ResultSummary><RunInfos>{info}</RunInfos></ResultSummary>"
    assert fitted(trx().replace("Failed", others).replace("</TestRun>", f"{crash}</TestRun>")).startswith(
        "FAILED the test run\nStack overflow.\n"
    )


def test_passing_go_events_have_only_totals_unless_another_program_has_spoken():
    text = go_events().replace('"fail"', '"pass"').replace("--- FAIL", "--- PASS")
    assert fitted(f"go: downloading shop v1\n{text}").startswith("[... 300 tests: 299 passed, 1 skipped]\nshop: ")
    assert "\ncoverage is below 90%\n" in fitted(f"{text}coverage is below 90%\n", "./check", 1)


def test_a_compilers_error_among_go_events_is_shown():
    text = f"# shop/api\napi/api.go:7:2: undefined: price\nFAIL\tshop/api [build failed]\n{go_events()}"
    shown = fitted(text, "go test -json ./...", 1)
    assert "api/api.go:7:2: undefined: price" in shown and all(cause in shown for cause in CAUSES.values())


@pytest.mark.parametrize("status", [0, 1])
@pytest.mark.parametrize("plan", ["{}1..900\n", "1..900\n{}"])
def test_tap_has_its_plan_for_totals(plan, status):
    results = "".join(
        f"not ok {n} - rule{n}\n# {CAUSES[n]}\n"
        if n in CAUSES
        else f"{'not ' * (n == 5)}ok {n} - rule{n}{' # TODO' * (n == 5)}\n"
        for n in range(1, 901)
    )
    shown = fitted(plan.format(results), "cat results.tap", status)
    assert shown.startswith("1..900\n") and "; 2 failures by cause; " in shown
    assert all(f"rule{number}\n# {cause}\n" in shown for number, cause in CAUSES.items())


@pytest.mark.slow
def test_pytests_own_report():
    Path("test_shop.py").write_text(
        "import pytest\n@pytest.mark.parametrize('n', range(300))\ndef test_price(n):\n    assert n != 77\n"
        "def test_mail():\n    {}['address']\n"
    )
    bash(f"{shlex.quote(sys.executable)} -m pytest -q --junitxml report.xml test_shop.py")
    shown = seen(offcut("run", "--", "cat", "report.xml"))
    assert "301 tests: 299 passed, 2 failed" in shown
    assert all(words in shown for words in ("test_price[77]", "assert 77 != 77", "test_mail", "KeyError: 'address'"))


@pytest.mark.slow
@needs("node")
def test_nodes_own_report():
    Path("shop.test.js").write_text(
        "const {test} = require('node:test');\n"
        "for (let n = 0; n < 300; n++) test(`rule ${n}`, () => { if (n == 77) throw new Error('no price') });\n"
    )
    shown = fitted(bash("node --test --test-reporter junit").stdout.decode(), "node --test", 1)
    assert "300 tests: 299 passed, 1 failed" in shown and re.search(r"rule 77\n.*no price", shown)
