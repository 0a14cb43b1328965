"""`cat --outline`, `cat PATH::NAME`, and what `cat` shows of a source file that it cuts."""

import ast
import asyncio
import inspect
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest

from offcut.delivery._analysis.outline import outline_of
from support.common import REFERENCE, assert_bounded, assert_one_line_error, offcut, raw

# The text before the definition, the definition `Shop.open`, and the text after it.
SOURCES = {
    "a.py": (
        "class Shop:\n",
        "    @cached\n    def open(self):\n        return '''\ndef fake():\n'''\n",
        "\ndef open(): ...\n",
    ),
    "a.js": ("class Shop {\n", "  open() {\n    return '}';\n  }\n", "}\nconst open = () => 1;\n"),
    "a.ts": ("export class Shop<T> {\n", "  open(at: T): void {\n  }\n", "}\ninterface Door {}\n"),
    "a.tsx": ("class Shop {\n", "  open() {\n    return <b>it's</b>;\n  }\n", "}\n"),
    "a.go": ("package a\ntype Shop struct{}\n", "func (s *Shop) open() {\n}\n", "func open() {}\n"),
    "a.rs": ("struct Shop;\nimpl Shop {\n", "    fn open(&self) {\n    }\n", "}\nfn open() {}\n"),
    "A.java": ("class Shop {\n", "  @Override\n  void open() {\n  }\n", "  void close() {}\n}\n"),
    "a.cpp": ("class Shop { int x; };\n", "void Shop::open() {\n}\n", "void open() {}\n"),
    "a.md": ("# Shop\n", "## open\n```\n# fake\n```\n", "## close\n"),
}


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SOURCES)
def test_a_definition_is_listed_with_its_lines_and_read_by_its_name(name, end):
    before, definition, after = SOURCES[name]
    Path(name).write_text(before + definition + after, newline=end)
    first, last = before.count("\n") + 1, (before + definition).count("\n")
    outline = offcut("cat", "--outline", name).stdout.decode()
    assert re.search(rf"(?m)^ *{first}-{last} .*open", outline) and "fake" not in outline
    assert offcut("cat", f"{name}::Shop.open").stdout.decode() == definition


def test_a_c_function_is_read_with_its_true_line_numbers():
    Path("a.c").write_text("#include <a.h>\nstatic char *name(void)\n{\n}\nint main() {}\n")
    assert offcut("cat", "-n", "a.c::name").stdout == b"2\tstatic char *name(void)\n3\t{\n4\t}\n"


def test_a_name_that_is_not_there_is_an_error():
    Path("a.py").write_text("def open(): ...\n")
    assert_one_line_error(offcut("cat", "a.py::close"), 1, "close", "--outline")


def test_a_file_with_a_syntax_error_still_has_an_outline():
    Path("a.py").write_text("def first():\n    return 1 +\n\n\ndef second():\n    return 2\n")
    assert offcut("cat", "a.py::second").stdout == b"def second():\n    return 2\n"


def long_file():
    steps = "".join(f"    total += price_{n}(row)\n" for n in range(15))
    text = "".join(
        f"def job_{n}(row):\n{steps}    return {'waive_fee' if n == 33 else 'total'}\n\n\n" for n in range(60)
    )
    Path("jobs.py").write_text(text)
    return text


def test_a_file_that_is_cut_ends_with_the_outline_of_the_rest():
    text, done = long_file(), offcut("cat", "jobs.py")
    assert_bounded(done)
    shown, _, outline = done.stdout.decode().partition("[... outline of the rest:]\n")
    assert shown.startswith(text[:1000]) and "[... 571-587 def job_30]" in outline
    assert raw(REFERENCE.findall(outline)[-1]).decode() == text


def test_an_intent_chooses_what_is_shown_of_it():
    long_file()
    assert b"644\t    return waive_fee\n" in offcut("cat", "-n", "jobs.py", "--intent", "waived fees").stdout


def test_a_grammar_loads_only_when_it_is_needed():
    Path("a.py").write_text("def open(): ...\n")
    script = (
        "import sys; from offcut.host import BlockingHost\n"
        "with BlockingHost() as host: host.run(sys.argv[1:])\n"
        "print(*(name for name in sys.modules if name.startswith('tree_sitter_') and '.' not in name))"
    )
    loaded = [subprocess.check_output([sys.executable, "-c", script, "cat", item]) for item in ("a.py", "a.py::open")]
    assert loaded == [b"\n", b"tree_sitter_python\n"]


def definitions_by_python(text):
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    return sorted((node.lineno, node.name) for node in ast.walk(ast.parse(text)) if isinstance(node, kinds))


SHORT_DEFINITIONS = """
if x:
    def lock(): pass
else:
    class Lock: pass
try:
    async def wait(): ...
except E:
    with a:
        def fail(): ...
class A:
    def one(self): pass
"""


@pytest.mark.parametrize("module", [None, asyncio.base_events, subprocess, typing])
def test_an_outline_has_every_definition_that_python_finds(module):
    text = inspect.getsource(module) if module else SHORT_DEFINITIONS
    assert [(entry.line, entry.path[-1]) for entry in outline_of("a.py", text).entries] == definitions_by_python(text)


def test_a_file_that_is_parsed_in_pieces_has_them_too():
    text = "".join(f'def f{n}(a, b):\n    return """\n\ndef fake(): {n}\n"""\n\n\n' for n in range(12_000))
    assert [(entry.line, entry.path[-1]) for entry in outline_of("a.py", text).entries] == definitions_by_python(text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.js", "class Shop { open() {} }"),
        ("a.ts", "declare namespace Shop { function open(): void }"),
        ("a.rs", "impl Shop { fn open(&self) {} }"),
        ("a.go", "package a; type Shop interface { open() }"),
        ("A.java", "class Shop { void open() {} }"),
        ("a.cpp", "namespace Shop { void open() {} }"),
        ("a.py", "class Shop:\n    x = 1\n" + "    # a comment\n" * 9000 + "    def open(self): pass\n"),
    ],
    ids=lambda value: value[:6],
)
def test_a_definition_is_found_on_its_parents_line_or_below_a_long_comment(name, text):
    assert ("Shop", "open") in [entry.path for entry in outline_of(name, text).entries]
