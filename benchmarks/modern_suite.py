"""Real failing runs of today's tools, each with one fault planted among thousands of lines.

    python benchmarks/modern_suite.py [--record FOLDER] [TOOL...]

Builds each project with the fault early, midway and late, runs it through `offcut run` with the default budget,
and checks that the excerpt has the fault's message and its file:line. `--record` keeps the outputs, compressed.
"""

import argparse
import json
import lzma
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

POSITIONS = {"early": 0.04, "midway": 0.5, "late": 0.96}


class Project(NamedTuple):
    files: dict[str, str]
    command: str
    message: str
    place: str
    """How the tool writes the fault's place, with `{}` for the number of the line that holds `FAULT`."""


def each(count: int, share: float, sound: Callable[[int], str], faulty: Callable[[int], str]) -> list[str]:
    return [(faulty if number == int(count * share) else sound)(number) for number in range(count)]


def pytest_project(share: float) -> Project:
    tests = each(
        2500,
        share,
        lambda n: f"def test_error_code_{n}():\n    log.warning('retry %d failed, trying again', {n})\n",
        lambda n: f"def test_total_{n}():\n    assert sum([1, 2]) == 4, 'ledger is out of balance'  # FAULT\n",
    )
    files = {"test_ledger.py": "import logging\nlog = logging.getLogger()\n" + "".join(tests)}
    command = f"{sys.executable} -m pytest -v -rA -p no:cacheprovider"
    return Project(files, command, "ledger is out of balance", "test_ledger.py:{}")


def cargo_build_project(share: float) -> Project:
    functions = each(
        400,
        share,
        lambda n: f"pub fn step_{n}() -> u32 {{\n    let error_{n} = {n};\n    {n}\n}}\n",
        lambda n: f'pub fn step_{n}() -> u32 {{\n    "seven" // FAULT\n}}\n',
    )
    files = {"Cargo.toml": CARGO, "src/lib.rs": "".join(functions)}
    return Project(files, "cargo build --offline", "mismatched types", "src/lib.rs:{}")


def cargo_test_project(share: float) -> Project:
    tests = each(
        2500,
        share,
        lambda n: f"#[test]\nfn t{n:04}_reports_errors() {{ assert_eq!({n}, {n}); }}\n",
        lambda n: (
            f'#[test]\nfn t{n:04}_sums() {{\n    assert_eq!(1 + 2, 4, "ledger is out of balance"); // FAULT\n}}\n'
        ),
    )
    files = {"Cargo.toml": CARGO, "src/lib.rs": "".join(tests)}
    command = "cargo test --offline -- --nocapture --test-threads 1"
    return Project(files, command, "ledger is out of balance", "src/lib.rs:{}")


def make_project(share: float) -> Project:
    def noisy(n: int) -> str:
        return "".join(f"int f{n}_{k}(void) {{ int error_{k}; return {k}; }}\n" for k in range(12))

    units = each(60, share, noisy, lambda n: noisy(n) + "int total(void) { return ledger_sum; } // FAULT\n")
    files = {f"unit{n:02}.c": text for n, text in enumerate(units)}
    files["Makefile"] = "CFLAGS = -Wall -Werror=format\nall: $(patsubst %.c,%.o,$(sort $(wildcard *.c)))\n"
    return Project(files, "make -k CC=gcc", "undeclared", f"unit{int(60 * share):02}.c:{{}}")


def javac_project(share: float) -> Project:
    methods = each(
        900,
        share,
        lambda n: f"  int errors{n}() {{ return new java.util.Date().getYear() + {n}; }}\n",
        lambda n: '  int total() { return "seven"; } // FAULT\n',
    )
    files = {"Ledger.java": "class Ledger {\n" + "".join(methods) + "}\n"}
    return Project(files, "javac -Xlint:all -Xmaxwarns 9999 Ledger.java", "incompatible types", "Ledger.java:{}")


def tsc_project(share: float) -> Project:
    sources = each(
        30,
        share,
        lambda n: f"export const total{n}: number = {n};\n",
        lambda n: f'export const sound = 1;\nexport const total{n}: number = "seven"; // FAULT\n',
    )
    files: dict[str, str] = {}
    for n, source in enumerate(sources):
        files |= {f"p{n:02}/errors{k}.ts": f"export const code{k} = {k};\n" for k in range(50)}
        files[f"p{n:02}/total.ts"] = source
        files[f"p{n:02}/tsconfig.json"] = json.dumps({"compilerOptions": {"composite": True, "lib": ["es5"]}})
    files["tsconfig.json"] = json.dumps({"files": [], "references": [{"path": f"p{n:02}"} for n in range(30)]})
    return Project(files, "tsc --build --verbose --listEmittedFiles", "is not assignable to type", "total.ts({},")


def node_project(share: float) -> Project:
    tests = each(
        1200,
        share,
        lambda n: f"test('rejects with error {n}', () => assert.ok(true));\n",
        lambda n: "test('sums', () => assert.equal(1 + 2, 4, 'ledger is out of balance')); // FAULT\n",
    )
    files = {"ledger.test.js": "const test = require('node:test');\nconst assert = require('node:assert');\n"}
    files["ledger.test.js"] += "".join(tests)
    return Project(files, "node --test --test-reporter=tap", "ledger is out of balance", "ledger.test.js:{}")


CARGO = '[package]\nname = "ledger"\nversion = "0.1.0"\nedition = "2021"\n'
TOOLS = {
    "pytest": pytest_project,
    "cargo-build": cargo_build_project,
    "cargo-test": cargo_test_project,
    "make": make_project,
    "javac": javac_project,
    "tsc": tsc_project,
    "node": node_project,
}


def try_case(project: Project, folder: Path) -> tuple[dict[str, object], list[str]]:
    """The recording of the run, and what its excerpt lacks."""
    place = ""
    for name, text in project.files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
        if "FAULT" in text:
            place = project.place.format(text.count("\n", 0, text.index("FAULT")) + 1)

    def offcut(*args: str) -> subprocess.CompletedProcess[str]:
        env = os.environ | {"OFFCUT_HOME": str(folder / ".store")}
        return subprocess.run(["offcut", *args], cwd=folder, env=env, input="", capture_output=True, text=True)

    done = offcut("run", "-c", project.command)
    if not (references := re.findall(r"oc_[a-z0-9]{8}", done.stderr)):
        sys.exit(f"`{project.command}` did not give long output:\n{done.stdout}{done.stderr}")
    recording: dict[str, object] = {"status": done.returncode, "wanted": [project.message, place]}
    for stream, flags in (("stdout", []), ("stderr", ["--stderr"])):
        text = offcut("read", references[-1], "--raw", *flags).stdout
        recording[stream] = without_local_paths(text, folder)
    return recording, [words for words in (project.message, place) if words not in done.stdout + done.stderr]


def without_local_paths(text: str, folder: Path) -> str:
    return text.replace(str(folder), "/project").replace(sys.prefix, "/venv").replace(str(Path.home()), "/home/user")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", nargs="*", default=list(TOOLS))
    parser.add_argument("--record", type=Path)
    options = parser.parse_args()
    missed = 0
    for tool in options.tools:
        recordings = {}
        for position, share in POSITIONS.items():
            with tempfile.TemporaryDirectory() as folder:
                recordings[position], lacking = try_case(TOOLS[tool](share), Path(folder))
            lines = sum(str(recordings[position][stream]).count("\n") for stream in ("stdout", "stderr"))
            print(f"{tool:12} {position:7} {lines:6} lines  {f'lacks {lacking}' if lacking else 'found'}", flush=True)
            missed += bool(lacking)
        if options.record:
            (options.record / f"{tool}.json.xz").write_bytes(lzma.compress(json.dumps(recordings).encode()))
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
