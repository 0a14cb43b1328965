"""What this installation of Offcut has: its modules, the views that other packages add, and its own name."""

from __future__ import annotations

import contextlib
import functools
import os
import shlex
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..._base.quick_typing import NamedTuple
from ...catalog._catalog import Discovery, ModuleFault, discover
from ...catalog._module import Module
from ...commands._builtin import BUILTIN_COMMANDS, builtin_modules

if TYPE_CHECKING:
    from ...delivery._views.registry import View
    from ...delivery._views.sheet import Sheet

_VIEWS_GROUP = "offcut.views"
MISSING_SDK = "the MCP server needs the `mcp` package: install Offcut again with its [mcp] extra"


@functools.cache
def installed() -> Discovery:
    """The built-in modules, and those of other packages."""
    with contextlib.redirect_stdout(sys.stderr):
        return discover(builtin_modules())


def find_module(name: str) -> Module | None:
    return next((module for module in _cheapest_first() if module.name == name), None)


class InstalledViews(NamedTuple):
    """What the entry points of the group `offcut.views` name, in the order of their names."""

    views: tuple[View, ...] = ()
    faults: tuple[str, ...] = ()


@functools.cache
def installed_views() -> InstalledViews:
    if not _declares_views():
        return InstalledViews()
    from importlib.metadata import entry_points

    views: list[View] = []
    faults: list[str] = []
    for point in sorted(entry_points(group=_VIEWS_GROUP), key=lambda point: point.name):
        try:
            view = point.load()
            if isinstance(view, type) or not (hasattr(view, "suits") and hasattr(view, "show")):
                raise TypeError("it must name an instance with the methods suits and show")
            views.append(view)
        except (Exception, SystemExit) as error:
            faults.append(str(ModuleFault.logged("", f"the view {point.name!r} cannot be loaded", error)))
    return InstalledViews(tuple(views), tuple(faults))


class InstalledExcerpter:
    """The `offcut` program's excerpter: the installed views, and then the built-in ones. A faulty one loses nothing."""

    def choose(self, sheet: Sheet) -> None:
        from ...delivery._views.registry import DefaultExcerpter  # Not at the top: output that fits needs no view.

        if views := installed_views().views:
            try:
                DefaultExcerpter(views).choose(sheet)
                return
            except (Exception, SystemExit) as error:
                ModuleFault.logged("", "an installed view failed", error)
                sheet.warnings.append(f"an installed view raised {type(error).__name__}")
        DefaultExcerpter().choose(sheet)


def has_sdk() -> bool:
    from importlib.util import find_spec

    return find_spec("mcp") is not None


def own_name() -> str:
    """`offcut` if the reader's shell will find that, else the path that we were started by."""
    if any(os.access(os.path.join(folder, "offcut"), os.X_OK) for folder in os.get_exec_path()):
        return "offcut"
    program = sys.argv[0]
    return shlex.quote(os.path.abspath(program)) if os.path.basename(program) == "offcut" else "offcut"


def _cheapest_first() -> Iterator[Module]:
    for command in BUILTIN_COMMANDS:
        yield from builtin_modules(command)
    yield from installed().modules


def _declares_views() -> bool:
    """Whether any package has that group. `importlib.metadata` would add a sixth to the time of every excerpt."""
    for folder in sys.path:
        with contextlib.suppress(OSError):
            for name in os.listdir(folder or os.curdir):
                if name.endswith((".dist-info", ".egg-info")):
                    with (
                        contextlib.suppress(OSError),
                        open(os.path.join(folder, name, "entry_points.txt"), "rb") as file,
                    ):
                        if f"[{_VIEWS_GROUP}]".encode() in file.read():
                            return True
    return False
