"""Runtimes by the names that `--runtime` takes."""

from .._errors import UsageError
from .adapter import NativeRuntime, RestrictedRuntime, RuntimeAdapter


def runtime_named(name: str | None) -> RuntimeAdapter:
    """The built-in runtime whose `name` this is; `native` for `None`."""
    kind, _, rest = (name or "native").partition(":")
    if kind in ("native", "restricted") and not rest:
        return NativeRuntime() if kind == "native" else RestrictedRuntime()
    if name == "sandbox":
        from .sandbox import SandboxRuntime

        return SandboxRuntime()
    if kind in ("container", "container+net"):
        from .container import ContainerRuntime

        return ContainerRuntime(rest, network=kind != "container")
    if kind == "ssh":
        from .ssh import SshRuntime

        return SshRuntime(f"ssh:{rest}")
    raise UsageError(f"unknown runtime {kind[:40]!r}; use native, restricted, sandbox, container:IMAGE or ssh://HOST")
