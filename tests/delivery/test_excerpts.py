"""What an excerpt shows of each kind of output."""

import itertools
import json
import lzma
import random
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut.catalog import Module
from offcut.delivery import Budget, MemoryStore, Output
from offcut.delivery._analysis.cues import ERROR_WORDS, Cue, SearchedText, alarming_lines
from offcut.delivery._analysis.model import Model
from offcut.delivery._analysis.scanner import Scanner
from offcut.delivery._values.terminal import clean_terminal
from offcut.host import BlockingHost
from support.common import GAP, PROJECT, assert_bounded, module_of, next_command, numbers, offcut, sh

FILLER = "".join(f"compiling unit {n} of the build\n" for n in range(3000))


def excerpt(stdout, code=1, stderr="", tokens=2000):
    with BlockingHost([module_of(lambda request: Output(stdout, stderr, code))], store=MemoryStore()) as host:
        return host.run(["it"], budget=Budget(tokens))


def unbroken_start(result):
    return result.stdout[: GAP.search(result.stdout).start()]


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("\x1b[1;31merror\x1b[0m: x", "error: x"),
        ("^[[31merror^[[0m ^[a-z]", "error ^[a-z]"),
        ("\r\x1b[K\x1b[32m1/3\x1b[0m\r\x1b[K3/3", "3/3"),
        ("a\r\nb\r\r\n", "a\nb\n"),
        ("10%\r100%\r", "100%"),
        ("spinner\r\x1b[0K\nnext", "\nnext"),
        ("old\x1b[2K\x1b[1Gnew", "new"),
        ("1\b2\b3 done", "3 done"),
        ("\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\\x1b]0;title\x07", "link"),
        ("\ufeff2024-05-30T09:10:41.3377295Z one\r\n2024-05-30T09:10:42.0000000Z   two", "one\n  two"),
        ("a\nb\nc\n2024-05-30T09:10:41Z deadline\nd", "a\nb\nc\n2024-05-30T09:10:41Z deadline\nd"),
    ],
)
def test_cleaning_shows_what_a_terminal_would(raw, shown):
    assert clean_terminal(raw) == shown


@given(st.lists(st.sampled_from([*"\x1b[]0;31mKG\r\n\b\a\\ x", "^[", "2024-05-30T09:10:41Z"])).map("".join))
def test_cleaning_keeps_the_lines_and_leaves_no_redraw(text):
    cleaned = clean_terminal(text)
    assert cleaned.count("\n") == text.count("\n") and not set(cleaned) & set("\r\b\a")


def test_only_the_last_frame_of_a_progress_bar_is_shown():
    done = sh(r"for i in $(seq 3000); do printf '\r\033[K\033[32m%d/3000\033[0m' $i; done; echo")
    assert done.stdout == b"3000/3000\n"


@pytest.mark.parametrize("code", [0, 1])
def test_repeats_fold_into_a_counted_gap(code):
    result = excerpt("start\n" + "retrying\n" * 5000 + "gave up\n", code)
    assert result.stdout == "start\nretrying\n[... lines 3-5001 omitted: 4999 repeats]\ngave up\n"


@pytest.mark.parametrize("size", [30_000, 3_000_000])
def test_a_giant_line_keeps_its_ends_and_its_error(size):
    line = f"BEGIN{'編' * size} error: bad token {'é' * size}END"
    shown = excerpt(line).stdout
    assert shown.startswith("BEGIN編") and shown.endswith("éEND\n") and " error: bad token " in shown
    omitted = map(int, re.findall(r"\[\.\.\. (\d+) bytes omitted", shown))
    assert len(re.sub(r"\[\.\.\. .*? \.\.\.\]", "", shown).encode()) + sum(omitted) == len(line.encode()) + 1


def test_binary_output_is_described_by_its_size():
    shown = excerpt(random.Random(0).randbytes(300_000) + b"\nerror: truncated archive\n").stdout
    assert re.fullmatch(r"\[.* binary data, 300026 bytes in all\]\nerror: truncated archive\n", shown)


def test_stray_controls_in_a_log_are_escaped():
    assert "error: a\\x00b\\x01\\xff\n" in excerpt(FILLER.encode() + b"error: a\0b\1\xff\n").stdout


def test_prose_that_only_mentions_errors_is_not_shredded():
    text = "".join(f"Sentence {n} of a book that mentions an error of judgement.\n" for n in range(2000))
    start = unbroken_start(excerpt(text, code=0))
    assert text.startswith(start) and len(start) > 2500


def test_a_success_gets_its_summary_and_warnings_and_no_more():
    warning = "warning: unused variable `x`\n --> src/lib.rs:4:9\n"
    result = excerpt(FILLER + warning + FILLER + "Finished in 3s: 120 passed, 0 failed\n", code=0)
    assert warning in result.stdout and result.stdout.endswith("0 failed\n") and len(result.stdout) < 1000


def test_a_failure_whose_status_a_pipe_hid_is_still_found():
    log = FILLER + "a.c:3:1: error: boom\n" + FILLER + "make: *** [all] Error 1\n"
    assert "a.c:3:1: error: boom\n" in excerpt(log, code=0).stdout


@pytest.mark.parametrize(("code", "tokens"), [(1, 300), (0, 2000)])
def test_a_traceback_keeps_its_message_and_its_place(code, tokens):
    frames = "".join(f'  File "/lib/m{n}.py", line {n}\n    return g{n}(x)\n           ^^^^^\n' for n in range(6))
    shown = excerpt(
        f"{FILLER}Traceback (most recent call last):\n{frames}KeyError: 'port'\n{FILLER}done\n", code, "", tokens
    )
    assert "KeyError: 'port'" in shown.stdout and 'File "/lib/m' in shown.stdout


def test_markdown_is_read_from_the_top_whatever_it_ends_with():
    text = (
        "".join(f"## Part {n}\n\n" + f"- Item {n}: on failure, it warns.\n" * 4 + "\n" for n in range(200))
        + "Done: ok\n"
    )
    start = unbroken_start(excerpt(text, code=0))
    assert text.startswith(start) and len(start) > 2500


def test_the_notice_says_when_nothing_matched_and_reads_on_from_a_tail():
    assert b"--focus matched no line" in sh("seq 5000", "--focus", "zzz").stderr
    done = sh("seq 50000", "--tail")
    assert offcut(*next_command(done.stderr.decode())).stdout.split()[-1] == GAP.match(done.stdout.decode())[2].encode()


def test_a_cause_in_the_middle_of_one_stream_comes_with_context():
    done = sh("seq 20000; echo 'FATAL: bad schema' >&2; seq 20000; exit 2", "--merge")
    assert b"\n20000\nFATAL: bad schema\n1\n" in done.stdout


@pytest.mark.parametrize("noise", ["building module", "cc -Werror -c error_codes.c, 0 errors", "warn: retry failed"])
def test_an_early_error_in_a_huge_output_is_found(noise):
    done = sh(
        f"yes '{noise}' | head -c 3000000; echo; echo 'a.c:3: error: boom'; yes '{noise}' | head -c 40000000; false"
    )
    assert b"a.c:3: error: boom\n" in done.stdout


@pytest.mark.slow
@given(st.integers(0, 2**32), st.integers(1, 70_000))
def test_a_long_streams_sample_is_true_bounded_and_the_same_for_any_chunks(seed, chunk):
    chance = random.Random(seed)
    pieces = [b"error: %c%c\n" % (chance.randint(103, 122), chance.randint(103, 122)), b"ok\n" * 9000, b"x" * 9000]
    data = b"".join(chance.choices(pieces, k=40))
    samples = []
    for size in (max(chunk, 200), len(data)):
        scanner = Scanner(Budget(), memory=1)
        for start in range(0, len(data), size):
            scanner.feed(data[start : start + size])
        samples.append(scanner.finish())
    assert samples[0] == samples[1] and sum(len(stretch.data) for stretch in samples[0].stretches) < 80_000
    for stretch in samples[0].stretches:
        assert (
            data.startswith(stretch.data, stretch.offset) and stretch.line == data.count(b"\n", 0, stretch.offset) + 1
        )


def test_after_a_flood_of_errors_the_tail_is_still_the_same_for_any_chunks():
    letters = random.Random(0).choices("ghijklmnop", k=400_000)
    data = "".join(f"error: {''.join(letters[n : n + 6])}\n" for n in range(len(letters))).encode()
    samples = []
    for size in (9999, 1 << 20):
        scanner = Scanner(Budget())
        for start in range(0, len(data), size):
            scanner.feed(data[start : start + size])
        samples.append(scanner.finish())
    assert samples[0] == samples[1] and samples[0].stretches[-1].line == 400_000 - 2999


@pytest.mark.parametrize(
    ("error", "counted_as"),
    [
        ("step {0} ended with an error at {0}\n", rb"(\d+) likely error"),
        ("{0}.c:1: error: no {0}\n", rb"(\d+) other fail"),
    ],
)
def test_errors_that_are_left_out_are_counted_and_the_notice_points_at_them(error, counted_as):
    names = [a + b + c for a in "ghjk" for b in "lmnp" for c in "qrst"]
    Path("log").write_text(FILLER * 2 + "".join(map(error.format, names)) + FILLER)
    done = sh("cat log; exit 1", "--max-tokens", 300)
    hidden = sum(map(int, re.findall(counted_as, done.stdout)))
    assert hidden > 0 and hidden + len(re.findall(rb"(?m)^\w.* error\b", done.stdout)) == len(names)
    assert offcut(*next_command(done.stderr.decode())).stdout[:300].count(b" error") > 3


@pytest.mark.parametrize("count", [9000, 900_000])
@pytest.mark.parametrize("code", [0, 1])
def test_focus_has_the_first_claim(count, code):
    middle = count // 2
    done = sh(f"seq {count}; echo 'error: other'; exit {code}", "--focus", f"^{middle}$", "--max-tokens", 200)
    assert numbers(middle + 1, middle - 1).encode() in done.stdout
    assert_bounded(done, 200)


def test_a_module_can_replace_the_excerpter_but_not_the_laws():
    class Thousands:
        def choose(self, sheet):
            for transcript in sheet.transcripts:
                for index in reversed(range(999, len(transcript), 1000)):
                    sheet.take(transcript, index)

    module = Module("m", commands=module_of(lambda request: Output(numbers(3000))).commands, excerpter=Thousands())
    with BlockingHost([module]) as own, BlockingHost(excerpter=Thousands()) as every:
        for result in (own.run(["it"]), every.run(["run", "--", "seq", "3000"])):
            assert result.stdout == "".join(f"[... lines {n - 999}-{n - 1} omitted]\n{n}\n" for n in (1000, 2000, 3000))


@pytest.mark.parametrize("position", ["early", "midway", "late"])
@pytest.mark.parametrize("tool", ["pytest", "cargo-build", "cargo-test", "make", "javac", "tsc", "node"])
def test_a_modern_tools_fault_is_shown_with_its_place(tool, position):
    run = json.loads(lzma.decompress((PROJECT / f"tests/fixtures/modern/{tool}.json.xz").read_bytes()))[position]
    result = excerpt(run["stdout"], run["status"], run["stderr"])
    assert result.references and all(words in result.stdout + result.stderr for words in run["wanted"])


@given(st.lists(st.tuples(st.integers(0, 255), st.integers(0, 255)), min_size=1))
def test_all_lines_at_once_get_what_each_would_alone(rows):
    trees = [
        {"questions": ["a > 3", "b > 200"], "leaves": [0, 255, 7, 254]},
        {"questions": ["b > 0"], "leaves": [9, 255]},
    ]
    model = Model({"base": -1, "unit": 0.5, "trees": trees})
    expected = [-1 + 0.5 * ([0, 255, 7, 254][2 * (a > 3) + (b > 200)] + [9, 255][b > 0]) for a, b in rows]
    assert model.log_odds({"a": bytes(a for a, _ in rows), "b": bytes(b for _, b in rows)}) == expected


ERROR_LINES = [
    "npm ERR! code ELIFECYCLE",
    "npm \x1b[31mERR!\x1b[0m missing script",
    "\x1b[1;31mFAILED\x1b[0m the build",
    "Tests: 3 failed, 9 passed",
    "failure=2 in the suite",
    "an error occurred",
    "fatal: no repository",
    "thread 'main' panicked",
    "Exception in thread main",
    "Traceback (most recent call last):",
    "ld: undefined symbol x",
    "Segmentation fault",
    "not ok 12 - adds",
    "state: CREATE_FAILED",
    "ERROR_FILE_NOT_FOUND",
    "\u2717 it works",
    "expected 3 but got 4",
]


def test_the_error_lines_cover_the_table():
    assert all(any(word in line.lower() for line in ERROR_LINES) for word in ERROR_WORDS)


@pytest.mark.parametrize("count", [20_000, 60_000])
@pytest.mark.parametrize("line", ERROR_LINES)
def test_an_error_is_found_however_long_the_log_is(line, count):
    half = "".join(f"step {number} is running\n" for number in range(count // 2))
    with BlockingHost([module_of(lambda request: Output(f"{half}{line}\n{half}", exit_code=1))]) as host:
        assert clean_terminal(line) in host.run(["it"]).stdout
    assert alarming_lines(f"fine\n{clean_terminal(line)}") == [False, True]


def sampled(data):
    scanner = Scanner(Budget())
    scanner.feed(data)
    return b"".join(stretch.data for stretch in scanner.finish().stretches)


@pytest.mark.parametrize("line", [b"java.lang.IllegalStateException", b"check_failed: disk"])
def test_a_name_that_ends_in_an_error_word_is_sampled(line):
    assert line in sampled(b"step\n" * 30_000 + line + b"\n" + b"step\n" * 30_000)


def test_hints_cannot_crowd_out_an_error():
    words = ("".join(letters) for letters in itertools.product("ghijklmnop", repeat=3))
    hints = "".join(f"it {word} works as expected\n" + "step\n" * 500 for word in words).encode()
    assert b"error: boom" in sampled(hints + b"error: boom\n" + hints)


@given(
    st.lists(st.sampled_from(["", "a ok", "ok b", "ok", " ok ", "\u00e9 ok"]), min_size=1),
    st.sampled_from([" ok\n", "\nok ", "\nok\n", "ok"]),
)
def test_a_cue_marks_just_the_lines_that_have_it(lines, word):
    flags = SearchedText("\n".join(lines)).flags(Cue(word))
    assert list(flags) == [word in f"\n{line}\n" for line in lines]
