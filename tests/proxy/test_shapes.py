"""Every shape of answer is either fitted or known to pass whole. The SDK lists the shapes, so a new one fails here."""

import base64
import json
import re
import typing
from pathlib import Path

import jsonschema
import mcp_types as types
import pytest
from mcp_types import methods

from support.common import REFERENCE, raw, real_tokens
from support.planted import TOKEN
from support.wire import connected, echoed, parrot, proxied, text_block

LONG = "".join(f"step {n} is done\n" for n in range(3000))
LAST = "step 2999 is done"
BASE64 = base64.b64encode(LONG.encode()).decode()
ROWS = [{"line": line} for line in LONG.splitlines()]
TASK = {"taskId": "t", "status": "working", "createdAt": "2026", "lastUpdatedAt": "2026", "ttl": None}
IMMEDIATE = "io.modelcontextprotocol/model-immediate-response"


def link(name, **fields):
    return {"type": "resource_link", "name": name, "uri": "file:///a"} | fields


def embedded(**fields):
    return {"type": "resource", "resource": {"uri": "file:///a"} | fields}


def prompt(blocks):
    return {"messages": [{"role": "assistant", "content": block} for block in blocks]}


FITTED_BLOCKS = {
    types.TextContent: [
        [text_block(LONG)],
        [*[text_block("")] * 5000, text_block(LAST)],
        [text_block("a") | {"annotations": {"lastModified": LONG}}],
    ],
    types.ResourceLink: [[link("a", description=LONG)], [*map(link, LONG.splitlines())]],
    types.EmbeddedResource: [
        [embedded(text=LONG)],
        [embedded(text=LONG, uri="ui://a")],
        [embedded(blob=BASE64, mimeType="application/json")],
        [embedded(text="a", uri=f"file:///{line}") for line in LONG.splitlines()],
    ],
}
WHOLE_BLOCKS = {
    types.ImageContent: {"type": "image", "mimeType": "image/png", "data": BASE64},
    types.AudioContent: {"type": "audio", "mimeType": "audio/wav", "data": BASE64},
    types.EmbeddedResource: embedded(blob=BASE64, mimeType="application/pdf"),
}
FITTED_RESULTS = {
    types.CallToolResult: [
        ("tools/call", {"content": [], "structuredContent": ROWS}),
        ("tools/call", {"content": [*map(link, LONG.splitlines())], "structuredContent": {"a": ROWS}}),
        ("tools/call", {"content": [], "toolResult": {"rows": ROWS}}),
        ("tools/call", {"content": [], **dict.fromkeys(LONG.splitlines(), 1)}),
    ],
    types.ReadResourceResult: [
        ("resources/read", {"contents": [{"uri": "file:///a", "text": LONG}]}),
        ("resources/read", {"contents": [{"uri": "file:///a", "mimeType": "text/csv", "blob": BASE64}]}),
        ("resources/read", {"contents": [{"uri": f"file:///{line}", "text": ""} for line in LONG.splitlines()]}),
    ],
    types.GetPromptResult: [("prompts/get", {"messages": [], "description": LONG})],
    types.CreateTaskResult: [
        ("tools/call", {"task": TASK | {"statusMessage": LONG}}),
        ("tools/call", {"task": TASK, "_meta": {IMMEDIATE: LONG}}),
        ("tools/call", {"task": TASK, "content": [text_block(LONG)]}),
    ],
    types.GetTaskResult: [
        ("tools/call", TASK | {"resultType": "task", "statusMessage": LONG}),
        ("tasks/get", TASK | {"statusMessage": LONG}),
        ("tasks/get", TASK | {"status": "completed", "result": {"content": [text_block(LONG)]}, "error": None}),
        ("tasks/get", TASK | {"status": "failed", "error": {"code": 1, "message": "no", "data": ROWS}}),
    ],
    types.CancelTaskResult: [("tasks/cancel", TASK | {"statusMessage": LONG})],
    types.GetTaskPayloadResult: [("tasks/result", {"content": [text_block(LONG)]})],
}
GREETING = {"capabilities": {"tools": {}}, "instructions": LONG}
SAMPLING = {"method": "sampling/createMessage", "params": {"systemPrompt": LONG}}
WHOLE_RESULTS = {
    types.InitializeResult: ("server/discover", GREETING),  # The parrot has its own answer to `initialize`.
    types.DiscoverResult: ("server/discover", GREETING),
    types.ListToolsResult: ("tools/list", {"tools": [{"name": "a", "description": LONG}]}),
    types.ListPromptsResult: ("prompts/list", {"prompts": [{"name": "a", "description": LONG}]}),
    types.ListResourcesResult: ("resources/list", {"resources": [*map(link, LONG.splitlines())]}),
    types.ListResourceTemplatesResult: ("resources/templates/list", {"resourceTemplates": [{"name": LONG}]}),
    types.ListTasksResult: ("tasks/list", {"tasks": [TASK] * 500}),
    types.CompleteResult: ("completion/complete", {"completion": {"values": [LONG]}}),
    types.InputRequiredResult: ("tools/call", {"inputRequests": {"a": SAMPLING}, "requestState": LONG}),
    types.EmptyResult: ("ping", {"_meta": {"a": LONG}}),
    types.SubscriptionsListenResult: ("subscriptions/listen", {"_meta": {"a": LONG}}),
}


def said(wire, method, **response):
    return wire.ask(method, name="it", uri="file:///a", taskId="t", cursor="2", say=response)


def assert_fitted(answer, tokens=2000):
    """It is short, says so, and has lost nothing. JSON's own escapes and punctuation come on top of the budget."""
    shown = json.dumps(answer, ensure_ascii=False)
    assert real_tokens(shown) <= tokens * 1.4, shown[:300]
    assert any(LAST.encode() in raw(reference) for reference in set(REFERENCE.findall(shown))), shown[:300]


def test_every_type_of_the_sdk_is_decided():
    assert {*FITTED_BLOCKS, *WHOLE_BLOCKS} == set(typing.get_args(types.ContentBlock))
    assert set(typing.get_args(types.EmbeddedResource.model_fields["resource"].annotation)) == {
        types.TextResourceContents,
        types.BlobResourceContents,
    }
    results = {each for each in vars(types).values() if isinstance(each, type) and issubclass(each, types.Result)}
    from_clients = typing.get_args(types.ClientResult)
    bases = {each for each in results if set(each.__subclasses__()) & results}
    assert results - bases - {*from_clients} <= {*FITTED_RESULTS, *WHOLE_RESULTS}
    assert {method for method, _ in methods.SERVER_REQUESTS} == {
        *("sampling/createMessage", "elicitation/create", "roots/list", "ping")
    }


@pytest.mark.slow
@pytest.mark.parametrize("method", ["tools/call", "prompts/get"])
def test_every_block_is_fitted_or_is_binary(method):
    media = list(WHOLE_BLOCKS.values())
    with parrot() as wire:
        for blocks in (blocks for cases in FITTED_BLOCKS.values() for blocks in cases):
            if method == "tools/call":
                answer = said(wire, method, result={"content": blocks + media})
                types.CallToolResult.model_validate(answer)
                shown = answer["content"]
            else:
                answer = said(wire, method, result=prompt(blocks + media))
                types.GetPromptResult.model_validate(answer)
                shown = [message["content"] for message in answer["messages"]]
            assert shown[-3:] == media
            if blocks[0] == text_block(""):  # Once they are joined, these fit.
                assert len(shown) == 4 and LAST in shown[0]["text"]
            else:
                assert_fitted(shown[:-3], 2000 if method == "tools/call" else 10_000)


@pytest.mark.slow
def test_every_result_for_a_model_is_fitted_and_keeps_its_type():
    with parrot() as wire:
        for kind, cases in FITTED_RESULTS.items():
            for method, result in cases:
                assert_fitted(answer := said(wire, method, result=result))
                kind.model_validate(answer)
                assert "isError" not in answer


def test_what_is_for_programs_or_people_passes_whole():
    short = [text_block("Found"), *(link(str(n)) for n in range(20)), embedded(text="a")]
    others = [
        ("tools/call", {"content": short, "toolResult": {"a": 1}, "_meta": {"a": LONG}}),
        ("prompts/get", prompt([text_block(LONG[:15_000])])),
        ("an/extension", {"a": LONG}),
    ]
    with parrot() as wire:
        for method, result in [*WHOLE_RESULTS.values(), *others]:
            assert said(wire, method, result=result) == result
        for uri in ("ui://a", "skill://a"):
            result = {"contents": [{"uri": uri, "text": LONG}]}
            assert wire.ask("resources/read", uri=uri, say={"result": result}) == result
        error = {"code": types.URL_ELICITATION_REQUIRED, "message": "Sign in", "data": {"elicitations": ROWS}}
        assert said(wire, "tools/call", error=error)["error"] == error


def test_every_part_of_an_error_is_fitted():
    errors = [{"message": "no", "data": ROWS}, {"message": LONG, "data": LONG}, {"message": "no", "trace": LONG}]
    with parrot() as wire:
        for method in ("tools/call", "resources/list"):
            for error in errors:
                assert_fitted(fitted := said(wire, method, error={"code": 5} | error)["error"])
                assert types.ErrorData.model_validate(fitted).code == 5
        assert said(wire, "tools/call", error={"code": 5, "message": LONG, "data": [1]})["error"]["data"] == [1]


def test_content_that_the_specification_does_not_know_is_fitted():
    with parrot() as wire:
        for content in (LONG, [7, text_block(LONG)], [{"type": "table", "data": LONG}], [text_block(ROWS)]):
            assert_fitted(echoed(wire, content=content))
        wire.send(id=77, method="tools/call", params={"say": {"id": "77", "result": {"content": [text_block(LONG)]}}})
        assert_fitted(wire.answer("77"))


def test_of_the_servers_own_messages_only_those_about_tasks_are_fitted():
    names = {method for method, _ in [*methods.SERVER_NOTIFICATIONS, *methods.SERVER_REQUESTS]}
    whole = [{"method": name, "params": {"message": LONG}} for name in sorted(names)]
    tasks = [
        {"method": "notifications/tasks/status", "params": TASK | {"statusMessage": LONG}},
        {"method": "notifications/tasks", "params": TASK | {"result": {"content": [text_block(LONG)]}}},
    ]
    Path("said").write_text(f"{json.dumps(whole + tasks)}\n")  # As a batch, too.
    with connected(proxied("cat", "said"), greets=False) as wire:
        heard = [json.loads(line) for line in wire.process.stdout]
    assert heard[:-2] == whole and len(heard) == len(whole) + 2
    for message in heard[-2:]:
        assert_fitted(message)


def test_a_batch_is_fitted_and_answered_as_one():
    def call(number, **params):
        return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {"name": "it"} | params}

    batch = [call("long", say={"result": {"content": [text_block(LONG)]}}), call(8), call(9, name="offcut_read")]
    with parrot() as wire:
        answers = json.loads(wire.exchange(json.dumps([*batch, {"jsonrpc": "2.0", "method": "a"}]).encode()))
    by_id = {answer["id"]: answer for answer in answers}
    assert len(answers) == 3 and "error" in by_id[8] and by_id[9]["result"]["isError"]
    assert_fitted(by_id["long"])


def test_a_batch_does_not_wait_for_a_cancelled_request():
    cancel = {"method": "notifications/cancelled", "params": {"requestId": 1}}
    with connected(
        proxied("sh", "-c", """head -3 >/dev/null; echo '{"id":2,"result":{}}'; cat"""), greets=False
    ) as wire:
        answers = wire.exchange(json.dumps([{"id": 1, "method": "ping"}, {"id": 2, "method": "ping"}, cancel]).encode())
    assert json.loads(answers) == [{"id": 2, "result": {}}]


def closed(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


def test_a_value_that_can_have_no_stand_in_comes_as_an_error_that_owns_up():
    cases = [
        (closed(all={"items": {"type": "integer"}}), {"all": list(range(9000))}),
        (closed(all={"minItems": 3000}), {"all": ROWS}),
        (closed(all={"maxLength": len(LONG), "minLength": len(LONG)}), {"all": LONG}),
        ({"$ref": "#/nowhere"}, {"all": ROWS}),
    ]
    with parrot() as wire:
        for schema, value in cases:
            answer = echoed(wire, schema, content=[], structuredContent=value)
            reason, excerpt = (block["text"] for block in answer.pop("content"))
            assert answer == {"isError": True} and "has succeeded" in reason and real_tokens(reason + excerpt) <= 2000
            assert json.loads(raw(REFERENCE.findall(excerpt)[-1])) == value


def test_a_wide_value_or_an_invalid_one_is_still_a_success():
    wide = {f"a{a}": {f"b{b}": {f"c{c}": LAST for c in range(12)} for b in range(12)} for a in range(12)}
    with parrot() as wire:
        answer = echoed(wire, schema := {"required": ["a2"]}, content=[], structuredContent=wide)
        invalid = echoed(wire, {"required": ["missing"]}, content=[], structuredContent=wide)
    jsonschema.validate(answer["structuredContent"], schema)
    assert_fitted(answer["structuredContent"])
    assert_fitted(invalid)
    assert "isError" not in answer and list(invalid) == ["content"]


def test_a_masked_link_in_an_excerpt_still_leads_to_its_resource():
    uri = f"https://a.test/?k={TOKEN}"
    with parrot(then="    print(line, file=open('asked', 'a'))") as wire:
        [block] = echoed(wire, content=[link("a", uri=uri), *map(link, LONG.splitlines())])["content"]
        shown = re.search(r'https://a[^"]+', block["text"])[0]
        wire.ask("resources/read", uri=shown)
    assert TOKEN not in shown and json.loads(Path("asked").read_text().split("\n")[-3])["params"] == {"uri": uri}
