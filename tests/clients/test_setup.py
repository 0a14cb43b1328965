import json
import os
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut.host._clients import json_text
from support import OFFCUT, assert_one_line_error, offcut

SETTINGS = {"claude": ".claude/settings.json", "codex": ".codex/config.toml", "gemini": ".gemini/settings.json"}
JSON = '{\n\t// mine\n\t"theme": "d\\"ark//",\n\t"env": {"A": "1"}, /* too */\n\t"mcpServers": {}\n}'
TOML = '# mine\nmodel = "m"  # too\n\n[mcp_servers.other]\ncommand = "x"\n\n[tui]\ntheme = "dark"\n'
FORMS = {"plain": lambda text: text, "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n")}


def setup(*args, **options):
    done = offcut("setup", *args, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def files():
    return {path: path.read_bytes() for root in (Path.home(), Path.cwd()) for path in root.rglob("*") if path.is_file()}


def write(name, text):
    path = Path.home() / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("form", [None, *FORMS])
@pytest.mark.parametrize("level", [[], ["--project"]])
@pytest.mark.parametrize("client", [["claude"], ["codex", "--wrap"], ["gemini"]], ids=" ".join)
def test_twice_is_once_and_remove_undoes_it(client, level, form):
    if form:
        for name, text in [
            (SETTINGS[client[0]], TOML if "codex" in client else JSON),
            (".codex/AGENTS.md", "Be\nkind"),
        ]:
            write(name, FORMS[form](text))
    before = files()
    assert "would create" in setup(*client, *level, "--dry-run") and files() == before
    report, once = setup(*client, *level), files()
    assert all(str(path) in report for path in once if once[path] != before.get(path))
    assert all(b"mine" in once[path] for path in before if b"mine" in before[path])
    assert setup(*client, *level).startswith("nothing to change") and files() == once
    assert f"ok    {' '.join([client[0], *level])}: set up, and working" in offcut("doctor").stdout.decode()
    setup(client[0], *level, "--remove")
    assert files() == before


@pytest.mark.parametrize("client", [["claude"], ["codex", "--wrap"], ["gemini"]], ids=" ".join)
def test_files_that_people_commit_hold_no_personal_path(client):
    setup(*client, "--project")
    for path in Path.cwd().rglob("*.*"):
        if path.is_file() and path.name != "settings.local.json":
            assert not any(personal in path.read_text() for personal in (str(Path.home().parent), OFFCUT))


def test_the_store_in_force_is_registered_and_no_rule_is_installed():
    assert "do not match `offcut run -- COMMAND`" in setup("codex") and "bash only" in setup("codex", "--wrap")
    setup("gemini")
    codex = tomllib.loads((Path.home() / SETTINGS["codex"]).read_text())
    gemini = json.loads((Path.home() / SETTINGS["gemini"]).read_text())
    wanted = {"command": OFFCUT, "args": ["mcp"], "env": {"OFFCUT_HOME": os.environ["OFFCUT_HOME"]}}
    assert codex["mcp_servers"] == gemini["mcpServers"] == {"offcut": wanted}
    assert set(codex) == {"mcp_servers", "shell_environment_policy"} and set(gemini) == {"mcpServers"}


def test_guidance_comes_from_the_catalog(example_site):
    setup("gemini", "--max-tokens", 700, env={"PYTHONPATH": str(example_site)})
    text = (Path.home() / ".gemini/GEMINI.md").read_text()
    assert "`notes-search`: Search the Markdown" in text and "offcut run --max-tokens 700 --" in text


@pytest.mark.parametrize(
    "text",
    [
        'shell_environment_policy = { inherit = "all" }\n',
        '[shell_environment_policy]\nset = { PATH = "/mine", A = "1" }\n\n[tui]\nx = 1\n',
        'shell_environment_policy.set.A = "1"\nmcp_servers.other.command = "x"\nmodel = "m"\n',
        '[mcp_servers.a]\ncommand = "a"\n\n[tui]\nx = 1\n\n[mcp_servers.b]\ncommand = "b"\n',
    ],
)
def test_codex_settings_survive_in_any_spelling(text):
    config = write(SETTINGS["codex"], text)
    setup("codex", "--wrap")
    changed = tomllib.loads(config.read_text())
    assert {"PATH", "BASH_ENV"} <= set(changed["shell_environment_policy"]["set"])
    assert changed["mcp_servers"]["offcut"]["args"] == ["mcp"] and set(changed) >= set(tomllib.loads(text))
    setup("codex", "--remove")
    assert tomllib.loads(config.read_text()) == tomllib.loads(text)


@pytest.mark.parametrize(
    ("client", "text", "words"),
    [
        ("claude", '{\n"env": {,}}', "line 2"),
        ("claude", "[]", "not a JSON object"),
        ("claude", '{"env": 3}', "not an object"),
        ("claude", '{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/audit"}}', "already '/audit'"),
        ("codex", "model = ", "line 1"),
        ("codex", "mcp_servers = 3", "not a table"),
        ("gemini", '{"mcpServers": {"offcut": {"command": "other"}}}', "not ours"),
        ("gemini", '{"mcpServers": {"offcut": 3}}', "not ours"),
    ],
)
def test_a_file_that_is_broken_or_taken_is_left_alone(client, text, words):
    path = write(SETTINGS[client], text)
    assert_one_line_error(offcut("setup", client), 1, str(path), "left alone", words)
    assert files() == {path: text.encode()}


def test_a_linked_private_file_stays_linked_and_private():
    real = write("dotfiles.json", "{}")
    real.chmod(0o600)
    (Path.home() / ".claude").mkdir()
    (Path.home() / SETTINGS["claude"]).symlink_to(real)
    setup("claude")
    assert "SHELL_PREFIX" in real.read_text() and real.stat().st_mode & 0o777 == 0o600


def test_doctor_notices_a_wrapper_that_no_longer_works():
    setup("claude")
    shell = Path.home() / ".local/share/offcut/claude/shell"
    shell.write_text(shell.read_text().replace("python=", "python=/gone"))
    for cause in (b"cannot start Offcut", b"does not run commands"):
        done = offcut("doctor")
        assert done.returncode == 1 and cause in done.stdout and b"run `offcut setup claude`" in done.stdout
        shell.unlink(missing_ok=True)


values = st.recursive(st.none() | st.text('"\\/*{},a'), lambda inner: st.dictionaries(st.text('a/"}'), inner))


@given(
    st.dictionaries(st.sampled_from(["a", "env"]), st.dictionaries(st.text("ab,"), values)), st.sampled_from([None, 1])
)
def test_a_json_edit_changes_one_member_and_can_be_undone(document, indent):
    text = json.dumps(document, indent=indent)
    changed = json_text.with_member(text, "env", "ours", 'it\'s "x"')
    assert json.loads(changed) == document | {"env": document.get("env", {}) | {"ours": 'it\'s "x"'}}
    assert json_text.without_member(changed, "env", "ours") == text
    resaved = json.dumps(json.loads(changed), indent=2, sort_keys=True)
    assert json_text.parse(json_text.without_member(resaved, "env", "ours")).get("env", {}) == document.get("env", {})
