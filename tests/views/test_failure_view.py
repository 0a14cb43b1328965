"""Failures are grouped by their cause."""

import re
import sys
from pathlib import Path

import pytest

from support.common import assert_bounded, bash, fitted, needs, next_command, offcut, seen

MANY_OF_ONE_AND_TWO_OTHERS = """
import json, pytest

def connect(number):
    raise ConnectionError(f"no route to shard {number}")

@pytest.mark.parametrize("number", range(40))
def test_early(number):
    connect(number)

def test_totals():
    assert {**dict.fromkeys(range(60), 0), "tax": 19} == {**dict.fromkeys(range(60), 0), "tax": 21}

def test_parsing():
    json.loads("{broken")

@pytest.mark.parametrize("number", range(40))
def test_late(number):
    connect(number)
"""


def failure_of(command, tokens=2000):
    done = offcut("fit", "--max-tokens", tokens, "--command", command, "--status", 1, stdin=bash(command).stdout)
    assert_bounded(done, tokens)
    return seen(done)


def run_pytest(source, *flags, tokens=2000):
    Path("test_it.py").write_text(source)
    return failure_of(f"{sys.executable} -m pytest --color=no {' '.join(flags)}", tokens)


@pytest.mark.parametrize("style", ["long", "short", "native"])
def test_each_cause_has_a_whole_example_and_a_count(style):
    shown = run_pytest(MANY_OF_ONE_AND_TWO_OTHERS, f"--tb={style}")
    assert all(f"_ {title} _" in shown for title in ("test_early[0]", "test_totals", "test_parsing"))
    assert all(words in shown for words in ("no route to shard 0", "{'tax': 19} != {'tax': 21}", "JSONDecodeError"))
    assert re.search(r"test_it.py(:|\", line )15", shown) and "[... 80 failures like this]" in shown


@pytest.mark.slow
@pytest.mark.parametrize("tokens", [400, 1000, 4000])
def test_no_line_stands_under_another_tests_title(tokens):
    sections = re.findall(
        r"(?ms)^_+ (\S+) _+$(.*?)(?=^_+ \S+ _+$|^FAILED|\Z)", run_pytest(MANY_OF_ONE_AND_TWO_OTHERS, tokens=tokens)
    )
    assert sections
    for title, section in sections:
        assert set(re.findall(r"(?m)^E .* shard (\d+)", section)) <= set(re.findall(r"\[(\d+)\]", title))


@pytest.mark.slow
def test_the_next_command_leads_to_a_cause_that_is_not_shown():
    errors = ["KeyError", "OSError", "TypeError", "IndexError", "EOFError", "NameError", "BufferError", "MemoryError"]
    source = "".join(
        f"def test_{n}():\n    raise {error}('x')\n" for n, error in enumerate(e for e in errors for _ in range(30))
    )
    shown = run_pytest(source, "-rN", tokens=400)
    first = re.search(r"(?m)^E +(\w+)", seen(offcut(*next_command(shown))))[1]
    assert first in errors and not re.search(f"(?m)^E +{first}", shown)


@needs("node")
@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_another_runners_failures_are_grouped_by_their_shape(reporter):
    Path("it.test.js").write_text(
        "const { test } = require('node:test');\n"
        "for (let n = 0; n < 60; n++) test(`row ${n}`, () => {\n"
        "  if (n === 31) throw new RangeError('quota is spent');\n"
        "  null.read;\n});\n"
    )
    shown = failure_of(f"node --test --test-reporter {reporter}")
    assert "quota is spent" in shown and "row 31" in shown and "[... 59 failures like this]" in shown


def test_a_linters_finding_stands_under_its_own_file():
    def findings(number):
        odd = "  9:1  error  Parsing stopped at a stray brace  syntax\n" if number == 140 else ""
        return f"/app/file{number}.js\n" + f"  {number}:7  error  'x' is never used  no-unused-vars\n" * 4 + odd + "\n"

    shown = fitted("".join(map(findings, range(300))) + "1201 problems (1201 errors)\n", "npx eslint .", 1, tokens=600)
    assert shown.partition("stray brace")[0].rpartition("/app/")[2].startswith("file140.js")
    assert "stray brace" in shown and "1201 problems" in shown


def test_a_rare_compiler_error_is_shown_before_a_second_common_one():
    common = "".join(
        f"src/f{n}.ts({n},3): error TS2339: Property 'p{n}' does not exist on type 'A'.\n" for n in range(400)
    )
    rare = "src/db.ts(8,1): error TS2307: Cannot find module 'pg'.\n"
    shown = fitted(common + rare + common.replace("src/", "lib/"), "tsc", 2, tokens=300)
    assert rare in shown and "[... 800 failures like this" in shown and "; 801 failures; " in shown


@pytest.mark.parametrize("tokens", [300, 700, 2000])
def test_a_compilers_quoted_code_stands_under_its_own_error(tokens):
    log = "".join(f"f{n}.c:9:1: error: expected ';'\n    9 | return fatal_error_{n}\n      | ^\n" for n in range(400))
    errors = re.findall(r"(?ms)^f(\d+)\.c:(.*?)(?=^f\d|\Z)", fitted(log, "make", 2, tokens=tokens))
    assert len(errors) > 1 and all(set(re.findall(r"fatal_error_(\d+)", below)) <= {number} for number, below in errors)


def test_a_lone_failure_shows_the_lines_that_differ_before_the_equal_ones():
    source = (
        "def test_prices():\n    got = {f'k{n}': {'price': n} for n in range(400)}\n"
        "    assert got == got | {'k77': {'price': -1}}\n"
    )
    assert "{'k77': {'price': 77}} != {'k77': {'price': -1}}" in run_pytest(source, "-vv")
