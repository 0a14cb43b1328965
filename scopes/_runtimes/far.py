"""Runtimes whose commands run beyond the reach of our signals: a sandbox, containers and another machine.

Each starts a local client, and gives the invocation a `FarSide` that checks the place and signals the command there.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
import zlib
from collections.abc import Generator, Sequence
from pathlib import PurePosixPath
from typing import Any, final
from urllib.parse import unquote, urlsplit

import orjson

from ..._base.errors import RuntimeFailure, UsageError
from ..._base.quick_typing import NamedTuple
from .._process import descendants
from .._process.detached import socket_folder
from .._process.invocation import FarSide, Invocation
from .._process.terminal import NO_PAGERS
from .adapter import FullRuntime

_CHECK_SECONDS = 60

_RUN_QUIETLY = 'exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-)'
"""Shell text that runs its arguments and outlives them, without adding "Terminated" to their stderr."""
# A client that gets a signal ends with status 0 or 1, as if that were the command's. A shell before it does not.
_SIGNAL_STATUS_WRAPPER = ("/bin/sh", "-c", 'trap "exit 130" INT; "$@"; exit', "sh")

_SSH_FAILED = 255
_TURN_SECONDS = 30
_TURN_POLL_SECONDS = 0.01


class _NotedGroup(NamedTuple):
    """Shell texts for a command that leads a process group on a far side which outlives it.

    A note there lets a second connection signal the group, and then says whether a status that the client also gives
    for its own failures was the command's. Each text takes the job's name as `$0`.
    """

    folder: str
    client_failures: tuple[int, ...]

    @property
    def doubtful_statuses(self) -> tuple[int, ...]:
        """The statuses that keep the note. SIGPIPE may mean that we have died, and our signals are yet to come."""
        return *self.client_failures, 128 + signal.SIGPIPE

    @property
    def run(self) -> str:
        """Shell text that notes its group and runs its arguments."""
        doubtful = "|".join(map(str, self.doubtful_statuses))
        return (
            f'note={self.folder}/.$0; (set -C; echo $$ > "$note") || exit 125; stopped=; trap stopped=1 TERM; '
            f"{_RUN_QUIETLY}; status=$?; "
            f'case $status in {doubtful}) echo ended >> "$note" ;; *) [ -n "$stopped" ] || rm -f "$note" ;; esac; '
            "exit $status"
        )

    @property
    def send_signal(self) -> str:
        """Shell text that sends the signal whose number is its argument."""
        note = f'"{self.folder}/.$0"'
        return f'read -r group < {note} && kill "-$1" "-$group"; sent=$?; [ "$1" != 9 ] || rm -f {note}; exit $sent'

    @property
    def has_ended(self) -> str:
        """Shell text that succeeds if a doubtful status was the command's own."""
        return f'grep -q ended "{self.folder}/.$0" && rm "{self.folder}/.$0"'


_SSH_GROUP = _NotedGroup("/tmp", (_SSH_FAILED,))  # sshd makes the shell a group leader.


# The engine makes the shell a group leader. /dev/shm can be written even where the container is read-only.
_EXEC_GROUP = _NotedGroup("/dev/shm", (125, 255))
# An interactive shell gives each job a group of its own, but they stay in its session.
_SIGNAL_OTHER_GROUPS = (
    f'others() {{ number=$1; read -r leader < "{_EXEC_GROUP.folder}/.$0" || return; for stat in /proc/[0-9]*/stat; do '
    'read -r line < "$stat" || continue; set -- ${line##*) }; '
    '[ "$4" != "$leader" ] || [ "$3" = "$leader" ] || kill "-$number" "${line%% *}"; done; }; others "$1"'
)


@final
class SandboxRuntime(FullRuntime):
    """This machine under bubblewrap: only the workspace can be written, with no network, or else nothing runs."""

    name = "sandbox"

    def build_argv_command(
        self, argv: Sequence[str], workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Run the program under bubblewrap."""
        workspace, job = os.path.realpath(workspace_dir), _job_name()
        confine = [
            *("bwrap", "--unshare-all", "--cap-drop", "ALL", "--die-with-parent"),
            *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
            *("--tmpfs", "/run"),  # A read-only mount would not stop connections to the daemons' sockets there.
            *("--bind", workspace, workspace, "--remount-ro", "/run", "--chdir", workspace),
            *("--setenv", "TMPDIR", "/dev/shm", "--setenv", "OFFCUT_JOB", job),
            *([] if pty else ["--new-session"]),  # Or the command could type into our terminal.
            *("--", "/bin/sh", "-c", 'exec "$@"', "sh"),
        ]

        def signal_argv(number: int) -> tuple[str, ...]:
            return sys.executable, "-I", "-S", descendants.__file__, job, str(int(number))

        far_side = FarSide(lambda: _probe([*confine, "true"], "the sandbox cannot start"), signal_argv)
        return Invocation((*confine, *argv), far_side=far_side)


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
        self._engine = _installed_engines()[0]

    @functools.cached_property
    def _writes_as_root(self) -> bool:
        """Whether what the container's root creates would belong to the machine's root, and not to the user."""
        if self._engine != "docker":
            return False
        options = _probe(["docker", "info", "--format", "{{.SecurityOptions}}"], "cannot reach docker")
        return b"rootless" not in options

    def build_argv_command(
        self, argv: Sequence[str], workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Run the program by way of podman, or else docker."""
        engine, workspace, job = self._engine, os.path.realpath(workspace_dir), _job_name()
        quoted = workspace.replace('"', '""')
        run = [
            *(engine, "run", "--rm", "--name", job, "--stop-timeout", "0", "--pull", "never"),
            *("--mount", f'type=bind,"source={quoted}","target={quoted}"', "--workdir", workspace),
            # SELinux would refuse the mount. The other remedy, `:z`, relabels the user's files for good.
            *("--security-opt", "label=disable"),
            *(["--user", f"{os.geteuid()}:{os.getegid()}"] if self._writes_as_root else []),
            *([] if self._network else ["--network", "none"]),
            *_attach_options(engine, pty),
            # As process 1 the command would ignore TERM, so a shell takes that place.
            *("--entrypoint", "/bin/sh", self._image, "-c", f"{_RUN_QUIETLY}; exit", "sh"),
        ]

        def check() -> None:
            _probe(["/bin/sh", "-c", 'cd "$0"', workspace], "cannot mount the workspace")
            _probe([engine, "image", "inspect", self._image], f"cannot use image {self._image}; pull it first")

        def signal_argv(number: int) -> tuple[str, ...]:
            if number == signal.SIGKILL:
                return engine, "rm", "--force", job
            return engine, "exec", job, "/bin/sh", "-c", f"kill -{int(number)} -1"

        return Invocation((*run, *_without_pagers(argv, pty)), far_side=FarSide(check, signal_argv))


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
        engine, facts = self._inspect()
        folder = self._folder or _mounted_at(os.path.realpath(workspace_dir), facts.get("Mounts") or [])
        job, place = _job_name(), ["--workdir", folder] if folder else []

        def shell(script: str, *options: str) -> tuple[str, ...]:
            # By its ID, so that no signal reaches a later container of the same name.
            return engine, "exec", *options, facts["Id"], "/bin/sh", "-c", script, job

        def check() -> None:
            script = f'[ -w {_EXEC_GROUP.folder} ] || {{ echo "{_EXEC_GROUP.folder} cannot be written" >&2; exit 1; }}'
            _probe(shell(script, *place), f"cannot run programs in container {self._container}")

        def confirm(local: int) -> None:
            if local in _EXEC_GROUP.doubtful_statuses:
                _probe(shell(_EXEC_GROUP.has_ended), f"{engine} lost container {self._container} while the command ran")

        def signal_argv(number: int) -> tuple[str, ...]:
            return *shell(f"{_SIGNAL_OTHER_GROUPS}; {_EXEC_GROUP.send_signal}"), str(int(number))

        run = *_SIGNAL_STATUS_WRAPPER, *shell(_EXEC_GROUP.run, *_attach_options(engine, pty), *place)
        return Invocation((*run, *_without_pagers(argv, pty)), far_side=FarSide(check, signal_argv, confirm))

    def _inspect(self) -> tuple[str, dict[str, Any]]:
        failures: list[RuntimeFailure] = []
        for engine in _installed_engines():
            try:
                report = _probe([engine, "container", "inspect", self._container], f"cannot find {self._container}")
            except RuntimeFailure as failure:
                failures.append(failure)
                continue
            facts = orjson.loads(report)[0]
            if facts["State"]["Running"]:
                return engine, facts
            failures.insert(0, RuntimeFailure(f"container {self._container} is not running; start it first"))
        raise failures[0]


@final
class SshRuntime(FullRuntime):
    """Another machine, through OpenSSH. It needs nothing there but a POSIX login shell.

    Its address is `ssh://[USER@]HOST[:PORT][/DIR]`. Commands run in DIR, or else the remote home, not in the workspace.
    """

    shares_workspace = False

    def __init__(self, url: str) -> None:
        self.name = url
        try:
            parts = urlsplit(url, allow_fragments=False)
            host, port = parts.hostname or "", parts.port
            if parts.scheme != "ssh" or not host or host.startswith("-") or parts.password:
                raise ValueError
        except ValueError:
            raise UsageError(f"{url[:80]!r} is not of the form ssh://[USER@]HOST[:PORT][/DIR]") from None
        # `hostname` is in lower case, but ssh tells `Host MyBox` from `Host mybox`.
        self._host = parts.netloc.rpartition("@")[2].lstrip("[")[: len(host)]
        self._options = [
            *(["-p", str(port)] if port else []),
            *(["-l", unquote(parts.username)] if parts.username else []),
        ]
        self._folder = unquote(parts.path).removeprefix("/~/") or "."

    def build_argv_command(
        self, argv: Sequence[str], workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Run the program by way of `ssh`, on a shared connection."""
        job, enter = _job_name(), f"cd -- {shlex.quote(self._folder)}"

        def remote_shell(script: str, *args: str) -> str:
            return shlex.join(["exec", "/bin/sh", "-c", script, job, *args])

        def confirm(local: int) -> None:
            if local in _SSH_GROUP.doubtful_statuses:
                _probe(
                    self._ssh(remote_shell(_SSH_GROUP.has_ended)),
                    f"the connection to {self._host} broke; the command may still run",
                )

        def check() -> None:
            with self._turn_to_connect():
                _probe(self._ssh(enter), f"cannot reach {self._folder} on {self._host}")

        def signal_argv(number: int) -> tuple[str, ...]:
            return self._ssh(remote_shell(_SSH_GROUP.send_signal, str(int(number))))

        text = f"{enter} && {remote_shell(_SSH_GROUP.run, *_without_pagers(argv, pty))}"
        # When the shared connection has no session left, ssh complains and makes another. The probes report errors.
        return Invocation(self._ssh(text, pty, log_level="QUIET"), far_side=FarSide(check, signal_argv, confirm))

    @contextlib.contextmanager
    def _turn_to_connect(self) -> Generator[None]:
        """Commands that start together take turns, since sshd drops connections while over ten are logging in."""
        destination = zlib.crc32(os.fsencode(" ".join([self._host, *self._options])))
        with open(f"{socket_folder()}/ssh-{destination:08x}.lock", "wb") as lock:
            give_up = time.monotonic() + _TURN_SECONDS
            while time.monotonic() < give_up:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    time.sleep(_TURN_POLL_SECONDS)
            yield

    def _ssh(self, text: str, pty: bool = False, log_level: str = "ERROR") -> tuple[str, ...]:
        settings = (
            *("BatchMode=yes", f"LogLevel={log_level}", "EscapeChar=none", "RemoteCommand=none"),
            *("ControlMaster=auto", "ControlPersist=60", f"ControlPath={socket_folder()}/ssh-%C"),
        )
        options = ["-tt" if pty else "-T", *(f"-o{each}" for each in settings), *self._options]
        return "ssh", *options, "--", self._host, text


def _probe(argv: Sequence[str], failure: str) -> bytes:
    """Run a probe, and give its stdout. If it fails, raise `RuntimeFailure` with its last line of stderr."""
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_CHECK_SECONDS)
    except OSError as error:
        raise RuntimeFailure(f"{failure}: {argv[0]}: {error.strerror}; install it") from None
    except subprocess.TimeoutExpired:
        raise RuntimeFailure(f"{failure}: no answer in {_CHECK_SECONDS} s") from None
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeFailure(f"{failure}: {last_line or f'status {done.returncode}'}")
    return done.stdout


def _job_name() -> str:
    return f"offcut-{os.urandom(8).hex()}"


def _without_pagers(argv: Sequence[str], pty: bool) -> list[str]:
    return ["env", *(f"{name}={value}" for name, value in NO_PAGERS.items()), *argv] if pty else list(argv)


def _installed_engines() -> list[str]:
    """The container engines here, the preferred first. With none, podman will be reported as missing."""
    return [engine for engine in ("podman", "docker") if shutil.which(engine)] or ["podman"]


def _attach_options(engine: str, pty: bool) -> list[str]:
    """The options with which `run` and `exec` pass stdin on exactly."""
    keeps_attached = ["--detach-keys", ""] if engine == "podman" else []  # Or Ctrl-P Ctrl-Q in stdin would detach.
    return ["--interactive", *(["--tty"] if pty else []), *keeps_attached]


def _mounted_at(workspace: str, mounts: list[dict[str, Any]]) -> str:
    """The path of a folder of this machine in the container, by the closest mount that has it; empty if none has."""
    here = PurePosixPath(workspace)
    having = [mount for mount in mounts if mount.get("Type") == "bind" and here.is_relative_to(mount["Source"])]
    if not having:
        return ""
    closest = max(having, key=lambda mount: len(mount["Source"]))
    return str(closest["Destination"] / here.relative_to(closest["Source"]))
