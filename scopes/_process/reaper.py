"""A program that stands between us and a command, where the embedding program's own process will not do.

    python reaper.py REPORT_FD ADOPT IGNORE_CHILDREN LC_CTYPE ARGV...

It learns the command's status although the embedding program ignores SIGCHLD, and it can adopt the command's orphans
without that program's other children being mixed up with them. On REPORT_FD it writes a line with the command's
process ID, or with a negative errno, and at the end a line with its status. Once it has been sent TERM, it stays
until all that it adopted has ended. It is run by its path, so it imports nothing of ours.
"""

import os
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Make a descendant that daemonises our child, not init's. Only Linux can."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _main(report: int, adopt: bool, ignore_children: bool, locale: str, argv: list[str]) -> None:
    import subprocess  # Not at the top: every run imports this file for `adopt_orphans`.

    os.set_inheritable(report, False)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    if adopt:
        adopt_orphans()
    os.environ.pop("LC_CTYPE", None)  # Python may have set it for itself.
    if locale:
        os.environ["LC_CTYPE"] = locale

    def restore_signals() -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN if ignore_children else signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        command = subprocess.Popen(argv, preexec_fn=restore_signals)
    except OSError as error:
        os.write(report, b"%d\n" % -(error.errno or 0))
        return
    os.write(report, b"%d\n" % command.pid)
    os.closerange(0, 3)
    while (ended := os.wait())[0] != command.pid:
        continue
    command.returncode = os.waitstatus_to_exitcode(ended[1])
    os.write(report, b"%d\n" % command.returncode)
    while signal.SIGTERM in signal.sigpending():
        try:
            os.wait()
        except ChildProcessError:
            return


if __name__ == "__main__":
    _main(int(sys.argv[1]), sys.argv[2] == "1", sys.argv[3] == "1", sys.argv[4], sys.argv[5:])
