"""A fresh container for each command."""

from __future__ import annotations

import functools
import os
import shutil
import signal
from collections.abc import Sequence
from typing import final

from .._errors import UsageError
from .._process.invocation import FarSide, Invocation
from .adapter import FullRuntime
from .far import RUN_QUIETLY, job_name, require, without_pagers


def installed_engines() -> list[str]:
    """In order of preference. With none, it is podman that will be reported as missing."""
    return [engine for engine in ("podman", "docker") if shutil.which(engine)] or ["podman"]


def attaching(engine: str, pty: bool) -> list[str]:
    """The options with which `run` and `exec` pass stdin on exactly."""
    keeps_attached = ["--detach-keys", ""] if engine == "podman" else []  # Or Ctrl-P Ctrl-Q in stdin would detach.
    return ["--interactive", *(["--tty"] if pty else []), *keeps_attached]


@final
class ContainerRuntime(FullRuntime):
    """A fresh container for each program, with the workspace mounted at its own path.

    The image must be present already, and have `/bin/sh`.
    """

    def __init__(self, image: str, *, network: bool = False) -> None:
        if not image or image.startswith("-"):
            raise UsageError(f"{image!r} is no image name; write container:IMAGE")
        self.name = f"container+net:{image}" if network else f"container:{image}"
        self._image = image
        self._network = network
        self._engine = installed_engines()[0]

    @functools.cached_property
    def _writes_as_root(self) -> bool:
        """Whether what the container's root creates would belong to the machine's root, and not to the user."""
        if self._engine != "docker":
            return False
        options = require(["docker", "info", "--format", "{{.SecurityOptions}}"], "cannot reach docker")
        return b"rootless" not in options

    def build_argv_command(
        self, argv: Sequence[str], workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Run the program by way of podman, or else docker."""
        engine, workspace, job = self._engine, os.path.realpath(workspace_dir), job_name()
        quoted = workspace.replace('"', '""')
        run = [
            *(engine, "run", "--rm", "--name", job, "--stop-timeout", "0", "--pull", "never"),
            *("--mount", f'type=bind,"source={quoted}","target={quoted}"', "--workdir", workspace),
            # SELinux would refuse the mount. The other remedy, `:z`, relabels the user's files for good.
            *("--security-opt", "label=disable"),
            *(["--user", f"{os.geteuid()}:{os.getegid()}"] if self._writes_as_root else []),
            *([] if self._network else ["--network", "none"]),
            *attaching(engine, pty),
            # As process 1 the command would ignore TERM, so a shell takes that place.
            *("--entrypoint", "/bin/sh", self._image, "-c", f"{RUN_QUIETLY}; exit", "sh"),
        ]

        def check() -> None:
            require(["/bin/sh", "-c", 'cd "$0"', workspace], "cannot mount the workspace")
            require([engine, "image", "inspect", self._image], f"cannot use image {self._image}; pull it first")

        def signal_argv(number: int) -> tuple[str, ...]:
            if number == signal.SIGKILL:
                return engine, "rm", "--force", job
            return engine, "exec", job, "/bin/sh", "-c", f"kill -{int(number)} -1"

        return Invocation((*run, *without_pagers(argv, pty)), far_side=FarSide(check, signal_argv))
