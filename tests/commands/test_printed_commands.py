"""Every command that Offcut prints works as printed."""

import os
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offcut.delivery import Budget, MemoryStore
from offcut.host import BlockingHost
from support.common import OFFCUT, REFERENCE, bash, needs, numbers, offcut, pages, reference, seen, sh

# A command goes on to the end of its clause or marker. Within quotes, anything may stand.
PRINTED = re.compile(r"offcut (?:read|diff|changes|session) (?:'[^']*'|\"'\"|[^\n;\]`'])+")
AWKWARD = [
    "--timeout",
    "--json",
    "--help",
    "-h",
    "--",
    "-n",
    "it's",
    '"',
    "$HOME",
    "`id`",
    "a b",
    ";",
    "]",
    "{}",
    "*",
    "é",
]
NEEDLES = st.sampled_from([*AWKWARD, "\x1b", "\t", "\0", "\udcff", "\\\x1b"])


def pattern_for(needle):
    return re.sub(r"([\\$*{}\]])", r"\\\1", needle)


@given(NEEDLES, st.integers(130, 400), st.sampled_from([[], ["-C", "1"], ["--lines", "50-"], ["--bytes", "90-"]]))
def test_following_the_pages_of_a_search_finds_every_match(needle, tokens, flags):
    text = numbers(49) + "".join(f"{number} has {needle} in it\nplain\n" for number in range(100))
    with BlockingHost(store=MemoryStore()) as host:
        name = REFERENCE.findall(host.fit(text, Budget(100)))[0]
        read = pages(host, ["read", name, "--grep", pattern_for(needle), "--max-tokens", str(tokens), *flags])
    assert len(read) > 1 and all(page.stderr[:-1].isprintable() for page in read)
    assert re.findall(r":(\d+) has", "".join(page.stdout for page in read)) == list(map(str, range(100)))


@pytest.mark.parametrize("needle", AWKWARD)
def test_a_real_shell_runs_the_next_command_of_a_search(needle):
    name = reference(offcut("fit", stdin=f"has {needle} in it\n".encode() * 3000))
    first = offcut("read", name, "--grep", pattern_for(needle), "--max-tokens", 150)
    second = bash(PRINTED.findall(first.stderr.decode())[-1])
    assert second.stdout.decode().startswith(f"{len(first.stdout.splitlines()) + 1}:has {needle} in it\n")


@needs("git")
@settings(max_examples=12)
@given(st.integers(100, 700), st.integers(1, 400), st.sampled_from(["", ">&2"]), st.sampled_from([1, 3000]))
def test_every_command_in_an_answer_and_in_its_answer_works(tmp_path_factory, tokens, count, redirect, width):
    os.chdir(tmp_path_factory.mktemp("tree"))
    Path("-n").write_text(numbers(900))
    script = f"seq -f '%0{width}g' {count} | tee made {redirect}; seq 700; echo error: boom; exit 1"
    with BlockingHost() as host:
        runs = [host.run(["run", "-c", text], budget=Budget(100)) for text in (script, f"seq -f ' %g' 900; {script}")]
        calls = [["run", "--track", "-c", f"{script}".replace("made", "other")], ["run", "--tail", "-c", script]]
        calls += [["cat", "-n", "--", "-n", "made"], ["fit", "--", "-n"], ["diff", *(r.references[0].id for r in runs)]]
        printed = 0
        for _ in range(3):
            results = [host.run(argv, budget=Budget(tokens)) for argv in calls]
            assert [result.stderr for result in results if result.failure_class] == []
            calls = [shlex.split(each)[1:] for result in results for each in PRINTED.findall(result.as_text())]
            printed += len(calls)
    assert printed >= 6


def test_the_commands_of_a_session_and_of_a_background_child_work():
    for done in (
        offcut("session", "start", "--name", "it", "-c", "echo hi"),
        offcut("session", "stop", "it"),
        sh("sleep 1 &"),
    ):
        [printed] = PRINTED.findall(seen(done))
        assert bash(printed).returncode in (0, 143)


@pytest.mark.parametrize("tokens", [130, 2000])
def test_a_command_names_our_path_if_the_readers_shell_would_not_find_us(tokens):
    env = {"PATH": "/usr/bin:/bin"}
    printed = sh("seq 9000", "--max-tokens", tokens, env=env).stderr.decode().partition(OFFCUT)[2]
    assert bash(OFFCUT + printed, env=os.environ | env).stdout[:1].isdigit()
