"""What a command says of its output: which programs print it, and with which options.

Of a searcher's options, only those that are known to keep the form `PATH:LINE:TEXT` are let through. Any other, such
as `-c`, `-o`, `-b` or `--json`, may print something else.
"""

import re
from collections.abc import Collection, Sequence

from ..._base.quick_typing import NamedTuple
from ..._base.shell_text import commands_in

_GIVEN_FILES = "{}"
"""The operand of a program to which `xargs` or `find` hands its files."""

_ASSIGNMENTS = r"""^(?:\w+=(?:'[^']*'|"[^"]*"|[^\s'"])*+\s+)+"""
_XARGS_FOLLOWS = "offcut-xargs"
_NAMES_NO_PROGRAM = {"fit", "tool"}
"""What stands for the command where only its output is known."""
_PICKING_OPTIONS = {"-v", "-i", "-w", "-x", "-E", "-F", "-P", "-S", "-e", "--line-buffered"}
_NUMBER_OPTION = r"-[0-9]+"

SEARCHERS = {"grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "ugrep", "git grep"}

_MOST_ALTERNATIVES = 40
_LONG_WITH_A_VALUE = (
    "--regexp --file --max-count --context --after-context --before-context --include --exclude --exclude-dir "
    "--exclude-from --binary-files --directories --devices --glob --iglob --type --type-not --type-add --max-depth "
    "--max-columns --max-filesize --sort --sortr --threads --encoding --engine --ignore-file --ignore --ignore-dir"
)
_LONG_SWITCHES = (
    "--extended-regexp --fixed-strings --basic-regexp --perl-regexp --pcre2 --ignore-case --smart-case --word-regexp "
    "--case-sensitive --line-regexp --invert-match --recursive --dereference-recursive --line-number --with-filename "
    "--text --binary --color --colour --line-buffered --hidden --follow --unrestricted --search-zip --heading --break "
    "--pretty --cached --untracked --full-name --recurse-submodules --exclude-standard --all-match --and --or --not "
    "--max-columns-preview --crlf --trim --files-with-matches --files-without-match --files -NUMBER"
)
_PLACE_OPTIONS = {"-n", "--line-number", "--column", "--vimgrep", "-b", "--byte-offset"}
_NAME_OPTIONS = {"-l", "--files", "--files-with-matches", "--files-without-match"}


class Options(NamedTuple):
    given: list[tuple[str, str]]
    """Each option with its value. `-rn` is `-r` and `-n`."""
    operands: list[str]

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self.given}

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.given if name in names]


class Program(NamedTuple):
    name: str
    """Without its folder. A subcommand of git or its like is part of it, as in `git log`."""
    arguments: tuple[str, ...]

    @property
    def operands(self) -> list[str]:
        return self.options().operands

    def options(self, with_a_value: Collection[str] = ()) -> Options:
        """Its arguments as GNU programs read them. A bare count, as in `head -5`, is the value of `-NUMBER`."""
        found, words = Options([], []), iter(self.arguments)
        for word in words:
            if word == "--":
                found.operands.extend(words)
            elif word.startswith("--"):
                name, equals, value = word.partition("=")
                found.given.append((name, next(words, "") if name in with_a_value and not equals else value))
            elif re.fullmatch(_NUMBER_OPTION, word):
                found.given.append(("-NUMBER", word[1:]))
            elif word.startswith("-") and word != "-":
                for end, letter in enumerate(word[1:], 2):
                    if f"-{letter}" in with_a_value:
                        found.given.append((f"-{letter}", word[end:] or next(words, "")))
                        break
                    found.given.append((f"-{letter}", ""))
            else:
                found.operands.append(word)
        return found


class Pipeline(NamedTuple):
    printers: list[Program]
    """The programs that write lines of their own, as opposed to those that only pick or sort another's."""
    is_unbroken: bool
    """Whether their lines come in order, from the first, with none left out before the last."""


def programs_in(text: str) -> list[Program]:
    return [_program(words) for words in commands_in(text)]


def in_brief(text: str, width: int = 40) -> str:
    """The first words of this shell text, by which to name it. Variables that it sets first are left out."""
    line = text.strip().partition("\n")[0]
    first, *others = (re.sub(_ASSIGNMENTS, "", line) or line).split() or [""]
    brief = first if len(first) <= width else f"...{first[-width:]}"
    for word in others:
        if len(brief) + len(word) >= width:
            return f"{brief} ..."
        brief += f" {word}"
    return brief


def is_unknown(programs: Sequence[Program]) -> bool:
    """Whether nothing says what has printed the output, as for a tool's result or for `fit` without `--command`."""
    return all(program.name in _NAMES_NO_PROGRAM for program in programs)


def always_runs_the_same(programs: Sequence[Program]) -> bool:
    """Whether two outputs of this command are two runs of one thing. A session's are parts of whatever was typed."""
    return not is_unknown(programs) and programs[0].name != "session"


def pipeline_of(text: str) -> Pipeline:
    # `commands_in` looks through `xargs`, but `xargs grep` searches files where a bare `grep` picks lines.
    programs = programs_in(re.sub(r"\|\s*(?=xargs\s)", f"| {_XARGS_FOLLOWS} | ", text))
    printers: list[Program] = []
    is_unbroken = True
    for before, program in zip([None, *programs], programs, strict=False):
        if before and before.name == _XARGS_FOLLOWS:
            printers, is_unbroken = [program._replace(arguments=(*program.arguments, _GIVEN_FILES))], True
        elif not before or not _only_picks_lines(program):
            printers.append(_run_by_find(program) or program)
        elif program.name not in ("head", "cat", "tee"):
            is_unbroken = False
    return Pipeline(printers, is_unbroken)


def _program(words: Sequence[str]) -> Program:
    name, arguments = words[0].rpartition("/")[2], words[1:]
    for position, argument in enumerate(arguments) if name in ("git", "hg", "jj", "svn") else ():
        is_value = position > 0 and arguments[position - 1] in ("-C", "-c", "-R")
        if not argument.startswith("-") and not is_value:
            return Program(f"{name} {argument}", tuple(arguments[position + 1 :]))
    return Program(name, tuple(arguments))


def _run_by_find(program: Program) -> Program | None:
    if program.name != "find" or "-exec" not in program.arguments[:-1]:
        return None
    words = program.arguments[program.arguments.index("-exec") + 1 :]
    return _program(words[:-1] if words[1:] and words[-1] in (";", "+") else words)


def _only_picks_lines(program: Program) -> bool:
    """Whether it reads a pipe, and passes each line on as it is or not at all."""
    match program.name:
        case "head" | "tail":
            options = program.options(["-n", "--lines"])
            return not options.operands and options.names <= {"-n", "--lines", "-NUMBER"}
        case "sort":
            return not program.options(["-k", "-t"]).operands
        case "sed":
            return bool(re.fullmatch(r"-n [0-9]+,[0-9$]+p", " ".join(program.arguments)))
        case "grep" | "egrep" | "fgrep" | "rg":
            options = program.options(["-e"])
            return options.names <= _PICKING_OPTIONS and len(options.operands) == ("-e" not in options.names)
        case name:
            return name == "tee" or (name in ("cat", "uniq") and not program.arguments)


class _Dialect(NamedTuple):
    """The letters of short options."""

    with_a_value: str
    switches: str
    hides_paths: str
    lists_paths: str


_GREP = _Dialect(with_a_value="ABCDdefm", switches="EFGHIPRUainrsvwxy", hides_paths="h", lists_paths="lL")
_RIPGREP = _Dialect(with_a_value="ABCEMTdefgjmt", switches=".FHLNPSainpsuvwxz", hides_paths="I", lists_paths="l")


class SearchCall(NamedTuple):
    patterns: list[str]
    files: list[str]
    """The files and folders to search, as typed."""
    lists_paths: bool
    """Whether it prints only the names of files."""
    is_numbered: bool
    has_paths: bool | None
    """Whether a path begins each line; `None` if that depends on what `files` turn out to be."""
    reads_input: bool
    """Whether it is given nothing to search. Then it may also stand for a client's tool, whose options are unknown."""

    def alternatives(self) -> list[list[str]]:
        """For each alternative of its patterns, the stretches of plain text that a line must hold to match it."""
        found = [_plain_stretches(each) for pattern in self.patterns for each in re.split(r"\\?\|", pattern)]
        return list(filter(None, found))[:_MOST_ALTERNATIVES]


def search_by(program: Program) -> SearchCall | None:
    """`None` unless it is a searcher, all of whose options are understood."""
    dialect, options = _dialect_and_options(program)
    known = {*_short("".join(dialect)), *_LONG_WITH_A_VALUE.split(), *_LONG_SWITCHES.split()}
    if program.name not in SEARCHERS or any(not name.startswith("--no-") for name in options.names - known):
        return None

    def has(letters: str, *names: str) -> bool:
        return not options.names.isdisjoint([*_short(letters), *names])

    patterns, files = _patterns_and_files(options)
    is_recursive = has("rR", "--recursive", "--dereference-recursive")
    has_paths = None
    if has(dialect.hides_paths, "--no-filename"):
        has_paths = False
    elif has("H", "--with-filename") or program.name == "git grep" or (is_recursive and not files):
        has_paths = True
    return SearchCall(
        patterns,
        files,
        lists_paths=has(dialect.lists_paths, *_NAME_OPTIONS),
        is_numbered=program.name in ("ag", "ack") or has("np", "--line-number", "--pretty"),
        has_paths=has_paths,
        reads_input=not files and not has_paths and program.name != "rg",
    )


def prints_places(program: Program) -> bool:
    """Whether it is a searcher that puts numbers before what it finds, whatever its other options are."""
    if program.name not in SEARCHERS:
        return False
    names = _dialect_and_options(program)[1].names
    return not names.isdisjoint(_PLACE_OPTIONS) and names.isdisjoint(_NAME_OPTIONS)


def _dialect_and_options(program: Program) -> tuple[_Dialect, Options]:
    dialect = _RIPGREP if program.name == "rg" else _GREP
    with_a_value = {*_short(dialect.with_a_value), *_LONG_WITH_A_VALUE.split()}
    return dialect, program.options(with_a_value | {"--color"} if program.name == "rg" else with_a_value)


def _short(letters: str) -> list[str]:
    return [f"-{letter}" for letter in letters]


def _patterns_and_files(options: Options) -> tuple[list[str], list[str]]:
    if options.names & {"-e", "--regexp", "-f", "--file", "--files"}:
        return options.values("-e", "--regexp"), options.operands
    return options.operands[:1], options.operands[1:]


def _plain_stretches(alternative: str) -> list[str]:
    without_classes = re.sub(
        r"\\[a-zA-Z<>]|(?<!\\)(?:\[[^\]]*\]|\{[0-9,]*\}|\(\?[a-z]*:?)|(?<!\\)[^\\]\?", ".", alternative
    )
    stretches = re.findall(r"(?:\\.|[^\\.*+?^$()])+", without_classes)
    return [re.sub(r"\\(.)", r"\1", stretch) for stretch in stretches]
