"""All that is public is exported, explained and easy to find."""

import ast
import importlib
import inspect
import pydoc
import re
import runpy
import subprocess
import sys
import types
from collections import Counter

import pytest

import offcut
from support.common import OFFCUT, PROJECT

generate = types.SimpleNamespace(**runpy.run_path(PROJECT / "docs/generate.py"))
TYPE_VARIABLES = {"A", "D", "S"}
EXPORTS = [export for package in generate.packages().values() for export in generate.exports(package)]


def test_every_export_and_public_method_has_a_docstring():
    missing = [export.name for export in EXPORTS if not generate.docstring(export)]
    for name in generate.PACKAGES:
        package = importlib.import_module(f"offcut.{name}")
        for export in generate.exports(generate.packages()[name]):
            methods = [each for each in generate.members(export) if each.is_function or "property" in each.labels]
            found = {each.name: getattr(getattr(package, export.name), each.name) for each in methods}
            missing += [f"{export.name}.{name}" for name, method in found.items() if not inspect.getdoc(method)]
    assert missing == []


def test_each_export_is_shown_by_a_guide_or_handed_to_its_callers():
    guides = [path for path in (*PROJECT.glob("docs/*.md"), *PROJECT.glob("examples/**/*.py")) if path.stem != "api"]
    shown = set(re.findall(r"\w+", "".join(path.read_text() for path in guides)))
    handed = {
        name
        for export in EXPORTS
        for member in (export, *generate.members(export))
        for annotation in annotations(member)
        for name in re.findall(r"\w+", str(annotation))
    }
    assert [export.name for export in EXPORTS if export.name not in shown | handed] == []


def test_each_member_that_is_left_out_as_wiring_exists():
    classes = {each.name: each for each in (*EXPORTS, *generate.unnamed_types())}
    hidden = [(name, member) for name, members in generate.WIRING.items() for member in members.split()]
    assert [(name, member) for name, member in hidden if member not in classes[name].all_members] == []


def test_the_version_is_the_one_that_the_program_gives():
    assert subprocess.check_output([OFFCUT, "--version"], text=True).split()[-1] == offcut.__version__


def annotations(member):
    if member.is_function:
        return [*(parameter.annotation for parameter in member.parameters), member.returns]
    if member.is_attribute:  # The value of an alias is a type too.
        return [member.annotation, member.value if member.parent.is_module and not member.name.isupper() else None]
    return []


def test_every_type_in_a_public_signature_is_in_the_reference():
    explained = [*EXPORTS, *generate.unnamed_types()]
    exported, hidden = {each.name for each in explained} | TYPE_VARIABLES | set(generate.OPAQUE), set()
    for export in explained:
        for member in filter(None, [export, generate.constructor(export), *generate.members(export)]):
            for annotation in filter(lambda each: hasattr(each, "iterate"), annotations(member)):
                paths = {getattr(part, "canonical_path", "") for part in annotation.iterate(flat=True)}
                ours = {path.rpartition(".")[2] for path in paths if path.startswith("offcut.")}
                hidden |= {f"{name} in {export.name}.{member.name}" for name in ours - exported}
    assert hidden == set()


@pytest.mark.parametrize("name", generate.PACKAGES)
def test_dir_and_help_list_every_export(name):
    exports = importlib.import_module(f"offcut.{name}").__all__
    listing = f"import offcut.{name} as package; print(*dir(package))"  # Before any export has been touched.
    assert set(exports) <= set(subprocess.check_output([sys.executable, "-c", listing], text=True).split())
    explained = pydoc.render_doc(f"offcut.{name}", renderer=pydoc.plaintext)
    assert [each for each in exports if not any(f"{each}{mark}" in explained for mark in ("(", " = ", "\n"))] == []


def test_no_two_types_have_one_name():
    names = Counter()
    for path in (path for package in ("_base", *generate.PACKAGES) for path in (PROJECT / package).rglob("*.py")):
        for node in ast.parse(path.read_text()).body:
            aliases = [target.id for target in getattr(node, "targets", ()) if isinstance(target, ast.Name)]
            found = [node.name] if isinstance(node, ast.ClassDef) else aliases
            names.update(name.lstrip("_") for name in found if name.lstrip("_")[:1].isupper() and not name.isupper())
    in_each_clients_folder = {"Facts", "Setup"}
    assert {name for name, count in names.items() if count > 1} == in_each_clients_folder


def test_the_generated_docs_are_up_to_date():
    stale = [path.name for path, text in generate.pages().items() if not path.exists() or path.read_text() != text]
    assert stale == [], "run `make docs`"
