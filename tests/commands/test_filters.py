"""A program behind the agent's own filters: what is added when it fails, and that nothing is when it does not."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from offcut.delivery import Budget
from offcut.host import BlockingHost
from support.client_calls import TOOL_CALL, call
from support.common import (
    REFERENCE,
    assert_bounded,
    bash,
    eventually,
    numbers,
    offcut,
    raw,
    real_tokens,
    reference,
    seen,
    setup,
    sh,
)
from support.planted import TOKEN

RARE, COMMON = "KeyError: 'tax'", "ConnectionError: no route to shard"


def report(name, message):
    return f"______ {name} ______\n\n    def {name}():\n>       run()\nE       {message}\n\ntest_shop.py:4: Error\n"


def write_check(failures, status=1):
    reports = "".join(report(*failure) for failure in failures)
    totals = f"===== {len(failures)} failed, {500 - len(failures)} passed in 0.1s ====="
    Path("log").write_text(f"{numbers(200)}=== FAILURES ===\n{reports}{totals}\n")
    write_program(f"cat log; exit {status}")


def write_program(body):
    Path("check").write_text(f"#!/bin/sh\n{body}\n")
    Path("check").chmod(0o755)


def orders(count):
    return [(f"test_orders_{number}", COMMON) for number in range(count)]


def nothing_is_stored():
    return not any(list(Path(os.environ["OFFCUT_HOME"], folder).glob("*")) for folder in ("records", "drafts"))


@pytest.fixture(autouse=True)
def two_causes():
    write_check([*orders(30), ("test_tax", RARE), *orders(60)[30:]])


@pytest.mark.parametrize(
    "filters",
    ["tail -12", "grep -v PASS | cut -c1-70 | tail -n 12", "sed -n '$p'", "awk '/failed/' | sort | uniq | tee copy"],
)
def test_a_hidden_cause_follows_the_exact_bytes(filters):
    text = f"cd . && ./check 2>&1 | {filters}"
    done = sh(text)
    assert (done.returncode, done.stdout) == (0, bash(text).stdout)
    added = done.stderr.decode()
    assert re.match(r"\[offcut\] `./check` failed behind `\w+` with exit 1; hidden causes:\n", added)
    assert "test_tax" in added and RARE in added and "61 failures by cause" in added
    assert (COMMON in added) == (COMMON not in done.stdout.decode())
    assert raw(reference(done)) == Path("log").read_bytes()
    assert json.loads(offcut("list", "--json").stdout)["records"][0]["exitCode"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "./passes | tail -3",
        "./passes | head -999",
        "grep -r nothing . | head",
        "cat log missing 2>&1 | tail -3",
        "git -C /nowhere log 2>&1 | cut -c1",
        "find /nowhere -name '*' 2>/dev/null | xargs grep x | sort",
        "./check | tail -3 > saved",
        "./check | wc -l",
        "./check | grep -q passed && echo so",
        'kept=$(./check | tail -1); echo "${#kept}"',
        "{ ./check | tail -1; } > saved; ./check | tail -1 | wc -c",
        "if ./check | grep 17 | sort | cut -c1 > saved; then echo so; fi",
        "./check | tail -1 > saved & wait",
    ],
)
def test_nothing_is_added_or_stored(text):
    Path("passes").write_text("#!/bin/sh\necho 'error: logged on purpose'; seq 90000 | tail -n 200\n")
    Path("passes").chmod(0o755)
    done, plain = sh(text), bash(text)
    assert (done.returncode, done.stdout, done.stderr) == (plain.returncode, plain.stdout, plain.stderr)
    assert nothing_is_stored()


def test_nothing_is_added_if_each_cause_is_shown():
    write_check(orders(60))
    assert sh("./check | tail -12").stderr == b"" and nothing_is_stored()


def test_one_line_says_what_nothing_shown_does():
    write_program("seq 50; exit 7")
    done = sh("./check | tail -2")
    assert done.stdout == b"49\n50\n" and raw(reference(done)) == numbers(50).encode()
    assert re.fullmatch(r"\[offcut\] `./check` failed behind `tail` with exit 7; it printed 50 .*\n", seen(done)[6:])
    assert sh("set -o pipefail; ./check | tail -2").stderr == b""
    assert sh("./check | grep -c nothing; true").stderr.count(b"\n") == 1


@pytest.mark.parametrize("body", ["exit 7", "echo one; exit 7"])
def test_what_is_all_shown_is_not_stored(body):
    write_program(body)
    assert sh("./check | tail").stderr == b"[offcut] `./check` failed behind `tail` with exit 7\n"
    assert nothing_is_stored()


def test_stderr_that_is_not_merged_stays_apart_and_counts_as_shown():
    write_program("seq 50; echo 'fatal: no table' >&2; exit 2")
    done = sh("./check | tail -1")
    assert (done.stdout, done.stderr) == (b"50\n", b"fatal: no table\n")


def test_a_lone_error_is_found_in_a_very_long_log():
    write_program("seq 1500000; echo 'db.c:7: error: no table'; seq 1500000; exit 2")
    done = sh("./check | tail -1")
    assert done.stdout == b"1500000\n" and b"db.c:7: error: no table\n" in done.stderr
    assert raw(reference(done), "--lines", 1500001) == b"db.c:7: error: no table\n"
    offcut("forget", "--all")
    write_program("seq 3000000")
    assert sh("./check | tail -1").stderr == b"" and nothing_is_stored()


@pytest.mark.parametrize("program", ["exec yes", "python3 -c 'while True: print(1)'"])
def test_a_program_that_head_cuts_short_has_not_failed(program):
    write_program(program)
    added = sh("./check 2>&1 | head -2").stderr.decode()
    assert "cut short by `head`" in added and "fail" not in added and added.count("\n") == 1
    assert json.loads(offcut("stats", "--json").stdout)["total"]["failuresBehindFilters"] == 0


def test_the_errors_in_a_listing_that_head_cuts_short_are_no_causes():
    write_program("seq -f 'error: libgpg-error %g' 90000")
    assert sh("./check | head -2").stderr == b"[offcut] `./check` was cut short by `head`, so its result is unknown\n"
    assert nothing_is_stored()


def test_a_group_is_named_as_it_was_typed():
    assert sh("(ls log && ./check) 2>&1 | tail -1").stderr.startswith(b"[offcut] `(ls log && ./check)` failed behind")


def test_failures_that_are_shown_leave_room_for_one_that_is_not():
    added = sh("for n in $(seq 20); do sh -c 'echo error: x; exit 1' | tail -1; done; ./check | tail -1").stderr
    assert RARE.encode() in added


def test_a_run_that_had_finished_before_head_stopped_has_failed():
    added = sh("./check | head -2").stderr.decode()
    assert "failed behind `head` with exit 1" in added and RARE in added and COMMON in added


def test_many_causes_cost_at_most_700_tokens():
    words = [first + second for first in ("sea", "sky", "ash", "oak", "fir", "elm") for second in "bcdfgkmpt"]
    write_check([(f"test_{word}", f"{word.title()}Error: {word} {word[::-1]} is lost") for word in words])
    added = sh("./check | tail -1; ./check again | tail -1").stderr.decode()
    assert 400 < real_tokens(added) <= 700 and len(set(REFERENCE.findall(added))) == 2


@pytest.mark.parametrize("tokens", [100, 200, 400, 1000])
@pytest.mark.parametrize("lines", [3, 150, 900])
def test_a_named_budget_holds(tokens, lines):
    done = sh(f"./check | tail -{lines}", "--max-tokens", tokens)
    assert_bounded(done, tokens)
    assert (tokens < 400 or RARE in seen(done)) and (lines == 900 or "with exit 1" in seen(done))


@pytest.mark.parametrize("tokens", [100, 250, 900])
def test_many_failed_programs_are_counted_within_the_budget(tokens):
    done = sh("for n in $(seq 9); do ./check with a long list of words $n | tail -1; done", "--max-tokens", tokens)
    assert_bounded(done, tokens)
    further = int(re.search(r"(\d+) more programs failed", seen(done))[1])
    assert seen(done).count("with exit 1") + further <= 9 and further >= 5


def test_a_budget_in_the_settings_holds():
    write_check([("test_tax", RARE), *orders(90)])
    assert_bounded(sh("./check | tail -n 380", env={"OFFCUT_MAX_TOKENS": "2000"}))


def test_with_no_named_budget_what_fits_is_not_cut_to_make_room():
    write_check([("test_tax", RARE), *orders(90)])
    done = sh("./check | tail -n 380")
    assert real_tokens(done.stdout.decode()) > 1900 and done.stdout == bash("./check | tail -n 380").stdout
    assert RARE.encode() in done.stderr


def test_the_clients_limit_holds_under_the_wrapper():
    setup("claude")
    shell = Path.home() / ".local/share/offcut/claude/shell"
    write_check([("test_tax", RARE), *orders(400)])
    for size, is_whole in ((25_000, True), (29_900, False)):
        done = call(shell, text := f"./check | tail -c {size}", TOOL_CALL)
        assert done.stdout.startswith(bash(text).stdout) == is_whole
        assert RARE.encode() in done.stdout and len(done.stdout) <= 30_000


def test_the_last_run_is_that_of_the_program_whatever_its_filters():
    first = sh("./check 2>&1 | tail -1")
    write_check(orders(60))
    second = sh("touch edited && ./check | grep passed")
    assert b"since the last run: 1 gone, 0 new" in second.stderr
    assert f"against {reference(first)}" in (compared := seen(offcut("diff", "last"))) and "gone: test_tax" in compared


def test_secrets_are_masked_in_what_is_added():
    write_check([("test_tax", f"KeyError: {TOKEN}"), *orders(60)])
    added = sh(f"./check {TOKEN} | tail -1", env={"AI_AGENT": "any"}).stderr.decode()
    assert "KeyError: [masked:" in added and TOKEN[-12:] not in added


def test_without_a_store_the_causes_are_still_shown():
    done = sh("./check | tail -1", env={"OFFCUT_HOME": "/dev/null/none"})
    assert done.returncode == 0 and RARE in seen(done) and "not stored" in seen(done)


def test_a_timeout_keeps_what_the_filter_held():
    write_program("cat log; exec sleep 60")
    done = sh("./check | tail -1", "--timeout", 2)
    assert done.returncode == 124 and RARE in seen(done) and "failed behind" not in seen(done)


def test_a_file_or_a_pipe_gets_no_line_of_ours():
    done = bash("offcut run -c './check | tail -1' > saved; offcut run --raw -c './check | tail -1'")
    assert done.stdout == Path("saved").read_bytes() and done.stderr == b"" and nothing_is_stored()


def test_an_exact_argv_is_not_rewritten():
    assert offcut("run", "--", "bash", "-c", "./check | tail -1").stderr == b""


def test_a_library_host_sees_behind_filters_too():
    with BlockingHost() as host:
        result = host.run(["run", "-c", "./check | tail -1"], budget=Budget(900))
        assert result.stdout == "===== 61 failed, 439 passed in 0.1s =====\n" and RARE in result.stderr
        assert RARE in host.run(["read", result.references[0].id, "--grep", "tax'"]).stdout


def test_a_listener_that_waits_for_the_script_does_not_stop_it():
    def wait_for_the_end(data, stream):
        eventually(Path("ended").exists)

    with BlockingHost() as host:
        result = host.run(["run", "-c", "echo a; sleep 0.3; ./check | tail -1; touch ended"], progress=wait_for_the_end)
    assert result.exit_code == 0 and result.stdout.startswith("a\n===== 61 failed")


def test_stats_leads_with_the_failures_brought_to_light():
    claude = {"CLAUDE_CODE_SESSION_ID": "1"}
    sh("./check | tail -1", env=claude)
    write_program("seq 9000; echo 'db.c:7: error: no table'; seq 9000; exit 2")
    sh("./check", env=claude)
    write_program("echo 'db.c:7: error: no table'; seq 18000; exit 2")
    sh("./check", env=claude, stderr=subprocess.STDOUT)
    headline = seen(offcut("stats")).partition(" In all:")[0]
    assert headline.endswith(
        "2 failures brought to light, 1 behind the agent's own filters and 1 beyond the client's cut."
    )


def test_what_a_filter_hid_counts_as_no_saving():
    sh("./check | tail -1; sed -n 1,99p log")
    [row] = json.loads(offcut("stats", "--json").stdout)["commands"]
    assert row["name"] == "check" and row["savedTokens"] < 0
