"""In a run of like lines, the few unlike ones come first, whatever the language and the status."""

import json
import random
import re
from pathlib import Path

import pytest

from offcut.delivery import Budget, MemoryStore, Output
from offcut.host import BlockingHost
from support.common import fitted, module_of, offcut, peak_megabytes, seen

SYLLABLES = [first + second for first in "bdfgklmnprst" for second in "aeiouü"]


def name(chance):
    return "".join(chance.choices(SYLLABLES, k=chance.randint(2, 5)))


def mixed(chance, n):
    return chance.choice([f"Job {n} von {name(chance)}: fertig", f"lade {name(chance)} ({n} kB)", f"Takt={n}"])


# The command, and a usual line or the odd one.
RUNS = {
    "a sentence": ("", lambda c, n, odd: "Festplatte ist voll" if odd else f"Datensatz {n} verarbeitet"),
    "no header": ("cat a.csv", lambda c, n, odd: f"{n},{name(c)},{'hängt' if odd else 'gut'},{c.randint(1, 99)}"),
    "a number": ("cat a.log", lambda c, n, odd: f'"GET /{name(c)}" {503 if odd else c.choice([200, 304, 404])} {n}'),
    "an outlier": ("", lambda c, n, odd: f"{c.randbytes(8).hex()} took {90000 if odd else c.randint(10, 90)}ms"),
    "no spaces": ("", lambda c, n, odd: f"用户{name(c)}登录{'失败' if odd else '成功'}"),
    "counts": ("grep -c x src/*", lambda c, n, odd: f"src/{name(c)}{n}.py:{int(odd)}"),
    "a dump": ("cat a.sql", lambda c, n, odd: f"INSERT INTO t VALUES ('{name(c)}', {'NULL' if odd else n});"),
    "free text": ("", lambda c, n, odd: f"10:{n % 60:02} {'ALARM' if odd else 'HINWEIS'} {name(c) * (n % 3)} x"),
    "addresses": ("cat a.txt", lambda c, n, odd: f"{name(c)}@{'elsewhere.test' if odd else 'example.com'}"),
    "statements": ("", lambda c, n, odd: f"Job {n} von {name(c)}: hängt" if odd else mixed(c, n)),
    "one more word": ("", lambda c, n, odd: f"id={n} zone={c.choice('abcdefgh')} state=up{' evicted' * odd}"),
    "not JSON": ("", lambda c, n, odd: "kein JSON" if odd else json.dumps({"id": n, "name": name(c)})),
    "prose": ("cat a.md", lambda c, n, odd: f"| {n} | {name(c)} | {'nein' if odd else 'ja'} |"),
    "ls": ("ls -l", lambda c, n, odd: f"-rw-r--r-- 1 {'root' if odd else 'app'} app 7 Mar  1 10:00 f{n}.txt"),
}


def run_of(kind, count):
    chance = random.Random(count)
    odd = chance.randrange(count // 3, count * 2 // 3)
    lines = [RUNS[kind][1](chance, n, n == odd) for n in range(count)]
    return "\n".join(lines) + "\n", lines[odd]


@pytest.mark.parametrize(("status", "tokens"), [(0, 2000), (1, 2000), (None, 400), (1, 300)])
@pytest.mark.parametrize("kind", RUNS)
def test_the_odd_line_is_shown(kind, status, tokens):
    text, odd = run_of(kind, 2000)
    assert f"{odd}\n" in fitted(text, RUNS[kind][0], status, tokens=tokens)


@pytest.mark.parametrize("status", [0, 1])
@pytest.mark.parametrize("kind", ["a sentence", "no header", "no spaces", "counts", "free text", "one more word"])
def test_it_is_found_in_a_stream_too_long_to_hold(kind, status):
    text, odd = run_of(kind, 160_000)
    assert f"{odd}\n" in fitted(text, RUNS[kind][0], status)


@pytest.mark.parametrize("kind", ["a sentence", "no header", "a number", "an outlier", "no spaces", "statements"])
def test_it_is_shown_beside_an_error(kind):
    text, odd = run_of(kind, 2000)
    shown = fitted(f"{text}error: the import failed\n", "./import", 1, tokens=500)
    assert f"{odd}\n" in shown and "error: the import failed\n" in shown


def test_each_of_many_different_odd_lines_is_shown():
    chance, lines = random.Random(0), [f"Datensatz {n} verarbeitet" for n in range(4000)]
    odd = [f"{name(chance)} {name(chance)} {name(chance)}" for _ in range(15)]
    lines[300:3300:200] = odd
    assert set(odd) <= set(fitted("\n".join(lines)).split("\n"))


def test_a_run_is_found_among_other_text():
    text, odd = run_of("no header", 1500)
    around = Path(random.__file__).read_text()
    assert f"{odd}\n" in fitted(around + text + around, "./report")


def test_a_count_from_a_sample_says_so_where_it_stands():
    steps = "".join(f"step {n}\n" for n in range(30))
    shown = fitted("".join(f"{steps}a.c:{n}: error: no table\n" for n in range(3000)) + steps * 20, status=0)
    assert re.findall(r"(at least )?\d+ like this", shown) == ["at least "]
    for first, last, bound, count in re.findall(r"lines (\d+)-(\d+) omitted: (at least )?(\d+) likely", shown):
        true = int(last) // 31 - (int(first) - 1) // 31
        assert int(count) < true if bound else int(count) == true
    assert "omitted: at least " in shown


@pytest.mark.parametrize(
    "text",
    [
        "word " * 9000,
        "\n" * 900 + "編" * 9000,
        json.dumps({"k" * 900: ["v" * 900] * 90}),
        "a/b/c" * 60 + ".py:1:x\n" * 900,
    ],
    ids=["one line", "blank lines first", "JSON", "hits"],
)
@pytest.mark.parametrize("budget", [Budget(100), Budget(130), Budget(2000, 300), Budget(100, 300)], ids=str)
@pytest.mark.parametrize("stderr", ["", "warning " * 900], ids=["stdout", "both"])
def test_no_budget_gives_an_empty_excerpt(text, budget, stderr):
    with BlockingHost([module_of(lambda request: Output(text, stderr, 1))], store=MemoryStore()) as host:
        result = host.run(["it"], budget=budget)
    assert budget.fits(result.stdout, result.stderr)
    assert [line for line in (result.stdout + result.stderr).split("\n") if line and not line.startswith("[")]


def test_a_source_file_of_one_very_long_line_is_shown():
    Path("table.py").write_text(f"TABLE = {list(range(600_000))}\n")
    assert seen(offcut("run", "--", "cat", "table.py")).startswith("TABLE = [0, 1, 2")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("", lambda: json.dumps([n % 7 for n in range(2_330_000)])),
        ("", lambda: json.dumps([n / 7 for n in range(400_000)])),
        ("find .", lambda: "".join(f"./d{n}/{'a/' * 90}f.c\n" for n in range(36_000))),
        ("cat a.cpp", lambda: "a<b<c,d>(e ? f : {\n" * 39_000),
    ],
    ids=["many numbers", "long numbers", "deep paths", "broken source"],
)
def test_a_large_input_takes_under_150_megabytes(command, text):
    Path("input").write_text(text())
    assert peak_megabytes("fit", "--max-tokens", 2000, "--command", command, "input") < 150
