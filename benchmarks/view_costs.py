"""The CPU time and the peak memory of each view, on the costliest inputs that it parses and on a tenth of them.

python benchmarks/view_costs.py [--intent TEXT] [NAME...]
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from offcut.delivery._analysis.scanner import (
    WHOLE_BYTES,
    WHOLE_DATA_BYTES,
    WHOLE_DATA_LINES,
    WHOLE_LINES,
    WHOLE_WIDE_DATA_BYTES,
)

OFFCUT = str(Path(sys.executable).with_name("offcut"))
# By a small parent, since a child's peak is never less than its parent's size.
MEASURE = (
    "import os, sys; used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2]; "
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)
CHANCE = random.Random(0)


class Case(NamedTuple):
    command: str
    row: Callable[[int], str]
    rows: int = WHOLE_DATA_LINES - 10
    size: int = WHOLE_DATA_BYTES
    frame: str = "{}"
    """What surrounds the rows. `{1}` is how many there are."""
    separator: str = "\n"
    status: int = 0

    def text(self, share: float) -> str:
        rows = [self.row(number) for number in range(int(self.rows * share))]
        sizes = itertools.accumulate(len(row.encode()) + 1 for row in rows)
        rows = rows[: sum(size < self.size * share - 1000 for size in sizes)]
        return self.frame.format(self.separator.join(rows), len(rows)) + "\n"


def word(times: int = 1) -> str:
    return CHANCE.randbytes(4).hex() * times


def text_case(command: str, row: Callable[[int], str], rows: int = WHOLE_LINES - 10, **more) -> Case:
    return Case(command, row, rows, WHOLE_BYTES, **more)


def table_row(number: int) -> str:
    return f"{number},{word(3)},ok,12,ab,cd,ef,gh,1.5,{number % 77}"


TABLE = "id,name,a,b,c,d,e,f,g,h\n{}"
ONE_FILE = "diff --git a/f b/f\nindex 1..2\n--- a/f\n+++ b/f\n@@ -0,0 +1,{1} @@\n{0}"
CASES = {
    "JSON: numbers": Case("", lambda n: f"{n}.1000000e1", 499_000, frame="[{}]", separator=","),
    "JSON: keys": Case("", lambda n: f'"{word()}{n}":{n}.1234567', 249_000, frame="{{{}}}", separator=","),
    "JSON: records": Case(
        "", lambda n: json.dumps({"id": n, "a": word(9), "b": "ok"}), 71_000, frame="[{}]", separator=","
    ),
    "JSON: lines": Case("", lambda n: json.dumps({word(): word(4)})),
    "YAML: records": Case("", lambda n: f"- id: {n}\n  a: {word(9)}\n  b: ok", 39_000),
    "YAML: numbers": Case("", lambda n: f"  - [{n}.5, 1, 2]", 99_000, frame="a:\n{}"),
    "XML: records": Case("", lambda n: f'<a id="{n}"><b>{word(3)}</b></a>', 99_000, frame="<all>\n{}\n</all>"),
    "HTML: blocks": Case("", lambda n: f'<p><a href="/{n}">{word()}</a> a b</p>', 41_000, frame="<html>\n{}"),
    "snapshot": Case("", lambda n: f'- listitem:\n  - link "{word(3)}" [ref=e{n}]', 59_000),
    "tree": Case("deps", lambda n: f"{'|  ' * (n % 9)}+- {word(2)}@1.{n}"),
    "report": Case(
        "",
        lambda n: f'<testcase name="t{n}"><failure>no {word()} here</failure></testcase>',
        99_000,
        frame="<testsuite>\n{}\n</testsuite>",
    ),
    "listing: deep": Case("find .", lambda n: f"./d{n}/{'a/' * 90}f.c"),
    "listing: flat": Case("find .", lambda n: f"./{word(5)}{n}.c"),
    "listing: folders": Case("find .", lambda n: f"./{word(5)}{n}/a.c"),
    "hits: files": Case("grep -rn x .", lambda n: f"src/f{n}.py:{n}:x = {word(2)}(a, b)"),
    "hits: context": Case("grep -rnC1 x .", lambda n: "a/f.log{0}{1}{0}x {2} ok a b".format(":-"[n % 2], n, word(3))),
    "hits: emoji": Case(
        "grep -rn x .", lambda n: f"src/f{n // 9}.py:{n}:x = {word(2)} \U0001f680", size=WHOLE_WIDE_DATA_BYTES
    ),
    "table: long": Case("cat a.csv", table_row, frame=TABLE),
    "table: failing": Case("./export", table_row, frame=TABLE, status=1),
    "diff: files": Case("git diff", lambda n: ONE_FILE.replace("/f", f"/{n}").format(f"+{word(20)}", 1), 19_000),
    "diff: one hunk": Case("git diff", lambda n: f"+{word(2)} a b {word()} {word(2)} c d", frame=ONE_FILE),
    "plain: counts": Case("grep -c x a b", lambda n: f"src/{word(5)}{n}.py:0"),
    "plain: log": text_case("make", lambda n: f"{n} step {word()} a b c d e f g h i j k l m n o p"),
    "failure": text_case("make", lambda n: f"f{n}.c:{n}:1: error: no member named {word()} here", status=1),
    "source": text_case("cat a.py", lambda n: f"def f{n}(a): return [a, 1, 2, 3, 4, 5, 6, 7, 8, 9]"),
    "source: broken": text_case("cat a.cpp", lambda n: "a<b<c,d>(e ? f : {", 7000),
    "source: comment": text_case("cat a.py", lambda n: "    # a comment", frame="def f():\n    x = 1\n{}"),
    "source: nested": text_case("cat a.js", lambda n: "function f() {", 19_000),
    "prose": text_case("cat a.md", lambda n: f"## Title {word()} and some more words to go with it"),
    "history": text_case("git log --oneline", lambda n: f"{word()} change {word()} of the thing that is there"),
}


def cost(case: Case, share: float, intent: str) -> tuple[float, float, str]:
    """Seconds, megabytes and the notice."""
    Path("input").write_text(case.text(share))
    argv = [OFFCUT, "fit", "--max-tokens", "2000", "--status", str(case.status), "--command", case.command]
    argv += ["--intent", intent, "input"]
    done = subprocess.run([sys.executable, "-S", "-c", MEASURE, *argv], input="", capture_output=True, text=True)
    seconds, peak = map(float, done.stdout.split()[-2:])
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3), done.stderr.partition("; more")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--intent", default="")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["OFFCUT_HOME"] = f"{scratch}/store"
        for name, case in CASES.items():
            if not options.names or name.startswith(tuple(options.names)):
                (tenth, _, _), (whole, peak, notice) = (cost(case, share, options.intent) for share in (0.1, 1))
                print(f"{name:17} {whole:4.1f} s  {whole / tenth:4.1f} times  {peak:3.0f} MB  {notice}", flush=True)


if __name__ == "__main__":
    main()
