"""opencode: its permission rules. A leaf."""

from __future__ import annotations

import os

from .. import ClientFacts, folders_from_here, home_folder, parse_settings, rule_for_glob

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .. import RuleFile


class Facts(ClientFacts):
    head_share = 0

    def rule_files(self) -> Iterator[RuleFile]:
        users = f"{os.environ.get('XDG_CONFIG_HOME') or f'{home_folder()}/.config'}/opencode"
        above = list(folders_from_here())
        for folder in (users, *above, *(f"{each}/.opencode" for each in above)):
            yield from ((f"{folder}/opencode.{kind}", '"bash"', _rules) for kind in ("json", "jsonc"))


def _rules(text: str) -> Iterator[str]:
    rules = parse_settings(text).get("permission", {}).get("bash", {})
    for glob, decision in rules.items():
        yield from rule_for_glob(glob) if decision != "allow" else ()
