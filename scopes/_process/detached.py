"""Starting a process that is meant to outlive us."""

import os
import subprocess
import threading
from collections.abc import Mapping, Sequence


def start_detached(
    argv: Sequence[str], *, stdin: int | None = None, keep: Sequence[int] = (), env: Mapping[str, str] | None = None
) -> None:
    """Start `argv` in a session of its own, holding none of our descriptors but `stdin` and `keep`."""
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        argv,
        stdin=quiet if stdin is None else stdin,
        stdout=quiet,
        stderr=quiet,
        cwd=os.sep,
        env=env,
        pass_fds=keep,
        start_new_session=True,
    )
    # Should it end before we do, it is still ours to reap.
    threading.Thread(target=process.wait, name="offcut-reaper", daemon=True).start()
