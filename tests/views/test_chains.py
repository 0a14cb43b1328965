"""Several commands in one call: each has its own segment, view and rule."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offcut.delivery import Budget, MemoryStore
from offcut.host import BlockingHost
from support.client_calls import call
from support.common import (
    GAP,
    assert_bounded,
    bash,
    fitted,
    numbers,
    offcut,
    raw,
    reference,
    seen,
    setup,
    sh,
    users_file,
)
from support.planted import TOKEN

QUESTIONS = 'echo "--- version"; cat VERSION; echo "--- exports"; grep -rn export src; echo "--- notes"; cat notes'


@pytest.fixture(autouse=True)
def project():
    Path("src").mkdir()
    for file in range(12):
        lines = (f"export function water{file}_{line}(litres: number): Plan {{\n" for line in range(40))
        Path(f"src/bed{file}.ts").write_text("".join(lines))
    Path("VERSION").write_text("1.2.3\n")
    Path("notes").write_text("prune the roses\n  and the vine\n")
    write_check(["roses", "tulips"])


def write_check(failing):
    reports = "".join(f"--- FAIL: Test{name} (0.00s)\n    bed_test.go:7: no {name} in the bed\n" for name in failing)
    Path("check.log").write_text(f"{numbers(3000)}{reports}FAIL\nFAIL\tgarden\t0.1s\n")
    Path("check").write_text("#!/bin/sh\ncat check.log; exit 2\n")
    Path("check").chmod(0o755)


def from_the_shell(text, tokens=600):
    return seen(sh(text, "--max-tokens", tokens, "--merge"))


def from_the_text(text, tokens=600):
    return fitted(bash(f"exec 2>&1; {text}", text=True).stdout, text, tokens=tokens)


both_ways = pytest.mark.parametrize("excerpt_of", [from_the_shell, from_the_text])


@both_ways
def test_short_answers_are_whole_and_a_search_has_its_view(excerpt_of):
    shown = excerpt_of(QUESTIONS)
    assert shown.startswith("--- version\n1.2.3\n--- exports\nsrc/bed")
    assert "\n--- notes\nprune the roses\n  and the vine\n[offcut] " in shown and "480 hits in 12 files" in shown


def test_each_command_has_its_own_status_and_lines_keep_their_numbers():
    text = "sed -i s/3/4/ VERSION && ./check; cat VERSION; grep -rn export src"
    done = sh(text, "--max-tokens", 700)
    shown = seen(done)
    assert "[... output of `./check`; exit 2" in shown and "no roses in the bed" in shown
    assert "[... output of `cat VERSION`]\n1.2.4\n[... output of `grep -rn export src`; 480 hits" in shown
    assert done.returncode == 0 and raw(reference(done)) == bash(text).stdout


def test_a_failure_that_the_next_command_masks_is_told():
    shown = from_the_shell("./check; rm -f left-over")
    assert "[offcut] exit 0; `./check` had exit 2" in shown and "no tulips in the bed" in shown


def test_a_chosen_range_is_cut_last():
    shown = from_the_shell("grep -rn export src; sed -n 1,30p src/bed3.ts; seq 9000", 900)
    assert bash("sed -n 1,30p src/bed3.ts", text=True).stdout in shown and "480 hits" in shown and "\n1\n2\n" in shown


def test_under_the_wrapper_a_file_may_use_what_the_client_passes():
    setup("claude")
    Path("long.txt").write_text(numbers(3000))
    done = call(Path.home() / ".local/share/offcut/claude/shell", "grep -rn export src; cat long.txt")
    assert numbers(3000).encode() in done.stdout and b"480 hits" in done.stdout and len(done.stdout) <= 30_000


@both_ways
@pytest.mark.parametrize("filters", ["", " | head -9999", " | head -9999; cat VERSION"])
@pytest.mark.parametrize("loop", ["for n in $(seq 200); do", "seq 200 | while read n; do"])
def test_a_loop_keeps_each_record_under_its_heading(excerpt_of, loop, filters):
    if excerpt_of is from_the_text:  # No line says where the loop has ended.
        filters = filters.partition(";")[0]
    for number in range(1, 201):
        Path(f"host{number}").write_text(f"id {number}\ndisk {'degraded' if number == 137 else 'fine'}\nload 0\n")
    shown = excerpt_of(f'{loop} echo "## host $n"; cat host$n; done{filters}', 300)
    records = re.findall(r"## host (\d+)\nid (\d+)\ndisk \w+\nload 0\n", shown)
    assert len(records) == shown.count("## host") == shown.count("disk") > 5
    assert all(heading == own for heading, own in records) and ("137", "137") in records


@both_ways
def test_the_one_record_of_a_loop_needs_only_its_own_heading(excerpt_of):
    shown = excerpt_of(
        'for n in $(seq 400); do echo "## host $n"; echo $n | grep -x 333 | sed s/333/333.down/; done', 200
    )
    assert "## host 333\n333.down\n" in shown


def test_a_short_answer_between_two_very_long_ones():
    done = sh("seq 900000; cat notes; seq 900000 >&2; seq 900000; cat VERSION")
    assert b"\nprune the roses\n  and the vine\n" in done.stdout and done.stdout.endswith(b"\n1.2.3\n")
    assert b"of 2700003 lines shown" in done.stderr and b"bytes omitted" not in done.stdout


@pytest.mark.parametrize(
    "text",
    [
        'cat notes; echo "prune the roses"; grep -rn export src',
        "echo ---; grep -rn export src; echo --- | cat; cat notes",
        "cat notes; grep -rn export src",
    ],
)
def test_text_that_could_be_split_in_two_ways_is_not_split(text):
    assert "480 hits" not in from_the_text(text) and "output of" not in from_the_text(text)


@pytest.mark.parametrize(
    "text",
    ["n=0; while ./check; [ $((n += 1)) -lt 3 ]; do cat notes; done; echo", "trap ./check EXIT; seq 9; cat notes"],
)
def test_what_a_condition_or_a_trap_prints_is_not_put_under_another_command(text):
    assert "output of `cat" not in (shown := from_the_shell(text)) and "no roses in the bed" in shown


def test_a_secret_across_a_boundary_is_masked():
    Path("rest").write_text(f"{TOKEN[8:]}\n")
    shown = seen(sh(f"printf {TOKEN[:8]}; cat rest; seq 9000", env={"AI_AGENT": "any"}))
    assert "[masked:" in shown and TOKEN[8:] not in shown


def test_the_last_run_and_diff_go_by_the_command_that_printed():
    first = sh("./check 2>&1")
    write_check(["tulips"])
    second = sh("touch edited; cat VERSION; cd src && cd .. && ./check; cat notes")
    assert "since the last run: 1 gone, 0 new" in seen(second)
    compared = seen(offcut("diff", "last"))
    assert f"(only `./check`, exit 2) against {reference(first)} (exit 2): 0 new, 2 gone" in compared


@pytest.mark.parametrize(
    ("first", "second"), [("./check", "cd src; ./check"), ("unit=a; ./check $unit", "unit=b; ./check $unit")]
)
def test_the_same_words_may_be_another_run(first, second):
    sh(first)
    write_check(["tulips"])
    bash("cp check check.log src")
    assert "since the last run" not in (shown := seen(sh(second))) and "tulips" in shown


@pytest.mark.parametrize("lines", [3, 3000])
def test_the_account_names_the_command_that_printed(lines):
    sh("seq 9000")
    sh(f"cat > edited <<END\nx\nEND\nls VERSION; head -{lines} check.log; wc -l < notes | tr -d 2")
    sh("sed -i s/3/4/ VERSION && sort -r VERSION")
    names = {each["name"] for each in json.loads(offcut("stats", "--json").stdout)["commands"]}
    assert names == {"seq", "sort", "head" if lines > 3 else "ls"}


def test_a_rule_applies_to_the_output_of_its_own_command():
    users_file('[[rules]]\nmatch = "sed *"\nmax_tokens = 100\n\n[[rules]]\nmatch = "seq *"\nview = "tail"\n')
    assert len(sh("sed -i s/3/4/ VERSION && sort -n check.log").stdout) > 1000
    assert_bounded(sh("./check > saved; sed -n 1,900p saved"), 100)
    shown = seen(sh("seq 5000 9000; ./check"))
    assert "\n9000\n" in shown and "5000\n" not in shown and "no roses in the bed" in shown


@pytest.mark.parametrize(
    "text", ["ls; cat {}", "wc -l {0} && cat {0}", "git show HEAD:{}", "./check | tail -1; cat {}"]
)
def test_the_rule_for_file_reads_holds_in_a_chain(text):
    setup("claude", "--max-tokens", 300)
    shell = Path.home() / ".local/share/offcut/claude/shell"
    bash("git init -q; git add src; git -c user.name=a -c user.email=a@example.invalid commit -qm a", check=True)
    assert Path("src/bed1.ts").read_bytes() in call(shell, text.format("src/bed1.ts")).stdout
    beside_a_search = call(shell, "grep -rn export src; cat src/bed1.ts").stdout
    assert Path("src/bed1.ts").read_bytes() in beside_a_search and len(beside_a_search) < 4500


def test_only_the_json_that_a_query_finds_is_shown_with_queries():
    for name, count in (("small", 700), ("large", 900)):
        Path(name).write_text(json.dumps({name: [{"id": number} for number in range(count)]}, indent=1) + "\n")
    shown = from_the_shell("cat small; echo --; cat large")
    assert shown.count("JSON, reformatted") == 2 and "--query 'large[" in shown and "--query 'small" not in shown
    assert offcut("read", "last", "--query", "large[899].id").stdout == b"899\n"


STEPS = ["seq 3", "seq 400", "seq 700 >&2", "echo --", "printf open", "./check", "cat notes", "sort -r check.log"]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(STEPS), min_size=2, max_size=6), st.integers(100, 1500))
def test_the_budget_holds_and_the_markers_account_for_every_line(steps, tokens):
    with BlockingHost(store=MemoryStore()) as host:
        result = host.run(["run", "-c", text := "; ".join(steps)], budget=Budget(tokens))
    assert Budget(tokens).fits(result.stdout, result.stderr)
    lines = bash(text, text=True).stdout.splitlines()
    for first, last in result.references[0].stdout_shown if result.references else ():
        assert all(line.removeprefix("open") in result.stdout or "open" in line for line in lines[first - 1 : last])
        omitted = [(int(start), int(end or start)) for start, end in GAP.findall(result.stdout)]
        assert "printf" in text or not any(start <= last and first <= end for start, end in omitted)
