"""What set-up writes into Offcut's own settings file, which all set-ups of one level share.

Each part is marked by a comment, and is ours for as long as it stands as we wrote it.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from .._settings.reader import SettingsReader
from .._settings.settings import FILE_READS
from .._surroundings import PROJECT_FILE, projects_file, users_file
from . import toml_text
from .edits import BOM
from .parts import SetupOptions
from .settings import LeftAlone

_MASKING = "mask_secrets = true  # Written by `offcut setup`.\n"
_FILE_READS = f"""\
# Written by `offcut setup`. Cutting a file that the agent asked for loses lines that it goes on to edit.
[[rules]]
match = {json.dumps(FILE_READS.match)}
max_tokens = "client"
"""


def own_path(options: SetupOptions) -> Path:
    if options.project:  # A new file would hide one further up.
        return Path(projects_file(os.curdir) or Path.cwd() / PROJECT_FILE)
    return Path(users_file(os.environ))


def with_masking(text: str, path: Path) -> str:
    """A line of the user's own is changed in place, and so stays theirs. Raises `LeftAlone`."""
    bom, body = _split(text)
    document = _parsed(body, path)
    if "mask_secrets" not in document:
        return bom + _in_its_style(_MASKING, body) + body
    changed = body if document["mask_secrets"] is True else toml_text.replace(body, ["mask_secrets"], True)
    if _parsed(changed, path) != document | {"mask_secrets": True}:
        raise LeftAlone(path, "mask_secrets is written in a way that leaves no safe edit")
    return bom + changed


def without_masking(text: str) -> str:
    return text.replace(_in_its_style(_MASKING, text), "", 1)


def with_file_reads(text: str, path: Path) -> str:
    """At the end, so that the file's other rules come first. Raises `LeftAlone`."""
    bom, body = _split(text)
    if _our_rule() in _rules_in(body, path):
        return text
    changed = body + _in_its_style(f"\n{_FILE_READS}" if body else _FILE_READS, body)
    try:
        toml_text.parse(changed)
    except ValueError:
        raise LeftAlone(path, "its rules are not written as [[rules]]") from None
    return bom + changed


def without_file_reads(text: str, path: Path) -> str:
    """A rule that the user has added to stays."""
    try:
        if _our_rule() not in _rules_in(_split(text)[1], path):
            return text
    except LeftAlone:
        return text
    before, rule, after = text.partition(_in_its_style(_FILE_READS, text))
    line_end = _in_its_style("\n", text)
    if not rule:
        return text
    # We put one line end before the rule. It stays only if that has come to end a line which is followed, or is ours.
    has_a_blank_line = before.endswith(line_end * 2)
    is_needed = not has_a_blank_line and (bool(after) or before.endswith(_in_its_style(_MASKING, text)))
    return (before if is_needed else before.removesuffix(line_end)) + after


def what_changed(before: str, after: str) -> str:
    parts = {
        "mask_secrets = true": "the full masking of secrets",
        'max_tokens = "client"': "the rule for plain file reads",
    }
    return ", ".join(name for mark, name in parts.items() if before.count(mark) != after.count(mark)) or "a setting"


def notes_on_own_file(options: SetupOptions, has_rule: bool, on_masking: Iterable[str]) -> Iterator[str]:
    """`on_masking` are the client's notes for when secrets are masked."""
    if has_rule:
        yield (
            f"Plain file reads (cat, sed -n, head, tail, nl, bat) stay at the client's own limit, by a rule in"
            f" {own_path(options)}: cutting a file loses about half of the lines that the agent goes on to edit."
        )
    reader = SettingsReader(os.curdir, os.environ)
    if not options.mask_secrets and reader.values.get("mask_secrets") is False:
        yield f"Tokens and passwords reach the model as they are, since {reader.origins['mask_secrets']} says so."
        return
    yield from on_masking


def _our_rule() -> dict[str, Any]:
    return toml_text.parse(_FILE_READS)["rules"][0]


def _rules_in(body: str, path: Path) -> list[object]:
    rules = _parsed(body, path).get("rules")
    return cast("list[object]", rules) if isinstance(rules, list) else []


def _parsed(body: str, path: Path) -> dict[str, Any]:
    try:
        return toml_text.parse(body)
    except ValueError as error:
        raise LeftAlone(path, error) from None


def _split(text: str) -> tuple[str, str]:
    return (BOM, text[1:]) if text.startswith(BOM) else ("", text)


def _in_its_style(lines: str, text: str) -> str:
    return lines.replace("\n", "\r\n") if "\r\n" in text else lines
