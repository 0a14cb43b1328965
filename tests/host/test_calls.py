"""What the host tells its owner and a command's caller of a call."""

import argparse
import asyncio
import json
import logging
import os
import threading
from pathlib import Path

import pytest

from offcut.delivery import Budget, Output
from offcut.host import BlockingHost, Host
from support.common import install_plug_in, module_of, numbers, offcut

pytestmark = pytest.mark.anyio


def stock(request):
    parser = argparse.ArgumentParser(prog=f"stock-{request.args[-1]}")
    parser.add_argument("--version", action="version", version="1.0")
    parser.add_argument("number", type=int)
    return Output(str(parser.parse_args(request.args).number))


async def stock_async(request):
    await asyncio.sleep(0)
    return stock(request)


@pytest.mark.parametrize("timeout", [None, 100])
@pytest.mark.parametrize("run", [stock, stock_async])
async def test_what_stock_argparse_prints_goes_to_the_caller_alone(run, timeout, capfd):
    async with Host([module_of(run)]) as host:
        words = ["--help", "--version", "7", *(f"x{number}" for number in range(20))]
        helped, version, fine, *wrong = await asyncio.gather(*(host.run(["it", w], timeout=timeout) for w in words))
    assert helped.stdout.startswith("usage: stock---help") and (helped.stderr, helped.exit_code) == ("", 0)
    assert (version.stdout, fine.stdout) == ("1.0\n", "7")
    for number, result in enumerate(wrong):
        assert (result.exit_code, result.failure_class, result.stdout) == (2, "usage", "")
        assert result.stderr.count("usage:") == 1 and result.stderr.endswith(f"invalid int value: 'x{number}'\n")
    assert capfd.readouterr() == ("", "")
    argparse.ArgumentParser(prog="ours").print_usage()
    assert capfd.readouterr().out == "usage: ours [-h]\n"


PLUG_IN = """
import argparse
from offcut.catalog import *

def divide(request):
    return 1 / 0

parse = Contribution(Spec("parse", "d"), lambda request: argparse.ArgumentParser("parse").parse_args(request.args))
module = Module("p", commands=[parse, Contribution(Spec("divide", "d"), divide)])
"""


def test_on_the_command_line_argparses_help_is_stdout_and_its_error_is_in_the_json():
    env = install_plug_in(PLUG_IN)
    helped, wrong = offcut("parse", "--help", env=env), offcut("--json", "parse", "x", env=env)
    assert helped.stdout.startswith(b"usage: parse") and not helped.stderr and not wrong.stderr
    assert "unrecognized arguments: x" in json.loads(wrong.stdout)["stderr"]


def test_a_modules_exception_is_one_line_and_its_traceback_is_in_the_log(caplog):
    with BlockingHost([module_of(lambda request: 1 / 0)]) as host:
        assert host.run(["it"]).stderr.count("\n") == 1
    [record] = caplog.records
    assert (record.name, record.levelno, record.exc_info[0]) == ("offcut", logging.ERROR, ZeroDivisionError)
    env = install_plug_in(PLUG_IN)
    assert offcut("divide", env=env).stderr.count(b"\n") == 1
    assert b"return 1 / 0" in offcut("divide", env=env | {"OFFCUT_DEBUG": "1"}).stderr


def test_each_call_of_every_kind_ends_in_one_event_with_what_the_reader_got():
    events = []
    Path("long").write_text(numbers(9000))
    with BlockingHost(on_completed=events.append) as host:
        name = host.run(["run", "--track", "-c", "sleep 0.1; seq 9000 | tee made"]).references[0].id
        calls = [["read", name], ["cat", "long"], ["diff", name, name], ["changes", "show", name], ["fit", "long"]]
        calls += [["session", "list"], ["read", "--help"], ["read", "--bogus"], ["list", "--raw"], ["no-such"]]
        del events[:]
        results = [host.run(argv, budget=Budget(500)) for argv in calls]
        assert [(event.command, event.result) for event in events] == [
            (a[0], r) for a, r in zip(calls, results, strict=True)
        ]
        assert (events[0].args, events[0].budget.tokens) == ((name,), 500)
        del events[:]
        texts = [host.call_tool("read", {"reference": name}).text, host.call_tool("read", {"x": 1}).text]
        texts.append(host.fit(numbers(9000)))
        assert [event.result.as_text() for event in events] == texts


async def test_a_cancelled_call_has_its_event_and_a_listener_cannot_change_a_result(caplog):
    events, entered = [], threading.Event()

    def wait(request):
        entered.set()
        request.cancellation.should_stop(wait=30)
        return Output()

    async def listen(event):
        events.append(event.result.failure_class)
        raise ValueError("no way")

    async with Host([module_of(wait), module_of(lambda request: Output("fine"), "other")], on_completed=listen) as host:
        assert (await host.run(["other"])).stdout == "fine" and "no way" in caplog.text
        task = asyncio.create_task(host.run(["it"]))
        await asyncio.to_thread(entered.wait)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    assert events == ["", "cancelled"]


@pytest.mark.parametrize("args", [["run", "--", "echo"], ["no-such"], ["launch", "--", "oc-list"]])
def test_the_command_line_and_shims_log_their_event(args):
    assert offcut(*args, env={"OFFCUT_DEBUG": "1"}).stderr.count(b" ended with ") == 1


def test_help_is_whole_whatever_budget_is_asked_for():
    assert offcut("--max-tokens", 100, "changes", "--help").stdout == offcut("commands", "changes").stdout
    assert not os.path.exists(os.environ["OFFCUT_HOME"])
