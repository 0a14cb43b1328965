"""A script as the steps whose output reaches its reader, and the programs in them that stand behind filters.

A step is a pipeline. A loop, a group or an `if` is a step too, and the steps inside it follow, unless its output goes
to a pipe or a file. Functions, conditions, substitutions and background jobs have none, since their output may go
anywhere. Places are offsets in the script's UTF-8 bytes.
"""

from __future__ import annotations

import os

from .shell_grammar import REDIRECTIONS, child_of, descendants, has_a_line_end, parse, tokens_of
from .shell_programs import is_a_filter, is_quiet, name_of, only_looks
from .shell_text import ANNOUNCERS, commands_in, words_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from tree_sitter import Node

_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")
_SIMPLE = ("command", "declaration_command", "unset_command", "variable_assignment", "variable_assignments")
_DEEPEST_NESTING = 20


class _Misread(Exception):
    """The grammar has found two commands where a shell would find one, with nothing between them."""


class Stage:
    """One command of a pipeline, with its redirections."""

    def __init__(self, node: Node, source: bytes) -> None:
        self.node = node
        self.start, self.end = node.start_byte, node.end_byte
        self._source = source
        self._redirections = [child for child in node.children if child.type in REDIRECTIONS]
        self.words = words_of(self.text) if node.type in _SIMPLE else []
        """Empty for a compound command."""

    @property
    def text(self) -> str:
        """As it was typed, without a last `2>&1` or the body of a here-document."""
        return os.fsdecode(self._source[self.start : self.end]).removesuffix(" 2>&1")

    @property
    def here_documents(self) -> str:
        """The lines that they add below the pipeline's own."""
        documents = (node for node in self._redirections if node.type == "heredoc_redirect")
        return "".join(os.fsdecode(self._source[self._source.find(b"\n", self.end) : n.end_byte]) for n in documents)

    @property
    def moves_stdout(self) -> bool:
        return any(each == b"1" or each.startswith((b">", b"&>")) for each in self._redirected)

    @property
    def moves_stderr(self) -> bool:
        return any(each == b"2" or each.startswith(b"&>") for each in self._redirected)

    @property
    def _redirected(self) -> list[bytes]:
        """Of each redirection, the descriptor that it names or else its operator."""
        return [self._source[node.children[0].start_byte : node.children[0].end_byte] for node in self._redirections]

    def add_redirection(self, node: Node) -> None:
        self._redirections.append(node)
        self.end = (child_of(node, "heredoc_start") or node).end_byte


class ShellStep:
    """A pipeline whose last command writes to the script's own output, unless it is redirected."""

    def __init__(self, start: int, operator: str) -> None:
        self.start = start
        self.operator = operator
        """What joins it to the step before: `&&`, `||` or `;`."""
        self.stages: list[Stage] = []
        self.text = ""
        self.is_negated = False
        self.has_inner_steps = False
        self.loop: ShellStep | None = None
        """The outermost loop that it is in."""
        self.follows_a_condition = False
        """Whether it begins the body of a `while`, so that `$?` is not the status of the step before."""
        self.folder: str | None = None
        """Where it runs, from the script's first folder. `None` if its text may mean something else in another call."""

    def folder_from(self, first_folder: str) -> str:
        """Where it runs; empty if `folder` is `None`."""
        return "" if self.folder is None else os.path.normpath(os.path.join(first_folder, self.folder))

    @property
    def is_an_announcement(self) -> bool:
        stage = self.stages[0]
        is_read = not stage.moves_stdout or stage.text.endswith(">&2")
        return len(self.stages) == 1 and name_of(stage.words) in ANNOUNCERS and is_read

    @property
    def prints(self) -> bool:
        """Whether it is likely to have output of its own, other than an announcement."""
        last = self.stages[-1]
        if self.has_inner_steps or last.node.type == "function_definition":
            return False
        commands = commands_in(self.text)
        if last.moves_stdout:  # A program may still print on stderr, and a file that is written does not.
            return not last.moves_stderr and not all(map(only_looks, commands))
        echoes = last.node.type in _LOOPS or last.words[:1] == ["pwd"]  # `commands_in` leaves out their lines.
        return echoes or not all(map(is_quiet, commands))

    @property
    def filters(self) -> list[Stage]:
        """The stages at its end that only pass on some of another's output to the reader."""
        count = 0
        for stage in self.stages[:0:-1]:
            if stage.moves_stdout or not is_a_filter(stage.words):
                break
            count += 1
        return self.stages[len(self.stages) - count :]

    @property
    def filtered(self) -> Stage | None:
        """The program whose output reaches the reader only through filters, unless it searches, reads or lists."""
        program = self.stages[-len(self.filters) - 1]
        if not self.filters or program.moves_stdout or program.text.startswith("command -v"):
            return None
        states_a_status = not only_looks(program.words) and "; exit " in program.text  # As in `(cat log; exit 1)`.
        return program if states_a_status or not all(map(only_looks, commands_in(program.text))) else None

    @property
    def unfiltered_text(self) -> str:
        """What its text would be without its filters."""
        stages = self.stages[: len(self.stages) - len(self.filters)]
        return " | ".join(stage.text for stage in stages) + "".join(stage.here_documents for stage in stages)


class ShellScript:
    """The steps of a script, in the order in which they stand."""

    def __init__(self, source: bytes, root: Node) -> None:
        self.source = source
        self.steps: list[ShellStep] = []
        simple = (node for node in descendants(root) if node.type in _SIMPLE)
        self.commands = [os.fsdecode(source[node.start_byte : node.end_byte]) for node in simple]
        """The text of every simple command, wherever it stands."""
        self.has_stray_output = any(map(_sets_a_trap_that_prints, self.commands))
        """Whether a trap or a background job may write among the output of the steps."""
        self._folder: str | None = os.curdir
        self._has_set_variables = False
        self._add_steps([root], None, 0)

    @staticmethod
    def of(text: str) -> ShellScript | None:
        """`None` for a text that we are not sure of."""
        source = os.fsencode(text)
        try:
            return ShellScript(source, root) if (root := parse(source)) else None
        except _Misread:
            return None

    def _add_steps(self, nodes: Iterable[Node], loop: ShellStep | None, depth: int) -> None:
        for steps, is_in_the_background in _lists(nodes, self.source):
            if is_in_the_background:
                self.has_stray_output |= not all(step.stages[-1].moves_stdout for step in steps)
                continue
            for step in steps:
                step.loop = loop
                may_vary = "$" in step.text and (loop is not None or self._has_set_variables)
                step.folder = None if may_vary else self._folder
                self.steps.append(step)
                self._follow(step)
                if depth < _DEEPEST_NESTING and not step.stages[-1].moves_stdout:
                    self._add_inner_steps(step, depth + 1)

    def _add_inner_steps(self, step: ShellStep, depth: int) -> None:
        node, folder, first = step.stages[-1].node, self._folder, len(self.steps)
        is_a_loop = node.type in _LOOPS
        if node.type == "while_statement":
            condition = os.fsdecode(self.source[node.start_byte : node.children[-1].start_byte])
            if not all(map(is_quiet, commands_in(condition))):
                return  # What the condition prints would count as the output of the last turn.
        for body in _bodies_of(node):
            self._add_steps(body, step.loop or (step if is_a_loop else None), depth)
        if is_a_loop and not any(each.prints for each in self.steps[first:]):
            del self.steps[first:]  # Its lines are all alike, and it may turn very often.
        step.has_inner_steps = len(self.steps) > first
        if step.has_inner_steps and node.type == "while_statement":
            self.steps[first].follows_a_condition = True
        if self._folder != folder:
            self._folder = folder if node.type == "subshell" else None

    def _follow(self, step: ShellStep) -> None:
        """Note a change of folder or of a variable."""
        stage = step.stages[0]
        self._has_set_variables |= stage.node.type in _SIMPLE[1:]
        if stage.words[:1] in (["cd"], ["pushd"], ["popd"]):
            target = stage.words[-1]
            is_plain = stage.words == ["cd", target] and not set(target) & set("$`*?[") and target[:1] not in "-~"
            self._folder = os.path.join(self._folder, target) if is_plain and self._folder else None


def _sets_a_trap_that_prints(command: str) -> bool:
    match words_of(command) if command.startswith("trap") else []:
        case ["trap", action, *_]:
            return any(name in action for name in ANNOUNCERS) or not all(map(is_quiet, commands_in(action)))
        case _:
            return False


def _lists(nodes: Iterable[Node], source: bytes) -> Iterator[tuple[list[ShellStep], bool]]:
    """The steps of each list that `&&` and `||` join, and whether it runs in the background."""
    steps: list[ShellStep] = []
    operator = ";"
    for token in tokens_of(nodes):
        kind = token.type
        if kind in ("&&", "||", "|", "|&"):
            operator = kind
        elif kind in (";", "&"):
            yield _with_texts(steps, source), kind == "&"
            steps, operator = [], ";"
        elif not operator and not has_a_line_end(source[steps[-1].stages[-1].end : token.start_byte]):
            if kind not in REDIRECTIONS:
                raise _Misread
            steps[-1].stages[-1].add_redirection(token)
        else:
            if not operator:  # A newline is no token.
                yield _with_texts(steps, source), False
                steps, operator = [], ";"
            if operator in (";", "&&", "||"):
                steps.append(ShellStep(token.start_byte, operator))
            if kind == "!":
                steps[-1].is_negated, operator = True, kind
            else:
                steps[-1].stages.append(Stage(token, source))
                operator = ""
    yield _with_texts(steps, source), False


def _with_texts(steps: list[ShellStep], source: bytes) -> list[ShellStep]:
    for step in steps:
        line = os.fsdecode(source[step.stages[0].start : step.stages[-1].end]).removesuffix(" 2>&1")
        step.text = line + "".join(stage.here_documents for stage in step.stages)
    return steps


def _bodies_of(node: Node) -> Iterator[Sequence[Node]]:
    """The lists of commands inside a compound command, without its conditions."""
    children = node.children
    if node.type in ("subshell", "compound_statement", "do_group") and children[0].type != "((":
        yield children[1:-1]
    elif node.type in _LOOPS:
        yield from _bodies_of(children[-1])
    elif node.type in ("if_statement", "elif_clause", "else_clause"):
        kinds = [child.type for child in children]
        after = children[kinds.index("else" if node.type == "else_clause" else "then") + 1 :]
        yield [child for child in after if child.type not in ("elif_clause", "else_clause", "fi")]
        for clause in after:
            yield from _bodies_of(clause) if clause.type in ("elif_clause", "else_clause") else ()
