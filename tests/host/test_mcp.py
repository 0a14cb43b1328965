"""The server, through the SDK's own client."""

import json
import os
import subprocess
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from support.common import OFFCUT, REFERENCE, assert_ends, assert_one_line_error, offcut, pid_in, reference, sh, started

pytestmark = pytest.mark.anyio


def connect(*flags, **env):
    return Client(StdioServerParameters(command=OFFCUT, args=["mcp", *flags], env=os.environ | env))


async def text(client, tool, *args, **arguments):
    result = await client.call_tool(tool, {"args": list(args), **arguments})
    assert result.structured_content is None
    return result.content[0].text


async def test_by_default_it_only_reads_stored_output(example_site):
    name = reference(sh("seq 90000"))
    async with connect(PYTHONPATH=str(example_site)) as client:
        tools = (await client.list_tools()).tools
        assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict.fromkeys(
            ["diff", "list", "read"], True
        )
        assert (await text(client, "read", name, "--lines", "77")).startswith("77\n")
        [schema] = [tool.input_schema for tool in tools if tool.name == "read"]
        assert schema["required"] == ["reference"] and {"lines", "grep", "from"} <= schema["properties"].keys()
        typed = await client.call_tool("read", {"reference": name, "lines": "70-80", "grep": "77", "max_tokens": 200})
        assert typed.content[0].text.startswith("77:77\n")
        assert len(await text(client, "read", name, "--max-tokens", "900000")) < 40_000
        assert "only on the command line" in await text(client, "read", name, "--raw")
        assert "not served" in await text(client, "run", "--", "touch", "ran") and not os.path.exists("ran")


async def test_allowed_commands_get_exact_arguments_and_never_the_connection(example_site):
    async with connect("--allow", "run", "--allow", "notes-count", PYTHONPATH=str(example_site)) as client:
        assert await text(client, "notes-count") == "0 notes, 0 lines\n"
        assert (
            await text(client, "run", "--", "sh", "-c", 'cat; echo "$0"', "a 'b' $c", stdin="in\r\n")
            == "in\r\na 'b' $c\n"
        )
        assert await text(client, "run", "-c", r"cat; printf 'a\0\377'; exit 3") == "a\\x00\\xff\n[exit 3]\n"
        long = await client.call_tool("run", {"args": ["-c", "seq 5000; exit 1"]})
        assert long.is_error and len(long.model_dump_json()) < 10240 and REFERENCE.search(long.content[0].text)
        for arguments in (
            {"args": "ls"},
            {"args": [1]},
            {"argv": []},
            {"stdin": "x" * 17_000_000},
            {"args": ["x" * 3_000_000]},
        ):
            refused = await client.call_tool("run", arguments)
            assert refused.is_error and refused.content[0].text.endswith("[exit 2]\n")


async def test_calls_run_side_by_side_report_progress_and_can_be_cancelled():
    heard = anyio.Event()

    async def on_progress(progress, total, message):
        if message == "working":
            heard.set()

    async with connect("--allow", "run") as client:
        async with anyio.create_task_group() as tasks:
            slow = {"args": ["-c", "echo working; sleep 60 & echo $! > pid; wait"]}
            tasks.start_soon(lambda: client.call_tool("run", slow, progress_callback=on_progress))
            with anyio.fail_after(30):
                await heard.wait()
            assert await text(client, "run", "--", "echo", "meanwhile") == "meanwhile\n"
            tasks.cancel_scope.cancel()
        await anyio.to_thread.run_sync(assert_ends, pid_in("pid"))
        assert await text(client, "run", "--", "echo", "after") == "after\n"


def test_a_closed_connection_ends_running_commands():
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    call = {"name": "run", "arguments": {"args": ["-c", "echo $$ > pid; exec sleep 60"]}}
    with started("mcp", "--allow", "run", stdin=subprocess.PIPE, bufsize=0) as server:
        for number, (method, params) in enumerate([("initialize", hello), ("tools/call", call)]):
            message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            server.stdin.write(json.dumps(message).encode() + b"\n")
            if not number:
                server.stdout.readline()
        child = pid_in("pid")
        server.communicate(timeout=30)
    assert server.returncode == 0
    assert_ends(child)


def test_allowing_an_unknown_command_is_refused():
    assert_one_line_error(offcut("mcp", "--allow", "rn"), 2, "did you mean 'run'")


def test_without_the_extra_only_the_servers_are_refused():
    hidden = ["mcp", "mcp_types", "httpx2", "jsonschema", "referencing"]
    Path("sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({hidden}))")
    env = {"PYTHONPATH": os.getcwd()}
    for args in (["mcp"], ["proxy", "--", "true"], ["proxy", "--url", "http://127.0.0.1:1/"]):
        assert_one_line_error(offcut(*args, env=env), 1, "[mcp] extra")
    assert offcut("--help", env=env).returncode == 0
