"""The commands that an agent's client forbids, or asks about. A leaf, until a client's file may have such a rule.

A client matches its rules against what the model has typed, so `offcut run -- git push` would pass a rule for
`git push`. Offcut refuses to run such a command, and the model then gives it to the client plainly.
"""

from __future__ import annotations

import os

from ..._base.shell_text import commands_in
from .._surroundings import is_under_claude_code
from .limits import claude_settings_files, folders_from_here, gemini_settings_files, text_of_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    _RuleFile = tuple[str, str, Callable[[str], Iterator[str]]]
    """A path, a word without which it has no rule for us, and what gives its rules as regular expressions."""

_END_OF_WORD = r"(?: |\Z)"


def refusal_by_client_rules(command: str | Sequence[str]) -> str:
    """Empty unless the client that has started this process has a rule against a program of this command."""
    for path, word, rules_in in _rule_files():
        if word not in (text := text_of_settings(path)):
            continue
        import re

        try:
            rules = [re.compile(rule, re.DOTALL) for rule in rules_in(text)]
        except (ValueError, SyntaxError, TypeError, AttributeError, re.error):
            continue  # The client cannot read it either.
        for words in commands_in(command):
            spellings = (" ".join(words), " ".join([os.path.basename(words[0]), *words[1:]]))
            if any(rule.match(spelling) for rule in rules for spelling in spellings):
                return (
                    f"a rule in {path} forbids this `{words[0][:40]}` command or asks about it, and would not see it"
                    " inside offcut; nothing was run, so give the command without offcut"
                )
    return ""


def _rule_files() -> Iterator[_RuleFile]:
    env = os.environ
    home = env.get("HOME") or os.path.expanduser("~")
    if is_under_claude_code():
        yield from ((path, "Bash(", _claudes) for path in claude_settings_files(env))
    if "CODEX_THREAD_ID" in env:
        for folder in (env.get("CODEX_HOME") or f"{home}/.codex", "/etc/codex", *_above(".codex")):
            yield from ((path, "decision", _codexs) for path in _files_in(f"{folder}/rules", ".rules"))
    if "GEMINI_CLI" in env:
        for folder in {*map(os.path.dirname, gemini_settings_files(env, os.curdir)), *_above(".gemini")}:
            yield f"{folder}/settings.json", "run_shell_command(", _geminis_excluded
            yield from ((path, "command", _geminis) for path in _files_in(f"{folder}/policies", ".toml"))
    if "OPENCODE" in env:
        users = f"{env.get('XDG_CONFIG_HOME') or f'{home}/.config'}/opencode"
        for folder in (users, *folders_from_here(), *_above(".opencode")):
            yield from ((f"{folder}/opencode.{kind}", '"bash"', _opencodes) for kind in ("json", "jsonc"))


def _claudes(text: str) -> Iterator[str]:
    permissions = _json(text).get("permissions", {})
    for rule in (*permissions.get("deny", ()), *permissions.get("ask", ())):
        if rule.startswith("Bash(") and rule.endswith(")"):
            glob = rule.removeprefix("Bash(")[:-1]
            yield from _unless_for_all(f"{glob[:-2]} *" if glob.endswith(":*") else glob)


def _codexs(text: str) -> Iterator[str]:
    """Its rules are Starlark, whose syntax is Python's."""
    import ast
    import contextlib
    import re

    for call in (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)):
        with contextlib.suppress(ValueError):  # Its arguments are computed.
            given = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
            if given.get("decision") in ("forbidden", "prompt") and "pattern" in given:
                choices = ([word] if isinstance(word, str) else word for word in given["pattern"])
                yield " ".join(f"(?:{'|'.join(map(re.escape, words))})" for words in choices) + _END_OF_WORD


def _geminis(text: str) -> Iterator[str]:
    import re
    import tomllib

    for rule in tomllib.loads(text).get("rule", ()):
        if rule.get("decision") != "allow":
            prefixes = rule.get("commandPrefix", ())
            for prefix in [prefixes] if isinstance(prefixes, str) else prefixes:
                yield re.escape(prefix) + _END_OF_WORD
            yield from [rule["commandRegex"]] if "commandRegex" in rule else []


def _geminis_excluded(text: str) -> Iterator[str]:
    for tool in _json(text).get("tools", {}).get("exclude", ()):
        if tool.startswith("run_shell_command("):
            yield from _unless_for_all(f"{tool.removeprefix('run_shell_command(')[:-1]} *")


def _opencodes(text: str) -> Iterator[str]:
    rules = _json(text).get("permission", {}).get("bash", {})
    for glob, decision in rules.items():
        yield from _unless_for_all(glob) if decision != "allow" else ()


def _unless_for_all(glob: str) -> Iterator[str]:
    """The glob as a regular expression. One for every command has been applied to ours already."""
    import re

    if glob.strip("* "):
        ending = _END_OF_WORD if glob.endswith(" *") else r"\Z"
        yield ".*".join(map(re.escape, glob.removesuffix(" *").split("*"))) + ending


def _json(text: str) -> Any:
    from .json_text import parse

    return parse(text, allows_last_commas=True)


def _above(name: str) -> Iterator[str]:
    return (f"{folder}/{name}" for folder in folders_from_here())


def _files_in(folder: str, ending: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in sorted(os.listdir(folder)) if name.endswith(ending)]
    except OSError:
        return []
