"""All that is public is exported, explained and easy to find."""

import ast
import importlib
import inspect
import pydoc
import runpy
import subprocess
import sys
import types
from collections import Counter

import pytest

from support import public_api
from support.common import PROJECT

generate = types.SimpleNamespace(**runpy.run_path(PROJECT / "docs/generate.py"))
TYPE_VARIABLES = {"A", "D", "S"}
EXPORTS = [export for package in generate.packages().values() for export in generate.exports(package)]


def test_every_export_and_public_method_has_a_docstring():
    missing = [export.name for export in EXPORTS if not generate.docstring(export)]
    for name, value in public_api.exports():
        for member, found in public_api.members(value).items() if inspect.isclass(value) else ():
            is_method = inspect.isfunction(found) or hasattr(found, "fget") or hasattr(found, "attrname")
            if is_method and not member.startswith("_") and not inspect.getdoc(found):
                missing.append(f"{name}.{member}")
    assert missing == []


def annotations(member):
    if member.is_function:
        return [*(parameter.annotation for parameter in member.parameters), member.returns]
    if member.is_attribute:  # The value of an alias is a type too.
        return [member.annotation, member.value if member.parent.is_module and not member.name.isupper() else None]
    return []


def test_every_type_in_a_public_signature_is_exported():
    exported, hidden = {export.name for export in EXPORTS} | TYPE_VARIABLES, set()
    for export in EXPORTS:
        for member in filter(None, [export, generate.constructor(export), *generate.members(export)]):
            for annotation in filter(lambda each: hasattr(each, "iterate"), annotations(member)):
                paths = {getattr(part, "canonical_path", "") for part in annotation.iterate(flat=True)}
                ours = {path.rpartition(".")[2] for path in paths if path.startswith("offcut.")}
                hidden |= {f"{name} in {export.name}.{member.name}" for name in ours - exported}
    assert hidden == set()


@pytest.mark.parametrize("name", public_api.PACKAGES)
def test_dir_and_help_list_every_export(name):
    exports = importlib.import_module(f"offcut.{name}").__all__
    listing = f"import offcut.{name} as package; print(*dir(package))"  # Before any export has been touched.
    assert set(exports) <= set(subprocess.check_output([sys.executable, "-c", listing], text=True).split())
    explained = pydoc.render_doc(f"offcut.{name}", renderer=pydoc.plaintext)
    assert [each for each in exports if not any(f"{each}{mark}" in explained for mark in ("(", " = ", "\n"))] == []


def test_no_two_types_have_one_name():
    names = Counter()
    for path in (path for package in public_api.PACKAGES for path in (PROJECT / package).rglob("*.py")):
        for node in ast.parse(path.read_text()).body:
            aliases = [target.id for target in getattr(node, "targets", ()) if isinstance(target, ast.Name)]
            found = [node.name] if isinstance(node, ast.ClassDef) else aliases
            names.update(name.lstrip("_") for name in found if name.lstrip("_")[:1].isupper() and not name.isupper())
    assert [name for name, count in names.items() if count > 1] == []


def test_the_generated_docs_are_up_to_date():
    stale = [path.name for path, text in generate.pages().items() if not path.exists() or path.read_text() != text]
    assert stale == [], "run `make docs`"
