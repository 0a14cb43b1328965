"""Relaying messages between an MCP client and a server. Each passes as it came, but for these rules:

1. The list of tools gains `offcut_read`, whose calls are answered here.
2. A long tool result or resource is fitted, on a thread of its own so that other messages do not wait.
3. If fitting fails in any way, the original is passed on.
4. Secrets are masked in all that could reach the model, whether or not it was fitted, or could be parsed. So a
   result that the fitter has masked is masked again as a whole line, which covers its other fields too.
5. A call whose arguments hold a marker is refused, since the server would write that in the secret's place.
"""

from __future__ import annotations

import itertools
import json
import queue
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
from .messages import JsonObject, MessageId, id_of, member, parse, to_line

_GREETINGS = ("initialize", "server/discover")
_FITTED_METHODS = ("tools/call", "tasks/result", "tasks/get", "resources/read")
_TASK_NOTIFICATION = "notifications/tasks"
_ELICITATION = "elicitation/create"
_RENDERED_SCHEME = "ui:"
_URI = r'"uri(?:Template)?"\s*:\s*("(?:[^"\\\x00-\x1f]|\\["\\/]|\\u[0-9a-fA-F]{4})*")'
_LISTING_SECONDS = 10.0
_MOST_PAGES = 100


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
        self._to_client = to_client
        self._to_server = to_server
        self._unanswered: dict[MessageId, JsonObject] = {}
        self._calls_by_task: dict[str, JsonObject] = {}
        self._hidden_uris: dict[str, str] = {}
        """Each URI that the client knows with a marker in it, and the true one. Of a template, only the beginning."""
        self._output_schemas: dict[str, JsonObject | None] = {}
        self._own_ids = (f"offcut-{number}" for number in itertools.count())
        self._own_requests: dict[MessageId, queue.SimpleQueue[JsonObject]] = {}
        self._workers: list[Outcome[None]] = []
        self._lock = threading.Lock()

    def from_client(self, line: bytes) -> None:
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
        elif method == "notifications/cancelled":
            self._unanswered.pop(id_of(params, "requestId"), None)
        self._to_server(line)

    def from_server(self, line: bytes) -> None:
        message = parse(line)
        answered = None if "method" in message else id_of(message)
        if waiting := self._own_requests.pop(answered, None):
            waiting.put(message)
        elif message.get("method") == _TASK_NOTIFICATION and self._fitter.could_shorten(len(line)):
            self._start_worker(lambda: self._pass_on_answer(line, message, message))
        elif (request := self._unanswered.pop(answered, None)) is None:
            self._send(line, message)
        elif request["method"] in _FITTED_METHODS and (
            self._fitter.could_shorten(len(line)) or self._has_secrets(message)
        ):
            self._start_worker(lambda: self._pass_on_answer(line, message, request))
        else:
            self._pass_on_answer(line, message, request, is_short=True)

    def finish(self, cause: str) -> None:
        """The server has gone. Answer what it has not, and wait for the results that are being fitted."""
        for waiting in list(self._own_requests.values()):
            waiting.put({})
        for request in list(self._unanswered.values()):
            self._to_client(to_line(messages.connection_closed(request, cause)))
        for worker in self._workers:
            worker.done.wait()

    def _true_uri(self, uri: str) -> str | None:
        known = self._hidden_uris.copy().items()
        return next((true + uri.removeprefix(shown) for shown, true in known if uri.startswith(shown)), None)

    def _has_secrets(self, response: JsonObject) -> bool:
        """Whether its structured content has one. The server may then have to be asked for the tool's schema."""
        result = member(response, "result")
        value = (member(result, "result") or result).get("structuredContent")
        return value is not None and self._masked(value) != value

    def _pass_on_answer(self, line: bytes, response: JsonObject, request: JsonObject, is_short: bool = False) -> None:
        """Send the response, changed if need be. A task's notification is its own `request`."""
        try:
            if changed := self._changed(response, request, is_short):
                line = to_line(changed)
        except Exception as error:
            ModuleFault.logged("", f"the answer to {request['method']} was not shortened", error)
        self._send(line, response, member(request, "params").get("uri") if "result" in response else None)

    def _send(self, line: bytes, message: JsonObject, resource: object = None) -> None:
        """`resource` is the URI that the message answers a request for, if any."""
        is_for_a_model = message.get("method") != _ELICITATION and not str(resource).startswith(_RENDERED_SCHEME)
        is_to_be_masked = self._fitter.masks_secrets and is_for_a_model
        if is_to_be_masked and (masked := messages.without_secrets(line, self._masked)) != line:
            uris = (json.loads(uri).partition("{")[0] for uri in re.findall(_URI, line.decode(errors="replace")))
            self._hidden_uris |= {shown: uri for uri in uris if (shown := self._masked(uri)) != uri}
            line = masked
        self._to_client(line)

    def _changed(self, response: JsonObject, request: JsonObject, is_short: bool) -> JsonObject | None:
        """The response that the client gets in place of this one, or `None` if it passes as it is."""
        method, result = request["method"], member(response, "result")
        if method in _GREETINGS and result and "tools" not in result["capabilities"]:
            return response | {"result": result | {"capabilities": result["capabilities"] | {"tools": {}}}}
        if method == "tools/list":
            return self._with_our_tool(response, request)
        # From version 2026-07-28 on, the result is itself the task.
        task = result if result.get("resultType") == "task" else member(result, "task")
        if method == "tools/call" and task:
            self._calls_by_task[task["taskId"]] = request
            return None
        if is_short:
            return None
        if method in ("tasks/get", _TASK_NOTIFICATION):
            holder = "result" if method == "tasks/get" else "params"
            fitted = self._fitted(member(response, holder), request)  # A task has a result or an error too.
            return fitted and response | {holder: fitted}
        return self._fitted(response, request) if method in _FITTED_METHODS else None

    def _with_our_tool(self, response: JsonObject, request: JsonObject) -> JsonObject | None:
        if member(response, "error").get("code") == messages.METHOD_NOT_FOUND:
            response = messages.no_tools(request)
        if not (result := member(response, "result")):
            return None
        self._note_schemas(result)
        ours = self._fitter.read_tool
        tools = [tool for tool in result["tools"] if tool["name"] != ours.name]  # It may be a proxy too.
        if not member(request, "params").get("cursor"):  # On the first page, for clients that read no other.
            tools.append(messages.tool_definition(ours))
        return response | {"result": result | {"tools": tools}}

    def _fitted(self, response: JsonObject, request: JsonObject) -> JsonObject | None:
        params, result = member(request, "params"), member(response, "result")
        if request["method"] == "resources/read":
            name, arguments = "read_resource", {"uri": params["uri"]}
        else:
            call = member(self._calls_by_task.get(params["taskId"], {}), "params") if "taskId" in params else params
            name, arguments = call.get("name", "task"), member(call, "arguments")
        failed = "error" in response or result.get("isError") is True
        answers = AnswerFitter(self._fitter, ResultSource.of_call(name, arguments, self._scope, failed))

        def output_schema() -> JsonObject | None:
            """An error need not have structured content, whatever the schema says."""
            return None if failed else self._output_schema(name, request)

        if "error" in response:
            fitted = answers.error(response["error"])
            return fitted and response | {"error": fitted}
        if request["method"] == "resources/read":
            fitted = answers.resource(result)
        else:
            fitted = answers.tool_result(result, output_schema)
            fitted = answers.with_valid_markers(fitted or result, output_schema) or fitted
        return fitted and response | {"result": fitted}

    def _read(self, request: JsonObject) -> None:
        reply = self._fitter.read(member(request["params"], "arguments"), self._scope)
        self._to_client(to_line(messages.tool_response(request, reply)))

    def _output_schema(self, tool: str, request: JsonObject) -> JsonObject | None:
        """A client may call a tool before it lists them, and check the result afterwards. Then we ask first."""
        cursor = None
        for _ in range(_MOST_PAGES):
            if tool in self._output_schemas:
                break
            result = self._list_tools(cursor, request)
            self._note_schemas(result)
            if not (cursor := result.get("nextCursor")):
                break
        return self._output_schemas.get(tool)

    def _list_tools(self, cursor: str | None, client_request: JsonObject) -> JsonObject:
        with self._lock:
            own_id = next(self._own_ids)
        waiting = self._own_requests[own_id] = queue.SimpleQueue[JsonObject]()
        self._to_server(to_line(messages.list_tools(own_id, cursor, client_request)))
        return waiting.get(timeout=_LISTING_SECONDS)["result"]

    def _note_schemas(self, listed: JsonObject) -> None:
        self._output_schemas |= {tool["name"]: tool.get("outputSchema") for tool in listed["tools"]}

    def _start_worker(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except Exception as error:
                ModuleFault.logged("", "a request was not answered", error)

        with self._lock:  # A new list each time, so that `finish` needs no lock.
            self._workers = [*(each for each in self._workers if not each.done.is_set()), in_background(run, "proxy")]
