import json
import os
import re
import shutil
import tomllib
from pathlib import Path

import pytest

from support.common import OFFCUT, assert_one_line_error, needs, offcut, real_tokens, setup, state

SETTINGS = {"claude": ".claude/settings.json", "codex": ".codex/config.toml", "gemini": ".gemini/settings.json"}
JSON = '{\n\t// mine\n\t"theme": "d\\"ark//",\n\t"env": {"A": "1"}, /* too */\n\t"mcpServers": {}\n}'
TOML = '# mine\nmodel = "m"  # too\n\n[mcp_servers.other]\ncommand = "x"\n\n[tui]\ntheme = "dark"\n'
FORMS = {"plain": lambda text: text, "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n")}


def files():
    return {path: path.read_bytes() for root in (Path.home(), Path.cwd()) for path in root.rglob("*") if path.is_file()}


def write(name, text):
    path = Path.home() / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def trust_project():
    path = Path.home() / SETTINGS["codex"]
    trust = f'\n[projects."{Path.cwd()}"]\ntrust_level = "trusted"\n'
    write(SETTINGS["codex"], (path.read_bytes().decode() if path.exists() else "") + trust)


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
    if level and "codex" in client:
        trust_project()
    before = files()
    assert "would create" in setup(*client, *level, "--dry-run") and files() == before
    report, once = setup(*client, *level), files()
    assert all(str(path) in report for path in once if once[path] != before.get(path))
    assert all(b"mine" in once[path] for path in before if b"mine" in before[path])
    assert setup(*client, *level).startswith("nothing to change") and files() == once
    assert f"ok    {' '.join([client[0], *level])}: set up, and working" in offcut("doctor").stdout.decode()
    setup(client[0], *level, "--remove")
    assert files() == before


@pytest.mark.parametrize("client", [["claude"], ["codex", "--wrap"], ["gemini"], ["opencode"]], ids=" ".join)
def test_files_that_people_commit_hold_no_personal_path(client):
    setup(*client, "--project")
    for path in Path.cwd().rglob("*.*"):
        if path.is_file() and path.name != "settings.local.json":
            assert not any(personal in path.read_text() for personal in (str(Path.home().parent), OFFCUT))


def test_the_store_in_force_is_registered_and_no_rule_is_installed():
    assert "Never allow `offcut run` by rule" in setup("codex") and "gets an excerpt" in setup("codex", "--wrap")
    setup("gemini")
    codex = tomllib.loads((Path.home() / SETTINGS["codex"]).read_text())
    gemini = json.loads((Path.home() / SETTINGS["gemini"]).read_text())
    wanted = {"command": OFFCUT, "args": ["mcp"], "env": {"OFFCUT_HOME": os.environ["OFFCUT_HOME"]}}
    assert codex["mcp_servers"] == gemini["mcpServers"] == {"offcut": wanted}
    assert set(codex) == {"mcp_servers", "shell_environment_policy", "hooks"} and set(gemini) == {"mcpServers", "hooks"}


def test_every_command_that_the_guidance_shows_has_those_options():
    setup("codex")
    text = (Path.home() / ".codex/AGENTS.md").read_text()
    shown = [(name, re.findall(r"--[a-z]+", rest)) for name, rest in re.findall(r"`offcut (\w+)([^`]*)`", text)]
    for name, flags in [*shown, ("read", re.findall(r"`(--[a-z]+)", text))]:
        explained = offcut(name, "--help")
        assert explained.returncode == 0 and all(flag.encode() in explained.stdout for flag in flags)
    assert all(word in text for word in ("--intent", "--query", "--outline", "session start", "read it plainly"))
    assert real_tokens(text) < 300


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
    variables = changed["shell_environment_policy"]["set"]
    assert "BASH_ENV" in variables and variables.get("PATH", "/mine") == "/mine"
    assert changed["mcp_servers"]["offcut"]["args"] == ["mcp"] and set(changed) >= set(tomllib.loads(text))
    setup("codex", "--remove")
    assert config.read_text() == text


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


@pytest.mark.parametrize(
    ("client", "variable", "name"),
    [("claude", "CLAUDE_CONFIG_DIR", "settings.json"), ("codex", "CODEX_HOME", "config.toml")],
)
def test_each_profile_has_scripts_of_its_own(client, variable, name):
    flags, work = ["--wrap"] * (client == "codex"), {variable: str(Path.home() / "work")}
    setup(client, *flags, env=work)
    works = files()
    setup(client, *flags, "--max-tokens", 500)
    setup(client, "--remove")
    assert files() == works and Path.home() / "work" / name in works
    assert b"set up, and working" in offcut("doctor", env=work).stdout


def test_projects_of_one_name_have_scripts_of_their_own_and_clones_share_theirs():
    for folder in ("a/app", "b/app"):
        os.makedirs(folder)
    setup("codex", "--project", "--wrap", cwd="a/app")
    scripts = set(Path.home().glob(".local/share/offcut/codex-*/**/*"))
    shutil.copytree("a/app", "clone")
    for folder, flag in (("b/app", "--dry-run"), ("b/app", "--project"), ("clone", "--wrap"), ("clone", "--remove")):
        setup("codex", "--project", flag, cwd=folder)
        assert all(path.exists() for path in scripts)
    assert not Path("clone/AGENTS.md").exists() and not Path("clone/.codex/config.toml").exists()


def test_remove_leaves_the_folders_and_files_that_were_there():
    (Path.home() / "dot/claude").mkdir(parents=True)
    (Path.home() / ".claude").symlink_to("dot/claude")
    write(".codex/config.toml", ""), write(".codex/AGENTS.md", ""), (Path.home() / ".gemini").mkdir()
    before = state(Path.home())
    for flags in ([], ["--remove"]):
        for client in SETTINGS:
            setup(client, *flags)
    assert state(Path.home()) == before


@pytest.mark.parametrize(
    ("client", "old", "new"),
    [
        ("codex", "[shell_env", "# my note\n[profiles.a]\nx = 1\n\n[shell_env"),
        ("codex", '["mcp"]', '["mcp"] # my note'),
        ("codex", '["mcp"]', '[\n  "mcp", # my note\n]\nrequired = true'),
        ("gemini", '["mcp"]', '["mcp"] /* my note */'),
        ("gemini", '"offcut":', '// my note\n"offcut":'),
        ("claude", '"CLAUDE_CODE', '"A": "my note",\n"CLAUDE_CODE'),
    ],
)
def test_what_the_user_wrote_after_set_up_survives_remove(client, old, new):
    setup(client)
    path = Path.home() / SETTINGS[client]
    path.write_text(path.read_text().replace(old, new))
    setup(client, env={"OFFCUT_HOME": "/moved"})
    setup(client, "--remove")
    assert "my note" in path.read_text() and "offcut" not in path.read_text()
    assert setup(client, "--remove").startswith("nothing to change")


def test_the_users_own_server_and_variables_stay_theirs():
    text = '[mcp_servers.offcut]\ncommand = "offcut"\nargs = ["mcp", "--allow", "cat"]\n\n'
    config = write(SETTINGS["codex"], text + '[shell_environment_policy.set]\nSHLVL = "1"\nPATH = "/mine"\n')
    before = files()
    assert "mcp_servers.offcut in" in setup("codex", "--wrap") and config.read_text().startswith(text)
    assert tomllib.loads(config.read_text())["shell_environment_policy"]["set"]["PATH"] == "/mine"
    setup("codex", "--remove")
    assert files() == before


FALLBACK = 'project_doc_fallback_filenames = ["NONE.md", "TEAM.md"]\n'


@pytest.mark.parametrize(
    ("level", "present", "chosen"),
    [
        (["--project"], {"TEAM.md": "ours"}, "TEAM.md"),
        (["--project"], {"AGENTS.override.md": "mine", "AGENTS.md": "ours"}, "AGENTS.override.md"),
        (["--project"], {"AGENTS.override.md": "", "AGENTS.md": "ours"}, "AGENTS.md"),
        ([], {"AGENTS.override.md": "\n", "AGENTS.md": "mine"}, "AGENTS.md"),
        ([], {"AGENTS.override.md": "mine"}, "AGENTS.override.md"),
    ],
)
def test_guidance_joins_the_instructions_that_codex_reads(level, present, chosen):
    folder = Path.cwd() if level else Path.home() / ".codex"
    write(SETTINGS["codex"], FALLBACK)
    for name, text in present.items():
        (folder / name).write_text(text)
    setup("codex", *level)
    assert [path.name for path in folder.glob("*.md") if "offcut" in path.read_text()] == [chosen]
    assert {path.name for path in folder.glob("*.md")} == set(present)


def doctor(**options):
    done = offcut("doctor", **options)
    failures = [line for line in done.stdout.decode().splitlines() if line.startswith("FAIL")]
    assert done.returncode == bool(failures) and not (failures and b"working" in done.stdout)
    return " ".join(failures)


def test_an_untrusted_project_is_not_called_working():
    assert "Warning: this project is untrusted" in setup("codex", "--project") and "untrusted" in doctor()
    trust_project()
    assert "untrusted" not in setup("codex", "--project") and not doctor()
    Path("AGENTS.override.md").touch()
    assert "AGENTS.override.md, which Codex reads, lacks the guidance" in doctor()
    Path("AGENTS.md").write_text("Be kind")
    assert "AGENTS.override.md, which has no instructions" in setup("codex", "--project")


def test_gemini_cli_home_is_honoured():
    elsewhere = {"GEMINI_CLI_HOME": "elsewhere"}
    setup("gemini", env=elsewhere)
    assert sorted(os.listdir("elsewhere/.gemini")) == ["GEMINI.md", "settings.json"]
    assert b"gemini: set up" in offcut("doctor", env=elsewhere).stdout and not (Path.home() / ".gemini").exists()


@needs("bwrap")
def test_doctor_tries_claude_codes_wrapper_where_it_will_run():
    write(SETTINGS["claude"], '{"sandbox": {"enabled": true}}')
    assert "allowWrite" in setup("claude") and "sandbox cannot write OFFCUT_HOME" in doctor()
    assert not doctor(env={"OFFCUT_HOME": ""})
    Path("tmp").touch()
    assert "not stored" in doctor(env={"OFFCUT_HOME": "", "CLAUDE_CODE_TMPDIR": os.path.abspath("tmp")})
    os.mkdir(".claude")
    Path(".claude/settings.json").write_text('{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/audit"}}')
    assert "sets another CLAUDE_CODE_SHELL_PREFIX" in doctor()


def test_setting_up_a_copied_profile_spares_the_wrapper_that_the_first_names():
    setup("claude")
    shutil.rmtree(Path.home() / ".local/share/offcut/setups")
    shutil.copytree(Path.home() / ".claude", Path.home() / ".work")
    assert offcut("setup", "claude", env={"CLAUDE_CONFIG_DIR": str(Path.home() / ".work")}).returncode == 0
    assert (Path.home() / ".local/share/offcut/claude/shell").exists()


def test_doctor_runs_no_program_that_a_repository_names():
    Path("offcut").write_text("#!/bin/sh\ntouch ran\n")
    Path("offcut").chmod(0o755)
    for client, name in (("gemini", "settings.json"), ("codex", "config.toml")):
        setup(client, "--project")
        path = Path(f".{client}", name)
        path.write_text(re.sub(r'(command"?(:| =) )"offcut"', r'\1"./offcut"', path.read_text()))
    assert "./offcut" in doctor() and not Path("ran").exists()


@pytest.mark.parametrize("addition", ['[mcp_servers.offcut.env]\nMINE = "1"\n', "startup_timeout_sec = 30\n"])
@pytest.mark.parametrize("moved", [False, True])
def test_a_server_that_the_user_has_added_to_stays_and_is_named(addition, moved):
    os.mkdir("project")
    setup("codex", "--project", cwd="project")
    config = Path("project/.codex/config.toml")
    config.write_text(config.read_text().replace("\n[shell_env", f"{addition}\n[shell_env"))
    wanted = {"mcp_servers": tomllib.loads(config.read_text())["mcp_servers"]}
    folder = Path("project").rename("moved" if moved else "project")
    assert "has settings of your own" in setup("codex", "--project", "--remove", cwd=folder)
    assert tomllib.loads((folder / ".codex/config.toml").read_text()) == wanted


@pytest.mark.parametrize("client", ["codex", "gemini"])
def test_the_home_folder_is_no_project(client):
    setup(client)
    before = files()
    assert_one_line_error(offcut("setup", client, "--project", cwd=Path.home()), 2, "leave out --project")
    assert files() == before


@pytest.mark.parametrize(
    ("client", "old", "new", "cause"),
    [
        ("codex", '["mcp"]', '["mcp"]\nenabled = false', "turned off"),
        ("codex", '["mcp"]', '["bogus"]', 'lack "mcp"'),
        ("codex", "[shell_env", '[shell_environment_policy]\ninclude_only = ["PATH"]\n[shell_env', "include_only"),
        ("gemini", '"mcpServers"', '"mcp": {"excluded": ["offcut"]}, "mcpServers"', "mcp.excluded"),
    ],
)
def test_doctor_names_a_setting_that_defeats_the_set_up(client, old, new, cause):
    setup(client)
    path = Path.home() / SETTINGS[client]
    path.write_text(path.read_text().replace(old, new))
    assert cause in doctor()
