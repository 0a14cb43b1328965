import json
import os
import sys
import tomllib
from pathlib import Path

import pytest
import tomlkit
from wire import connected

from support import OFFCUT, PROJECT, assert_one_line_error, offcut, setup

URL = "http://127.0.0.1:1/mcp"
HEADERS = {"Authorization": "Bearer made-up", "X-Team": "${TEAM}"}
SERVER = [sys.executable, str(PROJECT / "tests/sample_server.py")]
PROGRAM = {"command": SERVER[0], "args": SERVER[1:]}
PLACES = {
    "claude": (".claude.json", ".mcp.json", "mcpServers"),
    "codex": (".codex/config.toml", ".codex/config.toml", "mcp_servers"),
    "gemini": (".gemini/settings.json", ".gemini/settings.json", "mcpServers"),
    "opencode": (".config/opencode/opencode.json", "opencode.jsonc", "mcp"),
}


def register(client, entry, level=()):
    users, projects, key = PLACES[client]
    path = Path.cwd() / projects if level else Path.home() / users
    path.parent.mkdir(parents=True, exist_ok=True)
    document = {key: {"other": {"command": "x"}, "it": entry}}
    path.write_text(tomlkit.dumps(document) if client == "codex" else json.dumps(document, indent=2))
    return path


def entry_in(client, path):
    return (tomllib if client == "codex" else json).loads(path.read_text())[PLACES[client][2]]["it"]


def words_of(entry):
    return [entry["command"], *entry["args"]] if "args" in entry else entry["command"]


@pytest.mark.parametrize("level", [[], ["--project"]])
@pytest.mark.parametrize("client", PLACES)
def test_the_entry_that_it_writes_serves_and_remove_undoes_it(client, level):
    path = register(client, {"type": "local", "command": SERVER} if client == "opencode" else PROGRAM, level)
    before = path.read_text()
    assert "would change" in setup(client, "--proxy", "it", "--dry-run", *level) and path.read_text() == before
    assert str(path) in setup(client, "--proxy", "it", *level)
    assert setup(client, "--proxy", "it", *level).startswith("nothing to change")
    words = words_of(entry_in(client, path))
    assert words[0] == ("offcut" if level else OFFCUT)
    with connected(words) as wire:
        assert "offcut_read(" in wire.text("log")
    setup(client, "--proxy", "it", "--remove", *level)
    assert path.read_text() == before and not (Path.home() / ".local").exists()


@pytest.mark.parametrize(
    ("client", "entry"),
    [
        ("claude", {"type": "http", "url": URL, "headers": HEADERS}),
        ("codex", {"url": URL, "enabled_tools": ["a"], "http_headers": HEADERS}),
        ("gemini", {"httpUrl": URL, "headers": HEADERS, "trust": True}),
        ("gemini", {"httpUrl": URL}),
        ("opencode", {"type": "remote", "url": URL, "headers": HEADERS, "oauth": False}),
    ],
)
def test_a_url_becomes_a_program_whose_arguments_hold_no_header(client, entry):
    path = register(client, entry)
    report = setup(client, "--proxy", "it")
    assert "OAuth" in report and ("Add offcut_read" in report) == ("enabled_tools" in entry)
    wrapped = entry_in(client, path)
    env = wrapped.get("env") or wrapped.get("environment", {})
    given = [word.split("=")[1:] for word in words_of(wrapped) if word.startswith("--header=")]
    assert {name: env[variable] for name, variable in given} == (HEADERS if len(entry) > 1 else {})
    assert f"--url={URL}" in words_of(wrapped) and "made-up" not in str(words_of(wrapped))
    assert not {"url", "httpUrl"} & wrapped.keys() and setup(client, "--proxy", "it").startswith("nothing to change")
    setup(client, "--remove")
    assert entry_in(client, path) == entry


@pytest.mark.parametrize(
    ("client", "entry", "words"),
    [
        ("claude", {"type": "sse", "url": URL}, "neither a program nor Streamable HTTP"),
        ("gemini", {"url": URL}, 'give its entry "type": "http"'),
        ("codex", {"url": URL, "bearer_token_env_var": "KEY"}, "bearer_token_env_var"),
        ("claude", {"command": "offcut", "args": ["mcp"]}, "Offcut already"),
        ("claude", {"command": "x", "args": "y"}, "not a list"),
        ("claude", 3, "not an object"),
    ],
)
def test_a_server_that_it_cannot_stand_before_is_left_alone(client, entry, words):
    before = (path := register(client, entry)).read_text()
    assert_one_line_error(offcut("setup", client, "--proxy", "it"), 1, "left alone", words)
    assert path.read_text() == before


def test_an_unknown_name_is_refused_with_those_that_there_are():
    register("claude", PROGRAM)
    assert_one_line_error(offcut("setup", "claude", "--proxy", "typo"), 2, "it, other", "add --project")


def test_claude_codes_local_scope_is_wrapped_in_its_folder_and_removed_from_anywhere():
    projects = {folder: {"mcpServers": {"it": PROGRAM}} for folder in (os.getcwd(), "/another")}
    path = Path.home() / ".claude.json"
    path.write_text(before := json.dumps({"projects": projects}, indent=2))
    setup("claude", "--proxy", "it")
    assert path.read_text().count('"proxy"') == 1
    assert offcut("setup", "claude", "--remove", cwd=Path.home()).returncode == 0 and path.read_text() == before


def test_doctor_names_a_proxy_whose_program_has_gone():
    path = register("codex", PROGRAM)
    setup("codex", "--proxy", "it")
    assert b"ok    codex --proxy it: set up" in offcut("doctor").stdout
    path.write_text(path.read_text().replace(OFFCUT, "/moved/offcut"))
    assert b"FAIL  codex --proxy it: /moved/offcut is not there" in offcut("doctor").stdout
    setup("codex", "--proxy", "it")
    assert entry_in("codex", path)["command"] == OFFCUT


def test_several_servers_are_wrapped_at_once_and_a_key_in_a_url_is_warned_of():
    path = register("claude", {"type": "streamable-http", "url": f"{URL}?key=made-up"}, ["--project"])
    report = setup("claude", "--project", "--proxy", "it", "--proxy", "other")
    assert path.read_text().count('"proxy"') == 2 and "can see it's URL" in report and "needs offcut" in report
