import runpy
from pathlib import Path

import pytest
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from offcut.delivery import Budget
from support.common import PROJECT, REFERENCE, numbers


@pytest.mark.anyio
async def test_a_framework_agent_runs_a_command_and_recovers_its_own_tools_result():
    Path("CHANGELOG.md").write_text(numbers(9000))
    results = []

    def scripted(messages, info):
        results.extend(part.content for part in messages[-1].parts if part.part_kind == "tool-return")
        assert {tool.name for tool in info.function_tools} == {"run", "read", "changelog"}
        steps = [
            lambda: ToolCallPart("run", {"shell": "seq 9000; echo 'error: boom'; seq 9000; exit 1"}),
            lambda: ToolCallPart("changelog", {}),
            lambda: ToolCallPart("read", {"reference": REFERENCE.findall(results[-1])[-1], "lines": "4567"}),
            lambda: TextPart("done"),
        ]
        return ModelResponse([steps[len(results)]()])

    assert await runpy.run_path(PROJECT / "examples/agent.py")["ask"](FunctionModel(scripted), "go") == "done"
    assert "error: boom" in results[0] and Budget(500).fits(results[1]) and results[2].startswith("4567\n")
