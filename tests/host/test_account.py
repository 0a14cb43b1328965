"""`show`, `list` and `stats`."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from offcut.delivery import FileStore, MemoryStore
from offcut.delivery._values.meter import estimate_tokens
from offcut.scopes import Retained
from support.common import (
    OFFCUT,
    REFERENCE,
    assert_bounded,
    assert_one_line_error,
    install_plug_in,
    numbers,
    offcut,
    reference,
    seen,
    sh,
)
from support.wire import connected

CLAUDE, CODEX = {"CLAUDE_CODE_SESSION_ID": "1"}, {"CODEX_THREAD_ID": "1"}


def stats(*flags, **options):
    return json.loads(offcut("stats", "--json", *flags, **options).stdout)


def account_file():
    return Path(os.environ["OFFCUT_HOME"], "logbooks/account")


def tokens_of(done):
    return estimate_tokens(done.stdout.decode()) + estimate_tokens(done.stderr.decode())


@pytest.mark.parametrize(
    "argv",
    [
        ["run", "-c", r"seq 9000; printf 'error: \377\n' >&2; exit 3"],
        ["run", "--max-tokens", 9000, "--", "seq", 90000],
        ["run", "--json", "--", "seq", 9000],
        ["run", "-c", "seq 9000; printf 'go? '; sleep 4; seq 9000"],
        ["cat", "a", "b"],
    ],
    ids=lambda argv: str(argv[1:3]),
)
@pytest.mark.parametrize("stderr", [subprocess.PIPE, subprocess.STDOUT])
def test_show_prints_exactly_what_was_given(argv, stderr):
    Path("a").write_text(numbers(9000))
    Path("b").write_text(numbers(9000))
    given = offcut(*argv, stderr=stderr)
    shown = offcut("show", REFERENCE.findall(seen(given))[-1], stderr=stderr)
    assert (shown.returncode, shown.stdout, shown.stderr) == (0, given.stdout, given.stderr)


def test_show_gives_a_tools_text():
    with connected([OFFCUT, "mcp", "--allow", "run"]) as server:
        text = server.text("run", shell="seq 9000; exit 3")
    assert seen(offcut("show", "last")) == text and stats()["total"]["excerpts"] == 1


def test_list_has_both_sizes_and_the_records_as_data():
    given = sh("seq 9000; exit 3")
    size = len(given.stdout + given.stderr)
    assert f"{size / 1000:.1f} kB shown  43.9 kB stored" in seen(offcut("list"))
    [record] = json.loads(offcut("list", "--json").stdout)["records"]
    assert abs(record.pop("created") - time.time()) < 100
    assert record == {
        "id": reference(given),
        "command": "seq 9000; exit 3",
        "cwd": os.getcwd(),
        "state": "sealed",
        "exitCode": 3,
        "shownBytes": size,
        "storedBytes": 43893,
    }


def test_the_records_keep_to_the_budget():
    assert json.loads(offcut("list", "--json").stdout)["records"] == []
    for _ in range(8):
        sh("seq 9000")
    for tokens in range(300, 900, 50):
        assert_bounded(done := offcut("list", "--json", "--max-tokens", tokens), tokens)
        listed = json.loads(done.stdout)
        assert [record["id"] for record in listed["records"]] == REFERENCE.findall(listed["stdout"]) != []


@pytest.mark.parametrize(
    ("client", "status", "kept"), [({}, 0, 30_000), (CODEX, 0, 40_000), (CLAUDE, 1, 11_000), (CLAUDE, 0, 2300)]
)
def test_a_saving_is_counted_against_the_client_and_less_what_is_read_back(client, status, kept):
    line = "a line that says nothing new\n"
    given = sh(f"yes '{line.strip()}' | head -n 900000; exit {status}", env=client)
    page = offcut("read", reference(given), "--lines", "1-200", env=client)
    total = stats()["total"]
    assert (total["calls"], total["excerpts"], total["followedUp"], total["rerun"]) == (1, 1, 1, 0)
    assert (total["deliveredTokens"], total["readBackTokens"]) == (tokens_of(given), tokens_of(page))
    per_byte = estimate_tokens(line * 100) / len(line * 100)
    assert total["producedTokens"] == pytest.approx(len(line) * 900000 * per_byte, rel=0.02)
    assert total["baselineTokens"] == pytest.approx(kept * per_byte, rel=0.02)
    assert total["savedTokens"] == total["baselineTokens"] - tokens_of(given) - tokens_of(page)
    assert ("tokens lost" in seen(offcut("stats"))) == (kept == 2300)


def test_calls_are_counted_by_command_and_by_kind_and_short_ones_save_nothing():
    Path("a.py").write_text("def f():\n    return 1\n" * 3000)
    for command in ("cat a.py", "cd . && git log --oneline 2>&1", "seq 9000", "seq 3", "seq 700"):
        sh(command)
    found = stats()
    assert {each["name"]: each["calls"] for each in found["commands"]} == {"cat": 1, "git log": 1, "seq": 3}
    kinds = {each["name"]: each for each in found["kinds"]}
    assert kinds.keys() == {"source", "log", "whole"} and (kinds["whole"]["calls"], kinds["whole"]["savedTokens"]) == (
        3,
        0,
    )
    assert [day["savedTokens"] for day in found["days"]] == [found["total"]["savedTokens"]]


@pytest.mark.parametrize(
    ("later", "reruns"),
    [("cat a", 1), ("cat a | tail -n 3", 1), ("seq 5000 >> a", 0), ("cat ./a", 0), ("sed -i 1,3000d a && cat a", 0)],
)
def test_what_counts_as_a_rerun(later, reruns):
    Path("a").write_text(numbers(9000))
    sh("cat a")
    sh(later)
    if ">>" in later:  # The same command with another outcome follows an edit.
        sh("cat a")
    assert stats()["total"]["rerun"] == reruns


def test_the_rules_that_would_help_are_a_settings_file():
    Path("a").write_text(numbers(4000))
    for count in (9000, 9500, 10000):
        assert (stats()["suggestions"] == []) == (count < 10000), "one call is no reason for a rule"
        offcut("read", reference(sh("cat a")), "--max-tokens", 20000)
        sh(f"seq {count}; exit 1")
    advice = {each["name"]: each["setting"] for each in stats()["suggestions"]}
    assert advice == {"cat": "leave_alone = true", "seq": "max_tokens = 1000"}
    Path(".offcut.toml").write_text(seen(offcut("stats")).partition("settings file\n")[2].partition("\n\n")[0])
    assert seen(sh("cat a")) == numbers(4000)
    assert_bounded(sh("seq 9000"), 1000)


def test_projects_ages_and_scopes():
    for folder in ("one", "two"):
        os.mkdir(folder)
        sh("seq 9000", cwd=folder)
    first, second = account_file().read_text().splitlines()
    when = first.split("\t")[4].split()[0]
    account_file().write_text(f"{first.replace(when, str(int(when) - 3 * 86400))}\ndamaged\n{second}\0\n{second}\n")
    calls = [stats(*flags, cwd="one")["total"]["calls"] for flags in ([], ["--all"], ["--all", "--since", "2d"])]
    assert calls == [1, 2, 1] and len(stats("--all")["days"]) == 2
    inside = offcut("launch", "--", "sh", "-c", "offcut run -- seq 9000 >&2; offcut stats --all; offcut forget --all")
    assert b"1 call," in inside.stdout and stats("--all")["total"]["calls"] == 2
    assert_one_line_error(offcut("stats", "--since", "long ago"), 2, "7d", "'long ago'")


def test_it_holds_no_output_or_argument_and_is_cleared():
    sh("yes zebrafish | head -n 9000; git quokka; A=okapi true")
    for command in (
        "git quokka",
        "echo zebrafish",
        "A=okapi ls",
        "okapi",
        "A=(okapi b); ls",
        "env -u okapi ls",
        "echo <<E\nokapi\nE",
        "# okapi\nls",
    ):
        sh(command)
    offcut("read", "last", "--grep", "zebrafish")
    kept = account_file().read_text()
    assert kept.count("\n") == 10 and not any(word in kept for word in ("zebrafish", "quokka", "okapi"))
    offcut("forget", "--all")
    assert not account_file().exists() and stats("--all")["total"]["calls"] == 0


def test_it_can_be_turned_off():
    sh("seq 9000")
    for command in ("seq 9000", "true"):
        sh(command, env={"OFFCUT_KEEP_ACCOUNT": "0"})
    assert stats()["total"]["calls"] == 1


@pytest.mark.parametrize("store", [FileStore, MemoryStore])
def test_a_logbook_is_bounded_and_keeps_the_latest(store):
    logbook = store().logbook("notes")
    for number in range(7000):
        logbook.add("a", f"{number} {'x' * 1000}")
    lines = logbook.lines(Retained("a"))
    assert 1000 <= len(lines) <= 4200 and lines[-1].startswith("6999 ") and logbook.lines(Retained("b")) == []


def test_a_module_cannot_take_the_name_of_a_verb():
    source = "from offcut.catalog import *\n@command\ndef stats() -> str:\n 'Count.'\n return 'mine'\n"
    env = install_plug_in(f"{source}module = Module('m', commands=[stats])")
    assert "mine" not in seen(offcut("stats", env=env))
    assert "the name 'stats' is reserved for the host; rename the command" in seen(offcut("doctor", env=env))


@pytest.mark.parametrize(("size", "is_given"), [(3, True), (9000, False)])
def test_a_modules_data_is_masked_and_given_only_if_it_fits(size, is_given):
    source = f"""
from offcut.catalog import Module, command
from offcut.delivery import Output
@command
def it() -> Output:
    'Answer.'
    return Output("text", data={{"stdout": 1, "user": {{"password": "hunter22", "ids": list(range({size}))}}}})
module = Module("m", commands=[it])
"""
    done = offcut("it", "--json", env=install_plug_in(source) | {"OFFCUT_MASK_SECRETS": "1"})
    answer = json.loads(done.stdout)
    assert answer["stdout"] == "text" and ("user" in answer) == is_given and b"hunter22" not in done.stdout
