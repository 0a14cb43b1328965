"""Lazy exports, so that the launcher can import one leaf module without its package's dependencies."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def lazy_exports(package: str, names_by_module: dict[str, str]) -> Callable[[str], object]:
    """Make a package's `__getattr__`. Each value lists a submodule's exports, split by spaces."""

    def load(name: str) -> object:
        for module, names in names_by_module.items():
            if name in names.split():
                value = getattr(__import__(f"{package}.{module}", fromlist=[name]), name)
                setattr(sys.modules[package], name, value)
                return value
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
