"""What a reader gets while a command runs, and that waiting does not change what it gets in the end."""

import contextlib
import os
import re
import signal
import subprocess
import time
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut._base.text import to_text
from offcut.delivery import Budget, MemoryStore, Progress
from offcut.delivery._publication import publish
from offcut.scopes import Retained
from support.common import GAP, REFERENCE, assert_bounded, eventually, next_command, numbers, offcut, raw, started

STATUS = re.compile(r"\[offcut\] still running.*\n")
TRACEBACK = "Traceback (most recent call last):\n  File \"app.py\", line 3, in main\n    load()\nKeyError: 'port'\n"


class Run:
    """A capture on a clock of the test's own."""

    def __init__(self, steps, tokens=2000, status=1):
        """Each step is some output, a pair of output and its stream, or a number of seconds to wait."""
        self.now, self.live, self.budget, store = 0.0, [], Budget(tokens), MemoryStore()
        progress = Progress.live(lambda data, _: self.live.append((self.now, to_text(data))), self.budget, 0.0)
        with mock.patch.object(time, "monotonic", lambda: self.now):
            capture = store.capture(Retained.user(), self.budget, progress=progress)
            for step in steps:
                if isinstance(step, int | float):
                    self._wait(step, capture)
                else:
                    capture.write(*step if isinstance(step, tuple) else [step])
            self.result = publish(capture.output(status), store, Retained.user(), progress.remaining(self.budget))
        self.sent = "".join(text for _, text in self.live)
        self.status_lines = [(at, text) for at, text in self.live if STATUS.search(text)]
        self.stdout = "".join(text for _, text in self.live if not STATUS.search(text)) + self.result.stdout

    def _wait(self, seconds, capture):
        until = self.now + seconds
        while self.now < until:
            self.now = min(until, self.now + 0.25)
            capture.tick()


def ticking(lines, seconds):
    return [step for line in lines for step in (f"{line}\n", seconds)]


PIECES = [
    "collected 90 items\n",
    "." * 70 + "\n",
    "\x1b[32mtests/test_a.py::test_\u00e9 PASSED\x1b[0m\n" * 40,
    "".join(f"compiling unit {number}\n" for number in range(150)),
    "".join(f"\r{number}%" for number in range(100)) + "\n",
    "a 0\nb 0\n" + "".join(f"\x1b[2Aa {number}\nb {number}\n" for number in range(99)),
    TRACEBACK,
    "src/db.c:7: error: no table\n",
    "Continue? ",
    "\x9b31m\n",
]


@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map(lambda pieces: "".join(pieces).encode()),
    st.lists(st.tuples(st.integers(1, 30) | st.integers(1, 4000), st.sampled_from([0, 0.3, 3, 20])), max_size=12),
    st.sampled_from([500, 2000]),
    st.sampled_from([0, 1]),
)
def test_the_same_bytes_give_the_same_lines_but_for_the_live_tenth(data, chunks, tokens, status):
    steps, position = [], 0
    for size, seconds in chunks:
        steps += [data[position : position + size], seconds]
        position += size
    fast, slow = Run([data], tokens, status), Run([*steps, data[position:]], tokens, status)
    assert not fast.sent and slow.budget.cost(slow.sent) <= tokens / 10 and slow.sent.replace("\n", "").isprintable()
    if fast.result.stdout == data.decode():
        assert slow.stdout == fast.stdout and not slow.result.stderr
        return
    assert slow.budget.fits(slow.sent, slow.result.stdout, slow.result.stderr)
    if not slow.sent:
        assert slow.stdout == fast.stdout
    fast_lines, slow_lines = ({line for line in run.stdout.split("\n") if "[... " not in line} for run in (fast, slow))
    assert slow.budget.cost("\n".join(fast_lines - slow_lines)) <= tokens / 10 + 30
    assert {line for line in fast_lines if "rror" in line} <= slow_lines


def test_the_beginning_that_was_passed_on_is_counted_and_not_repeated():
    run = Run(["first\nsecond\n", 3, numbers(9000)])
    lines = [line for line in run.stdout.splitlines() if not GAP.match(line)]
    assert run.live[0] == (2.0, "first\nsecond\n") and lines.count("first") == 1
    assert f"{len(lines)} of 9002 lines shown" in run.result.stderr and GAP.search(run.stdout)[1] != "1"


@pytest.mark.parametrize(
    "steps",
    [
        [2.25, "src/bed.ts(62,32): error TS2367: no overlap\n", 1.5, "Checking formatting...\n", 2.5, "[warn] a.ts\n"],
        [numbers(300), 19.75],
        ["\x1b[31merror\x1b[m: no table\n", 10, "Checking...", 5, " done\n"],
        ["starting\n", 3, *ticking(TRACEBACK.splitlines(), 2)],
        [60, "done\n", 0.5],
    ],
)
def test_output_that_fits_arrives_alone(steps):
    run = Run(steps)
    assert run.sent + run.result.stdout == "".join(step for step in steps if isinstance(step, str))
    assert not run.result.stderr


@pytest.mark.quick
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
@pytest.mark.parametrize("text", ["listening on 3000\n", f"starting\n{TRACEBACK}", numbers(9000)], ids=len)
def test_a_silent_server_gives_its_first_lines_at_once_and_its_reference_after_20_seconds(text, stream):
    run = Run([(text, stream), 600])
    [(at, line)] = run.status_lines
    assert at == 20 and REFERENCE.search(line) and ("--stderr" in line) == (stream == "stderr")
    passed = "".join(text for at, text in run.live if at == 2)
    if len(text) < 200:
        assert passed == text and '"' not in line
    else:
        assert passed.startswith("1\n2\n") and 'latest line: "9000"' in line


def test_an_error_passes_where_plain_lines_have_had_their_share():
    run = Run([numbers(45), 5, "error: no database\n", 1, numbers(9000), 30])
    assert "".join(text for at, text in run.live if at < 6) == f"{numbers(45)}error: no database\n"
    assert "likely error" not in run.sent


@pytest.mark.quick
def test_an_error_passes_without_a_stack_that_is_too_long():
    stack = "".join(f"    at handle (/srv/app/router.js:{number}:7)\n" for number in range(90))
    run = Run([f"{numbers(45)}Error: no database\n{stack}", 10])
    assert run.sent == f"{numbers(45)}Error: no database\n"


def test_an_error_on_stderr_passes_beside_a_flood_on_stdout():
    run = Run([numbers(9000), 5, ("error: no database\n", "stderr"), 1])
    assert run.sent.endswith("\nerror: no database\n") and not run.status_lines


def test_an_error_behind_too_much_output_is_quoted_after_20_seconds():
    [(at, line)] = Run([numbers(900), TRACEBACK, 20]).status_lines
    assert at == 20 and "likely error: \"KeyError: 'port'\"" in line


def test_a_flood_of_one_line_gets_its_reference():
    [(at, line)] = Run(ticking(["y\n" * 99 + "y"] * 100, 0.25)).status_lines
    assert at == 20 and REFERENCE.search(line)


def test_a_prompt_is_all_that_is_quoted_in_the_first_20_seconds():
    run = Run([numbers(900), "Continue? ", 3, f"yes\n{TRACEBACK}", 16])
    [(at, line)] = run.status_lines
    assert at == 2 and 'latest line: "Continue?"' in line and REFERENCE.search(line)


@pytest.mark.quick
@pytest.mark.parametrize(
    "source",
    [
        '    raise ValueError("failed")',
        "except OSError as error:",
        '  12 | throw new Error("failed");',
        '> 12 |   expect(error).toBe("failed")',
        ' 7| const reason = "failed"',
        '>       raise RuntimeError("failed") from error',
        "    throw error;",
        "  } catch (error) {",
        "    if (error) return;",
        '    console.error("failed", error);',
        '    logger.error("upload failed: %s",',
        "    error = check(rows)",
        "    return nil, error",
        '    assert state == "failed"',
        '  File "app.py", line 3, in main\n    yield error',
    ],
)
def test_source_code_is_no_likely_error(source):
    run = Run([numbers(900), f"{source}\nlast\n", 30])
    assert 'latest line: "last"' in run.sent and "likely error" not in run.sent


@pytest.mark.parametrize(
    "line",
    [
        "bed.ts(62,32): error TS2554: Expected 2 arguments (got 1)",
        "E   ValueError: failed",
        "Error: connect ECONNREFUSED {",
        "web-1  | Error: no database",
        "0|app  | Error: no database",
        "error(parser): no such rule (expr)",
        "import failed: no module (yaml)",
        "return code 2: build failed",
        "--- FAIL: TestParse (0.00s)",
    ],
)
def test_an_error_that_resembles_source_code_is_quoted(line):
    assert f'likely error: "{" ".join(line.split())}"' in Run([numbers(900), f"{line}\nlast\n", 30]).sent


def test_output_that_only_just_fits_arrives_whole():
    text = next(text for text in map(numbers, range(2000, 0, -1)) if Budget().fits(text))
    run = Run([text[:900], 25, text[900:], 5])
    assert "still running" in run.sent and run.stdout == text


def test_a_server_is_heard_to_be_ready_and_to_crash_after_any_amount_of_chatter():
    compiling = ticking((f"\x1b[32mcompiling\x1b[0m module {number}" for number in range(600)), 0.25)
    serving = ticking((f"GET /items/{number} 200" for number in range(300)), 0.25)
    run = Run([*compiling, "ready on port 3000\n", 60, *serving, TRACEBACK, 60])
    times, lines = zip(*run.live, strict=True)
    assert REFERENCE.search(lines[0]) and 'latest line: "compiling module 79"' in lines[0]
    assert times[:3] == (20, 40, 80) and run.budget.cost(run.sent) <= 200
    assert '"ready on port 3000"' in lines[-2] and "likely error: \"KeyError: 'port'\"" in lines[-1]


def test_like_errors_are_quoted_once_and_silence_costs_nothing():
    run = Run([numbers(900), *ticking((f"error: retry {number} failed" for number in range(120)), 0.25), 600])
    assert run.sent.count("likely error") == 1 and run.live[-1][0] < 32
    assert not Run([600]).sent


def test_a_slow_progress_bar_is_no_prompt_and_leaves_room_for_a_crash_and_a_real_one():
    bars = [step for done in range(8) for step in (f"\r{done * 12}%|###| {done}/8 [00:0{done}<00:09, 1.5s/it]", 1.5)]
    run = Run([20, *bars, "\nERROR: worker crashed\n", 4, "Overwrite? ", 4])
    assert '"ERROR: worker crashed"' in run.sent and run.sent.endswith('"Overwrite?"\n')


def test_json_that_began_live_is_still_shown_as_json():
    run = Run(["{\n", 3, "".join(f'  "key{number}": {number},\n' for number in range(9000)), '"end": 0}\n'], status=0)
    assert "parts of 9002 lines shown" in run.result.stderr


def test_a_burst_just_before_the_end_costs_nothing():
    run = Run([60, numbers(9000), 0.1])
    assert not run.sent and run.stdout == Run([numbers(9000)]).stdout


def test_a_lone_prompt_passes_as_it_is_and_an_excerpt_begins_on_a_line_of_its_own():
    run = Run(["Name? ", 3, f"Ada\n{numbers(9000)}"])
    assert run.sent == "Name? " and run.result.stdout.startswith("\n")


def test_a_quote_has_no_half_of_a_code_or_a_character():
    for half in (b"\x1b[3", "\u2501".encode()[:2]):
        assert 'latest line: "bar 50%"' in Run([b"bar 1%\n\x1b[Abar 50%" + half, 20]).sent


@pytest.mark.parametrize("tokens", [100, 250, 400])
def test_a_small_budget_gives_up_the_quote_before_the_reference(tokens):
    run = Run([numbers(900), 30], tokens)
    assert run.budget.cost(run.sent) <= tokens / 10 and bool(REFERENCE.search(run.sent)) == (tokens > 100)


def test_a_modules_own_progress_is_cleaned_and_stops_at_a_tenth():
    written = []
    progress = Progress.live(lambda data, _: written.append(data.decode()), Budget(), time.monotonic() - 10)
    for step in range(900):
        progress(f"\x1b[1mstep {step}\x1b[m\n")
    assert written[:2] == ["step 0\n", "step 1\n"] and 150 < Budget().cost("".join(written)) <= 200


def test_a_prompt_is_quoted_with_the_reference_under_which_the_run_ends():
    script = "seq 9000; printf 'Continue? '; read -r answer; echo \"got $answer\"; exit 1"
    with started("run", "-c", script, stdin=subprocess.PIPE, bufsize=0) as process:
        live = process.stderr.readline().decode()
        assert 'latest line: "Continue?"' in live
        page = offcut(*next_command(live))
        assert page.stdout.endswith(b"9000\nContinue? ") and b"still running" in page.stderr
        stdout, stderr = process.communicate(b"yes\n")
    assert stdout.endswith(b"got yes\n") and REFERENCE.findall(live) == REFERENCE.findall(stderr.decode())
    assert_bounded(subprocess.CompletedProcess([], 1, stdout, live.encode() + stderr))
    assert offcut(*next_command(page.stderr.decode())).stdout == b"got yes\n"


def test_a_slow_command_with_little_to_say_is_untouched():
    with started("run", "-c", "echo first; read -r _; echo second", stdin=subprocess.PIPE, bufsize=0) as process:
        assert process.stdout.readline() == b"first\n"
        assert process.communicate(b"\n") == (b"second\n", b"")
    assert b"nothing is stored" in offcut("list").stderr


@pytest.mark.slow
def test_a_server_that_is_killed_can_be_read_by_its_live_reference():
    began = time.monotonic()
    with started("run", "-c", "echo error: no cache; seq 9000; read -r _", stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"error: no cache\n" and time.monotonic() - began < 20
        [name] = REFERENCE.findall(process.stderr.readline().decode())
        assert time.monotonic() - began >= 20
    assert raw(name).decode() == f"error: no cache\n{numbers(9000)}"


@pytest.mark.parametrize("flags", [[], ["--tail"]])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_held_output_outlasts_a_client_that_hangs_up_and_kills_before_any_status_line(number, flags):
    with started("run", *flags, "-c", "seq 300; read -r _", stdin=subprocess.PIPE) as process:
        eventually(lambda: offcut("read", "last", "--raw").stdout.endswith(b"300\n"))
        process.stdout.close()
        process.send_signal(number)
        process.wait()
        assert not process.stderr.read()
    assert raw("last").decode() == numbers(300)


@contextlib.contextmanager
def at_a_terminal(script, **env):
    """Gives the running command line, and a function that reads its terminal up to a text."""
    ours, theirs = os.openpty()
    options = {"stdin": subprocess.PIPE, "stdout": theirs, "stderr": theirs, "env": os.environ | env, "bufsize": 0}

    def read_until(text):
        data = b""
        while text not in data:
            data += os.read(ours, 1 << 16)
        return data.decode().replace("\r\n", "\n")

    with started("run", "-c", script, **options) as process, open(ours), open(theirs):
        yield process, read_until


def test_a_person_sees_all_output_as_it_comes_and_then_its_reference():
    with at_a_terminal(r"seq 9000; printf '\033[1mgo?'; read -r _; echo bye; exit 3") as (process, read_until):
        assert read_until(b"go?") == numbers(9000) + "\x1b[1mgo?"
        process.stdin.write(b"\n")
        assert read_until(b"read oc_").startswith("bye\n[offcut] exit 3; all output is shown: ")
        assert process.wait() == 3


@pytest.mark.parametrize("variable", ["CODEX_THREAD_ID", "GEMINI_CLI", "CLAUDE_CODE_SESSION_ID"])
def test_an_agent_whose_client_gives_it_a_terminal_is_no_person(variable):
    with at_a_terminal("seq 9000; printf 'go? '; read -r _", **{variable: "1"}) as (_, read_until):
        shown = read_until(b"--tail")
        assert 'still running; latest line: "go?"' in shown and shown.count("\n") < 50
