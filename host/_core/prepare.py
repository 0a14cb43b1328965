"""Where every call enters: from words or a tool's JSON, and a frontend's options, to a request."""

from __future__ import annotations

import contextlib
import functools
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

from ..._base.constants import CLIENTS_LIMIT, DEFAULT_TOKENS, ENDS, MAX_TOKENS
from ..._base.errors import OffcutError, UsageError
from ..._base.frozen import evolve
from ..._base.quick_typing import NamedTuple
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
from ...scopes._cancellation import Cancellation, ProcessScope
from ...scopes._retained import Retained
from .._settings.masking import masks
from .._settings.rules import Ruling, ruling_for
from .._settings.settings import Rule, Settings
from .options import HostOptions, Refused, error_output, parse_options, split_after_name, usage_text

MAX_ARGUMENT_BYTES = 2 << 20
_WHAT_EVERY_CLIENT_PASSES = Budget(30_000, 30_000)


def as_two_streams(result: Result) -> list[tuple[Stream, bytes]]:
    return [("stdout", to_bytes(result.stdout)), ("stderr", to_bytes(result.stderr))]


class FrontendOptions(NamedTuple):
    """What a frontend decides about a call."""

    scope: Retained
    cwd: str | os.PathLike[str]
    channel: Channel
    progress: Callable[[Budget], Progress]
    budget: Budget | None = None
    """The caller's own budget. Arguments, which a model may have written, can tighten it but not loosen it."""
    timeout: float | None = None
    """The caller's time limit, which arguments can only shorten."""
    env: Mapping[str, str] = os.environ
    process_scope: ProcessScope = ProcessScope.STANDALONE_PROCESS
    settings: Settings = Settings()
    as_given: Callable[[Result], list[tuple[Stream, bytes]]] = as_two_streams
    """The form in which the frontend hands a result to its reader."""
    can_stream: bool = False
    """Whether output of any size can go to the reader as it comes."""
    is_wrapped: bool = False
    """Whether a client wrapper makes the call, whose argv is then mostly the client's own."""
    is_for_a_model: bool = False
    """Whether a model reads the answer, so that secrets are masked by default."""
    is_saved: bool = False
    """Whether the answer goes to a file or a program, where no marker may take a secret's place."""
    rule_for: Callable[[str], tuple[Budget | None, Style]] | None = None
    """As `Style.rule_for`, from a frontend that works out its budgets itself."""


class Call(NamedTuple):
    """A call that is ready for the dispatcher."""

    name: str
    work: Entry | Output | Callable[[Request], Output]
    """The command to run, the answer if the host has one already, or what captures another tool's result."""
    frontend: FrontendOptions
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
    def command(self) -> Command | None:
        """`None` if no command of the catalog is to run."""
        return self.work.command if isinstance(self.work, Entry) else None

    @property
    def subject(self) -> str:
        """What rules are matched against."""
        if self.given_subject is not None:
            return self.given_subject
        program = self.program if self.command and self.command.relays_output else ""
        return program or shlex.join([self.name, *self.args])

    @property
    def program(self) -> str:
        """The shell text that its arguments give it to run, or to type, or that `fit` is told of."""
        with contextlib.suppress(UsageError):
            if self.command and self.command.arguments:
                _, values = self.command.arguments.parse(self.args)
                as_text = script_in if self.frontend.is_wrapped else shlex.join
                texts = (values.get(name) for name in ("shell", "command", "text"))
                return as_text(values.get("argv", ())) or next(filter(None, texts), "")
        return ""

    def refused(self, error: OffcutError) -> Call:
        return self._replace(work=error_output(error))

    def request(self, stdin: BinaryIO) -> Request:
        frontend = self.frontend
        return Request(
            args=self.args,
            stdin=stdin,
            cwd=frontend.cwd,
            env=frontend.env,
            scope=frontend.scope,
            process_scope=frontend.process_scope,
            budget=self.budget,
            cancellation=self.cancellation,
            progress=frontend.progress(self.budget),
            style=self.style,
        )


def prepare_call(
    name: str,
    arguments: Sequence[str] | Mapping[str, Any],
    find: Callable[[str], Entry],
    frontend_for: Callable[[HostOptions], FrontendOptions],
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
            work, options = Output(usage_text(command)), evolve(options, max_tokens=None)
        call = _call(name, work, frontend_for(options), options, command.default_tokens)
        call = call._replace(args=tuple(args), stdin=stdin)
        if call.frontend.is_wrapped:
            call = call._replace(style=Style(command=call.program))
        return call if options.help else _under_settings(_unless_it_writes_a_marker(call, command))
    except OffcutError as error:
        # The options may be what is wrong, but a caller who asked for JSON can read nothing else.
        options = HostOptions(json="--json" in (*host_words, *split_after_name(words, command)[0]))
        frontend = frontend_for(options)
        return _call(name, error_output(error, frontend.channel.speller.has_a_shell), frontend, options, None)


def budget_under(ruling: Ruling, usual: Budget) -> Budget:
    """`usual` with the limits that the settings give it, if they give any."""
    limits = usual
    if ruling.budget == CLIENTS_LIMIT:
        limits = _WHAT_EVERY_CLIENT_PASSES
    elif ruling.budget and ruling.budget != usual.tokens:
        limits = Budget(ruling.tokens or MAX_TOKENS)
    limited_by = ruling.limited_by or usual.limited_by
    ruled = evolve(usual, tokens=limits.tokens, bytes=limits.bytes, limited_by=limited_by)
    return evolve(ruled, is_default=usual.is_default and not ruling.budget).on(usual.channel)


def with_own_limits(ruling: Ruling, named: Budget) -> Budget:
    """For a budget that the caller has named, which prevails over the settings."""
    return evolve(named, limited_by=ruling.view_chosen_by) if ruling.view_chosen_by else named


def style_under(rule: Rule, style: Style) -> Style:
    """`style` with the view and the focus that the rule gives it."""
    view: Any = rule.view
    if view:
        style = style._replace(view=view) if view in ENDS else style._replace(kind=view)
    if rule.focus:
        from ...delivery._values.pattern import Pattern  # Not at the top: other calls would pay for it.

        style = style._replace(focus=Pattern(rule.focus))
    return style


def working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # It was deleted; a command can still run there, and `cd` out.
        return os.curdir


def _call(
    name: str, work: Entry | Output, frontend: FrontendOptions, options: HostOptions, default_tokens: int | None
) -> Call:
    timeouts = [timeout for timeout in (frontend.timeout, options.timeout) if timeout is not None]
    budget = _budget(frontend, options.max_tokens, default_tokens)
    return Call(name, work, frontend, options, budget, Cancellation(min(timeouts, default=None)))


def _unless_it_writes_a_marker(call: Call, command: Command) -> Call:
    could_write = command.runs_program or not (command.read_only or command.relays_output)
    if could_write and masks(call.frontend.settings, call.frontend.is_for_a_model):
        refusal = refusal_for_markers([*call.args, call.stdin])
        return call.refused(Refused(refusal)) if refusal else call
    return call


def _under_settings(call: Call) -> Call:
    frontend, settings = call.frontend, call.frontend.settings
    if not settings.rules and not settings.max_tokens:
        return call
    is_a_program = bool(call.command and call.command.relays_output)
    ruling = ruling_for(settings, call.subject, is_a_program=is_a_program)
    is_named = bool(frontend.budget) or call.options.max_tokens is not None or call.budget.raw
    if is_named:
        budget = with_own_limits(ruling, call.budget)
    elif ruling.rule.leave_alone and is_a_program and frontend.can_stream:
        budget = call.budget.on(call.budget.channel._replace(raw=True, raw_filtering="all"))
    else:
        budget = budget_under(ruling, call.budget)

    @functools.cache
    def rule_for(command: str) -> tuple[Budget | None, Style]:
        own = ruling_for(settings, command, within=call.subject)
        return None if is_named else budget_under(own, call.budget), style_under(own.rule, Style())

    style = style_under(ruling.rule, call.style)
    if is_a_program and settings.rules and not budget.raw:
        style = style._replace(rule_for=frontend.rule_for or rule_for)
    return call._replace(style=style, budget=budget)


def _budget(frontend: FrontendOptions, asked: int | None, default: int | None) -> Budget:
    channel = frontend.channel
    if frontend.budget:
        return (frontend.budget if asked is None else frontend.budget.at_most(asked)).on(channel)
    if asked is None:
        return Budget(default or DEFAULT_TOKENS, is_assumed=True, is_default=True).on(channel)
    return Budget(min(asked, channel.client.max_tokens or asked)).on(channel)


def _check_words(words: Sequence[str]) -> None:
    if sum(map(len, words)) > MAX_ARGUMENT_BYTES:
        raise UsageError(f"arguments are limited to {MAX_ARGUMENT_BYTES} bytes; pass large input on stdin")
    if broken := [word for word in words if mend_surrogates(word) != word]:
        raise UsageError(f"the argument {broken[0][:40]!r} has half of a surrogate pair, which is no text")
