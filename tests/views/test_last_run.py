"""An inventory says what is gone and new since the last run of the same command, where that is certain."""

import re
import sys
from pathlib import Path

import pytest

from offcut.delivery import Budget, FileStore, MemoryStore
from offcut.host import BlockingHost
from offcut.scopes import Retained
from support.common import offcut, replayed, seen

PYTEST = f"{sys.executable} -B -m pytest --color=no -p no:cacheprovider -q"
TESTS = """
import os, pytest

@pytest.mark.parametrize("number", range(40))
def test_rows(number):
    assert os.path.exists("rows are mended"), f"no route to shard {number}"

@pytest.mark.parametrize("number", range(50))
def test_prices(number):
    raise KeyError("price")

def test_tax():
    assert not os.path.exists("tax is broken")
"""


def since(shown):
    found = re.search(r"since the last run: ([0-9]+) gone, ([0-9]+) new", shown)
    return found and (int(found[1]), int(found[2]))


def test_a_mended_bug_is_gone_and_a_new_one_comes_first():
    Path("test_it.py").write_text(TESTS)
    assert since(seen(replayed(PYTEST))) is None
    Path("rows are mended").touch()
    Path("tax is broken").touch()
    shown = seen(replayed(PYTEST))
    assert since(shown) == (40, 1) and shown.index("test_tax") < shown.index("test_prices")
    assert since(seen(replayed(PYTEST))) == (0, 0)


@pytest.mark.slow
def test_another_folder_or_command_is_not_the_last_run():
    for folder in (Path("a"), Path("b")):
        folder.mkdir()
        (folder / "test_it.py").write_text(TESTS)
        assert since(seen(replayed(PYTEST, cwd=folder))) is None
    assert since(seen(replayed(f"{PYTEST} -k prices", cwd="a"))) is None
    assert since(seen(replayed(PYTEST, cwd="a"))) == (0, 0)


def failed(name, count, file="rows_test.go", message="no route"):
    return "".join(f"--- FAIL: {name}{n} (0.00s)\n    {file}:9: {message}\n" for n in range(count))


def errors(file, count, first_line=1):
    return "".join(f"{file}:{first_line + n}:3: error: no member named 'rate' in 'cart'\n" for n in range(count))


def second_shown(first, second, statuses=(1, 1), command="runner", scopes=("one", "one")):
    padding = "".join(f"=== RUN   TestPassing{n}\n" for n in range(600))
    with BlockingHost([], store=MemoryStore()) as host:
        for log, status, scope in zip((first, second), statuses, scopes, strict=True):
            text = padding + "--- PASS: TestPassing (0.00s)\n" + log
            shown = host.fit(text, Budget(800), command=command, status=status, scope=Retained(scope))
    return shown


def second_of(*logs, **options):
    return since(second_shown(*logs, **options))


ROWS, TAXES = failed("TestRow", 30), failed("TestTax", 5, "tax_test.go")


@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [
        pytest.param(ROWS + TAXES, TAXES, (30, 0), id="mended"),
        pytest.param(ROWS, failed("TestRow", 30, message="timed out"), (0, 0), id="failing in another way"),
        pytest.param(errors("a.c", 9) + errors("b.c", 3), errors("a.c", 9, 40), (3, 0), id="errors that have moved"),
        pytest.param(errors("a.c", 9), errors("a.c", 1), (8, 0), id="a lone error"),
        pytest.param(
            f"{ROWS}30 failed, 5 passed\n",
            failed("TestRow", 5, "tax_test.go") + "5 failed, 30 passed\n",
            (30, 5),
            id="the same names in another file",
        ),
        pytest.param(f"{ROWS}{TAXES}35 failed, 9 passed\n", f"{TAXES}5 failed, 2 passed\n", None, id="fewer have run"),
        pytest.param(f"{ROWS}{TAXES}35 failed\n", f"{TAXES}5 failed\n", (30, 0), id="only failures are counted"),
        pytest.param(
            f"{ROWS}FAIL\nFAIL\tshop/a\t0.1s\n{TAXES}FAIL\nFAIL\tshop/b\t0.1s\n",
            f"{TAXES}FAIL\nFAIL\tshop/b\t0.1s\n",
            (30, 0),
            id="one of two packages is mended",
        ),
        pytest.param(ROWS + TAXES, f"{TAXES}\npanic: nil map\n", None, id="a crash"),
        pytest.param(ROWS + TAXES, f"{TAXES}FAIL\n{errors('rows.go', 2)}", None, id="a package is not built"),
        pytest.param(errors("b.c", 9), errors("a.c", 3), None, id="a build stops sooner"),
        pytest.param(f"{ROWS}40 failed\n", ROWS, None, id="not all were found"),
        pytest.param("cannot reach the database\n", ROWS, None, id="none were found"),
    ],
)
def test_what_is_said_of_two_runs(first, second, wanted):
    assert second_of(first, second) == wanted


def test_a_cause_is_called_new_only_if_all_its_failures_are():
    shown = second_shown(ROWS, failed("TestRow", 31) + failed("TestTax", 5, "tax_test.go", "rate is negative"))
    assert "[... 31 failures like this, 1 of them new]" in shown
    assert "[... new; 5 failures like this]" in shown


def test_a_run_with_status_0_has_only_the_failed_tests_that_it_lists():
    assert second_of(errors("a.c", 3), ROWS, statuses=(0, 1)) == (0, 30)
    assert second_of(ROWS, ROWS, statuses=(0, 1)) == (0, 0)


def test_a_record_that_is_deleted_or_of_another_command_is_not_compared():
    def shown(command):
        return host.fit(ROWS * 9, Budget(800), command=command, status=1, scope=Retained.user())

    with BlockingHost([], store=(store := FileStore("store"))) as host:
        shown("runner")
        (ours,) = Path("store/last-runs").iterdir()
        assert since(shown("runner")) == (0, 0)
        shown("another runner")
        ours.write_text(store.records(Retained.user())[0].reference)
        assert since(shown("runner")) is None
        store.forget(Retained.user(), ours.read_text())
        assert since(shown("runner")) is None


def test_a_host_keeps_apart_the_commands_whose_output_it_fits():
    with BlockingHost([], store=MemoryStore()) as host:
        shown = [host.fit(ROWS * 9, Budget(800), command=f"go test ./{each}", status=1) for each in "aba"]
    assert list(map(since, shown)) == [None, None, (0, 0)]


@pytest.mark.slow
def test_the_answers_of_a_session_are_not_runs_of_one_command():
    Path("rows").write_text(failed("TestRow", 400) + "400 failed\n")
    Path("taxes").write_text(failed("TestTax", 400) + "400 failed\n")
    offcut("session", "start", "--name", "s", "--no-pty", "--", "sh")
    try:
        shown = [
            seen(offcut("session", "send", "s", f"cat {log}", "--wait", "400 failed")) for log in ("rows", "taxes")
        ]
    finally:
        offcut("session", "stop", "s", "--force")
    assert "400 failures like this" in shown[1] and since(shown[1]) is None


def test_nothing_is_said_across_scopes_or_of_an_unknown_command():
    assert second_of(ROWS, ROWS) == (0, 0)
    assert second_of(ROWS, ROWS, scopes=("one", "two")) is None
    assert second_of(ROWS, ROWS, command="") is None
