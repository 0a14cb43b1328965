"""Rewriting a script so that the shell tells us of its steps, and copies what its filters would hide. The rules:

1. Text is only added, and never a newline, so error messages keep their line numbers.
2. A mark stands before each step, joined to it by the step's own operator. It gives back the `$?` that it found, so it
   changes neither what runs nor what `set -e` does. It cannot give back `PIPESTATUS` or `$_`, so a script that reads
   those gets no such marks.
3. `PROGRAM | FILTERS` becomes `{ PROGRAM | COPIER; exit with the program's status; } | FILTERS`. The pipeline has as
   many stages as before, each with its old status.
4. What we add prints nothing, even under `set -x`, and does nothing if it cannot reach us.
5. A script that could notice any of this is left alone.
"""

from __future__ import annotations

import os
import sys

from ..._base.shell_programs import may_stop_reading, name_of
from ..._base.shell_text import quoted, words_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..._base.shell_steps import ShellScript, ShellStep, Stage

# A mark waits for our answer, so that all output before it has been read. Once we have had enough, loops stop marking.
# If no answer comes, a listener of ours may be waiting for the script itself, so that goes on unwatched.
_FUNCTIONS = (
    r"""__offcut_tell() { \builtin local __offcut_answer;"""
    r""" \builtin echo "$1" >>@MARKS@ && \builtin read -r -t 5 __offcut_answer <@ANSWERS@ ||"""
    r""" { __offcut_tell() { \builtin :; }; \builtin echo late >>@MARKS@ || \builtin :; \builtin return 0; };"""
    r""" case $__offcut_answer in enough) __offcut_turn() { \builtin return "$2"; };; esac; }; """
    r"""__offcut_step() { __offcut_tell "step $1 $2"; \builtin return "$2"; }; """
    r"""__offcut_watch() { __offcut_tell "watch $1"; \builtin return "$2"; }; """
    r"""__offcut_turn() { __offcut_step "$@"; }; """
    r"""__offcut_copy() { "$@" @COPY@ || case $? in 141) \builtin echo cut >>@MARKS@;; *) \builtin command cat;; esac"""
    r""" || \builtin :; }; """
)
_MARK = '{{ {function} {number} "$?"; }} 2>/dev/null '
_END_OF_A_LONE_MARK = r"&& { \builtin :; } 2>/dev/null; "
# The status is told from a trap, since `set -e` may end the subshell at the pipeline. A signal leaves `$?` as it was.
_BEFORE_A_PROGRAM = (
    r"""{{ {{ __offcut_before=$?; \builtin trap"""
    r""" '{{ __offcut_tell "end $? $__offcut_before ${{__offcut_status+whole}}"; }} 2>/dev/null' EXIT;"""
    r""" __offcut_watch {number} "$__offcut_before"; }} 2>/dev/null """
)
_BEFORE_ITS_FILTERS = (
    r"""{{ __offcut_copy {copier}; }} 2>/dev/null; {{ __offcut_status=${{PIPESTATUS[0]-${{pipestatus[@]:0:1}}}};"""
    r""" \builtin exit "$__offcut_status"; }} 2>/dev/null; }} | """
)
_IF_NO_ALIAS_IS_A_LIST = (
    r"""case $({{ \builtin alias -- {names} || \builtin :; }} 2>/dev/null) in"""
    r""" *[\;\&\|\#]* | *" '"*) \builtin eval {original};; *) \builtin eval {marked};; esac"""
)

_OF_THE_LAST_COMMAND = (b"PIPESTATUS", b"pipestatus", b"$_", b"${_")
_TELLING_NAMES = (b"_SUBSHELL", b"_EXECUTION_STRING", b"BASH_COMMAND", b"BASH_XTRACEFD", b"/proc/$$", b"__offcut_")
_TELLING_OPTIONS = ("allexport", "verbose", "noexec")
_TELLING_TRAPS = {"DEBUG", "ERR", "ZERR", "RETURN", "CHLD", "SIGCHLD"}
_TELLING_COMMANDS = {"setopt", "unsetopt", "emulate", "enable", "disable", "compgen", "functions"}


def marked(script: ShellScript, addresses: dict[str, str], may_have_aliases: bool) -> str | None:
    """The script with our additions, or `None` if it gets none. `addresses` has the path for each `@NAME@`."""
    insertions = sorted(_insertions(script), key=lambda insertion: insertion[0])
    if not insertions or _could_notice(script):
        return None
    text, position = _FUNCTIONS, 0
    for name, path in addresses.items():
        text = text.replace(f"@{name}@", path)
    for offset, addition in insertions:
        text, position = text + os.fsdecode(script.source[position:offset]) + addition, offset
    text += os.fsdecode(script.source[position:])
    programs = list(filter(None, map(_watched_program, script.steps))) if may_have_aliases else []
    if not programs:
        return text
    # If `t` stands for `cd tests; run`, then only a part of it is in the pipeline of `t | tail`.
    names = " ".join(quoted(word) for each in programs for word in (each.text.split()[0], *each.words[:1]))
    original, rewritten = (_quoted_on_one_line(each) for each in (os.fsdecode(script.source), text))
    # bash numbers the lines of an `eval` from the line on which that ends.
    return _IF_NO_ALIAS_IS_A_LIST.format(names=names, original=original, marked=rewritten) + "\n" * text.count("\n")


def is_noticed_under(shell_options: str) -> bool:
    """Whether a shell with the options that this text names would show or export what we add."""
    return any(option in shell_options for option in _TELLING_OPTIONS)


def _watched_program(step: ShellStep) -> Stage | None:
    """The program behind the step's filters, unless it reads what our subshell would change."""
    program = step.filtered
    text = os.fsencode(program.text + program.here_documents) if program else b""
    return None if any(each in text for each in _OF_THE_LAST_COMMAND) else program


def _quoted_on_one_line(text: str) -> str:
    return r"$'\n'".join(map(quoted, text.split("\n")))


def _insertions(script: ShellScript) -> Iterator[tuple[int, str]]:
    speaking = [step for step in script.steps if step.prints or step.is_an_announcement]
    is_a_chain = any(step.loop or step is not script.steps[-1] for step in speaking)
    has_marks = is_a_chain and not script.has_stray_output
    has_marks = has_marks and not any(name in script.source for name in _OF_THE_LAST_COMMAND)
    for number, step in enumerate(script.steps):
        if has_marks:
            mark = _MARK.format(function="__offcut_turn" if step.loop else "__offcut_step", number=number)
            yield step.start, mark + (_END_OF_A_LONE_MARK if step.operator == ";" else f"{step.operator} ")
        if program := _watched_program(step):
            start = _start_after_time(program, script.source)
            yield start, _BEFORE_A_PROGRAM.format(number=number) + _END_OF_A_LONE_MARK
            yield step.filters[0].start, _BEFORE_ITS_FILTERS.format(copier=_copier_for(step))


def _start_after_time(program: Stage, source: bytes) -> int:
    """`time` is a keyword that measures the whole pipeline."""
    if not program.text.startswith(("time ", "time\t")):
        return program.start
    words = program.node.children[1:]
    return next(word.start_byte for word in words if source[word.start_byte : word.end_byte] != b"-p")


def _copier_for(step: ShellStep) -> str:
    """`tee` starts much sooner than our own copier, but would let a program run on after `head` has gone."""
    tee = next((path for path in ("/usr/bin/tee", "/bin/tee") if os.access(path, os.X_OK)), "")
    if tee and not any(may_stop_reading(stage.words) for stage in step.filters):
        return f"{tee} -a"
    return f"{quoted(sys.executable)} -I -S {quoted(os.path.join(os.path.dirname(__file__), 'copier.py'))}"


def _could_notice(script: ShellScript) -> bool:
    return any(name in script.source for name in _TELLING_NAMES) or any(map(_is_telling, script.commands))


def _is_telling(command: str) -> bool:
    """Whether it lists or traces what the shell has and does, or changes where its output goes or how it parses."""
    name, *arguments = words_of(command) or [command.partition(" ")[0]]
    flags = {letter for word in arguments if word.startswith("-") for letter in word}
    match name_of([name]):
        case "set":
            return not arguments or not flags.isdisjoint("avn") or is_noticed_under(command)
        case "declare" | "typeset":
            return not arguments or not flags.isdisjoint("fF")
        case "trap":
            return not _TELLING_TRAPS.isdisjoint(arguments)
        case "alias":
            return any(character in command for character in ";&|\n")
        case other:
            return other == "exec" or other in _TELLING_COMMANDS
