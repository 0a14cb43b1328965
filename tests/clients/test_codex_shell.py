"""Codex's shell under a plain set-up: failures are covered, and all else is as it was."""

import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from support.common import REFERENCE, bash, needs, numbers, offcut, raw, setup
from support.planted import MARKER, TOKEN
from support.real_clients import DIRECT, with_the_real_client

SHELLS = ["bash", pytest.param("zsh", marks=needs("zsh"))]
START_UP_FILES = (".bashrc", ".bash_profile", ".zshenv", ".zprofile", ".zshrc", ".zlogin")
SHOW_STATE = (
    "(typeset -f; alias; set) | grep -Eo '^(alias )?(function|alias|exported|plain)_[a-z_]*' | sort -u; "
    'echo "$ORDER ${BASH_ENV-none} ${ZDOTDIR-none}"'
)


def codex_variables():
    settings = tomllib.loads((Path.home() / ".codex/config.toml").read_text())
    return os.environ | settings["shell_environment_policy"]["set"] | {"CODEX_THREAD_ID": "1"}


def start(text, shell="bash", flag="-c", env=None):
    argv = [shutil.which(shell), flag, text]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(argv, env=env or codex_variables(), **pipes)


def shown(*args, **options):
    with start(*args, **options) as process:
        return process.stdout.read()


def write_start_up_files(folder):
    folder.mkdir(exist_ok=True)
    for name in START_UP_FILES:
        word = name[1:]
        text = f"function_{word}() {{ :; }}\nalias alias_{word}=:\nexport exported_{word}=1\nplain_{word}=1\n"
        (folder / name).write_text(f'{text}export ORDER="$ORDER {word}"\n')


@pytest.mark.parametrize("shell", SHELLS)
def test_a_success_keeps_its_bytes_and_a_failure_gets_an_excerpt(shell):
    setup("codex", "--max-tokens", 500)
    Path("data").write_bytes(data := numbers(90000).encode() + b"\xff\0\x1b[2J\r no newline")
    assert shown("cat data", shell) == data and not offcut("list").stdout.count(b"oc_")
    excerpt = shown("dd status=none < data; exit 3", shell).decode()
    assert len(excerpt) < 3000 and "[offcut] exit 3" in excerpt and raw(REFERENCE.findall(excerpt)[-1]) == data
    assert MARKER.sub("*", shown(f"seq 90000; printf {TOKEN}", shell).decode()) == numbers(90000) + "*"


def test_what_a_filter_hides_follows_a_long_success_on_a_line_of_its_own():
    setup("codex")
    Path("build").write_text("echo 'a.c:7: error: buried'; seq 9; exit 2")
    seen = shown("sh build | tail -1; seq 90000; printf end").decode()
    assert seen.startswith(f"9\n{numbers(90000)}end\n[offcut] `sh build` failed behind") and "error: buried" in seen


@pytest.mark.parametrize(("lines", "status"), [(3, 0), (3, 3), (90000, 0), (90000, 3)])
def test_a_slow_commands_output_arrives_while_it_runs_with_nothing_of_ours_in_it(lines, status):
    setup("codex")
    with start(
        f"seq {lines}; until [ -e go ]; do sleep 0.1; done; echo 'a.c:7: error: late'; exit {status}"
    ) as process:
        assert process.stdout.read(len(numbers(lines))).decode() == numbers(lines)
        Path("go").touch()
        last, _, ours = process.stdout.read().decode().partition("\n")
    assert last == "a.c:7: error: late" and process.returncode == status
    if status and lines > 3:
        assert ours.startswith("[offcut] A command has failed") and last in ours and len(ours) < 10_100
    else:
        assert not ours


def test_a_failure_that_a_later_command_buries_follows_the_exact_output():
    setup("codex")
    Path("build").write_text("seq 50000; echo 'a.c:7: error: buried'; seq 50000; exit 2")
    whole = f"{numbers(50000)}a.c:7: error: buried\n{numbers(50000)}"
    before, _, ours = shown("sh build; echo done").decode().partition("[offcut] A command has failed")
    assert before == f"{whole}done\n" and "error: buried" in ours and "exit 2" in ours
    assert shown("sh build || true").decode() == whole and shown("false; seq 90000").decode() == numbers(90000)


def test_a_long_success_counts_as_neither_saved_nor_lost():
    setup("codex")
    shown("seq 90000; exit 1"), shown("yes | head -n 90000")
    [row] = (each for each in json.loads(offcut("stats", "--json").stdout)["commands"] if each["name"] == "yes")
    assert row["deliveredTokens"] == row["baselineTokens"] < row["producedTokens"]


@pytest.mark.parametrize("flag", ["-c", "-lc"])
@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("has_own_variables", [False, True])
def test_start_up_files_run_as_often_as_before_even_once_our_scripts_are_gone(shell, flag, has_own_variables):
    write_start_up_files(Path.home()), write_start_up_files(own := Path.home() / "it's mine")
    variables = {"ZDOTDIR": str(own), "BASH_ENV": f"{own}/.zlogin"} if has_own_variables else {}
    before = shown(SHOW_STATE, shell, flag, env=os.environ | variables)
    setup("codex", env=variables)
    assert shown(SHOW_STATE, shell, flag) == before and b"[offcut] exit 1" in shown("seq 90000; false", shell, flag)
    (Path.home() / ".local/share/offcut/codex/shell").unlink()
    assert shown(SHOW_STATE, shell, flag) == before
    if shell == "zsh":
        shutil.rmtree(Path.home() / ".local")
        assert shown(SHOW_STATE, shell, flag) == before


@pytest.mark.parametrize("shell", SHELLS)
def test_only_the_shell_that_codex_has_started_is_wrapped(shell):
    Path("secret").write_text(TOKEN)
    for name in (".bash_profile", ".zprofile"):
        (Path.home() / name).write_text("kept=$(bash -c 'cat secret')\nalso=$(zsh -c 'cat secret' || cat secret)\n")
    setup("codex")
    shown("""printf '%s\n' "$kept" "$also" > out; bash -c 'cat secret; false' >> out""", shell, "-lc")
    assert Path("out").read_text().split() == [TOKEN] * 3


def test_a_line_that_stays_open_arrives_but_for_what_may_begin_a_secret():
    setup("codex")
    with start(f"printf '... use {TOKEN[:9]}'; until [ -e go ]; do sleep 0.1; done; echo {TOKEN[9:]}") as process:
        assert process.stdout.read(8) == b"... use "
        Path("go").touch()
        assert MARKER.fullmatch(process.stdout.read().decode().strip())


def test_an_excerpt_that_follows_released_output_fits_the_end_that_codex_keeps():
    (Path.home() / ".codex").mkdir()
    (Path.home() / ".codex/config.toml").write_text("tool_output_token_limit = 2000\n")
    setup("codex")
    with start(
        "echo a; until [ -e go ]; do sleep 0.1; done; seq 5000; echo 'a.c:7: error: x'; seq 5000; false"
    ) as process:
        process.stdout.readline(), Path("go").touch()
        end = process.stdout.read()[-4000:]
    assert b"An excerpt of all this output follows" in end and b"a.c:7: error: x" in end


def test_a_profiles_traps_and_separators_reach_the_command():
    (Path.home() / ".bash_profile").write_text("trap 'echo bye' EXIT; IFS=:; mine=1; ulimit -n 128\n")
    setup("codex")
    assert shown('echo "$mine$IFS${OFFCUT_WRAPPER:+wrapped}"; true', "bash", "-lc") == b"1:wrapped\nbye\n"


def test_a_colleagues_project_set_up_leads_on_to_the_users_own():
    setup("codex"), setup("codex", "--project")
    shutil.rmtree(next(Path.home().glob(".local/share/offcut/codex-*")))
    projects = tomllib.loads(Path(".codex/config.toml").read_text())["shell_environment_policy"]["set"]
    assert MARKER.search(shown(f"echo {TOKEN}", env=codex_variables() | projects).decode())


def test_doctor_notices_a_profile_that_bypasses_us():
    (Path.home() / ".bash_profile").write_text("export BASH_ENV=/mine\n")
    setup("codex")
    assert b"your profile bypasses ours" in offcut("doctor").stdout


def test_doctor_notices_a_variable_that_the_user_has_set_since():
    setup("codex")
    assert b"lacks your present BASH_ENV" in offcut("doctor", env={"BASH_ENV": "/mine"}).stdout


@pytest.mark.parametrize(("trust", "is_followed"), [("trusted", True), ("untrusted", False)])
def test_only_a_trusted_project_lowers_the_limit(trust, is_followed):
    os.mkdir(".codex"), (Path.home() / ".codex").mkdir()
    Path(".codex/config.toml").write_text("tool_output_token_limit = 500\n")
    (Path.home() / ".codex/config.toml").write_text(f'[projects."{Path.cwd()}"]\ntrust_level = "{trust}"\n')
    setup("codex")
    assert (len(shown("seq 2000; false")) <= 2000) == is_followed


@needs("bwrap", "zsh")
@pytest.mark.parametrize(
    ("shell", "level", "cause"), [("sh", "", "neither bash nor"), ("zsh", "--project", "the user's")]
)
def test_a_shell_that_cannot_be_covered_is_named(shell, level, cause):
    (Path.home() / ".codex").mkdir()
    (Path.home() / ".codex/config.toml").write_text(f'[projects."{Path.cwd()}"]\ntrust_level = "trusted"\n')
    (Path.home() / ".profile").write_text(f"PATH={os.environ['PATH']}\n")
    Path("passwd").write_text(f"me:x:{os.getuid()}:{os.getgid()}::{Path.home()}:{shutil.which(shell)}\n")
    done = bash(f"bwrap --dev-bind / / --ro-bind passwd /etc/passwd sh -c 'offcut setup codex {level}; offcut doctor'")
    assert done.stdout.decode().count(cause) == 2 and not list(Path.home().rglob("bash-env"))
    assert "`offcut run -- COMMAND...`" in (Path("." if level else Path.home() / ".codex") / "AGENTS.md").read_text()


def script(command, then="text(r.output)"):
    call = json.dumps({"cmd": command, "yield_time_ms": 30000})
    return {"script": f"const r = await tools.exec_command({call}); {then}"}


@with_the_real_client
@needs("zsh")
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_real_codex_parses_a_success_and_sees_a_failure(client, shell):
    codex = client("codex")
    codex.log_in_with(shell)
    codex.write(".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")\n')
    (codex.project / "data").write_text(json.dumps([*range(60000), TOKEN]))
    codex.offcut("setup", "codex")
    assert "codex: set up, and working\n" in codex.offcut("doctor")
    parse = script("cat data", "const all = JSON.parse(r.output); text(`${all.length} ${all.at(-1)}`)")
    steps = [parse, script("./build"), script("offcut read @REF@ --lines 200001"), script("touch denied")]
    parsed, failed, read, _ = codex.run(steps, "-s", "workspace-write")
    assert "60001 *" in MARKER.sub("*", parsed) and "unit 75000 built" in read
    assert "a.c:7: error: buried" in failed and "[offcut] exit 3" in failed and len(failed) < 11_000
    assert not (codex.project / "denied").exists()
    codex.offcut("setup", "codex", "--wrap")
    assert "[offcut] exit 0" in codex.run(["seq 90000"], *DIRECT)[0]


@with_the_real_client
@needs("zsh")
@pytest.mark.parametrize(
    ("shell", "flags", "variables"),
    [
        ("bash", (), {}),
        ("bash", (), {"SHLVL": "1", "_": "/usr/bin/codex"}),
        ("bash", ("--disable", "shell_snapshot"), {}),
        ("zsh", (), {}),
        ("zsh", ("--disable", "shell_snapshot"), {}),
    ],
    ids=["bash", "bash from a terminal", "bash logging in", "zsh", "zsh logging in"],
)
def test_the_real_codex_has_the_users_functions_as_before(client, shell, flags, variables):
    codex = client("codex")
    codex.log_in_with(shell)
    codex.env |= variables
    write_start_up_files(codex.home)

    def state():
        return codex.run(["sleep 1", SHOW_STATE], *DIRECT, *flags)[1].partition("Output:")[2]

    before = state()
    codex.offcut("setup", "codex")
    assert state() == before and "exported_" in before


@with_the_real_client
def test_the_real_codexs_lower_limit_is_followed(client):
    codex = client("codex")
    config = codex.home / ".codex/config.toml"
    config.write_text(f"tool_output_token_limit = 2000\n{config.read_text()}")
    (codex.project / "data").write_text(numbers(9000))
    codex.offcut("setup", "codex")
    whole, cut = codex.run([f"head -c {size} data; exit 1" for size in (8000, 8001)], *DIRECT)
    assert whole.endswith(numbers(9000)[:8000]) and "[offcut] exit 1" in cut and "truncated" not in whole + cut
