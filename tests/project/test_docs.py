"""The examples in the docs run, and print what they show."""

import re
import subprocess
import sys

import pytest

from support import PROJECT, bash

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
PLACEHOLDER = "oc_1a2b3c4d"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples(page):
    done = subprocess.run([sys.executable, "-c", "\n".join(blocks(page, "python"))], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("block", [block for page in PAGES for block in blocks(page, "console")], ids=lambda b: b[2:30])
def test_console_examples(block):
    latest = PLACEHOLDER
    for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *shown = example.splitlines()
        printed = bash(f"exec 2>&1; {command.replace(PLACEHOLDER, latest)}").stdout.decode()
        lines = iter(printed.splitlines())
        assert all(line in lines for line in shown) and not printed.startswith("offcut: "), printed
        latest = [latest, *re.findall(r"oc_\w{8}", printed)][-1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text()):
        assert (page.parent / target).exists()
