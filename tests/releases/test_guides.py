"""A program that follows the guides or the examples of a release keeps working."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.common import REFERENCE, numbers, offcut, raw, users_file
from support.examples import check_examples
from support.releases import SECOND, unpack

GUIDES = "account archive changes clients commands embedding excerpts frameworks modules processes runtimes scopes"
GUIDES += " secrets sessions settings store"


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return unpack(f"{SECOND}-guides", tmp_path_factory.mktemp("guides"))


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in GUIDES.split())])
def test_the_examples_in_its_guides(examples, page):
    check_examples((examples / page).read_text())


def test_its_tutorial_with_the_rule_that_the_changelog_asks_for(examples):
    users_file('[[rules]]\nmatch = "todos *"\nview = "hits"\n')
    check_examples((examples / "docs/tutorial.md").read_text())


def test_its_example_module(examples):
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--target", "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, examples / "examples/notes"], check=True)
    env = {"PYTHONPATH": "site"}
    Path("a.md").write_text("todo\n" * 900)
    shown = offcut("--max-tokens", 300, "notes-search", "todo", env=env).stdout.decode()
    rows = (shown + raw(REFERENCE.findall(shown)[0]).decode()).splitlines()
    assert [row for row in rows if row.startswith("a.md")] == [f"a.md:{number}:todo" for number in range(1, 901)]
    assert offcut("notes-count", env=env).stdout == b"1 notes, 900 lines\n"


AGENT = """
import asyncio, re, runpy, sys
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

def scripted(messages, info):
    results = [part.content for message in messages for part in message.parts if part.part_kind == "tool-return"]
    if not results:
        return ModelResponse([ToolCallPart("changelog", {})])
    if len(results) == 1:
        return ModelResponse([ToolCallPart("read", {"args": [re.findall(r"oc_\\w+", results[0])[0], "--lines", "77"]})])
    return ModelResponse([TextPart(results[-1])])

print(asyncio.run(runpy.run_path(sys.argv[1])["ask"](FunctionModel(scripted), "go")))
"""


def test_its_example_agent(examples):
    Path("CHANGELOG.md").write_text(numbers(9000))
    assert subprocess.check_output([sys.executable, "-c", AGENT, examples / "examples/agent.py"]).startswith(b"77\n")
