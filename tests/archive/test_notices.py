"""What the reader is told when an archive fails. The budget holds, whoever made the plan."""

import subprocess
import sys
import threading

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut.delivery import Budget, Channel, MemoryStore, OmittedOutput, Output, PreparedDelivery, RecoveryOutput
from offcut.delivery._publication import publish
from offcut.delivery._values.channel import AS_JSON
from offcut.delivery._values.output import to_json
from offcut.host import BlockingHost, Host, Settings
from offcut.scopes import Retained
from support.archives import DictArchive, Failing
from support.common import REFERENCE, module_of, next_command, numbers, real_tokens

errors = st.sampled_from(
    [None, ConnectionError(), TimeoutError(), PermissionError(), FileNotFoundError(), KeyError("a bug")]
)


@given(errors, st.integers(100, 900), st.sampled_from([3, 5]), st.sampled_from([Channel(), Channel(AS_JSON)]))
def test_a_reference_is_shared_or_said_to_be_local_within_the_budget(error, tokens, bytes_per_token, channel):
    budget = Budget(tokens, tokens * bytes_per_token).on(channel)
    output = Output(numbers(3000), "error: it broke\n" * 300, 2)
    result = publish(output, MemoryStore(archive=Failing(error)), Retained.user(), budget)
    assert (result.exit_code, result.references[0].shared, "local" in result.stderr) == (2, not error, bool(error))
    assert budget.fits(result.stdout, result.stderr, references=1) and next_command(result.stderr)
    if error and tokens >= 400:
        assert "since the archive" in result.stderr
    if channel.carries_data and tokens >= 300:
        assert real_tokens(to_json(result).decode()) <= tokens


def test_the_pages_of_commands_have_room_for_it_too(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(numbers(3000))
    omitting = module_of(lambda request: Output("head\n", omitted_output=OmittedOutput(numbers(900))))
    for modules, argv in ((None, ["cat", "a", "b"]), ([omitting], ["it"])):
        with BlockingHost(modules, store=MemoryStore(archive=Failing(ConnectionError()))) as host:
            result = host.run(argv, budget=Budget(600))
        assert "local for now" in result.stderr and Budget(600).fits(result.stdout, result.stderr)


class FullPlan:
    def __init__(self, rows):
        self._body = "abc\n" * rows

    def reference_count(self):
        return 1

    def prepare(self, references):
        slot = RecoveryOutput(0, OmittedOutput("the rest\n"))
        return PreparedDelivery(Output(self._body, f"more: {references[0]}\n"), Output(self._body), [slot])


@pytest.mark.parametrize(("rows", "said"), [(5, "local for now"), (66, "[offcut] local"), (70, "is local")])
def test_a_modules_own_plan_cannot_keep_it_unsaid(rows, said):
    budget = Budget(1000, 300)
    result = publish(
        Output(delivery=FullPlan(rows)), MemoryStore(archive=Failing(ConnectionError())), Retained.user(), budget
    )
    assert said in result.stderr and REFERENCE.search(result.stderr) and budget.fits(result.stdout, result.stderr)


class Stalled(DictArchive):
    def __init__(self):
        super().__init__()
        self.is_asked, self.may_answer = threading.Event(), threading.Event()

    def put(self, key, data, *, create_only=False):
        self.is_asked.set()
        self.may_answer.wait(60)
        super().put(key, data, create_only=create_only)


@pytest.mark.anyio
async def test_a_cancellation_does_not_wait_for_the_archive():
    archive, events = Stalled(), []
    async with Host(archive=archive, settings=Settings(archive_seconds=600), on_completed=events.append) as host:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(host.run, ["run", "--", "seq", "9000"])
            await anyio.to_thread.run_sync(archive.is_asked.wait)
            tasks.cancel_scope.cancel()
        assert [event.failure_class for event in events] == ["cancelled"]
    archive.may_answer.set()


def test_a_request_that_hangs_does_not_keep_a_program_from_ending(archive_url, gate):
    gate.fail("hang")
    program = f"""
from offcut.host import BlockingHost, Settings
with BlockingHost(settings=Settings(archive={archive_url!r}, archive_seconds=0.5)) as host:
    print(host.run(["run", "--", "seq", "9000"]).stderr)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "") and "the archive is slow" in done.stdout
