"""What runtimes share whose command runs beyond the reach of our signals."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence

from .._errors import RuntimeFailure
from .._process.terminal import NO_PAGERS

_CHECK_SECONDS = 60

RUN_QUIETLY = 'exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-)'
"""Shell text that runs its arguments and outlives them, without adding "Terminated" to their stderr."""


def job_name() -> str:
    return f"offcut-{os.urandom(8).hex()}"


def without_pagers(argv: Sequence[str], pty: bool) -> list[str]:
    return ["env", *(f"{name}={value}" for name, value in NO_PAGERS.items()), *argv] if pty else list(argv)


def require(argv: Sequence[str], failure: str) -> bytes:
    """Run a probe, and give its stdout. If it fails, raise `RuntimeFailure` with its last words."""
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
