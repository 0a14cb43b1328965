"""Runtimes by the text that `--runtime` takes: a kind, and perhaps a colon and an argument."""

import contextlib
from collections.abc import Callable

from ..._base.errors import OffcutError, UsageError
from .adapter import NativeRuntime, RestrictedRuntime, RuntimeAdapter

_ENTRY_POINT_GROUP = "offcut.runtimes"
_BUILT_IN = "native, restricted, sandbox, container:IMAGE, exec:CONTAINER, ssh://HOST"
_REQUIRED = (
    *("name", "has_shell_access", "has_filesystem_access", "supports_long_running"),
    *("storage_path", "build_shell_command"),
)


def runtime_named(name: str | None) -> RuntimeAdapter:
    """The runtime that `KIND` or `KIND:ARGUMENT` describes; `native` for `None`. Raises `UsageError`.

    A kind is built in, or else is an entry point of the group `offcut.runtimes`, which is called with the argument.
    """
    kind, colon, argument = (name or "native").partition(":")
    return _built_in(kind, argument) or _installed(kind, [argument] if colon else [])


def description_of(runtime: RuntimeAdapter) -> str:
    """The text from which another process can build it; empty if there is none.

    A runtime that wraps another may pass on that one's description, and would then be bypassed.
    """
    description = getattr(runtime, "description", "")
    with contextlib.suppress(UsageError):
        if description and isinstance(description, str) and type(runtime_named(description)) is type(runtime):
            return description
    return ""


def _built_in(kind: str, argument: str) -> RuntimeAdapter | None:
    """The far runtimes are imported only when one is asked for."""
    match kind, argument:
        case "native", "":
            return NativeRuntime()
        case "restricted", memory if not memory or (memory.isdecimal() and len(memory) < 20):
            return RestrictedRuntime(int(memory)) if memory else RestrictedRuntime()
        case "sandbox", "":
            from .far import SandboxRuntime

            return SandboxRuntime()
        case "native" | "restricted" | "sandbox", _:
            raise UsageError(f"the {kind} runtime does not take {argument[:40]!r}; write --runtime {kind}")
        case "container" | "container+net", image:
            from .far import ContainerRuntime

            return ContainerRuntime(image, network=kind != "container")
        case "exec", place:
            from .far import ExecRuntime

            container, _, folder = place.partition(":")
            return ExecRuntime(container, folder)
        case "ssh", address:
            from .far import SshRuntime

            return SshRuntime(f"ssh:{address}")
        case _:
            return None


def _installed(kind: str, arguments: list[str]) -> RuntimeAdapter:
    from importlib.metadata import entry_points

    points = entry_points(group=_ENTRY_POINT_GROUP)
    offers = {point.value: point for point in points if point.name == kind}
    if not offers:
        raise UsageError(f"unknown runtime {kind[:40]!r}; use one of {', '.join([_BUILT_IN, *sorted(points.names)])}")
    if len(offers) > 1:
        raise UsageError(f"runtime {kind!r} is offered by {' and '.join(sorted(offers))}; uninstall one")
    [(origin, point)] = offers.items()
    try:
        build: Callable[..., RuntimeAdapter] = point.load()
        runtime = build(*arguments)
    except OffcutError as error:
        raise UsageError(str(error)) from error
    except (Exception, SystemExit) as error:
        raise UsageError(f"runtime {kind!r} ({origin}) cannot be built: {type(error).__name__}: {error}") from error
    if missing := [member for member in _REQUIRED if not hasattr(runtime, member)]:
        raise UsageError(f"runtime {kind!r} ({origin}) is no RuntimeAdapter: it lacks {', '.join(missing)}")
    return runtime
