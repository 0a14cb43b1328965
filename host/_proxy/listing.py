"""Knowing a server's tools, even if the client has not listed them on this connection."""

from __future__ import annotations

import queue
import secrets
from collections.abc import Callable

from ..._base.errors import OffcutError
from . import messages
from .messages import JsonObject, MessageId, id_of, member, to_line

_PAGE_SECONDS = 10.0
_MOST_PAGES = 100


class ToolListing:
    """The tools that the client has listed, and our own requests for the others. Safe on any thread."""

    def __init__(self, to_server: Callable[[bytes], None]) -> None:
        self._to_server = to_server
        self._tools: dict[str, JsonObject] = {}
        self._waiting: dict[MessageId, queue.SimpleQueue[JsonObject]] = {}

    def note(self, page: JsonObject) -> None:
        """Learn from the result of a `tools/list`."""
        self._tools.update({tool["name"]: tool for tool in page["tools"]})

    def forget(self) -> None:
        """The tools have changed."""
        self._tools.clear()

    def output_schema(self, name: str, client_request: JsonObject) -> JsonObject | None:
        """Blocks and raises as `look_up` does, unless the tool is known."""
        return (self._tools.get(name) or self.look_up(name, client_request) or {}).get("outputSchema")

    def look_up(self, name: str, client_request: JsonObject) -> JsonObject | None:
        """Ask for the tool's present definition, on a thread other than the server's. Raises if the server fails."""
        cursors: list[str | None] = [None]
        for _ in range(_MOST_PAGES):
            self.note(page := self._page(cursors[-1], client_request))
            if tool := next((tool for tool in page["tools"] if tool["name"] == name), None):
                return tool
            if page.get("nextCursor") in cursors:  # There is none, or it leads in a circle. An empty one is a cursor.
                break
            cursors.append(page["nextCursor"])
        return None

    def takes(self, message: JsonObject) -> bool:
        """Whether this message of the server's answers a request of ours, and so is not for the client."""
        waiting = None if "method" in message else self._waiting.pop(id_of(message), None)
        if waiting:
            waiting.put(message)
        return waiting is not None

    def give_up(self) -> None:
        """The server has gone."""
        for waiting in list(self._waiting.values()):
            waiting.put({})

    def _page(self, cursor: str | None, client_request: JsonObject) -> JsonObject:
        own_id = f"offcut-{secrets.token_hex(8)}"  # The client may be a proxy too.
        waiting = self._waiting[own_id] = queue.SimpleQueue[JsonObject]()
        self._to_server(to_line(messages.list_tools(own_id, cursor, client_request)))
        response = waiting.get(timeout=_PAGE_SECONDS)
        if member(response, "error").get("code") == messages.METHOD_NOT_FOUND:
            return {"tools": []}
        if "tools" not in member(response, "result"):
            raise OffcutError("the server has not listed its tools")
        return response["result"]
