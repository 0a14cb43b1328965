"""`offcut setup` with no client."""

import os
import subprocess
from pathlib import Path

import pytest

from support.common import OFFCUT, assert_one_line_error, offcut, state


@pytest.fixture(autouse=True)
def installed(isolated, monkeypatch):
    """Two made-up programs, which must never be run, and an editor's settings."""
    Path("bin").mkdir()
    for name in ("claude", "copilot"):
        Path("bin", name).write_text("#!/bin/sh\n: > ran\n")
        Path("bin", name).chmod(0o755)
    (Path.home() / ".gemini").mkdir()
    monkeypatch.setenv("PATH", os.path.abspath("bin"))


def answered(answer, *flags, env=None):
    screen, terminal = os.openpty()
    os.write(screen, answer.encode())
    options = {"stdin": terminal, "stdout": terminal, "stderr": subprocess.PIPE, "env": os.environ | (env or {})}
    done = subprocess.run([OFFCUT, "setup", *flags], timeout=60, **options)
    os.close(terminal), os.close(screen)
    return done


def set_up():
    return sorted(path.name.partition("-")[0] for path in Path.home().glob(".local/share/offcut/setups/*"))


def test_without_a_terminal_the_clients_are_only_listed():
    before = state(Path.home()), state()
    done = offcut("setup")
    rows = [line.split()[1:3] for line in done.stdout.decode().splitlines()[1:-1]]
    assert rows == [["claude", f"{Path.cwd()}/bin/claude"], ["copilot", f"{Path.cwd()}/bin/copilot"], ["gemini", "not"]]
    assert done.returncode == 0 and (state(Path.home()), state()) == before


@pytest.mark.parametrize(
    ("answer", "chosen"),
    [("2, Claude\n", ["claude", "copilot"]), ("all\n", ["claude", "copilot", "gemini"]), ("\n", []), ("\x04", [])],
)
def test_at_a_terminal_the_chosen_ones_are_set_up_and_removed(answer, chosen):
    assert answered(answer).returncode == 0 and set_up() == chosen
    assert answered("all\n", "--remove").returncode == 0 and set_up() == []


def test_an_answer_that_is_not_in_the_list_changes_nothing():
    done = answered("claude 7\n")
    assert done.returncode == 2 and b"'7' is not in the list" in done.stderr and set_up() == []


def test_an_agents_terminal_is_not_asked():
    assert answered("all\n", env={"CODEX_THREAD_ID": "1"}).returncode == 0 and set_up() == []


def test_one_clients_broken_settings_do_not_stop_the_others():
    (Path.home() / ".claude").mkdir()
    (Path.home() / ".claude/settings.json").write_text("{")
    done = answered("claude copilot\n")
    assert done.returncode == 1 and b"claude: " in done.stderr and set_up() == ["copilot"]


def test_flags_for_one_client_need_its_name():
    assert_one_line_error(offcut("setup", "--wrap"), 2, "need a client's name")
