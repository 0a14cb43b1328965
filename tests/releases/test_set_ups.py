"""The set-ups that releases installed, once today's code has taken their place."""

import os
from pathlib import Path

import pytest

from support.client_calls import FRAME, call, from_gemini, reply
from support.common import REFERENCE, assert_bounded, bash, numbers, offcut, raw, reference, setup
from support.releases import FIRST, SECOND, install_set_up

CLIENTS = ["claude", "codex", "gemini", "opencode"]
LONG = numbers(90000)


@pytest.fixture
def install(tmp_path_factory):
    return lambda release, client: install_set_up(release, client, tmp_path_factory.mktemp("set-ups"))


def through_the_wrapper(client, text):
    scripts = Path.home() / ".local/share/offcut"
    if client == "claude":
        return call(scripts / "claude/shell", text)
    return bash(text, env=os.environ | {"BASH_ENV": str(scripts / "codex/bash-env"), "SHLVL": "1"})


def files_at_home():
    return [path for path in Path.home().rglob("*") if path.is_file()]


@pytest.mark.parametrize(("client", "tokens"), [("claude", 300), ("codex", 10_000)])
def test_a_wrapper_goes_on_shortening(install, client, tokens):
    install(SECOND, client)
    assert through_the_wrapper(client, "seq 9").stdout.decode() == numbers(9)
    done = through_the_wrapper(client, "seq 90000; exit 3")
    assert done.returncode == 3 and raw(reference(done)).decode() == LONG
    assert_bounded(done, tokens)


@pytest.mark.parametrize("client", ["claude", "gemini", "opencode"])
def test_a_hook_goes_on_shortening(install, client):
    install(SECOND, client)
    if client == "claude":
        response = {"mode": "content", "content": LONG}
        shown = reply(client, {"tool_name": "Grep", "tool_input": {"pattern": "."}, "tool_response": response})
    elif client == "gemini":
        shown = from_gemini(FRAME.format(LONG))
    else:
        Path("whole").write_text(LONG)
        output = f"...output truncated...\n\nFull output saved to: whole\n\n{numbers(90000, 88001)}"
        metadata = {"exit": 0, "truncated": True, "outputPath": "whole"}
        shown = reply(client, {"tool": "bash", "args": {"command": "make"}, "output": output, "metadata": metadata})
    assert len(str(shown)) < len(LONG) / 10 and raw(REFERENCE.findall(str(shown))[-1]).split() == LONG.encode().split()


@pytest.mark.parametrize("again", [False, True], ids=["as it was", "set up again"])
@pytest.mark.parametrize("client", CLIENTS)
def test_remove_takes_out_all_that_was_written(install, client, again):
    install(SECOND, client)
    if again:
        setup(client, *(["--wrap"] if client == "codex" else []))
        assert f"ok    {client}: set up, and working" in offcut("doctor").stdout.decode()
    setup(client, "--remove")
    assert files_at_home() == []


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_wrapper_of_0_1_0_runs_its_command_plainly_and_doctor_says_to_set_up_again(install, client):
    install(FIRST, client)
    done = through_the_wrapper(client, "echo once >> ran; seq 90000; exit 3")
    assert (done.stdout.decode(), done.stderr or b"", done.returncode) == (LONG, b"", 3)
    assert Path("ran").read_text() == "once\n"
    report = offcut("doctor")
    assert report.returncode == 1 and f"offcut setup {client}" in report.stdout.decode()
    setup(client, *(["--wrap"] if client == "codex" else []))
    assert raw(reference(through_the_wrapper(client, "seq 90000"))).decode() == LONG
