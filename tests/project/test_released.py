"""Programs that were written against version 0.1.0 keep working. Its stores and set-ups are tested with their kind."""

import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from support.common import PROJECT, REFERENCE, bash, numbers, offcut, raw

PAGES = ["clients", "commands", "embedding", "modules", "processes", "store"]
PLACEHOLDER = "oc_1a2b3c4d"


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The README, docs and examples of that version."""
    folder = tmp_path_factory.mktemp("examples")
    with tarfile.open(PROJECT / "tests/fixtures/offcut-0.1.0-examples.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_in_its_docs(examples, page):
    text = (examples / f"docs/{page}.md").read_text()
    python, consoles = (re.findall(rf"^```{name}\n(.*?)^```", text, re.M | re.S) for name in ("python", "console"))
    assert python or consoles
    done = subprocess.run([sys.executable, "-c", "\n".join(python)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    latest = PLACEHOLDER
    for example in re.split(r"^\$ ", "".join(consoles), flags=re.MULTILINE)[1:]:
        command, *shown = example.splitlines()
        printed = bash(f"exec 2>&1; {command.replace(PLACEHOLDER, latest)}").stdout.decode()
        lines = iter(printed.splitlines())  # Those docs left lines out without a mark.
        assert all(line in lines for line in shown) and not printed.startswith("offcut: "), printed
        latest = [latest, *re.findall(r"oc_\w{8}", printed)][-1]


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
