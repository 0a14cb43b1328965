"""With no settings, under each real client: no secret reaches the model, and no marker or excerpt reaches a file."""

import json

import pytest

from support.common import OFFCUT, REFERENCE, needs, numbers
from support.planted import MARKER, TOKEN, generated
from support.real_clients import DIRECT, NEEDS_CLIENTS, OPENCODE_SETTINGS

pytestmark = NEEDS_CLIENTS

PASSWORD = generated(24)
FLAGS = {"claude": (), "codex": DIRECT, "gemini": ["--yolo"], "opencode": ()}
SET_UPS = [("claude",), ("codex",), ("codex", "--wrap"), ("gemini",), ("opencode",)]


def allowing(agent, claudes=None):
    agent.write(".claude/settings.json", {"permissions": {"allow": ["Bash", "Write", "Edit"]}, **(claudes or {})})
    agent.write(".config/opencode/opencode.json", OPENCODE_SETTINGS | {"permission": {"bash": "allow"}})
    return agent


def writing(agent, name, text):
    path = str(agent.project / name)
    return {
        "claude": {"tool": "Write", "input": {"file_path": path, "content": text}},
        "codex": {"patch": f"*** Begin Patch\n*** Add File: {name}\n+{text}*** End Patch\n"},
        "gemini": {"tool": "write_file", "input": {"file_path": path, "content": text}},
        "opencode": {"tool": "write", "input": {"filePath": path, "content": text}},
    }[agent.name]


@pytest.mark.parametrize("set_up", SET_UPS, ids=" ".join)
def test_a_secret_is_masked_and_its_marker_is_never_written(client, set_up):
    agent = allowing(client(set_up[0]))
    agent.env["DB_PASSWORD"] = PASSWORD
    (agent.project / "notes").write_text(f'use {TOKEN}\nor {PASSWORD}\npassword = "hunter22"\n')
    agent.offcut("setup", *set_up)
    steps = [
        "cat notes",
        "echo '@MARKER@' > by-shell",
        writing(agent, "by-tool", "KEY=@MARKER@\n"),
        writing(agent, "plain", "masked: nothing\n"),
        'echo "$DB_PASSWORD" > as-advised',
    ]
    shown, by_shell, by_tool, _, _ = agent.run(steps, *FLAGS[agent.name])
    assert 'use *\nor *\npassword = "hunter22"' in MARKER.sub("*", shown)
    assert TOKEN not in agent.last_request and PASSWORD not in agent.last_request
    assert all('write "$DB_PASSWORD"' in refusal for refusal in (by_shell, by_tool))
    written = {path.name: path.read_text() for path in agent.project.glob("[abp][sly]*")}
    assert written == {"plain": "masked: nothing\n", "as-advised": f"{PASSWORD}\n"}


def test_the_guard_gives_no_permission(client):
    claude = client("claude")
    claude.offcut("setup", "claude")
    claude.run([writing(claude, "asked", "masked: nothing\n")])
    assert not (claude.project / "asked").exists()


@pytest.mark.parametrize(
    "set_up",
    [*SET_UPS, *((name, "none") for name in FLAGS), pytest.param(("claude", "sandbox"), marks=needs("bwrap", "socat"))],
    ids=" ".join,
)
def test_files_and_programs_get_exact_bytes(client, set_up):
    agent = allowing(client(set_up[0]), {"sandbox": {"enabled": "sandbox" in set_up}})
    text = f"{numbers(9000)}use {TOKEN}\n"
    (agent.project / "text").write_text(text)
    if "none" not in set_up:
        agent.offcut("setup", *(word for word in set_up if word != "sandbox"))
    run = f"{OFFCUT} run -- cat text"
    saving = [
        f"{run} > 1.out",
        f"{run} > 2.out 2>&1",
        f"{run} | cat > 3.out",
        f"{run} 2>&1 | cat > 4.out",
        f'echo "$({run})" > 5.out',
        f"{{ {run}; }} >> 6.out 2>&1",
        f"{OFFCUT} cat text > 7.out",
    ]
    own_pipes = f"python3 -c 'import subprocess as s; print(s.check_output({json.dumps(run.split())}, text=True))'"
    steps = [" && ".join(saving), f"{run} > 8.out", run, f"{run} 2>/dev/null", f"{run} 2>&1", own_pipes]
    _, _, *shown = agent.run(steps, *FLAGS[agent.name])
    assert {path.name: path.read_text() == text for path in agent.project.glob("*.out")} == {
        f"{number}.out": True for number in range(1, 9)
    }
    assert [each for each in shown if "omitted" not in each or len(each) > 9000 or TOKEN in each] == []


@pytest.mark.parametrize("name", FLAGS)
def test_offcut_run_does_not_get_past_the_clients_rules(client, name):
    agent = client(name)
    agent.write(".claude/settings.json", {"permissions": {"allow": ["Bash(offcut:*)"], "deny": ["Bash(touch:*)"]}})
    agent.write(".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")\n')
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 500\n'
    agent.write(".gemini/policies/own.toml", rule)
    rules = {"permission": {"bash": {"*": "allow", "touch *": "deny"}}}
    agent.write(".config/opencode/opencode.json", OPENCODE_SETTINGS | rules)
    agent.offcut("setup", name)
    steps = ["offcut run -- touch no", "offcut run -c 'true && touch no'", "offcut session send sh 'touch no'"]
    steps += ["offcut run -- mkdir yes"]
    *refusals, _ = agent.run(steps, *FLAGS[name])
    assert all("without offcut" in refusal for refusal in refusals)
    assert not (agent.project / "no").exists() and (agent.project / "yes").exists()


@pytest.mark.parametrize("tools", ["run_shell_command", "run_shell_command, read_file"])
@pytest.mark.parametrize("command", ["seq 12000", "seq 12000; cat notes"])
def test_a_gemini_sub_agent_gets_its_output(client, tools, command):
    gemini = client("gemini")
    (gemini.project / "notes").write_text(f"use {TOKEN}\n")
    gemini.write(
        ".gemini/agents/runner.md", f"---\nname: runner\ndescription: Runs\ntools: [{tools}]\n---\nRUN `{command}`"
    )
    gemini.offcut("setup", "gemini")
    [report] = gemini.run([{"tool": "invoke_agent", "input": {"agent_name": "runner", "prompt": "go"}}], "--yolo")
    is_left_to_the_client = "read_file" not in tools and "notes" not in command
    assert "\n12000\n" in report if is_left_to_the_client else REFERENCE.search(report)
    assert "not found" not in report and TOKEN not in report
