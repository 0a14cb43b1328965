"""The examples in the docs run, end with the status that they show, and print exactly what they show."""

import re

import pytest

from support.common import PROJECT
from support.examples import BLOCK, check_console, check_examples

PAGES = [
    PROJECT / "README.md",
    PROJECT / "CHANGELOG.md",
    PROJECT / "CONTRIBUTING.md",
    *sorted(PROJECT.glob("docs/*.md")),
]


@pytest.mark.parametrize(
    "block", ["$ false\n", "$ false\n$ true\n", "$ seq 3\n1\n3\n", "$ seq 2\n1\n…\n2\n", "$ echo ab\na\n"]
)
def test_an_example_that_misleads_is_caught(block):
    with pytest.raises(AssertionError):
        check_console(block)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples(page):
    check_examples(page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose):
        path = page.parent / target if target else page
        assert path.exists()
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]
