"""JSON-RPC messages as they travel: one to a line.

The SDK's own stdio transports write each message anew and refuse half a surrogate pair, which servers in JavaScript do
send. So lines are passed on as they came, and the SDK's types make only the messages that are ours.
"""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import mcp_types as types
from pydantic import BaseModel

from ...delivery._analysis.json import dump_exact_json, load_exact_json
from .._core.tools import Tool, ToolReply

# FOLDED: JSON-RPC messages as they travel: one to a line.

JsonObject = dict[str, Any]
MessageId = str | int | Decimal | None


def parse(line: bytes) -> JsonObject:
    """Empty unless it is one JSON object. Its numbers stay as they were written."""
    try:
        message = load_exact_json(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}  # pyright: ignore[reportUnknownVariableType]


def to_line(message: JsonObject) -> bytes:
    return dump_exact_json(message, separators=(",", ":")).encode() + b"\n"


def compact(value: object) -> str:
    """As a client shows it to a model."""
    return dump_exact_json(value, ensure_ascii=False, separators=(",", ":"))


def id_of(message: JsonObject, key: str = "id") -> MessageId:
    found = message.get(key)
    return found if isinstance(found, str | int | Decimal) else None


def member(message: JsonObject, name: str) -> JsonObject:
    """Empty unless it is an object."""
    found = message.get(name)
    return found if isinstance(found, dict) else {}  # pyright: ignore[reportUnknownVariableType]


# FOLDED: The messages that the proxy writes itself, in the SDK's types.

METHOD_NOT_FOUND = types.METHOD_NOT_FOUND
_FIELDS_OF_LATER_VERSIONS = ("resultType", "ttlMs", "cacheScope")


def described(tool: Tool) -> JsonObject:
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


def list_tools(own_id: str, cursor: str | None, beside: JsonObject) -> JsonObject:
    """A request in the protocol version of the client's request `beside`, whose envelope it borrows."""
    envelope = {key: value for key, value in _meta(beside).items() if key.startswith("io.modelcontextprotocol/")}
    params: dict[str, Any] = {key: value for key, value in (("cursor", cursor), ("_meta", envelope)) if value}
    return _dumped(types.JSONRPCRequest(jsonrpc=types.JSONRPC_VERSION, id=own_id, method="tools/list", params=params))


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
