"""Relaying messages between an MCP client and a server. Each passes as it came, but for these rules:

1. The list of tools gains `offcut_read`, whose calls are answered here.
2. A long tool result, resource, prompt, task or error is fitted, on a thread of its own so that others do not wait.
3. If fitting fails in any way, the original is passed on.
4. Secrets are masked in all that could reach the model, whether or not it was fitted, or could be parsed. So a
   result that the fitter has masked is masked again as a whole line, which covers its other fields too.
5. A call whose arguments hold a marker is refused, since the server would write that in the secret's place.
6. A batch is taken apart, and a client's batch is answered with one.
7. A call that is refused for its HTTP headers is sent once more, after the tools have been listed anew.
"""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Callable

from ..._base.threads import Outcome, in_background
from ...catalog._catalog import ModuleFault
from ...scopes._retained import Retained
from .._core.fitter import ResultFitter, ResultSource
from .._core.tools import ToolReply
from . import messages
from .answers import AnswerFitter
from .batches import BatchedAnswers
from .listing import ToolListing
from .messages import JsonObject, MessageId, id_of, member, parse, parse_batch, to_line

_GREETINGS = ("initialize", "server/discover")
_TASK_METHODS = ("tasks/get", "tasks/update", "tasks/cancel")
_FITTED_METHODS = ("tools/call", "resources/read", "prompts/get", "tasks/result", *_TASK_METHODS)
_TASK_NOTIFICATIONS = ("notifications/tasks", "notifications/tasks/status")
_ELICITATION = "elicitation/create"
_RENDERED_SCHEME = "ui:"
_URI = r'"uri(?:Template)?"\s*:\s*("(?:[^"\\\x00-\x1f]|\\["\\/]|\\u[0-9a-fA-F]{4})*")'


class MessageRelay:
    """`from_client` and `from_server` are each called by one thread, with one line at a time."""

    def __init__(
        self,
        fitter: ResultFitter,
        scope: Retained,
        to_client: Callable[[bytes], None],
        to_server: Callable[[bytes], None],
    ) -> None:
        """`to_client` and `to_server` must be safe to call from any thread."""
        self._fitter = fitter
        self._masked = fitter.masker()
        self._scope = scope
        self._batches = BatchedAnswers(to_client)
        self._to_client = self._batches.send
        self._to_server = to_server
        self._unanswered: dict[MessageId, JsonObject] = {}
        self._repeated: set[MessageId] = set()
        self._calls_by_task: dict[str, JsonObject] = {}
        self._hidden_uris: dict[str, str] = {}
        """Each URI that the client knows with a marker in it, and the true one. Of a template, only the beginning."""
        self._tools = ToolListing(to_server)
        self._workers: list[Outcome[None]] = []
        self._lock = threading.Lock()

    def from_client(self, line: bytes) -> None:
        if batch := parse_batch(line):
            self._batches.expect(batch)
        for each in list(map(to_line, batch)) or [line]:
            self._from_client(each)

    def from_server(self, line: bytes) -> None:
        for each in list(map(to_line, parse_batch(line))) or [line]:
            self._from_server(each)

    def finish(self, cause: str) -> None:
        """The server has gone. Answer what it has not, and wait for the results that are being fitted."""
        self._tools.give_up()
        for request in list(self._unanswered.values()):
            self._to_client(to_line(messages.connection_closed(request, cause)))
        for worker in self._workers:
            worker.done.wait()

    def _from_client(self, line: bytes) -> None:
        message = parse(line)
        method, params = message.get("method"), member(message, "params")
        if method == "tools/call" and params.get("name") == self._fitter.read_tool.name and "id" in message:
            self._start_worker(lambda: self._read(message))
            return
        if method == "tools/call" and "id" in message and (refusal := self._fitter.refusal(params.get("arguments"))):
            self._to_client(to_line(messages.tool_response(message, ToolReply(refusal, 1))))
            return
        if isinstance(uri := params.get("uri"), str) and (true_uri := self._true_uri(uri)):
            line = to_line(message | {"params": params | {"uri": true_uri}})
        if method and (request_id := id_of(message)) is not None:
            self._unanswered[request_id] = message
            self._repeated.discard(request_id)
        elif method == "notifications/cancelled":
            self._unanswered.pop(id_of(params, "requestId"), None)
            self._batches.give_up(id_of(params, "requestId"))
        self._to_server(line)

    def _from_server(self, line: bytes) -> None:
        message = parse(line)
        if self._tools.takes(message):
            return
        if message.get("method") == "notifications/tools/list_changed":
            self._tools.forget()
        if self._is_worth_repeating(message):
            self._repeated.add(id_of(message))
            self._start_worker(lambda: self._repeat(line, id_of(message)))
            return
        request = message if message.get("method") in _TASK_NOTIFICATIONS else self._take_request(message)
        if request is None:
            self._send(line, message)
        elif (request["method"] in (*_FITTED_METHODS, *_TASK_NOTIFICATIONS) or member(message, "error")) and (
            self._fitter.could_shorten(len(line)) or self._has_secrets(message)
        ):
            self._start_worker(lambda: self._pass_on_answer(line, message, request))
        else:
            self._pass_on_answer(line, message, request, is_short=True)

    def _take_request(self, message: JsonObject) -> JsonObject | None:
        """The request that this answers. Clients in JavaScript take an answer with the ID "1" for their request 1."""
        if "method" in message or (answered := id_of(message)) is None:
            return None
        if answered not in self._unanswered:
            answered = next((each for each in list(self._unanswered) if str(each) == str(answered)), None)
        return self._unanswered.pop(answered, None)

    def _is_worth_repeating(self, response: JsonObject) -> bool:
        if member(response, "error").get("code") != messages.HEADER_MISMATCH or id_of(response) in self._repeated:
            return False
        # In earlier versions the code is the server's own, and the tool may have run.
        request = self._unanswered.get(id_of(response), {})
        return request.get("method") == "tools/call" and bool(messages.stated_version(request))

    def _repeat(self, refusal: bytes, request_id: MessageId) -> None:
        """The transport learns from the new list which arguments it must repeat in headers."""
        request, tool = self._unanswered.get(request_id, {}), None
        try:
            tool = self._tools.look_up(request["params"]["name"], request)
        except Exception as error:
            ModuleFault.logged("", "a call that was refused for its headers was not repeated", error)
        if request_id not in self._unanswered:  # It was cancelled meanwhile.
            return
        if tool:
            self._to_server(to_line(request))
        else:
            self._from_server(refusal)

    def _true_uri(self, uri: str) -> str | None:
        known = self._hidden_uris.copy().items()
        return next((true + uri.removeprefix(shown) for shown, true in known if uri.startswith(shown)), None)

    def _has_secrets(self, response: JsonObject) -> bool:
        """Whether its structured content has one. The server may then have to be asked for the tool's schema."""
        result = member(response, "result") or member(response, "params")
        value = (member(result, "result") or result).get("structuredContent")
        return value is not None and self._masked(value) != value

    def _pass_on_answer(self, line: bytes, response: JsonObject, request: JsonObject, is_short: bool = False) -> None:
        """Send the response, changed if need be. A task's notification is its own `request`."""
        try:
            if (changed := self._changed(response, request, is_short)) != response:
                self._note_hidden_uris(line)  # An excerpt may show them.
                line = to_line(changed)
        except Exception as error:
            ModuleFault.logged("", f"the answer to {request['method']} was not shortened", error)
        self._send(line, response, member(request, "params").get("uri") if "result" in response else None)

    def _send(self, line: bytes, message: JsonObject, resource: object = None) -> None:
        """`resource` is the URI that the message answers a request for, if any."""
        is_for_a_model = message.get("method") != _ELICITATION and not str(resource).startswith(_RENDERED_SCHEME)
        is_to_be_masked = self._fitter.masks_secrets and is_for_a_model
        if is_to_be_masked and (masked := messages.without_secrets(line, self._masked)) != line:
            self._note_hidden_uris(line)
            line = masked
        self._to_client(line)

    def _note_hidden_uris(self, line: bytes) -> None:
        if self._fitter.masks_secrets:
            uris = (json.loads(uri).partition("{")[0] for uri in re.findall(_URI, line.decode(errors="replace")))
            self._hidden_uris |= {shown: uri for uri in uris if (shown := self._masked(uri)) != uri}

    def _changed(self, response: JsonObject, request: JsonObject, is_short: bool) -> JsonObject:
        """The response that the client gets. It equals this one if that passes as it is."""
        method, result = request["method"], member(response, "result")
        if method in _GREETINGS and result and "tools" not in result["capabilities"]:
            return response | {"result": result | {"capabilities": result["capabilities"] | {"tools": {}}}}
        if method == "tools/list" and member(response, "error").get("code") == messages.METHOD_NOT_FOUND:
            return self._with_our_tool(messages.no_tools(request), request)
        if method == "tools/list" and result:
            return self._with_our_tool(response, request)
        # From version 2026-07-28 on, the result is itself the task.
        task = result if result.get("resultType") == "task" else member(result, "task")
        if method == "tools/call" and isinstance(task.get("taskId"), str):
            self._calls_by_task[task["taskId"]] = request
        if is_short:
            return response
        if method in _TASK_NOTIFICATIONS:
            return response | {"params": self._fitted_task(response["params"], request)}
        if result and (method in _TASK_METHODS or task is result):
            return response | {"result": self._fitted_task(result, request)}
        return self._fitted(response, request)

    def _with_our_tool(self, response: JsonObject, request: JsonObject) -> JsonObject:
        self._tools.note(result := response["result"])
        ours = self._fitter.read_tool
        tools = [tool for tool in result["tools"] if tool["name"] != ours.name]  # It may be a proxy too.
        if member(request, "params").get("cursor") is None:  # On the first page, for clients that read no other.
            tools.append(messages.tool_definition(ours))
        return response | {"result": result | {"tools": tools}}

    def _fitted_task(self, task: JsonObject, request: JsonObject) -> JsonObject:
        source = self._source(request, failed=task.get("status") == "failed")
        return self._fitted(AnswerFitter(self._fitter, source).task(task), request)

    def _fitted(self, holder: JsonObject, request: JsonObject) -> JsonObject:
        """`holder` is a response or a task, either of which has a result or an error."""
        result, error = member(holder, "result"), member(holder, "error")
        failed = bool(error) or result.get("isError") is True
        answers = AnswerFitter(self._fitter, source := self._source(request, failed))

        def output_schema() -> JsonObject | None:
            """An error need not have structured content, whatever the schema says."""
            return None if failed else self._tools.output_schema(source.name, request)

        if error:
            holder = holder | {"error": answers.error(error)}
        if not result:
            return holder
        if request["method"] == "resources/read":
            return holder | {"result": answers.resource(result, request["params"]["uri"])}
        if request["method"] == "prompts/get":
            return holder | {"result": answers.prompt(result)}
        return holder | {"result": answers.tool_result(result, output_schema)}

    def _source(self, request: JsonObject, failed: bool) -> ResultSource:
        method, params = request["method"], member(request, "params")
        if method == "resources/read":
            name, arguments = "read_resource", {"uri": params.get("uri")}
        elif method == "prompts/get":
            name, arguments = "get_prompt", {"name": params.get("name")}
        else:
            call = member(self._calls_by_task.get(params["taskId"], {}), "params") if "taskId" in params else params
            name, arguments = call.get("name", method), member(call, "arguments")
        return ResultSource.of_call(name, arguments, self._scope, failed)

    def _read(self, request: JsonObject) -> None:
        reply = self._fitter.read(member(request["params"], "arguments"), self._scope)
        self._to_client(to_line(messages.tool_response(request, reply)))

    def _start_worker(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except Exception as error:
                ModuleFault.logged("", "a request was not answered", error)

        with self._lock:  # A new list each time, so that `finish` needs no lock.
            self._workers = [*(each for each in self._workers if not each.done.is_set()), in_background(run, "proxy")]
