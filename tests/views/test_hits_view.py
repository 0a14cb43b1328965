"""Search hits are ranked, and grouped by file."""

import itertools
import re
from pathlib import Path

import pytest

from support.common import fitted, needs, next_command, offcut, seen, sh

HEADING = re.compile(r"(\S.*) \((?:(\d+) of )?(\d+)\)")


def uses(files=30, hits=30):
    return "".join(
        f"src/part{file}.py:{line * 7}:        total = ledger.amount(row_{file}_{line})\n"
        for file in range(files)
        for line in range(1, hits + 1)
    )


def varied_uses():
    """Among these, no hit stands out by its form."""
    names = ["".join(letters) for letters in itertools.product("bdfgklmn", "aeiou", "lm")]
    return uses(300, 5) + "".join(f"src/misc.py:{n}:    total = ledger.{name}()\n" for n, name in enumerate(names, 1))


def grouped(shown):
    """For each path, how many hits it is said to show and to have, and its rows."""
    files = {}
    for line in shown.splitlines():
        if re.match(r"\d+[:-]", line):
            files[next(reversed(files))][2].append(line)
        elif heading := HEADING.fullmatch(line):
            assert heading[1] not in files
            files[heading[1]] = int(heading[2] or heading[3]), int(heading[3]), []
    return files


def test_each_path_stands_once_above_its_own_hits_with_true_counts():
    shown = fitted(uses(), "grep -rn ledger src")
    files = grouped(shown)
    assert len(files) == 30 and "900 hits in 30 files" in shown
    for path, (count, total, rows) in files.items():
        assert (count, total) == (len(rows), 30) and rows
        assert all(f"{path}:{row.replace(':', ':        ', 1)}\n" in uses() for row in rows)


def test_files_without_room_for_a_hit_are_named_and_the_rest_are_counted():
    shown = fitted(uses(files=400, hits=3), "grep -rn ledger src")
    files = grouped(shown)
    more, hits = map(int, re.search(r"\[\.\.\. (\d+) more files with (\d+) hits\]", shown).groups())
    assert any(count == 0 for count, _, _ in files.values())
    assert (len(files) + more, 3 * len(files) + hits) == (400, 1200)


def test_a_definition_comes_before_its_uses():
    text = uses(200, 5) + "src/zoo.py:40:class Ledger(ledger.Base):\n" + uses(200, 5).replace("part", "unit")
    assert "src/zoo.py (1)\n40:class Ledger(ledger.Base):\n" in fitted(text, "rg -n ledger")


@pytest.mark.parametrize(
    "command", [r"grep -rn 'ledger\|refund' .", "rg 'ledger|refund'", "grep -rn -e ledger -e refund"]
)
def test_the_rarest_alternative_of_the_pattern_is_shown(command):
    text = varied_uses() + "src/zoo.py:9:        total = refund.amount(row_of_the_last_quarter, rounding=EVEN)\n"
    assert "9:total = refund" in fitted(text, command)
    assert "9:total = refund" not in fitted(text, "grep -rn total .")


def test_an_intent_brings_its_hits_forward():
    text = varied_uses() + "src/zoo.py:9:        total = ledger.amount(convertCurrency(row), rounding=EVEN)\n"
    assert "convertCurrency" in fitted(text, "grep -rn ledger .", intent="where currency is converted")
    assert "convertCurrency" not in fitted(text, "grep -rn ledger .")


def test_a_long_hit_keeps_its_match():
    text = uses() + f"src/app.js:1:{'a=1;' * 900}refund(){'b=2;' * 900}\n"
    assert "refund()" in fitted(text, "rg 'ledger|refund'")


def test_a_search_that_met_an_unreadable_file_keeps_its_hits_and_the_complaint():
    shown = fitted("grep: secret: Permission denied\n" + uses(), "grep -rn ledger .", status=2)
    assert shown.startswith("grep: secret: Permission denied\n") and len(grouped(shown)) == 30


def test_a_compilers_errors_are_not_taken_for_hits():
    text = "".join(f"src/f{n}.c:{n}:5: error: no member named x\n" for n in range(900))
    assert "grouped" not in fitted(text, "make | grep error")


@needs("git")
@pytest.mark.parametrize(
    "search", ["grep -rn", "grep -rn -C1", "git grep --no-index -n", "git grep --no-index -n --heading --break"]
)
def test_real_searches_with_awkward_paths(search):
    names = [f"v1-2-3/my file {number}.py" for number in range(8)]
    Path("v1-2-3").mkdir()
    for name in names:
        Path(name).write_text("".join(f"needle_{n} = 'at 12:30:45'\npass\npass\npass\n" for n in range(60)))
    done = sh(f"{search} needle v1-2-3")
    assert {path: total for path, (_, total, _) in grouped(seen(done)).items()} == dict.fromkeys(names, 60)
    assert b"needle" in offcut(*next_command(seen(done))).stdout


def test_a_search_too_long_to_hold_is_not_counted():
    shown = fitted(uses(6000, 30), "grep -rn ledger src")
    assert shown.startswith(uses(1, 30)) and "hits" not in shown


@pytest.mark.parametrize("path", ["", "src/steps.c:"])
def test_a_hit_that_is_unlike_a_mass_of_others_is_shown(path):
    texts = [f"compiling unit {number}" for number in range(4000)]
    texts[2345] = "the disk was swapped while this one was being built"
    hits = "".join(f"{path}{number}:{text}\n" for number, text in enumerate(texts, 1))
    assert f"\n2346:{texts[2345]}\n" in fitted(hits, "grep -n . FILE")


@pytest.mark.parametrize(("path", "is_log"), [("var/app.log.1", True), ("logs/today", True), ("src/app.py", False)])
def test_an_error_among_the_varied_hits_in_a_log_is_shown(path, is_log):
    words = ["".join(letters) for letters in itertools.product("bdfgklmn", "aeiou", "lmnrst", "aeiou")]
    texts = [f"job {first} {second}" for first, second in zip(words, reversed(words), strict=True)]
    texts[777] = "job ERROR: the ledger is locked by another writer"
    hits = "".join(f"{path}:{number}:{text}\n" for number, text in enumerate(texts, 1))
    assert (texts[777] in fitted(hits, "grep -rn job .")) == is_log
