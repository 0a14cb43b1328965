"""Starting a child and shutting it down. The blocking and the async driver are both loops around `Process`."""

from __future__ import annotations

import contextlib
import errno
import os
import shlex
import signal
import sys
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import TYPE_CHECKING

from ..._base.errors import RuntimeFailure, SpawnError, UsageError
from ..._base.text import Stream
from .._cancellation import ProcessScope
from . import reaper, terminal
from .child import Child, open_pipes, through_shell
from .guardian import guardian
from .invocation import FarSide, Invocation

if TYPE_CHECKING:
    from subprocess import Popen

    from .watch import ShellWatch

GRACE_SECONDS = 2.0
DRAIN_SECONDS = 0.25
_KILL_SECONDS = 5.0
_STEP_SECONDS = 0.01
_CLIENT_GAVE_UP = 255


class Process:
    """Owns a child: its descriptors, the guardian's orders for it, and its shutdown."""

    def __init__(self, scope: ProcessScope, *, is_embedded: bool = True) -> None:
        """`is_embedded` says that this process is someone else's program, which has children of its own."""
        self.scope = scope
        self._is_embedded = is_embedded
        self._earlier_descendants: set[int] = set()
        self.child: Child
        self.keyboard: int | None = None
        """The master side of the child's terminal, if it has one."""
        self._far_side: FarSide | None = None
        self._held = contextlib.ExitStack()
        self._signalled_far_side = False
        self.grace = GRACE_SECONDS

    @property
    def is_far(self) -> bool:
        return self._far_side is not None

    @property
    def _ends_descendants(self) -> bool:
        return self.scope is ProcessScope.DEDICATED_HOST_PROCESS

    @property
    def _needs_reaper(self) -> bool:
        if self._ends_descendants and self._is_embedded and sys.platform == "linux":
            return True
        return signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN

    def adopt(self, child: Child) -> Child:
        self.child = child
        self._held.callback(child.close)
        return child

    def start(
        self,
        invocation: Invocation,
        *,
        stdin: int | None,
        env: Mapping[str, str] | None,
        merge: bool = False,
        pty: tuple[int, int] | None = None,
        inherit: bool = False,
        own_group: bool = False,
        before_exec: Callable[[], object] | None = None,
        watch: ShellWatch | None = None,
    ) -> Child:
        """Start the child. With a terminal and no `stdin`, it reads the terminal.

        `inherit` passes on our inheritable descriptors and our terminal, as a shell would. The caller has
        checked the far side, which can block. A `watch` has the argv to run, and is closed with the child.
        """
        # A far side's client is kept out of the caller's group, so that only we decide how it is stopped.
        own_group |= bool(pty or invocation.far_side) or self.scope is ProcessScope.STANDALONE_PROCESS
        # Without Linux's way to follow descendants, a group is the most that can be ended.
        own_group |= self._ends_descendants and self._is_embedded and sys.platform != "linux"
        self._far_side = invocation.far_side
        if watch:
            self._held.callback(watch.close)  # The child closes it too, but may fail to start.
            invocation = Invocation(tuple(watch.argv), invocation.cwd)
        try:
            self._prepare(own_group)
            child = self.adopt(self._spawn(invocation, stdin, env, merge, pty, inherit, own_group, before_exec, watch))
            child.leads_group, child.watch = own_group, watch
            if own_group:
                group = f"-- -{child.pid}"
                self._held.enter_context(guardian.order(f"kill -s TERM {group} && sleep 1; kill -s KILL {group}"))
        except BaseException:
            self.close()
            raise
        return child

    def _prepare(self, own_group: bool) -> None:
        far_side = self._far_side
        if self._ends_descendants and not self._is_embedded:
            from .descendants import descendants  # Not at the top: most calls never look for descendants.

            self._earlier_descendants = set(descendants(os.getpid()))  # They date from before an `exec` of ours.
            reaper.adopt_orphans()
        if own_group or far_side:
            self._held.enter_context(guardian.lease())
            guardian.prepare()
        if far_side:
            term, kill = (shlex.join(far_side.signal_argv(n)) for n in (signal.SIGTERM, signal.SIGKILL))
            self._held.enter_context(guardian.order(f"{term}; sleep 1; {kill}"))

    def _spawn(
        self,
        invocation: Invocation,
        stdin: int | None,
        env: Mapping[str, str] | None,
        merge: bool,
        pty: tuple[int, int] | None,
        inherit: bool,
        own_group: bool,
        before_exec: Callable[[], object] | None,
        watch: ShellWatch | None,
    ) -> Child:
        import subprocess  # Not at the top: a child that the launcher has started is only adopted.

        pipes: dict[int, Stream]
        if pty:
            master, stdout = os.openpty()
            pipes = {master: "stdout"}
            stderr = stdout
            self.keyboard = os.dup(master)
            self._held.callback(os.close, self.keyboard)
            terminal.resize(master, *pty)
            env = {"TERM": "xterm-256color", **(os.environ if env is None else env), **terminal.NO_PAGERS}
        else:
            pipes, stdout, stderr = open_pipes(merge)
        new_session = pty is not None or (own_group and not inherit)

        for_the_watch = watch.inherited if watch else []
        for fd in for_the_watch if inherit else ():
            os.set_inheritable(fd, True)

        def popen(argv: Sequence[str], *kept: int) -> Popen[bytes]:
            return subprocess.Popen(
                terminal.claiming(stdout, argv, env or {}) if pty else argv,
                stdin=stdin if stdin is not None else stdout if pty else subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                cwd=invocation.cwd,
                env=env,
                close_fds=not inherit,
                pass_fds=kept if inherit else (*kept, *for_the_watch),
                preexec_fn=before_exec,
                start_new_session=new_session,
                process_group=0 if own_group and not new_session else None,
            )

        def begin(argv: Sequence[str]) -> Child:
            if not self._needs_reaper:
                started = popen(argv)
                return Child(started.pid, pipes, started)

            return _ReapedChild(popen, argv, os.environ if env is None else env, pipes, self._ends_descendants)

        try:
            try:
                return begin(invocation.argv)
            except OSError as error:
                if error.errno != errno.ENOEXEC:
                    raise
                return begin(through_shell(invocation.argv))
        except (OSError, ValueError, RuntimeFailure) as error:
            for fd in pipes:
                os.close(fd)
            raise _explain(error, invocation) from None
        finally:
            for fd in {stdout, stderr}:
                os.close(fd)

    def status(self) -> int:
        """The command's own status, once the child is reaped; -N for signal N. May ask the far side."""
        local = self.child.status
        if local is None:
            raise RuntimeFailure(f"process {self.child.pid} does not end, even on SIGKILL")
        if self.child.is_status_lost:
            raise RuntimeFailure("the command ended, but other code in this program collected its status first")
        far_side, signalled = self._far_side, local < 0 or self.child.last_signal
        if (
            far_side and signalled and not self._signalled_far_side
        ):  # Its client was stopped, which it would not notice.
            self._signal_far_side(signal.SIGTERM)
            time.sleep(DRAIN_SECONDS)
            self._signal_far_side(signal.SIGKILL)
        if far_side and self.child.last_signal and local == _CLIENT_GAVE_UP:
            return -self.child.last_signal
        if far_side and self.child.last_signal == signal.SIGTERM and local == 0:
            return -signal.SIGTERM  # podman can answer TERM with 0, which must not read as the command's success.
        return far_side.status(local) if far_side else local

    def shut_down(self, grace: float | None = None) -> Generator[float]:
        """TERM, then KILL. Yields seconds to wait, in which the driver keeps the pipes drained."""
        grace = self.grace if grace is None else grace
        is_signalled = self._signal_far_side(signal.SIGTERM)
        if self.is_far and not is_signalled and grace:
            # A container that ends at once kills the signalling command too. Its client still brings the status.
            yield from self._wait(GRACE_SECONDS)
            is_signalled = self.child.poll() is not None
        if not is_signalled:
            self._signal(signal.SIGTERM)
            self._signal(signal.SIGCONT)
        yield from self._wait(grace)
        if self._signal_far_side(signal.SIGKILL):
            yield from self._wait(GRACE_SECONDS)
        self._signal(signal.SIGKILL)
        yield from self._wait(_KILL_SECONDS, again=signal.SIGKILL)

    def end(self, grace: float | None = None) -> None:
        """`shut_down`, for a caller that has no pipes to drain meanwhile."""
        for pause in self.shut_down(grace):
            time.sleep(pause)

    def _wait(self, seconds: float, again: int = 0) -> Generator[float]:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            # Open pipes stand for the rest of the group: unlike `killpg(0)`, they do not count zombies.
            busy = self.child.poll() is None or (not again and self.child.leads_group and self.child.pipes)
            if not self._signal_descendants(again) and not busy:
                return
            yield _STEP_SECONDS

    def _signal(self, number: int) -> None:
        if not self._signal_descendants(number):
            self.child.send_signal(number)

    def _signal_descendants(self, number: int) -> bool:
        """Signal the descendants if the scope covers them, and say whether any still run."""
        if not self._ends_descendants:
            return False
        from .descendants import descendants, signal_each

        if not self._is_embedded:
            found = descendants(os.getpid(), spare=guardian.pids() | self._earlier_descendants)
        elif self.child.status is None and (found := descendants(self.child.pid)):
            signal_each([self.child.pid], signal.SIGTERM)  # The reaper now stays, and so keeps the orphans together.
        else:
            return False
        signal_each(found, number)
        return bool(found)

    def _signal_far_side(self, number: int) -> bool:
        far_side = self._far_side
        if not far_side:
            return False
        import subprocess

        self._signalled_far_side = True
        quiet = subprocess.DEVNULL
        with contextlib.suppress(subprocess.TimeoutExpired):
            argv = far_side.signal_argv(number)
            return not subprocess.call(argv, stdin=quiet, stdout=quiet, stderr=quiet, timeout=_KILL_SECONDS)
        return False

    def close(self) -> None:
        """Let go of the child. What it left running on purpose lives on."""
        self.keyboard = None
        self._held.close()


def _explain(error: OSError | ValueError | RuntimeFailure, invocation: Invocation) -> Exception:
    if isinstance(error, RuntimeFailure):
        return error
    if isinstance(error, ValueError):
        return UsageError(f"cannot pass these arguments or this environment to a program: {error}")
    if invocation.cwd is not None and error.filename == invocation.cwd:
        return RuntimeFailure(f"cannot enter {invocation.cwd}: {error.strerror}")
    return SpawnError(invocation.argv[0], error)


class _ReapedChild(Child):
    """A command that runs under `reaper`. `pid` is the reaper's, and `status` the command's."""

    def __init__(
        self,
        start: Callable[[Sequence[str], int], Popen[bytes]],
        argv: Sequence[str],
        env: Mapping[str, str],
        pipes: dict[int, Stream],
        adopt: bool,
    ) -> None:
        """`start` runs an argv that inherits one more descriptor. Raises `OSError` as `Popen` does."""
        ours, theirs = os.pipe()
        self._report = open(ours, "rb", buffering=0)  # noqa: SIM115
        ignore_children = signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN
        settings = [str(theirs), str(int(adopt)), str(int(ignore_children)), env.get("LC_CTYPE", "")]
        try:
            started = start([sys.executable, "-I", "-S", reaper.__file__, *settings, *argv], theirs)
        except BaseException:
            self._report.close()
            raise
        finally:
            os.close(theirs)
        answer = int(self._report.readline() or 0)
        if answer <= 0:
            self._report.close()
            started.wait()
            if answer:
                raise OSError(-answer, os.strerror(-answer))
            raise RuntimeFailure(f"cannot start a helper process with {sys.executable}")
        super().__init__(started.pid, pipes, started)
        self.command_pid = answer

    def close(self) -> None:
        self._report.close()
        super().close()

    def _final_status(self, waited: int | None) -> int | None:
        return int(self._report.readline() or -signal.SIGKILL)  # Only SIGKILL ends the reaper without a report.
