import ast
import importlib.util
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import like_macos
from support.common import PACKAGES, PROJECT, bash

FACADES = [name for name in PACKAGES if not name.startswith("_")]
TOP_FILES = ["__init__.py", "py.typed"]
NEWEST_PYTHON = PROJECT / ".tools/python/bin/python"


def build_wheel(folder):
    for name in PACKAGES:
        shutil.copytree(PROJECT / name, folder / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "NOTICE", *TOP_FILES):
        shutil.copy(PROJECT / name, folder / "source")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", "source"]
    subprocess.run(build, check=True, capture_output=True, cwd=folder)
    return next(folder.glob("dist/*.whl"))


@pytest.mark.slow
def test_the_wheel_holds_every_source_file_and_only_under_offcut(tmp_path):
    with zipfile.ZipFile(build_wheel(tmp_path)) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    source = tmp_path / "source"
    files = [path.relative_to(source) for name in PACKAGES for path in source.glob(f"{name}/**/*.*")]
    assert packed == {f"offcut/{path}" for path in [*TOP_FILES, *files]}


@pytest.mark.parametrize("name", FACADES)
def test_every_export_resolves_and_every_other_module_is_private(name):
    package = importlib.import_module(f"offcut.{name}")
    assert all(getattr(package, export) is not None for export in package.__all__)
    assert all(path.name.startswith("_") for path in (PROJECT / name).glob("*.py"))


def test_run_fit_and_the_example_module_import_only_what_any_module_may():
    held = {PROJECT / f"commands/{name}.py": "offcut.commands" for name in ("_run", "_fit", "_options")}
    held |= dict.fromkeys(PROJECT.glob("examples/notes/src/offcut_notes/*.py"), "offcut_notes")
    for path, package in held.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("offcut.") for alias in node.names), path
            elif isinstance(node, ast.ImportFrom):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                if module.startswith("offcut.") and module != "offcut.commands._options":
                    assert module.removeprefix("offcut.") in FACADES, path
                    assert {alias.name for alias in node.names} <= set(importlib.import_module(module).__all__), path


@pytest.mark.skipif(not NEWEST_PYTHON.exists(), reason="`.ci/run` installs the newest Python under .tools")
def test_the_wheel_works_on_the_newest_python(tmp_path):
    subprocess.run([NEWEST_PYTHON, "-m", "venv", "new"], check=True)
    install = ["new/bin/pip", "install", "--quiet", "--no-index", "--find-links", PROJECT / ".tools/wheels"]
    subprocess.run([*install, build_wheel(tmp_path)], check=True)
    script = """
    set -e; PATH=$PWD/new/bin:$PATH; mkdir tree; cd tree
    offcut run --track --max-tokens 500 -c 'seq 9000; echo x > made' > /dev/null 2>&1
    last=$(offcut list | cut -d' ' -f1); offcut read $last --lines 77 2> /dev/null
    offcut changes revert $last | tail -1; offcut diff $last $last | cut -d: -f2
    offcut session wait $(offcut session start -c 'echo session' 2> /dev/null) 2> /dev/null
    offcut setup claude > /dev/null; offcut doctor | grep claude
    """
    done = bash(script, text=True)
    said = ["77", "delete made", " 0 new, 0 gone", "session", "ok    claude: set up, and working"]
    assert (done.stdout.splitlines(), done.stderr) == (said, "")
    # There UTF-8 mode is always on, so it no longer shows that Python has set LC_CTYPE itself.
    like_macos.install_in(next(tmp_path.glob("new/lib/*/site-packages")))
    for variables in ("", "LC_CTYPE=C.UTF-8"):
        assert bash(f"env -i {variables} new/bin/offcut run -- /usr/bin/env", text=True).stdout.strip() == variables
