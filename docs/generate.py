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

MADE_BY_OFFCUT = {
    "Capture",
    "Channel",
    "Processes",
    "Progress",
    "Record",
    "Sheet",
    "Store",
    "StoredStream",
    "Transcript",
}
"""Classes whose constructors are not for users."""
WIRING = {
    "Budget": "spent is_assumed is_default limited_by has_archive on failure_room",
    "Cancellation": "heeded obeyed longest_pause",
    "Capture": "spool status_known own_status segments",
    "Channel": "encoding client speller raw_filtering is_exact filter_reach with_filter needs_whole_lines"
    " unfinished_word",
    "Command": "arguments details",
    "Pattern": "check_repetitions matches_past spans matching_raw_lines",
    "Processes": "lease",
    "Progress": "live delivered size",
    "Record": "lost_in max_tokens change_selection as_a_segment segments find_segment",
    "Retained": "holding_a_reference charged_for",
    "SecretMasker": "takes_many_lines spellings redacted may_begin_a_secret",
    "Settings": "users_own",
    "Sheet": (
        "numbered last_run is_nested nested cost_of_rows filtered as_a_log give_back is_empty shrink show_a_beginning"
        " render"
    ),
    "Store": "roots shared leaving_room logbook",
    "StoredStream": "of first_lines kept_from",
    "Style": "rule_for",
    "Transcript": (
        "traits parsed holes seen_live is_screen is_from_ci clears lowered flags matching alarms likely_errors"
        " can_query"
    ),
}
"""Members by which our own parts reach each other. They are not public, in that class or in one derived from it."""
UNNAMED = {
    "catalog._functions": "Traits",
    "catalog._module": "Command",
    "delivery._analysis.kinds": "TextKind",
    "delivery._pages.page": "Passage",
    "delivery._store.record": "Chunk",
    "delivery._store.roots": "Collected",
    "delivery._values.filter": "LineFilter",
    "delivery._values.output": "PayloadKind Ranges",
    "host._embedding.base": "CallOptions",
    "_base.text": "Listener Stream",
}
"""Types that a user meets but never has to name. The reference explains them, and no package exports them."""
OPAQUE = ("FollowUp", "KnownSecrets", "Pointer", "ProcessRequest", "ShellWatch", "Spelling", "StreamedOutput")
"""Types that a user only passes on."""

_INTRODUCTION = """\
# API reference

This page is made from the docstrings by `make docs`. It lists all that is public, and `help()` gives the
same texts. The [glossary](glossary.md) explains the terms.
"""


@functools.cache
def _root() -> griffe.Module:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "offcut").mkdir()
        for name in ("__init__.py", "_base", *PACKAGES):
            Path(folder, "offcut", name).symlink_to(DOCS.parent.resolve() / name)
        return griffe.load("offcut", search_paths=[folder], allow_inspection=False)


def packages() -> dict[str, griffe.Module]:
    return {name: _root()[name] for name in sorted([*PACKAGES, *ADAPTERS])}


def unnamed_types() -> list[griffe.Object]:
    found = (_root()[f"{module}.{name}"] for module, names in UNNAMED.items() for name in names.split())
    return sorted(found, key=lambda each: each.name)


def exports(package: griffe.Module) -> list[griffe.Object]:
    return [found.final_target if (found := package[name]).is_alias else found for name in package.exports]


def members(cls: griffe.Object) -> list[griffe.Object]:
    """What a user may call or read on an instance."""
    if not cls.is_class:
        return []
    found = [member.final_target if member.is_alias else member for member in cls.all_members.values()]
    wiring = {name for each in (cls, *cls.mro()) for name in WIRING.get(each.name, "").split()}
    is_callable = [member for member in found if member.name == "__call__"]
    named = [member for member in found if not member.name.startswith("_") and member.parent.name != "Frozen"]
    return [member for member in (*is_callable, *named) if member.name not in wiring]


def constructor(cls: griffe.Object) -> griffe.Function | None:
    """`None` also for a class that is made from its fields."""
    found = cls.all_members.get("__init__") if cls.is_class and cls.name not in MADE_BY_OFFCUT else None
    found = found.final_target if found and found.is_alias else found
    return found if found and found.parent.name != "Frozen" else None


def docstring(member: griffe.Object) -> str:
    return member.docstring.value if member.docstring else ""


def api_reference() -> str:
    sections, explained = [_INTRODUCTION], {}
    for name, package in packages().items():
        sections.append(f"## offcut.{name}\n\n{docstring(package)}\n")
        sections += (_section(export, explained) for export in _bases_first(exports(package)))
    opaque = ", ".join(f"`{name}`" for name in OPAQUE)
    sections.append(f"## Types that need no import\n\nYou only pass on these: {opaque}. The others follow.\n")
    sections += (_section(each, explained) for each in unnamed_types())
    return "\n".join(sections)


def _bases_first(exported: list[griffe.Object]) -> list[griffe.Object]:
    """In their own order, but with each class after the one whose members it has."""
    ordered: dict[str, griffe.Object] = {}
    names = {each.name for each in exported}
    for export in exported:
        bases = [base for base in reversed(export.mro()) if base.name in names] if export.is_class else []
        ordered |= {each.name: each for each in (*bases, export)}
    return list(ordered.values())


def _section(export: griffe.Object, explained: dict[str, str]) -> str:
    """`explained` has the members that earlier sections have shown, each with the name of its section."""
    paragraphs = [f"### {export.name}", f"`{_declaration(export)}`", docstring(export)]
    if (made := constructor(export)) and explained.setdefault(made.path, export.name) == export.name:
        paragraphs.append(docstring(made))
    shared: dict[str, None] = {}
    items: list[str] = []
    for member in members(export):
        overrides_silently = not docstring(member) and _inherited_section(export, member, explained)
        if (section := overrides_silently or explained.setdefault(member.path, export.name)) != export.name:
            shared[f"[`{section}`](#{section.lower()})"] = None
        else:
            items.append(f"- `{_declaration(member)}` {_one_line(docstring(member))}".rstrip())
    if shared:
        paragraphs.append(f"Members that it shares are under {' and '.join(shared)}.")
    return "\n\n".join(filter(None, [*paragraphs, "\n".join(items)])) + "\n"


def _inherited_section(cls: griffe.Object, member: griffe.Object, explained: dict[str, str]) -> str:
    paths = (f"{base.path}.{member.name}" for base in cls.mro())
    return next((explained[path] for path in paths if path in explained), "")


def _declaration(member: griffe.Object) -> str:
    if member.is_function:
        return ("async " if "async" in member.labels else "") + member.signature(return_type=True)
    if member.is_class:
        made = constructor(member)
        if made:
            return f"class {made.signature(name=member.name)}".removesuffix(" -> None")
        named = (base for base in map(str, member.bases) if base != "Frozen")
        bases = ", ".join(named) if member.name not in MADE_BY_OFFCUT else ""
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
