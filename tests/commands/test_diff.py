from pathlib import Path

import pytest

from support import assert_bounded, assert_one_line_error, numbers, offcut, raw, reference, sh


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
    assert (b"0 new, 0 gone" in offcut("diff", run_printing(after + "\n")).stdout) == same


def test_a_long_comparison_shows_its_errors_and_keeps_the_rest():
    run_printing("")
    done = offcut("diff", run_printing(numbers(8000, 4000) + "error: boom\n" + numbers(12000, 8001)))
    assert b"+7002: error: boom\n" in done.stdout and raw(reference(done)).count(b"\n+") == 8002
    assert_bounded(done)
