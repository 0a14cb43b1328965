"""Offcut in agent frameworks, and in OpenTelemetry. Each module here needs the extra of its name."""

from ._fitting import AdapterOptions

__all__ = ["AdapterOptions"]
