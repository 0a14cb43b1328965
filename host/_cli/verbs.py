"""The words of the command line that are no catalog commands."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.metadata import version

from ...catalog import Catalog
from ...commands import builtin_modules
from ...delivery import Output
from ...scopes import Caller, Retained, UsageError, runtime_named
from .._dispatch import unknown_command, usage_text
from .._options import HostOptions, take_options
from .installed import installed
from .main import show

_VERBS = {
    "commands": ("[NAME]", "List every command, those of installed modules too, or explain one"),
    "doctor": ("", "Check the store, the modules and each agent client's set-up"),
    "setup": (
        "claude|codex|gemini [--project] [--max-tokens N] [--wrap] [--dry-run] [--remove]",
        "Make an agent client use Offcut\n\n"
        "  --project        for this folder only, not for the user\n"
        "  --max-tokens N   a tighter budget than the client's own limit\n"
        "  --wrap           Codex only: cover every shell call, not just those that the model starts with offcut",
    ),
    "mcp": (
        "[--allow NAME]... [--max-tokens N] [--timeout S] [--runtime R]",
        "Serve the commands that read stored output over MCP, on stdio\n\n"
        "  --allow NAME   serve this command too; it runs outside the client's sandbox and its rules",
    ),
    "launch": ("-- PROGRAM...", "Run an agent with a scope of its own, and oc-NAME on its PATH for each command"),
}

_HELP = """\
usage: offcut [HOST OPTIONS] NAME [ARGS...]

Run a command, show an excerpt that fits a token budget, and keep the rest under a reference.

  offcut run -- make test
  offcut run -c 'make 2>&1 | grep -v DEBUG'    pipes and redirections go inside -c
  offcut read oc_1a2b3c4d --grep 'error' -C 3

{commands}
host options, before NAME or, for the commands above, after it:
  --max-tokens N   the budget, in estimated tokens (default 2000, for read 4000, at least 100)
  --json           answer with one JSON object
  --raw            exact bytes with no budget: use it whenever output goes to a pipe or a file
  --timeout S      end the command after S seconds, with status 124
  --runtime R      native, restricted, sandbox, container:IMAGE or ssh://[USER@]HOST[:PORT][/DIR]
  --help, --version

`offcut NAME --help` explains one command.
"""


def run_verb(words: Sequence[str], options: HostOptions, scope: Retained, caller: Caller) -> int:
    if not words:
        return show(Output(_help()) if options.help else Output(stderr=_help(), exit_code=2), options, caller)
    verb, *args = words
    if verb == "--version":
        return show(Output(f"offcut {version('offcut')}\n"), options, caller)
    options, args = take_options(args, options)
    synopsis, description = _VERBS[verb]
    if options.help:
        return show(Output(f"usage: offcut {verb} {synopsis}\n\n{description}\n"), options, caller)
    if verb == "setup":
        from .._clients.setup import set_up

        return show(set_up(args, options.max_tokens), options, caller)
    if verb == "mcp":
        from .._mcp.command import serve

        return serve(args, options, scope, caller)
    if verb == "launch":
        from .launch import launch

        return launch(args, caller)
    from .doctor import examine

    if len(args) > (verb == "commands") or any(word.startswith("-") for word in args):
        raise UsageError(f"{verb} does not take {args[-1][:40]!r}; see `offcut {verb} --help`")
    return show(_commands(args, options) if verb == "commands" else examine(), options, caller)


def _table(rows: Sequence[tuple[str, str]], indent: str = "") -> str:
    width = max(len(name) for name, _ in rows)
    return "".join(f"{indent}{name:<{width}}  {text.strip().splitlines()[0]}\n" for name, text in rows)


def _help() -> str:
    rows = [(c.spec.name, c.spec.description) for module in builtin_modules() for c in module.commands]
    rows += [(verb, description) for verb, (_, description) in _VERBS.items()]
    return _HELP.format(commands="commands:\n" + _table(rows, "  "))


def _commands(args: Sequence[str], options: HostOptions) -> Output:
    found, runtime = installed(), runtime_named(options.runtime)
    commands = {name: entry.command for name, entry in Catalog(found.modules).commands.items()}
    if args:
        if args[0] not in commands:
            raise unknown_command(args[0], commands)
        return Output(usage_text(commands[args[0]]))
    reasons = {name: command.needs.unmet_in(runtime) for name, command in commands.items()}
    rows = [(name, command.spec.description) for name, command in commands.items() if not reasons[name]]
    notes = [*(f"{name} is not available: {reason}" for name, reason in reasons.items() if reason), *found.faults]
    return Output(_table(rows), "".join(f"offcut: {' '.join(note.splitlines())}\n" for note in notes))
