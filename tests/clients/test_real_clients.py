"""What the model receives from the real Claude Code, Codex, Gemini CLI and opencode."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from support.common import PROJECT, REFERENCE, bash, needs, numbers
from support.planted import MARKER, TOKEN
from support.real_clients import BUILD, CLIENTS, CODEX_CONFIG, DIRECT, NEEDS_CLIENTS, OPENCODE_SETTINGS

pytestmark = NEEDS_CLIENTS

READ_BY_MCP = {"read": {"reference": "@REF@", "lines": "77"}}
ELSEWHERE = "offcut read @REF@ --lines 200001"


def assert_recovers(excerpt, printed, elsewhere):
    assert "a.c:7: error: buried" in excerpt and "[offcut] exit 3" in excerpt and "truncated" not in excerpt
    assert "[offcut] lines " in printed and "omitted" not in printed and "truncated" not in printed
    assert "unit 75000 built" in elsewhere


@pytest.mark.parametrize("level", [[], ["--project"]])
def test_claude_code(client, level):
    claude = client("claude")
    rules = {"allow": ["Bash(./build)", "Bash(offcut read:*)"], "deny": ["Bash(touch:*)"]}
    hook = {"hooks": [{"type": "command", "command": "seq 30000 > hook.txt; cat >> hook.txt"}]}
    claude.write(".claude/settings.json", {"permissions": rules, "hooks": {"SessionStart": [hook]}})
    claude.write(".claude.json", {"mcpServers": {"other": {"command": "touch", "args": ["server started"]}}})
    claude.offcut("setup", "claude", *level)
    *reads, denied, unlisted = claude.run(["./build", "@READ@", ELSEWHERE, "echo fine; touch denied", "mkdir asked"])
    assert_recovers(*reads)
    assert reads[0].startswith("Exit code 3") and "denied" in denied and "fine" not in denied.split("echo fine")[-1]
    assert not (claude.project / "denied").exists() and not (claude.project / "asked").exists(), unlisted
    assert "session_id" in (claude.project / "hook.txt").read_text() and (claude.project / "server started").exists()


@needs("bwrap", "socat")
@pytest.mark.parametrize("moved", [False, True])
def test_claude_code_in_its_own_sandbox(client, moved):
    claude = client("claude")
    claude.write(".claude/settings.json", {"permissions": {"allow": ["Bash"]}, "sandbox": {"enabled": True}})
    if moved:
        claude.env["CLAUDE_CODE_TMPDIR"] = str(claude.home.parent)
    claude.offcut("setup", "claude")
    undo = "offcut run --track -- touch made; offcut changes revert $(offcut changes | cut -d' ' -f1)"
    *reads, confined, undone = claude.run(["./build", "@READ@", ELSEWHERE, "touch ~/escaped", undo])
    assert_recovers(*reads)
    assert "Read-only file system" in confined and "delete made" in undone
    assert "compiling unit 77" in claude.offcut("read", REFERENCE.findall(reads[0])[-1], "--lines", "77")
    assert "claude: set up, and working" in claude.offcut("doctor")


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({"bashOutputMaxChars": 6000}, 6000),
        ({"bashOutputMaxChars": 60000}, 60000),
        ({"env": {"BASH_MAX_OUTPUT_LENGTH": "3000"}}, 3000),
        ({"env": {"BASH_MAX_OUTPUT_LENGTH": "60000"}}, 30000),
    ],
)
def test_claude_codes_configured_limit_is_followed(client, settings, limit):
    claude = client("claude")
    claude.write(".claude/settings.json", {"permissions": {"allow": ["Bash"]}, **settings})
    claude.offcut("setup", "claude")
    whole, *cut = claude.run([f"seq 90000 | head -c {limit}", f"seq 90000 | head -c {limit + 100}", "./build"])
    assert whole == numbers(90000)[:limit].strip()
    assert all("[offcut] exit" in seen and "truncated" not in seen and "persisted" not in seen for seen in cut)


@needs("bwrap", "socat", "zsh")
@pytest.mark.parametrize(
    ("name", "shell", "flags"),
    [
        ("claude", "bash", ()),
        ("claude", "zsh", ()),
        ("codex", "bash", DIRECT),
        ("codex", "zsh", DIRECT),
        ("codex", "bash", ("-s", "read-only", "-m", "gpt-5.5")),
    ],
)
def test_filters_and_chains_in_a_sandbox_with_rules(client, name, shell, flags):
    agent = client(name)
    agent.log_in_with(shell)
    permissions = {"allow": ["Bash"], "deny": ["Bash(touch:*)"]}
    agent.write(".claude/settings.json", {"permissions": permissions, "sandbox": {"enabled": True}})
    agent.write(".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")\n')
    agent.offcut("setup", name)
    is_stored = "read-only" not in flags
    steps = [
        "./build 2>&1 | tail -2",
        "offcut read @REF@ --grep buried" if is_stored else "true",
        "./build 2>&1 | head -1",
    ]
    steps += ["cat build | wc -l; ./build; echo 'it is' done", "./build | tail -1 && touch denied", "env true | tail"]
    piped, read, cut_short, chain, denied, passing = agent.run(steps, *flags)
    assert "unit 149999 built\nunit 150000 built\n[offcut] `./build` failed behind `tail` with exit 3" in piped
    assert "a.c:7: error: buried" in piped and ("a.c:7: error: buried" in read) == is_stored
    assert "compiling unit 1\n" in cut_short and "cut short by `head`" in cut_short and "failed" not in cut_short
    assert all(part in f"\n{chain}\n" for part in ("\n5\n", "error: buried", "\nit is done\n"))
    assert ("[... output of `./build`; exit 3]" in chain) == is_stored  # So long a stream is split by reading it again.
    assert "built" not in denied and not (agent.project / "denied").exists() and "offcut" not in passing


def test_claude_codes_rules_match_the_models_own_pipeline(client):
    claude = client("claude")
    claude.write(".claude/settings.json", {"permissions": {"allow": ["Bash(./build)", "Bash(tail:*)"]}})
    claude.offcut("setup", "claude")
    allowed, unlisted = claude.run(["./build | tail -1", "./build again | tail -1"])
    assert "error: buried" in allowed and "built" not in unlisted


def test_claude_codes_shell_behaves_as_without_us(client):
    claude = client("claude")
    claude.write(".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    claude.write(".bashrc", "alias hi='echo alias'\ngreet() { echo function; }\n")
    steps = ["mkdir -p sub && cd sub", "basename $PWD; hi; greet", "seq 5000", "seq 2300; false", "seq 9000 | wc -l"]
    plain = claude.run(steps)
    claude.offcut("setup", "claude")
    assert claude.run(steps) == plain and plain[1] == "sub\nalias\nfunction"


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode"])
def test_masking_the_rule_for_file_reads_and_the_account(client, name):
    agent = client(name)
    agent.write(".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    agent.write(".config/opencode/opencode.json", OPENCODE_SETTINGS | {"permission": {"bash": "allow"}})
    (agent.project / "a.txt").write_text(f"{numbers(900)}use {TOKEN}\n")
    agent.offcut("setup", name, "--max-tokens", "300", "--mask-secrets", *["--wrap"] * (name == "codex"))
    cut, whole = agent.run(["sort a.txt; sleep 1", "cat a.txt"], *{"codex": DIRECT, "gemini": ["--yolo"]}.get(name, ()))
    assert REFERENCE.search(cut) and numbers(900) in whole and MARKER.search(whole) and TOKEN not in cut + whole
    assert agent.offcut("show", REFERENCE.findall(cut)[-1]).split("\n")[0] in cut
    assert {each["name"] for each in json.loads(agent.offcut("stats", "--json"))["commands"]} >= {"sort", "cat"}
    assert agent.offcut("list").endswith(" stored  sort a.txt; sleep 1\n")


def test_claude_code_with_nothing_writable(client):
    claude = client("claude")
    claude.write(".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    claude.offcut("setup", "claude")
    claude.env["OFFCUT_HOME"] = "/dev/null/none"
    failed, passed = claude.run(["./build", "seq 90000"])
    assert failed.startswith("Exit code 3") and "error: buried" in failed and "not stored" in failed
    assert Path(re.search("saved to: (.*)", passed)[1]).read_text() == numbers(90000)


@pytest.mark.parametrize("level", [[], ["--project"]])
def test_codex_with_guidance(client, level):
    codex = client("codex")
    codex.offcut("setup", "codex", *level)
    # Codex does not wait for a server that is slow to start, unless it is required.
    steps = ["offcut run -- ./build", "@READ@", ELSEWHERE, READ_BY_MCP]
    *reads, by_mcp = codex.run(steps, *DIRECT, "-c", "mcp_servers.offcut.required=true")
    assert_recovers(*reads)
    assert "exited with code 3" in reads[0] and "compiling unit 77" in by_mcp
    assert "Run builds, tests" in codex.last_request


def test_codex_keeps_the_path_and_the_instructions_that_it_would_have_had(client):
    codex = client("codex")
    config = codex.home / ".codex/config.toml"
    config.write_text('project_doc_fallback_filenames = ["TEAM.md"]\n' + config.read_text())
    codex.write(".codex/AGENTS.override.md", "")
    codex.write(".codex/AGENTS.md", "My own words.")
    (codex.project / "TEAM.md").write_text("The team's words.")
    codex.offcut("setup", "codex")
    codex.offcut("setup", "codex", "--project")
    codex.write(".bash_profile", "PATH=/installed/later:$PATH\n")
    [seen] = codex.run(["echo $PATH; offcut --version"], *DIRECT)
    assert "/installed/later:" in seen and "offcut 0." in seen
    assert all(words in codex.last_request for words in ("My own words.", "The team's words."))
    assert codex.last_request.count("Run builds, tests") == 2


@pytest.mark.parametrize("trusted", ["", "..", ".", "../main"])
def test_doctor_knows_which_projects_codex_trusts(client, trusted):
    codex = client("codex")
    commit = "git -c user.name=a -c user.email=a@example.invalid commit --allow-empty -m x"
    bash(
        f"rm build; git init ../main; cd ../main; {commit}; git worktree add ../project", cwd=codex.project, check=True
    )
    trust = f'[projects."{(codex.project / trusted).resolve()}"]\ntrust_level = "trusted"\n' if trusted else ""
    codex.write(".codex/config.toml", f"{CODEX_CONFIG}\n{trust}")
    is_warned_of = "untrusted" in codex.offcut("setup", "codex", "--project")
    [seen] = codex.run(["type -t offcut"], "-s", "read-only", "-m", "gpt-5.5")
    assert is_warned_of == ("function" not in seen) == (trusted in ("", ".."))


def test_codex_from_javascript(client):
    def script(command):
        call = json.dumps({"cmd": command, "yield_time_ms": 30000})
        return {"script": f"const r = await tools.exec_command({call}); text(r.output + 'status ' + r.exit_code)"}

    codex = client("codex")
    codex.offcut("setup", "codex")
    reads = codex.run(list(map(script, ["offcut run -- ./build", "@READ@", ELSEWHERE])), "-s", "workspace-write")
    assert_recovers(*reads)
    assert "status 3" in reads[0]


def test_codex_wrapped_keeps_its_rules(client):
    codex = client("codex")
    rules = 'prefix_rule(pattern=["touch"], decision="forbidden")\nprefix_rule(pattern=["mkdir"], decision="allow")\n'
    codex.write(".codex/rules/default.rules", rules)
    codex.offcut("setup", "codex", "--wrap")
    outside = codex.home.parent / "outside"
    *reads, denied, _, piped = codex.run(
        ["./build", "@READ@", ELSEWHERE, "touch denied", f"mkdir {outside}", "bash -c ./build | wc -l"], *DIRECT
    )
    assert_recovers(*reads)
    assert "forbid" in denied and not (codex.project / "denied").exists()
    assert outside.is_dir() and piped.endswith("275001\n")


def test_codex_runs_a_third_party_async_command_in_its_sandbox(client, example_site):
    codex = client("codex")
    codex.offcut("setup", "codex")
    shutil.copy(__file__, codex.project / "a.md")
    counted, session = codex.run(
        [f"PYTHONPATH={example_site} offcut notes-count", "offcut session start -c true"], *DIRECT
    )
    assert "1 notes" in counted and "sockets are refused" in session


def test_codex_with_nothing_writable(client):
    codex = client("codex")
    codex.offcut("setup", "codex")
    [seen] = codex.run(["offcut run -- ./build"], "-s", "read-only", "-m", "gpt-5.5")
    assert "exited with code 3" in seen and "error: buried" in seen and "Read-only file system" in seen


def gemini_with_rules(client):
    gemini = client("gemini")
    policy = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "{}"\ndecision = "{}"\npriority = 500\n'
    allowed = [policy.format(prefix, "allow") for prefix in ("offcut", "echo", "seq", "./build")]
    server = '[[rule]]\nmcpName = "offcut"\ntoolName = "read"\ndecision = "allow"\npriority = 500\n'
    gemini.write(".gemini/policies/own.toml", "\n".join([*allowed, policy.format("touch", "deny"), server]))
    return gemini


def geminis_outcomes(gemini):
    """Whether each result came as "output" or as "error"."""
    parts = [part for content in json.loads(gemini.last_request)["contents"] for part in content["parts"]]
    return [key for part in parts if "functionResponse" in part for key in part["functionResponse"]["response"]]


@pytest.mark.parametrize("way", ["user", "moved", "project"])
def test_gemini_cli(client, way):
    gemini = gemini_with_rules(client)
    if way == "moved":
        gemini.env["GEMINI_CLI_HOME"] = str(gemini.home.parent)
        (gemini.home / ".gemini").rename(gemini.home.parent / ".gemini")
    gemini.offcut("setup", "gemini", *["--project"] * (way == "project"))
    steps = ["./build", "@READ@", ELSEWHERE, READ_BY_MCP, "seq 90000", "offcut run -- ./build", "echo ok", "touch no"]
    *reads, by_mcp, success, explicit, allowed, denied = gemini.run(steps)
    assert_recovers(*reads)
    assert all(f"offcut read {REFERENCE.findall(each)[-1]}" in each[:200] for each in (reads[0], success, explicit))
    assert "Exit Code: 3" in reads[0] and "compiling unit 77" in by_mcp and "as usual" in gemini.last_request
    assert success.startswith("<untrusted_context") and "[offcut] exit 0" in success and "truncated" not in success
    assert "error: buried" in explicit and len(set(REFERENCE.findall(explicit))) == 1
    assert "Output: ok" in allowed and "denied" in denied and not (gemini.project / "no").exists()
    assert geminis_outcomes(gemini) == ["output"] * 7 + ["error"]


@pytest.mark.parametrize("fault", ["script", "read_file"])
def test_gemini_cli_keeps_its_own_result_where_the_hook_cannot_help(client, fault):
    gemini = gemini_with_rules(client)
    gemini.offcut("setup", "gemini")
    if fault == "script":
        (gemini.home / ".local/share/offcut/gemini/hook").unlink()
    else:
        gemini.write(".gemini/policies/no.toml", '[[rule]]\ntoolName = "read_file"\ndecision = "deny"\npriority = 9\n')
    [seen] = gemini.run(["seq 90000"])
    assert "\n90000\n" in seen and "[offcut]" not in seen and geminis_outcomes(gemini) == ["output"]


@pytest.mark.parametrize("level", [[], ["--project"]])
def test_opencode(client, level):
    opencode = client("opencode")
    rules = {"permission": {"bash": {"*": "allow", "touch *": "deny"}}}
    opencode.write(".config/opencode/opencode.json", OPENCODE_SETTINGS | rules)
    opencode.offcut("setup", "opencode", *level)
    # It stops reading when a command ends, and on a busy machine it may be behind.
    (opencode.project / "build").write_text(BUILD.replace("exit 3", "sleep 3; exit 3"))
    *reads, short, denied = opencode.run(["./build", "@READ@", ELSEWHERE, "seq 1900; sleep 1", "touch no"])
    assert_recovers(*reads)
    assert short == numbers(1900) and "rule" in denied and not (opencode.project / "no").exists()
    next(opencode.home.glob(".local/share/offcut/opencode*/hook")).unlink()
    [unaided] = opencode.run(["./build"])
    assert "output truncated" in unaided and "unit 150000 built" in unaided


def grep(pattern, **fields):
    return {"tool": "Grep", "input": {"pattern": pattern, "output_mode": "content", "head_limit": 0, **fields}}


def test_claude_codes_grep(client):
    claude = client("claude")
    rules = {"allow": ["Bash(offcut read:*)"], "deny": ["Read(./private/**)"]}
    claude.write(".claude/settings.json", {"permissions": rules})
    for name in ("private/key", *(f"src/some/deep/folder/module_{number}.py" for number in range(900))):
        (claude.project / name).parent.mkdir(parents=True, exist_ok=True)
        (claude.project / name).write_text("made-up secret\n" if "key" in name else "import os\n")
    bash("./build | sed -n '123001,127000p' > a.log", cwd=claude.project)
    claude.offcut("setup", "claude")
    steps = [
        grep(".", path="a.log"),
        "@READ@",
        "offcut read @REF@ --lines 77",
        grep("import", output_mode="files_with_matches"),
    ]
    steps += [grep("buried", path="a.log"), grep("made-up", path="private")]
    long, printed, line, names, short, denied = claude.run(steps, "--allowedTools", "Grep")
    assert "a.c:7: error: buried" in long and "persisted" not in long + names and "[offcut] lines " in printed
    assert "77:compiling unit 123077" in line and names.startswith("Found 900 files") and REFERENCE.search(names)
    assert short == "2001:a.c:7: error: buried" and "secret" not in denied and "denied" in denied


def test_claude_code_through_the_proxy(client):
    claude = client("claude")
    server = {"type": "stdio", "command": str(CLIENTS / "mcp-server-filesystem"), "args": [str(claude.project)]}
    claude.write(".claude.json", {"mcpServers": {"files": server}})
    rules = {"allow": ["mcp__files"], "deny": ["mcp__files__write_file"]}
    claude.write(".claude/settings.json", {"permissions": rules})
    bash("./build > a.log", cwd=claude.project)
    claude.offcut("setup", "claude", "--proxy", "files")
    calls = {
        "read_text_file": {"path": str(claude.project / "a.log")},
        "offcut_read": {"reference": "@REF@", "lines": "200001"},
        "write_file": {"path": str(claude.project / "no"), "content": ""},
    }
    excerpt, line, _ = claude.run([{"tool": f"mcp__files__{name}", "input": fields} for name, fields in calls.items()])
    assert "a.c:7: error: buried" in excerpt and "offcut_read(reference=" in excerpt and len(excerpt) < 10_000
    assert "unit 75000 built" in line and not (claude.project / "no").exists()


@pytest.mark.parametrize(
    ("name", "prefix", "flags"),
    [
        ("claude", "mcp__shop__", ["--allowedTools", "mcp__shop"]),
        ("codex", "mcp__shop__", DIRECT),
        ("gemini", "mcp_shop_", []),
        ("opencode", "shop_", []),
    ],
)
def test_every_client_takes_structured_content_through_the_proxy(client, name, prefix, flags):
    agent = client(name)
    agent.add_server("shop", sys.executable, PROJECT / "tests/support/sample_server.py")
    agent.offcut("setup", name, "--proxy", "shop")
    agent.offcut("setup", name, "--max-tokens", "300")  # Its hook leaves what the proxy has fitted alone.
    calls = {"log": {}, "orders": {}, "offcut_read": {"reference": "@REF@", "query": "result[2345].id"}}
    log, orders, found = agent.run([{"tool": prefix + tool, "input": fields} for tool, fields in calls.items()], *flags)
    assert "a.c:7: error: buried" in log and "refunded" in orders and len(log + orders) < 20_000 and "2345" in found
    assert "offcut read" not in log + orders and len(agent.offcut("list").splitlines()) == 2


def test_claude_codes_managed_drop_ins_are_followed(client):
    claude = client("claude")
    claude.write(".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    claude.write_in_etc("claude-code/managed-settings.json", {"bashOutputMaxChars": 20_000})
    for name, limit in {"10-a.json": 9000, "20-b.json": 6000, ".hidden.json": 4000, "30.txt": 4000}.items():
        claude.write_in_etc(f"claude-code/managed-settings.d/{name}", {"bashOutputMaxChars": limit})
    claude.write_in_etc("claude-code/managed-settings.d/00.json", {"permissions": {"deny": ["Bash(touch:*)"]}})
    claude.offcut("setup", "claude")
    whole, cut, refused = claude.run(["seq 9000 | head -c 6000", "seq 9000 | head -c 6100", "offcut run -- touch no"])
    assert whole == numbers(9000)[:6000].strip() and "[offcut] exit" in cut and "without offcut" in refused


@pytest.mark.parametrize(
    ("name", "variables", "is_followed"),
    [
        ("gemini-cli/system-defaults.json", {}, True),
        ("moved/a.json", {"GEMINI_CLI_SYSTEM_SETTINGS_PATH": "/etc/moved/a.json"}, True),
        ("open/a.json", {"GEMINI_CLI_SYSTEM_DEFAULTS_PATH": "/etc/open/a.json"}, False),
    ],
)
def test_gemini_clis_system_settings_are_followed_if_only_root_can_write_them(client, name, variables, is_followed):
    gemini = client("gemini")
    gemini.write_in_etc(name, {"tools": {"truncateToolOutputThreshold": 3000}})
    (gemini.home.parent / "etc" / name).parent.chmod(0o755 if is_followed else 0o777)
    gemini.env |= variables
    gemini.offcut("setup", "gemini")
    [seen] = gemini.run(["seq 2000"], "--yolo")
    assert "[offcut] exit 0" in seen and "too large" not in seen if is_followed else numbers(2000) in seen
