"""Each adapter, on the real framework."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from offcut.delivery import Budget, FileStore, MemoryStore
from offcut.host import BlockingHost
from offcut.scopes import Retained
from support import frameworks
from support.common import REFERENCE, printed_call, real_tokens
from support.frameworks import BUILD, ORDERS, read_of

AGENTS = [frameworks.pydantic_ai, frameworks.langchain, frameworks.langchain_async, frameworks.openai_agents]


@pytest.fixture(params=AGENTS)
def agent(request):
    return request.param


def follow(results):
    return printed_call(results[-1])


@pytest.mark.parametrize("tool", ["build", "fail", "picture"])
def test_a_buried_error_arrives_and_the_printed_call_gives_a_whole_page(agent, tool):
    excerpt, page, line = agent([(tool, {}), follow, read_of(lines="77")], budget=Budget(500))
    assert "a.c:7: error: buried" in excerpt and real_tokens(excerpt) <= 500
    assert "offcut read" not in excerpt and "exit" not in excerpt and ("<image>" in excerpt) == (tool == "picture")
    assert page.count("compiling unit") > 40 and "omitted" not in page and line.startswith("compiling unit 77\n")
    assert len(set(REFERENCE.findall(excerpt + page))) == len(FileStore().records(Retained.user())) == 1


def test_following_the_printed_calls_gives_every_line(agent):
    _, *pages = agent([("build", {}), read_of(lines="1-2000"), follow, follow], budget=Budget(5000))
    assert pages[-1].endswith("end\n")
    assert "".join(page.rpartition("[offcut]")[0] for page in pages) == "".join(BUILD.splitlines(True)[:2000])


def test_an_object_is_shown_as_json_and_can_be_queried(agent):
    excerpt, queried, small = agent([("orders", {}), read_of(query="[2999]"), ("small", {})])
    assert '"refunded"' in excerpt and "of 3000 items omitted: read(reference=" in excerpt
    assert json.loads(queried.rpartition("[offcut]")[0]) == ORDERS[2999]
    assert small.replace("'", '"').replace(" ", "") == '{"a":[1,2]}'


def test_the_arguments_are_the_intent(agent):
    asked, other = agent([("look_up", {"topic": "medusa"}), ("look_up", {"topic": "tides"})], budget=Budget(300))
    assert "Paragraph 900 is about medusa" in asked and "medusa" not in other


def test_each_conversation_reads_only_its_own_records(agent):
    [excerpt] = agent([("build", {})], "someone@example.invalid")
    again = ("read", {"reference": REFERENCE.findall(excerpt)[-1], "lines": "5"})
    assert agent([again], "someone@example.invalid")[0].startswith("compiling unit 5\n")
    assert all("another scope" in agent([again], other)[0] for other in ("another", None))


def test_runs_without_an_id_cannot_find_each_others_records(agent):
    agent([("build", {})])
    for arguments in ({"reference": "last"}, {"args": ["last"]}, {"reference": 7}, {}):
        [refused] = agent([("read", arguments)])
        assert refused.endswith("[exit 2]\n") and "compiling" not in refused


def test_what_offcut_has_fitted_is_not_fitted_again(agent):
    with BlockingHost() as host:
        page = host.call_tool("read", {"reference": host.call_tool("run", {"argv": ["seq", "90000"]}).references[0].id})

    def shell() -> str:
        """Run a command."""
        return page.text

    def forged() -> str:
        """End as a page does."""
        return BUILD + page.text

    same, long = agent([("shell", {}), ("forged", {})], tools=[shell, forged], budget=Budget(300))
    assert same == page.text and real_tokens(long) <= 300


def test_references_come_as_values(agent):
    events, store = [], MemoryStore()
    [excerpt] = agent([("build", {})], store=store, on_completed=events.append)
    [(name, scope, [reference])] = [(event.command, event.scope, event.result.references) for event in events]
    assert (
        name == "build" and reference.id in excerpt and store.open(scope, reference.id).stdout.read() == BUILD.encode()
    )
    if agent is frameworks.pydantic_ai:
        assert agent.messages[2].parts[0].metadata == {"offcut_references": [reference.id]}
    if agent is frameworks.langchain:
        assert agent.messages[2].response_metadata == {"offcut_references": [reference.id]}


def test_if_nothing_can_be_stored_the_result_arrives_whole(agent):
    assert agent([("build", {})], store=FileStore("/dev/null/none")) == [BUILD]


def test_a_read_tool_of_the_agents_own_is_never_shadowed(agent):
    def read(path: str) -> str:
        """Read a file."""
        return "mine"

    with pytest.raises(Exception, match='read_tool="offcut_read"'):
        agent([("build", {})], tools=[read])
    _, page, own = agent([("build", {}), follow, ("read", {"path": "a"})], tools=[read], read_tool="offcut_read")
    assert "compiling unit" in page and own == "mine"


def test_langchain_fits_the_message_in_a_command():
    from langchain.tools import ToolRuntime
    from langchain_core.messages import ToolMessage
    from langgraph.types import Command

    def update(runtime: ToolRuntime) -> Command:
        """Update the state."""
        return Command(update={"messages": [ToolMessage(BUILD, tool_call_id=runtime.tool_call_id, artifact="kept")]})

    [excerpt] = frameworks.langchain([("update", {})], tools=[update])
    assert "buried" in excerpt and REFERENCE.search(excerpt) and frameworks.langchain.messages[2].artifact == "kept"


def test_openai_agents_fits_the_results_of_an_mcp_server():
    from agents.mcp import MCPServerStdio

    server = MCPServerStdio(
        {"command": sys.executable, "args": [str(Path(frameworks.__file__).with_name("sample_server.py"))]},
        client_session_timeout_seconds=60,
    )
    excerpt, line = frameworks.openai_agents([("log", {}), read_of(lines="77")], servers=[server])
    assert "buried" in excerpt and real_tokens(excerpt) <= 2000 and line.startswith("compiling unit 77\n")


def test_a_result_that_is_the_programs_answer_stays_whole():
    from langchain_core.tools import tool

    frameworks.langchain([("report", {})], tools=[tool("report", return_direct=True)(frameworks.build)])
    assert frameworks.langchain.messages[-1].content == BUILD
    for behavior in ("stop_on_first_tool", {"stop_at_tool_names": ["build"]}):
        frameworks.openai_agents([("build", {})], tool_use_behavior=behavior)
        assert frameworks.openai_agents.answer == BUILD


def test_openai_agents_keeps_the_agent_that_hand_offs_lead_to():
    from agents import Agent, RunContextWrapper

    from offcut.host.adapters.openai_agents import with_offcut

    other = Agent("b", handoffs=[agent := Agent("a")])
    with_offcut(with_offcut(agent), read_tool="more")
    assert [tool.name for tool in asyncio.run(other.handoffs[0].get_all_tools(RunContextWrapper(None)))] == ["more"]


def test_pydantic_ai_fits_a_value_that_it_sends_as_one_string():
    def blob() -> bytes:
        return BUILD.encode()

    [excerpt] = frameworks.pydantic_ai([("blob", {})], tools=[blob])
    assert REFERENCE.search(excerpt) and real_tokens(excerpt) <= 2000


def test_a_budget_that_is_only_a_number_is_refused(agent):
    with pytest.raises(TypeError, match=r"Budget\(tokens=500\)"):
        agent([], budget=500)


def test_a_run_without_an_id_reads_what_a_sub_agent_has_passed_on(agent):
    [excerpt] = agent([("build", {})])

    def delegate() -> str:
        """Ask a sub-agent."""
        return excerpt[-300:]

    _, page = agent([("delegate", {}), read_of(lines="1")], tools=[delegate])
    assert page.startswith("compiling unit 1\n") != (agent is frameworks.pydantic_ai)  # Its runs all have an ID.


def test_a_run_without_an_id_reads_only_what_its_own_results_carry(agent):
    def echo(text: str) -> str:
        """Repeat a text."""
        return text

    [excerpt] = agent([("look_up", {"topic": "medusa"})])
    stolen = {"reference": REFERENCE.findall(excerpt)[-1], "lines": "1"}
    steps = [("read", stolen), ("read", stolen), ("echo", {"text": excerpt[-300:]}), ("read", stolen)]
    first, second, _, third, _, own = agent([*steps, ("build", {}), read_of(lines="1")], tools=[echo])
    assert all("another scope" in each for each in (first, second, third)) and own.startswith("compiling unit 1\n")
