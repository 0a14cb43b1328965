"""Our side of `reaper`."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from subprocess import Popen
from typing import TYPE_CHECKING

from .._errors import RuntimeFailure
from . import reaper
from .child import Child

if TYPE_CHECKING:
    from .child import Stream


class ReapedChild(Child):
    """`pid` is the reaper's, and `status` the command's."""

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
        return int(self._report.readline() or -signal.SIGKILL)  # Nothing else can end the reaper unheard.
