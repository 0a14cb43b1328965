"""A pydantic-ai agent whose tools are Offcut's commands, and whose own tool is fitted to a budget too.

python examples/agent.py MODEL 'Run the tests and tell me why they fail'
"""

import asyncio
import sys
from pathlib import Path

from pydantic_ai import Agent, Tool
from pydantic_ai.models import Model

from offcut.commands import builtin_modules
from offcut.delivery import Budget
from offcut.host import Host
from offcut.scopes import Retained


def command_tool(host: Host, name: str, description: str, schema: dict) -> Tool:
    async def call(**arguments: object) -> str:
        return (await host.call_tool(name, arguments)).text

    return Tool.from_schema(call, name, description, schema)


async def ask(model: Model | str, question: str) -> str:
    async with Host(builtin_modules("run"), scope=Retained("example-agent")) as host:

        async def changelog() -> str:
            """Give the project's changelog."""
            return await host.fit(Path("CHANGELOG.md").read_bytes(), Budget(500))

        tools = [command_tool(host, tool.name, tool.description, tool.input_schema) for tool in host.tools(typed=True)]
        return (await Agent(model, tools=[*tools, changelog]).run(question)).output


if __name__ == "__main__":
    print(asyncio.run(ask(*sys.argv[1:])))
