"""Our side of a marked script: where the output of each step begins, and all that a filtered program has written.

The shell reaches our three pipes by their paths. Under `/proc` it needs no descriptor for that, so the script's
programs inherit none. Elsewhere they inherit three. A leaf, until a script may have several parts.
"""

from __future__ import annotations

import os

from ..._base.shell_text import ShellCall, may_have_several_parts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from ..._base.shell_steps import ShellScript, ShellStep
    from ..._base.text import Stream

    Position = dict[Stream, tuple[int, int]]
    """How many bytes and newlines each stream has had."""

_MOST_MARKS = 2000
_MOST_FAILED_PROGRAMS = 16
_MOST_HELD_BYTES = 8 << 20
"""Most programs pass, and then their output need not have been scanned or stored."""
_LONGEST_ARGUMENT = 120_000
"""Linux allows 128 KiB."""
_FIRST_INHERITED_DESCRIPTOR = 200
_READ_SIZE = 1 << 20


class StepRun:
    """One run of a step. Its output goes on up to the start of the next."""

    def __init__(self, step: ShellStep, start: Position) -> None:
        self.step = step
        self.start = start
        self.status: int | None = None
        """`None` if it is unknown, as it is for the last."""


class FilteredProgram:
    """One run of a program behind filters."""

    def __init__(self, step: ShellStep) -> None:
        self.step = step
        self.chunks: list[bytes] = []
        """Its output that nobody has taken yet."""
        self.size = 0
        self.status: int | None = None
        """`None` until it has ended."""
        self.was_cut_off = False
        """Whether the filters stopped reading before its output had ended."""

    @property
    def is_too_long_to_hold(self) -> bool:
        return self.size > _MOST_HELD_BYTES


class ShellWatch:
    """Follows one run of a script. `Child.read` serves it."""

    def __init__(self, script: ShellScript) -> None:
        self.script = script
        self.argv: list[str] = []
        """What to run in place of the shell that was asked for."""
        self.runs: list[StepRun] = []
        """Empty if the script has no marks between its steps."""
        self.programs: list[FilteredProgram] = []
        """Those that have failed, but for the shortest of very many, and the one that is running."""
        self.further_failures = 0
        self._is_behind = False
        """Whether the shell has gone on without our answer, so that its further marks say nothing of its output."""
        self.position: Position = {"stdout": (0, 0), "stderr": (0, 0)}
        self.inherited: list[int] = []
        """The descriptors that the shell must be given."""
        (self._marks, marks), (answers, self._answers), (self._copy, copy) = os.pipe(), os.pipe(), os.pipe()
        self._descriptors = [self._marks, marks, answers, self._answers, self._copy, copy]
        self._addresses = {"MARKS": self._path(marks), "ANSWERS": self._path(answers), "COPY": self._path(copy)}
        for fd in self.readable:
            os.set_blocking(fd, False)

    @staticmethod
    def of(argv: Sequence[str], env: Mapping[str, str]) -> ShellWatch | None:
        """`None` if this is no shell's argv, or if its script has nothing to watch or is better left alone."""
        call = ShellCall.of(argv)
        if call is None or not may_have_several_parts(call.script):
            return None
        from ..._base.shell_steps import ShellScript
        from .marks import is_noticed_under, marked

        if is_noticed_under(" ".join([env.get("SHELLOPTS", ""), *(w for w in argv if w.startswith("SHELLOPTS="))])):
            return None
        if not (script := ShellScript.of(call.script)):
            return None
        watch = ShellWatch(script)
        if text := marked(script, watch._addresses, call.is_evaluated):
            watch.argv = call.running(text)
            if max(len(os.fsencode(word)) for word in watch.argv) <= _LONGEST_ARGUMENT:
                return watch
        watch.close()
        return None

    @property
    def readable(self) -> tuple[int, ...]:
        """The descriptors to wait on."""
        return (self._marks, self._copy) if self._descriptors else ()

    @property
    def holds_too_much(self) -> bool:
        return sum(program.size for program in self.programs if program.chunks) > _MOST_HELD_BYTES

    @property
    def main_command(self) -> str:
        """The text of the step that has printed most; empty if that is unknown."""
        sizes: dict[str, int] = {}
        for run, end in zip(self.runs, [*(run.start for run in self.runs[1:]), self.position], strict=False):
            size = sum(end[stream][0] - run.start[stream][0] for stream in end)
            sizes[run.step.text] = sizes.get(run.step.text, 0) + (size if run.step.prints else 0)
        return max(sizes, key=sizes.__getitem__) if any(sizes.values()) else ""

    def waiting_marks(self) -> list[str]:
        """The shell stands still after each, so its output so far can be read before `take` answers it."""
        return _read_now(self._marks).decode(errors="replace").splitlines() if self._descriptors else []

    def take(self, chunks: Sequence[tuple[Stream, bytes]], marks: Sequence[str]) -> None:
        """Count the shell's output, which has come before these marks, and answer them."""
        for stream, data in chunks:
            size, newlines = self.position[stream]
            self.position = {**self.position, stream: (size + len(data), newlines + data.count(b"\n"))}
        if self._descriptors and (data := _read_now(self._copy)) and self.programs and not self._is_behind:
            self.programs[-1].chunks.append(data)
            self.programs[-1].size += len(data)
        for mark in marks:
            self._follow(mark)
            if mark not in ("cut", "late"):
                os.write(self._answers, b"enough\n" if len(self.runs) >= _MOST_MARKS else b"\n")

    def drop_output(self) -> None:
        """For a caller who has no use for what the filters hide."""
        for program in self.programs:
            program.chunks.clear()

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())

    def _follow(self, mark: str) -> None:
        match [] if self._is_behind else mark.split():
            case ["late"]:
                self._is_behind, self.runs = True, []
                self.programs = [each for each in self.programs if each.status is not None]
            case ["step", number, status]:
                self._begin(self.script.steps[int(number)], int(status))
            case ["watch", number]:
                self.programs.append(FilteredProgram(self.script.steps[int(number)]))
            case ["cut"] if self.programs:
                self.programs[-1].was_cut_off = True
            case ["end", status, before, *whole] if self.programs and (whole or status != before):
                self._end(self.programs[-1], int(status))
            case _:
                pass

    def _end(self, program: FilteredProgram, status: int) -> None:
        program.status = status
        if status == 0:
            self.programs.remove(program)
        elif len(self.programs) > _MOST_FAILED_PROGRAMS:
            self.programs.remove(shortest := min(self.programs, key=lambda each: each.size))
            self.further_failures += not shortest.was_cut_off

    def _begin(self, step: ShellStep, last_status: int) -> None:
        if self.runs and not step.follows_a_condition and not self.runs[-1].step.is_negated:
            self.runs[-1].status = last_status
        # The turns of a loop that has stopped marking are all one step.
        is_the_rest = step.loop and len(self.runs) + 1 >= _MOST_MARKS
        self.runs.append(StepRun(step.loop if step.loop and is_the_rest else step, self.position))

    def _path(self, fd: int) -> str:
        try:
            os.listdir(folder := f"/proc/{os.readlink('/proc/self')}/fd")  # A sandbox may number processes anew.
        except OSError:
            import fcntl

            self.inherited.append(fd := fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, _FIRST_INHERITED_DESCRIPTOR))
            self._descriptors.append(fd)
            folder = "/dev/fd"
        return f"{folder}/{fd}"


def _read_now(fd: int) -> bytes:
    try:
        return os.read(fd, _READ_SIZE)
    except BlockingIOError:
        return b""
