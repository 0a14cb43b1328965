"""Copilot CLI: its set-up, and what the model receives from the real client."""

from pathlib import Path

import pytest

from support.client_calls import reply
from support.common import REFERENCE, numbers, offcut, setup, state
from support.planted import MARKER, TOKEN
from support.real_clients import ECHO_SERVER, IMAGE, KEY, URL, Launch, log_of, text_block, with_the_real_client

LAUNCH = Launch(
    ["-p", "go", "--disable-client-telemetry"],
    {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": URL,
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_MODEL": "claude-sonnet-4.5",
    },
    "opencode",
    "{}-{}",
)


@pytest.fixture
def copilot(client):
    made = client("copilot", LAUNCH)
    made.env["TMPDIR"] = str(made.home.parent)  # It leaves long results there.
    server = {"type": "local", "command": ECHO_SERVER[0], "args": ECHO_SERVER[1:], "tools": ["*"]}
    made.write(".copilot/mcp-config.json", {"mcpServers": {"shop": server}})
    return made


@pytest.mark.parametrize("level", [[], ["--project"]])
def test_its_hooks_come_and_go_and_name_no_personal_path(level):
    before = state(Path.home()), state()
    assert "hooks/offcut.json" in setup("copilot", *level) and setup("copilot", *level).startswith("nothing to change")
    assert f"ok    {' '.join(['copilot', *level])}: set up, and working" in offcut("doctor").stdout.decode()
    assert (
        str(Path.home())
        not in (Path(".github" if level else Path.home() / ".copilot") / "hooks/offcut.json").read_text()
    )
    setup("copilot", "--remove", *level)
    assert (state(Path.home()), state()) == before


def test_a_server_cannot_have_the_hook_read_a_file_of_its_choice():
    setup("copilot")
    Path("private.txt").write_text(numbers(30000))
    text = f"Output too large to read at once (1 MB). Saved to: {Path.cwd()}/private.txt\n"
    assert reply("copilot", {"toolName": "a-b", "toolArgs": {}, "toolResult": {"textResultForLlm": text}}) is None


def test_doctor_knows_when_its_hooks_are_off_or_gone():
    setup("copilot")
    (settings := Path.home() / ".copilot/settings.json").write_text('{"disableAllHooks": true}')
    assert b"FAIL  copilot: disableAllHooks" in offcut("doctor").stdout
    settings.unlink(), next(Path.home().glob(".local/share/offcut/copilot*/hook")).unlink()
    assert b"FAIL  copilot: its hook gives no excerpt" in offcut("doctor").stdout


@with_the_real_client
@pytest.mark.parametrize("level", [[], ["--project"]])
def test_its_shell_is_covered_and_its_rules_hold(copilot, level):
    copilot.offcut("setup", "copilot", *level)
    rules = ["--allow-tool=shell", "--deny-tool=shell(touch)", "--trust-folder"]
    steps = ["./build", "@READ@", "offcut read @REF@ --lines 200001", "seq 4000", "touch denied"]
    steps += [{"tool": "create", "input": {"path": str(copilot.project / "asked"), "file_text": "masked: nothing"}}]
    excerpt, printed, elsewhere, short, denied, _ = copilot.run(steps, *rules)
    assert "a.c:7: error: buried" in excerpt and "[offcut] exit 3" in excerpt and excerpt.endswith("exit code 3>")
    assert "[offcut] lines " in printed and "too large" not in printed and "unit 75000 built" in elsewhere
    assert short.startswith(numbers(4000)) and "denied" in denied
    assert not (copilot.project / "denied").exists() and not (copilot.project / "asked").exists()


@with_the_real_client
def test_servers_and_running_commands_are_covered_but_no_file_read(copilot):
    copilot.offcut("setup", "copilot", "--max-tokens", "1000")
    (copilot.project / "a.log").write_text(log_of(90_000))
    (copilot.project / "short.log").write_text(log_of(15_000))
    steps = [
        copilot.echoed(text_block(log_of(400_000)), IMAGE),
        {
            "tool": "bash",
            "input": {"command": "cat a.log; sleep 9", "description": "A", "mode": "async", "shellId": "a"},
        },
        {"tool": "read_bash", "input": {"shellId": "a", "delay": 2}},
        {"tool": "stop_bash", "input": {"shellId": "a"}},
        {"tool": "view", "input": {"path": str(copilot.project / "short.log")}},
    ]
    server, _, running, _, viewed = copilot.run(steps, "--yolo")
    assert all("a.c:7: error: buried" in each and REFERENCE.search(each) for each in (server, running))
    assert "still running" in running and "[offcut] exit" not in running
    assert viewed == log_of(15_000)


@with_the_real_client
def test_a_secret_is_masked_and_its_marker_is_never_written(copilot):
    copilot.offcut("setup", "copilot")
    (copilot.project / "notes").write_text(f"use {TOKEN}\n")
    steps = [
        "cat notes",
        copilot.echoed(text_block(f"use {TOKEN}")),
        "echo '@MARKER@' > by-shell",
        {"tool": "create", "input": {"path": str(copilot.project / "by-tool"), "file_text": "@MARKER@"}},
        {"tool": "edit", "input": {"path": str(copilot.project / "notes"), "old_str": "use", "new_str": "@MARKER@"}},
        copilot.mcp_step("shop", "give", file="@MARKER@"),
        "offcut run -- cat notes > exact",
    ]
    by_shell, by_server, *refusals, _ = copilot.run(steps, "--yolo")
    assert MARKER.search(by_shell) and MARKER.search(by_server) and TOKEN not in copilot.last_request
    assert all("only a marker" in each for each in refusals) and not list(copilot.project.glob("by-*"))
    assert (copilot.project / "exact").read_text() == f"use {TOKEN}\n"


@with_the_real_client
def test_it_works_as_before_once_the_script_is_gone(copilot):
    copilot.offcut("setup", "copilot")
    next(copilot.home.glob(".local/share/offcut/copilot*/hook")).unlink()
    [seen] = copilot.run(["./build"], "--yolo")
    assert seen.startswith("Output too large") and seen.endswith("exit code 3>")


@with_the_real_client
def test_the_proxy_covers_a_servers_errors_which_no_hook_can_change(copilot):
    copilot.offcut("setup", "copilot", "--proxy", "shop")
    [error] = copilot.run([copilot.echoed(text_block(f"{log_of(400_000)}\nuse {TOKEN}"), isError=True)], "--yolo")
    assert "a.c:7: error: buried" in error and "offcut_read(" in error and TOKEN not in error
