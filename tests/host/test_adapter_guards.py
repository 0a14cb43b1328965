"""A program's own guards behave the same with an adapter as without it. Each test runs both ways, and compares."""

import asyncio
import json
import time

import pytest

from offcut.delivery import FileStore
from offcut.scopes import Retained
from support import frameworks
from support.common import REFERENCE
from support.frameworks import BUILD
from support.planted import MARKER, TOKEN
from support.wire import SAMPLE

# No excerpt shows this line, so a guard that finds it has judged the tool's own result.
HIDDEN = "compiling unit 2222\n"


def same_either_way(scenario):
    """What `scenario` gives without the adapter, which must be what it gives with it."""
    without = scenario(False)
    assert scenario(True) == without
    return without


class OpenAIRun:
    def __init__(self, adapted, tools, calls, **fields):
        from agents import Agent, ModelResponse, Usage
        from agents.models.interface import Model
        from agents.testing import assistant_message, function_call

        from offcut.host.adapters.openai_agents import with_offcut

        self.given = []
        run = self

        class Scripted(Model):
            stream_response = None

            async def get_response(self, system_instructions, input, *_, **__):
                run.given = [item["output"] for item in input if "output" in item]
                step = frameworks.next_call(calls, run.given)
                item = function_call(*step, call_id=f"call{len(run.given)}") if step else assistant_message("done")
                return ModelResponse([item], Usage(), None)

        self.agent = Agent("a", model=Scripted(), tools=tools, **fields)
        if adapted:
            with_offcut(self.agent)

    async def __call__(self, start="go"):
        from agents import RunConfig, Runner

        return await Runner.run(self.agent, start, run_config=RunConfig(tracing_disabled=True))


async def asks_for_large_amounts(context, arguments, call_id):
    return arguments.get("amount", 0) > 100


@pytest.mark.parametrize("needs_approval", [True, asks_for_large_amounts])
@pytest.mark.parametrize("arguments", [{"amount": 5}, {"amount": 500}, {}, {"amount": 5.0}])
@pytest.mark.parametrize("answer", ["approve", "reject"])
def test_openai_agents_asks_for_approval(needs_approval, arguments, answer):
    from agents import function_tool

    def scenario(adapted):
        paid = []

        @function_tool(needs_approval=needs_approval, strict_mode=False)
        def pay(amount: int = 900) -> str:
            paid.append(amount)
            return BUILD

        run = OpenAIRun(adapted, [pay], [("pay", arguments)])
        first = asyncio.run(run())
        before, state = list(paid), first.to_state()
        for interruption in first.interruptions:
            getattr(state, answer)(interruption)
        if first.interruptions:
            asyncio.run(run(state))
        return len(first.interruptions), before, paid, "a.c:7: error: buried" in run.given[0]

    asked, before, paid, _ = same_either_way(scenario)
    assert 900 not in before and 500 not in before and bool(paid) == (not asked or answer == "approve")


def test_openai_agents_asks_for_a_servers_tool_and_for_an_inner_agents():
    from agents import function_tool
    from agents.mcp import MCPServerStdio

    async def of_a_server(adapted):
        entry = {"command": SAMPLE[0], "args": SAMPLE[1:]}
        async with MCPServerStdio(entry, client_session_timeout_seconds=60, require_approval="always") as server:
            return [
                each.name
                for each in (await OpenAIRun(adapted, [], [("log", {})], mcp_servers=[server])()).interruptions
            ]

    def of_an_inner_agent(adapted):
        inner = OpenAIRun(adapted, [function_tool(frameworks.build, needs_approval=True)], [("build", {})])
        outer = OpenAIRun(adapted, [inner.agent.as_tool("helper", "Help.")], [("helper", {"input": "go"})])
        first = asyncio.run(outer())
        state = first.to_state()
        state.approve(first.interruptions[0])
        asyncio.run(outer(state))
        return [each.name for each in first.interruptions], outer.given, "buried" in inner.given[0]

    assert same_either_way(lambda adapted: asyncio.run(of_a_server(adapted))) == ["log"]
    assert same_either_way(of_an_inner_agent) == (["build"], ["done"], True)


@pytest.mark.parametrize("verdict", ["allow", "reject_content", "raise_exception"])
@pytest.mark.parametrize("result", [BUILD, frameworks.ORDERS, f"use {TOKEN}", "short"], ids=lambda each: str(each)[:3])
def test_openai_agents_guardrails_and_extractors_get_the_tools_own_result(verdict, result):
    from agents import ToolGuardrailFunctionOutput, ToolOutputGuardrail, function_tool
    from agents.exceptions import ToolOutputGuardrailTripwireTriggered

    def scenario(adapted):
        judged = []

        def guardrail(name, verdict):
            def judge(data):
                judged.append((name, data.output))
                return getattr(ToolGuardrailFunctionOutput, verdict)(*["No."] * (verdict == "reject_content"))

            return ToolOutputGuardrail(judge, name)

        def extract(given):
            judged.append(("extractor", given.output, given.raw_item["output"]))

        guardrails = [guardrail("first", "allow"), guardrail("second", verdict), guardrail("third", "allow")]
        tool = function_tool(
            lambda: result, name_override="t", tool_output_guardrails=guardrails, custom_data_extractor=extract
        )
        run = OpenAIRun(adapted, [tool], [("t", {})])
        try:
            done = asyncio.run(run())
        except ToolOutputGuardrailTripwireTriggered as error:
            return judged, error.guardrail.get_name()
        verdicts = [(each.guardrail.get_name(), each.output.behavior) for each in done.tool_output_guardrail_results]
        assert not adapted or (len(run.given[0]) < 10_000 and TOKEN not in run.given[0])
        return judged, verdicts, run.given == ["No."]

    assert same_either_way(scenario)[0][:2] == [("first", result), ("second", result)]
    assert verdict == "allow" or not FileStore().records(Retained.user())


def test_openai_agents_input_guardrails_timeouts_errors_and_hooks():
    from agents import AgentHooks, ToolGuardrailFunctionOutput, ToolInputGuardrail, ToolsToFinalOutputResult
    from agents import function_tool as tool

    def scenario(adapted):
        heard = []

        class Hooks(AgentHooks):
            async def on_llm_start(self, *_):
                heard.append("model")

            async def on_tool_start(self, context, agent, tool):
                heard.append(tool.name)

        async def slow() -> str:
            await asyncio.sleep(60)
            return "late"

        def pay(amount: int) -> str:
            return "paid"

        def behavior(context, results):
            return ToolsToFinalOutputResult(HIDDEN in results[0].output, final_output=results[0].output)

        refusing = ToolInputGuardrail(lambda data: ToolGuardrailFunctionOutput.reject_content("No."))
        tools = [tool(frameworks.small, tool_input_guardrails=[refusing]), tool(slow, timeout=0.05), tool(pay)]
        calls = [("small", {}), ("slow", {}), ("pay", {"amount": "x"}), ("build", {})]
        run = OpenAIRun(adapted, [*tools, tool(frameworks.build)], calls, hooks=Hooks(), tool_use_behavior=behavior)
        return asyncio.run(run()).final_output, run.given, heard

    answer, (refused, timed_out, _), heard = same_either_way(scenario)
    assert answer == BUILD and refused == "No." and "timed out" in timed_out and heard.count("model") == 4


def test_openai_agents_time_for_fitting_is_not_the_tools():
    from agents import function_tool

    from offcut.host.adapters.openai_agents import with_offcut

    async def build() -> str:
        return BUILD

    run = OpenAIRun(False, [function_tool(build, timeout=0.2)], [("build", {})])
    with_offcut(run.agent, on_completed=lambda event: time.sleep(0.4))
    asyncio.run(run())
    assert "buried" in run.given[0]


class LangChainRun:
    def __init__(self, place, tools, calls, others):
        """`place` is that of the adapter among the `others`, or `None`."""
        from langchain.agents import create_agent
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult
        from langgraph.checkpoint.memory import InMemorySaver

        from offcut.host.adapters.langchain import OffcutMiddleware

        self.given = []
        run = self

        class Scripted(BaseChatModel):
            _llm_type = "scripted"

            def bind_tools(self, tools, **_):
                return self

            def _generate(self, messages, *_, **__):
                run.given = [message.text for message in messages if message.type == "tool"]
                step = frameworks.next_call(calls, run.given)
                asked = [{"name": step[0], "args": step[1], "id": f"call{len(run.given)}"}] if step else []
                return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=asked))])

        middleware = others if place is None else [*others[:place], OffcutMiddleware(), *others[place:]]
        self.agent = create_agent(Scripted(), tools, middleware=middleware, checkpointer=InMemorySaver())
        self.config = {"configurable": {"thread_id": "t"}}

    def __call__(self, start=None):
        return self.agent.invoke(start or {"messages": ["go"]}, self.config)


def same_in_any_place(scenario):
    without = scenario(None)
    assert scenario(0) == scenario(9) == without
    return without


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_langchain_asks_for_approval(decision):
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langgraph.types import Command

    def scenario(place):
        run = LangChainRun(place, [frameworks.build], [("build", {})], [HumanInTheLoopMiddleware({"build": True})])
        [interrupt], before = run()["__interrupt__"], list(run.given)
        run(Command(resume={"decisions": [{"type": decision}]}))
        return interrupt.value, before, "buried" in run.given[0]

    assert same_in_any_place(scenario)[1:] == ([], decision == "approve")


@pytest.mark.parametrize("strategy", ["block", "redact"])
def test_langchains_filter_of_personal_data_sees_the_whole_result(strategy):
    from langchain.agents.middleware import PIIDetectionError, PIIMiddleware

    def people() -> str:
        """List people."""
        return BUILD.replace(HIDDEN, "compiling unit a@example.com\n")

    def scenario(place):
        guard = PIIMiddleware("email", strategy=strategy, apply_to_tool_results=True)
        calls = [("people", {}), *[frameworks.read_of(lines="2222")] * (place is not None)]
        run = LangChainRun(place, [people], calls, [guard])
        try:
            run()
        except PIIDetectionError:
            return "blocked"
        return "a@example.com" in str(run.given), "compiling unit [REDACTED_EMAIL]" in str(run.given)

    assert same_in_any_place(scenario) == {"block": "blocked", "redact": (False, True)}[strategy]


def test_langchains_retries_and_wrappers():
    from langchain.agents.middleware import ToolRetryMiddleware, wrap_model_call, wrap_tool_call

    def scenario(place):
        seen = []

        def flaky() -> str:
            """Fail twice."""
            seen.append("called")
            if seen.count("called") < 3:
                raise ConnectionError
            return f"{BUILD}use {TOKEN}"

        @wrap_tool_call
        def extract(request, handler):
            seen.append((result := handler(request)).text)
            return result

        @wrap_model_call
        def judge(request, handler):
            response = handler(request)
            seen.append([message.type for message in response.result])
            return response

        retry = ToolRetryMiddleware(max_retries=3, initial_delay=0, jitter=False)
        run = LangChainRun(place, [flaky], [("flaky", {})], [extract, retry, judge])
        updates = run.agent.stream({"messages": ["go"]}, run.config, stream_mode="updates")
        return seen, [(step, len(data["messages"])) for update in updates for step, data in update.items()]

    assert same_in_any_place(scenario)[0] == [["ai"], *["called"] * 3, f"{BUILD}use {TOKEN}", ["ai"]]


def test_langchain_gives_the_same_excerpt_in_every_later_call():
    from langchain.agents.middleware import ContextEditingMiddleware

    run = LangChainRun(9, frameworks.TOOLS, [("build", {}), ("small", {})], [ContextEditingMiddleware()])
    kept = run()["messages"][2].text
    run()
    assert run.given[0] == kept and len(FileStore().records(Retained.user())) == 1 and REFERENCE.search(kept)


class PydanticRun:
    def __init__(self, adapted, toolset, calls, around=lambda toolset: toolset, **fields):
        from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
        from pydantic_ai.models.function import FunctionModel

        from offcut.host.adapters.pydantic_ai import with_offcut

        self.given = []

        def model(messages, info):
            parts = [part for message in messages for part in message.parts]
            self.given = [str(part.content) for part in parts if part.part_kind in ("tool-return", "retry-prompt")]
            step = frameworks.next_call(calls, self.given)
            steps = step if isinstance(step, list) else [step]
            return ModelResponse([ToolCallPart(*each) for each in steps] if step else [TextPart("done")])

        toolsets = [around(with_offcut(toolset) if adapted else toolset)]
        self.agent = Agent(FunctionModel(model), toolsets=toolsets, output_type=[str, DeferredToolRequests], **fields)

    def __call__(self, *start, **options):
        return asyncio.run(self.agent.run(*start, **options))


@pytest.mark.parametrize("is_approved", [True, False])
@pytest.mark.parametrize("asker", ["tool", "inner wrapper", "outer wrapper"])
def test_pydantic_ai_asks_for_approval(is_approved, asker):
    from pydantic_ai import DeferredToolResults, FunctionToolset, Tool

    def asking(toolset):
        return toolset.approval_required(lambda context, tool, arguments: tool.name == "build")

    def scenario(adapted):
        tools = FunctionToolset([Tool(frameworks.build, requires_approval=asker == "tool"), frameworks.orders])
        calls = [[("orders", {}), ("build", {})], None]
        around = asking if asker == "outer wrapper" else lambda toolset: toolset
        run = PydanticRun(adapted, asking(tools) if asker == "inner wrapper" else tools, calls, around)
        first = run("go")
        answers = DeferredToolResults(approvals={call.tool_call_id: is_approved for call in first.output.approvals})
        run(message_history=first.all_messages(), deferred_tool_results=answers)
        assert not adapted or max(map(len, run.given)) < 10_000
        return [call.tool_name for call in first.output.approvals], "buried" in str(run.given)

    assert same_either_way(scenario) == (["build"], is_approved)


@pytest.mark.parametrize("failures", [2, 9])
def test_pydantic_ais_retries_and_hooks(failures):
    from pydantic_ai import FunctionToolset, ModelRetry, UnexpectedModelBehavior
    from pydantic_ai.capabilities import AbstractCapability

    def scenario(adapted):
        seen = []

        def flaky() -> str:
            seen.append("called")
            if seen.count("called") <= failures:
                raise ModelRetry(BUILD)
            return f"{BUILD}use {TOKEN}"

        class Guard(AbstractCapability):
            async def after_tool_execute(self, ctx, *, result, **_):
                seen.append(result)
                return result.replace(HIDDEN, "")

        tools = FunctionToolset([flaky], max_retries=3)
        run = PydanticRun(adapted, tools, [("flaky", {})] * (failures + 1), capabilities=[Guard()])
        try:
            run("go")
        except UnexpectedModelBehavior as error:
            seen.append(error.message)
        assert not adapted or max(map(len, run.given)) < 10_000
        return seen

    seen = same_either_way(scenario)
    assert seen[-1] == f"{BUILD}use {TOKEN}" if failures == 2 else "exceeded max retries" in seen[-1]
    stored = [each.stdout.read() for each in FileStore().records(Retained.user())]
    assert all(HIDDEN.encode() not in each for each in stored if TOKEN.encode() in each)


def test_a_result_with_a_schema_keeps_it_and_loses_its_secret():
    from agents import function_tool
    from pydantic import BaseModel

    class Login(BaseModel):
        token: str

    run = OpenAIRun(
        True, [function_tool(lambda: Login(token=TOKEN), name_override="t", output_type=Login)], [("t", {})]
    )
    asyncio.run(run())
    assert MARKER.fullmatch(json.loads(run.given[0])["token"])


@pytest.mark.parametrize("is_saved", [False, True])
def test_openai_agents_asks_for_a_shell_and_sends_a_server_each_result_once(is_saved):
    from agents import Agent, ModelResponse, RunConfig, Runner, RunState, ShellTool, Usage
    from agents.models.interface import Model
    from agents.testing import assistant_message
    from openai.types.responses import ResponseFunctionShellToolCall

    from offcut.host.adapters.openai_agents import with_offcut

    async def scenario(adapted):
        sent, asked = [], []

        class Scripted(Model):
            stream_response = None

            async def get_response(self, system_instructions, input, *_, **__):
                sent.append([item.get("call_id") for item in input])
                assert not (adapted and TOKEN in str(input))
                fields = {"id": (name := f"call{len(sent)}"), "call_id": name, "action": {"commands": ["env"]}}
                call = ResponseFunctionShellToolCall(type="shell_call", status="completed", **fields)
                return ModelResponse([call if len(sent) < 4 else assistant_message("done")], Usage(), f"r{len(sent)}")

        shell = ShellTool(lambda _: TOKEN, needs_approval=lambda context, action, call_id: call_id == "call3")
        agent = Agent("a", model=Scripted(), tools=[shell])
        agent = with_offcut(agent) if adapted else agent
        options = {"run_config": RunConfig(tracing_disabled=True), "auto_previous_response_id": True}
        state = (await Runner.run(agent, "go", **options)).to_state()
        state = await RunState.from_json(agent, state.to_json()) if is_saved else state
        for interruption in state.get_interruptions():
            asked.append(interruption.name)
            state.approve(interruption)
        await Runner.run(agent, state, **options)
        return asked, sent

    sent = [[None], ["call1"], ["call2"], ["call3"]]
    assert same_either_way(lambda adapted: asyncio.run(scenario(adapted))) == (["shell"], sent)
