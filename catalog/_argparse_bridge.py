"""Declared arguments as argparse describes them, which is what generators of shell completion read."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._parameters import Parameter


def add_parameters(parser: argparse.ArgumentParser, parameters: Sequence[Parameter]) -> None:
    for parameter in parameters:
        settings: dict[str, Any] = {"help": parameter.mark.help.replace("%", "%%")}
        if parameter.is_switch:
            settings["action"] = "store_true"
        else:
            settings |= {"metavar": parameter.metavar, "choices": list(parameter.choices) or None}
            settings["type"] = Path if parameter.item_type is Path else str
        if not parameter.flags:
            parser.add_argument(parameter.key, nargs=_count(parameter), **settings)
            continue
        if parameter.container:
            settings["action"] = "append"
        with contextlib.suppress(argparse.ArgumentError):
            parser.add_argument(*parameter.flags, **settings)


def _count(parameter: Parameter) -> Any:
    if parameter.container or parameter.joins_words:
        return "+" if parameter.required else "*"
    return None if parameter.required else "?"
