"""An MCP server on stdio. Its tool `give` answers with the result in a file, and its resource is the file `page`."""

import json
import sys
from pathlib import Path

TOOL = {"name": "give", "inputSchema": {"type": "object", "properties": {"file": {"type": "string"}}}}


def answer(method, params):
    if method == "initialize":
        server = {"name": "echo", "version": "1"}
        offers = {"tools": {}, "resources": {}}
        return {"protocolVersion": params["protocolVersion"], "capabilities": offers, "serverInfo": server}
    if method == "resources/list":
        return {"resources": [{"uri": "echo://page", "name": "page"}]}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "text": Path("page").read_text()}]}
    if method == "tools/list":
        return {"tools": [TOOL]}
    return json.loads(Path(params["arguments"]["file"]).read_text()) if method == "tools/call" else None


def response_to(request):
    result = answer(request["method"], request.get("params"))
    member = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **member})


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(response_to(request), flush=True)
