"""Importing this takes away what macOS lacks, and adds the limits that it has. It is no Mac, only less of a Linux."""

import errno
import fcntl
import os
import select
import sys

LONGEST_SOCKET_PATH = 103

for module, name in ((os, "pidfd_open"), (os, "waitid"), (os, "memfd_create"), (fcntl, "F_SETPIPE_SZ")):
    delattr(module, name)


def _missing_from_sys(name):
    if name != "platform":
        raise AttributeError(name)
    # Only Offcut is told so. Libraries would look for parts of themselves that only a Mac has.
    is_offcut = (sys._getframe(1).f_globals.get("__package__") or "").startswith("offcut.")
    return "darwin" if is_offcut else "linux"


del sys.platform
sys.__getattr__ = _missing_from_sys


class _Poll:
    def __init__(self, make=select.poll):
        self._real = make()
        self.poll, self.unregister, self.modify = self._real.poll, self._real.unregister, self._real.modify

    def register(self, fd, events=select.POLLIN | select.POLLPRI | select.POLLOUT):
        if events:
            self._real.register(fd, events)


select.poll = _Poll


def _refuse(event, arguments):
    if event in ("open", "os.scandir", "os.listdir") and str(arguments[0]).startswith("/proc"):
        raise FileNotFoundError(errno.ENOENT, "No such file or directory", arguments[0])
    if event in ("socket.bind", "socket.connect") and isinstance(arguments[1], str):
        if arguments[1].startswith("/proc"):
            raise FileNotFoundError(errno.ENOENT, "No such file or directory")
        if len(os.fsencode(arguments[1])) > LONGEST_SOCKET_PATH:
            raise OSError("AF_UNIX path too long")


sys.addaudithook(_refuse)
