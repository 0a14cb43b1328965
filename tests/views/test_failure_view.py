"""A failed log that lists no failures is shown by the lines that are likeliest to explain it."""

import re

import pytest

from support.common import fitted

STEPS = "".join(f"compiling unit {n}\n" for n in range(900))
FAILED_TESTS = "".join(f"--- FAIL: TestRow{n} (0.00s)\n    rows_test.go:9: no route to shard\n" for n in range(30))


def test_a_lone_error_keeps_the_lines_around_it():
    shown = fitted(f"{STEPS}db.c:7: error: no table\n{STEPS}", "make", 2)
    assert "compiling unit 899\ndb.c:7: error: no table\ncompiling unit 0\n" in shown and "by cause" not in shown


@pytest.mark.parametrize("mark", ["##[group]Run tests", "travis_fold:start:test", "[Pipeline] sh"])
def test_a_ci_jobs_failed_tests_do_not_hide_the_step_that_has_ended_it(mark):
    log = f"{mark}\n{FAILED_TESTS}{STEPS}fatal: the deploy key is missing\n{STEPS}Process exited with code 1\n"
    shown = fitted(log, "cat job.log", 1)
    assert "the deploy key is missing" in shown and "no route to shard" in shown and "by cause" not in shown


def test_numbered_advice_is_no_list_of_failures():
    advice = "".join(f"\n{n}) try mirror {n}\n   pip install --mirror {n}\n" for n in (1, 2, 3))
    shown = fitted(f"{STEPS}The build needs libpq, which is not installed.\n{advice}\nerror: no wheel\n", "pip", 1)
    assert "The build needs libpq" in shown and "by cause" not in shown


def test_a_few_errors_do_not_stand_for_the_many_failures_of_a_runner_that_is_not_understood():
    failures = "".join(f"!! {n} - neg/t{n}.scala [compilation failed]\n" for n in range(40))
    noise = "a.scala:3:1: error: doc link\nb.scala:4:1: error: doc link\n"
    shown = fitted(f"{noise}{STEPS}{failures}40 failed, 900 passed\n", "sbt test", 1)
    assert "neg/t39.scala" in shown and "by cause" not in shown


def test_passing_tests_do_not_fill_the_budget():
    passes = "".join(f"--- PASS: TestRow{n} (0.00s)\n" for n in range(900))
    shown = fitted(f"{passes}cannot reach the database\nexit status 1\n", "go test -v", 1)
    assert "cannot reach the database" in shown and len(re.findall("--- PASS", shown)) <= 3
