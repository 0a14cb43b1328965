"""The options that `run` and `fit` share."""

from __future__ import annotations

import argparse

from ..delivery import Excerpter, Style
from ._arguments import Parser

VIEW_HELP = """\
  --head, --tail   show only the beginning, or only the end; all of it is still stored
  --focus REGEX    give matching lines and their context the first claim on the budget"""


def add_view_options(parser: Parser) -> None:
    view = parser.add_mutually_exclusive_group()
    view.add_argument("--head", dest="view", action="store_const", const="head", default="")
    view.add_argument("--tail", dest="view", action="store_const", const="tail", default="")
    parser.add_argument("--focus")


def style_of(options: argparse.Namespace, excerpter: Excerpter | None) -> Style:
    if options.focus is None:
        return Style(options.view, None, excerpter)
    from ..delivery import Pattern

    return Style(options.view, Pattern(options.focus), excerpter)
