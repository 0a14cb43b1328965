"""Lazy exports, so that the launcher can import one leaf module without its package's dependencies."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def lazy_exports(
    package: str, names_by_module: dict[str, str]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Make a `__getattr__` and a `__dir__` for a package that imports each submodule only when it is needed.

    Each key of `names_by_module` is a module, relative to the package. Its value lists that module's exports.
    """
    homes = {name: module for module, names in names_by_module.items() for name in names.split()}

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        import importlib  # Not at the top: the launcher loads the packages, but none of their exports.

        value = getattr(importlib.import_module(homes[name], package), name)
        setattr(sys.modules[package], name, value)
        return value

    def list_names() -> list[str]:
        return sorted({*homes, *(name for name in vars(sys.modules[package]) if name.startswith("__"))})

    return load, list_names
