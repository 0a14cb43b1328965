"""The words of the command line that are no catalog commands. Each imports its own frontend when it is called."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ... import __version__
from ..._base.errors import OffcutError, UsageError
from ..._base.text import Stream, escape_controls, to_bytes, to_text
from ...catalog._catalog import Catalog
from ...catalog._functions import command
from ...catalog._module import Contribution, Definition
from ...catalog._parameters import Option, Positional
from ...catalog._request import Request
from ...commands._builtin import builtin_modules
from ...commands._references import resolve_reference
from ...delivery._values.budget import Budget
from ...delivery._values.channel import Channel
from ...delivery._values.output import Output
from ...scopes._runtimes.adapter import NativeRuntime
from ...scopes._runtimes.named import runtime_named
from .._account.stats import parse_since, stats
from .._agents import setup_of
from .._core.installation import MISSING_SDK, InstalledExcerpter, has_sdk, installed
from .._core.options import HOST_ARGUMENTS, HostOptions, parse_options, split_after_name, unknown_command, usage_text
from .._core.prepare import working_folder
from .._core.stores import store_for
from .._core.tools import MAX_TOOL_TOKENS
from .._settings.masking import masker_for, masks
from .._settings.reader import SettingsReader
from .._settings.table import SETTINGS
from .._shell.call import CliContext
from .._surroundings import CLIENTS, is_under_an_agent, is_watched

if TYPE_CHECKING:
    from .._mcp import ToolHost  # It needs the SDK, which is an extra.

    _ClientName = str
else:
    _ClientName = Literal[*sorted(CLIENTS)]

_HELP = """\
usage: offcut [HOST OPTIONS] NAME [ARGS...]

Run a command, show an excerpt that fits a token budget, and keep the rest under a reference.

  offcut run -- make test
  offcut run -c 'make 2>&1 | grep -v DEBUG'    pipes and redirections go inside -c
  offcut read oc_1a2b3c4d --grep 'error' -C 3

commands:
{commands}
host options, before NAME or, for the commands above, after it:
{options}

`offcut NAME --help` explains one command, and `offcut --version` gives the version.
"""
_WIDEST_ALIGNED = 40


class _Verbs:
    """Each method is a verb, and its docstring is the verb's help."""

    def __init__(self, context: CliContext, options: HostOptions) -> None:
        self._context = context
        self._options = options

    @command
    def commands(self, name: Annotated[str, Positional("The command to explain")] = "") -> Output:
        """List every command, those of installed modules too, or explain one."""
        found, runtime = installed(), runtime_named(self._options.runtime)
        commands = {name: entry.command for name, entry in Catalog(found.modules).commands.items()}
        if name:
            if name not in commands:
                raise unknown_command(name, commands)
            return Output(usage_text(commands[name]))
        reasons = {name: each.needs.unmet_in(runtime) for name, each in commands.items()}
        rows = [(name, each.spec.description) for name, each in commands.items() if not reasons[name]]
        notes = [*(f"{name} is not available: {reason}" for name, reason in reasons.items() if reason), *found.faults]
        return Output(_table(rows), "".join(f"offcut: {' '.join(note.splitlines())}\n" for note in notes))

    @command
    def config(self) -> Output:
        """Print each setting that is in force here, and where it comes from."""
        return _describe_settings(self._options.max_tokens)

    @command
    def show(
        self, reference: Annotated[str, Positional("A reference such as oc_1a2b3c4d, or last", metavar="REF")]
    ) -> Output:
        """Print exactly what the agent was given by the call that stored this reference."""
        return _show_answer(reference, self._context, self._options)

    @command
    def stats(
        self,
        all_: Annotated[bool, Option("Count every project's calls")] = False,
        since: Annotated[
            float | None,
            Option("Only calls of the last 30m, 12h, 7d or 2w, or since a date", metavar="AGE", parse=parse_since),
        ] = None,
    ) -> Output:
        """Say what this project's agents were given, what they read back, and what that has saved or cost."""
        return stats(self._context.scope, all_, since or 0)

    @command
    def doctor(self) -> Output:
        """Check the settings, the store, the modules and each agent client's set-up."""
        from .doctor import examine

        return examine()

    @command
    def setup(
        self,
        client: Annotated[_ClientName | None, Positional()] = None,
        project: Annotated[bool, Option("For this folder only, not for the user")] = False,
        wrap: Annotated[bool, Option("Codex only: shorten a successful command's long output too")] = False,
        proxy: Annotated[
            tuple[str, ...],
            Option("Only put the proxy before this MCP server, which the client has already", metavar="NAME"),
        ] = (),
        mask_secrets: Annotated[bool, Option("Also hide what may be a secret, and not only what is certain")] = False,
        dry_run: Annotated[bool, Option("Say what would change, and change nothing")] = False,
        remove: Annotated[bool, Option("Take out what set-up has added")] = False,
    ) -> Output:
        """Make an agent client use Offcut.

        Without a client, it lists those that are installed, and at a terminal asks which to set up.
        --max-tokens N sets a tighter budget than the client's own limit, for all but plain reads of files.
        """
        from .._setup.choosing import ask_at_the_terminal, set_up_chosen
        from .._setup.parts import SetupOptions
        from .._setup.setup import set_up, set_up_proxy

        asked = self._options.max_tokens
        options = SetupOptions(project, remove, wrap, None if asked is None else Budget(asked).tokens, mask_secrets)
        if client is None:
            if wrap or proxy:
                raise UsageError("setup: --wrap and --proxy need a client's name, as in `offcut setup codex --wrap`")
            has_a_person = is_watched() and os.isatty(0) and not self._options.json
            clients = [setup_of(name) for name in sorted(CLIENTS)]
            return set_up_chosen(clients, options, dry_run, ask_at_the_terminal if has_a_person else None)
        target = setup_of(client)
        if proxy:
            return set_up_proxy(target, proxy, options, dry_run)
        if wrap and not target.takes_wrap:
            raise UsageError("setup: --wrap is for codex only")
        return set_up(target, options, dry_run)

    @command
    def mcp(
        self,
        allow: Annotated[
            tuple[str, ...],
            Option("Serve this command too; it runs outside the client's sandbox and rules", metavar="NAME"),
        ] = (),
    ) -> None:
        """Serve the commands that read stored output over MCP, on stdio.

        --max-tokens N, --timeout S and --runtime R apply to every call.
        """
        from .._embedding.asynchronous import Host

        context, options = self._context, self._options
        runtime = runtime_named(options.runtime)
        host = Host(
            installed().modules,
            scope=context.scope,
            runtime=runtime,
            excerpter=InstalledExcerpter(),
            on_completed=context.on_completed,
            settings=context.settings,
        )
        # A thread blocked on stdin would hold up an orderly exit. If we just die, the guardian ends our children.
        context.caller.stop_relaying()
        _serve(host, allow, options.max_tokens, options.timeout)

    @command
    def proxy(
        self,
        server: Annotated[
            tuple[str, ...], Positional("The server's program and its arguments", after_dashes=True)
        ] = (),
        url: Annotated[str, Option("The address of a Streamable HTTP server, in place of a program")] = "",
        url_variable: Annotated[
            str, Option("Take that address from this environment variable, as one with a key needs", metavar="VARIABLE")
        ] = "",
        header: Annotated[
            tuple[str, ...],
            Option("Send this header, with the value of this environment variable", metavar="NAME=VARIABLE"),
        ] = (),
        name: Annotated[str, Option("What messages call the server")] = "",
        read_tool: Annotated[
            str, Option("Another name for offcut_read, if a client needs each server's to differ", metavar="NAME")
        ] = "",
    ) -> Output:
        """Stand before another MCP server, on stdio, and fit its long results.

        The client gets the server's own tools, and offcut_read for what is left out.
        --max-tokens N is the budget of each result.
        """
        from .._core.fitter import standalone_fitter
        from .._core.tools import PROXY_READ_TOOL
        from .._proxy.serving import serve_proxy, upstream_for

        context, options = self._context, self._options
        if options.raw or options.json or options.timeout or options.runtime:
            raise UsageError("proxy: of the host's options it takes only --max-tokens")
        budget = None if options.max_tokens is None else Budget(options.max_tokens)
        fitter = standalone_fitter(
            read_tool or PROXY_READ_TOOL,
            budget,
            excerpter=InstalledExcerpter(),
            on_completed=context.on_completed,
            settings=context.settings,
            remembered_bytes=context.remembered_bytes,
        )
        return serve_proxy(
            upstream_for(server, url, url_variable, header, context.caller), name, fitter, context.scope, context.caller
        )

    @command
    def launch(
        self, program: Annotated[list[str], Positional("The agent and its arguments", after_dashes=True)]
    ) -> Output:
        """Run an agent with a scope of its own, and oc-NAME on its PATH for each command.

        For example: offcut launch -- claude
        """
        from .launch import launch

        return Output(exit_code=launch(program, self._context.caller, self._context.scope))

    @command
    def completion(self, shell: Annotated[Literal["bash", "zsh", "fish"], Positional()]) -> str:
        """Print a script with which a shell completes Offcut's commands and flags."""
        from .completion import completion_script

        commands = [entry.command for entry in Catalog(installed().modules).commands.values()]
        return completion_script(shell, [*commands, *VERBS.values()])


VERBS: Mapping[str, Definition[Any] | Contribution] = {
    verb.spec.name: verb
    for verb in (
        _Verbs.commands,
        _Verbs.config,
        _Verbs.show,
        _Verbs.stats,
        _Verbs.doctor,
        _Verbs.setup,
        _Verbs.mcp,
        _Verbs.proxy,
        _Verbs.launch,
        _Verbs.completion,
    )
}


def run_verb(words: Sequence[str], host_words: Sequence[str], context: CliContext) -> int:
    """Run a verb, or give the help or the version. Raises `OffcutError`."""
    verb = VERBS.get(words[0]) if words else None
    trailing, args = split_after_name(words[1:], verb)
    options = parse_options([*host_words, *trailing])
    if verb is None:
        output = Output(f"offcut {__version__}\n") if words else _help(is_asked_for=options.help)
    elif options.help:
        output = Output(usage_text(verb))
    else:
        call: Any = verb.run
        output = call(_Verbs(context, options), Request(args=tuple(args), stdin=io.BytesIO()))
    if not output.stdout and not output.stderr:  # An agent or a server has had our stdout, which takes no JSON now.
        return output.exit_code
    return context.show(output, options.json)


def _help(is_asked_for: bool) -> Output:
    commands = [*(each for module in builtin_modules() for each in module.commands), *VERBS.values()]
    rows = [(each.spec.name, each.spec.description) for each in commands]
    text = _HELP.format(commands=_table(rows, "  "), options=HOST_ARGUMENTS.help())
    return Output(text) if is_asked_for else Output(stderr=text, exit_code=2)


def _table(rows: Sequence[tuple[str, str]], indent: str = "") -> str:
    width = max(len(name) for name, _ in rows)
    return "".join(f"{indent}{name:<{width}}  {text.strip().splitlines()[0]}\n" for name, text in rows)


def _describe_settings(flag: int | None) -> Output:
    """The text is a settings file. `flag` is the value of `--max-tokens`."""
    reader = SettingsReader(os.curdir, os.environ)
    values = {key: reader.values.get(key, setting.default) for key, setting in SETTINGS.items()}
    origins = dict.fromkeys(SETTINGS, "default") | reader.origins
    if flag is not None:
        values["max_tokens"], origins["max_tokens"] = Budget(flag).tokens, "--max-tokens"
    files = [
        f"# The user's file: {reader.users_file}{'' if os.path.exists(reader.users_file) else ' (not there)'}",
        f"# The project's file: {reader.projects_file or '.offcut.toml (not there)'}",
    ]
    rows = [(_line_for(key, value), origins[key]) for key, value in values.items()]
    for fields, path in reader.rules:
        rows += [("", ""), ("[[rules]]", path), *((f"{key} = {_spelled(value)}", "") for key, value in fields.items())]
    data = {
        "settings": {key: {"value": value, "source": origins[key]} for key, value in values.items()},
        "rules": [fields | {"source": path} for fields, path in reader.rules],
        "faults": [fault.text for fault in reader.faults],
    }
    faults = "".join(f"offcut: {' '.join(fault.text.split())}\n" for fault in reader.faults)
    is_sound = all(fault.severity == "ignore" for fault in reader.faults)
    return Output(
        escape_controls("".join(f"{line}\n" for line in (*files, *_aligned(rows)))),
        escape_controls(faults),
        *((0, "") if is_sound else (2, "usage")),
        data=json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace")),
    )


def _line_for(key: str, value: object) -> str:
    return f"# {key} is not set" if value is None else f"{key} = {_spelled(value)}"  # TOML has no value for that.


def _spelled(value: Any) -> str:
    """JSON spells these as TOML does."""
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, ensure_ascii=False)


def _aligned(rows: Sequence[tuple[str, str]]) -> list[str]:
    width = min(_WIDEST_ALIGNED, max(len(text) for text, origin in rows if origin))
    return [f"{text:<{width}}  # {origin}" if origin else text for text, origin in rows]


def _show_answer(word: str, context: CliContext, options: HostOptions) -> Output:
    """What an agent was given, masked again: it may have seen secrets that the present reader may not."""
    store = store_for(NativeRuntime(), context.settings)
    request = Request(args=(), stdin=io.BytesIO(), cwd=working_folder(), scope=context.scope)
    record = store.open(context.scope, resolve_reference(word, store, request))
    if record.answer is None:
        cause = "it is a session's or a background process's, its call did not end, or an earlier version stored it"
        if store.archive is not None:
            cause += "; an answer is also local to the machine that gave it"
        raise OffcutError(f"no answer is kept for {record.reference}: {cause}; `offcut read` gives its output")
    channel = Channel()
    if masks(context.settings, is_under_an_agent()) and not options.raw and not context.is_redirected:
        masker = masker_for(context.settings, os.environ, store)
        masker.learn(record.secrets())
        channel = channel.with_filter(masker)
    chunks: list[tuple[Stream, bytes]] = [
        (stream, to_bytes(channel.filtered(to_text(data)))) for stream, data in record.answer
    ]
    if options.json:
        stdout, stderr = (b"".join(data for name, data in chunks if name == stream) for stream in ("stdout", "stderr"))
        return Output(stdout, stderr)
    # Chunk by chunk, since status lines came before the excerpt, and the two streams may share a file.
    return Output(exit_code=context.caller.deliver(chunks, 0))


def _serve(host: ToolHost, allowed: Sequence[str], max_tokens: int | None, timeout: float | None) -> None:
    """Serve MCP until the client leaves. Raises `OffcutError` if that cannot begin."""
    if not has_sdk():
        raise OffcutError(MISSING_SDK)
    from .._mcp import run_server

    for name in allowed:
        if name in host.unavailable:
            raise OffcutError(f"cannot serve {name!r}: {host.unavailable[name]}")
        if name not in host.commands:
            raise unknown_command(name, host.commands)
    budget = None if max_tokens is None else Budget(min(max_tokens, MAX_TOOL_TOKENS))
    run_server(host, {*allowed, *_store_readers()}, budget, timeout)


def _store_readers() -> list[str]:
    """Safe outside a client's sandbox: they touch neither files nor processes, and we can vouch for that."""
    return [c.spec.name for module in builtin_modules() for c in module.commands if c.read_only and not c.needs]
