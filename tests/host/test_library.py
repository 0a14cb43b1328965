import asyncio
import contextlib
import os
import sys
import threading
import time

import anyio
import pytest

from offcut.catalog import STORE, Definition, Key, Module, Needs, Spec
from offcut.delivery import Budget, MemoryStore, Output
from offcut.host import BlockingHost, Host
from offcut.scopes import OffcutError, RestrictedRuntime, Retained
from support import assert_ends, module_of, numbers, pid_in

pytestmark = pytest.mark.anyio


def layered(events, fail_to_close=""):
    @contextlib.contextmanager
    def base():
        events.append("open base")
        yield "base"
        events.append("close base")

    @contextlib.asynccontextmanager
    async def top(below, store):
        async with anyio.create_task_group():  # Only the task that entered it can leave it.
            events.append("open top")
            yield f"top of {below}"
            await anyio.sleep(0)
            events.append("close top")
        if fail_to_close:
            raise ValueError(fail_to_close)

    lower = Module("base", service=base)
    command = Definition(Spec("it", "d"), lambda service, request: Output(service))
    return [Module("top", service=top, requires=[lower, STORE], commands=[command]), lower]


LIFETIME = ["open base", "open top", "close top", "close base"]


async def test_services_are_built_once_on_first_use_and_closed_in_reverse():
    events = []
    async with Host(layered(events)) as host:
        assert events == []
        results = await asyncio.gather(*(host.run(["it"]) for _ in range(8)))
    assert {result.stdout for result in results} == {"top of base"}
    assert events == LIFETIME


async def test_services_close_in_order_when_the_host_is_cancelled():
    events = []
    with anyio.CancelScope() as scope:
        async with Host(layered(events)) as host:
            await host.run(["it"])
            scope.cancel()
            await anyio.sleep_forever()
    assert events == LIFETIME


def test_a_failure_to_close_is_raised_after_the_rest_have_closed():
    events = []
    with pytest.raises(OffcutError, match=r"'top'.*stuck"), BlockingHost(layered(events, "stuck")) as host:
        assert host.run(["it"]).stdout == "top of base"
    assert events == LIFETIME


def test_a_service_that_fails_to_start_is_named_and_its_requirements_still_close():
    events = []
    top, base = layered(events)
    broken = Module("broken", service=lambda _: 1 / 0, requires=[base], commands=top.commands)
    with BlockingHost([broken, base]) as host:
        result = host.run(["it"])
    assert result.exit_code == 1 and "'broken'" in result.stderr and "ZeroDivisionError" in result.stderr
    assert events == ["open base", "close base"]


def test_the_embedder_binds_its_own_keys():
    key = Key("greeting")
    command = Definition(Spec("it", "d"), lambda service, request: Output(service))
    with BlockingHost([Module("m", service=str.upper, requires=[key], commands=[command])], services={key: "hi"}) as h:
        assert h.run(["it"]).stdout == "HI"


async def exits_async(request):
    sys.exit(3)


@pytest.mark.parametrize(
    ("run", "code", "message"),
    [
        (lambda request: 1 / 0, 1, "'it-module': command 'it' failed at test_library.py"),
        (lambda request: sys.exit("no way"), 1, "no way"),
        (exits_async, 3, ""),
        (lambda request: "text", 1, "not an Output"),
        (lambda request: Output("\ud800"), 1, "cannot be delivered"),
    ],
)
async def test_a_faulty_command_gives_a_result_and_the_host_goes_on(run, code, message):
    async with Host([module_of(run), module_of(lambda request: Output("fine"), "other")]) as host:
        result = await host.run(["it"])
        assert result.exit_code == code and message in result.stderr
        assert (await host.run(["other"])).stdout == "fine"


async def test_a_plain_function_does_not_block_the_loop():
    meeting = threading.Barrier(60, timeout=30)
    async with Host([module_of(lambda request: Output(str(meeting.wait())))]) as host:
        results = await asyncio.gather(*(host.run(["it"]) for _ in range(60)))
    assert sorted(int(result.stdout) for result in results) == list(range(60))


async def test_each_call_has_its_own_stdin_folder_and_environment(tmp_path):
    async def call(host, name):
        (tmp_path / name).mkdir()
        argv = ["run", "--", "/bin/sh", "-c", 'read -r line; echo "$line $WHO ${PWD##*/} $0"', "a 'b' $c!"]
        result = await host.run(argv, stdin=f"in-{name}\n", cwd=tmp_path / name, env={"WHO": name})
        assert result.stdout == f"in-{name} {name} {name} a 'b' $c!\n"

    async with Host() as host:
        await asyncio.gather(call(host, "x"), call(host, "y"))


async def sleeps_async(request):
    await anyio.sleep_forever()


@pytest.mark.parametrize("run", [sleeps_async, lambda request: time.sleep(5)])
async def test_a_command_that_ignores_its_deadline_times_out(run):
    async with Host([module_of(run)]) as host:
        result = await host.run(["it"], timeout=0.05)
    assert (result.exit_code, result.failure_class) == (124, "timeout")


async def test_a_plain_function_sees_cancellation():
    entered, stopped = threading.Event(), []

    def run(request):
        request.cancellation.should_stop()
        entered.set()
        stopped.append(request.cancellation.should_stop(wait=30))
        return Output(numbers(9000))

    async with Host([module_of(run)]) as host:
        task = asyncio.create_task(host.run(["it"]))
        await anyio.to_thread.run_sync(entered.wait)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert stopped == [True] and host.store.records(Retained.user()) == []


async def test_cancelling_a_run_ends_its_group_and_keeps_what_was_captured():
    async with Host() as host:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(host.run, ["run", "-c", "echo so far; sleep 60 & echo $! > pid; wait"])
            grandchild = await anyio.to_thread.run_sync(pid_in, "pid")
            tasks.cancel_scope.cancel()
        assert_ends(grandchild)
        [record] = host.store.records(Retained.user())
        assert (record.state, record.stdout.read()) == ("interrupted", b"so far\n")


def test_progress_hears_everything_and_costs_no_budget():
    heard = []
    with BlockingHost() as host:
        result = host.run(["run", "--", "seq", "300"], progress=lambda data, stream: heard.append(data))
    assert b"".join(heard).decode() == result.stdout == numbers(300)


def test_arguments_can_tighten_the_budget_but_not_lift_it():
    with BlockingHost() as host:
        for asked, given in ((200, 2000), (2000, 200)):
            result = host.run(["run", "--max-tokens", str(asked), "--", "seq", "9000"], budget=Budget(given))
            assert result.references and Budget(200).fits(result.stdout, result.stderr)
        assert host.run(["read", result.references[0].id, "--raw"]).exit_code == 2


def test_an_observer_learns_how_reads_ended_and_cannot_change_them():
    seen = []

    def observer(observation):
        seen.append(observation)
        raise RuntimeError

    watched = module_of(lambda request: Output(numbers(int(request.args[0]))), observe_read=True)
    with BlockingHost([watched, module_of(lambda request: Output(), "other")], observer=observer) as host:
        assert host.run(["it", "2"]).stdout == "1\n2\n"
        for argv in (["it", "9000"], ["other"], ["read", "oc_00000000"]):
            host.run(argv)
    summary = [(o.command, o.complete, o.failure_class) for o in seen]
    assert summary == [("it", True, ""), ("it", False, ""), ("read", False, "reference")]


def test_named_scopes_are_private_survive_a_restart_and_are_open_to_the_user():
    with BlockingHost(scope=Retained("ann")) as host:
        name = host.run(["run", "--", "seq", "9000"]).references[0].id
    with BlockingHost(scope=Retained("bob")) as host:
        for argv in (["read", name], ["forget", name]):
            assert "another scope" in host.run(argv).stderr
        assert name not in host.run(["list", "--all"]).stdout
        assert host.run(["forget", "--all"]).stdout == "deleted 0 records\n"
        for scope in (Retained("ann"), Retained.user()):
            assert host.run(["read", name, "--tail", "1"], scope=scope).stdout == "9000\n"


@pytest.mark.parametrize("need", [Needs.SHELL, Needs.FILES, Needs.LONG_LIFE])
def test_a_restricted_host_drops_what_it_cannot_serve_and_stores_in_memory(need):
    modules = [module_of(lambda request: Output(numbers(9000))), module_of(print, "needy", needs=need)]
    with BlockingHost(modules, runtime=RestrictedRuntime()) as host:
        assert list(host.commands) == ["it", "read"]
        assert host.unavailable["needy"] in host.run(["needy"]).stderr
        assert host.run(["read", host.run(["it"]).references[0].id, "--lines", "77"]).stdout == "77\n"
        assert isinstance(host.store, MemoryStore)
    assert not os.path.exists(os.environ["OFFCUT_HOME"])
