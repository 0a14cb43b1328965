"""This machine, confined by bubblewrap."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import final

from .._process import descendants
from .._process.invocation import FarSide, Invocation
from .adapter import FullRuntime
from .far import job_name, require


@final
class SandboxRuntime(FullRuntime):
    """Only the workspace can be written, and there is no network. If confining fails, nothing runs."""

    name = "sandbox"

    def build_argv_command(
        self, argv: Sequence[str], workspace_dir: str | os.PathLike[str], *, pty: bool = False
    ) -> Invocation:
        """Run the program under bubblewrap."""
        workspace, job = os.path.realpath(workspace_dir), job_name()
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

        far_side = FarSide(lambda: require([*confine, "true"], "the sandbox cannot start"), signal_argv)
        return Invocation((*confine, *argv), far_side=far_side)
