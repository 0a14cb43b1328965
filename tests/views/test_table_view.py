"""A table keeps its header, its first rows and its unusual rows."""

import re
from pathlib import Path

import pytest

from offcut.delivery import Budget, MemoryStore
from offcut.host import BlockingHost
from support.common import REFERENCE, fitted, next_command, offcut, pages, seen

HEADER = ["name", "status", "zone", "millis"]
ROWS = [[f"job-{n}", "ok", f"zone{n % 3}", str(100 + n % 40)] for n in range(2000)]
ROWS[900][1] = "stuck"
ROWS[1300][3] = "98000"
FORMS = {
    "commas": ",".join,
    "tabs": "\t".join,
    "semicolons": ";".join,
    "aligned": lambda row: "".join(cell.ljust(12) for cell in row).rstrip(),
    "bars": lambda row: f"| {' | '.join(row)} |",
}


def table(form, rows=ROWS, end="\n"):
    return "".join(FORMS[form](row) + end for row in [HEADER, *rows])


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("form", FORMS)
def test_the_header_the_first_rows_and_the_odd_rows_are_shown(form, end):
    shown = fitted(table(form, end=end), tokens=500)
    assert shown.startswith(table(form, ROWS[:5]))
    assert all(f"\n{FORMS[form](ROWS[number])}\n" in shown for number in (900, 1300))


def test_a_column_of_ok_does_not_make_it_a_passing_build():
    assert fitted(table("commas"), "cat jobs.csv").startswith(table("commas", ROWS[:60]))


def test_an_intent_finds_an_ordinary_row():
    rows = [*ROWS[:500], ["backup-500", *ROWS[500][1:]], *ROWS[501:]]
    assert "backup-500" in fitted(table("commas", rows), intent="backups", tokens=300)


def test_unusual_rows_without_room_are_counted():
    rows = [[*row[:1], "stuck" if number % 40 == 39 else "ok", *row[2:]] for number, row in enumerate(ROWS)]
    shown = fitted(table("commas", rows), tokens=400)
    assert f"; {51 - shown.count('stuck') - shown.count('98000')} more unusual rows" in shown


@pytest.mark.parametrize("form", ["commas", "semicolons", "tabs"])
def test_rows_that_a_lone_carriage_return_ends_are_a_table(form):
    Path("jobs.csv").write_text(table(form, end="\r"), newline="")
    shown = seen(offcut("run", "--max-tokens", 500, "--", "cat", "jobs.csv"))
    assert shown.startswith(table(form, ROWS[:5])) and f"\n{FORMS[form](ROWS[900])}\n" in shown
    assert " of 2001 lines shown" in shown
    first = int(re.search(r"--clean --lines (\d+)", shown)[1])
    assert seen(offcut(*next_command(shown))).startswith(table(form, ROWS[first - 2 : first]))


def test_two_tables_are_not_taken_for_one():
    other = "".join(f"sku-{n},{n}.50,EUR,{n % 9}\n" for n in range(60))
    assert "unusual" not in fitted(f"{table('commas')}sku,price,currency,stock\n{other}", tokens=300)


SECOND_PARTS = {
    "the same columns": ("sku,price,currency,stock", "sku-{n},{n}.50,EUR,7"),
    "other columns": ("\nsku,price", "sku-{n},{n}.50"),
    "a log": ("", "worker {n} has stopped, and is started again"),
    "a log with as many commas": ("", "stopped, started, stopped, started"),
}


@pytest.mark.parametrize("second", SECOND_PARTS)
def test_a_page_has_a_header_only_above_its_own_rows(second):
    header, row = SECOND_PARTS[second]
    text = table("commas", ROWS[:300]) + f"{header}\n" + "".join(row.format(n=n) + "\n" for n in range(300))
    with BlockingHost(store=MemoryStore()) as host:
        name = REFERENCE.search(host.fit(text, Budget(200)))[0]
        tops = [
            page.stdout.split("\n")[0] for page in pages(host, ["read", name, "--lines", "310-", "--max-tokens", "300"])
        ]
        assert host.run(["read", name, "--lines", "200-"]).stdout.startswith(table("commas", ROWS[198:200]))
    assert ",".join(HEADER) not in tops and (not header or set(tops) == {header.strip()})


@pytest.mark.parametrize(
    ("first", "second", "has_header"),
    [
        ("{n},item {n},ok", "{n},item {n},ok", True),
        ("{n},item {n},ok", "{n},user {n},ok", False),
        ("{n},item {n},ok", "{n},item {n}", False),
        ("{n},{n}00000,1", "{n},{n}00000,1", False),
    ],
)
def test_a_distant_page_has_the_header_only_if_its_rows_have_the_words_of_the_first(first, second, has_header):
    text = "id,name,state\n" + "".join((first if n < 500_000 else second).format(n=n) + "\n" for n in range(501_000))
    with BlockingHost(store=MemoryStore()) as host:
        name = REFERENCE.search(host.fit(text, Budget(200)))[0]
        page = host.run(["read", name, "--lines", "500502"]).stdout
    assert page == "id,name,state\n" * has_header + second.format(n=500_500) + "\n"


def test_a_distant_page_does_not_get_the_header_of_a_short_table_at_the_top():
    rows = [f"{n},item {n},ok\n" for n in range(501_000)]
    text = "".join(["id,name,state\n", *rows[:50], "order,product,payment\n", *rows])
    with BlockingHost(store=MemoryStore()) as host:
        name = REFERENCE.search(host.fit(text, Budget(200)))[0]
        assert host.run(["read", name, "--lines", "500553"]).stdout == rows[500_500]
