"""Source code is shown before its comments, under the definitions that enclose it."""

import inspect
import itertools
import sched
import string

import pytest

from support.common import fitted

LICENCE = "".join(f"# Clause {n} of the licence grants some right to somebody.\n" for n in range(60))
DOCSTRING = (
    '        """Says what it does.\n\n' + "        It goes on about that at some length.\n" * 25 + '        """\n'
)


def account(number, body="self.balance += amount"):
    methods = (f"    def step_{number}_{n}(self, amount):\n        {body}\n        return {n}\n\n" for n in range(12))
    return f"class Account{number}:\n{''.join(methods)}\n"


def test_docstrings_and_the_licence_are_folded_before_code():
    methods = "".join(f"    def step_{n}(self):\n{DOCSTRING}        return {n} * self.rate\n\n" for n in range(20))
    shown = fitted(f"{LICENCE}class Account:\n{methods}", "cat account.py")
    assert all(f"        return {n} * self.rate\n" in shown for n in range(20))
    assert "Clause 30" not in shown


def test_an_intent_gets_its_stretch_under_its_definitions():
    wanted = "    def close(self):\n        self.lock()\n        return waive_overdraft_fee(self)\n"
    text = "".join(account(n) + (wanted if n == 17 else "") for n in range(40))
    shown = fitted(text, "sed -n 1,5000p bank.py", intent="overdraft fees")
    assert wanted in shown and shown[: shown.index(wanted)].rpartition("class ")[2].startswith("Account17:")
    assert "overdraft" not in fitted(text, "sed -n 1,5000p bank.py")


def test_no_method_stands_under_another_class():
    number = None
    for line in fitted("".join(map(account, range(40))), "sed -n 1,5000p bank.py").splitlines():
        if line.startswith("class "):
            number = line.removeprefix("class Account").rstrip(":")
        elif "def " in line:
            assert f"def step_{number}_" in line
    assert number == "39"


def test_a_whole_file_ends_with_the_outline_of_the_rest_and_a_count():
    shown = fitted("".join(map(account, range(20))), "cat bank.py")
    assert "[... 501-548 class Account10]\n" in shown.partition("[... outline of the rest:]\n")[2]
    assert " more definitions; " in shown


def test_a_long_line_does_not_end_the_view():
    text = f"TABLE = {list(range(9000))}\n" + "".join(map(account, range(20)))
    assert "    def step_0_11(self, amount):\n" in fitted(text, "cat bank.py")


def test_code_that_speaks_of_errors_is_no_failure():
    text = "".join(account(n, "raise Exception('error: failed')") for n in range(20))
    assert fitted(text).startswith(text[:1000])


def test_numbered_lines_are_code_too():
    lines = (LICENCE + "".join(map(account, range(20)))).splitlines()
    shown = fitted("".join(f"{number:6}\t{line}\n" for number, line in enumerate(lines, 1)), "cat -n bank.py")
    assert "    61\tclass Account0:\n" in shown and "Clause 30" not in shown


@pytest.mark.parametrize("row", ["{}\n", "{:6}\n", "{}\t\n"])
@pytest.mark.parametrize("header", ["", "COPY accounts (id) FROM stdin;\n"])
def test_a_column_of_numbers_is_no_numbering(header, row):
    shown = fitted(header + "".join(map(row.format, range(7001, 9001))), "cat seed.sql")
    assert "7001" in shown and "7020" in shown and "9000" in shown


def test_an_outline_is_never_only_its_heading():
    for module, tokens in itertools.product((sched, string), range(120, 300, 10)):
        assert "outline of the rest:]\n[offcut]" not in fitted(inspect.getsource(module), "cat a.py", tokens=tokens)
