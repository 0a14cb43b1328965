"""`read --query` answers JMESPath on a stored document."""

import json

import pytest

from offcut.host import BlockingHost
from support.common import assert_one_line_error, next_command, offcut, pages, raw, reference, seen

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


NUMBERS = ["1.10", "12345678901234567.89", "1.000000000000000001", "1E400", "1e-7", "-0", "9" * 5000]


def stored_amounts():
    return stored("[" + ",".join(f'{{"id": {n}, "amount": {NUMBERS[n % 7]}}}' for n in range(700)) + "]")


def test_numbers_are_given_as_they_were_written():
    assert raw(stored_amounts(), "--query", "[:7].amount").decode() == "[\n" + ",\n".join(NUMBERS) + "\n]\n"


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("[?amount == `1.1`] | [0].id", "0"),
        ("[?amount == `12345678901234567.88`] | length(@)", "0"),
        ("[?amount == `12345678901234567.89`] | length(@)", "100"),
        ("[2].amount > `1`", "true"),
        ("sum([:3].amount)", "12345678901234569.990000000000000001"),
        ("max_by([:3], &amount).id", "1"),
        ("sort([:3].amount)[1]", "1.10"),
        ("avg([:4].id)", "1.5"),
        ("ceil([0].amount)", "2"),
        ("type([4].amount)", "number"),
        ("to_string([0])", '{"id":0,"amount":1.10}'),
        ("to_number('2.50')", "2.50"),
        ("to_number('[1]')", "null"),
    ],
)
def test_numbers_are_compared_and_added_exactly(query, answer):
    assert raw(stored_amounts(), "--query", query).decode() == f"{answer}\n"


def test_coloured_json_is_queried_as_its_excerpt_says():
    text = "[\n" + ",\n".join(f'  {{\x1b[34;1m"id"\x1b[0m: \x1b[0;39m{n}\x1b[0m}}' for n in range(3000)) + "\n]\n"
    shown = seen(offcut("fit", stdin=f"\x1b[1;39m{text}\x1b[0m".encode()))
    first_omitted = json.dumps({"id": shown.count('"id"')})
    assert seen(offcut(*next_command(shown))).startswith(f"[\n{first_omitted},\n")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("npm error code ELSPROBLEMS\n[1/9] resolving\n", ""),
        ('{"level": "warn"}\n[INFO] up\n', "done in 2 s\n"),
        ("note: old\n" * 200, ""),
    ],
)
def test_json_is_found_among_other_lines(before, after):
    document = json.dumps({"items": [{"id": number} for number in range(2000)]}, indent=1)
    offcut("fit", stdin=f"{before}{document}\n{after}".encode())
    assert offcut("read", "last", "--query", "items[1500].id").stdout == b"1500\n"


@pytest.mark.parametrize("opening", ["[\n", '{"items": [\n'])
def test_an_item_of_a_broken_document_is_not_taken_for_the_json(opening):
    offcut("fit", stdin=(opening + '{"id": 1},\n' * 900 + 'oops\n{"id": 2},\n{"id": 3}\n').encode())
    assert_one_line_error(offcut("read", "last", "--query", "id"), 2, "not JSON")


FILLER = "".join(f"filler{number}:\n  id: {number}\n" for number in range(900))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("a: [no, 010, 2025-03-01, 1.10, '7', ~, true]", ["no", "010", "2025-03-01", 1.1, "7", None, True]),
        ("base: &base {x: 1, y: 2}\na:\n  <<: *base\n  y: 3", {"x": 1, "y": 3}),
        ("a: |\n  two\n  lines", "two\nlines\n"),
    ],
    ids=["scalars", "merged", "block"],
)
def test_yaml(text, answer):
    assert json.loads(raw(stored(f"{text}\n{FILLER}"), "--query", "[a]")) == [answer]


@pytest.mark.parametrize(
    ("inner", "answer"),
    [
        ('<a n="1">x &amp; <![CDATA[<y>]]></a>', {"n": "1", "text": "x & <y>"}),
        ("<a><b>1</b></a><c><a><b>2</b><b>3</b></a></c>", {"b": ["1"]}),
        ('<a b="1"><b>2</b></a>', {"@b": "1", "b": "2"}),
        ("<a><k>x</k><v>1</v><k>y</k></a>", {"children": [{"k": "x"}, {"v": "1"}, {"k": "y"}]}),
        ("<a>x <i>y</i></a>", {"children": ["x ", {"i": "y"}]}),
    ],
    ids=["text", "an array under any parent", "a name twice", "in order", "marked up"],
)
def test_xml(inner, answer):
    text = f'<?xml version="1.0"?>\n<all>{inner}{"<filler>text</filler>" * 2000}</all>'
    assert json.loads(raw(stored(text), "--query", "all.a")) == answer


def test_json_with_comments_and_trailing_commas():
    text = f'// Items.\n{{"url": "http://a/*b*/", /* all */ "items": {json.dumps(ITEMS)[:-1]},],}}\n'
    assert json.loads(raw(stored(text), "--query", "[url, length(items)]")) == ["http://a/*b*/", 2000]
