"""Argument parsing that raises instead of printing and exiting."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from ..scopes import UsageError

_NUMBER = "[0-9]{1,18}"


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str) -> None:
        # Help comes from each command's `usage`. A fixed width spares argparse from importing shutil.
        super().__init__(
            prog=command,
            add_help=False,
            allow_abbrev=False,
            formatter_class=lambda prog: argparse.HelpFormatter(prog, width=100),
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{self.prog}: {message[:200]}; see `offcut {self.prog.split()[0]} --help`")

    def parse(self, args: Sequence[str]) -> argparse.Namespace:
        return self.parse_args(self._with_values_attached(args))

    def parse_intermixed(self, args: Sequence[str]) -> argparse.Namespace:
        """For optional positionals, which `parse` finds only before the first option."""
        return self.parse_intermixed_args(self._with_values_attached(args))

    def _with_values_attached(self, args: Sequence[str]) -> list[str]:
        """`--grep -x` as `--grep=-x`: argparse would take the value for an option."""
        attached: list[str] = []
        words = iter(args)
        for word in words:
            action = self._option_string_actions.get(word)
            if action and action.nargs is None and word.startswith("--") and (value := next(words, None)) is not None:
                word = f"{word}={value}"
            attached.append(word)
            if word == "--":
                attached += words
        return attached


class Span(NamedTuple):
    """Both ends are included."""

    first: int
    last: int | None

    def __str__(self) -> str:
        return f"{self.first}-{'' if self.last is None else self.last}"


def span(text: str) -> Span:
    match = re.fullmatch(rf"\s*({_NUMBER})\s*(?:(-|:|,|\.\.|\u2013)\s*({_NUMBER})?)?\s*", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text[:40]!r} is not a range such as 10-20, 10- or 10 (up to 18 digits)")
    found = Span(int(match[1]), int(match[3]) if match[3] else None if match[2] else int(match[1]))
    if found.last is not None and found.last < found.first:
        raise argparse.ArgumentTypeError(f"the range {text} ends before it starts")
    return found


def line_span(text: str) -> Span:
    found = span(text)
    if found.first < 1:
        raise argparse.ArgumentTypeError(f"the range {text} starts at 0, but lines count from 1")
    return found


def count(text: str) -> int:
    if not re.fullmatch(_NUMBER, text):
        raise argparse.ArgumentTypeError(f"{text[:40]!r} is not a whole number of up to 18 digits")
    return int(text)


def split_at_dashes(args: Sequence[str]) -> tuple[list[str], list[str] | None]:
    """What comes before the first `--`, and what follows it if there is one."""
    if "--" not in args:
        return list(args), None
    position = args.index("--")
    return list(args[:position]), list(args[position + 1 :])
