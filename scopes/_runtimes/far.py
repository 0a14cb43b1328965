"""What runtimes share whose command runs beyond the reach of our signals."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from signal import SIGPIPE
from typing import NamedTuple

from ..._base.errors import RuntimeFailure
from .._process.terminal import NO_PAGERS

_CHECK_SECONDS = 60

RUN_QUIETLY = 'exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-)'
"""Shell text that runs its arguments and outlives them, without adding "Terminated" to their stderr."""


class NotedGroup(NamedTuple):
    """Shell texts for a command that leads a process group on a far side which outlives it.

    A note there lets a second connection signal the group, and then says whether a status that the client also gives
    for its own failures was the command's. Each text takes the job's name as `$0`.
    """

    folder: str
    clients_statuses: tuple[int, ...]

    @property
    def doubtful_statuses(self) -> tuple[int, ...]:
        """After these the note stays. SIGPIPE may mean that we have died, and that our signals are yet to come."""
        return *self.clients_statuses, 128 + SIGPIPE

    @property
    def run(self) -> str:
        """Runs its arguments."""
        doubtful = "|".join(map(str, self.doubtful_statuses))
        return (
            f'note={self.folder}/.$0; (set -C; echo $$ > "$note") || exit 125; stopped=; trap stopped=1 TERM; '
            f"{RUN_QUIETLY}; status=$?; "
            f'case $status in {doubtful}) echo ended >> "$note" ;; *) [ -n "$stopped" ] || rm -f "$note" ;; esac; '
            "exit $status"
        )

    @property
    def signal(self) -> str:
        """Sends the signal whose number is its argument."""
        note = f'"{self.folder}/.$0"'
        return f'read -r group < {note} && kill "-$1" "-$group"; sent=$?; [ "$1" != 9 ] || rm -f {note}; exit $sent'

    @property
    def has_ended(self) -> str:
        """Succeeds if a doubtful status was the command's own."""
        return f'grep -q ended "{self.folder}/.$0" && rm "{self.folder}/.$0"'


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
