"""`read --query` answers JMESPath on stored JSON."""

import json

import pytest

from offcut.host import BlockingHost
from support import assert_one_line_error, offcut, pages, raw, reference

ITEMS = [{"id": number, "state": "stuck" if number == 700 else "fine"} for number in range(2000)]


def stored(text):
    return reference(offcut("fit", stdin=text.encode()))


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("length(items)", b"2000\n"),
        ("items[?state=='stuck'].id", b"[\n700\n]\n"),
        ("note", b"two\nlines\n"),
        ("missing", b"null\n"),
    ],
)
def test_answers(query, answer):
    assert offcut("read", stored(json.dumps({"items": ITEMS, "note": "two\nlines"})), "--query", query).stdout == answer


def test_json_lines_are_one_array():
    name = stored("".join(f"{json.dumps(item)}\r\n" for item in ITEMS))
    assert json.loads(raw(name, "--query", "[700]")) == ITEMS[700]


def test_a_long_answer_comes_in_pages():
    name = stored(json.dumps({"items": ITEMS}))
    with BlockingHost() as host:
        found = pages(host, ["read", name, "--query", "items[5:]"])
    assert len(found) > 2 and json.loads("".join(page.stdout for page in found)) == ITEMS[5:]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (".items[]", "write JMESPath"),
        ("abs(items)", "abs() cannot take that"),
        ("a" * 1001, "at most 1000 characters"),
        ("|".join(["[@,@]"] * 60), "narrow it"),
        ("|".join(["[@,@][]"] * 60), "narrow it"),
        ("|".join(["to_string([@,@])"] * 40), "narrow it"),
    ],
    ids=["jq", "wrong type", "long", "doubling", "flattening", "doubling text"],
)
def test_a_bad_or_endless_query_is_refused_with_its_cause(query, cause):
    assert_one_line_error(offcut("read", stored(json.dumps({"items": ITEMS})), "--query", query), 2, cause)


def test_other_text_is_refused():
    assert_one_line_error(offcut("read", stored("a line\n" * 9000), "--query", "a"), 2, "not JSON", "--grep")
