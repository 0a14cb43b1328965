"""Ends our process groups and far-side commands when we die without the chance to, as on SIGKILL.

The guardian is a shell that reads orders from a pipe, and carries out those still standing when the pipe
closes. One serves the whole process, because starting one for each command would double a command's cost.
"""

import contextlib
import itertools
import os
import threading
from collections.abc import Generator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import Popen

_SCRIPT = r"""
trap '' HUP INT TERM
keys=' '
while read -r key order; do
    if [ -n "$order" ]; then
        keys="$keys$key "
        eval "order_$key=\$order"
    else
        keys="${keys%% $key *} ${keys#* $key }"
        unset "order_$key"
    fi
done
for key in $keys; do
    eval "eval \"\$order_$key\"" &
done
wait
"""


class _Guardian:
    def __init__(self) -> None:
        self._keys = itertools.count()
        self._reset()
        os.register_at_fork(after_in_child=self._forget)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._leases = 0
        self._orders: dict[int, str] = {}
        self._shell: tuple[Popen[bytes], int] | None = None

    def _forget(self) -> None:
        # A forked copy of the pipe would keep the guardian waiting after we are dead.
        if self._shell:
            os.close(self._shell[1])
        self._reset()

    @contextlib.contextmanager
    def lease(self) -> Generator[None]:
        """Keep the guardian, once started, for as long as this is held."""
        with self._lock:
            self._leases += 1
        try:
            yield
        finally:
            with self._lock:
                self._leases -= 1
                if not self._leases:
                    self._dismiss()

    def prepare(self) -> None:
        """Start the guardian before the child that it will guard. Needs a lease."""
        with self._lock:
            self._tell("")

    def pids(self) -> set[int]:
        return {self._shell[0].pid} if self._shell else set()

    @contextlib.contextmanager
    def order(self, shell_line: str) -> Generator[None]:
        """Have one line of shell run if we die inside this block. Needs a lease."""
        key = next(self._keys)
        with self._lock:
            self._tell(f"{key} {shell_line}\n")
            self._orders[key] = shell_line
        try:
            yield
        finally:
            with self._lock:
                self._tell(f"{key}\n")
                del self._orders[key]

    def _tell(self, message: str) -> None:
        if self._shell:
            with contextlib.suppress(BrokenPipeError):
                os.write(self._shell[1], os.fsencode(message))
                return
            self._dismiss()
        import subprocess  # Not at the top: a command line seldom needs a guardian.

        orders, pipe = os.pipe()
        quiet = subprocess.DEVNULL
        argv = ["/bin/sh", "-c", _SCRIPT, "offcut-guardian"]
        shell = subprocess.Popen(argv, stdin=orders, stdout=quiet, stderr=quiet, start_new_session=True)
        self._shell = shell, pipe
        os.close(orders)
        standing = "".join(f"{key} {line}\n" for key, line in self._orders.items())
        os.write(pipe, os.fsencode(standing + message))

    def _dismiss(self) -> None:
        if self._shell:
            (shell, pipe), self._shell = self._shell, None
            os.close(pipe)
            shell.wait()


guardian = _Guardian()
