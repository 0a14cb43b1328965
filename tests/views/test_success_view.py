"""A run that did not fail shows its summary and whatever stands out."""

import itertools
import re

import pytest

from support.common import fitted

STEPS = "".join(f"fetching package number {n} from the mirror\n" for n in range(1500))


@pytest.mark.parametrize(
    "summary",
    [
        "===== 412 passed, 3 skipped in 9.10s =====",
        "Ran 412 tests in 9.100s",
        "test result: ok. 412 passed; 0 failed; 0 ignored",
        "[INFO] Tests run: 412, Failures: 0, Errors: 0, Skipped: 3",
        "412 examples, 0 failures",
    ],
)
def test_the_summary_is_found_though_noise_follows_it(summary):
    assert f"\n{summary}\n" in fitted(f"{STEPS}{summary}\n{STEPS}", "./check", tokens=300)


def test_errors_in_the_middle_are_shown_once_with_their_count():
    errors = "".join(f"ERROR: row {n} was rejected\n{STEPS[:4300]}\n" for n in range(40))
    shown = fitted(f"{STEPS}{errors}{STEPS}import finished\n", "./import")
    assert "ERROR: row 0 was rejected\n[... 40 like this]\n" in shown and shown.count("ERROR") == 1


def test_a_rare_line_without_an_error_word_is_shown():
    assert "falling back to plain http\n" in fitted(f"{STEPS}falling back to plain http\n{STEPS}", "./sync")


UNITS = ["api", "auth", "cache", "config", "export", "mail", "queue", "store", "web"]
NAMES = ["".join(letters) for letters in itertools.product("ghijklmnop", repeat=4)]


def each(template, count=60, **fields):
    return "".join(template.format(name=name, n=n, **fields) + "\n" for n, name in enumerate(NAMES[:count], 1))


# What names a unit, one of its passing tests, and its total.
RUNNERS = {
    "named in the total": ("", "=== RUN   Test{name}\n--- PASS: Test{name} (0.00s)", "ok  \tshop/{unit}\t0.{k}s"),
    "named above": ("     Running tests/{unit}.rs", "test {name} ... ok", "test result: ok. {k} passed; 0 failed"),
    "a block of counts": (
        "> {unit}@1.0.0 test",
        "\u2714 handles an error in {name} (1ms)",
        "\u2139 tests {k}\n\u2139 pass {k}",
    ),
    "a rule": ("rootdir: /src/{unit}", "a.py::test_warning_{name} PASSED  [ 5%]", "==== {k} passed in 1.20s ===="),
    "titles": ("> {unit}@1.0.0 test", "  {name}\n    \u2713 warns if deprecated, {name}", "  {k} passing (9ms)"),
}


def run_of(runner, tests=60, prefix="", units=UNITS):
    """The log, and its lines that name a unit or give its total."""
    title, test, total = RUNNERS[runner]
    log, wanted = "", []
    for k, unit in enumerate(units, 11):
        above, below = title.format(unit=unit), total.format(unit=unit, k=k)
        start = prefix.format(unit=unit, k=k)
        log += "".join(f"{start}{line}\n" for line in f"{above}\n\n{each(test, tests)}\n{below}".split("\n"))
        wanted += [f"{start}{line}" for line in [above * (not prefix), *below.split("\n")] if line]
    return log, wanted


@pytest.mark.parametrize("prefix", ["", "10:00:{k}.100 STDOUT [{unit}] tool: ", "@shop/{unit}:test: ", "{unit}-1  | "])
@pytest.mark.parametrize("runner", RUNNERS)
def test_each_unit_has_its_total_and_no_passing_test_is_shown(runner, prefix):
    log, wanted = run_of(runner, prefix=prefix)
    shown = fitted(log, "./check", tokens=2000)
    assert [line for line in shown.split("\n") if line in wanted] == wanted
    assert not any(name in shown for name in NAMES[:60]) and "like this" not in shown


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNNERS)
def test_totals_are_found_in_a_stream_too_long_to_hold(runner):
    log, wanted = run_of(runner, tests=10_000)
    assert [line for line in fitted(log, "./check").split("\n") if line in wanted] == wanted


def test_the_totals_of_many_units_are_shown_while_they_fit():
    log, wanted = run_of("named above", tests=9, units=[f"unit{n}" for n in range(40)])
    assert set(wanted) <= set(fitted(log, "./check").split("\n"))
    shown = fitted(log, "./check", tokens=600)
    left_out = int(re.findall(r"at least (\d+) more totals", shown)[0])
    assert 0 < left_out <= 40 - shown.count("test result:") < 35
    assert shown.count("Running") == shown.count("test result:")


def test_a_modules_total_comes_before_those_of_its_classes():
    classes = each("[INFO] Running {name}\n[INFO] Tests run: 2, Failures: 0, Time elapsed: 0.1 s - in a.{name}")
    modules = [(f"[INFO] Building {unit} 1.0", f"[INFO] Tests run: {k}, Failures: 0") for k, unit in enumerate(UNITS)]
    listed = [f"[INFO] {unit} {'.' * 20} SUCCESS [  1.2 s]" for unit in UNITS]
    log = "".join(f"{title}\n{classes}[INFO]\n{total}\n" for title, total in modules)
    shown = fitted(log + "\n".join([*listed, "[INFO] BUILD SUCCESS\n"]), "./build")
    assert {*itertools.chain(*modules), *listed} <= set(shown.split("\n")) and shown.count("Time elapsed") <= 1


def test_a_table_of_coverage_is_shown_with_its_header():
    rows = "".join(f"shop/{name}.py      20      5    75%\n" for name in NAMES[100:130])
    table = f"Name          Stmts   Miss  Cover\n{'-' * 33}\n{rows}{'-' * 33}\nTOTAL           600    150    75%\n"
    assert table in fitted(each("a.py::test_{name} PASSED", 900) + table + "900 passed in 2s\n", "./check")


def test_counts_of_progress_are_not_totals():
    shown = fitted(each("reading\nchecking\nwriting\nclosing\n{n} rows, 0 skipped", 900) + "Finished\n", "./import")
    assert "900 rows, 0 skipped" in shown and shown.count(" rows, ") == 1


def test_a_plan_shows_what_each_unit_changes():
    log = ""
    for unit in NAMES[:12]:
        lines = each("port.{name}: Refreshing state... [id={n}]") + f"  # disk.{unit} will be destroyed\n"
        lines += "Plan: 0 to add, 0 to change, 1 to destroy."
        log += "".join(f"10:00:00.100 [{unit}] {line}\n" for line in lines.split("\n"))
    shown = fitted(log, "./plan")
    assert all(f"disk.{unit} will be destroyed" in shown and f"[{unit}] Plan:" in shown for unit in NAMES[:12])


COMMAND = "cc -O2 -Werror=format -Wno-deprecated -D warnings -W error -c src/{name}.c -o build/objects/{name}.o"
COMMON_WARNING = "src/{name}.c:{n}:5: warning: unused variable \u2018{name}\u2019 [-Wunused-variable]"
RARE_WARNINGS = ["src/io.c:9:1: warning: this statement may fall through", "ld: warning: the stack is executable"]


@pytest.mark.parametrize("tokens", [2000, 300])
def test_each_kind_of_warning_is_shown_once_with_its_count(tokens):
    steps = each(f"{COMMAND}\n{COMMON_WARNING}\n    {{n}} | int warning;\n      |     ^~~", 100)
    shown = fitted(steps + "".join(f"{warning}\n{steps}" for warning in RARE_WARNINGS), "make", tokens=tokens)
    assert all(warning in shown for warning in RARE_WARNINGS) and shown.count("unused variable") == 1
    assert re.findall(r"\[\.\.\. (.*) like this", shown) == ["300"] and shown.count("cc -O2") <= 2


@pytest.mark.slow
@pytest.mark.parametrize("usual", [COMMAND, f"{COMMAND}\n{COMMON_WARNING}", "WARNING: user {name} has no address"])
def test_a_warning_is_found_in_a_stream_too_long_to_hold(usual):
    # Lines that all differ keep the search for odd lines from finding it.
    steps = each(usual + "\n{name} {name}", 10_000) + "".join(
        f"{'x:' * (n % 70)}{'y,' * (n // 70)}\n" for n in range(4000)
    )
    shown = fitted(steps + "".join(f"{warning}\n{steps}" for warning in RARE_WARNINGS) + "Build succeeded\n", "make")
    assert all(warning in shown for warning in RARE_WARNINGS) and not re.search(r"\. [0-9]+ like this", shown)


def test_a_name_without_quotes_does_not_make_a_new_kind():
    shown = fitted(each("WARNING: user {name} has no address", 500) + f"{STEPS}import finished\n", "./import")
    assert "WARNING: user gggg has no address\n[... 500 like this]\n" in shown and shown.count("WARNING") == 1


def test_many_kinds_of_warning_leave_room_for_the_totals_and_are_counted():
    log, wanted = run_of("named in the total")
    shown = fitted(each("warning: {name} {name} {name}", 300) + log, "./check", tokens=1000)
    assert set(wanted) <= set(shown.split("\n"))
    assert f"; {300 - shown.count('warning: ')} more distinct messages; " in shown


@pytest.mark.parametrize(
    "last", ["Passed!  - Failed:     0, Passed:   900", "\u2713 throws an Error: no name\n900 passing"]
)
def test_a_harmless_error_word_at_the_end_makes_no_failure(last):
    shown = fitted(each("\u2713 handles an error in {name}", 900) + last + "\n", "./check")
    assert last.split("\n")[-1] in shown and "handles" not in shown and "likely error" not in shown


def test_a_few_check_marks_are_results():
    assert "\u2713 34 modules transformed.\n" in fitted(f"{STEPS}\u2713 34 modules transformed.\n{STEPS}", "./build")
