"""A run that did not fail shows its summary and whatever stands out."""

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
