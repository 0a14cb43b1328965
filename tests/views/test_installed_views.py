"""A package adds a view to the `offcut` program through an entry point."""

from pathlib import Path

import pytest

from support.common import install_plug_in, numbers, offcut, raw, reference, seen, sh

THOUSANDS = """
class Thousands:
    def suits(self, sheet, transcript):
        return sheet.command.startswith("seq ")

    def show(self, sheet, transcript, share):
        sheet.take_run(transcript, (i for i, line in enumerate(transcript.lines) if line.endswith("000")), share)

view = Thousands()
"""


def install_view(source):
    env = install_plug_in(source)
    Path("p-1.dist-info/entry_points.txt").write_text("[offcut.views]\nthousands = plug_in:view\n")
    return env


def test_it_chooses_the_lines_of_run_and_fit_where_it_suits():
    env, chosen = install_view(THOUSANDS), "\n7000\n[... lines 7001-7999 omitted]\n"
    assert chosen in seen(sh("seq 9000", env=env))
    assert chosen in seen(offcut("fit", "--command", "seq 9000", stdin=numbers(9000).encode(), env=env))
    assert chosen not in seen(sh("/usr/bin/seq 9000", env=env))


def test_one_that_raises_costs_no_output():
    done = sh("seq 9000", env=install_view(THOUSANDS.replace("sheet.take_run", "sheet.no_such")))
    assert done.returncode == 0 and "an installed view raised AttributeError" in seen(done)
    assert b"\n9000\n" in done.stdout and raw(reference(done)).decode() == numbers(9000)


@pytest.mark.parametrize(("source", "cause"), [("import no_such", "no_such"), ("view = 3", "suits and show")])
def test_one_that_cannot_be_loaded_is_left_out_and_named_by_doctor(source, cause):
    env = install_view(source)
    assert sh("seq 9000", env=env).stdout == sh("seq 9000").stdout
    [fault] = [line for line in seen(offcut("doctor", env=env)).splitlines() if line.startswith("FAIL")]
    assert "the view 'thousands' cannot be loaded" in fault and cause in fault


def test_without_one_an_excerpt_reads_no_package_metadata():
    assert b"importlib.metadata" not in sh("seq 9000", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
