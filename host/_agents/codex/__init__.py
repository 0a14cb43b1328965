"""Codex: its limits and permission rules. A leaf."""

from __future__ import annotations

import os

from .. import END_OF_WORD, ClientFacts, files_in, folders_from_here, home_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .. import RuleFile


class Facts(ClientFacts):
    def limit(self) -> int:
        return 40_000

    def rule_files(self) -> Iterator[RuleFile]:
        users = os.environ.get("CODEX_HOME") or f"{home_folder()}/.codex"
        for folder in (users, "/etc/codex", *(f"{each}/.codex" for each in folders_from_here())):
            yield from ((path, "decision", _rules) for path in files_in(f"{folder}/rules", ".rules"))


def _rules(text: str) -> Iterator[str]:
    """Its rules are Starlark, whose syntax is Python's."""
    import ast
    import contextlib
    import re

    for call in (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)):
        with contextlib.suppress(ValueError):  # Its arguments are computed.
            given = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
            if given.get("decision") in ("forbidden", "prompt") and "pattern" in given:
                choices = ([word] if isinstance(word, str) else word for word in given["pattern"])
                yield " ".join(f"(?:{'|'.join(map(re.escape, words))})" for words in choices) + END_OF_WORD
