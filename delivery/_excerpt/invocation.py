"""What a command says of its output: which programs print it, and with which options."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ...scopes import commands_in

GIVEN_FILES = "{}"
"""The operand of a program to which `xargs` or `find` hands its files."""

_XARGS_FOLLOWS = "offcut-xargs"
_NAMES_NO_PROGRAM = {"fit", "tool"}
"""What stands for the command where only its output is known."""
_PICKING_OPTIONS = {"-v", "-i", "-w", "-x", "-E", "-F", "-P", "-S", "-e", "--line-buffered"}
_NUMBER_OPTION = r"-[0-9]+"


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


def is_unknown(programs: Sequence[Program]) -> bool:
    """Whether nothing says what has printed the output, as for a tool's result or for `fit` without `--command`."""
    return all(program.name in _NAMES_NO_PROGRAM for program in programs)


def pipeline_of(text: str) -> Pipeline:
    # `commands_in` looks through `xargs`, but `xargs grep` searches files where a bare `grep` picks lines.
    programs = programs_in(re.sub(r"\|\s*(?=xargs\s)", f"| {_XARGS_FOLLOWS} | ", text))
    printers: list[Program] = []
    is_unbroken = True
    for before, program in zip([None, *programs], programs, strict=False):
        if before and before.name == _XARGS_FOLLOWS:
            printers, is_unbroken = [program._replace(arguments=(*program.arguments, GIVEN_FILES))], True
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
