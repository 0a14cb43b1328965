"""Where every call enters: from words or a tool's JSON, and a frontend's terms, to a request."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..._base.errors import OffcutError, UsageError
from ..._base.shell_text import script_in
from ..._base.text import Stream, mend_surrogates, to_bytes
from ...catalog._catalog import Entry
from ...catalog._module import Command
from ...catalog._request import Request
from ...delivery._secrets.signs import refusal_for_markers
from ...delivery._values.budget import Budget
from ...delivery._values.channel import Channel
from ...delivery._values.output import Output, Result
from ...delivery._values.progress import Progress
from ...delivery._views.style import Style
from ...scopes._cancellation import Cancellation
from ...scopes._process.invocation import ProcessScope
from ...scopes._retained import Retained
from .._settings.masking import masks
from .._settings.rules import limiting_file, rule_for
from .._settings.settings import Rule, Settings
from .._settings.table import CLIENTS_LIMIT, ENDS
from .options import HostOptions, Refused, error_output, parse_options, split_after_name, usage_text

# FOLDED: What an owner's rule means for a budget and for a style.

_NO_LIMIT = Budget(1_000_000)
_WHAT_EVERY_CLIENT_PASSES = Budget(30_000, 30_000)


def budget_under(rule: Rule, max_tokens: int | None, is_a_program: bool = True) -> Budget | None:
    """`None` if neither says anything. A client's limit means nothing for a command of ours, such as `offcut cat`."""
    if rule.leave_alone:
        return _NO_LIMIT
    if rule.max_tokens == CLIENTS_LIMIT and is_a_program:
        return _WHAT_EVERY_CLIENT_PASSES
    tokens = rule.max_tokens if isinstance(rule.max_tokens, int) else max_tokens
    return Budget(tokens) if tokens else None


def style_under(rule: Rule, style: Style) -> Style:
    view: Any = rule.view
    if view:
        style = style._replace(view=view) if view in ENDS else style._replace(kind=view)
    if rule.focus:
        from ...delivery._values.pattern import Pattern  # Not at the top: other calls would pay for it.

        style = style._replace(focus=Pattern(rule.focus))
    return style


# FOLDED: Where every call enters: from words or a tool's JSON, and a frontend's terms, to a request.

MAX_ARGUMENT_BYTES = 2 << 20
_RUN_OTHERS = ("run", "fit")
"""The commands whose output is that of another program."""


def as_two_streams(result: Result) -> list[tuple[Stream, bytes]]:
    return [("stdout", to_bytes(result.stdout)), ("stderr", to_bytes(result.stderr))]


class Terms(NamedTuple):
    """What a frontend decides about a call."""

    scope: Retained
    cwd: Path
    channel: Channel
    progress: Callable[[Budget], Progress]
    budget: Budget | None = None
    """The caller's own. Arguments, which a model may have written, can tighten it but not loosen it."""
    timeout: float | None = None
    """The same for time."""
    env: Mapping[str, str] = os.environ
    process_scope: ProcessScope = ProcessScope.STANDALONE_PROCESS
    settings: Settings = Settings()
    as_given: Callable[[Result], list[tuple[Stream, bytes]]] = as_two_streams
    """The form in which the frontend hands a result to its reader."""
    can_stream: bool = False
    """Whether output of any size can go to the reader as it comes."""
    is_wrapped: bool = False
    """Whether a client wrapper makes the call, whose argv is then mostly the client's own."""
    is_a_models: bool = False
    """Whether a model makes the call, so that secrets are masked by default."""
    is_saved: bool = False
    """Whether the answer goes to a file or a program, where no marker may take a secret's place."""


class Call(NamedTuple):
    """A call that is ready for the dispatcher."""

    name: str
    work: Entry | Output
    """The command to run, or the answer if the host has one already."""
    terms: Terms
    options: HostOptions
    budget: Budget
    cancellation: Cancellation
    args: tuple[str, ...] = ()
    stdin: str | None = None
    """What a tool call gave as its standard input."""
    style: Style = Style()
    """How the answer is to be excerpted."""
    given_subject: str | None = None
    """For output that no command of the catalog made, what did."""

    @property
    def subject(self) -> str:
        """What rules are matched against."""
        if self.given_subject is not None:
            return self.given_subject
        return (self.program if self.name in _RUN_OTHERS else "") or shlex.join([self.name, *self.args])

    @property
    def program(self) -> str:
        """The shell text that its arguments give it to run, or to type, or that `fit` is told of."""
        with contextlib.suppress(UsageError):
            if isinstance(self.work, Entry) and self.work.command.arguments:
                _, values = self.work.command.arguments.parse(self.args)
                as_text = script_in if self.terms.is_wrapped else shlex.join
                texts = (values.get(name) for name in ("shell", "command", "text"))
                return as_text(values.get("argv", ())) or next(filter(None, texts), "")
        return ""

    def refused(self, error: OffcutError) -> Call:
        return self._replace(work=error_output(error))

    def request(self, stdin: BinaryIO) -> Request:
        terms = self.terms
        return Request(
            args=self.args,
            stdin=stdin,
            cwd=terms.cwd,
            env=terms.env,
            scope=terms.scope,
            process_scope=terms.process_scope,
            budget=self.budget,
            cancellation=self.cancellation,
            progress=terms.progress(self.budget),
            style=self.style,
        )


def prepare_call(
    name: str,
    arguments: Sequence[str] | Mapping[str, Any],
    find: Callable[[str], Entry],
    terms_for: Callable[[HostOptions], Terms],
    host_words: Sequence[str] = (),
) -> Call:
    """`host_words` are the host's options from before the name. What is wrong with a call becomes its answer."""
    words, stdin = (() if isinstance(arguments, Mapping) else arguments), None
    command = None
    try:
        entry = find(name)
        command = entry.command
        if isinstance(arguments, Mapping):
            from .tools import words_for_tool_call

            words, stdin = words_for_tool_call(command, arguments)
        _check_words(words)
        trailing, args = split_after_name(words, command)
        options = parse_options([*host_words, *trailing])
        work = entry
        if options.help:  # A budget that was meant for the command's output should not cut its help.
            work, options = Output(usage_text(command)), options._replace(max_tokens=None)
        call = _call(name, work, terms_for(options), options, command.default_tokens)
        call = call._replace(args=tuple(args), stdin=stdin)
        return call if options.help else _under_settings(_unless_it_writes_a_marker(call, command))
    except OffcutError as error:
        # The options may be what is wrong, but a caller who asked for JSON can read nothing else.
        options = HostOptions(json="--json" in (*host_words, *split_after_name(words, command)[0]))
        return _call(name, error_output(error), terms_for(options), options, None)


def prepare_answer(name: str, answer: Output, terms: Terms, subject: str, style: Style | None = None) -> Call:
    """A call that runs nothing, and only takes `answer` to the reader. `subject` is what has made that."""
    call = _call(name, answer, terms, HostOptions(), None)
    return _under_settings(call._replace(style=style or Style(), given_subject=subject))


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:  # It was deleted; a command can still run there, and `cd` out.
        return Path(os.curdir)


def _call(name: str, work: Entry | Output, terms: Terms, options: HostOptions, default_tokens: int | None) -> Call:
    timeouts = [timeout for timeout in (terms.timeout, options.timeout) if timeout is not None]
    budget = _budget(terms, options.max_tokens, default_tokens)
    return Call(name, work, terms, options, budget, Cancellation(min(timeouts, default=None)))


def _unless_it_writes_a_marker(call: Call, command: Command) -> Call:
    could_write = not command.read_only and call.name != "fit"
    if could_write and masks(call.terms.settings, call.terms.is_a_models):
        refusal = refusal_for_markers([*call.args, call.stdin])
        return call.refused(Refused(refusal)) if refusal else call
    return call


def _under_settings(call: Call) -> Call:
    """A budget that the caller has named prevails over the owner's."""
    terms, settings = call.terms, call.terms.settings
    if not settings.rules and not settings.max_tokens:
        return call
    rule = rule_for(settings, call.subject)
    has_its_own = bool(terms.budget or call.options.max_tokens is not None or call.budget.raw)
    channel = call.budget.channel
    if file := limiting_file(settings, call.subject, only_for_a_view=has_its_own):
        channel = channel._replace(limited_by=file)
    call = call._replace(style=style_under(rule, call.style), budget=call.budget.on(channel))
    if has_its_own:
        return call
    is_a_program = call.name in _RUN_OTHERS
    if rule.leave_alone and is_a_program and terms.can_stream:
        return call._replace(budget=Budget().on(channel._replace(raw=True, filters_raw=True)))
    budget = budget_under(rule, settings.max_tokens, is_a_program)
    return call._replace(budget=budget.on(channel)) if budget else call


def _budget(terms: Terms, asked: int | None, default: int | None) -> Budget:
    channel = terms.channel
    if terms.budget:
        return (terms.budget if asked is None else terms.budget.at_most(asked)).on(channel)
    if asked is None:
        return (Budget(default) if default else Budget()).on(channel._replace(assumed=True))
    return Budget(min(asked, channel.max_tokens or asked)).on(channel)


def _check_words(words: Sequence[str]) -> None:
    if sum(map(len, words)) > MAX_ARGUMENT_BYTES:
        raise UsageError(f"arguments are limited to {MAX_ARGUMENT_BYTES} bytes; pass large input on stdin")
    if broken := [word for word in words if mend_surrogates(word) != word]:
        raise UsageError(f"the argument {broken[0][:40]!r} has half of a surrogate pair, which is no text")
