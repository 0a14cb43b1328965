"""The few lines that teach a model to use Offcut, and their place in a file of instructions."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ...catalog._catalog import Catalog
from ...commands._builtin import BUILTIN_COMMANDS
from .._core.installation import installed
from .edits import read_file

BEGIN, END = "<!-- offcut: begin -->", "<!-- offcut: end -->"


def guidance(program: str, max_tokens: int | None, wrapped: bool) -> str:
    """A model reads this in every conversation, so it says only what changes a choice."""
    run = f"{program} run" + (f" --max-tokens {max_tokens}" if max_tokens else "")
    advice = (
        "Run builds, tests and other commands as usual. Offcut shows the errors of a long failure, so do not"
        " pipe it to head or tail."
        if wrapped
        else f"Run builds, tests and anything with long output as `{run} -- COMMAND...`, with pipelines inside"
        f" `{run} -c '...'`. It keeps the errors, so do not pipe or redirect it."
    )
    lines = [
        "## Long output",
        advice,
        f"- For what was left out, use the `{program} read` command on the last line, not a second run. Its"
        " `--grep REGEX` finds lines, and on JSON `--query JMESPATH` picks fields, for far less than paging.",
        f"- In a long file that you do not know, `{program} cat --outline FILE` lists the definitions, and"
        f" `{program} cat --intent 'WORDS' FILE` shows the parts about those words. For a search with many hits,"
        f" `{run} --intent 'WORDS' -- COMMAND...` puts the likely ones first.",
        "- Once you have chosen a range of a file, or mean to edit it, read it plainly: an excerpt drops lines.",
        f"- For a server, watcher or REPL, use `{program} session start -- COMMAND...`, then `session wait` and"
        " `session send`, in place of sleeping and polling.",
        f"- `{program} commands` lists the rest.",
    ]
    commands = Catalog(installed().modules).commands
    lines += (
        f"- `{name}`: {entry.command.spec.description.splitlines()[0]}"
        for name, entry in commands.items()
        if name not in BUILTIN_COMMANDS
    )
    return "\n".join(lines)


def named_program(text: str) -> str:
    """How the guidance in `text` tells the model to run us."""
    found = re.search(r"use the `(.+) read` command", text.partition(BEGIN)[2])
    return found[1] if found else "offcut"


def stays_in_its_folder(name: str) -> bool:
    """Whether a name that settings give to a file of instructions is one that we may write to."""
    return name.isprintable() and not os.path.isabs(name) and ".." not in Path(name).parts


def files_with_guidance(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.is_file() and BEGIN in (read_file(path) or "")]


def without_guidance(text: str) -> str:
    return re.sub(f"{BEGIN}.*?{END}", "", text, flags=re.DOTALL)


def with_guidance(text: str, body: str) -> str:
    """`text` with `body` between our marks, or without the marks if `body` is empty."""
    if "\0" in text:
        raise ValueError("it is not UTF-8 text")
    # Our block's own line ends count first: after a last line that ends in a lone CR, our LF looks like a CRLF.
    line_end = "\r\n" if "\r\n" in (text.partition(BEGIN)[2].partition(END)[0] or text) else "\n"
    block = f"{BEGIN}\n{body}\n{END}\n".replace("\n", line_end) if body else ""
    found = re.search(rf"({line_end})?{BEGIN}.*?{END}(\r?\n)?", text, re.DOTALL)
    if not found:
        if BEGIN in text:
            raise ValueError(f"it has {BEGIN} without {END}")
        return text + (line_end if text and block else "") + block
    before, after = text[: found.start()], text[found.end() :]
    joins_lines = not block and after and not before.endswith("\n")
    return before + (found[1] or "" if block or joins_lines else "") + block + after
