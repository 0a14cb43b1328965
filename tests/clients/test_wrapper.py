"""The installed shell wrapper, called the way Claude Code calls it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.client_calls import TOOL_CALL, as_tool_call, call
from support.common import (
    REFERENCE,
    assert_bounded,
    assert_ends,
    bash,
    needs,
    numbers,
    offcut,
    pid_in,
    raw,
    reference,
    started,
)
from support.like_macos import make_environment


def install(*flags):
    assert offcut("setup", "claude", *flags).returncode == 0
    return Path.home() / ".local/share/offcut/claude/shell"


@pytest.mark.parametrize(
    ("size", "code", "whole"), [(30000, 0, True), (30001, 0, False), (11000, 1, True), (11001, 1, False)]
)
def test_it_steps_in_only_where_the_client_would_cut(size, code, whole):
    done = call(install(), f"seq 9000 | head -c {size}; exit {code}")
    assert done.returncode == code and (done.stdout.decode() == numbers(9000)[:size]) == whole
    assert whole or (len(done.stdout) <= 10_000 and raw(reference(done)).decode() == numbers(9000)[:size])


def test_output_that_the_client_would_pass_gains_only_a_status_line_for_its_prompt():
    text = as_tool_call("seq 5000; printf 'go? '; read -r _")
    options = {"env": os.environ | TOOL_CALL, "stdin": subprocess.PIPE, "bufsize": 0}
    with started(text, program=install(), **options) as shell:
        [name] = REFERENCE.findall(shell.stderr.readline().decode())
        assert shell.communicate(b"\n") == (f"{numbers(5000)}go? ".encode(), b"")
    assert raw(name).decode() == f"{numbers(5000)}go? " and b"exit 0" in offcut("list").stdout


def test_a_tighter_budget_holds_and_a_page_is_never_cut_again():
    shell = install("--max-tokens", 300)
    done = call(shell, "seq 2000")
    assert_bounded(done, 300)
    page = call(shell, f"offcut read {reference(done)}")
    assert_bounded(page, 300)
    assert b"omitted" not in page.stdout and reference(page) == reference(done)


def test_an_inner_offcut_gives_a_pipe_or_a_file_exact_bytes():
    done = call(install(), "offcut run -- seq 90000 | wc -l; offcut run -- seq 90000 > file")
    assert done.stdout.strip() == b"90000" and Path("file").read_text() == numbers(90000)


def test_hooks_and_servers_pass_through():
    shell = install()
    assert call(shell, "seq 90000", {"AI_AGENT": "claude-code_harness"}).stdout.decode() == numbers(90000)
    with started("echo $$", program=shell, env=os.environ | TOOL_CALL) as unsure:
        assert int(unsure.stdout.read()) == unsure.pid


def test_the_command_gets_its_environment_and_python_does_not():
    env = TOOL_CALL | {"PYTHONHOME": "/nowhere", "PYTHONPATH": ".", "BASH_FUNC_read%%": "() { echo exported; }"}
    Path("site.py").write_text("raise SystemExit")
    done = call(install(), "seq 90000; read; cat; echo $PYTHONHOME $PYTHONPATH; ls /dev/fd/217", env, b"stdin\n")
    assert b"exported\nstdin\n/nowhere .\nls: " in done.stdout and b"[offcut] exit 2" in done.stdout


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        ("python=", "python=/uninstalled"),
        ("python=.*", "python=/bin/false"),
        ("python=.*", "python=/bin/true"),
        (r"_clients\.wrapped", "_clients.renamed"),
        (r"main\(", "main(1, "),
        ("import sys", "import sys; sys.modules.update(shlex=None)"),
    ],
)
def test_with_offcut_broken_the_command_still_runs_once(pattern, replacement):
    shell = install()
    shell.write_text(re.sub(pattern, replacement, shell.read_text()))
    done = call(shell, "cat >> count; seq 90000; exit 3", stdin=b"ran\n")
    assert (done.returncode, Path("count").read_text()) == (3, "ran\n") and numbers(90000).encode() in done.stdout


def test_a_background_job_lives_on():
    os.mkfifo("go")
    assert call(install(), "(read -r _ < go; seq 90000; echo $$ > survived) & echo started").returncode == 0
    Path("go").write_text("\n")
    assert pid_in("survived")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_and_its_output_still_arrives(send, number):
    text = as_tool_call("seq 9000; echo $$ > child; exec sleep 60")
    with started(text, program=install(), env=os.environ | TOOL_CALL, start_new_session=True) as shell:
        child = pid_in("child")
        send(shell.pid, number)
        stdout, stderr = shell.communicate(timeout=30)
    assert shell.returncode == -number and stdout.endswith(b"9000\n") and stderr.startswith(b"[offcut] killed by")
    assert_ends(child)


@pytest.mark.parametrize(
    ("settings", "env", "limit"),
    [
        ({"bashOutputMaxChars": 60000}, {"BASH_MAX_OUTPUT_LENGTH": "5000"}, 60000),
        ({"bashOutputMaxChars": 10}, {}, 4000),
        ({"bashOutputMaxChars": 10**9}, {}, 128000),
        ({"bashOutputMaxChars": "8000"}, {"BASH_MAX_OUTPUT_LENGTH": "lots"}, 30000),
        ({}, {"BASH_MAX_OUTPUT_LENGTH": "2000"}, 2000),
        ({}, {"BASH_MAX_OUTPUT_LENGTH": "60000", "AI_AGENT": "claude-code_2-1-358_agent"}, 30000),
        ({}, {"BASH_MAX_OUTPUT_LENGTH": "60000", "AI_AGENT": "claude-code_2-0-1_agent"}, 60000),
    ],
)
def test_it_follows_the_limit_that_is_configured_now(settings, env, limit):
    shell = install()
    os.makedirs(".claude"), os.makedirs("below")
    Path(".claude/settings.json").write_text(json.dumps(settings))
    os.chdir("below")
    for code, most in ((0, limit), (1, min(limit, 11000))):
        whole, cut = (call(shell, f"seq 90000 | head -c {n}; exit {code}", TOOL_CALL | env) for n in (most, most + 1))
        assert whole.stdout.decode() == numbers(90000)[:most]
        assert b"[offcut]" in cut.stdout and len(cut.stdout) <= most


def test_a_failure_is_measured_in_characters_as_the_client_does():
    assert call(install(), "yes ééééééééé | head -1000; false").stdout.decode() == "ééééééééé\n" * 1000


@pytest.mark.parametrize("script", ["seq 90000", "seq 45000; sleep 2.2; seq 45001 90000", "seq 6000000"])
def test_without_a_store_a_success_goes_whole_to_the_client_that_keeps_it(script):
    shell, env = install(), TOOL_CALL | {"OFFCUT_HOME": "/dev/null/none"}
    assert call(shell, script, env).stdout == bash(script.replace("sleep", ":")).stdout
    failed = call(shell, "seq 90000; exit 3", env)
    assert failed.returncode == 3 and b"not stored" in failed.stdout and len(failed.stdout) <= 10_000


@needs("bwrap")
def test_a_store_that_fills_up_midway_loses_nothing_of_a_success():
    os.mkdir("small")
    confined = ["bwrap", "--dev-bind", "/", "/", "--size", "300000", "--tmpfs", os.path.abspath("small"), install()]
    env = os.environ | TOOL_CALL | {"OFFCUT_HOME": "small"}
    done = subprocess.run([*confined, as_tool_call("seq 400000")], env=env, capture_output=True)
    assert (done.stdout.decode(), done.stderr) == (numbers(400000), b"")


def test_an_interpreter_that_has_lost_its_library_does_not_stop_the_command():
    Path("python").write_text(f'#!/bin/sh\n[ "$1" = -V ] && exec {sys.executable} -V\nexit 1\n')
    Path("python").chmod(0o755)
    shell = install()
    broken = re.sub("python=.*", f"python={Path.cwd()}/python", shell.read_text()).replace("/encodings", "/gone")
    shell.write_text(broken)
    assert call(shell, "seq 90000").stdout.decode() == numbers(90000)


def test_an_interpreter_that_is_replaced_or_loses_a_shared_library_does_not_stop_the_command(tmp_path):
    make_environment(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    python.unlink()
    shutil.copy(sys.executable, python)
    subprocess.run([python.with_name("offcut"), "setup", "claude"], check=True, capture_output=True)
    shell = Path.home() / ".local/share/offcut/claude/shell"
    assert b"[offcut]" in call(shell, "seq 90000").stdout
    shutil.copyfile(shutil.which("false"), python)
    assert call(shell, "seq 90000").stdout.decode() == numbers(90000)
    os.utime(python, (0, 0))
    shell.write_text(shell.read_text().replace(".so", ".gone.so"))
    assert call(shell, "seq 90000").stdout.decode() == numbers(90000)


def test_a_home_folder_with_an_awkward_name_stays_text(tmp_path):
    home = tmp_path / 'it\'s $(touch pwned) "here"'
    home.mkdir()
    assert offcut("setup", "codex", "--wrap", env={"HOME": str(home)}).returncode == 0
    env = os.environ | {"HOME": str(home), "BASH_ENV": "$HOME/.local/share/offcut/codex/bash-env", "SHLVL": "1"}
    assert b"[offcut] exit 0" in bash("seq 90000", env=env).stderr and not Path("pwned").exists()
