"""Between a client and a server: every message passes as it came, but for these.

1. The list of tools gains `offcut_read`, whose calls are answered here.
2. A long tool result or resource is fitted, on a thread of its own so that other messages do not wait.
3. If fitting fails in any way, the original is passed on.
4. Secrets are masked in all that could reach the model, whether or not it was fitted, or could be parsed.
5. A call whose arguments hold a marker is refused, since the server would write that in the secret's place.
"""

from __future__ import annotations

import itertools
import json
import queue
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ...catalog._catalog import ModuleFault
from ...scopes._retained import Retained
from .._core.fitter import ResultFitter, ResultSource
from .._core.tools import ToolReply
from .answers import AnswerFitter
from .messages import (
    METHOD_NOT_FOUND,
    JsonObject,
    MessageId,
    connection_closed,
    described,
    id_of,
    list_tools,
    member,
    no_tools,
    parse,
    to_line,
    tool_response,
)

# FOLDED: Masking a server's message. No I/O. The rules:
#
# 1. Every string is masked, keys too, unless a client must have it as it is. So is a line that is no JSON.
# 2. The line is read token by token and never parsed. So no depth is too great, and all else stays byte for byte.

_TOKEN = r'"(?:[^"\\]++|\\.)*+"(\s*:)?|[\[\]{}]'
_FREE_FORM = {"structuredContent", "toolResult", "input", "data", "_meta"}
"""Below these, names are the server's own, and mean nothing to the protocol."""
_FOR_PROGRAMS = {
    *("jsonrpc", "id", "method", "protocolVersion", "resultType", "type", "role", "status", "mimeType"),
    *("nextCursor", "taskId", "requestState", "progressToken", "blob"),
}
"""The client goes by these, sends them back, or decodes them."""
_DEFINITIONS = {"tools", "prompts"}
_WORDS_OF_A_DEFINITION = {"description", "title", "default", "examples"}
"""All else there is a name or a schema, by which calls are made and checked."""
_DEPTH_OF_THE_PROTOCOL = 100
_REQUESTS = "inputRequests"
"""Its keys are the server's own too, but its values are messages."""


def without_secrets(line: bytes, masked: Callable[[Any], Any]) -> bytes:
    """`masked` masks a text or any JSON value."""
    text = line.decode(errors="surrogateescape")
    if not text.lstrip().startswith(("{", "[")):
        return masked(text).encode(errors="surrogateescape")
    parts: list[str] = []
    position = 0
    for start, end, key, value in _strings_for_a_model(text):
        if (shown := _beside_its_key(value, key, masked)) != value:
            parts += [text[position:start], json.dumps(shown)]
            position = end
    return "".join([*parts, text[position:]]).encode(errors="surrogateescape") if parts else line


def _beside_its_key(value: str, key: str, masked: Callable[[Any], Any]) -> str:
    """A value may be a secret only because of its key."""
    shown = masked({key: value}) if key else masked(value)
    return shown if isinstance(shown, str) else next(iter(shown.values()))


def _strings_for_a_model(text: str) -> Iterator[tuple[int, int, str, str]]:
    """The start, the end, the key and the value of each. A key has no key itself."""
    path = [""]  # For each open object, its latest key. A list repeats that of its holder.
    for token in re.finditer(_TOKEN, text, re.DOTALL):
        if token[0] in "[{":
            path.append(path[-1] if token[0] == "[" else "")
        elif token[0] in "]}":
            del path[max(1, len(path) - 1) :]
        else:
            start, end = token.start(), token.start(1) if token[1] else token.end()
            value = _decoded(text[start:end])
            if token[1]:
                path[-1] = value
            if token[1] and _region(path) in _FREE_FORM:
                yield start, end, "", value
            elif not token[1] and not _is_for_a_program(path):
                yield start, end, path[-1], value


def _region(path: list[str]) -> str:
    """The outermost name on this path that changes what those below it mean."""
    if len(path) > _DEPTH_OF_THE_PROTOCOL:
        return "data"
    names = (name for holder, name in itertools.pairwise(path[:-1]) if holder != _REQUESTS)
    return next((name for name in names if name in _FREE_FORM or name in _DEFINITIONS), "")


def _is_for_a_program(path: list[str]) -> bool:
    """For the value at this path."""
    if region := _region(path):
        return region in _DEFINITIONS and _WORDS_OF_A_DEFINITION.isdisjoint(path)
    if path[-1] == "data":  # An image's or a sound's, unlike that of a log message or an error.
        return path[-2] == "content"
    is_for_a_browser = _REQUESTS in path and path[-2:] == ["params", "url"]  # That of an elicitation.
    return is_for_a_browser or path[-1] in _FOR_PROGRAMS


def _decoded(token: str) -> str:
    try:
        return json.loads(token, strict=False)
    except ValueError:
        return token[1:-1]


# FOLDED: Between a client and a server: every message passes as it came, but for these.

_GREETINGS = ("initialize", "server/discover")
_FITTED = ("tools/call", "tasks/result", "tasks/get", "resources/read")
_NEWS_OF_A_TASK = "notifications/tasks"
_FOR_A_PERSON = "elicitation/create"
_RENDERED = "ui:"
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
        self._workers: set[threading.Thread] = set()
        self._lock = threading.Lock()

    def from_client(self, line: bytes) -> None:
        message = parse(line)
        method, params = message.get("method"), member(message, "params")
        if method == "tools/call" and params.get("name") == self._fitter.read_tool.name and "id" in message:
            self._in_background(lambda: self._read(message))
            return
        if method == "tools/call" and "id" in message and (refusal := self._fitter.refusal(params.get("arguments"))):
            self._to_client(to_line(tool_response(message, ToolReply(refusal, 1))))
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
        elif message.get("method") == _NEWS_OF_A_TASK and self._fitter.could_shorten(len(line)):
            self._in_background(lambda: self._pass_on(line, message, message))
        elif (request := self._unanswered.pop(answered, None)) is None:
            self._send(line, message)
        elif request["method"] in _FITTED and (self._fitter.could_shorten(len(line)) or self._has_secrets(message)):
            self._in_background(lambda: self._pass_on(line, message, request))
        else:
            self._pass_on(line, message, request, is_short=True)

    def finish(self, cause: str) -> None:
        """The server has gone. Answer what it has not, and wait for the results that are being fitted."""
        for waiting in list(self._own_requests.values()):
            waiting.put({})
        for request in list(self._unanswered.values()):
            self._to_client(to_line(connection_closed(request, cause)))
        with self._lock:
            workers = list(self._workers)
        for worker in workers:
            worker.join()

    def _true_uri(self, uri: str) -> str | None:
        known = self._hidden_uris.copy().items()
        return next((true + uri.removeprefix(shown) for shown, true in known if uri.startswith(shown)), None)

    def _has_secrets(self, response: JsonObject) -> bool:
        """In its structured content, whose schema may then have to be asked for."""
        result = member(response, "result")
        value = (member(result, "result") or result).get("structuredContent")
        return value is not None and self._masked(value) != value

    def _pass_on(self, line: bytes, response: JsonObject, request: JsonObject, is_short: bool = False) -> None:
        """A notification is its own `request`."""
        try:
            if changed := self._changed(response, request, is_short):
                line = to_line(changed)
        except Exception as error:
            ModuleFault.logged("", f"the answer to {request['method']} was not shortened", error)
        self._send(line, response, member(request, "params").get("uri") if "result" in response else None)

    def _send(self, line: bytes, message: JsonObject, resource: object = None) -> None:
        """`resource` is the URI that the message answers a request for, if any."""
        is_for_a_model = message.get("method") != _FOR_A_PERSON and not str(resource).startswith(_RENDERED)
        if self._fitter.masks_secrets and is_for_a_model and (masked := without_secrets(line, self._masked)) != line:
            uris = (json.loads(uri).partition("{")[0] for uri in re.findall(_URI, line.decode(errors="replace")))
            self._hidden_uris |= {shown: uri for uri in uris if (shown := self._masked(uri)) != uri}
            line = masked
        self._to_client(line)

    def _changed(self, response: JsonObject, request: JsonObject, is_short: bool) -> JsonObject | None:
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
        if method in ("tasks/get", _NEWS_OF_A_TASK):
            holder = "result" if method == "tasks/get" else "params"
            fitted = self._fitted(member(response, holder), request)  # A task has a result or an error too.
            return fitted and response | {holder: fitted}
        return self._fitted(response, request) if method in _FITTED else None

    def _with_our_tool(self, response: JsonObject, request: JsonObject) -> JsonObject | None:
        if member(response, "error").get("code") == METHOD_NOT_FOUND:
            response = no_tools(request)
        if not (result := member(response, "result")):
            return None
        self._note_schemas(result)
        ours = self._fitter.read_tool
        tools = [tool for tool in result["tools"] if tool["name"] != ours.name]  # It may be a proxy too.
        if not member(request, "params").get("cursor"):  # On the first page, for clients that read no other.
            tools.append(described(ours))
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
        self._to_client(to_line(tool_response(request, reply)))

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
        self._to_server(to_line(list_tools(own_id, cursor, beside)))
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
