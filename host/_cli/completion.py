"""`offcut completion`: the declared arguments as an argparse parser, which shtab turns into a shell's script."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import shtab

from ...catalog._module import Command
from .._core.options import HOST_ARGUMENTS

_NAMES_A_FILE = ("FILE", "PATH")


class _Parser(argparse.ArgumentParser):
    """Completes file names for the arguments that take one."""

    def add_argument(self, *flags: Any, **settings: Any) -> argparse.Action:
        if "help" in settings:
            settings["help"] = _plain(settings["help"])
        action: Any = super().add_argument(*flags, **settings)
        if settings.get("type") is Path or settings.get("metavar", "").startswith(_NAMES_A_FILE):
            action.complete = shtab.FILE
        return action


def completion_script(shell: str, commands: Iterable[Command]) -> str:
    root = _Parser("offcut", add_help=False)
    HOST_ARGUMENTS.add_to(root)
    root.add_argument("--version", action="store_true", help="Give the version")
    names = root.add_subparsers(dest="command")
    for command in commands:
        summary = _summary(command.spec.description)
        _describe(names.add_parser(command.spec.name, help=summary, description=summary, add_help=False), command)
    # shtab's zsh script registers itself under `eval`, but not under `source`, which people write just as often.
    script = shtab.complete(root, shell).replace("[-1] == eval ]]", "[-1] == (eval|file) ]]")
    return script.rstrip("\n") + "\n"


def _describe(parser: argparse.ArgumentParser, command: Command) -> None:
    declared = command.arguments
    forms = {"": parser}
    if declared and "" not in declared.verbs:
        verbs = parser.add_subparsers(dest="verb")
        forms = {
            verb: verbs.add_parser(verb, help=_summary(text), description=_summary(text), add_help=False)
            for verb, text in declared.verbs.items()
        }
    for verb, form in forms.items():
        if declared:
            declared.add_to(form, verb)
        if command.host_options:
            HOST_ARGUMENTS.add_to(form)


def _summary(description: str) -> str:
    return _plain(description.strip().partition("\n")[0]).replace("%", "%%")


def _plain(text: str) -> str:
    """A module's words go into a script, where they must stay text however shtab quotes them."""
    return re.sub(r'[`$\\"]', "", " ".join(text.split()))
