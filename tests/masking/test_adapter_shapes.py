"""Whatever form a framework lets a result take, its secrets are masked and nothing hidden is brought to light."""

import asyncio
import dataclasses
import datetime
import json

import pytest

from support import frameworks
from support.common import REFERENCE
from support.frameworks import BUILD, read_of
from support.planted import MARKER, TOKEN

A_MARKER = "[masked:credential:1a2b3c4d]"


@dataclasses.dataclass
class Customer:
    since: datetime.date


@dataclasses.dataclass
class PrivateCustomer(Customer):
    ssn: str = dataclasses.field(default="078-05-1120", repr=False)


@pytest.mark.parametrize("kind", [Customer, PrivateCustomer])
def test_openai_agents_shows_no_field_that_a_repr_hides(kind):
    def customers():
        return [kind(datetime.date(2020, 1, 2))] * 900

    excerpt, page = frameworks.openai_agents([("customers", {}), read_of(query="[0].since")], tools=[customers])
    assert "078-05" not in excerpt and page.startswith("2020-01-02") == (kind is Customer)


def openai_input(tools, call):
    """What the model gets last, in a run in which it makes that call."""
    from agents import Agent, ModelResponse, RunConfig, Runner, Usage
    from agents.models.interface import Model
    from agents.testing import assistant_message

    from offcut.host.adapters.openai_agents import with_offcut

    inputs = []

    class Scripted(Model):
        stream_response = None

        async def get_response(self, system_instructions, input, *_, **__):
            inputs.append(json.dumps(input))
            return ModelResponse([call if not inputs[1:] else assistant_message("done")], Usage(), None)

    agent = with_offcut(Agent("a", model=Scripted(), tools=tools))
    asyncio.run(Runner.run(agent, "go", run_config=RunConfig(tracing_disabled=True)))
    return inputs[-1]


@pytest.mark.parametrize("text", ["plain", A_MARKER])
@pytest.mark.parametrize("kind", ["shell", "custom", "patch"])
def test_openai_agents_covers_its_other_local_tools(kind, text):
    from agents import ApplyPatchTool, CustomTool, ModelBehaviorError, ShellTool
    from openai.types import responses

    ran = []

    def run(*_):
        ran.append(kind)
        return f"use {TOKEN}"

    common = {"id": "1", "call_id": "1", "status": "completed"}
    tool, call = {
        "shell": (
            ShellTool(run),
            responses.ResponseFunctionShellToolCall(type="shell_call", action={"commands": [text]}, **common),
        ),
        "custom": (
            CustomTool("it", "Runs", run),
            responses.ResponseCustomToolCall(type="custom_tool_call", name="it", input=text, call_id="1"),
        ),
        "patch": (
            ApplyPatchTool(type("Editor", (), {"create_file": run})()),
            responses.ResponseApplyPatchToolCall(
                type="apply_patch_call", operation={"type": "create_file", "path": "a", "diff": text}, **common
            ),
        ),
    }[kind]
    if text == A_MARKER:
        with pytest.raises(ModelBehaviorError, match="only a marker"):
            openai_input([tool], call)
    else:
        assert TOKEN not in (given := openai_input([tool], call)) and "use [masked:github-token:" in given
    assert bool(ran) == (text != A_MARKER)


def test_langchain_masks_every_block_but_media():
    image = {"type": "image", "base64": f"/AKIA{'A' * 16}/", "mime_type": "image/png"}

    def blocks():
        """Give blocks."""
        found = {"type": "search_result", "title": "a", "source": "b", "content": [{"type": "text", "text": TOKEN}]}
        document = {"type": "document", "source": {"type": "text", "data": TOKEN}}
        return [{"type": "json", "json": {"a": TOKEN}}, found, document, {"type": "file", "content": TOKEN}, image]

    frameworks.langchain([("blocks", {})], tools=[blocks])
    content = frameworks.langchain.messages[2].content
    assert len(MARKER.findall(str(content))) == 4 and content[-1] == image


def test_langchain_fits_what_a_redactor_has_left_and_only_once():
    from langchain.agents.middleware import wrap_model_call

    @wrap_model_call
    def redact(request, handler):
        edited = [one.model_copy(update={"content": one.text.replace("unit 1\n", "\n")}) for one in request.messages]
        return handler(request.override(messages=edited))

    events = []
    steps = [("build", {}), read_of(lines="1-2")]
    excerpt, page = frameworks.langchain(steps, middleware=[redact], on_completed=events.append)
    assert REFERENCE.search(excerpt) and page.startswith("compiling \ncompiling unit 2\n")
    assert [event.command for event in events] == ["build", "read"]


def test_pydantic_ai_fits_text_content_and_keeps_a_short_object_an_object():
    from pydantic_ai import ToolReturn
    from pydantic_ai.messages import TextContent

    def both():
        return ToolReturn({"key": TOKEN}, content=[TextContent(f"{TOKEN}\n{BUILD}")])

    frameworks.pydantic_ai([("both", {})], tools=[both])
    returned, said = frameworks.pydantic_ai.messages[2].parts
    assert MARKER.fullmatch(returned.content["key"]) and TOKEN not in str(said) and REFERENCE.search(str(said))
