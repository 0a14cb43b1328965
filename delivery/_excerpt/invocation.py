"""Reading shell text for the programs whose output it prints.

It only guides the choice of a view, so it need not be exact, and text that it cannot read has no programs.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_LONGEST_TEXT = 20_000
_DEEPEST_NESTING = 4
_TOKEN = r"""(?s)([0-9]*[<>][<>&|]*)|([;&|()\n]+)|((?:'[^']*'|"(?:[^"\\]|\\.)*+"|\\.|[^\s;&|()<>'"\\])++)"""
_QUOTED = r"""(?s)'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)"""
_SHELLS = {"sh", "bash", "zsh", "dash"}
_PREFIXES = {"env", "sudo", "time", "timeout", "nice", "command", "exec", "xargs", "npx", "do", "then", "{", "!"}
_SILENT = {
    "cd", "pushd", "popd", "export", "set", "source", ".", "shopt", "setopt", "unalias", "true", "exit", "pwd", ":",
    "echo", "printf", "for", "done", "fi", "}",
}  # fmt: skip


class Program(NamedTuple):
    name: str
    """Without its folder. A subcommand of git or its like is part of it, as in `git log`."""
    arguments: tuple[str, ...]

    @property
    def operands(self) -> list[str]:
        return [argument for argument in self.arguments if not argument.startswith("-")]


def programs_in(text: str, depth: int = 0) -> list[Program]:
    """In order, looking through `sh -c`, `eval` and prefixes, and without those that only prepare or announce."""
    found: list[Program] = []
    for words in _simple_commands(text[:_LONGEST_TEXT]) if depth < _DEEPEST_NESTING else ():
        if not (words := _without_prefixes(words)):
            continue
        name, arguments = words[0].rpartition("/")[2], words[1:]
        if name == "eval":
            found += programs_in(" ".join(arguments), depth + 1)
        elif name in _SHELLS and (script := _script_of(arguments)):
            found += programs_in(script, depth + 1)
        elif name in ("git", "hg", "jj", "svn"):
            found.append(_with_subcommand(name, arguments))
        elif name not in _SILENT:
            found.append(Program(name, tuple(arguments)))
    return found


def _simple_commands(text: str) -> Iterator[list[str]]:
    # `shlex` does not say whether a `|` was quoted, and takes a newline for a space.
    words: list[str] = []
    is_redirected = False
    for redirection, separator, word in re.findall(_TOKEN, text):
        if separator:
            yield words
            words = []
        elif word and not is_redirected:
            words.append(re.sub(_QUOTED, _unquoted, word))
        is_redirected = bool(redirection)
    yield words


def _unquoted(match: re.Match[str]) -> str:
    single, double, escaped = match.groups("")
    return single + re.sub(r'\\([$`"\\])', r"\1", double) + escaped


def _without_prefixes(words: list[str]) -> list[str]:
    for position, word in enumerate(words):
        is_option_of_a_prefix = position > 0 and re.match(r"-|[0-9]|\{\}", word)
        if word not in _PREFIXES and not re.match(r"\w+=", word) and not is_option_of_a_prefix:
            return words[position:]
    return []


def _script_of(arguments: Sequence[str]) -> str:
    """The text after `-c`, with the argument that follows it in place of `$0`."""
    for position, argument in enumerate(arguments[:-1]):
        if re.fullmatch(r"-[a-z]*c", argument):
            script, *names = arguments[position + 1 :]
            return script.replace("$0", names[0]) if names else script
    return ""


def _with_subcommand(name: str, arguments: Sequence[str]) -> Program:
    for position, argument in enumerate(arguments):
        is_value = position > 0 and arguments[position - 1] in ("-C", "-c", "-R")
        if not argument.startswith("-") and not is_value:
            return Program(f"{name} {argument}", tuple(arguments[position + 1 :]))
    return Program(name, tuple(arguments))
