"""A failed test run or build is shown as an inventory of its causes. The runners here are real."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.common import assert_bounded, fitted, needs, next_command, offcut, real_tokens, replayed, seen

PYTEST = f"{sys.executable} -m pytest --color=no -p no:cacheprovider -q"
IN_CI_OR_NOT = pytest.mark.parametrize("ci", ["", "true"])  # In CI, pytest prints whole messages and whole diffs.
MANY_OF_ONE_AND_TWO_OTHERS = """
import json, pytest

def connect(number):
    raise ConnectionError(f"no route to shard {number}")

@pytest.mark.parametrize("number", range(40))
def test_early(number):
    connect(number)

def test_totals():
    assert {**dict.fromkeys(range(60), 0), "tax": 19} == {**dict.fromkeys(range(60), 0), "tax": 21}

def test_parsing():
    json.loads("{broken")

@pytest.mark.parametrize("number", range(40))
def test_late(number):
    connect(number)
"""
LONG_VALUES = """
def test_list():
    assert [*range(90), 7, 3] == [*range(90), 8, 3]

def test_set():
    assert {*range(90), 700} == {*range(90), 800}
"""
NODE_TESTS = """
const { test } = require('node:test');
for (let n = 0; n < 60; n++) test(`row ${n}`, () => {
  if (n === 31) throw new RangeError('quota is spent');
  null.read;
});
"""


def run(command, tokens=2000):
    done = replayed(command, "--max-tokens", tokens)
    assert_bounded(done, tokens)
    return seen(done)


def run_pytest(source, flags="", tokens=2000):
    Path("test_it.py").write_text(source)
    return run(f"{PYTEST} {flags}", tokens=tokens)


def example_of(name, shown):
    """Its lines, down to its marker."""
    return re.search(rf"(?ms)^[^\n]*{re.escape(name)}.*?^\[\.\.\. [^\n]*", shown)[0]


@pytest.mark.parametrize("style", ["long", "short", "native"])
def test_each_cause_has_one_example_with_its_frame_and_its_count(style):
    shown = run_pytest(MANY_OF_ONE_AND_TWO_OTHERS, f"--tb={style}")
    assert shown.startswith("82 failed in ") and "\n[... failures by file: test_it.py 82]\n" in shown
    assert sorted(re.findall(r"(?m)^_+ (\S+) _+$", shown)) == ["test_early[0]", "test_parsing", "test_totals"]
    common = example_of("test_early[0]", shown)
    assert "no route to shard 0" in common and "[... 80 failures like this" in common
    assert re.search(r"test_it.py(:|\", line )5\b", common)
    assert "JSONDecodeError" in shown and "{'tax': 19} != {'tax': 21}" in shown
    assert "; 82 failures by cause; " in shown and real_tokens(shown) < 1300


@pytest.mark.slow
@pytest.mark.parametrize("style", ["short", "native"])
@IN_CI_OR_NOT
def test_long_values_are_shown_by_the_items_that_differ(style, ci, monkeypatch):
    monkeypatch.setenv("CI", ci)
    shown = run_pytest(MANY_OF_ONE_AND_TWO_OTHERS + LONG_VALUES, f"--tb={style}")
    assert "{'tax': 19} != {'tax': 21}" in shown and "At index 90 diff: 7 != 8" in shown
    assert re.search(r"left set:\nE? +700\n.*right set:\nE? +800\n", shown)
    assert len(re.findall(r"(?m)^E? +[0-9]+(?:: 0)?,$", shown)) <= 3  # The equal items do not fill the room.


def test_an_examples_marker_reads_that_failure_alone():
    marker = example_of("test_parsing", run_pytest(MANY_OF_ONE_AND_TWO_OTHERS)).rpartition("in full: ")[2]
    report = seen(offcut(*shlex.split(marker.removesuffix("]"))[1:], "--raw"))
    assert re.findall(r"(?m)^_+ (\w\S+) _+$", report) == ["test_parsing"] and "JSONDecodeError" in report


def test_every_cause_has_its_message_before_any_has_its_frame():
    shown = run_pytest(MANY_OF_ONE_AND_TWO_OTHERS, tokens=330)
    assert all(words in shown for words in ("no route to shard 0", "{'tax': 19} != {'tax': 21}", "JSONDecodeError"))
    assert len(re.findall(r"(?m)^test_it.py:[0-9]", shown)) < 3


@pytest.mark.slow
def test_the_next_command_leads_to_a_cause_that_is_not_shown():
    errors = ["KeyError", "OSError", "TypeError", "IndexError", "EOFError", "NameError", "BufferError", "MemoryError"]
    source = "".join(
        f"def test_{n}():\n    raise {error}('x')\n" for n, error in enumerate(e for e in errors for _ in range(30))
    )
    shown = run_pytest(source, "-rN", tokens=250)
    first = re.search(r"(?m)^E +(\w+)", seen(offcut(*next_command(shown))))[1]
    assert first in errors and not re.search(f"(?m)^E +{first}", shown)
    counted = re.findall(r"(?m)^\[\.\.\. ([0-9]+) (?:failures like this|other failures not shown)", shown)
    assert sum(map(int, counted)) == 240


@pytest.mark.slow
def test_a_failed_import_comes_before_the_totals():
    Path("test_other.py").write_text("import cloudpickel\n")
    shown = run_pytest(MANY_OF_ONE_AND_TWO_OTHERS, "--continue-on-collection-errors")
    assert shown.index("No module named 'cloudpickel'") < shown.index("82 failed, 1 error") < shown.index("shard 0")
    assert "test_it.py 82, test_other.py 1" in shown and "; 83 failures by cause; " in shown


@pytest.mark.slow
def test_a_crash_comes_first_with_the_projects_frame():
    Path("test_it.py").write_text(MANY_OF_ONE_AND_TWO_OTHERS + "\ndef test_native():\n    __import__('os').abort()\n")
    shown = run(f"ulimit -c 0; {PYTEST} -vv 2>&1")
    first, second = shown.split("\n")[:2]
    assert first.endswith("Fatal Python error: Aborted") and 'test_it.py", line 22 in test_native' in second
    assert "site-packages" not in shown and not re.search(r"\[offcut\].*[0-9] failures", shown)


@pytest.mark.slow
def test_what_a_test_prints_is_not_taken_for_a_heading_or_for_the_totals():
    source = (
        "def test_a():\n    print('=== checking password ===\\nimport: 40 ok, 7 failed\\n' + 'step\\n' * 3000)\n"
        "    assert 1 == 2\ndef test_b():\n    raise KeyError('tax')\n"
    )
    for flags in ("", "-s"):
        shown = run_pytest(source, flags)
        assert shown.startswith("2 failed in ") and "KeyError: 'tax'" in shown and shown.count("step") <= 2


@pytest.mark.slow
@IN_CI_OR_NOT
def test_errors_of_one_line_each_are_joined_with_their_tests(ci, monkeypatch):
    monkeypatch.setenv("CI", ci)
    shown = run_pytest(MANY_OF_ONE_AND_TWO_OTHERS, "--tb=line", tokens=800)
    assert re.search(r"FAILED test_it.py::test_parsing.*\n.*JSONDecodeError", shown) and "; 82 failures by" in shown
    assert "\n[... failures by file: test_it.py 82]\n" in shown


@pytest.mark.slow
def test_a_rare_value_among_equal_ones_has_an_example():
    source = (
        "import pytest\n@pytest.mark.parametrize('status', [500] * 60 + [404])\n"
        "def test_get(status):\n    assert status == 200\n"
    )
    shown = run_pytest(source)
    assert "[... 60 failures like this" in example_of("assert 500 == 200", shown) and "assert 404 == 200" in shown


@pytest.mark.slow
def test_a_lone_failure_shows_the_lines_that_differ_before_the_equal_ones():
    source = (
        "def test_prices():\n    got = {f'k{n}': {'price': n} for n in range(400)}\n"
        "    assert got == got | {'k77': {'price': -1}}\n"
    )
    assert "{'k77': {'price': 77}} != {'k77': {'price': -1}}" in run_pytest(source, "-vvv")


@pytest.mark.slow
def test_a_sampled_run_has_each_cause_under_its_own_title_and_only_bounds():
    source = (
        "import pytest\n@pytest.mark.parametrize('n', range(300))\ndef test_row(n):\n"
        "    print(f'debug value {n} of the row that is being checked\\n' * 300)\n"
        "    assert {}['rare'] if n == 150 else n < 0\n"
    )
    shown = run_pytest(source)
    assert "KeyError: 'rare'" in example_of("test_row[150]", shown) and "FAILED" not in shown
    assert not re.search(r"(?<!at least )\b[0-9]+ failures", shown) and "300 failed in " in shown


@pytest.mark.slow
def test_unittests_failures_on_stderr_are_not_crowded_out_by_what_it_prints():
    Path("test_it.py").write_text(
        "import unittest\nclass Rows(unittest.TestCase):\n    def test_rows(self):\n        for n in range(50):\n"
        "            print('loading a row\\n' * 40, n)\n"
        "            with self.subTest(n=n):\n                self.assertEqual('a', 'b')\n"
        "    def test_rare(self):\n        '''Described.'''\n        {}['tax']\n"
        "    @unittest.expectedFailure\n    def test_known(self):\n        assert False\n"
    )
    shown = run(f"{sys.executable} -m unittest")
    assert "KeyError: 'tax'" in shown and "[... 50 failures like this" in shown and "; 51 failures by cause" in shown
    assert real_tokens(shown) < 800


@needs("node")
@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_another_runners_failures_are_found_by_their_shape(reporter):
    Path("it.test.js").write_text(NODE_TESTS)
    shown = run(f"node --test --test-reporter {reporter}")
    assert "quota is spent" in example_of("row 31", shown) and "[... 59 failures like this" in shown
    assert "it.test.js 60]" in shown and "; 60 failures by cause; " in shown


@needs("node")
def test_two_runners_in_one_command_are_both_counted():
    Path("it.test.js").write_text(NODE_TESTS)
    shown = run_pytest(MANY_OF_ONE_AND_TWO_OTHERS, "; node --test --test-reporter tap")
    assert "82 failed in " in shown and "# fail 60" in shown and "; 142 failures by cause; " in shown
    assert "quota is spent" in shown and "JSONDecodeError" in shown


@needs("gcc", "make")
def test_a_compilers_repeats_become_lines():
    Path("a.c").write_text(
        "struct s { int b; } s;\n" + "".join(f"int f{n}(void) {{ return s.a; }}\n" for n in range(90))
    )
    Path("b.c").write_text("int g(void) { return missing; }\n")
    shown = run("make -k a.o b.o")
    assert "[... failures by file: a.c 90, b.c 1]" in shown and "undeclared" in shown
    assert "[... 90 failures like this, also at a.c: 3, 4, 5, 6, " in shown and shown.count("has no member") == 1


def test_a_linters_finding_stands_under_its_own_file():
    def findings(number):
        odd = "  9:1  error  Parsing stopped at a stray brace  syntax\n" if number == 140 else ""
        unused = "".join(f"  {line}:7  error  'x' is never used  no-unused-vars\n" for line in range(1, 5))
        return f"/app/file{number}.js\n{unused}{odd}\n"

    shown = fitted("".join(map(findings, range(300))) + "1201 problems (1201 errors)\n", "npx eslint .", 1, tokens=600)
    assert "/app/file140.js\n  9:1  error  Parsing stopped" in shown and shown.startswith("1201 problems")
    named, more = len(re.findall(r"file[0-9]+\.js [45]\b", shown)), re.search(r"([0-9]+) more files\]", shown)
    assert named + int(more[1]) == 300


def test_a_rare_compiler_error_is_shown_before_a_second_common_one():
    common = "".join(
        f"src/f{n}.ts({n},3): error TS2339: Property 'p{n}' does not exist on type 'A'.\n" for n in range(400)
    )
    rare = "src/db.ts(8,1): error TS2307: Cannot find module 'pg'.\n"
    shown = fitted(common + rare + common.replace("src/", "lib/"), "tsc", 2, tokens=300)
    assert rare in shown and "[... 800 failures like this" in shown


def go_failures(count, name="TestRow", message="no route to shard"):
    return "".join(f"--- FAIL: {name}{n} (0.00s)\n    rows_test.go:9: {message} {n}\n" for n in range(count))


@pytest.mark.parametrize(
    ("totals", "count", "clause"),
    [
        ("400 failed, 2 passed", "[... 400 failures like this", "; 400 failures by cause;"),
        ("410 failed, 2 passed", "[... at least 400 failures like this", "; failures by cause;"),
        ("390 failed, 2 passed", "[... more like this", "; failures by cause;"),
    ],
)
def test_a_total_is_stated_only_if_the_runner_has_the_same(totals, count, clause):
    shown = fitted(f"{go_failures(400)}{totals}\n", "runner", 1)
    assert shown.startswith(totals) and count in shown and clause in shown


def test_tracebacks_are_a_list_if_the_totals_count_as_many():
    def traceback(number, error):
        return (
            f'Traceback (most recent call last):\n  File "test_a.py", line 3, in test_row{number}\n    load()\n'
            f'  File "rows.py", line 9, in load\n    check()\n{error}\n\n'
        )

    log = "".join(traceback(n, "KeyError: 'tax'" if n == 70 else "OSError: disk is full") for n in range(200))
    shown = fitted(f"{log}FAILED (errors=200)\n", "runner", 1)
    assert re.search(r"in test_row70\n(.+\n){1,3}KeyError: 'tax'", shown) and "[... 199 failures like this" in shown


def test_a_later_steps_failure_is_shown_below_the_inventory():
    steps = "".join(f"lint: module {n}\n" for n in range(100))
    shown = fitted(f"{go_failures(400)}400 failed\n{steps}Coverage of 90% not reached: 41%\n", "make check", 2)
    assert "Coverage of 90% not reached: 41%" in shown.partition("from the rest of the output")[2]


def test_the_intent_chooses_the_first_example():
    log = go_failures(400) + go_failures(1, "TestTax", "the rate is negative") + "401 failed\n"
    shown = fitted(log, "runner", 1, intent="why is the tax rate wrong")
    assert shown.index("TestTax") < shown.index("TestRow")


def test_long_values_are_cut_around_where_they_differ():
    def value(word):
        return "filler " * 100 + word + " filler" * 100

    failure = f"--- FAIL: TestText (0s)\n    a_test.go:3: differs\n    want: {value('red')}\n    got: {value('blue')}\n"
    shown = fitted(f"{go_failures(400)}{failure}401 failed\n", "runner", 1)
    assert "filler red filler" in shown and "filler blue filler" in shown


@given(st.lists(st.integers(1, 150), min_size=1, max_size=6), st.integers(300, 3000), st.randoms())
def test_the_counts_add_up_to_the_total_in_any_budget_and_order(sizes, tokens, random):
    messages = ["disk is full", "quota spent", "bad checksum", "no such table", "token expired", "port in use"]
    reports = [
        f"--- FAIL: Test{cause}x{n} (0.00s)\n    f{cause}_test.go:9: {messages[cause]}\n"
        for cause, size in enumerate(sizes)
        for n in range(size)
    ]
    random.shuffle(reports)
    shown = fitted("--- PASS: TestOk (0.00s)\n" * 900 + "".join(reports) + f"{sum(sizes)} failed\n", "t", 1, "", tokens)
    examples = re.findall(r"(?m)^--- FAIL: Test([0-9]).*\n.*\n(?:\[\.\.\. ([0-9]+) failures like)?", shown)
    unshown = re.search(r"([0-9]+) other failures? not shown", shown)
    assert all(int(count or 1) == sizes[int(cause)] for cause, count in examples) and "PASS" not in shown
    assert sum(int(count or 1) for _, count in examples) + int(unshown[1] if unshown else 0) == sum(sizes)
