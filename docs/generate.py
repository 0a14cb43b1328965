"""Writes the parts of the manual that come from the code: the API reference, and the tables of flags.

    make docs

A table of flags stands between `<!-- flags: NAME -->` and `<!-- end -->`, in any page.
"""

import functools
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import griffe

from offcut.catalog._arguments import Arguments
from offcut.commands import builtin_modules
from offcut.host._cli.verbs import VERBS
from offcut.host._core.options import HOST_ARGUMENTS

DOCS = Path(__file__).parent
PACKAGES = ["catalog", "commands", "delivery", "host", "scopes"]
ADAPTERS = [
    "host.adapters",
    *(f"host.adapters.{name}" for name in ("langchain", "openai_agents", "opentelemetry", "pydantic_ai")),
]

MADE_BY_OFFCUT = {"Capture", "EarlyChild", "Logbook", "Record", "Store", "StoredStream", "Transcript"}
"""Classes whose constructors are not for users."""
WIRING = {"Caller.before_exec", "Caller.signals", "Capture.spool", "EarlyChild.child", "Store.roots"}
WIRING |= {"FileStore.roots", "MemoryStore.roots", "Store.shared", "FileStore.shared", "MemoryStore.shared"}
"""Attributes by which the parts of one layer reach each other."""

_INTRODUCTION = """\
# API reference

This page is made from the docstrings by `make docs`. It lists all that is public, and `help()` gives the
same texts. The [glossary](glossary.md) explains the terms.
"""


@functools.cache
def packages() -> dict[str, griffe.Module]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "offcut").mkdir()
        for name in PACKAGES:
            Path(folder, "offcut", name).symlink_to(DOCS.parent.resolve() / name)
        root = griffe.load("offcut", search_paths=[folder], allow_inspection=False)
    return {name: root[name] for name in sorted([*PACKAGES, *ADAPTERS])}


def exports(package: griffe.Module) -> list[griffe.Object]:
    return [found.final_target if (found := package[name]).is_alias else found for name in package.exports]


def members(cls: griffe.Object) -> list[griffe.Object]:
    """What a user may call or read on an instance."""
    if not cls.is_class:
        return []
    found = [member.final_target if member.is_alias else member for member in cls.all_members.values()]
    is_callable = [member for member in found if member.name == "__call__"]
    named = [member for member in found if not member.name.startswith("_")]
    return [member for member in (*is_callable, *named) if f"{cls.name}.{member.name}" not in WIRING]


def constructor(cls: griffe.Object) -> griffe.Function | None:
    found = cls.all_members.get("__init__") if cls.is_class and cls.name not in MADE_BY_OFFCUT else None
    return found.final_target if found and found.is_alias else found


def docstring(member: griffe.Object) -> str:
    return member.docstring.value if member.docstring else ""


def api_reference() -> str:
    sections = [_INTRODUCTION]
    for name, package in packages().items():
        sections.append(f"## offcut.{name}\n\n{docstring(package)}\n")
        sections += map(_section, exports(package))
    return "\n".join(sections)


def _section(export: griffe.Object) -> str:
    paragraphs = [f"### {export.name}", f"`{_declaration(export)}`", docstring(export)]
    if (made := constructor(export)) and docstring(made):
        paragraphs.append(docstring(made))
    items = (f"- `{_declaration(member)}` {_one_line(docstring(member))}".rstrip() for member in members(export))
    return "\n\n".join(filter(None, [*paragraphs, "\n".join(items)])) + "\n"


def _declaration(member: griffe.Object) -> str:
    if member.is_function:
        return ("async " if "async" in member.labels else "") + member.signature(return_type=True)
    if member.is_class:
        made = constructor(member)
        if made:
            return f"class {made.signature(name=member.name)}".removesuffix(" -> None")
        bases = ", ".join(map(str, member.bases)) if member.name not in MADE_BY_OFFCUT else ""
        return f"class {member.name}({bases})" if bases else f"class {member.name}"
    declared = f"{member.name}: {member.annotation}" if member.annotation else member.name
    is_plain = member.value is not None and "field(" not in str(member.value) and len(str(member.value)) < 100
    is_set_in_init = "instance-attribute" in member.labels and "class-attribute" not in member.labels
    return f"{declared} = {member.value}" if is_plain and not is_set_in_init else declared


def _one_line(text: str) -> str:
    return " ".join(text.split())


def flag_table(name: str) -> str:
    commands = {each.spec.name: each for module in builtin_modules() for each in module.commands} | dict(VERBS)
    return "".join(f"{row}\n" for row in _rows(HOST_ARGUMENTS if name == "host" else commands[name].arguments))


def _rows(arguments: Arguments) -> Iterator[str]:
    def row(spelling: str, meaning: str) -> str:
        return "| `" + spelling.replace("|", r"\|") + "` | " + meaning.replace("|", r"\|") + " |"

    has_verbs = "" not in arguments.verbs
    yield from ("| Verb or argument | Meaning |" if has_verbs else "| Argument | Meaning |", "|---|---|")
    explained = [each for verb in arguments.verbs for each in arguments.explanations(verb) if each[1]]
    if has_verbs:
        yield from (row(arguments.synopsis(verb), summary) for verb, summary in arguments.verbs.items())
    yield from (row(*each) for each in dict.fromkeys(explained))


def pages() -> dict[Path, str]:
    """What each page should hold."""

    def table(match: re.Match[str]) -> str:
        return f"<!-- flags: {match[1]} -->\n{flag_table(match[1])}<!-- end -->"

    marked = re.compile(r"<!-- flags: (\S+) -->.*?<!-- end -->", re.DOTALL)
    return {page: marked.sub(table, page.read_text()) for page in DOCS.glob("*.md")} | {
        DOCS / "api.md": api_reference()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
