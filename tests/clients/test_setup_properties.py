"""Set-up over generated settings files: it is undone to the byte, or refused with a message and no change."""

import json
import os
import shutil
import tomllib
from pathlib import Path
from unittest.mock import ANY

import pytest
from hypothesis import assume, event, given, settings
from hypothesis import strategies as st

from offcut.host._agents import setup_of
from offcut.host._setup.parts import SetupOptions
from offcut.host._setup.settings import ClientSettings
from offcut.host._setup.setup import set_up, set_up_proxy
from offcut.scopes import OffcutError
from support.common import OFFCUT, STRESS, state

many = settings(max_examples=3000 if STRESS else 150)

scalars = st.sampled_from(
    ["", "x", "offcut", 'a"#//,}]', "1", "\0", "../up", "~no/x", "settings.json", 0, 1.5, True, float("nan")]
)
anything = st.recursive(scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("k"), inner))
text = st.sampled_from(["x", "# not a comment", "é"])


def table(**members):
    return st.fixed_dictionaries({}, optional=members)


def documents(value):
    """The keys that set-up looks at, each with what `value` makes of its proper strategy."""
    server = value(table(command=value(st.just("offcut")), args=value(st.just(["mcp"])), env=value(table(A=text))))
    servers = value(table(other=table(command=text), offcut=server))
    names = value(st.lists(value(st.just("TEAM.md")), max_size=2))
    variables = value(table(A=text, PATH=value(text), SHLVL=value(st.just("1"))))
    hooks = value(
        st.lists(value(table(matcher=text, hooks=value(st.lists(value(table(command=text)), max_size=2)))), max_size=2)
    )
    return table(
        model=text,
        mcp_servers=servers,
        mcpServers=servers,
        env=value(table(A=value(text), OFFCUT_HOME=value(st.just("/x")))),
        context=value(table(fileName=names)),
        sandbox=value(table(enabled=value(st.booleans()), filesystem=value(table(allowWrite=names)))),
        project_doc_fallback_filenames=names,
        projects=value(table()),
        shell_environment_policy=value(table(inherit=value(text), set=variables)),
        hooks=value(table(AfterTool=hooks, PostToolUse=hooks)),
        tui=table(theme=text),
    )


proper = documents(lambda strategy: strategy)
improper = documents(lambda strategy: st.one_of(strategy, strategy, anything))


def as_json(draw, value):
    def gap():
        return draw(st.sampled_from(["", "", " ", "\n  ", "\n\t", " // a, {note}\n", "/* note */"]))

    if isinstance(value, list):
        return f"[{','.join(gap() + as_json(draw, item) for item in value)}{gap()}]"
    if not isinstance(value, dict):
        return json.dumps(None if value == 0 else value)
    members = [f"{gap()}{json.dumps(name)}:{gap()}{as_json(draw, member)}" for name, member in value.items()]
    return f"{{{','.join(members)}{gap()}}}"


def inline(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {inline(member)}" for name, member in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("NaN", "nan")


def as_toml(draw, value, header=(), dotted=()):
    """Its lines, and those of the tables that must follow. Each table is written in any of TOML's three ways."""
    lines, later = [], []
    for name, member in value.items():
        lines += draw(st.sampled_from([[], [], [""], ["# [mcp_servers.old]"]]))
        comment = draw(st.sampled_from(["", "", "  # it's {mine}"]))
        key = (*dotted, draw(st.sampled_from([name, name, f'"{name}"'])))
        way = draw(st.sampled_from(["inline", "dotted", "header"])) if isinstance(member, dict) else "inline"
        if way == "inline":
            lines.append(f"{'.'.join(key)} = {inline(member)}{comment}")
        elif way == "dotted":
            own, below = as_toml(draw, member, header, key)
            lines, later = lines + own, later + below
        else:
            own, below = as_toml(draw, member, (*header, *key))
            later += [f"[{'.'.join((*header, *key))}]{comment}", *own, *below]
    return lines, later


@st.composite
def saved(draw, client, contents):
    if client == "codex":
        lines, later = as_toml(draw, draw(contents))
        body = "\n".join(lines + later)
        assume(isinstance(tomllib.loads(body), dict))
    else:
        body = draw(st.just("") | st.just("// only a note") | contents.map(lambda each: as_json(draw, each)))
    body += draw(st.sampled_from(["", "\n", "\n\n"]))
    return draw(st.sampled_from(["", "\ufeff"])) + body.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


def set_up_and_remove(client, project, data, contents):
    """Says whether set-up took the file."""
    for root in (Path.home(), Path.cwd()):
        for name in os.listdir(root):
            shutil.rmtree(root / name) if (root / name).is_dir() else (root / name).unlink()
    folder = (Path.cwd() if project else Path.home()) / f".{client}"
    name = {"codex": "config.toml", "claude": "settings.local.json" if project else None}.get(client) or "settings.json"
    folder.mkdir()
    (folder / name).write_bytes(data.draw(saved(client, contents)).encode())
    if notes := data.draw(st.sampled_from([None, "Be kind", "Be kind\r\n", "Be\rkind\r", "\n"])):
        for file in ("AGENTS.md", "GEMINI.md"):
            ((Path.cwd() if project else folder) / file).write_bytes(notes.encode())

    def everything():
        return state(Path.home()), state(Path.cwd())

    before = everything()
    try:
        set_up(setup_of(client), SetupOptions(project, wrap=client == "codex" and data.draw(st.booleans())))
    except OffcutError as error:
        event("refused")
        assert everything() == before and "was left alone" in str(error)
        return False
    assert b"offcut" in (folder / name).read_bytes()
    if data.draw(st.booleans()):
        set_up(setup_of(client), SetupOptions(project, max_tokens=500))
    set_up(setup_of(client), SetupOptions(project, remove=True))
    assert everything() == before
    return True


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
@many
@given(project=st.booleans(), data=st.data())
def test_set_up_then_remove_restores_every_byte(client, project, data):
    def has_no_broken_server(document):
        return all(
            "command" in document.get(key, {}).get("offcut", ["command"]) for key in ("mcp_servers", "mcpServers")
        )

    assert set_up_and_remove(client, project, data, proper.filter(has_no_broken_server))


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
@many
@given(project=st.booleans(), data=st.data())
def test_any_value_of_any_type_is_taken_or_refused_with_a_message(client, project, data):
    set_up_and_remove(client, project, data, improper)


@pytest.mark.parametrize("rest", [".A]", ".A.b]\nc = 'x'", "]\nA = 1", "]\nA = ['x']"])
def test_a_variable_with_which_codex_would_not_start_is_named(rest):
    (path := Path.home() / ".codex/config.toml").parent.mkdir()
    path.write_text(f"[shell_environment_policy.set{rest}\n")
    before = state(Path.home())
    with pytest.raises(OffcutError, match=r"left alone: shell_environment_policy\.set\.A is not a string"):
        set_up(setup_of("codex"), SetupOptions())
    assert state(Path.home()) == before


@pytest.mark.parametrize("client", ["codex", "gemini"])
@many
@given(data=st.data(), tokens=st.sampled_from([None, 500]), by_name=st.booleans())
def test_a_proxy_is_put_before_a_program_and_taken_away_to_the_byte(client, data, tokens, by_name):
    words = st.lists(st.sampled_from(["-y", "--", "a, b]", "# x", "é"]), max_size=3)
    server = st.fixed_dictionaries({"command": text}, optional={"args": words, "env": table(A=text)})
    key, name = ("mcp_servers", "config.toml") if client == "codex" else ("mcpServers", "settings.json")
    before = data.draw(saved(client, st.fixed_dictionaries({key: st.fixed_dictionaries({"it": server})})))
    assume('"it"' in before or client == "codex")
    before = before.replace("\\u00e9", "é")  # The command is moved, and may be escaped in another way then.
    path = Path.home() / f".{client}" / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(before.encode())
    old = ClientSettings(path).get((key, "it"))
    set_up_proxy(setup_of(client), ["it"], SetupOptions())
    set_up_proxy(setup_of(client), ["it"], SetupOptions(max_tokens=tokens))
    ours = ["proxy", "--name=it", *["--max-tokens=500"] * bool(tokens), "--"]
    assert ClientSettings(path).get((key, "it")) == old | {
        "command": "/bin/sh",
        "args": ["-c", ANY, OFFCUT, *ours, old["command"], *old.get("args", [])],
    }
    set_up_proxy(setup_of(client), ["it"], SetupOptions(remove=True)) if by_name else set_up(
        setup_of(client), SetupOptions(remove=True)
    )
    assert path.read_bytes().decode() == before
