"""What a runtime offers, and the two that need no other program."""

from __future__ import annotations

import functools
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, final

from ..._base.errors import Unsupported
from .._process.child import shell_argv

if TYPE_CHECKING:
    from pathlib import Path

    from .._process.invocation import Invocation

_ANY_SHELL = ("/bin/sh", "-c", '[ -x /bin/bash ] && exec /bin/bash -c "$0"; exec /bin/sh -c "$0"')


class RuntimeAdapter(Protocol):
    """Says what commands can count on, and turns a command into the local program that runs it.

    You may leave out `memory_budget`, `shares_workspace` and `build_argv_command`, and also the `pty` parameter if
    a terminal needs nothing special. You may add a `description`: the text from which `runtime_named` builds the same
    runtime in any process. `check_runtime` tests one.
    """

    @property
    def name(self) -> str:
        """What messages call it."""
        ...

    @property
    def has_shell_access(self) -> bool:
        """Whether it can run programs."""
        ...

    @property
    def has_filesystem_access(self) -> bool:
        """Whether commands can use files. Without them the host keeps records in memory."""
        ...

    @property
    def storage_path(self) -> Path | None:
        """The store's root; `None` for the usual ones."""
        ...

    @property
    def supports_long_running(self) -> bool:
        """Whether a program may outlive the call that started it."""
        ...

    @property
    def memory_budget(self) -> int:
        """Bytes that the host may hold in buffers and records; 0 is no limit."""
        return 0

    @property
    def shares_workspace(self) -> bool:
        """Whether programs see this machine's files in the workspace, as tracking their changes needs."""
        return True

    def build_shell_command(
        self, command: str, workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Work out the local program that runs this shell text in that folder."""
        ...

    def build_argv_command(
        self, argv: Sequence[str], workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """The same for an exact argv. By default it is quoted as shell text."""
        return _build(self, f"exec {shlex.join(argv)}", workspace_dir, pty)


class FullRuntime:
    """The capabilities of a runtime that has a shell, files and time."""

    name: str
    has_shell_access = True
    has_filesystem_access = True
    supports_long_running = True
    shares_workspace = True
    storage_path: Path | None = None
    memory_budget = 0

    @property
    def description(self) -> str:
        """Its name, from which `runtime_named` builds it again."""
        return self.name

    def build_shell_command(
        self, command: str, workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Run the text with bash, or with `sh` where there is none."""
        return self.build_argv_command([*_ANY_SHELL, command], workspace_dir, pty=pty)

    def build_argv_command(
        self, argv: Sequence[str], workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        raise NotImplementedError


@final
class NativeRuntime(FullRuntime):
    """This machine, unconfined."""

    name = "native"

    def build_shell_command(
        self, command: str, workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Run the text with bash, or with `sh` where there is none."""
        return self.build_argv_command(shell_argv(command), workspace_dir)

    def build_argv_command(
        self, argv: Sequence[str], workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Run the program as it is."""
        from .._process.invocation import Invocation  # Not at the top: `read` has a runtime, but starts nothing.

        return Invocation(tuple(argv), os.fspath(workspace_dir))


@final
class RestrictedRuntime:
    """No shell, files or long-running work: for embedded and serverless hosts."""

    name = "restricted"
    has_shell_access = False
    has_filesystem_access = False
    supports_long_running = False
    shares_workspace = True
    storage_path = None

    def __init__(self, memory_budget: int = 64 << 20) -> None:
        self.memory_budget = memory_budget
        self.description = f"restricted:{memory_budget}"
        """The text from which `runtime_named` builds it again."""

    def build_shell_command(
        self, command: str, workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Raises `Unsupported`."""
        raise Unsupported("the restricted runtime", "run shell text", "it has no shell")

    def build_argv_command(
        self, argv: Sequence[str], workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Raises `Unsupported`."""
        raise Unsupported("the restricted runtime", "run a program", "it starts no processes")


def invocation_for(
    runtime: RuntimeAdapter,
    command: Sequence[str] | str,
    cwd: str | os.PathLike[str],
    env: Mapping[str, str] | None,
    pty: bool,
) -> tuple[Invocation, Mapping[str, str] | None]:
    """What to start for an argv or for shell text, and its whole environment once `env` is laid over ours."""
    invocation = _build(runtime, command, cwd, pty)
    if not env or not invocation.far_side:
        return invocation, {**os.environ, **env} if env else None
    # A far side inherits nothing of ours, so the variables travel as arguments.
    argv = [*_ANY_SHELL, command] if isinstance(command, str) else command
    return _build(runtime, ["env", *(f"{k}={v}" for k, v in env.items()), *argv], cwd, pty), None


def _build(runtime: RuntimeAdapter, command: Sequence[str] | str, cwd: str | os.PathLike[str], pty: bool) -> Invocation:
    build: Callable[..., Invocation]
    if isinstance(command, str):
        build = runtime.build_shell_command
    else:  # A runtime need not inherit from the protocol, and then has none of its defaults.
        build = getattr(runtime, "build_argv_command", functools.partial(RuntimeAdapter.build_argv_command, runtime))
    takes_pty = isinstance(runtime, NativeRuntime) or _takes_pty(build)
    return build(command, cwd, pty=pty) if takes_pty else build(command, cwd)


def _takes_pty(build: Callable[..., Invocation]) -> bool:
    import inspect  # Not at the top: a call in the native runtime would pay for it.

    parameters = inspect.signature(build).parameters.values()
    return any(each.name == "pty" or each.kind is each.VAR_KEYWORD for each in parameters)
