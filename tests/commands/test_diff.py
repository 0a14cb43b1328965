import io
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut.delivery import Budget, MemoryStore
from offcut.host import BlockingHost
from support.common import assert_bounded, assert_one_line_error, numbers, offcut, peak_megabytes, raw, reference, sh


def run_printing(text, command="seq 3000; cat log; exit 1", **options):
    Path(options.get("cwd", "."), "log").write_text(text)
    return reference(sh(command, **options))


def test_the_previous_run_of_the_same_command_in_the_same_folder_is_the_default():
    Path("other").mkdir()
    first = run_printing("FAILED a: expected 3\nFAILED b\n")
    assert_one_line_error(offcut("diff", first), 1, "no earlier run")
    run_printing("elsewhere\n", cwd="other")
    run_printing("another command\n", "cat log; seq 3000")
    second = run_printing("FAILED b\nFAILED a: expected 4\nFAILED b\n")
    assert offcut("diff", second).stdout.decode().splitlines() == [
        f"{second} (exit 1) against {first} (exit 1): 2 new, 1 gone",
        "failures: 1 new, 1 gone, 1 unchanged",
        "  new: FAILED a: expected 4",
        "  gone: FAILED a: expected 3",
        "  unchanged: FAILED b",
        "+3002: FAILED a: expected 4",
        "+3003: FAILED b",
        "-3001: FAILED a: expected 3",
    ]
    assert b"1 new, 2 gone" in offcut("diff", first, second).stdout


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        ("2024-05-30T09:10:41.33Z up", "2025-01-02T23:00:01.00Z up", True),
        ("[Mon Jan  5 09:10:41] up", "[Tue Feb 16 19:11:02] up", True),
        ("ok (12ms), 3 passed in 0.52s", "ok (7ms), 3 passed in 1m 4.1s", True),
        ("  duration_ms: 0.41", "  duration_ms: 12.9", True),
        ("<Foo at 0x7f3a2c1b9d60> Bar@1b6d3586", "<Foo at 0x7fe000000a10> Bar@4554617c", True),
        ("/tmp/pytest-of-me/pytest-3/a.db /tmp/tmpab12", "/tmp/pytest-of-me/pytest-4/a.db /tmp/tmpzz_9", True),
        ("\x1b[31mred\x1b[0m\r", "red", True),
        ("a.c:10:12: error", "a.c:11:12: error", False),
        ("3 passed", "4 passed", False),
        ("/tmp/build/a.c", "/tmp/build/b.c", False),
    ],
)
def test_only_what_differs_between_like_runs_is_ignored(before, after, same):
    run_printing(before + "\n")
    said = offcut("diff", run_printing(after + "\n")).stdout
    assert (b"0 new, 0 gone; 1 line differs only in ignored ways" if same else b"1 new, 1 gone\n") in said


@pytest.mark.parametrize(
    ("before", "after", "rows"),
    [
        ("  a: 3\n", "    a: 3\n", ["+3001:     a: 3", "-3001:   a: 3"]),
        ("timeout: 30s\n", "timeout: 300s\n", ["+3001: timeout: 300s", "-3001: timeout: 30s"]),
        ("sh\n", "sh\r\n", [r"+3001: sh\x0d", "-3001: sh"]),
        ("a\n", "a", ["+3001: a[no newline]", "-3001: a"]),
        ("a\n", "\na\n", ["+3001: "]),
        ("a\nb\n", "b\na\n", ["+3001: b", "+3002: a", "-3001: a", "-3002: b"]),
        ("a\nb\n1s\n", "b\na\n2s\n", ["+3001: b", "+3002: a", "+3003: 2s", "-3001: a", "-3002: b", "-3003: 1s"]),
        ("x" * 500 + " 1s\n", "x" * 500 + " 2s\n", [f"+3001: {'x' * 500} 2s", f"-3001: {'x' * 500} 1s"]),
    ],
)
def test_what_is_ignored_is_counted_and_the_printed_command_shows_it(before, after, rows):
    run_printing(before)
    heading = offcut("diff", run_printing(after)).stdout.decode()
    assert "0 new, 0 gone; " in heading
    assert offcut(*heading.partition("ways: offcut ")[2].split()).stdout.decode().splitlines()[1:] == rows


texts = st.lists(st.sampled_from([b"a", b"b", b" ", b"1s", b"2s", b"\r", b"\xff", b"\x1b[1m", b"\n", b"\n"])).map(
    b"".join
)


@given(texts, texts, st.sampled_from([100, 130, 2000]))
def test_only_equal_runs_compare_as_equal_and_exact_rows_account_for_every_line(new, old, tokens):
    with BlockingHost(store=MemoryStore()) as host:
        stored = [host.run(["fit"], stdin=b"x\n" * 600 + text, budget=Budget(100)) for text in (new, old)]
        argv = ["diff", *(result.references[0].id for result in stored)]
        loose = host.run(argv).stdout
        assert loose.endswith(": 0 new, 0 gone\n") == (new == old)
        exact = host.run([*argv, "--exact"], budget=Budget(tokens))
    new_lines, old_lines = (Counter(io.BytesIO(text)) for text in (new, old))
    assert exact.exit_code == 0, exact.stderr
    counts = tuple(map(int, re.search(r"(\d+) new, (\d+) gone", exact.stdout).groups()))
    differences = (new_lines - old_lines).total(), (old_lines - new_lines).total()
    assert counts == differences or ("0 new, 0 gone" in loose and counts >= differences)


@pytest.mark.parametrize("unit", ["1 h ", "1", "1,", "Jan ", "/tmp/pytest-of-", "\x1b]", "a\b", "\r\x1b[0m"])
def test_no_line_makes_it_backtrack(unit):
    # Were the time quadratic in a line, this would take hours.
    line = unit * (250_000 // len(unit))
    run_printing(f"{line}a\n" * 2)
    assert offcut("diff", run_printing(f"{line}b\n" * 2), timeout=60).returncode == 0


@pytest.mark.slow
def test_it_obeys_a_timeout():
    runs = [reference(sh(f"seq -f %.0f{suffix} 2000000")) for suffix in "ab"]
    assert_one_line_error(offcut("--timeout", 0.05, "diff", *runs), 124, "timed out")


@pytest.mark.parametrize(
    ("new", "old"), [("seq 400000", "seq -f %.0fx 400000"), ("yes | head -500000", "yes '' | head -2000000")]
)
def test_its_memory_is_at_most_ten_times_its_input(new, old):
    small, *runs = (reference(sh(command)) for command in ("seq 3000", new, old))
    megabytes = sum(len(raw(name)) for name in runs) / 1e6
    assert peak_megabytes("diff", *runs) - peak_megabytes("diff", small, small) < 10 * megabytes


def test_a_long_comparison_shows_its_errors_and_keeps_the_rest():
    run_printing("")
    done = offcut("diff", run_printing(numbers(8000, 4000) + "error: boom\n" + numbers(12000, 8001)))
    assert b"+7002: error: boom\n" in done.stdout and raw(reference(done)).count(b"\n+") == 8002
    assert_bounded(done)


def test_failures_lead_and_are_grouped_by_cause():
    def failures(message, *numbers):
        return "".join(f"____ test_{number} ____\n\nE   {message}\n\ntest_it.py:9: in call\n" for number in numbers)

    run_printing(failures("KeyError: 'port'", 1, 2) + failures("OSError: disk", 3))
    later = run_printing(failures("KeyError: 'port'", 1, 2) + failures("TypeError: no len", 3, 4, 5, 6))
    assert offcut("diff", later).stdout.decode().splitlines()[1:5] == [
        "failures: 4 new, 1 gone, 2 unchanged",
        "  new (4): test_3, test_4, test_5, ...: TypeError: no len",
        "  gone: test_3: OSError: disk",
        "  unchanged (2): test_1, test_2: KeyError: 'port'",
    ]
