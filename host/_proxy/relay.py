"""Between a client and a server: every message passes as it came, but for these.

1. The list of tools gains `offcut_read`, whose calls are answered here.
2. A long tool result or resource is fitted, on a thread of its own so that other messages do not wait.
3. If fitting fails in any way, the original is passed on.
4. If the settings ask for it, secrets are masked in what is meant for the model, whether or not that was fitted.
"""

from __future__ import annotations

import itertools
import queue
import threading
from collections.abc import Callable

from ...catalog import ModuleFault
from ...scopes import Retained
from .._core.results import ResultFitter
from .._core.sources import ResultSource
from . import own_messages
from .answers import AnswerFitter
from .masking import without_secrets
from .messages import JsonObject, MessageId, id_of, member, parse, to_line

_GREETINGS = ("initialize", "server/discover")
_FITTED = ("tools/call", "tasks/result", "resources/read")
_FOR_THE_MODEL = (*_FITTED, "prompts/get")
_WITH_OUTPUT = ("notifications/progress", "notifications/message", "sampling/createMessage")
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
        self._scope = scope
        self._to_client = to_client
        self._to_server = to_server
        self._unanswered: dict[MessageId, JsonObject] = {}
        self._calls_by_task: dict[str, JsonObject] = {}
        self._output_schemas: dict[str, JsonObject | None] = {}
        self._own_ids = (f"offcut-{number}" for number in itertools.count())
        self._own_requests: dict[MessageId, queue.SimpleQueue[JsonObject]] = {}
        self._workers: set[threading.Thread] = set()
        self._lock = threading.Lock()

    def from_client(self, line: bytes) -> None:
        message = parse(line)
        method, params = message.get("method"), member(message, "params")
        if method == "tools/call" and params.get("name") == self._fitter.read_tool.name and "id" in message:
            self._in_background(lambda: self._read(message))
            return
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
        elif self._fitter.masks_secrets and message.get("method") in _WITH_OUTPUT:
            self._to_client(self._masked(line, message))
        elif (request := self._unanswered.pop(answered, None)) is None:
            self._to_client(line)
        elif request["method"] in _FITTED and self._fitter.could_shorten(len(line)):
            self._in_background(lambda: self._pass_on(line, message, request))
        else:
            self._pass_on(line, message, request, is_short=True)

    def finish(self, cause: str) -> None:
        """The server has gone. Answer what it has not, and wait for the results that are being fitted."""
        for waiting in list(self._own_requests.values()):
            waiting.put({})
        for request in list(self._unanswered.values()):
            self._to_client(to_line(own_messages.connection_closed(request, cause)))
        with self._lock:
            workers = list(self._workers)
        for worker in workers:
            worker.join()

    def _pass_on(self, line: bytes, response: JsonObject, request: JsonObject, is_short: bool = False) -> None:
        try:
            if changed := self._changed(response, request, is_short):
                line, response = to_line(changed), changed
        except Exception as error:
            ModuleFault.logged("", f"the answer to {request['method']} was passed on as it came", error)
        if self._fitter.masks_secrets and (request["method"] in _FOR_THE_MODEL or "error" in response):
            line = self._masked(line, response)
        self._to_client(line)

    def _masked(self, line: bytes, message: JsonObject) -> bytes:
        masked = without_secrets(message, self._fitter.masked)
        return line if masked == message else to_line(masked)

    def _changed(self, response: JsonObject, request: JsonObject, is_short: bool) -> JsonObject | None:
        method, result = request["method"], member(response, "result")
        if method in _GREETINGS and result and "tools" not in result["capabilities"]:
            return response | {"result": result | {"capabilities": result["capabilities"] | {"tools": {}}}}
        if method == "tools/list":
            return self._with_our_tool(response, request)
        if method == "tools/call" and "task" in result:
            self._calls_by_task[result["task"]["taskId"]] = request
            return None
        return self._fitted(response, request) if method in _FITTED and not is_short else None

    def _with_our_tool(self, response: JsonObject, request: JsonObject) -> JsonObject | None:
        if member(response, "error").get("code") == own_messages.METHOD_NOT_FOUND:
            response = own_messages.no_tools(request)
        if not (result := member(response, "result")):
            return None
        self._note_schemas(result)
        ours = self._fitter.read_tool
        tools = [tool for tool in result["tools"] if tool["name"] != ours.name]  # It may be a proxy too.
        if not member(request, "params").get("cursor"):  # On the first page, for clients that read no other.
            tools.append(own_messages.described(ours))
        return response | {"result": result | {"tools": tools}}

    def _fitted(self, response: JsonObject, request: JsonObject) -> JsonObject | None:
        params, result = member(request, "params"), member(response, "result")
        if request["method"] == "resources/read":
            name, arguments = "read_resource", {"uri": params["uri"]}
        else:
            call = member(self._calls_by_task[params["taskId"]], "params") if "taskId" in params else params
            name, arguments = call["name"], member(call, "arguments")
        failed = "error" in response or result.get("isError") is True
        answers = AnswerFitter(self._fitter, ResultSource.of_call(name, arguments, self._scope, failed))
        if "error" in response:
            fitted = answers.error(response["error"])
            return fitted and response | {"error": fitted}
        if request["method"] == "resources/read":
            fitted = answers.resource(result)
        else:
            # An error need not have structured content, whatever the schema says.
            fitted = answers.tool_result(result, lambda: None if failed else self._output_schema(name, request))
        return fitted and response | {"result": fitted}

    def _read(self, request: JsonObject) -> None:
        reply = self._fitter.read(member(request["params"], "arguments"), self._scope)
        self._to_client(to_line(own_messages.tool_response(request, reply)))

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

    def _list_tools(self, cursor: str | None, beside: JsonObject) -> JsonObject:
        with self._lock:
            own_id = next(self._own_ids)
        waiting = self._own_requests[own_id] = queue.SimpleQueue[JsonObject]()
        self._to_server(to_line(own_messages.list_tools(own_id, cursor, beside)))
        return waiting.get(timeout=_LISTING_SECONDS)["result"]

    def _note_schemas(self, listed: JsonObject) -> None:
        self._output_schemas |= {tool["name"]: tool.get("outputSchema") for tool in listed["tools"]}

    def _in_background(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            finally:
                self._workers.discard(threading.current_thread())

        worker = threading.Thread(target=run, name="offcut-proxy", daemon=True)
        with self._lock:
            self._workers.add(worker)
            worker.start()
