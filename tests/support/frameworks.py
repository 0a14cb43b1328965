"""One agent for each framework, with the same tools and a model that follows a script.

A step is a tool's name and arguments, or a function that makes those of the results so far. After a run, the
agent's function has the model's last input as `given`.
"""

import asyncio
import copy
import itertools

from support.common import REFERENCE

BUILD = "".join(f"compiling unit {n}\n" if n != 4321 else "a.c:7: error: buried\n" for n in range(1, 9001))
ORDERS = [{"id": n, "state": "refunded" if n == 1777 else "paid", "item": f"article {n}"} for n in range(3000)]
SUBJECTS = ["".join(letters) for letters in itertools.product("bdfgklmnprst", "aeiou", "lmnrs", "aeiou")]
SUBJECTS[900] = "medusa"
TOPICS = "".join(f"Paragraph {n} is about {subject} and little else.\n\n" for n, subject in enumerate(SUBJECTS))
PIXEL = b"\x89PNG\r\n\x1a\n"


def build() -> str:
    """Build the project."""
    return BUILD


def orders() -> list[dict]:
    """List the orders."""
    return ORDERS


def small() -> dict:
    """Say little."""
    return {"a": [1, 2]}


def look_up(topic: str) -> str:
    """Look a topic up."""
    return TOPICS


TOOLS = [build, orders, small, look_up]


def next_call(steps, results):
    if len(results) == len(steps):
        return None
    step = steps[len(results)]
    return step(results) if callable(step) else step


def read_of(**fields):
    """A step that reads the latest reference."""
    return lambda results: ("read", {"reference": REFERENCE.findall(" ".join(results))[-1], **fields})


def pydantic_ai(steps, conversation=None, tools=(), **options):
    from pydantic_ai import Agent, BinaryContent, FunctionToolset, ModelResponse, ModelRetry, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from offcut.host.adapters.pydantic_ai import with_offcut

    def fail() -> str:
        raise ModelRetry(BUILD)

    def picture():
        return [BUILD, BinaryContent(PIXEL, media_type="image/png")]

    results = []

    def model(messages, info):
        pydantic_ai.given = copy.deepcopy(messages)
        for part in messages[-1].parts:
            if part.part_kind == "tool-return":
                results.append(part.model_response_str(wrap_if_error=False) + "<image>" * len(part.files))
            elif part.part_kind == "retry-prompt":
                results.append(part.content)
        call = next_call(steps, results)
        return ModelResponse([ToolCallPart(*call) if call else TextPart("done")])

    agent = Agent(
        FunctionModel(model), toolsets=[with_offcut(FunctionToolset([*TOOLS, fail, picture, *tools]), **options)]
    )
    pydantic_ai.messages = asyncio.run(agent.run("go", conversation_id=conversation)).all_messages()
    return results


def langchain(steps, conversation=None, tools=(), is_async=False, middleware=(), prompt="go", **options):
    from langchain.agents import create_agent
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.tools import StructuredTool, ToolException

    from offcut.host.adapters.langchain import OffcutMiddleware

    def fail() -> str:
        """Fail."""
        raise ToolException(BUILD)

    def picture():
        """Show a picture."""
        return [{"type": "text", "text": BUILD}, {"type": "image", "base64": "AAAA", "mime_type": "image/png"}]

    results = []

    class Scripted(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools, **_):
            return self

        def _generate(self, messages, *_, **__):
            langchain.given = copy.deepcopy(messages)
            for last in [message for message in messages if message.type == "tool"][-1:]:
                results.append(last.text + "<image>" * sum(block["type"] == "image" for block in last.content_blocks))
            call = next_call(steps, results)
            calls = [{"name": call[0], "args": call[1], "id": f"call{len(results)}"}] if call else []
            return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])

    failing = StructuredTool.from_function(fail, handle_tool_error=True)
    middleware = [*middleware, OffcutMiddleware(**options)]
    agent = create_agent(Scripted(), [*TOOLS, failing, picture, *tools], middleware=middleware)
    arguments = {"messages": [prompt]}, {"configurable": {"thread_id": conversation} if conversation else {}}
    state = asyncio.run(agent.ainvoke(*arguments)) if is_async else agent.invoke(*arguments)
    langchain.messages = state["messages"]
    return results


def langchain_async(steps, conversation=None, **options):
    return langchain(steps, conversation, is_async=True, **options)


def openai_agents(
    steps, conversation=None, tools=(), servers=(), tool_use_behavior="run_llm_again", prompt="go", **options
):
    from agents import Agent, ModelResponse, RunConfig, Runner, ToolOutputImage, ToolOutputText, Usage, function_tool
    from agents.models.interface import Model
    from agents.testing import assistant_message, function_call

    from offcut.host.adapters.openai_agents import with_offcut

    @function_tool(failure_error_function=lambda context, error: str(error))
    def fail() -> str:
        raise ValueError(BUILD)

    def picture():
        return [ToolOutputText(text=BUILD), ToolOutputImage(image_url="data:image/png;base64,AAAA")]

    results = []

    class Scripted(Model):
        stream_response = None

        async def get_response(self, system_instructions, input, *_, **__):
            openai_agents.given = copy.deepcopy(input)
            if (output := input[-1].get("output")) is not None:
                blocks = output if isinstance(output, list) else [{"text": str(output)}]
                results.append("".join(block.get("text", "<image>") for block in blocks))
            call = next_call(steps, results)
            if isinstance(call, tuple):  # Otherwise it is the SDK's own item, for a tool that is not a function.
                call = function_call(*call, call_id=f"call{len(results)}")
            return ModelResponse([call or assistant_message("done")], Usage(), None)

    async def run():
        for server in servers:
            await server.connect()
        functions = [*(function_tool(each) if callable(each) else each for each in [*TOOLS, picture, *tools]), fail]
        agent = with_offcut(Agent("a", model=Scripted(), tools=functions, mcp_servers=list(servers)), **options)
        config = RunConfig(group_id=conversation, tracing_disabled=True)
        copied = agent.clone(name="b", tool_use_behavior=tool_use_behavior)
        openai_agents.answer = (await Runner.run(copied, prompt, run_config=config, max_turns=50)).final_output
        for server in servers:
            await server.cleanup()

    asyncio.run(run())
    return results
