"""The conformance suite for runtimes. Which checks run follows from a runtime's capabilities."""

from __future__ import annotations

import contextlib
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from .._base.conformance import expect, run_checks
from .._base.errors import Cancelled, SpawnError, Unsupported
from .._base.quick_typing import NamedTuple
from .._base.text import Stream
from ._blocking import Ending, Processes, ProcessRunner
from ._cancellation import Cancellation, ProcessScope
from ._runtimes.adapter import RuntimeAdapter
from ._runtimes.named import description_of, runtime_named

_PATIENCE_SECONDS = 60
_SETTLING_SECONDS = 10
# A child that ignores TERM, and shows by a growing file that it runs. It gives up by itself in the end.
_STUBBORN_CHILD = '(trap "" TERM; for beat in $(seq 150); do echo $beat >> {file}; sleep 0.2; done) > /dev/null 2>&1 &'
_UNTIL_IT_BEATS = "until [ -s {file} ]; do sleep 0.1; done; echo ready; wait"
_HOST_TO_KILL = """
import sys
sys.path += sys.argv[3:]
from offcut.scopes import ProcessRunner, runtime_named
ProcessRunner(runtime_named(sys.argv[1])).run("sh", ["-c", sys.argv[2]])
"""


def check_runtime(runtime: RuntimeAdapter, workspace: str | os.PathLike[str]) -> None:
    """For a runtime's tests: raise `AssertionError`, naming each promise that `runtime` breaks.

    It runs real commands from `workspace`, which needs `sh` and the usual small tools, and leaves no files.
    """
    checks: list[Callable[[_RuntimeTrial], None]] = (
        [*_SHELL_CHECKS] if runtime.has_shell_access else [_it_refuses_programs]
    )
    if getattr(runtime, "description", ""):
        checks.append(_its_description_builds_it_again)
    if runtime.has_shell_access and description_of(runtime):
        checks.append(_the_death_of_the_host_ends_the_command)
    if runtime.has_shell_access and getattr(runtime, "shares_workspace", True):
        checks.append(_programs_see_the_workspace)
    run_checks(runtime.name, checks, _RuntimeTrial(runtime, Path(workspace).absolute()))


class _TrialRequest(NamedTuple):
    stdin: BinaryIO
    cwd: Path
    cancellation: Cancellation
    env: Mapping[str, str] = os.environ
    process_scope: ProcessScope = ProcessScope.STANDALONE_PROCESS


class _RuntimeTrial(NamedTuple):
    runtime: RuntimeAdapter
    workspace: Path

    def run(
        self,
        command: Sequence[str] | str,
        stdin: bytes = b"",
        *,
        pty: bool = False,
        on_output: Callable[[Cancellation], None] | None = None,
    ) -> tuple[Ending, bytes, bytes]:
        output, cancellation = {"stdout": bytearray(), "stderr": bytearray()}, Cancellation(_PATIENCE_SECONDS)

        def keep(data: bytes, stream: Stream) -> None:
            output[stream] += data
            if on_output:
                on_output(cancellation)

        with tempfile.TemporaryFile() as file:
            file.write(stdin)
            file.seek(0)
            ending = Processes(self.runtime).run(
                command, _TrialRequest(file, self.workspace, cancellation), keep, pty=pty
            )
        return ending, bytes(output["stdout"]), bytes(output["stderr"])

    @contextlib.contextmanager
    def stubborn_child(self) -> Generator[tuple[str, Callable[[], bytes]]]:
        """Give shell text that starts a child which ignores TERM, and a reader of its beats. It must end soon after."""
        file = f".offcut-beats-{os.urandom(4).hex()}"

        def beats() -> bytes:
            return self.run(["cat", file])[1]

        try:
            yield f"{_STUBBORN_CHILD} {_UNTIL_IT_BEATS}".format(file=file), beats
            _wait_until(lambda: _stands_still(beats), _SETTLING_SECONDS, "a child of the command still runs")
        finally:
            self.run(["rm", "-f", file])


def _argv_arrives_exactly(trial: _RuntimeTrial) -> None:
    words = ["a  b", "", "$HOME", "`id`", "it's", '"', "\\", "-n\n*", "é", ";&|<>#~"]
    _, stdout, _ = trial.run(["printf", "[%s]", *words])
    expect(stdout.decode(), "".join(f"[{word}]" for word in words))


def _stdin_arrives_exactly_and_ends(trial: _RuntimeTrial) -> None:
    # The first are keys by which clients detach and disconnect.
    data = b"\x10\x11\n~.\r\n" + bytes(range(256)) + random.Random(0).randbytes(3 << 20)
    ending, stdout, _ = trial.run(["cat"], data)
    expect((ending.exit_code, len(stdout), stdout == data), (0, len(data), True))


def _the_streams_stay_apart_and_the_status_is_the_commands(trial: _RuntimeTrial) -> None:
    for status in (0, 1, 125, 126, 141, 255):
        ending, stdout, stderr = trial.run(f"echo out; echo err >&2; exit {status}")
        expect((ending.exit_code, stdout, stderr), (status, b"out\n", b"err\n"))


def _a_signal_and_a_missing_program_give_a_shells_status(trial: _RuntimeTrial) -> None:
    expect(trial.run(["sh", "-c", "kill -9 $$"])[0].exit_code, 137)
    try:
        status = trial.run(["no-such-program"])[0].exit_code
    except SpawnError as error:
        status = error.exit_code
    expect(status, 127)


def _added_variables_arrive(trial: _RuntimeTrial) -> None:
    done = ProcessRunner(trial.runtime).run("sh", ["-c", 'echo "$WHO"'], trial.workspace, {"WHO": "a 'b' $c"})
    expect(done.stdout, b"a 'b' $c\n")


def _a_terminal_is_given_when_asked_for(trial: _RuntimeTrial) -> None:
    script = "if test -t 1; then echo terminal; else echo pipe; fi"
    expect([trial.run(script, pty=pty)[1].split()[-1:] for pty in (True, False)], [[b"terminal"], [b"pipe"]])


def _a_timeout_ends_the_command_and_keeps_its_output(trial: _RuntimeTrial) -> None:
    def time_out(cancellation: Cancellation) -> None:
        cancellation.deadline = time.monotonic()

    with trial.stubborn_child() as (script, _):
        ending, stdout, _ = trial.run(f'trap "echo cleaned; exit" TERM; {script}', on_output=time_out)
        expect((ending.timed_out, stdout), (True, b"ready\ncleaned\n"))


def _a_cancellation_ends_the_command(trial: _RuntimeTrial) -> None:
    with trial.stubborn_child() as (script, _), contextlib.suppress(Cancelled):
        trial.run(script, on_output=Cancellation.cancel)
        raise AssertionError("it ended by itself")


def _the_death_of_the_host_ends_the_command(trial: _RuntimeTrial) -> None:
    with trial.stubborn_child() as (script, beats):
        path = map(os.path.abspath, sys.path)
        argv = [sys.executable, "-c", _HOST_TO_KILL, description_of(trial.runtime), script, *path]
        with subprocess.Popen(argv, cwd=trial.workspace, stdin=subprocess.DEVNULL) as host:
            try:
                _wait_until(lambda: bool(beats()) or host.poll() is not None, _PATIENCE_SECONDS, "it did not start")
                expect(host.poll(), None)
            finally:
                host.kill()


def _programs_see_the_workspace(trial: _RuntimeTrial) -> None:
    with tempfile.NamedTemporaryFile(dir=trial.workspace, prefix=".offcut-") as file:
        trial.run(["sh", "-c", 'echo written > "$0"', os.path.basename(file.name)])
        expect(Path(file.name).read_bytes(), b"written\n")


def _its_description_builds_it_again(trial: _RuntimeTrial) -> None:
    def traits(runtime: RuntimeAdapter) -> list[object]:
        capabilities = ("has_shell_access", "has_filesystem_access", "supports_long_running", "shares_workspace")
        return [getattr(runtime, name, None) for name in ("name", "description", "memory_budget", *capabilities)]

    expect(description_of(trial.runtime), getattr(trial.runtime, "description", ""))
    expect(traits(runtime_named(description_of(trial.runtime))), traits(trial.runtime))


def _it_refuses_programs(trial: _RuntimeTrial) -> None:
    with contextlib.suppress(Unsupported):
        trial.run("true")
        raise AssertionError("it has no shell access, but does not raise Unsupported")


def _stands_still(beats: Callable[[], bytes]) -> bool:
    before = beats()
    time.sleep(0.8)
    return bool(before) and beats() == before


def _wait_until(condition: Callable[[], bool], seconds: float, fault: str) -> None:
    until = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > until:
            raise AssertionError(fault)
        time.sleep(0.05)


_SHELL_CHECKS = (
    _argv_arrives_exactly,
    _stdin_arrives_exactly_and_ends,
    _the_streams_stay_apart_and_the_status_is_the_commands,
    _a_signal_and_a_missing_program_give_a_shells_status,
    _added_variables_arrive,
    _a_terminal_is_given_when_asked_for,
    _a_timeout_ends_the_command_and_keeps_its_output,
    _a_cancellation_ends_the_command,
)
