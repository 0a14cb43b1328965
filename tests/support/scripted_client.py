"""Runs a real agent client against a model that follows a script. Start it in a network namespace of its own.

    python scripted_client.py DIALECT STEPS_JSON PORT ARGV...

A step is {"shell": TEXT}, {"script": JAVASCRIPT} or {"patch": TEXT} (Codex), {"read": FIELDS} (our MCP tool) or
{"tool": NAME, "input": FIELDS}. In a step, @REF@ is the latest reference, @READ@ the latest printed `offcut read`
command, and @MARKER@ the latest marker. A sub-agent whose instructions say RUN `TEXT` runs that, and reports what it
has got. Prints the last request and each tool result. At /mcp it is the echo server, for whoever has the token `dummy`.
"""

import json
import re
import runpy
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

echo_response_to = runpy.run_path(Path(__file__).with_name("echo_server.py"))["response_to"]


def strings(value):
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key != "type"]
    return "\n".join(map(strings, value)) if isinstance(value, list) else str(value)


class Claude:
    shell = "Bash"

    def is_turn(self, path, request):
        return any(tool["name"] == self.shell for tool in request.get("tools", []))

    def results(self, request):
        blocks = [
            b for message in request["messages"] if isinstance(message["content"], list) for b in message["content"]
        ]
        return [strings(block["content"]) for block in blocks if block["type"] == "tool_result"]

    def events(self, number, step):
        block = {"type": "tool_use", "id": f"call{number}", "name": step.get("tool", self.shell), "input": {}}
        fields = step.get("input") or {"command": step.get("shell"), "description": "A step"}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(fields)}
        if not step:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "finished"}
        usage = {"input_tokens": 1, "output_tokens": 1}
        opening = {
            "id": f"m{number}",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": [],
            "usage": usage,
        }
        yield {"type": "message_start", "message": opening}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if step else "end_turn"}, "usage": usage}
        yield {"type": "message_stop"}


class Opencode(Claude):
    shell = "bash"


class Codex:
    def is_turn(self, path, request):
        return path.endswith("/responses")

    def results(self, request):
        return [strings(item["output"]) for item in request["input"] if item.get("type", "").endswith("call_output")]

    def events(self, number, step):
        item = {"type": "function_call", "call_id": f"call{number}"}
        if "shell" in step:
            item |= {"name": "exec_command", "arguments": json.dumps({"cmd": step["shell"], "yield_time_ms": 30000})}
        elif "read" in step:
            item |= {"namespace": "mcp__offcut", "name": "read", "arguments": json.dumps(step["read"])}
        elif "tool" in step:
            namespace, name = step["tool"].rsplit("__", 1)
            item |= {"namespace": namespace, "name": name, "arguments": json.dumps(step["input"])}
        elif "script" in step:
            item |= {"type": "custom_tool_call", "name": "exec", "input": step["script"]}
        elif "patch" in step:
            item |= {"type": "custom_tool_call", "name": "apply_patch", "input": step["patch"]}
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "finished"}]}
        yield {"type": "response.created", "response": {"id": f"r{number}"}}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": f"r{number}"}}


class Gemini:
    def is_turn(self, path, request):
        return "streamGenerateContent" in path

    def results(self, request):
        parts = [part for content in request["contents"] for part in content["parts"]]
        return [strings(part["functionResponse"]["response"]) for part in parts if "functionResponse" in part]

    def events(self, number, step):
        part = {"text": "finished"}
        if "shell" in step:
            part = {"functionCall": {"name": "run_shell_command", "args": {"command": step["shell"]}}}
        elif "read" in step:
            part = {"functionCall": {"name": "mcp_offcut_read", "args": step["read"]}}
        elif "tool" in step:
            part = {"functionCall": {"name": step["tool"], "args": step["input"]}}
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


def fill_in(step, results):
    text, seen = json.dumps(step), "\n".join(results)
    patterns = {"@REF@": r"oc_[a-z0-9]{8}", "@READ@": r"\S*offcut read oc_[\w .-]+", "@MARKER@": r"\[masked:[\w:-]+\]"}
    for mark, pattern in patterns.items():
        text = text.replace(mark, "".join(re.findall(pattern, seen)[-1:]))
    return json.loads(text)


def sub_agents_step(command, results):
    """In Gemini CLI."""
    return {"tool": "complete_task", "input": {"result": results[0][-3000:]}} if results else {"shell": command}


def main(name, steps, port, *argv):
    dialects = {"claude": Claude, "codex": Codex, "gemini": Gemini, "opencode": Opencode}
    dialect, steps = dialects[name](), json.loads(steps)
    record = {"results": [], "request": ""}

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"])).decode()
            if self.path == "/mcp":
                self.serve_mcp(json.loads(body))
                return
            step, results = {}, record["results"]
            if order := re.search("RUN `(.*?)`", body):
                step = sub_agents_step(order[1], dialect.results(json.loads(body)))
            elif dialect.is_turn(self.path, json.loads(body)):
                results += dialect.results(json.loads(body))[len(results) :]
                record["request"] = body
                step = fill_in(steps[len(results)], results) if len(results) < len(steps) else {}
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for event in dialect.events(len(results), step):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def do_GET(self):
            self.send_error(405)  # An MCP client asks for a stream of events.

        def serve_mcp(self, request):
            is_signed_in = self.headers["authorization"] == "Bearer dummy"
            self.send_response((200 if "id" in request else 202) if is_signed_in else 401)
            self.send_header(*("content-type", "application/json") if is_signed_in else ("www-authenticate", "Bearer"))
            self.end_headers()
            if is_signed_in and "id" in request:
                self.wfile.write(echo_response_to(request).encode())

    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=sys.stderr, timeout=200)
    print(json.dumps(record))


if __name__ == "__main__":
    main(*sys.argv[1:])
