import asyncio
import contextlib
import contextvars
import os
import sqlite3
import sys
import threading
import time
from pathlib import Path

import anyio
import attrs
import pytest

from offcut.catalog import STORE, Definition, Key, Module, Needs, Spec, discover
from offcut.delivery import Budget, MemoryStore, OmittedOutput, Output, PreparedDelivery, RecoveryOutput, Remark
from offcut.host import BlockingHost, Host, ToolReply
from offcut.scopes import OffcutError, Retained, UsageError
from offcut.scopes._runtimes.adapter import RestrictedRuntime
from support.common import assert_ends, install_plug_in, module_of, numbers, offcut, pid_in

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


class OneSlot:
    def __init__(self, **fields):
        self.slot = RecoveryOutput(**{"reference_index": 0, "payload": OmittedOutput("rest")} | fields)

    def reference_count(self):
        return 1

    def prepare(self, references):
        return PreparedDelivery(Output(references[0]), Output(), [self.slot])


@pytest.mark.parametrize("text", ["short", numbers(9000)], ids=["short", "long"])
@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"exit_code": True}, "exit_code"),
        ({"exit_code": None}, "exit_code"),
        ({"exit_code": "1"}, "exit_code"),
        ({"exit_code": 1 << 70}, "exit_code"),
        ({"failure_class": None}, "failure_class"),
        ({"stderr": None}, "stderr"),
        ({"omitted_output": "rest"}, "omitted_output"),
        ({"omitted_output": OmittedOutput("rest", source_row=True)}, "source_row"),
        ({"omitted_output": OmittedOutput("rest", max_tokens=500.0)}, "max_tokens"),
        ({"delivery": OneSlot(exit_code=True)}, "exit_code"),
        ({"delivery": OneSlot(stdout_shown=((1.5, 2),))}, "line"),
    ],
)
def test_an_output_with_a_wrong_type_is_refused_in_its_modules_name(text, fields, named):
    with BlockingHost([module_of(lambda request: Output(text, **fields))]) as host:
        result = host.run(["it"])
        assert (result.exit_code, result.failure_class, result.references) == (1, "module", ())
        assert "'it-module'" in result.stderr and named in result.stderr and not host.store.records(Retained.user())


@pytest.mark.parametrize(
    ("remark", "shown"),
    [
        (Remark("a {b}", "read {} --grep 'x{2}'", OmittedOutput("r")), "a {b}: offcut read @ --grep 'x{2}'"),
        (Remark("a", "read {} --grep '{}'", OmittedOutput("r")), "a: offcut read @ --grep '{}'"),
        (Remark("a", "read {} --grep 'x{{2}}'", OmittedOutput("r")), "a: offcut read @ --grep 'x{2}'"),
        (Remark("a", "run -- find -exec ls {} +"), "a: offcut run -- find -exec ls {} +"),
    ],
)
def test_braces_in_a_remark_are_text(remark, shown):
    def run(store, request):
        return store.capture(request.scope, request.budget).output(remarks=[remark])

    module = Module("m", service=lambda store: store, requires=[STORE], commands=[Definition(Spec("it", "d"), run)])
    with BlockingHost([module]) as host:
        result = host.run(["it"])
    assert result.stderr == f"[offcut] exit 0; {shown.replace('@', ''.join(r.id for r in result.references))}\n"


def test_fit_and_call_tool_take_any_text_and_give_text_that_can_be_encoded():
    with BlockingHost() as host:
        assert (host.fit("cut \ud83d"), host.fit(b"caf\xe9"), host.fit("é\0")) == ("cut \ufffd", r"caf\xe9", "é\0")
        for text in ("cut \ud83d\n" * 900, b"caf\xe9\n" * 900, b"\xe9" * 400):
            assert len(host.fit(text, Budget(200)).encode()) <= 1000
        assert host.call_tool("run", {"args": ["--", "cat"], "stdin": "cut \ud83d"}) == ToolReply("cut \ufffd", 0)
        for name, arguments in (("run", {"args": ["--", "echo", "\ud83d"]}), ("\ud83d", {}), ("run", {"\ud83d": 1})):
            reply = host.call_tool(name, arguments)
            assert reply.exit_code == 2 and rb"\ud83d" in reply.text.encode()


@pytest.mark.parametrize("count", [1, 9000])
def test_half_a_surrogate_pair_in_a_modules_text_does_not_cost_a_tool_its_reply(count):
    with BlockingHost([module_of(lambda request: Output("cut \ud83d\n" * count))]) as host:
        reply = host.call_tool("it", {})
    assert reply.exit_code == 0 and "cut \ufffd\n" in reply.text


def test_fit_raises_its_own_errors():
    class Broken:
        def choose(self, sheet):
            raise ValueError("no way")

    with BlockingHost(excerpter=Broken()) as host:
        with pytest.raises(OffcutError, match="no way"):
            host.fit(numbers(9000))
        with pytest.raises(TypeError, match="str or bytes"):
            host.fit(None)


WHO = contextvars.ContextVar("who", default="nobody")


async def who_async(request):
    return Output(WHO.get())


@pytest.mark.parametrize("timeout", [None, 100])
@pytest.mark.parametrize("run", [who_async, lambda request: Output(WHO.get())])
async def test_a_command_sees_its_callers_context(run, timeout):
    async with Host([module_of(run)]) as host:
        WHO.set("caller")
        assert (await host.run(["it"], timeout=timeout)).stdout == "caller"
    with BlockingHost([module_of(run)]) as host:
        assert host.run(["it"], timeout=timeout).stdout == "caller"


async def test_an_async_command_that_polled_once_is_cancelled_and_one_that_obeys_is_waited_for():
    async def polls_once(request):
        request.cancellation.should_stop()
        await anyio.sleep(10)
        return Output("outlived its timeout")

    async def obeys(request):
        while not request.cancellation.should_stop():
            await anyio.sleep(1.1)
        await anyio.sleep(1)
        return Output("wound up")

    async with Host([module_of(polls_once), module_of(obeys, "other")]) as host:
        assert (await host.run(["it"], timeout=0.2)).exit_code == 124
        assert (await host.run(["other"], timeout=1.5)).stdout == "wound up"


async def test_a_host_that_is_entered_again_starts_its_services_afresh():
    events = []
    host, blocking = Host(layered(events)), BlockingHost(layered(events))
    for _ in range(2):
        async with host:
            await host.run(["it"])
        with blocking:
            blocking.run(["it"])
    assert events == LIFETIME * 4


def test_a_plug_ins_exit_handlers_run_and_stay_out_of_the_result():
    install_plug_in(
        "import atexit\nfrom offcut.catalog import *\nfrom offcut.delivery import Output\n"
        "atexit.register(print, 'goodbye')\n"
        "module = Module('p', commands=[Contribution(Spec('it', 'd'), lambda request: Output('result'))])\n"
    )
    done = offcut("it", env={"PYTHONPATH": os.getcwd()})
    assert (done.stdout, done.stderr) == (b"result", b"goodbye\n")


def test_a_host_takes_what_discover_finds_and_warns_of_what_it_left_out(example_site, monkeypatch):
    install_plug_in("raise ImportError('half upgraded')")
    for folder in (example_site, Path.cwd()):
        monkeypatch.syspath_prepend(folder)
    with pytest.warns(UserWarning, match="half upgraded"), BlockingHost(discover()) as host:
        assert host.run(["notes-count"]).stdout == "0 notes, 0 lines\n"


def test_no_name_gives_the_users_scope():
    with pytest.raises(UsageError, match="bad scope name"):
        Retained(Retained.user().name)
    assert Retained.from_token(Retained.user().token(b"key", 60), b"key") == Retained.user()


async def test_a_host_is_opened_in_one_task_and_closed_in_another():
    events = []
    host = Host(layered(events))
    await asyncio.create_task(host.__aenter__())
    assert (await asyncio.create_task(host.run(["it"]))).stdout == "top of base"
    await asyncio.create_task(host.__aexit__(None, None, None))
    assert events == LIFETIME


def database(**traits):
    """A module whose service is a connection, and one that uses it through a service of its own."""

    def connect():
        return contextlib.closing(sqlite3.connect(":memory:"))

    def query(connection, request):
        return Output(str(connection.execute(request.args[0]).fetchall()))

    lower = Module("db", service=connect, commands=[Definition(Spec("sql", "d"), query)], **traits)
    commands = [Definition(Spec("report", "d"), query)]
    return [
        lower,
        Module("reports", service=lambda connection: connection.cursor(), requires=[lower], commands=commands),
    ]


async def test_a_service_that_asks_for_one_thread_is_made_used_and_closed_on_it():
    async with Host(database(one_thread=True)) as host:
        await host.run(["sql", "create table t (n)"])
        await asyncio.gather(*(host.run(["sql", f"insert into t values ({n})"], timeout=30) for n in range(20)))
        assert (await host.run(["report", "select sum(n) from t"])).stdout == "[(190,)]"
    with BlockingHost(database()) as host:
        assert "same thread" in host.run(["sql", "select 1"], timeout=30).stderr


def test_a_call_that_timed_out_waiting_for_the_one_thread_never_begins():
    begun, release = [], threading.Event()

    def run(service, request):
        begun.append(request.args[0])
        return Output(str(release.wait(30)))

    module = Module("m", service=object, commands=[Definition(Spec("it", "d"), run)], one_thread=True)
    with BlockingHost([module]) as host:
        assert [host.run(["it", word], timeout=0.3).exit_code for word in ("first", "second")] == [124, 124]
        release.set()
        assert host.run(["it", "third"]).stdout == "True" and begun == ["first", "third"]


def test_references_come_as_values_and_a_changed_reply_keeps_them():
    with BlockingHost() as host:
        reply = host.call_tool("run", {"argv": ["seq", "90000"]})
        fitted = host.fit_output(Output(numbers(90000), exit_code=3))
        assert host.fit_output(Output("short")).references == ()
    assert reply.exit_code == 0 and reply.references[0].id in reply.text
    assert attrs.evolve(reply, text="").references == reply.references
    assert fitted.exit_code == 3 and fitted.references[0].id in fitted.text


def test_an_output_can_say_its_kind():
    rows = "name\n" + "".join(f"error {number} of mine\n" for number in range(9000))
    with BlockingHost([module_of(lambda request: Output(rows, stdout_kind=request.args[0]))]) as host:
        plain, declared = (host.run(["it", kind]) for kind in ("", "rows"))
        assert declared.stdout != plain.stdout and declared.stdout.startswith("name\n")
        assert "stdout_kind" in host.run(["it", "table"]).stderr
