"""No piece of a secret reaches a reader, by any route, wherever chunks and pages are cut."""

import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from offcut.delivery import Budget, FileStore
from offcut.host import BlockingHost, Settings
from support import frameworks
from support.common import (
    OFFCUT,
    REFERENCE,
    STRESS,
    eventually,
    needs,
    numbers,
    offcut,
    pages,
    raw,
    reference,
    seen,
    sh,
    started,
    users_file,
)
from support.planted import MARKER, TOKEN, key_block, planted
from support.wire import connected, proxied

MASKING = {"OFFCUT_MASK_SECRETS": "1"}
# It writes a file in pieces that end at the given offsets.
WRITER = """
import os, sys, time
data, pause, start = open(sys.argv[1], "rb").read(), float(sys.argv[2]), 0
for end in [*map(int, sys.argv[3:]), len(data)]:
    os.write(1, data[start:end])
    start = end
    time.sleep(pause)
"""
# The server's answer to a request is that request's `say`, and so is a log message before it.
PARROT = """
import json, sys
for request in map(json.loads, sys.stdin):
    said = request.get("params", {}).get("say", {"result": {"capabilities": {}, "tools": []}})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": said}}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **said}), flush=True)
"""
SHAPES = {
    "make": lambda number, line: f"step {number}: error: {line}" if number % 7 == 0 else line,
    "grep -rn e .": lambda number, line: f"src/f{number // 9}.py:{number}:{line}",
    "cat a.py": lambda number, line: f"def f{number}():\n    pass\n{line}" if " " in line[:5] else line,
    "git diff": lambda number, line: f"diff --git a/x b/x\n@@ -0,0 +1,9 @@\n+{line}" if number == 0 else f"+{line}",
}


def in_pieces(name, cuts, pause=0):
    return [sys.executable, "-S", "-c", WRITER, str(name), str(pause), *map(str, sorted(cuts))]


def among_lines(texts, count, chance):
    lines = [f"line {number} says nothing" for number in range(count)]
    for text in texts:
        lines.insert(chance.randrange(len(lines) + 1), text)
    return "\n".join(lines) + "\n"


def inside_each(secrets, data, chance):
    return [data.index(secret.encode()) + chance.randrange(1, len(secret)) for secret in secrets]


@needs("git")
@settings(max_examples=40 if STRESS else 4, phases=[Phase.generate])  # A case is too slow to shrink.
@given(st.integers(0, 1 << 30), st.sampled_from([0, 40, 400]), st.sampled_from([150, 400, 2000]))
def test_every_route(seed, count, tokens):
    secret, chance = planted(seed), random.Random(seed)
    text = among_lines(secret.texts, count, chance)
    data, folder = text.encode(), Path(tempfile.mkdtemp(dir=Path.cwd()))
    cuts = inside_each(secret.secrets, data, chance)
    (folder / "text").write_bytes(data)
    (folder / "data.json").write_text(json.dumps([{"n": n, "text": each} for n, each in enumerate(secret.texts)] * 40))
    subprocess.run(["git", "init", "-q", folder], check=True)
    options = {"budget": Budget(tokens), "cwd": folder}
    answers = {}

    with BlockingHost(store=FileStore(), settings=Settings(mask_secrets=True)) as host:

        def ask(route, *argv, **more):
            result = host.run(argv, **options | more)
            assert result.failure_class == "", (route, result)
            answers[route] = answers.get(route, "") + result.stdout + result.stderr
            return result

        def follow(route, *argv, **more):
            answers[route] = "".join(page.stdout + page.stderr for page in pages(host, list(argv), **options | more))

        # Only the calls that make new output, or read files, have the variable.
        env = {"env": os.environ | secret.env}
        ask("run", "run", "--", *in_pieces("text", cuts), **env)
        ask("pty", "run", "--pty", "--", *in_pieces("text", cuts), **env)
        older = ask("stored", "run", "-c", f"seq 3000; : {shlex.join(secret.texts[2:4])}", **env).references[0].id
        name = ask("stored", "run", "-c", "cat text; seq 3000", **env).references[0].id
        for command, shape in SHAPES.items():
            shaped = "".join(f"{shape(*each)}\n" for each in enumerate((text * 3).splitlines()))
            ask("views", "fit", "--command", command, "--focus", "[A-Z]", stdin=shaped, **env)
        follow("pages", "read", name, "--bytes", f"0-{len(data)}")
        follow("grep", "read", name, "--grep", "[A-Z]", "-C", "1")
        for cut in cuts:
            ask("bytes", "read", name, "--bytes", f"{cut}-{cut + 30}")
            ask("bytes", "read", name, "--bytes", f"{max(0, cut - 30)}-{cut}")
            ask("bytes", "read", name, "--clean", "--from", str(cut), "-n")
        queried = ask("json", "fit", "data.json", **env).references[0].id
        follow("query", "read", queried, "--query", "[:7].text")
        follow("query of a string", "read", queried, "--query", "[6].text")
        for rest in ask("cat", "cat", "-n", "text", "data.json", **env).references:
            ask("cat", "read", rest.id)
        for whole in ask("diff", "diff", name, older).references:
            follow("diff", "read", whole.id)
        ask("changes", "run", "--track", "--", "cp", "text", "copy", **env)
        change = REFERENCE.findall(answers["changes"])[-1]
        follow("changes", "read", change, **env)
        ask("changes", "changes", "show", change, **env)
        ask("list", "list", budget=Budget(2000))
        session = ask("session", "session", "start", "--", *in_pieces("text", cuts, 0.03), **env).stdout.strip()
        while "exit" not in ask("session", "session", "wait", session, "--quiet", "0.01").stderr:
            ask("session", "session", "screen", session)
            ask("session", "read", session, "--tail", "2")
        assert raw(name) == data + numbers(3000).encode()

    answers["--json"] = seen(offcut("--json", "run", "--", *in_pieces(folder / "text", cuts), env=MASKING | secret.env))
    answers["list --json"] = seen(offcut("list", "--json", "--all", env=MASKING))
    answers["show"] = seen(offcut("show", name, env=MASKING))
    with connected([OFFCUT, "mcp"], env=os.environ | MASKING) as server:
        answers["mcp"] = "".join(server.text("read", reference=name, bytes=f"{cut}-{cut + 99}") for cut in cuts)
    with connected(
        proxied(sys.executable, "-c", PARROT, tokens=tokens), env=os.environ | MASKING | secret.env
    ) as proxy:
        content = [{"type": "text", "text": text}]
        for said in (
            {"result": {"content": content, "structuredContent": {"found": secret.texts}}},
            {"error": {"code": 1, "message": text}},
        ):
            proxy.ask("tools/call", name="tool", arguments={}, say=said)
        proxy.ask("resources/read", uri="a:b", say={"result": {"contents": [{"uri": "a:b", "text": text}]}})
        answers["proxy"] = json.dumps(proxy.heard, ensure_ascii=False)

    assert {route: secret.left_in(answer) for route, answer in answers.items() if secret.left_in(answer)} == {}
    may_show_none = {"run", "pty", "stored", "show", "--json", "list --json", "json", "cat", "views"}
    assert {route for route, answer in answers.items() if not MARKER.search(answer)} <= may_show_none


@pytest.mark.parametrize("rule", ["", "[[rules]]\nmatch = '*'\nleave_alone = true"])
def test_live_lines(rule):
    secret = planted(1)
    Path(".offcut.toml").write_text(f"max_tokens = 20000\nmask_secrets = true\n{rule}")
    Path("text").write_text("\n".join(secret.texts) + "\n")
    cuts = inside_each(secret.secrets, Path("text").read_bytes(), random.Random(1))
    slow = seen(offcut("run", "--", *in_pieces("text", [0] * 9 + cuts, 0.2), env=secret.env))
    assert secret.left_in(slow) == [] and set(MARKER.findall(slow)) == set(
        MARKER.findall(seen(sh("cat text", env=secret.env)))
    )


def test_the_quote_in_a_status_line():
    script = f"seq 900; printf 'use {TOKEN[:16]}'; sleep 0.2; printf '{TOKEN[16:]} now? '; read -r _"
    with started("run", "-c", script, stdin=subprocess.PIPE, env=os.environ | MASKING) as process:
        assert 'latest line: "use * now?"' in MARKER.sub("*", process.stderr.readline().decode())


def test_a_word_that_is_cut_by_the_sample_of_a_long_line_is_left_out():
    secret = planted(2)
    Path("text").write_text("".join(f"{'x' * (number % 50)} error {secret.texts[2]} " for number in range(60_000)))
    shown = seen(offcut("fit", "text", "--status", "1", env=MASKING))
    assert secret.left_in(shown) == [] and MARKER.search(shown)


def test_a_person_sees_secrets_unless_asked_and_raw_stays_exact():
    assert sh(f"echo {TOKEN}").stdout == sh(f"echo {TOKEN}", "--raw", env=MASKING).stdout == f"{TOKEN}\n".encode()
    name = reference(sh(f"echo {TOKEN}; seq 9000; echo {TOKEN}"))
    assert TOKEN.encode() in raw(name, env=MASKING) and TOKEN in seen(offcut("show", name, "--raw", env=MASKING))
    assert TOKEN not in seen(offcut("show", name, env=MASKING))


def test_a_variables_secret_is_recalled_only_for_the_output_that_has_it():
    name = reference(sh("echo webshop; seq 9000", env=MASKING | {"DB_PASSWORD": "webshop"}))
    assert (
        MARKER.match(seen(offcut("read", name, env=MASKING))) and sh("echo webshop", env=MASKING).stdout == b"webshop\n"
    )
    assert seen(offcut("read", reference(sh("echo webshop; seq 9000")), env=MASKING)).startswith("webshop\n")


def test_a_range_of_a_file_and_a_later_wait_are_judged_by_the_lines_before():
    Path("d.yaml").write_text("- name: DB_PASSWORD\n  value: hunter22\n")
    offcut("session", "start", "--name", "s", "--no-pty", "-c", "head -n 1 d.yaml; read -r _; tail -n 1 d.yaml")
    offcut("session", "wait", "s", "--pattern", "name", env=MASKING)
    for argv in (["cat", "d.yaml:2"], ["session", "send", "s", "go", "--wait", "value"]):
        assert MARKER.sub("*", offcut(*argv, env=MASKING).stdout.decode()) == "  value: *\n"


def test_a_session_holds_back_half_a_word_but_not_a_prompt():
    script = f"printf 'use {TOKEN[:16]}'; read -r _; printf '{TOKEN[16:]}\\nName:'; read -r _"
    offcut("session", "start", "--name", "s", "--no-pty", "-c", script)
    eventually(lambda: raw("s"))
    assert offcut("session", "wait", "s", "--quiet", 0.1, env=MASKING).stdout == b"use [... still being written]\n"
    later = offcut("session", "send", "s", "go", "--wait", "Name", env=MASKING).stdout.decode()
    offcut("session", "stop", "s")
    assert MARKER.sub("*", later).rstrip() == "use *\nName:"


def test_an_owners_filter_works_beside_masking():
    with BlockingHost(line_filter=lambda line: [(0, 1, "#")], settings=Settings(mask_secrets=True)) as host:
        assert MARKER.sub("*", host.fit(f"a {TOKEN}\nb\n")) == "# *\n#\n"


def test_output_is_withheld_if_a_pattern_takes_too_long():
    users_file("mask_secrets = true\nsecret_patterns = '(a|aa)+$'")
    shown = seen(sh(f"echo {TOKEN} {'a' * 90}!"))
    assert "takes too long" in shown and "aaaaaaaa" not in shown and TOKEN not in shown


def test_the_proxy_keeps_images_and_the_shape_of_structured_content():
    image = {"type": "image", "mimeType": "image/png", "data": key_block().split("\n")[1]}
    result = {"content": [image], "structuredContent": {"user": {"password": "hunter22", "age": 7}}}
    with connected(proxied(sys.executable, "-c", PARROT), env=os.environ | MASKING) as proxy:
        answer = proxy.ask("tools/call", name="tool", arguments={}, say={"result": result})
    assert MARKER.sub("hunter22", json.dumps(answer)) == json.dumps(result) != json.dumps(answer)


@pytest.mark.parametrize("agent", [frameworks.pydantic_ai, frameworks.langchain, frameworks.openai_agents])
def test_the_adapters(agent):
    def short() -> str:
        """Give a token."""
        return f"use {TOKEN}"

    def value() -> dict:
        """Give a password."""
        return {"password": "hunter22"}

    def long() -> str:
        """Give many tokens."""
        return f"use {TOKEN}\n" * 3000

    steps = [("short", {}), ("value", {}), ("long", {}), frameworks.read_of(lines="7")]
    results = agent(steps, tools=[short, value, long], settings=Settings(mask_secrets=True))
    assert all(MARKER.search(each) and TOKEN not in each and "hunter22" not in each for each in results)
