"""The words that a search was for, taken from its command line. The pattern itself is never run."""

import re
from collections.abc import Iterator

from ..._excerpt.invocation import Program, programs_in
from ..._excerpt.kinds import SEARCHERS

_MOST_ALTERNATIVES = 40
_TAKE_A_VALUE = (
    "-A -B -C -m -g -t -T -f -M -j -d --glob --iglob --type --type-not --context --after-context --before-context "
    "--max-count --max-columns --max-depth --include --exclude --exclude-dir --sort --color"
)


def alternatives_in(command: str) -> list[list[str]]:
    """For each alternative of the pattern, the stretches of plain text that a line must hold to match it."""
    searcher = next((program for program in programs_in(command) if program.name in SEARCHERS), None)
    found = [_plain_stretches(each) for pattern in _patterns(searcher) for each in re.split(r"\\?\|", pattern)]
    return list(filter(None, found))[:_MOST_ALTERNATIVES]


def _patterns(searcher: Program | None) -> Iterator[str]:
    arguments = searcher.arguments if searcher else ()
    pairs = list(zip(("", *arguments), arguments, strict=False))
    if flagged := [argument for flag, argument in pairs if flag in ("-e", "--regexp")]:
        return iter(flagged)
    operands = [word for flag, word in pairs if not word.startswith("-") and flag not in _TAKE_A_VALUE.split()]
    return iter(operands[:1])


def _plain_stretches(alternative: str) -> list[str]:
    without_classes = re.sub(
        r"\\[a-zA-Z<>]|(?<!\\)(?:\[[^\]]*\]|\{[0-9,]*\}|\(\?[a-z]*:?)|(?<!\\)[^\\]\?", ".", alternative
    )
    stretches = re.findall(r"(?:\\.|[^\\.*+?^$()])+", without_classes)
    return [re.sub(r"\\(.)", r"\1", stretch) for stretch in stretches]
