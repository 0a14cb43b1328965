"""Reading shell text for the commands whose output it prints.

It knows quotes, comments, redirections and here-documents, but expands nothing. It must never take an argument for a
program, since the account keeps programs' names. A leaf: the launcher uses it, and cannot afford `re`.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

_LONGEST_TEXT = 20_000
_LONGEST_ENDING = 2000
_DEEPEST_NESTING = 4
_SEPARATORS = ";&|()\n"
_ENDS_A_WORD = frozenset(_SEPARATORS + "<> \t\r\f\v")
_SHELLS = {"sh", "bash", "zsh", "dash"}
_PREFIXES = {
    "env", "sudo", "time", "timeout", "nice", "command", "builtin", "exec", "xargs", "npx", "{", "!",
    "if", "then", "elif", "else", "while", "until", "do",
}  # fmt: skip
_OPTIONS_WITH_A_VALUE = {
    "env": "uCS",
    "sudo": "CDghpRrtTUu",
    "time": "fo",
    "timeout": "ks",
    "exec": "a",
    "xargs": "adEIJs",
    "npx": "p",
}
_PREPARING = {
    "cd", "pushd", "popd", "export", "set", "unset", "source", ".", "shopt", "setopt", "unalias", "true", "exit", "pwd",
    ":", "for", "done", "fi", "}",
}  # fmt: skip
ANNOUNCERS = frozenset({"echo", "printf"})
_SILENT = _PREPARING | ANNOUNCERS


def commands_in(command: str | Sequence[str]) -> list[list[str]]:
    """The words of each simple command in shell text or an argv, in order.

    It looks through `sh -c`, `eval` and prefixes such as `env`, and leaves out what only prepares or announces.
    """
    return list(_commands(command, 0))


def script_in(command: str | Sequence[str]) -> str:
    """The command as one text, without the `sh -c`, the `eval` and the preamble that a client has put around it."""
    for _ in range(_DEEPEST_NESTING):
        found = list(_printing_commands(command))
        if len(found) != 1 or not (script := _script_of(found[0])):
            break
        command = script
    return command if isinstance(command, str) else " ".join(command)


def words_of(command: str) -> list[str]:
    """The words of one simple command, without prefixes such as `env`. Empty if it only assigns or redirects."""
    return _without_prefixes(next(_simple_commands(command[:_LONGEST_TEXT])))


def may_have_several_parts(script: str) -> bool:
    """Whether more than one command may print. It is cheap, and spares most calls the grammar."""
    commands = filter(None, map(_without_prefixes, _simple_commands(script[:_LONGEST_TEXT])))
    names = [name for words in commands if (name := _name(words[0])) not in _PREPARING]
    return (len(names) > 1 and not ANNOUNCERS.issuperset(names)) or len(script) > _LONGEST_TEXT


class ShellCall:
    """An argv that runs shell text, and the place in it of the script that was typed."""

    def __init__(self, argv: Sequence[str], position: int, start: int, end: int, script: str) -> None:
        self.script = script
        text = argv[position]
        self.is_evaluated = text.endswith("eval ", 0, start)
        """Whether a client's preamble runs it by `eval`, in a shell that may have the user's aliases."""
        self._argv, self._position = argv, position
        self._before, self._after = text[:start], text[end:]

    @staticmethod
    def of(argv: Sequence[str]) -> ShellCall | None:
        """`None` unless the shell is bash or zsh, and any preamble is one that we know."""
        shell = next((position for position, word in enumerate(argv) if _name(word) in ("bash", "zsh")), len(argv))
        if "-c" not in argv[shell:-1]:
            return None
        text = argv[position := argv.index("-c", shell) + 1]
        rest = _without_preamble(text)
        if rest == text and not text.startswith("eval '"):
            return ShellCall(argv, position, 0, len(text), text)
        opening = "eval '" if rest.startswith(("eval ", "&& eval ")) else " -c '"
        if opening not in rest:
            return None
        start = len(text) - len(rest) + rest.index(opening) + len(opening) - 1
        script, end = _single_quoted_at(text, start)
        return ShellCall(argv, position, start, end, script) if text[end : end + 1] in ("", " ") else None

    def running(self, script: str) -> list[str]:
        """The same argv with another script."""
        text = self._before + (quoted(script) if self._before else script) + self._after
        return [*self._argv[: self._position], text, *self._argv[self._position + 1 :]]


def quoted(text: str) -> str:
    """As one word of shell text. `shlex` would import `re`."""
    return "'" + text.replace("'", "'\\''") + "'"


def _single_quoted_at(text: str, position: int) -> tuple[str, int]:
    """What the word at `position` stands for, as far as it is in single quotes or escapes one, and where that ends."""
    parts: list[str] = []
    while True:
        if text.startswith("'", position) and (end := text.find("'", position + 1)) >= 0:
            parts.append(text[position + 1 : end])
            position = end + 1
        elif escape := next((each for each in ('"\'"', "\\'") if text.startswith(each, position)), ""):
            parts.append("'")
            position += len(escape)
        else:
            return "".join(parts), position


def _commands(command: str | Sequence[str], depth: int) -> Iterator[list[str]]:
    for words in _printing_commands(command) if depth < _DEEPEST_NESTING else ():
        if script := _script_of(words):
            yield from _commands(script, depth + 1)
        else:
            yield words


def _printing_commands(command: str | Sequence[str]) -> Iterator[list[str]]:
    """The simple commands without their prefixes, but for those that only prepare or announce."""
    for words in _simple_commands(command[:_LONGEST_TEXT]) if isinstance(command, str) else [list(command)]:
        if (words := _without_prefixes(words)) and _name(words[0]) not in _SILENT:
            yield words


def _without_preamble(text: str) -> str:
    """A client prepares its shell at length. Then Claude Code runs the model's text by `eval`, and Codex by `exec`."""
    if text.startswith("eval '"):
        return text
    if "&& pwd -P >| " in text[-_LONGEST_ENDING:] and (start := text.find("&& eval ")) >= 0:
        return text[start:]
    if text.endswith("'") and (start := text.find("\nexec '")) >= 0:
        return text[start:]
    return text


def _simple_commands(text: str) -> Iterator[list[str]]:
    # `shlex` does not say whether a `|` was quoted, and takes a newline for a space.
    words: list[str] = []
    delimiters: list[str] = []
    position, operator = 0, ""
    while position < len(text):
        character = text[position]
        if character == "#":
            position = _index(text, "\n", position)
            continue
        if character not in _ENDS_A_WORD:
            word, position = _word_at(text, position)
            is_a_descriptor = word.isdecimal() and text.startswith(("<", ">"), position)
            words += [] if operator or is_a_descriptor or word == "\n" else [word]
            delimiters += [word.removeprefix("-")] if operator == "<<" else []
            operator = ""
            continue
        position += 1
        if character in "<>" or (operator and character in "&|"):
            operator += character
        elif character in _SEPARATORS:
            yield words
            words, operator = [], ""
            while character == "\n" and delimiters:
                position = _past_line(text, delimiters.pop(0), position)
    yield words


def _past_line(text: str, line: str, position: int) -> int:
    while position < len(text):
        start, position = position, _index(text, "\n", position) + 1
        if text[start:position].strip() == line:
            break
    return position


def _index(text: str, character: str, start: int) -> int:
    """Like `str.find`, but a missing character is at the end of the text."""
    return text.find(character, start) % (len(text) + 1)


def _word_at(text: str, position: int) -> tuple[str, int]:
    """The word at `position` without its quotes, and where it ends."""
    characters: list[str] = []
    quote = ""
    while position < len(text) and (quote or text[position] not in _ENDS_A_WORD):
        character, following = text[position], text[position + 1 : position + 2]
        if character == quote or (not quote and character in "'\""):
            quote = "" if quote else character
        elif character == "\\" and (not quote or (quote == '"' and following in '$`"\\')):
            characters.append(following)
            position += 1
        else:
            characters.append(character)
        position += 1
    if text.startswith("=(", position - 1):  # The items of an array are no command.
        position = _index(text, ")", position) + 1
    return "".join(characters), position


def _without_prefixes(words: list[str]) -> list[str]:
    prefix, is_a_value = "", False
    for position, word in enumerate(words):
        is_option = bool(prefix) and (word.startswith(("-", "{}")) or word[:1].isdecimal())
        is_assignment = "=" in word and word.partition("=")[0].rstrip("+").isidentifier()
        if _name(word) in _PREFIXES and not is_a_value:
            prefix = _name(word)
        elif not (is_a_value or is_option or is_assignment):
            return words[position:]
        is_a_value = is_option and len(word) == 2 and word[1] in _OPTIONS_WITH_A_VALUE.get(prefix, "")
    return []


def _script_of(words: list[str]) -> str:
    """What an `eval` or a shell runs, with the argument that follows a script in place of `$0`."""
    if words[0] == "eval":
        return " ".join(words[1:])
    for position, word in enumerate(words[:-1]) if _name(words[0]) in _SHELLS else ():
        if word.startswith("-") and word.endswith("c") and word[1:].isalpha():
            script, *names = words[position + 1 :]
            return _without_preamble(script.replace("$0", names[0]) if names else script)
    return ""


def _name(program: str) -> str:
    return program.rpartition("/")[2]
