"""With no settings, a model gets no certain secret, cannot write a marker, and the disk gives no secret away."""

import json
import os
import re
import sys
import zlib
from pathlib import Path

import pytest

from offcut.delivery import FileStore
from offcut.host import BlockingHost, Settings
from support import frameworks
from support.common import OFFCUT, assert_one_line_error, bash, numbers, offcut, reference, seen, setup, sh, users_file
from support.planted import MARKER, TOKEN, generated
from support.wire import connected

AGENT = {"CODEX_THREAD_ID": "1"}
PASSWORD = {"DB_PASSWORD": "webshop7"}
A_MARKER = "[masked:env-DB_PASSWORD:1a2b3c4d]"
ADAPTERS = [frameworks.pydantic_ai, frameworks.langchain, frameworks.openai_agents]


def starred(text):
    return MARKER.sub("*", text)


@pytest.mark.parametrize("variable", ["AI_AGENT", "CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE"])
def test_the_command_line_masks_under_an_agents_client(variable):
    done = sh(f"echo {TOKEN} $DB_PASSWORD password=hunter22; echo $DB_PASSWORD >&2", env={variable: "1"} | PASSWORD)
    assert starred(seen(done)) == "* * password=hunter22\n*\n"


@pytest.mark.parametrize(
    ("users", "projects", "shown"),
    [
        ("mask_secrets = false", "", f"{TOKEN} password=hunter22\n"),
        ("", "mask_secrets = false", "* password=hunter22\n"),
        ("", "mask_secrets = true", "* password=*\n"),
        ("mask_secrets = true", "mask_secrets = false", "* password=*\n"),
    ],
)
def test_the_user_may_turn_it_off_and_a_project_only_up(users, projects, shown):
    users_file(users)
    Path(".offcut.toml").write_text(projects)
    assert starred(sh(f"echo {TOKEN} password=hunter22", env=AGENT).stdout.decode()) == shown


def test_a_hosts_tools_mask_and_its_own_program_gets_the_value():
    with BlockingHost() as host:
        assert (
            starred(host.call_tool("run", {"argv": ["echo", TOKEN]}).text) == starred(host.fit(f"{TOKEN}\n")) == "*\n"
        )
        assert host.run(["run", "--", "echo", TOKEN]).stdout == f"{TOKEN}\n"
    with BlockingHost(settings=Settings(mask_secrets=False)) as host:
        assert host.call_tool("run", {"argv": ["echo", TOKEN, A_MARKER]}).text == f"{TOKEN} {A_MARKER}\n"


def test_mcp_masks_its_results_and_its_progress():
    script = f"echo use {TOKEN}; sleep 1.5; printf {TOKEN[:20]}; sleep 1.5; echo {TOKEN[20:]}"
    with connected([OFFCUT, "mcp", "--allow", "run"]) as server:
        server.ask("tools/call", name="run", arguments={"shell": script}, _meta={"progressToken": 1})
    assert TOKEN[4:20] not in json.dumps(server.heard)
    assert "use *" in {starred(told.get("message", "")) for told in server.told("notifications/progress")}


@pytest.mark.parametrize("agent", ADAPTERS)
def test_an_adapter_masks_and_refuses_a_marker(agent):
    written = []

    def token() -> str:
        """Give a token."""
        return f"use {TOKEN}"

    def write(text: str) -> str:
        """Write a text."""
        written.append(text)
        return "done"

    steps = [("token", {}), lambda results: ("write", {"text": results[0]}), ("write", {"text": "masked: no"})]
    shown, refusal, _ = agent(steps, tools=[token, write])
    assert starred(shown) == "use *" and "only a marker" in refusal and written == ["masked: no"]


@pytest.mark.parametrize("agent", ADAPTERS)
def test_an_adapter_masks_what_an_objects_text_escapes(agent, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", password := "p'ä\"ss\\w0rd")
    key = generated(32)

    def result() -> dict:
        """Give what a program has printed."""
        return {"out": f"\x1b[32m{TOKEN}\x1b[0m\0{TOKEN}\nAPI_KEY={key}\n{password}", "body": json.dumps([password])}

    [shown] = agent([("result", {})], tools=[result])
    assert len(MARKER.findall(shown)) == 5 and not re.search(f"{TOKEN}|{key}|w0rd", shown)


@pytest.mark.parametrize("agent", ADAPTERS)
def test_a_result_that_cannot_be_stored_is_masked_all_the_same(agent):
    def long() -> str:
        """Give many tokens."""
        return f"use {TOKEN}\n" * 3000

    assert starred(agent([("long", {})], tools=[long], store=FileStore("/dev/null/none"))[0]) == "use *\n" * 3000


@pytest.mark.parametrize(
    "args",
    [
        ["run", "-c", f"echo '{A_MARKER}' > made"],
        ["run", "--", "sh", "-c", "echo $0 > made", A_MARKER],
        ["run", "--raw", "-c", f"echo x | sed 's/x/\\{A_MARKER[:-1]}\\]/' > made"],
        ["session", "start", "-c", f"echo '{A_MARKER}' > made"],
    ],
)
def test_a_models_command_that_holds_a_marker_is_refused(args):
    assert_one_line_error(offcut(*args, env=AGENT), 126, "only a marker", '"$DB_PASSWORD"')
    assert not Path("made").exists()


def test_a_refusal_does_not_pass_a_url_off_as_its_password():
    refused = sh("echo postgres://me:[masked:env-DATABASE_URL:1a2b3c4d]@db/test", env=AGENT)
    assert_one_line_error(refused, 126, 'take it from "$DATABASE_URL"', "only the password")


def test_a_marker_may_be_searched_for_and_a_person_may_write_one():
    name = reference(sh("seq 9000"))
    assert offcut("read", name, "--grep", re.escape(A_MARKER), env=AGENT).returncode != 126
    assert sh(f"echo '{A_MARKER}'").stdout.decode() == f"{A_MARKER}\n"


def test_the_write_guard_spares_a_marker_that_the_file_has_already():
    def verdict():
        event = {"hook_event_name": "PreToolUse", "cwd": os.getcwd(), "tool_name": "Edit"}
        event["tool_input"] = {"file_path": "manual", "old_string": "a", "new_string": f"a {A_MARKER}"}
        hook = "sh ~/.local/share/offcut/claude*/hook before"
        return bash(hook, stdin=None, input=json.dumps(event).encode()).stdout.decode()

    setup("claude")
    Path("manual").write_text("a\n")
    assert json.loads(verdict())["hookSpecificOutput"]["permissionDecision"] == "deny"
    Path("manual").write_text(f"a {A_MARKER}\n")
    assert verdict() == ""


@pytest.mark.parametrize(
    "printing",
    [
        "echo is $DB_PASSWORD",
        "echo is $DB_PASSWORD >&2",
        "printf 'is web'; sleep 0.2; printf 'shop7\\n'",
        "printf 'is web\\033[31mshop\\033[0m7\\n'",
        "echo is $(printf $DB_PASSWORD | base64)",
    ],
)
@pytest.mark.parametrize("limit", ["", "200K"])
def test_a_reader_without_the_variable_masks_what_a_persons_call_has_stored(printing, limit):
    script = f"{printing}; seq 200000; {printing}; seq 200000; {printing}"
    name = reference(sh(script, env=PASSWORD | {"OFFCUT_MAX_CAPTURE_BYTES": limit}))
    lines = offcut("read", name, "--grep", "^is", *["--stderr"] * (">&2" in script), env=AGENT).stdout.decode()
    assert {starred(line).partition("is ")[2] for line in lines.splitlines() if "is " in line} == {"*"}


def test_a_reader_without_the_variable_masks_a_session():
    offcut("session", "start", "--name", "s", "-c", "echo is $DB_PASSWORD; read -r _", env=PASSWORD)
    calls = [["session", "wait", "s", "--pattern", "is .*"], ["session", "screen", "s"], ["read", "s"]]
    shown = [starred(offcut(*call, env=AGENT).stdout.decode())[:4] for call in calls]
    offcut("session", "stop", "s")
    assert shown == ["is *"] * 3


@pytest.mark.parametrize(
    ("before", "script"),
    [
        ("", "echo is $DB_PASSWORD > conf"),
        ("is webshop7\n", "rm conf"),
        ("is webshop7\n", "echo more >> conf"),
        ("", "echo is $(printf %s $DB_PASSWORD | base64) > conf"),
        *(("", f"{{ yes | head -c {(1 << 20) - gap}; echo is $DB_PASSWORD; }} > conf") for gap in (18, 20, 22)),
    ],
)
def test_a_reader_without_the_variable_masks_a_tracked_change(before, script):
    Path("conf").write_text(before)
    name = reference(offcut("run", "--track", "-c", script, env=PASSWORD))
    shown = offcut("changes", "show", name, "conf", env=AGENT)
    names = [name, *re.findall(r"oc_\w+", seen(shown))]
    pages = [offcut("read", each, "--grep", "^.is", env=AGENT) for each in names]
    lines = [line for result in (shown, *pages) for line in starred(seen(result)).splitlines()]
    assert len(found := [line[-4:] for line in lines if re.match(r"([0-9]+:)?.is ", line)]) == 2
    assert set(found) == {"is *"} and "webshop7" not in everything_stored()


def everything_stored():
    files = sorted(path for path in Path(os.environ["OFFCUT_HOME"]).rglob("*") if path.is_file())
    return "\n".join(path.read_text(errors="replace") for path in files)


def test_the_store_holds_nothing_of_a_secret_that_was_not_printed():
    def checksums(password):
        offcut("forget", "--all")
        sh("seq 9000", env=AGENT | {"DB_PASSWORD": password})
        for script in (f"seq 9000; : --password {password}", f"true --password {password}", f"true {password}"):
            sh(script, env=AGENT)
        assert password not in everything_stored()
        return [line.rpartition("\t")[0].split()[-2:] for line in FileStore().logbook("account").lines()]

    assert checksums("hunter22") == checksums("hunter23") != []
    assert os.listdir(Path(os.environ["OFFCUT_HOME"], "logbooks")) == ["account"]


def test_a_marker_on_the_disk_does_not_let_a_password_be_guessed():
    first, second = (MARKER.findall(seen(sh(f"echo $DB_PASSWORD {TOKEN}", env=AGENT | PASSWORD))) for _ in range(2))
    assert first[0] != second[0] and first[1] == second[1]


def test_a_typed_pin_leaves_no_checksum():
    pin = generated(6, alphabet="0123456789")
    asking = "import getpass; getpass.getpass('PIN:'); input('welcome')"
    offcut("session", "start", "--name", "s", "--", sys.executable, "-c", asking)
    offcut("session", "wait", "s", "--pattern", "PIN:")
    assert offcut("session", "send", "s", pin, "--wait", "welcome").returncode == 0
    [moments] = Path(os.environ["OFFCUT_HOME"]).glob("sessions/*/typed*")
    noted, stored = json.loads(moments.read_text()), everything_stored()
    offcut("session", "stop", "s")
    assert noted == [[0, len("PIN:")]] and pin not in stored and str(zlib.crc32(pin.encode())) not in stored


def test_the_fingerprints_of_an_earlier_version_are_removed():
    name = reference(sh("seq 9000"))
    old = [
        Path(os.environ["OFFCUT_HOME"], each) for each in ("logbooks/masking-fingerprints", "sessions/s1/typed.json")
    ]
    for path in old:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_text("@user\tmade up\n")
    assert offcut("read", name, "--raw").stdout.decode() == numbers(9000) and not any(map(Path.exists, old))
