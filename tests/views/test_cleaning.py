"""Only what is certainly noise is removed, and the notice declares the rest."""

import pytest

from support.common import fitted

EVENTS = [f"2025-03-01T10:{n // 60:02}:{n % 60:02}Z worker took job {n}" for n in range(2000)]


@pytest.mark.parametrize("status", [0, 1])
def test_timestamps_that_are_data_stay(status):
    assert f"{EVENTS[-1]}\n" in fitted("\n".join(EVENTS), "kubectl logs --timestamps web", status)


def test_a_runners_timestamps_go_and_the_notice_says_so():
    shown = fitted("\n".join(EVENTS).replace("Z ", ".1234567Z "), status=1)
    assert "\nworker took job 1999\n" in shown and "timestamps" in shown.splitlines()[-1]


def test_records_that_a_lone_carriage_return_ends_are_no_redraw():
    shown = fitted("".join(f"{n},name{n},{n * 7}\r" for n in range(3000)))
    assert shown.startswith("0,name0,0\n1,name1,7\n") and " omitted" in shown


@pytest.mark.parametrize(
    ("encoding", "words"), [("latin-1", "Größe überschritten"), ("shift_jis", "ファイルが見つかりません")]
)
def test_text_in_a_legacy_encoding_is_not_binary(encoding, words):
    shown = fitted("".join(f"row {n}: {words}\n" for n in range(2000)).encode(encoding))
    assert shown.startswith("row 0: ") and "binary" not in shown
