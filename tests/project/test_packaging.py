import ast
import importlib
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import PROJECT

PACKAGES = ["catalog", "commands", "delivery", "host", "scopes"]


def test_the_wheel_holds_every_source_file_and_only_under_offcut(tmp_path):
    litter = shutil.ignore_patterns("__pycache__")
    for name in PACKAGES:
        shutil.copytree(PROJECT / name, tmp_path / "source" / name, ignore=litter)
    sources = {f"offcut/{path.relative_to(tmp_path / 'source')}" for path in tmp_path.rglob("*.*")}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(PROJECT / name, tmp_path / "source")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", "source"]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == sources


@pytest.mark.parametrize("name", PACKAGES)
def test_every_export_resolves_and_every_other_module_is_private(name):
    package = importlib.import_module(f"offcut.{name}")
    assert all(getattr(package, export) is not None for export in package.__all__)
    assert all(path.name.startswith("_") for path in (PROJECT / name).glob("*.py"))


def test_built_in_commands_import_only_what_any_module_may():
    for path in (PROJECT / "commands").rglob("*.py"):
        depth = len(path.relative_to(PROJECT).parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == depth:
                public = importlib.import_module(f"offcut.{node.module}").__all__
                assert node.module in PACKAGES and {alias.name for alias in node.names} <= set(public), path
