"""Settings under the wrapper, the hooks and the proxy; and what set-up writes into them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.common import (
    PROJECT,
    REFERENCE,
    assert_bounded,
    assert_one_line_error,
    bash,
    numbers,
    offcut,
    real_tokens,
    setup,
    state,
    users_file,
)
from support.planted import MARKER, TOKEN
from support.wire import connected, proxied


def wrapped(text):
    """As Claude Code calls its wrapper."""
    framed = f"{{ 'eval' 'case a in b) ;; esac' || :; }} && eval '{text}' < /dev/null && pwd -P >| /dev/null"
    env = os.environ | {"AI_AGENT": "claude-code_agent", "SHELL": "/bin/bash"}
    return subprocess.run([Path.home() / ".local/share/offcut/claude/shell", framed], env=env, capture_output=True)


def hooked(client, text, command="make"):
    """What the model gets in place of `text`, if anything."""
    event = {
        "claude": {"tool_input": {"pattern": "."}, "tool_response": {"content": text}},
        "opencode": {"tool": "bash", "args": {"command": command}, "output": text, "metadata": {"exit": 0}},
        "gemini": {
            "tool_name": "run_shell_command",
            "tool_input": {"command": command},
            "tool_response": {"llmContent": f"Output: {text}"},
            "cwd": os.getcwd(),
            "transcript_path": f"{Path.home()}/.gemini/tmp/p/chats/a.jsonl",
        },
    }[client]
    done = bash(f"sh ~/.local/share/offcut/{client}*/hook", stdin=None, input=json.dumps(event).encode())
    if not (reply := json.loads(done.stdout or "null")) or client == "opencode":
        return reply and reply["output"]
    if client == "claude":
        return reply["hookSpecificOutput"]["updatedToolOutput"]["content"]
    path = reply["hookSpecificOutput"]["tailToolCallRequest"]["args"]["file_path"]
    return Path(path).read_text().removeprefix("Output: ")


def test_budgets_and_rules_apply_under_the_wrapper():
    setup("claude")
    users_file("max_tokens = 300\n[[rules]]\nmatch = 'seq 8*'\nmax_tokens = 900\nview = 'tail'")
    with users_file().open("a") as file:
        file.write("\n[[rules]]\nmatch = ['seq 7*', 'bash *']\nleave_alone = true")
    assert_bounded(wrapped("seq 900"), 300)
    assert_bounded(ruled := wrapped("seq 8000"), 900)
    assert real_tokens(ruled.stdout.decode()) > 600 and ruled.stdout.startswith(b"[... lines 1-")
    alone = wrapped("seq 70000; exit 3")
    assert (alone.stdout.decode(), alone.stderr, alone.returncode) == (numbers(70000), b"", 3)


def test_under_the_wrapper_a_fault_is_named_once_and_the_command_runs():
    setup("claude")
    path = users_file("max_token = 500\nmask_secrets = true")
    for command in (f"echo {TOKEN}; exit 3", f"offcut run -- echo {TOKEN}; exit 3"):
        done = wrapped(command)
        assert done.returncode == 3 and MARKER.fullmatch(done.stdout.decode().strip())
        assert done.stderr.decode().count(f"{path}: unknown key 'max_token'") == 1


def test_under_the_wrapper_a_file_stays_exact_and_what_the_model_gets_is_masked():
    assert "masked in what passes through Offcut" in setup("claude")
    done = wrapped(f"offcut run -- echo {TOKEN} > kept; offcut run --raw -- cat kept")
    assert Path("kept").read_text() == f"{TOKEN}\n" and MARKER.fullmatch(done.stdout.decode().strip())


def test_a_wrapped_call_is_counted_once():
    setup("claude")
    name = REFERENCE.findall(wrapped("seq 90000; exit 1").stderr.decode())[0]
    for command in (
        f"offcut read {name} --lines 7",
        "offcut run -- seq 9000",
        "ls",
        "offcut doctor",
        "offcut run -- seq 20000 | sort",
    ):
        wrapped(command)
    found = json.loads(offcut("stats", "--json").stdout)
    assert {each["name"]: each["calls"] for each in found["commands"]} == {"seq": 2, "ls": 1, "sort": 1}
    assert found["total"]["followedUp"] == 1


@pytest.mark.parametrize(
    ("command", "is_whole"),
    [
        ("cat a", True),
        ("cd . && nl -ba a | sed -n 1,900p", True),
        ("cat a | sort", False),
        ("seq 900 | tail -n 900", False),
    ],
)
def test_a_tighter_budget_leaves_plain_file_reads_at_the_clients_limit(command, is_whole):
    assert "Plain file reads" in setup("claude", "--max-tokens", 300)
    Path("a").write_text(numbers(900))
    assert (wrapped(command).stderr == b"") == is_whole
    Path("a").write_text(numbers(90000))
    assert REFERENCE.search(wrapped("cat a").stderr.decode())


@pytest.mark.parametrize("client", ["claude", "gemini", "opencode"])
def test_a_hook_masks_what_it_would_otherwise_leave(client):
    setup(client, "--mask-secrets")
    text = f"{numbers(3000)}use {TOKEN}"
    assert MARKER.sub(TOKEN, shown := hooked(client, text)) == text != shown and not hooked(client, numbers(3000))
    users_file("mask_secrets = true\nmax_tokens = 300")
    shown = hooked(client, f"error: {TOKEN}\n" * 900)
    assert REFERENCE.search(shown) and MARKER.search(shown) and TOKEN not in shown


@pytest.mark.parametrize("client", ["gemini", "opencode"])
def test_a_hook_follows_rules(client):
    setup(client, "--max-tokens", 300)
    with users_file().open("a") as file:
        file.write("\n[[rules]]\nmatch = 'seq *'\nleave_alone = true")
    assert real_tokens(hooked(client, numbers(900))) <= 300
    assert not hooked(client, numbers(900), "cat a") and not hooked(client, numbers(90000), "seq 90000")
    assert "set up, and working" in offcut("doctor").stdout.decode()


def test_the_proxy_follows_rules():
    users_file("max_tokens = 3000\n[[rules]]\nmatch = 'log *'\nmax_tokens = 200")
    with connected(proxied(sys.executable, str(PROJECT / "tests/support/sample_server.py"))) as proxy:
        assert 100 < real_tokens(proxy.text("log")) <= 200
    assert json.loads(offcut("stats", "--json").stdout)["commands"][0]["name"] == "log"


OWN_FILES = [
    None,
    "",
    "max_tokens = 900",
    "\ufeff# Mine.\r\nmax_tokens = 900\r\n",
    "[[rules]]\nmatch = 'cat *.log'\nmax_tokens = 100\n\n# The end.\n",
    "mask_secrets = true # Mine.\n",
]


@pytest.mark.parametrize("text", OWN_FILES)
def test_removing_gives_the_users_file_back(text):
    users_file(text)
    before = state(Path.home())
    setup("claude", "--max-tokens", 300, "--mask-secrets")
    written = state(Path.home())
    assert setup("claude", "--max-tokens", 300, "--mask-secrets").startswith("nothing to change")
    config = json.loads(offcut("config", "--json").stdout)
    assert config["settings"]["mask_secrets"]["value"] and config["rules"][-1]["max_tokens"] == "client"
    setup("claude", "--remove")
    assert state(Path.home()) == before != written


def test_what_set_ups_share_goes_with_the_last_and_masking_outlasts_a_repeat():
    setup("claude", "--max-tokens", 300, "--mask-secrets")
    setup("opencode", "--max-tokens", 300)
    setup("claude", "--remove")
    assert "mask_secrets = true" in users_file().read_text() and "[[rules]]" in users_file().read_text()
    setup("opencode")
    assert users_file().read_text().startswith("mask_secrets = true") and "[[rules]]" not in users_file().read_text()
    setup("opencode", "--remove")
    assert not users_file().exists()


def test_a_project_has_its_own_file_and_a_rule_that_the_user_has_added_to_stays():
    setup("claude", "--project", "--max-tokens", 300)
    edited = Path(".offcut.toml").read_text() + "view = 'head'\n"
    Path(".offcut.toml").write_text(edited)
    setup("claude", "--project", "--remove")
    assert Path(".offcut.toml").read_text() == edited and not users_file().exists()


def test_masking_that_came_with_a_colleagues_commit_stays():
    committed = "mask_secrets = true  # Written by `offcut setup`.\n"
    Path(".offcut.toml").write_text(committed)
    for flags in ([], ["--mask-secrets"], ["--remove"]):
        setup("opencode", "--project", *flags)
    assert Path(".offcut.toml").read_text() == committed


def test_a_broken_file_is_left_alone():
    path = users_file("mask_secrets = [")
    assert_one_line_error(offcut("setup", "claude", "--mask-secrets"), 1, str(path), "left alone")
    assert (
        "no rule for plain file reads" in setup("claude", "--max-tokens", 300)
        and path.read_text() == "mask_secrets = ["
    )
    users_file("mask_secrets = false # Mine.\n")
    setup("claude", "--mask-secrets")
    assert path.read_text() == "mask_secrets = true # Mine.\n"
