"""Finding every descendant of a process. Elsewhere than Linux, none is found.

Run by its path, as `descendants.py WORD SIGNAL`, it signals all that runs inside the sandbox that has WORD among its
arguments. So it imports nothing of ours.
"""

import contextlib
import os
import sys
from collections.abc import Collection
from pathlib import Path


def descendants(root: int, spare: Collection[int] = ()) -> list[int]:
    """Those that still run, each after its parent, but for `spare` and their own descendants."""
    children: dict[int, list[int]] = {}
    for folder in _process_folders():
        with contextlib.suppress(OSError, ValueError):
            state, parent = (folder / "stat").read_bytes().rpartition(b") ")[2].split()[:2]
            if state != b"Z" and int(folder.name) not in spare:
                children.setdefault(int(parent), []).append(int(folder.name))
    found = list(children.get(root, ()))
    for pid in found:
        found.extend(children.get(pid, ()))
    return found


def signal_each(pids: Collection[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _process_folders() -> list[Path]:
    return list(Path("/proc").glob("[0-9]*")) if sys.platform == "linux" else []


def _signal_sandbox(word: str, number: int) -> None:
    # Signalling bubblewrap itself would only have it kill the command.
    wrappers: set[int] = set()
    for folder in _process_folders():
        with contextlib.suppress(OSError):
            program, *arguments = os.fsdecode((folder / "cmdline").read_bytes()).split("\0")
            if os.path.basename(program) == "bwrap" and word in arguments:
                wrappers.add(int(folder.name))
    # Parents first: a shell whose child died before it was signalled would end without running its trap.
    inside = dict.fromkeys(pid for wrapper in wrappers for pid in descendants(wrapper) if pid not in wrappers)
    signal_each(inside, number)


if __name__ == "__main__":
    _signal_sandbox(sys.argv[1], int(sys.argv[2]))
