"""Offcut in agent frameworks. Each module here needs the extra of its name."""

from ._fitting import AdapterOptions

__all__ = ["AdapterOptions"]
