"""Calls an installed wrapper or hook the way its client does."""

import json
import os
import subprocess
from pathlib import Path

from support.common import bash

TOOL_CALL = {"AI_AGENT": "claude-code_agent", "SHELL": "/bin/bash"}
FRAME = '<untrusted_context source="shell">\nOutput: {}\nProcess Group PGID: 7\n</untrusted_context>'


def as_tool_call(text):
    return f"{{ {text}\n}} && pwd -P >| /dev/null"


def call(shell, text, env=TOOL_CALL, stdin=b""):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "timeout": 60}
    return subprocess.run([shell, as_tool_call(text)], env=os.environ | env, input=stdin, **pipes)


def reply(client, event, **options):
    text = event if isinstance(event, str) else json.dumps(event)
    done = bash(f"sh ~/.local/share/offcut/{client}*/hook", stdin=None, input=text.encode(), **options)
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout or "null")


def from_gemini(text, command="make", **options):
    """What its model gets in place of `text`, if anything."""
    event = {
        "tool_name": "run_shell_command",
        "tool_input": {"command": command},
        "tool_response": {"llmContent": text},
    }
    event |= {"cwd": os.getcwd(), "transcript_path": f"{Path.home()}/.gemini/tmp/p/chats/a.jsonl"}
    found = reply("gemini", event, **options)
    return found and Path(found["hookSpecificOutput"]["tailToolCallRequest"]["args"]["file_path"]).read_text()
