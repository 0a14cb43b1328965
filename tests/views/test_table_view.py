"""A table keeps its header, its first rows and its unusual rows."""

import pytest

from support import fitted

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
