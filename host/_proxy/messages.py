"""JSON-RPC messages, one to a line: parsing them, making the proxy's own, and masking a server's. No I/O.

The SDK's own stdio transports write each message anew and refuse half a surrogate pair, which servers in JavaScript do
send. So lines are passed on as they came, and the SDK's types make only the messages that are ours.
"""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import mcp_types as types
from pydantic import BaseModel

from ...delivery._analysis.json import dump_exact_json, load_exact_json
from .._core.tools import Tool, ToolReply

JsonObject = dict[str, Any]
MessageId = str | int | Decimal | None

METHOD_NOT_FOUND, HEADER_MISMATCH = types.METHOD_NOT_FOUND, types.HEADER_MISMATCH
_FIELDS_OF_LATER_VERSIONS = ("resultType", "ttlMs", "cacheScope")

_TOKEN = r'"(?:[^"\\]++|\\.)*+"(\s*:)?|[\[\]{}]'
_FREE_FORM = {"structuredContent", "toolResult", "input", "data", "_meta"}
"""Below these, names are the server's own, and mean nothing to the protocol."""
_FOR_PROGRAMS = {
    *("jsonrpc", "id", "method", "protocolVersion", "resultType", "type", "role", "status", "mimeType"),
    *("nextCursor", "taskId", "requestState", "progressToken", "blob"),
}
"""The client goes by these, sends them back, or decodes them."""
_DEFINITIONS = {"tools", "prompts"}
_PROSE_FIELDS = {"description", "title", "default", "examples"}
"""The rest of a definition is names and schemas, by which calls are made and checked."""
_DEEPEST_PROTOCOL_FIELD = 100
_INPUT_REQUESTS = "inputRequests"
"""Its keys are the server's own too, but its values are messages."""


def parse(line: bytes) -> JsonObject:
    """The message, with its numbers as they were written. Empty unless the line is one JSON object."""
    try:
        message = load_exact_json(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}  # pyright: ignore[reportUnknownVariableType]


def parse_batch(line: bytes) -> list[JsonObject]:
    """The same for the messages of a JSON-RPC batch. Empty unless the line is a list of JSON objects."""
    try:
        batch = load_exact_json(line.decode(errors="replace")) if re.match(rb"\s*\[", line) else list[Any]()
    except (ValueError, RecursionError):
        return []
    return batch if all(isinstance(each, dict) for each in batch) else []


def to_line(message: JsonObject) -> bytes:
    return dump_exact_json(message, separators=(",", ":")).encode() + b"\n"


def compact(value: object) -> str:
    """JSON as a client shows it to a model."""
    return dump_exact_json(value, ensure_ascii=False, separators=(",", ":"))


def id_of(message: JsonObject, key: str = "id") -> MessageId:
    found = message.get(key)
    return found if isinstance(found, str | int | Decimal) else None


def member(message: JsonObject, name: str) -> JsonObject:
    """That member if it is an object, else an empty one."""
    found = message.get(name)
    return found if isinstance(found, dict) else {}  # pyright: ignore[reportUnknownVariableType]


def without(holder: JsonObject, *names: str) -> JsonObject:
    """A copy that lacks those members."""
    left_out = set(names)
    return {name: value for name, value in holder.items() if name not in left_out}


def tool_definition(tool: Tool) -> JsonObject:
    annotations = types.ToolAnnotations(read_only_hint=tool.read_only, open_world_hint=False)
    return _dumped(
        types.Tool(
            name=tool.name, description=tool.description, input_schema=tool.input_schema, annotations=annotations
        )
    )


def no_tools(request: JsonObject) -> JsonObject:
    """The answer to `tools/list`, for a server that does not know it."""
    return _response(request, types.ListToolsResult(tools=[]))


def tool_response(request: JsonObject, reply: ToolReply) -> JsonObject:
    content: list[types.ContentBlock] = [types.TextContent(text=reply.text)]
    return _response(request, types.CallToolResult(content=content, is_error=reply.exit_code != 0))


def connection_closed(request: JsonObject, cause: str) -> JsonObject:
    error = types.ErrorData(code=types.CONNECTION_CLOSED, message=cause)
    return {"jsonrpc": types.JSONRPC_VERSION, "id": request["id"], "error": _dumped(error)}


def list_tools(own_id: str, cursor: str | None, client_request: JsonObject) -> JsonObject:
    """A request in the protocol version of `client_request`, whose envelope it borrows."""
    meta = _meta(client_request)
    envelope = {key: value for key, value in meta.items() if key.startswith("io.modelcontextprotocol/")}
    params: JsonObject = {"_meta": envelope} if envelope else {}
    if cursor is not None:
        params["cursor"] = cursor
    return {"jsonrpc": types.JSONRPC_VERSION, "id": own_id, "method": "tools/list", "params": params}


def stated_version(request: JsonObject) -> str | None:
    """From version 2026-07-28 on, there is no handshake, and each request states its version."""
    return _meta(request).get(types.PROTOCOL_VERSION_META_KEY)


def _meta(request: JsonObject) -> JsonObject:
    return member(member(request, "params"), "_meta")


def _response(request: JsonObject, result: BaseModel) -> JsonObject:
    unknown = () if stated_version(request) else _FIELDS_OF_LATER_VERSIONS
    fields = {key: value for key, value in _dumped(result).items() if key not in unknown}
    return {"jsonrpc": types.JSONRPC_VERSION, "id": request["id"], "result": fields}


def _dumped(model: BaseModel) -> JsonObject:
    return model.model_dump(by_alias=True, mode="json", exclude_none=True)


def without_secrets(line: bytes, masked: Callable[[Any], Any]) -> bytes:
    """A server's line with its secrets masked by `masked`, which takes a text or any JSON value. The rules:

    1. Every string is masked, keys too, unless a client must have it as it is. So is a line that is no JSON.
    2. The line is read token by token and never parsed. So no depth is too great, and all else stays byte for byte.
    """
    text = line.decode(errors="surrogateescape")
    if not text.lstrip().startswith(("{", "[")):
        return masked(text).encode(errors="surrogateescape")
    parts: list[str] = []
    position = 0
    for start, end, key, value in _strings_for_a_model(text):
        if (shown := _masked_with_key(value, key, masked)) != value:
            parts += [text[position:start], json.dumps(shown)]
            position = end
    return "".join([*parts, text[position:]]).encode(errors="surrogateescape") if parts else line


def _masked_with_key(value: str, key: str, masked: Callable[[Any], Any]) -> str:
    """A value may be a secret only because of its key."""
    shown = masked({key: value}) if key else masked(value)
    return shown if isinstance(shown, str) else next(iter(shown.values()))


def _strings_for_a_model(text: str) -> Iterator[tuple[int, int, str, str]]:
    """The start, end, key and value of each string that a model may read. A key has no key itself."""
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
    if len(path) > _DEEPEST_PROTOCOL_FIELD:
        return "data"
    names = (name for holder, name in itertools.pairwise(path[:-1]) if holder != _INPUT_REQUESTS)
    return next((name for name in names if name in _FREE_FORM or name in _DEFINITIONS), "")


def _is_for_a_program(path: list[str]) -> bool:
    """Whether a client must have the value at this path as it is."""
    if region := _region(path):
        return region in _DEFINITIONS and _PROSE_FIELDS.isdisjoint(path)
    if path[-1] == "data":  # An image's or a sound's, unlike that of a log message or an error.
        return path[-2] == "content"
    is_for_a_browser = _INPUT_REQUESTS in path and path[-2:] == ["params", "url"]  # That of an elicitation.
    return is_for_a_browser or path[-1] in _FOR_PROGRAMS


def _decoded(token: str) -> str:
    try:
        return json.loads(token, strict=False)
    except ValueError:
        return token[1:-1]
