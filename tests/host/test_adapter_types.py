"""Every type of result that a framework allows is fitted, masked and can be read back, and media passes unchanged.

The lists of types come from the frameworks, so a test fails if one of them gains a type that has no sample here.
"""

import asyncio
import base64
import dataclasses
import json
import re
import types
import typing

import pytest

from offcut.delivery import Budget, FileStore
from offcut.scopes import Retained
from support import frameworks
from support.common import REFERENCE
from support.planted import MARKER, TOKEN

SHORT = f"use {TOKEN}\n"
LONG = SHORT + "".join(f"compiling unit {n}\n" for n in range(600))
HIDDEN = "compiling unit 333"
ROWS = [{"id": n, "note": line} for n, line in enumerate(LONG.splitlines())]
# Long, and masking would take it for a key.
BINARY = f"AAA/AKIA{'Q' * 16}/AAA" * 500
PNG = f"data:image/png;base64,{BINARY}"
LINK = f"https://example.invalid/a?token={TOKEN}"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def as_read(value):
    """All the text in a model's input, with files of text decoded and without the media of these tests."""
    text = repr(value).replace(BINARY, "")
    return re.sub(r"(?<=[',])dXNlI[\w+/=]+", lambda found: base64.b64decode(found[0]).decode(), text)  # "use ".


def check_fitting(agent, run):
    """`run` takes a text, later steps and options. It runs the agent, and gives what the model had of the result."""
    short = as_read(run(SHORT, []))
    assert MARKER.search(short) and TOKEN not in short and not REFERENCE.search(short)

    def read(results):
        # The pattern is not the line itself, which a page might merely repeat.
        return "read", {"reference": REFERENCE.findall(as_read(agent.given))[-1], "grep": "unit 3{3}"}

    shown = run(LONG, [read], budget=Budget(400))
    text, page = as_read(shown), repr(agent.given[-1])
    assert len(text) < 3000 and REFERENCE.search(text) and TOKEN not in text and HIDDEN not in text
    assert TOKEN not in as_read(agent.given) and HIDDEN not in as_read(agent.given[:-2])
    assert HIDDEN in page and "[exit" not in page
    [record] = FileStore().records(Retained.user())
    stored = record.stdout.read().decode()
    assert all(line in stored for line in LONG.splitlines())
    return shown


def tool_giving(result):
    def it():
        """Give the result."""
        return result

    return it


def members(union):
    """The classes of a union, through annotations and inner unions."""
    if typing.get_origin(union) is typing.Annotated:
        return members(typing.get_args(union)[0])
    if typing.get_origin(union) in (typing.Union, types.UnionType):
        return set().union(*map(members, typing.get_args(union)))
    return {typing.get_origin(union) or union}


def names(union):
    return {member.__name__ for member in members(union)}


# LangChain


def text_block(text):
    return {"type": "text", "text": text}


def search_result(text):
    return {"type": "search_result", "title": "A page", "source": "wiki", "content": [text_block(text)]}


IMAGE_BLOCK = {"type": "image", "base64": BINARY, "mime_type": "image/png"}
TEXT_BLOCKS = {
    "search_result": search_result,
    "text": text_block,
    "json": lambda text: {"type": "json", "json": {"page": text}},
    "custom_tool_call_output": lambda text: {"type": "custom_tool_call_output", "output": text},
    "document": lambda text: {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}},
    "document of blocks": lambda text: {
        "type": "document",
        "source": {"type": "content", "content": [text_block(text), IMAGE_BLOCK]},
    },
    "document with a context": lambda text: {
        "type": "document",
        "source": {"type": "base64", "media_type": "application/pdf", "data": BINARY},
        "context": text,
    },
    "file": lambda text: {"type": "file", "base64": encoded(text), "mime_type": "text/csv"},
    "file as a URL": lambda text: {
        "type": "file",
        "file": {"file_data": f"data:application/json;base64,{encoded(text)}"},
    },
    "file in the old form": lambda text: {"type": "file", "source_type": "text", "text": text},
    "file that is none": lambda text: {"type": "file", "data": text},
}
MEDIA_BLOCKS = [
    IMAGE_BLOCK,
    {"type": "image", "url": LINK},
    {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": BINARY}},
    {"type": "image", "source_type": "base64", "data": BINARY, "mime_type": "image/png"},
    {"type": "image_url", "image_url": {"url": PNG}},
    {"type": "image_url", "image_url": LINK},
    {"type": "document", "source": {"type": "url", "url": LINK}},
    {"type": "file", "base64": BINARY, "mime_type": "application/pdf"},
    {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{BINARY}", "filename": "a.pdf"}},
]
OTHER_MEDIA_BLOCKS = [
    {"type": "audio", "base64": BINARY, "mime_type": "audio/wav"},
    {"type": "video", "url": LINK},
    {"type": "input_audio", "input_audio": {"data": BINARY, "format": "wav"}},
    {"type": "non_standard", "value": {"image": {"format": "png", "source": {"bytes": BINARY.encode()}}}},
]


def langchain_run(make, place=2):
    def run(text, steps, **options):
        frameworks.langchain([("it", {}), *steps], tools=[tool_giving(make(text))], **options)
        return frameworks.langchain.messages[place].content  # A model's own class rewrites some blocks of `given`.

    return run


def as_it_is(*contents):
    """Results in a `Command`. Outside one, LangGraph turns blocks of other types than a tool's into a string."""
    from langchain_core.messages import ToolMessage
    from langgraph.types import Command

    return Command(update={"messages": [ToolMessage(each, tool_call_id=f"call{n}") for n, each in enumerate(contents)]})


def with_message(message):
    """A `Command` that adds `message` after the tool's result."""
    from langgraph.types import Command

    return Command(update={"messages": [{"role": "tool", "content": "done", "tool_call_id": "call0"}, message]})


@pytest.mark.parametrize("kind", TEXT_BLOCKS)
def test_langchain_fits_a_block_and_keeps_its_shape(kind):
    make = TEXT_BLOCKS[kind]
    [block, image] = check_fitting(frameworks.langchain, langchain_run(lambda text: [make(text), IMAGE_BLOCK]))
    assert block.keys() == make("").keys() and block["type"] == make("")["type"] and image == IMAGE_BLOCK
    assert (BINARY in str(block)) == (BINARY in str(make("")))


def test_langchain_has_no_other_type_of_block_for_a_tool():
    from langchain_core.tools.base import TOOL_MESSAGE_BLOCK_TYPES

    assert {*TOOL_MESSAGE_BLOCK_TYPES} <= {*TEXT_BLOCKS, *(block["type"] for block in MEDIA_BLOCKS)}


SEVERAL_BLOCKS = {
    "two long results": lambda text: [search_result(text), search_result(text)],
    "many short results": lambda text: list(map(search_result, text.splitlines())),
    "many texts": lambda text: list(map(text_block, text.splitlines())),
    "many rows": lambda text: [{"type": "json", "json": ROWS[: text.count("\n")]}],
    "a tuple of rows": lambda text: [{"type": "json", "json": tuple(text.splitlines())}],
    "rows that look like files": lambda text: [
        {"type": "json", "json": [{"type": "file", "url": line} for line in text.splitlines()]}
    ],
    "media in a block": lambda text: [text_block(text), TEXT_BLOCKS["document of blocks"](text)],
}


@pytest.mark.parametrize("kind", SEVERAL_BLOCKS)
def test_langchain_joins_what_no_single_text_makes_long(kind):
    make = SEVERAL_BLOCKS[kind]
    first, excerpt, *rest = check_fitting(frameworks.langchain, langchain_run(lambda text: [IMAGE_BLOCK, *make(text)]))
    assert first == IMAGE_BLOCK and excerpt["type"] == "text" and rest == [IMAGE_BLOCK] * (kind == "media in a block")


def test_langchain_keeps_the_block_that_answers_a_custom_tool():
    def make(text):
        return [{"type": "custom_tool_call_output", "output": [text_block(line) for line in text.splitlines()]}]

    [block] = check_fitting(frameworks.langchain, langchain_run(make))
    assert block["type"] == "custom_tool_call_output" and REFERENCE.search(block["output"])


def test_langchain_can_query_a_json_block():
    def read(results):
        return "read", {"reference": REFERENCE.findall(results[0])[-1], "query": "[0].json[333]"}

    _, page = frameworks.langchain([("it", {}), read], tools=[tool_giving([{"type": "json", "json": ROWS}])])
    assert json.loads(page.rpartition("[offcut]")[0]) == ROWS[333]


def test_langchain_bounds_every_standard_block_and_an_unknown_one():
    from langchain_core.messages.content import KNOWN_BLOCK_TYPES

    kinds = [*sorted(KNOWN_BLOCK_TYPES), "unknown"]
    results = as_it_is(*([{"type": kind, "text": LONG, "url": "https://example.invalid"}] for kind in kinds))
    frameworks.langchain([("it", {})], tools=[tool_giving(results)], budget=Budget(200))
    blocks = [message.content[0] for message in frameworks.langchain.messages[2:-1]]
    assert [block["type"] for block in blocks] == kinds
    assert all(REFERENCE.search(text := block["text"]) and len(text) < 1000 and TOKEN not in text for block in blocks)


def test_langchain_passes_media_unchanged():
    from langchain_core.messages import ToolMessage

    media = [*MEDIA_BLOCKS, *OTHER_MEDIA_BLOCKS]
    for beside in ([], [SHORT], [LONG], [LONG, LONG]):
        run = langchain_run(lambda texts: as_it_is([*media, *texts]))
        assert run(beside, [])[: len(media)] == media
    screenshot = ToolMessage(PNG, tool_call_id="call0", additional_kwargs={"type": "computer_call_output"})
    assert langchain_run(lambda _: screenshot)("", []) == PNG


@dataclasses.dataclass(frozen=True)
class FrozenUpdate:
    messages: object


class TupleUpdate(typing.NamedTuple):
    messages: object


def commands(messages):
    """Each form in which a tool can add these messages to the state."""
    import pydantic
    from langgraph.types import Command, Overwrite

    class ModelUpdate(pydantic.BaseModel):
        messages: list

    whole = ["go", "and on", *messages]
    return {
        "dict": Command(update={"messages": messages}),
        "dataclass": Command(update=FrozenUpdate(messages)),
        "named tuple": Command(update=TupleUpdate(messages)),
        "model": Command(update=ModelUpdate(messages=messages)),
        "pairs": Command(update=tuple(("messages", message) for message in messages)),
        "list": [Command(update=FrozenUpdate(messages[:1])), *messages[1:]],
        "overwrite": Command(update=FrozenUpdate(Overwrite(whole))),
        "overwrite as a dict": Command(update=FrozenUpdate({"__overwrite__": whole})),
    }


@pytest.mark.parametrize(
    "form", ["dataclass", "dict", "named tuple", "model", "pairs", "list", "overwrite", "overwrite as a dict"]
)
def test_langchain_fits_the_messages_of_a_command(form):
    from langchain_core.messages import HumanMessage, ToolMessage

    command = commands([HumanMessage(LONG), ToolMessage(LONG, tool_call_id="call0")])[form]
    frameworks.langchain([("it", {})], tools=[tool_giving(command)], budget=Budget(200))
    texts = [message.text for message in frameworks.langchain.given[2:]]
    assert len(texts) == 2 and all(REFERENCE.search(text) and len(text) < 1000 and TOKEN not in text for text in texts)


def test_langchain_fits_a_message_that_a_tool_adds():
    check_fitting(frameworks.langchain, langchain_run(lambda text: with_message(("user", text)), place=3))


def test_langchain_fits_every_class_and_form_of_message():
    from langchain_core.messages import AnyMessage, HumanMessage
    from langgraph.types import Command

    fields = {"role": "critic", "name": "it", "tool_call_id": "call0"}
    messages = [
        kind(content=LONG, **{key: value for key, value in fields.items() if key in kind.model_fields})
        for kind in members(AnyMessage)
    ]
    messages += [LONG, ("system", LONG), ["user", LONG], {"role": "user", "content": LONG}]
    messages += [{"role": "tool", "content": LONG, "tool_call_id": "call0"}, HumanMessage(LONG).to_json()]
    frameworks.langchain([("it", {})], tools=[tool_giving(Command(update={"messages": messages}))], budget=Budget(200))
    texts = [message.text for message in frameworks.langchain.given[2:]]
    assert len(texts) == len(messages) > 12
    assert all(REFERENCE.search(text) and len(text) < 1000 and TOKEN not in text for text in texts)


def test_langchain_keeps_the_reasoning_in_an_added_message():
    from langchain_core.messages import AIMessage

    thinking = {"type": "thinking", "thinking": LONG, "signature": "signed"}
    first, text = langchain_run(lambda text: with_message(AIMessage([thinking, text_block(text)])), place=3)(LONG, [])
    assert first == thinking and REFERENCE.search(text["text"])


def test_langchain_leaves_the_conversation_that_a_tool_passes_on():
    from langchain.tools import ToolRuntime
    from langchain_core.messages import ToolMessage
    from langgraph.types import Command

    def hand_off(runtime: ToolRuntime) -> Command:
        """Pass the conversation on."""
        return Command(update={"messages": [*runtime.state["messages"], ToolMessage("done", tool_call_id="call0")]})

    frameworks.langchain([("hand_off", {})], tools=[hand_off], prompt=LONG)
    assert frameworks.langchain.given[0].content == LONG


# pydantic-ai


def pydantic_texts():
    from pydantic_ai import messages

    return {
        "BinaryContent": lambda text: messages.BinaryContent(text.encode(), media_type="application/json"),
        "str": str,
        "TextContent": messages.TextContent,
        "StructuredContent": lambda text: messages.StructuredContent(text.splitlines()),
    }


def pydantic_media():
    from pydantic_ai import messages

    links = (messages.ImageUrl, messages.AudioUrl, messages.VideoUrl, messages.DocumentUrl)
    return [
        messages.BinaryContent(BINARY.encode(), media_type="application/pdf"),
        messages.BinaryImage(BINARY.encode(), media_type="image/png"),
        messages.UploadedFile("file-1", "openai"),
        *(kind(LINK, media_type="application/octet-stream") for kind in links),
    ]


def pydantic_run(make, place=0):
    def run(text, steps, **options):
        frameworks.pydantic_ai([("it", {}), *steps], tools=[tool_giving(make(text))], **options)
        return frameworks.pydantic_ai.given[2].parts[place].content

    return run


def test_pydantic_ai_has_no_other_type_of_content():
    from pydantic_ai.messages import UserContent

    assert names(UserContent) <= {*pydantic_texts(), *(type(each).__name__ for each in pydantic_media()), "CachePoint"}


@pytest.mark.parametrize("kind", ["BinaryContent", "str", "TextContent", "StructuredContent"])
@pytest.mark.parametrize("form", ["alone", "in a list", "in a tuple beside an image", "as the value", "as the content"])
def test_pydantic_ai_fits_text_wherever_it_is(kind, form):
    from pydantic_ai import ToolReturn

    image = pydantic_media()[1]
    wrap = {
        "alone": lambda item: item,
        "in a list": lambda item: [{"a": 1}, item],
        "in a tuple beside an image": lambda item: (item, image),
        "as the value": ToolReturn,
        "as the content": lambda item: ToolReturn("done", content=(item,)),
    }[form]
    run = pydantic_run(lambda text: wrap(pydantic_texts()[kind](text)), place=int(form == "as the content"))
    shown = check_fitting(frameworks.pydantic_ai, run)
    assert "image" not in form or shown[-1] == image


def test_pydantic_ai_passes_media_unchanged():
    from pydantic_ai import CachePoint, ToolReturn

    media = pydantic_media()
    said = [*media, CachePoint()]
    for beside in ([], [SHORT], [LONG], [LONG, pydantic_texts()["BinaryContent"](LONG)]):
        pydantic_run(lambda texts: ToolReturn([*texts, *media], content=[*texts, *said]))(beside, [])
        returned, added = frameworks.pydantic_ai.given[2].parts
        assert returned.files[-len(media) :] == media and added.content[-len(said) :] == said


@pytest.mark.parametrize("error", ["ToolFailed", "ModelRetry", "ToolDenied"])
def test_pydantic_ai_fits_a_failure(error):
    import pydantic_ai

    def run(text, steps, **options):
        def it():
            if isinstance(failure := getattr(pydantic_ai, error)(text), Exception):
                raise failure
            return failure

        frameworks.pydantic_ai([("it", {}), *steps], tools=[it], **options)
        return frameworks.pydantic_ai.given[2].parts[0].content

    check_fitting(frameworks.pydantic_ai, run)


def test_pydantic_ai_drops_a_value_that_its_text_does_not_show():
    from pydantic_ai import ToolReturn
    from pydantic_ai.messages import StructuredContent, TextContent

    items = [StructuredContent(value, content="A summary.") for value in ({"key": TOKEN}, ROWS[1:], {"a": 1})]
    shown = pydantic_run(lambda _: ToolReturn("done", content=items), place=1)("", [])
    assert shown == [TextContent("A summary."), TextContent("A summary."), items[2]]


def test_pydantic_ai_lists_both_references_and_keeps_the_class_of_the_content():
    from pydantic_ai import ToolReturn

    class Labelled(list):
        pass

    shown = pydantic_run(lambda text: ToolReturn(text, content=Labelled([text])), place=1)(LONG, [])
    returned = frameworks.pydantic_ai.given[2].parts[0]
    assert isinstance(shown, Labelled)
    assert returned.metadata["offcut_references"] == [
        REFERENCE.search(each)[0] for each in (shown[0], returned.content)
    ]


def test_pydantic_ai_fits_only_the_value_of_a_deferred_result():
    import pydantic_ai as ai
    from pydantic_ai.models.test import TestModel

    from offcut.host.adapters.pydantic_ai import with_offcut

    def later():
        raise ai.CallDeferred

    toolsets = [with_offcut(ai.FunctionToolset([later]))]
    agent = ai.Agent(TestModel(call_tools=["later"]), toolsets=toolsets, output_type=[str, ai.DeferredToolRequests])
    first = asyncio.run(agent.run("go"))
    results = ai.DeferredToolResults(calls={first.output.calls[0].tool_call_id: ai.ToolReturn(LONG, content=LONG)})
    second = asyncio.run(agent.run(message_history=first.all_messages(), deferred_tool_results=results))
    returned, added = second.all_messages()[2].parts
    assert REFERENCE.search(returned.content) and TOKEN not in returned.content and added.content == LONG


# The OpenAI Agents SDK

OPENAI_TEXTS = {
    "file": lambda text: {"type": "file", "file_data": f"data:text/plain;base64,{encoded(text)}"},
    "file with a name": lambda text: {"type": "file", "file_data": encoded(text), "filename": "a.txt"},
    "text": text_block,
}
OPENAI_MEDIA = [
    {"type": "image", "image_url": PNG, "detail": "low"},
    {"type": "image", "image_url": LINK},
    {"type": "image", "file_id": "file-1"},
    {"type": "file", "file_data": BINARY, "filename": "a.pdf"},
    {"type": "file", "file_url": LINK},
]


def as_model(block):
    from agents.tool import ValidToolOutputPydanticModelsTypeAdapter

    return ValidToolOutputPydanticModelsTypeAdapter.validate_python(block)


def openai_run(make):
    def run(text, steps, **options):
        frameworks.openai_agents([("it", {}), *steps], tools=[tool_giving(make(text))], **options)
        return frameworks.openai_agents.given[2]["output"]

    return run


def test_openai_agents_has_no_other_type_of_output_or_of_tool():
    from agents import Tool
    from agents.tool import ValidToolOutputPydanticModels

    samples = [*OPENAI_MEDIA, *(make("a") for make in OPENAI_TEXTS.values())]
    assert members(ValidToolOutputPydanticModels) == {type(as_model(block)) for block in samples}
    with_text = {"FunctionTool", "ShellTool", "LocalShellTool", "ApplyPatchTool", "CustomTool"}
    at_the_provider = {"FileSearch", "WebSearch", "HostedMCP", "ImageGeneration", "CodeInterpreter", "ToolSearch"}
    without_text = {"ComputerTool", "ProgrammaticToolCallingTool", *(f"{name}Tool" for name in at_the_provider)}
    assert names(Tool) <= with_text | without_text


@pytest.mark.parametrize("kind", OPENAI_TEXTS)
@pytest.mark.parametrize("form", ["dict", "model", "several"])
def test_openai_agents_fits_each_type_of_output(kind, form):
    wrap = {"dict": dict, "model": as_model, "several": lambda block: (block, as_model(block), OPENAI_MEDIA[0])}[form]
    shown = check_fitting(frameworks.openai_agents, openai_run(lambda text: wrap(OPENAI_TEXTS[kind](text))))
    kinds = ["input_text", "input_image"] if form == "several" else [f"input_{kind.split()[0]}"]
    assert [part["type"] for part in shown] == kinds


def test_openai_agents_fits_a_list_that_only_partly_is_of_blocks():
    assert isinstance(check_fitting(frameworks.openai_agents, openai_run(lambda text: [text_block(text), 7])), str)


def test_openai_agents_passes_media_unchanged():
    sent = [block | {"type": f"input_{block['type']}"} for block in OPENAI_MEDIA]
    for beside in ([], [SHORT], [LONG], [LONG, LONG]):
        assert openai_run(lambda texts: [*OPENAI_MEDIA, *map(text_block, texts)])(beside, [])[: len(sent)] == sent


def other_tool(kind, text):
    """A local tool that is not a function and gives this text, and a call of it."""
    import agents
    from openai.types import responses
    from openai.types.responses.response_output_item import LocalShellCall

    def fail(*_):
        raise OSError(text)

    common = {"id": "1", "call_id": "1", "status": "completed"}
    shell = responses.ResponseFunctionShellToolCall(type="shell_call", action={"commands": ["make"]}, **common)
    outputs = [
        agents.ShellCommandOutput(text, "", agents.ShellCallOutcome("exit", 0)),
        agents.ShellCommandOutput("", text, agents.ShellCallOutcome("exit", 2)),
    ]
    return {
        "shell": (agents.ShellTool(lambda _: text), shell),
        "shell that fails": (agents.ShellTool(fail), shell),
        "shell with two commands": (agents.ShellTool(lambda _: agents.ShellResult(outputs)), shell),
        "local shell": (
            agents.LocalShellTool(lambda _: text),
            LocalShellCall(type="local_shell_call", action={"type": "exec", "command": ["make"], "env": {}}, **common),
        ),
        "custom": (
            agents.CustomTool("it", "Runs", lambda *_: text),
            responses.ResponseCustomToolCall(type="custom_tool_call", name="it", input="make", call_id="1"),
        ),
        "patch": (
            agents.ApplyPatchTool(type("Editor", (), {"create_file": lambda *_: text})()),
            responses.ResponseApplyPatchToolCall(
                type="apply_patch_call", operation={"type": "create_file", "path": "a", "diff": "+a"}, **common
            ),
        ),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["shell", "shell that fails", "shell with two commands", "local shell", "custom", "patch"]
)
def test_openai_agents_fits_its_other_local_tools(kind):
    def run(text, steps, **options):
        tool, call = other_tool(kind, text)
        frameworks.openai_agents([call, *steps], "a conversation", tools=[tool], **options)
        return frameworks.openai_agents.given[2]["output"]

    shown = check_fitting(frameworks.openai_agents, run)
    if codes := {"shell": [0], "shell that fails": [1], "shell with two commands": [2]}.get(kind):
        assert [entry["outcome"]["exit_code"] for entry in shown] == codes


def test_openai_agents_lets_only_its_own_run_read_a_shells_result():
    tool, call = other_tool("shell", LONG)
    frameworks.openai_agents([call], tools=[tool])
    theirs = REFERENCE.findall(as_read(frameworks.openai_agents.given))[-1]

    def read_both(results):
        return "read", {"reference": f"{theirs} {REFERENCE.findall(as_read(frameworks.openai_agents.given[2]))[-1]}"}

    _, *pages = frameworks.openai_agents([call, ("read", {"reference": theirs}), read_both], tools=[tool])
    assert len(pages) == 2 and all("[exit" in page and "compiling" not in page for page in pages)


def test_openai_agents_passes_a_screenshot_unchanged():
    from agents import Computer, ComputerTool
    from openai.types.responses import ResponseComputerToolCall

    screen = type("Screen", (Computer,), dict.fromkeys(Computer.__abstractmethods__, lambda *_: BINARY))()
    fields = {"id": "1", "call_id": "1", "status": "completed", "pending_safety_checks": []}
    call = ResponseComputerToolCall(type="computer_call", action={"type": "screenshot"}, **fields)
    frameworks.openai_agents([call], tools=[ComputerTool(screen)])
    assert frameworks.openai_agents.given[2]["output"]["image_url"] == PNG


def test_openai_agents_fits_the_result_that_ended_an_earlier_run():
    def run(text, steps, **options):
        call = {"type": "function_call", "call_id": "1", "name": "it", "arguments": "{}"}
        history = [call, result := {"type": "function_call_output", "call_id": "1", "output": text}]
        frameworks.openai_agents([None, *steps], prompt=history, **options)
        assert result["output"] == text
        return frameworks.openai_agents.given[1]["output"]

    check_fitting(frameworks.openai_agents, run)


def test_openai_agents_does_not_shorten_a_result_with_a_schema():
    from agents import function_tool
    from pydantic import BaseModel

    class Page(BaseModel):
        text: str

    tool = function_tool(tool_giving(Page(text=LONG)), output_type=Page)
    [shown] = frameworks.openai_agents([("it", {})], tools=[tool])
    assert MARKER.sub(TOKEN, Page.model_validate_json(shown).text) == LONG and TOKEN not in shown
