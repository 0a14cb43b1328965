"""Starting a process that is meant to outlive us."""

import os
import subprocess
import threading
from collections.abc import Iterable, Sequence


def start_detached(argv: Sequence[str], *, stdin: int | None = None, keep: Sequence[int] = ()) -> None:
    """Start `argv` in a session of its own, holding none of our descriptors but `stdin` and `keep`."""
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        argv,
        stdin=quiet if stdin is None else stdin,
        stdout=quiet,
        stderr=quiet,
        cwd=os.sep,
        pass_fds=keep,
        start_new_session=True,
    )
    # Should it end before we do, it is still ours to reap.
    threading.Thread(target=process.wait, name="offcut-reaper", daemon=True).start()


def discard_output(pipes: Iterable[int]) -> None:
    """Take over these descriptors and keep reading them, so that a background writer neither blocks nor dies."""
    for fd in pipes:
        start_detached(["/bin/cat"], stdin=fd)
        os.close(fd)
