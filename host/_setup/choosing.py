"""`offcut setup` with no client: finding those that are installed, and asking which of them are meant."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence

from ..._base.errors import OffcutError, UsageError
from ...delivery._values.output import Output
from .parts import SetupOptions
from .setup import ClientSetup, set_up


def set_up_chosen(
    clients: Sequence[ClientSetup], options: SetupOptions, dry_run: bool, ask: Callable[[str], str] | None
) -> Output:
    """`ask` puts a question to a person, and gives the answer. Without it, the clients are only listed."""
    found = {client: sign for client in clients if (sign := _sign_of(client))}
    if not found:
        names = ", ".join(client.name for client in clients)
        return Output(f"No client was found. `offcut setup CLIENT` takes any of these: {names}.\n")
    listing = _listing(found)
    if ask is None:
        example = f"offcut setup {next(iter(found)).name}{' --remove' if options.remove else ''}"
        return Output(f"{listing}Nothing was changed. Name one, as in `{example}`.\n")
    question = "Remove the set-up from which?" if options.remove else "Set up which?"
    chosen = _chosen(ask(f"{listing}{question} Give names or numbers, `all`, or nothing for none: "), list(found))
    reports: list[str] = []
    faults: list[str] = []
    for client in chosen:
        try:
            reports.append(f"== {client.name}\n{set_up(client, options, dry_run).stdout}")
        except OffcutError as error:  # The others are still wanted.
            faults.append(f"offcut: {client.name}: {error}\n")
    return Output("\n".join(reports) if chosen else "Nothing was changed.\n", "".join(faults), 1 if faults else 0)


def ask_at_the_terminal(question: str) -> str:
    print(question, end="", flush=True)
    return sys.stdin.readline()


def _sign_of(client: ClientSetup) -> str:
    """Where it shows itself. One that runs inside an editor has settings, but no program on PATH."""
    folder = client.settings_path(SetupOptions()).parent
    return shutil.which(client.name) or (f"not on PATH, but has settings in {folder}" if folder.is_dir() else "")


def _listing(found: Mapping[ClientSetup, str]) -> str:
    width = max(len(client.name) for client in found)
    rows = (f"  {number}  {client.name:<{width}}  {found[client]}\n" for number, client in enumerate(found, 1))
    return f"These clients were found:\n{''.join(rows)}"


def _chosen(answer: str, found: Sequence[ClientSetup]) -> list[ClientSetup]:
    words = re.findall(r"[^\s,]+", answer.lower())
    if words in (["all"], ["y"], ["yes"]):
        return list(found)
    if words in (["none"], ["n"], ["no"]):
        return []
    known = {word: client for number, client in enumerate(found, 1) for word in (str(number), client.name)}
    if unknown := [word for word in words if word not in known]:
        raise UsageError(f"setup: {unknown[0][:40]!r} is not in the list; nothing was changed")
    return list(dict.fromkeys(known[word] for word in words))
