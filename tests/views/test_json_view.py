"""JSON is shown by its shape, its first items and its odd ones."""

import base64
import json
import random
import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.common import fitted, offcut, seen

PODS = [{"name": f"web-{n}", "phase": "Running", "restarts": n % 3, "zone": f"z{n % 4}"} for n in range(900)]
PODS[611] = PODS[611] | {"phase": "CrashLoopBackOff"}
PODS[702] = PODS[702] | {"restarts": 4000}
PODS[803] = PODS[803] | {"evicted": True}
FORMS = {
    "indented": json.dumps({"items": PODS, "kind": "List"}, indent=2),
    "minified": json.dumps({"items": PODS, "kind": "List"}, separators=(",", ":")),
    "with a BOM and CRLF": "\ufeff" + json.dumps({"items": PODS}, indent=1).replace("\n", "\r\n"),
    "lines": "".join(f"{json.dumps(pod)}\n" for pod in PODS),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_first_item_the_odd_ones_and_the_length_are_shown(form):
    shown = fitted(FORMS[form], tokens=600)
    assert all(json.dumps(PODS[number]) in shown for number in (0, 611, 702, 803))
    assert f"{900 - shown.count('web-')} of 900 items omitted" in shown


def test_a_key_after_a_long_array_is_shown():
    assert '"kind": "List"' in fitted(FORMS["minified"], tokens=300)


@pytest.mark.parametrize("key", ["items", 'it\'s a "key"', "$(touch x)", "größe"])
def test_a_markers_query_gives_the_first_omitted_item(key):
    shown = seen(offcut("fit", stdin=json.dumps({"data": {key: PODS}}).encode()))
    command = re.search(r"items omitted: offcut (read .*)\]\n", shown)[1]
    first = next(pod for pod in PODS if json.dumps(pod) not in shown)
    assert offcut(*shlex.split(command)).stdout.decode().startswith(f"[\n{json.dumps(first)},\n")


def test_a_log_in_a_string_is_excerpted_as_a_log():
    steps = "".join(f"compiling unit {n}\n" for n in range(2000))
    shown = fitted(json.dumps({"id": 7, "log": f"{steps}db.c:7: error: no table\n{steps}"}))
    assert "\ndb.c:7: error: no table\n" in shown and '"id": 7' in shown


def test_base64_is_a_size():
    image = base64.b64encode(random.Random(0).randbytes(30_000)).decode()
    assert '"image": "[... base64 of 30000 bytes]"' in fitted(json.dumps({"image": image, "width": 3}))


def test_numbers_stay_as_they_were_written():
    text = '{"big": 123456789012345678901234567890, "price": 1.10, "tiny": 1E-400, "items": ' + json.dumps(PODS) + "}"
    assert '"big": 123456789012345678901234567890,\n "price": 1.10,\n "tiny": 1E-400,' in fitted(text)


def test_an_intent_finds_an_ordinary_item():
    pods = [*PODS[:450], PODS[450] | {"name": "billing-450"}, *PODS[451:]]
    assert "billing-450" in fitted(json.dumps(pods), intent="the billing pod", tokens=400)


@pytest.mark.parametrize(
    "text", [FORMS["indented"][:-30] + "}", '{"a":' * 50_000 + "1" + "}" * 50_000], ids=["broken", "deep"]
)
def test_what_cannot_be_parsed_is_read_from_the_top(text):
    assert fitted(text).startswith(text[:200])


LEAVES = st.none() | st.booleans() | st.integers() | st.text(max_size=300)


@settings(max_examples=40)
@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)), st.integers(300, 900))
def test_any_document_is_reformatted_within_the_budget(value, tokens):
    assert "JSON, reformatted" in fitted(json.dumps({"value": value, "rest": [value, *PODS]}), tokens=tokens)


@pytest.mark.parametrize(("digits", "said"), [(5, "shown;"), (200, "shown;"), (900, "shown in part;")])
def test_the_notice_says_in_part_only_if_a_number_was_cut(digits, said):
    lines = [f'{{"id": {n},{" " * 400}"n": {"7" * (1 if n else digits)}}}\n' for n in range(30)]
    assert f"JSON, reformatted; 30 of 30 lines {said}" in fitted("".join(lines), tokens=1000)
