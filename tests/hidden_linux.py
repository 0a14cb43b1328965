"""Importing this takes away what macOS lacks, and adds the limits that it has. It is no Mac, only less of a Linux."""

import errno
import fcntl
import os
import select
import sys

LONGEST_SOCKET_PATH = 103

for module, name in ((os, "pidfd_open"), (os, "waitid"), (os, "memfd_create"), (fcntl, "F_SETPIPE_SZ")):
    delattr(module, name)


def _is_offcut_calling():
    caller = sys._getframe(2).f_globals
    return (caller.get("__package__") or "").startswith("offcut.")


class _Sys(type(sys)):
    @property
    def platform(self):
        # Libraries would look for parts of themselves that only a Mac has.
        return "darwin" if _is_offcut_calling() else "linux"


sys.__class__ = _Sys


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
