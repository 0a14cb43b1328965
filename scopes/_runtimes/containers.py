"""A fresh container for each command."""

from __future__ import annotations

import functools
import os
import re
import shutil
import signal
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any, final

import orjson

from ..._base.errors import RuntimeFailure, UsageError
from .._process.invocation import FarSide, Invocation
from .adapter import FullRuntime
from .far import RUN_QUIETLY, NotedGroup, job_name, require, without_pagers

# FOLDED: A fresh container for each command.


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


# FOLDED: A container that is running already, and goes on running.

# The engine makes the shell a group leader. /dev/shm can be written even where the container is read-only.
_GROUP = NotedGroup("/dev/shm", (125, 255))
# An interactive shell gives each job a group of its own, but they stay in its session.
_SIGNAL_OTHER_GROUPS = (
    f'others() {{ number=$1; read -r leader < "{_GROUP.folder}/.$0" || return; for stat in /proc/[0-9]*/stat; do '
    'read -r line < "$stat" || continue; set -- ${line##*) }; '
    '[ "$4" != "$leader" ] || [ "$3" = "$leader" ] || kill "-$number" "${line%% *}"; done; }; others "$1"'
)
# A client that gets a signal ends with status 0 or 1, as if that were the command's. A shell before it does not.
_TRUE_TO_SIGNALS = ("/bin/sh", "-c", 'trap "exit 130" INT; "$@"; exit', "sh")


@final
class ExecRuntime(FullRuntime):
    """Runs programs in a podman or docker container that somebody else has started, and that has `/bin/sh`.

    They run in `folder`. Without one, that is where the container has mounted the workspace, or else its own default.
    """

    shares_workspace = False

    def __init__(self, container: str, folder: str = "") -> None:
        if not re.fullmatch(r"[a-zA-Z0-9][a-zA-Z0-9_.-]*", container) or folder[:1] not in ("", "/"):
            given = f"{container}:{folder}".removesuffix(":")
            raise UsageError(f"{given[:80]!r} names no container; write exec:CONTAINER or exec:CONTAINER:/DIR")
        self.name = f"exec:{container}:{folder}" if folder else f"exec:{container}"
        self._container = container
        self._folder = folder

    def build_argv_command(
        self, argv: Sequence[str], workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Run the program by way of whichever engine has the container. Raises `RuntimeFailure` if none has."""
        engine, facts = self._inspected()
        folder = self._folder or _mounted_at(os.path.realpath(workspace_dir), facts.get("Mounts") or [])
        job, place = job_name(), ["--workdir", folder] if folder else []

        def shell(script: str, *options: str) -> tuple[str, ...]:
            # By its ID, so that no signal reaches a later container of the same name.
            return engine, "exec", *options, facts["Id"], "/bin/sh", "-c", script, job

        def check() -> None:
            probe = f'[ -w {_GROUP.folder} ] || {{ echo "{_GROUP.folder} cannot be written" >&2; exit 1; }}'
            require(shell(probe, *place), f"cannot run programs in container {self._container}")

        def confirm(local: int) -> None:
            if local in _GROUP.doubtful_statuses:
                require(shell(_GROUP.has_ended), f"{engine} lost container {self._container} while the command ran")

        def signal_argv(number: int) -> tuple[str, ...]:
            return *shell(f"{_SIGNAL_OTHER_GROUPS}; {_GROUP.signal}"), str(int(number))

        run = *_TRUE_TO_SIGNALS, *shell(_GROUP.run, *attaching(engine, pty), *place)
        return Invocation((*run, *without_pagers(argv, pty)), far_side=FarSide(check, signal_argv, confirm))

    def _inspected(self) -> tuple[str, dict[str, Any]]:
        failures: list[RuntimeFailure] = []
        for engine in installed_engines():
            try:
                report = require([engine, "container", "inspect", self._container], f"cannot find {self._container}")
            except RuntimeFailure as failure:
                failures.append(failure)
                continue
            facts = orjson.loads(report)[0]
            if facts["State"]["Running"]:
                return engine, facts
            failures.insert(0, RuntimeFailure(f"container {self._container} is not running; start it first"))
        raise failures[0]


def _mounted_at(workspace: str, mounts: list[dict[str, Any]]) -> str:
    """The path of a folder of this machine in the container, by the closest mount that has it; empty if none has."""
    here = PurePosixPath(workspace)
    having = [mount for mount in mounts if mount.get("Type") == "bind" and here.is_relative_to(mount["Source"])]
    if not having:
        return ""
    closest = max(having, key=lambda mount: len(mount["Source"]))
    return str(closest["Destination"] / here.relative_to(closest["Source"]))
