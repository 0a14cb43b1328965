"""Passing the signals that we are sent on to our child, exactly once. A leaf, like `child`.

The rules:

1. A child in our own process group has had any signal that went to the whole group, so only a signal that was sent
   to us alone is relayed. Many programs take a second signal as "abort now".
2. The kernel does not say which kind a signal was. So an idle shell, the canary, waits in our group: if it dies, the
   signal went to the group. It is then replaced, and a signal that comes meanwhile counts as the group's too.
3. A child that leads a group of its own gets every signal, since none of ours reaches it otherwise.
4. The same signal twice in a quarter of a second is one signal: a client may signal both our group and our wrapper.
5. A signal that comes while the child is being started is relayed as soon as there is a child.
6. With no child to pass it to, a signal raises `Cancelled`. So does a later signal once the child has ended.
"""

from __future__ import annotations

import os
import select
import time

from .._errors import Cancelled

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable

    from .child import Child
else:
    import _signal as signal  # `signal` adds only enums to this, at a third of our whole start-up.

_RELAYED = (
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
)
_CANARY_MILLISECONDS = 30
_ECHO_SECONDS = 0.25


class SignalRelay:
    """Takes over the relayed signals when it is made, but for those that our own caller ignores."""

    def __init__(self) -> None:
        self.child: Child | None = None
        self.received = 0
        """The last of the relayed signals that we were sent."""
        self._received_at = 0.0
        self._is_starting = False
        self._canary: tuple[int, int, int] | None = None
        """Its process ID, the pipe that keeps it alive, and the pipe that closes when it dies."""
        self._canary_missing_until = 0.0
        for number in _RELAYED:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._on_signal)

    def stop(self) -> None:
        """Let these signals end us again."""
        for number in _RELAYED:
            signal.signal(number, signal.SIG_DFL)

    def follow(self, start: Callable[[], Child]) -> Child:
        """Relay signals to the child that `start` makes."""
        if self.received:
            raise Cancelled
        self._is_starting = True
        try:
            self.child = start()
        finally:
            self._is_starting = False
        if self.received:
            self._relay(self.child, self.received)
        return self.child

    def start_canary(self) -> None:
        """Call this before starting a child that stays in our group."""
        if self._canary:
            return
        (stdin, lifeline), (pulse, stdout) = os.pipe(), os.pipe()
        actions = [(os.POSIX_SPAWN_DUP2, stdin, 0), *((os.POSIX_SPAWN_DUP2, stdout, fd) for fd in (1, 2))]
        try:
            pid = os.posix_spawn("/bin/sh", ["sh", "-c", "trap exit QUIT; read _"], {}, file_actions=actions)
            self._canary = pid, lifeline, pulse
        except OSError:
            os.close(lifeline)
            os.close(pulse)
        os.close(stdin)
        os.close(stdout)

    def dismiss_canary(self) -> None:
        canary, self._canary = self._canary, None
        if canary:
            pid, lifeline, pulse = canary
            os.close(lifeline)
            os.close(pulse)
            os.waitpid(pid, 0)

    def _on_signal(self, number: int, _frame: object) -> None:
        is_soon = time.monotonic() - self._received_at < _ECHO_SECONDS
        if number == self.received and is_soon:
            return
        is_repeated = bool(self.received) and not is_soon
        self.received, self._received_at = number, time.monotonic()
        child = self.child
        if self._is_starting:
            return
        if child is None or (is_repeated and child.status is not None):
            raise Cancelled
        self._relay(child, number)

    def _relay(self, child: Child, number: int) -> None:
        if child.leads_group or not self._went_to_the_group():
            child.send_signal(number)

    def _went_to_the_group(self) -> bool:
        if time.monotonic() <= (earlier := self._canary_missing_until):
            return True
        if self._canary:
            pulse = select.poll()
            pulse.register(self._canary[2], select.POLLIN)
            if pulse.poll(_CANARY_MILLISECONDS):
                self._canary_missing_until = float("inf")
                self.dismiss_canary()
                self.start_canary()
                self._canary_missing_until = time.monotonic() + _CANARY_MILLISECONDS / 1000
        return self._canary_missing_until != earlier  # Another signal's handler may have seen the death first.
