import json
import os
import subprocess
import tomllib
from pathlib import Path

import anyio
import pytest
import tomlkit
from mcp import Client, StdioServerParameters

from offcut.host._setup.parts import SetupOptions
from offcut.host._setup.proxies import RegisteredServers, ServerDialect, ServerEntry, ServerList
from support.common import OFFCUT, assert_one_line_error, offcut, setup, started
from support.sample_server import BUILD
from support.wire import SAMPLE, connected, serving_http

URL = "http://127.0.0.1:1/made-up/mcp?key=made-up"
HEADERS = {"Authorization": "Bearer made-up", "X-Team": "${TEAM}"}
PROGRAM = {"command": SAMPLE[0], "args": SAMPLE[1:]}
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
    path = register(client, {"type": "local", "command": SAMPLE} if client == "opencode" else PROGRAM, level)
    before = path.read_text()
    assert "would change" in setup(client, "--proxy", "it", "--dry-run", *level) and path.read_text() == before
    assert str(path) in setup(client, "--proxy", "it", *level)
    assert setup(client, "--proxy", "it", *level).startswith("nothing to change")
    words = words_of(entry_in(client, path))
    assert words[3] == ("offcut" if level else OFFCUT)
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
def test_a_url_becomes_a_program_whose_arguments_hold_neither_it_nor_a_header(client, entry):
    path = register(client, entry)
    report = setup(client, "--proxy", "it")
    assert "OAuth" in report and ("Add offcut_read" in report) == ("enabled_tools" in entry)
    wrapped = entry_in(client, path)
    env = wrapped.get("env") or wrapped.get("environment", {})
    given = [word.split("=")[1:] for word in words_of(wrapped) if word.startswith("--header=")]
    assert {name: env[variable] for name, variable in given} == (HEADERS if len(entry) > 1 else {})
    assert env["OFFCUT_URL"] == URL and "made-up" not in str(words_of(wrapped))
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


def test_a_client_that_keeps_its_variables_is_told_to_pass_those_for_the_network():
    path = register("codex", original := {"url": URL, "required": True})

    def change(how):
        dialect = ServerDialect(headers="http_headers", passed_variables="env_vars")
        servers = RegisteredServers([ServerList(path, ("mcp_servers",), dialect)])
        how(servers.entries[-1])
        for edit in servers.edits(""):
            path.write_text(edit.after)
        return entry_in("codex", path)

    def wrap(entry):
        entry.wrap(SetupOptions(), "bridge.py")

    names = change(wrap)["env_vars"]
    assert {"HTTPS_PROXY", "https_proxy", "NO_PROXY", "SSL_CERT_DIR"} <= set(names)
    path.write_text(path.read_text().replace("env_vars = [", 'env_vars = ["OFFCUT_HOME", {name = "A"}, '))
    path.write_text(path.read_text().replace("OFFCUT_URL = ", 'OWN = "1"\nOFFCUT_URL = '))
    again = change(wrap)
    assert again["env_vars"] == ["OFFCUT_HOME", {"name": "A"}, *names] and again["env"]["OWN"] == "1"
    assert change(ServerEntry.unwrap) == original  # Codex does not start if a URL has `env` or `env_vars`.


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
    assert OFFCUT in entry_in("codex", path)["args"]


def test_several_servers_are_wrapped_at_once():
    path = register("claude", {"type": "streamable-http", "url": URL}, ["--project"])
    report = setup("claude", "--project", "--proxy", "it", "--proxy", "other")
    assert path.read_text().count('"proxy"') == 2 and "lacks offcut" in report


@pytest.mark.parametrize("fault", ["gone", "broken"])
@pytest.mark.parametrize("is_remote", [False, True])
def test_the_server_still_starts_once_offcut_is_uninstalled(fault, is_remote):
    if fault == "broken":  # As pip leaves it when its Python has gone.
        Path("offcut").write_text("#!/gone/python\n")
        Path("offcut").chmod(0o755)
    with serving_http() as (_, url):
        path = register("claude", {"type": "http", "url": url, "headers": {"X-Key": "k"}} if is_remote else PROGRAM)
        setup("claude", "--proxy", "it")
        path.write_text(path.read_text().replace(OFFCUT, os.path.abspath("offcut")))
        entry = entry_in("claude", path)
        for mode in ("auto", "legacy"):
            assert anyio.run(log_of, entry, mode) == BUILD


@pytest.mark.parametrize("form", ["http://made:up@{}", "http://{}/"])
def test_the_bridge_takes_a_login_and_follows_a_redirect(form):
    with serving_http() as (_, url):
        path = register("claude", {"type": "http", "url": form.format(url.removeprefix("http://"))})
        setup("claude", "--proxy", "it")
        path.write_text(path.read_text().replace(OFFCUT, os.path.abspath("gone")))
        assert anyio.run(log_of, entry_in("claude", path), "auto") == BUILD


async def log_of(entry, mode):
    command = StdioServerParameters(command=entry["command"], args=entry["args"], env=os.environ | entry.get("env", {}))
    async with Client(command, mode=mode) as client:
        return (await client.call_tool("log", {})).content[0].text


def test_a_url_that_fails_is_not_repeated_to_the_model_or_the_log():
    path = register("claude", {"type": "http", "url": URL})
    setup("claude", "--proxy", "it")
    entry = entry_in("claude", path)
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    with started(
        *entry["args"], program=entry["command"], env=os.environ | entry["env"], stdin=subprocess.PIPE
    ) as proxy:
        proxy.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": greeting}).encode())
        proxy.stdin.write(b"\n")
        proxy.stdin.flush()
        answer = proxy.stdout.readline()
        assert b'"error"' in answer and b"made-up" not in answer + b"".join(proxy.communicate())


def test_an_entry_with_its_url_among_the_arguments_is_updated():
    path = register("claude", {"type": "stdio", "command": OFFCUT, "args": ["proxy", "--name=it", f"--url={URL}"]})
    assert b"offcut setup claude --proxy it" in offcut("doctor").stdout
    setup("claude", "--proxy", "it")
    assert "made-up" not in str(words_of(entry_in("claude", path)))
    setup("claude", "--remove")
    assert entry_in("claude", path) == {"type": "http", "url": URL}
